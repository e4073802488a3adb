#!/usr/bin/python3
"""Ten years of daily ingests, loads and prunes: does an old store cost what a young one does?

A copy is kept from day 9. The last days of the old store and days 10 to 20 of the young one then run in turns, so that
both meet the same machine. Exits 1 if the old one costs over 1.5 times as much, or its file outgrows its history.

With --tables N the store has N sources and N zippers instead, each with a change a day, and is never pruned:
300 make 2.2 million partitions and 10 GB. It exits 1 if the old one costs over twice as much.
"""

import json
import random
import shutil
import statistics
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path

import common

FIRST_DAY = date(2012, 1, 1)
YOUNG_DAYS = range(10, 21)
RETAIN_DAYS = 7
RATIO_MAX = 1.5
MANY_TABLES_RATIO_MAX = 2


def day(n):
    return (FIRST_DAY + timedelta(n - 1)).isoformat()


def lines_of(n, rows):
    noon = ((FIRST_DAY - date(1970, 1, 1)).days + n - 1) * 86400 + 4 * 3600
    return "".join(json.dumps({"database": "gmall", "table": table, "type": "update", "ts": noon, "data": data}) + "\n"
                   for table, data in rows)


def events(n, users):
    """Day 1 has every user. On later days 1% of them change, and a few refunds open and are paid the day after."""
    rng = random.Random(n)
    rows = [("user_info", {"id": key, "login_name": f"u{key}", "nick_name": f"nick {n}", "phone_num": f"138{n:08}"})
            for key in (range(users) if n == 1 else rng.sample(range(users), users // 100))]
    for key in range(n * 10, n * 10 + 10):
        rows += [("order_info", {"id": key, "user_id": rng.randrange(users), "province_id": 1}),
                 ("refund_payment", {"id": key, "order_id": key, "total_amount": 16.2}),
                 ("refund_payment", {"id": key - 10, "callback_time": f"{day(n)} 12:00:00"})]
    return lines_of(n, rows)


class Store:
    def __init__(self, args, folder):
        self.args, self.folder = args, folder

    def seconds(self, *words):
        start = time.perf_counter()
        subprocess.run(common.dwctl(self.args, *words, store=self.folder), check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    def init(self):
        self.seconds("init", "--preset", "gmall")

    def live(self, n):
        """What the daemon does in a day, with retain_days set."""
        Path("day.jsonl").write_text(events(n, self.args.users))
        return {"ingest": self.seconds("ingest", "day.jsonl"), "load": self.seconds("load", "--date", day(n)),
                "prune": self.seconds("prune", "--before", day(n - RETAIN_DAYS))}

    def live_through(self, days):
        for n in days:
            self.live(n)

    def ask(self, n):
        return {"get": self.seconds("get", "dim_user_info", 1),
                "get --as-of": self.seconds("get", "dim_user_info", 1, "--as-of", day(n - 5)),
                "status": self.seconds("status")}

    def megabytes(self):
        return Path(self.folder, "data.mdb").stat().st_size / 1e6


class ManyTables(Store):
    def init(self):
        numbers = [f"{n:03}" for n in range(self.args.tables)]
        source = {"key": ["id"], "columns": {"id": "int", "v": "int"}}
        Path("tables.json").write_text(json.dumps({
            "timezone": "Asia/Shanghai", "sources": {f"s{n}": source | {"from": f"t{n}"} for n in numbers},
            "tables": {f"z{n}": {"kind": "zipper", "source": f"s{n}"} for n in numbers}}))
        self.seconds("init", "--definition", "tables.json")

    def live(self, *days):
        Path("day.jsonl").write_text("".join(
            lines_of(n, [(f"t{table:03}", {"id": n % 5, "v": n}) for table in range(self.args.tables)]) for n in days))
        return {"ingest": self.seconds("ingest", "day.jsonl"), "load": self.seconds("load", "--date", day(days[-1]))}

    def live_through(self, days):
        """A week at a time, which saves starting processes; a load still commits each day."""
        for first in range(0, len(days), 7):
            self.live(*days[first:first + 7])

    def ask(self, n):
        return {"get": self.seconds("get", "z000", 1),
                "get --as-of": self.seconds("get", "z000", 1, "--as-of", day(n - 5)),
                "status": self.seconds("status"),
                "query": self.seconds("query", "select sum(v) from z000 where dt = '9999-99-99'")}


def compare(young, old):
    """Prints the medians, and returns the worst ratio."""
    ratios = []
    for name in young[0]:
        before, after = (statistics.median(sample[name] for sample in samples) * 1000 for samples in (young, old))
        ratios.append(after / before)
        print(f"{name:12} young {before:7.1f} ms   old {after:7.1f} ms   old / young {ratios[-1]:.2f}")
    return max(ratios)


def main():
    parser = common.parser(__doc__, users=100_000)
    parser.add_argument("--days", type=int, default=3650)
    parser.add_argument("--tables", type=int)
    args = parser.parse_args()
    with common.scratch(args):
        young, old = ((ManyTables if args.tables else Store)(args, folder) for folder in ("young", "old"))
        old.init()
        last_days = range(args.days - len(YOUNG_DAYS) + 1, args.days + 1)
        old.live_through(range(1, YOUNG_DAYS[0]))
        shutil.copytree(old.folder, young.folder)
        old.live_through(range(YOUNG_DAYS[0], last_days[0]))
        worst = compare(*zip(*((young.live(n), old.live(m)) for n, m in zip(YOUNG_DAYS, last_days))))
        worst = max(worst, compare(*zip(*((young.ask(YOUNG_DAYS[-1]), old.ask(args.days)) for _ in range(50)))))
        if args.tables:
            cost = common.measure(common.dwctl(args, "verify", store=old.folder))
            print(f"verify of {old.megabytes():,.0f} MB: {cost.seconds:.1f} s, {cost.heap_mib:.0f} MiB of heap")
            return worst > MANY_TABLES_RATIO_MAX
        print(f"verify --deep after {args.days} days: {old.seconds('verify', '--deep'):.1f} s")

        grown = old.megabytes() - young.megabytes()
        for store in (young, old):
            store.seconds("compact")
        history = old.megabytes() - young.megabytes()
        print(f"the file grew by {grown:.1f} MB, and what it holds by {history:.1f} MB: {grown / history:.2f}")
        return worst > RATIO_MAX or grown > RATIO_MAX * history


if __name__ == "__main__":
    sys.exit(main())
