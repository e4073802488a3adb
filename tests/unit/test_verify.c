/* Each invariant is broken in turn through kv, so that every checksum is right, and verify must
 * name the fault with its part and key. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/day.h"
#include "catalog/catalog.h"
#include "event/record.h"
#include "kv/internal.h"
#include "table/stored.h"

static const char definition[] =
    "{\"timezone\": \"UTC\", \"sources\": {\"s\": {\"from\": \"t\", \"key\": [\"id\"],"
    "  \"deletes\": \"apply\","
    "  \"columns\": {\"id\": \"int\", \"v\": \"text\", \"ref\": \"int\", \"done\": \"date\"}},"
    "  \"r\": {\"from\": \"r\", \"key\": [\"n\"], \"columns\": {\"n\": \"int\", \"city\": "
    "\"text\"}}},"
    " \"tables\": {\"z\": {\"kind\": \"zipper\", \"source\": \"s\", \"track\": [\"v\"]},"
    "  \"f\": {\"kind\": \"snapshot\", \"source\": \"s\", \"complete_on\": [\"done\"],"
    "   \"columns\": [\"id\", \"ref\", \"done\", \"city\"],"
    "   \"lookups\": [{\"table\": \"y\", \"on\": [\"ref\"], \"columns\": [\"city\"]}]},"
    "  \"y\": {\"kind\": \"zipper\", \"source\": \"r\"}}}";

#define EVENT(type, ts, data)                                                                      \
    "{\"database\":\"d\",\"table\":\"t\",\"type\":\"" type "\",\"ts\":" #ts ",\"data\":" data "}"  \
    "\n"

// clang-format off
static const char events[] = /* on 2020-01-01, -02 and -03 */
    EVENT("insert", 1577880000, "{\"id\":1,\"v\":\"a\",\"ref\":7}")
    EVENT("update", 1577966400, "{\"id\":1,\"v\":\"b\"}")
    EVENT("update", 1578052800, "{\"id\":1,\"v\":\"c\",\"done\":\"2020-01-03\"}")
    EVENT("insert", 1577880000, "{\"id\":2,\"v\":\"a\"}")
    EVENT("delete", 1577966400, "{\"id\":2}")
    EVENT("insert", 1577923200, "{\"id\":3,\"v\":\"a\"}")
    EVENT("update", 1577923199, "{\"id\":3,\"v\":\"follows into the next day\"}");
// clang-format on

struct fixture {
    char folder[64];
    dw_store *store;
    struct txn txn;
    dw_error err;
    char notices[1 << 15];
};

static struct fixture f;

static void note(void *context, const char *message)
{
    (void)context;
    size_t used = strlen(f.notices);
    snprintf(f.notices + used, sizeof f.notices - used, "%s\n", message);
}

static dw_day day(int number)
{
    return day_of_date(2020, 1, number);
}

/* Leaves a sound store, and a write transaction on it. */
static int setup(void **state)
{
    (void)state;
    f = (struct fixture){.folder = "/tmp/dwctl-verify-XXXXXX"};
    dw_route route = {"t", "l", "id,v", NULL, true};
    dw_ingest *ingest = NULL;
    assert_non_null(mkdtemp(f.folder));
    assert_int_equal(dw_init(f.folder, definition, strlen(definition), NULL, &f.err), DW_OK);
    assert_int_equal(dw_open(f.folder, &(dw_options){.notice = note}, &f.store, &f.err), DW_OK);
    assert_int_equal(dw_route_add(f.store, &route, &f.err), DW_OK);
    assert_int_equal(dw_ingest_open(f.store, NULL, &ingest, &f.err), DW_OK);
    dw_ingest_feed(ingest, &(dw_chunk){.data = events, .size = strlen(events)}, &f.err);
    assert_int_equal(dw_ingest_finish(ingest, NULL, &f.err), DW_OK);
    dw_ingest_close(ingest);
    assert_int_equal(dw_load(f.store, &(dw_load_options){.day = day(3)}, NULL, &f.err), DW_OK);
    assert_int_equal(dw_verify(f.store, true, NULL, &f.err), DW_OK);
    assert_true(txn_write(&f.txn, f.store, &f.err));
    return 0;
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int teardown(void **state)
{
    (void)state;
    txn_abort(&f.txn);
    dw_close(f.store);
    return nftw(f.folder, remove_file, 4, FTW_DEPTH);
}

static const struct relation *relation(const char *name)
{
    return schema_find(f.txn.schema, name);
}

static struct bytes key_in(const char *name, const char *id)
{
    static struct key key;
    struct bytes text = bytes_text(id);
    assert_true(
        relation_key_parse(relation(name), &text, 1, &(struct value_rules){0}, &key, &f.err));
    return key_view(&key);
}

static struct kv_part *part(const char *name)
{
    return kv_part(f.txn.kv, name);
}

/* A copy of the key's first entry in a part. */
static struct kv_entry entry_of(const char *name, struct bytes key)
{
    static uint8_t bytes[2][256];
    struct kv_entry entry;
    assert_true(kv_first_from(part(name), key, &entry) && bytes_start(entry.key, key));
    entry.key.data = memcpy(bytes[0], entry.key.data, entry.key.size);
    entry.value.data = memcpy(bytes[1], entry.value.data, entry.value.size);
    return entry;
}

static void copy_entry(const char *from, const char *to, const char *id)
{
    struct kv_entry entry = entry_of(from, key_in("s", id));
    kv_put(part(to), entry.key, entry.value);
}

static struct version version_in(const char *name, dw_day dt, const char *id)
{
    struct version version;
    assert_true(version_decode(part(name), dt, entry_of(name, key_in("s", id)).value, &version));
    return version;
}

static void put_version(const char *name, const char *id, const struct version *version)
{
    struct table table;
    table_open(&table, &f.txn, relation(name));
    version_put(&table, key_in(name, id), version);
    table_close(&table);
}

static void expect_fault(bool deep, const char *fault)
{
    assert_true(!f.txn.kv || txn_commit(&f.txn));
    if (deep)
        assert_int_equal(dw_verify(f.store, false, NULL, &f.err), DW_OK);
    assert_int_equal(dw_verify(f.store, deep, NULL, &f.err), DW_STORE);
    assert_int_equal(dw_error_cause(&f.err), DW_CAUSE_DAMAGE);
    if (!strstr(f.notices, fault))
        fail_msg("no \"%s\" in:\n%s", fault, f.notices);
}

#define TEST(name) static void name(void **state __attribute__((unused)))

TEST(overlapping_versions)
{
    struct version version = version_in("z/2020-01-02", day(2), "1");
    version.start = day(1);
    put_version("z", "1", &version);
    expect_fault(false, "z/9999-99-99 is damaged: two versions overlap (z, key 1)");
}

TEST(a_version_that_no_index_names)
{
    kv_empty(part("#deleted/z"));
    expect_fault(false, "z/2020-01-01 is damaged: a version overlaps a later one, or is not in its "
                        "key's history (z, key 2)");
}

TEST(a_deleted_key_with_a_current_row)
{
    copy_entry("z/9999-99-99", "#deleted/z", "1");
    expect_fault(false, "a deleted key has a current row (z, key 1)");
}

TEST(a_block_that_no_history_has)
{
    struct ends full = {ENDS_MAX, {1, 2, 3, 4, 5, 6, 7, 8}};
    ends_push(part("#ends/z"), key_in("z", "1"), &full, 9);
    expect_fault(false, "#ends/z is damaged: a block of end days is in no key's history");
}

TEST(missing_versions)
{
    kv_empty(part("z/2020-01-01"));
    expect_fault(false, "z/2020-01-01 is damaged: a row that an index names is missing (z, key 1)");
    expect_fault(false, "z/2020-01-01 is damaged: a row that an index names is missing (z, key 2)");
}

TEST(a_version_that_ends_before_it_starts)
{
    copy_entry("z/2020-01-02", "z/2020-01-01", "1");
    expect_fault(false, "a version ends before it starts (z, key 1)");
}

TEST(a_recent_row_of_a_key_that_is_not_current)
{
    copy_entry("z/2020-01-01", "#recent/z", "2");
    expect_fault(false, "a current row has no entry in the open partition (z, key 2)");
}

TEST(rows_beyond_the_last_load)
{
    struct state loaded = state_get(&f.txn, relation("f"));
    loaded.loaded_through = day(2);
    state_put(&f.txn, relation("f"), &loaded);
    expect_fault(false, "f/2020-01-03 is damaged: a row is of a day that is not loaded (f, key 1)");
    expect_fault(false, "a before-image is of a day that is sealed or not loaded (f, key 1)");
}

TEST(rows_that_do_not_decode)
{
    struct version version = {.start = day(1), .dt = DW_DAY_OPEN, .row = bytes_text("\x7f")};
    put_version("z", "9", &version);
    kv_put(part("live.l/9999-99-99"), key_in("live.l", "9"), bytes_text("\x01x\x7f"));
    kv_put(part("s/2020-01-01"), bytes_text("x"), bytes_text(""));
    expect_fault(false, "a row does not fit its columns (z, key 9)");
    expect_fault(false, "a row does not fit its columns (live.l, key 9)");
    expect_fault(false, "s/2020-01-01 is damaged: an entry is no event");
}

TEST(a_snapshot_key_with_two_rows)
{
    copy_entry("f/2020-01-03", "f/9999-99-99", "1");
    expect_fault(false,
                 "f/9999-99-99 is damaged: a row is not indexed, or its key has another row");
}

TEST(a_snapshot_row_in_the_wrong_partition)
{
    copy_entry("f/9999-99-99", "f/2020-01-03", "3");
    kv_delete(part("f/9999-99-99"), key_in("f", "3"));
    struct bytes where = entry_of("#where/f", key_in("f", "1")).value;
    kv_put(part("#where/f"), key_in("f", "3"), where);
    expect_fault(false, "f/2020-01-03 is damaged: a row is in the wrong partition (f, key 3)");
}

TEST(a_missing_snapshot_row)
{
    kv_empty(part("f/2020-01-03"));
    expect_fault(false, "a row that an index names is missing (f, key 1)");
}

TEST(a_lookup_that_is_not_indexed)
{
    kv_empty(part("#asked/f"));
    kv_empty(part("#found/f"));
    expect_fault(false, "a row's lookups are not indexed (f, key 1)");
}

TEST(an_event_in_the_wrong_partition)
{
    copy_entry("s/2020-01-01", "s/2020-01-03", "2");
    expect_fault(false, "s/2020-01-03 is damaged: an event is in the wrong partition (s, key 2)");
}

TEST(a_follower_that_is_not_indexed)
{
    kv_empty(part("#moved/s"));
    expect_fault(false, "an event that lies outside its stated day is not indexed (s, key 3)");
}

TEST(a_missing_follower)
{
    kv_empty(part("s/2020-01-02"));
    expect_fault(false, "#moved/s is damaged: it names an event that is not there (s, key 3)");
}

TEST(events_behind_a_seal_or_beyond_the_count)
{
    state_put(&f.txn, relation("s"), &(struct state){.sealed_through = day(1)});
    globals_put(&f.txn, &(struct globals){0});
    expect_fault(false, "s/2020-01-01 is damaged: an event is on a sealed day (s, key 1)");
    expect_fault(false, "s/2020-01-03 is damaged: an event has a number that was never given out");
}

TEST(an_event_among_the_marks)
{
    copy_entry("s/2020-01-01", "#marks/s", "1");
    expect_fault(false, "#marks/s is damaged: an entry is no mark");
}

TEST(a_live_key_that_is_deleted_and_present)
{
    kv_put(part("#gone/live.l"), key_in("live.l", "1"), bytes_text(""));
    expect_fault(false, "a deleted key has a row (live.l, key 1)");
}

TEST(a_stale_key_that_no_load_would_restate)
{
    struct state unsaved = state_get(&f.txn, relation("z"));
    stale_key(&f.txn, relation("z"), &unsaved, key_in("z", "1"), day(2));
    expect_fault(false, "a key is stale from an earlier day than its table (z, key 1)");
}

TEST(a_partition_of_no_table)
{
    copy_entry("z/2020-01-01", "nothing/2020-01-01", "1");
    expect_fault(false, "nothing/2020-01-01 is damaged: it belongs to no table");
}

TEST(side_parts_that_the_registry_lacks)
{
    kv_put(part("#unheard-of"), bytes_text("k"), bytes_text(""));
    kv_put(part("#where/z"), bytes_text("k"), bytes_text(""));
    expect_fault(false, "#unheard-of is damaged: it is of no known kind");
    assert_non_null(strstr(f.notices, "#where/z is damaged: it is of no known kind"));
}

TEST(only_deep_sees_a_wrong_value_in_history)
{
    struct version version = version_in("z/2020-01-01", day(1), "1");
    version.start = version.dt = day(2);
    put_version("z", "1", &version);
    expect_fault(true, "z/2020-01-02 is damaged: the row of 2020-01-02 is not what its events give "
                       "(z, key 1)");
}

TEST(only_deep_sees_a_lost_key_and_an_invented_one)
{
    struct version version = version_in("z/9999-99-99", DW_DAY_OPEN, "3");
    put_version("z", "4", &version);
    kv_delete(part("z/9999-99-99"), key_in("z", "3"));
    expect_fault(true, "the row of 2020-01-02 is not what its events give (z, key 3)");
    expect_fault(true, "the row of 2020-01-03 is not what its events give (z, key 4)");
}

TEST(only_deep_sees_a_lost_before_image)
{
    kv_empty(part("#before/f"));
    expect_fault(true, "the row of 2020-01-01 is not what its events give (f, key 1)");
}

TEST(a_newer_format_is_refused_by_name)
{
    uint8_t newer = DW_FORMAT_VERSION + 1;
    char name[32];
    dw_store *again = NULL;
    snprintf(name, sizeof name, "has format %d", newer);
    catalog_put(f.txn.kv, "format", bytes_of(&newer, 1));
    assert_true(txn_commit(&f.txn));
    assert_int_equal(dw_open(f.folder, NULL, &again, &f.err), DW_STORE);
    assert_non_null(strstr(f.err.message, name));
}

TEST(a_read_that_the_system_refuses_is_no_damage)
{
    txn_abort(&f.txn);
    int unreadable = open("/dev/null", O_WRONLY);
    assert_true(dup2(unreadable, f.store->kv->presence_fd) >= 0);
    close(unreadable);
    assert_int_equal(dw_verify(f.store, false, NULL, &f.err), DW_STORE);
    assert_int_equal(dw_error_cause(&f.err), DW_CAUSE_IO);
    assert_string_equal(f.notices, "");
}

static void cancel(void *handle, const dw_progress *progress)
{
    assert_int_equal(progress->done, 4096); /* there is no second report */
    dw_cancel(*(dw_store **)handle);
}

TEST(a_cancelled_verify_or_backup_stops_and_finds_no_damage)
{
    for (uint32_t n = 0; n < 10000; n++)
        kv_put(part("#forgotten/s"), bytes_of(&n, sizeof n), (struct bytes){0});
    assert_true(txn_commit(&f.txn));
    char copy[80];
    snprintf(copy, sizeof copy, "%s/copy", f.folder);
    for (int turn = 0; turn < 2; turn++) {
        dw_store *handle = NULL;
        dw_options options = {.progress = cancel, .context = &handle};
        assert_int_equal(dw_open(f.folder, &options, &handle, &f.err), DW_OK);
        assert_int_equal(turn ? dw_backup(handle, copy, NULL, &f.err)
                              : dw_verify(handle, false, NULL, &f.err),
                         DW_STORE);
        assert_int_equal(dw_error_cause(&f.err), DW_CAUSE_CANCELLED);
        dw_close(handle);
    }
    assert_false(kv_exists(copy));
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(overlapping_versions),
        CASE(a_version_that_no_index_names),
        CASE(a_deleted_key_with_a_current_row),
        CASE(a_block_that_no_history_has),
        CASE(missing_versions),
        CASE(a_version_that_ends_before_it_starts),
        CASE(a_recent_row_of_a_key_that_is_not_current),
        CASE(rows_beyond_the_last_load),
        CASE(rows_that_do_not_decode),
        CASE(a_snapshot_key_with_two_rows),
        CASE(a_snapshot_row_in_the_wrong_partition),
        CASE(a_missing_snapshot_row),
        CASE(a_lookup_that_is_not_indexed),
        CASE(an_event_in_the_wrong_partition),
        CASE(a_follower_that_is_not_indexed),
        CASE(a_missing_follower),
        CASE(events_behind_a_seal_or_beyond_the_count),
        CASE(an_event_among_the_marks),
        CASE(a_live_key_that_is_deleted_and_present),
        CASE(a_stale_key_that_no_load_would_restate),
        CASE(a_partition_of_no_table),
        CASE(side_parts_that_the_registry_lacks),
        CASE(only_deep_sees_a_wrong_value_in_history),
        CASE(only_deep_sees_a_lost_key_and_an_invented_one),
        CASE(only_deep_sees_a_lost_before_image),
        CASE(a_newer_format_is_refused_by_name),
        CASE(a_read_that_the_system_refuses_is_no_damage),
        CASE(a_cancelled_verify_or_backup_stops_and_finds_no_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
