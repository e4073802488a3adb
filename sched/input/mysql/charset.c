#include "input/mysql/charset.h"

#include "log.h"

#include <stdio.h>
#include <stdlib.h>

/* How the first bytes of a character tell its length. */
enum scheme { SINGLE, UTF8, DOUBLE, SHIFT_JIS, EUC_JP, GB18030, UCS2, UTF16, UTF16LE, UTF32 };

static const struct {
    const char *name;
    enum scheme scheme;
} SCHEMES[] = {
    {"utf8", UTF8},       {"utf8mb3", UTF8}, {"utf8mb4", UTF8},   {"binary", UTF8},
    {"big5", DOUBLE},     {"gbk", DOUBLE},   {"gb2312", DOUBLE},  {"euckr", DOUBLE},
    {"sjis", SHIFT_JIS},  {"ujis", EUC_JP},  {"eucjpms", EUC_JP}, {"cp932", SHIFT_JIS},
    {"gb18030", GB18030}, {"ucs2", UCS2},    {"utf16", UTF16},    {"utf16le", UTF16LE},
    {"utf32", UTF32},
};

enum { PAGE_BUCKETS = 256 };

struct page {
    struct page *next;
    uint64_t prefix; /* its bytes, after a 1 that tells their number */
    struct utf8_character characters[PAGE_CHARACTERS];
};

struct charset {
    struct charset *next;
    struct charsets *all;
    char name[CHARSET_NAME_BYTES];
    unsigned collation; /* by which it was asked for, or 0 */
    enum scheme scheme;
    struct page *pages[PAGE_BUCKETS];
};

static struct charset *add(struct charsets *all, const char *name, unsigned collation,
                           dw_error *err)
{
    struct charset *charset = calloc(1, sizeof *charset);
    if (!charset) {
        fail_memory(err);
        return NULL;
    }
    *charset = (struct charset){.next = all->first, .all = all, .collation = collation};
    snprintf(charset->name, sizeof charset->name, "%s", name);
    for (size_t i = 0; i < sizeof SCHEMES / sizeof *SCHEMES; i++) {
        if (strcmp(name, SCHEMES[i].name) == 0)
            charset->scheme = SCHEMES[i].scheme;
    }
    return all->first = charset;
}

struct charset *charset_named(struct charsets *all, const char *name, dw_error *err)
{
    for (struct charset *charset = all->first; charset; charset = charset->next) {
        if (strcmp(charset->name, name) == 0)
            return charset;
    }
    return add(all, name, 0, err);
}

struct charset *charset_of_collation(struct charsets *all, unsigned collation, dw_error *err)
{
    for (struct charset *charset = all->first; charset; charset = charset->next) {
        if (charset->collation && charset->collation == collation)
            return charset;
    }
    char name[CHARSET_NAME_BYTES];
    return all->name_of(all, collation, name, err) ? add(all, name, collation, err) : NULL;
}

void charsets_free(struct charsets *all)
{
    for (struct charset *charset; (charset = all->first); free(charset)) {
        all->first = charset->next;
        for (size_t i = 0; i < PAGE_BUCKETS; i++) {
            for (struct page *page; (page = charset->pages[i]); free(page))
                charset->pages[i] = page->next;
        }
    }
}

bool charset_has_supplementary(const struct charset *charset)
{
    return strcmp(charset->name, "utf8mb4") == 0 || charset->scheme == GB18030 ||
           charset->scheme >= UTF16;
}

static size_t character_size(enum scheme scheme, const struct cursor *in)
{
    uint8_t first = in->at[0], second = in->left > 1 ? in->at[1] : 0;
    switch (scheme) {
    case DOUBLE:
        return first > 0x80 ? 2 : 1;
    case SHIFT_JIS:
        return (first > 0x80 && first < 0xa0) || (first >= 0xe0 && first <= 0xfc) ? 2 : 1;
    case EUC_JP:
        return first == 0x8f ? 3 : first >= 0x8e ? 2 : 1;
    case GB18030:
        return first <= 0x80 ? 1 : second >= '0' && second <= '9' ? 4 : 2;
    case UCS2:
        return 2;
    case UTF16:
        return (first & 0xfc) == 0xd8 ? 4 : 2;
    case UTF16LE:
        return (second & 0xfc) == 0xd8 ? 4 : 2;
    case UTF32:
        return 4;
    default:
        return 1;
    }
}

static const struct page *find_page(struct charset *charset, struct span prefix, dw_error *err)
{
    uint64_t key = UINT64_C(1) << 8 * prefix.size | big_endian(prefix);
    struct page **bucket = &charset->pages[(key ^ key >> 8) % PAGE_BUCKETS];
    for (struct page *page = *bucket; page; page = page->next) {
        if (page->prefix == key)
            return page;
    }
    struct page *page = calloc(1, sizeof *page);
    if (!page) {
        fail_memory(err);
        return NULL;
    }
    if (!charset->all->page_of(charset->all, charset->name, prefix, page->characters, err)) {
        free(page);
        return NULL;
    }
    page->prefix = key;
    page->next = *bucket;
    return *bucket = page;
}

/* swe7 has Swedish letters in place of ASCII's brackets. */
static bool is_same_in_utf8(const struct charset *charset, struct span text)
{
    if (charset->scheme == UTF8)
        return true;
    uint8_t bits = 0;
    for (size_t i = 0; i < text.size; i++)
        bits |= text.data[i];
    return bits < 0x80 && charset->scheme < UCS2 && strcmp(charset->name, "swe7") != 0;
}

bool charset_to_utf8(struct charset *charset, struct span *text, struct buffer *room, dw_error *err)
{
    if (is_same_in_utf8(charset, *text))
        return true;
    room->size = 0;
    for (struct cursor in = cursor_of(*text); in.left;) {
        size_t size = character_size(charset->scheme, &in);
        struct span bytes = take(&in, size < in.left ? size : in.left);
        const struct page *page = find_page(charset, span_of(bytes.data, bytes.size - 1), err);
        if (!page)
            return false;
        const struct utf8_character *character = &page->characters[bytes.data[bytes.size - 1]];
        buffer_add(room, span_of(character->bytes, character->size));
    }
    *text = buffer_span(room);
    return !room->failed || fail_memory(err);
}
