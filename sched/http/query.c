/* Each statement has a handle of its own, since dw_cancel stops all the work of a handle. It is
 * opened anew, because a clone would have the mask key.
 *
 * 1. A query is in `running` exactly while its connection is suspended. Its handle and its socket
 *    are open for that long, so whoever holds the lock may cancel the one and poll the other.
 * 2. Only its own thread touches the rest of a running query.
 * 3. The handle has no mask key, so no statement can test guesses against the daemon's secret.
 */
#include "query.h"

#include "request.h"

#include <assert.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    RUNNING_MAX = 4,
    RUN_SECONDS_MAX = 30,
    STATEMENT_BYTES_MAX = 1 << 20,
    ANSWER_BYTES_MAX = 64 << 20,
};

struct query {
    LIST_ENTRY(query) link;
    struct queries *queries;
    struct MHD_Connection *connection;
    int fd;
    char *sql;
    size_t size;
    struct request request; /* its `err` is the first failure */
    dw_format format;
    dw_day as_of;

    dw_store *store;
    uv_thread_t thread;
    bool started;
    uint64_t deadline_ms;
    struct answer answer;
    char warning[WARNING_BYTES];
};

/* ---- The request ---- */

struct query *query_new(struct queries *queries, struct MHD_Connection *connection)
{
    struct query *query = calloc(1, sizeof *query);
    if (query) {
        query->queries = queries;
        query->connection = connection;
        query->fd =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    }
    return query;
}

void query_free(struct query *query)
{
    if (query->started)
        uv_thread_join(&query->thread);
    dw_close(query->store);
    free(query->answer.body);
    free(query->sql);
    free(query);
}

void query_append(struct query *query, const char *bytes, size_t size)
{
    dw_error *err = &query->request.err;
    char *sql = NULL;
    if (err->code != DW_OK)
        return;
    if (size > STATEMENT_BYTES_MAX - query->size)
        fail(err, DW_USAGE, "the statement is over %d MiB", STATEMENT_BYTES_MAX >> 20);
    else if (memchr(bytes, '\0', size))
        fail(err, DW_USAGE, "the statement holds a NUL byte; send it as UTF-8");
    else if (!(sql = realloc(query->sql, query->size + size + 1)))
        fail_memory(err);
    if (!sql)
        return;
    memcpy(sql + query->size, bytes, size);
    query->sql = sql;
    query->size += size;
    sql[query->size] = '\0';
}

static bool take_format(struct query *query)
{
    static const struct {
        const char *name;
        dw_format format;
    } FORMATS[] = {{"json", DW_FORMAT_JSON},
                   {"jsonl", DW_FORMAT_JSONL},
                   {"csv", DW_FORMAT_CSV},
                   {"tsv", DW_FORMAT_TSV}};
    const char *name = request_value(&query->request, "format");
    for (size_t i = 0; i < sizeof FORMATS / sizeof *FORMATS; i++) {
        query->format = FORMATS[i].format;
        if (!name || strcmp(name, FORMATS[i].name) == 0)
            return true;
    }
    return fail(&query->request.err, DW_USAGE, "format: '%s' is not json, jsonl, csv or tsv", name);
}

static void on_notice(void *context, const char *message)
{
    struct query *query = context;
    warning_add(query->warning, message);
}

static bool prepare(struct query *query)
{
    struct request *request = &query->request;
    if (request->err.code != DW_OK || !request_decode(request, query->connection, "") ||
        !request_has_no_repeats(request, NULL) || !take_format(query) ||
        !request_day(request, "as_of", &query->as_of))
        return false;
    if (request_value(request, "day"))
        return fail(&request->err, DW_USAGE, "'day' is reserved: 'as_of' sets :day");
    if (!query->sql)
        return fail(&request->err, DW_USAGE, "send the statement as the request's body");
    dw_options options = {.notice = on_notice, .context = query}; /* invariant 3 */
    return dw_open(query->queries->options->store, &options, &query->store, &request->err) == DW_OK;
}

/* ---- The statement's thread ---- */

static size_t bind_parameters(const struct request *request, dw_parameter *bound)
{
    size_t count = 0;
    for (size_t i = 0; i < request->parameter_count; i++) {
        const struct parameter *given = &request->parameters[i];
        if (strcmp(given->name, "as_of") != 0 && strcmp(given->name, "format") != 0)
            bound[count++] = (dw_parameter){
                given->name, {.type = DW_TEXT, .text = given->value, .size = strlen(given->value)}};
    }
    return count;
}

static struct answer execute(struct query *query)
{
    dw_error *err = &query->request.err;
    dw_parameter parameters[PARAMETERS_MAX];
    dw_query_request request = {.size = sizeof request,
                                .sql = query->sql,
                                .parameters = parameters,
                                .parameter_count = bind_parameters(&query->request, parameters),
                                .as_of = query->as_of,
                                .refuse_mask = true};
    dw_rows *rows;
    dw_query_with(query->store, &request, &rows, err);
    struct answer answer = answer_rows(rows, query->format, ANSWER_BYTES_MAX, err);
    if (answer.status == MHD_HTTP_OK || dw_error_cause(err) != DW_CAUSE_CANCELLED)
        return answer;
    free(answer.body);
    if (steady_ms() >= query->deadline_ms)
        fail(err, DW_STORE, "the statement was stopped after %d seconds", RUN_SECONDS_MAX);
    return answer_error(MHD_HTTP_SERVICE_UNAVAILABLE, err->message);
}

/* Called with the lock held. */
static void end_running(struct query *query)
{
    assert(query->queries->count > 0);
    LIST_REMOVE(query, link);
    query->queries->count--;
    MHD_resume_connection(query->connection);
    uv_cond_broadcast(&query->queries->ended);
}

static void run(void *argument)
{
    struct query *query = argument;
    query->answer = execute(query);
    uv_mutex_lock(&query->queries->lock);
    end_running(query);
    uv_mutex_unlock(&query->queries->lock);
}

/* The thread cannot resume the connection before it is suspended, since that takes the lock. */
static bool start(struct query *query)
{
    struct queries *queries = query->queries;
    dw_error *err = &query->request.err;
    query->deadline_ms = steady_ms() + (uint64_t)RUN_SECONDS_MAX * 1000;
    uv_mutex_lock(&queries->lock);
    if (queries->stopping)
        fail(err, DW_STORE, "the daemon is stopping");
    else if (queries->count == RUNNING_MAX)
        fail(err, DW_STORE, "%d statements are running; try again later", RUNNING_MAX);
    else
        query->started = start_thread(&query->thread, run, query, err);
    if (query->started) {
        MHD_suspend_connection(query->connection);
        LIST_INSERT_HEAD(&queries->running, query, link);
        queries->count++;
    }
    uv_mutex_unlock(&queries->lock);
    return query->started;
}

bool query_answer(struct query *query, struct answer *answer, const char **warning)
{
    *warning = query->warning;
    if (query->started) {
        uv_thread_join(&query->thread);
        query->started = false;
        *answer = query->answer;
        query->answer.body = NULL;
    } else if (!prepare(query)) {
        *answer = answer_failure(&query->request.err);
    } else if (!start(query)) {
        *answer = answer_error(MHD_HTTP_SERVICE_UNAVAILABLE, query->request.err.message);
    }
    return !query->started;
}

/* ---- All that run ---- */

bool queries_init(struct queries *queries, const struct options *options)
{
    *queries = (struct queries){.options = options};
    return uv_mutex_init(&queries->lock) == 0 && uv_cond_init(&queries->ended) == 0;
}

void queries_destroy(struct queries *queries)
{
    assert(queries->count == 0);
    uv_cond_destroy(&queries->ended);
    uv_mutex_destroy(&queries->lock);
}

/* libmicrohttpd does not watch a suspended connection. */
static bool client_has_left(const struct query *query)
{
    struct pollfd socket = {.fd = query->fd, .events = POLLRDHUP};
    return poll(&socket, 1, 0) > 0;
}

void queries_sweep(struct queries *queries)
{
    uv_mutex_lock(&queries->lock);
    for (struct query *query = LIST_FIRST(&queries->running); query;
         query = LIST_NEXT(query, link)) {
        if (queries->stopping || steady_ms() >= query->deadline_ms || client_has_left(query))
            dw_cancel(query->store);
    }
    uv_mutex_unlock(&queries->lock);
}

void queries_stop(struct queries *queries)
{
    uv_mutex_lock(&queries->lock);
    queries->stopping = true;
    uv_mutex_unlock(&queries->lock);
    queries_sweep(queries);
    uv_mutex_lock(&queries->lock);
    while (queries->count > 0)
        uv_cond_wait(&queries->ended, &queries->lock);
    uv_mutex_unlock(&queries->lock);
}
