"""`export --format events`: another store that ingests the lines builds the same tables."""

import json
import random

import pytest

from support.harness import at, counts_of, day, event, text_of
from support.typed import COLUMNS, load_typed, put
from support.workload import to_json

MASKED = {"id": "int", "v": {"type": "text", "from": "value"}, "w": "int", "p": {"type": "text", "mask": "hmac-sha256"},
          "t": {"type": "timestamp", "zone": "UTC"}}


def export(w, name="out", *more):
    w.run("export", "s", w.folder / name, "--format", "events", *more)
    return w.folder / name


def move_to(w, name, *definition):
    w.store = w.folder / name
    w.init(*definition)


def random_line(rng, n):
    """Close in time and often out of order, so that events follow one another, also over midnight."""
    ts, key = at(rng.randint(1, 4), rng.choice([5, 43200, 86380])) + rng.randint(0, 30), rng.randint(1, 5)
    data = {"value": rng.choice(["a", "b", None]), "w": n, "p": "13800000001", "t": "2020-06-14 01:00:00"}
    data = {"id": key} | dict(rng.sample(sorted(data.items()), rng.randint(1, 4)))
    more = rng.choice([{}, {"position": f"bin.000001:{rng.randint(1, 999)}"}, {"old": {"id": rng.randint(1, 5)}}])
    if rng.random() < 0.02:
        return to_json({"op": "t", "source": {"db": "db", "table": "t", "ts_ms": ts * 1000}})
    return event(rng.choice(["insert", "update", "update", "update", "delete"]), ts, data, **more)


@pytest.mark.parametrize("seed", range(4))
def test_a_random_history_builds_the_same_tables(w, seed):
    rng, definition = random.Random(f"{w.seed}/{seed}"), (MASKED, {"deletes": "apply"})
    w.env["DW_MASK_KEY"] = "both stores have it"
    w.init(*definition)
    lines = [random_line(rng, n) for n in range(60)]
    for start in range(0, 60, 20):
        w.ingest(*lines[start:start + 20])
        dump = w.file("dump.csv", "id,v\n" + "".join(f"{key},d{start}\n" for key in rng.sample(range(1, 7), 3)))
        w.run("ingest", "--source", "s", "--date", day(rng.randint(1, 4)), "--full", dump)
        export(w, "out", "--update")
    w.load(5)
    want, out = w.rows("scan", "z"), w.folder / "out"
    exported = "".join(path.read_text() for path in sorted(out.glob("*.jsonl"))).splitlines()
    assert want and not any("13800000001" in line for line in exported)

    move_to(w, "second", *definition)
    cut = rng.randrange(len(exported))
    assert w.ingest(*exported[:cut + 1]) == {"stored": cut + 1}  # as after a kill
    w.load(5)
    assert counts_of(w.rows("ingest", out)[0])["duplicate"] == cut + 1
    w.load(5)
    assert w.rows("scan", "z") == want
    assert "stored" not in w.ingest(*lines[:20])
    w.run("verify", "--deep")

    again = export(w, "again")
    move_to(w, "third", *definition)
    w.run("ingest", "--strict", again)
    w.load(5)
    assert w.rows("scan", "z") == want


def test_every_type_comes_back(w):
    load_typed(w)
    want, out = w.rows("scan", "s"), export(w)
    move_to(w, "second", COLUMNS)
    w.run("ingest", "--strict", out)
    assert w.rows("scan", "s") == want


def test_a_line_that_does_not_fit_the_store_is_rejected(w):
    w.env["DW_MASK_KEY"] = "one"
    w.init(MASKED)
    w.ingest(event("insert", at(1), {"id": 1, "w": 2}))
    line = json.loads((export(w) / f"{day(1)}.jsonl").read_text())
    for change, cause in (({"secret": "00000000"}, "another mask key"), ({"data": {"id": 1, "x": 1}}, 'no column "x"'),
                          ({"data": {"w": 1}}, "fits the key"), ({"record": line["record"][:-2]}, "as an export wrote"),
                          ({"day": "9999-99-99"}, "ahead of the clock"), ({"type": "other"}, "lacks its")):
        assert cause in w.messages("ingest", stdin=text_of([json.dumps(line | change)]), status=3)
    assert w.ingest(json.dumps(line | {"dwctl_source": "z"})) == {"unrouted": 1}


def test_only_a_source_has_events_and_a_pruned_one_says_so(w):
    w.init()
    put(w, (1, 1, "a"), (2, 1, "b"))
    w.load(2)
    assert "export a source" in w.messages("export", "z", w.folder / "out", "--format", "events", status=2)
    w.run("prune", "--before", day(2))
    assert f"sealed through {day(1)}" in w.messages("export", "s", w.folder / "out", "--format", "events")
    assert [path.name for path in (w.folder / "out").glob("*.jsonl")] == [f"{day(2)}.jsonl"]
