#include "answer.h"

#include <errno.h>
#include <iconv.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

static const char JSON[] = "application/json";

extern const char status_page[]; /* the files of page/, joined by embed.py */

cJSON *json_text(const char *text, size_t size)
{
    iconv_t filter = iconv_open("UTF-8//IGNORE", "UTF-8");
    if ((intptr_t)filter == -1)
        return NULL;
    size_t room = size;
    char *clean = calloc(room + 1, 1), *end = clean;
    if (clean)
        iconv(filter, (char **)&text, &size, &end, &room);
    iconv_close(filter);
    cJSON *json = clean ? cJSON_CreateString(clean) : NULL;
    free(clean);
    return json;
}

static struct answer print_json(unsigned status, cJSON *json)
{
    char *body = cJSON_PrintUnformatted(json);
    cJSON_Delete(json);
    return (struct answer){body ? status : MHD_HTTP_INTERNAL_SERVER_ERROR, JSON, body,
                           body ? strlen(body) : 0};
}

struct answer answer_error(unsigned status, const char *message)
{
    cJSON *object = cJSON_CreateObject();
    if (object)
        cJSON_AddItemToObjectCS(object, "error", json_text(message, strlen(message)));
    return print_json(status, object);
}

struct answer answer_failure(const dw_error *err)
{
    unsigned status = err->code == DW_NOT_FOUND ? MHD_HTTP_NOT_FOUND
                      : err->code == DW_STORE   ? MHD_HTTP_INTERNAL_SERVER_ERROR
                                                : MHD_HTTP_BAD_REQUEST;
    return answer_error(status, err->message);
}

struct answer answer_json(cJSON *json, const dw_error *err)
{
    return json ? print_json(MHD_HTTP_OK, json) : answer_failure(err);
}

struct answer answer_page(unsigned status)
{
    char *body = strdup(status_page);
    if (!body)
        return answer_error(MHD_HTTP_INTERNAL_SERVER_ERROR, "out of memory");
    return (struct answer){status, "text/html; charset=utf-8", body, strlen(body)};
}

/* ---- Rows ---- */

struct body {
    struct answer answer;
    size_t bytes_max;
    bool too_long;
};

static int append(void *context, const char *bytes, size_t size)
{
    struct body *body = context;
    struct answer *answer = &body->answer;
    if ((body->too_long = size > body->bytes_max - answer->size))
        return EFBIG;
    char *grown = realloc(answer->body, answer->size + size + 1);
    if (!grown)
        return ENOMEM;
    memcpy(grown + answer->size, bytes, size);
    answer->body = grown;
    answer->size += size;
    return 0;
}

struct answer answer_rows(dw_rows *rows, dw_format format, size_t bytes_max, dw_error *err)
{
    const char *type = format == DW_FORMAT_CSV   ? "text/csv; charset=utf-8"
                       : format == DW_FORMAT_TSV ? "text/tab-separated-values; charset=utf-8"
                                                 : JSON;
    struct body body = {.answer = {.status = MHD_HTTP_OK, .type = type}, .bytes_max = bytes_max};
    dw_output output = {.format = format, .write = append, .context = &body};
    bool ok = rows && dw_rows_write(rows, &output, err) == DW_OK;
    dw_rows_close(rows);
    if (ok)
        return body.answer;
    free(body.answer.body);
    if (body.too_long)
        fail(err, DW_USAGE, "the answer is over %zu MiB: ask for fewer rows", bytes_max >> 20);
    return answer_failure(err);
}

void warning_add(char warning[WARNING_BYTES], const char *message)
{
    size_t size = strlen(warning);
    snprintf(warning + size, WARNING_BYTES - size, "%s%s", size ? "; " : "", message);
    for (char *c = warning; *c; c++) {
        if ((unsigned char)*c < ' ' || (unsigned char)*c > '~')
            *c = '?';
    }
}
