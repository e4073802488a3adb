"""dwctl query: exact money, what is read, what is refused, and where a mistake is."""

import hashlib
import hmac
import random
import sqlite3
from collections import defaultdict
from decimal import Decimal

import pytest

from support.harness import OPEN, at, day, event

WIDE = "123456789012345678.91"


def lines(w, sql, *args):
    """The result as CSV, without its header: every digit as it is printed."""
    return w.run("query", sql, "--format", "csv", *args).stdout.decode().splitlines()[1:]


def with_money(w, kind, values, group=lambda n: "g"):
    w.init({"id": "int", "g": "text", "v": kind})
    w.ingest(*(event("insert", at(1), {"id": n, "g": group(n), "v": v}) for n, v in enumerate(values)))
    w.load(1)


def with_history(w, *more):
    w.init()
    w.ingest(event("insert", at(1), {"id": 1, "v": "first of one"}),
             event("insert", at(1), {"id": 2, "v": "only of two"}),
             event("update", at(3), {"id": 1, "v": "second of one"}), *more)
    w.load(3)


def test_decimals_and_their_aggregates_print_at_their_scale(w):
    with_money(w, "decimal(16,2)", ["16.20", "0.10", "3.70", None])
    assert lines(w, "select v from z order by v desc limit 3") == ["16.20", "3.70", "0.10"]
    assert lines(w, """select sum(v), min(v), max(v), sum(distinct v), sum(v) filter (where id > 0), nvl(sum(v), 0),
                       sum(case when id = 1 then 0 else v end), sum(iif(id > 9, v, 0)) from z""") == [
        "20.00,0.10,16.20,20.00,3.80,20.00,19.90,0.00"]
    assert lines(w, "with t as (select sum(v) s from z group by id % 2) select max(s) from t") == ["19.90"]
    assert lines(w, "select sum(v) over (order by id rows 1 preceding) from z") == ["16.20", "16.30", "3.80", "3.70"]
    assert lines(w, "select v from z where id = 0 union all select 0.125") == ["16.20", "0.125"], "never rounded"


def test_a_sum_keeps_its_scale_whatever_clauses_follow(w):
    with_money(w, "decimal(16,2)", ["16.20", "3.00"])
    for rest in ["having total > 1", "having count(*) > 1 order by max(id) limit 1", "order by count(*)",
                 "group by g having sum(v) > 1 window w as (order by g)", "having 1 except select 0 order by sum(v)"]:
        assert lines(w, f"select sum(v) as total from z {rest}") == ["19.20"], rest
    assert lines(w, "select sum(v) from (select max(v) from z), z") == ["19.20"]


def test_other_arithmetic_is_floating_point(w):
    with_money(w, "decimal(16,2)", ["16.00", "1.00"])
    sql = "with t as materialized (select v from z) select max(v) / 5 a, avg(v) b, sum(v / 64) c from t"
    assert w.rows("query", sql) == [{"a": Decimal("3.2"), "b": Decimal("8.5"), "c": Decimal("0.265625")}]


@pytest.mark.parametrize("precision, scale, digits", [(16, 2, 12), (15, 7, 13), (38, 2, 30), (38, 18, 28), (30, 0, 25)])
def test_random_decimals_sort_group_and_sum_exactly(w, precision, scale, digits):
    rng = random.Random(digits)
    pool = [Decimal(f"{rng.randrange(-10 ** digits, 10 ** digits)}e-{scale}") for _ in range(150)]
    values = rng.choices(pool, k=400)
    with_money(w, f"decimal({precision},{scale})", [f"{v:f}" for v in values], lambda n: str(n % 7))
    sums = defaultdict(int)
    for n, v in enumerate(values):
        sums[n % 7] += int(f"{v:f}".replace(".", ""))

    assert lines(w, "select distinct v from z order by v") == [f"{v:f}" for v in sorted(set(values))]
    assert lines(w, "select sum(v) from z group by g") == [f"{Decimal(f'{sums[g]}e-{scale}'):f}" for g in range(7)]
    assert lines(w, "select min(v), max(v) from z") == [f"{min(values):f},{max(values):f}"]
    assert lines(w, f"select count(*) from z where v in ({', '.join(f'{v:f}' for v in pool)})") == ["400"]


def test_a_decimal_equals_its_digits_where_sqlite_rounds_them_twice(w):
    rng = random.Random(1)
    values = [f"0.{rng.randrange(10 ** 9):09}" for _ in range(12000)]
    with_money(w, "decimal(12,9)", values)
    sql = f"select count(*) as n from z where v in ({', '.join(values)})"
    assert w.rows("query", stdin=sql) == [{"n": len(values)}]


@pytest.mark.parametrize("sql", [
    "select count(distinct v) from z", "select v, count(*) from z group by v", "select max(v) from z",
    "select count(*) from z a join z b on a.v = b.v", "select id from z order by v",
    "select id from z where id = 0 and v = 123456789012345678.92",
    "select id from z where id = 0 and v > '123456789012345678.9'",
    "select id from z where id = 0 and v < 123456789012345679"])
def test_decimals_that_a_double_cannot_tell_apart_fail_the_query(w, sql):
    with_money(w, "decimal(20,2)", [WIDE, "123456789012345678.92"])
    message = w.messages("query", sql, status=2)
    assert WIDE in message and "15 digits" in message


def test_a_short_decimal_is_not_taken_for_a_long_one(w):
    with_money(w, "decimal(38,20)", ["0.1", "0.10000000000000000001"])
    assert "15 digits" in w.messages("query", "select count(distinct v) from z", status=2)


def test_whole_decimals_of_19_digits_are_integers(w):
    with_money(w, "decimal(20,0)", ["9000000000000000001", "9000000000000000002"])
    assert lines(w, "select v from z where v = 9000000000000000002") == ["9000000000000000002"]
    assert lines(w, "select sum(v) from z") == ["18000000000000000003"]


def test_a_sum_past_38_digits_fails(w):
    with_money(w, "decimal(38,0)", ["9" * 38, "8" * 38])
    assert "38 digits" in w.messages("query", "select sum(v) from z", status=2)


def test_live_values_keep_their_digits(w):
    w.init()
    w.run("route", "add", "u", "things", "--columns", "id,v")
    values = [Decimal(WIDE), 18446744073709551615, Decimal("0.30000000000000004"), "12", True, [1], Decimal("0.1")]
    w.ingest(*(event("insert", at(1), {"id": n, "v": v}, "u") for n, v in enumerate(values)))
    assert [row["v"] for row in w.rows("query", "select v from live.things")] == [*values[:4], 1, "[1]", values[6]]
    assert lines(w, "select sum(a.v) from live.things a, live.things b where a.id = 6") == ["0.7"]


def test_columns_print_as_in_a_scan(w):
    w.init({"id": "int", "b": "bool", "d": "date", "t": "timestamp", "f": "float", "m": "decimal(5,3)", "x": "text"})
    row = {"id": 1, "b": 1, "d": day(1), "t": f"{day(1)} 01:02:03.5", "f": 0.1, "m": 1, "x": "a\0\n"}
    w.ingest(event("insert", at(1), row), event("insert", at(1), {"id": 2, "x": ""}))
    w.load(1)
    for table in "sz":
        options = ["--format", "jsonl", "--open-end", "9999-12-31"]
        assert w.run("query", f"select * from {table}", *options).stdout == w.run("scan", table, *options).stdout
    assert w.rows("query", "select a.id, b.id from z a, z b where a.id < b.id") == [{"id": 1, "id:1": 2}]


def test_conditions_on_the_key_and_dt_read_only_what_they_name(w):
    with_history(w, *(event("update", at(n), {"id": 20, "v": str(n)}) for n in (1, 3)))
    data = w.store / "data.mdb"
    data.write_bytes(data.read_bytes().replace(b"first of one", b"first of onf"))
    w.run("query", "select count(*) from z", status=4)
    for where in ["id = 2", "id in (2, 3)", "id = '2'", "id = 2.0", "id = 2 or id = 5"]:
        assert lines(w, f"select v from z where {where}") == ["only of two"]
    # The range starts at a stored key: a seek that finds none checks the entries on both sides.
    assert lines(w, "select v from z where id between 20 and 29") == ["1", "3"]
    for where in [f"dt = '{OPEN}'", f"dt > '{day(2)}'", f"end_date >= '{day(3)}'", "dt like '9%'",
                  f"dt in ('{OPEN}', '')"]:
        assert lines(w, f"select count(*) from z where {where}") == ["3"]
    sql = f"""select z.v from s join z on z.id = s.id and s.dt between z.start_date and z.end_date
              where s.dt = '{day(3)}' and s.id < 9"""
    assert lines(w, sql) == ["second of one"]


def test_facts_probe_the_user_of_their_day(w):
    w.loaded_shop()
    plan = w.rows("query", """explain query plan select count(*) from dim_user_info u join dwd_refund_payment r
                              on u.id = r.user_id and date(r.create_time) between u.start_date and u.end_date""")
    assert [step["detail"].split()[1] for step in plan] == ["r", "u"]
    assert ":a=" in plan[1]["detail"]


def test_a_table_as_of_a_day_that_another_table_gives(w):
    with_history(w)
    assert lines(w, "select z.v from s join z(s.dt) on z.id = s.id order by s.dt, s.id") == [
        "first of one", "only of two", "second of one"]
    assert "'2020-6-1'" in w.messages("query", "select * from z('2020-6-1')", status=2)
    assert "in quotes" in w.messages("query", "select * from z(2020-06-14)", status=2)
    assert "is a source" in w.messages("query", f"select * from s('{day(1)}')", status=2)


def test_a_table_as_of_a_day_follows_right_join(w):
    with_history(w)
    then = f"z('{day(1)}')"
    for join in ["right join z(s.dt)", f"right join ({then})"]:
        assert "not given its day" in w.messages("query", f"select * from s {join} t using (id)", status=2), join
    assert lines(w, f"select count(distinct z.id) from s RIGHT OUTER JOIN main.{then} on false") == lines(
        w, f"select count(*) from {then}")
    for rest in ["s right join z using (id) where {} = '{}'", "z where {} > '{}'", "z where {} = '{}' or id + 0 = 2"]:
        sql = "select * from " + rest.format('z."(as of)"', day(1))
        assert "not given its day" in w.messages("query", sql, status=2), sql
    for tables in [f"{then} t left join s", f"s right join (select * from {then}) t", f"s full join {then} t",
                   f"{then} t right join s", f"s right join {then} t"]:
        assert lines(w, f"select count(*) from {tables} on t.id = s.id") == ["3"], tables


def test_a_full_join_of_large_subqueries_ends(w):
    """Without an index, each of these is ten billion comparisons."""
    w.init()
    totals = "select value + {} as id, count(*) as n from generate_series(1, 100000) group by 1"
    ids = "select cast(id as int) as id, n from ({})"
    left, right = ids.format(totals.format(0)), ids.format(totals.format(7))
    definition = w.definition()
    both = f"select id, nvl(a.n, 0) + nvl(b.n, 0) as n from ({left}) a full join later b using (id)"
    definition["tables"] |= {"later": {"kind": "view", "sql": right}, "both": {"kind": "view", "sql": both}}
    w.apply(definition)
    assert lines(w, 'select count(*), sum(n) from "both"') == ["100007,200000"]
    assert lines(w, f"with b as ({right}) select count(*), sum(a.n) from ({left}) a right join b on a.id = b.id") == [
        "100000,99993"]


@pytest.mark.parametrize("key, unmatched", [
    ("value", ["2", "3"]), ("-value", ["-1", "-2", "-3"]), ("nullif(value, 2)", ["3", "none"]),
    ("min(value, 2)", ["2", "2"]), ("nullif(0, 0)", ["none"] * 3)])
def test_a_full_join_on_an_integer_keeps_its_nulls_and_repeats(w, key, unmatched):
    """Distinct integers become the rowid of a temporary table, and no others may."""
    w.init()
    right = f"(select cast({key} as int) as id, value from generate_series(1, 3))"
    sql = f"select nvl(b.id, 'none') from (select 1 as id) a full join {right} b on a.id = b.id where a.id is null"
    assert sorted(lines(w, f"{sql} union all {sql}")) == sorted(unmatched * 2)


def test_date_lower_and_upper_are_as_in_sqlite(w):
    w.init()
    days = ["2020-06-14", "2020-02-30", "0000-01-01", "9999-12-31", "9999-99-99", "-0001-02-03", "2020-6-1"]
    clocks = ["", " 23:59:59", " 24:00:00", " 25:00:00", " 10:60:00", "T10:00:00", " 23:59:59.999999",
              " 10:00:00.123456", " 23:00:00-05:00", " 23:00:00-05:00Z", " 01:00:00 +08:00", " 10:00", " 1x:00:00", " "]
    values = [*(f"'{date}{clock}'" for date in days for clock in clocks), "null", "''", "2459000.5", "1e20", "7",
              "x'41'", "'10:00'", "'@AZ[`az{ Éé'", "'aB' || char(0) || 'Cd'", f"'{'aB' * 200}'"]
    sql = f"""select date(column1) as d, hex(lower(column1)) as l, hex(upper(column1)) as u,
              typeof(lower(column1)) as t, typeof(column1) as was from (values ({'), ('.join(values)}))"""
    assert [tuple(row.values()) for row in w.rows("query", sql)] == sqlite3.connect(":memory:").execute(sql).fetchall()


def test_keys_that_are_text_are_in_a_query_of_numbers(w):
    w.init({"id": "text", "n": "int"})
    w.run("route", "add", "t", "latest", "--columns", "id")
    w.ingest(*(event("insert", at(1), {"id": key, "n": 7}) for key in ["7", "07", "8"]))
    w.load(1)
    for table in ["s", "z", "live.latest"]:
        for values in ["(select n from s)", "numbers"]:
            sql = f"with numbers as (select n from s) select id from {table} where id in {values} order by 1"
            assert lines(w, sql) == ["07", "7"], sql
    assert "a{" in lines(w, "explain query plan select * from z where id in (select v from (select '8' as v))")[0]
    assert lines(w, "select id from live.latest where id in (8, '8', null)") == ["8"], "two values that name one key"


def test_a_live_table_does_not_hide_a_table_of_its_name(w):
    with_history(w)
    w.run("route", "add", "u", "z", "--columns", "id")
    assert lines(w, "select (select count(*) from live.z), (select count(*) from z)") == ["0,3"]


def test_rowid_is_only_a_column_of_that_name(w):
    w.init({"id": "int", "ROWID": "int"})
    w.run("route", "add", "t", "latest", "--columns", "id")
    w.ingest(event("insert", at(1), {"id": 1, "ROWID": 5}))
    assert lines(w, "select rowid from s") == ["5"]
    assert "has no rowid" in w.messages("query", "select rowid from live.latest", status=2)


def test_stale_tables_and_days_not_loaded_warn_once(w):
    with_history(w)
    assert w.messages("query", "select * from z") == ""
    assert w.messages("query", f"select * from s, z('{day(9)}')").count("not loaded") == 1
    w.ingest(event("update", at(2), {"id": 2, "v": "late"}))
    assert w.messages("query", "select * from z a, z b").count("stale") == 1
    assert w.messages("query", "select id as z from s") == ""


def test_masks(w):
    w.env["DW_MASK_KEY"] = "secret"
    w.init({"id": "int", "m": {"type": "text", "mask": "md5"}, "h": {"type": "text", "mask": "hmac-sha256"}})
    w.ingest(event("insert", at(1), {"id": 1, "m": "é", "h": "138"}))
    assert w.rows("query", """select m, h, md5(null) n from s
                              where m = mask('s.m', 'é') and m = md5('é') and h = mask('s.h', 138)""") == [
        {"m": hashlib.md5("é".encode()).hexdigest(), "h": hmac.new(b"secret", b"138", "sha256").hexdigest(), "n": None}]
    assert "no mask" in w.messages("query", "select mask('s.id', 1)", status=2)
    assert "13800" not in w.messages("query", "select mask('13800', 's.h')", status=2)
    w.env["DW_MASK_KEY"] = "another"
    assert "DW_MASK_KEY" in w.messages("query", "select mask('s.h', 'x')", status=2)
    assert lines(w, "select count(*) from s where m = mask('s.m', 'é')") == ["1"]


def test_a_query_can_only_read(w):
    with_history(w)
    other = w.folder / "other.db"
    for sql in ["delete from z", "update z set v = 1", "insert into z(id) values (3)", "drop table z",
                "create table t(a)", "create temp table t as select 1", f"attach '{other}' as o", "detach live",
                f"vacuum into '{other}'", "pragma temp_store = 2", "begin", "analyze",
                "alter table z rename to y", "with t as (select 1) delete from z", "update sqlite_master set sql = ''"]:
        assert "can only read" in w.messages("query", sql, status=2), sql
    for sql in ["select load_extension('x')", "select * from pragma_database_list", "select 1; delete from z"]:
        assert w.run("query", sql, status=2).stdout == b"", sql
    assert not other.exists()
    assert lines(w, "select count(*) from z, json_each('[1, 2]'); -- the end") == ["6"]


def test_mistakes_are_told_with_their_place(w):
    with_history(w)
    for sql, said in [
        ("select 'é',\n  'é' frm z", 'line 2, column 11: near "z": syntax error'),
        ("select start_dat from z", "line 1, column 8: no such column: start_dat; did you mean 'start_date'?"),
        ('select 1 from z where v = "gold"', "line 1, column 27: no such column: gold; text goes in single quotes"),
        ("select 1\nfrom nothing", "line 2, column 6: "),
        ("select nope(1)", "line 1, column 8: no such function: nope"),
        ("select * from z where", "line 1, column 22: incomplete input"),
        ("select 1;\nselect 2", "line 2, column 1: a query is one statement"),
        ("select :n", ":n is given no value"),
        (" -- nothing\n;", "no SQL statement"),
        ("select json('{')", "malformed JSON"),
        ("select x'ff' as b", "'b' has bytes that are no text"),
    ]:
        assert said in w.messages("query", sql, status=2), sql


def test_a_statement_from_a_file_saved_on_windows(w):
    with_history(w)
    assert w.rows("query", stdin="\ufeffselect count(*) as n\r\nfrom Z;\r\n") == [{"n": 3}]


def test_a_sort_larger_than_memory_leaves_no_file(w):
    w.init()
    (w.folder / "tmp").mkdir()
    w.env["SQLITE_TMPDIR"] = str(w.folder / "tmp")
    before = (w.folder / "tmp").stat().st_mtime_ns
    sql = """with recursive n(i) as (select 1 union all select i + 1 from n where i < 800)
             select count(*) from (select 1 from n group by i || hex(zeroblob(50000)))"""
    assert lines(w, sql) == ["800"]
    assert (w.folder / "tmp").stat().st_mtime_ns > before, "a file was made there"
    assert list((w.folder / "tmp").iterdir()) == []


def test_regexp_is_extended_and_knows_characters(w):
    w.init()
    w.env["LC_ALL"] = "C"
    assert lines(w, """select 'xab12' regexp 'b[0-9]{2}', 'AB' regexp 'ab', '昵称' regexp '^.{2}$', null regexp 'a',
                       'a' || char(0) || 'b' regexp 'b$', 12 regexp '^(1|3)'""") == ["1,0,1,,1,1"]
    for pattern, said in [("(", "regexp '('"), ("\\d", "[0-9]"), ("(a)\\1", "back-references")]:
        assert said in w.messages("query", f"select 'a' regexp '{pattern}'", status=2)


def test_median_stddev_and_series(w):
    w.init()
    assert lines(w, "select median(value), stddev(value + 1e12) from generate_series(1, 5, 2)") == ["3.0,2.0"]
    assert lines(w, "select median(value), stddev(value) from generate_series(4, 1, -3) where value < 9") == [
        f"2.5,{4.5 ** 0.5}"]
    assert lines(w, "select median(null), stddev(1), median(9007199254740993)") == [",,9007199254740993"]
    assert lines(w, "select count(*) from generate_series(9223372036854775806, 9223372036854775807)") == ["2"]
    assert lines(w, "select count(*) from generate_series(1, 3) a, generate_series(1, a.value)") == ["6"]
    for arguments in ["1", "1, 2, 0", "1, 2.5", "'2020-06-14', '2020-06-20'"]:
        assert "whole numbers" in w.messages("query", f"select * from generate_series({arguments})", status=2)
