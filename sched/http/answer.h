/* An HTTP answer. Its whole body is made before any of it is sent, so that a slow client never pins
 * a commit. */
#ifndef SCHED_HTTP_ANSWER_H
#define SCHED_HTTP_ANSWER_H

#include "log.h"

#include <cjson/cJSON.h>
#include <stdio.h>

enum { WARNING_BYTES = 512 };

struct answer {
    unsigned status;
    const char *type;
    char *body; /* to be freed; NULL with a size of 0, also where memory ran out */
    size_t size;
};

/* {"error": message} */
struct answer answer_error(unsigned status, const char *message);

/* The same for a failure of the library, with the status that fits it. */
struct answer answer_failure(const dw_error *err);

/* Writes and closes the rows; NULL stands for the failure in `err`. A body that would be longer
 * than `bytes_max` is a wrong call. */
struct answer answer_rows(dw_rows *rows, dw_format format, size_t bytes_max, dw_error *err);

/* Prints and frees the value; NULL stands for the failure in `err`. */
struct answer answer_json(cJSON *json, const dw_error *err);

struct answer answer_page(unsigned status);

/* A JSON string, without the bytes that are not UTF-8: a path or a message may hold any. */
cJSON *json_text(const char *text, size_t size);

/* Adds a notice of the library to the value of the header DW-Warning. */
void warning_add(char warning[WARNING_BYTES], const char *message);

#endif
