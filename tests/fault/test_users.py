"""Other users and readers: write-protected stores, root, containers, and a reader that holds space back."""

import contextlib
import os
import re
import shlex
import subprocess
import time
from pathlib import Path

import pytest

from support.harness import at, day, event, parse
from support.kept import hold_open

NOBODY = 65534
POWERLESS = ("unshare", "--user")  # the same user, but bound by file modes even if it is root
READS = (("get", "z", 1), ("history", "z", 1), ("scan", "s"), ("query", "select * from z"), ("status",), ("runs",),
         ("verify", "--deep"))


@pytest.fixture
def loaded(w):
    w.init()
    w.ingest(*(event("update", at(n), {"id": 1, "v": str(n)}) for n in (1, 2, 3)))
    w.load(2)


@contextlib.contextmanager
def under(w, *prefix):
    """The commands that `w` starts meanwhile have this prefix."""
    plain = w.command
    w.command = lambda *args: [*prefix, *plain(*args)]
    try:
        yield
    finally:
        del w.command


def read_only_mount(w):
    store = shlex.quote(str(w.store))
    return under(w, "unshare", "-rm", "sh", "-c", f'mount --bind -o ro {store} {store} && exec "$0" "$@"')


def protect(*paths):
    for path in paths:
        path.chmod(path.stat().st_mode & ~0o222)


def start_reader(w):
    return hold_open(w, "get", "z", "--keys", "-")


@pytest.mark.parametrize("with_lock_files", [True, False])
@pytest.mark.parametrize("how", ["modes", "mount"])
def test_a_store_that_cannot_be_written_answers_every_read(w, loaded, how, with_lock_files):
    answers = [w.rows(*words) for words in READS]
    for name in () if with_lock_files else ("lock.mdb", "gate.lock", "turn.lock"):
        (w.store / name).unlink()
    if how == "modes":
        protect(w.store, *w.store.iterdir())
    with under(w, *POWERLESS) if how == "modes" else read_only_mount(w):
        assert [w.rows(*words) for words in READS] == answers
        w.run("backup", w.folder / "copy")
        for write in (("load", "--date", day(3)), ("compact",)):
            assert re.search("cannot write to the store in .*: (Permission denied|Read-only)",
                             w.messages(*write, status=4))
    w.store.chmod(0o700)
    w.store = w.folder / "copy"
    with under(w, *POWERLESS):
        assert w.load(3)


def test_a_reader_without_the_lock_file_and_a_writer_exclude_each_other(w, loaded):
    other = start_reader(w)
    with read_only_mount(w):
        assert "another process may be writing" in w.messages("scan", "z", status=4)
        other.communicate()
        reader = start_reader(w)
    assert "reading it as a write-protected one" in w.messages("load", "--date", day(3), status=4)
    assert "is in use" in w.messages("compact", status=4)
    reader.communicate()
    assert w.load(3)


def test_a_reader_that_may_write_only_the_lock_file_works_beside_others(w, loaded):
    start_reader(w)
    protect(w.store / "data.mdb")
    with under(w, *POWERLESS):
        assert w.rows("get", "z", 1)[0]["v"] == "2"
        w.run("verify")
        assert "Permission denied" in w.messages("load", "--date", day(3), status=4)


def test_a_store_that_others_may_write_is_not_read_without_its_lock_file(w, loaded):
    for name in ("data.mdb", "lock.mdb"):
        (w.store / name).chmod(0o460)
    with under(w, *POWERLESS):
        assert "its owner may be writing" in w.messages("scan", "z", status=4)


def test_lock_files_are_as_open_as_the_data_file(w, loaded):
    w.run("backup", w.folder / "copy")
    w.store = w.folder / "copy"
    (w.store / "lock.mdb").unlink()
    (w.store / "data.mdb").chmod(0o660)
    if os.geteuid() == 0:
        os.chown(w.store / "data.mdb", NOBODY, NOBODY)
    w.run("load", "--date", day(3), umask=0o077)
    access = {path.name: (path.stat().st_uid, path.stat().st_gid, path.stat().st_mode) for path in w.store.iterdir()}
    assert len(access) == 4 and set(access.values()) == {access["data.mdb"]}


def test_a_second_container_with_the_same_pid_is_told_why_not(w, loaded):
    with under(w, "unshare", "-rpf", "--kill-child"):
        first = start_reader(w)
        assert "by a process with the same pid, 1," in w.messages("load", "--date", day(3), status=4)
        assert parse(first.communicate(b"1\n")[0].decode())[0]["v"] == "2"
        assert w.load(3)


@pytest.mark.parametrize("end", ["kill", "finish"])
def test_a_reader_that_holds_space_back_is_named_and_the_space_is_used_again(w, end):
    def growth():
        before = (w.store / "data.mdb").stat().st_size
        for _ in range(15):
            w.ingest(*(event("update", now, {"id": key, "v": f"{time.time_ns()}"}) for key in range(0, 3000, 30)))
        return (w.store / "data.mdb").stat().st_size - before

    w.init()
    now = int(time.time())
    w.ingest(*(event("insert", now, {"id": key, "v": "x" * 100}) for key in range(3000)))
    reader = w.start("scan", "s", stdout=subprocess.PIPE)
    w.start("ingest", stdin=subprocess.PIPE)  # keeps LMDB from starting its table of readers afresh
    reader.stdout.read(1)
    w.run("status", "--check")
    assert growth() > 4 << 20
    assert f"the reader with pid {reader.pid} " in w.run("status", "--check", status=1).stdout.decode()
    if end == "kill":
        reader.kill()
    reader.communicate()
    w.run("status", "--check")
    assert growth() < 1 << 20


@pytest.mark.parametrize("text, size", [("1073741824", 1 << 30), ("10G", 10 << 30), ("512mb", 512 << 20),
                                        ("1TiB", 1 << 40)])
def test_the_map_has_the_size_that_is_asked_for(w, loaded, text, size):
    w.env["DW_MAP_SIZE"] = text
    maps = Path(f"/proc/{start_reader(w).pid}/maps").read_text()
    ranges = re.findall(r"^(\w+)-(\w+) .*/data\.mdb$", maps, re.M)
    assert size in [int(end, 16) - int(start, 16) for start, end in ranges]


@pytest.mark.parametrize("text", ["ten", "1.5G", "-1", "0", "10 G", "10X", "10iB", "99999999999999999999", "9999T"])
def test_a_map_size_that_is_none_is_refused(w, loaded, text):
    w.env["DW_MAP_SIZE"] = text
    assert f'DW_MAP_SIZE is "{text}"' in w.messages("ingest", status=2)
