/* What sample files show of their tables and columns, for dw_infer. */
#ifndef READ_DRAFT_SURVEY_H
#define READ_DRAFT_SURVEY_H

#include "event/event.h"
#include "row/value.h"

enum { SURVEY_TABLES_MAX = 1000 };

/* What the values of a column have ruled out. Starts zeroed. */
struct guess {
    unsigned excluded; /* a bit for each dw_type */
    uint64_t values;
    bool unfit_for_key;
    int whole_digits;
    int places;
    bool places_vary;
    bool counts_time;  /* a Debezium number that no schema explains */
    const char *doubt; /* static: why it is text, where an option would change that */
};

/* `sql_type` is what the producer calls the column's type, or NULL. */
void guess_add(struct guess *guess, const char *name, const struct json *value, bool all_strings,
               const struct json *sql_type, const struct value_rules *rules);
struct type guess_type(const struct guess *guess);

/* Whether the name fits one of the shell patterns, which end with NULL, whatever its case. */
bool name_fits(const char *name, const char *const *patterns);

struct seen_column {
    const char *name;
    struct guess guess;
};

struct seen_table {
    const char *database; /* "" if there is none */
    const char *name;
    uint64_t rows;
    bool deletes;
    struct buf columns;
    const char *key[DW_KEY_COLUMNS_MAX]; /* as the producer names it */
    size_t key_count;
};

struct survey {
    dw_error *err;
    struct arena arena;
    struct value_rules rules;
    struct buf tables;
    uint64_t unread;   /* lines that no definition would take */
    struct buf reason; /* the first one's place and cause */
};

void survey_file(struct survey *survey, const char *path, const dw_reading *reading);
void survey_free(struct survey *survey);

#endif
