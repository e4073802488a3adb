"""An upstream as an input of the daemon."""

import subprocess

import pytest

from support.daemon import Daemon, until
from support.database import PASSWORD
from support.server import free_port


@pytest.fixture
def shop(w, db):
    db.real_clock()
    db.sql("create table t (id int primary key, v varchar(20)); insert into t values (1, 'a')")
    db.init()
    return db


def arrives(db, key):
    until(db.events, "the snapshot")  # so that the key comes by the stream
    db.sql(f"insert into t values ({key}, 'log')")
    until(lambda: (key, "log") in db.events(), f"the key {key}")


def test_it_streams_reports_and_outlives_a_restart(w, shop):
    with Daemon(w) as daemon:
        arrives(shop, 2)
        name = f"upstream:{shop.name}"
        until(lambda: daemon.metric(f'input_lag_seconds{{input="{name}"}}') == 0, "no lag")
        until(lambda: daemon.counted("stored") == 2, "the count")
        status = w.rows("status")[-1]
        assert status["position"] and status["lag_seconds"] < 30 and status["trouble"] is None
        assert name in daemon.request("/v1/inputs").text
        shop.server.stop()
        daemon.unhealthy(name)
        shop.server.start()
        arrives(shop, 3)
        daemon.healthy()
    assert shop.sync()["stored"] == 0 and len(shop.events()) == 3


def test_a_new_route_fills_itself_and_a_sync_takes_its_turn(w, shop):
    with Daemon(w):
        arrives(shop, 2)
        w.run("route", "add", "t", "now", "--columns", "id,v")
        w.wait_for(2, "scan", "live.now")
        w.run("sync", "--again", "t", "--dry-run")
        arrives(shop, 3)
    assert len(shop.events()) == 3


@pytest.mark.servers("m*")
def test_one_upstream_that_is_down_holds_up_no_other(w, shop):
    with shop.editing() as definition:
        definition["upstreams"]["down"] = {"url": f"mysql://nobody@127.0.0.1:{free_port()}/gone"}
    with Daemon(w) as daemon:
        daemon.unhealthy("upstream:down")
        arrives(shop, 2)
        with shop.editing() as definition:
            del definition["upstreams"]["down"]
        daemon.healthy()


@pytest.mark.servers("m*")
def test_ddl_is_read_at_once_and_cascades_now_and_then(w, shop):
    shop.sql("""create table child (id int primary key, v int, foreign key (v) references t (id) on delete cascade);
        insert into t values (7, 'x'), (8, 'y'); insert into child values (1, 7), (2, 8)""")
    with shop.editing() as definition:
        definition["sources"]["ods_child"] = definition["sources"]["ods_t"] | {"from": "child"}
    with Daemon(w):
        w.wait_for(2, "scan", "ods_child")
        shop.sql("alter table t add grade int default 7")
        until(lambda: any(row.get("grade") for row in w.rows("scan", "ods_t")), "the new column")
        shop.sql("delete from t where id = 7")
        if shop.kind != "my96":  # which logs cascades
            w.wait_for(3, "scan", "ods_child")
            shop.sql("delete from t where id = 8; insert into t values (9, 'z', 1)")
            until(lambda: (9, "z") in shop.events(), "the key 9")
            assert len(shop.events("child")) == 3
    shop.sync()
    assert (1, None) in shop.events("child") and (shop.kind == "my96" or (2, None) in shop.events("child"))


@pytest.mark.servers("m*")
def test_a_long_write_of_the_store_does_not_cost_the_connection(w, shop):
    shop.set(net_write_timeout=1, max_allowed_packet=64 << 20)
    shop.sql("alter table t modify v longtext")
    with Daemon(w) as daemon:
        arrives(shop, 2)
        with daemon.paused():  # to the server, that is how waiting for a load looks
            shop.sql("insert into t select id + 10, repeat('x', 8000000) from t; do sleep(3)")
        until(lambda: daemon.counted("stored") == 4, "the rows")
        assert "upstream:" not in daemon.log()


def test_a_hook_does_not_get_the_password(w, db):
    db.sql("create table t (id int primary key); insert into t values (1)")
    db.init()
    with db.editing() as definition:
        definition["upstreams"][db.name]["password_env"] = "SHOP_SECRET"
    w.env["SHOP_SECRET"] = PASSWORD
    db.sync()
    db.real_clock()
    seen = w.folder / "environment"
    with Daemon(w, "--on-load", f"env > '{seen}.part' && mv '{seen}.part' '{seen}'") as daemon:
        until(seen.exists, "the hook")
        shown = daemon.log() + daemon.request("/").text + daemon.request("/v1/inputs").text
        shown += subprocess.check_output(["ps", "-o", "args", "-g", str(daemon.process.pid)], text=True)
    assert "DW_JOB" in seen.read_text() and PASSWORD not in seen.read_text() + shown


def test_detach_is_refused_beside_the_daemon(w, shop):
    with Daemon(w):
        arrives(shop, 2)
        assert "stop that first" in w.messages("sync", "--detach", shop.name, status=2)
        arrives(shop, 3)


@pytest.mark.servers("mariadb", "my8*", "my9*")
def test_the_first_change_after_ddl_has_its_new_column(w, shop):
    shop.set(binlog_row_metadata="FULL")
    with Daemon(w):
        arrives(shop, 2)
        shop.sql("alter table t add z int; insert into t (id, z) values (77, 5)")
        until(lambda: any(row["id"] == 77 for row in w.rows("scan", "ods_t")), "the row")
    assert [row["z"] for row in w.rows("scan", "ods_t") if row["id"] == 77] == [5]
