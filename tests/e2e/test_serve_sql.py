"""`serve --sql`: POST /v1/query."""

import contextlib
import json
import os
import time
from http.client import HTTPConnection

import pytest

from support.daemon import Daemon, until
from support.harness import at, day, event

ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n"
RUNNING_MAX = 4


def send(daemon, sql, query="", **headers):
    connection = HTTPConnection("127.0.0.1", daemon.port, timeout=60)
    connection.request("POST", f"/v1/query?{query}", sql.encode() if isinstance(sql, str) else sql, headers)
    return contextlib.closing(connection)


def post(daemon, sql, query="", **headers):
    with send(daemon, sql, query, **headers) as connection:
        response = connection.getresponse()
        return response.status, response.read().decode()


@pytest.fixture
def daemon(w):
    w.env["DW_MASK_KEY"] = "a secret that clients must not use"
    w.init({"id": "int", "v": "text", "phone": {"type": "text", "mask": "hmac-sha256"},
            "name": {"type": "text", "mask": "md5"}})
    w.ingest(*(event("update", at(n), {"id": 1, "v": v, "phone": "139"}) for n, v in ((1, "a"), (2, "é&, 'b"))))
    with Daemon(w, "--sql") as started:
        started.logged("done in")
        yield started


def test_a_statement_answers_as_dwctl_query_does(w, daemon):
    sql = "select * from z order by start_date"
    assert post(daemon, sql) == (200, w.run("query", sql, "--format", "json").stdout.decode())
    for name in ("json", "jsonl", "csv", "tsv"):
        assert post(daemon, sql, f"format={name}") == (200, w.run("query", sql, "--format", name).stdout.decode())
    bound = post(daemon, "select start_date from z where v = :v and id = :id", "v=%C3%A9%26,+'b&id=1")
    assert json.loads(bound[1]) == [{"start_date": day(2)}]
    assert json.loads(post(daemon, "select v, :day as d from z", f"as_of={day(1)}")[1]) == [{"v": "a", "d": day(1)}]
    with send(daemon, "select 1") as connection:  # one connection serves on
        connection.getresponse().read()
        connection.request("GET", "/healthz")
        assert connection.getresponse().read() == b"ok\n"


def test_a_mistake_gets_its_cause(daemon):
    for sql, query, cause in [
            ("select nope from z", "", "nope"), ("delete from z", "", ""), ("select 1; select 2", "", ""),
            ("", "", "body"), ("select 1".encode("utf-16"), "", "UTF-8"), ("select 1" + " " * 2**20, "", "1 MiB"),
            ("select 1", "format=xml", "xml"), ("select 1", "as_of=soon", "soon"), ("select :day", "day=1", "reserved"),
            ("select :a", "a=1&a=2", "twice"), ("select :a", "", ":a"),
            ("select 1 from z where phone = mask('s.phone', '139')", "", "mask"),
            ("select mask('s.name', 'Lan')", "", "mask"),
            ("with recursive n(i) as (select 1 union all select i from n) select hex(zeroblob(50000)) from n", "",
             "64 MiB")]:
        status, body = post(daemon, sql, query)
        assert status == 400 and cause in json.loads(body)["error"], (sql[:60], query, body)
    wrong = daemon.request("/v1/query")
    assert (wrong.status, wrong.getheader("Allow")) == (405, "POST")


def test_a_page_of_another_site_is_refused(daemon):
    own = f"http://127.0.0.1:{daemon.port}"
    assert post(daemon, "select 1", Origin=own)[0] == 200
    for origin in ("http://shop.example", "null", "http://127.0.0.1:1", f"{own}.shop.example"):
        assert post(daemon, "select 1", Origin=origin)[0] == 403
        assert post(daemon, "select 1", Origin=origin, **{"Sec-Fetch-Site": "same-site"})[0] == 403
    assert post(daemon, "select 1", Origin="https://proxy.example", **{"Sec-Fetch-Site": "same-origin"})[0] == 200


def test_it_is_off_by_default_and_needs_the_token(w):
    w.init()
    assert "--listen" in w.messages("serve", "--sql", status=2)
    with Daemon(w) as daemon:
        status, body = post(daemon, "select 1")
        assert status == 403 and "--sql" in body
    w.env["DW_TOKEN"] = "sesame"
    with Daemon(w, "--sql") as daemon:
        assert [post(daemon, "select 1", Authorization=f"Bearer {token}")[0] for token in ("x", "sesame")] == [401, 200]


def test_statements_end_when_their_clients_leave_and_hold_up_no_lookup_and_no_stop(daemon):
    def threads():
        return len(os.listdir(f"/proc/{daemon.process.pid}/task"))

    idle = threads()
    with contextlib.ExitStack() as clients:
        for _ in range(RUNNING_MAX):
            clients.enter_context(send(daemon, ENDLESS))
        until(lambda: threads() >= idle + RUNNING_MAX)
        assert post(daemon, "select 1") == (503, '{"error":"4 statements are running; try again later"}')
        assert daemon.json("/v1/tables/z/rows/1")["id"] == 1
    until(lambda: threads() == idle)
    assert post(daemon, "select 1")[0] == 200
    with send(daemon, ENDLESS):
        until(lambda: threads() > idle)
        daemon.process.terminate()
        assert daemon.process.wait(20) == 0


def test_a_statement_is_stopped_after_30_seconds(daemon):
    """The daemon is paused for most of them, which spares the processor."""
    tasks = f"/proc/{daemon.process.pid}/task"
    idle = len(os.listdir(tasks))
    with send(daemon, ENDLESS) as connection:
        until(lambda: len(os.listdir(tasks)) > idle)
        with daemon.paused():
            time.sleep(29)
        response = connection.getresponse()
        assert response.status == 503 and b"after 30 seconds" in response.read()
