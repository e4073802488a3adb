/* What kind of server this is, and whether it and the account are set up for its log to be read. */
#include "input/mysql/server.h"

#include <mysqld_error.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { VALUE_BYTES = 64 };

struct variables {
    char log_bin[VALUE_BYTES], binlog_format[VALUE_BYTES], binlog_row_image[VALUE_BYTES],
        binlog_row_metadata[VALUE_BYTES], gtid_mode[VALUE_BYTES], log_slave_updates[VALUE_BYTES],
        lower_case_table_names[VALUE_BYTES], innodb_native_foreign_keys[VALUE_BYTES],
        server_id[VALUE_BYTES], server_uuid[VALUE_BYTES];
};

#define VARIABLE(name)                                                                             \
    {                                                                                              \
#name, offsetof(struct variables, name)                                                    \
    }
static const struct {
    const char *name;
    size_t offset;
} VARIABLES[] = {
    VARIABLE(log_bin),
    VARIABLE(binlog_format),
    VARIABLE(binlog_row_image),
    VARIABLE(binlog_row_metadata),
    VARIABLE(gtid_mode),
    VARIABLE(log_slave_updates),
    VARIABLE(lower_case_table_names),
    VARIABLE(innodb_native_foreign_keys),
    VARIABLE(server_id),
    VARIABLE(server_uuid),
    {"log_replica_updates", offsetof(struct variables, log_slave_updates)},
};

static bool is(const char *value, const char *text)
{
    return strcasecmp(value, text) == 0;
}

/* A variable that the server lacks stays empty. */
static bool read_variables(struct server *self, struct variables *variables, dw_error *err)
{
    *variables = (struct variables){0};
    MYSQL_RES *rows = ask(self, ROLE_CONTROL, err, "SHOW GLOBAL VARIABLES");
    if (!rows)
        return false;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        for (size_t i = 0; i < sizeof VARIABLES / sizeof *VARIABLES; i++) {
            if (row[1] && is(row[0], VARIABLES[i].name))
                snprintf((char *)variables + VARIABLES[i].offset, VALUE_BYTES, "%s", row[1]);
        }
    }
    mysql_free_result(rows);
    return true;
}

static bool learn_account(struct server *self, dw_error *err)
{
    struct buffer account = {0};
    bool ok = ask_value(self, ROLE_CONTROL, &account, err,
                        "SELECT CONCAT(QUOTE(LEFT(u, CHAR_LENGTH(u) - CHAR_LENGTH(h) - 1)), '@', "
                        "QUOTE(h)) FROM (SELECT CURRENT_USER() AS u, "
                        "SUBSTRING_INDEX(CURRENT_USER(), '@', -1) AS h) AS account");
    snprintf(self->account, sizeof self->account, "%s", buffer_string(&account));
    buffer_free(&account);
    return ok;
}

bool learn_server(struct server *self, dw_error *err)
{
    struct variables variables;
    if (!read_variables(self, &variables, err) || !learn_account(self, err))
        return false;
    bool mariadb = self->dialect.mariadb = mariadb_connection(self->connections[ROLE_CONTROL]);
    self->version = mysql_get_server_version(self->connections[ROLE_CONTROL]);
    self->dialect.bare_doubles = self->version < 80000;
    self->dialect.folds_names = is(variables.lower_case_table_names, "1");
    self->has_gtids = mariadb || is(variables.gtid_mode, "ON");
    self->logs_cascades = is(variables.innodb_native_foreign_keys, "OFF");
    snprintf(self->name, sizeof self->name, "%.36s",
             mariadb ? variables.server_id : variables.server_uuid);
    return self->version >= 50700 ||
           fail(err, DW_USAGE, "the server is MySQL %s, and the oldest that can be read is 5.7",
                mysql_get_server_info(self->connections[ROLE_CONTROL]));
}

bool explain_denial(struct server *self, const char *privilege, const char *database, dw_error *err)
{
    if (self->error != ER_DBACCESS_DENIED_ERROR && self->error != ER_ACCESS_DENIED_ERROR &&
        self->error != ER_SPECIFIC_ACCESS_DENIED_ERROR &&
        self->error != ER_TABLEACCESS_DENIED_ERROR)
        return false;
    struct buffer scope = {0};
    if (database)
        add_name(&scope, database);
    fail(err, DW_USAGE, "the account lacks a privilege; run: GRANT %s ON %s.* TO %s;", privilege,
         database ? buffer_string(&scope) : "*", self->account);
    buffer_free(&scope);
    return false;
}

bool read_clock(struct server *self, dw_instant *now, dw_error *err)
{
    struct buffer micros = {0};
    bool ok =
        ask_value(self, ROLE_CONTROL, &micros, err, "SELECT UNIX_TIMESTAMP(NOW(6)) * 1000000");
    *now = strtoll(buffer_string(&micros), NULL, 10);
    buffer_free(&micros);
    return ok;
}

/* ---- The log ---- */

enum { STATUS_FILE, STATUS_OFFSET, STATUS_ONLY, STATUS_NOT, STATUS_GTIDS };

static bool fail_without_log(dw_error *err)
{
    return fail(err, DW_USAGE,
                "the server keeps no binary log; restart it with these options: log_bin = binlog, "
                "binlog_format = ROW, server_id = 1");
}

static MYSQL_RES *ask_log_status(struct server *self, MYSQL_ROW *row, dw_error *err)
{
    bool renamed = !self->dialect.mariadb && self->version >= 80200;
    MYSQL_RES *rows =
        ask(self, ROLE_CONTROL, err, renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS");
    if (!rows)
        explain_denial(self, "REPLICATION CLIENT", NULL, err);
    else if ((*row = mysql_fetch_row(rows)) || fail_without_log(err))
        return rows;
    mysql_free_result(rows);
    return NULL;
}

bool find_log_end(struct server *self, struct position *position, dw_error *err)
{
    MYSQL_ROW row;
    MYSQL_RES *rows = ask_log_status(self, &row, err);
    if (!rows)
        return false;
    snprintf(position->file, sizeof position->file, "%s", row[STATUS_FILE]);
    position->offset = strtoull(row[STATUS_OFFSET], NULL, 10);
    bool ok = mysql_num_fields(rows) <= STATUS_GTIDS || !row[STATUS_GTIDS] ||
              gtids_add_text(&position->gtids, row[STATUS_GTIDS]) ||
              fail(err, DW_STORE, "cannot read the server's GTIDs, %.200s", row[STATUS_GTIDS]);
    mysql_free_result(rows);
    return ok;
}

static bool is_listed(char *list, const char *name)
{
    for (const char *item; (item = strsep(&list, ","));) {
        if (strcmp(item, name) == 0)
            return true;
    }
    return false;
}

static bool check_filters(struct server *self, dw_error *err)
{
    MYSQL_ROW row;
    MYSQL_RES *rows = ask_log_status(self, &row, err);
    if (!rows)
        return false;
    const char *database = self->url.database;
    bool logged = row[STATUS_ONLY] && *row[STATUS_ONLY] ? is_listed(row[STATUS_ONLY], database)
                                                        : !is_listed(row[STATUS_NOT], database);
    mysql_free_result(rows);
    return logged || fail(err, DW_USAGE,
                          "the server leaves %s out of its binary log; restart it without the "
                          "options binlog_do_db and binlog_ignore_db",
                          database);
}

/* A replica's log lacks what it is sent, unless it is told to log that too. */
static bool check_replica(struct server *self, dw_error *err)
{
    const char *sql =
        self->dialect.mariadb
            ? "SHOW GLOBAL STATUS WHERE Variable_name = 'Slave_running' AND Value = 'ON'"
        : self->version >= 80022 ? "SHOW REPLICA STATUS"
                                 : "SHOW SLAVE STATUS";
    MYSQL_RES *rows = ask(self, ROLE_CONTROL, err, sql);
    if (!rows)
        return false;
    bool replica = mysql_num_rows(rows) > 0;
    mysql_free_result(rows);
    return !replica || fail(err, DW_USAGE,
                            "the server is a replica that does not log what it is sent; restart it "
                            "with the option log_slave_updates = ON");
}

static bool check_variable(const struct server *self, const char *name, const char *value,
                           const char *wanted, dw_error *err)
{
    bool persists = !self->dialect.mariadb && self->version >= 80000;
    return is(value, wanted) ||
           fail(err, DW_USAGE,
                "the server's %s is %s, which open sessions keep until they reconnect; "
                "%srun: SET %s %s = '%s';",
                name, value, persists ? "" : "change that in its option file, and ",
                persists ? "PERSIST" : "GLOBAL", name, wanted);
}

/* ---- Privileges: each is tried, since roles and patterns make SHOW GRANTS hard to read ---- */

static bool check_database(struct server *self, dw_error *err)
{
    if (run(self, ROLE_CONTROL, err, "USE #", self->url.database))
        return true;
    if (self->error == ER_BAD_DB_ERROR)
        return fail(err, DW_USAGE, "the server has no database %s", self->url.database);
    return explain_denial(self, "SELECT", self->url.database, err);
}

static bool check_reading(struct server *self, dw_error *err)
{
    struct position end = {0};
    bool ok = find_log_end(self, &end, err) && find_creation(self, &end, err);
    position_free(&end);
    return ok;
}

/* There is no such table, so nothing is locked. */
static bool check_locking(struct server *self, dw_error *err)
{
    dw_error refusal;
    run(self, ROLE_BRIEF, &refusal, "LOCK TABLES #.`dwctl: no such table` READ",
        self->url.database);
    server_disconnect(self, ROLE_BRIEF);
    return self->error != ER_DBACCESS_DENIED_ERROR ||
           explain_denial(self, "SELECT, LOCK TABLES", self->url.database, err);
}

static void advise(struct server *self, const struct variables *variables)
{
    if (self->url.tls == TLS_REQUIRED)
        self->setup->notice(self->setup,
                            "the connection is encrypted, but the server is not verified; add "
                            "ssl-ca=FILE to the URL for that");
    if (*variables->binlog_row_metadata && !is(variables->binlog_row_metadata, "FULL"))
        self->setup->notice(self->setup,
                            "the log does not name columns, so the changes that closely follow an "
                            "ALTER TABLE are stored only by their result; binlog_row_metadata = "
                            "FULL on the server keeps each one");
}

bool check_server(struct server *self, bool first, dw_error *err)
{
    struct variables variables;
    if (!read_variables(self, &variables, err) ||
        !(is(variables.log_bin, "ON") || fail_without_log(err)) ||
        !check_variable(self, "binlog_format", variables.binlog_format, "ROW", err) ||
        !check_variable(self, "binlog_row_image", variables.binlog_row_image, "FULL", err) ||
        !check_database(self, err) || !check_filters(self, err) ||
        !(is(variables.log_slave_updates, "ON") || check_replica(self, err)))
        return false;
    if (!first)
        return true; /* a privilege that is lost later is missed when it is needed */
    if (!check_reading(self, err) || (!self->dialect.mariadb && !check_locking(self, err)))
        return false;
    advise(self, &variables);
    return true;
}
