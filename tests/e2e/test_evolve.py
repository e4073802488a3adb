"""Following an upstream that changes: renames, wider types, and history before the first day."""

import copy
import random
import subprocess
from decimal import Decimal

import pytest

from support.daemon import Daemon, append
from support.harness import OPEN, at, day, event, text_of

# Each column has its type before and after, and values that are spelled as the old type prints them.
WIDENED = {"n": ("int", "decimal(22,3)", [0, -7, 2**63 - 1, -2**63, 1000]),
           "born": ("date", "timestamp", ["0001-01-01", "1990-03-04", "9999-12-31"]),
           "code": ("int", "text", [0, -7, 10**18]),
           "price": ("decimal(6,2)", "text", ["16.20", "-0.50", "0.00"]),
           "ratio": ("float", "text", ["0.1", "-2.5"]),
           "flag": ("bool", "text", [True, False]),
           "seen": ("timestamp", "text", ["2020-01-02 03:04:05", "2020-01-02 03:04:05.500000"])}
RELATIONS = ("s", "f", "z", "facts")


def shop(side):
    """A zipper with untracked columns, and a snapshot that looks it up and is completed by one of them."""
    return {"timezone": "Asia/Shanghai",
            "sources": {"s": {"from": "t", "key": ["id"], "deletes": "apply",
                              "columns": {"id": "int"} | {name: types[side] for name, types in WIDENED.items()}},
                        "f": {"from": "u", "key": ["no"], "columns": {"no": "int", "user": "int", "paid": "int"}}},
            "tables": {"z": {"kind": "zipper", "source": "s", "track": ["n", "code"]},
                       "facts": {"kind": "snapshot", "source": "f", "complete_on": ["born"],
                                 "lookups": [{"table": "z", "on": ["user"], "columns": ["born", "code", "n"]}]}}}


def business(rng, n):
    """Few enough changes after the first day that they wait in #recent."""
    for key in range(200) if n == 1 else rng.sample(range(210), 8):
        data = {name: rng.choice([None, *types[2]]) for name, types in WIDENED.items() if rng.random() < 0.6}
        yield event("delete" if rng.random() < 0.1 else "update", at(n), {"id": key} | data)
    for key in rng.sample(range(30), 10):
        yield event("update", at(n), {"no": key, "user": rng.randrange(210), "paid": n}, "u")


def everything(w, days):
    return [w.run("scan", name).stdout for name in RELATIONS] + [
        w.run("scan", "facts", "--as-of", day(n)).stdout for n in days]


def test_a_widened_store_is_one_that_had_the_wide_types_from_the_start(w):
    rng = random.Random(w.seed)
    days = {n: list(business(rng, n)) for n in range(1, 8)}
    late = days[4][::2]
    results = []
    for first in (0, 1):
        w.store = w.folder / f"store-{first}"
        w.define(shop(first))
        w.ingest(*(line for n in range(1, 6) for line in days[n] if line not in late))
        w.load(5)
        w.run("prune", "--before", day(3))
        before = everything(w, ())
        w.apply(shop(1), "--dry-run")
        assert everything(w, ()) == before
        w.apply(shop(1))
        w.run("verify", "--deep")
        assert w.ingest(*days[5]) == {"duplicate": len(days[5])}
        w.ingest(*late, *days[6], *days[7])
        w.load(7)
        w.run("verify", "--deep")
        loaded = everything(w, range(2, 8))
        w.run("rollback", "--date", day(2))
        results.append(loaded + everything(w, ()))
    assert results[0] == results[1]


def changed(w, columns, **tables):
    definition = w.definition()
    definition["sources"]["s"]["columns"] = columns
    for name, options in tables.items():
        definition["tables"][name] |= options
    return definition


def test_a_stored_time_is_not_shifted_by_the_zone_of_the_widened_column(w):
    w.init({"id": "int", "v": "date"})
    w.ingest(event("insert", at(1), {"id": 1, "v": "1990-03-04"}))
    w.apply(changed(w, {"id": "int", "v": {"type": "timestamp", "zone": "UTC"}}))
    assert w.rows("scan", "s")[0]["v"] == "1990-03-04 00:00:00"


@pytest.mark.parametrize("column, new, reason", [
    ("id", "text", "the type of a key column cannot change"),
    ("id", "decimal(20,0)", "the type of a key column cannot change"),
    ("n", "decimal(20,2)", "int cannot become decimal(20,2)"),
    ("n", "float", "int cannot become float"),
    ("t", "date", "timestamp cannot become date"),
    ("v", "int", "text cannot become int"),
    ("n", {"type": "text", "mask": "md5"}, "a mask cannot be added"),
    ("v", {"type": "text", "was": "n"}, "another column has this name already"),
    ("new", {"type": "text", "was": "typo"}, 's has no column "typo" to rename'),
    ("v", {"type": "text", "from": ["x", "N"]}, "would fill both"),
    ("v", {"type": "text", "from": []}, "sources.s.columns.v.from"),
])
def test_refused_changes_of_a_column(w, column, new, reason):
    columns = {"id": "int", "n": "int", "t": "timestamp", "v": "text"}
    w.init(columns)
    assert reason in w.apply(changed(w, columns | {column: new}), "--drop", status=2).stderr.decode()


def test_an_ingest_that_holds_rows_stores_them_as_they_are_widened_and_renamed(w):
    w.init({"id": "int", "n": "int", "d": "date"})
    ingest = w.start("ingest", "--strict", stdin=subprocess.PIPE)
    # More than a pipe holds, so that it has begun to read when the write returns.
    lines = (event("insert", at(1), {"id": key, "n": -key, "d": day(1)}) for key in range(3000))
    ingest.stdin.write(text_of(lines).encode())
    ingest.stdin.flush()
    w.apply(changed(w, {"id": "int", "m": {"type": "text", "was": "n", "from": "n"}, "d": "timestamp", "more": "int"}))
    ingest.stdin.close()
    assert ingest.wait(60) == 0
    assert [(r["m"], r["d"]) for r in w.rows("scan", "s")] == [(str(-key), f"{day(1)} 00:00:00") for key in range(3000)]


def test_the_daemon_follows_a_widening(w):
    w.init({"id": "int", "v": "int"})
    path = w.file("cdc.jsonl", text_of([event("insert", at(1), {"id": 1, "v": 1})]))
    with Daemon(w, "--follow", path):
        w.wait_for(1, "scan", "z")
        w.apply(changed(w, {"id": "int", "v": "text"}))
        append(path, text_of(event("update", at(n), {"id": 1, "v": v}) for n, v in ((2, "1"), (3, "gold"))))
        w.wait_for(3, "scan", "s")
    w.load(3)
    w.expect_history(1, ("1", 1, 2), ("gold", 3, None))


# Renames

def test_from_takes_the_first_name_that_a_row_has(w):
    w.init({"id": {"type": "int", "from": ["key", "pk"]}, "v": {"type": "text", "from": ["new", "old", "oldest"]}})
    sent = [{"oldest": "a"}, {"oldest": "no", "old": "b"}, {"old": "no", "new": "c"}, {"new": None, "old": "no"},
            {"OLD": "d"}]
    w.ingest(*(event("update", at(n), {"pk": 1} | data) for n, data in enumerate(sent, 1)))
    w.run("ingest", "--source", "s", "--date", day(6), w.file("a.csv", "pk,oldest\n1,e\n"))
    w.run("ingest", "--source", "s", "--date", day(7), w.file("b.csv", "old,key,new\nno,1,f\n"))
    w.load(7)
    w.expect_history(1, *((v, n, n) for n, v in enumerate(["a", "b", "c", None, "d", "e"], 1)), ("f", 7, None))
    assert w.status("s")["undeclared"] is None
    assert w.rows("diff", "z", "--against", w.folder / "b.csv") == []


def test_a_live_table_masks_every_name_of_a_masked_column(w):
    w.init({"id": "int", "v": {"type": "text", "mask": "md5", "from": ["mobile", "phone"]}})
    w.run("route", "add", "t", "l", "--columns", "id,phone")
    w.ingest(event("insert", at(1), {"id": 1, "phone": "13800001111"}))
    assert w.rows("get", "live.l", 1)[0]["phone"] == w.rows("scan", "s")[0]["v"] and not w.holds("13800001111")


def test_was_renames_a_column_everywhere_and_restates_nothing(w):
    rng = random.Random(w.seed)
    w.define(shop(0))
    w.ingest(*(line for n in (1, 2, 3) for line in business(rng, n)))
    w.load(3)
    w.run("prune", "--before", day(3))
    names = {"id": "uid", "code": "level", "born": "birthday", "user": "buyer"}
    want = {name: [[(names.get(k, k), v) for k, v in row.items()] for row in w.rows("scan", name)]
            for name in RELATIONS}

    renamed = shop(0)
    for source in renamed["sources"].values():
        source["key"] = [names.get(name, name) for name in source["key"]]
        source["columns"] = {names.get(name, name): {"type": kind} | ({"was": name} if name in names else {})
                             for name, kind in source["columns"].items()}
    renamed["tables"]["z"]["track"] = ["n", "level"]
    renamed["tables"]["facts"] |= {"complete_on": ["birthday"],
                                   "lookups": [{"table": "z", "on": ["buyer"], "columns": ["birthday", "level", "n"]}]}
    without_was = copy.deepcopy(renamed)
    del without_was["sources"]["s"]["columns"]["level"]["was"]
    assert 'write "from": "code"' in w.apply(renamed).stderr.decode()
    for again in (renamed, without_was):
        assert w.apply(again).stdout == b""
        assert {name: [list(row.items()) for row in w.rows("scan", name)] for name in RELATIONS} == want
    assert [row["stale_from"] for row in w.rows("status")] == [None] * 4
    w.run("verify", "--deep")


def test_a_new_column_may_take_the_name_that_a_renamed_one_leaves(w):
    w.init({"id": "int", "v": "int"})
    w.ingest(event("insert", at(1), {"id": 1, "v": 5}))
    w.load(1)
    definition = changed(w, {"id": "int", "v": "date", "n": {"type": "decimal(21,2)", "was": "v"}})
    for _ in range(2):
        w.apply(definition)
        assert [(r["v"], r["n"]) for r in w.rows("scan", "z")] == [(None, Decimal("5.00"))]
    w.run("verify", "--deep")


# starts_on

MADE = {"id": "int", "v": "text", "made": "timestamp", "seen": "int"}


def user(n, key, v, made=-30, kind="update", **more):
    return event(kind, at(n), {"id": key, "v": v, "made": made and f"{day(made)} 23:59:59"} | more)


def test_only_a_keys_first_version_starts_early(w):
    w.init(MADE, {"deletes": "apply"}, {"starts_on": "made", "track": ["v"]})
    w.ingest(user(2, 1, "a"), user(3, 1, "a", seen=1), user(4, 1, "b"), user(2, 2, "a", made=5),
             user(2, 3, "a", made=None),
             user(2, 4, "a"), user(3, 4, "a", kind="delete"), user(5, 4, "b"), user(5, 5, "a", made=3))
    w.load(5)

    def expect_all():
        w.expect_history(1, ("a", -30, 3), ("b", 4, None))
        w.expect_history(2, ("a", 2, None))
        w.expect_history(3, ("a", 2, None))
        w.expect_history(4, ("a", -30, 2), ("b", 5, None))
        w.expect_history(5, ("a", 3, None))
        w.run("verify", "--deep")

    expect_all()
    assert [r["id"] for r in w.rows("scan", "z", "--as-of", day(-30))] == [1, 4]
    assert w.rows("scan", "z", "--as-of", day(-31)) == []
    assert w.rows("query", f"select v from z where id = 1 and '{day(0)}' between start_date and end_date") == [
        {"v": "a"}]
    for time in (f"{day(-5)} 08:00:00", f"{day(2)} 00:00:01", f"{day(2)} 23:00:00", f"{day(3)} 23:00:00"):
        assert [(r["v"], r["start_date"]) for r in w.rows("get", "z", 1, "--at", time)] == [("a", day(-30))]
    w.run("get", "z", 4, "--at", f"{day(4)} 08:00:00", status=1)

    w.run("rollback", "--date", day(2))
    assert [(r["id"], r["start_date"], r["dt"]) for r in w.rows("scan", "z")] == [
        (1, day(-30), OPEN), (2, day(2), OPEN), (3, day(2), OPEN), (4, day(-30), OPEN)]
    w.load(5)
    expect_all()
    w.ingest(user(1, 1, "earlier", made=-9))
    w.load(5)
    w.expect_history(1, ("earlier", -9, 1), ("a", 2, 3), ("b", 4, None))
    w.run("verify", "--deep")


def test_a_question_before_the_first_day_names_starts_on_until_it_is_set(w):
    w.init(MADE)
    w.ingest(user(1, 1, "a"), user(2, 1, "b"))
    w.load(2)
    facts = f"(select 1 as id, '{day(1)}' as d union all select 1, '{day(0)}') f"
    questions = [("get", "z", 1, "--as-of", day(0)), ("scan", "z", "--as-of", day(0)),
                 ("query", f"select v from {facts} cross join z(f.d) on z.id = f.id"),
                 ("query", f"select v from {facts} cross join z on z.id = f.id "
                           "and f.d between start_date and end_date")]
    assert [w.messages(*question, status=None).count("starts_on") for question in questions] == [1] * 4
    assert w.messages("scan", "z", "--as-of", day(1)) == ""
    assert "not a date or a timestamp" in w.apply(changed(w, MADE, z={"starts_on": "v"}), status=2).stderr.decode()
    w.apply(changed(w, MADE, z={"starts_on": "made"}))
    w.load(2)
    w.expect_history(1, ("a", -30, 1), ("b", 2, None))
    assert [w.messages(*question) for question in questions] == [""] * 4


def test_imported_history_is_not_before_the_first_day(w):
    w.init()
    w.ingest(event("insert", at(1), {"id": 1, "v": "a"}))
    w.load(3)
    w.run("export", "z", w.folder / "hive")
    w.store = w.folder / "second"
    w.init()
    w.run("import", "z", w.folder / "hive", "--date", day(3))
    assert w.messages("get", "z", 1, "--as-of", day(2)) == ""


def test_a_load_that_leaves_a_table_empty_names_the_day_that_fills_it(w):
    w.init()
    assert w.messages("load", "--date", day(1)) == ""
    w.ingest(event("insert", at(5), {"id": 1}), event("insert", at(9), {"id": 2}))
    assert f"z: no rows yet, as the events are of later days; `dwctl load --date {day(9)}`" in w.messages(
        "load", "--date", day(2))
    assert w.messages("load", "--date", day(5)) == ""


def test_starts_on_may_follow_any_other_option(w):
    w.init({"id": "int", "s": "date"}, table={"track": ["s"], "starts_on": "s"})
    w.ingest(event("insert", at(3), {"id": 1, "s": day(1)}))
    w.load(3)
    assert w.rows("get", "z", 1)[0]["start_date"] == day(1)
