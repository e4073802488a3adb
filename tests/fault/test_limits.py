"""Past each limit the refusal names it, within a gigabyte of address space and a few seconds of processor time."""

import gzip
import json
import resource

import pytest

from support.harness import at, day, event, parse

MIB = 1 << 20


def caps():
    resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB, 1024 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def capped(w, *args, **options):
    return w.run(*args, preexec_fn=caps, **options)


def row(key, value="fine"):
    return event("insert", at(1), {"id": key, "v": value})


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.fixture
def texts(w):
    w.init({"id": "text", "v": "text"})
    return w


@pytest.mark.parametrize("line, limit", [
    pytest.param(lambda: row("long", "x" * 16 * MIB), "16 MiB", id="line"),
    pytest.param(lambda: row("k" * 401), "400", id="key"),
    pytest.param(lambda: row("k" * 8 * MIB), "400", id="huge-key"),
    pytest.param(lambda: row("deep", None).replace("null", nested(101)), "100", id="depth"),
    pytest.param(lambda: row("deep", None).replace("null", nested(4 * MIB)), "100", id="huge-depth")])
def test_an_event_past_a_limit_is_rejected_alone(texts, line, limit):
    (report,) = parse(capped(texts, "ingest", stdin="\n".join([row("a"), line(), row("b")])).stdout.decode())
    assert (report["stored"], report["rejected"]) == (2, 1)
    (reject,) = texts.rows("rejects")
    assert reject["line"] == 2 and limit in reject["reason"]


def test_what_is_just_within_the_limits_goes_all_the_way(texts):
    key = "k" * 400
    value = "x" * (16 * MIB - len(row(key, "")) - 1)
    capped(texts, "ingest", "--strict", stdin=row(key, value) + "\n" + row("deep", None).replace("null", nested(98)))
    for command in (("load", "--date", day(1)), ("compact",), ("verify", "--deep")):
        capped(texts, *command)
    assert json.loads(capped(texts, "get", "z", key).stdout)["v"] == value


@pytest.mark.parametrize("name, head, options", [
    ("events.jsonl.gz", b'{"data":"', ()),
    ("rows.csv.gz", b"id,v\n1,", ("--source", "s", "--date", day(1))),
    ("quoted.csv.gz", b'id,v\n1,"', ("--source", "s", "--date", day(1))),
    ("rows.tsv.gz", b"id\tv\n1\t", ("--source", "s", "--date", day(1)))])
def test_a_gzip_of_one_endless_line(texts, name, head, options):
    """64 GiB once inflated, which is more than could be read through in the time."""
    member = gzip.compress(b"x" * 16 * MIB)
    path = texts.file(name, gzip.compress(head) + member * 4096)
    done = capped(texts, "ingest", *options, path, status=3)
    assert "16 MiB" in done.stderr.decode()
    assert texts.rows("scan", "s") == []


def test_an_endless_line_of_keys(texts):
    assert "16 MiB" in capped(texts, "get", "z", "--keys", "-", stdin=b"k" * 64 * MIB, status=3).stderr.decode()


def test_a_typed_key_past_the_limit(texts):
    for command in (("get", "z"), ("history", "z"), ("forget", "s")):
        assert "400" in capped(texts, *command, "k" * 401, status=2).stderr.decode()


def source(columns=1, name="s"):
    return json.dumps({"timezone": "UTC", "tables": {}, "sources": {
        name: {"from": "t", "key": ["c0"], "columns": {f"c{n}": "int" for n in range(columns)}}}})


@pytest.mark.parametrize("definition, limit", [
    pytest.param(lambda: source(columns=1001), "1000", id="columns"),
    pytest.param(lambda: source(columns=200_000), "1000", id="huge-columns"),
    pytest.param(lambda: source(name="n" * 129), "128", id="name"),
    pytest.param(lambda: '{"timezone":' + nested(MIB) + "}", "100", id="depth")])
def test_a_definition_past_a_limit(w, definition, limit):
    done = capped(w, "init", "--definition", w.file("definition.json", definition()), status=2)
    assert limit in done.stderr.decode().replace(",", "")
    assert not (w.store / "data.mdb").exists()


@pytest.mark.parametrize("sink, columns, limit", [("n" * 129, 1, "128"), ("wide", 1001, "1000")],
                         ids=["name", "columns"])
def test_a_route_past_a_limit(texts, sink, columns, limit):
    names = ",".join(["id"] + [f"c{n}" for n in range(1, columns)])
    done = capped(texts, "route", "add", "t", sink, "--columns", names, status=2)
    assert limit in done.stderr.decode().replace(",", "")


@pytest.mark.parametrize("option", ["--strict", "--dry-run"])
def test_one_commit_of_too_many_partitions(w, option):
    tables, days = range(100), range(1, 1312)
    w.define({"timezone": "Asia/Shanghai", "tables": {},
              "sources": {f"s{n}": {"from": f"t{n}", "key": ["id"], "columns": {"id": "int"}} for n in tables}})
    lines = (event("insert", at(d), {"id": 1}, "TABLE") + "\n" for d in days)
    path = w.file("events.jsonl", "".join(line.replace("TABLE", f"t{n}") for line in lines for n in tables))
    assert "more than 131,072 partitions" in capped(w, "ingest", option, path, status=4).stderr.decode()
    assert w.rows("scan", "s0") == []


def test_a_store_that_outgrows_its_map_says_how_to_widen_it(texts):
    lines = "\n".join(row(str(key), "x" * 1000) for key in range(3000))
    texts.env["DW_MAP_SIZE"] = str(MIB)
    assert "DW_MAP_SIZE" in texts.messages("ingest", stdin=lines, status=4)
    texts.run("verify")
    del texts.env["DW_MAP_SIZE"]
    assert texts.ingest(lines) == {"stored": 3000}
