"""A widening rewrites a source and its tables: stopped at any write or sync, it leaves all old or all new."""

import copy
import json
import signal
import subprocess

import pytest

from story import DEFINITION, Step, put_store, state_of


@pytest.mark.parametrize("kind", ["write", "sync"])
def test_a_widening_that_is_killed_leaves_the_store_as_before_or_after(w, shim, rng, story, kind):
    wider = copy.deepcopy(DEFINITION)
    wider["sources"]["refund_events"]["columns"] |= {"amount": "text", "paid": "timestamp"}
    step = Step("widen", ("apply", w.file("wider.json", json.dumps(wider))), story.steps["prune"].data, [])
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
