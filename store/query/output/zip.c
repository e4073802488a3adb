#include "query/output/zip.h"

enum { VERSION_DEFLATE = 20, FLAG_SIZES_FOLLOW = 8, DOS_DATE_1980 = 1 << 5 | 1, MEMORY_LEVEL = 8 };

static void send_out(struct zip *zip)
{
    zip->sent += zip->out.size;
    format_send(zip->format, &zip->out);
}

static void add_number(struct buf *out, uint64_t number, size_t width)
{
    for (size_t i = 0; i < width; i++)
        buf_byte(out, (uint8_t)(number >> 8 * i));
}

static void add_sizes(const struct zip *zip, struct buf *out)
{
    add_number(out, zip->crc, 4);
    add_number(out, zip->zlib.total_out, 4);
    add_number(out, zip->zlib.total_in, 4);
}

/* What a file's own header and its entry in the directory share. */
static void add_description(const struct zip *zip, struct buf *out)
{
    add_number(out, VERSION_DEFLATE, 2);
    add_number(out, FLAG_SIZES_FOLLOW, 2);
    add_number(out, Z_DEFLATED, 2);
    add_number(out, 0, 2); /* the time of day */
    add_number(out, DOS_DATE_1980, 2);
    add_sizes(zip, out);
    add_number(out, strlen(zip->name), 2);
    add_number(out, 0, 2); /* the size of the extra field */
}

static void pack(struct zip *zip, struct bytes bytes, int flush)
{
    if (zip->zlib.total_in + bytes.size > INT32_MAX)
        err_set(zip->out.err, DW_USAGE, "%s would be over the limit of 2 GiB", zip->name);
    zip->zlib.next_in = (Bytef *)bytes.data;
    zip->zlib.avail_in = (uInt)bytes.size;
    do {
        zip->zlib.next_out = buf_room(&zip->out, FORMAT_SEND_BYTES);
        zip->zlib.avail_out = FORMAT_SEND_BYTES;
        if (failed(zip->out.err))
            return;
        deflate(&zip->zlib, flush);
        zip->out.size += FORMAT_SEND_BYTES - zip->zlib.avail_out;
        if (zip->out.size >= FORMAT_SEND_BYTES)
            send_out(zip);
    } while (zip->zlib.avail_out == 0);
}

void zip_open(struct zip *zip, const struct format *format, dw_error *err)
{
    *zip = (struct zip){.format = format, .out.err = err, .directory.err = err};
    if (deflateInit2(&zip->zlib, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        err_memory(err);
}

void zip_begin(struct zip *zip, const char *name)
{
    deflateReset(&zip->zlib);
    zip->name = name;
    zip->start = zip->sent + zip->out.size;
    zip->crc = 0;
    buf_bytes(&zip->out, bytes_text("PK\3\4"));
    add_description(zip, &zip->out);
    buf_bytes(&zip->out, bytes_text(name));
}

void zip_add(struct zip *zip, struct bytes bytes)
{
    if (!bytes.size)
        return;
    zip->crc = crc32_z(zip->crc, bytes.data, bytes.size);
    pack(zip, bytes, Z_NO_FLUSH);
}

void zip_end(struct zip *zip)
{
    pack(zip, (struct bytes){0}, Z_FINISH);
    buf_bytes(&zip->out, bytes_text("PK\7\10"));
    add_sizes(zip, &zip->out);

    struct buf *entry = &zip->directory;
    buf_bytes(entry, bytes_text("PK\1\2"));
    add_number(entry, VERSION_DEFLATE, 2);
    add_description(zip, entry);
    add_number(entry, 0, 6); /* the comment's size, the disk, the internal attributes */
    add_number(entry, 0, 4); /* the external attributes */
    add_number(entry, zip->start, 4);
    buf_bytes(entry, bytes_text(zip->name));
    zip->files++;
}

void zip_close(struct zip *zip)
{
    struct buf *out = &zip->out;
    uint64_t start = zip->sent + out->size;
    buf_bytes(out, buf_view(&zip->directory));
    buf_bytes(out, bytes_text("PK\5\6"));
    add_number(out, 0, 4);          /* this disk, and the directory's */
    add_number(out, zip->files, 2); /* on this disk */
    add_number(out, zip->files, 2);
    add_number(out, zip->directory.size, 4);
    add_number(out, start, 4);
    add_number(out, 0, 2); /* the comment's size */
    send_out(zip);
    deflateEnd(&zip->zlib);
    buf_free(out);
    buf_free(&zip->directory);
}
