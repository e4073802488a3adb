#!/usr/bin/python3
"""Writes a small store with every kind of part in it, and the answers that it gives, into this folder.

Run it for each new format version, again whenever that changes before its release, and never after: the files are
what users' disks hold. A new side part needs something here that fills it.
    tests/stores/make.py build/dwctl
"""

import ctypes
import json
import lzma
import signal
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from support.harness import Warehouse, at, day, event, text_of  # noqa: E402
from support.kept import format_of  # noqa: E402

LAST_RELEASED_FORMAT = 1
DW_INT, DW_READ_STORE = 1, 0
MASK_KEY = "the secret of the kept store"
DEFINITION = {
    "timezone": "Asia/Shanghai", "routes_from": ["table_process"],
    "sources": {
        "user_events": {"from": "user", "key": ["id"], "deletes": "apply", "columns": {
            "id": "int", "city": "text", "seen": "timestamp", "score": "float", "active": "bool", "dropped": "text",
            "phone": {"type": "text", "mask": "md5"}, "email": {"type": "text", "mask": "hmac-sha256"}}},
        "refund_events": {"from": "refund", "key": ["shop", "number"], "deletes": "apply", "columns": {
            "shop": "text", "number": "int", "user_id": "int", "amount": "decimal(38,2)", "paid": "date"}},
        "ticket_events": {"from": "ticket", "key": ["id"], "columns": {"id": "int", "used": "date"}}},
    "tables": {
        "tickets": {"kind": "snapshot", "source": "ticket_events", "complete_on": ["used"]},
        "users": {"kind": "zipper", "source": "user_events", "track": ["city", "phone"]},
        "refunds": {"kind": "snapshot", "source": "refund_events", "complete_on": ["paid"],
                    "lookups": [{"table": "users", "on": ["user_id"], "columns": ["city"]}]},
        "cities": {"kind": "view", "sql": "select city, count(*) as users from users(:day) group by 1"},
        "paid": {"kind": "sql", "key": ["shop"], "columns": {"shop": "text", "refunds": "int"},
                 "sql": "select shop, count(*) as refunds from refunds where dt = :day group by 1"},
        "spread": {"kind": "sql", "key": [], "columns": {"cities": "int"},
                   "sql": "select count(*) as cities from cities"}}}
QUESTIONS = [
    *(["scan", name] for name in ("user_events", "refund_events", "users", "refunds", "live.latest", "live.brands")),
    *(["scan", name] for name in ("cities", "paid", "spread", "ledger_events")),
    *(["scan", name, "--as-of", day(n)] for name, n in (("users", 6), ("refunds", 2), ("refunds", 11))),
    *(["get", "tickets", key] for key in ("0", "-20", "-24", "-25")),
    ["query", "select count(*), sum(id) from tickets"],
    ["history", "users", "1"], ["get", "users", "1", "--at", f"{day(5)} 13:00:00"],
    ["status"], ["runs"], ["rejects"], ["route", "ls"]]


def user(n, key, kind="update", second=43200, **data):
    return event(kind, at(n, second), {"id": key, **data}, "user")


def refund(n, number, **data):
    return event("update", at(n), {"shop": "西安", "number": number, **data}, "refund")


def first_events():
    yield event("insert", at(1), {"source_table": "brand", "sink_table": "brands", "sink_columns": "id,tags",
                                  "sink_pk": "id"}, "table_process")
    yield json.dumps({"op": "t", "source": {"db": "db", "table": "user", "ts_ms": at(1, 0) * 1000}})
    yield event("insert", at(1), {"id": "a", "tags": [1.5, {"b": None}]}, "brand")
    yield event("bootstrap-start", at(1), {}, "user")
    for key in (-2**63, 1, 2, 3, 4, 2**63 - 1):
        yield user(1, key, "bootstrap-insert", city="大理", score=0.1, active=True, phone=f"138{key}", dropped="x",
                   email=f"{key}@example.com", undeclared=1)
    for key in range(100, 180):  # so many that a day's changes are few, and wait in #recent
        yield user(1, key, "bootstrap-insert")
    yield event("bootstrap-complete", at(1), {}, "user")
    for n in range(2, 13):  # more versions than a current row has room for
        yield user(n, 1, city=f"city {n}")
        yield user(n, 100 + n, city="moved")
        yield user(n, 2, seen=f"{day(n)} 08:05:00.25")
        yield refund(n, n, user_id=n % 7, amount="1" * 36 + ".25")
        yield refund(n, n - 1, paid=day(n) if n % 2 else None)
    for n, keys in enumerate((range(512), range(-20, 0), range(-24, -20), [-25]), 1):  # a day for each #where
        yield from (event("insert", at(n), {"id": key}, "ticket") for key in keys)
    yield user(4, 3, "delete")
    yield user(7, 5, second=0, city="first")
    yield user(6, 5, second=86399, city="stamped before the event that it follows")
    yield user(8, 6, city="longer than a page " * 300)
    yield "not an event"


class Options(ctypes.Structure):
    _fields_ = [("mask_key", ctypes.c_char_p), ("rest", ctypes.c_void_p * 4)]


class Value(ctypes.Structure):
    _fields_ = [("type", ctypes.c_int), ("plain", ctypes.c_bool), ("integer", ctypes.c_int64),
                ("size", ctypes.c_size_t)]


def read_upstream(w):
    """Gives the store one reading of an upstream's table through dwsync.h, so that no server is needed."""
    changed = w.definition() | {"upstreams": {"books": {"url": "mysql://reader@db.invalid/db"}}}
    changed["sources"]["ledger_events"] = {"from": "ledger", "key": ["id"], "columns": {"id": "int"}}
    w.apply(changed)
    library, error = ctypes.CDLL(str(w.dwctl.parent / "libdwstore.so")), ctypes.create_string_buffer(4 + 1024)

    def call(name, *arguments):
        if getattr(library, name)(*arguments, error):
            sys.exit(f"{name}: {ctypes.string_at(ctypes.addressof(error) + 4).decode()}")

    store, sync, table = (ctypes.c_void_p() for _ in range(3))
    call("dw_open", bytes(w.store), ctypes.byref(Options(mask_key=MASK_KEY.encode())), ctypes.byref(store))
    call("dw_sync_open", store, b"books", ctypes.byref(sync))
    call("dw_sync_home", sync, b"db")
    call("dw_sync_table_open", sync, b"db", None, b"ledger", ctypes.byref(table))
    call("dw_sync_column", table, b"id", b"int", 0)
    call("dw_sync_read_begin", sync, DW_READ_STORE, ctypes.c_int64(at(12) * 10**6))
    call("dw_sync_read_table", table)
    call("dw_sync_read_row", table, ctypes.byref(Value(type=DW_INT, integer=1)))
    call("dw_sync_read_end", sync, None)
    call("dw_sync_save", sync, b"0-1-1", ctypes.c_int64(0))
    library.dw_sync_table_close(table)
    library.dw_sync_close(sync)
    library.dw_close(store)


def build(w):
    w.define(DEFINITION)
    w.run("route", "add", "user", "latest", "--columns", "id,city,phone", "--deletes", "apply")
    w.ingest(*first_events())
    w.load(10)
    changed = w.definition()
    changed["sources"]["user_events"]["columns"] |= {"added": "int"}
    del changed["sources"]["user_events"]["columns"]["dropped"]
    w.apply(changed, "--drop")
    w.run("ingest", "--source", "refund_events", "--date", day(12), "--full",
          w.file("refunds.csv", "shop,number,user_id\n西安,2,1\n西安,11,2\n"))
    w.run("ingest", "--source", "refund_events", "--at", f"{day(12)} 18:00:00",
          w.file("dump.csv", "shop,number,user_id\n西安,2,1\n"))
    w.run("forget", "user_events", 4)
    w.load(13)
    w.run("rollback", "--date", day(12))  # which also keeps the daemon from loading
    w.run("prune", "--before", day(3))
    late = [user(9, 2, city="late", added=7), event("bootstrap-start", at(12), {}, "brand"),
            event("update", at(12), {"id": "b"}, "brand", xid=5)]
    daemon = w.start("serve", "--follow", w.file("followed.jsonl", text_of(late)))
    w.wait_for(2, "scan", "live.brands")
    daemon.send_signal(signal.SIGTERM)
    daemon.wait()
    read_upstream(w)
    w.run("compact")


def main():
    with tempfile.TemporaryDirectory() as folder:
        w = Warehouse(Path(sys.argv[1]).resolve(), Path(folder))
        w.env["DW_MASK_KEY"] = MASK_KEY
        build(w)
        version = format_of(w.store)
        if version <= LAST_RELEASED_FORMAT:
            sys.exit(f"format {version} is released: its files stay as they are")
        answers = [{"question": question, "rows": w.run(*question).stdout.decode().splitlines()}
                   for question in QUESTIONS]
        (HERE / f"format-{version}.mdb.xz").write_bytes(lzma.compress((w.store / "data.mdb").read_bytes()))
        (HERE / f"format-{version}.json").write_text(json.dumps(
            {"mask_key": MASK_KEY, "replay": [user(12, 1, city="city 12"), user(12, 4)], "answers": answers},
            indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
