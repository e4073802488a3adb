/* An entry is its size (4 bytes) and its bytes. None lies partly in the file and partly in memory.
 */
#include "sync/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { SIZE_BYTES = 4, MEMORY_BYTES = 4 << 20, READ_BYTES = 256 << 10 };

struct spool spool_new(const char *folder, dw_error *err)
{
    return (struct spool){.folder = folder, .file = -1, .tail.err = err};
}

static void close_file(struct spool *self)
{
    if (self->file >= 0)
        close(self->file);
    self->file = -1;
    self->file_bytes = 0;
}

void spool_free(struct spool *self)
{
    close_file(self);
    buf_free(&self->tail);
}

static void write_tail(struct spool *self)
{
    if (self->file < 0)
        self->file = open(self->folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    int failure = self->file < 0 || lseek(self->file, (off_t)self->file_bytes, SEEK_SET) < 0
                      ? errno
                      : write_all(self->file, buf_view(&self->tail));
    if (failure)
        err_system(self->tail.err, failure, "cannot write a temporary file in %s", self->folder);
    self->file_bytes += self->tail.size;
    self->tail.size = 0;
}

void spool_add(struct spool *self, struct bytes entry)
{
    if (entry.size > UINT32_MAX)
        err_set(self->tail.err, DW_DATA, "a row is over the limit of 4 GiB");
    buf_fixed(&self->tail, entry.size, SIZE_BYTES);
    buf_bytes(&self->tail, entry);
    self->count++;
    if (self->tail.size >= MEMORY_BYTES && !failed(self->tail.err))
        write_tail(self);
}

void spool_cut(struct spool *self, uint64_t count)
{
    if (count >= self->count)
        return;
    struct spool_reader reader = spool_read(self);
    struct bytes entry;
    for (uint64_t kept = 0; kept < count && spool_next(&reader, &entry);)
        kept++;
    self->tail.size = reader.offset > self->file_bytes ? reader.offset - self->file_bytes : 0;
    if (reader.offset < self->file_bytes)
        self->file_bytes = reader.offset;
    if (count == 0)
        close_file(self);
    self->count = count;
    spool_reader_free(&reader);
}

struct spool_reader spool_read(const struct spool *self)
{
    return (struct spool_reader){.spool = self, .window.err = self->tail.err};
}

void spool_reader_free(struct spool_reader *reader)
{
    buf_free(&reader->window);
}

/* The next `size` bytes, or NULL. */
static const uint8_t *peek(struct spool_reader *self, size_t size)
{
    const struct spool *spool = self->spool;
    struct buf *window = &self->window;
    if (self->offset >= spool->file_bytes)
        return spool->tail.data + (self->offset - spool->file_bytes);
    if (self->offset + size <= self->window_offset + window->size)
        return window->data + (self->offset - self->window_offset);
    self->window_offset = self->offset;
    window->size = 0;
    for (uint8_t *room; window->size < size && (room = buf_room(window, size + READ_BYTES));) {
        ssize_t got = pread(spool->file, room, size + READ_BYTES - window->size,
                            (off_t)(self->offset + window->size));
        if (got <= 0) {
            err_system(window->err, got ? errno : EIO, "cannot read a temporary file in %s",
                       spool->folder);
            break;
        }
        window->size += (size_t)got;
    }
    return window->size >= size ? window->data : NULL;
}

bool spool_next(struct spool_reader *self, struct bytes *entry)
{
    if (self->offset == self->spool->file_bytes + self->spool->tail.size ||
        failed(self->window.err))
        return false;
    const uint8_t *at = peek(self, SIZE_BYTES);
    size_t size = at ? get_fixed(at, SIZE_BYTES) : 0;
    if (!at || !(at = peek(self, SIZE_BYTES + size)))
        return false;
    *entry = bytes_of(at + SIZE_BYTES, size);
    self->offset += SIZE_BYTES + size;
    return true;
}
