"""Pushdown never changes a result: random conditions and joins give what plain SQLite gives on the same rows.

DW_SQL_SEEDS=1-200 runs more seeds.
"""

import os
import random
import sqlite3
from collections import Counter
from decimal import Decimal

import pytest

from support.harness import OPEN, at, day, event

DAYS = 5
TEXTS = ["", "1", "2", "7", "10", "-3", "a", "A", "a ", "ab", "b", "é", "2020-06-15", "x" * 300]
ODD_TEXTS = ["07", "7.0", " 2", "1e1", "1.5", "+1"]
# The keys of each upstream table: column -> (type, values).
KEYS = {
    "ints": {"k": ("int", [-2 ** 63, -3, 0, 1, 2, 7, 10, 2 ** 53 + 1, 2 ** 63 - 1])},
    "texts": {"k": ("text", TEXTS)},
    "odd": {"k": ("text", TEXTS + ODD_TEXTS)},
    "pairs": {"k": ("text", ["1", "a", "ab", "b"]), "j": ("int", [-3, 1, 2, 7])},
    "sriap": {"k": ("int", [1, 2, 7]), "j": ("text", ["", "1", "07", "a", "ab"])},
    "dates": {"k": ("date", [day(n) for n in range(5)])},
    "times": {"k": ("timestamp", [f"{day(2)} 00:00:00", f"{day(2)} 10:00:00", f"{day(2)} 10:00:00.500000",
                                  f"{day(3)} 23:59:59", "1970-01-01 00:00:01"])},
    "money": {"k": ("decimal(10,2)", ["-3", "0", "0.1", "1", "1.5", "1.51", "7"])},
    "floats": {"k": ("float", [-3, 0, 0.1, 1, 1.5, 7, 1e30])},
    "bools": {"k": ("bool", [False, True])},
}
LIVE_KEYS = {"plain": [-3, 0, 1, "2", 7, "10", "a", "A"], "mixed": [1, "2", 7, "07", 1.5, True, "a", " 2"]}
CONSTANTS = ["null", "x'61'", "0", "1", "2", "7", "10", "-3", "1.0", "1.5", "1.505", "0.1", "7.0", "-0.0", "6.9",
             "1e30", "-1e30", "9e999", "9007199254740993", "9007199254740992.0", "9223372036854775807",
             "9223372036854775808", "cast(7 as int)", "cast('2' as text)", "(select 1)", "'1970'", "'2020-06-15 10:00'",
             "'2020-06-15 10:00:00'", "'2020-06-15 10:00:00.5'", "'2020-06-15T10:00:00'", "'2020/6/15'", "'true'",
             f"'{'y' * 500}'", *(f"'{text}'" for text in TEXTS + ODD_TEXTS)]
DAY_CONSTANTS = [*(f"'{day(n)}'" for n in range(DAYS + 2)), f"'{OPEN}'", "'9999-12-31'", "'2020-06'", "'2020-06-15 12'",
                 "'2020-06-31'", "''", "'z'", "20200615", "null", f"date('{day(2)}', '+1 day')"]
AFFINITIES = {"int": "integer", "bool": "integer", "float": "real", "decimal(10,2)": "real"}
MARKS = [") in (", "collate"]
OPERATORS = ["=", "=", "=", "<", "<=", ">", ">=", "<>", "is"]


def seeds():
    first, _, last = os.environ.get("DW_SQL_SEEDS", "1-2").partition("-")
    return range(int(first), int(last or first) + 1)


def fill_store(w, rng):
    definition = {"timezone": "Asia/Shanghai", "sources": {}, "tables": {}}
    for name, key in KEYS.items():
        columns = {column: kind for column, (kind, _) in key.items()}
        columns |= {"n": "int", "i": "int", "t": "text", "d": "date"}
        definition["sources"][f"s_{name}"] = {"from": name, "key": list(key), "columns": columns, "deletes": "apply"}
        definition["tables"][f"z_{name}"] = {"kind": "zipper", "source": f"s_{name}"}
        definition["tables"][f"f_{name}"] = {"kind": "snapshot", "source": f"s_{name}", "complete_on": ["d"]}
    w.define(definition)
    for name in LIVE_KEYS:
        w.run("route", "add", name, name, "--columns", "k,n,i,t", "--key", "k")

    lines = []
    for n in range(1, 701):
        name = rng.choice([*KEYS, *LIVE_KEYS])
        data = {"k": rng.choice(LIVE_KEYS[name])} if name in LIVE_KEYS else {
            column: rng.choice(values) for column, (_, values) in KEYS[name].items()}
        data |= {"n": n, "i": rng.choice([None, 1, 2, 7, 10]), "t": rng.choice([None, *TEXTS[:9], *ODD_TEXTS]),
                 "d": rng.choice([None, day(2), day(3)])}
        lines.append(event(rng.choice(["update"] * 6 + ["delete"]), at(1 + n * DAYS // 701, n), data, name))
    assert "rejected" not in w.ingest(*lines)
    w.load(DAYS)


def copy_store(w):
    """Returns a database with no index, and each table's name in dwctl, its name there and its columns."""
    db = sqlite3.connect(":memory:")
    db.execute("pragma automatic_index = off")
    scans = {f"live.{name}": (name, [f"live.{name}"]) for name in LIVE_KEYS}
    for name in KEYS:
        scans |= {f"{kind}_{name}": (name, [f"{kind}_{name}"]) for kind in "szf"}
    for table in ("z_ints", "f_pairs", "z_odd"):
        scans[f"{table}('{day(3)}')"] = (table[2:], [table, "--as-of", day(3)])
    tables = []
    for table, (name, scan) in scans.items():
        rows, copy = w.rows("scan", *scan), f"t{len(tables)}"
        types = {column: kind for column, (kind, _) in KEYS.get(name, {}).items()} | {"n": "int", "i": "int"}
        columns = list(rows[0]) if rows else []
        declared = [c if name in LIVE_KEYS else f"{c} {AFFINITIES.get(types.get(c), 'text')}" for c in columns]
        if rows:
            db.execute(f"create table {copy}({', '.join(declared)})")
            db.executemany(f"insert into {copy} values({', '.join('?' * len(columns))})",
                           [[float(v) if isinstance(v, Decimal) else v for v in row.values()] for row in rows])
            tables.append((table, copy, columns))
    return db, tables


def condition(rng, alias, columns):
    column = rng.choice([c for c in ["k", "k", "k", "j", "j", "dt", "start_date", "end_date", "t"] if c in columns])
    constants = CONSTANTS if column in ("k", "j", "t") else DAY_CONSTANTS
    a, b, c = rng.choices(constants, k=3)
    column = f"{alias}.{column}"
    plain = f"{column} {rng.choice(OPERATORS)} {a}"
    return rng.choice([plain, plain, plain, f"{a} {rng.choice(OPERATORS)} {column}", f"{column} between {a} and {b}",
                       f"{column} in ({a}, {b}, {c})", f"({column} = {a} or {column} = {b} or {column} > {c})",
                       f"{plain} collate {rng.choice(['nocase', 'rtrim'])}", f"{column} collate nocase in ({a}, {b})",
                       f"({column} = {a} collate nocase or {column} = {b} collate nocase)",
                       f"({column} = {a} collate rtrim or {column} = {b} collate rtrim)",
                       f"{column} like {rng.choice([a, repr('2020-06-1_'), repr('9%'), repr('%5')])}"])


def join_condition(rng, left, right):
    own = rng.choice([c for c in ["k", "k", "k", "j", "i", "t", "dt"] if c in right])
    other = rng.choice(["a.k", "a.i", "a.t", "a.i + 0.0", "a.t || ''", *(["a.d"] if "d" in left else [])])
    test = f"b.{own} {rng.choice(OPERATORS)} {other}"
    if "start_date" in right and "dt" in left and rng.random() < 0.5:
        test += f" and a.{rng.choice(['d', 'dt'])} between b.start_date and b.end_date"
    return test


def random_query(rng, tables):
    """A query of one value, with {0} and {1} for its tables; and those."""
    chosen = rng.choices(tables, k=2)
    left, right = chosen[0][2], chosen[1][2]
    where = " and ".join(condition(rng, "a", left) for _ in range(rng.randint(1, 2)))
    shape = rng.random()
    if shape < 0.45:
        return f"select count(*) || ' ' || total(a.n) from {{0}} a where {where}", chosen
    if shape < 0.6:
        own, other = rng.choice([c for c in ["k", "k", "j"] if c in left]), rng.choice("kit")
        own, other = f"a.{own}", f"b.{other}"
        if rng.random() < 0.5:
            own = f"({own}, a.{rng.choice([c for c in 'kjit' if c in left])})"
            other += f", b.{rng.choice('kit')}"
            if rng.random() < 0.3:
                rows = rng.choice([f"({other})", f"({other}), (7, '7')", "(cast(7 as int), 7)", "(7, 7), ('07', 2)"])
                return f"select total(a.n * b.n) from {{1}} b cross join {{0}} a on {own} in ({rows})", chosen
        return f"select total(a.n) from {{0}} a where {own} in (select {other} from {{1}} b)", chosen
    on = join_condition(rng, left, right)
    if rng.random() < 0.3:
        on += " and " + condition(rng, "b", right)
    if shape < 0.7:
        return f"select total((select total(b.n * a.n) from {{1}} b where {on})) from {{0}} a", chosen
    join = rng.choice(["join", "cross join", "left join", "full join", "right join"])
    return f"select count(*) || ' ' || total(a.n * b.n) from {{0}} a {join} {{1}} b on {on}", chosen


def mark_of(query):
    return next((mark for mark in MARKS if mark in query), None)


@pytest.mark.parametrize("seed", seeds())
def test_pushed_down_queries_agree_with_plain_sqlite(w, seed):
    rng = random.Random(seed)
    fill_store(w, rng)
    db, tables = copy_store(w)
    answers = set()
    for batch in range(7):
        queries = [random_query(rng, tables) for _ in range(300 if batch > 1 else 5000)]
        # One (a, b) IN or COLLATE changes the plans of a whole statement, so most statements have neither.
        queries = [query for query in queries if mark_of(query[0]) == (MARKS[batch] if batch < 2 else None)][:400]
        ours = [query.format(a[0], b[0]) for query, (a, b) in queries]
        got = w.rows("query", stdin=" union all ".join(f"select ({query}) || '' as v" for query in ours))
        want = [db.execute(f"select ({query.format(a[1], b[1])}) || ''").fetchone()[0] for query, (a, b) in queries]
        assert [(query, row["v"], v) for query, row, v in zip(ours, got, want, strict=True) if row["v"] != v] == []
        answers.update(want)
    assert len(answers) > 300, "most conditions must find something"


@pytest.mark.parametrize("seed", seeds())
def test_an_index_by_key_finds_what_a_scan_does_as_of_any_day(w, seed):
    fill_store(w, random.Random(seed))
    joins = [f"{kind}_{name} b on {{0}}b.k = a.i {more}" for kind in "szf" for name, more in [
        ("ints", ""), ("ints", "and {0}b.dt = a.d"), ("sriap", ""), ("sriap", "and {0}b.j = a.t"),
        ("sriap", "and {0}b.j between 'a' and 'a'"), ("sriap", "and {0}b.dt < a.dt")]]
    joins += [f"{table}(a.dt) b on {{0}}b.k = a.i" for table in ("z_ints", "z_sriap", "f_sriap")]
    joins += ["z_ints b on {0}b.k = a.i and a.dt between {0}b.start_date and {0}b.end_date"]
    sql = " union all ".join(f"select total(a.n * b.n) as n from s_odd a cross join {join}" for join in joins)
    for as_of in [[], *(["--as-of", day(n)] for n in range(2, DAYS))]:
        scanned = w.rows("query", sql.format("+"), *as_of)
        assert w.rows("query", sql.format(""), *as_of) == scanned
        assert len({row["n"] for row in scanned}) > 5


def numbers_alike(values):
    return tuple(float(value) if isinstance(value, (int, Decimal)) else value for value in values)


def random_operand(rng, table):
    columns = ["k", "i", "t", "n", "i + 0", "t || ''", "cast(i as text)", "cast(n as decimal)", "cast(i as real)",
               "coalesce(i, t)", "max(i)", "count(*)", "(select k)"]
    x, y = rng.choices(columns, k=2)
    group = "group by t" if {x, y} & {"max(i)", "count(*)"} else ""
    more = rng.choice([""] * 8 + ["union all select '7', 7.0", "order by n limit 5"])
    return f"select {x} as x, {y} as y from {table} where n > :least {group} {more}"


def random_right_join(rng):
    """With {0} and {1} for its tables."""
    left, right = random_operand(rng, "{0}"), random_operand(rng, "{1}")
    join = rng.choice(["right join", "full join", "FULL OUTER JOIN"])
    on = rng.choice(["on a.x = b.x", "on b.x = a.y and a.x <= b.y", "on a.x is b.y or b.x = 7", "using (x)",
                     "on (b.x = a.x and b.y = a.y)"])
    results = rng.choice(["*", "b.*", "a.x, b.y, b.y = a.x, b.y < a.y, b.y / 2, b.x = '7'", "count(b.x), total(b.y)"])
    where = rng.choice(["", "", "where b.y = a.y", "where b.y > '2' or a.x is null", "left join {0} c on c.t = b.y"])
    return rng.choice([
        f"select {results} from ({left}) a {join} ({right}) as b {on} {where}",
        f"with a as ({left}), b as ({right}) select {results} from a {join} b {on} {where}",
        f"with b as ({left}), c as ({right}) select * from (with d(x, y) as (select * from c) "
        f"select {results} from b a {join} (select d.x, d.y from b {join} d using (x)) b {on})",
        f"select x, z from ({left}) {join} (select x, y as z from ({right})) using (x)",
        f"select (select total(b.y) from ({left}) a {join} (select x, o.n as y from ({right})) b {on}) from {{0}} o"])


@pytest.mark.parametrize("seed", seeds())
def test_right_and_full_joins_of_subqueries_agree_with_plain_sqlite(w, seed):
    rng = random.Random(seed)
    fill_store(w, rng)
    db, tables = copy_store(w)
    tables = [table for table in tables if table[0].split("_")[-1][:3] in ("int", "odd", "liv")]
    for _ in range(80):
        sql, (a, b) = random_right_join(rng), rng.choices(tables, k=2)
        want = db.execute(sql.format(a[1], b[1]), {"least": "300"}).fetchall()
        got = w.rows("query", sql.format(a[0], b[0]), "--param", "least=300")
        assert Counter(numbers_alike(row.values()) for row in got) == Counter(map(numbers_alike, want)), sql
