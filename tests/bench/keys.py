#!/usr/bin/env python3
"""What a day of new facts costs when keys are random UUIDs, against integers that count up.

A snapshot of facts looks up a zipper of users, with a tenth as many rows. Each day brings 1% new facts, of users drawn
at random, and 1% new users. Nine in ten facts are complete at once, and the others a day later.

The figures are means over the days after the second, each with its ingest. `written` is what dwctl hands to the system.
`dirtied` is what the system books for that, which is more where its cache holds a file in pieces larger than a page.
"""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

import common
from common import day

KEYS = {"integers": ("int", "i"), "UUIDs": ("text", "md5(kind || i)::uuid::text")}


def definition(key):
    return {
        "timezone": "Asia/Shanghai",
        "sources": {
            "ods_users": {"from": "users", "key": ["id"], "columns": {"id": key, "city": "text"}},
            "ods_facts": {"from": "facts", "key": ["id"],
                          "columns": {"id": key, "user_id": key, "amount": "int", "paid": "date"}}},
        "tables": {
            "users": {"kind": "zipper", "source": "ods_users"},
            "facts": {"kind": "snapshot", "source": "ods_facts", "complete_on": ["paid"],
                      "lookups": [{"table": "users", "on": ["user_id"], "columns": ["city"]}]}}}


def write_day(key, facts, n):
    """Day n's events, as users.jsonl and facts.jsonl."""
    def through(m):
        return facts + m * (facts // 100) if m >= 0 else 0

    def lines(table, rows):
        return f"""copy (select 'shop' as "database", '{table}' as "table", type, {common.FIRST_MIDNIGHT + n * 86400}
            as ts, data from ({rows})) to '{table}.jsonl' (format json);"""

    def fact(paid):
        return f"{{id: k('f', i), user_id: k('u', hash(i) % (i // 10 + 1)), amount: i % 997, paid: {paid}}} as data"

    today = f"'{day(n)}'"
    users = f"""select 'insert' as type, {{id: k('u', i), city: 'city ' || i % 300}} as data
        from range({through(n - 1) // 10}, {through(n) // 10}) t(i)"""
    changes = f"""select 'insert' as type, {fact(f"if(i % 10 > 0 or {n} = 0, {today}, null)")}
        from range({through(n - 1)}, {through(n)}) t(i)
        union all select 'update', {fact(today)}
        from range({through(n - 2)}, {through(n - 1)}) t(i) where i % 10 = 0 and {n} > 1"""
    sql = f"create macro k(kind, i) as {key}; {lines('users', users)} {lines('facts', changes)}"
    subprocess.run(common.duckdb(sql), check=True)


def cost(*commands):
    """The seconds that the commands take, and the megabytes that they write and dirty."""
    def counts():
        # A process's counts include those of the children that it has waited for.
        io = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
        return time.perf_counter(), int(io["wchar"]) / 1e6, int(io["write_bytes"]) / 1e6

    os.sync()
    before = counts()
    for command in commands:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return [after - first for first, after in zip(before, counts())]


def run(args, name):
    key_type, key = KEYS[name]
    Path("definition.json").write_text(json.dumps(definition(key_type)))
    cost(common.dwctl(args, "init", "--definition", "definition.json", store=name))
    days = []
    for n in range(args.days + 1):
        write_day(key, args.facts, n)
        days.append(cost(common.dwctl(args, "ingest", "users.jsonl", "facts.jsonl", store=name),
                         common.dwctl(args, "load", "--date", day(n), store=name)))
    cost(common.dwctl(args, "verify", store=name))
    return [*map(statistics.mean, zip(*days[3:])), max(written for _, written, _ in days[3:])]


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--facts", type=int, default=500_000)
    parser.add_argument("--days", type=int, default=30)
    args = parser.parse_args()
    if args.facts < 1000 or args.facts % 1000 or args.days < 3:
        parser.error("it takes whole thousands of facts, and at least 3 days")
    with common.scratch(args):
        rows = {name: run(args, name) for name in KEYS}
    rows["ratio"] = [ours / theirs for ours, theirs in zip(rows["UUIDs"], rows["integers"])]
    print(f"{'':10}{'seconds':>10}{'written MB':>12}{'dirtied MB':>12}{'most written':>14}")
    for name, (seconds, written, dirtied, most) in rows.items():
        print(f"{name:10}{seconds:10.3f}{written:12.2f}{dirtied:12.2f}{most:14.2f}")


if __name__ == "__main__":
    main()
