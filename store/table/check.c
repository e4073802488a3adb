/* The checks that the kinds of table share. */
#include "table/check.h"

#include "base/day.h"

bool check_that(const struct table_check *check, bool sound, const char *fault)
{
    return sound || kv_damaged(check->part, fault);
}

bool check_is_loaded(const struct table_check *check, dw_day day)
{
    return day >= DAY_FIRST && day <= check->state->loaded_through;
}

static bool check_row(const struct table_check *check, struct bytes key, struct bytes row)
{
    const struct relation *relation = check->table->relation;
    return check_that(check, row_decode(&relation->layout, row, check->cells),
                      "a row does not fit its columns") &&
           check_that(check, relation_key_cells(relation, key, check->cells, check->room),
                      "a key does not fit its columns");
}

bool check_decode(const struct table_check *check, const struct kv_entry *entry,
                  struct version *version)
{
    return version_decode(check->part, check->dt, entry->value, version) &&
           check_row(check, entry->key, version->row);
}

void check_start(const struct table_check *check, const struct version *version)
{
    check_that(check, check_is_loaded(check, version->start),
               "a row is of a day that is not loaded");
}

void check_before_image(const struct table_check *check, struct bytes key,
                        const struct kv_entry *entry)
{
    dw_day day = split_dated_key(entry->key, &key);
    struct version row;
    if (check_that(check, check_is_loaded(check, day) && day > check->state->sealed_through,
                   "a before-image is of a day that is sealed or not loaded") &&
        table_as_stood(check->table, key, day - 1, &row))
        check_row(check, key, row.row);
}

void check_stale_key(const struct table_check *check, struct bytes key,
                     const struct kv_entry *entry)
{
    (void)key;
    struct unpack in = unpack_of(entry->value);
    dw_day from = check->state->stale_keys_from;
    check_that(check, from != DW_DAY_NONE && take_varint(&in) >= (uint64_t)from,
               "a key is stale from an earlier day than its table");
}
