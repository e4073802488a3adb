/* What no test server sends: logs past 4 GiB, MariaDB 11's positions, damage and unknown events. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <zlib.h>

#include "input/mysql/event.h"

static const uint64_t FOUR_GIB = UINT64_C(1) << 32;

static struct {
    struct sink sink;
    struct dialect dialect;
    struct binlog log;
    dw_error err;
    int commits, rollbacks;
    bool damages; /* the next event, after its checksum is made */
} t;

static bool on_commit(struct sink *sink, dw_instant time)
{
    (void)sink, (void)time;
    return ++t.commits;
}

static bool on_rollback(struct sink *sink)
{
    (void)sink;
    return ++t.rollbacks;
}

static int set_up(void **state)
{
    (void)state;
    memset(&t, 0, sizeof t);
    t.sink = (struct sink){.commit = on_commit, .rollback = on_rollback};
    t.log = (struct binlog){.sink = &t.sink, .dialect = &t.dialect, .checksums = true};
    strcpy(t.log.position.file, "log.000002");
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    binlog_free(&t.log);
    return 0;
}

enum { EVENT_BYTES = 39 };

/* Feeds an event of server 1 whose body starts with a number, as MariaDB's GTID does. */
static bool feed(unsigned type, uint64_t end, unsigned flags, uint64_t number)
{
    struct buffer event = {0};
    const uint64_t fields[][2] = {{1, 4},   {type, 1},  {1, 4},      {EVENT_BYTES, 4},
                                  {end, 4}, {flags, 2}, {number, 8}, {0, 8}};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        buffer_number(&event, fields[i][0], fields[i][1]);
    buffer_number(&event, crc32_z(0, event.data, event.size), 4);
    event.data[20] ^= t.damages;
    bool ok = binlog_take(&t.log, buffer_span(&event), &t.err);
    buffer_free(&event);
    return ok;
}

static void transaction(uint64_t start, uint64_t number)
{
    assert_true(feed(EVENT_MARIADB_GTID, start + EVENT_BYTES, 0, number));
    assert_true(feed(EVENT_XID, start + 2 * EVENT_BYTES, 0, 0));
}

static void expect_gtids(const struct gtid_set *set, const char *want)
{
    struct buffer text = {0};
    gtids_print(set, &text);
    assert_string_equal(buffer_string(&text), want);
    buffer_free(&text);
}

static void offsets_go_on_past_4_gib(void **state)
{
    (void)state;
    t.log.offset = FOUR_GIB - 50;
    transaction(FOUR_GIB - 50, 7);
    assert_int_equal(t.log.position.offset, FOUR_GIB + 28);
    assert_int_equal(t.log.delivered, (UINT64_C(2) << 40) + FOUR_GIB + 28);
}

static void what_was_delivered_is_skipped(void **state)
{
    (void)state;
    t.log.offset = FOUR_GIB - 50;
    t.log.position.offset = FOUR_GIB + 28;
    t.log.skip_to = mark_of("log.000002", FOUR_GIB + 28);
    transaction(FOUR_GIB - 50, 7);
    assert_int_equal(t.commits, 0);
    assert_int_equal(t.log.position.offset, FOUR_GIB + 28);
    transaction(FOUR_GIB + 28, 8);
    assert_int_equal(t.commits, 1);
    assert_int_equal(t.log.position.offset, FOUR_GIB + 106);
}

static void events_without_a_position_count_by_their_size(void **state)
{
    (void)state;
    assert_true(feed(EVENT_MARIADB_GTID, 1000, 0, 7));
    assert_true(feed(EVENT_ANNOTATE_ROWS, 0, 0, 0));
    assert_int_equal(t.log.position.offset, 0);
    assert_true(feed(EVENT_XID, 0, 0, 0));
    assert_int_equal(t.log.position.offset, 1000 + 2 * EVENT_BYTES);
}

static void a_transaction_that_was_cut_short_is_rolled_back(void **state)
{
    (void)state;
    assert_true(feed(EVENT_MARIADB_GTID, 1000, 0, 9));
    transaction(1000, 8);
    assert_int_equal(t.rollbacks, 1);
    assert_int_equal(t.commits, 1);
    expect_gtids(&t.log.position.gtids, "0-1-8");
}

static void expect_gap(bool ok, const char *words)
{
    assert_false(ok);
    assert_true(t.log.gap);
    assert_non_null(strstr(t.err.message, words));
    assert_int_equal(t.log.position.offset, 100);
    t.log.gap = false;
}

static void unknown_and_damaged_events_are_gaps(void **state)
{
    (void)state;
    assert_true(feed(99, 100, 0x80, 0)); /* the server says that it may be ignored */
    expect_gap(feed(99, 200, 0, 0),
               "log.000002: an event of type 99, after offset 100, is unknown");
    expect_gap(feed(EVENT_INCIDENT, 300, 0, 0), "could not log");
    expect_gap(feed(EVENT_XID, 400, 0, 0), "outside any transaction");
    t.damages = true;
    expect_gap(feed(EVENT_MARIADB_GTID, 500, 0, 1), "wrong checksum");
}

#define A "00000000-0000-0000-0000-00000000000a"
#define B "f0000000-0001-0002-0003-00000000000b"

static void gtid_sets_join_their_ranges(void **state)
{
    (void)state;
    struct gtid_set set = {0}, decoded = {0};
    assert_true(gtids_add_text(&set, B ":7:1-3:tag:2,\n" A ":5," B ":9-12:4-6"));
    expect_gtids(&set, A ":5-5," B ":1-7," B ":9-12," B ":tag:2-2");
    assert_false(gtids_add_text(&set, A ":3-1"));
    struct buffer encoded = {0};
    gtids_encode(&set, &encoded);
    assert_true(gtids_add_encoded(&decoded, buffer_span(&encoded)));
    assert_true(gtids_add_text(&decoded, B ":8"));
    expect_gtids(&decoded, A ":5-5," B ":1-12," B ":tag:2-2");
    buffer_free(&encoded);
    free(set.ranges);
    free(decoded.ranges);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(offsets_go_on_past_4_gib),
        TEST(what_was_delivered_is_skipped),
        TEST(events_without_a_position_count_by_their_size),
        TEST(a_transaction_that_was_cut_short_is_rolled_back),
        TEST(unknown_and_damaged_events_are_gaps),
        TEST(gtid_sets_join_their_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
