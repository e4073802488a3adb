"""An upstream that changes: the troubles that say so, and filling a column backwards."""

import json
import random

import pytest

from support.harness import at, counts_of, day, event, text_of
from support.producer import PRODUCERS, Database

COLUMNS = {"id": "int", "level": "int"}


def troubles(w):
    return [found["trouble"] for found in w.rows("status", "--check", status=None)]


def define(w, **options):
    w.define({"timezone": "UTC", "sources": {"s": {"from": "t", "key": ["id"], "columns": COLUMNS} | options,
                                             "other": {"from": "u", "key": ["id"], "columns": COLUMNS}}})


def declare(w, source, column):
    definition = w.definition()
    definition["sources"][source]["columns"][column] = "int"
    w.apply(definition)


def inserts(keys, **data):
    return [event("insert", at(1), {"id": key} | data) for key in keys]


@pytest.mark.parametrize("options, words", [({}, "events were rejected for the column level"),
                                            ({"unfit": "null"}, "set to NULL in the column level")])
def test_a_value_that_does_not_fit_is_trouble_until_it_is_dealt_with(w, options, words):
    define(w, **options)
    for clear in (lambda: w.run("rejects", "--clear"), lambda: declare(w, "s", "more")):
        w.ingest(*inserts([1], level=1), *inserts([2], level="gold"))
        declare(w, "other", f"c{len(w.rows('runs'))}")
        (trouble,) = troubles(w)
        assert trouble.startswith("s: ") and words in trouble
        clear()
        assert troubles(w) == []
    assert len(w.rows("rejects")) == 2


def test_a_refused_file_is_trouble_and_a_line_that_is_no_event_is_not(w):
    define(w)
    w.ingest("not JSON", *inserts([1], level=1))
    assert troubles(w) == []
    w.run("ingest", "--strict", stdin=text_of(inserts([2], level="gold")), status=3)
    assert len(troubles(w)) == 1


@pytest.mark.parametrize("together", [True, False])
def test_a_column_that_gives_way_to_another_is_trouble_from_the_hundredth_insert(w, together):
    define(w, absent="null")
    batches = [inserts([0], level=1), inserts(range(1, 100), tier=1)]
    for lines in [sum(batches, [])] if together else batches:
        w.ingest(*lines)
    assert troubles(w) == []
    w.ingest(*inserts([100], tier=1))
    (trouble,) = troubles(w)
    assert "s: the column level is in none of the last 100 inserts, and tier has begun" in trouble
    w.ingest(*inserts([101], level=1))
    assert troubles(w) == []


def test_a_column_that_stops_beside_one_that_was_always_undeclared_is_no_trouble(w):
    define(w)
    w.ingest(*inserts([0], level=1, extra=1), *inserts(range(1, 200), extra=1))
    assert troubles(w) == []


LINES = [event("insert", at(1), {"id": 1, "v": "a", "x": 1}), event("update", at(2), {"id": 1, "x": 2}),
         event("update", at(3), {"id": 1, "v": "b"})]


def refill(w, lines=LINES):
    return counts_of(w.rows("ingest", "--refill", stdin=text_of(lines))[0])


def versions(w):
    return [(found["v"], found["x"], found["start_date"]) for found in w.rows("history", "z", 1)]


@pytest.mark.parametrize("table_later", [False, True])
def test_a_refill_gives_what_a_store_has_that_had_the_column_from_the_start(w, table_later):
    w.init(table={"columns": ["id", "v"]} if table_later else {})
    w.ingest(*LINES)
    w.load(3)
    declare(w, "s", "x")
    if table_later:
        definition = w.definition()
        del definition["tables"]["z"]["columns"]
        w.apply(definition)
    assert w.ingest(*LINES) == {"duplicate": 3}
    assert [refill(w), refill(w)] == [{"stored": 2, "duplicate": 1}, {"duplicate": 3}]
    w.load(3)
    assert versions(w) == [("a", 1, day(1)), ("a", 2, day(2)), ("b", 2, day(3))]
    w.run("verify", "--deep")


def test_a_refill_leaves_sealed_days_as_they_are(w):
    w.init()
    w.ingest(*LINES)
    w.load(3)
    w.run("prune", "--before", day(2))
    declare(w, "s", "x")
    assert refill(w) == {"stored": 1, "duplicate": 1, "rejected": 1}
    w.load(3)
    assert versions(w) == [("a", None, day(1)), ("a", 2, day(2)), ("b", 2, day(3))]


def test_a_refill_brings_back_values_that_did_not_fit_or_had_another_name(w):
    lines = [event("insert", at(1), {"id": 1, "value": "a", "x": 1.5}), event("update", at(2), {"id": 1, "x": None})]
    w.init({"id": "int", "v": "text", "x": "int"}, {"unfit": "null", "absent": "null"})
    w.ingest(*lines)
    w.load(2)
    assert versions(w) == [(None, None, day(1))]
    definition = w.definition()
    definition["sources"]["s"]["columns"] |= {"v": {"type": "text", "from": ["value", "v"]}, "x": "text"}
    w.apply(definition)
    assert [refill(w, lines), refill(w, lines)] == [{"stored": 1, "duplicate": 1}, {"duplicate": 2}]
    w.load(2)
    assert versions(w) == [("a", "1.5", day(1)), (None, None, day(2))]


@pytest.mark.parametrize("producer", PRODUCERS)
def test_a_refill_of_each_producers_history_gives_the_databases_rows(w, producer):
    database = Database(random.Random(f"{w.seed} {producer}"), producer, days=2)

    def ingest_all(*options):
        for batch in database.batches:
            if isinstance(batch, tuple):
                dump = ("--source", "s", "--input", "jsonl", "--full", "--at", batch[0])
                w.run("ingest", *options, *dump, stdin=text_of(map(json.dumps, batch[1])))
            else:
                w.run("ingest", *options, stdin=text_of(batch))
        w.load(2)

    w.init(source={"deletes": "apply"})
    ingest_all()
    definition = w.definition()
    definition["sources"]["s"]["columns"]["long"] = "text"
    w.apply(definition)
    ingest_all("--refill")
    for date, rows in database.truth.items():
        assert w.rows("query", f"select id, v, long from z('{date}') order by id") == rows
    w.run("verify", "--deep")
