#include "read/mysqldump/charset.h"

#include <assert.h>
#include <errno.h>
#include <strings.h>

#include "base/json.h"

enum { UTF8, BINARY, LATIN1, UTF8_GROWTH_MAX = 3 };

static const struct charset charsets[] = {
    [UTF8] = {.name = "utf8mb4"},
    [BINARY] = {.name = "binary"},
    [LATIN1] = {"latin1", .iconv_name = "CP1252"},
    {.name = "utf8mb3"},
    {.name = "utf8"},
    {.name = "ascii"},
    {"gbk", "GBK", {{0x81, 0xfe}}},
    {"gb18030", "GB18030", {{0x81, 0xfe}}},
    {"big5", "BIG5", {{0xa1, 0xf9}}},
    {"sjis", "CP932", {{0x81, 0x9f}, {0xe0, 0xfc}}},
    {"cp932", "CP932", {{0x81, 0x9f}, {0xe0, 0xfc}}},
    {"gb2312", .iconv_name = "GB2312"},
    {"ujis", .iconv_name = "EUC-JP"},
    {"eucjpms", .iconv_name = "EUC-JP-MS"},
    {"euckr", .iconv_name = "CP949"},
    {"latin2", .iconv_name = "ISO-8859-2"},
    {"latin5", .iconv_name = "ISO-8859-9"},
    {"latin7", .iconv_name = "ISO-8859-13"},
    {"greek", .iconv_name = "ISO-8859-7"},
    {"hebrew", .iconv_name = "ISO-8859-8"},
    {"cp850", .iconv_name = "CP850"},
    {"cp866", .iconv_name = "CP866"},
    {"cp1250", .iconv_name = "CP1250"},
    {"cp1251", .iconv_name = "CP1251"},
    {"cp1256", .iconv_name = "CP1256"},
    {"cp1257", .iconv_name = "CP1257"},
    {"koi8r", .iconv_name = "KOI8-R"},
    {"koi8u", .iconv_name = "KOI8-U"},
    {"tis620", .iconv_name = "TIS-620"},
    {"ucs2", .iconv_name = "UCS-2BE"},
    {"utf16", .iconv_name = "UTF-16BE"},
    {"utf16le", .iconv_name = "UTF-16LE"},
    {"utf32", .iconv_name = "UTF-32BE"},
};

static_assert(COUNT_OF(charsets) == CHARSETS, "there is a converter for each");

const struct charset *const charset_utf8 = &charsets[UTF8];
const struct charset *const charset_binary = &charsets[BINARY];

const struct charset *charset_find(struct bytes name)
{
    for (size_t i = 0; i < CHARSETS; i++) {
        if (strlen(charsets[i].name) == name.size &&
            !strncasecmp(charsets[i].name, (const char *)name.data, name.size))
            return &charsets[i];
    }
    return NULL;
}

static iconv_t converter_for(struct converters *converters, const struct charset *charset,
                             dw_error *err)
{
    iconv_t *open = &converters->open[charset - charsets];
    iconv_t converter = *open ? *open : iconv_open("UTF-8", charset->iconv_name);
    if ((intptr_t)converter == -1)
        err_system(err, errno, "cannot convert from %s", charset->iconv_name);
    else
        *open = converter;
    return *open;
}

bool charset_convert(struct converters *converters, const struct charset *charset,
                     struct bytes text, struct buf *out)
{
    if (!charset->iconv_name) {
        buf_bytes(out, text);
        return utf8_valid(text) && !failed(out->err);
    }
    iconv_t converter = converter_for(converters, charset, out->err);
    size_t left = text.size, room_left = UTF8_GROWTH_MAX * text.size;
    char *in = (char *)text.data, *room = (char *)buf_room(out, room_left);
    if (!converter || !room)
        return false;
    while (left && iconv(converter, &in, &left, &room, &room_left) == SIZE_MAX) {
        if (charset != &charsets[LATIN1])
            return false;
        /* In MySQL's latin1, the five bytes that CP1252 leaves out are U+0081 and so on. */
        *room++ = (char)0xc2;
        *room++ = *in++;
        left--;
        room_left -= 2;
    }
    out->size = (size_t)((uint8_t *)room - out->data);
    return true;
}

void converters_close(struct converters *converters)
{
    for (size_t i = 0; i < CHARSETS; i++) {
        if (converters->open[i])
            iconv_close(converters->open[i]);
    }
}
