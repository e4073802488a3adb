"""`init --upstream` and `sync`: the draft, the snapshot, whole transactions, routes, passwords and gaps."""

import json
import os
import pty
import subprocess

import pytest

from support.applications import Bank, Shop
from support.daemon import until
from support.database import PASSWORD, Database
from support.harness import day

mysql_only = pytest.mark.servers("m*")


def test_five_days_in_two_syncs(w, db):
    shop = Shop(db, w.seed)
    db.sql("create table marks (id int primary key)")
    db.init()
    assert db.sync()["stored"] == sum(map(len, db.state(*shop.TABLES).values()))
    states = shop.live([1, 2])
    with db.session() as late:
        late.sql("begin; insert into marks values (3)")
        db.sql("insert into marks values (2)")
        db.clock(3, 0.005)
        late.sql("commit")
    states |= shop.live([3, 4, 5])
    db.sync()
    assert db.sync()["stored"] == 0
    w.load(5)
    for when, state in states.items():
        db.expect_day(when, state)
    assert [(row["id"], row["start_date"]) for row in w.rows("scan", "dim_marks")] == [(2, day(2)), (3, day(3))]
    w.run("verify", "--deep")


def test_time_does_not_go_back_with_the_servers_clock(w, db):
    db.small()
    db.sql("update t set v = 'first' where id = 1")
    db.clock(1)
    db.sql("update t set v = 'second' where id = 1")
    db.sync()
    db.sql("update t set v = 'last' where id = 1")
    db.sync()
    w.load(2)
    assert [(row["v"], row["start_date"]) for row in w.rows("history", "dim_t", 1)] == [("a", day(1)), ("last", day(2))]


def test_a_change_of_a_sealed_day_is_kept_on_the_next(w, db):
    db.small()
    db.sql("update t set v = 'late' where id = 1")
    w.load(3)
    w.run("prune", "--before", day(4))
    assert db.sync()["stored"] == 1
    w.load(4)
    assert [(row["v"], row["start_date"]) for row in w.rows("history", "dim_t", 1)] == [("a", day(1)), ("late", day(4))]


def test_a_snapshot_under_writers_and_kills(w, db):
    bank = Bank(db, w.seed)
    db.init()
    with bank.busy():
        for seconds in (0.02, 0.05, 0.1, 0.2, 0.4):
            process = w.start("sync", stdout=subprocess.DEVNULL)
            try:
                process.wait(seconds)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            bank.expect_balanced(whole=False)
        db.sync()
        w.run("sync", "--again", "accounts", "--dry-run")
        db.sync("--again", "accounts")
        bank.expect_balanced()
    bank.expect_each_change_once()


@mysql_only
def test_the_draft_takes_patterns_and_refuses_mistyped_ones(w, db):
    w.env["DW_MASK_KEY"] = "a long random secret"
    db.sql("""create table users (id int primary key, phone bigint, email text, address text);
        create table b_heap (v int); create table b_pairs (a int, b int, primary key (b, a));
        create table other (id int primary key); insert into users values (1, 13800000002, 'ann@example.com', 'x')""")
    assert "'users.phnoe' matches no column" in db.init("--mask", "users.phnoe", status=2)
    assert "'usres' matches no table" in db.init("--tables", "usres", status=2)
    options = ("--tables", "users,b_*", "--mask", "users.phone,*.email")
    said = db.init(*options)
    assert "b_heap" in said and "address" in said and "phone" not in said
    assert w.definition() == json.loads(w.run("infer", db.url, "--timezone", "Asia/Shanghai", *options).stdout)
    assert {name: source["key"] for name, source in w.definition()["sources"].items()} == {
        "ods_b_pairs": ["b", "a"], "ods_users": ["id"]}
    db.sync()
    assert not w.holds("13800000002") and not w.holds("ann@example.com")


def test_a_tables_name_is_not_taken_for_a_pattern(w, db):
    starred = '"t*"' if db.postgres else "`t*`"
    db.sql(f"create table t (id int primary key); create table {starred} (id int primary key)")
    assert "t* is left out" in db.init()
    assert list(w.definition()["sources"]) == ["ods_t"]


@pytest.mark.parametrize("url", ["mysql://u:Kx9@h/d", "mysql://u:Kx9/?#@@h:3306/d", "postgresql://h/d?password=Kx9",
                                 "postgresql://u@h/d?sslmode=require&pass%77ord=Kx9"])
def test_a_password_in_a_url_is_refused_unquoted(w, url):
    said = w.messages("init", "--upstream", url, status=2)
    said += w.define({"timezone": "UTC", "upstreams": {"d": {"url": url}}}, status=2)
    assert said.count("DW_PASSWORD") == 2 and "Kx9" not in said and not w.store.exists()


@pytest.mark.parametrize("upstreams, words", [
    ({"Shop": {"url": "mysql://h/d"}}, "upstreams.Shop: must be 1 to 57 lower-case"),
    ({"d": {"url": "oracle://h/d"}}, "upstreams.d.url: the URL must start with mysql://"),
    ({"d": {"url": "mysql://h/d", "reread_minutes": 1.5}}, "reread_minutes: must be a whole number"),
    ({"d": {"url": "mysql://h/d", "slot": "a'b"}}, "upstreams.d.slot: must be"),
    ({"d": {"url": "mysql://h/d", "password": "x"}}, "password"),
])
def test_a_wrong_upstream_is_named(w, upstreams, words):
    assert words in w.define({"timezone": "UTC", "upstreams": upstreams}, status=2)


def test_a_moment_in_a_key_is_named_and_stays_apart_as_text(w, db):
    """Berlin's clocks showed 02:30 twice on that day."""
    utc, moment = ("set timezone = 'UTC'", "timestamptz") if db.postgres else ("set time_zone = '+00:00'", "timestamp")
    rows = f"{utc}; insert into t values (%d, '2019-10-27 00:30:00'), (%d, '2019-10-27 01:30:00')"
    db.sql(f"create table t (id int, at {moment} not null default now(), primary key (id, at)); {rows % (1, 1)}")
    draft = w.run("infer", db.url, "--timezone", "Europe/Berlin")
    assert "has the moment at in its key" in draft.stderr.decode()
    (w.folder / "draft").write_text(draft.stdout.decode().replace('"timestamp"', '"text"'))
    w.run("init", "--definition", w.folder / "draft")
    db.sync()
    db.sql(rows % (2, 2))
    assert db.sync("--again", "t")["duplicate"] == 4
    assert {row["at"] for row in w.rows("scan", "ods_t")} == {"2019-10-27 00:30:00Z", "2019-10-27 01:30:00Z"}


def test_rows_that_the_key_does_not_tell_apart_are_counted(w, db):
    db.sql("create table t (id int, part int, primary key (id, part)); insert into t values (1, 1), (1, 2), (2, 1)")
    definition = json.loads(w.run("infer", db.url).stdout)
    definition["sources"]["ods_t"]["key"] = ["id"]
    w.define(definition)
    db.sync()
    assert "so it lacks 1 of them" in w.messages("sync", "--again", "t")
    assert [(row["id"], row["_change"]) for row in w.rows("sync", "--again", "t", "--dry-run", status=1)] == [
        (1, "doubled")]


def test_an_upstream_that_is_no_longer_synced_is_named(w, db):
    def named(seconds):
        return f"upstream {db.name}" in w.run("status", "--check", "--max-lag", seconds, status=None).stdout.decode()

    db.small()
    assert not named(3600)
    until(lambda: named(1), "a lag of a second")
    w.run("sync", "--detach", db.name)
    assert named(1) != db.postgres  # nothing is made on MySQL, and so nothing is detached


def test_sync_needs_an_upstream(w):
    w.init()
    assert "upstreams" in w.messages("sync", status=2)


def test_the_password_comes_from_the_named_variable(w, db):
    db.small()
    with db.editing() as definition:
        definition["upstreams"][db.name]["password_env"] = "SHOP_SECRET"
    w.env["SHOP_SECRET"] = "wrong-Kx9"
    assert "wrong-Kx9" not in w.messages("sync", status=4)
    w.run("status", "--check", status=1)
    w.env["SHOP_SECRET"] = PASSWORD
    db.sync()
    assert w.rows("status")[-1]["trouble"] is None and not w.holds(PASSWORD)


@mysql_only
def test_a_large_transaction_with_a_savepoint_waits_on_disk_masked(w, db):
    db.without_gtids()
    w.env["DW_MASK_KEY"] = "a long random secret"
    db.sql("""create table t (id int primary key, phone text, v text); create table n (i int) engine = myisam;
        insert into n values (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)""")
    db.init("--mask", "t.phone")
    db.sync()
    rows = "insert into t select {} + a.i + 10 * b.i + 100 * c.i, '13800000002', repeat('v', 6000) from n a, n b, n c"
    db.sql(f"""begin; {rows.format(0)}; savepoint p; {rows.format(1000)}; insert into n values (null); rollback to p;
        insert into t values (5000, '', 'last'); commit""")
    assert db.sync()["stored"] == 1001
    assert w.rows("query", "select count(*) as n, sum(id) as ids from ods_t") == [{"n": 1001, "ids": 499500 + 5000}]
    assert not w.holds("13800000002")


@mysql_only
def test_xa_takes_the_time_of_its_commit_across_syncs(w, db):
    db.small()
    for name, key in (("a", 4), ("b", 5)):
        db.sql(f"xa start '{name}'; insert into t values ({key}, 'x'); xa end '{name}'; xa prepare '{name}'")
    try:
        db.sql("insert into t values (6, 'x')")
        assert db.sync()["stored"] == 1
        db.clock(3)
    finally:
        db.sql("xa rollback 'a'; xa commit 'b'")
    db.clock(4)
    assert db.sync()["stored"] == 1
    db.load()
    assert [(row["id"], row["start_date"]) for row in w.rows("scan", "dim_t")][3:] == [(5, day(3)), (6, day(2))]


@pytest.mark.servers("mariadb")
def test_xa_that_was_prepared_before_the_snapshot_is_found(w, db):
    db.sql("create table t (id int primary key); xa start 'a'; insert into t values (1); xa end 'a'; xa prepare 'a'")
    try:
        db.init()
        assert db.sync()["stored"] == 0
    finally:
        db.sql("xa commit 'a'")
    assert db.expect_synced("t") == {"t": [{"id": 1}]}


@mysql_only
def test_a_gap_stops_it_and_keeps_what_came_before(w, db):
    first = db.small()
    db.sql("update t set v = 'logged' where id = 2")
    second = db.state("t")
    db.clock(3)
    db.sql("set binlog_format = 'STATEMENT'; update t set v = 'by statement' where id = 1")
    db.sql("insert into t values (9, 'beyond')")
    db.expect_stop("--again '*'", "binlog_format")
    assert (9, "beyond") not in db.events()
    db.expect_synced("t", flags=("--again", "*"))
    db.expect_day(day(1), first)
    db.expect_day(day(2), second)
    assert w.rows("status")[-1]["trouble"] is None


@mysql_only
def test_routes_come_from_a_table_and_fill_their_live_tables(w, db):
    db.sql("""create table table_process (sink_table varchar(40) primary key, source_table text, sink_columns text);
        create table t (id int primary key, v text, n decimal(5,2), at timestamp null);
        insert into t values (1, 'a', 1.5, from_unixtime(1592107200)), (2, 'b', null, null);
        insert into table_process values ('first', 't', 'id,v')""")
    w.define({"timezone": "Asia/Shanghai", "routes_from": ["table_process"], "upstreams": {"shop": {"url": db.url}}})
    db.sync()
    assert w.rows("scan", "live.first") == [{"id": 1, "v": "a"}, {"id": 2, "v": "b"}]
    db.sql("""begin; insert into table_process values ('second', 't', 'id,n,at'); update t set v = 'c' where id = 2;
        commit; update table_process set sink_columns = 'id,v,n' where sink_table = 'first'""")
    db.sync()
    assert w.run("scan", "live.first", "--format", "csv").stdout == b"id,v,n\n1,a,1.50\n2,c,\n"
    assert w.rows("get", "live.second", 1)[0]["at"] == "2020-06-14 12:00:00"
    w.run("sync", "--again", "t", "--dry-run")
    db.sql("delete from table_process where sink_table = 'first'; update t set v = 'unseen'")
    db.sync()
    assert [route["sink_table"] for route in w.rows("route", "ls")] == ["second"]
    db.sql("insert into table_process values ('first', 't', 'id,v,n')")
    db.sync()
    assert [row["v"] for row in w.rows("scan", "live.first")] == ["unseen", "unseen"]


@mysql_only
def test_two_upstreams_of_one_server_and_one_that_is_down(w, db):
    with Database(w, db.server) as other:
        other.sql(f"""create table t (id int primary key, v text); insert into t values (7, 'z');
            grant select on {db.name}.* to {other.account}""")
        db.small()
        with db.editing() as definition:
            definition["upstreams"] = {"down": {"url": db.url.replace(db.user, "nobody")}, **definition["upstreams"],
                                       "other": {"url": other.url}}
            definition["sources"]["ods_other"] = definition["sources"]["ods_t"] | {"from": f"{other.name}.t"}
        db.sql("insert into t values (4, 'd')")
        done = w.run("sync", status=4)
        assert b"down: " in done.stderr
        assert [json.loads(line)["stored"] for line in done.stdout.splitlines()] == [0, 1, 1]
        assert db.events("other") == [(7, "z")] and len(db.events()) == 4
        with db.editing() as definition:
            del definition["upstreams"]["down"]
        assert b"down" not in w.run("status", "--check", status=None).stdout


@mysql_only
def test_a_snapshot_shows_progress_at_a_terminal(w, db):
    db.sql("""create table t (id int primary key); create table n (i int); insert into n values (0), (1);"""
           + "".join(f"insert into n select i + {2 ** k} from n;" for k in range(1, 13))
           + "insert into t select i from n")
    db.init()
    screen, terminal = pty.openpty()
    with db.session() as blocker:
        blocker.sql("lock tables t write")  # work that ends within half a second shows no progress
        process = w.start("sync", stderr=terminal, stdout=subprocess.DEVNULL, env=w.env | {"TERM": "xterm"})
        until(lambda: db.sql(f"""select 1 from information_schema.processlist
            where user = '{db.user}' and state like 'Waiting for table%'"""), "the sync to wait")
        blocker.sql("do sleep(0.6); unlock tables")
    assert process.wait(60) == 0
    assert f"read {db.name}.t: ".encode() in os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
