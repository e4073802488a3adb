"""dwctl diff: a table on two days, and a table against a dump."""

import gzip
import itertools
import random

import pytest

from support.harness import at, day, event

COLUMNS = {"id": "int", "v": "text", "n": "int", "made": "date"}
TABLES = {"z": {"kind": "zipper"}, "untracked": {"kind": "zipper", "track": ["v"]},
          "early": {"kind": "zipper", "starts_on": "made"}, "facts": {"kind": "snapshot", "complete_on": ["made"]}}


def diff(w, *args):
    done = w.run("diff", *args, "--format", "csv", status=None)
    assert done.returncode == (done.stdout.count(b"\n") > 1), done.stderr
    return done.stdout.decode().splitlines()[1:]


def expected(old, new):
    for key in sorted(old | new):
        if key not in old or key not in new:
            yield f"{key},{'added' if key in new else 'removed'},,,"
            continue
        for column in COLUMNS:
            if old[key][column] != new[key][column]:
                yield f"{key},changed,{column},{old[key][column] or ''},{new[key][column] or ''}"


def by_key(w, *args):
    return {row["id"]: row for row in w.rows("scan", *args)}


def test_two_days_differ_as_the_tables_stood_after_loading_them(w):
    rng = random.Random(w.seed)
    w.define({"timezone": "Asia/Shanghai",
              "sources": {"s": {"from": "t", "key": ["id"], "deletes": "apply", "columns": COLUMNS}},
              "tables": {name: table | {"source": "s"} for name, table in TABLES.items()}})
    stood = {}
    for n in range(1, 6):
        w.ingest(*(event(rng.choice(["update"] * 4 + ["delete"]), at(n), {
            "id": key, "v": rng.choice(["a", "b", None]), "n": rng.choice([1, 2]), "made": day(key % 5)})
            for key in rng.sample(range(-5, 10 * n), 12)))
        if n == 4:  # removes keys that have no event
            w.run("ingest", "--source", "s", "--date", day(4), "--full", w.file("all.csv", "id,v\n1,a\n2,b\n"))
        w.load(n)
        stood[n] = {name: by_key(w, name, "--as-of", day(n)) for name in TABLES}
    for n in stood:
        stood[n]["early"] = by_key(w, "early", "--as-of", day(n))

    def expect_all(names, pairs):
        for name, (a, b) in itertools.product(names, pairs):
            assert diff(w, name, "--from", day(a), "--to", day(b)) == list(expected(stood[a][name], stood[b][name]))

    expect_all(TABLES, [(1, 2), (2, 3), (3, 4), (1, 5), (5, 2), (3, 3)])
    w.run("retract", [run["run"] for run in w.rows("runs") if run["command"] == "ingest"][-1])
    expect_all(["z"], [(4, 5)])  # stale, and the events that were loaded are gone
    w.ingest(event("insert", at(5), {"id": 1}))
    w.load(5)
    w.run("prune", "--before", day(4))
    expect_all(["z"], [(1, 2), (2, 4)])
    assert "sealed" in w.messages("diff", "facts", "--from", day(1), "--to", day(4), status=2)


@pytest.fixture
def users(w):
    w.env["DW_MASK_KEY"] = "a secret"
    w.init({"id": "int", "v": {"type": "text", "from": "name"}, "n": "decimal(6,2)",
            "phone": {"type": "text", "mask": "hmac-sha256"}}, {"from": "db.t"})
    w.ingest(*(event("insert", at(1), {"id": key, "name": "a", "n": 1, "phone": "138"}) for key in (1, 2, 3)),
             event("update", at(2), {"id": 1, "name": "b"}))
    w.load(2)
    return w


DUMP = """CREATE TABLE `other` (`id` int, PRIMARY KEY (`id`));
INSERT INTO `other` VALUES (7);
CREATE TABLE `t` (`id` int, `name` text, `n` decimal(6,2), `phone` text, `extra` int, PRIMARY KEY (`id`));
"""


@pytest.mark.parametrize("name, content", [
    ("a.csv", "Phone,id,name,n\n138,10,a,1\n138,3,a,\n138,1,a,1.0\n"),
    ("a.tsv.gz", gzip.compress(b"id\tv\tn\n1\ta\t1\n3\ta\t\\N\n10\ta\t1\n")),
    ("a.jsonl", '{"id":3,"n":null}\n{"id":10}\n{"id":1,"name":"a","phone":"138"}\n'),
    ("a.sql", DUMP + "INSERT INTO `t` VALUES (1,'a',1.00,'138',0),(3,'a',NULL,'138',0),(10,'a',1,'138',0);\n"),
])
def test_a_dump_of_any_kind(users, name, content):
    before, path = users.rows("runs"), users.file(name, content)
    assert diff(users, "z", "--against", path) == [
        "1,changed,v,b,a", "2,removed,,,", "3,changed,n,1.00,", "10,added,,,"]
    assert diff(users, "z", "--against", path, "--as-of", day(1))[0] == "2,removed,,,"
    assert users.rows("runs") == before


def test_a_masked_column_is_compared_by_its_digest(users):
    path = users.file("a.csv", "id,phone\n1,138\n2,13900002222\n3,138\n")
    done = users.run("diff", "z", "--against", path, status=1)
    assert done.stdout.count(b'"phone"') == 1 and b"13900002222" not in done.stdout
    assert b"not compared: v, n" in done.stderr
    users.env["DW_MASK_KEY"] = "another"
    assert "DW_MASK_KEY" in users.messages("diff", "z", "--against", path, status=2)


def test_an_empty_table_in_a_dump_removes_every_key_but_a_forgotten_one_is_not_added(users):
    assert diff(users, "z", "--against", users.file("a.sql", DUMP)) == [f"{key},removed,,," for key in (1, 2, 3)]
    users.run("forget", "s", 2)
    assert users.rows("diff", "z", "--against", "-", "--input", "csv", stdin="id\n1\n2\n3\n") == []


@pytest.mark.parametrize("name, content, cause", [
    ("a.csv", "id,n\n1,1\n2,many\n", 'a.csv line 3: n: "many"'),
    ("a.csv", "id,n\n0,1\n3,1\n3,1\n", "a.csv line 4: the key 3 is doubled"),
    ("a.csv", "id,n\n,1\n", "a.csv line 2: id: the row has no value in this key column"),
    ("a.csv", "n,name\n1,a\n", "id"),
    ("a.jsonl", '{"id":1}\nnot JSON\n', "a.jsonl line 2"),
    ("a.sql", DUMP.replace("`t`", "`u`"), "does not have the table db.t"),
    ("a.sql", DUMP + "INSERT INTO `t` VALUES (1,'a',1,'138',0),(3,'a", "a.sql"),
])
def test_a_file_that_cannot_be_trusted_is_no_difference(users, name, content, cause):
    assert cause in users.messages("diff", "z", "--against", users.file(name, content), status=3)


@pytest.mark.parametrize("args", [
    ("z",), ("z", "--from", day(1)), ("z", "--as-of", day(1)), ("z", "--against", "missing.csv"),
    ("z", "--from", day(1), "--to", day(2), "--against", "-"), ("z", "--against", "-", "--input", "events"),
    ("s", "--from", day(1), "--to", day(2)),
])
def test_wrong_calls(users, args):
    assert users.run("diff", *args, status=2).stdout == b""


@pytest.mark.parametrize("absent, want", [("keep", []), ("null", ["1,changed,v,a,"])])
def test_a_column_that_only_some_rows_have_is_absent_as_the_source_says(w, absent, want):
    w.init(COLUMNS, {"absent": absent})
    w.ingest(*(event("insert", at(1), {"id": key, "v": "a", "n": 1}) for key in (1, 2)))
    w.load(1)
    assert diff(w, "z", "--against", w.file("a.jsonl", '{"id":1}\n{"id":2,"v":"a"}\n')) == want


def test_a_timestamp_with_no_zone_is_warned_of(w):
    w.init({"id": "int", "v": "timestamp"})
    path = w.file("a.sql", "create table t (id int primary key, v timestamp); insert into t values (1, '2020-06-14');")
    assert "a.sql sets no time zone" in w.messages("diff", "z", "--against", path, status=1)
