"""Puts a store through a random scenario by random steps, and holds it against the model after each."""

import random
import shlex
import subprocess
from collections import defaultdict

from .harness import SANITIZER_STATUS, TIMEOUT_S, Warehouse, at, counts_of, day, expect_rows, text_of
from .model import Line, Model, day_of, with_marks
from .scenario import ADDED, Scenario, spell
from .workload import to_json, wall_clock


class Recorded(Warehouse):
    """Keeps a shell script of everything that changed the store, and of the last question."""

    QUESTIONS = ("status", "scan", "get", "history", "runs", "verify")

    def __init__(self, *args):
        super().__init__(*args)
        self.script, self.question = [], ""

    def file(self, name, content):
        self.script.append(f"cat > {name} <<'END'\n{content.rstrip()}\nEND")
        return super().file(name, content)

    def command(self, *args):
        line = "dwctl " + shlex.join(str(arg).removeprefix(f"{self.folder}/") for arg in args)
        self.question = line if args[0] in self.QUESTIONS else ""
        self.script += [] if self.question else [line]
        return super().command(*args)


class Trial:
    def __init__(self, w):
        self.w, self.chance = w, random.Random(w.seed)
        self.scenario = Scenario(self.chance)
        self.definition = self.scenario.definition
        self.model = Model(self.definition)
        self.last_day = self.scenario.days + 1
        self.sent = 0  # how much of the log has been sent or held back
        self.held = []
        self.runs = []  # for each ingest, its numbers in the ledger: two if it was killed and run again
        self.retracted = set()
        self.sealed = -1
        self.through, self.stale = {}, set()
        self.checked = {}  # table -> the rows that it was last seen to have

    def play(self):
        steps = {self.send: 12, self.hold_back: 3, self.send_late: 3, self.replay: 2, self.send_rows: 1, self.load: 8,
                 self.merge: 2, self.rollback: 2, self.retract: 2, self.change_rules: 1, self.add_or_drop_table: 0.5,
                 self.add_column: 0.5, self.prune: self.chance.choice([0, 1]), self.ask_at: 1}
        self.w.define(self.definition)
        for crowd in self.scenario.crowds:
            self.chance.choice([self.ingest] * 4 + [self.held.append])(crowd)
        self.check()
        while self.sent < len(self.scenario.log) or self.held:
            self.chance.choices(list(steps), steps.values())[0]()
            self.check()
        self.w.load(self.last_day)
        self.check()
        assert not self.stale and set(self.through.values()) == {self.last_day}
        self.check_the_past()
        self.check_a_clean_run()

    # Steps

    def now(self):
        """A day near that which the log has reached."""
        reached = day_of(self.scenario.log[self.sent - 1].ts) if self.sent else 1
        return max(0, min(self.last_day, reached + self.chance.choice([-2, -1, -1, 0, 0, 1, 3])))

    def cut(self):
        lines = self.scenario.log[self.sent:self.sent + self.chance.randint(1, 4 + len(self.scenario.log) // 8)]
        self.sent += len(lines)
        return lines

    def kill(self, *args):
        """Now and then, first starts the command and kills it."""
        if self.chance.random() > 0.15:
            return False
        process, delay = self.w.start(*args, stderr=subprocess.DEVNULL), 0.002 * 40**self.chance.random()
        self.w.script[-1] = f"timeout -s KILL {delay:.4f} {self.w.script[-1]}"
        try:
            process.wait(delay)
        except subprocess.TimeoutExpired:
            process.kill()
        assert process.wait(TIMEOUT_S) != SANITIZER_STATUS
        return True

    def ingest(self, lines):
        lines = [line for line in lines if day_of(line.ts) > self.sealed]
        # The model does not know what a changed key inherits from sealed days.
        lines = [line for line in lines if self.sealed < 0 or "id" not in (line.old or {})]
        args = ["ingest", self.w.file("in.jsonl", text_of(map(spell, lines)))]
        args += self.chance.choice([[]] * 4 + [["--strict"]])
        want = self.model.ingest(lines, len(self.runs))
        killed = self.kill(*args)
        (report,) = self.w.rows(*args)
        if killed:
            numbers = {run["run"] for run in self.w.rows("runs") if run["command"] == "ingest"}
            self.runs.append(sorted(numbers.difference(*self.runs)))
        else:
            self.runs.append([report["run"]] if report["run"] else [])
            assert counts_of(report) == want

    def send(self):
        if self.sent < len(self.scenario.log):
            self.ingest(self.cut())
        else:
            self.send_late()

    def hold_back(self):
        self.held += filter(None, [self.cut()])

    def send_late(self):
        if self.held:
            self.ingest(self.held.pop(self.chance.randrange(len(self.held))))

    def replay(self):
        start = self.chance.randint(0, self.sent)
        lines = self.scenario.log[start:min(self.sent, start + 25)]
        self.ingest(lines + self.chance.choice([[], [], lines]) + self.cut())

    def send_rows(self):
        n, name = self.now(), self.chance.choice(list(self.definition["sources"]))
        source = self.definition["sources"][name]
        if n <= self.sealed:
            return
        full = source.get("deletes") == "apply" and self.chance.random() < 0.6
        rows = [self.scenario.row(name, n, 0.7) for _ in range(self.chance.randint(1, 4))]
        rows = list({tuple(row[column] for column in source["key"]): row for row in rows}.values())
        (report,) = self.w.rows("ingest", "--source", name, "--date", day(n), "--input", "jsonl", "--replace",
                                *["--full"] * full, self.w.file("rows.jsonl", text_of(map(to_json, rows))))
        assert counts_of(report) == self.model.ingest_rows(name, n, rows, full, len(self.runs))
        self.runs.append([report["run"]])

    def bring_up(self, tables, n, *args):
        if self.kill(*args, "--date", day(n)):
            self.w.run("verify", "--deep")
            return
        before = self.through
        self.w.run(*args, "--date", day(n))
        self.read_status()
        for name in self.through:
            if name not in tables:
                assert self.through[name] == before[name], name
            else:
                assert name not in self.stale
                assert max(n, before[name]) <= self.through[name] <= max(n, *before.values()), name

    def load(self):
        self.bring_up(self.definition["tables"], self.now(), "load")

    def merge(self):
        name = self.chance.choice(list(self.definition["tables"]))
        looked_up = [lookup["table"] for lookup in self.definition["tables"][name].get("lookups", [])]
        self.bring_up([name, *looked_up], self.now(), "merge", name)

    def rollback(self):
        n, before = max(0, self.now() - self.chance.choice([0, 1, 4])), self.through
        if n < self.sealed:
            self.w.run("rollback", "--date", day(n), status=2)
            return
        self.kill("rollback", "--date", day(n))
        self.w.run("rollback", "--date", day(n))
        self.read_status()
        for name, through in self.through.items():
            assert through == min(n, before[name]), name

    def retract(self):
        run = self.chance.randrange(len(self.runs)) if self.runs else None
        if run is None or run in self.retracted:
            return
        if any(day_of(event.start) <= self.sealed for event in self.model.events.values() if event.run >= run):
            return
        for number in self.runs[run]:
            self.w.run("retract", number)
        self.retracted.add(run)
        self.model.remove(lambda event: event.run == run)

    def apply(self):
        self.w.apply(self.definition, "--drop")

    def change_rules(self):
        if self.sealed < 0:
            self.scenario.new_rules(self.chance.choice(list(self.definition["tables"].values())))
            self.apply()

    def add_or_drop_table(self):
        name = self.chance.choice(["t0", "t1", "t2", "t3"])
        if name in self.definition["tables"]:
            del self.definition["tables"][name]
        elif self.sealed < 0:
            source, kind = self.chance.choice(list(self.scenario.domains)), self.chance.choice(["zipper", "snapshot"])
            self.definition["tables"][name] = self.scenario.table(source, kind)
        self.apply()

    def add_column(self):
        """Only where it has one meaning: before its first day is loaded, and where events that lack it leave it be."""
        source = self.chance.choice(list(self.definition["sources"].values()))
        if max(self.through.values()) < self.scenario.added_from and source.get("absent") != "null":
            source["columns"][ADDED] = "int"
            self.apply()

    def prune(self):
        n = self.now()
        if n > max(1, self.sealed + 1) and not self.model.bootstraps:
            self.w.load(n)
            self.w.run("prune", "--before", day(n))
            self.sealed = n - 1

    def ask_at(self):
        """--at is right whatever is loaded or stale."""
        n, name = self.now(), self.chance.choice(list(self.definition["tables"]))
        table = self.definition["tables"][name]
        if n <= self.sealed:
            return
        until = at(n, self.chance.choice([10_000, 30_000, 50_000, 70_000]))
        key = tuple(self.scenario.key(table["source"]).values())
        want = self.model.days(name, n, until)[n].get(key)
        got = self.w.rows("get", name, *key, "--at", wall_clock(until), status=0 if want else 1)
        own = [c for c in self.model.columns(name) if c in self.definition["sources"][table["source"]]["columns"]]
        assert [[row[c] for c in own] for row in got] == ([[want[c] for c in own]] if want else [])

    # Checks

    def read_status(self):
        numbers = {day(n): n for n in range(self.last_day + 1)} | {None: -1}
        rows = [row for row in self.w.rows("status") if row["table"] in self.definition["tables"]]
        self.through = {row["table"]: numbers[row["loaded_through"]] for row in rows}
        self.stale = {row["table"] for row in rows if row["stale_from"]}
        return {row["table"]: row["rows"] for row in rows}

    def check(self):
        """A table that does not say that it is stale is right. It is read again when it should have changed."""
        for name, count in self.read_status().items():
            want = None if name in self.stale else self.model.rows(name, self.through[name])
            if want is not None and want != self.checked.get(name):
                self.expect(self.w.rows("scan", name), want, name)
            assert want is None or count == len(want), name
            self.checked[name] = want

    @staticmethod
    def expect(got, want, what):
        expect_rows(got, want, what)
        assert got == want, f"the order of {what}"

    def check_the_past(self):
        for name, table in self.definition["tables"].items():
            rows = self.model.rows(name, self.last_day)
            self.expect(self.w.rows("scan", name), rows, name)
            for n in range(0 if table["kind"] == "zipper" else self.sealed + 1, self.last_day):
                want = self.model.as_of(name, self.last_day, n)
                self.expect(self.w.rows("scan", name, "--as-of", day(n)), want, f"{name} as of day {n}")
            if table["kind"] == "zipper" and rows:
                key = self.model.key(name, self.chance.choice(rows))
                want = [row for row in rows if self.model.key(name, row) == key]
                self.expect(self.w.rows("history", name, *key), want, f"history of {key} in {name}")
                self.check_bulk_lookups(name, rows)
        for _ in range(3):
            self.ask_at()
        self.w.run("verify", "--deep")

    def check_bulk_lookups(self, name, rows):
        """Every version is found on its first day and on its last."""
        asked = [(row, min(date, day(self.last_day))) for row in rows for date in (row["start_date"], row["end_date"])]
        lines = (",".join(map(str, [*self.model.key(name, row), date])) for row, date in asked)
        found = self.w.rows("get", name, "--keys", self.w.file("keys.csv", text_of(lines)))
        self.expect(found, [row for row, _ in asked], f"bulk lookups in {name}")

    def clean_lines(self):
        """A truncate or a --full becomes a delete of each key that it reaches."""
        days, keys, xid = defaultdict(lambda: defaultdict(list)), defaultdict(dict), 0
        for event in self.model.events.values():
            days[event.source, event.day][event.key].append(event)
            keys[event.source] |= {event.key: None} if event.key else {}
        for (name, n), events in days.items():
            source = self.definition["sources"][name]
            for key in keys[name]:
                for event in with_marks(events[key], events[None]):
                    data, xid = event.clear_values | dict(zip(source["key"], key)), xid + 1
                    yield Line(source["from"], "update" if event.op == "put" else "delete", at(n), data, xid=xid)

    def check_a_clean_run(self):
        """A new store takes the events that were left, once each and in order, and is loaded a day at a time."""
        self.w.store = self.w.folder / "clean"
        self.w.script.append("export DW_STORE=clean")
        self.w.define(self.definition)
        self.w.run("ingest", self.w.file("in.jsonl", text_of(map(spell, self.clean_lines()))))
        for n in range(self.last_day + 1):
            self.w.load(n)
        for name in self.definition["tables"]:
            self.expect(self.w.rows("scan", name), self.model.rows(name, self.last_day), f"{name} of the clean run")
