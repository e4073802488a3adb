/* Connections, guards and headers. A client can cost one connection for a bounded time, and never
 * a thread or a read transaction but while its SQL statement runs (query.c). */
#include "http.h"

#include "listen.h"
#include "query.h"
#include "routes.h"

#include <nettle/memops.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    THREADS_MAX = 8,
    CLIENTS_MAX = 512,
    CLIENT_BYTES = 16 << 10, /* for a request's headers */
    /* From one answer to the next. A timeout for silence alone is beaten by a byte now and then. */
    CLIENT_MS = 15000,
    AUTHORITY_BYTES = 300,
};

struct client {
    LIST_ENTRY(client) link;
    int fd;
    _Atomic uint64_t deadline_ms; /* for its next request */
};

struct http {
    struct site site;
    struct queries queries;
    struct listener listener;
    struct MHD_Daemon *server;
    uv_mutex_t lock; /* of `clients`; a listed client's descriptor is open */
    LIST_HEAD(, client) clients;
};

/* Where the library's notices go while this thread answers a request. */
static _Thread_local char *notice;

bool http_take_notice(const char *message)
{
    if (notice)
        warning_add(notice, message);
    return notice != NULL;
}

/* ---- Clients ---- */

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
                          enum MHD_ConnectionNotificationCode event)
{
    struct http *http = context;
    struct client *client = *slot;
    uv_mutex_lock(&http->lock);
    if (event == MHD_CONNECTION_NOTIFY_STARTED && (*slot = client = malloc(sizeof *client))) {
        client->fd =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        client->deadline_ms = steady_ms() + CLIENT_MS;
        LIST_INSERT_HEAD(&http->clients, client, link);
    } else if (event == MHD_CONNECTION_NOTIFY_CLOSED && client) {
        LIST_REMOVE(client, link);
        free(client);
    }
    uv_mutex_unlock(&http->lock);
}

void http_sweep(struct http *http)
{
    if (!http)
        return;
    queries_sweep(&http->queries);
    uint64_t now = steady_ms();
    uv_mutex_lock(&http->lock);
    for (struct client *client = LIST_FIRST(&http->clients); client;
         client = LIST_NEXT(client, link)) {
        if (client->deadline_ms < now)
            shutdown(client->fd, SHUT_RDWR);
    }
    uv_mutex_unlock(&http->lock);
}

/* ---- Guards ---- */

static const char QUERY_PATH[] = "/v1/query";

/* What a request asks for. */
struct target {
    const char *method;
    const char *host; /* NULL if it names none */
    const char *path;
    char authority[AUTHORITY_BYTES];
};

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* What follows http:// or https://, or NULL. */
static const char *after_scheme(const char *url)
{
    if (strncasecmp(url, "http://", 7) == 0)
        return url + 7;
    return strncasecmp(url, "https://", 8) == 0 ? url + 8 : NULL;
}

/* A proxy may send a whole URL in place of the path. Its host then counts, and not the header. */
static void read_target(struct target *target, struct MHD_Connection *connection,
                        const char *method, const char *url)
{
    *target = (struct target){
        .method = method, .host = header(connection, MHD_HTTP_HEADER_HOST), .path = url};
    const char *authority = after_scheme(url);
    if (!authority)
        return;
    size_t size = strcspn(authority, "/");
    snprintf(target->authority, sizeof target->authority, "%.*s", (int)size, authority);
    target->host = target->authority;
    target->path = authority[size] ? authority + size : "/";
}

static bool has_token(const struct http *http, struct MHD_Connection *connection)
{
    const char *token = http->site.options->token;
    if (!token)
        return true;
    const char *given = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
    size_t size = strlen(token);
    return given && strncasecmp(given, "Bearer ", 7) == 0 && strlen(given + 7) == size &&
           memeql_sec(given + 7, token, size);
}

/* Any web page can make a browser POST here. The browser says where that page is from: in
 * Sec-Fetch-Site, which stays true behind a proxy that changes Host, or else in Origin. */
static bool is_from_another_site(struct MHD_Connection *connection, const struct target *target)
{
    const char *relation = header(connection, "Sec-Fetch-Site");
    const char *origin = header(connection, MHD_HTTP_HEADER_ORIGIN);
    if (!origin || (relation && strcmp(relation, "same-origin") == 0))
        return false;
    const char *authority = after_scheme(origin);
    return !authority || !target->host || strcasecmp(authority, target->host) != 0;
}

static bool is_read(const struct target *target)
{
    return strcmp(target->method, MHD_HTTP_METHOD_GET) == 0 ||
           strcmp(target->method, MHD_HTTP_METHOD_HEAD) == 0;
}

static bool is_query(const struct target *target)
{
    return strcmp(target->path, QUERY_PATH) == 0;
}

/* The answer to a request that is not served; else its status is 0. */
static struct answer refusal(const struct http *http, struct MHD_Connection *connection,
                             const struct target *target)
{
    if (!listener_accepts_host(&http->listener, target->host))
        return answer_error(MHD_HTTP_FORBIDDEN,
                            "the Host header does not name this machine's loopback");
    if (is_query(target) && strcmp(target->method, MHD_HTTP_METHOD_POST) != 0)
        return answer_error(MHD_HTTP_METHOD_NOT_ALLOWED,
                            "send the statement as the body of a POST");
    if (!is_query(target) && !is_read(target))
        return answer_error(MHD_HTTP_METHOD_NOT_ALLOWED, "this server is read-only");
    if (!has_token(http, connection)) {
        if (strcmp(target->path, "/") == 0) /* the page holds no data, and asks for the token */
            return answer_page(MHD_HTTP_UNAUTHORIZED);
        return answer_error(MHD_HTTP_UNAUTHORIZED,
                            "send the header `Authorization: Bearer` with DW_TOKEN");
    }
    if (is_query(target) && !http->site.options->sql)
        return answer_error(MHD_HTTP_FORBIDDEN, "SQL is off; `dwctl serve --sql` turns it on");
    if (is_query(target) && is_from_another_site(connection, target))
        return answer_error(MHD_HTTP_FORBIDDEN,
                            "a page from another Origin may not send statements");
    return (struct answer){0};
}

/* ---- Requests ---- */

static bool add_header(struct MHD_Response *response, bool wanted, const char *name,
                       const char *value)
{
    return !wanted || MHD_add_response_header(response, name, value) == MHD_YES;
}

static enum MHD_Result send_answer(struct MHD_Connection *connection, const struct target *target,
                                   struct answer answer, const char *warning)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(answer.size, answer.body, MHD_RESPMEM_MUST_FREE);
    if (!response) {
        free(answer.body);
        return MHD_NO;
    }
    bool ok =
        add_header(response, true, "Content-Type", answer.type) &&
        add_header(response, true, "X-Content-Type-Options", "nosniff") &&
        add_header(response, true, "Cache-Control", "no-store") &&
        add_header(response, *warning, "DW-Warning", warning) &&
        add_header(response, answer.status == MHD_HTTP_UNAUTHORIZED, "WWW-Authenticate",
                   "Bearer") &&
        add_header(response, answer.status == MHD_HTTP_METHOD_NOT_ALLOWED, "Allow",
                   is_query(target) ? "POST" : "GET, HEAD") &&
        add_header(
            response, strncmp(answer.type, "text/html", 9) == 0, "Content-Security-Policy",
            "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
            "connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'") &&
        MHD_queue_response(connection, answer.status, response) == MHD_YES;
    MHD_destroy_response(response);
    return ok ? MHD_YES : MHD_NO;
}

static struct client *client_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static enum MHD_Result finish_read(const struct http *http, struct MHD_Connection *connection,
                                   const struct target *target)
{
    char warning[WARNING_BYTES] = "";
    struct answer answer = refusal(http, connection, target);
    notice = warning;
    if (answer.status == 0)
        answer = route(&http->site, connection, target->path);
    notice = NULL;
    return send_answer(connection, target, answer, warning);
}

static enum MHD_Result finish_query(struct query *query, struct MHD_Connection *connection,
                                    const struct target *target)
{
    struct answer answer;
    const char *warning;
    if (query_answer(query, &answer, &warning))
        return send_answer(connection, target, answer, warning);
    client_of(connection)->deadline_ms = UINT64_MAX; /* the statement has its own */
    return MHD_YES;
}

/* Called with a request's headers, then with each piece of its body, then once more; and again
 * when a statement has ended. `*state` is NULL at first, then `http` for a read, or the query. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, void **state)
{
    (void)version;
    struct http *http = context;
    struct target target;
    read_target(&target, connection, method, url);
    if (!client_of(connection))
        return MHD_NO;
    if (!*state) {
        /* An answer to the first call closes the connection, and spares us the body. */
        struct answer answer =
            is_read(&target) ? (struct answer){0} : refusal(http, connection, &target);
        if (answer.status != 0)
            return send_answer(connection, &target, answer, "");
        *state = is_read(&target) ? context : query_new(&http->queries, connection);
        return *state ? MHD_YES : MHD_NO;
    }
    if (*body_size > 0) {
        if (*state != http)
            query_append(*state, body, *body_size);
        *body_size = 0;
        return MHD_YES;
    }
    client_of(connection)->deadline_ms = steady_ms() + CLIENT_MS;
    return *state == http ? finish_read(http, connection, &target)
                          : finish_query(*state, connection, &target);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why)
{
    (void)connection, (void)why;
    if (*state && *state != context)
        query_free(*state);
    *state = NULL;
}

static size_t leave_encoded(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context, (void)connection;
    return strlen(text);
}

struct http *http_start(const struct options *options, dw_store *store, struct monitor *monitor,
                        dw_error *err)
{
    struct http *http = calloc(1, sizeof *http);
    if (!http || uv_mutex_init(&http->lock) != 0 || !queries_init(&http->queries, options)) {
        free(http);
        fail_memory(err);
        return NULL;
    }
    http->site = (struct site){options, store, monitor};
    if (!listener_open(&http->listener, options->listen, options->token != NULL, err)) {
        http_stop(http);
        return NULL;
    }
    unsigned cores = uv_available_parallelism();
    unsigned threads = cores < 2 ? 2 : cores > THREADS_MAX ? THREADS_MAX : cores;
    // clang-format off
    http->server = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, http,
        MHD_OPTION_LISTEN_SOCKET, http->listener.fd,
        MHD_OPTION_THREAD_POOL_SIZE, threads,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)CLIENTS_MAX,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CLIENT_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, http,
        MHD_OPTION_UNESCAPE_CALLBACK, leave_encoded, NULL,
        MHD_OPTION_END);
    // clang-format on
    if (http->server)
        return http;
    fail(err, DW_STORE, "cannot start the HTTP server");
    http_stop(http);
    return NULL;
}

void http_stop(struct http *http)
{
    if (!http)
        return;
    queries_stop(&http->queries);
    if (http->server)
        MHD_stop_daemon(http->server); /* closes the listener */
    queries_destroy(&http->queries);
    uv_mutex_destroy(&http->lock);
    free(http);
}
