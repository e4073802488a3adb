"""dwctl follows a busy database while it is killed, its connections are cut and the server restarts.

Several connections run random DML and DDL. After each kill the store must hold whole transactions only. Now and then
the writers pause, and no row may differ from the server's own SELECT. What depends on the kind of server is in MYSQL
and POSTGRESQL.
"""

import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

import pytest

from story import figure, scale
from support.applications import Bank, Shop
from support.database import Database
from support.server import Server

MYSQL = {
    "readers": "select concat('kill ', id) from information_schema.processlist where user = '{user}'",
    "ddl": [
        "alter table shapes modify a varchar(20) after b",
        "alter table shapes modify a varchar(20) after id",
        "alter table shapes modify b varchar(20) character set utf16",
        "alter table shapes modify b varchar(30) character set utf8mb4",
        "alter table shapes add column c{n} int default {n}",
        "truncate table shapes",
        """drop table if exists shadow, old; create table shadow like shapes; insert into shadow select * from shapes
           where id % 5 > 0; rename table shapes to old, shadow to shapes; drop table old""",
        "flush binary logs",
        "set global binlog_row_metadata = 'FULL'",
        "set global binlog_row_metadata = 'MINIMAL'",
    ],
}
POSTGRESQL = {
    "readers": "select 'select pg_terminate_backend(' || pid || ')' from pg_stat_activity where usename = '{user}'",
    "ddl": [
        "alter table shapes alter a type text",
        "alter table shapes alter b type varchar(30) using 'b{n}'",
        "alter table shapes add column c{n} int default {n}",
        "alter table shapes replica identity full",
        "alter table shapes replica identity default",
        "truncate table shapes",
        "vacuum full shapes",
        """begin; create table shadow (like shapes including all); insert into shadow select * from shapes
           where id % 5 > 0; drop table shapes; alter table shadow rename to shapes; commit""",
        "select from pg_switch_wal()",
        "checkpoint",
    ],
}
TABLES = ("accounts", *Shop.TABLES, "shapes", "parents", "children")


class Writers:
    """A statement may fail, by a deadlock or a restart: the server is the judge of what has happened."""

    def __init__(self, db, dialect, seed):
        self.db, self.dialect, self.chance, self.done = db, dialect, random.Random(seed), Counter()
        self.bank, self.shop = Bank(db, seed), Shop(db, seed)
        db.sql("""create table shapes (id int primary key, a varchar(20), b varchar(20));
            create table parents (id int primary key);
            create table children (id int primary key, parent int,
                foreign key (parent) references parents (id) on delete cascade on update cascade)""")

    def transfer(self, chance):
        text = self.bank.transfer(chance, 400 if chance.random() < 0.01 else 1)
        undone = "savepoint p; update accounts set balance = 0 where id = 1; rollback to savepoint p; commit"
        return text.replace("commit", chance.choice(["commit"] * 8 + ["rollback", undone]))

    def trade(self, chance):
        return self.shop.transaction()

    def reshape(self, chance):
        key, other, n = chance.randrange(300), chance.randrange(300), chance.randrange(1000)
        return chance.choice([
            f"delete from shapes where id = {key}; insert into shapes (id, a, b) values ({key}, 'a{n}', 'b{n}é')",
            f"update shapes set a = 'a{n}' where id between {key} and {key + 9}",
            f"delete from children where id = {other}; delete from parents where id = {key};"
            f"insert into parents values ({key}); insert into children values ({other}, {key})",
            f"delete from parents where id = {other}; update parents set id = {other} where id = {key}",
        ])

    def alter(self, chance):
        return chance.choice(self.dialect["ddl"]).format(n=chance.randrange(12))

    def work(self, job, pause, chance, stop):
        while not stop.is_set():
            with suppress(AssertionError, OSError), self.db.session() as session:
                while not stop.wait(chance.uniform(0, 2 * pause)):
                    session.sql(job(chance))
                    self.done["DDL" if job == self.alter else "DML"] += 1

    @contextmanager
    def busy(self):
        stop = threading.Event()
        jobs = ((self.transfer, 0.02), (self.transfer, 0.02), (self.trade, 0.03), (self.reshape, 0.03), (self.alter, 1))
        threads = [threading.Thread(target=self.work, args=(*job, random.Random(self.chance.random()), stop))
                   for job in jobs]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()


def disturb(db, dialect, what):
    if what == "cut":
        for statement, in db.sql(dialect["readers"].format(user=db.user)):
            with suppress(AssertionError):  # it may have ended by itself
                db.sql(statement)
    else:
        (db.server.kill if what == "crash" else db.server.stop)()
        db.server.start()


def run_and_kill(w, db, dialect, rng, faults, what):
    """Counts as a kill only if dwctl was still running."""
    command = "serve" if what or rng.random() < 0.5 else "sync"
    with (w.folder / "log").open("ab") as log:
        process = w.start(command, stderr=log, start_new_session=True)
    with suppress(subprocess.TimeoutExpired):
        process.wait(rng.uniform(0, 1.5 if command == "serve" else 0.3))
    if what:
        disturb(db, dialect, what)
        faults[what] += 1
        time.sleep(rng.uniform(0, 3))
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    status = process.wait()
    faults["kill"] += status == -signal.SIGKILL
    assert status == -signal.SIGKILL or (command, status) == ("sync", 0), (w.folder / "log").read_text()[-2000:]


@pytest.fixture
def db(w, kind):
    """On a server of its own, with the real clock, since it is to crash."""
    with Server(kind, clock=False) as server, Database(w, server) as database:
        yield database


def test_no_row_differs(w, db, rng):
    dialect, faults, compared = POSTGRESQL if db.postgres else MYSQL, Counter(), 0
    if not db.postgres:
        db.set(max_binlog_size=1 << 20, **({} if db.kind == "my57" else {"binlog_row_metadata": "MINIMAL"}))
    writers = Writers(db, dialect, rng.random())
    db.init()
    db.sync()
    first = writers.bank.stored()
    while faults["kill"] < scale(5, 200):
        troubles = ["cut", "cut", "cut", rng.choice(["restart", "crash"]), *[None] * scale(1, 16)]
        with writers.busy():
            for what in rng.sample(troubles, len(troubles)):
                run_and_kill(w, db, dialect, rng, faults, what)
                writers.bank.expect_balanced()
        db.sync()
        assert [row for row in w.rows("scan", "ods_shapes") if row["a"] and row["a"][0] + row["b"][0] != "ab"] == []
        compared += sum(map(len, db.expect_synced(*TABLES).values()))
    writers.bank.expect_each_change_once(first)
    assert writers.done["DML"] > faults["kill"]
    w.run("verify", "--deep")
    figure(f"{db.kind}: {dict(faults)}, beside {dict(writers.done)}; {compared} rows compared, and none differs")
