"""The Python module, with the standard library alone. tests/peers reads its Arrow streams."""

import pickle
import subprocess
import sys
import textwrap
from datetime import date
from decimal import Decimal

from support.harness import FIRST_DAY, ROOT, TIMEOUT_S, at, day, event
from support.typed import ROWS, exactly, load_typed, put


def python(w, code, *given):
    """Runs the code with the store open as `dw`, and returns its `result`."""
    library = w.dwctl.parent / "libdwstore.so"
    env = w.env | {"DW_LIBRARY": str(library), "PYTHONPATH": str(ROOT / "cli/python"), "PYTHONDONTWRITEBYTECODE": "1"}
    needed = subprocess.check_output(["ldd", library], text=True).split()
    if any("/libasan" in word for word in needed):  # it must be loaded first, and C++'s exceptions with it
        env["LD_PRELOAD"] = " ".join(word for word in needed if "/libasan" in word or "/libstdc++" in word)
        env["ASAN_OPTIONS"] += ":detect_leaks=0"
    program = ("import dwstore, pickle, sys\ngiven = pickle.load(sys.stdin.buffer)\ndw = dwstore.open(sys.argv[1])\n"
               f"{textwrap.dedent(code)}\npickle.dump(result, sys.stdout.buffer)")
    return pickle.loads(subprocess.run([sys.executable, "-S", "-c", program, w.store], input=pickle.dumps(given),
                                       stdout=subprocess.PIPE, env=env, timeout=TIMEOUT_S, check=True).stdout)


def test_every_call_gives_typed_values(w):
    load_typed(w)
    *tables, miss, columns = python(w, """
        ids = [row["id"] for row in given]
        rows = dw.query("select * from z")
        result = ([dw.get("z", key) for key in ids], [dw.history("z", key)[0] for key in ids], list(dw.scan("z")),
                  list(rows), list(rows), list(dw.lookup("z", ids)), dw.get("z", 5), list(dw.scan("z", columns=["b"])))
        """, *ROWS)
    for rows in tables:
        assert exactly(rows) == exactly(ROWS)
    assert (miss, columns) == (None, [{"b": row["b"]} for row in ROWS])


def test_a_value_that_came_out_finds_its_row_as_a_parameter(w):
    load_typed(w)
    assert python(w, """
        result = {name: [found["id"] for found in dw.query(f'select id from z where [{name}] = :v and id = 1', v=value)]
                  for name, value in given[0].items()}
        """, ROWS[2]) == dict.fromkeys(ROWS[2], [1])


def test_lookup_answers_each_pair_in_order(w):
    w.init({"a": "text", "b": "int", "v": "text"}, {"key": ["a", "b"]})
    odd = ['x,"y"\n', "\ufeff", " é "]
    w.ingest(*(event("update", at(n), {"a": a, "b": 7, "v": f"{a}{n}"}) for a in odd for n in (1, 2)))
    w.load(2)
    keys = [(a, 7) for a in odd] * 2 + [("none", 7)]
    got = python(w, "result = [(row['a'], row['v']) for row in dw.lookup('z', *given)]",
                 keys, [FIRST_DAY, day(1), day(1), None, date.max, day(2), day(2)])
    assert got == [(a, f"{a}{n}") for n in (1, 2) for a in odd] + [("none", None)]


def test_a_live_table_gives_its_json(w):
    w.init()
    w.run("route", "add", "t", "latest", "--columns", "id,v")
    row = {"id": 2**62 + 1, "v": Decimal("0.10")}
    w.ingest(event("insert", at(1), row))
    assert exactly(python(w, "result = list(dw.scan('live.latest'))")) == exactly([row])


def test_failures_raise_and_notices_warn(w):
    w.init()
    put(w, (1, 1, "a"))
    errors, notices, after_close = python(w, r"""
        import warnings
        errors = []
        with warnings.catch_warnings(record=True) as notices:
            rows = dw.scan("z")
        warnings.simplefilter("ignore")
        events = dw.scan("s", columns=["v"])
        for wrong in (lambda: dw.query("select nope"), lambda: dw.get("z", "x"), lambda: dw.get("z", "1\0"),
                      lambda: dw.get("z", 1, as_of="soon"), lambda: list(dw.lookup("z", [1, None])),
                      lambda: dw.lookup("z", [1], []), lambda: dw.query("select :a", a=b""),
                      lambda: dw.lookup("z", "12"), lambda: list(dw.lookup("z", [1, "x"])),
                      lambda: dwstore.open("none"), lambda: (dw.close(), dw.get("z", 1))):
            try:
                wrong()
            except dwstore.Error as error:
                errors.append((error.status, str(error)))
        result = errors, [str(notice.message) for notice in notices], list(events)
        """)
    causes = ["nope", '"x"', "NUL", "soon", "None", "1 keys and 0 days", "the parameter a", "give a list", "key 2:",
              "no store", "closed"]
    assert [(status, cause in message) for (status, message), cause in zip(errors, causes)] == [
        (3 if cause == "key 2:" else 2, True) for cause in causes]
    assert (notices, after_close) == (["z is not loaded yet"], [{"v": "a"}])


def test_ctrl_c_ends_a_query_and_nothing_else(w):
    w.init()
    assert python(w, """
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        numbers = "with recursive c(n) as (select 1 union all select n + 1 from c) select "
        result = []
        for endless in (lambda: dw.query(numbers + "count(*) from c"),
                        lambda: list(dw.query(numbers + "n from c where n < 3")),
                        lambda: dw.query(numbers + "n from c where n < 3").__arrow_c_stream__()):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            try:
                endless()
            except KeyboardInterrupt:
                result += dw.query("select 1 as n")
        """) == [{"n": 1}] * 3
