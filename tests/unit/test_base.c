/* The calendar, the sorter, the pipeline and the small helpers under everything else. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <nettle/md5.h>
#include <stdio.h>
#include <time.h>

#include "base/day.h"
#include "base/pipeline.h"
#include "base/sorter.h"
#include "row/mask.h"
#include "row/md5.h"

static uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *seed >> 33;
}

static void days_agree_with_the_c_library(void **state)
{
    (void)state;
    for (dw_day day = DAY_FIRST; day <= DAY_LAST; day += day > 700000 && day < 770000 ? 1 : 97) {
        time_t seconds = (time_t)(day_midnight(day) / SECOND);
        struct tm date;
        char wanted[40];
        gmtime_r(&seconds, &date);
        snprintf(wanted, sizeof wanted, "%04d-%02d-%02d", date.tm_year + 1900, date.tm_mon + 1,
                 date.tm_mday);
        assert_string_equal(DAY_TEXT(day), wanted);
        assert_int_equal(day_of_text(bytes_text(wanted)), day);
    }
    assert_string_equal(DAY_TEXT(DAY_LAST), "9999-12-31");
    assert_int_equal(day_of_text(bytes_text("1900-02-29")), DW_DAY_NONE);
    assert_int_equal(day_of_wall(-1), DAY_1970 - 1);
}

static void short_bytes_compare_and_copy_as_memcmp_and_memcpy_do(void **state)
{
    (void)state;
    uint8_t a[40];
    uint8_t b[41];
    for (size_t i = 0; i < sizeof a; i++)
        a[i] = (uint8_t)(i + 1);
    for (size_t size = 0; size <= sizeof a; size++) {
        memset(b, 0, sizeof b);
        assert_ptr_equal(put_bytes(b, bytes_of(a, size)), b + size);
        assert_true(memcmp(a, b, size) == 0 && b[size] == 0);
        assert_true(bytes_equal(bytes_of(a, size), bytes_of(b, size)));
        assert_true(bytes_compare(bytes_of(a, size), bytes_of(b, size + 1)) < 0);
        for (size_t at = 0; at < size; at++) {
            b[at] += 0x80;
            assert_false(bytes_equal(bytes_of(a, size), bytes_of(b, size)));
            assert_true(bytes_compare(bytes_of(a, size), bytes_of(b, size)) < 0);
            assert_true(bytes_compare(bytes_of(b, size), bytes_of(a, size)) > 0);
            b[at] = a[at];
        }
    }
}

static void md5_is_the_same_on_both_sides_of_one_block(void **state)
{
    (void)state;
    uint8_t text[130];
    memset(text, 'x', sizeof text);
    for (size_t size = 0; size <= sizeof text; size++) {
        struct md5_ctx md5;
        uint8_t wanted[MD5_DIGEST_SIZE];
        uint8_t digest[MASK_BYTES_MAX];
        md5_init(&md5);
        md5_update(&md5, size, text);
        md5_digest(&md5, sizeof wanted, wanted);
        assert_int_equal(mask_digest(NULL, MASK_MD5, bytes_of(text, size), digest), sizeof wanted);
        assert_memory_equal(digest, wanted, sizeof wanted);
    }
}

/* Up to two full queues and a rest, so that every lane, and both ways of hashing, have their turn.
 */
static void queued_texts_get_the_digests_that_nettle_gives(void **state)
{
    (void)state;
    enum { MOST = 2 * MD5_LANES + 3, STRIDE = MD5_BYTES + 1 };
    uint64_t seed = 1;
    struct md5_queue queue = {0};
    for (size_t turn = 0; turn < 40 * MOST; turn++) {
        uint8_t wanted[MOST * STRIDE] = {0}, digests[MOST * STRIDE] = {0};
        struct buf out = {.data = digests, .size = sizeof digests};
        for (size_t i = 0; i <= turn % MOST; i++) {
            uint8_t text[MD5_SHORT_BYTES];
            size_t size = next_random(&seed) % (sizeof text + 1);
            for (size_t at = 0; at < size; at++)
                text[at] = (uint8_t)next_random(&seed);
            struct md5_ctx md5;
            md5_init(&md5);
            md5_update(&md5, size, text);
            md5_digest(&md5, MD5_BYTES, wanted + i * STRIDE);
            md5_queue_add(&queue, bytes_of(text, size), &out, i * STRIDE);
        }
        md5_queue_flush(&queue, &out);
        assert_memory_equal(digests, wanted, sizeof wanted);
    }
}

static void sort_and_check(struct sorter *sorter, uint64_t count, uint64_t spill_every)
{
    uint64_t seed = count;
    for (uint64_t i = 0; i < count; i++) {
        char key[32];
        uint64_t number = next_random(&seed) % 500;
        int size = snprintf(key, sizeof key, number % 2 ? "%d" : "a long prefix %d", (int)number);
        size_t padding = i == 7 ? 600000 : number;
        uint8_t *value = sorter_add(sorter, bytes_of(key, (size_t)size), 8 + padding);
        memset(put_fixed(value, i, 8), 0, padding);
        if (i % spill_every == spill_every - 1)
            sorter_spill(sorter);
    }
    char last[32] = "";
    uint64_t last_number = 0;
    uint64_t seen = 0;
    for (struct bytes key, value; sorter_next(sorter, &key, &value); seen++) {
        int order = bytes_compare(bytes_text(last), key);
        assert_true(order < 0 || (order == 0 && last_number < get_fixed(value.data, 8)));
        snprintf(last, sizeof last, "%.*s", BYTES_ARGS(key));
        last_number = get_fixed(value.data, 8);
    }
    assert_int_equal(seen, count);
}

static void the_sorter_is_stable_in_memory_and_across_spills(void **state)
{
    (void)state;
    dw_error err = {0};
    struct sorter *sorter = sorter_new(P_tmpdir, &err);
    sort_and_check(sorter, 5000, UINT64_MAX);
    sort_and_check(sorter, 20000, 1500);
    sort_and_check(sorter, 3000, 1000);
    sort_and_check(sorter, 0, 1);
    assert_int_equal(err.code, DW_OK);
    sorter_free(sorter);
}

static void a_sorter_that_cannot_spill_says_where(void **state)
{
    (void)state;
    dw_error err = {0};
    struct bytes key = bytes_text("k");
    struct sorter *sorter = sorter_new("no/such/folder", &err);
    sorter_add(sorter, key, 0);
    sorter_spill(sorter);
    assert_false(sorter_next(sorter, &key, &key));
    assert_string_equal(
        err.message, "cannot make a temporary file in no/such/folder: No such file or directory");
    sorter_free(sorter);
}

static bool count_up(void *context, void *job)
{
    return (*(uint64_t *)job = ++*(uint64_t *)context) <= 2000;
}

static void square(void *context, void *job, size_t worker)
{
    (void)context;
    (void)worker;
    *(uint64_t *)job *= *(uint64_t *)job;
}

static void a_pipeline_keeps_the_order(void **state)
{
    (void)state;
    dw_error err = {0};
    uint64_t counter = 0;
    uint64_t jobs[3];
    struct pipeline_plan plan = {&counter, jobs, COUNT_OF(jobs), sizeof *jobs, count_up, square};
    struct pipeline *pipeline = pipeline_start(&plan, &err);
    for (uint64_t n = 1; n <= 2000; n++)
        assert_int_equal(*(uint64_t *)pipeline_next(pipeline), n * n);
    assert_null(pipeline_next(pipeline));
    pipeline_stop(pipeline);
}

static void a_near_name_is_suggested_and_a_far_one_is_not(void **state)
{
    (void)state;
    const char *const names[] = {"load", "scan", "dim_user_info"};
    assert_string_equal(dw_suggest("laod", names, 3), "load");
    assert_string_equal(dw_suggest("user_info", names, 3), "dim_user_info");
    assert_null(dw_suggest("purple", names, 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(days_agree_with_the_c_library),
        cmocka_unit_test(short_bytes_compare_and_copy_as_memcmp_and_memcpy_do),
        cmocka_unit_test(md5_is_the_same_on_both_sides_of_one_block),
        cmocka_unit_test(queued_texts_get_the_digests_that_nettle_gives),
        cmocka_unit_test(the_sorter_is_stable_in_memory_and_across_spills),
        cmocka_unit_test(a_sorter_that_cannot_spill_says_where),
        cmocka_unit_test(a_pipeline_keeps_the_order),
        cmocka_unit_test(a_near_name_is_suggested_and_a_far_one_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
