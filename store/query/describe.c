/* The definition as rows: dw_describe and dw_reads. */
#include "query/shown.h"
#include "query/sql/statement.h"
#include "row/rows.h"

static void list_key_place(struct list *list, const struct relation *relation,
                           const struct column *column)
{
    for (size_t i = 0; i < relation->key_count; i++) {
        if (relation->key[i] == column) {
            list_int(list, i + 1);
            return;
        }
    }
    list_null(list);
}

static void list_declared(struct list *list, const struct relation *relation,
                          const struct column *column)
{
    struct room room;
    enum mask mask = column->type.mask != MASK_NONE ? column->type.mask : column->live_mask;
    list_text(list, column->type.id == DW_JSON ? "json" : type_name(&column->type, &room));
    list_key_place(list, relation, column);
    list_text(list, mask == MASK_NONE ? NULL : mask == MASK_MD5 ? "md5" : "hmac-sha256");
}

static void list_added(struct list *list, enum shown role)
{
    list_text(list, role == SHOWN_OP ? "text" : role == SHOWN_TIME ? "timestamp" : "date");
    list_null(list);
    list_null(list);
}

static void list_columns(struct list *list, const struct relation *relation)
{
    for (size_t i = 0; i < shown_width(relation); i++) {
        list_text(list, relation->name);
        list_text(list, shown_name(relation, i));
        if (shown_role(relation, i) == SHOWN_COLUMN)
            list_declared(list, relation, &relation->columns[i]);
        else
            list_added(list, shown_role(relation, i));
    }
}

/* A view over a live table can break when a route changes. That is a failure only if it is named.
 */
static void list_view(struct list *list, struct txn *txn, const struct relation *view, bool named)
{
    struct statement *statement = statement_open_view(txn, view, NULL, 0, DW_DAY_NONE);
    if (!named && txn->err->code == DW_USAGE)
        err_clear(txn->err);
    for (size_t i = 0; statement && i < statement->width; i++) {
        struct room room;
        dw_column column = statement->columns[i];
        struct type type = {.id = column.type,
                            .precision = (uint8_t)column.precision,
                            .scale = (uint8_t)column.scale};
        list_text(list, view->name);
        list_text(list, statement->names[i]);
        list_text(list, column.type == DW_NULL ? NULL : type_name(&type, &room));
        list_null(list);
        list_null(list);
    }
    statement_close(statement);
}

dw_status dw_describe(dw_store *store, const char *table, dw_rows **rows, dw_error *err)
{
    static const char *const NAMES[] = {"table", "column", "type", "key", "mask"};
    err_clear(err);
    *rows = NULL;
    struct list *list = list_new(NAMES, COUNT_OF(NAMES), err);
    struct txn txn;
    if (txn_read(&txn, store, NULL, NULL, err)) {
        const struct relation *named = table ? schema_require(txn.schema, table, err) : NULL;
        SCHEMA_EACH (relation, txn.schema) {
            if ((table && relation != named) || failed(err))
                continue;
            if (relation_is_view(relation))
                list_view(list, &txn, relation, table != NULL);
            else
                list_columns(list, relation);
        }
        txn_abort(&txn);
    }
    return list_deliver(list, rows, err);
}

dw_status dw_reads(dw_store *store, dw_rows **rows, dw_error *err)
{
    static const char *const NAMES[] = {"table", "reads"};
    err_clear(err);
    *rows = NULL;
    struct list *list = list_new(NAMES, COUNT_OF(NAMES), err);
    struct txn txn;
    if (txn_read(&txn, store, NULL, NULL, err)) {
        SCHEMA_EACH (table, txn.schema) {
            for (size_t i = 0; i < table->read_count; i++) {
                list_text(list, table->name);
                list_text(list, table->reads[i]->name);
            }
        }
        txn_abort(&txn);
    }
    return list_deliver(list, rows, err);
}
