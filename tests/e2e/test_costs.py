"""What keeps a load's cost with its changes: which facts a late change restates, and keys that come in no order."""

import random
import uuid

from support.harness import OPEN, at, day, event
from support.kept import entries


def define(w, key="int", **users):
    w.define({
        "timezone": "Asia/Shanghai",
        "sources": {
            "user_events": {"from": "users", "key": ["id"], "deletes": "apply",
                            "columns": {"id": "int", "city": "text", "note": "text"}},
            "fact_events": {"from": "facts", "key": ["id"], "deletes": "apply",
                            "columns": {"id": key, "user_id": "int", "paid": "date"}}},
        "tables": {
            "users": {"kind": "zipper", "source": "user_events"} | users,
            "facts": {"kind": "snapshot", "source": "fact_events", "complete_on": ["paid"],
                      "lookups": [{"table": "users", "on": ["user_id"], "columns": ["city"]}]}}})


def user(n, kind="update", **columns):
    return event(kind, at(n), {"id": 1} | columns, "users")


def fact(n, key, kind="update", **columns):
    return event(kind, at(n), {"id": key, "user_id": 1} | columns, "facts")


def a_fact_a_day(w, **users):
    """Fact n is of day n, and its user moves on day 6."""
    define(w, **users)
    w.ingest(user(1, city="Bern", note="a"), user(6, city="Oslo"), *(fact(n, n) for n in range(1, 9)))
    w.load(8)


def mend(w, *lines):
    """How many facts the late lines restate, and the first letter of each fact's city afterwards."""
    w.ingest(*lines)
    restated = {row["table"]: row["restated"] for row in w.load(8)}
    w.run("verify", "--deep")
    return restated["facts"], "".join((row["city"] or "-")[0] for row in w.rows("scan", "facts"))


def test_a_late_change_that_no_lookup_sees_restates_no_fact(w):
    a_fact_a_day(w)
    assert mend(w, user(2, note="b")) == (0, "BBBBBOOO")
    assert [row["note"] for row in w.rows("history", "users", 1)] == ["a", "b", "b"]


def test_a_late_change_restates_the_facts_of_the_days_on_which_it_shows(w):
    a_fact_a_day(w)
    assert mend(w, user(4, city="Rome")) == (2, "BBBRROOO")
    assert mend(w, user(7, "delete")) == (2, "BBBRRO--")
    assert mend(w, user(8, "insert", city="Kiev")) == (2, "BBBRROKK")


def test_an_untracked_column_counts_only_if_it_is_looked_up(w):
    a_fact_a_day(w, track=["note"])
    assert mend(w, user(3, note="b")) == (0, "BBBBBOOO")
    assert mend(w, user(4, city="Rome")) == (2, "BBBRROOO")


def test_an_event_that_left_its_fact_as_it_was_has_looked_up_too(w):
    define(w)
    w.ingest(user(1, city="Bern"), fact(1, 1), fact(5, 1))
    w.load(8)
    assert mend(w, user(4, city="Rome")) == (1, "R")


def test_sealed_days_leave_the_lookup_index(w):
    a_fact_a_day(w)
    w.run("prune", "--before", day(5))
    assert len(entries(w.store, "#found/facts")) == 4
    assert mend(w, user(5, city="Rome")) == (1, "BBBBROOO")


def test_keys_in_no_order_pass_through_the_levels(w):
    define(w, "text")
    chance, facts, days = random.Random(w.seed), {}, {}

    def expect(want, *args):
        assert {row["id"]: row["dt"] for row in w.rows("scan", "facts", *args)} == want

    w.ingest(user(1, city="Bern"))
    for n, count in enumerate([3000, 300, 200, 30, 30, 2, 2, 2, 2, 2], 1):
        new = [str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(count)]
        paid, deleted = (list(facts)[-1], list(facts)[-2]) if facts else (new[0], "none")
        w.ingest(*(fact(n, key) for key in new), fact(n, paid, paid=day(n)), fact(n, deleted, "delete"))
        w.load(n)
        facts |= dict.fromkeys(new, OPEN) | {paid: day(n)}
        facts.pop(deleted, None)
        days[n] = dict(facts)
    levels = [entries(w.store, f"#where{level}/facts") for level in ("", 1, 2, 3)]
    assert all(levels) and sum(map(len, levels)) == len(facts)
    assert len(levels[1]) <= len(levels[0]) // 8
    w.run("verify", "--deep")
    expect(days[10])
    expect(days[7], "--as-of", day(7))
    assert [row["id"] for row in w.rows("scan", "facts", "--as-of", day(10))] == sorted(facts)
    assert [row["city"] for row in w.rows("get", "facts", new[0])] == ["Bern"]

    w.run("rollback", "--date", day(4))
    expect(days[4])
    w.load(10)
    expect(days[10])

    w.run("forget", "fact_events", new[0])
    w.run("compact")
    assert not w.holds(new[0])
    w.run("ingest", "--source", "fact_events", "--full", "--date", day(11), w.file("all.csv", f"id\n{new[1]}\n"))
    w.load(11)
    assert [row["id"] for row in w.rows("scan", "facts")] == [new[1]]
    w.run("verify", "--deep")
