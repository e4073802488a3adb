"""`serve --listen`: lookups, guards, metrics and clients that misbehave."""

import contextlib
import json
import shutil
import socket
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest

from support.daemon import Clock, Daemon, append, inserts, until
from support.harness import ROOT, at, day, event, text_of

KEY = "a/b c+%?#阿"
ROW = f"/v1/tables/z/rows/{quote(KEY, safe='')}/7"


@pytest.fixture
def daemon(w):
    w.init({"id": "text", "n": "int", "v": "text", "price": "decimal(20,2)"}, {"key": ["id", "n"]})
    Clock(w, f"{day(9)}T09:10+08:00")  # no hour's run ends and no day comes due during a test
    lines = text_of(event("update", at(n), {"id": KEY, "n": 7, "v": v, "price": "1541815603606036.20"})
                    for n, v in ((1, "old"), (2, "<b>")))
    with Daemon(w, "--follow", w.file('c"d\\c', lines + "bad\n")) as started:
        started.logged("done in")
        yield started


def connect(daemon, data=b""):
    client = socket.create_connection(("127.0.0.1", daemon.port), timeout=60)
    client.sendall(data)
    return client


def test_a_slow_reader_is_a_trouble_that_names_its_pid_until_it_ends(w):
    def growth():
        """Of the data file, over 15 commits of the daemon that each change every page of the source."""
        before = (w.store / "data.mdb").stat().st_size
        for _ in range(15):
            stored = daemon.counted("stored")
            append(path, inserts(*range(0, 3000, 30), ts=now, v=str(stored)))
            until(lambda: daemon.counted("stored") == stored + 100)
        return (w.store / "data.mdb").stat().st_size - before

    w.init()
    now, path = int(time.time()), w.file("cdc.jsonl", "")
    w.run("ingest", stdin=inserts(*range(3000), ts=now, v="x" * 100))
    with Daemon(w, "--follow", path) as daemon:
        reader = w.start("scan", "s", stdout=subprocess.PIPE)
        reader.stdout.read(1)
        daemon.healthy()
        assert growth() > 4 << 20
        daemon.unhealthy(f"the reader with pid {reader.pid} ")
        reader.communicate()
        daemon.healthy()
        assert growth() < 1 << 20


def test_bodies_are_what_dwctl_prints(w, daemon):
    def printed(*args):
        return w.run(*args, "--format", "jsonl").stdout.decode()

    assert daemon.request(ROW).text == printed("get", "z", KEY, 7)
    assert '"price":1541815603606036.20' in daemon.request(ROW).text
    assert daemon.json(f"{ROW}?as_of={day(1)}")["v"] == "old"
    assert daemon.json(f"{ROW}?at={day(2)}%2011:59:59")["v"] == "old"
    assert daemon.json(f"{ROW}?at={day(2)}T04:00:00Z")["v"] == "<b>"
    for path, args in {ROW.replace("rows", "history"): ("history", "z", KEY, 7), "/v1/status": ("status",),
                       "/v1/runs": ("runs",), "/v1/rejects": ("rejects",),
                       "/v1/tables/s/partitions": ("partitions", "s")}.items():
        assert daemon.json(path) == [json.loads(line) for line in printed(*args).splitlines()]
    assert daemon.json("/v1/runs?limit=1") == daemon.json("/v1/runs")[-1:]
    head = daemon.request(ROW, "HEAD")
    assert (head.status, head.text, head.getheader("Content-Type")) == (200, "", "application/json")


def test_a_key_may_be_given_as_parameters_and_the_target_as_a_whole_url(daemon):
    row = daemon.json(ROW)
    assert daemon.json(f"/v1/tables/z/rows?key={quote(KEY, safe='')}&key=7") == row
    assert "not both" in daemon.request(f"{ROW}?key=1").text
    assert daemon.json(f"HTTP://localhost:{daemon.port}{ROW}?as_of={day(2)}") == row
    assert "<html" in daemon.request("http://localhost").text
    assert daemon.request(f"http://shop.example{ROW}", Host="localhost").status == 403


def test_the_inputs_are_listed_with_position_and_lag(w, daemon):
    until(lambda: [row["lag_bytes"] for row in daemon.json("/v1/inputs")] == [None, 0])
    file, path = daemon.json("/v1/inputs")
    assert (file["input"], path["input"], path["trouble"]) == ("file:1", str(w.folder / 'c"d\\c'), None)
    assert file["position"].startswith(f"{Path(path['input']).stat().st_size} 3 ")


def test_the_calendar_has_each_day_with_its_events_and_state(daemon):
    days = daemon.json(f"/v1/calendar?through={day(3)}&days=4")
    assert [tuple(row.values()) for row in days] == [
        (day(0), 0, None, False), (day(1), 1, "loaded", False), (day(2), 1, "loaded", False),
        (day(3), 0, "loaded", False)]
    assert daemon.json("/v1/calendar")[-1]["day"] == daemon.json("/v1/daemon")["today"]
    assert len(daemon.json("/v1/calendar?through=0001-01-02")) == 2
    for wrong in ("days=0", "days=99999", "through=9999-99-99"):
        assert daemon.request(f"/v1/calendar?{wrong}").status == 400


def test_a_wrong_call_gets_its_cause(daemon):
    for path, status, cause in [
            ("/v1/tables/z/rows/x/7", 404, ""), ("/v1/tables/z/history/x/7", 404, ""), ("/v2", 404, "no such path"),
            ("/v1/tables/z/row/x/7", 404, "rows/KEY"), ("/v1/tables/y/rows/x/7", 400, "y"),
            ("/v1/tables/z/rows/x", 400, "key"), ("/v1/tables/z/rows", 400, "key"),
            ("/v1/tables/z/rows/x/seven", 400, "seven"), ("/v1/tables/z/rows/x%00y/7", 400, "%00"),
            ("/v1/tables/z/rows/%FF/%FF", 400, ""), (f"{ROW}?%FF=1", 400, "unknown"),
            ("/v1/tables/z/rows" + "/x" * 30, 400, "16"), ("/v1/tables/z/rows/" + "x" * 5000, 400, "4096"),
            (f"{ROW}?as_of=soon", 400, "soon"), (f"{ROW}?as_of", 400, ""), (f"{ROW}?asof={day(1)}", 400, "asof"),
            (f"{ROW}?as_of={day(1)}&as_of={day(2)}", 400, "twice"), (f"{ROW}?as_of={day(1)}&at={day(1)}", 400, ""),
            ("/v1/runs?limit=-1", 400, "-1")]:
        response = daemon.request(path)
        assert response.status == status and cause in json.loads(response.text)["error"], (path[:80], response.text)
    assert daemon.request(ROW, "DELETE").status == 405


def test_an_answer_from_a_stale_table_carries_a_warning_that_stays_out_of_the_log(w, daemon):
    assert daemon.request(ROW).getheader("DW-Warning") is None
    w.ingest(event("update", at(1, 50000), {"id": KEY, "n": 7, "v": "late"}))
    warning = daemon.request(ROW).getheader("DW-Warning")
    assert "stale" in warning and warning not in daemon.log()


def test_on_loopback_a_foreign_host_is_refused(daemon):
    for host in ("localhost", f"LocalHost:{daemon.port}", "127.0.0.1:80", "[::1]:8080"):
        assert daemon.request("/v1/status", Host=host).status == 200, host
    for host in ("shop.example", "localhost.shop.example", "127.0.0.1.shop.example", "localhost:80@shop", "[", ""):
        assert [daemon.request(path, Host=host).status for path in ("/", "/v1/status")] == [403, 403], host


def test_with_a_token_nothing_is_answered_without_it(w):
    w.init()
    w.env["DW_TOKEN"] = "open sesame"
    with Daemon(w) as daemon:
        for path in ("/", "/healthz", "/metrics", "/v1/status"):
            assert daemon.request(path).status == 401
            assert daemon.request(path, Authorization="Bearer open sesame").status == 200
        for wrong in ("Bearer", "Bearer open", "Bearer open sesame!", "Bearer open sesamE", "Basic open sesame"):
            assert daemon.request("/v1/status", Authorization=wrong).status == 401
        assert "sesame" not in daemon.log()


def test_a_wrong_or_open_or_taken_address_is_refused(w):
    w.init()
    w.env["DW_TOKEN"] = ""
    assert "DW_TOKEN" in w.messages("serve", "--listen", "0.0.0.0:0", status=2)
    for address in ("http", "65536", "localhost:", ":80", "[::1"):
        assert address in w.messages("serve", "--listen", address, status=2)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in w.messages("serve", "--listen", taken.getsockname()[1], status=4)


def test_metrics_are_right_and_pass_promtool(w, daemon):
    until(lambda: daemon.metric("loads_total"), "the count")  # a load is logged before it is counted
    assert (daemon.counted("stored"), daemon.counted("rejected"), daemon.metric("loads_total")) == (2, 1, 1)
    assert daemon.metric('table_rows{table="z"}') == 2
    loaded = daemon.metric('table_loaded_through_timestamp_seconds{table="z"}')
    assert time.strftime("%F %T", time.gmtime(loaded)) == f"{w.status('z')['loaded_through']} 00:00:00"
    assert daemon.metric("last_event_timestamp_seconds") == at(2)
    assert daemon.metric("store_size_bytes") == (w.store / "data.mdb").stat().st_size
    assert daemon.metric("disk_free_bytes") > 0
    text = until(lambda: 'c\\"d\\\\c"} 0' in (answer := daemon.request("/metrics").text) and answer)
    promtool = shutil.which("promtool") or pytest.skip("promtool is not on PATH")
    subprocess.run([promtool, "check", "metrics"], input=text.encode(), check=True)


def test_slow_and_rude_clients_hold_up_nobody(daemon):
    request = f"GET {ROW} HTTP/1.1\r\nHost: localhost\r\n".encode()
    with contextlib.ExitStack() as clients:
        for _ in range(100):
            clients.enter_context(connect(daemon, request))  # never finished
        clients.enter_context(connect(daemon, b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500))  # never read
        for rude in (bytes(range(256)), request + b"X: " + b"x" * 100_000, request + b"Content-Length: 9999\r\n\r\nx",
                     request + b"Content-Length: -1\r\n\r\n", b"GET\r\n\r\n", b"GET x HTTP/1.0\r\n\r\n",
                     request + b"\r\n"):
            with contextlib.suppress(ConnectionError), connect(daemon, rude) as client:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # ends with a reset
        assert daemon.json(ROW)["v"] == "<b>"
        assert daemon.request("/healthz").status == 200


def test_a_client_that_never_finishes_its_request_is_dropped(daemon):
    with connect(daemon, b"GET / HTTP/1.1\r\nX: ") as client:
        client.settimeout(0.5)

        def dropped():
            try:
                client.sendall(b"x")
                return client.recv(1) == b""
            except TimeoutError:
                return False
            except ConnectionError:
                return True

        until(dropped)


def test_lookups_go_on_beside_ingest_and_loads(w):
    w.init()
    path = w.file("cdc", inserts(*range(50), ts=at(1), v="1"))
    with Daemon(w, "--follow", path) as daemon, ThreadPoolExecutor(3) as pool:
        daemon.logged("done in")
        loading = True

        def read(key):
            seen = set()
            while loading:
                versions = [row["v"] for row in daemon.json(f"/v1/tables/z/history/{key}")]
                assert versions == [str(n + 1) for n in range(len(versions))]
                seen.add(len(versions))
            return seen

        readers = [pool.submit(read, key) for key in range(3)]
        try:
            for n in range(2, 8):
                append(path, inserts(*range(50), ts=at(n), v=str(n)))
                until(lambda: daemon.counted("stored") == 50 * n)
                w.run("load")
        finally:
            loading = False
        assert all(len(reader.result()) > 2 for reader in readers)


def test_the_python_example_prints_a_row(daemon):
    def lookup(*args):
        command = [sys.executable, ROOT / "docs/examples/lookup.py", f"http://127.0.0.1:{daemon.port}", "z", *args]
        return subprocess.run(command, capture_output=True, text=True, env={"PYTHONUTF8": "1"})

    assert f"id: {KEY}\nn: 7\nv: old\nprice: 1541815603606036.20\n" in lookup(KEY, "7", "--as-of", day(1)).stdout
    assert "no such row" in lookup(KEY, "8").stderr
    assert "soon" in lookup(KEY, "7", "--as-of", "soon").stderr
