/* The decoders of PostgreSQL's log and of COPY. The input is messages, each after its size in two
 * bytes; each is also read as a line of COPY. */
#include "input/postgresql/pgoutput.h"
#include "check.h"
#include "input/postgresql/value.h"

static bool is_open;
static volatile size_t read_sum;

static bool captures(struct sink *sink, const struct table_name *name, const struct table **stored)
{
    static const struct table plain;
    (void)sink;
    *stored = strcmp(name->table, "t") == 0 ? &plain : NULL;
    return strcmp(name->schema, "public") == 0;
}

static void read_values(const dw_value *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        CHECK(values[i].type == DW_NULL || values[i].type == DW_TEXT || values[i].type == DW_BOOL);
        for (size_t at = 0; values[i].type == DW_TEXT && at < values[i].size; at++)
            read_sum += (uint8_t)values[i].text[at];
    }
}

static bool change(struct sink *sink, const struct table *table, enum change kind,
                   const struct image *before, const struct image *after)
{
    (void)sink;
    CHECK(is_open);
    CHECK(kind == CHANGE_UPDATE || !before == (kind != CHANGE_DELETE));
    CHECK(!after == (kind == CHANGE_DELETE || kind == CHANGE_TRUNCATE));
    for (size_t i = 0; i < table->column_count; i++)
        read_sum += strlen(table->columns[i].name) + strlen(table->columns[i].type);
    if (before)
        read_values(before->values, table->column_count);
    if (after)
        read_values(after->values, table->column_count);
    return true;
}

static bool doubt(struct sink *sink, const struct table_name *name, enum doubt kind)
{
    (void)sink, (void)name;
    return kind == DOUBT_DDL;
}

static bool commit(struct sink *sink, dw_instant time)
{
    (void)sink, (void)time;
    CHECK(is_open);
    is_open = false;
    return true;
}

/* Memory of its own, so that reading past its end is seen. */
static void *copy_of(struct span bytes)
{
    return memcpy(malloc(bytes.size), bytes.data, bytes.size);
}

void fuzz_pgoutput(const uint8_t *data, size_t size)
{
    static const uint32_t COPIED[] = {25, 17, 16}; /* text, bytea, boolean */
    struct sink sink = {.captures = captures, .change = change, .doubt = doubt, .commit = commit};
    struct pgoutput log = {.sink = &sink, .database = "d"};
    struct cursor in = cursor_of(span_of(data, size));
    dw_error err = {0};
    is_open = false;
    for (bool ok = true; ok && in.left;) {
        struct span bytes = take(&in, take_network(&in, 2));
        uint8_t *message = copy_of(bytes);
        char *line = copy_of(bytes);
        dw_value values[3];
        if (pg_copied_row(COPIED, 3, line, bytes.size, values))
            read_values(values, 3);
        ok = pgoutput_read(&log, message, bytes.size, &err);
        CHECK(ok ? err.code == DW_OK : err.code == DW_STORE && log.unreadable);
        is_open |= bytes.size && *bytes.data == 'B';
        free(message);
        free(line);
    }
    pgoutput_free(&log);
}
