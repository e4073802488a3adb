"""Draft definitions."""

import json

from support.harness import at, day, event, text_of
from support.workload import to_json


def draft(w, *args):
    """The draft's sources and the advice; the draft must take its own sample."""
    done = w.run("infer", *args)
    w.run("init", "--definition", w.file("draft.json", done.stdout))
    sources = json.loads(done.stdout)["sources"]
    rows = ("--source", *sources, "--date", day(1)) if str(args[-1]).endswith("sv") else ()
    w.run("ingest", "--strict", *rows, *args)
    return sources, done.stderr.decode()


def test_events_give_each_table_its_narrowest_types(w):
    first = {"n": 1, "id": 1, "phone": "13800001111", "price": 1, "ratio": 1e-9, "ok": True, "born": "1999-12-31",
             "seen": "2020-06-14", "big": 2**64, "mixed": 1, "tags": ["a"], "none": None, "dt": "20200614"}
    second = first | {"id": 2, "price": 16.25, "born": "0000-00-00", "seen": "2020-06-14 08:05:00", "mixed": "a"}
    path = w.file("a.jsonl", text_of([
        event("insert", at(1), first), event("delete", at(1), second),
        event("insert", at(1), {"a": 1, "b": "x"}, "order-lines", primary_key_columns=["b", "a"]),
        event("insert", at(1), {"note": None, "sku_id": 1}, database="other")]))
    sources, advice = draft(w, path)
    assert sources["ods_t"] == {"from": "db.t", "key": ["id"], "columns": {
        "n": "int", "id": "int", "phone": "text", "price": "decimal(18,2)", "ratio": "float", "ok": "bool",
        "born": "date", "seen": "timestamp", "big": "decimal(24,0)", "mixed": "text", "tags": "text", "none": "text",
        "dt_": {"type": "text", "from": "dt"}}}
    assert (sources["ods_order_lines"]["key"], sources["ods_t_2"]["key"]) == (["b", "a"], ["sku_id"])
    assert all(word in advice for word in ("timezone", "the key", "personal", "phone", "deletes"))
    w.load(1)
    assert len(w.rows("scan", "dim_order_lines")) == 1


def test_canal_says_which_strings_are_numbers(w):
    types = {"code": "bigint(20)", "level": "varchar(2)", "price": "decimal(16,4) unsigned", "ratio": "double"}
    line = to_json({"data": [{"code": "13800001111", "level": "2", "price": "1.5", "ratio": "1"}], "database": "db",
                    "table": "t", "type": "INSERT", "es": at(1) * 1000, "pkNames": ["code"], "mysqlType": types})
    sources, _ = draft(w, w.file("a.jsonl", line))
    assert sources["ods_t"]["key"] == ["code"]
    assert list(sources["ods_t"]["columns"].values()) == ["int", "text", "decimal(16,4)", "float"]


def test_a_declared_type_holds_unless_a_value_contradicts_it(w):
    types = {"id": "INT", "big": "BIGINT(16) unsigned zerofill", "wide": "decimal(65,30)", "spaced": "DECIMAL(8, 0)",
             "bits": "bit(64)", "made": "datetime(3)", "rounded": "decimal", "wrong": "int"}
    values = dict.fromkeys(types, "1") | {"made": None, "rounded": "1.25", "wrong": "x"}
    line = to_json({"data": [values], "table": "t", "type": "INSERT", "es": at(1) * 1000, "mysqlType": types})
    sources, _ = draft(w, w.file("a.jsonl", line))
    assert list(sources["ods_t"]["columns"].values()) == [
        "int", "decimal(20,0)", "text", "decimal(8,0)", "decimal(20,0)", "timestamp", "decimal(18,2)", "text"]


def test_debeziums_schema_gives_the_types_of_null_columns(w):
    decimal = {"name": "org.apache.kafka.connect.data.Decimal", "type": "bytes"}
    fields = [({"type": "int64"}, "int"), ({"type": "float32"}, "float"), ({"type": "boolean"}, "bool"),
              ({"type": "string"}, "text"), ({"type": "int32", "name": "io.debezium.time.Date"}, "date"),
              ({"type": "string", "name": "io.debezium.time.ZonedTimestamp"}, "timestamp"),
              ({"type": "int64", "name": "io.debezium.time.MicroTime"}, "text"),
              ({"type": "bytes", "name": "io.debezium.data.Bits", "parameters": {"length": "64"}}, "decimal(20,0)"),
              (decimal | {"parameters": {"scale": "4", "connect.decimal.precision": "12"}}, "decimal(12,4)"),
              (decimal | {"parameters": {"scale": "3", "connect.decimal.precision": "40"}}, "text")]
    schema = {"fields": [{"field": "after", "fields": [f | {"field": f"c{n}"} for n, (f, _) in enumerate(fields)]}]}
    payload = {"after": {f"c{n}": None for n in range(len(fields))} | {"c0": 1}, "op": "c",
               "source": {"table": "t", "ts_ms": at(1) * 1000}}
    sources, _ = draft(w, w.file("a.jsonl", to_json({"schema": schema, "payload": payload})))
    assert list(sources["ods_t"]["columns"].values()) == [type for _, type in fields]


def test_a_folder_gives_a_source_for_each_file_even_a_bare_header(w):
    (w.folder / "export").mkdir()
    w.file("export/users.csv", "id,born\n1,14 Jun 2020\n")
    w.file("export/coupons.tsv", "note\tid\n")
    sources = json.loads(w.run("infer", w.folder / "export").stdout)["sources"]
    assert sources == {"ods_coupons": {"from": "coupons", "key": ["id"], "columns": {"note": "text", "id": "text"}},
                       "ods_users": {"from": "users", "key": ["id"], "columns": {"id": "int", "born": "date"}}}


SHEET = ("Users, June;;;;;;;\n\nUser ID;tel;area;account;age;price;born;ok\n"
         "1541815603606036481;5551234;010;62220000000012;31;1,5;04.06.2020;TRUE\n"
         "2;5551235;21;1;;12,25;05.06.2020;false\n")


def test_a_sheet_keeps_codes_and_doubts_as_text(w):
    sources, advice = draft(w, w.file("users.csv", SHEET))
    assert sources["ods_users"]["key"] == ["User ID"]
    types = list(sources["ods_users"]["columns"].values())
    assert types == ["int", "text", "text", "text", "int", "text", "text", "bool"]
    assert "--date-order" in advice and "--decimal-comma" in advice


def test_options_settle_the_doubts(w):
    sources, _ = draft(w, "--date-order", "dmy", "--decimal-comma", w.file("users.csv", SHEET))
    assert [sources["ods_users"]["columns"][name] for name in ("price", "born")] == ["decimal(18,2)", "date"]


def test_nothing_to_go_by_is_refused_with_the_cause(w):
    assert ":1: not JSON" in w.messages("infer", w.file("a.jsonl", "oops\n"), status=3)
    assert "no rows" in w.messages("infer", w.file("a.csv", ""), status=3)
    assert "column names" in w.messages("infer", "--input", "hive", w.file("a", "1\ta\n"), status=2)


def test_the_empty_columns_that_a_spreadsheet_saves_are_left_out(w):
    sources, _ = draft(w, w.file("a.csv", "Users,,,,,\r\nid,a,,,,\r\n1,x,,,,\r\n2,,,,,\r\n"))
    assert sources["ods_a"]["columns"] == {"id": "int", "a": "text"}


def test_a_missing_header_is_pointed_out(w):
    assert "no header" in w.run("infer", w.file("a.csv", "1,Ann\n2,Bo\n")).stderr.decode()
