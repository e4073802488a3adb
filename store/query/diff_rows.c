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
#include "query/diff.h"
#include "query/diff_file.h"
#include "query/scan.h"
#include "row/rows.h"
#include "table/kind.h"

struct differences {
    dw_rows rows;
    const char *names[DIFF_WIDTH_MAX];
    dw_value values[DIFF_WIDTH_MAX];
    dw_day from, to; /* `to` is DW_DAY_NONE for a file */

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
        *row = row_of_day(&self->table, *key, current, self->from);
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
    pair->old = row_of_day(&self->table, pair->key, current, self->from);
    pair->new = row_of_day(&self->table, pair->key, current, self->to);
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

static bool open_table(struct differences *self, const char *name)
{
    const struct txn *txn = &self->txn;
    const struct relation *table = schema_require(txn->schema, name, txn->err);
    if (!table)
        return false;
    if (!table->source)
        return err_set(txn->err, DW_USAGE, "\"%s\" is not a zipper or snapshot table", name);
    if (!scan_check_as_of(txn, table, self->from) || !scan_check_as_of(txn, table, self->to))
        return false;
    table_open(&self->table, txn, table);
    table_keys_start(&self->keys, &self->table, (struct bytes){0});
    self->rows.width = diff_width(table);
    for (size_t i = 0; i < self->rows.width; i++)
        self->names[i] = diff_name(table, i);
    scan_warn(txn, table, self->from > self->to ? self->from : self->to);
    return diff_init(&self->diff, table, self->to == DW_DAY_NONE, txn->err);
}

static void begin_days(struct differences *self)
{
    const struct table_kind *kind = self->table.kind;
    dw_day first = day_earliest(self->from, self->to);
    dw_day last = first == self->from ? self->to : self->from;
    self->changed = sorter_new(self->txn.store->folder, self->txn.err);
    bool listed = self->changed && kind->list_changed &&
                  kind->list_changed(&self->table, first, last, self->changed);
    self->next_pair = listed ? next_changed : next_of_all;
}

static void begin_file(struct differences *self, const dw_diff_request *request)
{
    self->file =
        diff_file_read(&self->txn, self->table.relation, request->against, &request->reading);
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
    self->from = request.from;
    self->to = request.to;
    self->rows = (dw_rows){.names = self->names,
                           .values = self->values,
                           .next = differences_next,
                           .close = differences_close,
                           .column = differences_column};
    if (txn_read(&self->txn, store, NULL, NULL, &self->rows.err) &&
        open_table(self, request.table)) {
        if (request.against)
            begin_file(self, &request);
        else
            begin_days(self);
    }
    *differs = !failed(&self->rows.err) && find_difference(self);
    if (err_copy(err, &self->rows.err))
        *rows = &self->rows;
    else
        differences_close(&self->rows);
    return err->code;
}
