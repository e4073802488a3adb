/* An export as one SQLite file. It is built beside its place, under a hidden name, and renamed.
 *
 * 1. One export at a time holds the lock on that draft; the next one reuses what a kill left.
 * 2. The draft is one transaction with no journal, so it is a database only once it is whole.
 * 3. An update replaces only a file that an export wrote, which its application id tells. */
#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/day.h"
#include "base/folder.h"
#include "query/output/widen.h"
#include "query/scan.h"
#include "transfer/export.h"

#define APPLICATION_ID "dwct"
enum { APPLICATION_ID_AT = 68, PROGRESS_ROWS = 4096 };

struct database {
    struct export_job *job;
    dw_error *err;
    sqlite3 *db;
    struct buf sql;
    uint64_t rows_done;
};

static bool check(struct database *self, int code)
{
    const char *path = self->job->request.path;
    if (code == SQLITE_NOMEM)
        err_memory(self->err);
    else if (code == SQLITE_ERROR || code == SQLITE_TOOBIG)
        err_set(self->err, DW_USAGE, "%s: SQLite refuses: %s", path, sqlite3_errmsg(self->db));
    else if (code != SQLITE_OK && code != SQLITE_DONE)
        err_store(self->err, DW_CAUSE_IO, "cannot write %s: %s", path, sqlite3_errstr(code));
    return !failed(self->err);
}

/* Runs what `sql` holds, and empties it. */
static void run_sql(struct database *self)
{
    const char *sql = buf_string(&self->sql);
    if (!failed(self->err))
        check(self, sqlite3_exec(self->db, sql, NULL, NULL, NULL));
    self->sql.size = 0;
}

static void add_name(struct buf *sql, const char *before, const char *name)
{
    buf_printf(sql, "%s\"", before);
    for (; *name; name++)
        buf_add(sql, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
    buf_byte(sql, '"');
}

/* ---- A table ---- */

static bool is_long_decimal(dw_column type)
{
    return type.type == DW_DECIMAL && type.precision > DOUBLE_DIGITS;
}

/* Whether the columns' types in SQLite depend on their values. */
static bool needs_widening(const dw_rows *rows)
{
    for (size_t i = 0; i < rows->width; i++)
        if (is_long_decimal(dw_rows_column(rows, i)))
            return true;
    return !rows->split;
}

/* SQLite keeps a DECIMAL as a float, so a column with a longer value is text. A live table's values
 * have any type. */
static void add_type(struct database *self, const char *table, const dw_rows *rows, size_t column)
{
    static const char *const NAMES[] = {
        [DW_NULL] = "",       [DW_INT] = " INTEGER",         [DW_DECIMAL] = " TEXT",
        [DW_FLOAT] = " REAL", [DW_BOOL] = " BOOLEAN",        [DW_TEXT] = " TEXT",
        [DW_DATE] = " DATE",  [DW_TIMESTAMP] = " TIMESTAMP", [DW_JSON] = ""};
    dw_column type = dw_rows_column(rows, column);
    bool too_long = is_long_decimal(type) && widened_beyond_double(rows, column);
    if (too_long)
        store_notice(self->job->txn.store,
                     "%s.%s has a number of over %d digits, so SQLite gets the column as text, "
                     "which does not compare or sort as numbers do",
                     table, rows->names[column], DOUBLE_DIGITS);
    if (type.type == DW_DECIMAL && !too_long)
        buf_printf(&self->sql, " DECIMAL(%d,%d)", type.precision, type.scale);
    else
        buf_bytes(&self->sql, bytes_text(NAMES[type.type]));
}

static sqlite3_stmt *create_table(struct database *self, const char *name, const dw_rows *rows)
{
    add_name(&self->sql, "CREATE TABLE ", name);
    for (size_t i = 0; i < rows->width; i++) {
        add_name(&self->sql, i ? ", " : " (", rows->names[i]);
        add_type(self, name, rows, i);
    }
    buf_byte(&self->sql, ')');
    run_sql(self);

    add_name(&self->sql, "INSERT INTO ", name);
    for (size_t i = 0; i < rows->width; i++)
        buf_bytes(&self->sql, bytes_text(i ? ", ?" : " VALUES (?"));
    buf_byte(&self->sql, ')');
    const char *sql = buf_string(&self->sql);
    sqlite3_stmt *insert = NULL;
    if (!failed(self->err))
        check(self, sqlite3_prepare_v2(self->db, sql, -1, &insert, NULL));
    self->sql.size = 0;
    return insert;
}

static int bind_value(sqlite3_stmt *insert, int place, dw_value value, dw_day open_end)
{
    int64_t integer = value.integer;
    if (value.type == DW_NULL)
        return sqlite3_bind_null(insert, place);
    if (value.type == DW_FLOAT)
        return sqlite3_bind_double(insert, place, value.real);
    if (value.type == DW_INT || value.type == DW_BOOL ||
        (value.type == DW_JSON && int_of_text(bytes_of(value.text, value.size), &integer)))
        return sqlite3_bind_int64(insert, place, integer);
    if (value.type == DW_DATE && value.integer == DW_DAY_OPEN)
        value.integer = day_for_open_end(open_end);
    struct room room;
    struct bytes text = value_text(&value, &room);
    return sqlite3_bind_text64(insert, place, text.size ? (const char *)text.data : "", text.size,
                               text.data == room.bytes ? SQLITE_TRANSIENT : SQLITE_STATIC,
                               SQLITE_UTF8);
}

static uint64_t insert_rows(struct database *self, sqlite3_stmt *insert, dw_rows *rows)
{
    uint64_t before = self->rows_done;
    while (!failed(self->err) && !failed(&rows->err) && rows->next(rows)) {
        for (size_t i = 0; i < rows->width; i++)
            check(self,
                  bind_value(insert, (int)i + 1, rows->values[i], self->job->request.open_end));
        check(self, sqlite3_step(insert));
        sqlite3_reset(insert);
        if (++self->rows_done % PROGRESS_ROWS == 0)
            store_progress(self->job->txn.store, "export", "rows", self->rows_done, 0);
    }
    err_copy(self->err, &rows->err);
    return self->rows_done - before;
}

static void create_index(struct database *self, const struct relation *relation)
{
    if (relation->key_count == 0)
        return;
    buf_printf(&self->sql, "CREATE INDEX \"%s by key\"", relation->name);
    add_name(&self->sql, " ON ", relation->name);
    for (size_t i = 0; i < relation->key_count; i++)
        add_name(&self->sql, i ? ", " : " (", relation->key[i]->name);
    buf_byte(&self->sql, ')');
    run_sql(self);
}

static uint64_t bytes_so_far(struct database *self)
{
    sqlite3_stmt *size = NULL;
    const char *sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    bool known = !failed(self->err) &&
                 check(self, sqlite3_prepare_v2(self->db, sql, -1, &size, NULL)) &&
                 sqlite3_step(size) == SQLITE_ROW;
    uint64_t bytes = known ? (uint64_t)sqlite3_column_int64(size, 0) : 0;
    check(self, sqlite3_finalize(size));
    return bytes;
}

static void write_table(struct database *self, const struct relation *relation)
{
    const struct txn *txn = &self->job->txn;
    dw_rows *scanned = scan_rows(txn, relation, &(struct scan_range){0}, true);
    dw_rows *rows = scanned && needs_widening(scanned) ? rows_widened(scanned, self->err) : scanned;
    err_wrap(self->err, "%s", relation->name);
    uint64_t before = bytes_so_far(self);
    sqlite3_stmt *insert = rows ? create_table(self, relation->name, rows) : NULL;
    struct export_tally tally = {.written = kv_total(txn->kv, relation->name).partitions};
    tally.rows = insert ? insert_rows(self, insert, rows) : 0;
    sqlite3_finalize(insert);
    if (rows != scanned)
        dw_rows_close(rows);
    dw_rows_close(scanned);
    create_index(self, relation);
    tally.bytes = bytes_so_far(self) - before;
    export_report(self->job, relation, tally);
}

/* ---- The file ---- */

static void write_database(struct export_job *job, const char *draft)
{
    struct database self = {job, job->txn.err, .sql.err = job->txn.err};
    check(&self,
          sqlite3_open_v2(draft, &self.db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
    buf_printf(
        &self.sql,
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN; PRAGMA application_id = %d",
        (int)get_fixed((const uint8_t *)APPLICATION_ID, 4));
    run_sql(&self);
    SCHEMA_EACH (relation, job->txn.schema) {
        if (export_takes(job, relation) && !failed(self.err))
            write_table(&self, relation);
    }
    buf_printf(&self.sql, "COMMIT");
    run_sql(&self);
    sqlite3_close(self.db);
    buf_free(&self.sql);
}

static bool check_place(const dw_export_request *request, dw_error *err)
{
    int fd = open(request->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR ||
               err_system(err, errno, "cannot open %s", request->path);
    char id[sizeof APPLICATION_ID] = "";
    bool ours =
        pread(fd, id, sizeof id - 1, APPLICATION_ID_AT) > 0 && strcmp(id, APPLICATION_ID) == 0;
    close(fd);
    if (!ours)
        return err_set(err, DW_USAGE, "%s exists, and is no SQLite export: export to a new file",
                       request->path);
    return request->update ||
           err_set(err, DW_USAGE, worded("%s exists: update it, or export to a new file"),
                   request->path);
}

/* SQLite would apply the old file's journal to the new one. */
static bool check_no_journal(const char *path, dw_error *err)
{
    static const char *const ENDINGS[] = {"-wal", "-journal"};
    struct buf journal = {.err = err};
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++) {
        journal.size = 0;
        buf_printf(&journal, "%s%s", path, ENDINGS[i]);
        if (access(buf_string(&journal), F_OK) == 0)
            err_store(err, DW_CAUSE_BUSY,
                      "%s exists: close the program that writes to %s, or remove both files",
                      buf_string(&journal), path);
    }
    buf_free(&journal);
    return !failed(err);
}

/* False also if the file is one that its export has renamed into place since we opened it. */
static bool lock_draft(int fd, const char *draft)
{
    struct stat held, named;
    return (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) && fstat(fd, &held) == 0 &&
           stat(draft, &named) == 0 && held.st_ino == named.st_ino;
}

/* The empty, locked draft; -1 on failure. */
static int take_draft(const char *draft, const char *path, dw_error *err)
{
    int fd = open(draft, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
        err_set(err, DW_USAGE, "there is no folder to make %s in", path);
    else if (fd >= 0 && !lock_draft(fd, draft))
        err_store(err, DW_CAUSE_BUSY, "another export is writing to %s", path);
    else if (fd < 0 || ftruncate(fd, 0) != 0)
        err_system(err, errno, "cannot write %s", draft);
    if (fd >= 0 && failed(err))
        close(fd);
    return failed(err) ? -1 : fd;
}

static void put_in_place(int fd, const char *draft, const char *path, const char *folder,
                         dw_error *err)
{
    int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0 || fsync(fd) != 0 || rename(draft, path) != 0 || fsync(folder_fd) != 0)
        err_system(err, errno, "cannot write %s", path);
    if (folder_fd >= 0)
        close(folder_fd);
}

void export_sqlite(struct export_job *job)
{
    dw_error *err = job->txn.err;
    char *target = realpath(job->request.path, NULL); /* a link stays, and leads to the new file */
    const char *path = target ? target : job->request.path, *name = basename(path);
    struct buf folder = {.err = err}, draft = {.err = err};
    /* SQLite would take a bare "file:..." for a URI. */
    buf_printf(&folder, "%s%.*s", *path == '/' ? "" : "./", (int)(name - path), path);
    buf_printf(&draft, "%s.%s.tmp", buf_string(&folder), name);
    const char *draft_path = buf_string(&draft);
    int fd =
        !failed(err) && check_place(&job->request, err) ? take_draft(draft_path, path, err) : -1;
    if (fd >= 0) {
        draft_keep_access(fd, AT_FDCWD, path);
        write_database(job, draft_path);
        if (check_no_journal(path, err) && !store_cancelled(job->txn.store, err))
            put_in_place(fd, draft_path, path, buf_string(&folder), err);
        if (failed(err))
            unlink(draft_path);
        close(fd);
    }
    buf_free(&folder);
    buf_free(&draft);
    free(target);
}
