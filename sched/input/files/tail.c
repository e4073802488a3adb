/* A file can be truncated and grow again between any two calls, so its size proves nothing. Text is
 * fed only if, after it was read, the bytes before it still have the fingerprint they had. */
#include "tail.h"

#include <assert.h>
#include <cjson/cJSON.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { CHUNK_BYTES = 256 << 10, SAMPLE_BYTES = 1024 };

/* What was read after `position`. */
struct text {
    char *bytes;
    size_t size;
    bool at_end;
    bool complete; /* the end is that of a gzip stream, so no more will come */
};

static size_t sample_size(uint64_t extent)
{
    return extent < SAMPLE_BYTES ? (size_t)extent : SAMPLE_BYTES;
}

static uint64_t hash_samples(const char *first, const char *last, size_t size)
{
    return size == 0 ? 0 : XXH3_64bits_withSeed(last, size, XXH3_64bits(first, size));
}

/* A file shorter than `extent` has the fingerprint 0. False for an I/O error. */
static bool fingerprint(int fd, uint64_t extent, uint64_t *result)
{
    char first[SAMPLE_BYTES], last[SAMPLE_BYTES];
    size_t size = sample_size(extent);
    ssize_t got_first = pread(fd, first, size, 0);
    ssize_t got_last = pread(fd, last, size, (off_t)(extent - size));
    bool whole = got_first == (ssize_t)size && got_last == (ssize_t)size;
    *result = whole ? hash_samples(first, last, size) : 0;
    return got_first >= 0 && got_last >= 0;
}

static bool is_gzip(int fd)
{
    char magic[2];
    return pread(fd, magic, 2, 0) == 2 && memcmp(magic, "\x1f\x8b", 2) == 0;
}

static void close_gzip(struct tail *tail)
{
    if (tail->gzip)
        gzclose(tail->gzip);
    free(tail->unpacked);
    tail->gzip = NULL;
    tail->unpacked = NULL;
    tail->unpacked_size = 0;
}

void tail_close(struct tail *tail)
{
    close_gzip(tail);
    if (tail->fd >= 0)
        close(tail->fd);
    tail->fd = -1;
}

static bool fail_system(dw_error *why)
{
    return fail(why, DW_STORE, "%s", strerror(errno));
}

/* NULL with errno set. */
static gzFile unpack(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return NULL;
    lseek(copy, 0, SEEK_SET);
    gzFile gzip = gzdopen(copy, "rb");
    if (!gzip)
        close(copy);
    return gzip;
}

static bool open_gzip(struct tail *tail, dw_error *why)
{
    if (!(tail->gzip = unpack(tail->fd)))
        return fail_system(why);
    gzseek(tail->gzip, (z_off_t)tail->position.offset, SEEK_SET); /* done by the next gzread */
    return true;
}

/* Reads on until the text has `size` bytes, or the file ends. */
static bool fill(struct tail *tail, struct text *text, size_t size, dw_error *why)
{
    while (text->size < size && !text->at_end) {
        char *to = text->bytes + text->size;
        size_t room = size - text->size;
        ssize_t got;
        if (tail->gzip) {
            int status;
            got = gzread(tail->gzip, to, (unsigned)room);
            gzerror(tail->gzip, &status);
            if (got < 0)
                return status == Z_ERRNO ? fail_system(why)
                                         : fail(why, DW_DATA, "damaged gzip data");
            text->at_end = (size_t)got < room;
            text->complete = text->at_end && status == Z_OK;
        } else {
            got = pread(tail->fd, to, room, (off_t)(tail->position.offset + text->size));
            if (got < 0)
                return fail_system(why);
            text->at_end = got == 0;
        }
        text->size += (size_t)got;
    }
    return true;
}

static bool read_text(struct tail *tail, struct text *text, dw_error *why)
{
    if (!tail->gzip && is_gzip(tail->fd) && !open_gzip(tail, why))
        return false;
    if (tail->unpacked)
        memcpy(text->bytes, tail->unpacked, text->size = tail->unpacked_size);
    if (!fill(tail, text, CHUNK_BYTES, why))
        return false;
    return memchr(text->bytes, '\n', text->size) || fill(tail, text, TAIL_BUFFER_BYTES, why);
}

static uint64_t count_lines(const char *bytes, size_t size)
{
    uint64_t count = 0;
    for (const char *end = bytes + size; (bytes = memchr(bytes, '\n', (size_t)(end - bytes)));
         bytes++)
        count++;
    return count;
}

/* A line that is a whole JSON object can only be followed by its line end, so it need not wait. */
static bool is_whole_object(const char *bytes, size_t size)
{
    cJSON *json = cJSON_ParseWithLength(bytes, size);
    bool whole = cJSON_IsObject(json);
    cJSON_Delete(json);
    return whole;
}

/* What precedes the first line: a byte-order mark, or the hole that is left where a file was
 * truncated under a writer that does not append. */
static size_t preamble(const struct tail_position *position, const struct text *text)
{
    size_t size = 0;
    if (position->offset == 0 && text->size >= 3 && memcmp(text->bytes, "\xef\xbb\xbf", 3) == 0)
        return 3;
    while (position->lines == 0 && size < text->size && text->bytes[size] == '\0')
        size++;
    return size;
}

/* Chooses the lines to feed, and moves `position` past them. */
static dw_chunk take_lines(const struct text *text, enum last_line last_line,
                           struct tail_position *position)
{
    dw_chunk chunk = {.line = position->lines + 1};
    size_t used;
    if (position->skipping) {
        const char *end = memchr(text->bytes, '\n', text->size);
        used = end ? (size_t)(end + 1 - text->bytes) : text->size;
        position->skipping = !end;
    } else if ((used = preamble(position, text)) == 0) {
        const char *end = memrchr(text->bytes, '\n', text->size);
        chunk.data = text->bytes;
        if (end) {
            chunk.size = (size_t)(end + 1 - text->bytes);
        } else if (text->size == TAIL_BUFFER_BYTES) {
            chunk.size = DW_LINE_BYTES_MAX + 1;
            position->skipping = true;
        } else if (text->complete || last_line == LAST_LINE_COUNTS ||
                   (last_line == LAST_LINE_IF_WHOLE && is_whole_object(text->bytes, text->size))) {
            chunk.size = text->size;
        }
        used = chunk.size;
    }
    position->offset += used;
    position->lines += count_lines(text->bytes, used);
    return chunk;
}

/* Sets the extent and the fingerprint of the position after the `used` bytes of the text. */
static bool set_fingerprint(const struct tail *tail, const struct text *text, size_t used,
                            struct tail_position *next)
{
    if (tail->gzip) {
        bool finished = text->complete && used == text->size;
        next->extent = (uint64_t)gzoffset(tail->gzip) - (finished ? 0 : 1); /* see `extent` */
        return fingerprint(tail->fd, next->extent, &next->fingerprint);
    }
    next->extent = next->offset;
    if (tail->position.extent > 0)
        return fingerprint(tail->fd, next->extent, &next->fingerprint);
    /* At the file's start there is no older fingerprint to show that it was not replaced meanwhile,
     * so hash the bytes that were read, not those that are on disk. */
    size_t size = sample_size(used);
    next->fingerprint = hash_samples(text->bytes, text->bytes + used - size, size);
    return true;
}

/* Keeps the text that was unpacked and not fed, since a gzip stream cannot step back cheaply. Where
 * the stream is closed instead, the next read unpacks it again from its start. */
static void keep_unpacked(struct tail *tail, const struct text *text, size_t used)
{
    size_t left = text->size - used;
    char *kept = text->at_end && left == 0 ? NULL : realloc(tail->unpacked, left + 1);
    if (!kept || (text->at_end && used == 0)) {
        tail->unpacked = kept ? kept : tail->unpacked;
        close_gzip(tail);
        return;
    }
    tail->unpacked = memcpy(kept, text->bytes + used, left);
    tail->unpacked_size = left;
}

/* TAIL_MORE if the file still has what was read from it. */
static enum tail_result check_position(const struct tail *tail, struct tail_request *request)
{
    uint64_t found;
    if (!fingerprint(tail->fd, tail->position.extent, &found)) {
        fail_system(&request->why);
        return TAIL_UNREADABLE;
    }
    if (found != tail->position.fingerprint)
        return TAIL_REPLACED;
    /* What precedes the first line is the same in whatever replaces it. */
    return tail->position.lines == 0 && request->was_emptied(request->context) ? TAIL_REPLACED
                                                                               : TAIL_MORE;
}

/* Whether a gzip file unpacks to the plain file that `position` is in. */
static bool unpacks_to(int fd, const struct tail_position *position)
{
    char first[SAMPLE_BYTES], last[SAMPLE_BYTES];
    unsigned size = (unsigned)sample_size(position->extent);
    gzFile gzip = unpack(fd);
    if (!gzip)
        return false;
    bool whole = gzread(gzip, first, size) == (int)size &&
                 gzseek(gzip, (z_off_t)(position->extent - size), SEEK_SET) >= 0 &&
                 gzread(gzip, last, size) == (int)size;
    gzclose(gzip);
    return whole && hash_samples(first, last, size) == position->fingerprint;
}

bool tail_is_in(const struct tail *tail, int fd, struct tail_position *position)
{
    uint64_t found;
    struct stat status;
    *position = tail->position;
    if (fingerprint(fd, position->extent, &found) && found == position->fingerprint)
        return true;
    if (!is_gzip(fd) || !unpacks_to(fd, position) || fstat(fd, &status) != 0)
        return false;
    position->extent = (uint64_t)status.st_size - 1; /* not all is fed */
    return fingerprint(fd, position->extent, &position->fingerprint);
}

enum tail_result tail_read(struct tail *tail, struct tail_request *request)
{
    struct stat status;
    enum tail_result result;
    if (fstat(tail->fd, &status) == 0 && (uint64_t)status.st_size <= tail->position.extent) {
        result = check_position(tail, request);
        return result == TAIL_MORE ? TAIL_END : result;
    }

    struct text text = {.bytes = request->buffer};
    struct tail_position next = tail->position;
    bool ok = read_text(tail, &text, &request->why);
    dw_chunk chunk = ok ? take_lines(&text, request->last_line, &next) : (dw_chunk){0};
    size_t used = (size_t)(next.offset - tail->position.offset);
    assert(used <= text.size);
    ok = ok && (set_fingerprint(tail, &text, used, &next) || fail_system(&request->why));
    result = check_position(tail, request);
    if (result != TAIL_MORE || !ok) {
        close_gzip(tail);
        return result == TAIL_MORE ? TAIL_UNREADABLE : result;
    }

    chunk.input = request->input;
    chunk.origin = request->path;
    if (chunk.size > 0 && !feed_chunk(request->feed, &chunk))
        return TAIL_FAILED;
    tail->position = next;
    if (tail->gzip)
        keep_unpacked(tail, &text, used);
    if (text.at_end && used == text.size)
        return TAIL_END;
    return used > 0 ? TAIL_MORE : TAIL_HALF_LINE;
}
