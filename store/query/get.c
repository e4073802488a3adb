/* Questions about one key: dw_get, dw_history and dw_periods.
 *
 * 1. Only the partitions that hold the key's rows are opened, however many the table has.
 * 2. The rows are copied out, in one allocation, so the transaction ends with the call. */
#include "base/day.h"
#include "query/answer.h"
#include "query/lookup.h"
#include "query/scan.h"
#include "table/replay.h"

struct question {
    const char *table;
    const char *const *columns;
    size_t column_count;
    dw_when when;

    const struct relation *relation;
    struct key key;
    struct row_ref row; /* dw_get */
    struct buf rows;    /* dw_history: struct row_ref */
    struct buf room;
};

/* ---- Rows that were copied out ---- */

struct held {
    struct answer answer;
    size_t count, shown;
    struct row_ref rows[]; /* after them, the key and each row's bytes */
};

static bool held_next(dw_rows *rows)
{
    struct held *held = (struct held *)rows;
    return held->shown < held->count && answer_show(&held->answer, &held->rows[held->shown++]);
}

static struct bytes copy_to(uint8_t **at, struct bytes bytes)
{
    struct bytes copy = bytes_of(*at, bytes.size);
    if (bytes.size)
        *at = mempcpy(*at, bytes.data, bytes.size);
    return copy;
}

static dw_rows *hold(const struct txn *txn, const struct question *question,
                     const struct row_ref *rows, size_t count)
{
    size_t size = sizeof(struct held) + count * sizeof *rows + question->key.size;
    for (size_t i = 0; i < count; i++)
        size += rows[i].row.size;
    struct held *held = answer_new(txn->schema, question->relation, size, txn->err);
    if (!held)
        return NULL;
    held->answer.rows.next = held_next;
    held->answer.rows.close = answer_free;
    held->count = count;
    held->shown = 0;
    uint8_t *at = (uint8_t *)(held->rows + count);
    struct bytes key = copy_to(&at, key_view(&question->key));
    for (size_t i = 0; i < count; i++) {
        held->rows[i] = rows[i];
        held->rows[i].key = key;
        held->rows[i].row = copy_to(&at, rows[i].row);
    }
    return &held->answer.rows;
}

/* ---- What both questions do ---- */

static void question_init(struct question *question, const char *table, const char *const *columns,
                          size_t count, dw_error *err)
{
    question->table = table;
    question->columns = columns;
    question->column_count = count;
    question->when = (dw_when){0};
    question->rows = question->room = (struct buf){.err = err};
}

static bool read_question(struct txn *txn, struct question *question)
{
    const struct relation *relation = schema_require(txn->schema, question->table, txn->err);
    question->relation = relation;
    struct finder
        finder; /* which refuses a view, before its lack of a key is taken for a mistake */
    if (!relation || (relation_is_view(relation) && !finder_open(&finder, txn, relation)))
        return false;
    /* Of too many columns, only the number is looked at. */
    struct bytes columns[DW_KEY_COLUMNS_MAX];
    for (size_t i = 0; i < question->column_count && i < DW_KEY_COLUMNS_MAX; i++)
        columns[i] = bytes_text(question->columns[i]);
    struct key_rules rules;
    bool parsed = key_rules_init(&rules, txn, relation) &&
                  relation_key_parse(relation, columns, question->column_count, &rules.rules,
                                     &question->key, txn->err);
    arena_free(&rules.arena);
    return parsed;
}

static void fail_not_found(struct question *question, dw_error *err)
{
    struct buf *text = &question->room;
    text->size = 0;
    relation_key_text(question->relation, key_view(&question->key), text);
    if (question->when.as_of)
        buf_printf(text, " as of %s", DAY_TEXT(question->when.as_of));
    if (question->when.at)
        buf_printf(text, " at %s", question->when.at);
    err_set(err, DW_NOT_FOUND, "%s has no row with the key %s", question->relation->name,
            buf_string(text));
}

/* Ends the transaction. */
static dw_rows *conclude(struct txn *txn, struct question *question, const struct row_ref *found,
                         size_t count)
{
    if (!question->when.at)
        scan_warn(txn, question->relation, question->when.as_of);
    if (count == 0)
        fail_not_found(question, txn->err);
    dw_rows *rows = failed(txn->err) ? NULL : hold(txn, question, found, count);
    txn_abort(txn);
    return rows;
}

static bool read_instant(const struct txn *txn, const char *text, dw_instant *instant)
{
    return instant_of_text(bytes_text(text), txn->schema->zone, instant) ||
           err_set(txn->err, DW_USAGE, "\"%s\" is not a time such as \"2020-06-14 08:05:00\"",
                   text);
}

dw_status dw_instant_parse(dw_store *store, const char *text, dw_instant *instant, dw_error *err)
{
    err_clear(err);
    *instant = 0;
    struct txn txn;
    if (txn_read(&txn, store, NULL, NULL, err)) {
        read_instant(&txn, text, instant);
        txn_abort(&txn);
    }
    return err->code;
}

/* ---- get ---- */

static void find_at(const struct txn *txn, struct finder *finder, struct question *question)
{
    struct bytes key = key_view(&question->key);
    struct version version;
    dw_instant at;
    question->room.size = 0;
    if (scan_check_timed(txn, question->relation) && read_instant(txn, question->when.at, &at) &&
        replay_at(&finder->table, key, at, &version, &question->room))
        question->row = row_of_version(key, &version);
}

static void prepare_get(struct txn *txn, void *context)
{
    struct question *question = context;
    struct finder finder;
    question->row.dt = DW_DAY_NONE;
    if (!read_question(txn, question) || !finder_open(&finder, txn, question->relation))
        return;
    if (question->when.at)
        find_at(txn, &finder, question);
    else if (scan_check_as_of(txn, question->relation, question->when.as_of))
        finder_find(&finder, key_view(&question->key), question->when.as_of, &question->row);
}

dw_status dw_get(dw_store *store, const char *table, const char *const *key, size_t count,
                 const dw_when *when, dw_rows **rows, dw_error *err)
{
    err_clear(err);
    *rows = NULL;
    struct question question;
    question_init(&question, table, key, count, err);
    if (when)
        question.when = *when;
    struct txn txn;
    if (question.when.as_of && question.when.at)
        err_set(err, DW_USAGE, "ask as of a day or at a time, not both");
    else if (txn_read(&txn, store, prepare_get, &question, err))
        *rows = conclude(&txn, &question, &question.row, question.row.dt != DW_DAY_NONE);
    buf_free(&question.room);
    return err->code;
}

/* ---- history ---- */

static void find_events(const struct txn *txn, struct question *question)
{
    struct scan *scan = scan_open(txn, question->relation);
    if (!scan)
        return;
    scan_start(scan, &(struct scan_range){.from = key_view(&question->key), .exact = true});
    for (struct row_ref row; scan_next(scan, &row);)
        buf_add(&question->rows, &row, sizeof row);
    scan_close(scan);
}

static void find_versions(const struct txn *txn, struct question *question)
{
    struct bytes key = key_view(&question->key);
    struct buf *versions = &question->room;
    struct table table;
    table_open(&table, txn, question->relation);
    table_history(&table, key, versions);
    for (size_t i = 0; i < BUF_COUNT(versions, struct version); i++) {
        struct row_ref row = row_of_version(key, &BUF_ITEMS(versions, struct version)[i]);
        buf_add(&question->rows, &row, sizeof row);
    }
}

static void prepare_history(struct txn *txn, void *context)
{
    struct question *question = context;
    question->rows.size = question->room.size = 0;
    if (!read_question(txn, question))
        return;
    if (question->relation->kind == KIND_LIVE)
        err_set(
            txn->err, DW_USAGE,
            worded("\"%s\" is a live table, which keeps no history: look up a key's latest row"),
            question->relation->name);
    else if (question->relation->kind == KIND_SOURCE)
        find_events(txn, question);
    else
        find_versions(txn, question);
}

dw_status dw_history(dw_store *store, const char *table, const char *const *key, size_t count,
                     dw_rows **rows, dw_error *err)
{
    err_clear(err);
    *rows = NULL;
    struct question question;
    question_init(&question, table, key, count, err);
    struct txn txn;
    if (txn_read(&txn, store, prepare_history, &question, err))
        *rows = conclude(&txn, &question, BUF_ITEMS(&question.rows, struct row_ref),
                         BUF_COUNT(&question.rows, struct row_ref));
    buf_free(&question.rows);
    buf_free(&question.room);
    return err->code;
}

/* ---- periods ---- */

/* The last day before `next` on which the key had a row, given that it had one on `start` and was
 * deleted at most once between the two. */
static dw_day last_day_held(struct table *table, struct bytes key, const struct version *current,
                            dw_day start, dw_day next)
{
    struct version found;
    while (start + 1 < next) {
        dw_day middle = start + (next - start) / 2;
        if (table_as_of(table, key, current, middle, &found))
            start = middle;
        else
            next = middle;
    }
    return start;
}

/* Leaves the first and the last day of each version in `rows`. */
static void prepare_periods(struct txn *txn, void *context)
{
    struct question *question = context;
    question->rows.size = question->room.size = 0;
    if (!read_question(txn, question))
        return;
    if (!relation_is_loaded(question->relation)) {
        err_set(txn->err, DW_USAGE, "\"%s\" is not loaded day by day, so its rows have no periods",
                question->relation->name);
        return;
    }
    struct bytes key = key_view(&question->key);
    struct table table;
    struct version current;
    table_open(&table, txn, question->relation);
    table_history(&table, key, &question->room);
    bool present = table_current(&table, key, &current);
    const struct version *versions = BUF_ITEMS(&question->room, struct version);
    for (size_t i = 0, count = BUF_COUNT(&question->room, struct version); i < count; i++) {
        dw_day next = i + 1 < count ? versions[i + 1].start : DW_DAY_OPEN + 1;
        dw_day period[] = {
            version_start_date(&versions[i]),
            last_day_held(&table, key, present ? &current : NULL, versions[i].start, next)};
        buf_add(&question->rows, period, sizeof period);
    }
}

dw_status dw_periods(dw_store *store, const char *table, const char *const *key, size_t count,
                     dw_rows **rows, dw_error *err)
{
    static const char *const NAMES[] = {"start_date", "end_date"};
    err_clear(err);
    *rows = NULL;
    struct question question;
    question_init(&question, table, key, count, err);
    struct list *list = list_new(NAMES, COUNT_OF(NAMES), err);
    struct txn txn;
    if (txn_read(&txn, store, prepare_periods, &question, err)) {
        if (question.rows.size == 0)
            fail_not_found(&question, err);
        txn_abort(&txn);
    }
    for (size_t i = 0; i < BUF_COUNT(&question.rows, dw_day); i++)
        list_day(list, BUF_ITEMS(&question.rows, dw_day)[i]);
    buf_free(&question.rows);
    buf_free(&question.room);
    return list_deliver(list, rows, err);
}
