/* The one writer of drafted definitions: dw_draft, as the library's own callers see it. */
#ifndef READ_DRAFT_DRAFT_H
#define READ_DRAFT_DRAFT_H

#include "base/arena.h"

struct dw_draft {
    dw_options options;
    dw_error err;
    struct arena arena;
    const char *upstream, *url; /* NULL unless the tables are read from a database */
    struct buf stems;           /* of the sources that are written: what follows `ods_` */
    struct buf sources;         /* their text */

    /* The table at hand. It is written when the next one starts, or by draft_end_table. */
    const char *from; /* NULL if there is none */
    const char *stem;
    struct buf columns;
    bool apply_deletes;
};

/* Returns whether the table at hand got a source; if not, a notice has said why. */
bool draft_end_table(dw_draft *draft);

void draft_notice(const dw_draft *draft, const char *format, ...) PRINTF(2);

/* Whether the name fits one of the shell patterns, which end with NULL, whatever its case. */
bool name_fits(const char *name, const char *const *patterns);

/* Whether a column's name suggests personal data. */
bool name_looks_personal(const char *column);

#endif
