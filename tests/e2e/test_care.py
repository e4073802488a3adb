"""Verify, backup, compact, prune and forget, as users meet them. tests/fault/ has them under faults."""

import json
import os
import stat
import subprocess

import pytest

from support.harness import at, day, event

USERS = {"from": "user", "key": ["id"], "columns": {"id": "int", "city": "text", "seen": "text"}}
VISITS = {"from": "visit", "key": ["id"], "columns": {"id": "int", "user_id": "int", "note": "text"}}
LINKED = {"timezone": "Asia/Shanghai", "sources": {"user_events": USERS, "visit_events": VISITS}, "tables": {
    "users": {"kind": "zipper", "source": "user_events", "track": ["city"]},
    "visits": {"kind": "snapshot", "source": "visit_events",
               "lookups": [{"table": "users", "on": ["user_id"], "columns": ["city"]}]}}}


def change(n, key=1, **data):
    return event("update", at(n), {"id": key} | (data or {"v": f"day {n}"}))


def user(n, key, city, seen=None):
    return event("update", at(n), {"id": key, "city": city, "seen": seen}, "user")


def visit(n, key, user_id, note=None):
    return event("update", at(n), {"id": key, "user_id": user_id, "note": note}, "visit")


def column(w, name, *command):
    return [row[name] for row in w.rows(*command)]


def seals(w):
    return {row["table"]: row["sealed_through"] for row in w.rows("status")}


def small_store(w, days=4):
    w.init()
    w.ingest(*(change(n) for n in range(1, days + 1)))
    w.load(days)


# ---- verify ----

def test_verify_reports_what_it_read(w):
    small_store(w)
    (plain,), (deep,) = w.rows("verify"), w.rows("verify", "--deep")
    assert plain["entries"] >= 8 and (plain["keys_refolded"], plain["faults"]) == (0, 0)
    assert deep == plain | {"keys_refolded": 1}


def test_a_changed_byte_is_never_served_or_copied_and_each_is_named(w):
    w.init()
    w.ingest(change(1, 7, v="the true value"), change(1, 8, v="other"), change(1, 9, v="the true value"))
    w.load(1)
    data = w.store / "data.mdb"
    data.write_bytes(data.read_bytes().replace(b"the true value", b"the true valuf"))
    damaged = data.read_bytes()
    faults = w.messages("verify", status=4).splitlines()
    for part, table in ((f"s/{day(1)}", "s"), ("z/9999-99-99", "z")):
        for key in (7, 9):
            assert any(part in fault and f"({table}, key {key})" in fault for fault in faults), faults
    assert "4 faults" in faults[-1]
    for command in (("get", "z", 7), ("backup", w.folder / "copy"), ("compact",)):
        assert "checksum" in w.messages(*command, status=4)
    assert column(w, "v", "get", "z", 8) == ["other"]
    assert data.read_bytes() == damaged and not list((w.folder / "copy").iterdir())


def test_verify_stops_after_a_hundred_faults(w):
    w.init()
    w.ingest(*(change(1, key, v="the true value") for key in range(300)))
    data = w.store / "data.mdb"
    data.write_bytes(data.read_bytes().replace(b"the true value", b"the true valuf"))
    faults = w.messages("verify", status=4).splitlines()
    assert len(faults) == 102 and "100 faults so far" in faults[-1]


def test_an_emptied_file_is_not_a_new_store(w):
    small_store(w)
    os.truncate(w.store / "data.mdb", 0)
    for command in (("verify",), ("scan", "z"), ("compact",)):
        assert "empty" in w.messages(*command, status=4)


def test_another_failure_is_no_fault_whatever_the_folder_is_called(w):
    small_store(w)
    w.store = w.store.rename(w.folder / "damaged")
    (w.store / "turn.lock").unlink()
    (w.store / "turn.lock").mkdir()
    (message,) = w.messages("verify", status=4).splitlines()
    assert "cannot lock" in message


def test_a_stale_table_verifies_and_says_what_was_left_out(w):
    small_store(w)
    w.ingest(change(3, 2))
    assert f"z is stale from {day(3)}" in w.messages("verify", "--deep")


# ---- backup and compact ----

def test_a_backup_is_a_store_that_loads_carry_on_from(w):
    shop = w.shop()
    w.ingest(*(c.line() for c in shop.changes))
    w.load(5)
    (report,) = w.rows("backup", w.folder / "copy")
    assert report["bytes"] == (w.folder / "copy/data.mdb").stat().st_size
    w.store = w.folder / "copy"
    w.load(8)
    w.expect_reference(shop, 8)
    w.run("verify", "--deep")


def test_a_backup_overwrites_nothing(w):
    small_store(w)
    w.run("backup", w.folder / "copy")
    for folder in (w.folder / "copy", w.store):
        assert "holds a store" in w.messages("backup", folder, status=2)
    assert "not a folder" in w.messages("backup", w.file("plain", "text"), status=2)
    assert "no folder" in w.messages("backup", w.folder / "no/such/folder", status=2)


def access(path):
    status = path.stat()
    return stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid


def test_copies_keep_the_mode_and_the_owner(w):
    small_store(w)
    for path, mode in ((w.store, 0o750), (w.store / "data.mdb", 0o660)):
        path.chmod(mode)
        if os.geteuid() == 0:
            os.chown(path, 1234, 5678)
    folder, data = access(w.store), access(w.store / "data.mdb")
    w.run("backup", w.folder / "copy")
    w.run("compact")
    for store in (w.store, w.folder / "copy"):
        assert [access(store / name) for name in (".", "data.mdb", "lock.mdb")] == [folder, data, data]


def test_compact_gives_back_free_pages_and_keeps_every_row(w):
    shop = w.loaded_shop()
    w.run("prune", "--before", day(9))
    (report,) = w.rows("compact")
    assert (w.store / "data.mdb").stat().st_size == report["bytes_after"] < report["bytes_before"] / 2
    w.expect_reference(shop, 8)
    w.run("verify")


def test_compact_needs_the_store_to_itself(w):
    small_store(w)
    ingest = w.start("ingest", stdin=subprocess.PIPE, bufsize=0)
    ingest.stdin.write(change(5).encode() + b"\n")
    w.wait_for(5, "scan", "s")
    assert "in use" in w.messages("compact", status=4)
    ingest.communicate()
    w.run("compact")


# ---- prune ----

def test_prune_keeps_history_and_seals_days(w):
    small_store(w, days=5)
    assert w.rows("prune", "--before", day(4)) == [
        {"table": "s", "sealed_through": day(3), "events": 3, "before_images": 0},
        {"table": "z", "sealed_through": day(3), "events": 0, "before_images": 0}]
    assert column(w, "dt", "partitions", "s") == [day(4), day(5)]
    assert w.rows("runs")[-1]["command"] == "prune"
    assert w.ingest(change(3, 2), change(4, 2)) == {"stored": 1, "rejected": 1}
    for command in (("rollback", "--date", day(2)), ("get", "z", 1, "--at", f"{day(3)} 10:00:00")):
        assert "sealed" in w.messages(*command, status=2)
    w.run("rollback", "--date", day(3))
    w.load(5)
    w.expect_history(1, *((f"day {n}", n, n) for n in range(1, 5)), ("day 5", 5, None))
    w.run("verify", "--deep")


def test_prune_keeps_the_before_images_that_a_rollback_to_the_seal_needs(w):
    w.define(LINKED)
    w.ingest(*(line for n in range(1, 5) for line in (user(n, 1, "Xi'an", f"day {n}"), visit(n, 9, 1, f"day {n}"))))
    w.load(4)
    assert {row["table"]: row["before_images"] for row in w.rows("prune", "--before", day(3))}["users"] == 1
    assert "sealed" in w.messages("get", "visits", 9, "--as-of", day(1), status=2)
    w.run("verify", "--deep")
    w.run("rollback", "--date", day(2))
    assert column(w, "seen", "scan", "users") == column(w, "note", "scan", "visits") == ["day 2"]


def test_prune_stops_at_what_is_loaded_and_never_unseals(w):
    w.init()
    w.ingest(*(change(n) for n in range(1, 6)))
    assert "z has not been loaded" in w.messages("prune", "--before", day(5))
    assert seals(w) == {"s": None, "z": None}
    w.load(2)
    assert f"s is pruned only through {day(2)}" in w.messages("prune", "--before", day(5))
    assert w.messages("prune", "--before", day(2)) == ""
    assert seals(w) == {"s": day(2), "z": day(2)}
    assert column(w, "dt", "partitions", "s") == [day(3), day(4), day(5)]


def test_a_looked_up_table_is_sealed_no_further_than_its_snapshot(w):
    w.define(LINKED | {"tables": LINKED["tables"] | {"visit_history": {"kind": "zipper", "source": "visit_events"}}})
    w.ingest(user(1, 1, "Xi'an"), user(4, 1, "Dali"), visit(3, 9, 1))
    w.load(1)
    w.run("merge", "visits", "--date", day(5))
    assert f"user_events is pruned only through {day(1)}: visit_history" in w.messages("prune", "--before", day(5))
    assert set(seals(w).values()) == {day(1)}
    w.ingest(visit(2, 8, 1))
    w.load(5)
    assert column(w, "city", "scan", "visits") == ["Xi'an", "Xi'an"]


def test_a_source_without_tables_is_pruned_as_asked(w):
    w.define(LINKED | {"tables": {}})
    w.ingest(user(1, 1, "a"), user(2, 1, "b"))
    w.run("prune", "--before", day(2))
    assert column(w, "city", "scan", "user_events") == ["b"]


def test_prune_does_not_seal_a_stale_day_or_one_to_come(w):
    small_store(w)
    w.ingest(change(2, 2))
    assert "load first" in w.messages("prune", "--before", day(3), status=2)
    assert "2999-01-01" in w.messages("prune", "--before", "2999-01-01", status=2)
    assert seals(w) == {"s": None, "z": None}
    w.run("prune", "--before", day(2))
    w.load(4)
    w.expect_history(2, ("day 2", 2, None))


@pytest.mark.parametrize("command", [("prune", "--before", day(3)), ("forget", "s", 1)])
def test_a_dry_run_gives_the_report_and_changes_nothing(w, command):
    def state():
        return [w.rows(*question) for question in (("scan", "s"), ("scan", "z"), ("status",), ("runs",))]

    small_store(w)
    before = state()
    report = w.rows(*command, "--dry-run")
    assert state() == before and w.ingest(change(1)) == {"duplicate": 1}
    assert w.rows(*command) == report and state()[0] != before[0]


# ---- forget ----

def test_a_forgotten_key_is_gone_for_good(w):
    w.init({"id": "text", "v": "text", "seen": "text"}, {"deletes": "apply"}, {"track": ["v"]})
    w.run("route", "add", "t", "latest", "--columns", "id,v")
    lines = [change(n, "private", v=f"private {n // 2}", seen=f"private {n}") for n in range(1, 25)]
    w.ingest(*lines, change(1, "stays"))
    w.load(24)
    w.ingest(event("update", at(2, 1), {"id": "private", "v": "private and late"}))
    done = w.run("forget", "s", "private", "--format", "csv")
    assert done.stdout.decode().split() == ["table,kind,erased", "s,source,25", "z,zipper,13", "live.latest,live,1"]
    assert "compact" in done.stderr.decode() and w.status("z")["stale_from"] is None
    assert w.ingest(*lines) == {"ignored": 24}
    w.run("verify", "--deep")
    w.run("rollback", "--date", day(2))
    w.load(24)
    assert [column(w, "id", "scan", table) for table in ("s", "z", "live.latest")] == [["stays"]] * 3
    assert w.holds("private")
    w.run("compact")
    assert not w.holds("private")


def test_the_next_load_takes_a_forgotten_key_out_of_rows_that_looked_it_up(w):
    w.define(LINKED)
    w.ingest(user(1, 1, "private"), user(1, 2, "Dali"), visit(2, 8, 1), visit(2, 9, 2), visit(3, 8, 1, "again"))
    w.load(3)
    assert "rows of visits looked the key up" in w.messages("forget", "user_events", 1)
    w.load(3)
    assert column(w, "city", "scan", "visits") == [None, "Dali"]
    w.run("compact")
    assert not w.holds("private")
    w.run("verify", "--deep")


def test_dropping_a_source_warns_of_its_forgotten_keys(w):
    w.define(LINKED)
    other = json.dumps({"timezone": LINKED["timezone"], "sources": {"o": {"from": "o", "key": ["id"],
                                                                          "columns": {"id": "int"}}}})
    assert "forgotten" not in w.messages("apply", "-", "--drop", "--dry-run", stdin=other)
    w.run("forget", "user_events", 1)
    assert "user_events has forgotten keys" in w.messages("apply", "-", "--drop", "--dry-run", stdin=other)


def test_forget_says_when_a_seal_keeps_looked_up_values(w):
    w.define(LINKED)
    w.ingest(user(1, 1, "Dali"), visit(1, 8, 1))
    w.load(3)
    w.run("prune", "--before", day(3))
    assert "sealed" in w.messages("forget", "user_events", 1)
    w.load(3)
    w.run("verify", "--deep")
    assert [row["erased"] for row in w.rows("forget", "visit_events", 8)] == [0, 1]
    w.run("compact")
    assert not w.holds("Dali")


def test_forget_finds_the_key_in_live_tables_with_other_keys(w):
    w.init({"id": {"type": "int", "from": "uid"}, "v": "text"}, {"from": "t_*"})
    w.run("route", "add", "t_1", "by_login", "--columns", "login,uid", "--key", "login")
    w.run("route", "add", "t_1", "logins", "--columns", "login", "--key", "login")
    w.run("route", "add", "other", "others", "--columns", "uid", "--key", "uid")
    lines = [event("insert", at(1), {"uid": uid, "login": login}, "t_1")
             for uid, login in ((1, "a"), ("1", "b"), (2, "c"), (11, "d"))]
    w.ingest(*lines, event("insert", at(1), {"uid": 1}, "other"))
    assert "live.logins lacks the key's columns" in w.messages("forget", "s", 1)
    w.ingest(*lines)
    assert column(w, "login", "scan", "live.by_login") == ["c", "d"]
    assert column(w, "uid", "scan", "live.others") == [1]
    w.run("verify")


@pytest.mark.parametrize("kind, sent, typed", [
    ({"type": "text", "mask": "md5"}, "13800000000", "13800000000"),
    ({"type": "text", "mask": "hmac-sha256"}, "13800000000", "13800000000"),
    ("timestamp", "2020-01-02T03:04:05", "2020-01-02 03:04:05"), ("decimal(9,2)", 1.5, "1.50")])
def test_forget_takes_a_composite_key_of_any_type(w, kind, sent, typed):
    w.env["DW_MASK_KEY"] = "a secret of some length"
    w.init({"a": "int", "b": kind}, {"key": ["a", "b"]})
    w.run("route", "add", "t", "latest", "--columns", "a,b", "--key", "b,a")
    lines = [event("insert", at(1), {"a": a, "b": sent}) for a in (1, 2)]
    w.ingest(*lines)
    w.load(1)
    w.run("forget", "s", 1, typed)
    assert w.ingest(*lines) == {"ignored": 1, "duplicate": 1}
    assert [column(w, "a", "scan", table) for table in ("s", "z", "live.latest")] == [[2]] * 3


@pytest.mark.parametrize("kind, sent, other, typed", [
    ({"type": "timestamp", "zone": "UTC"}, "2020-01-02 00:00:00", "2020-01-02 08:00:00", "2020-01-02 08:00:00"),
    ("timestamp", 1577923200000, 1577923201000, "2020-01-02 00:00:00"), ("date", 18263, 18264, "2020-01-02")])
def test_forget_reads_a_live_table_s_times_as_ingest_did(w, kind, sent, other, typed):
    w.init({"id": kind, "v": "text"})
    w.run("route", "add", "t", "latest", "--columns", "id,v")
    lines = [json.dumps({"op": "c", "after": {"id": key, "v": v},
                         "source": {"db": "db", "table": "t", "ts_ms": at(1) * 1000}})
             for key, v in ((sent, "private"), (other, "stays"))]
    w.ingest(*lines)
    w.run("forget", "s", typed)
    assert column(w, "v", "scan", "s") == column(w, "v", "scan", "live.latest") == ["stays"]
    assert w.ingest(*lines) == {"ignored": 1, "duplicate": 1}


def test_forget_matches_the_database_and_the_table_of_a_route_apart(w):
    w.init(source={"from": "*.t_1"})
    w.run("route", "add", "db.t_*", "latest", "--columns", "id")
    w.ingest(*(event("insert", at(1), {"id": key}, "t_1") for key in (1, 2)))
    w.run("forget", "s", 1)
    assert column(w, "id", "scan", "live.latest") == [2]


def test_forget_reaches_a_table_whose_route_is_gone_and_names_a_twin_source(w):
    w.define(LINKED | {"sources": LINKED["sources"] | {"twin": USERS}})
    w.run("route", "add", "user", "latest", "--columns", "id")
    w.ingest(user(1, 1, "Dali"))
    w.run("route", "rm", "latest")
    assert "twin takes the same upstream table" in w.messages("forget", "user_events", 1)
    assert w.rows("scan", "live.latest") == [] and len(w.rows("scan", "twin")) == 1


def test_a_wrong_forget_erases_nothing(w):
    small_store(w)
    w.run("route", "add", "t", "latest", "--columns", "id")
    for args, word in ((("z", 1), "its source, s"), (("live.latest", 1), "live table"), (("t", 1), '"t"'),
                       (("s", "one"), "one"), (("s", 1, 2), "id")):
        assert word in w.messages("forget", *args, status=2)
    assert "has no rows" in w.messages("forget", "s", 2)
    assert len(w.rows("history", "z", 1)) == 4


@pytest.mark.parametrize("unfit", ["reject", "null"])
def test_rejects_stop_quoting_a_forgotten_keys_values(w, unfit):
    def ingest(*rows):
        lines = (event("insert", at(1), {"age": age, "id": key}) + "\n" for key, age in rows)
        return w.messages("ingest", stdin="".join(lines), status=None)

    w.init({"age": "int", "id": "int"}, source={"unfit": unfit})
    ingest((1, "secret-early"), (1, 'a" secret'), (2, "shown-early"))
    w.run("forget", "s", 1)
    said = ingest((1, "secret-late"), (2, "shown-late"))
    assert "secret" not in said and "shown-late" in said
    assert [row["reason"].removesuffix("; stored as NULL") for row in w.rows("rejects")] == [
        "age: the value is not a number", "age: the value does not fit", 'age: "shown-early" is not a number',
        "age: the value is not a number", 'age: "shown-late" is not a number']
    w.run("compact")
    assert not w.holds("secret-") and w.holds("shown-early")
