"""Parquet, SQLite and workbooks: which files are written, kept and removed. tests/peers reads them."""

import fcntl
import io
import json
import os
import signal
import sqlite3
import time
import zipfile
from contextlib import closing
from xml.etree import ElementTree

import pytest

from support.harness import at, day, event
from support.typed import ROWS, load_typed, put

OPEN_FILE = "dt=9999-12-31/part-00000.parquet"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*")
            if path.is_file() and path.name != "_export.txt"}


def export(w, *args, kind="parquet", **options):
    done = w.run("export", *args, "--format", kind, **options)
    return [json.loads(line) for line in done.stdout.splitlines()] or done.stderr.decode()


def update(w, *what):
    """Updates the folder `out`, checks that it is as a new export would be, and returns (written, kept)."""
    report = export(w, *what, w.folder / "out", "--update")
    fresh = w.folder / f"fresh{len(list(w.folder.iterdir()))}"
    export(w, *what, fresh)
    assert contents(w.folder / "out") == contents(fresh)
    assert not [path for path in (w.folder / "out").rglob("*") if path.is_dir() and not any(path.iterdir())]
    return sum(row["written"] for row in report), sum(row["kept"] for row in report)


@pytest.fixture
def history(w):
    w.init()
    put(w, *((n, 1, str(n)) for n in range(1, 6)), (1, 2, "x"))
    w.load(4)
    return w


def test_an_update_writes_what_differs(history):
    w = history
    assert update(w, "z") == (4, 0)
    kept = (w.folder / f"out/dt={day(1)}/part-00000.parquet").stat()
    assert update(w, "z") == (0, 4)
    w.load(5)
    assert update(w, "z") == (2, 3)
    w.ingest(event("update", at(2, 50000), {"id": 1, "v": "L"}))
    w.load(5)
    assert update(w, "z") == (1, 4)
    w.run("rollback", "--date", day(2))
    assert update(w, "z") == (1, 1)
    assert (w.folder / f"out/dt={day(1)}/part-00000.parquet").stat().st_mtime_ns == kept.st_mtime_ns
    (w.folder / "out" / OPEN_FILE).unlink()
    assert update(w, "z") == (1, 1)


def test_an_update_follows_the_definition_and_forget(history):
    w = history
    w.run("route", "add", "t", "latest", "--columns", "id,v")
    put(w, (5, 3, "y"))
    assert update(w, "--all") == (5, 0)
    assert json.loads((w.folder / "out/_loaded.json").read_text()) == {"z": day(4)}
    w.run("forget", "s", 2)
    assert update(w, "--all") == (1, 4)

    definition = w.definition()
    definition["sources"]["s"]["columns"]["more"] = "int"
    w.apply(definition)
    assert update(w, "--all") == (4, 1)
    definition["tables"] = {"other": definition["tables"]["z"]}
    w.apply(definition, "--drop")
    update(w, "--all")
    assert not (w.folder / "out/z").exists()
    assert json.loads((w.folder / "out/_definition.json").read_text()) == definition


def test_an_update_touches_only_its_own_export(history):
    w, out = history, history.folder / "out"
    out.mkdir()
    (out / "notes").write_text("mine")
    assert "is not empty" in export(w, "z", out, "--update", status=2)
    (out / "notes").unlink()
    export(w, "z", out)
    assert "give --update" in export(w, "z", out, status=2)
    assert "an export of other tables" in export(w, "--all", out, "--update", status=2)

    notes = out / f"dt={day(3)}/notes"
    notes.write_text("mine")
    w.run("rollback", "--date", day(2))
    export(w, "z", out, "--update")
    assert list(notes.parent.iterdir()) == [notes]

    outside = w.file("outside", "mine")
    with (out / "_export.txt").open("a") as manifest:
        manifest.write("0 0 0 0 ../outside\n")
    assert "not as an export wrote it" in export(w, "z", out, "--update", status=2)
    assert outside.exists()


def test_an_update_keeps_a_files_mode_and_replaces_no_other_file(history):
    w, out = history, history.folder / "out"
    export(w, "z", out)
    (out / OPEN_FILE).chmod(0o600)
    mine = out / f"dt={day(4)}/part-00000.parquet"
    mine.parent.mkdir()
    mine.write_text("mine")
    w.load(5)
    assert "no export wrote it" in export(w, "z", out, "--update", status=2)
    assert mine.read_text() == "mine"
    mine.unlink()
    assert update(w, "z") == (2, 3)
    assert (out / OPEN_FILE).stat().st_mode & 0o777 == 0o600


def test_an_empty_table_has_a_file_and_so_has_a_real_last_day(w):
    w.init({"id": "int", "done": "date"}, table={"kind": "snapshot", "complete_on": ["done"]})
    update(w, "z")
    assert list(contents(w.folder / "out")) == [OPEN_FILE]
    w.ingest(event("insert", at(1), {"id": 1, "done": "9999-12-31"}), event("insert", at(1), {"id": 2}))
    w.load(1)
    assert [update(w, "z"), update(w, "z")] == [(2, 0), (0, 2)]
    assert sorted(contents(w.folder / "out")) == [OPEN_FILE, "dt=9999-12-31/part-00001.parquet"]


def test_one_export_at_a_time(history):
    out = history.folder / "out"
    export(history, "z", out)
    folder = os.open(out, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    assert "another export" in export(history, "z", out, "--update", status=4)
    os.close(folder)


@pytest.mark.parametrize("args, kind, cause", [
    (["--all", "out"], "csv", "Parquet or SQLite only"), (["z", "out", "--update"], "hive", "cannot be updated"),
    (["--all", "z", "out"], "parquet", "not both"), (["z"], "parquet", "needs a DIR"),
    (["z", "no/out"], "sqlite", "no folder")])
def test_a_wrong_export_is_refused(history, args, kind, cause):
    assert cause in export(history, *args, kind=kind, status=2, cwd=history.folder)
    assert not (history.folder / "out").exists()


def test_a_result_that_no_type_holds_names_the_cast(history):
    sql = "select 9007199254740993 as n union all select 0.5"
    done = history.run("query", sql, "--format", "parquet", status=2)
    assert done.stdout == b"" and b"'n'" in done.stderr and b"cast(" in done.stderr


@pytest.mark.parametrize("sql, cause", [
    ("select printf('%.*c', 32768, 'x') as long", "'long' in row 2 does not fit"),
    ("with recursive c(n) as (select null union all select n from c) select n from c", "1,048,575 rows")])
def test_what_a_sheet_cannot_hold_is_refused(history, sql, cause):
    done = history.run("query", sql, "--format", "xlsx", status=2)
    assert cause in done.stderr.decode() and not zipfile.is_zipfile(io.BytesIO(done.stdout))


def test_a_workbook_is_a_sound_archive_of_xml(w):
    load_typed(w)
    with zipfile.ZipFile(io.BytesIO(w.run("scan", "z", "--format", "xlsx").stdout)) as book:
        parts = {name: ElementTree.fromstring(book.read(name)) for name in book.namelist()}
    texts = [text.text for text in parts["xl/worksheets/sheet1.xml"].iterfind(".//{*}t")]
    assert {'文 "本"', "0705_x0000_\n🙂", str(2**63 - 1), "1582-10-10"} <= set(texts)


def test_sqlite_has_every_type_and_an_index(w):
    load_typed(w)
    path = w.folder / "all.sqlite"
    (report,) = export(w, "--all", path, kind="sqlite")
    assert (report["rows"], report["bytes"] > 0) == (len(ROWS), True)
    with closing(sqlite3.connect(path)) as db:
        assert [row[2] for row in db.execute("pragma table_info(z)")] == [
            "INTEGER", "REAL", "BOOLEAN", "TEXT", "DATE", "TIMESTAMP", "DECIMAL(9,2)", "TEXT", "TEXT", *["DATE"] * 3]
        assert db.execute("select * from z where id = 1").fetchall() == [
            (1, 0.1, 1, "0705\0\n🙂", "1582-10-10", "2020-03-08 02:30:00.000001", 16.2, "0", "-0.000001",
             day(1), "9999-12-31", "9999-12-31")]
        assert db.execute('select "文 ""本""" from z order by id limit 2').fetchall() == [("",), (None,)]
        assert "USING INDEX" in db.execute("explain query plan select * from z where id = 1").fetchone()[3]


def test_sqlite_replaces_only_its_own_file(history):
    w, path = history, history.folder / "all.sqlite"
    export(w, "--all", path, kind="sqlite")
    assert "give --update" in export(w, "--all", path, kind="sqlite", status=2)
    w.file(".all.sqlite.tmp", "what a killed export left")
    w.run("forget", "s", 2)
    export(w, "--all", path, "--update", kind="sqlite")
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("select distinct id from z").fetchall() == [(1,)]
    assert not list(w.folder.glob(".*"))

    with closing(sqlite3.connect(w.folder / "mine.sqlite")) as db:
        db.execute("create table mine (a)")
    assert "is no SQLite export" in export(w, "--all", w.folder / "mine.sqlite", "--update", kind="sqlite", status=2)


def test_a_decimal_is_a_number_in_sqlite_unless_a_value_is_too_long(w):
    w.init({"id": "int", "short": "decimal(16,2)", "long": "decimal(16,2)"})
    w.ingest(event("insert", at(1), {"id": 1, "short": "16.20", "long": "99999999999999.99"}),
             event("insert", at(1), {"id": 2, "short": "249.00", "long": "1.00"}))
    w.load(1)
    said = w.messages("export", "--all", w.folder / "all.sqlite", "--format", "sqlite")
    assert "z.long has a number of over 15 digits" in said and "z.short" not in said
    with closing(sqlite3.connect(w.folder / "all.sqlite")) as db:
        assert db.execute("select id from z where short > 50").fetchall() == [(2,)]
        assert db.execute("select long from z where id = 1").fetchall() == [("99999999999999.99",)]


def test_a_sqlite_update_keeps_a_link_and_the_mode_and_waits_for_a_writer(history):
    w, path, link = history, history.folder / "all.sqlite", history.folder / "link.sqlite"
    export(w, "--all", path, kind="sqlite")
    path.chmod(0o600)
    link.symlink_to(path.name)
    w.run("forget", "s", 2)
    with closing(sqlite3.connect(path)) as db:
        db.executescript("pragma journal_mode = wal; create table mine (a)")
        assert "all.sqlite-wal exists" in export(w, "--all", link, "--update", kind="sqlite", status=4)
    export(w, "--all", link, "--update", kind="sqlite")
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("select distinct id from z").fetchall() == [(1,)]


def add_view(w, sql):
    definition = w.definition()
    definition["tables"]["seen"] = {"kind": "view", "sql": sql}
    w.apply(definition)


def test_a_view_is_one_file_or_table(history):
    w = history
    add_view(w, "select id, v || '!' as loud from z(:day)")
    assert update(w, "seen") == (1, 0)
    assert list(contents(w.folder / "out")) == ["part-00000.parquet"]
    assert [(row["rows"], row["kept"]) for row in export(w, "seen", w.folder / "out", "--update")] == [(2, 1)]
    export(w, "--all", w.folder / "all.sqlite", kind="sqlite")
    with closing(sqlite3.connect(w.folder / "all.sqlite")) as db:
        assert db.execute("select * from seen").fetchall() == [(1, "4!"), (2, "x!")]
        assert [row[2] for row in db.execute("pragma table_info(seen)")] == ["INTEGER", "TEXT"]


def test_ctrl_c_takes_back_an_export(history):
    w, out = history, history.folder / "out"
    add_view(w, "with recursive c(n) as (select 1 union all select n + 1 from c) select count(*) as n from c")
    process = w.start("export", "--all", out, "--format", "parquet",
                      preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while not (out / "_export.tmp").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == -signal.SIGINT
    assert not out.exists()
