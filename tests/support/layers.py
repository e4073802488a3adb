"""A small random shop for views and SQL tables: its events, and chains of statements over them."""

from decimal import Decimal

from .harness import OPEN, at, event
from .workload import wall_clock

MONEY = "decimal(18,2)"
SOURCES = {
    "ods_user": {"from": "user", "key": ["id"], "deletes": "apply",
                 "columns": {"id": "int", "level": "int", "seen": "int", "joined": "date"}},
    "ods_order": {"from": "order", "key": ["id"], "deletes": "apply",
                  "columns": {"id": "int", "user_id": "int", "amount": MONEY, "made": "timestamp",
                              "paid": "timestamp"}}}


def view(sql):
    return {"kind": "view", "sql": sql}


def stored(sql, key="id", **columns):
    return {"kind": "sql", "key": key.split(), "columns": columns or {"id": "int", "n": "int"}, "sql": sql}


def folded_tables(chance):
    user = chance.choice([{}, {"track": ["level"]}, {"starts_on": "joined"}])
    lookups = [{"table": "users", "on": ["user_id"], "columns": {"user_level": "level"}}]
    return {"users": {"kind": "zipper", "source": "ods_user"} | user,
            "orders": {"kind": "snapshot", "source": "ods_order", "complete_on": ["paid"], "lookups": lookups}}


def trade(chance, days):
    """(day, table, key, line) in order, far enough apart that arriving late changes no event's time.

    Orders are paid again, on any day, and deleted, so rows leave dated partitions too. Day 4 is quiet.
    """
    changes = []
    for n in (n for n in range(1, days + 1) if n != 4):
        for time in sorted(chance.sample(range(at(n, 1000), at(n + 1, 0), 1000), chance.randint(1, 14))):
            table, key = chance.choice([("user", chance.randint(1, 5)), ("order", chance.randint(1, 12))])
            other_time = wall_clock(time + 86400 * chance.choice([0, 0, 0, -1, -2, 1]))
            data = chance.choice([{"level": chance.randint(1, 3)}, {"seen": time % 97, "joined": other_time[:10]}, {}]
                                 if table == "user" else
                                 [{"user_id": chance.randint(1, 6), "made": wall_clock(time),
                                   "amount": Decimal(chance.randrange(10000)).scaleb(-2)}, {"paid": other_time}, {}])
            data = data or chance.choice([{}, {"level": 4} if table == "user" else {"paid": wall_clock(time)}])
            changes.append((n, table, key, event("update" if data else "delete", time, {"id": key} | data, table)))
    return changes


# Each gives the columns `id` and `n`, and reads the folded tables or the sources in a way of its own.
READS = [
    "select id, count(*) as n from ods_order where dt = :day group by 1",
    "select id, count(*) as n from ods_user where dt between date(:day, '-2 days') and :day group by 1",
    "select 1 as id, count(*) as n from ods_user where id = 2",
    "select id, amount * 100 + coalesce(user_level, 0) as n from orders where dt = :day",
    "select id, user_id as n from orders where dt in (date(:day, '-1 day'), date(:day, '+1 day'))",
    f"select id, user_level as n from orders where dt = '{OPEN}'",
    "select id, user_id as n from orders(date(:day, '-2 days')) where id < 7",
    "select id, length(dt || paid) as n from orders where id in (1, 2, 3)",
    "select id, level * 100 + coalesce(seen, 0) as n from users(:day)",
    "select id, level * 100 + coalesce(seen, 0) as n from users(date(:day, '-2 days'))",
    "select id, seen as n from users where dt = date(:day, '-1 day')",
    "select id, sum(unixepoch(start_date) / 86400 + (end_date < '9')) as n from users group by 1",
    """select o.id, u.level as n from orders o join users u on u.id = o.user_id
       and date(o.made) between u.start_date and u.end_date where o.dt = :day""",
    """select e.id, sum(u.level) as n from ods_order e join users(e._time) u on u.id = e.user_id
       where e.dt = :day group by 1""",
    "select id, level as n from users(datetime(:day, '-12 hours'))",
    "select id, user_level as n from orders(:day || ' 12:00:00')",
    "select u.id, count(*) as n from users(:day) u cross join orders o on o.user_id = u.id group by 1",
]

# These read {a} and {b}, whose rows of the day are {a_today}, and the table {self}.
CHAINS = [
    "select id, n % 3 as n from {a_today}",
    "select a.id, a.n + b.n as n from {a_today} a join {b_today} b using (id)",
    "select 1 as id, count(*) as n from {a}",
    "select id, sum(n) as n from (select id, n from {a_today} union all select id, n from {self}(:day)) group by 1",
    """select 0 as id, count(*) + coalesce((select n from {self} where dt = date(:day, '-2 days')), 0) as n
       from {a_today}""",
]


def random_table(chance, name, kind, earlier):
    """A view or a SQL table that reads what is folded, or two of the `earlier` ones."""
    chains = [sql for sql in CHAINS if kind == "sql" or "{self}" not in sql]
    sql = chance.choice(chains if earlier and chance.random() < 0.5 else READS)
    if sql in chains:
        names = {"self": name}
        for letter in "ab":
            other = names[letter] = chance.choice(list(earlier))
            where = " where dt = :day" if earlier[other]["kind"] == "sql" else ""
            names[f"{letter}_today"] = f"(select id, n from {other}{where})"
        sql = sql.format(**names)
    return stored(sql, id="int", n="decimal(20,0)") if kind == "sql" else view(sql)
