"""dwctl beside a database's own tools, on one throw-away server. Times are whole processes, commit included.

snapshot    a table of ten columns: the first `dwctl sync`, and mysqldump, mariadb-dump or pg_dump to a file
catch-up    half as many changed rows (16 in 20 updated, 3 inserted, 1 deleted) in transactions of 1 to 100:
            `dwctl sync`, and mysqlbinlog -vv, mariadb-binlog -vv or pg_recvlogical with test_decoding to a file
p99 delay   500 commits at 50 a second, from sending each until `dwctl serve` answers it over HTTP, or the log's tool
            prints it

With --memory: the peak heap of the snapshot, of one transaction that updates every row, and of reading again.

All read as the same account, over TCP without TLS. The peers only print: they convert, index and sync nothing. The
store's rows are counted and checksummed against the server's after each sync. It needs 2 GB of disk per million rows.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

from common import HEAP_SAMPLE_S, ROOT, absolute, heap_mib

sys.path.append(str(ROOT / "tests"))
from support.daemon import Daemon, until  # noqa: E402
from support.database import PASSWORD, Database  # noqa: E402
from support.harness import Warehouse  # noqa: E402
from support.server import SERVERS, Server  # noqa: E402

COLUMNS = "login, nick, phone, email, level, balance, birthday, created, note"
BEATS = 500
PEER_ENV = os.environ | {"MYSQL_PWD": PASSWORD, "PGPASSWORD": PASSWORD}


def timed(command, out, env=PEER_ENV):
    os.sync()
    with open(out, "wb") as sink:
        start = time.perf_counter()
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sink, env=env, check=True)
        return time.perf_counter() - start


def fill(db, rows):
    if db.postgres:
        moment, numbers, text = "timestamp", f"generate_series(1::bigint, {rows}) n (i)", "i::text"
        times = "date '1970-01-01' + (i * 31 % 12000)::int, timestamp '2019-01-01' + i * interval '1 second'"
    else:
        digit, places = " union all ".join(f"select {n} as d" for n in range(10)), range(len(str(rows - 1)))
        moment, text = "datetime", "i"
        numbers = f"""(select 1 + {' + '.join(f'd{p}.d * {10 ** p}' for p in places)} as i
            from {', '.join(f'({digit}) d{p}' for p in places)}) n where i <= {rows} order by i"""
        times = "date '1970-01-01' + interval i * 31 % 12000 day, timestamp '2019-01-01 00:00:00' + interval i second"
    db.sql(f"""create table users (id bigint primary key, login varchar(20), nick varchar(20), phone varchar(20),
            email varchar(40), level int, balance decimal(12,2), birthday date, created {moment}, note varchar(100));
        create table beats (id int primary key);
        insert into users select i, left(md5({text}), 10), concat('阿', right(md5({text}), 4)),
            13000000000 + i * 7919 % 999999999, concat(left(md5({text}), 10), '@example.com'), 1 + i % 3,
            i * 37 % 1000000 * 0.01, {times}, case when i % 4 = 0 then md5({text}) end from {numbers}""")
    if db.postgres:
        db.sql("vacuum analyze users")


def change(db, rows):
    """Changes rows // 2 rows, in runs of keys that lie all over the table."""
    chance, statements, first, left = random.Random(1), [], 1, rows // 2
    while left:
        size = min(left, chance.randint(1, 100))
        statements.append(chance.choices([
            "update users set level = level + 1, balance = balance + 1.25, note = login",
            f"insert into users select id + {rows}, {COLUMNS} from users",
            "delete from users",
        ], (16, 3, 1))[0] + f" where id between {first} and {first + size - 1}")
        first, left = first + 2 * size, left - size
    chance.shuffle(statements)
    db.sql(";\n".join(statements))


class Peers:
    """The command lines of the server's own tools."""

    def __init__(self, db):
        self.db, self.prefix = db, "mariadb-" if db.kind == "mariadb" else "mysql"
        if db.postgres:
            self.login = ["-h", "127.0.0.1", "-p", str(db.server.port), "-U", db.user, "-d", db.name]
        else:
            self.login = ["--no-defaults", "-h127.0.0.1", f"-P{db.server.port}", f"-u{db.user}"]
            self.login += {"mariadb": ["--skip-ssl"], "my57": ["--ssl-mode=DISABLED"]}.get(
                db.kind, ["--ssl-mode=DISABLED", "--get-server-public-key"])

    def tool(self, name, *args):
        return [SERVERS, "run", self.db.kind, name, *self.login, *args]

    def dump(self):
        if self.db.postgres:
            return self.tool("pg_dump", "--data-only", "--table=users")
        gtids = ["--set-gtid-purged=OFF"] * (self.db.kind != "mariadb")
        return self.tool(self.prefix + "dump", "--single-transaction", "--no-tablespaces",
                         "--default-character-set=utf8mb4", *gtids, self.db.name, "users")

    def mark(self):
        """`log` reads from here on."""
        if self.db.postgres:
            self.db.sql("""select pg_drop_replication_slot(slot_name) from pg_replication_slots
                where slot_name = 'peer';
                select pg_create_logical_replication_slot('peer', 'test_decoding')""")
        else:
            self.file = self.db.sql("flush binary logs; show binary logs")[-1][0]

    def log(self, follow):
        if self.db.postgres:
            end = [] if follow else ["--endpos", self.db.sql("select pg_current_wal_flush_lsn()")[0][0]]
            return self.tool("pg_recvlogical", "--slot=peer", "--start", "--no-loop", "--fsync-interval=0",
                             "--file=-", *end)
        return self.tool(self.prefix + "binlog", "-vv", "--base64-output=decode-rows", "--read-from-remote-server",
                         "--stop-never" if follow else "--to-last-log", self.file)


def digest(command, env=None, header=0):
    """The number of lines, and a checksum that does not depend on their order."""
    rows = total = 0
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=env) as process:
        for _ in range(header):
            process.stdout.readline()
        for line in process.stdout:
            rows, total = rows + 1, total + zlib.crc32(line)
    assert process.returncode == 0, command
    return rows, total


def timed_sync(db):
    w = db.w
    seconds = timed(w.command("sync"), w.folder / "report", w.env)
    timed(w.command("load", "--date", db.today()), w.folder / "report", w.env)
    select = f"""select id, {COLUMNS.replace('note', 'coalesce(note, login)')},
        case when note is null then 1 else 0 end from"""
    ours = w.command("query", f"{select} dim_users where dt = '9999-99-99'", "--format", "tsv")
    theirs = [SERVERS, *db.server.client(db.name), "-c" if db.postgres else "-qe", f"{select} users"]
    assert digest(ours, w.env, header=1) == digest(theirs)
    return seconds


def delay(db, first, watch):
    """`watch(first)` yields each key from `first` on, in order, as soon as it can be read. The first warms up."""
    sent, seen = {}, {}

    def listen():
        with suppress(OSError):  # shows below, as keys that were never seen
            for key in watch(first):
                seen[key] = time.perf_counter()
                if key == first + BEATS:
                    return

    threading.Thread(target=listen, daemon=True).start()
    with db.session() as session:
        session.sql(f"insert into beats values ({first})")
        until(lambda: len(seen) == 1, "the first row")
        for key in range(first + 1, first + BEATS + 1):
            sent[key] = time.perf_counter()
            session.sql(f"insert into beats values ({key})")
            time.sleep(max(0, sent[key] + 0.02 - time.perf_counter()))
    until(lambda: len(seen) == BEATS + 1, "every row")
    return sorted(seen[key] - sent[key] for key in sent)[BEATS * 99 // 100 - 1]


def peer_delay(db, peers):
    def watch(_):
        for line in process.stdout:
            if match := re.match(rb"###   @1=(\d+)|table public.beats: INSERT: id\[integer\]:(\d+)", line):
                yield int(match[1] or match[2])

    peers.mark()
    process = subprocess.Popen(["stdbuf", "-oL", *peers.log(follow=True)], env=PEER_ENV, stdin=subprocess.DEVNULL,
                               stdout=subprocess.PIPE)
    try:
        return delay(db, 1000, watch)
    finally:
        process.kill()
        process.wait()


def dwctl_delay(db):
    def watch(key):
        with closing(HTTPConnection("127.0.0.1", daemon.port, timeout=60)) as connection:
            while True:
                connection.request("GET", f"/v1/tables/live.beats/rows/{key}")
                with connection.getresponse() as response:
                    response.read()
                if response.status == 200:
                    yield key
                    key += 1
                else:
                    time.sleep(0.002)

    db.w.run("route", "add", "beats", "beats", "--columns", "id")
    with Daemon(db.w) as daemon:
        return delay(db, 0, watch)


def measure_speed(db, rows):
    """For each task, the peer's seconds and ours."""
    peers, out = Peers(db), db.w.folder / "peer.out"
    fill(db, rows)
    timed(peers.dump(), out)  # so that both find the table in the server's memory
    db.init()
    results = {"snapshot": (timed(peers.dump(), out), timed_sync(db))}
    peers.mark()
    change(db, rows)
    if db.postgres:
        db.sql("vacuum analyze users")  # or autovacuum would start under one of the two
    results["catch-up"] = timed(peers.log(follow=False), out), timed_sync(db)
    with out.open("rb") as lines:
        starts = (b"### INSERT", b"### UPDATE", b"### DELETE", b"table public.users:")
        assert sum(line.startswith(starts) for line in lines) == rows // 2
    ours = dwctl_delay(db)
    return results | {"p99 delay": (peer_delay(db, peers), ours)}


def sync_heap(db, task, count, rows, *options):
    """Prints the seconds and the peak heap of a sync, whose report must have `rows` under `count`."""
    start, peak = time.perf_counter(), 0
    process = db.w.start("sync", *options, stdout=subprocess.PIPE)
    while process.poll() is None:
        with suppress(OSError):
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            peak = max(peak, sum(map(heap_mib, [process.pid, *children])))
        time.sleep(HEAP_SAMPLE_S)
    assert process.returncode == 0 and json.load(process.stdout)[count] == rows
    print(f"{task:16}{time.perf_counter() - start:8.1f} s{peak:8.0f} MiB", flush=True)


def measure_memory(db, rows):
    fill(db, rows)
    db.init()
    sync_heap(db, "snapshot", "stored", rows)
    db.sql("update users set level = level + 1")
    sync_heap(db, "one transaction", "stored", rows)
    sync_heap(db, "reading again", "duplicate", rows, "--again", "users")


def report(runs):
    print(f"{'median seconds':16}{'peer':>10}{'dwctl':>10}   peer / dwctl, each run")
    for task in runs[0]:
        peer, ours = (statistics.median(run[task][side] for run in runs) for side in (0, 1))
        ratios = " ".join(f"{run[task][0] / run[task][1]:.2f}" for run in runs)
        print(f"{task:16}{peer:10.4g}{ours:10.4g}   {ratios}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dwctl", type=absolute, default=ROOT / "build/dwctl")
    parser.add_argument("--server", metavar="KIND", default="mariadb", help="one of tests/support/servers")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--memory", action="store_true")
    args = parser.parse_args()
    postgres = ["-c", "shared_buffers=1GB", "-c", "max_wal_size=8GB"]
    options = postgres if args.server.startswith("pg") else ["--innodb-buffer-pool-size=1G"]
    runs = []
    with Server(args.server, *options, clock=False) as server:
        for _ in range(1 if args.memory else args.runs):
            with tempfile.TemporaryDirectory() as folder, Database(Warehouse(args.dwctl, Path(folder)), server) as db:
                runs.append((measure_memory if args.memory else measure_speed)(db, args.rows))
    if not args.memory:
        report(runs)


main()
