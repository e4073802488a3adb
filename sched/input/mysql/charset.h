/* Text in any of the server's character sets, turned into the UTF-8 that SELECT would give.
 *
 * The log holds text as it is stored. iconv's tables differ from the server's (latin1, sjis) or
 * are missing (swe7, keybcs2), so the server itself is asked, for one page at a time: the 256
 * characters that share all bytes but their last. */
#ifndef MYSQL_CHARSET_H
#define MYSQL_CHARSET_H

#include "input/upstream/bytes.h"

enum { CHARSET_NAME_BYTES = 33, PAGE_CHARACTERS = 256, COLLATION_BINARY = 63 };

struct utf8_character {
    uint8_t size;
    uint8_t bytes[4];
};

struct charset;

/* The character sets of one server. Starts zeroed but for the functions, which ask the server. */
struct charsets {
    bool (*name_of)(struct charsets *all, unsigned collation, char name[CHARSET_NAME_BYTES],
                    dw_error *err);
    bool (*page_of)(struct charsets *all, const char *name, struct span prefix,
                    struct utf8_character page[PAGE_CHARACTERS], dw_error *err);
    struct charset *first;
};

void charsets_free(struct charsets *all);

/* These give NULL on failure. A character set lives as long as `all`. */
struct charset *charset_named(struct charsets *all, const char *name, dw_error *err);
struct charset *charset_of_collation(struct charsets *all, unsigned collation, dw_error *err);

/* Whether it can hold characters beyond U+FFFF, which the server's catalog shows as '?'. */
bool charset_has_supplementary(const struct charset *charset);

/* Replaces `*text` by its UTF-8, which is in `room`, emptied first, unless it is the same bytes. */
bool charset_to_utf8(struct charset *charset, struct span *text, struct buffer *room,
                     dw_error *err);

#endif
