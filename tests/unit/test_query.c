/* What only a program sees of SQL: types before the first row, bound values, cancelling, and a
 * statement inside a write transaction. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "query/sql/statement.h"

static const char definition[] =
    "{\"timezone\": \"UTC\", \"sources\": {\"s\": {\"from\": \"t\", \"key\": [\"id\"],"
    " \"columns\": {\"id\": \"int\", \"v\": \"text\", \"m\": \"decimal(16,2)\", \"f\": \"float\","
    "  \"b\": \"bool\", \"d\": \"date\", \"t\": \"timestamp\"}}}, \"tables\": {}}";

static const char event[] =
    "{\"database\":\"d\",\"table\":\"t\",\"type\":\"insert\",\"ts\":1577880000,\"data\":{\"id\":1,"
    "\"v\":\"it's\",\"m\":16.2,\"f\":0.5,\"b\":1,\"d\":\"2020-01-02\",\"t\":\"1970-01-01 "
    "00:00:01.5\"}}\n";

static char folder[64];
static dw_store *store;
static dw_error err;

static int set_up(void **state)
{
    (void)state;
    snprintf(folder, sizeof folder, "/tmp/dw-query-XXXXXX");
    dw_ingest *ingest = NULL;
    dw_chunk chunk = {.data = event, .size = strlen(event)};
    bool bad = !mkdtemp(folder) || dw_init(folder, definition, strlen(definition), NULL, &err) ||
               dw_open(folder, NULL, &store, &err) || dw_ingest_open(store, NULL, &ingest, &err) ||
               dw_ingest_feed(ingest, &chunk, &err) || dw_ingest_finish(ingest, NULL, &err);
    dw_ingest_close(ingest);
    return bad;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    dw_close(store);
    return nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static dw_rows *ask(const char *sql, const dw_parameter *parameters, size_t count)
{
    dw_query_request request = {
        .size = sizeof request, .sql = sql, .parameters = parameters, .parameter_count = count};
    dw_rows *rows = NULL;
    dw_query_with(store, &request, &rows, &err);
    return rows;
}

static void types_are_known_without_a_row(void **state)
{
    (void)state;
    static const struct {
        const char *sql;
        dw_column want;
    } cases[] = {
        {"select id from s where 0", {DW_INT, 0, 0}},
        {"select x from (select v as x from s where 0)", {DW_TEXT, 0, 0}},
        {"select f from s where 0", {DW_FLOAT, 0, 0}},
        {"select b from s where 0", {DW_BOOL, 0, 0}},
        {"select dt from s where 0", {DW_DATE, 0, 0}},
        {"select _time from s where 0", {DW_TIMESTAMP, 0, 0}},
        {"select m from s where 0", {DW_DECIMAL, 16, 2}},
        {"select nvl(sum(m), 0) from s having count(*) > 9", {DW_DECIMAL, 38, 2}},
        {"select m * 2 from s", {0}},
        {"select coalesce(m, 'none') from s", {0}},
        {"select coalesce(m, 0.125) from s", {0}},
        {"select id from s union all select 'x'", {0}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        dw_rows *rows = ask(cases[i].sql, NULL, 0);
        assert_non_null(rows);
        dw_column got = dw_rows_column(rows, 0);
        if (memcmp(&got, &cases[i].want, sizeof got) != 0)
            fail_msg("%s: %d(%d,%d)", cases[i].sql, got.type, got.precision, got.scale);
        dw_rows_close(rows);
    }
}

static void dw_query_gives_a_timestamp_as_text(void **state)
{
    (void)state;
    dw_rows *rows = ask("select t from s", NULL, 0);
    assert_int_equal(dw_rows_next(rows, &err), DW_OK);
    assert_int_equal(dw_rows_value(rows, 0)->type, DW_TIMESTAMP);
    assert_int_equal(dw_rows_value(rows, 0)->integer, 1500000);
    dw_rows_close(rows);

    assert_int_equal(dw_query(store, "select t from s", &rows, &err), DW_OK);
    assert_int_equal(dw_rows_next(rows, &err), DW_OK);
    assert_int_equal(dw_rows_column(rows, 0).type, DW_TEXT);
    assert_int_equal(dw_rows_value(rows, 0)->type, DW_TEXT);
    dw_rows_close(rows);
}

static void a_parameter_of_each_type_equals_its_column(void **state)
{
    (void)state;
    dw_day day = DW_DAY_NONE;
    dw_day_parse("2020-01-02", &day, &err);
    const dw_parameter parameters[] = {
        {"id", {DW_INT, .integer = 1}},
        {"v", {DW_TEXT, .text = "it's not", .size = 4}},
        {"m", {DW_DECIMAL, .text = "16.20", .size = 5}},
        {"f", {DW_FLOAT, .real = 0.5}},
        {"b", {DW_BOOL, .integer = 1}},
        {"d", {DW_DATE, .integer = day}},
        {"t", {DW_TIMESTAMP, .integer = 1500000}},
        {"none", {0}},
    };
    dw_rows *rows = ask("select 1 from s where id = :id and v = :v and m = :m and f = :f and "
                        "b = :b and d = :d and t = :t and :none is null",
                        parameters, COUNT_OF(parameters));
    assert_int_equal(dw_rows_next(rows, &err), DW_OK);
    dw_rows_close(rows);
}

static void wrong_parameters_are_named(void **state)
{
    (void)state;
    const dw_parameter parameters[] = {
        {"twice", {0}}, {"twice", {0}}, {"m", {DW_DECIMAL, .text = "1,5", .size = 3}}};
    static const char *const cases[][2] = {{"select :twice", ":twice is given twice"},
                                           {"select :m", ":m is no value of its type"},
                                           {"select :other", ":other is given no value"},
                                           {"select ?", "is written :name"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(ask(cases[i][0], parameters, COUNT_OF(parameters)));
        assert_non_null(strstr(err.message, cases[i][1]));
    }
}

static void *cancel(void *context)
{
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    dw_cancel(context);
    return NULL;
}

static void another_thread_ends_an_endless_statement(void **state)
{
    (void)state;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, cancel, store), 0);
    assert_null(
        ask("with n(i) as (select 1 union all select i from n) select count(*) from n", NULL, 0));
    pthread_join(thread, NULL);
    assert_int_equal(dw_error_cause(&err), DW_CAUSE_CANCELLED);
}

static void a_statement_sees_its_write_transaction(void **state)
{
    (void)state;
    struct txn txn;
    assert_true(txn_write(&txn, store, &err));
    for (int64_t count = 1; count >= 0; count--) {
        struct statement *statement =
            statement_open(&txn, &(struct statement_options){.sql = "select count(*) from s"});
        assert_true(statement && statement_next(statement));
        assert_int_equal(statement->values[0].integer, count);
        statement_close(statement);
        kv_empty_family(txn.kv, "s");
    }
    txn_abort(&txn);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(types_are_known_without_a_row),
        TEST(dw_query_gives_a_timestamp_as_text),
        TEST(a_parameter_of_each_type_equals_its_column),
        TEST(wrong_parameters_are_named),
        TEST(another_thread_ends_an_endless_statement),
        TEST(a_statement_sees_its_write_transaction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
