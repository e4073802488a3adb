/* What the catalog keeps in a store: the format, generations, slots, the ledger and inputs. */
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "catalog/catalog.h"
#include "catalog/input.h"
#include "catalog/ledger.h"
#include "catalog/route.h"
#include "catalog/state.h"

#include <cmocka.h>

struct fixture {
    char folder[32];
    dw_store *store;
    struct txn txn;
    dw_error err;
};

static int create_store(void **state)
{
    static struct fixture f;
    const char *definition = NULL;
    f = (struct fixture){.folder = "/tmp/dw-catalog-XXXXXX"};
    *state = &f;
    return !mkdtemp(f.folder) || dw_preset("gmall", &definition, &f.err) ||
           dw_init(f.folder, definition, strlen(definition), NULL, &f.err) ||
           dw_open(f.folder, NULL, &f.store, &f.err);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int remove_store(void **state)
{
    struct fixture *f = *state;
    txn_abort(&f->txn);
    dw_close(f->store);
    return nftw(f->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static struct txn *begin(struct fixture *f)
{
    assert_true(txn_write(&f->txn, f->store, &f->err));
    return &f->txn;
}

static void add_route(struct fixture *f, const char *columns)
{
    dw_route route = {.source_table = "t", .sink_table = "r", .sink_columns = columns};
    assert_int_equal(dw_route_add(f->store, &route, &f->err), DW_OK);
}

static void expect_text(const dw_rows *rows, const char *column, const char *text)
{
    const dw_value *value = dw_rows_find(rows, column);
    assert_int_equal(value->type, text ? DW_TEXT : DW_NULL);
    assert_true(!text || bytes_are(bytes_of(value->text, value->size), text));
}

static void a_newer_format_is_refused_by_name(void **state)
{
    struct fixture *f = *state;
    catalog_put(begin(f)->kv, "format", bytes_text("\x07"));
    assert_true(txn_commit(&f->txn));
    dw_close(f->store);
    assert_int_equal(dw_open(f->folder, NULL, &f->store, &f->err), DW_STORE);
    assert_null(f->store);
    assert_non_null(strstr(f->err.message, "the store has format 7, and dwctl " DW_VERSION));
}

static void an_aborted_change_is_not_cached(void **state)
{
    struct fixture *f = *state;
    add_route(f, "id");
    assert_true(route_remove(begin(f), bytes_text("r")));
    uint64_t aborted = f->txn.schema->generation;
    assert_null(schema_find(f->txn.schema, "live.r")->from_table);
    txn_abort(&f->txn);

    add_route(f, "id,a");
    assert_true(txn_read(&f->txn, f->store, NULL, NULL, &f->err));
    assert_int_equal(f->txn.schema->generation, aborted);
    assert_string_equal(schema_find(f->txn.schema, "live.r")->from_table, "t");
}

static void a_column_that_comes_back_gets_a_new_slot(void **state)
{
    struct fixture *f = *state;
    add_route(f, "id,a,b");
    add_route(f, "b,id");
    add_route(f, "id,a,b");
    const struct relation *live = schema_find(begin(f)->schema, "live.r");
    assert_int_equal(live->layout.slots, 4);
    assert_int_equal(relation_column(live, "a")->slot, 3);
    assert_int_equal(relation_column(live, "b")->slot, 2);
}

static void retired_slots_count_towards_the_limit(void **state)
{
    struct fixture *f = *state;
    struct buf columns = {.err = &f->err};
    buf_printf(&columns, "id");
    for (int i = 1; i < DW_COLUMNS_MAX; i++)
        buf_printf(&columns, ",c%d", i);
    add_route(f, buf_string(&columns));
    buf_free(&columns);
    dw_route route = {.source_table = "t", .sink_table = "r", .sink_columns = "id,other"};
    assert_int_equal(dw_route_add(f->store, &route, &f->err), DW_USAGE);
    assert_string_equal(f->err.message,
                        "sink_columns: over the limit of 1000, with those that live.r once had");
}

static void only_the_newest_rejects_are_kept(void **state)
{
    struct fixture *f = *state;
    begin(f);
    for (uint64_t line = 1; line <= REJECTS_KEPT + 5; line++)
        reject_put(&f->txn, 1,
                   &(struct reject){bytes_text("caf\xe9.jsonl"), line, .reason = bytes_text("no")});
    assert_true(txn_commit(&f->txn));

    const struct {
        size_t limit;
        int64_t first_line;
    } cases[] = {{0, 6}, {2, REJECTS_KEPT + 4}, {SIZE_MAX, 6}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        dw_rows *rows = NULL;
        assert_int_equal(dw_rejects(f->store, cases[i].limit, &rows, &f->err), DW_OK);
        int64_t line = cases[i].first_line;
        while (dw_rows_next(rows, &f->err) == DW_OK) {
            assert_int_equal(dw_rows_find(rows, "line")->integer, line++);
            expect_text(rows, "origin", "caf\xef\xbf\xbd.jsonl");
        }
        assert_int_equal(line, REJECTS_KEPT + 6);
        dw_rows_close(rows);
    }
}

static void a_failed_load_is_in_the_ledger_and_counted(void **state)
{
    struct fixture *f = *state;
    struct run run = run_start(f->store, "load", DAY_1970);
    run_failed(f->store, &run, &(dw_error){DW_STORE, "the disk is full"});
    assert_int_equal(run.number, 1);
    assert_int_equal(globals_get(begin(f)).load_failures, 1);
    txn_abort(&f->txn);

    dw_rows *rows = NULL;
    assert_int_equal(dw_runs(f->store, 0, &rows, &f->err), DW_OK);
    assert_int_equal(dw_rows_next(rows, &f->err), DW_OK);
    expect_text(rows, "outcome", "failed");
    expect_text(rows, "detail", "the disk is full");
    expect_text(rows, "stored", NULL);
    assert_int_equal(dw_rows_find(rows, "opened")->type, DW_INT);
    assert_int_equal(dw_rows_find(rows, "day")->integer, DAY_1970);
    assert_null(dw_rows_find(rows, "nothing"));
    assert_int_equal(dw_rows_next(rows, &f->err), DW_DONE);
    dw_rows_close(rows);
}

static void staleness_lies_between_the_seal_and_the_last_load(void **state)
{
    struct fixture *f = *state;
    const struct relation *orders = schema_find(begin(f)->schema, "dim_order_info");
    const struct relation *refunds = schema_find(f->txn.schema, "dwd_refund_payment");
    struct state zipper = {.sealed_through = 10, .loaded_through = 20};
    state_put(&f->txn, refunds, &(struct state){.loaded_through = 14});
    const struct {
        dw_day changed, zipper, snapshot;
    } steps[] = {{21, DW_DAY_NONE, DW_DAY_NONE}, {15, 15, DW_DAY_NONE}, {3, 11, 11}, {12, 11, 11}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        stale_key(&f->txn, orders, &zipper, bytes_text("k"), steps[i].changed);
        state_put(&f->txn, orders, &zipper);
        assert_int_equal(state_stale_from(&f->txn, orders), steps[i].zipper);
        assert_int_equal(state_stale_from(&f->txn, refunds), steps[i].snapshot);
    }
    struct bytes noted;
    assert_true(kv_get(kv_side(f->txn.kv, "stale", orders->name), bytes_text("k"), &noted));
    assert_true(bytes_are(noted, "\x0b"));
}

static void clearing_troubles_keeps_positions(void **state)
{
    struct fixture *f = *state;
    input_fact_put(begin(f), "a", INPUT_POSITION, bytes_text("12"));
    assert_true(txn_commit(&f->txn));
    assert_int_equal(dw_input_trouble(f->store, "a", "gone", &f->err), DW_OK);
    assert_int_equal(dw_input_trouble(f->store, "ab", "lost", &f->err), DW_OK);
    for (int cleared = 0; cleared <= 1; cleared++) {
        dw_rows *rows = NULL;
        assert_int_equal(dw_inputs(f->store, &rows, &f->err), DW_OK);
        assert_int_equal(dw_rows_next(rows, &f->err), DW_OK);
        expect_text(rows, "position", "12");
        expect_text(rows, "trouble", cleared ? NULL : "gone");
        assert_int_equal(dw_rows_next(rows, &f->err), cleared ? DW_DONE : DW_OK);
        expect_text(rows, "input", cleared ? "a" : "ab");
        dw_rows_close(rows);
        assert_int_equal(dw_input_trouble(f->store, NULL, NULL, &f->err), DW_OK);
    }
}

#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, create_store, remove_store)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_newer_format_is_refused_by_name),
        STORE_TEST(an_aborted_change_is_not_cached),
        STORE_TEST(a_column_that_comes_back_gets_a_new_slot),
        STORE_TEST(retired_slots_count_towards_the_limit),
        STORE_TEST(only_the_newest_rejects_are_kept),
        STORE_TEST(a_failed_load_is_in_the_ledger_and_counted),
        STORE_TEST(staleness_lies_between_the_seal_and_the_last_load),
        STORE_TEST(clearing_troubles_keeps_positions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
