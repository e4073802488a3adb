#include "read/text_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CANCEL_CHECK_MS = 100, PACKED_BYTES = 256 << 10, GZIP_WINDOW = 16 + MAX_WBITS };

#define MAGIC(text)                                                                                \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

/* What people hand over in place of text. */
static const struct {
    struct bytes magic;
    const char *refusal;
} not_text[] = {
    {MAGIC("PK\3\4"),
     "a spreadsheet workbook or a zip archive: save the sheet as CSV, or unzip it"},
    {MAGIC("\xd0\xcf\x11\xe0"), "a spreadsheet workbook: save the sheet as CSV"},
    {MAGIC("Obj\1"), "Avro: have the producer write JSON, or convert it with `avro-tools tojson`"},
    {MAGIC("PAR1\x15"), "Parquet: export the table as CSV or Hive text"},
    {MAGIC("ORC\x11"), "ORC: export the table as CSV or Hive text"},
    {MAGIC("SEQ\6"), "a Hadoop sequence file: print it with `hadoop fs -text`"},
    {MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd, not gzip: pipe it through zstdcat"},
    {MAGIC("BZh91AY"), "compressed with bzip2, not gzip: pipe it through bzcat"},
    {MAGIC("\3757zXZ"), "compressed with xz, not gzip: pipe it through xzcat"},
    {MAGIC("\x89LZO"), "compressed with LZO, not gzip: pipe it through `lzop -dc`"},
};

static bool open_converter(struct text_stream *stream, const char *encoding, dw_error *err)
{
    if (!encoding || !strcasecmp(encoding, "utf-8") || !strcasecmp(encoding, "utf8"))
        return true;
    char *name = strdup(encoding);
    if (!name)
        return err_memory(err);
    stream->converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)stream->converter != -1) {
        stream->encoding = name;
        return true;
    }
    bool unknown = errno == EINVAL;
    free(name);
    return unknown
               ? err_set(err, DW_USAGE, "unknown encoding \"%s\": `iconv -l` lists them", encoding)
               : err_memory(err);
}

bool text_stream_open(struct text_stream *stream, const char *path, const char *encoding,
                      dw_error *err)
{
    stream->fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                        : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (stream->fd < 0 && (errno == ENOENT || errno == ENOTDIR))
        return err_set(err, DW_USAGE, "no such file");
    if (stream->fd < 0 || fstat(stream->fd, &status) != 0)
        return err_system(err, errno, "cannot open it");
    if (S_ISDIR(status.st_mode))
        return err_set(err, DW_USAGE, "a folder, not a file");
    stream->regular = S_ISREG(status.st_mode);
    stream->size = stream->regular ? (uint64_t)status.st_size : 0;
    if (stream->regular)
        posix_fadvise(stream->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    if (S_ISFIFO(status.st_mode))
        fcntl(stream->fd, F_SETPIPE_SZ, STREAM_STEP_BYTES); /* fuller chunks, where it is allowed */
    return open_converter(stream, encoding, err);
}

void text_stream_close(struct text_stream *stream)
{
    if (stream->fd >= 0)
        close(stream->fd);
    if (stream->gzip)
        inflateEnd(&stream->zlib);
    if (stream->encoding)
        iconv_close(stream->converter);
    free(stream->encoding);
    buf_free(&stream->packed);
    buf_free(&stream->foreign);
}

static bool file_ready(const struct text_stream *stream, int wait_ms)
{
    struct pollfd wanted = {.fd = stream->fd, .events = POLLIN};
    return stream->regular || poll(&wanted, 1, wait_ms) > 0;
}

bool text_stream_ready(const struct text_stream *stream)
{
    return stream->file_ended || (stream->gzip && stream->zlib.avail_in) || file_ready(stream, 0);
}

/* A large file is read once: kept in the system's cache, it would only push out the store. */
static void drop_behind(struct text_stream *stream)
{
    enum { LARGE_BYTES = 1 << 30, DROP_BYTES = 16 << 20 };
    if (stream->size < LARGE_BYTES || stream->offset < stream->dropped + DROP_BYTES)
        return;
    posix_fadvise(stream->fd, (off_t)stream->dropped, DROP_BYTES, POSIX_FADV_DONTNEED);
    stream->dropped += DROP_BYTES;
}

static bool read_file(struct text_stream *stream, struct buf *out, size_t most)
{
    /* A small file gets a small buffer. It may have grown, so its end is still read for. */
    if (stream->size && stream->offset <= stream->size && stream->size - stream->offset < most)
        most = stream->size - stream->offset + 1;
    uint8_t *room = buf_room(out, most);
    while (room && !stream->cancelled && !stream->file_ended) {
        if (!file_ready(stream, CANCEL_CHECK_MS))
            continue;
        ssize_t size = read(stream->fd, room, most);
        if (size < 0 && (errno == EINTR || errno == EAGAIN))
            continue;
        if (size < 0)
            return err_system(out->err, errno, "cannot read it");
        out->size += (size_t)size;
        stream->offset += (uint64_t)size;
        stream->file_ended = size == 0;
        drop_behind(stream);
        break;
    }
    return room && !stream->cancelled;
}

/* A gzip file may be several members, one after another. */
static bool inflate_file(struct text_stream *stream, struct buf *out)
{
    z_stream *zlib = &stream->zlib;
    if (!zlib->avail_in && zlib->avail_out) {
        stream->packed.size = 0;
        if (!read_file(stream, &stream->packed, PACKED_BYTES))
            return false;
        zlib->next_in = stream->packed.data;
        zlib->avail_in = (uInt)stream->packed.size;
    }
    stream->ended = stream->file_ended;
    if (stream->ended && stream->in_member)
        return err_set(out->err, DW_DATA, "the gzip file is cut short: copy or download it again");
    zlib->next_out = buf_room(out, STREAM_STEP_BYTES);
    zlib->avail_out = STREAM_STEP_BYTES;
    if (!zlib->next_out)
        return false;
    stream->in_member |= zlib->avail_in > 0;
    int status = inflate(zlib, Z_NO_FLUSH);
    out->size += STREAM_STEP_BYTES - zlib->avail_out;
    if (status == Z_STREAM_END) {
        stream->in_member = false;
        status = inflateReset(zlib);
    }
    if (status == Z_MEM_ERROR)
        return err_memory(out->err);
    return status == Z_OK || status == Z_BUF_ERROR ||
           err_set(out->err, DW_DATA, "the gzip file is damaged: %s",
                   zlib->msg ? zlib->msg : "it cannot be inflated");
}

/* Reads until it is known whether the file is gzip. */
static bool start(struct text_stream *stream, struct buf *out)
{
    struct buf *packed = &stream->packed;
    if (!read_file(stream, packed, PACKED_BYTES))
        return false;
    stream->started = packed->size >= 2 || stream->file_ended;
    if (!bytes_start(buf_view(packed), bytes_text("\x1f\x8b"))) {
        if (stream->started)
            buf_bytes(out, buf_view(packed));
        stream->ended = stream->file_ended;
        return !failed(out->err);
    }
    stream->zlib.next_in = packed->data;
    stream->zlib.avail_in = (uInt)packed->size;
    stream->gzip = inflateInit2(&stream->zlib, GZIP_WINDOW) == Z_OK;
    return stream->gzip || err_memory(out->err);
}

static bool check_text(const struct text_stream *stream, struct bytes head, dw_error *err)
{
    for (size_t i = 0; i < COUNT_OF(not_text); i++) {
        if (bytes_start(head, not_text[i].magic))
            return err_set(err, DW_DATA, "the file is %s", not_text[i].refusal);
    }
    if (stream->encoding)
        return !bytes_start(head, bytes_text("\ufeff")) ||
               err_set(err, DW_DATA, worded("the file is marked as UTF-8: name no other encoding"));
    const uint8_t *at = head.data;
    const char *name = NULL;
    if (bytes_start(head, bytes_text("\xff\xfe")) || bytes_start(head, bytes_text("\xfe\xff")))
        name = "utf-16";
    else if (head.size >= 4 && !at[0] == !at[2] && !at[1] == !at[3] && !at[0] != !at[1])
        name = at[0] ? "utf-16le" : "utf-16be";
    return !name || err_set(err, DW_DATA,
                            worded("the file is UTF-16, not UTF-8: give the encoding %s"), name);
}

static bool unpack_step(struct text_stream *stream, struct buf *out)
{
    size_t before = out->size;
    bool good;
    if (!stream->started) {
        good = start(stream, out);
    } else if (stream->gzip) {
        good = inflate_file(stream, out);
    } else {
        good = read_file(stream, out, STREAM_STEP_BYTES);
        stream->ended = stream->file_ended;
    }
    if (!good || stream->checked || out->size == before)
        return good;
    stream->checked = true;
    good = check_text(stream, bytes_of(out->data + before, out->size - before), out->err);
    if (!good)
        out->size = before; /* it has no lines to count */
    return good;
}

static bool convert(struct text_stream *stream, struct buf *out)
{
    char *in = (char *)stream->foreign.data;
    size_t in_left = stream->foreign.size;
    int fault = E2BIG;
    while (fault == E2BIG) {
        size_t room_left = in_left + 64;
        char *room = (char *)buf_room(out, room_left);
        if (!room)
            return false;
        /* With no input, iconv gives up a character that it has held back. */
        char **source = in_left || !stream->ended ? &in : NULL;
        fault =
            iconv(stream->converter, source, &in_left, &room, &room_left) == SIZE_MAX ? errno : 0;
        out->size = (size_t)((uint8_t *)room - out->data);
    }
    if (fault == EILSEQ || (in_left && stream->ended))
        return err_set(out->err, DW_DATA, worded("the text is not %s: check the encoding"),
                       stream->encoding);
    if (in_left)
        memmove(stream->foreign.data, in, in_left);
    stream->foreign.size = in_left;
    return true;
}

bool text_stream_step(struct text_stream *stream, struct buf *out)
{
    if (stream->ended || stream->cancelled || failed(out->err))
        return false;
    stream->packed.err = stream->foreign.err = out->err;
    if (!stream->encoding)
        return unpack_step(stream, out);
    return unpack_step(stream, &stream->foreign) && convert(stream, out);
}
