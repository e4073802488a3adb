"""What PostgreSQL's log says, what it leaves unsaid, and where it cannot be continued."""

import shutil

import pytest

from support.database import Database
from support.harness import day
from support.server import Server

pytestmark = pytest.mark.servers("pg*")
PARTS = """create table parts (id int primary key, v text) partition by range (id);
    create table low partition of parts for values from (0) to (10);
    create table high (v text, id int primary key);
    alter table parts attach partition high for values from (10) to (99);
    insert into parts values (1, 'a'), (11, 'b')"""


def test_only_what_is_committed_appears(db):
    db.small(f"alter role {db.user} set logical_decoding_work_mem = '64kB'")
    never = "insert into t select i, 'never' from generate_series(100, 5000) i"
    db.sql(f"""begin; {never}; rollback;
        begin; insert into t values (4, 'kept'); savepoint p; {never}; rollback to p; commit;
        begin; insert into t values (9, 'never'); prepare transaction 'no';
        begin; insert into t values (5, 'kept'); prepare transaction 'yes'""")
    try:
        with db.session() as session:
            session.sql(f"begin; {never}")
            second = db.expect_synced("t")
        db.clock(3)
    finally:
        db.sql("rollback prepared 'no'; commit prepared 'yes'")
    db.expect_synced("t")
    db.expect_day(day(2), second)
    assert db.events() == [(1, "a"), (2, "b"), (3, "c"), (4, "kept"), (5, "kept")]


def test_a_commit_that_is_not_yet_flushed_is_waited_for(w, kind):
    with Server(kind, "-c", "synchronous_commit=off", clock=False) as server, Database(w, server) as db:
        db.sql("create table t (id int primary key, v text)")
        db.init()
        db.sync()
        with db.session() as session:
            for key in range(8):
                session.sql(f"insert into t values ({key})")
                assert db.sync()["stored"] == 1


def test_cascades_truncates_schemas_partitions_and_heirs(w, db):
    tables = ("child", "sales.t", "parts", "heir")
    db.small(f"""create table child (id int primary key, t int references t on delete cascade on update cascade);
        create schema sales; create table sales.t (id int primary key, w text); {PARTS};
        create table heir (primary key (id)) inherits (t); insert into child values (1, 1), (2, 2)""")
    assert sorted(w.definition()["sources"]) == ["ods_child", "ods_heir", "ods_parts", "ods_sales_t", "ods_t"]
    for n, statements in enumerate([
        "delete from t where id = 1; update t set id = 5 where id = 2; update parts set id = 12 where id = 1",
        "insert into sales.t values (1, 'x'); update parts set v = 'z'",
        "begin; truncate sales.t, parts; insert into sales.t values (2, 'y'); insert into low values (3, 'c'); commit",
    ], 2):
        db.clock(n)
        db.sql(statements)
        db.expect_synced("t", *tables)
    before = db.events()
    db.sql("insert into heir values (7, 'heir')")
    db.expect_synced("heir", flags=("--again", "t"))
    assert db.events() == before


@pytest.mark.parametrize("change", [
    "truncate low", "drop table high", "alter table parts detach partition low",
    "create table more (like low including all); insert into more values (100, 'm');"
    "alter table parts attach partition more for values from (99) to (200)",
    "create table brief partition of parts default; insert into parts values (100, 'm'); drop table brief",
    "alter table parts detach partition high; delete from high;"
    "alter table parts attach partition high for values from (10) to (99)",
    "alter table t add column grade int not null default 7",
    "alter table t alter v type varchar(20) using upper(v)",
    "alter table t drop v; alter table t add v varchar(20)",
    "alter type mood rename value 'sad' to 'blue'",
    "alter table t rename to u; delete from u where id = 1; alter table u rename to t",
    "create table u (like t including all); insert into u values (9, 'u'); drop table t; alter table u rename to t",
    "alter publication dwctl_NAME drop table t; delete from t where id = 1",
    "alter publication dwctl_NAME drop table t; delete from t; alter publication dwctl_NAME add table t",
    "alter publication dwctl_NAME set (publish = 'insert'); delete from t;"
    "alter publication dwctl_NAME set (publish = 'insert, update, delete, truncate')",
], ids=lambda change: change[:44])
def test_rows_that_change_with_no_word_in_the_log_are_read_again(db, change):
    db.small(f"""{PARTS}; create type mood as enum ('sad'); create table moods (id int primary key, v mood[]);
        insert into moods values (1, '{{sad}}')""")
    db.sql(change.replace("NAME", db.name))
    db.expect_synced("t", "parts", "moods")
    db.sql("update parts set v = 'costs no reading'")
    assert db.sync()["duplicate"] == 0


def expect_gap(db, first, words):
    db.expect_stop(words, "sync --again '*'")
    db.expect_synced("t", flags=("--again", "*"))
    db.expect_day(day(1), first)
    db.sql("insert into t values (8, 'after')")
    assert db.sync()["stored"] == 1


@pytest.mark.parametrize("change, words", [
    ("select pg_drop_replication_slot(SLOT)", "is gone"),
    ("select pg_replication_slot_advance(SLOT, pg_current_wal_lsn())", "is ahead"),
    ("select pg_drop_replication_slot(SLOT); select pg_create_logical_replication_slot(SLOT, 'pgoutput')", "is ahead"),
    ("drop publication dwctl_NAME", "publication"),
])
def test_a_slot_that_has_gone_or_moved_is_a_gap(db, change, words):
    first = db.small()
    db.sql("delete from t where id = 2; select pg_sleep(0.1);"
           + change.replace("SLOT", "'dwctl_NAME'").replace("NAME", db.name))
    expect_gap(db, first, words)


def test_a_restored_store_does_not_skip_ahead(w, db):
    first = db.small()
    shutil.copytree(w.store, w.folder / "copy")
    db.sql("delete from t where id = 2")
    db.sync()
    shutil.rmtree(w.store)
    (w.folder / "copy").rename(w.store)
    expect_gap(db, first, "is ahead of the store")


def test_a_lost_slot_and_another_server_are_gaps(w, kind):
    with Server(kind, "-c", "max_slot_wal_keep_size=1MB") as server, Database(w, server) as db:
        first = db.small()
        db.sql("update t set v = v || '!'; select pg_switch_wal(); checkpoint;" * 3)
        expect_gap(db, first, "is lost")
        with Server(kind) as other, Database(w, other) as moved:
            moved.clock(3)
            moved.sql("create table t (id int primary key, v varchar(20)); insert into t values (1, 'moved')")
            with db.editing() as definition:
                definition["upstreams"][db.name]["url"] = moved.url
                definition["sources"]["ods_t"]["from"] = "t"
            moved.expect_stop("not the one")
            said = w.messages("sync", "--again", "*")
            assert said.count("no longer leads to") == 2 and f"the slot dwctl_{db.name}" in said
            moved.expect_synced("t")
            moved.expect_day(day(1), first)
            assert f"no longer leads to the slot dwctl_{db.name}" in w.messages("sync", "--detach", db.name)
