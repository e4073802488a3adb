"""The migration of a format 1 store, killed or failing at each of its writes and syncs."""

import fcntl
import os
import signal

import pytest

from support.kept import FORMAT, Kept, format_of


@pytest.fixture
def kept(w):
    kept = Kept(1)
    kept.restore(w)
    w.file("same.json", w.run("definition").stdout)
    return kept


@pytest.mark.parametrize("kind", ["write", "sync"])
@pytest.mark.parametrize("act", ["kill", "always"])
def test_a_migration_that_is_cut_short_loses_nothing_and_is_done_once(w, shim, kept, kind, act):
    write = ("apply", w.folder / "same.json")
    rows = w.rows("scan", "users")
    with shim.striking(kind):
        w.run(*write)
    formats = set()
    for nth in range(1, shim.calls() + 1):
        kept.restore(w)
        with shim.striking(kind, nth, act):
            assert w.start(*write).wait() == (-signal.SIGKILL if act == "kill" else 4)
        formats.add(format_of(w.store))
        assert w.rows("scan", "users") == rows
        w.run(*write)
        assert [run["command"] for run in w.rows("runs")].count("migrate") == FORMAT - 1
        w.run("verify", "--deep")
    assert formats >= {1, FORMAT}


def test_the_first_release_cannot_open_the_store_until_the_format_is_raised(w, shim, kept):
    with shim.striking("sync", 1, "stop"):
        writer = w.start("apply", w.folder / "same.json")
    os.waitpid(writer.pid, os.WUNTRACED)
    folder = os.open(w.store, os.O_RDONLY)
    with pytest.raises(BlockingIOError):
        fcntl.flock(folder, fcntl.LOCK_SH | fcntl.LOCK_NB)
    writer.send_signal(signal.SIGCONT)
    fcntl.flock(folder, fcntl.LOCK_SH)  # as 1.0.0 does before it reads the format
    assert format_of(w.store) > 1
    assert writer.wait() == 0
    os.close(folder)
