#!/usr/bin/env python3
"""What `diff` costs at two sizes of a table.

two days        the same number of changes on the day after the bootstrap; the median of --runs
against a dump  the bootstrap's users as a MySQL dump, against the table as of its day: no difference
"""

import shutil
import statistics
import subprocess
import time

import common
import formats
from common import day


def two_days(args):
    """Timed here, since it exits 1."""
    start = time.perf_counter()
    done = subprocess.run(common.dwctl(args, "diff", "dim_user_info", "--from", day(0), "--to", day(1)),
                          capture_output=True)
    seconds = time.perf_counter() - start
    if done.returncode != 1:
        raise subprocess.CalledProcessError(done.returncode, done.args, stderr=done.stderr)
    return seconds


def measure_size(args, users):
    data = common.Data(args, users)
    dump = formats.dump(data, "users.sql", 5000)
    common.measure(common.dwctl(args, "init", "--preset", "gmall"),
                   common.dwctl(args, "ingest", "--date", day(0), dump),
                   common.dwctl(args, "ingest", data.changes(1, args.changes)),
                   common.dwctl(args, "load", "--date", day(1)))
    days = statistics.median(two_days(args) for _ in range(args.runs))
    against = common.measure(common.dwctl(args, "diff", "dim_user_info", "--against", dump, "--as-of", day(0)))
    shutil.rmtree("store")
    print(f"{users:12}{days:12.3f}{against.seconds:16.2f}{against.heap_mib:14.0f}", flush=True)
    return days


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--changes", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    with common.scratch(args):
        print(f"{'users':>12}{'two days, s':>12}{'a dump, s':>16}{'its heap, MiB':>14}")
        small, large = (measure_size(args, users) for users in (args.users // 10, args.users))
        print(f"two days cost {large / small:.2f} times as much in the table that is ten times as large")


if __name__ == "__main__":
    main()
