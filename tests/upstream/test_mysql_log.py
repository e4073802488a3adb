"""What the binary log holds besides plain rows, and where it can be resumed."""

import re
import threading
import time

import pytest

from support.daemon import Daemon, until
from support.database import Database
from support.harness import day
from support.server import Server, Throttle

pytestmark = pytest.mark.servers("mariadb", "my*")


def test_rolled_back_rows_never_appear(db):
    db.without_gtids()
    db.small("create table notes (id int primary key, v varchar(20)) engine = myisam")
    db.sql("""begin; insert into t values (4, 'kept'); savepoint `p q`; insert into t values (11, 'never');
        insert into notes values (1, 'stays'); rollback to `P Q`; insert into t values (5, 'kept'); commit;
        begin; create temporary table scratch (id int); update t set v = 'never' where id = 1; rollback;
        xa start 'a'; insert into t values (6, 'kept'); xa end 'a'; xa commit 'a' one phase""")
    for name, key, v, end in (("0x00FF, 'b', 7", 12, "never", "rollback"),
                              ("'c', 0xAB, 2147483647", 7, "kept", "commit")):
        db.sql(f"xa start {name}; insert into t values ({key}, '{v}'); xa end {name}; xa prepare {name}")
        db.sql(f"xa {end} {name}")
    db.clock(3)
    db.expect_day(day(2), db.expect_synced("t", "notes"))
    assert db.events() == [(1, "a"), (2, "b"), (3, "c"), *((key, "kept") for key in range(4, 8))]


@pytest.mark.servers("mariadb", "my8*", "my9*")
def test_compressed_events(db):
    if db.kind == "mariadb":
        db.set(log_bin_compress=1, log_bin_compress_min_len=10)
    else:
        db.set(binlog_transaction_compression=1)
    db.small("alter table t modify v longtext")
    db.sql("""begin; insert into t values (4, repeat('ab', 900000)); update t set v = concat(v, ' and more');
        delete from t where id in (2, 4); commit""")
    assert any(re.search("compressed|payload", event[2]) for event in db.sql("show binlog events"))
    db.clock(3)
    db.expect_day(day(2), db.expect_synced("t"))
    db.sql("alter table t add column a_long_enough_name int default 1")
    db.expect_synced("t")


def test_checksums_may_change_between_files(db):
    db.small()
    db.sql("insert into t values (4, 'with')")
    db.set(binlog_checksum="NONE")
    db.sql("insert into t values (5, 'without')")
    db.sync()
    db.set(binlog_checksum="CRC32")
    db.sql("insert into t values (6, 'with')")
    assert db.sync()["stored"] == 1
    db.expect_synced("t")


def test_a_sessions_minimal_images(db):
    db.sql("""create table t (id int primary key, v varchar(9) default 'unsaid', n int);
        insert into t values (1, 'a', 1), (2, 'b', 2), (3, 'c', 3)""")
    db.init()
    db.sync()
    db.clock(2)
    db.sql("""set binlog_row_image = 'MINIMAL'; update t set n = 9 where id = 1; update t set id = 7 where id = 2;
        delete from t where id = 3; insert into t (id) values (4)""")
    db.expect_synced("t")


@pytest.mark.parametrize("ddl", [
    "/* tool */ ALTER -- why\n TABLE {db}.`t` MODIFY a varchar(9) AFTER b",
    "set sql_mode = 'ANSI_QUOTES'; /*!50100 alter table \"t\" modify a varchar(9) after b */",
    "create table u (id int primary key, b varchar(9), a varchar(9)); rename table t to old, u to t",
    "create table u (id int primary key, b varchar(9), a varchar(9)); drop table t; alter table u rename t",
], ids=["comments", "quotes", "rename", "alter-rename"])
def test_a_catalog_is_not_used_after_ddl(w, db, ddl):
    """The columns change places and back, so the catalog is the same at both syncs."""
    db.sql("create table t (id int primary key, a varchar(9), b varchar(9))")
    db.init()
    db.sync()
    db.sql(ddl.format(db=db.name) + "; insert into t (id, a, b) values (1, 'a', 'b')")
    db.sql("alter table t modify a varchar(9) after id")
    db.expect_synced("t")
    assert [(row["a"], row["b"]) for row in w.rows("scan", "ods_t")] == [("a", "b")]


@pytest.mark.servers("mariadb", "my8*", "my9*")
def test_full_metadata_decodes_across_ddl(db):
    db.set(binlog_row_metadata="FULL")
    db.small()
    db.sql("alter table t modify v varchar(30) character set gbk first; update t set v = '汉' where id = 1")
    second = db.state("t")
    db.clock(3)
    db.sql("alter table t modify v text after id; delete from t where id = 1")
    db.expect_synced("t")
    db.expect_day(day(2), second)


def test_statements_that_only_mention_a_table_cost_no_reading(db):
    db.small("create table heap (v varchar(20))")
    db.sql("""create table like_it like t; alter table like_it add column t int comment 'table t';
        create index by_v on t (v); analyze table t; create view seen as select * from t;
        create temporary table t (id int); truncate t; drop temporary table t""")
    db.sql("set sql_log_bin = 0; update t set v = 'only a reading tells'")
    assert db.sync()["stored"] == 0


@pytest.mark.parametrize("statement", ["insert /* t */ into heap values ('it''s t'), ('\\' t')",
                                       "update seen set v = 'by a view'", "do touch()"])
def test_a_statement_that_reaches_a_table_without_naming_it_has_it_read_again(w, db, statement):
    db.small("""create table heap (v varchar(20)); create view seen as select * from t;
        create trigger copied after insert on heap for each row update t set v = new.v;
        delimiter //
        create function touch() returns int deterministic begin delete from t where id = 1; return 1; end //
        delimiter ;
        do 0""")
    db.sql(f"set binlog_format = 'STATEMENT'; {statement}")
    assert "binlog_format" in w.messages("sync")
    assert db.expect_synced("t")["t"][0] != {"id": 1, "v": "a"}


@pytest.mark.parametrize("statement", ["update {db}.`汉` set v = 2", "set names gbk; delete from {gbk}"],
                         ids=["utf8", "gbk"])
def test_a_statement_in_place_of_rows_stops_it(db, statement):
    db.small("create table `汉` (id int primary key, v int); insert into `汉` values (1, 1)")
    text = statement.format(db=db.name, gbk="汉".encode("gbk").decode(errors="surrogateescape"))
    db.sql(f"set binlog_format = 'STATEMENT'; {text}")
    db.expect_stop("汉", "binlog_format", "--again")


def test_a_log_that_was_reset_is_not_taken_for_the_old_one(db):
    db.small()
    db.reset_log()
    db.sql("; ".join(f"insert into t values ({key}, 'x')" for key in range(10, 40)))
    db.expect_stop("--again")
    assert len(db.events()) == 3


def test_libmariadbs_db_command_still_sends_a_dump_command(w, db):
    """The driver calls `methods->db_command`, which libmariadb declares but does not document."""
    db.real_clock()
    db.sql("create table t (id int primary key, v varchar(9))")
    db.init()
    with Daemon(w):
        until(lambda: db.sql(f"""select 1 from information_schema.processlist
            where user = '{db.user}' and command like 'Binlog Dump%' and time > 0"""), "the server to send its log")


@pytest.mark.servers("my*")
def test_no_write_waits_a_second_for_the_snapshots_lock(w, db):
    db.sql("create table t (id int primary key, v varchar(9))")
    db.init()
    with db.session() as slow, db.session() as quick:
        slow.sql("begin; insert into t values (0, 'slow')")
        sync, waits, start = w.start("sync"), [], time.monotonic()
        threading.Timer(3, slow.sql, ["commit"]).start()
        while sync.poll() is None:
            began = time.monotonic()
            quick.sql(f"insert into t values ({len(waits) + 1}, 'quick')")
            waits.append(time.monotonic() - began)
            time.sleep(0.02)
    assert time.monotonic() - start > 3, "the lock was asked for all that time"
    assert sync.returncode == 0 and max(waits) < 1
    db.expect_synced("t")


@pytest.mark.parametrize("engine, statement", [("innodb", "alter table t add w int"),
                                               ("myisam", "delete from t where id = 1")])
def test_a_reading_gives_way(w, db, engine, statement):
    """The reading is held up in the middle, and the statement gives up if it has to wait for the end."""
    db.sql(f"""create table t (id int primary key, v longtext) engine = {engine};
        insert into t values {", ".join(f"({i}, repeat('x', 500000))" for i in range(40))}""")
    with Throttle(db.server.port) as throttle:
        db.init(url=db.url.replace(f":{db.server.port}/", f":{throttle.port}/"))
        sync = w.start("sync")
        assert throttle.holds.wait(60)
        db.sql(f"set lock_wait_timeout = 10; {statement}")
        throttle.opened.set()
        assert sync.wait(120) == 0
        assert w.rows("sync", "--again", "*", "--dry-run") == []


def test_failover_to_a_promoted_replica(w, kind):
    gtids = [] if kind == "mariadb" else ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"]
    tagged = "set gtid_next = 'AUTOMATIC:shop'; " * (kind in ("my84", "my96"))
    with Server(kind, *gtids) as primary, Server(kind, *gtids, "--server-id=2", "--log-slave-updates") as replica:
        db = Database(w, primary)
        db.__enter__()
        db.small()
        db.sql(tagged + "insert into t values (4, 'before')")
        db.sync()
        with db.editing() as definition:
            definition["upstreams"][db.name]["url"] = db.url.replace(str(primary.port), str(replica.port))
        replica.sql(f"set sql_log_bin = 0; {db.creation()}")
        db.expect_stop("--again")  # it has none of the store's transactions

        db.sql(tagged + "insert into t values (5, 'unread')")
        replica.sql("flush binary logs")
        replica.follow(primary)
        until(lambda: replica.sql(f"show tables from {db.name}") and
              replica.sql(f"select count(*) from {db.name}.t") == [["5"]], "the replica to catch up")
        primary.kill()
        db.server = replica
        for key in (6, 7):
            db.clock(3)
            db.sql(f"insert into t values ({key}, 'after')")
            db.expect_synced("t")
        assert db.events() == [(1, "a"), (2, "b"), (3, "c"), (4, "before"), (5, "unread"), (6, "after"), (7, "after")]


def test_a_purged_file_is_no_gap_if_gtids_show_that_nothing_is_missing(db):
    db.small()
    db.purge()
    db.sql("insert into t values (4, 'd')")
    if db.kind == "mariadb" or db.sql("select @@gtid_mode") == [["ON"]]:
        assert db.sync()["stored"] == 1
    else:
        db.expect_stop("purged", "--again")
