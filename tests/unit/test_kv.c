/* The LMDB wrapper: handles across transactions, sticky failures and the directory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "kv/kv.h"

struct fixture {
    char folder[64];
    struct kv *kv;
    dw_error err;
};

static int set_up(void **state)
{
    struct fixture *f = *state = calloc(1, sizeof *f);
    if (!f)
        return -1;
    snprintf(f->folder, sizeof f->folder, P_tmpdir "/dwctl-kv-XXXXXX");
    f->kv = mkdtemp(f->folder) ? kv_open(f->folder, KV_CREATE, &f->err) : NULL;
    return f->kv ? 0 : -1;
}

static int remove_path(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    kv_close(f->kv);
    int result = nftw(f->folder, remove_path, 4, FTW_DEPTH | FTW_PHYS);
    free(f);
    return result;
}

static void put(struct fixture *f, dw_day from, dw_day through, const char *value)
{
    struct kv_txn *txn = kv_write(f->kv, NULL, NULL, &f->err);
    for (dw_day day = from; day <= through; day++)
        kv_put(kv_partition(txn, "t", day), bytes_text("k"), bytes_text(value));
    assert_true(kv_commit(txn));
}

static bool has(struct kv_txn *txn, dw_day day, const char *value)
{
    struct bytes found;
    return kv_get(kv_partition(txn, "t", day), bytes_text("k"), &found) && bytes_are(found, value);
}

static void ask_for_day_one(struct kv_txn *txn, void *context)
{
    (void)context;
    kv_partition(txn, "t", 1);
}

static void a_reader_keeps_its_commit_while_partitions_appear(void **state)
{
    struct fixture *f = *state;
    put(f, 1, 1, "old");
    struct kv_txn *reader = kv_read(f->kv, ask_for_day_one, NULL, &f->err);
    put(f, 1, 2, "new");
    assert_true(has(reader, 1, "old"));
    assert_int_equal(kv_count(kv_partition(reader, "t", 2)), 0);
    kv_abort(reader);
    reader = kv_read(f->kv, NULL, NULL, &f->err);
    assert_true(has(reader, 1, "new") && has(reader, 2, "new"));
    kv_abort(reader);
}

static void an_aborted_handle_never_names_another_partition(void **state)
{
    struct fixture *f = *state;
    struct kv_txn *txn = kv_write(f->kv, NULL, NULL, &f->err);
    kv_put(kv_partition(txn, "t", 1), bytes_text("k"), bytes_text("lost"));
    kv_abort(txn);
    put(f, 2, 2, "kept");
    txn = kv_read(f->kv, ask_for_day_one, NULL, &f->err);
    assert_int_equal(kv_count(kv_partition(txn, "t", 1)), 0);
    assert_true(has(txn, 2, "kept"));
    kv_abort(txn);
}

static void a_failed_transaction_commits_nothing(void **state)
{
    struct fixture *f = *state;
    put(f, 1, 1, "old");
    struct kv_txn *txn = kv_write(f->kv, NULL, NULL, &f->err);
    kv_put(kv_partition(txn, "t", 1), bytes_text("k"), bytes_text("new"));
    err_set(&f->err, DW_DATA, "first");
    kv_damaged(kv_partition(txn, "t", 1), "second");
    assert_false(kv_commit(txn));
    assert_string_equal(f->err.message, "first");
    err_clear(&f->err);
    txn = kv_read(f->kv, ask_for_day_one, NULL, &f->err);
    assert_true(has(txn, 1, "old"));
    kv_abort(txn);
}

static void the_directory_follows_a_transactions_own_writes(void **state)
{
    struct fixture *f = *state;
    put(f, 1, 3, "v");
    struct kv_txn *txn = kv_write(f->kv, NULL, NULL, &f->err);
    kv_put(kv_partition(txn, "t2", 1), bytes_text("k"), bytes_text("v"));
    kv_put(kv_side(txn, "index", "t"), bytes_text("k"), bytes_text("v"));
    kv_delete(kv_partition(txn, "t", 1), bytes_text("k"));
    assert_int_equal(kv_first_day(txn, "t", 1), 2);
    kv_empty_family(txn, "t");
    char name[KV_NAME_BYTES_MAX] = "";
    uint64_t rows = 0;
    assert_true(kv_next_part(txn, name, &rows));
    assert_string_equal(name, "t2/0001-01-01");
    assert_false(kv_next_part(txn, name, &rows));
    assert_true(kv_commit(txn));
    assert_true(kv_check(f->kv, NULL, NULL, &f->err));
}

static void assert_total(struct kv_txn *txn, const char *family, uint64_t rows, uint64_t partitions)
{
    assert_int_equal(kv_total(txn, family).rows, rows);
    assert_int_equal(kv_total(txn, family).partitions, partitions);
}

static void a_total_follows_its_partitions_and_is_checked(void **state)
{
    struct fixture *f = *state;
    put(f, 1, 3, "v");
    struct kv_txn *txn = kv_write(f->kv, NULL, NULL, &f->err);
    assert_total(txn, "t", 3, 3);
    kv_put(kv_partition(txn, "t", 2), bytes_text("l"), bytes_text("v"));
    kv_put(kv_partition(txn, "t2", 1), bytes_text("k"), bytes_text("v"));
    kv_put(kv_side(txn, "index", "t"), bytes_text("k"), bytes_text("v"));
    kv_empty(kv_partition(txn, "t", 1));
    assert_total(txn, "t", 3, 2);
    assert_total(txn, "t2", 1, 1);
    kv_empty_family(txn, "t2");
    assert_total(txn, "t2", 0, 0);
    assert_true(kv_commit(txn));
    assert_true(kv_check(f->kv, NULL, NULL, &f->err));

    txn = kv_write(f->kv, NULL, NULL, &f->err);
    kv_put(kv_part(txn, "#parts"), bytes_text("t/"), bytes_text("\x04\x02"));
    assert_true(kv_commit(txn));
    assert_false(kv_check(f->kv, NULL, NULL, &f->err));
    assert_non_null(strstr(f->err.message, "a total is not the sum of its partitions"));
}

static void a_reader_meets_more_partitions_than_it_can_have_open(void **state)
{
    enum { DAYS = 34000, DAYS_PER_COMMIT = 500 };
    struct fixture *f = *state;
    for (dw_day day = 1; day <= DAYS; day += DAYS_PER_COMMIT)
        put(f, day, day + DAYS_PER_COMMIT - 1, "old");
    struct kv_txn *txn = kv_read(f->kv, NULL, NULL, &f->err);
    struct kv_cursor *cursor = kv_cursor(kv_partition(txn, "t", 1));
    struct kv_entry entry;
    assert_true(kv_next(cursor, &entry));
    put(f, DAYS - 1, DAYS + 1, "new");
    for (dw_day day = 1; day <= DAYS; day++)
        assert_true(has(txn, day, "old"));
    assert_false(has(txn, DAYS + 1, "new") || kv_next(cursor, &entry));
    assert_true(bytes_are(entry.value, "old") && has(txn, 2, "old"));
    kv_abort(txn);
    assert_true(kv_check(f->kv, NULL, NULL, &f->err));
}

static void a_writer_that_reads_many_partitions_writes_the_right_ones(void **state)
{
    enum { DAYS = 300 };
    struct fixture *f = *state;
    put(f, 1, DAYS, "old");
    struct kv_txn *txn = kv_write(f->kv, NULL, NULL, &f->err);
    for (dw_day day = 1; day <= DAYS; day++) {
        assert_true(has(txn, day, "old"));
        if (day % 3 == 0)
            kv_put(kv_partition(txn, "t", day / 3), bytes_text("k"), bytes_text("new"));
    }
    assert_true(kv_commit(txn));
    txn = kv_read(f->kv, NULL, NULL, &f->err);
    for (dw_day day = 1; day <= DAYS; day++)
        assert_true(has(txn, day, day <= DAYS / 3 ? "new" : "old"));
    kv_abort(txn);
}

static void a_second_reader_shares_an_old_commit(void **state)
{
    struct fixture *f = *state;
    put(f, 1, 200, "old");
    struct kv_txn *base = kv_read(f->kv, ask_for_day_one, NULL, &f->err);
    put(f, 1, 201, "new");
    struct kv_txn *same = kv_read_same(base, &f->err);
    for (dw_day day = 1; day <= 200; day++)
        assert_true(has(same, day, "old"));
    assert_int_equal(kv_total(same, "t").partitions, 200);
    kv_abort(same);
    assert_true(has(base, 1, "old") && has(base, 200, "old"));
    kv_abort(base);
}

static void a_revision_changes_with_each_commit_that_writes_the_part(void **state)
{
    struct fixture *f = *state;
    uint64_t seen[2][3];
    for (dw_day round = 0; round < 2; round++) {
        put(f, 1, 2 - round, "v");
        struct kv_txn *txn = kv_read(f->kv, NULL, NULL, &f->err);
        for (dw_day day = 1; day <= 3; day++)
            seen[round][day - 1] = kv_revision(kv_partition(txn, "t", day));
        kv_abort(txn);
    }
    assert_true(seen[0][0] && seen[1][0] && seen[0][0] != seen[1][0]);
    assert_true(seen[0][1] && seen[0][1] == seen[1][1]);
    assert_int_equal(seen[1][2], 0);
}

/* More than a transaction empties by itself. */
enum { MANY_DAYS = 2500 };

static void expect_only_last_day(struct fixture *f, uint64_t discarded)
{
    struct kv_txn *txn = kv_read(f->kv, NULL, NULL, &f->err);
    struct bytes value;
    assert_total(txn, "t", 1, 1);
    assert_false(has(txn, 1, "old") || has(txn, MANY_DAYS - 1, "old") ||
                 has(txn, MANY_DAYS, "old"));
    assert_true(kv_get(kv_partition(txn, "t", MANY_DAYS), bytes_text("again"), &value));
    assert_int_equal(kv_count(kv_part(txn, "#discarded")), discarded);
    kv_abort(txn);
    assert_true(kv_check(f->kv, NULL, NULL, &f->err));
}

/* The commit stands when what follows it fails, as it does when the process is killed there. */
static void partitions_are_empty_from_the_commit_that_discards_them(void **state)
{
    struct fixture *f = *state;
    put(f, 1, MANY_DAYS, "old");
    struct kv_txn *txn = kv_read(f->kv, NULL, NULL, &f->err);
    assert_true(has(txn, MANY_DAYS - 1, "old"));
    kv_abort(txn);

    txn = kv_write(f->kv, NULL, NULL, &f->err);
    assert_int_equal(kv_empty_days(txn, "t", DW_DAY_OPEN), MANY_DAYS);
    kv_put(kv_partition(txn, "t", MANY_DAYS), bytes_text("again"), bytes_text(""));
    kv_put(kv_part(txn, "#discarded"), bytes_text("unknown"), bytes_text(""));
    uint64_t discarded = kv_count(kv_part(txn, "#discarded"));
    assert_in_range(discarded, 100, MANY_DAYS / 2);
    assert_true(kv_commit(txn));
    expect_only_last_day(f, discarded);

    txn = kv_write(f->kv, NULL, NULL, &f->err);
    kv_delete(kv_part(txn, "#discarded"), bytes_text("unknown"));
    assert_true(kv_commit(txn));
    expect_only_last_day(f, 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_reader_keeps_its_commit_while_partitions_appear),
        TEST(an_aborted_handle_never_names_another_partition),
        TEST(a_failed_transaction_commits_nothing),
        TEST(the_directory_follows_a_transactions_own_writes),
        TEST(a_total_follows_its_partitions_and_is_checked),
        TEST(a_reader_meets_more_partitions_than_it_can_have_open),
        TEST(a_writer_that_reads_many_partitions_writes_the_right_ones),
        TEST(a_second_reader_shares_an_old_commit),
        TEST(a_revision_changes_with_each_commit_that_writes_the_part),
        TEST(partitions_are_empty_from_the_commit_that_discards_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
