/* The decoder of MySQL's and MariaDB's log. The input is a byte that says which, then events. */
#include "input/mysql/binlog.h"
#include "check.h"

#include <math.h>

/* As in capture.py. */
static const struct table_column COLUMNS[] = {
    {.name = "id", .sql_type = "bigint unsigned"},
    {.name = "n", .sql_type = "mediumint"},
    {.name = "y", .sql_type = "year"},
    {.name = "b", .sql_type = "bit(9)"},
    {.name = "d", .sql_type = "decimal(20,6)"},
    {.name = "f", .sql_type = "float"},
    {.name = "day", .sql_type = "date"},
    {.name = "at", .sql_type = "datetime(3)"},
    {.name = "ts", .sql_type = "timestamp(6)", .utc = true},
    {.name = "span", .sql_type = "time(2)"},
    {.name = "c", .sql_type = "char(3)", .detail = "gbk"},
    {.name = "raw", .sql_type = "uuid"},
    {.name = "v", .sql_type = "varchar(300)", .detail = "utf16"},
    {.name = "e", .sql_type = "enum('a','b')", .detail = "latin1"},
    {.name = "s", .sql_type = "set('a','b')", .detail = "utf8mb4"},
    {.name = "g", .sql_type = "point"},
    {.name = "doc", .sql_type = "json"},
};

static struct table *stored_table;
static bool ended; /* a transaction, by the event at hand */
static volatile size_t read_sum;

static bool name_charset(struct charsets *all, unsigned collation, char name[CHARSET_NAME_BYTES],
                         dw_error *err)
{
    static const char *const NAMES[] = {"utf8mb4", "latin1", "gbk",   "sjis",    "ujis",
                                        "gb18030", "ucs2",   "utf16", "utf16le", "utf32"};
    (void)all, (void)err;
    snprintf(name, CHARSET_NAME_BYTES, "%s", NAMES[collation % (sizeof NAMES / sizeof *NAMES)]);
    return true;
}

static bool fill_page(struct charsets *all, const char *name, struct span prefix,
                      struct utf8_character page[PAGE_CHARACTERS], dw_error *err)
{
    (void)all, (void)name, (void)err;
    CHECK(prefix.size <= 3);
    for (size_t i = 0; i < PAGE_CHARACTERS; i++)
        page[i] = (struct utf8_character){1, {(uint8_t)(i & 0x7f)}};
    return true;
}

static bool describe(struct dialect *dialect, const struct table_name *name,
                     struct catalog *catalog, dw_error *err)
{
    (void)dialect;
    struct table *table = table_new(name, err);
    return table_add_column(table, &(struct table_column){.name = "u", .sql_type = "uuid"}, err) &&
           table_add_column(table, &(struct table_column){.name = "i", .sql_type = "inet6"}, err) &&
           catalog_add(catalog, table, err);
}

static bool captures(struct sink *sink, const struct table_name *name, const struct table **stored)
{
    (void)sink;
    *stored = strcmp(name->table, "t") == 0 ? stored_table : NULL;
    return strcmp(name->database, "d") == 0;
}

static void check_image(const struct table *table, const struct image *image)
{
    for (size_t i = 0; image && i < table->column_count; i++) {
        const dw_value *value = &image->values[i];
        CHECK(value->type != DW_DATE || (value->integer >= 1 && value->integer < DW_DAY_OPEN));
        CHECK(value->type != DW_TIMESTAMP || (value->integer >= INT64_C(-62135596800000000) &&
                                              value->integer < INT64_C(253402300800000000)));
        CHECK(value->type != DW_FLOAT || isfinite(value->real));
        for (size_t at = 0;
             (value->type == DW_TEXT || value->type == DW_DECIMAL) && at < value->size; at++) {
            read_sum += (uint8_t)value->text[at];
            CHECK(value->type == DW_TEXT || strchr("-.0123456789", value->text[at]));
        }
    }
}

static bool change(struct sink *sink, const struct table *table, enum change kind,
                   const struct image *before, const struct image *after)
{
    (void)sink;
    CHECK(!before == (kind == CHANGE_INSERT || kind == CHANGE_TRUNCATE));
    CHECK(!after == (kind == CHANGE_DELETE || kind == CHANGE_TRUNCATE));
    check_image(table, before);
    check_image(table, after);
    return true;
}

static void passed(struct sink *sink, const struct table_name *name, enum change kind)
{
    (void)sink, (void)kind;
    read_sum += strlen(name->database) + strlen(name->table);
}

static bool doubt(struct sink *sink, const struct table_name *name, enum doubt kind)
{
    (void)kind;
    passed(sink, name, CHANGE_INSERT);
    return true;
}

static bool savepoint(struct sink *sink, const char *name)
{
    (void)sink;
    read_sum += strlen(name);
    return true;
}

static bool rollback(struct sink *sink)
{
    (void)sink;
    return ended = true;
}

static bool commit(struct sink *sink, dw_instant time)
{
    CHECK(time >= 0);
    return rollback(sink);
}

static bool prepare(struct sink *sink, const char *xid)
{
    return savepoint(sink, xid) && rollback(sink);
}

static bool resolve(struct sink *sink, const char *xid, bool commits, dw_instant time)
{
    (void)commits;
    return savepoint(sink, xid) && commit(sink, time);
}

/* A set of GTIDs reads back from its text as the same. */
static void check_gtids(const struct gtid_set *set)
{
    struct buffer first = {0}, second = {0};
    struct gtid_set again = {0};
    gtids_print(set, &first);
    CHECK(gtids_add_text(&again, buffer_string(&first)));
    gtids_print(&again, &second);
    CHECK(span_equal(buffer_span(&first), buffer_span(&second)));
    buffer_free(&first);
    buffer_free(&second);
    free(again.ranges);
}

/* Each event gets memory of its own, so that reading past its end is seen. */
static bool take_one(struct binlog *log, struct cursor *in)
{
    struct cursor header = *in;
    take(&header, 9);
    size_t size = take_number(&header, 4);
    struct span bytes = take(in, size && size < in->left ? size : in->left);
    uint8_t *event = memcpy(malloc(bytes.size), bytes.data, bytes.size);
    struct position before = log->position;
    bool was_open = log->group.open;
    dw_error err = {0};
    ended = false;
    bool ok = binlog_take(log, span_of(event, bytes.size), &err);
    free(event);
    CHECK(ok ? err.code == DW_OK : err.code == DW_STORE && log->gap);
    CHECK(!was_open || ended || (log->position.offset == before.offset && log->group.open));
    return ok;
}

void fuzz_binlog(const uint8_t *data, size_t size)
{
    dw_error err;
    stored_table = table_new(&(struct table_name){"d", NULL, "t"}, &err);
    for (size_t i = 0; i < sizeof COLUMNS / sizeof *COLUMNS; i++)
        CHECK(table_add_column(stored_table, &COLUMNS[i], &err));
    struct cursor in = cursor_of(span_of(data, size));
    struct dialect dialect = {.mariadb = take_number(&in, 1) & 1,
                              .charsets = {name_charset, fill_page, NULL},
                              .describe = describe};
    if (dialect.mariadb)
        stored_table->columns[stored_table->column_count - 1].sql_type = "longtext";
    struct sink sink = {captures,  change, passed,   doubt,   savepoint,
                        savepoint, commit, rollback, prepare, resolve};
    struct binlog log = {.sink = &sink, .dialect = &dialect};
    while (in.left && take_one(&log, &in))
        continue;
    check_gtids(&log.position.gtids);
    binlog_free(&log);
    charsets_free(&dialect.charsets);
    table_free(stored_table);
}
