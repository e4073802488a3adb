"""What dwctl asks of a PostgreSQL server, and that it does the server no harm."""

import re
import shutil

import pytest

from support.daemon import Daemon, until
from support.database import PASSWORD, Database
from support.harness import ROOT, Warehouse
from support.manual import run_examples
from support.server import Server, shared_server

pytestmark = pytest.mark.servers("pg*")


def made(db):
    """The names of the database's publications and slots."""
    return [name for name, in db.sql(f"""select pubname from pg_publication union all
        select slot_name from pg_replication_slots where database = '{db.name}'""")]


def published(db):
    return [name for name, in db.sql("select tablename from pg_publication_tables order by 1")]


def mend(db, said):
    """Runs the statements that a refusal ends with."""
    statements = re.findall(r"\b(?:ALTER|CREATE|GRANT) [^;\n]*;", said)
    assert statements, said
    db.sql("".join(statements))


def test_the_manuals_path(w, kind):
    page = (ROOT / "docs/postgresql-to-warehouse.md").read_text()
    with Server(kind, clock=False) as server:
        server.sql("create database shop")
        server.sql("".join(re.findall(r"```sql\n(.*?)```", page, re.S)), "shop")
        run_examples(w, page.replace("db1:5432", f"127.0.0.1:{server.port}"))
        assert server.sql("select count(*) from pg_replication_slots") == [["0"]]


# ---- Settings and grants ----

def test_each_refusal_has_the_statement_that_mends_it(w, kind):
    with Server(kind, "-c", "wal_level=replica") as server, Database(w, server) as db:
        db.sql(f"""revoke postgres from {db.user}; alter role {db.user} noreplication;
            create table t (id int primary key); create table later (id int primary key)""")
        assert "ALTER SYSTEM SET wal_level = logical;" in db.init(status=2)
        server.stop()
        server.start("-c", "wal_level=logical")
        mend(db, db.init(status=2))
        db.sql(f"revoke select on t, later from {db.user}")
        mend(db, re.sub("max_slot_wal_keep_size.*", "", db.init(status=2)))
        assert "max_slot_wal_keep_size is unlimited" in db.init("--tables", "t")
        mend(db, re.sub("max_slot_wal_keep_size.*", "", w.messages("sync", status=2)))
        db.sql("insert into t values (1); insert into later values (1)")
        db.expect_synced("t")

        with db.editing() as definition:
            definition["sources"]["ods_later"] = definition["sources"]["ods_t"] | {"from": "later"}
        mend(db, w.messages("sync", status=2))
        assert db.sync()["stored"] == 1
        for narrowed in ("set table t where (id > 5), later", "set (publish = 'insert')"):
            db.sql(f"alter publication dwctl_{db.name} {narrowed}; insert into t select max(id) + 1 from t")
            mend(db, w.messages("sync", status=2))
            db.expect_synced("t")
        w.run("sync", "--detach", db.name)
        assert made(db) == [f"dwctl_{db.name}"] and published(db) == ["later", "t"]


def test_the_statement_for_many_tables_is_whole(w, db):
    db.sql(f"revoke postgres from {db.user};" + "".join(f"create table {'t' * 50}{n} (id int primary key);"
                                                        for n in range(40)))
    db.init()
    said = re.sub("max_slot_wal_keep_size.*", "", w.messages("sync", status=2))
    mend(db, "\n".join(reversed(said.splitlines())))
    db.sync()
    assert len(published(db)) == 40


def test_tls(w, kind, keys):
    """127.1 is 127.0.0.1, in a spelling that is not taken for loopback."""
    with Server(kind, clock=False) as server, Database(w, server) as db:
        db.sql("create table t (id int primary key)")
        far, ca = db.url.replace("127.0.0.1", "127.1"), f"sslrootcert={keys}/ca.pem"
        for url in (far, f"{far}?sslmode=prefer", f"{db.url}?{ca}"):
            assert "does not support SSL" in w.messages("infer", url, status=4), url
        w.run("infer", f"{far}?sslmode=disable")

        data = server.folder / "data"
        for name, copy in (("server.pem", data / "server.crt"), ("server.key", data / "server.key")):
            shutil.copy(keys / name, copy)
            shutil.chown(copy, data.owner())
        server.stop()
        server.start("-c", "ssl=on")
        for url in (f"{db.url}?sslrootcert={keys}/other.pem", f"{far}?sslmode=require&sslrootcert={keys}/none.pem"):
            assert "certificate" in w.messages("infer", url, status=4), url
        w.env["PGSSLMODE"] = "verify-full"
        assert "certificate" in w.messages("infer", far, status=4)
        del w.env["PGSSLMODE"]
        assert "not verified" in db.init(url=far)
        with db.editing() as definition:
            definition["upstreams"][db.name]["url"] = f"{db.url}?sslmode=verify-full&{ca}"
        assert "not verified" not in w.messages("sync")
        db.sql("insert into t values (1)")
        assert db.sync()["stored"] == 1


def test_a_login_is_refused_and_may_come_from_pgpass(w, db):
    db.sql("create table t (id int primary key)")
    w.env |= {"DW_PASSWORD": "Wr0ng", "HOME": str(w.folder)}
    said = w.messages("infer", db.url, status=4)
    assert "authentication failed" in said and "Wr0ng" not in said
    del w.env["DW_PASSWORD"]
    w.file(".pgpass", "*:*:*:*:" + PASSWORD.replace(":", "\\:")).chmod(0o600)
    w.run("infer", db.url.replace("postgresql:", "postgres:"))
    assert "not like postgresql://" in w.messages("infer", db.url + "?no=such", status=2)


# ---- The application ----

UNUSABLE = {
    "heap": "(id int, v int)",
    "coded": "(id int not null unique, v int)",
    "deferred": "(id int primary key deferrable, v int)",
    "blind": "(id int primary key, v int); alter table blind replica identity nothing",
    "parted": """(id int primary key, v int) partition by list (id); create table part partition of parted default;
        alter table part replica identity nothing""",
    "keyless": """(id int, v int) partition by list (id); create table rest partition of keyless default;
        alter table keyless replica identity full; alter table rest replica identity full""",
    "made": "(n int, v int, id int generated always as (n) stored primary key)",
    "fleeting": "(id int primary key, v int); alter table fleeting set unlogged",
    "guarded": """(id int primary key, v int); alter table guarded enable row level security;
        alter table guarded force row level security""",
}
USABLE = {
    "t": "(id int primary key, v int)",
    "whole": "(id int not null unique, v int); alter table whole replica identity full",
    "indexed": """(id int not null, v int, code serial primary key); create unique index by_id on indexed (id);
        alter table indexed replica identity using index by_id""",
}
COMPUTED = """(id int primary key, v int, g int generated always as (v) stored);
    alter table computed replica identity full"""


def test_no_update_fails_for_a_table_that_dwctl_has_published(w, db):
    tables = UNUSABLE | USABLE | {"computed": COMPUTED}
    db.sql("".join(f"create table {name} {rest}; insert into {name} values (1, 0), (2, 0);"
                   for name, rest in tables.items()))
    said = db.init()
    refused = [*UNUSABLE, *["computed"] * (db.kind != "pg15")]
    assert sorted(re.findall(r"public\.(\w+) is left out", said)) == sorted(refused)
    with db.editing() as definition:  # a user who insists
        definition["sources"] |= {f"ods_{name}": definition["sources"]["ods_t"] | {"from": name} for name in refused}
    assert w.messages("sync").count("is not read, and the store keeps") == len(refused)
    db.sql("".join(f"update {name} set v = 1; delete from {name} where id = 2;" for name in tables))
    db.expect_synced(*USABLE)

    db.sql("alter table t drop constraint t_pkey")
    assert "REPLICA IDENTITY FULL" in w.messages("sync")
    assert "is not read" in w.run("status", "--check", status=1).stdout.decode()
    assert "t is not read" in w.messages("sync", "--again", "t", "--dry-run", status=4)
    db.sql("update t set v = 2; alter table t add primary key (id)")
    db.expect_synced("t")


def test_a_table_whose_columns_differ_only_in_case_is_left_out(w, db):
    db.sql('create table t (id int primary key); create table mixed (id int primary key, "V" text, v text)')
    assert "mixed is left out, as two of its columns differ only in letter case" in db.init()


def test_detach_leaves_nothing_and_a_second_store_needs_a_slot_of_its_own(w, db):
    db.small()
    name = f"dwctl_{db.name}"
    (w.folder / "second").mkdir()
    second = Warehouse(w.dwctl, w.folder / "second")
    second.env = w.env
    definition = w.definition()
    second.define(definition)
    assert "which this store did not make" in second.messages("sync", status=2)
    second.run("sync", "--detach", db.name)
    definition["upstreams"][db.name]["slot"] = "second"
    second.apply(definition)
    second.run("sync")
    second.run("sync", "--detach", db.name)
    assert made(db) == [name, name]

    w.apply(definition | {"upstreams": {}}, status=2)
    w.run("sync", "--detach", db.name)
    assert made(db) == []
    db.sql("delete from t where id = 1")
    db.expect_synced("t")


def test_the_lag_grows_while_a_reading_waits_for_an_open_transaction(w, db):
    db.real_clock()
    db.sql("create table t (id int primary key, v text)")
    db.init()
    db.sync()
    with Daemon(w) as daemon, db.session() as session:
        session.sql("begin; insert into t values (1, 'a')")
        w.run("route", "add", "t", "now", "--columns", "id,v")
        until(lambda: (daemon.metric(f'input_lag_seconds{{input="upstream:{db.name}"}}') or 0) >= 2, "a lag")
        session.sql("commit")
        w.wait_for(1, "scan", "live.now")


def test_a_reading_gives_way_to_ddl_and_a_rewritten_table_does_not_read_as_empty(w, db):
    """While the first table is being read, the second is rewritten; and in a second reading, the first."""
    db.sql("""create table a with (autovacuum_enabled = off) as
            select i as id, repeat('x', 200) as v from generate_series(1, 150000) i;
        alter table a add primary key (id);
        create table b (id int primary key, v text); insert into b values (1, 'b')""")
    db.init()
    for table in "ba":
        with db.session() as session:
            session.sql("select 1")  # it is connected, and so cannot miss the reading
            sync = w.start("sync", *["--again", "*"] * (table == "a"))
            session.sql(f"""do $$ begin while not exists (select from pg_locks where relation = 'a'::regclass
                and mode = 'AccessShareLock') loop perform pg_sleep(0.001); end loop; end $$;
                set lock_timeout = '1s'; alter table {table} alter v type text using upper(v)""")
        assert sync.wait(120) == 0
        assert w.rows("sync", "--again", "*", "--dry-run") == []


def test_the_daemon_frees_the_log_and_holds_up_no_commit_and_no_shutdown(w, kind):
    with Server(kind, clock=False) as server, Database(w, server) as db:
        db.sql("create table t (id int primary key, v text)")
        db.init()
        with Daemon(w) as daemon:
            # A slot that was made after the heap would be past it without having moved.
            until(lambda: db.sql("select 1 from pg_stat_replication where state = 'streaming'"), "the stream")
            (end,), = db.sql("create table heap as select generate_series(1, 50000) as v; select pg_current_wal_lsn()")
            moved = f"select 1 from pg_replication_slots where confirmed_flush_lsn >= '{end}'"
            until(lambda: db.sql(moved), "the slot")
            until(lambda: daemon.metric(f'input_held_bytes{{input="upstream:{db.name}"}}') is not None, "the metric")
            assert db.sql("select flush_lsn is null from pg_stat_replication") == [["t"]]  # no synchronous standby
            db.sql("insert into heap values (1)")
            server.stop()
            daemon.unhealthy(db.name)


def test_mysql_and_postgresql_at_once_and_one_of_them_down(w, db):
    table = "create table %s (id int primary key, v varchar(20))"
    with Database(w, shared_server("mariadb")) as other:
        for each, name in ((db, "t"), (other, "u")):
            each.real_clock()
            each.sql(table % name)
        db.init()
        with db.editing() as definition:
            definition["upstreams"]["other"] = {"url": other.url}
            definition["sources"]["ods_u"] = definition["sources"]["ods_t"] | {"from": f"{other.name}.u"}
        with Daemon(w) as daemon:
            for key, (down, up, name) in enumerate(((db, other, "u"), (other, db, "t"))):
                daemon.healthy()
                down.server.stop()
                daemon.unhealthy("upstream:")
                up.sql(f"insert into {name} values ({key}, 'meanwhile')")
                until(lambda: up.events(name) == [(key, "meanwhile")], "the other's change")
                down.server.start()
