/* dw_rows from inside: what a producer of rows implements, and rows held in memory for reports. */
#ifndef ROW_ROWS_H
#define ROW_ROWS_H

#include "base/buf.h"

/* Optional, for a producer whose rows are worth formatting on every core: it hands out small
 * references in order, and any thread turns one into values. */
struct rows_split {
    size_t reference_size;
    size_t scratch_size;
    /* Up to `count` references, valid until the rows are closed; 0 at the end or on a failure of
     * `rows->err`. Called by one thread at a time. */
    size_t (*take)(dw_rows *rows, void *references, size_t count);
    bool (*expand)(const dw_rows *rows, const void *reference, dw_value *values, void *scratch,
                   dw_error *err);
};

/* A producer's struct starts with this one. */
struct dw_rows {
    size_t width;
    const char *const *names;
    dw_value *values;
    bool (*next)(dw_rows *rows); /* fills `values`; false at the end or on a failure of `err` */
    void (*close)(dw_rows *rows);
    dw_column (*column)(const dw_rows *rows, size_t column); /* NULL: no type is known */
    const struct rows_split *split;
    dw_error err; /* sticky; dw_rows_next copies it out */
};

/* Rows in memory, added value by value. `names` are copied. Every call accepts the NULL that
 * list_new returns when memory runs out; `err` is kept until list_deliver. */
struct list;

struct list *list_new(const char *const *names, size_t width, dw_error *err);
void list_value(struct list *list, const dw_value *value); /* copies text */
void list_null(struct list *list);
void list_int(struct list *list, uint64_t value);
void list_text(struct list *list, const char *text); /* NULL is NULL */
void list_bytes(struct list *list, struct bytes text);
void list_day(struct list *list, dw_day day);    /* DW_DAY_NONE is NULL */
void list_wall(struct list *list, int64_t wall); /* a timestamp */

/* Ends a public call: hands the list to `*out`, or frees it if `out` is NULL or `err` has failed.
 * Returns the status of `err`. */
dw_status list_deliver(struct list *list, dw_rows **out, const dw_error *err);

#endif
