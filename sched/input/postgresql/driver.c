/* The driver for PostgreSQL. */
#include "input/postgresql/server.h"

#include <stdlib.h>

static struct pg_server *server_of(struct link *link)
{
    return OWNER_OF(link, struct pg_server, link);
}

static struct link *on_open(struct link_setup *setup, dw_error *err)
{
    if (!pg_check_url(setup->url, err))
        return NULL;
    struct pg_server *self = calloc(1, sizeof *self);
    if (!self) {
        fail_memory(err);
        return NULL;
    }
    self->setup = setup;
    return &self->link;
}

static bool on_connect(struct link *link, dw_error *err)
{
    return pg_learn(server_of(link), err);
}

static void on_close(struct link *link)
{
    struct pg_server *self = server_of(link);
    pg_stop(self);
    pg_end_snapshot(self);
    pg_disconnect(self, PG_CONTROL);
    buffer_free(&self->database);
    free(self);
}

static void on_cancel(struct link *link)
{
    server_of(link)->cancelled = true;
}

static bool on_check(struct link *link, bool first, dw_error *err)
{
    return pg_check(server_of(link), first, err);
}

/* The engine asks for the tables that it captures, so the others need not be published. */
static bool on_catalog(struct link *link, const struct table_filter *filter,
                       struct catalog *catalog, dw_error *err)
{
    return pg_catalog(server_of(link), PG_CONTROL, filter, catalog, err) &&
           pg_unpublish_others(server_of(link), catalog, err);
}

static bool on_probe(struct link *link, struct probe *probe, dw_error *err)
{
    return pg_probe(server_of(link), probe, err);
}

static bool on_snapshot(struct link *link, const struct table_filter *filter, bool anew,
                        struct snapshot *snapshot, dw_error *err)
{
    return pg_snapshot(server_of(link), filter, anew, snapshot, err);
}

static bool on_scan(struct link *link, const struct table *table, row_taker *taker, void *context,
                    dw_error *err)
{
    return pg_scan(server_of(link), table, taker, context, err);
}

static void on_end_snapshot(struct link *link)
{
    pg_end_snapshot(server_of(link));
}

static bool on_start(struct link *link, const char *position, struct sink *sink, dw_error *err)
{
    return pg_start(server_of(link), position, sink, err);
}

static enum stream on_read(struct link *link, log_mark goal, dw_error *err)
{
    return pg_read(server_of(link), goal, err);
}

static log_mark on_delivered(struct link *link)
{
    return server_of(link)->log.delivered;
}

static const char *on_position(struct link *link)
{
    struct pg_server *self = server_of(link);
    return pg_position(self, self->passed, self->position);
}

static bool on_acknowledge(struct link *link, const char *position, dw_error *err)
{
    return pg_acknowledge(server_of(link), lsn_parse(position), err);
}

static bool on_detach(struct link *link, dw_error *err)
{
    struct pg_server *self = server_of(link);
    pg_name_strays(self);
    return pg_drop_slot(self, err) && pg_drop_publication(self, err) &&
           self->setup->own(self->setup, "", err);
}

const struct driver postgresql_driver = {
    .scheme = "postgresql",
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
    .read = on_read,
    .position = on_position,
    .delivered = on_delivered,
    .acknowledge = on_acknowledge,
    .detach = on_detach,
};
