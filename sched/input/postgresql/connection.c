/* Connecting, TLS, and running statements. */
#include "input/postgresql/server.h"

#include "input/upstream/loopback.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { ANSWER_MS = 60000, NOTICE_MS = 5000 };

/* Whatever the server's defaults, a session prints values in one way, hides no row, and waits for
 * us as long as we live, since a load may hold us up. A database in SQL_ASCII has bytes of any
 * kind, at which a conversion would stop the log for good. The join leaves out what this version of
 * the server lacks. */
static const char SESSION[] =
    "SET search_path = pg_catalog; SELECT set_config(name, value, false) FROM (VALUES "
    "('client_encoding', CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' "
    "ELSE 'UTF8' END), ('DateStyle', 'ISO'), ('IntervalStyle', 'postgres'), ('TimeZone', 'UTC'), "
    "('bytea_output', 'hex'), ('extra_float_digits', '1'), ('row_security', 'off'), "
    "('standard_conforming_strings', 'on'), ('default_transaction_read_only', 'off'), "
    "('jit', 'off'), ('lock_timeout', '30s'), ('statement_timeout', '0'), "
    "('transaction_timeout', '0'), ('idle_session_timeout', '0'), "
    "('idle_in_transaction_session_timeout', '0'), ('wal_sender_timeout', '0'), "
    "('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'), "
    "('tcp_keepalives_count', '3')) AS wanted (name, value) JOIN pg_settings USING (name)";

/* ---- The URL ---- */

static const char *option_value(const PQconninfoOption *options, const char *keyword)
{
    while (options->keyword && strcmp(options->keyword, keyword) != 0)
        options++;
    return options->keyword && options->val ? options->val : "";
}

/* libpq's message ends with a quotation from the URL, which may be a password. */
bool pg_check_url(const char *url, dw_error *err)
{
    char *message = NULL;
    PQconninfoOption *options = PQconninfoParse(url, &message);
    bool ok = options != NULL;
    if (!options && !message)
        fail_memory(err);
    else if (!options)
        fail(err, DW_USAGE, "the URL is not like postgresql://USER@HOST:PORT/DATABASE: %.*s",
             (int)strcspn(message, ":\"\n"), message);
    else if (*option_value(options, "password") || *option_value(options, "sslpassword"))
        ok = fail(err, DW_USAGE, "the URL holds a password: put that in DW_PASSWORD");
    PQconninfoFree(options);
    PQfreemem(message);
    return ok;
}

/* Hosts are separated by commas. One that is empty, or a path, is a socket of this machine. */
static bool are_local(const char *hosts)
{
    for (;; hosts++) {
        char host[256];
        int size = (int)strcspn(hosts, ",");
        snprintf(host, sizeof host, "%.*s", size, hosts);
        if (size && !strchr("/@", *host) && !is_loopback(host))
            return false;
        if (!*(hosts += size))
            return true;
    }
}

/* The options may also come from the environment and a service file. libpq tells what they amount
 * to only for a connection, so this begins one, and sends nothing. */
bool pg_choose_tls(struct pg_server *self, dw_error *err)
{
    PGconn *trial = PQconnectStart(self->setup->url);
    PQconninfoOption *options = PQconninfo(trial);
    PQfinish(trial);
    if (!options)
        return fail_memory(err);
    const char *mode = option_value(options, "sslmode");
    const char *addresses = option_value(options, "hostaddr");
    bool optional = strcmp(mode, "prefer") == 0 || strcmp(mode, "allow") == 0;
    bool unverified = optional || strcmp(mode, "require") == 0;
    if (unverified && *option_value(options, "sslrootcert")) {
        self->sslmode = "verify-ca";
    } else if (unverified && !are_local(*addresses ? addresses : option_value(options, "host"))) {
        self->sslmode = "require";
        self->unverified = true;
    }
    PQconninfoFree(options);
    return true;
}

/* ---- Connecting ---- */

static void drop_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

/* What stands before the URL is a default for it, and what stands after it overrides it. */
static PGconn *log_in(const struct pg_server *self, enum pg_role role)
{
    const char *const options[][2] = {{"connect_timeout", "10"},
                                      {"keepalives_idle", "30"},
                                      {"keepalives_interval", "10"},
                                      {"keepalives_count", "3"},
                                      {"fallback_application_name", "dwctl"},
                                      {"dbname", self->setup->url},
                                      {"password", self->setup->password},
                                      {"sslmode", self->sslmode},
                                      {"replication", role == PG_CONTROL ? "false" : "database"}};
    enum { COUNT = sizeof options / sizeof *options };
    const char *keywords[COUNT + 1] = {0}, *values[COUNT + 1] = {0};
    for (size_t i = 0; i < COUNT; i++) {
        keywords[i] = options[i][0];
        values[i] = options[i][1];
    }
    return PQconnectdbParams(keywords, values, true);
}

static bool goes_on(const struct pg_server *self, dw_error *err)
{
    return !self->cancelled || fail(err, DW_STORE, "the connection was cancelled");
}

static bool connect_once(struct pg_server *self, enum pg_role role, dw_error *err)
{
    PGconn *connection = self->connections[role] = log_in(self, role);
    if (!connection)
        return fail_memory(err);
    PQsetNoticeProcessor(connection, drop_notice, NULL);
    bool ok = PQstatus(connection) == CONNECTION_OK ? pg_run(self, role, err, SESSION)
                                                    : pg_fail(self, role, NULL, err);
    if (!ok)
        pg_disconnect(self, role);
    return ok;
}

void pg_disconnect(struct pg_server *self, enum pg_role role)
{
    PQfinish(self->connections[role]);
    self->connections[role] = NULL;
}

/* ---- Statements ---- */

bool pg_fail(struct pg_server *self, enum pg_role role, PGresult *result, dw_error *err)
{
    const PGconn *connection = self->connections[role];
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *said = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    said = said ? said : PQerrorMessage(connection);
    said = *said ? said : "the server ended the stream";
    snprintf(self->states[role], sizeof *self->states, "%s", state ? state : "");
    bool wants_tls = self->unverified && strstr(said, "does not support SSL");
    fail(err, DW_STORE, "%s:%s: %.*s%s", PQhost(connection), PQport(connection),
         (int)strcspn(said, "\n"), said,
         wants_tls ? "; to connect in clear text, add sslmode=disable to the URL" : "");
    PQclear(result);
    return false;
}

bool pg_wait(struct pg_server *self, enum pg_role role, dw_error *err)
{
    PGconn *connection = self->connections[role];
    poll(&(struct pollfd){PQsocket(connection), POLLIN, 0}, 1, PG_WAIT_MS);
    return goes_on(self, err) && (PQconsumeInput(connection) || pg_fail(self, role, NULL, err));
}

/* A snapshot's statements may rightly take any time. */
static bool await_result(struct pg_server *self, enum pg_role role, dw_error *err)
{
    PGconn *connection = self->connections[role];
    bool told = false;
    for (uint64_t began = steady_ms(); PQisBusy(connection);) {
        uint64_t waited = steady_ms() - began;
        if (role != PG_SNAPSHOT && waited > ANSWER_MS)
            return fail(err, DW_STORE, "%s:%s has not answered for %d seconds", PQhost(connection),
                        PQport(connection), ANSWER_MS / 1000);
        if (role == PG_SNAPSHOT && waited > NOTICE_MS && !told) {
            self->setup->notice(self->setup, "waiting for the server's open transactions to end; "
                                             "see pg_stat_activity and pg_prepared_xacts");
            told = true;
        }
        if (!pg_wait(self, role, err))
            return false;
    }
    return true;
}

PGresult *pg_result(struct pg_server *self, enum pg_role role, dw_error *err)
{
    PGresult *last = NULL, *next;
    bool ok;
    while ((ok = await_result(self, role, err)) && (next = PQgetResult(self->connections[role]))) {
        if (last && PQresultStatus(last) == PGRES_FATAL_ERROR) {
            PQclear(next); /* the first failure has the cause */
            continue;
        }
        PQclear(last);
        last = next;
        if (PQresultStatus(last) == PGRES_COPY_OUT || PQresultStatus(last) == PGRES_COPY_BOTH ||
            PQresultStatus(last) == PGRES_COPY_IN)
            return last;
    }
    if (last ? PQresultStatus(last) == PGRES_FATAL_ERROR : ok)
        pg_fail(self, role, last, err);
    else if (ok)
        return last;
    else
        PQclear(last);
    return NULL;
}

void pg_quote(struct buffer *sql, PGconn *connection, char sign, const char *text)
{
    char *quoted = sign == '?'   ? PQescapeLiteral(connection, text, strlen(text))
                   : sign == '#' ? PQescapeIdentifier(connection, text, strlen(text))
                                 : NULL;
    sql->failed |= !quoted && sign != '@';
    buffer_text(sql, quoted ? quoted : text);
    PQfreemem(quoted);
}

PGresult *pg_ask(struct pg_server *self, enum pg_role role, dw_error *err, const char *sql, ...)
{
    self->states[role][0] = '\0';
    if (!goes_on(self, err) || (!self->connections[role] && !connect_once(self, role, err)))
        return NULL;
    PGconn *connection = self->connections[role];
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, sql);
    while (*sql) {
        size_t plain = strcspn(sql, "?#@");
        buffer_add(&text, span_of(sql, plain));
        if (*(sql += plain))
            pg_quote(&text, connection, *sql++, va_arg(arguments, const char *));
    }
    va_end(arguments);
    const char *statement = buffer_string(&text);
    bool sent = text.failed ? fail_memory(err)
                            : PQsendQuery(connection, statement) || pg_fail(self, role, NULL, err);
    buffer_free(&text);
    return sent ? pg_result(self, role, err) : NULL;
}
