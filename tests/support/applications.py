"""Seeded applications that write to a Database on any kind of server."""

import random
import threading
from contextlib import contextmanager, nullcontext
from itertools import count

from .harness import day


def values(rows):
    """Rows as they stand after VALUES."""
    return ", ".join("(" + ", ".join("null" if value is None else repr(value) for value in row) + ")" for row in rows)


class Shop:
    """Seeded business on three tables, one of them with a key of two columns."""

    TABLES = ("users", "orders", "items")

    def __init__(self, db, seed):
        self.db, self.chance, self.ids = db, random.Random(seed), count(1)
        self.users, self.orders = [], []
        moment = "timestamp" if db.postgres else "datetime"
        db.sql(f"""create table users (id bigint primary key, nick varchar(40), level int, seen {moment});
            create table orders (id bigint primary key, user_id bigint, amount decimal(12,2), state varchar(8));
            create table items (order_id bigint, line int, sku varchar(12), quantity int, primary key (order_id, line));
            {"; ".join(self.sign_up() for _ in range(60))}; {"; ".join(self.buy() for _ in range(30))}""")

    def sign_up(self):
        self.users.append(next(self.ids))
        return f"insert into users values ({self.users[-1]}, '阿{self.chance.randrange(99)}🙂', 1, now())"

    def buy(self):
        chance, order = self.chance, next(self.ids)
        self.orders.append(order)
        lines = values((order, line, f"sku{chance.randrange(50)}", chance.randint(1, 5))
                       for line in range(chance.randint(1, 3)))
        head = values([(order, chance.choice(self.users), chance.randrange(10**6) / 100, "new")])
        return f"insert into orders values {head}; insert into items values {lines}"

    def step(self):
        """One random change. One of a key that has gone changes nothing."""
        chance = self.chance
        user, order = chance.choice(self.users), chance.choice(self.orders)
        state, back = chance.choice(["new", "paid"]), chance.choice(["", f"; insert into users (id) values ({user})"])
        return chance.choice([
            self.sign_up,
            self.buy,
            lambda: f"update users set level = {chance.randint(1, 3)}, seen = now() where id = {user}",
            lambda: f"update users set nick = {chance.choice(['null', repr(''), repr('Bo')])} where id = {user}",
            lambda: f"update orders set state = '{state}' where id between {order} and {order + 4}",
            lambda: f"update items set quantity = quantity + 1 where order_id = {order}",
            lambda: f"delete from items where order_id = {order}; delete from orders where id = {order}",
            lambda: f"delete from users where id = {user}{back}",
            lambda: f"update users set id = {next(self.ids)} where id = {user}",
        ])()

    def transaction(self):
        return f"begin; {'; '.join(self.step() for _ in range(self.chance.randint(1, 4)))}; commit"

    def live(self, days):
        """Trades through those days, from early until late. Returns each day's closing state."""
        states = {}
        for n in days:
            for hour in (9, 23.5) if n == 1 else (0.01, 9, 23.5):
                self.db.clock(n, hour)
                self.db.sql("; ".join(self.transaction() for _ in range(15)))
            states[day(n)] = self.db.state(*self.TABLES)
        return states


class Bank:
    """Two connections move money between accounts. The sum stays, and each change adds one to its account's `n`."""

    ACCOUNTS = 3000
    TOTALS = """select count(*) as accounts, sum(balance) as total
        from (select balance, max(n) from ods_accounts group by id)"""

    def __init__(self, db, seed):
        self.db, self.chance, self.errors = db, random.Random(seed), []
        db.sql("create table accounts (id int primary key, balance bigint not null, n int not null);"
               f"insert into accounts values {values((i, 100, 0) for i in range(self.ACCOUNTS))}")

    def transfer(self, chance, size):
        """From `size` accounts of the lower half to as many of the upper."""
        half, amount = self.ACCOUNTS // 2, chance.randint(1, 50)
        sides = ((chance.randrange(half - size), -amount), (half + chance.randrange(half - size), amount))
        updates = (f"update accounts set balance = balance + {change}, n = n + 1"
                   f" where id between {first} and {first + size - 1}" for first, change in sides)
        return f"begin; {'; '.join(updates)}; commit"

    @contextmanager
    def busy(self):
        """A few transfers are large, and run alone, since their locks could deadlock with another's.

        The pace drops after a while, so that a slow build is not buried.
        """
        stop, begun, alone = threading.Event(), threading.Event(), threading.Lock()

        def work(leads, chance):
            try:
                with self.db.session() as session:
                    for n in count(1):
                        large = leads and n % 150 == 0
                        with alone if large or not leads else nullcontext():
                            session.sql(self.transfer(chance, 400 if large else 1))
                        begun.set()
                        if stop.wait(0.001 if n < 500 else 0.02 if n < 1500 else 0.2):
                            return
            except (AssertionError, OSError) as error:
                self.errors.append(error)

        threads = [threading.Thread(target=work, args=(leads, random.Random(self.chance.random())), daemon=True)
                   for leads in (True, False)]
        for thread in threads:
            thread.start()
        try:
            assert begun.wait(60), self.errors
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join(60)
        assert self.errors == []

    def expect_balanced(self, whole=True):
        """Unless `whole`, the snapshot may still be unfinished."""
        (totals,) = self.db.w.rows("query", self.TOTALS)
        if whole or totals["accounts"] == self.ACCOUNTS:
            assert totals == {"accounts": self.ACCOUNTS, "total": 100 * self.ACCOUNTS}

    def stored(self):
        """For each account, the `n` of every event."""
        events = {}
        for row in self.db.w.rows("query", "select id, n from ods_accounts order by 1, 2"):
            events.setdefault(row["id"], []).append(row["n"])
        return events

    def changes(self):
        return self.db.w.rows("query", "select count(*) as n from ods_accounts")[0]["n"]

    def expect_each_change_once(self, before=None):
        """No change is stored twice, and none is missing since an account's first event, or since `before`."""
        accounts, events = self.db.expect_synced("accounts")["accounts"], self.stored()
        for account in accounts:
            earlier = sorted(set(before[account["id"]])) if before else events[account["id"]][:1]
            assert events[account["id"]] == earlier + list(range(earlier[-1] + 1, account["n"] + 1)), account
