"""The command line itself: its grammar, its help, its streams and its exit statuses."""

import gzip
import json
import os
import re
import resource
import shlex
import shutil
import signal
import subprocess

import pytest

from support.harness import ROOT, at, day, event, parse, text_of


def bare(w, *args, **options):
    """Runs dwctl in the scratch folder, without --store."""
    defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": w.env}
    return subprocess.run([w.dwctl, *args], cwd=w.folder, text=True, timeout=120, **defaults | options)


def command_names(w):
    return re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", w.run("--help").stdout.decode(), re.M)


def inserts(count):
    return [event("insert", at(1), {"id": n, "v": f"value {n}"}) for n in range(count)]


@pytest.fixture
def loaded(w):
    w.init()
    w.ingest(event("insert", at(1), {"id": -5, "v": "=1+1"}))
    w.load(1)
    return w


# ---- Grammar ----

@pytest.mark.parametrize("line, message", [
    ("histroy z 1", "unknown command 'histroy'; did you mean 'history'?"),
    ("frobnicate", "unknown command 'frobnicate'\n"),
    ("rout ls", "did you mean 'route'?"),
    ("route", "route needs add, rm or ls after it"),
    ("route ad t u", "not 'ad'; did you mean 'add'?"),
    ("help scna", "did you mean 'scan'?"),
    ("get z 1 --asof 2020-06-14", "get has no option '--asof'; did you mean '--as-of'?"),
    ("scan z --strict", "scan has no option '--strict'"),
    ("--stoer x status", "'--stoer' is not an option of every command; did you mean '--store'?"),
    ("scan z --format cvs", "not 'cvs'; did you mean 'csv'?"),
    ("export z out --format jsonl", "--format takes hive, csv, parquet, sqlite or events, not 'jsonl'"),
    ("load --date", "--date needs a value"),
    ("load --date --dry-run", "--date needs a value"),
    ("load --date=", "--date needs a value"),
    ("load --date 2020-02-30", "2020-02-30"),
    ("load --date 2020-06-14 --date 2020-06-15", "--date is given twice"),
    ("load --dry-run=no", "--dry-run takes no value, not 'no'"),
    ("load 2020-06-14", "'2020-06-14' is one argument too many"),
    ("history z", "an argument is missing: dwctl history TABLE KEY..."),
    ("rollback", "rollback needs --date DAY"),
    ("route add t u", "route add needs --columns A,B"),
    ("get z 1 --as-of 2020-06-14 --at 12:00", "give --as-of or --at, not both"),
    ("status --max-lag 5", "--max-lag needs --check"),
    ("runs --limit -1", "not '-1'"),
    ("runs --limit 99999999999999999999", "not '99999999999999999999'"),
    ("scan z --spreadsheet", "--spreadsheet needs --format csv"),
    ("serve --topic t", "--topic needs --kafka BROKERS"),
    ("init", "init needs --upstream URL, --preset NAME or --definition FILE"),
    ("init --definition absent.json", "cannot open 'absent.json'"),
    ("init --definition .", "Is a directory"),
    ("init --definition /dev/zero", "limit of 16 MiB"),
    ("infer a.csv b.jsonl", "'a.csv' holds rows and 'b.jsonl' events"),
])
def test_a_wrong_call_is_named(w, line, message):
    done = bare(w, *line.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert not (w.folder / "warehouse").exists()


def test_a_wrong_call_on_a_store_is_named(loaded):
    for line, message in [("get z", "get needs a KEY"), ("get z 1 --keys k.csv", "give the key '1' or --keys"),
                          ("retract last", "not 'last'"), ("ingest rows.CSV.gz", "need --source SOURCE"),
                          (f"merge z --date {day(1)} --full", "--full needs a FILE")]:
        assert message in loaded.messages(*line.split(), status=2)
    assert "NUL byte" in loaded.messages("query", stdin="select 1".encode("utf-16"), status=2)


def test_options_stand_anywhere(loaded):
    want = loaded.run("get", "z", -5, "--as-of", day(1), "--format", "csv").stdout
    assert want.startswith(b"id,v,start_date,end_date,dt") and b"-5,=1+1," in want
    for line in (f"--as-of {day(1)} --format csv get z -5", f"get --format=csv z --as-of={day(1)} -5",
                 "--format tsv get --format csv -- z -5"):
        assert loaded.run(*line.split()).stdout == want


def test_two_dashes_end_the_options(w):
    w.init({"id": "text"})
    w.ingest(event("insert", at(1), {"id": "--help"}))
    w.load(1)
    assert parse(w.run("get", "z", "--", "--help").stdout.decode())[0]["id"] == "--help"


def test_the_store_is_the_option_then_the_variable_then_warehouse(w):
    for args, variable, made in [([], "", "warehouse"), ([], "a", "a"), (["--store", "b"], "c", "b")]:
        assert bare(w, "init", "--preset", "gmall", *args, env=w.env | {"DW_STORE": variable}).returncode == 0
        assert (w.folder / made / "data.mdb").exists()
    assert not (w.folder / "c").exists()


# ---- Help ----

def test_version(w):
    version = re.search(r"version: '(.*?)'", (ROOT / "meson.build").read_text())[1]
    assert w.run("--version").stdout.decode().startswith(f"dwctl {version} ")


def test_no_command_lists_them_and_fails(w):
    done = bare(w)
    assert (done.returncode, done.stdout) == (2, "") and "history" in done.stderr


def test_help_is_asked_for_in_three_ways(w):
    page = w.run("help", "route", "add").stdout
    assert b"--columns A,B" in page
    assert w.run("route", "add", "--help").stdout == w.run("-h", "route", "add", "t").stdout == page
    assert w.run("route", "--help").stdout.count(b"dwctl route ") == 3


@pytest.mark.servers("mariadb")
def test_every_command_has_an_example_that_works(w, db):
    """Each runs in a copy of one folder, with the test's own server in the place of db1.

    Those of `serve` do not end; test_serve_hands_over covers its grammar.
    """
    db.sql("create table users (id int primary key, phone text); insert into users values (1, '138')")
    base, names = w.folder / "base", command_names(w)
    base.mkdir()
    shutil.copy(ROOT / "docs/examples/shop.jsonl", base)
    (base / "users.csv").write_text("id,nick_name\n4,Ada\n")
    (base / "keys.csv").write_text("1,2020-06-14\n2\n")
    (base / "gmall.sql.gz").write_bytes(gzip.compress(
        b"CREATE TABLE `user_info` (`id` bigint, PRIMARY KEY (`id`));\nINSERT INTO `user_info` VALUES (1);\n"))
    fresh = "rm -r warehouse"
    before = {"init": fresh, "route rm": "dwctl route add t brands --columns id",
              "sync": f"{fresh}; dwctl init --upstream {db.url}; dwctl sync --history",
              "import": f"dwctl export dim_user_info users; {fresh}; dwctl init --preset gmall"}

    def run(script, folder):
        return subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True, text=True, timeout=120,
                              env=w.env | {"PATH": f"{w.dwctl.parent}:{w.env['PATH']}"})

    assert run("dwctl init --preset gmall; dwctl ingest shop.jsonl; dwctl load --date 2020-06-16;"
               "dwctl definition > warehouse.json", base).returncode == 0
    assert len(names) > 25
    for name in names:
        page = w.run("help", *name.split()).stdout.decode()
        examples = re.findall(rf"^  (dwctl {name}\b.*)", page, re.M)
        assert examples and max(map(len, page.splitlines())) <= 80, page
        for example in examples if name != "serve" else ():
            folder = shutil.copytree(base, w.folder / "copy")
            local = example.replace("mysql://reader@db1/shop", db.url)
            assert "://" not in local.replace(db.url, "")
            done = run(f"{before.get(name, ':')}; {local}", folder)
            assert done.returncode == ("--check" in example or name == "diff"), f"{example}: {done.stderr}"
            shutil.rmtree(folder)


def test_every_command_has_a_sound_man_page(w):
    pages = sorted((w.dwctl.parent / "cli/man1").iterdir())
    assert {page.stem for page in pages} == {"dwctl", *("dwctl-" + n.replace(" ", "-") for n in command_names(w))}
    done = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", *pages], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "dwctl get dim_user_info 1 --at '2020-06-15 12:00:00'" in done.stdout


def test_completion(loaded):
    def offers(line):
        words = shlex.join([str(loaded.dwctl), "--store", str(loaded.store), *line.split(" ")])
        script = (f"source {shlex.quote(str(loaded.dwctl.parent / 'cli/dwctl'))}; COMP_WORDS=({words});"
                  'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _dwctl; echo "${COMPREPLY[@]}"')
        done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=loaded.env)
        assert done.stderr == ""
        return " ".join(sorted(done.stdout.split()))

    want = {"ro": "rollback route", "route ": "add ls rm", "help hi": "history", "get z --a": "--as-of --at",
            "--st": "--store", "route add t --de": "--deletes",
            "scan --format ": "csv json jsonl parquet table tsv xlsx",
            "export --format = ": "csv events hive parquet sqlite",
            "scan --format csv ": "s z", "forget ": "s", "get z ": "", "status ": ""}
    assert {line: offers(line) for line in want} == want


# ---- Input and output ----

def test_formats(loaded):
    def scan(*args):
        return loaded.run("scan", "z", *args).stdout.decode()

    row = {"id": -5, "v": "=1+1", "start_date": day(1), "end_date": "9999-99-99", "dt": "9999-99-99"}
    assert parse(scan()) == json.loads(scan("--format", "json")) == [row]
    assert scan("--format", "tsv").splitlines() == ["\t".join(row), "\t".join(map(str, row.values()))]
    assert scan("--format", "table").split()[:5] == list(row)
    assert parse(scan("--open-end", "9999-12-31")) == [row | {"end_date": "9999-12-31", "dt": "9999-12-31"}]
    assert "'=1+1" in scan("--format", "csv", "--spreadsheet")


def test_sql_and_definitions_come_from_standard_input_too(loaded):
    sql = "-- a comment\nselect id from z"
    assert loaded.rows("query", sql) == loaded.rows("query", stdin=sql) == [{"id": -5}]
    assert loaded.rows("query", "-", stdin=sql) == [{"id": -5}]
    definition = loaded.definition()
    loaded.store = loaded.folder / "second"
    loaded.run("init", "--definition", "-", stdin=json.dumps(definition))
    definition["schedule"] = {"at": "02:00"}
    loaded.run("apply", "-", stdin=json.dumps(definition))
    assert loaded.definition() == definition


def test_merge_tells_rows_from_events_by_name(w):
    w.init()
    ingested, merged = w.rows("merge", "z", "--date", day(1), w.file("a.log", text_of(inserts(1))))
    assert (ingested["stored"], merged["table"]) == (1, "z")
    w.run("merge", "z", "--date", day(2), w.file("b.CSV", "id,v\n0,b\n"))
    w.run("merge", "z", "--date", day(3), "--input", "csv", "-", stdin="id,v\n0,c\n")
    w.run("merge", "z", "--date", day(4), stdin="not read")
    w.expect_history(0, ("value 0", 1, 1), ("b", 2, 2), ("c", 3, None))
    assert w.status("z")["loaded_through"] == day(4)


def test_a_merge_that_cannot_load_ingests_nothing(w):
    w.init()
    rows = w.file("rows.csv", "id,v\n1,a\n")
    assert "2999-01-01" in w.messages("merge", "z", "--date", "2999-01-01", rows, status=2)
    assert "'s'" in w.messages("merge", "s", "--date", day(1), rows, status=2)
    assert w.rows("scan", "s") == []


def test_a_failed_ingest_still_reports(w):
    w.init()
    assert w.rows("ingest", stdin="not JSON\n", status=3)[0]["rejected"] == 1


def test_route_add_says_what_it_does_not_do(loaded):
    assert "replay or a bootstrap" in loaded.messages("route", "add", "t", "u", "--columns", "id")


def test_status_check_prints_the_trouble(loaded):
    (row,) = loaded.rows("status", "--check", status=1)
    assert "load" in row["trouble"]
    loaded.run("load")
    assert loaded.rows("status", "--check") == []
    assert len(loaded.rows("status", "--check", "--max-lag", 60, status=1)) == 1


def test_messages_hold_no_control_character(w):
    message = bare(w, "\x1b[2J\n\u009b中\udcff").stderr
    assert message.splitlines()[0] == r"dwctl: unknown command '\x1b[2J\n\u009b中\xff'"


def test_a_reader_that_leaves_early_is_no_failure(w):
    w.init()
    w.ingest(*inserts(5000))
    scan = w.start("scan", "s", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert b"value 0" in scan.stdout.readline()
    scan.stdout.close()
    assert (scan.stderr.read(), scan.wait()) == (b"", 0)


def test_a_pipe_that_does_not_block_gets_every_row(w):
    w.init()
    w.ingest(*inserts(5000))
    scan = w.start("scan", "s", stdout=subprocess.PIPE, preexec_fn=lambda: os.set_blocking(1, False))
    assert (len(scan.stdout.readlines()), scan.wait()) == (5000, 0)


@pytest.mark.parametrize("line", ["scan z", "definition", "--help"])
def test_output_that_is_lost_is_reported(loaded, line):
    args = loaded.command(*line.split())[1:]
    with open("/dev/full", "w") as full, open(loaded.folder / "out", "w") as file:
        for cause, options in {
            "No space left": {"stdout": full},
            "Bad file descriptor": {"preexec_fn": lambda: os.close(1)},
            "File too large": {"stdout": file, "preexec_fn": lambda: (
                os.lseek(1, 1 << 30, os.SEEK_SET), resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 30, 1 << 30)))},
        }.items():
            done = bare(loaded, *args, **options)
            assert done.returncode == 4 and f"cannot write to standard output: {cause}" in done.stderr


def test_closed_streams_do_not_become_the_store(loaded):
    bad = loaded.file("bad.jsonl", "not JSON\n" + text_of(inserts(1)))
    assert bare(loaded, *loaded.command("ingest", bad)[1:], preexec_fn=lambda: os.closerange(0, 3)).returncode == 4
    loaded.run("verify")
    assert len(loaded.rows("scan", "s")) == 2


@pytest.mark.parametrize("fault", [signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE])
def test_a_crash_points_to_verify(w, fault):
    w.dwctl = os.environ.get("DWCTL_PLAIN", w.dwctl)  # a sanitizer keeps these signals for itself
    w.init()
    ingest = w.start("ingest", stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)
    ingest.stdin.write(b" \n" * 100_000)  # more than a pipe holds, so the command is under way
    ingest.send_signal(fault)
    assert ingest.wait() == 4 and b"run 'dwctl verify'" in ingest.stderr.read()


def test_serve_hands_over(w):
    w.dwctl = shutil.copy(w.dwctl, w.folder.resolve())
    w.file("dwsched", '#!/bin/sh\nprintf "%s\\n" "$@"\n').chmod(0o755)
    done = w.run("--follow", "a b", "serve", "--kafka=k", "--topic", "t", "--format", "csv", "--follow", "c",
                 "--on-load", "x=1 y")
    assert done.stdout.decode().splitlines() == [f"--store={w.store}", f"--dwctl={w.dwctl}", "--follow=a b",
                                                 "--kafka=k", "--topic=t", "--follow=c", "--on-load=x=1 y"]
    (w.folder / "dwsched").chmod(0o644)
    assert "cannot start the daemon" in w.messages("serve", status=4)
