"""A database on a throw-away server, and the store that follows it."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count

from .harness import COUNTS, at
from .oracle import ZONE, expect_same, select_mysql, select_postgres
from .server import Session

PASSWORD = "Zq7 p@ss:w/rd#x"  # would not survive being pasted into a URL or a libpq string
numbers = count(1)


class Database:
    """A new database on a server, an account that may only read it, and the store `w` that is to follow it.

    It starts with an empty log, at 08:00 on day 1 by the server's clock.
    """

    def __init__(self, w, server, options=""):
        self.w, self.server, self.options = w, server, options
        self.kind, self.postgres = self.server.kind, self.server.postgres
        self.name = f"shop{next(numbers)}"
        self.user, self.undo = f"{self.name}_reader", []
        self.account = f"'{self.user}'@'%'"
        w.env = {k: v for k, v in w.env.items() if not k.startswith(("PG", "MYSQL_"))} | {"DW_PASSWORD": PASSWORD}

    @property
    def url(self):
        return f"{'postgresql' if self.postgres else 'mysql'}://{self.user}@127.0.0.1:{self.server.port}/{self.name}"

    def __enter__(self):
        if (self.server.folder / "clock").exists():
            self.clock(1, 8)
        if self.postgres:
            self.server.sql(f"""create database {self.name} {self.options};
                create role {self.user} login replication password '{PASSWORD}' in role postgres""")  # to publish
            self.sql(f"""alter default privileges grant select on tables to {self.user};
                alter default privileges grant usage on schemas to {self.user}""")
        else:
            self.server.sql(self.creation())
            self.reset_log()
        return self

    def creation(self):
        """The statements that make the database and its account on MySQL or MariaDB."""
        return f"""create database {self.name} {self.options or 'character set utf8mb4'};
            create user {self.account} identified by '{PASSWORD}';
            grant select{'' if self.kind == 'mariadb' else ', lock tables'} on {self.name}.* to {self.account};
            grant replication slave, replication client on *.* to {self.account}"""

    def reset_log(self):
        """MariaDB waits for InnoDB's next flush, which does not come by itself once the clock has been set back.
        DDL makes one."""
        old = self.kind in ("mariadb", "my57", "my80")
        with ThreadPoolExecutor() as pool:
            reset = pool.submit(self.sql, "reset master" if old else "reset binary logs and gtids")
            while wait([reset], timeout=1).not_done:
                self.sql("set sql_log_bin = 0; create table tick (v int); drop table tick")
            reset.result()

    def __exit__(self, *error):
        try:
            if self.postgres:
                self.drop_slots()
                self.server.sql(f"drop database {self.name} with (force)")
            else:
                last = ["set lock_wait_timeout = 10", f"drop database {self.name}"]
                self.server.sql("; ".join([*reversed(self.undo), *last]))
        except AssertionError:  # the test left the server stopped or blocked: the next one gets another
            self.server.close()

    def sql(self, text):
        return self.server.sql(text, self.name)

    def session(self):
        return Session(self)

    def set(self, **settings):
        """Changes global settings of MySQL until the test ends."""
        for name, value in settings.items():
            (old,), = self.sql(f"select @@global.{name}; set global {name} = {value}")
            self.undo.append(f"set global {name} = {old}")

    def without_gtids(self):
        """With them, as in MySQL 9 by default, one transaction may not write to both InnoDB and MyISAM."""
        if self.kind == "my96":
            self.set(gtid_mode="ON_PERMISSIVE")
            self.set(gtid_mode="OFF_PERMISSIVE", enforce_gtid_consistency="OFF")

    def clock(self, n, hour=12):
        """Sets the server's clock to an hour of day n in the warehouse's zone."""
        self.server.set_clock(at(n, round(hour * 3600)))

    def real_clock(self):
        """For tests with the daemon, which would otherwise load every day since 2020."""
        self.server.set_clock(None)

    def today(self):
        return datetime.fromtimestamp(time.time() + self.server.offset, ZONE).date().isoformat()

    def purge(self):
        """Removes every binlog but a new one."""
        newest = self.sql("flush binary logs; show binary logs")[-1][0]
        self.set(innodb_flush_log_at_trx_commit=1)
        for _ in range(30):  # a log is kept while it has a reader, and MariaDB's until a later commit has been synced
            with suppress(AssertionError):
                if len(self.sql(f"""set sql_log_bin = 0; create table tick as select 1 as v; drop table tick;
                        do sleep(0.2); purge binary logs to '{newest}'; show binary logs""")) == 1:
                    return
        raise AssertionError("the server would not purge its logs")

    def drop_slots(self):
        mine = f"from pg_replication_slots where database = '{self.name}'"
        self.sql(f"select pg_terminate_backend(active_pid, 10000) {mine};"
                 f"select pg_drop_replication_slot(slot_name) {mine}")

    def state(self, *tables):
        """The server's rows, by table."""
        return {table: (select_postgres if self.postgres else select_mysql)(self, table) for table in tables}

    # The store's side.

    def init(self, *more, url=None, status=0):
        """`dwctl init --upstream`. Returns standard error."""
        return self.w.messages("init", "--upstream", url or self.url, "--timezone", ZONE.key, *more, status=status)

    def types(self, table):
        columns = self.w.definition()["sources"][f"ods_{table}"]["columns"]
        return {name: (c if isinstance(c, str) else c["type"]).replace(" ", "") for name, c in columns.items()}

    @contextmanager
    def editing(self):
        """Yields the definition, and applies it afterwards."""
        definition = self.w.definition()
        yield definition
        self.w.apply(definition)

    def sync(self, *more):
        """Returns the report's counts, summed over its rows."""
        report = self.w.rows("sync", *more)
        return {name: sum(row.get(name) or 0 for row in report) for name in COUNTS}

    def load(self):
        self.w.run("load", "--date", self.today())

    def held(self, table, when):
        """The store's rows as of a day, without the columns that a zipper adds."""
        rows = self.w.rows("scan", "dim_" + table.replace(".", "_"), "--as-of", when)
        added = ("start_date", "end_date", "dt")
        return [{name: value for name, value in row.items() if name not in added} for row in rows]

    def expect_day(self, when, state):
        """The store as of a day equals what `state` returned."""
        for table, rows in state.items():
            expect_same(self.held(table, when), rows, f"{table} as of {when}")

    def expect_synced(self, *tables, flags=()):
        """After a sync and a load, the store equals the server. Returns that state."""
        self.sync(*flags)
        self.load()
        state = self.state(*tables)
        self.expect_day(self.today(), state)
        return state

    def expect_stop(self, *words):
        """`sync` stops with exit status 4 and the words, each time that it is tried, and `status --check` agrees."""
        said = [self.w.messages("sync", status=4) for _ in range(2)]
        done = self.w.run("status", "--check", status=1)
        for text in (*said, (done.stdout + done.stderr).decode()):
            assert all(word in text for word in words), text

    def small(self, more=""):
        """Creates the table t with the keys 1 to 3, and syncs it on day 1, whose state it returns. Then it is day 2."""
        self.sql(f"""create table t (id int primary key, v varchar(20));
            insert into t values (1, 'a'), (2, 'b'), (3, 'c'); {more}""")
        self.init()
        state = self.expect_synced("t")
        self.clock(2)
        return state

    def events(self, table="t"):
        """Every stored event of such a table, as (id, v), with None for the v of a delete."""
        rows = self.w.rows("scan", f"ods_{table}")
        return sorted(((row["id"], None if row["_op"] == "delete" else row["v"]) for row in rows), key=repr)
