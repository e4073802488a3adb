"""pyarrow, pandas, polars and DuckDB read our Parquet files and Arrow streams, with every type and digit."""

import io
import random
import re
import subprocess
import sys
from datetime import date
from decimal import Decimal

import duckdb
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest

from support.harness import ROOT, day
from support.typed import ROWS, exactly, load_typed, put

sys.path.insert(0, str(ROOT / "cli/python"))
import dwstore  # noqa: E402

FILE_READERS = {
    "pyarrow": lambda path: pyarrow.parquet.read_table(path),
    "pandas": lambda path: pyarrow.table(pandas.read_parquet(path, dtype_backend="pyarrow")),
    "polars": lambda path: polars.read_parquet(f"{path}/**/*.parquet", hive_partitioning=True).to_arrow(),
    "duckdb": lambda path: pyarrow.table(duckdb.sql(f"from '{path}/*/*.parquet'")),
}
STREAM_READERS = {
    "pyarrow": pyarrow.table,
    "pandas": lambda rows: pyarrow.table(pyarrow.table(rows).to_pandas(types_mapper=pandas.ArrowDtype)),
    "polars": lambda rows: polars.DataFrame(rows).to_arrow(),
    "duckdb": lambda rows: pyarrow.table(duckdb.sql("from rows")),
}


@pytest.fixture(autouse=True)
def library(dwctl, monkeypatch):
    monkeypatch.setenv("DW_LIBRARY", str(dwctl.parent / "libdwstore.so"))


def piped(w, *args):
    return pyarrow.parquet.ParquetFile(io.BytesIO(w.run(*args, "--format", "parquet").stdout))


@pytest.mark.parametrize("reader", FILE_READERS)
def test_an_export_has_every_type(w, reader):
    load_typed(w)
    w.run("export", "z", w.folder / "out", "--format", "parquet")
    rows = FILE_READERS[reader](w.folder / "out").to_pylist()
    assert exactly(rows) == exactly(ROWS)
    assert {str(row["dt"]) for row in rows} == {"9999-12-31"}


def test_an_update_takes_a_forgotten_key_out_of_every_partition(w):
    w.init()
    put(w, *((n, key, f"{key} on {n}") for n in (1, 2, 3) for key in (1, 2)), (2, 3, "x"))
    w.load(3)
    keys = []
    for _ in range(2):
        w.run("export", "--all", w.folder / "out", "--format", "parquet", "--update")
        keys.append(sorted(pyarrow.parquet.read_table(w.folder / "out/z")["id"].to_pylist()))
        w.run("forget", "s", 2, status=None)
    assert keys == [[1, 1, 1, 2, 2, 2, 3], [1, 1, 1, 3]]


@pytest.mark.parametrize("reader", STREAM_READERS)
def test_a_stream_has_every_type(w, reader):
    load_typed(w)
    with dwstore.open(w.store) as dw:
        results = dw.scan("z"), dw.query("select * from z"), dw.lookup("z", pyarrow.array([row["id"] for row in ROWS]))
        tables = [STREAM_READERS[reader](rows) for rows in results]
        empty = STREAM_READERS[reader](dw.query("select * from z where id = 5"))
    for table in tables:
        table.validate(full=True)
        assert exactly(table.to_pylist()) == exactly(ROWS)
    assert (empty.num_rows, empty.schema.types) == (0, tables[0].schema.types)


def test_a_stream_outlives_its_store_and_reports_a_failure(w):
    load_typed(w)
    with dwstore.open(w.store) as dw:
        good, bad = (pyarrow.RecordBatchReader.from_stream(rows) for rows in (dw.scan("z"), dw.lookup("z", [1, "x"])))
    assert good.read_all().num_rows == len(ROWS)
    with pytest.raises(pyarrow.ArrowInvalid, match="line 2"):
        bad.read_all()


@pytest.mark.parametrize("sql, values", [
    ("select sum(m9) from z where id >= 0", [Decimal("10000016.19")]),
    ("select m9 from z where id = 1 union all select 3", [Decimal("16.20"), Decimal("3.00")]),
    ("select 1 union all select 0.5", [1.0, 0.5]),
    ("select 1 union all select 'a' union all select null", ["1", "a", None]),
    ("select max(end_date) from z", [date.max]),
    ("select null", [None]),
    ("with recursive c(n) as (select 1 union all select n + 1 from c limit 70000) "
     "select iif(n = 70000, n, null) from c",
     [None] * 69999 + [70000])], ids=range(7))
def test_an_expression_is_widened_to_fit_its_values(w, sql, values):
    load_typed(w)
    with dwstore.open(w.store) as dw:
        for table in piped(w, "query", sql).read(), pyarrow.table(dw.query(sql)):
            assert list(map(repr, table[0].to_pylist())) == list(map(repr, values))


def test_random_columns_come_back_with_true_statistics(w):
    """Each column has its own share of NULLs and number of distinct values: dictionaries of each width, and none."""
    rng, count = random.Random(w.seed), 70_000
    makers = {"int": lambda: rng.randrange(-2**63, 2**63), "float": lambda: rng.choice([0.0, rng.uniform(-9, 9)]),
              "text": lambda: "".join(rng.choices("az~é长", k=rng.randint(1, 12))), "bool": lambda: rng.random() < .5,
              "date": lambda: date.fromordinal(rng.randint(400_000, 900_000)),
              **{f"decimal({p},2)": lambda p=p: Decimal(f"{rng.randrange(1 - 10**p, 10**p)}e-2") for p in (9, 18, 38)}}
    types, columns = {"id": "int"}, {"id": list(range(count))}
    for kind, make in makers.items():
        for distinct in (1, rng.randint(2, 300), rng.randint(300, 16_000), 25_000):
            pool = [make() for _ in range(distinct)] + [None] * rng.choice([0, 1, distinct])
            name = f"c{len(types)}"
            types[name], columns[name] = kind, rng.choices(pool, k=count)
    w.init(types)
    lines = (",".join("" if value is None else str(value) for value in row) for row in zip(*columns.values()))
    path = w.file("rows.csv", "\n".join([",".join(types), *lines]))
    w.run("ingest", "--strict", "--source", "s", "--date", day(1), path)
    w.load(1)

    path = w.file("rows.parquet", w.run("scan", "z", "--columns", ",".join(types), "--format", "parquet").stdout)
    file = pyarrow.parquet.ParquetFile(path)
    table = file.read()
    assert table.to_pydict() == columns
    with dwstore.open(w.store) as dw:
        assert pyarrow.table(dw.scan("z", columns=types)) == table
    assert pyarrow.table(duckdb.read_parquet(str(path))) == table
    assert table == polars.read_parquet(path).to_arrow().cast(table.schema)
    assert file.num_row_groups == 2
    for n in range(file.num_row_groups):
        for i, values in enumerate(file.read_row_group(n).to_pydict().values()):
            present, stated = [v for v in values if v is not None], file.metadata.row_group(n).column(i).statistics
            assert (stated.min, stated.max, stated.null_count) == (min(present), max(present), values.count(None))


def test_long_rows_make_small_row_groups_and_large_results_spill(w):
    w.init()
    put(w, *((1, key, f"{key:04}" * 250_000) for key in range(140)))
    w.load(1)
    for file in piped(w, "scan", "z"), piped(w, "query", "select id, v from z"):
        assert max(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)) < 128 << 20
        assert [(row["id"], row["v"][-4:]) for row in file.read().to_pylist()] == [(n, f"{n:04}") for n in range(140)]


def test_the_manuals_python_runs_on_what_is_installed(w, installed):
    page = (ROOT / "docs/handoff.md").read_text()
    commands = "\n".join(re.findall(r"^\$ (.*)", page, re.M))
    env = w.env | {"PATH": f"{w.dwctl.parent}:{w.env['PATH']}", "PYTHONPATH": str(installed("dwstore.py").parent),
                   "LD_LIBRARY_PATH": str(installed("libdwstore.so").parent), "DW_LIBRARY": ""}
    (w.folder / "examples").symlink_to(ROOT / "docs/examples")
    subprocess.run(["bash", "-ec", commands], cwd=w.folder, env=env, check=True)
    program = "\n".join(re.findall(r"```python\n(.*?)```", page, re.S))
    assert "duckdb" in program
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", program], cwd=w.folder, env=env, check=True)
