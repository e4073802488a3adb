"""PostgreSQL's types and rows, by snapshot and by log, against the server's own COPY."""

import pytest

from support.database import Database
from support.harness import day

pytestmark = pytest.mark.servers("pg*")
LARGE = "(select string_agg(md5(i::text), '') from generate_series(1, 2000) i)"  # too random to be compressed

# A column's type there and here, and its values.
TYPES = [
    ("smallint", "int", "-32768", "32767"),
    ("bigint", "int", "-9223372036854775808", "9223372036854775807"),
    ("numeric(20,6)", "decimal(20,6)", "-12345678901234.000001", "0", "'NaN'::numeric"),
    ("numeric(38,38)", "decimal(38,38)", "-1e-38"),
    ("numeric(3,-2)", "decimal(5,0)", "99949", "0"),
    ("numeric(2,5)", "decimal(5,5)", "0.00099"),
    ("numeric(39,0)", "text", "9" * 39),
    ("numeric", "text", "1.500", "1e50", "'-Infinity'::numeric"),
    ("real", "float", "1.1", "3.4028234e38", "1e-45", "'Infinity'::real"),
    ("double precision", "float", "0.30000000000000004", "5e-324", "1e100", "'NaN'::float8"),
    ("boolean", "bool", "true", "false"),
    ("date", "date", "'0001-01-01'", "'9999-12-31'", "'10000-01-01'", "'infinity'", "'0044-03-15 BC'"),
    ("timestamp", "timestamp", "'9999-12-31 23:59:59.999999'", "'1969-12-31 23:59:59.5'", "'-infinity'",
     "'2020-06-14 12:00 BC'"),
    ("timestamptz", "timestamp", "'2020-06-14 16:00:00.000001+00'", "'1988-07-01 12:00+05:30'",  # summer time
     "'9999-12-31 23:00+00'", "'2020-06-14 12:00+00 BC'"),
    ("bytea", "text", "''", r"'\x00'", r"'\x5c4e'", r"'\x00ff0a'", "decode(repeat('00ff10', 30000), 'hex')"),
    ("char(6)", "text", "'pad'", "''"),
    ("text", "text", r"""E'a\t\n\r\b\f\013\\"汉🙂'""", "''", r"'\N'", r"'\.'", LARGE),
    ("uuid", "text", "'123E4567-E89B-12D3-A456-426614174000'"),
    ("json", "text", """'{"b":1,  "a":1.50, "b":2}'""", "'null'"),
    ("jsonb", "text", r"""'{"bb":[1e2,1.50,null], "a":"é\n"}'"""),
    ("timestamptz[]", "text", "'{2020-06-14 12:00+08,null}'", "'{}'"),
    ("bytea[]", "text", r"""array['\x00ff'::bytea]"""),
    ("interval", "text", "'1 year 2 months -3 days 04:05:06.7'"),
    ("mood", "text", "'高兴'"),
    ("positive", "text", "7"),
]


def test_every_type_whatever_the_roles_settings(db):
    depth = max(map(len, TYPES)) - 2
    rows = list(zip(*([*column[2:], *["null"] * depth][:depth] for column in TYPES)))

    def insert(first):
        db.sql("insert into t values " + ", ".join(f"({first + n}, {', '.join(row)})" for n, row in enumerate(rows)))

    settings = {"datestyle": "SQL, DMY", "intervalstyle": "iso_8601", "bytea_output": "escape", "timezone": "Iran",
                "extra_float_digits": -5, "client_encoding": "latin1", "default_transaction_read_only": "on",
                "standard_conforming_strings": "off", "search_path": "nowhere"}
    db.sql("".join(f"alter role {db.user} set {name} = '{value}';" for name, value in settings.items()))
    db.sql(f"""create type mood as enum ('sad', '高兴'); create domain positive as int check (value > 0);
        create table t (id int primary key, {', '.join(f'c{n} {column[0]}' for n, column in enumerate(TYPES))})""")
    insert(1000)
    db.init()
    assert [db.types("t")[f"c{n}"] for n in range(len(TYPES))] == [column[1] for column in TYPES]
    db.expect_synced("t")
    db.clock(2)
    insert(2000)
    db.sql("update t set id = id + 2000 where id < 2000")
    db.clock(3)
    db.expect_day(day(2), db.expect_synced("t"))
    assert db.sync("--again", "t")["stored"] == 0


@pytest.mark.parametrize("encoding, held", [("LATIN1", "é"), ("SQL_ASCII", None)])
def test_bytes_that_are_not_utf8_are_converted_or_unfit(w, server, encoding, held):
    with Database(w, server, f"encoding '{encoding}' template template0") as db:
        insert = f"insert into t values (%d, convert_from('\\xe9', '{encoding}'))"
        db.sql("create table t (id int primary key, v text);" + insert % 1)
        db.init()
        db.sync()
        db.sql(insert % 2)
        db.sync()
        assert db.events() == [(1, held), (2, held)]


@pytest.mark.parametrize("table", [
    "", "; alter table t replica identity full",
    """partition by hash (id); create table a partition of t for values with (modulus 2, remainder 0);
       create table b partition of t for values with (modulus 2, remainder 1); alter table t replica identity full""",
], ids=["key", "full", "partitions"])
def test_a_large_value_that_is_unchanged_follows_its_row(db, table):
    db.sql(f"""create table t (id int primary key, v int, story text) {table};
        insert into t select i, 0, i || {LARGE} from generate_series(1, 3) i""")
    db.init()
    db.sync()
    states = {}
    for n, statements in enumerate([
        "update t set v = 1 where id = 1; update t set id = 20 where id = 2",
        f"begin; insert into t values (4, 0, {LARGE}); update t set id = 40 where id = 4;"
        "update t set id = 2 where id = 40; commit",
        "update t set id = 9 where id = 1; update t set id = 1 where id = 3; update t set id = 3 where id = 9",
        "update t set v = null where id = 20; update t set story = null where id = 2",
    ], 2):
        db.clock(n)
        db.sql(statements)
        states[day(n)] = db.expect_synced("t") if n > 3 else db.state("t")
    for when, state in states.items():
        db.expect_day(when, state)


def test_names_stay_names(w, db):
    table = '"a ?#@\'""b"."x;y\\"'
    db.sql(f"""create schema "a ?#@'""b"; create table {table} ("I ""d?" int primary key, "select" text);
        insert into {table} values (1, 'a')""")
    db.init()
    db.sync()
    db.sql(f"insert into {table} values (2, 'b')")
    db.sync()
    source, = w.definition()["sources"]
    assert [[value for name, value in row.items() if name[0] != "_" and name != "dt"]
            for row in w.rows("scan", source)] == [[1, "a"], [2, "b"]]


def test_a_generated_column_is_named_and_left_out(w, db):
    db.sql("create table t (id int primary key, v text, g int generated always as (id * 2) stored)")
    db.init()
    assert list(db.types("t")) == ["id", "v"]
    assert "public.t.g is not read" in w.messages("sync")
    db.sql("insert into t values (1, 'a')")
    assert w.messages("sync") == "" and db.events() == [(1, "a")]
