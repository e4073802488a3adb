#!/usr/bin/env python3
"""Parquet export against DuckDB's COPY, and the Python module against dwctl.

The export must take no longer than DuckDB's COPY of the same rows, from its own database file to zstd Parquet, for
files at most 1.2 times as large and in under 1 GiB of heap. An update with no change must take a tenth of that at most.
The Arrow stream must be as fast as `scan` to CSV, and `lookup` take at most 1.5 times as long as `get --keys`.
Last, Spark and dwctl each load one more day, which has no bound: it shows what moving to Spark costs.
The Python figures leave out starting Python and making its lists of keys.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import common

TABLE, DAYS = "dim_user_info", 3
IN_PYTHON = f"""
import csv, datetime, sys, time, dwstore, pyarrow
pairs = list(csv.reader(open(sys.argv[1])))
ids, days = [int(key) for key, _ in pairs], [datetime.date.fromisoformat(day) for _, day in pairs]
del pairs
with dwstore.open("store") as dw:
    for ask in lambda: dw.scan("{TABLE}"), lambda: dw.lookup("{TABLE}", ids, days):
        start = time.perf_counter()
        rows = sum(batch.num_rows for batch in pyarrow.RecordBatchReader.from_stream(ask()))
        print(time.perf_counter() - start, rows)
"""


def load_day(args, n, events):
    return common.timed(common.dwctl(args, "ingest", events), common.dwctl(args, "load", "--date", common.day(n)))


def one_round(args, keys, rows):
    shutil.rmtree("ours", ignore_errors=True)
    shutil.rmtree("theirs", ignore_errors=True)
    Path("theirs").mkdir()
    export = common.dwctl(args, "export", TABLE, "ours", "--format", "parquet", "--update")
    cost = common.measure(export)
    found = {"export": cost.seconds, "heap": cost.heap_mib, "size": common.disk_mb("ours"),
             "update": common.timed(export)}
    found["copy"] = common.timed(common.duckdb("copy t to 'theirs/t.parquet' (compression zstd)", db="duck.db"))
    found["their size"] = common.disk_mb("theirs")
    found["csv"] = common.timed(common.dwctl(args, "scan", TABLE, "--format", "csv"))
    found["keys"] = common.timed(common.dwctl(args, "get", TABLE, "--keys", keys, "--format", "csv"))
    module = [f"DW_LIBRARY={args.dwctl.parent / 'libdwstore.so'}", f"PYTHONPATH={common.ROOT / 'cli/python'}"]
    words = subprocess.check_output(["env", *module, args.python, "-B", "-c", IN_PYTHON, keys])
    found["arrow"], scanned, found["lookup"], looked_up = map(float, words.split())
    assert (scanned, looked_up) == (rows, args.pairs)
    return found


def next_day(args, events):
    """The seconds that Spark and dwctl take for it."""
    common.measure(common.dwctl(args, "export", "--all", "lake", "--format", "parquet"))
    folder = args.python.parent
    spark = common.timed([
        "env", f"PATH={folder}:{os.environ['PATH']}", "SPARK_LOCAL_IP=127.0.0.1", "sh", "-c", '"$@" 2>spark.log', "-",
        "spark-submit", "--master=local[*]", "--driver-memory=4g", "--conf=spark.ui.enabled=false",
        f"--conf=spark.local.dir={Path.cwd()}", common.ROOT / "cli/spark/load.py",
        "--warehouse", "lake", "--date", common.day(DAYS + 1), "--events", events])
    ours = load_day(args, DAYS + 1, events)
    common.measure(common.dwctl(args, "export", TABLE, "ours", "--format", "parquet", "--update"))
    sums = {subprocess.check_output(common.duckdb(f"select count(*), sum(hash(t)) from '{table}/*/*.parquet' t"))
            for table in ("ours", f"lake/{TABLE}")}
    assert len(sums) == 1, "Spark's table differs from dwctl's"
    return spark, ours


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--pairs", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--python", type=Path, default=common.ROOT / "build-tools/readers/bin/python",
                        help="one that has pyarrow and pyspark")
    args = parser.parse_args()
    with common.scratch(args):
        data = common.Data(args)
        common.measure(common.dwctl(args, "init", "--preset", "gmall"))
        for n in range(DAYS + 1):
            load_day(args, n, data.changes(n) if n else data.bootstrap())
        report = subprocess.check_output(common.dwctl(args, "export", TABLE, "ours", "--format", "parquet"))
        rows = json.loads(report)["rows"]
        same_rows = "create table t as from read_parquet('ours/*/*.parquet', hive_partitioning = false)"
        common.measure(common.duckdb(same_rows, db="duck.db"))
        rounds = [one_round(args, data.keys(DAYS, args.pairs), rows) for _ in range(args.rounds)]
        spark, day = next_day(args, data.changes(DAYS + 1))
    found = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]} | {"1 GiB": 1024}
    print(f"{rows:,} rows, the median of {args.rounds}")
    missed = False
    for title, ours, peer, limit in (
            ("export, s", "export", "copy", 1), ("its files, MB", "size", "their size", 1.2),
            ("its heap, MiB", "heap", "1 GiB", 1), ("update with no change, s", "update", "export", 0.1),
            ("Arrow stream, s", "arrow", "csv", 1), ("lookup, s", "lookup", "keys", 1.5)):
        ratio = found[ours] / found[peer]
        missed |= ratio > limit
        print(f"{title:26}{found[ours]:9.2f} against {found[peer]:8.2f}: {ratio:.2f}, at most {limit}")
    print(f"{'a day by Spark, s':26}{spark:9.2f} against {day:8.2f}: {spark / day:.0f}")
    sys.exit(missed)


if __name__ == "__main__":
    main()
