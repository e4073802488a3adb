/* What a definition compiles to, and the exact message of each fault. For legibility the JSON here
 * has ' in place of ", and ` in place of '. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/day.h"
#include "catalog/definition.h"

#include <cmocka.h>

#define TOP(more) "{'timezone': 'UTC'" more "}"
#define SOURCE(members) TOP(", 'sources': {'s': {" members "}}")
#define COLUMNS(more) SOURCE("'from': 't', 'key': ['id'], 'columns': {'id': 'int', " more "}")
#define TABLES(tables)                                                                             \
    TOP(", 'sources': {"                                                                           \
        "'s': {'from': 't', 'key': ['id'], 'columns': "                                            \
        "      {'id': 'int', 'v': 'text', 'ref': 'int', 'done': 'date'}},"                         \
        "'o': {'from': 'u', 'key': ['id'], 'columns': "                                            \
        "      {'id': 'int', 'v': 'text', 'owner': 'int', 'city': 'text'}}},"                      \
        "'tables': {" tables ", 'orders': {'kind': 'zipper', 'source': 'o'}}")
#define ZIPPER(more) TABLES("'z': {'kind': 'zipper', 'source': 's'" more "}")
#define SNAPSHOT(more) TABLES("'f': {'kind': 'snapshot', 'source': 's'" more "}")
#define LOOKUP(on, columns) "{'table': 'orders', 'on': [" on "], 'columns': [" columns "]}"

static char *requote(const char *text)
{
    char *copy = strdup(text);
    assert_non_null(copy);
    for (char *at = copy; *at; at++) {
        if (*at == '\'')
            *at = '"';
        else if (*at == '`')
            *at = '\'';
    }
    return copy;
}

static struct schema *compile(const char *text, dw_error *err)
{
    char *json = requote(text);
    err_clear(err);
    struct schema *schema = definition_check(bytes_text(json), err);
    free(json);
    return schema;
}

static void refused(const char *text, const char *message)
{
    dw_error err;
    char *wanted = requote(message);
    assert_null(compile(text, &err));
    assert_memory_equal(err.message, "definition: ", strlen("definition: "));
    assert_string_equal(err.message + strlen("definition: "), wanted);
    assert_int_equal(err.code, DW_USAGE);
    free(wanted);
}

static struct schema *accepted(const char *text)
{
    static dw_error err;
    struct schema *schema = compile(text, &err);
    assert_string_equal(err.message, "");
    return schema;
}

static void bad_syntax_has_a_line_and_a_column(void **state)
{
    (void)state;
    refused(" \r\n", "the file is empty");
    refused("{\r\n  'a': 1,\r\n}", "line 2, column 9: JSON allows no comma after the last item");
    refused("{\n // note\n}", "line 2, column 2: JSON allows no comments");
    refused("{`a`: 1}", "line 1, column 2: JSON strings need double quotes");
    refused("{'名字'：1}", "line 1, column 6: only ASCII quotes, spaces and punctuation may stand "
                           "between strings");
    refused("{'a': 'b\n}", "line 1, column 9: a string is not closed on its line");
    refused("{'a': 1\n 'b': 2}",
            "line 2, column 2: this is not JSON; is a comma, quote or bracket missing?");
    refused("{'a': {'b': 1}\n", "line 1, column 15: the file ends before its JSON is complete");
    refused("[]", "must be an object, in { }");
}

static void what_cjson_would_misread_is_refused(void **state)
{
    (void)state;
    refused(TOP("") "\n{}", "line 2, column 1: text after the end of the definition");
    refused("{'timezone': 'UTC\\u0000x'}", "line 1, column 18: \\u0000 is not allowed");
    refused("{'timezone': 'UTC\\uZZZZ'}", "line 1, column 18: \\u needs four hex digits");
    refused("{'a': 'c:\\data'}",
            "line 1, column 10: an unknown escape; a backslash is written \\\\");
    refused("{'a': '\xd5\xc5'}", "line 1, column 8: this is not UTF-8; save the file as UTF-8");
    refused("\xff\xfe{", "the file is UTF-16; save it as UTF-8");
    refused(TOP(", 'timezone': 'UTC'"), "timezone: is given twice");
    refused(COLUMNS("'id': 'text'"), "sources.s.columns.id: the name 'id' is used twice");
    refused("{'Timezone': 'UTC'}", "Timezone: unknown option 'Timezone'; did you mean 'timezone'?");
    schema_release(accepted(COLUMNS("'a\\\\u0000': 'int', 'b\\'//,]': 'int'")));
}

static void top_level_faults(void **state)
{
    (void)state;
    refused("{}", "timezone: is required");
    refused("{'timezone': 8}", "timezone: must be a string");
    refused("{'timezone': 'Mars/Olympus'}", "timezone: unknown time zone 'Mars/Olympus'; give an "
                                            "IANA name, such as Asia/Shanghai");
    refused(TOP(", 'sources': []"), "sources: must be an object, in { }");
    refused(TOP(", 'routes_from': 'a'"), "routes_from: must be a list, in [ ]");
    refused(TOP(", 'routes_from': ['a', 'db.']"),
            "routes_from[1]: the name 'db.' is neither a table nor database.table");
    refused(TOP(", 'schedule': {'at': '24:00'}"),
            "schedule.at: '24:00' is not a time of day from 00:00 to 23:59");
    refused(TOP(", 'schedule': {'at': '1:30 pm'}"),
            "schedule.at: '1:30 pm' is not a time of day from 00:00 to 23:59");
    const char *const days[] = {"0", "1.5", "'7'", "1e99"};
    for (size_t i = 0; i < COUNT_OF(days); i++) {
        dw_error err = {0};
        struct buf text = {.err = &err};
        buf_printf(&text, TOP(", 'schedule': {'retain_days': %s}"), days[i]);
        refused(buf_string(&text), "schedule.retain_days: must be a whole number from 1 to 36500; "
                                   "leave it out to keep every day");
        buf_free(&text);
    }
}

static void source_faults(void **state)
{
    (void)state;
    refused(TOP(", 'sources': {'a/b': {}}"),
            "sources.a/b: the name 'a/b' may hold only A-Z, a-z, 0-9 and _");
    refused(SOURCE("'key': ['id'], 'columns': {'id': 'int'}"), "sources.s.from: is required");
    refused(SOURCE("'from': 't', 'key': [], 'columns': {}"), "sources.s.key: must not be empty");
    refused(SOURCE("'from': 't', 'key': ['uid'], 'columns': {'id': 'int'}"),
            "sources.s.key[0]: unknown column 'uid'; did you mean 'id'?");
    refused(SOURCE("'from': 't', 'key': ['id', 'id'], 'columns': {'id': 'int'}"),
            "sources.s.key[1]: 'id' is listed twice");
    refused(SOURCE("'from': 't', 'key': ['id'], 'columns': {'id': 'int'}, 'deletes': 'yes'"),
            "sources.s.deletes: unknown value 'yes'; choose from ignore, apply");
    refused(SOURCE("'from': 't', 'key': ['id'], 'columns': {'id': 'int'}, 'absent': null"),
            "sources.s.absent: write 'null' in quotes, or 'keep'");
}

static void column_faults(void **state)
{
    (void)state;
    refused(COLUMNS("'v': 'txet'"),
            "sources.s.columns.v: unknown type 'txet'; did you mean 'text'?");
    refused(COLUMNS("'v': 'varchar'"), "sources.s.columns.v: unknown type 'varchar'; choose from "
                                       "int, decimal(p,s), float, bool, text, date, timestamp");
    refused(COLUMNS("'v': 'decimal(39,2)'"), "sources.s.columns.v: 'decimal(39,2)' is not "
                                             "decimal(p,s) with p from 1 to 38 and s from 0 to p");
    refused(COLUMNS("'v': {'mask': 'md5'}"), "sources.s.columns.v.type: is required");
    refused(COLUMNS("'v': {'type': 'int', 'mask': 'md5'}"),
            "sources.s.columns.v.mask: only a text column can be masked");
    refused(COLUMNS("'v': {'type': 'text', 'mask': 'sha1'}"),
            "sources.s.columns.v.mask: unknown value 'sha1'; choose from md5, hmac-sha256");
    refused(COLUMNS("'v': {'type': 'date', 'zone': 'UTC'}"),
            "sources.s.columns.v.zone: is only for a timestamp column");
    refused(COLUMNS("'ID': 'int'"),
            "sources.s.columns.ID: the name differs from 'id' only in case");
    refused(COLUMNS("'v ': 'int'"),
            "sources.s.columns.v : the name 'v ' starts or ends with a space");
    refused(COLUMNS("'v': {'type': 'text', 'from': 'id'}"),
            "sources.s.columns.v: 'id' in the input would fill both this column and 'id'");
}

static void names_that_dwctl_adds_are_refused_only_where_they_collide(void **state)
{
    (void)state;
#define DATED(table)                                                                               \
    TOP(", 'sources': {'s': {'from': 't', 'key': ['id'], 'columns': {'id': 'int', "                \
        "'start_date': 'date'}}}, 'tables': {'z': {'source': 's', " table "}}")
    refused(COLUMNS("'dt': 'date'"),
            "sources.s.columns.dt: every source has a column 'dt' of its own; give the source`s "
            "column another name, with 'from': 'dt'");
    refused(DATED("'kind': 'zipper'"),
            "tables.z: every zipper has a column 'start_date' of its own; give the source`s column "
            "another name, with 'from': 'start_date'");
    schema_release(accepted(DATED("'kind': 'zipper', 'columns': ['id']")));
    schema_release(accepted(DATED("'kind': 'snapshot'")));
    schema_release(accepted(COLUMNS("'day': {'type': 'date', 'from': 'dt'}")));
}

static void a_masked_column_is_not_kept_clear_by_another_source(void **state)
{
    (void)state;
#define TWO_SOURCES(from)                                                                          \
    TOP(", 'sources': {'a': {'from': 'db.user_*', 'key': ['id'], 'columns': {'id': 'int', "        \
        "'tel': {'type': 'text', 'mask': 'md5'}}}, 'b': {'from': '" from "', 'key': ['id'], "      \
        "'columns': {'id': 'int', 'tel': 'text'}}}")
    refused(TWO_SOURCES("user_1"),
            "sources.b.columns.tel: a.tel is the same upstream column; mask both or neither");
    schema_release(accepted(TWO_SOURCES("other.user_1")));
    schema_release(accepted(TWO_SOURCES("shops")));
}

static void table_faults(void **state)
{
    (void)state;
    refused(ZIPPER(", 'sorce': 's'"),
            "tables.z.sorce: unknown option 'sorce'; did you mean 'source'?");
    refused(TABLES("'z': {'source': 's'}"), "tables.z.kind: is required");
    refused(TABLES("'s': {'kind': 'zipper', 'source': 's'}"),
            "tables.s: the name 's' is used twice");
    refused(TABLES("'z': {'kind': 'zipper', 'source': 'nowhere'}"),
            "tables.z.source: unknown source 'nowhere'; choose from s, o");
    refused(TABLES("'f': {'kind': 'snapshot', 'source': 'orders'}"),
            "tables.f.source: 'orders' is a zipper, not a source");
    refused(ZIPPER(", 'columns': ['v']"), "tables.z.columns: must hold the key column 'id'");
    refused(ZIPPER(", 'columns': ['id'], 'track': ['v']"),
            "tables.z.track[0]: 'v' must be in the table`s 'columns' too");
    refused(ZIPPER(", 'complete_on': ['done']"),
            "tables.z.complete_on: is only for a snapshot table");
    refused(SNAPSHOT(", 'track': ['v']"), "tables.f.track: is only for a zipper table");
    refused(SNAPSHOT(", 'complete_on': ['v']"),
            "tables.f.complete_on[0]: 'v' is text, not a date or a timestamp");
}

static void lookup_faults(void **state)
{
    (void)state;
    refused(SNAPSHOT(", 'lookups': [{'table': 'f', 'on': ['ref'], 'columns': ['city']}]"),
            "tables.f.lookups[0].table: 'f' is a snapshot, not a zipper");
    refused(SNAPSHOT(", 'lookups': [" LOOKUP("'v'", "'city'") "]"),
            "tables.f.lookups[0].on[0]: 'v' is text, but the key orders.id is int");
    refused(SNAPSHOT(", 'lookups': [" LOOKUP("'ref', 'id'", "'city'") "]"),
            "tables.f.lookups[0].on: must name as many columns as the key of orders has: 1");
    refused(SNAPSHOT(", 'lookups': [" LOOKUP("'ref'", "'v'") "]"),
            "tables.f.lookups[0].columns[0]: the table`s source already gives a column 'v'; rename "
            "one, with 'columns': {'new_name': 'v'}");
    refused(SNAPSHOT(", 'lookups': [" LOOKUP("'owner'", "'owner'") "]"),
            "tables.f.lookups[0].on[0]: 'owner' must come from the source or from an earlier "
            "lookup");
}

static struct buf *with_columns(struct buf *text, int count)
{
    text->size = 0;
    buf_printf(text,
               "{'timezone': 'UTC', 'sources': {'s': {'from': 't', 'key': ['c0'], 'columns':");
    for (int i = 0; i < count; i++)
        buf_printf(text, "%s'c%d': 'int'", i ? ", " : "{", i);
    buf_printf(text, "}}}}");
    return text;
}

static void limits_are_named(void **state)
{
    (void)state;
    dw_error err = {0};
    struct buf text = {.err = &err};
    schema_release(accepted(buf_string(with_columns(&text, 1000))));
    refused(buf_string(with_columns(&text, 1001)),
            "sources.s.columns: 1001 columns are over the limit of 1000");
    char deep[DW_JSON_DEPTH_MAX + 2] = {0};
    memset(deep, '[', DW_JSON_DEPTH_MAX + 1);
    refused(deep, "line 1, column 101: nested deeper than the limit of 100");
    for (int size = 128; size <= 129; size++) {
        text.size = 0;
        buf_printf(&text, TABLES("'%0*d': {'kind': 'zipper', 'source': 's'}"), size, 0);
        schema_release(compile(buf_string(&text), &err));
        assert_int_equal(strstr(err.message, "is over the limit of 128 characters") != NULL,
                         size == 129);
    }
    buf_free(&text);
}

static void defaults_and_order(void **state)
{
    (void)state;
    struct schema *schema = accepted(
        SNAPSHOT(", 'lookups': [" LOOKUP("'ref'", "'owner'") ", " LOOKUP("'owner'", "'city'") "]"));
    const struct relation *orders = &schema->relations[2], *facts = &schema->relations[3];
    const char *const names[] = {"id", "v", "ref", "done", "owner", "city"};
    assert_string_equal(orders->name, "orders");
    assert_int_equal(facts->column_count, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(facts->columns[i].name, names[i]);
    assert_ptr_equal(facts->lookups[1].on[0], relation_column(facts, "owner"));
    assert_ptr_equal(facts->columns[5].origin, relation_column(orders, "city"));
    assert_true(facts->keep_on_null && !orders->keep_on_null && orders->columns[1].tracked);
    assert_int_equal(schema->load_at, 1800 * SECOND);
    schema_release(schema);

    schema = accepted(TOP(", 'schedule': {'at': '2:05', 'retain_days': 7}"));
    assert_int_equal(schema->load_at, 7500 * SECOND);
    assert_int_equal(schema->retain_days, 7);
    schema_release(schema);
}

static bool matches(const char *pattern, const char *text)
{
    return pattern_matches(bytes_text(pattern), bytes_text(text));
}

static void only_a_star_is_special_in_a_pattern(void **state)
{
    (void)state;
    assert_true(matches("user_*", "user_") && matches("user_*", "user_07") && matches("*", ""));
    assert_true(matches("a*b*c", "abbcbc") && matches("*_log", "x_log_log") &&
                matches("t[1]", "t[1]"));
    assert_false(matches("user", "user_1") || matches("a*b", "abc") || matches("t?", "t1") ||
                 matches("t[1]", "t1") || matches("User", "user"));

    struct schema *schema = accepted(TOP(", 'routes_from': ['conf*.routes', 'more']"));
    assert_true(schema_routes_from(schema, &(struct upstream_table){"config", "", "routes"}));
    assert_true(schema_routes_from(schema, &(struct upstream_table){NULL, "", "routes"}));
    assert_true(schema_routes_from(schema, &(struct upstream_table){"any", "", "more"}));
    assert_false(schema_routes_from(schema, &(struct upstream_table){"shop", "", "routes"}));
    schema_release(schema);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_syntax_has_a_line_and_a_column),
        cmocka_unit_test(what_cjson_would_misread_is_refused),
        cmocka_unit_test(top_level_faults),
        cmocka_unit_test(source_faults),
        cmocka_unit_test(column_faults),
        cmocka_unit_test(names_that_dwctl_adds_are_refused_only_where_they_collide),
        cmocka_unit_test(a_masked_column_is_not_kept_clear_by_another_source),
        cmocka_unit_test(table_faults),
        cmocka_unit_test(lookup_faults),
        cmocka_unit_test(limits_are_named),
        cmocka_unit_test(defaults_and_order),
        cmocka_unit_test(only_a_star_is_special_in_a_pattern),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
