/* MySQL's character sets, and their way to UTF-8. */
#ifndef READ_MYSQLDUMP_CHARSET_H
#define READ_MYSQLDUMP_CHARSET_H

#include <iconv.h>

#include "base/buf.h"

struct charset {
    const char *name;
    const char *iconv_name; /* NULL if the bytes are taken as UTF-8 */
    /* The bytes that begin a character whose second byte may be a backslash or a backtick. */
    struct {
        uint8_t first, last;
    } leads[2];
};

enum { CHARSETS = 33 };

extern const struct charset *const charset_utf8, *const charset_binary;

/* NULL if there is none of that name, in any letter case. */
const struct charset *charset_find(struct bytes name);

/* Whether `at` is the first of two bytes of one character; two bytes can be read. */
static inline bool charset_leads(const struct charset *charset, const uint8_t *at)
{
    return at[0] >= 0x80 && at[1] >= 0x40 &&
           ((at[0] >= charset->leads[0].first && at[0] <= charset->leads[0].last) ||
            (at[0] >= charset->leads[1].first && at[0] <= charset->leads[1].last));
}

/* One thread's converters, each opened when it is first needed. Starts zeroed. */
struct converters {
    iconv_t open[CHARSETS];
};

/* Appends the text as UTF-8. False if it is not in that character set, or with `out->err` failed.
 */
bool charset_convert(struct converters *converters, const struct charset *charset,
                     struct bytes text, struct buf *out);
void converters_close(struct converters *converters);

#endif
