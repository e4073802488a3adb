/* Connecting, TLS, and running statements. */
#include "input/mysql/server.h"

#include <errmsg.h>
#include <errno.h>
#include <fcntl.h>
#include <mysqld_error.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CONNECT_SECONDS = 10, ANSWER_SECONDS = 60, SNAPSHOT_ANSWER_SECONDS = 600 };

/* Whatever the server's defaults, a session speaks UTF-8 and UTC, gives every row as it is stored,
 * and waits for us as long as it can, since a load may hold us up. */
static const char SESSION[] =
    "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', sql_quote_show_create = 1, "
    "sql_select_limit = 18446744073709551615, sql_big_selects = 1, autocommit = 1, "
    "lock_wait_timeout = 50, net_write_timeout = 2147483, wait_timeout = 2147483"
    "/*M! , max_statement_time = 0, idle_transaction_timeout = 0, "
    "idle_readonly_transaction_timeout = 0 */ /*!50708 , max_execution_time = 0 */";

bool fail_server(struct server *self, enum role role, dw_error *err)
{
    self->error = mysql_errno(self->connections[role]);
    if (self->error == ER_ACCESS_DENIED_ERROR)
        return fail(err, DW_STORE,
                    "%s:%u: the login is denied; the password comes from DW_PASSWORD, or the "
                    "upstream's \"password_env\": %s",
                    self->url.host, self->url.port, mysql_error(self->connections[role]));
    return fail(err, DW_STORE, "%s:%u: %s", self->url.host, self->url.port,
                self->error ? mysql_error(self->connections[role]) : "the server ended the stream");
}

static void set_tls(MYSQL *mysql, const struct url *url, bool verify_identity)
{
    my_bool yes = true, verify = verify_identity;
    mysql_optionsv(mysql, MYSQL_OPT_SSL_ENFORCE, &yes);
    mysql_optionsv(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verify);
    mysql_optionsv(mysql, MYSQL_OPT_SSL_CA, url->ca);
    mysql_optionsv(mysql, MYSQL_OPT_SSL_CERT, url->certificate);
    mysql_optionsv(mysql, MYSQL_OPT_SSL_KEY, url->key);
}

/* Leaves a handle in `connections` even if it fails, unless memory has run out. */
static bool log_in(struct server *self, enum role role, bool verify_identity)
{
    const struct url *url = &self->url;
    server_disconnect(self, role);
    MYSQL *mysql = self->connections[role] = mysql_init(NULL);
    if (!mysql)
        return false;
    unsigned tcp = MYSQL_PROTOCOL_TCP, no = 0, connect_seconds = CONNECT_SECONDS;
    unsigned answer_seconds = role == ROLE_SNAPSHOT ? SNAPSHOT_ANSWER_SECONDS : ANSWER_SECONDS;
    mysql_optionsv(mysql, MYSQL_OPT_PROTOCOL, &tcp);
    mysql_optionsv(mysql, MYSQL_OPT_LOCAL_INFILE, &no);
    mysql_optionsv(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &connect_seconds);
    mysql_optionsv(mysql, MYSQL_OPT_READ_TIMEOUT, &answer_seconds);
    mysql_optionsv(mysql, MYSQL_OPT_WRITE_TIMEOUT, &answer_seconds);
    mysql_optionsv(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_optionsv(mysql, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "dwctl");
    if (url->tls < TLS_VERIFY_CA) /* no plugin that hands over the password itself */
        mysql_optionsv(
            mysql, MARIADB_OPT_RESTRICTED_AUTH,
            "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519");
    if (!self->setup->password)
        mysql_optionsv(mysql, MYSQL_READ_DEFAULT_GROUP, "dwctl");
    if (url->tls != TLS_DISABLED)
        set_tls(mysql, url, verify_identity);
    return mysql_real_connect(mysql, url->host, url->user, self->setup->password, NULL, url->port,
                              NULL, CLIENT_REMEMBER_OPTIONS);
}

static bool fail_without_tls(const struct server *self, dw_error *err)
{
    return fail(err, DW_STORE,
                "%s:%u does not offer TLS; to connect in clear text, add ssl-mode=disabled to the "
                "URL",
                self->url.host, self->url.port);
}

/* libmariadb's own message does not say which file it could not read. */
static bool can_read(const char *option, const char *file, dw_error *err)
{
    return !file || access(file, R_OK) == 0 ||
           fail(err, DW_STORE, "cannot read the file in the URL's %s: %s", option, strerror(errno));
}

static bool tls_files_are_readable(const struct url *url, dw_error *err)
{
    return can_read("ssl-ca", url->ca, err) && can_read("ssl-cert", url->certificate, err) &&
           can_read("ssl-key", url->key, err);
}

/* libmariadb logs in without TLS where the server has none, unless it is told to verify the
 * server's identity. So a link first tries that, and asks for less only once TLS has been offered.
 */
static bool connect_as_the_url_says(struct server *self, enum role role, dw_error *err)
{
    enum tls tls = self->url.tls;
    bool strict = tls == TLS_VERIFY_IDENTITY || (tls != TLS_DISABLED && !self->offers_tls);
    bool connected = log_in(self, role, strict);
    MYSQL *mysql = self->connections[role];
    if (mysql && strict && mysql_errno(mysql) == CR_SSL_CONNECTION_ERROR) {
        if (!(mysql->server_capabilities & CLIENT_SSL))
            return fail_without_tls(self, err);
        self->offers_tls = true;
        connected = tls != TLS_VERIFY_IDENTITY && log_in(self, role, false);
    }
    if (!self->connections[role])
        return fail_memory(err);
    if (!connected)
        return fail_server(self, role, err);
    return tls == TLS_DISABLED || mysql_get_ssl_cipher(self->connections[role]) ||
           fail_without_tls(self, err);
}

/* libmariadb closes its socket when it meets an error, and the number may then be another file's.
 */
static bool copy_socket(struct server *self, enum role role, dw_error *err)
{
    int socket = mysql_get_socket(self->connections[role]);
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    int copy = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return fail(err, DW_STORE, "cannot connect: %s", strerror(errno));
    pthread_mutex_lock(&self->mutex);
    self->sockets[role] = copy;
    pthread_mutex_unlock(&self->mutex);
    return true;
}

static bool goes_on(const struct server *self, dw_error *err)
{
    return !self->cancelled || fail(err, DW_STORE, "the connection was cancelled");
}

MYSQL *server_connection(struct server *self, enum role role, dw_error *err)
{
    if (self->connections[role])
        return self->connections[role];
    if (goes_on(self, err) && tls_files_are_readable(&self->url, err) &&
        connect_as_the_url_says(self, role, err) && copy_socket(self, role, err) &&
        goes_on(self, err) &&
        (mysql_query(self->connections[role], SESSION) == 0 || fail_server(self, role, err)))
        return self->connections[role];
    self->error = 0; /* it was not a statement's */
    server_disconnect(self, role);
    return NULL;
}

void server_disconnect(struct server *self, enum role role)
{
    mysql_close(self->connections[role]);
    self->connections[role] = NULL;
    pthread_mutex_lock(&self->mutex);
    if (self->sockets[role] >= 0)
        close(self->sockets[role]);
    self->sockets[role] = -1;
    pthread_mutex_unlock(&self->mutex);
}

void server_cancel(struct server *self)
{
    self->cancelled = true;
    pthread_mutex_lock(&self->mutex);
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        if (self->sockets[role] >= 0)
            shutdown(self->sockets[role], SHUT_RDWR);
    }
    pthread_mutex_unlock(&self->mutex);
}

/* ---- Statements ---- */

static void add_quoted(struct buffer *sql, char quote, const char *text)
{
    buffer_add(sql, span_of(&quote, 1));
    for (; *text; text++) {
        if (*text == quote || (*text == '\\' && quote == '\''))
            buffer_add(sql, span_of(text, 1));
        buffer_add(sql, span_of(text, 1));
    }
    buffer_add(sql, span_of(&quote, 1));
}

void add_name(struct buffer *sql, const char *name)
{
    add_quoted(sql, '`', name);
}

static bool execute(struct server *self, enum role role, struct buffer *sql, dw_error *err)
{
    const char *text = buffer_string(sql);
    if (sql->failed)
        return fail_memory(err);
    MYSQL *mysql = server_connection(self, role, err);
    return mysql && (mysql_real_query(mysql, text, sql->size) == 0 || fail_server(self, role, err));
}

/* The control connection holds no state and may lie idle for hours, so if it has been dropped
 * meanwhile, another takes its place. */
static bool send_statement(struct server *self, enum role role, const char *pattern, va_list values,
                           dw_error *err)
{
    struct buffer sql = {0};
    for (; *pattern; pattern++) {
        if (*pattern == '?' || *pattern == '#')
            add_quoted(&sql, *pattern == '?' ? '\'' : '`', va_arg(values, const char *));
        else
            buffer_add(&sql, span_of(pattern, 1));
    }
    bool renewable = role == ROLE_CONTROL && self->connections[role];
    dw_error failure;
    bool ok = execute(self, role, &sql, &failure);
    if (!ok && renewable &&
        (self->error == CR_SERVER_GONE_ERROR || self->error == CR_SERVER_LOST)) {
        server_disconnect(self, role);
        ok = execute(self, role, &sql, &failure);
    }
    if (!ok)
        *err = failure;
    buffer_free(&sql);
    return ok;
}

static MYSQL_RES *take_rows_of(struct server *self, enum role role, dw_error *err)
{
    MYSQL_RES *rows = mysql_store_result(self->connections[role]);
    if (!rows)
        fail_server(self, role, err);
    return rows;
}

MYSQL_RES *ask(struct server *self, enum role role, dw_error *err, const char *sql, ...)
{
    va_list values;
    va_start(values, sql);
    bool sent = send_statement(self, role, sql, values, err);
    va_end(values);
    return sent ? take_rows_of(self, role, err) : NULL;
}

bool run(struct server *self, enum role role, dw_error *err, const char *sql, ...)
{
    va_list values;
    va_start(values, sql);
    bool sent = send_statement(self, role, sql, values, err);
    va_end(values);
    return sent;
}

bool ask_value(struct server *self, enum role role, struct buffer *value, dw_error *err,
               const char *sql, ...)
{
    va_list values;
    va_start(values, sql);
    bool sent = send_statement(self, role, sql, values, err);
    va_end(values);
    MYSQL_RES *rows = sent ? take_rows_of(self, role, err) : NULL;
    if (!rows)
        return false;
    MYSQL_ROW row = mysql_fetch_row(rows);
    value->size = 0;
    buffer_text(value, row && row[0] ? row[0] : "");
    mysql_free_result(rows);
    return !value->failed || fail_memory(err);
}
