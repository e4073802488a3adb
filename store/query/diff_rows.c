/* dw_diff: a table on two days, or a table and a file, as rows. The pairs to compare are found in
 * one of three ways:
 *
 * 1. by merging the table's rows with the file's;
 * 2. from the keys that can have changed between the days, if the table can list them;
 * 3. or else from every key that it has or had.
 *
 * A row "of a day" is the one that `--as-of` shows, with that day's values in untracked columns. */
#include <stdlib.h>

#include "base/day.h"
#include "base/request.h"
#include "base/sorter.h"
#include "catalog/forgotten.h"
#include "query/diff.h"
#include "query/diff_file.h"
#include "query/scan.h"
#include "row/rows.h"
#include "table/kind.h"

struct differences {
    dw_rows rows;
    const char *names[DIFF_WIDTH_MAX];
    dw_value values[DIFF_WIDTH_MAX];
    dw_diff_request request; /* its strings die with the call */
    dw_day later_day;        /* of the two */

    struct txn txn; /* its error is that of the rows */
    struct table table;
    struct diff diff;
    bool (*next_pair)(struct differences *self, struct diff_pair *pair);

    struct table_keys keys;
    struct diff_file *file;
    struct diff_side old, new;
    struct sorter *changed; /* a key may be there more than once */
    struct key last_changed;
};

/* Empty if the key has none. */
static struct bytes row_of_day(struct table *table, struct bytes key, const struct version *current,
                               dw_day day)
{
    struct version version;
    if (!table_as_of(table, key, current, day, &version))
        return (struct bytes){0};
    table_restore_untracked(table, key, day, &version);
    return version.row;
}

/* ---- Pairs ---- */

static bool next_stored(void *context, struct bytes *key, struct bytes *row)
{
    struct differences *self = context;
    struct version room;
    for (const struct version *current; table_keys_next(&self->keys, key, &room, &current);) {
        *row = row_of_day(&self->table, *key, current, self->request.from);
        if (row->size)
            return true;
    }
    return false;
}

static bool next_against_file(struct differences *self, struct diff_pair *pair)
{
    return diff_merge_next(&self->old, &self->new, pair);
}

static void pair_days(struct differences *self, const struct version *current,
                      struct diff_pair *pair)
{
    pair->old = row_of_day(&self->table, pair->key, current, self->request.from);
    pair->new = row_of_day(&self->table, pair->key, current, self->request.to);
}

static bool next_changed(struct differences *self, struct diff_pair *pair)
{
    struct bytes nothing;
    do {
        if (!sorter_next(self->changed, &pair->key, &nothing))
            return false;
    } while (bytes_equal(pair->key, key_view(&self->last_changed)));
    key_set(&self->last_changed, pair->key);
    struct version room;
    pair_days(self, table_current(&self->table, pair->key, &room) ? &room : NULL, pair);
    return true;
}

static bool next_of_all(struct differences *self, struct diff_pair *pair)
{
    struct version room;
    const struct version *current;
    if (!table_keys_next(&self->keys, &pair->key, &room, &current))
        return false;
    pair_days(self, current, pair);
    return true;
}

/* ---- Rows ---- */

static bool find_difference(struct differences *self)
{
    dw_error *err = self->txn.err;
    for (struct diff_pair pair; self->next_pair && !store_cancelled(self->txn.store, err) &&
                                self->next_pair(self, &pair) && !failed(err);) {
        if (diff_compare(&self->diff, &pair))
            return true;
    }
    self->next_pair = NULL;
    return false;
}

static bool differences_next(dw_rows *rows)
{
    struct differences *self = (struct differences *)rows;
    return diff_next_row(&self->diff, rows->values) ||
           (find_difference(self) && diff_next_row(&self->diff, rows->values));
}

static dw_column differences_column(const dw_rows *rows, size_t column)
{
    return diff_column(((const struct differences *)rows)->table.relation, column);
}

static void differences_close(dw_rows *rows)
{
    struct differences *self = (struct differences *)rows;
    diff_free(&self->diff);
    diff_file_free(self->file);
    sorter_free(self->changed);
    txn_abort(&self->txn);
    free(self);
}

/* ---- The call ---- */

static void prepare(struct txn *txn, void *context)
{
    struct differences *self = context;
    const dw_diff_request *request = &self->request;
    const struct relation *table = schema_require(txn->schema, request->table, txn->err);
    if (table && !table->source)
        err_set(txn->err, DW_USAGE, "\"%s\" is not a zipper or snapshot table", table->name);
    if (!table || failed(txn->err) || !scan_check_as_of(txn, table, request->from) ||
        !scan_check_as_of(txn, table, request->to))
        return;
    scan_ask(txn, table, DW_DAY_NONE, DW_DAY_NONE);
    table_open(&self->table, txn, table);
    if (request->against) {
        forgotten_keys(txn, table->source);
        return;
    }
    sorter_free(self->changed);
    self->changed = sorter_new(txn->store->folder, txn->err);
    dw_day first = day_earliest(request->from, request->to);
    dw_day last = first == request->from ? request->to : request->from;
    bool (*list_changed)(struct table *, dw_day, dw_day, struct sorter *) =
        self->table.kind->list_changed;
    bool listed =
        self->changed && list_changed && list_changed(&self->table, first, last, self->changed);
    self->next_pair = listed ? next_changed : next_of_all;
    self->later_day = last;
}

static void begin(struct differences *self)
{
    const dw_diff_request *request = &self->request;
    const struct relation *table = self->table.relation;
    scan_warn(&self->txn, table, request->against ? request->from : self->later_day);
    diff_init(&self->diff, table, request->against != NULL, self->txn.err);
    table_keys_start(&self->keys, &self->table, (struct bytes){0});
    self->rows.width = diff_width(table);
    for (size_t i = 0; i < self->rows.width; i++)
        self->names[i] = diff_name(table, i);
    if (!request->against || failed(self->txn.err))
        return;
    self->file = diff_file_read(&self->txn, table, request->against, &request->reading);
    self->old = (struct diff_side){.next = next_stored, .context = self};
    self->new = (struct diff_side){.next = diff_file_next, .context = self->file};
    self->next_pair = next_against_file;
}

static bool check_request(dw_diff_request *request, dw_error *err)
{
    if (!request->table)
        return err_set(err, DW_USAGE, "diff needs a table");
    if (request->against ? request->to : !request->from || !request->to)
        return err_set(err, DW_USAGE, "diff compares a table on two days, or with a file");
    if (!request->from)
        request->from = DW_DAY_OPEN;
    if (request->reading.kind == DW_INPUT_EVENTS)
        request->reading.kind = DW_INPUT_ROWS;
    return true;
}

dw_status dw_diff(dw_store *store, const dw_diff_request *given, bool *differs, dw_rows **rows,
                  dw_error *err)
{
    err_clear(err);
    *rows = NULL;
    *differs = false;
    dw_diff_request request;
    struct differences *self = REQUEST_READ(&request, given, err) && check_request(&request, err)
                                   ? alloc(err, 1, sizeof *self)
                                   : NULL;
    if (!self)
        return err->code;
    self->request = request;
    self->rows = (dw_rows){.names = self->names,
                           .values = self->values,
                           .next = differences_next,
                           .close = differences_close,
                           .column = differences_column};
    if (txn_read(&self->txn, store, prepare, self, &self->rows.err))
        begin(self);
    *differs = !failed(&self->rows.err) && find_difference(self);
    if (err_copy(err, &self->rows.err))
        *rows = &self->rows;
    else
        differences_close(&self->rows);
    return err->code;
}
