/* An upstream from its settings to a running stream. upstream.h has the invariants. */
#include "input/upstream/upstream.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A route that is read makes a live table to fill, so one round of readings can call for another.
 */
enum { READING_ROUNDS_MAX = 3 };

static const struct driver *const DRIVERS[] = {
#ifdef WITH_MYSQL
    &mysql_driver,
#endif
#ifdef WITH_POSTGRESQL
    &postgresql_driver,
#endif
    NULL};

const struct driver *driver_of(const char *url, dw_error *err)
{
    size_t size = strcspn(url, ":");
    /* libpq also takes postgres:// for postgresql://. */
    for (const struct driver *const *driver = DRIVERS; *driver; driver++) {
        if (strncmp(url, (*driver)->scheme, size) == 0)
            return *driver;
    }
    fail(err, DW_USAGE, "this build of dwctl cannot read %.*s", (int)size, url);
    return NULL;
}

const char *password_from(const char *variable)
{
    const char *password = getenv(variable ? variable : "DW_PASSWORD");
    return password && *password ? password : NULL;
}

void upstream_notice(const struct upstream *self, const char *format, ...)
{
    char message[2 * sizeof(dw_error)];
    int used = snprintf(message, sizeof message, "%s: ", self->name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - (size_t)used, format, arguments);
    va_end(arguments);
    self->host->notice(message);
}

bool upstream_goes_on(struct upstream *self)
{
    return !self->host->stopping || !*self->host->stopping ||
           fail(&self->err, DW_STORE, "the daemon is stopping");
}

/* ---- Settings ---- */

static void settings_free(struct settings *settings)
{
    free(settings->url);
    free(settings->password_env);
    free(settings->slot);
    *settings = (struct settings){0};
}

static bool copy_field(const dw_rows *rows, const char *name, char **copy, dw_error *err)
{
    const dw_value *value = dw_rows_find(rows, name);
    return value->type != DW_TEXT || (*copy = strndup(value->text, value->size)) ||
           fail_memory(err);
}

bool each_upstream(dw_store *store, upstream_visitor *visit, void *context, dw_error *err)
{
    dw_rows *rows;
    dw_status status = dw_upstreams(store, &rows, err);
    while (status == DW_OK && (status = dw_rows_next(rows, err)) == DW_OK) {
        char *name = NULL;
        struct settings settings = {.reread_minutes =
                                        (uint64_t)dw_rows_find(rows, "reread_minutes")->integer};
        if (!copy_field(rows, "upstream", &name, err) ||
            !copy_field(rows, "url", &settings.url, err) ||
            !copy_field(rows, "password_env", &settings.password_env, err) ||
            !copy_field(rows, "slot", &settings.slot, err) || !visit(context, name, &settings, err))
            status = err->code;
        free(name);
        settings_free(&settings);
    }
    dw_rows_close(rows);
    return status == DW_DONE;
}

static bool take_settings(void *context, const char *name, struct settings *settings, dw_error *err)
{
    (void)err;
    struct upstream *self = context;
    if (same_text(name, self->name)) {
        self->settings = *settings;
        *settings = (struct settings){0};
    }
    return true;
}

/* ---- The lock: two bytes of a file, one held by the reader and one by those who wait ---- */

enum { BYTE_READING, BYTE_WAITING };

static bool lock_byte(const struct upstream *self, int command, short type, off_t byte)
{
    struct flock lock = {.l_type = type, .l_start = byte, .l_len = 1};
    return fcntl(self->lock, command, &lock) == 0 &&
           (command != F_OFD_GETLK || lock.l_type == F_UNLCK);
}

bool upstream_is_wanted(const struct upstream *self)
{
    return !lock_byte(self, F_OFD_GETLK, F_WRLCK, BYTE_WAITING);
}

bool upstream_try_lock(struct upstream *self)
{
    return !upstream_is_wanted(self) && lock_byte(self, F_OFD_SETLK, F_WRLCK, BYTE_READING);
}

bool upstream_lock(struct upstream *self)
{
    lock_byte(self, F_OFD_SETLKW, F_RDLCK, BYTE_WAITING);
    if (lock_byte(self, F_OFD_SETLK, F_WRLCK, BYTE_READING))
        return true;
    upstream_notice(self, "waiting for another process that reads it");
    return lock_byte(self, F_OFD_SETLKW, F_WRLCK, BYTE_READING) ||
           fail(&self->err, DW_STORE, "cannot lock it: %s", strerror(errno));
}

void upstream_unlock(struct upstream *self)
{
    lock_byte(self, F_OFD_SETLK, F_UNLCK, BYTE_READING);
}

/* ---- Opening and connecting ---- */

bool upstream_init(struct upstream *self, struct host *host, const char *name)
{
    *self = (struct upstream){.host = host, .lock = -1, .link_mutex = PTHREAD_MUTEX_INITIALIZER};
    snprintf(self->name, sizeof self->name, "%s", name);
    snprintf(self->input, sizeof self->input, "upstream:%s", name);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/upstream-%s.lock", host->folder, name);
    self->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0660);
    return self->lock >= 0 ||
           fail(&self->err, DW_STORE, "cannot open %s: %s", path, strerror(errno));
}

void upstream_close(struct upstream *self)
{
    upstream_disconnect(self);
    if (self->lock >= 0)
        close(self->lock);
}

static void set_link(struct upstream *self, struct link *link)
{
    pthread_mutex_lock(&self->link_mutex);
    self->link = link;
    pthread_mutex_unlock(&self->link_mutex);
}

void upstream_cancel(struct upstream *self)
{
    pthread_mutex_lock(&self->link_mutex);
    if (self->link)
        self->driver->cancel(self->link);
    pthread_mutex_unlock(&self->link_mutex);
}

static bool on_own(struct link_setup *setup, const char *owned, dw_error *err)
{
    struct upstream *self = OWNER_OF(setup, struct upstream, setup);
    char *copy = strdup(owned);
    if (!copy)
        return fail_memory(err);
    free(self->owned);
    setup->owned = self->owned = copy;
    return dw_sync_note(self->sync, "owned", *copy ? copy : NULL, err) == DW_OK &&
           dw_sync_save(self->sync, NULL, 0, err) == DW_OK;
}

static void on_notice(struct link_setup *setup, const char *message)
{
    upstream_notice(OWNER_OF(setup, struct upstream, setup), "%s", message);
}

static bool probe(struct upstream *self)
{
    if (!self->driver->probe(self->link, &self->probe, &self->err))
        return false;
    self->clock_ahead = self->probe.now - wall_clock();
    return true;
}

bool upstream_connect(struct upstream *self)
{
    dw_store *store = self->host->store;
    const struct settings *settings = &self->settings;
    stream_init(self);
    if (!each_upstream(store, take_settings, self, &self->err))
        return false;
    if (!settings->url)
        return fail(&self->err, DW_USAGE, "the definition has no such upstream");
    if (!(self->driver = driver_of(settings->url, &self->err)) ||
        dw_sync_open(store, self->name, &self->sync, &self->err) != DW_OK ||
        !notes_load(self, false))
        return false;
    self->setup = (struct link_setup){.name = self->name,
                                      .url = settings->url,
                                      .password = password_from(settings->password_env),
                                      .slot = settings->slot,
                                      .owned = self->owned ? self->owned : "",
                                      .own = on_own,
                                      .notice = on_notice};
    set_link(self, self->driver->open(&self->setup, &self->err));
    return self->link && upstream_goes_on(self) && self->driver->connect(self->link, &self->err) &&
           dw_sync_home(self->sync, self->link->database, &self->err) == DW_OK &&
           notes_load(self, true);
}

void upstream_disconnect(struct upstream *self)
{
    struct link *link = self->link;
    set_link(self, NULL);
    if (link)
        self->driver->close(link);
    stream_free(self);
    captures_free(self);
    if (self->sync)
        counts_add(&self->counts, dw_sync_counts(self->sync));
    dw_sync_close(self->sync);
    settings_free(&self->settings);
    free(self->owned);
    free(self->position);
    self->sync = NULL;
    self->owned = self->position = NULL;
}

void counts_add(dw_counts *total, dw_counts more)
{
    total->run = more.run ? more.run : total->run;
    total->read += more.read;
    total->stored += more.stored;
    total->duplicate += more.duplicate;
    total->ignored += more.ignored;
    total->unrouted += more.unrouted;
    total->rejected += more.rejected;
}

/* ---- Reading ---- */

bool upstream_start(struct upstream *self, bool anew, dw_reading_mode mode)
{
    anew |= !self->position;
    return self->driver->check(self->link, !self->position, &self->err) && probe(self) &&
           (anew ? read_anew(self, mode) : follow_ahead(self) && captures_link(self)) &&
           stream_resume(self);
}

bool upstream_catch_up(struct upstream *self, struct reading_plan *plan)
{
    dw_instant began = wall_clock();
    if (!probe(self) || !stream_to(self, self->probe.end))
        return false;
    self->current = began;
    bool any = true;
    if (!stream_save(self) || !read_tables(self, plan, &any))
        return false;
    for (int round = 1; any && plan->mode == DW_READ_STORE && round < READING_ROUNDS_MAX; round++) {
        if (!read_tables(self, &(struct reading_plan){0}, &any))
            return false;
    }
    return true;
}

bool upstream_explain(struct upstream *self)
{
    if (!self->link || !(self->link->gap || self->stuck))
        return false;
    dw_error gap = self->err;
    /* The transactions before the gap are whole, and the past is the better for them. */
    if (self->purpose == FOR_STORING && self->unsaved &&
        dw_sync_rewind(self->sync, 0, &self->err) == DW_OK)
        stream_save_at(self, self->driver->position(self->link));
    fail(&self->err, DW_STORE,
         "%.800s; `dwctl sync --again '*'` starts from a new snapshot, and keeps the history",
         gap.message);
    return true;
}
