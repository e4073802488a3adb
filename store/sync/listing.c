/* The upstreams as rows: their settings, and how they are doing. */
#include <stdlib.h>

#include "base/day.h"
#include "catalog/input.h"
#include "catalog/upstream.h"
#include "dwsync.h"
#include "row/rows.h"

static const char *const STATUS_NAMES[] = {"position", "lag_seconds", "trouble"};

dw_status dw_upstreams(dw_store *store, dw_rows **rows, dw_error *err)
{
    static const char *const names[] = {"upstream", "url", "password_env", "slot",
                                        "reread_minutes"};
    err_clear(err);
    struct list *list = list_new(names, COUNT_OF(names), err);
    struct txn txn;
    if (!txn_read(&txn, store, NULL, NULL, err))
        return list_deliver(list, rows, err);
    for (size_t i = 0; i < txn.schema->upstream_count; i++) {
        const struct upstream *upstream = &txn.schema->upstreams[i];
        list_text(list, upstream->name);
        list_text(list, upstream->url);
        list_text(list, upstream->password_env);
        list_text(list, upstream->slot);
        list_int(list, upstream->reread_minutes);
    }
    txn_abort(&txn);
    return list_deliver(list, rows, err);
}

static void list_fact(const struct txn *txn, const char *name, enum input_fact fact,
                      struct list *list)
{
    struct bytes text = input_fact_get(txn, UPSTREAM_INPUT(name), fact);
    if (text.size)
        list_bytes(list, text);
    else
        list_null(list);
}

static void list_upstream(const struct txn *txn, const char *name, const dw_rows *tables,
                          struct list *list)
{
    struct upstream_times times = upstream_times_get(txn, name);
    for (size_t i = 0; i < tables->width; i++) {
        if (strcmp(tables->names[i], "table") == 0)
            list_text(list, UPSTREAM_INPUT(name));
        else if (strcmp(tables->names[i], "kind") == 0)
            list_text(list, "upstream");
        else
            list_null(list);
    }
    dw_instant lag = store_now(txn->store) - times.current;
    list_fact(txn, name, INPUT_POSITION, list);
    if (times.current)
        list_int(list, lag > 0 ? (uint64_t)(lag / SECOND) : 0);
    else
        list_null(list);
    list_fact(txn, name, INPUT_TROUBLE, list);
}

static struct list *list_status(const struct txn *txn, dw_rows *tables)
{
    size_t width = tables->width + COUNT_OF(STATUS_NAMES);
    const char **names = alloc(txn->err, width, sizeof *names);
    if (!names)
        return NULL;
    for (size_t i = 0; i < width; i++)
        names[i] = i < tables->width ? tables->names[i] : STATUS_NAMES[i - tables->width];
    struct list *list = list_new(names, width, txn->err);
    free(names);
    while (tables->next(tables)) {
        for (size_t i = 0; i < width; i++)
            list_value(list, i < tables->width ? &tables->values[i] : &(dw_value){0});
    }
    for (size_t i = 0; i < txn->schema->upstream_count; i++)
        list_upstream(txn, txn->schema->upstreams[i].name, tables, list);
    return list;
}

dw_status dw_sync_status(dw_store *store, dw_rows **rows, dw_error *err)
{
    struct txn txn;
    if (dw_tables(store, rows, err) != DW_OK)
        return err->code;
    dw_rows *tables = *rows;
    bool began = txn_read(&txn, store, NULL, NULL, err);
    if (!began || txn.schema->upstream_count) {
        list_deliver(began ? list_status(&txn, tables) : NULL, rows, err);
        dw_rows_close(tables);
    }
    if (began)
        txn_abort(&txn);
    return err->code;
}
