/* A request's path and parameters, decoded. */
#ifndef SCHED_HTTP_REQUEST_H
#define SCHED_HTTP_REQUEST_H

#include "log.h"

#include <microhttpd.h>

enum {
    URL_BYTES_MAX = 4096,
    SEGMENTS_MAX = DW_KEY_COLUMNS_MAX + 4, /* a key follows v1, tables, T and rows */
    PARAMETERS_MAX = 100,
};

struct parameter {
    const char *name, *value;
};

/* Every string lies in `text`. A call that returns false has left the cause in `err`. */
struct request {
    const char *segments[SEGMENTS_MAX];
    size_t segment_count;
    struct parameter parameters[PARAMETERS_MAX];
    size_t parameter_count;
    dw_error err;
    size_t used;
    char text[URL_BYTES_MAX];
};

/* `request` is all zero. `path`, and the connection's arguments, are still percent-encoded. */
bool request_decode(struct request *request, struct MHD_Connection *connection, const char *path);

/* Refuses a parameter that is given twice, unless its name is `repeatable`, which may be NULL. */
bool request_has_no_repeats(struct request *request, const char *repeatable);

/* Refuses any parameter but these, so that a misspelt `as_of` does not quietly give the current
 * row. The list ends with NULL. */
bool request_has_only(struct request *request, const char *const *names);

/* The value of a parameter, or NULL. */
const char *request_value(const struct request *request, const char *name);

/* These leave their result as it is if the parameter is not given. */
bool request_day(struct request *request, const char *name, dw_day *day);
bool request_count(struct request *request, const char *name, size_t *count);

#endif
