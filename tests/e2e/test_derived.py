"""Views and SQL tables: what is refused, which days run again, and what a failure, a seal or a change does."""

import csv
from decimal import Decimal

import pytest

from support.daemon import Clock, Daemon, append, until
from support.harness import at, day, event
from support.layers import stored, view

DAILY = stored("select id, count(*) as n from s where dt = :day group by 1")


def definition(**tables):
    source = {"from": "t", "key": ["id"], "deletes": "apply", "columns": {"id": "int", "v": "text", "done": "date"}}
    folded = {"z": {"kind": "zipper", "source": "s"}, "f": {"kind": "snapshot", "source": "s", "complete_on": ["done"]}}
    return {"timezone": "Asia/Shanghai", "sources": {"s": source}, "tables": tables | folded}


def put(w, *changes):
    """Each change is (day, id, v)."""
    return w.ingest(*(event("update", at(n), {"id": key, "v": v}) for n, key, v in changes))


def cells(w, table, column="n"):
    """(day, value) of each row."""
    days = {day(n): n for n in range(-5, 20)}
    return [(days[row["dt"]], row[column]) for row in w.rows("scan", table)]


def restated(w, n, *tables):
    report = {row["table"]: row["restated"] for row in w.load(n)}
    return [report[table] for table in tables]


@pytest.mark.parametrize("tables, said", [
    ({"v": view("select 1\nfrom z where")}, "tables.v.sql: SQL line 2, column 13: incomplete input"),
    ({"v": view("select :other")}, "only parameter is :day"),
    ({"v": view("select 1; select 2")}, "one statement"),
    ({"v": view("select * from u"), "u": view("select * from v")}, "v reads itself"),
    ({"v": view("select * from t"), "t": stored("select id, n from v")}, "reads itself through other tables"),
    ({"v": view("select 1") | {"key": []}}, "tables.v.key"),
    ({"t": stored("select id from z")}, "the result has no column 'n'"),
    ({"t": stored("select id, 1 as n, count(*) from z")}, "'count(*)' is not in \"columns\""),
    ({"t": stored("select 1 as dt", "dt", dt="date")}, "a column \"dt\" of its own"),
    ({"t": DAILY | {"first_day": "2020-02-30"}}, "tables.t.first_day"),
    ({"t": stored("select id, n from v"), "v": view("select 1 as id, random() as n")}, "may not use random"),
    ({"t": stored("select 1 as id, length(current_date) as n")}, "may not use current_date"),
    ({"t": stored("select id, date(:day, 'localtime') as n from z")}, "may not use 'localtime'"),
    ({"t": stored("select id, date(:day, 'utc') as n from z")}, "or 'utc'"),
])
def test_a_wrong_definition_is_refused_with_its_place(w, tables, said):
    assert said in w.define(definition(**tables), status=2)


def test_a_view_keeps_its_types_and_its_names(w):
    lines = ["select id, sum(m) as total, -- a comment", "max(done), :day from z(:day) group by 1;"]
    whole = definition(paid=view(lines))
    whole["sources"]["s"]["columns"]["m"] = "decimal(8,2)"
    w.define(whole)
    w.ingest(event("insert", at(1), {"id": 1, "m": "1.50"}), event("update", at(2), {"id": 1, "m": "2.50"}))
    w.load(2)
    assert w.run("scan", "paid", "--as-of", day(1), "--format", "csv").stdout.decode().split() == [
        "id,total,max(done),:day", f"1,1.50,,{day(1)}"]
    assert w.rows("query", "with z as (select 1) select max(total) as m from paid") == [{"m": Decimal("2.50")}]
    assert [row["type"] for row in w.rows("describe", "paid")] == ["int", "decimal(38,2)", None, None]
    w.run("export", "paid", w.folder / "out", "--format", "csv")
    assert [row["total"] for path in (w.folder / "out").rglob("*.csv")
            for row in csv.DictReader(path.read_text().splitlines())] == ["2.50"]
    declared = (w.folder / "out/_create.sql").read_text()
    assert "`total` DECIMAL(38,2),\n  `max(done)` STRING" in declared and "dt`" not in declared
    for command in [["get", "paid", 1], ["history", "paid", 1], ["scan", "paid", "--partition", day(1)]]:
        assert "is a view" in w.messages(*command, status=2)


def test_a_view_may_read_a_live_table_and_a_sql_table_may_not(w):
    w.define(definition())
    w.run("route", "add", "t", "latest", "--columns", "id,v")
    put(w, (1, 1, "a"))
    now = view("select id, 1 as n from live.latest")
    w.apply(definition(latest=now))
    assert w.rows("query", "select a.v, b.n from live.latest a, latest b") == [{"v": "a", "n": 1}]
    refused = w.apply(definition(latest=now, t=stored("select * from latest")), status=2)
    assert b"may not use live.latest" in refused.stderr


def test_only_the_days_whose_partitions_changed_run_again(w):
    w.define(definition(events=DAILY, done=stored("select id, length(v) as n from f where dt = :day"),
                        state=stored("select 1 as id, sum(length(v)) as n from z(:day)"),
                        week=stored("select 1 as id, sum(n) as n from done where dt > date(:day, '-2 days')")))
    w.ingest(*(event("update", at(n), {"id": n, "v": "a", "done": day(n)}) for n in range(1, 9)),
             event("update", at(6, 100), {"id": 3, "v": "abc"}))
    w.load(8)
    w.ingest(event("update", at(3, 50000), {"id": 3, "v": "ab"}))
    assert [w.status(table)["stale_from"] for table in ("events", "done", "week")] == [day(3)] * 3
    assert "stale" in w.messages("scan", "week")
    assert restated(w, 8, "events", "done", "state", "week") == [1, 1, 3, 2]
    assert cells(w, "week")[1:5] == [(2, 2), (3, 3), (4, 3), (5, 2)]
    w.ingest(event("update", at(3, 60000), {"id": 3, "v": "xy"}))
    assert restated(w, 8, "events", "done", "state", "week") == [1, 1, 3, 0], "the same rows make nothing stale"


def test_the_first_day_follows_what_is_read(w):
    w.define(definition(count=stored("select count(*) as n from z where id = 5", "", n="int"),
                        days=stored("select count(*) as n from count", "", n="int")))
    put(w, (3, 5, "a"))
    w.load(4)
    (late,) = w.rows("ingest", stdin=event("update", at(1), {"id": 1}))
    w.load(4)
    assert (cells(w, "count"), cells(w, "days")[-1]) == ([(1, 0), (2, 0), (3, 1), (4, 1)], (4, 4))
    w.run("retract", late["run"])
    w.load(4)
    assert cells(w, "days") == [(3, 1), (4, 2)]
    w.run("verify", "--deep")


def test_values_convert_as_ingested_and_answer_by_key(w):
    w.define(definition(t=stored("select v as m, '0' || id as ID, :day as d, id = 1 as b from s where dt = :day",
                                 id="int", m="decimal(6,2)", d="date", b="bool")))
    put(w, (1, 1, "1.005"), (1, 2, ""), (3, 1, "-7"))
    w.load(3)
    rows = [{"id": key, "m": m and Decimal(m), "d": day(n), "b": key == 1, "dt": day(n)}
            for key, m, n in [(1, "1.01", 1), (2, None, 1), (1, "-7.00", 3)]]
    assert w.rows("scan", "t") == rows
    assert w.rows("history", "t", 1) == [rows[0], rows[2]]
    assert w.rows("get", "t", 1) + w.rows("get", "t", 2, "--as-of", day(1)) == [rows[2], rows[1]]
    assert w.rows("scan", "t", "--as-of", day(1)) == w.rows("query", f"select * from t('{day(1)}')") == rows[:2]
    w.run("get", "t", 2, status=1)
    assert "at a time" in w.messages("get", "t", 1, "--at", f"{day(1)} 10:00", status=2)


@pytest.mark.parametrize("sql, said", [
    ("select id, v as n from s where dt = :day", "row 2: column n: "),
    ("select 1 as id, 1 as n from s where dt = :day", "two rows have the key 1"),
    ("select nullif(id, 9) as id, 1 as n from s where dt = :day", "row 2: column id: a key cannot be NULL"),
    ("select id, unixepoch(v) as n from s where dt = :day", "row 2: a SQL table may not use the clock"),
])
def test_a_failing_table_holds_up_only_its_readers(w, sql, said):
    w.define(definition(fragile=stored(sql), reader=stored("select 1 as id, count(*) as n from fragile"), daily=DAILY))
    put(w, *((n, 1, "5") for n in range(1, 6)))
    (bad,) = w.rows("ingest", stdin=event("update", at(3), {"id": 9, "v": "now"}))
    for _ in range(2):
        done = w.run("load", "--date", day(4), status=3)
    assert f"cannot load fragile for {day(3)}: {said}" in done.stderr.decode() and b"daily" in done.stdout
    assert [w.status(t)["loaded_through"] for t in ("fragile", "reader", "daily")] == [day(2), day(2), day(4)]
    assert "2 in a row" in w.run("status", "--check", status=1).stdout.decode()
    w.run("retract", bad["run"])
    w.load(4)

    before = w.rows("scan", "fragile")
    w.ingest(event("update", at(2), {"id": 9, "v": "now"}))
    w.run("load", "--date", day(5), status=3)
    assert w.rows("scan", "fragile") == before, "a restatement that fails leaves the rows"
    assert [(w.status(t)["stale_from"], w.status(t)["loaded_through"]) for t in ("fragile", "reader", "daily")] == [
        (day(2), day(4)), (day(2), day(4)), (None, day(5))]
    w.run("verify", "--deep")


def test_a_change_says_from_when_it_holds(w):
    tables = {"v": view("select id from s where dt = :day"), "t": stored("select id, 1 as n from v")}
    w.define(definition(**tables))
    put(w, *((n, n, "a") for n in range(1, 5)))
    w.load(4)
    tables["t"] = stored("select id, 'one' as n from v", "n", id="int", n="text")
    assert day(1) in w.apply(definition(**tables)).stdout.decode(), "until it is sealed, even its key can change"
    w.load(4)
    w.run("prune", "--before", day(3))
    tables["v"] = view("select -id as id from s where dt = :day")
    assert day(3) in w.apply(definition(**tables)).stdout.decode()
    w.load(4)
    assert cells(w, "t", "id") == [(1, 1), (2, 2), (3, -3), (4, -4)]
    assert b"sealed" in w.apply(definition(**tables | {"t": tables["t"] | {"key": ["id"]}}), status=2).stderr
    w.apply(definition(**tables | {"v": stored("select id from s where dt = :day", id="int"),
                                   "t": tables["t"] | {"sql": "select id, 'one' as n from v(:day)"}}))
    w.load(4)
    assert cells(w, "t", "id")[2:] == [(3, 3), (4, 4)], "a view can become a table"
    w.apply(definition(), "--drop")
    w.run("verify", "--deep")


def test_a_change_to_what_is_read_restates_only_if_it_can_matter(w):
    whole = definition(t=stored("select id, (select count(*) from z where z.id = e.id and n > 0) as n "
                                "from (select id, 1 as n from s where dt = :day) e"),
                       order=stored("select 1 as id, max(id) as n from s where dt = :day and rank < 10"))
    columns = whole["sources"]["s"]["columns"]
    columns["rank"] = "int"
    w.define(whole)
    w.ingest(event("insert", at(1), {"id": 1, "rank": 2}))
    w.load(1)
    for change, reruns in [({"other": "int"}, [0, 0]), ({"n": "int"}, [1, 1]), ({"rank": "text"}, [1, 1])]:
        columns |= change
        w.apply(whole)
        assert restated(w, 1, "t", "order") == reruns
        w.run("verify", "--deep")
    assert (cells(w, "t"), cells(w, "order")) == ([(1, 0)], [(1, None)])
    del columns["rank"]
    assert b"tables.order.sql" in w.apply(whole, "--drop", status=2).stderr


def test_columns_change_around_sealed_days(w):
    sql = "select id, 1 as n from s where dt = :day"
    w.define(definition(t=stored(sql)))
    put(w, (1, 1, "a"), (2, 2, "b"))
    w.load(2)
    w.run("prune", "--before", day(2))
    w.apply(definition(t=stored(sql.replace("id", "v, id"), id="int", n="text", v="text")))
    w.load(2)
    assert [(row["n"], row["v"]) for row in w.rows("scan", "t")] == [("1", None), ("1", "b")]
    for narrower in (stored(sql, id="int", n="text"), stored(sql), view(sql)):
        w.apply(definition(t=narrower), status=2)
    w.run("verify", "--deep")
    w.apply(definition(t=view(sql)), "--drop")
    assert w.rows("scan", "t") == [{"id": 2, "n": 1}]
    w.run("verify", "--deep")


def test_many_layers_that_each_read_two_before(w):
    tables = {"t0": DAILY, "t1": DAILY}
    for n in range(2, 60):
        both = f"t{n - 1}(:day) a join t{n - 2}(:day) b using (id)"
        tables[f"t{n}"] = stored(f"select id, max(a.n, b.n) as n from {both}")
    w.define(definition(**tables))
    put(w, (1, 1, "a"))
    w.load(1)
    w.ingest(event("update", at(1, 60000), {"id": 1, "v": "b"}))
    assert w.status("t59")["stale_from"] == day(1)
    w.load(1)
    assert cells(w, "t59") == [(1, 2)]


def test_a_new_table_starts_after_the_sealed_days_only_if_it_needs_them(w):
    w.define(definition())
    put(w, *((n, n, "a") for n in range(1, 6)))
    w.load(5)
    w.run("prune", "--before", day(4))
    counts = {"by_day": "z(:day)", "by_time": "z(:day || ' 23:00')", "facts": "f", "events": "z, s where s.dt = :day"}
    w.apply(definition(**{name: stored(f"select 1 as id, count(*) as n from {what}") for name, what in counts.items()}))
    w.load(5)
    assert {name: cells(w, name)[0] for name in counts} == {
        "by_day": (1, 1), "by_time": (4, 4), "facts": (4, 4), "events": (4, 4)}
    w.run("verify", "--deep")


def test_prune_keeps_the_days_that_a_sql_table_looks_back_on(w):
    w.define(definition(t=stored("select 1 as id, count(*) as n from s where dt > date(:day, '-3 days')")))
    put(w, *((n, n, "a") for n in range(1, 8)))
    w.load(6)
    assert "t reads" in w.messages("prune", "--before", day(7))
    assert [w.status(name)["sealed_through"] for name in "st"] == [day(4), day(6)]
    w.load(7)
    assert cells(w, "t")[-2:] == [(6, 3), (7, 3)]


def test_prune_remembers_a_look_back_over_a_quiet_day_and_a_later_one_warns(w):
    so_far = stored("select id, (select count(*) from s all_ where all_.id = s.id) as n from s where dt = :day")
    w.define(definition(t=so_far))
    put(w, (1, 1, "a"), (2, 1, "b"), (4, 1, "c"), (5, 1, "d"))
    w.load(3)
    assert "t reads" in w.messages("prune", "--before", day(4))
    w.load(4)
    assert cells(w, "t")[-1] == (4, 3)

    w.apply(definition(), "--drop")
    w.run("prune", "--before", day(4))
    w.apply(definition(t=so_far))
    assert f"reads days through {day(3)}, whose events are pruned" in w.messages("load", "--date", day(5))


def test_a_table_that_holds_the_day_back_is_named(w):
    tables = {"now": view("select id from z(:day)")}
    w.define(definition(**tables))
    put(w, (1, 1, "a"))
    w.load(2)
    assert w.messages("scan", "now") == ""
    w.apply(definition(**tables, t=DAILY))
    assert w.messages("scan", "now").count(f":day is NULL, since t is not loaded through {day(2)}") == 1


def test_a_product_of_money_rounds_as_its_digits_do(w):
    w.define(definition(t=stored("select id, 1.5 * 0.15 as n from z(:day)", id="int", n="decimal(9,2)")))
    put(w, (1, 1, "a"))
    w.load(1)
    assert cells(w, "t") == [(1, Decimal("0.23"))]


def test_a_time_before_a_keys_first_event_does_not_show_its_later_end(w):
    early = definition()
    early["tables"]["z"]["starts_on"] = "done"
    w.define(early)
    w.ingest(event("insert", at(2), {"id": 1, "v": "a", "done": day(-3)}), event("update", at(4), {"id": 1, "v": "b"}))
    w.load(4)
    assert w.rows("query", "--as-of", day(3), f"select v, end_date from z('{day(1)} 12:00:00')") == [
        {"v": "a", "end_date": "9999-99-99"}]


def test_forget_restates_and_names_what_is_sealed(w):
    w.define(definition(copy=stored("select id, length(v) as n from z(:day)"),
                        again=stored("select id, n from copy(:day)")))
    put(w, (1, 1, "a"), (1, 2, "b"))
    w.load(3)
    w.run("prune", "--before", day(2))
    said = w.messages("forget", "s", 2)
    assert all(f"{name} is sealed through {day(1)}" in said for name in ("copy", "again"))
    assert "again reads sealed days" in said and "copy reads sealed days" not in said
    w.load(3)
    assert cells(w, "again", "id") == [(1, 1), (1, 2), (2, 1), (3, 1)]


def test_a_backup_goes_on_mending(w):
    w.define(definition(daily=DAILY))
    put(w, (1, 1, "a"), (2, 1, "b"))
    w.load(2)
    w.run("backup", w.folder / "copy")
    w.store = w.folder / "copy"
    put(w, (1, 2, "late"))
    assert restated(w, 2, "daily") == [1]
    w.run("export", "daily", w.folder / "out", "--format", "csv")
    assert (w.folder / f"out/dt={day(1)}/part-00000.csv").read_text().split() == ["id,n", "1,1", "2,1"]


def test_deep_verify_runs_the_statements_again(w):
    whole = definition(t=stored("select 1 as id, length(mask('s.v', 'a')) as n from z(:day)"))
    whole["sources"]["s"]["columns"]["v"] = {"type": "text", "mask": "hmac-sha256"}
    w.define(whole)
    w.env["DW_MASK_KEY"] = "secret"
    put(w, (1, 1, "a"))
    w.load(1)
    assert w.messages("verify", "--deep") == ""
    del w.env["DW_MASK_KEY"]
    assert "t is not checked" in w.messages("verify", "--deep")


def test_one_table_is_looked_up_twice(w):
    whole = definition()
    whole["sources"]["g"] = {"from": "gift", "key": ["id"], "columns": {"id": "int", "giver": "int", "taker": "int"}}
    lookups = [{"table": "z", "on": [who], "columns": {f"{who}_name": "v"}} for who in ("giver", "taker")]
    whole["tables"]["gifts"] = {"kind": "snapshot", "source": "g", "lookups": lookups}
    whole["sources"]["s"]["columns"]["nick"] = "text"
    w.define(whole)
    w.ingest(*(event("insert", at(1), {"id": n, "v": f"name {n}", "nick": f"nick {n}"}) for n in (1, 2)),
             event("insert", at(1), {"id": 7, "giver": 1, "taker": 2}, "gift"))
    for taker in ("name 2", "nick 2"):
        w.load(1)
        assert [(row["giver_name"], row["taker_name"]) for row in w.rows("scan", "gifts")] == [("name 1", taker)]
        lookups[1]["columns"]["taker_name"] = "nick"
        w.apply(whole)


def test_the_daemon_loads_and_mends_sql_tables(w):
    w.define(definition(daily=DAILY))
    clock = Clock(w, f"{day(3)}T00:10+08:00")
    put(w, (1, 1, "a"), (2, 1, "b"))
    w.load(1)
    log = w.file("cdc", "")
    with Daemon(w, "--follow", log) as daemon:
        clock.set(f"{day(3)}T00:30+08:00")
        daemon.logged("done in")  # the pause before a restatement counts from here
        assert cells(w, "daily") == [(1, 1), (2, 1)]
        append(log, event("update", at(1, 60000), {"id": 1, "v": "late"}) + "\n")
        w.wait_for(3, "scan", "s")
        clock.set(f"{day(3)}T02:00+08:00")
        until(lambda: cells(w, "daily") == [(1, 2), (2, 1)], "the late event's day")
