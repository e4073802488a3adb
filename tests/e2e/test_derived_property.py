"""Whatever came late, or was retracted, forgotten, rolled back, changed or killed, chains of SQL tables end as a clean
day-by-day run leaves them. After every step, a day that is not said to be stale is what its statement gives.

DW_PROPERTY_SEEDS=1-500 runs more seeds. A failure prints its commands as a script.
"""

import os
import random
import subprocess

import pytest

from support.harness import TIMEOUT_S, day, text_of
from support.layers import SOURCES, folded_tables, random_table, trade
from support.trial import Recorded

SEEDS = [int(seed) for seed in os.environ.get("DW_PROPERTY_SEEDS", "1-4").split("-")]
DAYS = 7


class Chains:
    def __init__(self, w):
        self.w, self.chance = w, random.Random(w.seed)
        self.folded, self.derived = folded_tables(self.chance), {}
        for _ in range(7):
            self.add_table()
        changes = trade(self.chance, DAYS)
        cuts = sorted(self.chance.sample(range(1, len(changes)), min(8, len(changes) - 1)))
        self.files = [changes[a:b] for a, b in zip([0, *cuts], [*cuts, None])]
        self.held, self.runs, self.forgotten = [], {}, set()
        self.reached, self.sealed = 1, 0

    def definition(self):
        tables = dict(reversed(self.derived.items())) | self.folded
        return {"timezone": "Asia/Shanghai", "sources": SOURCES, "tables": tables}

    def add_table(self):
        name = f"t{len(self.derived)}"
        self.derived[name] = random_table(self.chance, name, self.chance.choice(["sql", "sql", "view"]), self.derived)

    def play(self):
        steps = {self.send: 6, self.hold_back: 3, self.send_late: 2, self.load: 8, self.merge: 1, self.kill_load: 1,
                 self.rollback: 1, self.retract: 1.5, self.change: 2, self.forget: 0.4,
                 self.prune: self.chance.choice([0, 0, 2])}
        self.w.define(self.definition())
        while self.files or self.held:
            self.chance.choices(list(steps), steps.values())[0]()
            self.verify()
        self.w.load(DAYS)
        self.verify()
        assert [row["table"] for row in self.w.rows("status") if row["stale_from"]] == []
        assert not any(row["restated"] for row in self.w.load(DAYS))
        got = self.contents()
        self.run_clean()
        assert got == self.contents()

    def verify(self):
        assert "not checked" not in self.w.messages("verify", "--deep")

    def contents(self):
        """A view may show events, which a prune takes away."""
        return {name: sorted(self.w.run("scan", name, "--format", "csv").stdout.splitlines())
                for name, table in self.derived.items() if table["kind"] == "sql" or not self.sealed}

    def run_clean(self):
        self.w.store = self.w.folder / "clean"
        self.w.script.append("export DW_STORE=clean")
        self.w.define(self.definition())
        kept = sorted((n, line.partition('"ts"')[2], line) for changes in self.runs.values()
                      for n, table, key, line in changes if (table, key) not in self.forgotten)
        for n in range(1, DAYS + 1):
            self.w.run("ingest", self.w.file("in.jsonl", text_of(line for of_day, _, line in kept if of_day == n)))
            self.w.load(n)

    # Steps

    def now(self):
        return max(1, min(DAYS, self.reached + self.chance.choice([-1, 0, 0, 1, 3])))

    def ingest(self, changes):
        changes = [change for change in changes if change[0] > self.sealed]
        if changes:
            (report,) = self.w.rows("ingest", self.w.file("in.jsonl", text_of(line for *_, line in changes)))
            self.runs[report["run"]] = changes
            self.reached = max(self.reached, changes[-1][0])

    def send(self):
        self.ingest(self.files.pop(0) if self.files else self.held.pop())

    def hold_back(self):
        self.held += [self.files.pop(0)] if self.files else []

    def send_late(self):
        self.ingest(self.held.pop(self.chance.randrange(len(self.held))) if self.held else [])

    def load(self):
        self.w.load(self.now())

    def merge(self):
        self.w.run("merge", self.chance.choice([*self.folded, *self.derived]), "--date", day(self.now()))

    def kill_load(self):
        process = self.w.start("load", "--date", day(DAYS), stderr=subprocess.DEVNULL)
        try:
            process.wait(0.005 * 40**self.chance.random())
        except subprocess.TimeoutExpired:
            process.kill()
        process.wait(TIMEOUT_S)

    def rollback(self):
        self.w.run("rollback", "--date", day(max(self.sealed, self.now() - 2)))

    def retract(self):
        run = self.chance.choice(list(self.runs) or [None])
        if run and self.runs[run][0][0] > self.sealed:
            self.w.run("retract", run)
            del self.runs[run]

    # Sealed days keep what these three would change.

    def change(self):
        names = list(self.derived)
        place = self.chance.randrange(len(names) + 1)
        if self.sealed:
            return
        if place == len(names):
            self.add_table()
        else:
            name, earlier = names[place], {other: self.derived[other] for other in names[:place]}
            self.derived[name] = random_table(self.chance, name, self.derived[name]["kind"], earlier)
        self.w.apply(self.definition())

    def forget(self):
        table, key = self.chance.choice(["user", "order"]), self.chance.randint(1, 5)
        if not self.sealed:
            self.w.run("forget", f"ods_{table}", key)
            self.forgotten.add((table, key))

    def prune(self):
        if self.reached - 1 > max(2, self.sealed):
            self.w.load(self.reached)
            self.w.run("prune", "--before", day(self.reached - 1))
            self.sealed = self.reached - 2


@pytest.mark.parametrize("seed", range(SEEDS[0], SEEDS[-1] + 1))
def test_chains_of_sql_tables_end_as_a_clean_run(w, seed):
    recorded = Recorded(w.dwctl, w.folder, seed)
    try:
        Chains(recorded).play()
    finally:
        print(f"# DW_PROPERTY_SEEDS={seed}", *recorded.script, recorded.question, sep="\n")
        recorded.close()
