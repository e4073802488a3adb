#include "api.h"

#include <cjson/cJSON.h>
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

enum {
    URL_BYTES_MAX = 4096,
    SEGMENTS_MAX = DW_KEY_COLUMNS_MAX + 4, /* after v1, tables, T, rows */
    LIST_LIMIT_DEFAULT = 1000,
};

static const char JSON[] = "application/json";
static const char TEXT[] = "text/plain; charset=utf-8";

extern const char status_page[]; /* page.html, by embed.py */

/* A request, decoded. Every string lies in `text`. */
struct request {
    const char *segments[SEGMENTS_MAX];
    size_t count;
    const char *as_of, *at, *limit;
    const char *allowed[2]; /* the parameters that the path takes */
    dw_error err;
    size_t used;
    char text[URL_BYTES_MAX];
};

/* A message may quote a request's bytes, and JSON must be UTF-8. */
static void keep_utf8(const char *message, char *text, size_t room)
{
    iconv_t filter = iconv_open("UTF-8//IGNORE", "UTF-8");
    if ((intptr_t)filter == -1)
        return;
    size_t size = strlen(message);
    iconv(filter, (char **)&message, &size, &text, &room);
    iconv_close(filter);
}

struct answer api_error(unsigned status, const char *message)
{
    char text[sizeof(dw_error)] = "";
    keep_utf8(message, text, sizeof text - 1);
    cJSON *object = cJSON_CreateObject();
    char *body =
        cJSON_AddStringToObject(object, "error", text) ? cJSON_PrintUnformatted(object) : NULL;
    cJSON_Delete(object);
    return (struct answer){status, JSON, body, body ? strlen(body) : 0};
}

struct answer api_page(unsigned status)
{
    char *body = strdup(status_page);
    if (!body)
        return api_error(MHD_HTTP_INTERNAL_SERVER_ERROR, "out of memory");
    return (struct answer){status, "text/html; charset=utf-8", body, strlen(body)};
}

static struct answer answer_of_error(const dw_error *err)
{
    if (err->code == DW_NOT_FOUND)
        return api_error(MHD_HTTP_NOT_FOUND, err->message);
    return api_error(err->code == DW_STORE ? MHD_HTTP_INTERNAL_SERVER_ERROR : MHD_HTTP_BAD_REQUEST,
                     err->message);
}

/* ---- Decoding: after the split, so that a key may hold a slash ---- */

static const char *decode(struct request *request, const char *text, size_t size)
{
    if (size >= sizeof request->text - request->used) {
        fail(&request->err, DW_USAGE, "the address is longer than %d bytes", URL_BYTES_MAX);
        return NULL;
    }
    char *copy = memcpy(request->text + request->used, text, size);
    copy[size] = '\0';
    request->used += size + 1;
    size = MHD_http_unescape(copy);
    if (size == strlen(copy))
        return copy;
    fail(&request->err, DW_USAGE, "the address holds %%00");
    return NULL;
}

static bool split_path(struct request *request, const char *path)
{
    for (size_t size; *path == '/'; path += size) {
        size = strcspn(++path, "/");
        if (request->count == SEGMENTS_MAX)
            return fail(&request->err, DW_USAGE, "a key has at most %d columns",
                        DW_KEY_COLUMNS_MAX);
        if (!(request->segments[request->count++] = decode(request, path, size)))
            return false;
    }
    return true;
}

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      const char *value)
{
    (void)kind;
    struct request *request = context;
    bool allowed = false;
    for (size_t i = 0; i < 2; i++)
        allowed |= request->allowed[i] && strcmp(name, request->allowed[i]) == 0;
    const char **slot = strcmp(name, "as_of") == 0 ? &request->as_of
                        : strcmp(name, "at") == 0  ? &request->at
                                                   : &request->limit;
    if (!allowed)
        fail(&request->err, DW_USAGE, "unknown parameter '%s'", name);
    else if (*slot)
        fail(&request->err, DW_USAGE, "'%s' is given twice", name);
    else
        *slot = decode(request, value ? value : "", value ? strlen(value) : 0);
    return request->err.code == DW_OK ? MHD_YES : MHD_NO;
}

/* A misspelt `as_of` must not quietly give the current row. */
static bool take_parameters(struct request *request, struct MHD_Connection *connection,
                            const char *one, const char *other)
{
    request->allowed[0] = one;
    request->allowed[1] = other;
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, take_parameter, request);
    return request->err.code == DW_OK;
}

/* ---- Rows ---- */

static int append(void *context, const char *bytes, size_t size)
{
    struct answer *answer = context;
    char *body = realloc(answer->body, answer->size + size + 1);
    if (!body)
        return ENOMEM;
    memcpy(body + answer->size, bytes, size);
    answer->body = body;
    answer->size += size;
    return 0;
}

/* The whole body is made first, so that a slow client never pins a commit. NULL rows stand for the
 * failure in `err`. */
static struct answer answer_of_rows(dw_rows *rows, dw_format format, dw_error *err)
{
    struct answer answer = {.status = MHD_HTTP_OK, .type = JSON};
    dw_output output = {.format = format, .write = append, .context = &answer};
    bool ok = rows && dw_rows_write(rows, &output, err) == DW_OK;
    dw_rows_close(rows);
    if (ok)
        return answer;
    free(answer.body);
    return answer_of_error(err);
}

static bool is(const struct request *request, size_t segment, const char *word)
{
    return segment < request->count && strcmp(request->segments[segment], word) == 0;
}

static bool parse_limit(struct request *request, size_t *limit)
{
    const char *text = request->limit;
    if (text && (!*text || strlen(text) > 9 || text[strspn(text, "0123456789")]))
        return fail(&request->err, DW_USAGE, "limit: '%s' is not a count", text);
    *limit = text ? strtoul(text, NULL, 10) : LIST_LIMIT_DEFAULT;
    return true;
}

static struct answer answer_table(const struct api *api, struct MHD_Connection *connection,
                                  struct request *request)
{
    const char *table = request->segments[2];
    const char *const *key = request->segments + 4;
    size_t count = request->count - 4;
    dw_error *err = &request->err;
    dw_rows *rows = NULL;
    if (is(request, 3, "rows")) {
        dw_when when = {0};
        if (take_parameters(request, connection, "as_of", "at") &&
            (!request->as_of || dw_day_parse(request->as_of, &when.as_of, err) == DW_OK)) {
            when.at = request->at;
            dw_get(api->store, table, key, count, &when, &rows, err);
        }
        return answer_of_rows(rows, DW_FORMAT_JSONL, err);
    }
    if (is(request, 3, "history")) {
        if (take_parameters(request, connection, NULL, NULL))
            dw_history(api->store, table, key, count, &rows, err);
    } else if (is(request, 3, "partitions") && count == 0) {
        if (take_parameters(request, connection, NULL, NULL))
            dw_partitions(api->store, table, &rows, err);
    } else {
        fail(err, DW_NOT_FOUND, "a table has rows/KEY, history/KEY and partitions");
    }
    return answer_of_rows(rows, DW_FORMAT_JSON, err);
}

static struct answer answer_list(const struct api *api, struct MHD_Connection *connection,
                                 struct request *request)
{
    dw_error *err = &request->err;
    dw_rows *rows = NULL;
    size_t limit = 0;
    if (is(request, 1, "status")) {
        if (take_parameters(request, connection, NULL, NULL))
            dw_tables(api->store, &rows, err);
    } else if (is(request, 1, "runs") || is(request, 1, "rejects")) {
        if (take_parameters(request, connection, "limit", NULL) && parse_limit(request, &limit))
            (is(request, 1, "runs") ? dw_runs : dw_rejects)(api->store, limit, &rows, err);
    } else {
        fail(err, DW_NOT_FOUND, "no such path");
    }
    return answer_of_rows(rows, DW_FORMAT_JSON, err);
}

/* ---- Text ---- */

static bool print_troubles(const struct api *api, FILE *out, dw_error *err)
{
    dw_rows *rows;
    dw_status status = dw_check(api->store, 0, &rows, err);
    while (status == DW_OK && (status = dw_rows_next(rows, err)) == DW_OK) {
        const dw_value *trouble = dw_rows_value(rows, 0);
        fprintf(out, "%.*s\n", (int)trouble->size, trouble->text);
    }
    dw_rows_close(rows);
    if (status != DW_DONE)
        fprintf(out, "%s\n", err->message);
    monitor_print_unstored(api->monitor, out);
    return true;
}

static struct answer answer_text(const struct api *api,
                                 bool (*print)(const struct api *, FILE *, dw_error *),
                                 const char *type)
{
    struct answer answer = {.status = MHD_HTTP_OK, .type = type};
    dw_error err;
    FILE *out = open_memstream(&answer.body, &answer.size);
    if (!out)
        return api_error(MHD_HTTP_INTERNAL_SERVER_ERROR, "out of memory");
    bool ok = print(api, out, &err) && (!ferror(out) || fail_memory(&err));
    if ((fclose(out) == 0 || fail_memory(&err)) && ok)
        return answer;
    free(answer.body);
    return answer_of_error(&err);
}

static struct answer answer_health(const struct api *api)
{
    struct answer answer = answer_text(api, print_troubles, TEXT);
    if (answer.size > 0 || answer.status != MHD_HTTP_OK)
        answer.status = MHD_HTTP_SERVICE_UNAVAILABLE;
    else
        append(&answer, "ok\n", 3);
    return answer;
}

struct answer api_answer(const struct api *api, struct MHD_Connection *connection, const char *path)
{
    if (strcmp(path, "/") == 0)
        return api_page(MHD_HTTP_OK);
    if (strcmp(path, "/healthz") == 0)
        return answer_health(api);
    if (strcmp(path, "/metrics") == 0)
        return answer_text(api, metrics_print, "text/plain; version=0.0.4; charset=utf-8");

    struct request request = {0};
    if (!split_path(&request, path))
        return answer_of_error(&request.err);
    if (is(&request, 0, "v1") && is(&request, 1, "tables") && request.count >= 4)
        return answer_table(api, connection, &request);
    if (is(&request, 0, "v1") && request.count == 2)
        return answer_list(api, connection, &request);
    return api_error(MHD_HTTP_NOT_FOUND, "no such path");
}
