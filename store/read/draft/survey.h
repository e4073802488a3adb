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

    struct type declared; /* by the producer; its id is DW_NULL if there is none */
    bool contradicted;    /* by a value that it does not take, or by another declared type */
};

/* Notes the type that the producer gives the column, if its id is not DW_NULL. */
void guess_declare(struct guess *guess, struct type type);
void guess_impose(struct guess *guess, struct type type); /* whatever the values were */
void guess_add(struct guess *guess, const char *name, const struct json *value, bool all_strings,
               const struct value_rules *rules);

/* The declared type if that holds, else the narrowest that takes every value. */
struct type guess_type(const struct guess *guess);
bool guess_is_declared(const struct guess *guess);

/* The type that an event's `sql_types`, which may be NULL, gives a column; DW_NULL if none. */
struct type declared_type(const struct json *types, struct bytes column);

struct seen_column {
    const char *name;
    struct guess guess;
    bool rounded;  /* a dump's FLOAT */
    bool left_out; /* by a dump's INSERTs */
};

struct seen_table {
    const char *database; /* "" if there is none */
    const char *name;
    uint64_t rows;
    bool deletes;
    bool created; /* a dump has its CREATE TABLE */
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
