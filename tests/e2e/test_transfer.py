"""export and import: Hive's layout, out and in."""

import csv
import gzip
import resource
import shutil

import pytest

from support.harness import OPEN, at, day, event, expect_rows

TEXTS = ["a\tb", "a\nb\r\n", "back\\slash\\", "\\N", "\\n", "\x01", "", " ", "NULL", 'say "hi", 好', None]
TYPES = {"id": "int", "v": "text", "m": "decimal(38,4)", "f": "float", "b": "bool", "d": "date",
         "t": {"type": "timestamp", "zone": "UTC"}, "p": {"type": "text", "mask": "md5"}}


def layout(w, partitions):
    """Writes {path: rows} as tab-separated Hive text."""
    folder = w.folder / "hive"
    shutil.rmtree(folder, ignore_errors=True)
    for path, rows in partitions.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return folder


def versions(*rows):
    """Rows of the table `z`, each in the partition of its end."""
    partitions = {}
    for row in rows:
        partitions.setdefault(f"dt={row[-1]}/000000_0", []).append(row)
    return partitions


def with_awkward_values(w):
    w.init(TYPES)
    rest = {"m": "9" * 34 + ".0001", "f": 1e-7, "b": True, "d": "0001-01-01",
            "t": "2020-06-14 00:00:00.000001", "p": "138"}
    w.ingest(*(event("insert", at(1), {"id": n, "v": v} | (rest if n % 2 else {})) for n, v in enumerate(TEXTS)),
             event("update", at(2), {"id": 1, "v": "changed"}))
    w.load(2)


@pytest.mark.parametrize("options", [[], ["--format", "csv"], ["--open-end", "9999-12-31"]])
def test_every_value_comes_back(w, options):
    with_awkward_values(w)
    rows = w.rows("scan", "z")
    w.run("export", "z", w.folder / "out", *options)
    w.store = w.folder / "second"
    w.init(TYPES)
    w.run("import", "z", w.folder / "out", "--date", day(2))
    expect_rows(w.rows("scan", "z"), rows)
    w.run("verify", "--deep")


def test_an_export_is_hives_layout(w):
    with_awkward_values(w)
    out = w.folder / "it's; here"
    w.run("export", "z", out)
    assert sorted(str(p.relative_to(out)) for p in out.rglob("*")) == [
        "_create.sql", f"dt={day(1)}", f"dt={day(1)}/part-00000", f"dt={OPEN}", f"dt={OPEN}/part-00000"]
    assert (out / f"dt={day(1)}/part-00000").read_text().split("\x01")[:2] == ["1", "a\\nb\\r\\n"]
    create = (out / "_create.sql").read_text()
    assert "`m` DECIMAL(38,4)" in create and "`end_date` STRING" in create and "it\\047s\\073 here';" in create
    assert "not empty" in w.messages("export", "z", out, status=2)

    w.run("export", "z", w.folder / "csv", "--format", "csv")
    with open(w.folder / f"csv/dt={day(1)}/part-00000.csv", newline="") as part:
        assert [(row["v"], "dt" in row) for row in csv.DictReader(part)] == [(TEXTS[1], False)]


def test_an_export_that_fails_leaves_nothing(w):
    with_awkward_values(w)
    message = w.messages("export", "z", w.folder / "out", status=4,
                         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400)))
    assert "part-00000" in message and not (w.folder / "out").exists()
    w.run("export", "nothing", w.folder / "out", status=2)
    assert not (w.folder / "out").exists()


def test_loads_go_on_as_if_the_tables_had_always_been_here(w):
    shop = w.shop()
    w.ingest(*(change.line() for change in shop.changes))
    w.load(5)
    tables = ["dwd_refund_payment", "dim_user_info", "dim_order_info"]
    for table in tables:
        w.run("export", table, w.folder / table)
    w.store = w.folder / "second"
    w.init_gmall()
    for table in tables:
        w.run("import", table, w.folder / table, "--date", day(5))
    w.run("verify", "--deep")
    assert w.ingest(*(change.line() for change in shop.changes))["rejected"] > 0, "the sealed days"
    w.load(8)
    w.expect_reference(shop, 8)
    w.run("verify", "--deep")
    w.run("rollback", "--date", day(4), status=2)
    w.run("rollback", "--date", day(5))
    w.expect_reference(shop, 5)
    assert [run["command"] for run in w.rows("runs")][:3] == ["import"] * 3


def test_long_histories_gaps_and_deleted_keys(w):
    w.init()
    daily = [(1, f"v{n}", day(n), day(n)) for n in range(1, 13)]
    folder = layout(w, versions(*daily, (1, "last", day(13), "9999-12-31"), (2, "a", day(1), day(2)),
                                (2, "b", day(6), OPEN), (3, "gone", day(2), day(4))))
    (report,) = w.rows("import", "z", folder, "--date", day(13))
    assert (report["rows"], report["keys"]) == (16, 3)
    w.expect_history(1, *((f"v{n}", n, n) for n in range(1, 13)), ("last", 13, None))
    w.expect_history(2, ("a", 1, 2), ("b", 6, None))
    w.expect_history(3, ("gone", 2, 4))
    assert [row["v"] for row in w.rows("scan", "z", "--as-of", day(3))] == ["v3", "gone"]
    assert [w.status(name)["sealed_through"] for name in "sz"] == [day(13)] * 2
    w.run("verify", "--deep")


def test_files_as_a_cluster_leaves_them(w):
    w.init()
    folder = layout(w, {"_SUCCESS": [], f"dt={OPEN}/.000000_0.crc": [["crc"]], f"dt={OPEN}_$folder$": [],
                        f"dt={OPEN}/000001_0": [], f"dt={OPEN}/HIVE_UNION_SUBDIR_1/000000_0": [(1, "a", day(1), OPEN)],
                        "dt=__HIVE_DEFAULT_PARTITION__/000000_0": [(2, "\\N", day(1), "\\N")]})
    (folder / f"dt={OPEN}/000002_0.gz").write_bytes(gzip.compress(f"3\x01a\tb\x01{day(1)}\x01{OPEN}\n".encode()))
    (folder / f"dt={OPEN}/part-0.csv").write_text(f"\ufeffEND_DATE,start_date,id,v\r\n{OPEN},{day(1)},4,\"\"\r\n")
    w.run("import", "z", folder, "--date", day(1))
    assert [(row["id"], row["v"]) for row in w.rows("scan", "z")] == [(1, "a"), (2, None), (3, "a\tb"), (4, "")]


def test_every_fault_is_listed_and_nothing_imported(w):
    w.init()
    partitions = versions((1, "a", day(1), day(4)), (1, "b", day(2), day(2)), (1, "c", day(4), OPEN),
                          (2, "a", day(1), OPEN), (2, "b", day(1), OPEN), (3, "a", day(3), day(2)),
                          (4, "a", day(6), OPEN), (5, "a", day(1), day(5)), ("x", "a", day(1), OPEN),
                          ("\\N", "a", day(1), OPEN), (6, "a", "", OPEN), (7, "fine", day(1), OPEN))
    folder = layout(w, partitions | {f"dt={day(3)}/more": [(8, "a", day(1), OPEN), (9, "short")]})
    for options in ([], ["--dry-run"]):
        message = w.messages("import", "z", folder, "--date", day(5), *options, status=3)
        for said in [f"key 1: the version from {day(2)} to {day(2)} overlaps", f"key 1: the version from {day(4)}",
                     "key 2: ", "before it starts", f"starts on {day(6)}, after", f"ends on {day(5)}, so",
                     "line 5: id: ", "id is NULL", "start_date is no day", "more line 1: a version that ends",
                     "more line 2: ", "11 faults"]:
            assert said in message
    assert w.rows("scan", "z") == [] and w.status("s")["sealed_through"] is None


def test_text_written_without_escapes_is_refused_if_it_would_be_misread(w):
    w.init()
    harmless = [(1, "\\N", day(1), OPEN), (2, "\\(^o^)/", day(1), OPEN)]
    folder = layout(w, versions(*harmless, (3, "C:\\new", day(1), OPEN)))
    assert "line 2: a backslash escapes nothing" in w.messages("import", "z", folder, "--date", day(1), status=3)
    w.run("import", "z", layout(w, versions(*harmless)), "--date", day(1))
    assert [row["v"] for row in w.rows("scan", "z")] == [None, "\\(^o^)/"]


def test_an_overlap_found_while_writing_undoes_the_import(w):
    w.init()
    folder = layout(w, versions((1, "a", day(1), OPEN), (2, "a", day(1), day(2)), (2, "b", day(2), OPEN)))
    assert "key 2" in w.messages("import", "z", folder, "--date", day(5), status=3)
    assert w.rows("scan", "z") == [] and w.status("z")["loaded_through"] is None


def test_snapshot_rows_must_be_single_and_in_their_partition(w):
    w.init({"id": "int", "done": "date"}, table={"kind": "snapshot", "complete_on": ["done"]})
    folder = layout(w, {f"dt={OPEN}/0": [(1, "\\N"), (2, day(1))], f"dt={day(1)}/0": [(1, day(1))]})
    message = w.messages("import", "z", folder, "--date", day(2), status=3)
    assert "key 1 is doubled" in message and f"line 2: a row of dt={day(1)} is outside" in message


def test_an_imported_miss_is_filled_in_later(w):
    w.init_gmall()
    refund = [7, "\\N", 70, *["\\N"] * 9]
    w.run("import", "dwd_refund_payment", layout(w, {f"dt={OPEN}/0": [refund]}), "--date", day(1))
    w.ingest(event("insert", at(2), {"id": 70, "user_id": 5}, "order_info"))
    w.load(2)
    assert w.rows("get", "dwd_refund_payment", 7)[0]["user_id"] == 5
    w.run("verify", "--deep")


def test_a_clear_value_in_a_masked_column_is_refused_unquoted(w):
    w.init({"id": "int", "v": {"type": "text", "mask": "md5"}})
    folder = layout(w, versions((1, "13812345678", day(1), OPEN)))
    message = w.messages("import", "z", folder, "--date", day(1), status=3)
    assert "line 1: v: " in message and "13812345678" not in message and not w.holds("13812345678")


def test_folders_that_are_no_table(w):
    w.init()
    row = (1, "a", day(1), OPEN)
    for partitions, said in [
        ({"000000_0": [row]}, "no partition"),
        ({"dt=20200614/0": [row]}, "no partition"),
        ({f"dt={OPEN}/0": [row], "_temporary/0": []}, "not finished"),
        ({"_SUCCESS": []}, "no rows"),
        ({f"dt={OPEN}/000000_0.deflate": [row]}, "000000_0.deflate is compressed with Hadoop's codec deflate"),
        ({f"dt={OPEN}/base_0000001/0": [row], f"dt={OPEN}/base_0000002_v7/0": []}, "superseded"),
        ({f"dt={OPEN}/delta_0000002_0000002_0000/0": [row], f"dt={OPEN}/base_0000002/0": []}, "superseded"),
        ({f"dt={OPEN}/000000_0": [row], f"dt={OPEN}/base_0000002/0": []}, "superseded"),
        ({f"dt={OPEN}/0.csv": [["id,start_date,end_date"], [f"1,{day(1)},{OPEN}"]]}, "no column 'v'"),
    ]:
        assert said in w.messages("import", "z", layout(w, partitions), "--date", day(1), status=3)
    folder = layout(w, versions(row))
    (folder / f"dt={OPEN}/000000_0").write_bytes(b"ORC\x0a\xff\xfe\x00\x12\n")
    assert "Hive text" in w.messages("import", "z", folder, "--date", day(1), status=3)
    w.run("import", "z", w.folder / "nowhere", "--date", day(1), status=2)


def test_a_base_and_its_later_deltas_are_read(w):
    w.init()
    folder = layout(w, {f"dt={OPEN}/{name}/0": [(key, "a", day(1), OPEN)]
                        for key, name in enumerate(["base_0000002", "delta_0000003_0000003_0000"])})
    w.run("import", "z", folder, "--date", day(1))
    assert [row["id"] for row in w.rows("scan", "z")] == [0, 1]


def test_sparks_z_marks_a_wall_clock_time(w):
    w.init({"id": "int", "t": "timestamp", "v": "text"})
    times = ["2020-06-14T23:00:00.000Z", "2020-06-14T23:00:00.000+08:00", "2020-06-14 15:00:00+00"]
    rows = [(n, time, "Z", day(1), OPEN) for n, time in enumerate(times)]
    w.run("import", "z", layout(w, versions(*rows)), "--date", day(1))
    assert [(row["t"], row["v"]) for row in w.rows("scan", "z")] == [("2020-06-14 23:00:00", "Z")] * 3


@pytest.mark.parametrize("form", ["csv", "tsv", "hive"])
def test_text_that_starts_like_a_byte_order_mark_comes_back(w, form):
    columns, values = {"v": "text", "id": "int"}, ["\ufeffa", "b\n", "\ufeff"]
    w.init(columns)
    w.ingest(*(event("insert", at(1), {"id": n, "v": v}) for n, v in enumerate(values)))
    w.load(1)
    if form == "tsv":
        path = w.file("out.tsv", w.run("scan", "z", "--columns", "v,id", "--format", form).stdout)
        commands = [("ingest", "--source", "s", path), ("load",)]
    else:
        w.run("export", "z", w.folder / "out", "--format", form)
        commands = [("import", "z", w.folder / "out")]
    w.store = w.folder / "second"
    w.init(columns)
    for command in commands:
        w.run(*command, "--date", day(1))
    assert [row["v"] for row in w.rows("scan", "z")] == values


def test_only_an_empty_table_takes_an_import(w):
    w.init()
    folder = layout(w, versions((1, "a", day(1), OPEN)))
    assert "no zipper or snapshot" in w.messages("import", "s", folder, "--date", day(1), status=2)
    assert "today is" in w.messages("import", "z", folder, "--date", "2999-01-01", status=2)
    assert w.rows("import", "z", folder, "--date", day(1), "--dry-run")[0]["rows"] == 1
    assert w.rows("runs") == []
    w.run("import", "z", folder, "--date", day(1))
    assert "has rows" in w.messages("import", "z", folder, "--date", day(1), status=2)


def test_events_from_before_the_import_are_dropped_and_later_ones_loaded(w):
    w.init()
    w.ingest(event("update", at(2), {"id": 1, "v": "in hive"}), event("update", at(3), {"id": 1, "v": "new"}))
    message = w.messages("import", "z", layout(w, versions((1, "in hive", day(2), OPEN))), "--date", day(2))
    assert f"drops its events through {day(2)} (1)" in message
    w.load(3)
    w.expect_history(1, ("in hive", 2, 2), ("new", 3, None))
    w.run("verify", "--deep")


def test_a_source_is_not_sealed_under_its_other_tables(w):
    w.define({"timezone": "UTC", "sources": {"s": {"from": "t", "key": ["id"], "columns": {"id": "int", "v": "text"}}},
              "tables": {name: {"kind": "zipper", "source": "s"} for name in "yz"}})
    w.ingest(event("insert", at(1), {"id": 9, "v": "for y"}))
    assert "other tables" in w.messages("import", "z", layout(w, versions((1, "a", day(1), OPEN))), "--date", day(2))
    w.load(3)
    assert [[row["id"] for row in w.rows("scan", table)] for table in "yz"] == [[9], [1]]
    w.run("verify", "--deep")


def test_an_import_leaves_out_forgotten_keys(w):
    w.init()
    w.run("forget", "s", 1)
    folder = layout(w, versions((1, "private", day(1), day(1)), (1, "private", day(2), OPEN), (2, "b", day(1), OPEN)))
    assert "forgotten keys are left out: 2" in w.messages("import", "z", folder, "--date", day(2))
    assert [row["id"] for row in w.rows("scan", "z")] == [2]
