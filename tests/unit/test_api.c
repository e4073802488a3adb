/* What a program sees through dwstore.h alone: requests, causes, column types, scans and clones. */
#include <errno.h>
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dwstore.h"

#include <cmocka.h>

static const char DEFINITION[] =
    "{\"timezone\": \"UTC\", \"sources\": {\"s\": {\"from\": \"t\", \"key\": [\"a\", \"b\"],"
    " \"columns\": {\"a\": \"int\", \"b\": \"text\", \"price\": \"decimal(16,2)\"}}},"
    " \"tables\": {\"z\": {\"kind\": \"zipper\", \"source\": \"s\"}}}";

static char folder[32];
static dw_store *store;
static dw_error err;

static dw_status add_row(dw_store *handle, int a, const char *b)
{
    char line[200];
    snprintf(line, sizeof line,
             "{\"database\":\"d\",\"table\":\"t\",\"type\":\"insert\",\"ts\":1592100000,"
             "\"data\":{\"a\":%d,\"b\":\"%s\",\"price\":1.5}}\n",
             a, b);
    dw_chunk chunk = {.data = line, .size = strlen(line), .line = 1};
    dw_ingest *ingest = NULL;
    if (!dw_ingest_open_with(handle, NULL, &ingest, &err) && !dw_ingest_feed(ingest, &chunk, &err))
        dw_ingest_finish(ingest, NULL, &err);
    dw_ingest_close(ingest);
    return err.code;
}

static int create_store(void **state)
{
    (void)state;
    strcpy(folder, "/tmp/dw-api-XXXXXX");
    return !mkdtemp(folder) || dw_init(folder, DEFINITION, strlen(DEFINITION), NULL, &err) ||
           dw_open(folder, NULL, &store, &err) || add_row(store, 1, "x") ||
           add_row(store, 2, "x") || add_row(store, 2, "xy") || add_row(store, 10, "x");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int remove_store(void **state)
{
    (void)state;
    dw_close(store);
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static int append(void *text, const char *bytes, size_t size)
{
    strncat(text, bytes, size);
    return 0;
}

/* The keys of the source's events in that range, as CSV. */
static void expect_keys(dw_store *handle, dw_key from, dw_key through, const char *expected)
{
    const char *columns[] = {"b", "a"};
    dw_scan_request request = {sizeof request,    "s",          .columns = columns,
                               .column_count = 2, .from = from, .through = through};
    char text[200] = "";
    dw_output output = {.format = DW_FORMAT_CSV, .write = append, .context = text};
    dw_rows *rows = NULL;
    assert_int_equal(dw_scan_with(handle, &request, &rows, &err), DW_OK);
    assert_int_equal(dw_rows_write(rows, &output, &err), DW_OK);
    dw_rows_close(rows);
    assert_string_equal(text, expected);
}

#define KEY(...)                                                                                   \
    ((dw_key){(const char *[]){__VA_ARGS__},                                                       \
              sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)})
#define NO_KEY ((dw_key){0})

static void a_request_of_an_older_or_newer_header_is_read_by_its_size(void **state)
{
    (void)state;
    dw_rows *rows = NULL;
    dw_scan_request older = {offsetof(dw_scan_request, columns), "s", .column_count = 99};
    assert_int_equal(dw_scan_with(store, &older, &rows, &err), DW_OK);
    assert_int_equal(dw_rows_width(rows), 6);
    dw_rows_close(rows);

    struct {
        dw_scan_request known;
        uint64_t added;
    } newer = {{sizeof newer, .table = "s"}, 0};
    assert_int_equal(dw_scan_with(store, &newer.known, &rows, &err), DW_OK);
    dw_rows_close(rows);
    newer.added = 1;
    assert_int_equal(dw_scan_with(store, &newer.known, &rows, &err), DW_USAGE);
    assert_int_equal(dw_scan_with(store, &(dw_scan_request){.table = "s"}, &rows, &err), DW_USAGE);
    assert_null(rows);
}

static void a_request_that_lacks_what_it_needs_is_a_wrong_call(void **state)
{
    (void)state;
    dw_rows *rows = NULL;
    bool differs = false;
    dw_diff_request diff = {sizeof diff, .from = 1, .to = 2};
    dw_export_request export = {sizeof export, .format = DW_FORMAT_PARQUET};
    assert_int_equal(dw_scan_with(store, NULL, &rows, &err), DW_USAGE);
    assert_string_equal(err.message, "no table is named");
    assert_int_equal(dw_query_with(store, NULL, &rows, &err), DW_USAGE);
    assert_int_equal(dw_diff(store, &diff, &differs, &rows, &err), DW_USAGE);
    assert_int_equal(dw_export_with(store, &export, &rows, &err), DW_USAGE);
    assert_int_equal(dw_export_with(store, NULL, &rows, &err), DW_USAGE);
}

static void types_are_known_without_a_row(void **state)
{
    (void)state;
    static const dw_type types[] = {DW_INT,  DW_TEXT, DW_DECIMAL, DW_DATE,
                                    DW_DATE, DW_DATE, DW_NULL};
    dw_rows *rows = NULL;
    assert_int_equal(dw_scan(store, "z", NULL, &rows, &err), DW_OK);
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        assert_int_equal(dw_rows_column(rows, i).type, types[i]);
    assert_int_equal(dw_rows_column(rows, 2).precision, 16);
    assert_int_equal(dw_rows_column(rows, 2).scale, 2);
    assert_int_equal(dw_rows_next(rows, &err), DW_DONE);
    dw_rows_close(rows);
    assert_int_equal(dw_partitions(store, "s", &rows, &err), DW_OK);
    assert_int_equal(dw_rows_column(rows, 1).type, DW_INT);
    dw_rows_close(rows);
}

static void a_scan_keeps_to_its_columns_and_keys(void **state)
{
    (void)state;
    expect_keys(store, KEY("2"), NO_KEY, "b,a\nx,2\nxy,2\nx,10\n");
    expect_keys(store, KEY("2"), KEY("2"), "b,a\nx,2\nxy,2\n");
    expect_keys(store, NO_KEY, KEY("2", "x"), "b,a\nx,1\nx,2\n");
    expect_keys(store, KEY("10"), KEY("2"), "b,a\n");

    dw_rows *rows = NULL;
    dw_scan_request request = {sizeof request, "s", .columns = (const char *[]){"a", "prise"},
                               .column_count = 2};
    assert_int_equal(dw_scan_with(store, &request, &rows, &err), DW_USAGE);
    assert_string_equal(err.message, "s has no column \"prise\"; did you mean \"price\"?");
    request = (dw_scan_request){sizeof request, "s", .through = KEY("1", "x", "y")};
    assert_int_equal(dw_scan_with(store, &request, &rows, &err), DW_USAGE);
}

static void cancelling_stops_one_handle(void **state)
{
    (void)state;
    dw_store *clone = NULL;
    dw_rows *rows = NULL;
    assert_int_equal(dw_clone(store, NULL, &clone, &err), DW_OK);
    assert_int_equal(dw_scan(clone, "s", NULL, &rows, &err), DW_OK);
    assert_int_equal(dw_rows_next(rows, &err), DW_OK);
    dw_cancel(clone);
    assert_int_equal(dw_rows_next(rows, &err), DW_STORE);
    assert_int_equal(dw_error_cause(&err), DW_CAUSE_CANCELLED);
    dw_rows_close(rows);
    assert_int_equal(add_row(clone, 11, "x"), DW_STORE);
    dw_close(clone);
    expect_keys(store, KEY("10"), NO_KEY, "b,a\nx,10\n");
}

static void a_clone_on_one_commit_sees_no_later_one(void **state)
{
    (void)state;
    dw_store *pinned = NULL, *second = NULL;
    dw_clone_request request = {sizeof request, .one_commit = true};
    assert_int_equal(dw_clone(store, &request, &pinned, &err), DW_OK);
    assert_int_equal(add_row(store, 11, "x"), DW_OK);
    assert_int_equal(add_row(pinned, 12, "x"), DW_USAGE);
    assert_int_equal(dw_clone(pinned, NULL, &second, &err), DW_OK);
    dw_close(pinned);
    expect_keys(store, KEY("10"), NO_KEY, "b,a\nx,10\nx,11\n");
    dw_close(store);
    store = second;
    expect_keys(second, KEY("10"), NO_KEY, "b,a\nx,10\n");
    dw_rows *rows = NULL;
    assert_int_equal(dw_history(second, "s", KEY("11", "x").columns, 2, &rows, &err), DW_NOT_FOUND);
    assert_int_equal(dw_query(second, "select count(*) from s", &rows, &err), DW_OK);
    assert_int_equal(dw_rows_next(rows, &err), DW_OK);
    assert_int_equal(dw_rows_value(rows, 0)->integer, 4);
    dw_rows_close(rows);
}

static int refuse(void *errnum, const char *bytes, size_t size)
{
    (void)bytes, (void)size;
    return *(int *)errnum;
}

static void a_failure_has_its_cause(void **state)
{
    (void)state;
    dw_rows *rows = NULL;
    int errnum = ENOSPC;
    assert_int_equal(dw_scan(store, "s", NULL, &rows, &err), DW_OK);
    assert_int_equal(dw_rows_write(rows, &(dw_output){.write = refuse, .context = &errnum}, &err),
                     DW_STORE);
    assert_int_equal(dw_error_cause(&err), DW_CAUSE_IO);
    dw_rows_close(rows);
    assert_int_equal(dw_compact(folder, NULL, NULL, &err), DW_STORE);
    assert_int_equal(dw_error_cause(&err), DW_CAUSE_BUSY);
    assert_int_equal(dw_scan(store, "none", NULL, &rows, &err), DW_USAGE);
    assert_int_equal(dw_error_cause(&err), DW_CAUSE_NONE);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, create_store, remove_store)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_request_of_an_older_or_newer_header_is_read_by_its_size),
        TEST(a_request_that_lacks_what_it_needs_is_a_wrong_call),
        TEST(types_are_known_without_a_row),
        TEST(a_scan_keeps_to_its_columns_and_keys),
        TEST(cancelling_stops_one_handle),
        TEST(a_clone_on_one_commit_sees_no_later_one),
        TEST(a_failure_has_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
