"""get, history, scan, partitions and status, and the formats that they print in."""

import csv
import gzip
import hashlib
import io
import random
import subprocess
import time

import pytest
from support.daemon import Clock
from support.harness import OPEN, at, day, event

HARD_TEXTS = ["", "NULL", "\\N", "a\tb", "a\nb", "a\r\nb", "\r", 'say "x", twice', "\\", "\\t", "\x01", "\\\x01", " x ",
              "顾瑞凡🙂", "a;b", "\x00", None]


def two_days(w):
    """Key 1 changes on day 2, key 2 is deleted on it, and key 3 starts on it."""
    w.init(source={"deletes": "apply"})
    w.run("route", "add", "t", "latest", "--columns", "id,v")
    w.ingest(event("insert", at(1), {"id": 1, "v": "a"}), event("insert", at(1), {"id": 2, "v": "x"}),
             event("update", at(2), {"id": 1, "v": "b"}), event("delete", at(2), {"id": 2}),
             event("insert", at(2), {"id": 3, "v": "y"}))
    w.load(2)


def pairs(rows):
    return [(row["id"], row["v"]) for row in rows]


def test_a_zipper_by_key_by_partition_and_as_of_a_day(w):
    two_days(w)
    assert pairs(w.rows("scan", "z")) == [(1, "a"), (2, "x"), (1, "b"), (3, "y")]
    assert pairs(w.rows("scan", "z", "--partition", OPEN)) == [(1, "b"), (3, "y")]
    assert pairs(w.rows("scan", "z", "--as-of", day(1))) == [(1, "a"), (2, "x")]
    assert w.rows("scan", "z", "--partition", day(2)) == w.rows("scan", "z", "--as-of", day(0)) == []
    assert w.rows("get", "z", 2, "--as-of", day(1)) == [
        {"id": 2, "v": "x", "start_date": day(1), "end_date": day(1), "dt": day(1)}]
    assert "z has no row with the key 2" in w.messages("get", "z", 2, status=1)
    assert w.rows("partitions", "z") == [{"dt": day(1), "rows": 2}, {"dt": OPEN, "rows": 2}]


def test_a_source_gives_events_in_the_order_that_they_count(w):
    w.init(source={"deletes": "apply"})
    w.ingest(*(event("update", at(1), {"id": 1, "v": v}) for v in "abcdef"), event("delete", at(2, 5), {"id": 1}),
             event("insert", at(1), {"id": -1, "v": "first"}))
    assert [row["v"] for row in w.rows("scan", "s")] == ["first", *"abcdef", None]
    assert w.rows("history", "s", 1)[-2:] == [
        {"id": 1, "v": "f", "_op": "update", "_time": f"{day(1)} 12:00:00", "dt": day(1)},
        {"id": 1, "v": None, "_op": "delete", "_time": f"{day(2)} 00:00:05", "dt": day(2)}]


@pytest.mark.parametrize("words, cause", [
    (("get", "s", 1), "is a source"),
    (("scan", "s", "--as-of", day(1)), "is a source"),
    (("get", "live.latest", 1, "--as-of", day(1)), "is a live table"),
    (("get", "live.latest", 1, "--at", day(1)), "is a live table"),
    (("history", "live.latest", 1), "keeps no history"),
    (("scan", "live.latest", "--partition", day(1)), "no partitions"),
    (("get", "z", 1, "--at", "noon"), '"noon"'),
    (("get", "z", "one"), "id"),
    (("get", "z", *range(20)), "20"),
    (("partitions", "live.latets"), "live.latest")])
def test_what_does_not_apply_is_refused_with_its_cause(w, words, cause):
    two_days(w)
    assert cause in w.messages(*words, status=2)


def test_reads_warn_once_of_a_day_not_loaded_and_of_a_stale_table(w):
    two_days(w)
    keys = w.file("keys.csv", f"1,{day(3)}\n3,{day(4)}\n")
    assert w.messages("get", "z", 1, "--as-of", day(2)) == w.messages("scan", "z", "--partition", OPEN) == ""
    for words in (("get", "z", 1, "--as-of", day(4)), ("scan", "z", "--as-of", day(4)), ("get", "z", "--keys", keys)):
        assert w.messages(*words).count(f"{day(4)} is not loaded yet") == 1
    w.ingest(event("update", at(1, 50000), {"id": 1, "v": "late"}))
    for words in (("get", "z", 1), ("history", "z", 1), ("scan", "z"), ("get", "z", "--keys", keys)):
        assert w.messages(*words).count(f"stale from {day(1)}") == 1
    exact = w.run("get", "z", 1, "--at", f"{day(1)} 23:00:00")
    assert (b'"late"' in exact.stdout, exact.stderr) == (True, b"")


def test_a_snapshot_is_known_from_the_last_sealed_day_on(w):
    w.init(table={"kind": "snapshot"})
    w.ingest(*(event("update", at(n), {"id": 1, "v": str(n)}) for n in range(1, 5)))
    w.load(4)
    w.run("prune", "--before", day(3))
    assert pairs(w.rows("get", "z", 1, "--as-of", day(2))) == [(1, "2")]
    assert pairs(w.rows("scan", "z", "--as-of", day(2))) == [(1, "2")]
    for words in (("get", "z", 1, "--as-of", day(1)), ("scan", "z", "--as-of", day(1)),
                  ("get", "z", "--keys", w.file("keys.csv", f"1,{day(2)}\n1,{day(1)}\n"))):
        assert f"sealed through {day(2)}" in w.messages(*words, status=2)


def test_a_masked_key_is_found_by_its_value_or_its_digest(w):
    w.env["DW_MASK_KEY"] = "secret"
    w.init({"id": {"type": "text", "mask": "hmac-sha256"}, "part": {"type": "text", "mask": "md5"}, "v": "text"},
           source={"key": ["id", "part"]})
    w.ingest(event("insert", at(1), {"id": "138", "part": "p", "v": "a"}))
    w.load(1)
    (row,) = w.rows("get", "z", "138", "p")
    assert row["part"] == hashlib.md5(b"p").hexdigest()
    assert w.rows("get", "z", "--keys", "-", stdin=f"138,p\n{row['id']},{row['part']}\n") == [row, row]
    w.env["DW_MASK_KEY"] = "another"
    assert "DW_MASK_KEY" in w.messages("get", "z", "138", "p", status=2)
    del w.env["DW_MASK_KEY"]
    assert w.rows("get", "z", row["id"], row["part"]) == [row]
    message = w.messages("get", "z", "138", row["part"], status=2)
    assert "DW_MASK_KEY" in message and "138" not in message


# ---- Files of keys ----

def test_keys_come_back_in_order_with_their_misses(w):
    two_days(w)
    got = w.rows("get", "z", "--keys", "-", "--as-of", day(1), stdin=f"3\n1,{day(2)}\n1,\n2,{OPEN}\n1\n")
    assert pairs(got) == [(3, None), (1, "b"), (1, "a"), (2, None), (1, "a")]
    assert got[0] == {"id": 3, "v": None, "start_date": None, "end_date": None, "dt": None}
    assert w.rows("get", "live.latest", "--keys", "-", stdin="3\nno\n7") == [
        {"id": 3, "v": "y"}, {"id": "no", "v": None}, {"id": 7, "v": None}]
    assert w.run("get", "z", "--keys", "-", "--format", "csv").stdout == b"id,v,start_date,end_date,dt\n"


@pytest.mark.parametrize("content", [
    b"\xef\xbb\xbf1,2020-06-14\r\n\r\n3,2020-06-15\r\n", b'"1";2020/6/14\n"3";20200615',
    b"1\t2020.6.14\n3\t2020-06-15\n", gzip.compress(b"1,2020-06-14\n3,2020-06-15\n", mtime=0)],
    ids=["windows", "semicolons", "tabs", "gzip"])
def test_keys_as_people_save_them(w, content):
    two_days(w)
    assert pairs(w.rows("get", "z", "--keys", w.file("keys.csv", content))) == [(1, "a"), (3, "y")]


def test_a_bad_line_of_keys_ends_the_answer_and_is_named(w):
    two_days(w)
    for line, cause in (("x", "id"), ("1,soon", "the day"), (f",{day(1)}", "id is empty"), ("1,2,3", "3 fields"),
                        ("1,03/04/2020", "--date-order"), ('"1', "quote")):
        done = w.run("get", "z", "--keys", w.file("keys.csv", f"1\n\n{line}\n3\n"), status=3)
        assert done.stdout.count(b"\n") == 1
        assert "keys.csv line 3: " in done.stderr.decode() and cause in done.stderr.decode()
    assert "no time of day" in w.messages("get", "z", "--keys", "-", stdin=f"1,{day(1)} 10:00:00\n", status=3)
    assert "no header" in w.messages("get", "z", "--keys", "-", stdin="id,date\n1\n", status=3)
    assert "missing.csv" in w.messages("get", "z", "--keys", w.folder / "missing.csv", status=2)


def test_more_keys_than_the_batches_hold_at_once(w):
    w.init()
    w.ingest(*(event("insert", at(n), {"id": key, "v": f"{key}/{n}"}) for n in (1, 2) for key in range(0, 900, n + 1)))
    w.load(2)
    rng = random.Random(w.seed)
    asked = [(rng.randrange(1000), rng.randint(1, 2)) for _ in range(120000)]
    padding = "0" * 700  # fills the batches by size, with fewer lines
    keys = w.file("keys.csv.gz", gzip.compress("".join(f"{padding}{k},{day(n)}\n" for k, n in asked).encode(), 1))

    def value(key, n):
        changed = [m for m in range(1, n + 1) if key < 900 and key % (m + 1) == 0]
        return f"{key}/{changed[-1]}" if changed else ""

    text = w.run("get", "z", "--keys", keys, "--format", "csv").stdout.decode()
    assert [row[:2] for row in csv.reader(io.StringIO(text))][1:] == [[str(k), value(k, n)] for k, n in asked]


def test_a_scan_on_several_threads_is_in_key_order_and_ends_with_its_reader(w):
    w.init()
    w.ingest(*(event("insert", at(1), {"id": key, "v": "x" * 50}) for key in range(5000, -5000, -1)))
    w.load(1)
    assert [row["id"] for row in w.rows("scan", "z", "--as-of", day(1))] == list(range(-4999, 5001))
    scan = w.start("scan", "z", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    scan.stdout.read(200000)
    scan.stdout.close()
    assert scan.stderr.read() == b""


# ---- Formats ----

@pytest.mark.parametrize("kind", ["csv", "tsv", "hive", "jsonl"])
def test_what_is_written_is_read_back(w, kind):
    w.init({"id": "int", "v": "text", "n": "decimal(30,2)", "f": "float", "b": "bool", "t": "timestamp"})
    w.run("route", "add", "t", "copy", "--columns", "id,v,n,f,b,t")
    rest = {"n": "1234567890123456789012.30", "f": 0.1, "b": True, "t": "2020-06-14 01:02:03.000004"}
    w.ingest(*(event("insert", at(1), {"id": key, "v": text} | rest) for key, text in enumerate(HARD_TEXTS)))
    w.load(1)
    want = w.rows("scan", "z")
    if kind == "hive":
        w.run("export", "z", w.folder / "out")
    else:
        written = w.file("rows", w.run("scan", "z", "--format", kind).stdout)
    definition = w.definition()
    w.store = w.folder / "second"
    w.define(definition)
    if kind == "hive":
        w.run("import", "z", w.folder / "out", "--date", day(1))
    else:
        w.run("merge", "z", "--date", day(1), "--strict", "--input", kind, written)
    assert [row["v"] for row in want] == HARD_TEXTS
    assert w.rows("scan", "z") == want


# ---- Status ----

def test_status_has_a_row_for_each_relation(w):
    two_days(w)
    w.ingest(event("update", at(1, 50000), {"id": 1, "v": "late", "extra": 1, "more": 2}))
    nothing = dict.fromkeys(("last_event", "loaded_through", "stale_from", "sealed_through", "undeclared"))
    newest = {"last_event": f"{day(2)} 12:00:00"}
    assert w.rows("status") == [
        {"table": "s", "kind": "source", "rows": 6, "partitions": 2} | nothing | newest | {"undeclared": "extra, more"},
        {"table": "z", "kind": "zipper", "rows": 4, "partitions": 2} | nothing
        | {"loaded_through": day(2), "stale_from": day(1)},
        {"table": "live.latest", "kind": "live", "rows": 3, "partitions": 1} | nothing | newest]


def troubles(w, *words):
    done = w.run("status", "--check", *words, status=None)
    return (done.stdout + done.stderr).decode() if done.returncode else None


def test_a_store_is_healthy_until_its_first_day_is_due(w):
    w.init()
    assert troubles(w, "--max-lag", 60) is None
    w.ingest(event("insert", int(time.time()) - 600, {"id": 1}))
    assert troubles(w) is None and troubles(w, "--max-lag", 3600) is None
    assert "more than 60 seconds old" in troubles(w, "--max-lag", 60)


def test_the_check_names_an_overdue_day_and_a_pause(w):
    two_days(w)
    assert f"z: {day(3)} is not loaded, and has been due since {day(4)} 00:30:00" in troubles(w)
    w.run("load")
    assert troubles(w) is None
    w.run("rollback", "--date", day(1))
    assert "paused by a rollback" in troubles(w)


@pytest.mark.parametrize("table", ["t", "routed"])
def test_an_event_from_the_future_counts_as_of_its_arrival(w, table):
    def lags():
        return b"seconds old" in w.run("status", "--check", "--max-lag", 600, status=None).stdout

    w.init()
    w.run("route", "add", "routed", "copy", "--columns", "id")
    clock = Clock(w, f"{day(1)}T12:00+08:00")
    w.ingest(event("insert", at(1) + 23 * 3600, {"id": 1}, table))
    assert not lags()
    clock.advance(11)
    assert lags()
    w.ingest(event("insert", at(1) + 11 * 60, {"id": 2}, table))  # older than the first, and yet a sign of life
    assert not lags()
    clock.advance(11)
    assert lags()
