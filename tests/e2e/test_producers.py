"""Maxwell, Debezium, Canal and dumps as they really behave. test_property.py plays the same at random."""

import base64
import json

import pytest

from support.daemon import Daemon, append
from support.harness import at, counts_of, day, event, text_of
from support.producer import MARK
from support.workload import to_json

NOON, HOUR = at(1), 3600


def row(key, v):
    return {"id": key, "v": v}


def maxwell(ts, key, v, file, offset=100, **more):
    return event("update", ts, row(key, v), position=f"bin.{file:06}:{offset}", **more)


def debezium(op, ts, after, before=None, **source):
    source = {"db": "db", "table": "t", "ts_ms": ts * 1000} | source
    return to_json({"before": before, "after": after, "source": source, "op": op})


def with_schema(line, **fields):
    after = {"field": "after", "fields": [{"field": name} | field for name, field in fields.items()]}
    return f'{{"schema":{to_json({"fields": [after]})},"payload":{line}}}'


def canal(kind, ts, data=None, old=None, **more):
    line = {"database": "db", "table": "t", "type": kind, "isDdl": False, "es": ts * 1000}
    return to_json(line | {"data": data and [data], "old": old and [old]} | more)


def said(w, *lines):
    return w.messages("ingest", stdin=text_of(lines))


def values(w, table):
    return {found["id"]: found["v"] for found in w.rows("scan", table)}


def init(w, columns=None, **source):
    w.init(columns, {"deletes": "apply"} | source)
    w.run("route", "add", "t", "now", "--columns", ",".join(columns or ["id", "v"]), "--deletes", "apply")


def expect_everywhere(w, want, n=1):
    w.load(n)
    assert {found["id"]: found["v"] for found in w.rows("scan", "z", "--as-of", day(n))} == want
    assert values(w, "live.now") == want
    for key, v in want.items():
        assert w.rows("history", "s", key)[-1]["v"] == v
        assert w.rows("get", "z", key, "--at", f"{day(n)} 23:59:59")[0]["v"] == v
    w.run("verify", "--deep")


# Logs

def test_a_log_that_starts_again_is_reported_once_for_all_sources(w):
    source = {"key": ["id"], "columns": {"id": "int", "v": "text"}}
    w.define({"timezone": "UTC", "sources": {"s": source | {"from": "t"}, "other": source | {"from": "u"}}})
    assert said(w, maxwell(NOON, 1, "a", 900), maxwell(NOON, 1, "a", 900, table="u")) == ""
    assert said(w, maxwell(NOON + 61, 1, "b", 1)).count("stdin:1: the upstream's log has started again") == 1
    assert said(w, maxwell(NOON + HOUR, 1, "b", 1, table="u")) == ""
    assert values(w, "s") == values(w, "other") == {1: "b"}


def test_two_databases_with_logs_of_one_name_are_no_restart(w):
    source = {"key": ["id"], "columns": {"id": "int", "v": "text"}}
    w.define({"timezone": "UTC", "sources": {"s": source | {"from": "t"}, "other": source | {"from": "u"}}})
    assert said(w, maxwell(NOON, 1, "a", 900), maxwell(NOON + HOUR, 1, "a", 2, table="u")) == ""


def test_a_busy_stream_does_not_hide_a_restart(w):
    init(w)
    w.ingest(maxwell(NOON, 1, "old", 900), *(maxwell(NOON + n, 2, "busy", 1, n) for n in range(10, 100, 10)),
             maxwell(NOON + 100, 1, "new", 1, 500))
    expect_everywhere(w, {1: "new", 2: "busy"})


def test_late_and_replayed_events_of_earlier_logs_stay_before_the_newest(w):
    init(w)
    logs = [[maxwell(NOON + n * HOUR + file, 1, f"{n}.{file}", file, 900 - n) for file in (1, 2, 3)] for n in range(3)]
    w.ingest(*logs[0], *logs[1], logs[2][0])
    assert w.ingest(*logs[0], *logs[1]) == {"duplicate": 6}
    w.ingest(maxwell(NOON + 2, 1, "late", 2, 5000))
    expect_everywhere(w, {1: "2.1"})


def test_a_line_without_a_server_id_is_of_the_newest_servers_log(w):
    init(w)
    w.ingest(maxwell(NOON, 1, "first", 5, 100), maxwell(NOON - HOUR, 1, "waited", 5, 200, server_id=7),
             maxwell(NOON - 2 * HOUR, 1, "held back", 5, 300))
    expect_everywhere(w, {1: "held back"})


@pytest.mark.parametrize("later, file, offset, warns", [
    (HOUR, 5, 50, True),  # a reset, and the same file again
    (60, 5, 50, False),  # a lock wait, and arrival out of order
    (-2 * HOUR, 900, 100, True),  # the old server's changes, ingested after the new one's
    (-2 * HOUR, 5, 200, False),  # a long statement
    (HOUR, 6, 50, False)])
def test_positions_that_contradict_times_are_warned_of(w, later, file, offset, warns):
    w.init()
    w.ingest(maxwell(NOON, 1, "a", 5))
    assert ("against their times" in said(w, maxwell(NOON + later, 1, "b", file, offset))) == warns


def test_a_restore_of_postgresql_is_warned_of_and_a_long_transaction_is_not(w):
    w.init()
    assert said(w, debezium("c", NOON, row(1, "a"), lsn=9000), debezium("c", NOON + HOUR, row(2, "a"), lsn=80)) == ""
    assert "against their times" in said(w, debezium("u", NOON + HOUR, row(1, "b"), lsn=90))


def test_mariadbs_negative_offsets_order_nothing_and_warn(w):
    init(w)
    assert said(w, maxwell(NOON, 1, "a", 2, -61), maxwell(NOON, 1, "b", 2, -75)).count("binlog_legacy_event_pos") == 1
    expect_everywhere(w, {1: "b"})


# Snapshots

LAGGING = [debezium("r", at(4), row(1, "read"), file="bin.000009", pos=900),
           *(debezium("u", at(1) + n, row(1, v), file="bin.000001", pos=100 + n) for n, v in enumerate(("a", "b")))]


def test_changes_from_a_replica_that_is_days_behind_follow_its_snapshot(w):
    init(w)
    w.ingest(*LAGGING[:1])
    assert w.ingest(*LAGGING) == {"duplicate": 1, "stored": 2}, "as when a killed ingest is run again"
    assert w.ingest(*LAGGING) == {"duplicate": 3}
    expect_everywhere(w, {1: "b"}, 4)
    w.expect_history(1, ("b", 4, None))


def test_changes_take_their_own_days_when_the_snapshot_is_retracted(w):
    w.init()
    w.ingest(*LAGGING[:1])
    w.ingest(*LAGGING)
    w.run("retract", 1)
    w.load(4)
    w.expect_history(1, ("b", 1, None))


def test_older_changes_from_another_input_are_late(w):
    init(w)
    w.ingest(*LAGGING[:1])
    w.ingest(debezium("r", at(4), row(2, "read")), *LAGGING[1:])
    expect_everywhere(w, {1: "read", 2: "read"}, 4)
    w.expect_history(1, ("b", 1, 3), ("read", 4, None))


def test_two_snapshots_that_begin_with_the_same_row_are_not_one(w):
    init(w)
    w.ingest(*LAGGING[:1])
    earlier = debezium("r", at(2), row(1, "read"), file="bin.000009", pos=900)
    w.ingest(earlier, *LAGGING[1:])
    expect_everywhere(w, {1: "read"}, 4)
    w.expect_history(1, ("b", 2, 3), ("read", 4, None))


@pytest.mark.parametrize("of_snapshot, of_changes", [({"scn": "7"}, {"scn": "9"}), ({}, {"scn": "9"}), ({}, {})])
def test_an_insert_is_no_replay_of_a_snapshots_row(w, of_snapshot, of_changes):
    init(w)
    lines = [debezium("r", NOON, row(1, "a"), **of_snapshot), debezium("d", NOON, None, row(1, "a"), **of_changes),
             debezium("c", NOON, row(1, "a"), **of_changes)]
    assert w.ingest(*lines) == {"stored": 3}
    assert w.ingest(*lines) == {"duplicate": 3}
    expect_everywhere(w, {1: "a"})


def test_the_daemon_remembers_a_snapshot_and_a_flip_across_restarts(w):
    init(w)
    flips = [canal("UPDATE", NOON, row(2, new), {"v": old}) for old, new in ("ab", "ba", "ab")]
    other = canal("INSERT", NOON + 1, row(9, "x"), table="other")
    path, count = w.file("cdc.jsonl", ""), 0
    for lines in ([LAGGING[0], flips[0], other, flips[1], other], [flips[2], *LAGGING[1:]]):
        append(path, text_of(lines))
        count += 3
        with Daemon(w, "--follow", path):
            w.wait_for(count, "scan", "s")
    expect_everywhere(w, {1: "b", 2: "b"}, 4)


# Repeats and replays

def test_a_line_that_is_sent_again_is_no_flip(w):
    init(w)
    first, second = (canal("UPDATE", NOON, row(1, new), {"v": old}) for old, new in ("ab", "bc"))
    other = canal("INSERT", NOON + 1, row(9, "x"), table="other")
    assert w.ingest(first, other, second, other, first) == {"stored": 2, "duplicate": 1, "unrouted": 2}
    rows = [debezium("c", NOON, row(key, "a"), file="bin.000001", pos=4, row=key) for key in (2, 3)]
    assert w.ingest(*rows, *rows) == {"stored": 2, "duplicate": 2}
    expect_everywhere(w, {1: "c", 2: "a", 3: "a"})


@pytest.mark.parametrize("steps, want", [("+1 1>2 +1", {1: "a", 2: "a"}), ("+1 -1 +2 2>1 -1", {}),
                                         ("+1 1>2 2>1 1>2", {2: "a"}), ("+1 1>2 -2 +1 1>2 -2", {})])
def test_a_flip_through_a_change_of_key(w, steps, want):
    init(w)
    lines = [event("update", NOON, row(int(step[2]), "a"), old={"id": int(step[0])}) if ">" in step else
             event({"+": "insert", "-": "delete"}[step[0]], NOON, row(int(step[1]), "a")) for step in steps.split()]
    assert w.ingest(*lines) == {"stored": len(lines)}
    assert w.ingest(*lines) == {"duplicate": len(lines)}
    expect_everywhere(w, want)


def test_a_flip_goes_on_from_one_file_into_the_next(w):
    init(w)
    flips = [canal("UPDATE", NOON, row(1, new), {"v": old}) for old, new in ("ab", "ba", "ab")]
    files = w.file("1.jsonl", text_of(flips[:2])), w.file("2.jsonl", text_of(flips[2:]))
    for outcome in ("stored", "duplicate"):
        assert w.rows("ingest", *files)[0][outcome] == 3
    expect_everywhere(w, {1: "b"})


def test_sql_servers_positions_order_changes_of_separate_ingests(w):
    w.init()
    for n, (old, new) in reversed(list(enumerate(("ab", "ba", "ab"), 9))):
        line = debezium("u", NOON, row(1, new), row(1, old), change_lsn=f"0000003a:00000100:{n:04x}")
        assert w.ingest(line) == {"stored": 1}
    assert [found["v"] for found in w.rows("history", "s", 1)] == ["b", "a", "b"]


# Dumps

def test_a_dump_takes_its_moment(w):
    w.init(source={"deletes": "apply"})
    w.ingest(*(event("insert", NOON - HOUR, row(key, "before")) for key in (1, 2, 3, 4)),
             event("update", NOON, row(2, "at the same second")), event("update", NOON + 1, {"id": 4}))
    w.run("merge", "z", "--at", f"{day(1)} 12:00:00", "--full", w.file("noon.csv", "id,v\n1,dump\n2,dump\n"))
    assert values(w, "z") == {1: "dump", 2: "at the same second", 4: "before"}
    w.run("verify", "--deep")


@pytest.mark.parametrize("args, cause", [(["--source", "s", "--at", "noon"], "is not a time"),
                                         (["--source", "s", "--at", "1999-01-01 00:00"], "before 2000"),
                                         (["--source", "s", "--at", day(1), "--date", day(1)], "--date"),
                                         (["--input", "events", "--at", day(1)], "--at is for plain rows")])
def test_a_wrong_moment_is_refused(w, args, cause):
    w.init()
    assert cause in w.messages("ingest", *args, w.file("rows.csv", "id,v\n1,a\n"), status=2)


def test_a_dated_dump_that_meets_changes_warns_once(w):
    def dump(n):
        return w.messages("ingest", "--source", "s", "--date", day(n), w.file("dump.csv", f"id,v\n1,{n}\n"))

    w.init()
    changes = [event("update", at(n), row(key, "a")) for n, key in ((2, 1), (1, 1), (1, 2))]
    messages = [dump(1), *(said(w, line) for line in changes), dump(2)]
    assert ["--at" in message for message in messages] == [False, False, True, False, True]


# Changed keys

SPLIT = [debezium("c", at(1), row(1, "kept"), lsn=10), debezium("d", at(3), None, row(1, None), lsn=20), "null",
         debezium("c", at(3), row(2, MARK), lsn=20)]


@pytest.mark.parametrize("deletes, want", [("apply", {2: "kept"}), ("ignore", {1: "kept", 2: "kept"})])
@pytest.mark.parametrize("lines", [SPLIT, [event("insert", at(1), row(1, "kept")),
                                           event("update", at(3), {"id": 2}, old={"id": 1})]])
@pytest.mark.parametrize("pruned", [False, True])
def test_a_new_key_inherits_what_its_event_leaves_out(w, deletes, want, lines, pruned):
    w.init(source={"deletes": deletes})
    w.run("route", "add", "t", "now", "--columns", "id,v", "--deletes", deletes)
    w.ingest(lines[0])
    if pruned:
        w.load(2)
        w.run("prune", "--before", day(2))
    assert said(w, *lines[1:]) == ""
    w.load(3)
    assert {found["id"]: found["v"] for found in w.rows("scan", "z", "--as-of", day(3))} == want
    assert values(w, "live.now") == want


def test_a_change_of_key_may_be_cut_in_two(w):
    w.init(source={"deletes": "apply"})
    w.ingest(*SPLIT[:2])
    assert said(w, *SPLIT[2:]) == ""
    w.load(3)
    w.expect_history(2, ("kept", 3, None))


def test_a_value_that_cannot_be_inherited_is_warned_of(w):
    w.init(source={"deletes": "apply"})
    assert "REPLICA IDENTITY FULL" in said(w, SPLIT[0], SPLIT[3], SPLIT[1])


# Tables and values

def test_the_truncate_of_one_shard_is_rejected(w):
    w.init(source={"from": "t_*", "deletes": "apply"})
    lines = [debezium("c", NOON, row(1, "a"), table="t_1"), debezium("t", at(2), None, table="t_0")]
    assert w.ingest(*lines) == {"stored": 1, "rejected": 1}
    assert "t_0 was truncated" in w.rows("rejects")[0]["reason"]
    w.load(2)
    w.expect_history(1, ("a", 1, None))


@pytest.mark.parametrize("mark", [MARK, base64.b64encode(MARK.encode()).decode(), MARK.encode().hex(), [MARK],
                                  list(MARK.encode()), ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"], {MARK: MARK},
                                  to_json({MARK: MARK})])
def test_the_mark_of_an_unchanged_value(w, mark):
    w.init()
    w.ingest(debezium("c", NOON, row(1, "stored"), lsn=1), debezium("u", NOON, row(1, mark), lsn=2),
             debezium("u", NOON, row(2, mark), row(2, "from before"), lsn=3))
    w.load(1)
    assert values(w, "z") == {1: "stored", 2: "from before"}


def test_from_names_a_schema_and_its_masks_reach_routes(w):
    source = {"key": ["id"], "columns": {"id": "int", "v": {"type": "text", "mask": "md5"}}}
    names = {"two": "east.t", "three": "db.west.t", "all": "db.t"}
    w.define({"timezone": "UTC", "sources": {name: source | {"from": table} for name, table in names.items()}})
    w.run("route", "add", "db.west.t", "now", "--columns", "id,V")
    places = enumerate([("db", "east"), ("db", "west"), ("other", "west")], 1)
    assert "all is now fed by several schemas (east, west)" in said(
        w, *(debezium("c", NOON, row(n, "a secret"), db=database, schema=schema) for n, (database, schema) in places))
    assert [list(values(w, name)) for name in ("two", "three", "all")] == [[1], [2], [1, 2]]
    assert w.rows("scan", "live.now") == [{"id": 2, "V": values(w, "three")[2]}]
    assert not w.holds("a secret")


def test_iso_types_and_nanoseconds(w):
    w.init({"id": "int", "v": "timestamp", "d": "date", "t": "text", "n": {"type": "timestamp", "unit": "ns"}})
    types = {c: {"name": f"io.debezium.time.Iso{name}"} for c, name in zip("vdt", ("Timestamp", "Date", "Time"))}
    after = {"id": 1, "v": "2020-06-01T20:00:00Z", "d": "2020-06-01Z", "t": "10:15:30Z", "n": -1000}
    w.ingest(with_schema(debezium("c", NOON, after), **types))
    assert [w.rows("scan", "s")[0][c] for c in "vdtn"] == [
        "2020-06-01 20:00:00", "2020-06-01", "10:15:30", "1969-12-31 23:59:59.999999"]


@pytest.mark.parametrize("own_type, v, warns", [("BIGINT UNSIGNED", 2**64 - 2, False), ("BIGINT", -2, False),
                                                (None, -2, True)])
def test_a_wrapped_bigint_unsigned(w, own_type, v, warns):
    w.init({"id": "int", "v": "decimal(20,0)"})
    field = {"type": "int64", "parameters": own_type and {"__debezium.source.column.type": own_type}}
    message = said(w, with_schema(debezium("c", NOON, row(1, -2)), v=field))
    assert ("bigint.unsigned.handling.mode" in message, values(w, "s")) == (warns, {1: v})


@pytest.mark.parametrize("option, v", [({"bootstrap_zone": "Asia/Shanghai"}, "2020-05-01 20:00:00"),
                                       ({}, "2020-05-02 04:00:00")])
def test_a_bootstraps_timestamps_have_their_own_zone(w, option, v):
    w.init({"id": "int", "v": {"type": "timestamp", "zone": "UTC"} | option})
    message = said(w, event("bootstrap-insert", NOON, row(1, "2020-05-01 20:00:00")))
    assert ("bootstrap_zone" in message, values(w, "s")) == (not option, {1: v})


def test_a_name_in_another_case_is_the_column_unless_one_is_exact(w):
    w.init()
    w.ingest(event("insert", NOON, {"ID": 1, "V": "a"}), event("insert", NOON, {"id": 2, "V": "other", "v": "b"}))
    assert (values(w, "s"), w.status("s")["undeclared"]) == ({1: "a", 2: "b"}, None)


def test_an_unfit_value_becomes_null_and_an_unfit_key_is_rejected(w):
    w.init({"id": "int", "v": "float"}, {"unfit": "null"})
    lines = [event("insert", NOON, row(key, "NaN")) for key in (1, "one")]
    (report,) = w.rows("ingest", "--rejects", w.folder / "bad", stdin=text_of(lines))
    assert (counts_of(report), values(w, "s")) == ({"stored": 1, "rejected": 1}, {1: None})
    assert [reject["reason"].split(":")[0] for reject in w.rows("rejects")] == ["v", "id"]
    assert (w.folder / "bad").read_text() == text_of(lines[1:])


@pytest.mark.parametrize("part, narrow", [("db", "one.t"), ("schema", "db.one.t")])
def test_a_truncate_spares_the_same_table_of_another_database_or_schema(w, part, narrow):
    init(w)
    truncate = debezium("t", NOON + 1, None, **{part: "one"})
    inserts = (debezium("c", NOON, row(key, name), **{part: name}) for key, name in enumerate(["one", "two"]))
    assert "s has the rows of that table in two too" in said(w, *inserts, truncate)
    expect_everywhere(w, {0: "one", 1: "two"})
    definition = w.definition()
    definition["sources"]["s"]["from"] = narrow
    w.apply(definition)
    assert w.ingest(truncate) == {"stored": 1}


def test_lines_that_are_no_events_are_ignored(w):
    w.init()
    history = json.dumps({"source": {"file": "bin.000001"}, "historyRecord": "{}"})
    assert w.ingest(history, canal("XACOMMIT", NOON, sql="XA COMMIT X'61'")) == {"ignored": 2}
    assert "XA ROLLBACK" in said(w, canal("XAROLLBACK", NOON))
    assert "full dump" in said(w, canal("TRUNCATE", NOON, isDdl=True, sql="truncate t"))


@pytest.mark.parametrize("sql, rows_follow, warns", [("/* app */ -- why\n update t set v = 1", False, True),
                                                     ("REPLACE INTO t VALUES (1)", True, False),
                                                     ("SAVEPOINT before_update", False, False)])
def test_canals_statements_warn_unless_their_rows_follow(w, sql, rows_follow, warns):
    w.init()
    lines = [canal("QUERY", NOON, sql=sql), *[canal("INSERT", NOON, row(1, "a"))] * rows_follow]
    assert ("binlog_format=ROW" in said(w, *lines)) == warns
