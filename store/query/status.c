/* What the store holds: dw_partitions and dw_tables. Both read the directory and no partition. */
#include "catalog/seen.h"
#include "catalog/state.h"
#include "row/rows.h"

struct listing {
    const char *table;
    struct list *list;
    struct buf days; /* struct kv_day */
    struct buf text;
};

static void start_list(struct listing *listing, const char *const *names, size_t width,
                       dw_error *err)
{
    listing->list = list_new(names, width, err);
}

static dw_status deliver(dw_store *store, void (*prepare)(struct txn *txn, void *context),
                         const char *table, dw_rows **rows, dw_error *err)
{
    err_clear(err);
    *rows = NULL;
    struct listing listing = {.table = table, .days = {.err = err}, .text = {.err = err}};
    struct txn txn;
    if (txn_read(&txn, store, prepare, &listing, err))
        txn_abort(&txn);
    buf_free(&listing.days);
    buf_free(&listing.text);
    return list_deliver(listing.list, rows, err);
}

static void list_partitions(struct txn *txn, void *context)
{
    static const char *const NAMES[] = {"dt", "rows"};
    struct listing *listing = context;
    start_list(listing, NAMES, COUNT_OF(NAMES), txn->err);
    const struct relation *relation = schema_require(txn->schema, listing->table, txn->err);
    listing->days.size = 0;
    if (relation)
        kv_days(txn->kv, relation->name, DW_DAY_NONE, DW_DAY_OPEN, &listing->days);
    for (size_t i = 0; i < BUF_COUNT(&listing->days, struct kv_day); i++) {
        const struct kv_day *day = &BUF_ITEMS(&listing->days, struct kv_day)[i];
        list_day(listing->list, day->day);
        list_int(listing->list, day->rows);
    }
}

dw_status dw_partitions(dw_store *store, const char *table, dw_rows **rows, dw_error *err)
{
    return deliver(store, list_partitions, table, rows, err);
}

static void list_table(const struct txn *txn, const struct relation *relation,
                       struct listing *listing)
{
    struct list *list = listing->list;
    struct kv_total total = kv_total(txn->kv, relation->name);
    struct state state = state_get(txn, relation);
    bool table = relation_is_loaded(relation);

    list_text(list, relation->name);
    list_text(list, kind_name(relation->kind));
    list_int(list, total.rows);
    list_int(list, total.partitions);
    if (state.last_event)
        list_wall(list, zone_wall(txn->schema->zone, state.last_event));
    else
        list_null(list);
    list_day(list, state.loaded_through);
    list_day(list, table ? state_stale_from(txn, relation) : DW_DAY_NONE);
    list_day(list, state.sealed_through);
    listing->text.size = 0;
    if (relation->kind == KIND_SOURCE && seen_list(txn, relation, SEEN_COLUMN, &listing->text))
        list_bytes(list, buf_view(&listing->text));
    else
        list_null(list);
}

static void list_tables(struct txn *txn, void *context)
{
    static const char *const NAMES[] = {"table",      "kind",           "rows",
                                        "partitions", "last_event",     "loaded_through",
                                        "stale_from", "sealed_through", "undeclared"};
    start_list(context, NAMES, COUNT_OF(NAMES), txn->err);
    SCHEMA_EACH (relation, txn->schema)
        list_table(txn, relation, context);
}

dw_status dw_tables(dw_store *store, dw_rows **rows, dw_error *err)
{
    return deliver(store, list_tables, NULL, rows, err);
}
