"""The status page in headless Chromium. DW_SCREENSHOTS names a folder to save pictures of it in;
light-top.png is the manual's."""

import contextlib
import os
import re
import resource
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support.browser import Browser
from support.daemon import Clock, Daemon, until
from support.harness import at, day, event, text_of

NICKNAME = "<script>alert(1)</script>"
BIG_ID = 1541815603606036481
TITLES = "#timeline strong"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("browser")) as started:
        yield started


@pytest.fixture
def page(browser):
    with browser.tab():
        yield browser
        assert browser.seen("Runtime.exceptionThrown") == []


def visit(page, server_port, fragment="", health="healthy"):
    page.open(f"http://127.0.0.1:{server_port}/{fragment}")
    page.wait_for("#health", health)


def refresh(page):
    """As the page does every five seconds."""
    page.evaluate("refresh()")


def look_up(page, table, when="", **key):
    page.fill("#table", table)
    page.expect("#keys label", list(key))
    page.fill("#keys input", *key.values())
    page.submit("#when", when)


def days_marked(page, state):
    return page.all(f"#calendar .{state}", "dateTime")


def user(n, nick_name, level):
    row = {"id": BIG_ID, "login_name": "lan", "nick_name": nick_name, "user_level": level, "gender": "F"}
    return event("update", at(n), row, table="user_info", database="gmall")


def test_the_page_shows_the_store_and_a_history_as_text_and_fits_a_phone(w, page):
    shop = w.shop()
    Clock(w, "2020-06-22T09:00+08:00")
    lines = [change.line() for change in shop.changes]
    pictures = os.environ.get("DW_SCREENSHOTS")
    nickname = "Lanny" if pictures else NICKNAME
    lines += [user(1, "Lan", "1"), user(3, nickname, "1"), user(6, nickname, "2"), "bad"]
    followed = Path(pictures or w.folder, "cdc.jsonl")  # the page shows this path
    followed.write_text(text_of(lines))
    with Daemon(w, "--follow", followed, "--sql") as daemon:
        daemon.logged("done in")
        w.ingest(user(7, "late", "2"))
        visit(page, daemon.port)
        assert {"dim_user_info", "dwd_refund_payment"} < set(page.all("#tables td:first-child"))
        assert days_marked(page, "loaded") == [day(n) for n in range(1, 7)]
        assert days_marked(page, "stale") == [day(7), day(8)]
        assert re.fullmatch(r"May\W+Jun 2020", page.all("#months")[0])
        sources = [row["table"] for row in w.rows("status") if row["kind"] == "source"]
        events = sum(len(w.rows("scan", source, "--partition", day(3))) for source in sources)
        assert f"{day(3)}: {events:,}" in page.all("#events div", "title")
        page.wait_for("#runs", "load")

        look_up(page, "dim_user_info", id=str(BIG_ID))
        page.expect(TITLES, [f"{day(1)} – {day(2)}", f"{day(3)} – {day(5)}", f"{day(6)} – now"])
        assert page.all("#timeline dd")[0] == str(BIG_ID)
        assert page.all("#timeline mark") == [nickname, "2"]
        assert page.all("main script") == []
        page.wait_for("#note", "stale")
        page.submit("#statement", "select * from dwd_refund_payment limit 2")
        page.wait_for("#query-note", "2 rows")

        backgrounds = set()
        for name, width, scheme in (("light", 1100, "light"), ("dark", 1100, "dark"), ("phone", 360, "light")):
            page.emulate(width, scheme)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert max(page.all("#events div", "offsetHeight")) > 100
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            if pictures:
                page.screenshot(Path(pictures, f"{name}.png"))
                page.screenshot(Path(pictures, f"{name}-top.png"), above="#sql")
        assert len(backgrounds) == 2
        assert all(sent["request"]["url"].startswith((f"http://127.0.0.1:{daemon.port}/", "data:"))
                   for sent in page.seen("Network.requestWillBeSent"))
        page.click("#earlier")
        page.wait_for("#months", "Apr")


# ---- Health ----

def test_a_stopped_daemon_shows_as_no_answer_with_the_time_of_the_last(w, page):
    w.init()
    with Daemon(w) as daemon:
        visit(page, daemon.port)
        with daemon.paused():
            page.wait_for("#health", "no answer")
            assert re.search(r"last answer came at \d{4}-\d\d-\d\d \d\d:\d\d:\d\d", page.all("#troubles")[0])
        page.wait_for("#health", "healthy")


def test_any_text_can_be_tried_as_the_token(w, page):
    w.init()
    w.ingest(event("insert", at(1), {"id": 1, "v": "a"}))
    w.env["DW_TOKEN"] = "芝麻 öffne"
    with Daemon(w) as daemon:
        daemon.logged("done in")
        visit(page, daemon.port, "#z/1", health="locked")
        for wrong in ("“sesame”", "芝麻"):
            page.submit("#token", wrong)
            page.wait_for("#health", "wrong token")
            page.reload()
            page.wait_for("#health", "wrong token")
            assert page.all("#login", "hidden") == [False]
        page.submit("#token", "芝麻 öffne")
        page.expect(TITLES, [f"{day(1)} – now"])


@contextlib.contextmanager
def broken_proxy(html):
    """Serves the page, and a proxy's error for all that it asks."""
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/" else 502)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(html.encode() if self.path == "/" else b"<html><h1>502 Bad Gateway</h1></html>")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def test_a_proxys_error_page_is_named_and_not_shown(w, page):
    w.init()
    with Daemon(w) as daemon, broken_proxy(daemon.request("/").text) as port:
        visit(page, port, health="no answer")
        assert page.all("#troubles li") == [
            "The daemon does not answer: a proxy or another server answered with HTTP 502."]


def test_each_input_is_shown_with_its_lag_and_trouble(w, page):
    w.init()
    half, loop = w.file("half", '{"half a line'), w.folder / "loop"
    loop.symlink_to(loop)
    with Daemon(w, "--follow", half, "--follow", loop) as daemon:
        until(lambda: daemon.metric(f'input_lag_bytes{{input="{half}"}}'))
        visit(page, daemon.port, health="needs attention")
        rows = {cells[0]: cells[1:] for row in page.all("#inputs tr", "innerText") if (cells := row.split("\t"))}
        assert rows[str(half)] == ["reading", "13 B", ""]
        assert rows[str(loop)][0] == "trouble" and "symbolic links" in rows[str(loop)][2]
        page.wait_for("#troubles", "symbolic links")


# ---- The calendar and the graph ----

def test_days_before_the_store_began_are_blank_after_a_prune(w, page):
    w.init()
    Clock(w, f"{day(6)}T09:00+08:00")
    w.ingest(*(event("update", at(n), {"id": 1, "v": str(n)}) for n in (2, 4, 5)))
    w.load(5)
    w.run("prune", "--before", day(4))
    with Daemon(w) as daemon:
        visit(page, daemon.port)
        assert days_marked(page, "loaded") == [day(n) for n in (2, 3, 4, 5)]


def test_the_day_that_a_load_failed_on_is_marked(w, page):
    """Days 2 and 3 have no events, so the load goes straight from day 1 to day 4."""
    w.init()
    Clock(w, f"{day(6)}T09:00+08:00")
    w.ingest(event("insert", at(1), {"id": 1, "v": "a"}), event("insert", at(4), {"id": 1, "v": "soon damaged"}))
    data = w.store / "data.mdb"
    data.write_bytes(data.read_bytes().replace(b"soon damaged", b"SOON DAMAGED"))
    with Daemon(w) as daemon:
        daemon.logged("next try")
        visit(page, daemon.port, health="needs attention")
        page.wait_for("#troubles", "the last load failed")
        assert [days_marked(page, state) for state in ("loaded", "failed", "due")] == [
            [day(1)], [day(4)], [day(2), day(3), day(5)]]


def test_a_failed_load_that_the_store_could_not_record_is_marked_too(w, page):
    w.init()
    clock = Clock(w, f"{day(2)}T09:00+08:00")
    w.ingest(*(event("update", at(n, 60), {"id": 1, "v": str(n)}) for n in (1, 2)))
    with Daemon(w) as daemon:
        daemon.logged("done in")
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (8192, resource.RLIM_INFINITY))  # a full disk
        clock.set(f"{day(3)}T00:31+08:00")
        daemon.logged("next try")
        assert daemon.metric("load_failures_in_a_row") == 0
        visit(page, daemon.port, health="needs attention")
        assert days_marked(page, "failed") == [day(2)]


def test_the_graph_shows_what_each_table_reads_and_what_is_stale(w, page):
    columns = {"id": "int", "v": "text"}
    w.define({
        "timezone": "Asia/Shanghai",
        "sources": {"s": {"from": "t", "key": ["id"], "columns": columns},
                    "other": {"from": "o", "key": ["id"], "columns": columns},
                    "facts": {"from": "f", "key": ["id"], "columns": {"id": "int"}}},
        "tables": {"z": {"kind": "zipper", "source": "s"}, "apart": {"kind": "zipper", "source": "other"},
                   "f": {"kind": "snapshot", "source": "facts",
                         "lookups": [{"table": "z", "on": ["id"], "columns": ["v"]}]}}})
    w.ingest(*(event("insert", at(1), {"id": 1}, table) for table in "tof"))
    with Daemon(w) as daemon:
        daemon.logged("done in")
        w.ingest(event("update", at(2), {"id": 1, "v": "late"}))
        visit(page, daemon.port)
        assert sorted(page.all("#graph .stale", "dataset.key")) == ["f", "z"]
        assert {"z reads s", "apart reads other"} < set(page.all("#graph title"))
        corners = page.all("#graph rect", "getAttribute('x') + ' ' + node.getAttribute('y')")
        assert len(set(corners)) == 6
        left = dict(zip(page.all("#graph g[data-key]", "dataset.key"), (int(xy.split()[0]) for xy in corners)))
        assert left["s"] == left["facts"] == left["other"] < left["z"] == left["apart"] < left["f"]
        assert len(page.all("#graph path")) == 5  # the edge from facts to f is in two pieces


# ---- Lists ----

def test_all_rejects_can_be_reached_and_a_selection_outlives_a_refresh(w, page):
    w.init({"id": "int", "v": "int"})
    Clock(w, f"{day(2)}T09:00+08:00")
    bad = event("insert", at(1), {"id": 1, "v": "\u202eab"})
    w.run("ingest", w.file("<i>\u202ecdc", text_of([bad] * 34)), status=3)
    with Daemon(w) as daemon:
        visit(page, daemon.port, health="needs attention")
        page.wait_for("#troubles", "rejected")
        assert page.all("#rejects td[data-key=line]") == [str(line) for line in range(34, 24, -1)]
        page.click("#older-rejects")
        page.expect("#rejects td[data-key=line]", [str(line) for line in range(34, 0, -1)])
        assert page.all("#older-rejects", "hidden") == [True]
        assert {time[:15] for time in page.all("#rejects td[data-key=time]")} == {f"{day(2)} 09:0"}
        assert "\u202e" not in page.all("#rejects")[0] and "<i>\\u202ecdc" in page.all("#rejects")[0]

        for cell in ("#rejects tr:nth-child(3) td[data-key=reason]", "#tables tr[data-key=s] td"):
            page.evaluate(f"getSelection().selectAllChildren(document.querySelector('{cell}'))")
            selected, count = page.evaluate("getSelection().toString()"), len(page.all("#rejects tr"))
            w.ingest("bad", event("insert", at(2, 60), {"id": count}))
            refresh(page)
            assert len(page.all("#rejects tr")) == count + 1
            assert page.evaluate("getSelection().toString()") == selected != ""


# ---- Lookups ----

def test_a_fact_shows_the_date_of_each_change_its_partition_and_its_deletion(w, page):
    def change(kind, n, **row):
        clock.set(f"{day(n + 1)}T00:10+08:00")
        w.ingest(event(kind, at(n, 60), {"id": 1, "start_date": "2001-01-01"} | row))
        w.load(n)
        refresh(page)

    w.init({"id": "int", "start_date": "date", "paid": "date"}, {"deletes": "apply"},
           {"kind": "snapshot", "complete_on": ["paid"]})
    clock = Clock(w, f"{day(1)}T09:00+08:00")
    with Daemon(w) as daemon:
        visit(page, daemon.port, "#z/1")
        page.wait_for("#note", "no row")
        change("insert", 1)
        page.expect(TITLES, [f"{day(1)} – now · not finished"])
        assert page.all("#timeline dt") == ["id", "start_date", "paid"]
        change("update", 3, paid=day(2))
        first, paid = f"{day(1)} – {day(2)} · not finished", f"finished, in partition {day(2)}"
        page.expect(TITLES, [first, f"{day(3)} – now · {paid}"])
        change("delete", 6)
        deleted = [first, f"{day(3)} – {day(5)} · {paid}", f"deleted on {day(6)}"]
        page.expect(TITLES, deleted)
        change("insert", 9)
        page.expect(TITLES, [*deleted, f"{day(9)} – now · not finished"])


def test_any_key_is_found_as_of_a_day_or_a_time_and_in_a_live_table(w, page):
    keys = [(".", "x"), ("..", "x"), ("x", ".."), ("x", ""), ("", "x"), ("", ""), ("a/b?c#d", "1+1 %41")]
    w.init({"v": "text", "b": "text", "a": "text"}, {"key": ["a", "b"]})
    w.run("route", "add", "t", "copy", "--columns", "a,b,v,more", "--key", "a,b")
    w.ingest(*(event("update", at(n), {"a": a, "b": b, "v": f"key {i} day {n}", "more": {"n": [BIG_ID, "}"]}})
               for n in (1, 2) for i, (a, b) in enumerate(keys)))
    with Daemon(w) as daemon:
        daemon.logged("done in")
        visit(page, daemon.port)
        values = "#timeline dl > :first-child dd"
        for i, (a, b) in enumerate(keys):
            look_up(page, "z", a=a, b=b)
            page.expect(values, [f"key {i} day 1", f"key {i} day 2"])
        for when, n in ((day(1), 1), (f"{day(2)} 12:00:00", 2), (f"{day(2)}T11:59:59+08:00", 1)):
            look_up(page, "z", when, a=".", b="x")
            page.expect(values, [f"key 0 day {n}"])
        page.reload()
        page.expect("#keys input, #when", [".", "x", f"{day(2)}T11:59:59+08:00"], "value")
        look_up(page, "z", "soon", a=".", b="x")
        page.wait_for("#note", "'soon' is not a day")
        look_up(page, "live.copy", a="..", b="x")
        page.expect("#timeline dd", ["..", "x", "key 1 day 2", f'{{"n":[{BIG_ID},"}}"]}}'])
        assert page.all("#sql", "hidden") == [True]


def test_a_statement_is_run_shown_exactly_and_stopped(w, page):
    w.init({"id": "int", "v": "decimal(6,2)"})
    w.ingest(event("insert", at(1), {"id": BIG_ID, "v": "16.20"}), event("update", at(2), {"id": BIG_ID, "v": "1"}))
    with Daemon(w, "--sql") as daemon:
        daemon.logged("done in")
        visit(page, daemon.port)
        assert page.all("#sql", "hidden") == [False]
        page.fill("#query-day", day(1))
        page.submit("#statement", "select id, v, null as n, '<b>' as \"1\" from z")
        page.expect("#result th, #result td", ["id", "v", "n", "1", str(BIG_ID), "16.20", "NULL", "<b>"])
        page.submit("#statement", "select nope from z")
        page.wait_for("#query-note", "no such column: nope")
        assert page.all("#result td") == []
        numbers = "with recursive n(i) as (select 1 union all select i + 1 from n) "
        page.submit("#statement", numbers + "select i from n limit 501")
        page.expect("#query-note", ["501 rows; the first 500 are shown"])
        page.submit("#statement", numbers + "select count(*) from n")
        page.click("#stop")
        page.expect("#query-note", ["Stopped."])


def test_views_and_sql_tables_are_in_the_graph_and_a_failed_statement_marks_its_day(w, page):
    """The total of day 3 does not fit its column."""
    w.init({"id": "int", "v": "int"})
    w.apply(w.definition() | {"tables": {
        "z": {"kind": "zipper", "source": "s"}, "now": {"kind": "view", "sql": "select id, v from z(:day)"},
        "total": {"kind": "sql", "key": [], "columns": {"v": "decimal(2,0)"}, "sql": "select sum(v) as v from now"}}})
    Clock(w, f"{day(5)}T09:00+08:00")
    w.ingest(*(event("update", at(n), {"id": 1, "v": v}) for n, v in ((1, 7), (2, 8), (3, 900))))
    with Daemon(w) as daemon:
        daemon.logged("next try")
        visit(page, daemon.port, health="needs attention")
        assert [days_marked(page, state) for state in ("loaded", "failed")] == [[day(1), day(2)], [day(3)]]
        assert "now reads z" in page.all("#graph title") and len(page.all("#graph rect")) == 4
        assert page.all("#table option") == ["z", "total", "s"]
        look_up(page, "total")
        page.expect(f"{TITLES}, #timeline dd", [day(1), "7", day(2), "8"])
