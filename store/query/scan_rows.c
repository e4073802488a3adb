/* A scan as dw_rows. */
#include <stdlib.h>

#include "base/day.h"
#include "base/request.h"
#include "query/answer.h"
#include "query/lookup.h"
#include "query/scan.h"
#include "query/sql/query.h"

/* A transaction that outlives the call that began it, and so has an error of its own. */
struct pinned {
    struct txn txn;
    dw_error err;
};

struct scanned {
    struct answer answer;
    struct rows_split split;
    const struct txn *txn;
    struct pinned *owned; /* NULL inside the caller's transaction */
    struct scan *scan;
};

static size_t scanned_take(dw_rows *rows, void *references, size_t count)
{
    struct scanned *scanned = (struct scanned *)rows;
    struct row_ref *found = references;
    size_t taken = 0;
    if (store_cancelled(scanned->txn->store, &rows->err))
        return 0;
    while (taken < count && scan_next(scanned->scan, &found[taken]))
        taken++;
    if (taken == 0)
        err_copy(&rows->err, scanned->txn->err);
    return taken;
}

static bool scanned_next(dw_rows *rows)
{
    struct row_ref row;
    return scanned_take(rows, &row, 1) && answer_show((struct answer *)rows, &row);
}

static void pinned_free(struct pinned *pinned)
{
    if (pinned)
        txn_abort(&pinned->txn);
    free(pinned);
}

static void scanned_close(dw_rows *rows)
{
    struct scanned *scanned = (struct scanned *)rows;
    scan_close(scanned->scan);
    pinned_free(scanned->owned);
    answer_free(rows);
}

dw_rows *scan_rows(const struct txn *txn, const struct relation *relation,
                   const struct scan_range *range, bool with_dt)
{
    if (relation_is_view(relation))
        return view_rows(txn, relation, range->as_of);
    struct scanned *scanned = answer_new(txn->schema, relation, sizeof *scanned, txn->err);
    if (!scanned)
        return NULL;
    dw_rows *rows = &scanned->answer.rows;
    if (!with_dt && shown_role(relation, rows->width - 1) == SHOWN_DT)
        rows->width--;
    rows->next = scanned_next;
    rows->close = scanned_close;
    rows->split = &scanned->split;
    scanned->split = (struct rows_split){sizeof(struct row_ref), decoded_size(relation),
                                         scanned_take, answer_expand};
    scanned->txn = txn;
    scanned->owned = NULL;
    scanned->scan = scan_open(txn, relation);
    if (!scanned->scan) {
        scanned_close(rows);
        return NULL;
    }
    scan_start(scanned->scan, range);
    return rows;
}

struct question {
    dw_scan_request request;
    struct scan_range range;
    const struct relation *relation;
};

static bool check_partition(const struct relation *relation, dw_day dt, dw_error *err)
{
    if (dt < DW_DAY_NONE || dt > DW_DAY_OPEN)
        return err_set(err, DW_USAGE, "%d is not a dw_day", dt);
    if (relation->kind == KIND_LIVE && dt != DW_DAY_NONE && dt != DW_DAY_OPEN)
        return err_set(err, DW_USAGE, "\"%s\" is a live table, which has no partitions by day",
                       relation->name);
    return true;
}

static void prepare_scan(struct txn *txn, void *context)
{
    struct question *question = context;
    const struct scan_range *range = &question->range;
    const struct relation *relation =
        schema_require(txn->schema, question->request.table, txn->err);
    if (relation && check_partition(relation, range->dt_from, txn->err))
        scan_check_as_of(txn, relation, range->as_of);
    question->relation = relation;
}

static bool parse_bound(struct txn *txn, const struct relation *relation, dw_key given,
                        struct key *key)
{
    key_clear(key);
    if (given.count == 0)
        return !failed(txn->err);
    struct bytes columns[DW_KEY_COLUMNS_MAX];
    for (size_t i = 0; i < given.count && i < DW_KEY_COLUMNS_MAX; i++)
        columns[i] = bytes_text(given.columns[i]);
    struct key_rules rules;
    bool parsed =
        key_rules_init(&rules, txn, relation) &&
        relation_prefix_parse(relation, columns, given.count, &rules.rules, key, txn->err);
    arena_free(&rules.arena);
    return parsed;
}

/* NULL on failure, and for a view. */
static dw_rows *begin_scan(struct pinned *pinned, dw_store *store, struct question *question)
{
    const dw_scan_request *request = &question->request;
    struct scan_range range = question->range;
    if (range.as_of && range.dt_from) {
        err_set(&pinned->err, DW_USAGE, "scan one partition or as of a day, not both");
        return NULL;
    }
    if (!txn_read(&pinned->txn, store, prepare_scan, question, &pinned->err))
        return NULL;
    if (relation_is_view(question->relation))
        return NULL;
    struct key from, through;
    if (!parse_bound(&pinned->txn, question->relation, request->from, &from) ||
        !parse_bound(&pinned->txn, question->relation, request->through, &through))
        return NULL;
    range.from = key_view(&from);
    range.through = key_view(&through);
    scan_warn(&pinned->txn, question->relation, range.as_of ? range.as_of : range.dt_from);
    dw_rows *rows = scan_rows(&pinned->txn, question->relation, &range, true);
    if (rows && request->column_count)
        answer_pick((struct answer *)rows, request->columns, request->column_count, &pinned->err);
    return rows;
}

dw_status dw_scan(dw_store *store, const char *table, const dw_scan_options *options,
                  dw_rows **rows, dw_error *err)
{
    dw_scan_options given = options ? *options : (dw_scan_options){0};
    dw_scan_request request = {
        .size = sizeof request, .table = table, .partition = given.partition, .as_of = given.as_of};
    return dw_scan_with(store, &request, rows, err);
}

dw_status dw_scan_with(dw_store *store, const dw_scan_request *given, dw_rows **rows, dw_error *err)
{
    err_clear(err);
    *rows = NULL;
    dw_scan_request request;
    struct pinned *pinned =
        REQUEST_READ(&request, given, err) ? alloc(err, 1, sizeof *pinned) : NULL;
    if (!pinned)
        return err->code;
    struct question question = {.request = request};
    question.range.dt_from = question.range.dt_through = request.partition;
    question.range.as_of = request.as_of;
    dw_rows *scanned = begin_scan(pinned, store, &question);
    if (!err_copy(err, &pinned->err)) {
        dw_rows_close(scanned);
        pinned_free(pinned);
        return err->code;
    }
    if (!scanned) {
        pinned_free(pinned);
        return view_scan(store, &request, rows, err);
    }
    ((struct scanned *)scanned)->owned = pinned;
    *rows = scanned;
    return DW_OK;
}
