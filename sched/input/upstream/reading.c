/* Reads tables from a snapshot: those that are new to the store, those whose rows the log has not
 * fully told, and those that the user names. */
#include "input/upstream/upstream.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PROGRESS_ROWS = 1 << 12, SNAPSHOT_TRIES = 100, SNAPSHOT_RETRY_MICROS = 50000 };

bool name_matches(const char *pattern, const struct table_name *name)
{
    const char *dot = strchr(pattern, '.');
    if (!dot)
        return dw_matches(pattern, name->table);
    if (strchr(dot + 1, '.'))
        return dw_matches(pattern, NAME_TEXT(name));
    struct table_name in_database = {name->database, NULL, name->table};
    struct table_name in_schema = {name->schema, NULL, name->table};
    return dw_matches(pattern, NAME_TEXT(&in_database)) ||
           (name->schema && dw_matches(pattern, NAME_TEXT(&in_schema)));
}

/* ---- Choosing ---- */

static void warn_once(const struct upstream *self, struct capture *capture, const char *why)
{
    if (!capture->warned)
        upstream_notice(self, "%s is not read, and the store keeps what it has of it: %s",
                        NAME_TEXT(&capture->table->name), why);
    capture->warned = true;
}

static bool choose(struct upstream *self, const struct table *table,
                   const struct reading_plan *plan)
{
    struct capture *capture = capture_get(self, &table->name);
    bool unread = false;
    if (!capture || dw_sync_unread(capture->handle, &unread, &self->err) != DW_OK)
        return false;
    if (table->unusable) {
        warn_once(self, capture, table->unusable);
        snprintf(self->unread, sizeof self->unread, "%.300s is not read: %.500s",
                 NAME_TEXT(&table->name), table->unusable);
        return plan->mode != DW_READ_COMPARE || !name_matches(plan->again, &table->name) ||
               fail(&self->err, DW_STORE, "%s", self->unread);
    }
    capture->listed = true;
    capture->chosen = plan->again && name_matches(plan->again, &table->name);
    if (plan->mode != DW_READ_COMPARE)
        capture->chosen |= unread || !capture->fits || !table_is_same(capture->table, table) ||
                           !table_has_same_cascades(capture->table, table) ||
                           capture->due >= (plan->cascades ? DUE_LATER : DUE_NOW);
    return true;
}

/* Nothing can be read of a table that the server does not list, or that is not captured. */
static void settle_unlisted(struct upstream *self, struct capture *capture)
{
    bool captured = dw_sync_captures(capture->handle);
    if (captured && capture->table->column_count)
        warn_once(self, capture, "it is gone, or the account may not SELECT from it");
    capture->unsaved |= capture->due || (capture->fits && !captured);
    capture->fits &= captured && !capture->due;
    capture->due = DUE_NOT;
}

/* Keys that a reading lacks are deleted, so the shards of one source are read together. */
static void choose_shards(struct upstream *self, const struct capture *chosen)
{
    for (size_t i = 0; i < self->capture_count; i++) {
        struct capture *other = self->captures[i];
        if (other->listed && !other->chosen && dw_sync_shares(chosen->handle, other->handle)) {
            other->chosen = true;
            choose_shards(self, other);
        }
    }
}

static bool wants_captured(void *context, const struct table_name *name)
{
    const struct capture *capture = capture_get(context, name);
    return !capture || dw_sync_captures(capture->handle);
}

static bool wants_chosen(void *context, const struct table_name *name)
{
    const struct capture *capture = capture_get(context, name);
    return !capture || capture->chosen;
}

static bool survey(struct upstream *self, const struct reading_plan *plan, bool *any)
{
    struct catalog catalog = {0};
    uint64_t began = steady_ms();
    self->unread[0] = '\0';
    for (size_t i = 0; i < self->capture_count; i++)
        self->captures[i]->listed = self->captures[i]->chosen = false;
    bool ok = dw_sync_refresh(self->sync, &self->generation, &self->err) == DW_OK &&
              self->driver->catalog(self->link, &(struct table_filter){wants_captured, self},
                                    &catalog, &self->err);
    self->catalog_ms = steady_ms() - began;
    for (size_t i = 0; ok && i < catalog.count; i++)
        ok = choose(self, catalog.tables[i], plan);
    catalog_clear(&catalog);
    *any = false;
    for (size_t i = 0; ok && i < self->capture_count; i++) {
        struct capture *capture = self->captures[i];
        if (!capture->listed)
            settle_unlisted(self, capture);
        if (capture->chosen)
            choose_shards(self, capture);
        *any |= capture->chosen;
    }
    return ok;
}

bool follow_ahead(struct upstream *self)
{
    struct catalog catalog = {0};
    struct probe probe = {0};
    bool ok = self->driver->probe(self->link, &probe, &self->err) &&
              self->driver->catalog(self->link, &(struct table_filter){wants_captured, self},
                                    &catalog, &self->err);
    for (size_t i = 0; ok && i < catalog.count; i++) {
        const struct table *table = catalog.tables[i];
        struct capture *capture = capture_find(self, &table->name);
        if (capture && !table->unusable && !table_is_same(capture->table, table))
            ok = capture_describe(self, capture, table) &&
                 dw_sync_follow(capture->handle, true, &self->err) == DW_OK;
    }
    catalog_clear(&catalog);
    self->followed = probe.end;
    return ok;
}

/* ---- Reading ---- */

struct scan {
    struct upstream *upstream;
    dw_sync_table *handle;
    dw_progress progress;
};

static bool take_row(void *context, const dw_value *values)
{
    struct scan *scan = context;
    struct upstream *self = scan->upstream;
    if (++scan->progress.done % PROGRESS_ROWS == 0 && self->host->progress)
        self->host->progress(&scan->progress);
    return upstream_goes_on(self) && dw_sync_read_row(scan->handle, values, &self->err) == DW_OK;
}

static bool scan_table(struct upstream *self, const struct table *table)
{
    struct capture *capture = capture_get(self, &table->name);
    char task[sizeof(struct name_room) + 8];
    snprintf(task, sizeof task, "read %s", NAME_TEXT(&table->name));
    struct scan scan = {self, capture ? capture->handle : NULL, {task, "rows", 0, table->rows}};
    return capture && self->driver->scan(self->link, table, take_row, &scan, &self->err);
}

static bool scan_tables(struct upstream *self, const struct snapshot *snapshot,
                        dw_reading_mode mode)
{
    const struct catalog *catalog = &snapshot->catalog;
    bool ok = true;
    for (size_t i = 0; ok && i < catalog->count; i++) {
        struct capture *capture = capture_get(self, &catalog->tables[i]->name);
        ok = capture && capture_describe(self, capture, catalog->tables[i]) &&
             (mode == DW_READ_COMPARE ||
              dw_sync_follow(capture->handle, false, &self->err) == DW_OK);
    }
    ok = ok && dw_sync_read_begin(self->sync, mode, snapshot->time, &self->err) == DW_OK;
    for (size_t i = 0; ok && i < catalog->count; i++) {
        const struct capture *capture = capture_get(self, &catalog->tables[i]->name);
        ok = capture && dw_sync_read_table(capture->handle, &self->err) == DW_OK;
    }
    for (size_t i = 0; ok && i < catalog->count; i++)
        ok = scan_table(self, catalog->tables[i]);
    return ok;
}

/* From here on the stream is decoded by the snapshot's tables, which this takes out of it. */
static bool adopt_tables(struct upstream *self, struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++) {
        struct capture *capture = capture_get(self, &catalog->tables[i]->name);
        if (!capture)
            return false;
        if (table_has_key(capture->table) && !table_has_key(catalog->tables[i]))
            upstream_notice(
                self, "%s has lost its key: rows with the same values in it are taken for one",
                NAME_TEXT(&capture->table->name));
        capture_adopt(capture, catalog->tables[i]);
        catalog->tables[i] = NULL;
        capture->fits = capture->unsaved = true;
        capture->warned = false;
        capture->due = DUE_NOT;
    }
    for (struct prepared *prepared = self->prepared; prepared; prepared = prepared->next)
        prepared->overtaken = self->prepared_unsaved = true;
    return captures_link(self);
}

static bool open_snapshot(struct upstream *self, bool anew, struct snapshot *snapshot)
{
    *snapshot = (struct snapshot){0};
    if (self->driver->snapshot(self->link, &(struct table_filter){wants_chosen, self}, anew,
                               snapshot, &self->err))
        return true;
    catalog_clear(&snapshot->catalog);
    return false;
}

/* A transaction is in the log a moment before a snapshot can see it. */
static bool open_snapshot_ahead(struct upstream *self, struct snapshot *snapshot)
{
    for (int tries = 0; tries < SNAPSHOT_TRIES; tries++) {
        if (!upstream_goes_on(self) || !open_snapshot(self, false, snapshot))
            return false;
        if (snapshot->mark >= self->driver->delivered(self->link))
            return true;
        self->driver->end_snapshot(self->link);
        catalog_clear(&snapshot->catalog);
        usleep(SNAPSHOT_RETRY_MICROS);
    }
    return fail(&self->err, DW_STORE, "the server's tables stay behind its own log");
}

static bool read_chosen(struct upstream *self, struct reading_plan *plan)
{
    struct snapshot snapshot;
    if (!open_snapshot_ahead(self, &snapshot))
        return false;
    bool ok = stream_to(self, snapshot.mark) && stream_save(self) && /* invariant 3 */
              scan_tables(self, &snapshot, plan->mode);
    self->driver->end_snapshot(self->link);
    ok = ok && (plan->mode == DW_READ_COMPARE || adopt_tables(self, &snapshot.catalog)) &&
         dw_sync_read_end(self->sync, &plan->differences, &self->err) == DW_OK && stream_save(self);
    catalog_clear(&snapshot.catalog);
    return ok;
}

bool read_tables(struct upstream *self, struct reading_plan *plan, bool *any)
{
    assert(!self->unsaved);
    if (!survey(self, plan, any) || !captures_link(self) || (*any && !read_chosen(self, plan)))
        return false;
    self->most_due = DUE_NOT;
    for (size_t i = 0; i < self->capture_count; i++) {
        if (self->captures[i]->due > self->most_due)
            self->most_due = self->captures[i]->due;
    }
    return true;
}

static bool read_history(struct upstream *self, log_mark mark)
{
    self->purpose = FOR_HISTORY;
    if (!self->driver->start(self->link, NULL, &self->sink, &self->err) || !stream_to(self, mark))
        return false;
    dw_sync_log_began(self->sync, self->driver->log_began(self->link));
    return true;
}

bool read_anew(struct upstream *self, dw_reading_mode mode)
{
    struct snapshot snapshot;
    bool any;
    prepared_clear(self);
    self->prepared_unsaved = true;
    dw_instant began = wall_clock();
    if (!survey(self, &(struct reading_plan){.again = "*"}, &any) ||
        !open_snapshot(self, true, &snapshot))
        return false;
    char *position = strdup(snapshot.position);
    bool ok = (position || fail_memory(&self->err)) && scan_tables(self, &snapshot, mode);
    self->driver->end_snapshot(self->link);
    self->current = began;
    ok = ok && adopt_tables(self, &snapshot.catalog) &&
         (mode != DW_READ_HISTORY || read_history(self, snapshot.mark)) &&
         dw_sync_read_end(self->sync, NULL, &self->err) == DW_OK && stream_save_at(self, position);
    catalog_clear(&snapshot.catalog);
    free(position);
    return ok;
}
