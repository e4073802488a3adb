/* The machinery of migrations, driven by a trial step that leads beyond the newest format. The step
 * adds one to each of some counters, a few in each transaction, so a call that is lost or made
 * twice shows in them. */
#include <ftw.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "catalog/catalog.h"
#include "catalog/ledger.h"
#include "catalog/migrate.h"

#include <cmocka.h>

enum { COUNTERS = 12, COUNTERS_PER_CALL = 3, TRIAL_FORMAT = DW_FORMAT_VERSION + 1 };

static struct {
    char folder[32];
    dw_store *store;
    struct txn txn;
    dw_error err;
    char notices[2048];
    int points_left; /* the process is killed, or the step fails, when this reaches 0 */
    bool kills;
} f;

static uint8_t counter(struct txn *txn, uint8_t number)
{
    struct bytes value;
    return kv_get(kv_side(txn->kv, SIDE_CATALOG, NULL), bytes_of(&number, 1), &value)
               ? value.data[0]
               : 0;
}

static void pass_point(struct txn *txn)
{
    if (--f.points_left != 0)
        return;
    if (f.kills)
        raise(SIGKILL);
    err_set(txn->err, DW_STORE, "no luck");
}

static bool count_up(struct txn *txn, struct bytes from, struct buf *next)
{
    uint8_t number = from.size ? from.data[0] : 0;
    pass_point(txn);
    for (int i = 0; i < COUNTERS_PER_CALL; i++, number++) {
        uint8_t count = (uint8_t)(counter(txn, number) + 1);
        kv_put(kv_side(txn->kv, SIDE_CATALOG, NULL), bytes_of(&number, 1), bytes_of(&count, 1));
        pass_point(txn);
    }
    buf_byte(next, number);
    return number == COUNTERS;
}

static void keep_notice(void *context, const char *message)
{
    size_t used = strlen(f.notices);
    (void)context;
    snprintf(f.notices + used, sizeof f.notices - used, "%s\n", message);
}

/* Opens the store as the release that has the trial step would. */
static dw_store *open_as_next_release(void)
{
    static struct migration_step steps[TRIAL_FORMAT - 1];
    static const struct migrations trial = {steps, TRIAL_FORMAT};
    memcpy(steps, release_migrations.steps, (DW_FORMAT_VERSION - 1) * sizeof *steps);
    steps[TRIAL_FORMAT - 2] = (struct migration_step){"counted up", count_up};
    dw_options options = {.notice = keep_notice};
    return store_open_knowing(f.folder, KV_SHARED, &options, &trial, &f.err);
}

static int create_store(void **state)
{
    const char *definition = NULL;
    (void)state;
    memset(&f, 0, sizeof f);
    snprintf(f.folder, sizeof f.folder, P_tmpdir "/dw-migrate-XXXXXX");
    return !mkdtemp(f.folder) || dw_preset("gmall", &definition, &f.err) ||
           dw_init(f.folder, definition, strlen(definition), NULL, &f.err);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int remove_store(void **state)
{
    (void)state;
    txn_abort(&f.txn);
    dw_close(f.store);
    return nftw(f.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* The first `count` counters are 1 and the others 0; the store's format and its ledger agree. */
static void expect_counted(int count)
{
    struct run run;
    assert_true(txn_read(&f.txn, f.store, NULL, NULL, &f.err));
    for (uint8_t number = 0; number < COUNTERS; number++)
        assert_int_equal(counter(&f.txn, number), number < count);
    assert_int_equal(f.txn.schema->format, count == COUNTERS ? TRIAL_FORMAT : DW_FORMAT_VERSION);
    assert_int_equal(run_get(&f.txn, 1, &run), count == COUNTERS);
    assert_false(run_get(&f.txn, 2, &run));
    txn_abort(&f.txn);
}

static void expect_next_write_to_finish(void)
{
    assert_true(txn_write(&f.txn, f.store, &f.err));
    assert_int_equal(f.txn.schema->format, TRIAL_FORMAT);
    txn_abort(&f.txn);
    expect_counted(COUNTERS);
    assert_non_null(strstr(f.notices, ": counted up"));
    assert_ptr_equal(strchr(f.notices, '\n'), f.notices + strlen(f.notices) - 1);
}

static void write_until_killed(int point)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        f.points_left = point;
        f.kills = true;
        _exit(txn_write(&f.txn, open_as_next_release(), &f.err));
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void a_step_goes_on_after_a_kill_at_any_point(void **state)
{
    enum { POINTS_PER_CALL = COUNTERS_PER_CALL + 1 };
    for (int point = 0; point < COUNTERS / COUNTERS_PER_CALL * POINTS_PER_CALL; point++) {
        assert_int_equal(remove_store(state) || create_store(state), 0);
        write_until_killed(point + 1);
        f.store = open_as_next_release();
        expect_counted(point / POINTS_PER_CALL * COUNTERS_PER_CALL);
        expect_next_write_to_finish();
    }
}

static void an_earlier_release_notices_a_step_that_has_only_begun(void **state)
{
    dw_store *earlier = NULL;
    (void)state;
    assert_int_equal(dw_open(f.folder, NULL, &earlier, &f.err), DW_OK);
    assert_true(txn_read(&f.txn, earlier, NULL, NULL, &f.err));
    txn_abort(&f.txn);

    f.store = open_as_next_release();
    f.points_left = COUNTERS_PER_CALL + 3;
    assert_false(txn_write(&f.txn, f.store, &f.err));
    assert_non_null(strstr(f.err.message, "cannot migrate"));
    assert_non_null(strstr(f.err.message, "no luck"));
    for (int writing = 0; writing < 2; writing++) {
        err_clear(&f.err);
        assert_false(writing ? txn_write(&f.txn, earlier, &f.err)
                             : txn_read(&f.txn, earlier, NULL, NULL, &f.err));
        assert_non_null(strstr(f.err.message, "use a newer dwctl"));
    }
    dw_close(earlier);
    err_clear(&f.err);
    expect_counted(COUNTERS_PER_CALL);
    expect_next_write_to_finish();
}

static void a_dry_run_sees_the_newest_format_and_leaves_the_old_one(void **state)
{
    (void)state;
    f.store = open_as_next_release();
    assert_true(txn_write_dry(&f.txn, f.store, &f.err));
    assert_int_equal(f.txn.schema->format, TRIAL_FORMAT);
    assert_int_equal(counter(&f.txn, COUNTERS - 1), 1);
    txn_abort(&f.txn);
    expect_counted(0);
    assert_string_equal(f.notices, "");
    expect_next_write_to_finish();
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, create_store, remove_store)
    const struct CMUnitTest tests[] = {
        TEST(a_step_goes_on_after_a_kill_at_any_point),
        TEST(an_earlier_release_notices_a_step_that_has_only_begun),
        TEST(a_dry_run_sees_the_newest_format_and_leaves_the_old_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
