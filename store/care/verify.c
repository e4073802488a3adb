/* Verify: walks every part of one commit, and hands each entry to the check for its kind.
 *
 * 1. Each entry is checked by itself, with a few probes into other parts. So memory does not grow
 *    with the store, and an index is checked from both ends: from its entries, and from the rows.
 * 2. Every walk is bounded by the directory's count, and the whole by FAULTS_MAX: damaged pages
 *    can form a ring. */
#include "care/verify.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/day.h"
#include "event/live_record.h"
#include "event/record.h"
#include "row/rows.h"

enum { FAULTS_MAX = 100, PARTS_KEPT = 4096, NO_ROW_KEY = KV_KEY_BYTES_MAX };

/* How a part's entries are checked. With neither call, only their checksums and order are. */
struct role {
    size_t suffix_bytes; /* of an entry's key, after the row key */
    entry_check *check;
    table_entry_check *table_check;
};

static const struct role checksums_only = {.suffix_bytes = NO_ROW_KEY};

/* Those of tables are in their kinds. */
static const struct {
    enum relation_kind kind;
    const char *side; /* NULL for the partitions */
    entry_check *check;
} ingest_checks[] = {
    {KIND_SOURCE, NULL, verify_event},      {KIND_SOURCE, SIDE_MOVED, verify_moved},
    {KIND_SOURCE, SIDE_MARKS, verify_mark}, {KIND_LIVE, NULL, verify_live_row},
    {KIND_LIVE, SIDE_GONE, verify_gone},
};

/* `side` is NULL for a partition. */
static struct role role_of(const struct relation *relation, const struct side *side)
{
    static const size_t suffixes[] = {[BY_ROW] = 0,
                                      [BY_ROW_DAY] = DAY_BYTES,
                                      [BY_EVENT] = RECORD_SUFFIX_BYTES,
                                      [BY_OTHER] = NO_ROW_KEY};
    const char *name = side ? side->name : NULL;
    enum side_key partition_key = relation->kind == KIND_SOURCE ? BY_EVENT : BY_ROW;
    struct role role = {.suffix_bytes = suffixes[side ? side->key : partition_key]};
    for (size_t i = 0; i < COUNT_OF(ingest_checks); i++)
        if (ingest_checks[i].kind == relation->kind && ingest_checks[i].side == name)
            role.check = ingest_checks[i].check;
    if (!relation_is_loaded(relation))
        return role;
    for (const struct part_check *part = table_kind(relation)->checks; part->check; part++)
        if (part->side == name)
            role.table_check = part->check;
    return role;
}

bool verify_that(struct verify *verify, bool sound, const char *fault)
{
    return sound || kv_damaged(verify->part, fault);
}

bool verify_row(struct verify *verify, struct bytes key, struct bytes row)
{
    const struct relation *relation = verify->relation;
    return verify_that(verify, row_decode(&relation->layout, row, verify->cells),
                       "a row does not fit its columns") &&
           verify_that(verify, relation_key_cells(relation, key, verify->cells, &verify->room),
                       "a key does not fit its columns");
}

bool verify_settle(struct verify *verify, struct bytes key)
{
    dw_error *err = verify->txn.err;
    if (!failed(err))
        return true;
    /* Any other failure, such as a lack of memory, says nothing about the store. */
    if (dw_error_cause(err) != DW_CAUSE_DAMAGE || verify->faults == FAULTS_MAX)
        return false;
    dw_error fault = *err;
    err_clear(err);
    verify->faults++;
    verify->text.size = 0;
    if (key.size) {
        buf_printf(&verify->text, " (%s, key ", verify->relation->name);
        relation_key_text(verify->relation, key, &verify->text);
        buf_byte(&verify->text, ')');
    }
    store_notice(verify->txn.store, "%s%s", fault.message, buf_string(&verify->text));
    return !failed(err);
}

/* Makes the relation the one that is being checked. */
static bool enter_relation(struct verify *verify, const struct relation *relation)
{
    if (relation == verify->relation)
        return true;
    table_close(&verify->table);
    verify->table = (struct table){0};
    free(verify->cells);
    verify->cells = alloc(verify->txn.err, 2 * relation->layout.slots, sizeof *verify->cells);
    verify->state = state_get(&verify->txn, relation);
    if (relation_is_loaded(relation))
        table_open(&verify->table, &verify->txn, relation);
    verify->relation = failed(verify->txn.err) ? NULL : relation;
    return verify->relation != NULL;
}

/* Reads a part's name: `<relation>/<dt>`, `#<side>/<relation>` or the catalog's `#<side>`. */
static struct role enter_part(struct verify *verify, const char *name)
{
    verify->part = kv_part(verify->txn.kv, name);
    char head[KV_NAME_BYTES_MAX];
    char *tail = strchr(memcpy(head, name, strlen(name) + 1), '/');
    if (!tail) {
        verify_that(verify, head[0] == '#' && side_find(head + 1, NULL), "it is of no known kind");
        return checksums_only;
    }
    *tail++ = '\0';
    const char *side = head[0] == '#' ? head + 1 : NULL;
    const struct relation *relation = schema_find(verify->txn.schema, side ? tail : head);
    verify->dt = side ? DW_DAY_NONE : day_of_text(bytes_text(tail));
    if (!relation || (!side && verify->dt == DW_DAY_NONE)) {
        kv_damaged(verify->part, "it belongs to no table");
        return checksums_only;
    }
    const struct side *declared = side ? side_find(side, relation) : NULL;
    if (!verify_that(verify, !side || declared, "it is of no known kind") ||
        !enter_relation(verify, relation))
        return checksums_only;
    return role_of(relation, declared);
}

static void check_entry(struct verify *verify, const struct role *role, struct bytes key,
                        const struct kv_entry *entry)
{
    if (role->check)
        role->check(verify, key, entry);
    if (role->table_check)
        role->table_check(&(struct table_check){&verify->table, &verify->state, verify->part,
                                                verify->dt, verify->cells, &verify->room,
                                                &verify->versions},
                          key, entry);
}

/* A walk follows the leaves, and a lookup the branches above them. LMDB goes through the branches
 * only for a key that is not on its last leaf, so each key is also looked up after its successor:
 * that way both ends of every leaf are reached from the root. */
static bool in_its_place(struct verify *verify, struct bytes key, struct bytes previous)
{
    struct bytes value;
    return verify_that(verify, bytes_compare(previous, key) < 0, "its keys are out of order") &&
           verify_that(verify,
                       kv_get(verify->part, key, &value) &&
                           (previous.size == 0 || kv_get(verify->part, previous, &value)),
                       "a lookup misses a key that is there");
}

static void walk_part(struct verify *verify, struct role role, uint64_t recorded)
{
    struct kv_cursor *cursor = kv_cursor(verify->part);
    struct bytes previous = {0};
    uint64_t walked = 0;
    for (bool going = verify_settle(verify, previous); going && walked <= recorded; walked++) {
        struct kv_entry entry = {0};
        bool whole = kv_next(cursor, &entry);
        if (!whole && !failed(verify->txn.err))
            break;
        size_t size = entry.key.size > role.suffix_bytes ? entry.key.size - role.suffix_bytes : 0;
        struct bytes key = bytes_of(entry.key.data, size);
        if (whole && in_its_place(verify, entry.key, previous))
            check_entry(verify, &role, key, &entry);
        previous = whole ? entry.key : (struct bytes){0};
        going = verify_settle(verify, key);
        meter_step(&verify->meter);
    }
    kv_cursor_close(cursor);
    verify_that(verify, walked == recorded, "it does not have as many entries as were stored");
    verify_settle(verify, (struct bytes){0});
}

/* Lets go of the parts that have been walked, or a large store's would fill the memory. */
static void release_parts(struct verify *verify)
{
    verify->relation = NULL; /* its table is opened again */
    kv_release_parts(verify->txn.kv);
}

static void check_commit(struct verify *verify, bool deep)
{
    char name[KV_NAME_BYTES_MAX] = "";
    verify->globals = globals_get(&verify->txn);
    verify_settle(verify, (struct bytes){0});
    for (uint64_t recorded; kv_next_part(verify->txn.kv, name, &recorded);) {
        walk_part(verify, enter_part(verify, name), recorded);
        if (++verify->parts % PARTS_KEPT == 0)
            release_parts(verify);
    }
    /* What is folded from damaged parts would only repeat their faults. */
    if (!deep || verify->faults)
        return;
    SCHEMA_EACH (relation, verify->txn.schema) {
        release_parts(verify);
        if (relation->source && enter_relation(verify, relation))
            verify_refold(verify);
        else if (relation_is_daily(relation) && enter_relation(verify, relation))
            verify_rerun(verify);
    }
}

static void conclude(const struct verify *verify, dw_error *err)
{
    if (verify->faults == 0)
        return;
    bool stopped = failed(err);
    if (stopped)
        store_notice(verify->txn.store, "%s", err->message);
    err_clear(err);
    err_damage(err, "%s is damaged: %" PRIu64 " fault%s%s", verify->txn.store->folder,
               verify->faults, verify->faults == 1 ? "" : "s",
               stopped ? " so far, and the rest is not checked" : "");
}

dw_status dw_verify(dw_store *store, bool deep, dw_rows **report, dw_error *err)
{
    static const char *const names[] = {"parts", "entries", "keys_refolded", "faults"};
    err_clear(err);
    struct verify verify = {.txn = {.store = store, .err = err},
                            .meter = {store, err, .task = "verify"},
                            .text = {.err = err},
                            .versions = {.err = err}};
    store_check(store, err);
    if (verify_settle(&verify, (struct bytes){0}) &&
        parts_read(&verify.txn, store, &verify.meter.total, err)) {
        check_commit(&verify, deep);
        table_close(&verify.table);
        txn_abort(&verify.txn);
    }
    verify.txn.store = store;
    conclude(&verify, err);
    free(verify.cells);
    buf_free(&verify.text);
    buf_free(&verify.versions);

    struct list *list = list_new(names, COUNT_OF(names), err);
    list_int(list, verify.parts);
    list_int(list, verify.meter.total);
    list_int(list, verify.refolded);
    list_int(list, verify.faults);
    return list_deliver(list, report, err);
}
