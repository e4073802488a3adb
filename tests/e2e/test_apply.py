"""Each kind of change to a definition: what is reported, what is refused, and what the tables hold after it."""

import copy
import shutil

import pytest

from support.harness import OPEN, Warehouse, at, day, event, parse

DEFINITION = {
    "timezone": "Asia/Shanghai",
    "sources": {
        "s": {"from": "t", "key": ["id"],
              "columns": {"id": "int", "v": "text", "seen": "int", "price": "decimal(4,2)", "spare": "text"}},
        "pay": {"from": "p", "key": ["no"],
                "columns": {"no": "decimal(6,0)", "buyer": "int", "seller": "int", "paid": "date", "closed": "date",
                            "tel": {"type": "text", "mask": "md5"}}}},
    "tables": {
        "z": {"kind": "zipper", "source": "s", "columns": ["id", "v", "seen", "price"]},
        "f": {"kind": "snapshot", "source": "pay", "complete_on": ["paid"],
              "lookups": [{"table": "z", "on": ["buyer"], "columns": ["v"]}]}}}
GONE = object()
RESTATES = f"the next load restates the table from {day(1)}"


def changed(edits):
    """DEFINITION with other values at the dotted paths."""
    definition = copy.deepcopy(DEFINITION)
    for path, value in edits.items():
        *steps, last = path.split(".")
        place = definition
        for step in steps:
            place = place[step]
        if value is GONE:
            del place[last]
        else:
            place[last] = value
    return definition


def apply(w, edits, *options):
    return [tuple(row.values()) for row in parse(w.apply(changed(edits), *options).stdout.decode())]


def column(w, table, name):
    return [row[name] for row in w.rows("history", table, 1)]


def everything(w):
    return [w.run(*args).stdout for args in (["definition"], ["status"], ["runs"], ["scan", "z"], ["scan", "f"])]


@pytest.fixture(scope="module")
def template(dwctl, tmp_path_factory):
    """Key 1 of `z` has three versions, and `f` has one row that looks it up."""
    w = Warehouse(dwctl, tmp_path_factory.mktemp("apply"))
    w.define(DEFINITION)
    w.ingest(event("insert", at(1), {"id": 1, "v": "a", "seen": 1, "price": "1.25", "spare": "old"}),
             event("insert", at(1), {"id": 2, "v": "other"}), event("update", at(2), {"id": 1, "seen": 2}),
             event("update", at(3), {"id": 1, "v": None}),
             event("insert", at(1), {"no": 1, "buyer": 1, "seller": 2, "closed": day(2)}, "p"))
    w.load(3)
    w.close()
    return w.store


@pytest.fixture
def loaded(w, template):
    shutil.copytree(template, w.store)
    return w


def test_the_same_definition_changes_nothing(loaded):
    done = loaded.apply(changed({"tables.z.nulls": "replace", "schedule": {"at": "00:30"}}))
    assert done.stdout == b"" and b"means the same" in done.stderr
    assert loaded.definition()["schedule"] == {"at": "00:30"}


def test_a_new_column_is_null_in_earlier_rows_also_after_a_restatement(loaded):
    assert apply(loaded, {"sources.s.columns.x": "int", "tables.z.columns": GONE}) == [
        ("sources.s.columns.x", "added", "NULL in earlier rows"),
        ("tables.z.columns.spare", "added", "NULL in earlier rows"),
        ("tables.z.columns.x", "added", "NULL in earlier rows")]
    assert loaded.status("z")["stale_from"] is None
    loaded.ingest(event("update", at(1) + 1, {"id": 1, "v": "late", "spare": "late"}),
                  event("update", at(4), {"id": 1, "x": 5, "spare": "new"}))
    loaded.load(4)
    assert [(row["v"], row["spare"], row["x"]) for row in loaded.rows("history", "z", 1)] == [
        ("late", None, None), ("late", None, None), (None, None, None), (None, "new", 5)]
    loaded.run("verify", "--deep")


def test_a_wider_decimal_opens_no_version(loaded):
    assert apply(loaded, {"sources.s.columns.price": "decimal(9,3)", "sources.pay.columns.no": "decimal(9,0)"}) == [
        ("sources.s.columns.price", "widened", "decimal(9,3) holds from now on"),
        ("sources.pay.columns.no", "widened", "decimal(9,0) holds from now on")]
    loaded.ingest(event("update", at(4), {"id": 1, "price": "1.250"}),
                  event("update", at(5), {"id": 1, "price": "12345.678"}))
    loaded.load(5)
    assert list(map(str, column(loaded, "z", "price"))) == ["1.250"] * 3 + ["12345.678"]
    assert loaded.rows("get", "f", 1)[0]["buyer"] == 1


def test_options_of_the_input_hold_from_now_on(loaded):
    edits = {"sources.s.from": "db.t_*", "sources.s.deletes": "apply", "sources.s.absent": "null",
             "sources.s.columns.v": {"type": "text", "from": "value"}, "routes_from": ["config"],
             "schedule": {"at": "02:00"}}
    assert apply(loaded, edits) == [(path, "changed", "holds from now on") for path in (
        "sources.s.from", "sources.s.deletes", "sources.s.absent", "sources.s.columns.v", "routes_from", "schedule.at")]
    counts = loaded.ingest(
        event("update", at(4), {"id": 1, "value": "b"}, "t_7"), event("delete", at(4), {"id": 2}, "t_7"),
        event("insert", at(4), {"id": 3}),
        event("insert", at(4), {"source_table": "u", "sink_table": "r", "sink_columns": "id"}, "config"))
    assert counts == {"stored": 3, "unrouted": 1}
    loaded.load(4)
    assert (column(loaded, "z", "v"), column(loaded, "z", "seen")) == (["a", "a", None, "b"], [1, 2, 2, None])
    loaded.run("get", "z", 2, status=1)


def test_columns_are_reordered_without_a_load(loaded):
    assert apply(loaded, {"tables.z.columns": ["seen", "price", "v", "id"]}) == [
        ("tables.z.columns", "reordered", "rows show the new order")]
    (row,) = loaded.rows("get", "z", 2)
    assert list(row.items())[:4] == [("seen", None), ("price", None), ("v", "other"), ("id", 2)]


def test_a_new_table_is_built_by_the_next_load(loaded):
    edits = {"sources.n": {"from": "n", "key": ["id"], "columns": {"id": "int"}},
             "tables.y": {"kind": "zipper", "source": "s", "track": ["spare"]}}
    assert apply(loaded, edits) == [("sources.n", "added", "takes events from now on"),
                                    ("tables.y", "added", "the next load builds it from s")]
    assert loaded.ingest(event("insert", at(3), {"id": 1}, "n")) == {"stored": 1}
    loaded.load(3)
    assert [(row["spare"], row["seen"], row["start_date"]) for row in loaded.rows("history", "y", 1)] == [
        ("old", 2, day(1))]


RULES = {
    "nulls": ("z", "keep", "v", ["a", "a"]),
    "track": ("z", ["v"], "seen", [2, 2]),
    "lookups": ("f", [{"table": "z", "on": ["seller"], "columns": ["v"]}], "v", ["other"]),
    "complete_on": ("f", ["paid", "closed"], "dt", [day(2)])}


@pytest.mark.parametrize("rule", RULES)
def test_a_changed_rule_restates_the_table(loaded, rule):
    table, value, name, want = RULES[rule]
    path = f"tables.{table}.{rule}"
    assert apply(loaded, {path: value}) == [(path, "changed", RESTATES)]
    assert [loaded.status(stale)["stale_from"] for stale in (table, "f")] == [day(1)] * 2
    loaded.load(3)
    assert column(loaded, table, name) == want
    assert loaded.status("f")["stale_from"] is None
    loaded.run("verify", "--deep")


def test_a_new_looked_up_column_is_filled_in(loaded):
    lookups = [{"table": "z", "on": ["buyer"], "columns": ["v", "seen", "id"]}]
    assert apply(loaded, {"tables.f.lookups": lookups}) == [
        ("tables.f.columns.seen", "added", RESTATES), ("tables.f.columns.id", "added", RESTATES)]
    loaded.load(3)
    assert [(row["v"], row["seen"], row["id"], row["dt"]) for row in loaded.rows("scan", "f")] == [("a", 1, 1, OPEN)]


def test_sealed_days_keep_the_rules_and_limit_a_new_table(loaded):
    loaded.run("prune", "--before", day(3))
    for rule, (table, value, _, _) in RULES.items():
        message = loaded.apply(changed({f"tables.{table}.{rule}": value}), status=2).stderr.decode()
        assert f"tables.{table}.{rule}: " in message and f"its days through {day(2)} are sealed" in message
    done = loaded.apply(changed({"tables.y": {"kind": "zipper", "source": "s"}}))
    assert b"y is built only from the events that are left" in done.stderr
    loaded.load(3)
    assert [(row["id"], row["start_date"]) for row in loaded.rows("scan", "y")] == [(1, day(3))]
    assert loaded.status("y")["sealed_through"] == day(2)
    loaded.run("verify", "--deep")


def test_a_refused_change_names_its_place_and_changes_nothing(loaded):
    before = everything(loaded)
    for path, value, reason in [
            ("timezone", "UTC", "Asia/Shanghai cannot become UTC"),
            ("sources.pay.key", ["no", "buyer"], "the key cannot change"),
            ("sources.s.columns.spare", {"type": "text", "mask": "md5"}, "a mask cannot be"),
            ("sources.pay.columns.tel", "text", "a mask cannot be"),
            ("sources.pay.columns.tel", {"type": "text", "mask": "hmac-sha256"}, "a mask cannot be"),
            ("sources.s.columns.seen", "float", "int cannot become float"),
            ("sources.s.columns.price", "decimal(4,3)", "decimal(4,2) cannot become decimal(4,3)"),
            ("sources.s.columns.price", "decimal(9,1)", "decimal(4,2) cannot become decimal(9,1)"),
            ("sources.pay.columns.no", "decimal(8,2)", "the scale of a key column cannot change"),
            ("tables.f", {"kind": "zipper", "source": "pay"}, "a snapshot cannot become a zipper"),
            ("tables.z.nulls", "nvl", 'unknown value "nvl"')]:
        message = loaded.apply(changed({"sources.s.columns.x": "int", path: value}), "--drop", status=2).stderr
        assert f"definition: {path}: {reason}" in message.decode()
    done = loaded.apply(changed({"tables.f": {"kind": "snapshot", "source": "s"}}), "--drop", status=2)
    assert b"tables.f.source: a table's source cannot change" in done.stderr
    assert everything(loaded) == before


def test_nothing_is_dropped_unasked(loaded):
    before = everything(loaded)
    for edits, path in [({"sources.s.columns.spare": GONE}, "sources.s.columns.spare"),
                        ({"tables.z.columns": ["id", "v", "seen"]}, "tables.z.columns.price"),
                        ({"tables.f": GONE}, "tables.f"), ({"tables.f": GONE, "sources.pay": GONE}, "sources.pay")]:
        assert f"{path}: is left out".encode() in loaded.apply(changed(edits), status=2).stderr
    assert everything(loaded) == before


def test_a_dry_run_reports_the_same_and_changes_nothing(loaded):
    edits = {"tables.z.nulls": "keep", "tables.f": GONE, "sources.s.columns.x": "int"}
    before = everything(loaded)
    report = apply(loaded, edits, "--drop", "--dry-run")
    assert everything(loaded) == before
    assert apply(loaded, edits, "--drop") == report and len(report) == 3
    run = loaded.rows("runs")[-1]
    assert (run["command"], run["outcome"], run["detail"]) == (
        "apply", "done", "sources.s.columns.x added; tables.z.nulls changed; tables.f dropped")


def test_a_dropped_column_merges_versions_and_comes_back_empty(loaded):
    edits = {"sources.s.columns.seen": GONE, "tables.z.columns": ["id", "v", "price"]}
    assert apply(loaded, edits, "--drop") == [
        ("sources.s.columns.seen", "dropped", "its values can no longer be read"),
        ("tables.z.columns.seen", "dropped", RESTATES)]
    loaded.load(3)
    loaded.expect_history(1, ("a", 1, 2), (None, 3, None))
    apply(loaded, {"sources.s.columns.seen": "text"})
    loaded.ingest(event("update", at(4), {"id": 1, "seen": "anew"}))
    loaded.load(4)
    assert column(loaded, "z", "seen") == [None, None, "anew"]
    loaded.run("verify", "--deep")


def test_a_dropped_source_and_table_come_back_empty(loaded):
    assert apply(loaded, {"tables.f": GONE, "sources.pay": GONE}, "--drop") == [
        ("sources.pay", "dropped", "all of its rows are deleted"),
        ("tables.f", "dropped", "all of its rows are deleted")]
    loaded.run("scan", "f", status=2)
    loaded.run("verify")
    apply(loaded, {"sources.pay.columns.no": "text"})
    assert loaded.status("f")["loaded_through"] is None
    loaded.load(3)
    assert loaded.rows("scan", "f") == loaded.rows("scan", "pay") == []
    loaded.run("verify", "--deep")


def test_a_mask_that_a_live_table_loses_or_gains_is_told(loaded):
    loaded.run("route", "add", "p", "r", "--columns", "no,tel,mail", "--key", "no")
    edits = {"sources.pay.columns.tel": GONE, "sources.pay.columns.mail": {"type": "text", "mask": "md5"}}
    messages = loaded.apply(changed(edits), "--drop", "--dry-run").stderr.decode()
    assert "live.r.tel loses its mask" in messages and "live.r.mail gets a new mask" in messages
