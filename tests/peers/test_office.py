"""What colleagues open without code: LibreOffice reads a workbook, and a BI tool's JDBC driver the SQLite file."""

import csv
import subprocess
from pathlib import Path

from support.harness import at, day, event
from support.typed import put

# A value as it is given, and as the sheet shows it. Only text is shown in quotes.
COLUMNS = {
    "id": ("int", [(1540000000000000001, '"1540000000000000001"'), (-999999999999999, "-999999999999999")]),
    "名 <&>": ("text", [("张伟🙂", '"张伟🙂"'), ("0701", '"0701"'), ("=1+1", '"=1+1"'), (" a\tb\n<&> ", '" a\tb\n<&> "'),
                       ("_x0041_\x01", '"_x0041_\x01"'), ("1540000000000000001", '"1540000000000000001"')]),
    "m": ("decimal(30,2)", [("16.20", "16.20"), ("-0.01", "-0.01"), ("12345678901234.56", '"12345678901234.56"')]),
    "f": ("float", [(0.25, "0.25")]),
    "b": ("bool", [(True, "TRUE"), (False, "FALSE")]),
    "d": ("date", [("1900-03-01", "1900-03-01"), ("1900-02-28", '"1900-02-28"')]),
    "t": ("timestamp", [*((time, time) for time in ("2020-06-14 00:00:01", "9999-12-31 23:59:59")),
                        ("2020-06-14 08:00:00.000001", '"2020-06-14 08:00:00.000001"')]),
}


def shown_by_libreoffice(w, *paths):
    """The cells as it shows them, between unit separators, with text in quotes."""
    subprocess.run(["soffice", "--headless", f"-env:UserInstallation={(w.folder / 'profile').as_uri()}", "--convert-to",
                    "csv:Text - txt - csv (StarCalc):31,34,76,1,,0,true,true,true",
                    "--outdir", w.folder / "shown", *paths],
                   check=True, capture_output=True, env=w.env | {"LC_ALL": "C.UTF-8"})
    return [(w.folder / "shown" / f"{path.stem}.csv").read_text() for path in paths]


def test_libreoffice_shows_every_value_of_a_workbook(w):
    w.init({"n": "int"} | {name: kind for name, (kind, _) in COLUMNS.items()}, {"key": ["n"]})
    rows = [{name: cells[n] if n < len(cells) else (None, "") for name, (_, cells) in COLUMNS.items()}
            for n in range(6)]
    w.ingest(*(event("insert", at(1), {"n": n} | {name: cell[0] for name, cell in row.items()})
               for n, row in enumerate(rows)))
    w.load(1)
    many = "with recursive c(n) as (select 1 union all select n + 1 from c limit 9000) select n, md5(n) as m from c"
    book, large, text = shown_by_libreoffice(
        w, w.file("book.xlsx", w.run("scan", "z", "--format", "xlsx").stdout),
        w.file("large.xlsx", w.run("query", many, "--format", "xlsx").stdout),
        w.file("text.csv", w.run("query", "select '=1+1' as a", "--format", "csv", "--spreadsheet").stdout))

    want = [[f'"{name}"' for name in ("n", *COLUMNS, "start_date", "end_date", "dt")]]
    want += [[str(n), *(cell[1] for cell in row.values()), day(1), "9999-12-31", "9999-12-31"]
             for n, row in enumerate(rows)]
    assert book == "".join("\x1f".join(row) + "\n" for row in want)
    assert list(csv.reader(large.splitlines(), delimiter="\x1f"))[1:] == [
        [str(row["n"]), row["m"]] for row in w.rows("query", many)]
    assert text == '"a"\n"\'=1+1"\n'


def test_the_jdbc_driver_lists_and_reads_the_tables(w):
    w.init({"id": "int", "v": "text", "m": "decimal(9,2)"})
    w.run("route", "add", "t", "latest", "--columns", "id")
    put(w, (1, 2**62 + 1, "0701"))
    w.load(1)
    w.run("export", "--all", w.folder / "all.sqlite", "--format", "sqlite")
    listing = subprocess.check_output(["java", "-cp", "/usr/share/java/sqlite-jdbc.jar",
                                       Path(__file__).with_name("ListTables.java"), w.folder / "all.sqlite"], text=True)
    assert listing.splitlines() == [
        "live.latest", f"  id  {2**62 + 1}",
        "z", f"  id INTEGER {2**62 + 1}", "  v TEXT 0701", "  m DECIMAL(9,2) null",
        f"  start_date DATE {day(1)}", "  end_date DATE 9999-12-31", "  dt DATE 9999-12-31"]
