/* Work that would write more partitions than one commit can is refused before it writes any. To
 * spare the disk, those partitions are only listed in the directory: opening one would fail. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/day.h"
#include "catalog/sides.h"
#include "ingest/source.h"
#include "kv/internal.h"

#define DEFINITION(type)                                                                           \
    "{\"timezone\": \"UTC\", \"sources\": {\"s\": {\"from\": \"t\", \"key\": [\"id\"],"            \
    " \"columns\": {\"id\": \"int\", \"v\": \"" type "\"}}},"                                      \
    " \"tables\": {\"z\": {\"kind\": \"zipper\", \"source\": \"s\"}}}"

enum { TOO_MANY = KV_COMMIT_PARTITIONS_MAX + 1, FIRST_NOON = 1262347200 }; /* of 2010-01-01 */

static char folder[32];
static dw_store *store;
static dw_ingest *ingest;
static dw_error err;

static int setup(void **state)
{
    (void)state;
    strcpy(folder, "/tmp/dw-reach-XXXXXX");
    return !mkdtemp(folder) ||
           dw_init(folder, DEFINITION("int"), strlen(DEFINITION("int")), NULL, &err) ||
           dw_open(folder, NULL, &store, &err) || dw_ingest_open(store, NULL, &ingest, &err);
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int teardown(void **state)
{
    (void)state;
    dw_ingest_close(ingest);
    dw_close(store);
    return nftw(folder, remove_file, 4, FTW_DEPTH);
}

static void feed_day(int n)
{
    char line[100];
    snprintf(
        line, sizeof line,
        "{\"database\":\"d\",\"table\":\"t\",\"type\":\"insert\",\"ts\":%d,\"data\":{\"id\":1}}\n",
        FIRST_NOON + n * 86400);
    assert_int_equal(dw_ingest_feed(ingest, &(dw_chunk){.data = line, .size = strlen(line)}, &err),
                     DW_OK);
}

static void list_partitions(const char *family, dw_day first)
{
    struct txn txn;
    assert_true(txn_write(&txn, store, &err));
    for (dw_day day = first; day < first + TOO_MANY; day++) {
        char name[KV_NAME_BYTES_MAX];
        snprintf(name, sizeof name, "%s/%s", family, DAY_TEXT(day));
        directory_set(txn.kv, name, 1, 0);
    }
    assert_true(txn_commit(&txn));
}

static void expect_refusal(dw_status status, const char *advice)
{
    assert_int_equal(status, DW_STORE);
    assert_non_null(strstr(err.message, "more than 131,072 partitions"));
    assert_non_null(strstr(err.message, advice));
}

#define TEST(name) static void name(void **state __attribute__((unused)))

TEST(input_in_the_order_of_time_is_due_early)
{
    for (int n = 0; n < 2048; n++) {
        assert_false(dw_ingest_due(ingest));
        feed_day(n);
    }
    assert_true(dw_ingest_due(ingest));
    assert_int_equal(dw_ingest_commit(ingest, &err), DW_OK);
    feed_day(2048);
    assert_false(dw_ingest_due(ingest));
}

TEST(input_in_another_order_is_not)
{
    for (int n = 0; n < 3001; n++)
        feed_day(n * 1000 % 3001);
    assert_false(dw_ingest_due(ingest));
}

TEST(a_dry_run_and_a_widening_are_refused)
{
    list_partitions("s", DAY_FIRST);
    expect_refusal(dw_load(store, &(dw_load_options){.dry_run = true}, NULL, &err), "earlier day");
    expect_refusal(
        dw_apply(store, DEFINITION("text"), strlen(DEFINITION("text")), NULL, NULL, &err),
        "fewer sources");
}

TEST(a_rollback_is_refused)
{
    dw_day first = day_of_date(2010, 1, 1);
    feed_day(0);
    assert_int_equal(dw_ingest_finish(ingest, NULL, &err), DW_OK);
    assert_int_equal(dw_load(store, NULL, NULL, &err), DW_OK);
    list_partitions("z", first + 1);
    expect_refusal(dw_rollback(store, first, NULL, &err), "a later day");
}

TEST(a_retraction_is_refused)
{
    struct txn txn;
    feed_day(0);
    assert_int_equal(dw_ingest_finish(ingest, NULL, &err), DW_OK);
    uint64_t run = dw_ingest_counts(ingest).run;
    assert_true(txn_write(&txn, store, &err));
    for (uint64_t day = DAY_FIRST; day < DAY_FIRST + TOO_MANY; day++) {
        uint8_t key[TOUCHED_RUN_BYTES + DAY_BYTES + 1];
        *put_fixed(put_fixed(key, run, TOUCHED_RUN_BYTES), day, DAY_BYTES) = 's';
        kv_put(kv_side(txn.kv, SIDE_TOUCHED, NULL), bytes_of(key, sizeof key), (struct bytes){0});
    }
    assert_true(txn_commit(&txn));
    expect_refusal(dw_retract(store, run, NULL, &err), "too large to retract");
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(input_in_the_order_of_time_is_due_early),
        CASE(input_in_another_order_is_not),
        CASE(a_dry_run_and_a_widening_are_refused),
        CASE(a_rollback_is_refused),
        CASE(a_retraction_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
