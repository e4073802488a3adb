#include "query/lookup.h"

#include "event/live_record.h"

bool finder_open(struct finder *finder, const struct txn *txn, const struct relation *relation)
{
    if (relation->kind == KIND_SOURCE)
        return err_set(txn->err, DW_USAGE,
                       worded("\"%s\" is a source, with a row for each event: ask for a key's "
                              "history, or look it up in a table"),
                       relation->name);
    if (relation_is_view(relation))
        return err_set(txn->err, DW_USAGE, "\"%s\" is a view, which has no key: query it",
                       relation->name);
    finder->relation = relation;
    if (relation->kind == KIND_LIVE)
        finder->live = kv_partition(txn->kv, relation->name, DW_DAY_OPEN);
    else
        table_open(&finder->table, txn, relation);
    return true;
}

static bool find_live(struct finder *finder, struct row_ref *row)
{
    struct bytes value;
    if (!kv_get(finder->live, row->key, &value))
        return false;
    row->row = live_row(value);
    row->dt = DW_DAY_OPEN;
    return true;
}

bool finder_find(struct finder *finder, struct bytes key, dw_day as_of, struct row_ref *row)
{
    *row = (struct row_ref){.key = key};
    if (finder->relation->kind == KIND_LIVE)
        return find_live(finder, row);
    struct version current, then;
    bool found = table_current(&finder->table, key, &current);
    if (as_of != DW_DAY_NONE)
        found = table_as_of(&finder->table, key, found ? &current : NULL, as_of, &then);
    if (found)
        *row = row_of_version(key, as_of != DW_DAY_NONE ? &then : &current);
    return found;
}

static bool key_has_mask(const struct relation *relation, enum mask mask)
{
    for (size_t i = 0; i < relation->key_count; i++)
        if (relation->key[i]->type.mask == mask || relation->key[i]->live_mask == mask)
            return true;
    return false;
}

bool key_rules_init(struct key_rules *rules, struct txn *txn, const struct relation *relation)
{
    rules->arena = (struct arena){.err = txn->err};
    rules->rules = (struct value_rules){.zone = txn->schema->zone, .arena = &rules->arena};
    bool needs_secret = key_has_mask(relation, MASK_HMAC_SHA256);
    if (needs_secret || key_has_mask(relation, MASK_MD5)) {
        rules->masker = txn->store->masker;
        rules->rules.masker = &rules->masker;
    }
    /* With no secret at all, a key can still be given as its digest. */
    return !needs_secret || !rules->masker.keyed || txn_check_secret(txn, false);
}
