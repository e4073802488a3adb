"""A statement as of a day, a table as of a time, and parameters."""

import os
import random

import pytest

from support.harness import OPEN, at, day, event
from support.layers import READS, SOURCES, folded_tables, trade
from support.workload import wall_clock

SEEDS = [int(seed) for seed in os.environ.get("DW_PROPERTY_SEEDS", "1-3").split("-")]
WHOLE = [f"select id, json_array({columns}) as n from {table} {rest}" for table, columns in [
    ("users", "level, seen, start_date, end_date, dt"), ("orders", "user_level, amount, paid, dt"),
    ("ods_order", "_op, dt")] for rest in ["", "where id = 2", "where id > 2", f"where dt = '{day(2)}'",
                                           f"where dt > '{day(2)}'", f"where id in (1, 3) and dt = '{OPEN}'"]]
EVERYTHING = " union all ".join(f"select {n} as q, * from ({sql})" for n, sql in enumerate(READS + WHOLE))


def shop(w, chance):
    w.define({"timezone": "Asia/Shanghai", "sources": SOURCES, "tables": folded_tables(chance)})
    return trade(chance, 6)


def answer(w, *options):
    return sorted(w.run("query", EVERYTHING, "--format", "csv", *options).stdout.splitlines())


@pytest.mark.parametrize("seed", range(SEEDS[0], SEEDS[-1] + 1))
def test_a_statement_as_of_a_day_gives_what_it_gave_that_day(w, seed):
    changes, answers = shop(w, random.Random(seed)), {}
    for n in range(1, 7):
        w.ingest(*(line for of_day, *_, line in changes if of_day == n))
        w.load(n)
        answers[n] = answer(w)
    assert {n: answer(w, "--as-of", day(n)) for n in answers} == answers


@pytest.mark.parametrize("seed", range(SEEDS[0], SEEDS[-1] + 1))
def test_a_table_at_a_time_is_what_get_gives(w, seed):
    chance = random.Random(seed)
    changes = shop(w, chance)
    w.ingest(*(line for *_, line in changes[::2]))
    w.load(3)
    w.ingest(*(line for *_, line in changes[1::2]))
    for table, keys, n in [("users", range(1, 6), chance.randint(1, 6)), ("orders", range(1, 13), 5)]:
        time = wall_clock(at(n))
        want = [row for key in keys for row in w.rows("get", table, key, "--at", time, status=None)]
        assert w.rows("query", f"select * from {table}('{time}')") == want
        assert w.rows("query", f"select t.* from generate_series(1, 12) join {table}('{time}') t on id = value") == want
        assert w.rows("query", f"select * from {table}('{time}') where id > 2") == [r for r in want if r["id"] > 2]


def test_rows_at_a_time_can_be_joined_in_any_way(w):
    w.init()
    w.ingest(*(event("update", at(1, 1000 * n), {"id": n % 3, "v": f"value {n}"}) for n in range(1, 7)))
    then = f"z('{wall_clock(at(1, 4000))}')"
    assert [row["v"] for row in w.rows("query", f"select t.v from s cross join {then} t on t.v = s.v order by 1")] == [
        "value 2", "value 3", "value 4"]
    assert w.rows("query", f"select count(*) as n from (select 1 as id) full join {then} using (id)") == [{"n": 3}]
    assert w.rows("query", f"select v from z('{day(1)}T01:06:40+08:00') where id = 1") == [{"v": "value 4"}]
    assert "not a zipper or snapshot" in w.messages("query", f"select * from s('{day(1)} 10:00')", status=2)


def test_what_a_seal_has_taken_is_refused(w):
    w.init({"id": "int", "v": "text", "seen": "int"}, table={"track": ["v"]})
    w.ingest(*(event("update", at(n), {"id": 1, "seen": n}) for n in (1, 2, 3)))
    w.load(3)
    w.run("prune", "--before", day(3))
    assert w.rows("query", "--as-of", day(2), "select seen from z") == [{"seen": 2}]
    assert "untracked" in w.messages("query", "--as-of", day(1), "select seen from z", status=2)
    assert "sealed" in w.messages("query", f"select * from z('{day(2)} 10:00')", status=2)


def test_parameters_are_text_and_never_sql(w):
    w.init()
    w.run("route", "add", "t", "latest", "--columns", "id")
    assert w.rows("query", "select :day as d") == [{"d": None}]
    w.ingest(event("insert", at(1), {"id": 7, "v": "' or 1 = 1 --"}), event("insert", at(1), {"id": 8, "v": ""}))
    w.load(2)
    assert w.rows("query", "--param", "v=' or 1 = 1 --", "--param", "id=7", "select :id as id, :day as d from z "
                  "where v = :v and id = :id") == [{"id": "7", "d": day(2)}]
    assert w.rows("query", "--param", "v=", "select id from z where v = :v") == [{"id": 8}]
    for options, said in [(["--param", "v"], "NAME=VALUE"), (["--param", f"day={day(1)}"], ":day takes no value"),
                          (["--as-of", day(1)], "is a live table")]:
        assert said in w.messages("query", *options, "select :day from live.latest", status=2)
