#include "ingest/rejects.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WARNINGS_MAX = 20, LINES_BYTES_MAX = 4 << 20 };

void rejects_open(struct rejects *self, dw_store *store, const struct txn *writing,
                  const char *path, dw_error *err)
{
    *self = (struct rejects){.store = store,
                             .writing = writing,
                             .path = path,
                             .file = -1,
                             .lines.err = err,
                             .pending.err = err,
                             .faults.err = err};
    if (!path || failed(err))
        return;
    /* Private, since the lines hold what the masks hide. */
    self->file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (self->file < 0)
        err_system(err, errno, "cannot open %s for the rejects", path);
}

void rejects_close(struct rejects *self)
{
    if (self->file >= 0)
        close(self->file);
    buf_free(&self->lines);
    buf_free(&self->pending);
    buf_free(&self->faults);
}

bool rejects_go_to(const struct rejects *self, const char *path)
{
    struct stat own;
    struct stat other;
    return self->file >= 0 && fstat(self->file, &own) == 0 && S_ISREG(own.st_mode) &&
           (strcmp(path, "-") ? stat(path, &other) : fstat(STDIN_FILENO, &other)) == 0 &&
           own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

static void write_lines(struct rejects *self)
{
    int failure = self->lines.size ? write_all(self->file, buf_view(&self->lines)) : 0;
    if (failure)
        err_system(self->lines.err, failure, "cannot write the rejects to %s", self->path);
    self->unsynced |= self->lines.size > 0;
    self->lines.size = 0;
}

/* Takes the next pending reject, and stores it unless `txn` is NULL. */
static void take_pending(struct unpack *in, const struct txn *txn, uint64_t run)
{
    struct reject reject = {.origin = take_counted(in)};
    reject.line = take_varint(in);
    reject.reason = take_counted(in);
    reject.relation = take_counted(in);
    reject.key = take_counted(in);
    if (txn)
        reject_put(txn, run, &reject);
}

static void keep_newest(struct rejects *self)
{
    struct unpack in = unpack_of(buf_view(&self->pending));
    if (self->pending_count <= REJECTS_KEPT || !in.at)
        return;
    for (; self->pending_count > REJECTS_KEPT; self->pending_count--)
        take_pending(&in, NULL, 0);
    memmove(self->pending.data, in.at, in.left);
    self->pending.size = in.left;
}

static void warn(const struct rejects *self, const struct reject *reject, const char *verdict)
{
    struct buf reason = {.err = self->pending.err};
    struct txn own = {0};
    if (self->writing->kv || txn_read(&own, self->store, NULL, NULL, reason.err))
        reject_write_reason(own.kv ? &own : self->writing, reject, &reason);
    txn_abort(&own);
    if (!failed(reason.err))
        store_notice(self->store, "%.*s:%" PRIu64 ": %s%s", BYTES_ARGS(reject->origin),
                     reject->line, verdict, buf_string(&reason));
    buf_free(&reason);
}

static void add_pending(struct rejects *self, const struct reject *reject, const char *verdict)
{
    if (self->since_commit++ < WARNINGS_MAX)
        warn(self, reject, verdict);
    buf_counted(&self->pending, reject->origin);
    buf_varint(&self->pending, reject->line);
    buf_counted(&self->pending, reject->reason);
    buf_counted(&self->pending, reject->relation);
    buf_counted(&self->pending, reject->key);
    if (++self->pending_count == (size_t)2 * REJECTS_KEPT)
        keep_newest(self);
}

void rejects_add_unfit(struct rejects *self, struct reject reject)
{
    char text[sizeof((dw_error *)NULL)->message + 32];
    snprintf(text, sizeof text, "%.*s; stored as NULL", BYTES_ARGS(reject.reason));
    reject.reason = bytes_text(text);
    add_pending(self, &reject, "");
}

void rejects_blame(struct rejects *self, const struct relation *relation, enum drift_fault fault,
                   struct bytes column)
{
    struct buf *faults = &self->faults;
    size_t known = faults->size;
    if (relation->kind != KIND_SOURCE)
        return;
    buf_counted(faults, bytes_text(relation->name));
    buf_byte(faults, (uint8_t)fault);
    buf_counted(faults, column);
    if (known && memmem(faults->data, known, faults->data + known, faults->size - known))
        faults->size = known;
}

static void put_faults(const struct rejects *self, const struct txn *txn)
{
    for (struct unpack in = unpack_of(buf_view(&self->faults)); in.left && !in.bad;) {
        char name[DW_NAME_BYTES_MAX + 1];
        struct bytes named = take_counted(&in);
        enum drift_fault fault = (enum drift_fault)take_fixed(&in, 1);
        struct bytes column = take_counted(&in);
        snprintf(name, sizeof name, "%.*s", BYTES_ARGS(named));
        const struct relation *source = schema_find(txn->schema, name);
        if (source && source->kind == KIND_SOURCE)
            drift_put_fault(txn, source, fault, column);
    }
}

void rejects_add(struct rejects *self, struct reject reject, struct bytes text)
{
    add_pending(self, &reject, "rejected: ");
    if (self->file < 0 || text.data == self->last_text)
        return;
    self->last_text = text.data;
    if (self->header.size) {
        buf_bytes(&self->lines, self->header);
        buf_byte(&self->lines, '\n');
        self->header.size = 0;
    }
    buf_bytes(&self->lines, text);
    buf_byte(&self->lines, '\n');
    if (self->lines.size > LINES_BYTES_MAX)
        write_lines(self);
}

void rejects_flush(struct rejects *self, const struct txn *txn, uint64_t run)
{
    if (failed(self->lines.err))
        return;
    if (self->since_commit > WARNINGS_MAX)
        store_notice(self->store, "%" PRIu64 " more were rejected%s",
                     self->since_commit - WARNINGS_MAX,
                     txn ? worded("; they are kept with the rejects") : "");
    write_lines(self);
    if (self->unsynced && fdatasync(self->file) != 0 && errno != EINVAL)
        err_system(self->lines.err, errno, "cannot sync the rejects in %s", self->path);
    keep_newest(self);
    for (struct unpack in = unpack_of(buf_view(&self->pending)); in.at && in.left && !in.bad;)
        take_pending(&in, txn, run);
    if (txn)
        put_faults(self, txn);
    self->unsynced = false;
    self->faults.size = 0;
    self->pending.size = self->pending_count = self->since_commit = 0;
}
