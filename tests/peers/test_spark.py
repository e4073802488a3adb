"""The Spark loader goes on from an export, and its tables are dwctl's own.

$DW_SPARK_SEEDS, such as 1-20, also runs that many random definitions. Each takes about a minute.
"""

import json
import os
import random
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet
import pytest

from support.harness import ROOT, at, day, event, expect_rows, text_of
from support.model import Line
from support.scenario import Scenario, spell
from support.typed import COLUMNS, ROWS, load_typed, put

LOADER = ROOT / "cli/spark/load.py"
SETTINGS = {"spark.master": "local[2]", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false",
            "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1",
            "spark.sql.session.timeZone": "America/Los_Angeles",
            # Small as the data is, every file is split, and keys are spread over partitions that stay apart.
            "spark.sql.files.maxPartitionBytes": "200k", "spark.sql.shuffle.partitions": "4",
            "spark.sql.adaptive.enabled": "false",
            # These save time that only large data would repay.
            "spark.sql.codegen.wholeStage": "false", "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1"}
ENVIRONMENT = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1", "DW_MASK_KEY": "a secret"}
FIRST, _, LAST = os.environ.get("DW_SPARK_SEEDS", "").partition("-")
SEEDS = range(int(FIRST), int(LAST or FIRST) + 1) if FIRST else []


@pytest.fixture(scope="module")
def loader():
    """The program's names, with one session for all tests. Imported, its functions would not reach the workers."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        names = runpy.run_path(LOADER)
        names["SparkSession"].builder.config(map=SETTINGS).getOrCreate()
        yield names
        names["session"]().stop()


class Lake:
    def __init__(self, w, loader):
        self.w, self.loader, self.path = w, loader, w.folder / "the [lake]"
        w.env["DW_MASK_KEY"] = ENVIRONMENT["DW_MASK_KEY"]

    def export(self):
        self.w.run("export", "--all", self.path, "--format", "parquet")

    def begin(self, n):
        return self.loader["Load"](self.loader["session"](), str(self.path), date.fromisoformat(day(n)))

    def load(self, n, *events):
        return self.begin(n).run(list(map(str, events)))

    def not_loaded(self, n):
        text = "".join(path.read_text() for path in (self.path / "_not_loaded" / day(n)).glob("*.json"))
        return {row["line"]: row["reason"] for row in map(json.loads, text.splitlines())}

    def expect_dwctls_tables(self):
        """The same rows in the same folders, with the same types."""
        theirs = self.w.folder / "theirs"
        self.w.run("export", "--all", theirs, "--format", "parquet", "--update")
        for name, table in self.w.definition()["tables"].items():
            if table["kind"] in ("zipper", "snapshot"):
                expect_rows(*(rows_in(folder / name) for folder in (self.path, theirs)), name)
                assert {path.name for path in (self.path / name).glob("dt=*")} == {
                    path.name for path in (theirs / name).glob("dt=*")}


def rows_in(folder):
    tables = [(path.parent.name, pyarrow.parquet.ParquetFile(path).read()) for path in folder.glob("*/*.parquet")]
    return [{name: repr(value) for name, value in row.items()} | {"dt": dt, "types": str(table.schema.types)}
            for dt, table in tables for row in table.to_pylist()]


@pytest.fixture
def lake(w, loader):
    return Lake(w, loader)


class Busy(Scenario):
    """A scenario with so many keys and changes that one run of Spark meets every rule many times.

    It keeps to what the loader promises: no truncate, a failover only with a server_id, and a change of key that
    leaves columns out only to a new key, from one that is then heard of no more.
    """

    def __init__(self, chance, shape=None):
        self.pools, self.keys_made = {}, 0
        super().__init__(chance)
        self.days = 3
        if shape:
            shape(self)

    def write_log(self):
        self.server, self.pools = 1, {source: list(range(120)) for source in self.domains}
        self.keys_made = 120
        for n in range(self.days + 1):
            seconds = [0, 0, 2, 30, 70, 43200, 43230, 43270, 86340, 86398]
            steps = [(self.chance.choice(seconds), self.transaction) for _ in range(250)]
            steps += [(self.chance.choice(seconds), self.flips) for _ in range(10)]
            steps += [(second, self.bootstrap) for second in (1, 43201, 86391)] + [(43210, self.new_log)]
            steps += [(self.chance.choice([21600, 86399]), self.rekeys) for _ in range(8)]
            for second, step in sorted(steps, key=lambda step: step[0]):
                self.positions = second != 43270 and n != 2
                lines = list(step(at(n, second)))
                is_replayed = step == self.transaction and self.positions and self.chance.random() < 0.1
                yield from lines * (1 + is_replayed)

    def crowd(self, source):
        return []

    def one_day(self, n):
        return []

    def key(self, source, member=None):
        member = self.chance.choice(self.pools[source]) if member is None else member
        columns = self.definition["sources"][source]["columns"]
        return {c: member if columns[c] == "int" else f"张 {member}" for c in self.definition["sources"][source]["key"]}

    def row(self, source, n, share=1.0):
        row = super().row(source, n, share)
        for other, columns in self.references[source].items():
            if self.chance.random() < share:
                row |= dict(zip(columns, self.key(other).values()))
        return row

    def change(self, source, ts):
        line = super().change(source, ts)
        rekeys = line.old and self.definition["sources"][source]["key"][0] in line.old
        return replace(line, data=dict.fromkeys(self.domains[source]) | line.data) if rekeys else line

    def flips(self, now):
        """a, b and a again, with no transaction."""
        source = self.chance.choice(list(self.domains))
        key = self.key(source)
        a, b = (self.row(source, 0) | key for _ in range(2))
        return [Line(f"up_{source}", "update", now, new, old) for old, new in ((b, a), (a, b), (b, a))]

    def rekeys(self, now):
        """A row that takes new keys, one after another."""
        source = self.chance.choice([name for name in self.domains if self.inherits_exactly(name)] or [None])
        if source:
            member = self.pools[source].pop(self.chance.randrange(len(self.pools[source])))
            for _ in range(self.chance.randint(1, 3)):
                self.keys_made += 1
                row = self.row(source, 0, 0.3) | self.key(source, self.keys_made)
                yield Line(f"up_{source}", "update", now, row, self.key(source, member), self.keys_made, True)
                member = self.keys_made

    def inherits_exactly(self, source):
        """Only a table in which NULL replaces a value has the old key's row as the source's events left it."""
        return any(table["source"] == source and "columns" not in table and table["kind"] == "zipper"
                   and table.get("nulls") != "keep" for table in self.definition["tables"].values())

    def new_log(self, now):
        self.position, self.server = 0, self.server + 1
        return []


def every_rule(scenario):
    """Users and orders, and refunds that look up a user through their order."""
    values = {"int": [0, 7, None], "text": ["x", "", None], "date": [day(-3), day(2), None, None]}
    sources = {
        "users": ({"id": "text", "part": "int"}, {"level": "int", "nick": "text", "born": "date"}, {}),
        "orders": ({"id": "int"}, {"state": "int"}, {"users": ["user", "user_part"]}),
        "refunds": ({"id": "int"}, {"note": "text", "paid": "date", "closed": "date"}, {"orders": ["order"]})}
    scenario.domains, scenario.references, scenario.definition["sources"] = {}, {}, {}
    for name, (key, plain, references) in sources.items():
        columns = key | plain | {mine: kind for other, on in references.items()
                                 for mine, kind in zip(on, sources[other][0].values())}
        scenario.domains[name] = {c: values[kind] if c in plain else [None] for c, kind in columns.items()}
        scenario.references[name] = references
        scenario.definition["sources"][name] = {"from": f"d*.up_{name}", "key": list(key), "columns": columns}
    for name in "users", "refunds":
        scenario.definition["sources"][name]["deletes"] = "apply"
    scenario.definition["sources"]["orders"]["absent"] = "null"
    scenario.definition["sources"]["users"]["columns"]["nick"] = {"type": "text", "mask": "hmac-sha256"}
    scenario.definition["tables"] = {
        "refund": {"kind": "snapshot", "source": "refunds", "complete_on": ["paid", "closed"], "lookups": [
            {"table": "order_", "on": ["order"], "columns": ["user", "user_part"]},
            {"table": "user_", "on": ["user", "user_part"], "columns": {"nick": "level"}}]},
        "user_": {"kind": "zipper", "source": "users", "track": ["level"], "starts_on": "born"},
        "order_": {"kind": "zipper", "source": "orders", "nulls": "keep"}}


@pytest.mark.parametrize("seed", [None, *SEEDS])
def test_a_random_history_gives_dwctls_tables(w, lake, seed):
    """Every day is given the whole log, since an event may follow one of the next day. dwctl has loaded no row that
    makes a lookup, since an export does not say which have missed."""
    scenario = Busy(random.Random(seed or w.seed), None if seed else every_rule)
    looks_up = {f"up_{table['source']}" for table in scenario.definition["tables"].values() if "lookups" in table}
    lines = [spell(line) for line in scenario.write_log() if line.ts >= at(1, 0) or line.table not in looks_up]
    (w.folder / "log").mkdir()
    for n in range(3):
        w.file(f"log/{n}.jsonl", text_of(lines[n * len(lines) // 3:(n + 1) * len(lines) // 3]))
    w.define(scenario.definition)
    w.run("ingest", w.file("all.jsonl", text_of(lines)))
    w.load(0)
    lake.export()
    for n in range(1, scenario.days + 1):
        report = lake.load(n, w.folder / "log")
        assert (report["read"], report["rejected"]) == (len(lines), 0)
        w.load(n)
        lake.expect_dwctls_tables()


def test_values_and_bad_lines(w, lake):
    load_typed(w)
    definition = w.definition()
    more = {"a.b `c`": {"type": "text", "from": ["x", "y"]}, "m": {"type": "text", "mask": "md5"},
            "utc": {"type": "timestamp", "zone": "UTC", "bootstrap_zone": "Asia/Tokyo"}}
    definition["sources"]["s"]["columns"] |= more
    definition["sources"]["lax"] = {"from": "lax", "key": ["id"], "columns": {"id": "int", "n": "int"}, "unfit": "null"}
    definition["tables"] |= {"lax_": {"kind": "snapshot", "source": "lax"},
                             "seen": {"kind": "view", "sql": "select 1 as n"}}
    w.apply(definition)
    w.run("route", "add", "t", "latest", "--columns", "id")
    lake.export()

    typed = [{c: str(row[c]) if isinstance(row[c], date) else row[c] for c in COLUMNS} | {"id": 10 + n}
             for n, row in enumerate(ROWS)]
    good = [{"m9": "1.005"}, {"m9": Decimal("-0.004")}, {"m38": Decimal("1E+3")}, {"f": " 1e-7 "},
            {"b": 1}, {"b": "No"},
            {"f": ""}, {"d": "0000-00-00"}, {"d": "2020-06-14 00:00:00"}, {"t": "2020-06-14T23:00:00.1234567Z"},
            {"utc": "2020-06-14 23:00:00"}, {"Y": Decimal("1.10")},
            {"x": {"b": [Decimal("1.0"), None, "\n é"], "a": True}},
            {"x": "first", "y": "second"}, {"m": 13800000001}, {"m": ""}]
    bad = [{"m9": "9999999.995"}, {"f": Decimal("1e999")}, {"b": 2}, {"d": "2020-02-30"}, {"d": "2020-06-14 00:00:01"},
           {"t": "soon"}, {"id": None}, {"id": 2**63}, {"id": Decimal("1.5")}, {"m18": [1]}]
    lines = [event("insert", at(2), {"id": 100 + n} | row) for n, row in enumerate(bad)]
    lines += ["{", '{"op": "c"}', event("insert", "noon", {"id": 1})]
    rejected = len(lines)
    lines += ["", event("insert", at(2), {"id": 1, "n": "many"}, "lax"), event("insert", at(3), {"id": 2})]
    lines += [event("insert", at(2), {"id": 200 + n} | row) for n, row in enumerate(typed + good)]
    lines += [event("bootstrap-insert", at(2), {"id": 3, "utc": "2020-06-14 23:00:00"}),
              event("update", at(2), {"id": 4}, old={"id": 1}), event("update", at(2), {"id": 0, "b": True}, "other")]
    # A log that is reset, and identical lines in one transaction.
    lines += [event("update", at(2) + 100 * n, {"id": 5, "x": n}, position=f"bin.{9 - n}:4") for n in range(2)]
    lines += [event("update", at(2), {"id": 6, "x": x}, xid=1) for x in "aba"]
    path = w.file("day.jsonl", "\ufeff" + "\r\n".join(lines))
    (ours,) = w.rows("ingest", path)
    w.load(2)

    late = w.file("late.jsonl", "\n" * 999 + event("insert", at(1), {"id": 7}))
    report = lake.load(2, path, late)
    lake.expect_dwctls_tables()
    assert (report["rejected"], ours["rejected"]) == (rejected, rejected)
    assert [report[count] for count in ("unfit", "late", "early", "unrouted")] == [1, 1, 1, 1]
    assert report["left_alone"] == ["live.latest", "seen"]
    reasons = lake.not_loaded(2)
    assert sorted(reasons) == [*range(1, rejected + 1), rejected + 2, rejected + 3, 1000]
    assert (reasons[1], reasons[1000]) == ("m9: the value does not fit decimal(9,2)", "the event is of an earlier day")


class Killed(Exception):
    pass


def test_a_day_that_is_killed_at_any_step_or_run_again_ends_right(w, lake, loader, monkeypatch):
    w.init()
    put(w, (1, 1, "a"), (1, 2, "b"))
    w.load(1)
    lake.export()
    Folder, Refusal = loader["Folder"], loader["Refusal"]
    staged, publishing = w.folder / "staged", []
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "publish", lambda folder, *args: publishing.extend([folder, *args]))
        lake.load(2, w.file("first.jsonl", event("update", at(2), {"id": 1, "v": "wrong"})))
    shutil.copytree(lake.path, staged)

    def killed(nth, step):
        """Whether the step had that many removals, of which every move starts with one."""
        calls, remove = iter(range(nth)), Folder.remove

        def remove_and_die(folder, name):
            remove(folder, name)
            if next(calls, None) is None:
                raise Killed

        with monkeypatch.context() as patch:
            patch.setattr(Folder, "remove", remove_and_die)
            try:
                step()
            except Killed:
                return True
        return False

    def begin_again():
        load = lake.begin(2)
        assert load.folder.begin(load.day, load.tables) == {"z": day(1)}

    nth, interrupted = 0, True
    while interrupted:
        shutil.rmtree(lake.path)
        shutil.copytree(staged, lake.path)
        interrupted = killed(nth, lambda: Folder.publish(*publishing))
        killed(nth // 2, begin_again)
        begin_again()
        lake.expect_dwctls_tables()
        nth += 1
    assert nth > 6

    shutil.rmtree(lake.path)
    shutil.copytree(staged, lake.path)
    Folder.publish(*publishing)
    path = w.file("second.jsonl", event("update", at(2), {"id": 2, "v": "right"}))
    for n, events, cause in (2, w.folder / "nothing", "cannot read"), (4, path, "in order"), (1, path, "in order"):
        with pytest.raises(Refusal, match=cause):
            lake.load(n, events)
    lake.load(2, path)
    w.run("ingest", path)
    w.load(2)
    lake.expect_dwctls_tables()
    assert "is not empty" in w.messages("export", "--all", lake.path, "--format", "parquet", "--update", status=2)


def test_spark_submit_runs_the_installed_loader(w, lake, installed):
    """The miss of day 1 is known only by its NULL."""
    w.init_gmall()
    w.ingest(event("insert", at(1), {"id": 9, "order_id": 70}, "refund_payment"))
    w.load(1)
    lake.export()
    path = w.file("day.jsonl", text_of([event("insert", at(2), {"id": 70, "user_id": 5}, "order_info"), "{"]))
    folder = Path(sys.executable).parent
    done = subprocess.run(
        [folder / "spark-submit", *(f"--conf={name}={value}" for name, value in SETTINGS.items()),
         installed("share/dwctl/spark/load.py"), "--warehouse", lake.path.name, "--date", day(2),
         "--events", "*.jsonl"],
        cwd=w.folder, env=w.env | ENVIRONMENT | {"PATH": f"{folder}:{w.env['PATH']}"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:] + done.stdout
    assert "load.py: 1 lines were rejected" in done.stderr + done.stdout
    assert json.loads(done.stdout.splitlines()[-1])["taken"] == 1
    w.run("ingest", path)
    w.load(2)
    lake.expect_dwctls_tables()
