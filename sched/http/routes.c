#include "routes.h"

#include <stdlib.h>
#include <string.h>

enum { LIST_LIMIT_DEFAULT = 1000, CALENDAR_DAYS_DEFAULT = 35 };

/* Of /v1/tables/T/WHAT/KEY... */
enum { TABLE_SEGMENT = 2, WHAT_SEGMENT = 3, KEY_SEGMENT = 4 };

struct route {
    const char *name;
    struct answer (*answer)(const struct site *site, struct request *request);
    const char *parameters[4]; /* those that it takes, then NULL */
};

static struct answer answer_array(dw_rows *rows, struct request *request)
{
    return answer_rows(rows, DW_FORMAT_JSON, SIZE_MAX, &request->err);
}

/* ---- /v1/tables/T/... ---- */

struct key {
    const char *columns[PARAMETERS_MAX];
    size_t count;
};

/* A key is in the path, or in parameters: clients take the segments `.` and `..` out of a path. */
static bool take_key(struct request *request, struct key *key)
{
    key->count = 0;
    for (size_t i = 0; i < request->parameter_count; i++) {
        if (strcmp(request->parameters[i].name, "key") == 0)
            key->columns[key->count++] = request->parameters[i].value;
    }
    if (key->count > 0 && request->segment_count > KEY_SEGMENT)
        return fail(&request->err, DW_USAGE, "give the key in the path or as 'key', not both");
    for (size_t i = KEY_SEGMENT; i < request->segment_count; i++)
        key->columns[key->count++] = request->segments[i];
    return true;
}

static struct answer answer_row(const struct site *site, struct request *request)
{
    struct key key;
    dw_rows *rows = NULL;
    dw_when when = {.at = request_value(request, "at")};
    if (take_key(request, &key) && request_day(request, "as_of", &when.as_of))
        dw_get(site->store, request->segments[TABLE_SEGMENT], key.columns, key.count, &when, &rows,
               &request->err);
    return answer_rows(rows, DW_FORMAT_JSONL, SIZE_MAX, &request->err);
}

static struct answer answer_history(const struct site *site, struct request *request)
{
    struct key key;
    dw_rows *rows = NULL;
    if (take_key(request, &key))
        dw_history(site->store, request->segments[TABLE_SEGMENT], key.columns, key.count, &rows,
                   &request->err);
    return answer_array(rows, request);
}

static struct answer answer_periods(const struct site *site, struct request *request)
{
    struct key key;
    dw_rows *rows = NULL;
    if (take_key(request, &key))
        dw_periods(site->store, request->segments[TABLE_SEGMENT], key.columns, key.count, &rows,
                   &request->err);
    return answer_array(rows, request);
}

static bool has_no_key(struct request *request)
{
    return request->segment_count == KEY_SEGMENT ||
           fail(&request->err, DW_NOT_FOUND, "no such path");
}

static struct answer answer_partitions(const struct site *site, struct request *request)
{
    dw_rows *rows = NULL;
    if (has_no_key(request))
        dw_partitions(site->store, request->segments[TABLE_SEGMENT], &rows, &request->err);
    return answer_array(rows, request);
}

static struct answer answer_columns(const struct site *site, struct request *request)
{
    dw_rows *rows = NULL;
    if (has_no_key(request))
        dw_describe(site->store, request->segments[TABLE_SEGMENT], &rows, &request->err);
    return answer_array(rows, request);
}

static const struct route TABLE_ROUTES[] = {
    {"rows", answer_row, {"key", "as_of", "at"}}, {"history", answer_history, {"key"}},
    {"periods", answer_periods, {"key"}},         {"partitions", answer_partitions, {NULL}},
    {"columns", answer_columns, {NULL}},          {NULL},
};

/* ---- /v1/... ---- */

static struct answer answer_status(const struct site *site, struct request *request)
{
    dw_rows *rows;
    dw_tables(site->store, &rows, &request->err);
    return answer_array(rows, request);
}

static struct answer answer_reads(const struct site *site, struct request *request)
{
    dw_rows *rows;
    dw_reads(site->store, &rows, &request->err);
    return answer_array(rows, request);
}

static struct answer answer_runs(const struct site *site, struct request *request)
{
    dw_rows *rows = NULL;
    size_t limit = LIST_LIMIT_DEFAULT;
    if (request_count(request, "limit", &limit))
        dw_runs(site->store, limit, &rows, &request->err);
    return answer_array(rows, request);
}

static struct answer answer_rejects(const struct site *site, struct request *request)
{
    dw_rows *rows = NULL;
    dw_rejects_request asked = {.size = sizeof asked,
                                .limit = LIST_LIMIT_DEFAULT,
                                .times = request_value(request, "times") != NULL};
    if (request_count(request, "limit", &asked.limit))
        dw_rejects_with(site->store, &asked, &rows, &request->err);
    return answer_array(rows, request);
}

static struct answer answer_calendar(const struct site *site, struct request *request)
{
    dw_rows *rows = NULL;
    dw_day through = DW_DAY_NONE;
    size_t days = CALENDAR_DAYS_DEFAULT;
    if (request_day(request, "through", &through) && request_count(request, "days", &days))
        dw_calendar(site->store, through, days, &rows, &request->err);
    return answer_array(rows, request);
}

static const struct route STORE_ROUTES[] = {
    {"status", answer_status, {NULL}},
    {"reads", answer_reads, {NULL}},
    {"runs", answer_runs, {"limit"}},
    {"rejects", answer_rejects, {"limit", "times"}},
    {"calendar", answer_calendar, {"through", "days"}},
    {"daemon", answer_daemon, {NULL}},
    {"inputs", answer_inputs, {NULL}},
    {NULL},
};

/* ---- Text ---- */

static struct answer answer_text(const struct site *site,
                                 bool (*print)(const struct site *, FILE *, dw_error *),
                                 const char *type)
{
    struct answer answer = {.status = MHD_HTTP_OK, .type = type};
    dw_error err;
    FILE *out = open_memstream(&answer.body, &answer.size);
    if (!out)
        return answer_error(MHD_HTTP_INTERNAL_SERVER_ERROR, "out of memory");
    bool ok = print(site, out, &err) && (!ferror(out) || fail_memory(&err));
    if ((fclose(out) == 0 || fail_memory(&err)) && ok)
        return answer;
    free(answer.body);
    return answer_failure(&err);
}

static struct answer answer_health(const struct site *site)
{
    struct answer answer = answer_text(site, print_troubles, "text/plain; charset=utf-8");
    if (answer.size > 0 || answer.status != MHD_HTTP_OK) {
        answer.status = MHD_HTTP_SERVICE_UNAVAILABLE;
    } else {
        free(answer.body);
        answer.body = strdup("ok\n");
        answer.size = answer.body ? strlen(answer.body) : 0;
    }
    return answer;
}

/* ---- Choosing ---- */

static struct answer answer_one_of(const struct route *routes, const char *name,
                                   const struct site *site, struct request *request,
                                   const char *otherwise)
{
    for (const struct route *known = routes; known->name; known++) {
        if (strcmp(known->name, name) != 0)
            continue;
        if (request_has_only(request, known->parameters) && request_has_no_repeats(request, "key"))
            return known->answer(site, request);
        return answer_failure(&request->err);
    }
    return answer_error(MHD_HTTP_NOT_FOUND, otherwise);
}

struct answer route(const struct site *site, struct MHD_Connection *connection, const char *path)
{
    if (strcmp(path, "/") == 0)
        return answer_page(MHD_HTTP_OK);
    if (strcmp(path, "/healthz") == 0)
        return answer_health(site);
    if (strcmp(path, "/metrics") == 0)
        return answer_text(site, print_metrics, "text/plain; version=0.0.4; charset=utf-8");

    struct request request = {0};
    if (!request_decode(&request, connection, path))
        return answer_failure(&request.err);
    const char *const *segments = request.segments;
    bool in_v1 = request.segment_count >= 2 && strcmp(segments[0], "v1") == 0;
    if (in_v1 && request.segment_count == 2)
        return answer_one_of(STORE_ROUTES, segments[1], site, &request, "no such path");
    if (in_v1 && request.segment_count >= KEY_SEGMENT && strcmp(segments[1], "tables") == 0)
        return answer_one_of(
            TABLE_ROUTES, segments[WHAT_SEGMENT], site, &request,
            "a table has rows/KEY, history/KEY, periods/KEY, partitions and columns");
    return answer_error(MHD_HTTP_NOT_FOUND, "no such path");
}
