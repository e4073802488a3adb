"""Stores that earlier releases wrote are read as they are, and migrate whole. tests/stores/make.py writes them."""

import contextlib
import fcntl
import os
import re
import shutil

import pytest

from support.harness import ROOT, at, day, event, text_of
from support.kept import FORMAT, KEPT_FORMATS, Kept, entries, format_of, hold_open

OLD_FORMATS = [number for number in KEPT_FORMATS if number < FORMAT]


@pytest.fixture
def first(w):
    kept = Kept(1)
    kept.restore(w)
    return kept


def write_nothing(w, **options):
    """A write that changes no row. Returns standard error."""
    return w.messages("apply", w.file("same.json", w.run("definition").stdout), **options)


@contextlib.contextmanager
def folder_locked(w, how):
    """Release 1.0.0 holds a shared lock on the folder while it has the store open, and its compact an exclusive one."""
    folder = os.open(w.store, os.O_RDONLY)
    try:
        fcntl.flock(folder, how | fcntl.LOCK_NB)
        yield
    finally:
        os.close(folder)


@pytest.mark.parametrize("number", KEPT_FORMATS)
def test_a_kept_store_is_read_as_it_is_and_carries_on(w, number):
    kept = Kept(number)
    kept.restore(w)
    kept.expect_answers(w)
    w.run("verify", "--deep")
    assert kept.is_untouched(w)

    assert w.ingest(*kept.notes["replay"]) == {"duplicate": 1, "ignored": 1}
    w.load(13)
    assert w.rows("get", "users", 2, "--as-of", day(9))[0]["city"] == "late"
    w.run("verify", "--deep")
    assert format_of(w.store) == FORMAT


@pytest.mark.parametrize("number", OLD_FORMATS)
def test_the_first_write_migrates_a_store_whole_and_says_so_once(w, number):
    kept = Kept(number)
    kept.restore(w)
    assert f"migrated {w.store} from format {number} to {number + 1}: " in write_nothing(w)
    assert "migrated" not in write_nothing(w)
    migrations = [run for run in w.rows("runs") if run["command"] == "migrate"]
    assert [run["outcome"] for run in migrations] == ["done"] * (FORMAT - number)
    kept.expect_answers(w)
    w.run("verify", "--deep")


def test_dry_runs_and_copies_migrate_nothing(w, first):
    with folder_locked(w, fcntl.LOCK_SH):
        report, = w.rows("ingest", "--dry-run", stdin=text_of(first.notes["replay"]))
        assert (report["duplicate"], report["ignored"]) == (1, 1)
        assert w.rows("load", "--dry-run", "--date", day(13))
        w.run("apply", "--dry-run", w.file("same.json", w.run("definition").stdout))
        w.run("backup", w.folder / "copy")
    assert first.is_untouched(w)
    w.run("compact")
    assert format_of(w.store) == format_of(w.folder / "copy") == 1


def test_the_first_release_holds_the_migration_off(w, first):
    with folder_locked(w, fcntl.LOCK_SH):
        message = write_nothing(w, status=4)
        assert "from format 1 to 2: a process of dwctl 1.0.0 has it open" in message
    assert first.is_untouched(w)
    assert "migrated" in write_nothing(w)


def test_a_reader_of_this_release_holds_off_compact_but_not_the_migration(w, first):
    reader = hold_open(w, "get", "users", "--keys", "-")
    assert "is in use" in w.messages("compact", status=4)
    assert "migrated" in w.messages("load", "--date", day(13))
    assert b"city 12" in reader.communicate()[0] and reader.returncode == 0


def test_a_process_notices_that_the_first_release_has_compacted_the_store(w, first):
    writer = hold_open(w, "ingest", line=b"{")
    with folder_locked(w, fcntl.LOCK_EX):
        os.rename(shutil.copy(w.store / "data.mdb", w.folder), w.store / "data.mdb")
    _, message = writer.communicate(text_of(first.notes["replay"]).encode()[1:])
    assert writer.returncode == 4 and b"was replaced while this process had it open" in message
    assert first.is_untouched(w)


def test_only_the_sources_of_format_1_are_marked_as_such(w, first):
    def marked():
        return sorted(key for key in entries(w.store, "#catalog") if re.match(rb"origin/(?!live\.)", key))

    definition = w.definition()
    refunds = definition["sources"]["refund_events"]
    definition["sources"]["later"] = refunds | {"from": "later"}
    w.apply(definition)
    assert marked() == [b"origin/refund_events", b"origin/user_events"]
    del definition["sources"]["refund_events"], definition["tables"]["refunds"]
    w.apply(definition, "--drop")
    definition["sources"]["refund_events"] = refunds
    w.apply(definition)
    assert marked() == [b"origin/user_events"]


@pytest.mark.parametrize("table, column, last_day", [("user", "city", 12), ("brand", "tags", 1)],
                         ids=["source", "live table"])
def test_a_flip_is_a_replay_on_the_days_that_format_1_stored(w, first, table, column, last_day):
    def flips(n):
        return [event("update", at(n), {"id": 1, column: new}, table, old={column: old})
                for old, new in ("ab", "ba", "ab")]

    assert w.ingest(*flips(last_day)) == {"stored": 2, "duplicate": 1}
    assert w.ingest(*flips(14)) == {"stored": 3}


def test_the_newest_kept_store_is_of_this_format_and_has_every_side_part():
    assert KEPT_FORMATS == list(range(1, FORMAT + 1))
    sides = re.findall(r'X\(SIDE_\w+, "(.+?)"', (ROOT / "store/catalog/sides.h").read_text())
    data = Kept(FORMAT).data
    assert sides and not [side for side in sides if f"#{side}".encode() not in data]
