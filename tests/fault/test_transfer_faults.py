"""A query, an export and an import, with each of their allocations, writes and syncs failing in turn."""

import shutil
import signal

import pytest

from story import LONG
from support.harness import at, day, event
from test_faults import CAUSES, expect_clean_end

COLUMNS = {"id": "int", "g": "int", "v": "decimal(30,6)"}
SQL = f"""select a.id, sum(b.v), md5(a.dt) from z('{day(2)}') a left join z b on b.g = a.id
          where a.id in (0, '1', 2) group by 1 order by 2"""


@pytest.fixture
def loaded(w):
    w.init(COLUMNS)
    w.ingest(*(event("update", at(1 + n // 3), {"id": n % 3, "g": n % 2, "v": f"{n}234567890123456.75"})
               for n in range(6)))
    w.load(2)
    return w


def strike_each(w, shim, rng, kind, words, reset):
    """Yields the command's end without a fault, then with each; in CI with a few."""
    def run(nth):
        reset()
        with shim.striking(kind, nth):
            done = w.run(*words, status=None)
        # simdjson allocates at its first use, where nothing can be caught; that too must exit 4 and harm nothing.
        expect_clean_end(done, CAUSES[kind] + "|terminate called" * (kind == "alloc"))
        return done

    yield run(0)
    calls = range(1, shim.calls() + 1)
    assert calls
    for nth in calls if LONG else rng.sample(calls, min(len(calls), 15)):
        yield run(nth)


def test_a_query_without_memory_gives_no_other_answer(loaded, shim, rng):
    clean, *ends = strike_each(loaded, shim, rng, "alloc", ["query", SQL], lambda: None)
    assert {done.stdout for done in ends if done.returncode == 0} <= {clean.stdout}
    assert any(done.returncode for done in ends)


@pytest.mark.parametrize("kind", CAUSES)
def test_an_export_is_whole_or_not_there(loaded, shim, rng, kind):
    out = loaded.folder / "out"
    files = [{path: path.is_file() and path.read_bytes() for path in out.rglob("*")} if done.returncode == 0 else None
             for done in strike_each(loaded, shim, rng, kind, ["export", "z", out], lambda: shutil.rmtree(out, True))]
    assert None in files and all(found in (None, files[0]) for found in files)


def readable(path):
    """What a reader would take: an export's hidden names start with `_` or `.`."""
    found = [path] if path.is_file() else path.rglob("*")
    return {file: file.read_bytes() for file in found
            if file.is_file() and not any(part[0] in "._" for part in file.relative_to(path.parent).parts)}


@pytest.mark.parametrize("what, form", [("--all", "parquet"), ("--all", "sqlite"), ("s", "events")])
@pytest.mark.parametrize("kind", ["write", "sync"])
@pytest.mark.parametrize("earlier", [False, True])
def test_a_killed_export_leaves_only_whole_files_and_an_update_ends_it(loaded, shim, what, form, kind, earlier):
    w, place, saved = loaded, loaded.folder / "place", loaded.folder / "saved"
    words = ["export", what, place / "out", "--format", form, "--update"]
    place.mkdir()
    if earlier:
        w.run(*words)
    shutil.copytree(place, saved)
    old = readable(place / "out")
    w.run("forget", "s", 1)
    w.ingest(event("update", at(3), {"id": 0, "g": 7}))
    w.load(3)
    with shim.striking(kind):
        w.run(*words)
    new, calls = readable(place / "out"), shim.calls()
    assert calls and new != old
    for nth in range(1, calls + 1):
        shutil.rmtree(place)
        shutil.copytree(saved, place)
        with shim.striking(kind, nth, "kill"):
            w.run(*words, status=-signal.SIGKILL)
        assert readable(place / "out").items() <= old.items() | new.items()
        w.run(*words)
        assert readable(place / "out") == new and not list(place.rglob("*.tmp"))


@pytest.mark.parametrize("kind", CAUSES)
def test_an_import_is_whole_or_not_there(loaded, shim, rng, kind):
    w, rows = loaded, loaded.rows("scan", "z")
    w.run("export", "z", w.folder / "out")
    w.store = w.folder / "second"

    def reset():
        shutil.rmtree(w.store, True)
        w.init(COLUMNS)

    for done in strike_each(w, shim, rng, kind, ["import", "z", w.folder / "out", "--date", day(2)], reset):
        assert w.rows("scan", "z") in ([rows, []] if done.returncode else [rows])
        w.run("verify")
