/* Connections, guards and headers. A client can cost one connection for a bounded time, and never
 * a thread or a read transaction. */
#include "http.h"

#include "api.h"
#include "listen.h"

#include <nettle/memops.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>
#include <uv.h>

enum {
    THREADS_MAX = 8,
    CLIENTS_MAX = 512,
    CLIENT_BYTES = 16 << 10, /* for a request's headers */
    /* From one answer to the next. A timeout for silence alone is beaten by a byte now and then. */
    CLIENT_MS = 15000,
    NOTICE_BYTES = 512,
};

struct client {
    LIST_ENTRY(client) link;
    int fd;
    _Atomic uint64_t answered_ms;
};

struct http {
    struct api api;
    const char *token;
    struct listener listener;
    struct MHD_Daemon *server;
    uv_mutex_t lock; /* of `clients`; a listed client's descriptor is open */
    LIST_HEAD(, client) clients;
};

/* Where the library's notices go while this thread answers a request. */
static _Thread_local char *notice;

bool http_take_notice(const char *message)
{
    if (!notice)
        return false;
    size_t size = strlen(notice);
    snprintf(notice + size, NOTICE_BYTES - size, "%s%s", size ? "; " : "", message);
    for (char *c = notice; *c; c++) {
        if ((unsigned char)*c < ' ' || (unsigned char)*c > '~')
            *c = '?';
    }
    return true;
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
        client->answered_ms = steady_ms();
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
    uint64_t now = steady_ms();
    uv_mutex_lock(&http->lock);
    for (struct client *client = LIST_FIRST(&http->clients); client;
         client = LIST_NEXT(client, link)) {
        if (client->answered_ms + CLIENT_MS < now)
            shutdown(client->fd, SHUT_RDWR);
    }
    uv_mutex_unlock(&http->lock);
}

/* ---- Requests ---- */

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static bool has_token(const struct http *http, struct MHD_Connection *connection)
{
    if (!http->token)
        return true;
    const char *given = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
    size_t size = strlen(http->token);
    return given && strncasecmp(given, "Bearer ", 7) == 0 && strlen(given + 7) == size &&
           memeql_sec(given + 7, http->token, size);
}

static bool is_read(const char *method)
{
    return strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
}

static struct answer answer_request(const struct http *http, struct MHD_Connection *connection,
                                    const char *method, const char *path)
{
    if (!listener_accepts_host(&http->listener, header(connection, MHD_HTTP_HEADER_HOST)))
        return api_error(MHD_HTTP_FORBIDDEN,
                         "the Host header does not name this machine's loopback");
    if (!is_read(method))
        return api_error(MHD_HTTP_METHOD_NOT_ALLOWED, "this server is read-only");
    if (has_token(http, connection))
        return api_answer(&http->api, connection, path);
    /* The page holds no data, and asks for the token. */
    if (strcmp(path, "/") == 0)
        return api_page(MHD_HTTP_UNAUTHORIZED);
    return api_error(MHD_HTTP_UNAUTHORIZED,
                     "send the header `Authorization: Bearer` with DW_TOKEN");
}

static bool add_header(struct MHD_Response *response, bool wanted, const char *name,
                       const char *value)
{
    return !wanted || MHD_add_response_header(response, name, value) == MHD_YES;
}

static enum MHD_Result send_answer(struct MHD_Connection *connection, struct answer answer,
                                   const char *warning)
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
        add_header(response, answer.status == MHD_HTTP_METHOD_NOT_ALLOWED, "Allow", "GET, HEAD") &&
        add_header(
            response, strncmp(answer.type, "text/html", 9) == 0, "Content-Security-Policy",
            "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
            "connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'") &&
        MHD_queue_response(connection, answer.status, response) == MHD_YES;
    MHD_destroy_response(response);
    return ok ? MHD_YES : MHD_NO;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *body, size_t *body_size, void **state)
{
    (void)version, (void)body;
    /* An answer to the first call, which brings only the headers, would close the connection. */
    if ((!*state && is_read(method)) || *body_size > 0) {
        *state = context;
        *body_size = 0;
        return MHD_YES;
    }
    struct client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!client)
        return MHD_NO;
    client->answered_ms = steady_ms();

    char warning[NOTICE_BYTES] = "";
    notice = warning;
    struct answer answer = answer_request(context, connection, method, path);
    notice = NULL;
    return send_answer(connection, answer, warning);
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
    if (!http || uv_mutex_init(&http->lock) != 0) {
        free(http);
        fail_memory(err);
        return NULL;
    }
    http->api = (struct api){store, options->store, monitor};
    http->token = options->token;
    if (!listener_open(&http->listener, options->listen, options->token != NULL, err)) {
        http_stop(http);
        return NULL;
    }
    unsigned cores = uv_available_parallelism();
    unsigned threads = cores < 2 ? 2 : cores > THREADS_MAX ? THREADS_MAX : cores;
    // clang-format off
    http->server = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request, http,
        MHD_OPTION_LISTEN_SOCKET, http->listener.fd,
        MHD_OPTION_THREAD_POOL_SIZE, threads,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)CLIENTS_MAX,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CLIENT_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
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
    if (http->server)
        MHD_stop_daemon(http->server); /* closes the listener */
    uv_mutex_destroy(&http->lock);
    free(http);
}
