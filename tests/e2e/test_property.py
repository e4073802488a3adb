"""Whatever was replayed, late, rolled back, retracted, changed or killed, the tables end as a clean run leaves them.

DW_PROPERTY_SEEDS=1-2000 runs more seeds, and DW_PROPERTY_SEEDS=77 one. A failure prints its commands as a script.
"""

import os
import random

import pytest

from support.harness import counts_of, text_of
from support.producer import PRODUCERS, Database
from support.trial import Recorded, Trial
from support.workload import to_json

SEEDS = [int(seed) for seed in os.environ.get("DW_PROPERTY_SEEDS", "1-8").split("-")]


@pytest.mark.parametrize("seed", range(SEEDS[0], SEEDS[-1] + 1))
def test_random_steps_end_as_a_clean_run(w, seed):
    recorded = Recorded(w.dwctl, w.folder, seed)
    try:
        Trial(recorded).play()
    finally:
        print(f"# DW_PROPERTY_SEEDS={seed}", *recorded.script, recorded.question, sep="\n")
        recorded.close()


@pytest.mark.parametrize("seed", range(SEEDS[0], SEEDS[-1] + 1 + len(PRODUCERS)))
def test_the_warehouse_equals_the_database_whatever_its_producer_does(w, seed):
    chance = random.Random(seed)
    database = Database(chance, PRODUCERS[seed % len(PRODUCERS)], days=4)
    w.init({"id": "int", "v": "text", "long": "text"}, {"deletes": "apply"})
    w.run("route", "add", "t", "now", "--columns", "id,v,long", "--deletes", "apply")
    for n, batch in enumerate(database.batches):
        send(w, batch)
        if chance.random() < 0.3:
            assert "stored" not in send(w, chance.choice(database.batches[:n + 1])), "a replay"
        if chance.random() < 0.2:
            w.load(chance.randint(1, 4))
    w.load(4)
    for date, rows in database.truth.items():
        found = w.rows("scan", "z", "--as-of", date)
        assert [{name: row[name] for name in ("id", "v", "long")} for row in found] == rows
    if not database.dumps:
        assert w.rows("scan", "live.now") == rows
    w.run("verify", "--deep")


def send(w, batch):
    if isinstance(batch, list):
        return w.ingest(*batch)
    moment, rows = batch
    dump = w.file("dump.jsonl", text_of(map(to_json, rows)))
    return counts_of(w.rows("ingest", "--source", "s", "--input", "jsonl", "--at", moment, "--full", dump)[0])
