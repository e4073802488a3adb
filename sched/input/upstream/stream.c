/* The sink that a driver delivers the log to, and the pace at which that is saved. */
#include "input/upstream/upstream.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    PROMPT_SAVE_MS = 200,   /* between saves, while the stream keeps up */
    BACKLOG_SAVE_MS = 3000, /* and while it does not: larger batches cost less */
    QUIET_SAVE_MS =
        10000, /* and while only the position moves, which lets the server free its log */
    BACKLOG_SECONDS = 2
};

static_assert((int)CHANGE_INSERT == DW_INSERT && (int)CHANGE_UPDATE == DW_UPDATE &&
                  (int)CHANGE_DELETE == DW_DELETE && (int)CHANGE_TRUNCATE == DW_TRUNCATE,
              "a driver's change is passed on as it is");

static struct upstream *upstream_of(struct sink *sink)
{
    return OWNER_OF(sink, struct upstream, sink);
}

/* ---- Changes ---- */

/* If memory runs out here, the table counts as captured, and its change fails. */
static bool on_captures(struct sink *sink, const struct table_name *name,
                        const struct table **stored)
{
    const struct capture *capture = capture_get(upstream_of(sink), name);
    *stored = capture && capture->fits ? capture->table : NULL;
    return !capture || dw_sync_captures(capture->handle);
}

static struct capture *capture_of(struct upstream *self, const struct table *table)
{
    if (self->last_changed && self->last_changed->described == table->serial)
        return self->last_changed;
    struct capture *capture = capture_get(self, &table->name);
    if (!capture ||
        (capture->described != table->serial && !capture_describe(self, capture, table)))
        return NULL;
    return self->last_changed = capture;
}

static bool is_partial(const struct image *image, const struct table *table)
{
    return image->absent && memchr(image->absent, true, table->column_count);
}

static bool on_change(struct sink *sink, const struct table *table, enum change change,
                      const struct image *before, const struct image *after)
{
    static const struct image none;
    struct upstream *self = upstream_of(sink);
    struct capture *capture = capture_of(self, table);
    if (!capture)
        return false;
    /* A minimal image of an insert leaves out the columns that took their defaults. */
    if (change == CHANGE_TRUNCATE || (change == CHANGE_INSERT && is_partial(after, table)))
        capture_doubt(self, capture, change == CHANGE_TRUNCATE ? DUE_NOW : DUE_LATER);
    capture_cascade(self, capture, change, table, before, after);
    before = before ? before : &none;
    after = after ? after : &none;
    if (dw_sync_change(capture->handle, (dw_change)change, before->values, before->absent,
                       after->values, after->absent, &self->err) == DW_OK)
        return true;
    self->stuck = self->purpose == FOR_STORING; /* the log keeps it, even if its row is mended */
    return false;
}

static void on_passed(struct sink *sink, const struct table_name *name, enum change change)
{
    struct upstream *self = upstream_of(sink);
    const struct capture *capture = capture_get(self, name);
    if (capture)
        capture_cascade(self, capture, change, NULL, NULL, NULL);
}

/* A statement may reach a table that it does not name, by a trigger, a view or a function. */
static void doubt_database(struct upstream *self, const char *database)
{
    if (self->purpose != FOR_STORING || self->statement_round == self->cascade_round ||
        strcmp(database, self->link->database) != 0)
        return;
    if (!self->statement_round)
        upstream_notice(self,
                        "the log has a statement in place of rows, so every table is to be read "
                        "again: some session does not have binlog_format = ROW");
    self->statement_round = self->cascade_round;
    for (size_t i = 0; i < self->capture_count; i++)
        capture_doubt(self, self->captures[i], DUE_LATER);
}

static bool on_doubt(struct sink *sink, const struct table_name *name, enum doubt doubt)
{
    struct upstream *self = upstream_of(sink);
    bool is_word = doubt == DOUBT_STATEMENT; /* of which there may be millions */
    struct capture *capture = is_word ? capture_find(self, name) : capture_get(self, name);
    if (is_word && !(capture && dw_sync_captures(capture->handle)))
        doubt_database(self, name->database);
    if (!capture)
        return is_word;
    if (doubt != DOUBT_DDL) {
        capture_cascade(self, capture, CHANGE_DELETE, NULL, NULL, NULL);
        capture_cascade(self, capture, CHANGE_UPDATE, NULL, NULL, NULL);
    }
    capture_doubt(self, capture, DUE_NOW);
    if (self->purpose != FOR_STORING || !dw_sync_captures(capture->handle))
        return true;
    bool was_read = capture->table->column_count > 0;
    if (doubt == DOUBT_STATEMENT && was_read) {
        self->stuck = true;
        return fail(&self->err, DW_STORE,
                    "the log has a statement that names %s in place of its rows: some session does "
                    "not have binlog_format = ROW",
                    NAME_TEXT(name));
    }
    if (doubt == DOUBT_UNDECODED && was_read && !capture->warned) {
        capture->warned = true;
        upstream_notice(self,
                        "some changes of %s cannot be decoded for certain, so the table is read "
                        "again in their place; binlog_row_metadata = FULL and binlog_row_image = "
                        "FULL avoid that",
                        NAME_TEXT(name));
    }
    self->met_ddl |= doubt == DOUBT_DDL;
    if (doubt == DOUBT_DDL && capture->fits) {
        capture->fits = false;
        capture->unsaved = true;
    }
    return true;
}

/* ---- Transactions ---- */

static bool on_savepoint(struct sink *sink, const char *name)
{
    struct upstream *self = upstream_of(sink);
    size_t size = strlen(name) + 1;
    struct savepoint *savepoint = malloc(sizeof *savepoint + size);
    if (!savepoint)
        return fail_memory(&self->err);
    *savepoint = (struct savepoint){self->savepoints, dw_sync_held(self->sync)};
    memcpy(savepoint->name, name, size);
    self->savepoints = savepoint;
    return true;
}

/* Drops savepoints, newest first, up to the one with this name; or all, for NULL. */
static void drop_savepoints(struct upstream *self, const char *name)
{
    while (self->savepoints && !(name && strcasecmp(self->savepoints->name, name) == 0)) {
        struct savepoint *earlier = self->savepoints->earlier;
        free(self->savepoints);
        self->savepoints = earlier;
    }
}

/* A savepoint from before the transaction's first change is not logged. */
static bool on_rollback_to(struct sink *sink, const char *name)
{
    struct upstream *self = upstream_of(sink);
    drop_savepoints(self, name);
    return dw_sync_rewind(self->sync, self->savepoints ? self->savepoints->held : 0, &self->err) ==
           DW_OK;
}

static bool on_rollback(struct sink *sink)
{
    return on_rollback_to(sink, NULL);
}

static void advance_current(struct upstream *self, dw_instant moment)
{
    self->current = moment > self->current ? moment : self->current;
}

static bool on_commit(struct sink *sink, dw_instant time)
{
    struct upstream *self = upstream_of(sink);
    if (self->purpose == FOR_PREPARED)
        return on_rollback(sink);
    drop_savepoints(self, NULL);
    self->unsaved |= dw_sync_held(self->sync) > 0;
    if (self->purpose == FOR_HISTORY)
        self->cascade_round++; /* each cascade moves the start of its children's past */
    else
        advance_current(self, time - self->clock_ahead);
    return dw_sync_commit(self->sync, time, &self->err) == DW_OK;
}

/* ---- XA ---- */

static void prepared_free(struct prepared *prepared)
{
    free(prepared->xid);
    free(prepared->position);
    free(prepared);
}

bool prepared_add(struct upstream *self, const char *xid, const char *position, bool overtaken)
{
    struct prepared *prepared = position ? malloc(sizeof *prepared) : NULL;
    if (!prepared)
        return fail_memory(&self->err);
    *prepared = (struct prepared){self->prepared, strdup(xid), strdup(position), overtaken};
    self->prepared = prepared;
    return (prepared->xid && prepared->position) || fail_memory(&self->err);
}

void prepared_clear(struct upstream *self)
{
    for (struct prepared *prepared; (prepared = self->prepared); prepared_free(prepared))
        self->prepared = prepared->next;
}

static bool on_prepare(struct sink *sink, const char *xid)
{
    struct upstream *self = upstream_of(sink);
    if (self->purpose != FOR_PREPARED) {
        self->prepared_unsaved = true;
        if (!prepared_add(self, xid, self->driver->position(self->link), false))
            return false;
    } else if (self->sought && strcmp(xid, self->sought->xid) == 0) {
        self->sought = NULL;
    } else {
        return on_rollback(sink);
    }
    drop_savepoints(self, NULL);
    return dw_sync_prepare(self->sync, xid, &self->err) == DW_OK;
}

/* Whether the transaction was in the list, with no reading since. */
static bool prepared_remove(struct upstream *self, const char *xid)
{
    struct prepared **place = &self->prepared;
    while (*place && strcmp((*place)->xid, xid) != 0)
        place = &(*place)->next;
    struct prepared *prepared = *place;
    if (!prepared)
        return false;
    bool whole = !prepared->overtaken;
    *place = prepared->next;
    prepared_free(prepared);
    self->prepared_unsaved = true;
    return whole;
}

/* One that was prepared before the first snapshot, for instance, may have changed any table. */
static bool on_resolve(struct sink *sink, const char *xid, bool commit, dw_instant time)
{
    struct upstream *self = upstream_of(sink);
    if (self->purpose == FOR_PREPARED)
        return true;
    bool whole = prepared_remove(self, xid);
    dw_status recalled = dw_sync_recall(self->sync, xid, &self->err);
    if (recalled != DW_OK && recalled != DW_NOT_FOUND)
        return false;
    for (size_t i = 0; commit && !(whole && recalled == DW_OK) && i < self->capture_count; i++)
        capture_doubt(self, self->captures[i], DUE_NOW);
    return commit ? on_commit(sink, time) : on_rollback(sink);
}

static bool fetch_prepared(struct upstream *self, const struct prepared *prepared)
{
    self->sought = prepared;
    if (!self->driver->start(self->link, prepared->position, &self->sink, &self->err))
        return false;
    enum stream got = STREAM_MORE;
    while (self->sought && got != STREAM_AT_GOAL && got != STREAM_FAILED)
        got = stream_step(self, self->probe.end);
    return got != STREAM_FAILED;
}

/* ---- Running ---- */

void stream_init(struct upstream *self)
{
    self->sink = (struct sink){on_captures,    on_change, on_passed,   on_doubt,   on_savepoint,
                               on_rollback_to, on_commit, on_rollback, on_prepare, on_resolve};
    self->purpose = FOR_PREPARED;
    self->unsaved = self->prepared_unsaved = self->stuck = self->met_ddl = false;
    self->followed = 0;
    self->saved_ms = steady_ms();
}

void stream_free(struct upstream *self)
{
    drop_savepoints(self, NULL);
    prepared_clear(self);
}

bool stream_resume(struct upstream *self)
{
    self->purpose = FOR_PREPARED;
    for (const struct prepared *prepared = self->prepared; prepared; prepared = prepared->next) {
        if (!fetch_prepared(self, prepared))
            return false;
    }
    self->cascade_round++;
    if (!self->driver->start(self->link, self->position, &self->sink, &self->err))
        return false;
    self->purpose = FOR_STORING;
    return true;
}

bool stream_save_at(struct upstream *self, const char *position)
{
    char *copy = position ? strdup(position) : NULL;
    if (!copy)
        return fail_memory(&self->err);
    free(self->position);
    self->position = copy;
    dw_instant now = wall_clock();
    self->current = self->current < now ? self->current : now;
    if (!notes_write(self) || dw_sync_save(self->sync, copy, self->current, &self->err) != DW_OK)
        return false;
    self->unsaved = false;
    self->saved_ms = steady_ms();
    if (self->host->saved)
        self->host->saved(self->host);
    return true;
}

bool stream_save(struct upstream *self)
{
    assert(self->purpose == FOR_STORING);
    const struct driver *driver = self->driver;
    return stream_save_at(self, driver->position(self->link)) &&
           (!driver->acknowledge || driver->acknowledge(self->link, self->position, &self->err));
}

static bool is_time_to_save(const struct upstream *self)
{
    if (self->purpose != FOR_STORING || dw_sync_held(self->sync))
        return false;
    uint64_t waited = steady_ms() - self->saved_ms;
    if (waited < PROMPT_SAVE_MS || !self->unsaved)
        return waited >= QUIET_SAVE_MS || dw_sync_due(self->sync);
    return waited >= BACKLOG_SAVE_MS || dw_sync_due(self->sync) ||
           (self->host->prompt && wall_clock() - self->current < BACKLOG_SECONDS * SECOND);
}

/* That can be done only between transactions. */
static bool follow_ddl(struct upstream *self)
{
    if (!self->met_ddl || dw_sync_held(self->sync))
        return true;
    self->met_ddl = false;
    return self->driver->delivered(self->link) < self->followed ||
           (stream_save(self) && follow_ahead(self));
}

enum stream stream_step(struct upstream *self, log_mark goal)
{
    if (!upstream_goes_on(self))
        return STREAM_FAILED;
    enum stream got = self->driver->read(self->link, goal, &self->err);
    if (got == STREAM_IDLE && goal == MARK_NEVER && !dw_sync_held(self->sync))
        advance_current(self, wall_clock());
    if (got == STREAM_FAILED || !follow_ddl(self) || (is_time_to_save(self) && !stream_save(self)))
        return STREAM_FAILED;
    return got;
}

bool stream_to(struct upstream *self, log_mark goal)
{
    enum stream got = STREAM_MORE;
    while (got != STREAM_AT_GOAL && got != STREAM_FAILED)
        got = stream_step(self, goal);
    return got == STREAM_AT_GOAL;
}
