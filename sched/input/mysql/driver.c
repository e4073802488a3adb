/* The driver for MySQL and MariaDB, and what its decoder asks of the server. */
#include "input/mysql/server.h"

#include <stdio.h>
#include <stdlib.h>

static struct server *server_of(struct link *link)
{
    return OWNER_OF(link, struct server, link);
}

/* ---- For the decoder ---- */

/* MariaDB 10.10 gave some collations an id for each character set. */
static bool name_charset(struct charsets *all, unsigned collation, char name[CHARSET_NAME_BYTES],
                         dw_error *err)
{
    struct server *self = OWNER_OF(all, struct server, dialect.charsets);
    char id[16];
    snprintf(id, sizeof id, "%u", collation);
    bool by_charset = self->dialect.mariadb && self->version >= 101000;
    struct buffer found = {0};
    bool ok = ask_value(self, ROLE_CONTROL, &found, err,
                        "SELECT character_set_name FROM information_schema.# WHERE id = ?",
                        by_charset ? "collation_character_set_applicability" : "collations", id) &&
              (found.size || fail(err, DW_STORE, "the server has no collation %s", id));
    snprintf(name, CHARSET_NAME_BYTES, "%s", buffer_string(&found));
    buffer_free(&found);
    return ok;
}

/* Bytes that are no character give NULL, nothing, or several question marks. */
static void keep_character(struct utf8_character *character, const char *text, size_t size)
{
    bool valid = text && size >= 1 && size <= sizeof character->bytes;
    character->size = valid ? (uint8_t)size : 1;
    memcpy(character->bytes, valid ? text : "?", character->size);
}

static bool fetch_page(struct charsets *all, const char *name, struct span prefix,
                       struct utf8_character page[PAGE_CHARACTERS], dw_error *err)
{
    struct server *self = OWNER_OF(all, struct server, dialect.charsets);
    struct buffer sql = {0};
    for (unsigned last = 0; last < PAGE_CHARACTERS; last++) {
        buffer_format(&sql, "%s CONVERT(CONVERT(X'%0*llx' USING ", last ? "," : "SELECT",
                      2 * (int)prefix.size + 2, (unsigned long long)big_endian(prefix) << 8 | last);
        add_name(&sql, name);
        buffer_text(&sql, ") USING utf8mb4) AS c");
    }
    const char *text = buffer_string(&sql);
    bool usable = !sql.failed && !strpbrk(name, "?#");
    MYSQL_RES *rows = usable || fail_memory(err) ? ask(self, ROLE_CONTROL, err, text) : NULL;
    buffer_free(&sql);
    MYSQL_ROW row = rows ? mysql_fetch_row(rows) : NULL;
    for (unsigned last = 0; row && last < PAGE_CHARACTERS; last++)
        keep_character(&page[last], row[last], mysql_fetch_lengths(rows)[last]);
    bool ok = row || (rows && fail(err, DW_STORE, "the server does not convert from %s", name));
    mysql_free_result(rows);
    return ok;
}

static bool describe(struct dialect *dialect, const struct table_name *name,
                     struct catalog *catalog, dw_error *err)
{
    return describe_table(OWNER_OF(dialect, struct server, dialect), name, catalog, err);
}

/* ---- For the engine ---- */

static void on_close(struct link *link)
{
    struct server *self = server_of(link);
    for (enum role role = 0; role < ROLE_COUNT; role++)
        server_disconnect(self, role);
    binlog_free(&self->log);
    charsets_free(&self->dialect.charsets);
    buffer_free(&self->position_text);
    buffer_free(&self->snapshot_position);
    free(self->url.text);
    free(self);
}

static struct link *on_open(struct link_setup *setup, dw_error *err)
{
    struct server *self = malloc(sizeof *self);
    if (!self) {
        fail_memory(err);
        return NULL;
    }
    *self =
        (struct server){.setup = setup,
                        .mutex = PTHREAD_MUTEX_INITIALIZER,
                        .dialect = {.charsets = {.name_of = name_charset, .page_of = fetch_page},
                                    .describe = describe}};
    for (enum role role = 0; role < ROLE_COUNT; role++)
        self->sockets[role] = -1;
    if (!url_parse(&self->url, setup->url, err)) {
        on_close(&self->link);
        return NULL;
    }
    self->link.database = self->url.database;
    return &self->link;
}

static bool on_connect(struct link *link, dw_error *err)
{
    return learn_server(server_of(link), err);
}

static void on_cancel(struct link *link)
{
    server_cancel(server_of(link));
}

static bool on_check(struct link *link, bool first, dw_error *err)
{
    return check_server(server_of(link), first, err);
}

static bool on_catalog(struct link *link, const struct table_filter *filter,
                       struct catalog *catalog, dw_error *err)
{
    return read_catalog(server_of(link), filter, catalog, err);
}

static bool on_probe(struct link *link, struct probe *probe, dw_error *err)
{
    struct position end = {0};
    bool ok = find_log_end(server_of(link), &end, err);
    *probe = (struct probe){.end = mark_of(end.file, end.offset)};
    position_free(&end);
    return ok && read_clock(server_of(link), &probe->now, err);
}

static bool on_snapshot(struct link *link, const struct table_filter *filter, bool anew,
                        struct snapshot *snapshot, dw_error *err)
{
    (void)anew; /* the log has every table's changes, whoever asks */
    return open_snapshot(server_of(link), filter, snapshot, err);
}

static bool on_scan(struct link *link, const struct table *table, row_taker *taker, void *context,
                    dw_error *err)
{
    return scan_snapshot(server_of(link), table, taker, context, err);
}

static void on_end_snapshot(struct link *link)
{
    server_disconnect(server_of(link), ROLE_SNAPSHOT);
    server_disconnect(server_of(link), ROLE_WATCH);
}

static bool on_start(struct link *link, const char *position, struct sink *sink, dw_error *err)
{
    return start_stream(server_of(link), position, sink, err);
}

static enum stream on_read(struct link *link, log_mark goal, dw_error *err)
{
    return read_stream(server_of(link), goal, err);
}

static const char *on_position(struct link *link)
{
    return stream_position(server_of(link));
}

static log_mark on_delivered(struct link *link)
{
    return server_of(link)->log.delivered;
}

static dw_instant on_log_began(struct link *link)
{
    return server_of(link)->log.began;
}

const struct driver mysql_driver = {
    .scheme = "mysql",
    .logs_ddl = true,
    .open = on_open,
    .connect = on_connect,
    .close = on_close,
    .cancel = on_cancel,
    .check = on_check,
    .catalog = on_catalog,
    .probe = on_probe,
    .snapshot = on_snapshot,
    .scan = on_scan,
    .end_snapshot = on_end_snapshot,
    .start = on_start,
    .has_history = true,
    .read = on_read,
    .position = on_position,
    .delivered = on_delivered,
    .log_began = on_log_began,
};
