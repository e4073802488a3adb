"""Loading zipper tables."""

import pytest

from support.harness import OPEN, at, day, event


def test_null_is_a_value_and_absent_is_not(w):
    w.init({"id": "int", "v": "text", "n": "int"})
    w.ingest(event("insert", at(1), {"id": 1, "v": None}), event("update", at(2), {"id": 1, "v": "x"}),
             event("update", at(3), {"id": 1, "v": None}), event("update", at(4), {"id": 1, "v": ""}),
             event("update", at(5), {"id": 1, "n": 5}), event("update", at(6), {"id": 1, "n": 5}, old={"v": ""}),
             event("bootstrap-insert", at(7), {"id": 1, "v": None, "n": 5}))
    w.load(7)
    w.expect_history(1, (None, 1, 1), ("x", 2, 2), (None, 3, 3), ("", 4, 4), ("", 5, 5), (None, 6, None))


def test_a_days_partial_events_add_up(w):
    w.init({"id": "int", "v": "text", "n": "int"})
    w.ingest(event("update", at(1), {"id": 1, "v": "a"}), event("update", at(1) + 1, {"id": 1, "n": 5}))
    w.load(1)
    assert [(r["v"], r["n"]) for r in w.rows("scan", "z")] == [("a", 5)]


def test_untracked_columns_open_no_version(w):
    w.init({"id": "int", "v": "text", "seen": "int"}, table={"track": ["v"]})
    w.ingest(*(event("update", at(n), {"id": 1, "v": v, "seen": n}) for n, v in enumerate("aabb", 1)))
    w.load(4)
    w.expect_history(1, ("a", 1, 2), ("b", 3, None))
    assert [r["seen"] for r in w.rows("history", "z", 1)] == [2, 4]


def test_applied_deletes_and_key_changes(w):
    w.init(source={"deletes": "apply"})
    w.ingest(event("insert", at(1), {"id": 1, "v": "a"}), event("delete", at(2), {"id": 1}),
             event("insert", at(4), {"id": 1, "v": "a"}), event("update", at(5), {"id": 2, "v": "a"}, old={"id": 1}),
             event("update", at(5) + 1, {"id": 3, "v": "a"}, old={"id": 2}))
    w.load(6)
    w.expect_history(1, ("a", 1, 1), ("a", 4, 4))
    w.expect_history(3, ("a", 5, None))
    w.run("history", "z", 2, status=1)
    w.run("get", "z", 1, "--as-of", day(3), status=1)
    w.run("get", "z", 1, status=1)
    assert w.rows("get", "z", 1, "--as-of", day(4))[0]["v"] == "a", "a deleted key's past"


def test_an_insert_after_a_delete_starts_empty(w):
    w.init(source={"deletes": "apply"})
    w.ingest(event("insert", at(1), {"id": 1, "v": "a"}), event("delete", at(2), {"id": 1}),
             event("insert", at(2) + 1, {"id": 1}))
    w.load(2)
    w.expect_history(1, ("a", 1, 1), (None, 2, None))


def test_a_day_that_ends_as_it_began_opens_no_version(w):
    w.init(source={"deletes": "apply"})
    w.ingest(event("insert", at(1), {"id": 1, "v": "a"}), event("update", at(2), {"id": 1, "v": "b"}),
             event("update", at(2) + 1, {"id": 1, "v": "a"}), event("delete", at(3), {"id": 1}),
             event("insert", at(3) + 1, {"id": 1, "v": "a"}))
    w.load(3)
    w.expect_history(1, ("a", 1, None))


def test_a_key_that_comes_and_goes_in_a_day_has_no_version(w):
    w.init(source={"deletes": "apply"})
    w.ingest(event("insert", at(1), {"id": 1}), event("delete", at(1) + 1, {"id": 1}),
             event("delete", at(1), {"id": 2}))
    w.load(1)
    assert w.rows("scan", "z") == w.rows("partitions", "z") == []


def test_kept_nulls_apply_to_the_end_of_day_row(w):
    w.init(table={"nulls": "keep"})
    w.ingest(event("insert", at(1), {"id": 1, "v": "a"}), event("update", at(2), {"id": 1, "v": "b"}),
             event("update", at(2) + 1, {"id": 1, "v": None}))
    w.load(2)
    w.expect_history(1, ("a", 1, None))


def test_kept_nulls_do_not_outlive_a_delete(w):
    w.init(source={"deletes": "apply"}, table={"nulls": "keep"})
    w.ingest(event("insert", at(1), {"id": 1, "v": "a"}), event("delete", at(2), {"id": 1}),
             event("insert", at(2) + 1, {"id": 1, "v": None}))
    w.load(2)
    w.expect_history(1, ("a", 1, 1), (None, 2, None))


@pytest.mark.parametrize("deletes, end", [("apply", 1), ("ignore", None)])
def test_a_key_change_is_one_event_and_is_replayed_whole(w, deletes, end):
    w.init(source={"deletes": deletes})
    lines = [event("insert", at(1), {"id": 1, "v": "a"}), event("update", at(2), {"id": 2, "v": "a"}, old={"id": 1})]
    assert [w.ingest(*lines), w.ingest(*lines)] == [{"stored": 2}, {"duplicate": 2}]
    w.load(2)
    w.expect_history(1, ("a", 1, end))
    w.expect_history(2, ("a", 2, None))


def test_a_change_to_one_column_of_a_composite_key(w):
    w.init({"id": "int", "k": "text", "v": "text"}, {"key": ["id", "k"], "deletes": "apply"})
    w.ingest(event("insert", at(1), {"id": 1, "k": "x", "v": "a"}),
             event("update", at(2), {"id": 1, "k": "y", "v": "a"}, old={"k": "x"}))
    w.load(2)
    assert [(row["k"], row["end_date"]) for row in w.rows("scan", "z")] == [("x", day(1)), ("y", OPEN)]


def test_a_key_in_another_spelling_has_not_changed(w):
    w.init(source={"deletes": "apply"})
    w.ingest(event("insert", at(1), {"id": 1, "v": "a"}), event("update", at(2), {"id": 1}, old={"id": "1"}))
    w.load(2)
    w.expect_history(1, ("a", 1, None))


def test_a_column_outside_the_table_opens_no_version(w):
    w.init({"id": "int", "n": "int", "v": "text"}, table={"columns": ["v", "id"]})
    w.ingest(*(event("update", at(n), {"id": 1, "v": "a", "n": n}) for n in (1, 2)))
    w.load(2)
    assert [list(row.values()) for row in w.rows("scan", "z")] == [["a", 1, day(1), OPEN, OPEN]]


def test_every_version_of_a_long_history_is_found(w):
    w.init(source={"deletes": "apply"})
    gaps = (7, 8, 19)
    w.ingest(*(event("delete" if n in gaps else "update", at(n), {"id": 1, "v": str(n)}) for n in range(1, 31)))
    w.load(30)
    w.expect_history(1, *((str(n), n, n if n < 30 else None) for n in range(1, 31) if n not in gaps))
    found = w.rows("get", "z", "--keys", w.file("keys.csv", "".join(f"1,{day(n)}\n" for n in range(1, 31))))
    assert [row.get("v") for row in found] == [None if n in gaps else str(n) for n in range(1, 31)]


def test_a_load_stops_at_its_day_and_never_goes_back(w):
    w.init()
    w.ingest(*(event("update", at(n), {"id": 1, "v": v}) for n, v in ((1, "a"), (3, "b"), (5, "c"))))
    for n in (4, 2):
        w.load(n)
        w.expect_history(1, ("a", 1, 2), ("b", 3, None))
        assert w.status("z")["loaded_through"] == day(4)


def test_a_load_without_a_day_crosses_years_of_empty_days(w):
    w.init()
    w.ingest(event("insert", at(1), {"id": 1, "v": "a"}), event("update", at(900), {"id": 1, "v": "b"}))
    w.run("load")
    w.expect_history(1, ("a", 1, 899), ("b", 900, None))
    assert w.status("z")["loaded_through"] > day(900)


def test_a_day_that_is_folded_on_a_second_thread(w):
    """Large days, with partial rows, deletes, and keys that come back."""
    w.init({"id": "int", "a": "int", "b": "int"}, {"deletes": "apply"})
    keys = range(20000)
    w.ingest(*(event("insert", at(1), {"id": n, "a": n}) for n in keys),
             *(event("update", at(1) + 1, {"id": n, "b": 1}) for n in keys[::2]),
             *(event("delete", at(1) + 2, {"id": n}) for n in keys[::3]),
             *(event("insert", at(1) + 3, {"id": n, "b": 3}) for n in keys[::6]),
             *(event("update", at(2), {"id": n, "b": 4}) for n in keys[1::6]),
             *(event("update", at(2) + 1, {"id": n, "b": 5}) for n in keys if n % 6 != 1))
    w.load(2)
    first = {n: (None, 3) if n % 6 == 0 else (n, None if n % 2 else 1) for n in keys if n % 6 != 3}
    second = {n: (first.get(n, (None,))[0], 4 if n % 6 == 1 else 5) for n in keys}
    for n, want in (1, first), (2, second):
        assert {row["id"]: (row["a"], row["b"]) for row in w.rows("scan", "z", "--as-of", day(n))} == want
    w.run("verify", "--deep")


@pytest.mark.parametrize("late", [False, True])
def test_a_large_day_builds_on_the_current_rows_wherever_they_are(w, late):
    """They are in the open partition, among the recent changes, deleted, or restated by the very same load."""
    w.init({"id": "int", "a": "int", "b": "int"}, {"deletes": "apply"})
    keys = range(20000)
    w.ingest(*(event("insert", at(1), {"id": n, "a": n}) for n in keys if n % 7))
    w.load(1)
    w.ingest(*(event("update", at(2), {"id": n, "a": -n}) for n in keys[1::70]),
             *(event("delete", at(2), {"id": n}) for n in keys[2::700]))
    w.load(2)
    restated = keys[3::70] if late else []
    w.ingest(*(event("update", at(2), {"id": n, "a": 0}) for n in restated),
             *(event("update", at(3), {"id": n, "b": 3}) for n in keys))
    w.load(3)
    want = {n: n if n % 7 else None for n in keys} | {n: -n for n in keys[1::70]} | dict.fromkeys(keys[2::700])
    want |= dict.fromkeys(restated, 0)
    assert {row["id"]: (row["a"], row["b"]) for row in w.rows("scan", "z")} == {n: (a, 3) for n, a in want.items()}
    w.run("verify", "--deep")
