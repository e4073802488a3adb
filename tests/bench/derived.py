#!/usr/bin/env python3
"""What SQL tables and `table(time)` cost, over a year of orders by users of whom 1% change each day.

A day's load is `dwctl merge` of a `dt = :day` total alone, once its orders are loaded. It is timed by turns in a young
store, on days 10 to 20, and in an old one, on the last eleven days. Mending is a whole `dwctl load` of the old store,
the orders included, after one late order of an early day. The joins take every order to its user.
Each time is a whole process, and the median. Exits 1 if a total is wrong, or a ratio is over its limit.
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

import common

YOUNG, TURNS, JOIN_ROUNDS = 10, 11, 3
TOTAL = "select province_id, count(*) as orders, sum(amount) as amount from orders where dt = :day group by 1"
JOIN = "select u.level, count(*), sum(o.amount) from orders o join users({}) u on u.id = o.user_id group by 1"
DEFINITION = {
    "timezone": "Asia/Shanghai",
    "sources": {
        "ods_users": {"from": "user", "key": ["id"], "columns": {"id": "int", "name": "text", "level": "int"}},
        "ods_orders": {"from": "order", "key": ["id"], "columns": {
            "id": "int", "user_id": "int", "province_id": "int", "amount": "decimal(16,2)", "made": "timestamp"}}},
    "tables": {
        "users": {"kind": "zipper", "source": "ods_users"},
        "orders": {"kind": "snapshot", "source": "ods_orders", "complete_on": ["made"]},
        "total": {"kind": "sql", "key": ["province_id"], "sql": TOTAL,
                  "columns": {"province_id": "int", "orders": "int", "amount": "decimal(18,2)"}}}}


def output(args, *words, store="old"):
    return subprocess.run(common.dwctl(args, *words, store=store), check=True, stdout=subprocess.PIPE, text=True).stdout


def inputs(args, days):
    """Every user on day 0, and the changes and orders of days 1 to `days`."""
    data, orders, changes = common.Data(args), args.facts // args.days + 1, args.users // 100

    def events(table, kind, row, per_day):
        return data.file(f"derived-{table}-{days}-{per_day}.jsonl", f"""
            select 'shop' as "database", '{table}' as "table", '{kind}' as type,
                {common.FIRST_MIDNIGHT + 86400} + i * 86400 // {per_day} as ts, {row} as data
            from range({days * per_day}) t(i)""")

    return [
        data.file("derived-users.jsonl", f"""
            select 'shop' as "database", 'user' as "table", 'insert' as type, {common.FIRST_MIDNIGHT} as ts,
                {{id: i, name: md5(i::text), level: 0}} as data from range({args.users}) t(i)"""),
        events("user", "update", f"{{id: hash(i) % {args.users}, level: i % 7}}", changes),
        events("order", "insert", f"""{{id: i, user_id: hash(-i) % {args.users}, province_id: i % 34,
            amount: (i % 9973) || '.25', made: make_timestamp((ts + 8 * 3600) * 1000000::bigint)::text}}""", orders)]


def make_store(args, store, days):
    output(args, "init", "--definition", "definition.json", store=store)
    output(args, "ingest", *inputs(args, days), store=store)
    output(args, "load", "--date", common.day(days - TURNS), store=store)


def load_total(args, store, n):
    for table in ("users", "orders"):
        output(args, "merge", table, "--date", common.day(n), store=store)
    return common.timed(common.dwctl(args, "merge", "total", "--date", common.day(n), store=store))


def mend(args, n, through):
    Path("late.jsonl").write_text(json.dumps({
        "database": "shop", "table": "order", "type": "insert", "ts": common.FIRST_MIDNIGHT + n * 86400 + 43200,
        "data": {"id": -n, "user_id": 1, "province_id": 1, "amount": "1.00", "made": f"{common.day(n)} 12:00:00"}}))
    output(args, "ingest", "late.jsonl")
    return common.timed(common.dwctl(args, "load", "--date", common.day(through), store="old"))


def join(args, argument):
    return common.timed(common.dwctl(args, "query", JOIN.format(argument), store="old"))


def medians(rounds):
    return [statistics.median(times) for times in zip(*rounds)]


def main():
    parser = common.parser(__doc__, users=100_000)
    parser.add_argument("--facts", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=365)
    args = parser.parse_args()
    with common.scratch(args):
        Path("definition.json").write_text(json.dumps(DEFINITION))
        make_store(args, "young", YOUNG + TURNS - 1)
        make_store(args, "old", args.days)
        young, old, mending = medians(
            (load_total(args, "young", YOUNG + turn), load_total(args, "old", last), mend(args, 1 + turn, last))
            for turn, last in enumerate(range(args.days - TURNS + 1, args.days + 1)))
        by_day, by_time = medians((join(args, "date(o.made)"), join(args, "o.made")) for _ in range(JOIN_ROUNDS))
        sums = [output(args, "query", sql) for sql in ("select sum(orders) as n, sum(amount) as m from total",
                                                       "select count(*) as n, sum(amount) as m from orders")]
    if sums[0] != sums[1]:
        sys.exit(f"the total is wrong: {sums}")

    print(f"{json.loads(sums[0])['n']:,} orders over {args.days} days, {args.users:,} users")
    print(f"{'':52}{'seconds':>9}{'against':>9}{'ratio':>7}{'limit':>7}")
    lines = [("a day's load in the old store, against the young", old, young, 1.5),
             ("mending, against a day's load", mending, old, 3),
             ("the join by time, against that by day", by_time, by_day, 2)]
    for name, seconds, against, limit in lines:
        print(f"{name:52}{seconds:9.4f}{against:9.4f}{seconds / against:7.2f}{limit:7}")
    sys.exit(any(seconds > against * limit for _, seconds, against, limit in lines))


if __name__ == "__main__":
    main()
