/* Each statement's rows follow a TABLE_MAP for each of its tables, and name it by an id. The same
 * bytes come again in every transaction, so what was made of them is kept. */
#include "input/mysql/event.h"

#include "log.h"

#include <stdlib.h>

struct mapped_table {
    struct layout layout;
    uint64_t group; /* the last that has mapped it */
    bool captured;
    bool resolved;
    uint64_t serial; /* of the stored table that it was resolved with; 0 for none */
};

void forget_tables(struct binlog *log)
{
    for (size_t i = 0; i < log->table_count; i++)
        layout_free(&log->tables[i].layout);
    free(log->tables);
    log->tables = NULL;
    log->table_count = 0;
}

static struct mapped_table *find_table(struct binlog *log, uint64_t id)
{
    for (size_t i = 0; i < log->table_count; i++) {
        if (log->tables[i].layout.id == id)
            return &log->tables[i];
    }
    return NULL;
}

static struct mapped_table *add_table(struct binlog *log)
{
    struct mapped_table *tables = reallocarray(log->tables, log->table_count + 1, sizeof *tables);
    if (!tables)
        return NULL;
    log->tables = tables;
    return memset(&tables[log->table_count++], 0, sizeof *tables);
}

static bool is_sound(struct binlog *log, const struct event *event, enum decoded decoded,
                     dw_error *err)
{
    return decoded == DECODED_MALFORMED ? event_malformed(log, event, err)
                                        : decoded != DECODED_FAILED;
}

bool take_table_map(struct binlog *log, struct event *event, dw_error *err)
{
    struct span body = span_of(event->body.at, event->body.left);
    struct mapped_table *table = find_table(log, take_number(&event->body, 6));
    if (!table && !(table = add_table(log)))
        return fail_memory(err);
    struct layout *layout = &table->layout;
    if (!body.size || !span_equal(buffer_span(&layout->event), body)) {
        layout_free(layout);
        *table = (struct mapped_table){0};
        if (!is_sound(log, event, layout_open(layout, body, err), err))
            return false;
    }
    const struct table *stored = NULL;
    table->group = log->group.number;
    table->captured = log->sink->captures(log->sink, &layout->name, &stored);
    uint64_t serial = stored ? stored->serial : 0;
    if (table->captured && (!table->resolved || table->serial != serial)) {
        if (!is_sound(log, event, layout_resolve(layout, stored, log->dialect, err), err))
            return false;
        table->resolved = true;
        table->serial = serial;
    }
    /* DDL that was kept out of the log has changed it. */
    return !table->captured || !layout->differs ||
           log->sink->doubt(log->sink, &layout->name, DOUBT_DDL);
}

/* The first of the three types of its kind, or 0. */
static enum event_type rows_kind(enum event_type type)
{
    static const enum event_type KINDS[] = {EVENT_ROWS, EVENT_ROWS_V1, EVENT_COMPRESSED_ROWS,
                                            EVENT_COMPRESSED_ROWS_V1};
    for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS; i++) {
        if (type >= KINDS[i] && type < KINDS[i] + 3)
            return KINDS[i];
    }
    return 0;
}

bool is_rows_event(enum event_type type)
{
    return type == EVENT_PARTIAL_UPDATE_ROWS || rows_kind(type);
}

static struct rows_event read_rows(struct event *event, uint64_t *id)
{
    static const enum change CHANGES[] = {CHANGE_INSERT, CHANGE_UPDATE, CHANGE_DELETE};
    struct cursor *in = &event->body;
    enum event_type kind = rows_kind(event->type);
    struct rows_event rows = {.change = kind ? CHANGES[event->type - kind] : CHANGE_UPDATE,
                              .partial_json = !kind};
    *id = take_number(in, 6);
    take(in, 2); /* flags */
    if (kind != EVENT_ROWS_V1 && kind != EVENT_COMPRESSED_ROWS_V1)
        take(in, take_number(in, 2) - 2); /* its size counts itself */
    rows.column_count = take_packed(in);
    rows.present[0] = rows.present[1] = take(in, (rows.column_count + 7) / 8);
    if (rows.change == CHANGE_UPDATE)
        rows.present[1] = take(in, rows.present[0].size);
    rows.rows = take_all(in);
    return rows;
}

static enum decoded deliver(struct binlog *log, const struct event *event, struct rows_event *rows,
                            const struct layout *layout, dw_error *err)
{
    if (!layout->table)
        return DECODED_UNKNOWN;
    if (event->type >= EVENT_COMPRESSED_ROWS_V1) {
        log->inflated.size = 0;
        if (!buffer_inflate(&log->inflated, rows->rows))
            return log->inflated.failed && !fail_memory(err) ? DECODED_FAILED : DECODED_MALFORMED;
        rows->rows = buffer_span(&log->inflated);
    }
    return rows_deliver(rows, layout, &log->row, log->sink, err);
}

bool take_rows(struct binlog *log, struct event *event, dw_error *err)
{
    uint64_t id;
    struct rows_event rows = read_rows(event, &id);
    const struct mapped_table *table = find_table(log, id);
    if (event->body.bad || !table || table->group != log->group.number) /* invariant 2 */
        return event_malformed(log, event, err);
    if (!table->captured) {
        log->sink->passed(log->sink, &table->layout.name, rows.change);
        return true;
    }
    enum decoded decoded = deliver(log, event, &rows, &table->layout, err);
    if (decoded == DECODED_UNKNOWN)
        return log->sink->doubt(log->sink, &table->layout.name, DOUBT_UNDECODED);
    return is_sound(log, event, decoded, err);
}
