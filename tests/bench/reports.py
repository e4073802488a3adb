#!/usr/bin/env python3
"""Everyday reports over users and as many refunds: `dwctl query` beside SQLite and DuckDB on their own copies.

Each time is a whole process, the median of --rounds, with every file in the page cache. SQLite has the tables' primary
keys, is analysed, and maps its file into memory. Exits 1 if the answers differ.
"""

import csv
import statistics
import sys
from decimal import Decimal, InvalidOperation

import common

DAYS = 7
KEYS = {"dim_user_info": "id, start_date", "dwd_refund_payment": "id"}
REPORTS = {
    "users of a past day": """
        select count(*) from dim_user_info where '2020-06-17' between start_date and end_date""",
    "versions by level": "select user_level, gender, count(*) from dim_user_info group by 1, 2",
    "refunds by level on their day": """
        select u.user_level, sum(r.refund_amount) from dwd_refund_payment r join dim_user_info u
        on u.id = r.user_id and substr(r.create_time, 1, 10) between u.start_date and u.end_date group by 1""",
    "users with the most refunds": """
        select user_id, count(*) as n from dwd_refund_payment group by 1 order by n desc, user_id limit 20""",
    "each province's largest refund": """
        select province_id, id from (select province_id, id, rank() over (
            partition by province_id order by refund_amount desc) as place from dwd_refund_payment) where place = 1""",
    "distinct users a day": """
        select substr(create_time, 1, 10), count(distinct user_id) from dwd_refund_payment group by 1""",
}


def refunds(data):
    """Orders of random users, each with a refund on a random day. Amounts are halves, which doubles add exactly."""
    when = f"{common.FIRST_MIDNIGHT} + (hash(-i) % {(DAYS + 1) * 86400})::int"
    head = f"""select 'gmall' as "database", 'insert' as type, {when} as ts"""
    local = "make_timestamp((ts + 8 * 3600) * 1000000::bigint)::text"
    rows = f"from range(1, {data.users + 1}) t(i)"
    return [
        data.file("orders.jsonl", f"""{head}, 'order_info' as "table",
            {{id: i, user_id: 1 + hash(i) % {data.users}, province_id: i % 34}} as data {rows}"""),
        data.file("refunds.jsonl", f"""{head}, 'refund_payment' as "table",
            {{id: i, order_id: i, total_amount: (i % 9973) || '.50', create_time: {local},
              callback_time: if(i % 4 > 0, {local}, null)}} as data {rows}""")]


def make_store(args):
    data = common.Data(args)
    changes = (data.changes(n) for n in range(1, DAYS + 1))
    common.measure(common.dwctl(args, "init", "--preset", "gmall"),
                   common.dwctl(args, "ingest", data.bootstrap(), *changes, *refunds(data)),
                   common.dwctl(args, "load", "--date", common.day(DAYS)))


def copy_table(args, table):
    common.measure(common.dwctl(args, "scan", table, "--format", "csv"), out="rows.csv")
    with open("rows.csv") as rows:
        names = next(csv.reader(rows))
    types = {"id": "integer", "amount": "double"}
    columns = ", ".join(f"{name} {types.get(name.split('_')[-1], 'text')}" for name in names)
    common.measure(
        ["sqlite3", "-bail", "lite.db", "pragma journal_mode = off; pragma cache_size = -1000000",
         f"create table {table}({columns}, primary key({KEYS[table]})) {'without rowid' if ',' in KEYS[table] else ''}",
         f".import --csv --skip 1 rows.csv {table}", "analyze"],
        common.duckdb(f"create table {table}({columns}); copy {table} from 'rows.csv' (header)", db="duck.db"))


def value(cell):
    try:
        return Decimal(cell)
    except InvalidOperation:
        return cell


def answer(name, headers=0):
    with open(name) as file:
        return sorted([value(cell) for cell in row] for row in list(csv.reader(file))[headers:])


def compare(args, sql):
    """The seconds of dwctl, SQLite and DuckDB."""
    commands = {
        "ours.csv": common.dwctl(args, "query", sql, "--format", "csv"),
        "lite.csv": ["sqlite3", "-bail", "-csv", "-readonly", "lite.db", ".output /dev/null",
                     "pragma cache_size = -1000000; pragma mmap_size = 8000000000", ".output", sql],
        "duck.csv": common.duckdb(sql, "-readonly", db="duck.db")}
    rounds = [[common.timed(command, out=out) for out, command in commands.items()] for _ in range(args.rounds + 1)]
    if not answer("ours.csv", headers=1) == answer("lite.csv") == answer("duck.csv") != []:
        sys.exit(f"the answers differ: {sql}")
    return [statistics.median(times) for times in zip(*rounds[1:])]


def main():
    parser = common.parser(__doc__, users=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with common.scratch(args):
        make_store(args)
        for table in KEYS:
            copy_table(args, table)
        print(f"{'seconds':32}{'dwctl':>8}{'SQLite':>8}{'DuckDB':>8}{'SQLite / dwctl':>16}{'DuckDB / dwctl':>16}")
        for name, sql in REPORTS.items():
            ours, lite, duck = compare(args, sql)
            print(f"{name:32}{ours:8.3f}{lite:8.3f}{duck:8.3f}{lite / ours:16.2f}{duck / ours:16.2f}")


if __name__ == "__main__":
    main()
