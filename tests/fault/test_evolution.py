"""A widening and a refill rewrite stored events: stopped at any write or sync, each leaves all old or all new."""

import copy
import json
import signal
import subprocess

import pytest

from story import DEFINITION, Step, put_store, state_of
from support.harness import at, event, text_of


def kill_at_random(w, shim, rng, kind, step):
    put_store(w, step.data)
    step.states.append(state_of(w))
    with shim.striking(kind):
        w.run(*step.args)
    calls = shim.calls()
    step.states.append(state_of(w))
    assert calls and step.states[0] != step.states[1]
    for nth in {1, calls, *rng.sample(range(1, calls + 1), min(calls, 6))}:
        step.start(w)
        with shim.striking(kind, nth, "kill"):
            assert w.start(*step.args, stderr=subprocess.DEVNULL).wait(120) == -signal.SIGKILL
        step.check(w, acknowledged=False)
        step.finish(w)


@pytest.mark.parametrize("kind", ["write", "sync"])
def test_a_widening_that_is_killed_leaves_the_store_as_before_or_after(w, shim, rng, story, kind):
    wider = copy.deepcopy(DEFINITION)
    wider["sources"]["refund_events"]["columns"] |= {"amount": "text", "paid": "timestamp"}
    step = Step("widen", ("apply", w.file("wider.json", json.dumps(wider))), story.steps["prune"].data, [])
    kill_at_random(w, shim, rng, kind, step)


@pytest.mark.parametrize("kind", ["write", "sync"])
def test_a_refill_that_is_killed_leaves_the_store_as_before_or_after(w, shim, rng, story, kind):
    narrow = copy.deepcopy(DEFINITION)
    del narrow["sources"]["user_events"]["columns"]["seen"], narrow["sources"]["refund_events"]["columns"]["amount"]
    # After a change of key that inherits, an ordinary ingest commits, and only then goes on to the next file.
    moved = [event("insert", at(1), {"id": -1, "seen": "x"}, "user"),
             event("update", at(2), {"id": -2}, "user", old={"id": -1})]
    files = w.file("moved.jsonl", text_of(moved)), story.steps["ingest"].args[1]
    w.define(narrow)
    w.run("route", "add", "user", "latest", "--columns", "id,city")
    w.run("ingest", *files)
    w.load(3)
    w.apply(DEFINITION)
    step = Step("refill", ("ingest", "--refill", *files), (w.store / "data.mdb").read_bytes(), [])
    kill_at_random(w, shim, rng, kind, step)
