"""Dumps of MySQL and MariaDB: two that their own tools made of tests/dumps/shop.sql, and some written here."""

import gzip
import json
from decimal import Decimal

import pytest

from support.dumps import DUMPS, load_dump
from support.harness import at, counts_of, day, event

CREATE = "CREATE TABLE `t` (`id` int NOT NULL, `v` text, PRIMARY KEY (`id`));\n"


def ingest(w, text, *options, n=1):
    (report,) = w.rows("ingest", "--date", day(n), *options, w.file("dump.sql", text))
    return counts_of(report)


def refusal(w, text, *options):
    return w.messages("ingest", "--date", day(1), *options, w.file("dump.sql", text), status=3)


def values(w, table="s"):
    return {row["id"]: row["v"] for row in w.rows("scan", table)}


@pytest.mark.parametrize("name", ["mariadb.sql", "mysql.sql"])
def test_the_real_tools_dumps(w, name):
    tables = load_dump(w, w.file(f"{name}.gz", gzip.compress((DUMPS / name).read_bytes())))
    assert list(tables) == ["bytes", "coupons", "derived", "numbers", "order`s lines", "texts", "times"]
    sources = w.definition()["sources"]
    assert (sources["ods_order_s_lines"]["key"], sources["ods_texts"]["from"]) == (["key", "sku"], "shop.texts")
    assert list(sources["ods_numbers"]["columns"].values()) == [
        "int", "int", "decimal(20,0)", "int", "decimal(20,4)", "text", "text", "float", "float", "int", "int", "int",
        "decimal(20,0)", "int"]
    assert list(tables["numbers"][0].values()) == [
        -2**63, -128, 2**64 - 1, 42, Decimal("-1234567890123456.7891"), "1234567890" * 4 + ".10", "7.5", Decimal("1.1"),
        Decimal("1.7976931348623157e308"), 2155, 1, 551, 2**64 - 1, -1]
    assert [row["seen"] for row in tables["times"]] == ["2020-06-14 04:00:00.120000", None, "1988-07-01 09:00:00"]
    assert [row["raw"] for row in tables["bytes"]] == ["", "AP8nXAqAIlxcGg0=", "TlVMTA=="]
    assert [row["v"] for row in tables["texts"]] == [
        "it's \"quoted\" C:\\new\\", "two\nlines\r\n\ttab nul\0 sub\x1a 100\\% _",
        "a),(5,'b');\n-- Dump completed /* # \\N", "NULL"]


NAVICAT = """/*\r
 Navicat Premium Data Transfer\r
 Source Schema         : shop\r
*/\r
SET NAMES utf8mb4;\r
SET FOREIGN_KEY_CHECKS = 0;\r
CREATE TABLE `t`  (`id` int NOT NULL, `v` varchar(9) CHARACTER SET gbk NULL COMMENT '名称', `on` bit(1) DEFAULT b'0',\r
  `price` decimal(16, 2), `twice` int GENERATED ALWAYS AS ((`id` * 2)) VIRTUAL, `seen` timestamp NULL,\r
  PRIMARY KEY (`id`) USING BTREE) ENGINE = InnoDB CHARACTER SET = utf8mb4;\r
INSERT INTO `t` VALUES (1, '青竹\\'s', b'1', 16.20, DEFAULT, '2020-06-13 20:00:00');\r
INSERT INTO `t` (`v`, `id`, `price`) VALUES (null, '2', '-0.50');\r
SET FOREIGN_KEY_CHECKS = 1;"""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_as_navicat_writes_and_windows_saves(w, encoding):
    path = w.file("dump.sql", NAVICAT.encode(encoding))
    if encoding != "utf-8-sig":
        w.init()
        assert "--encoding" in refusal(w, path.read_bytes())
        w.store = w.folder / "other"
    rows = load_dump(w, path, *(() if encoding == "utf-8-sig" else ("--encoding", encoding)))["t"]
    assert [list(row.values()) for row in rows] == [[1, "青竹's", 1, Decimal("16.20"), None, "2020-06-13 20:00:00"],
                                                    [2, None, None, Decimal("-0.50"), None, None]]


def test_as_phpmyadmin_writes(w):
    text = """SET SQL_MODE = "NO_AUTO_VALUE_ON_ZERO"; START TRANSACTION; SET time_zone = "-3:30";
        CREATE TABLE `recent` (`id` int(11)\n,`page` text);
        CREATE TABLE `visits` (`id` int(11) NOT NULL, `page` text COLLATE utf8mb4_bin NOT NULL, `seen` timestamp);
        INSERT INTO `visits` (`id`, `page`, `seen`) VALUES
        (1, 'it''s', '2020-06-13 20:00:00'),
        (1, 0xc3a9, NULL);
        DROP TABLE IF EXISTS `recent`;
        CREATE ALGORITHM=UNDEFINED VIEW `recent` AS SELECT `id`, `page` FROM `visits`;
        ALTER TABLE `visits` ADD UNIQUE KEY `id` (`id`), ADD PRIMARY KEY (`id`,`page`(9)), ADD KEY `seen` (`seen`);
        COMMIT;"""
    assert load_dump(w, w.file("dump.sql", text)) == {"visits": [
        {"id": 1, "page": "it's", "seen": "2020-06-14 07:30:00"}, {"id": 1, "page": "é", "seen": None}]}


def test_as_heidisql_and_sqlyog_write(w):
    w.init()
    assert ingest(w, f"""/*!40103 SET @OLD_TIME_ZONE=@@TIME_ZONE */;\n/*!40103 SET TIME_ZONE='+00:00' */;\n{CREATE}
        DELETE FROM `t`;\nINSERT INTO `t` (`id`, `v`) VALUES\n\t(1, 'a');
        /*Data for the table `t` */\n\ninsert  into `t`(`id`,`v`) values \n\n(2,'b'),\n\n(3,NULL);
        /*!40103 SET TIME_ZONE=IFNULL(@OLD_TIME_ZONE, 'system') */;\n""") == {"stored": 3}
    assert values(w) == {1: "a", 2: "b", 3: None}


def test_spaces_of_pasted_text(w):
    w.init()
    assert ingest(w, f"--\u00a0It's pasted\n{CREATE}INSERT\u00a0INTO t VALUES\u3000(1, 'a');") == {"stored": 1}


def test_a_table_with_no_key_is_named(w):
    text = "CREATE TABLE heap (note text, sku_id int, code int UNIQUE); INSERT INTO heap VALUES (NULL, 1, NULL);"
    done = w.run("infer", w.file("dump.sql", text))
    assert json.loads(done.stdout)["sources"]["ods_heap"]["key"] == ["sku_id"]
    assert "ods_heap: the table has no primary key" in done.stderr.decode()


@pytest.mark.parametrize("zone, seen", [("'Europe/Rome'", "2020-06-14 02:00:00"), ("'SYSTEM'", "2020-06-13 20:00:00")])
def test_a_timestamp_is_in_the_files_zone_whatever_the_column_says(w, zone, seen):
    w.init({"id": "int", "a": {"type": "timestamp", "zone": "UTC"}, "b": "text", "c": "timestamp"})
    time = "'2020-06-13 20:00:00.000'"
    ingest(w, f"""SET @@session.time_zone = {zone}; CREATE TABLE t (id int, a timestamp(3), b timestamp(3), c datetime);
        INSERT INTO t VALUES (1, {time}, {time}, {time});""")
    (row,) = w.rows("scan", "s")
    assert [row[name] for name in "abc"] == [seen, seen, "2020-06-13 20:00:00"]


def test_rows_go_by_their_database_if_the_file_names_one(w):
    w.init(source={"from": "shop.t"})
    w.run("route", "add", "shop.t", "copy", "--columns", "id,v")
    text = f"""{CREATE} INSERT INTO t VALUES (1, 'no database');
        USE other; {CREATE} INSERT INTO t VALUES (2, 'other');
        INSERT INTO shop.t (id, v) VALUES (3, 'qualified');
        USE `shop`; {CREATE} REPLACE INTO t VALUES (4, 'used') ON DUPLICATE KEY UPDATE v = VALUES(v);"""
    assert ingest(w, text) == {"stored": 3, "unrouted": 1}
    assert values(w) == values(w, "live.copy") == {1: "no database", 3: "qualified", 4: "used"}
    assert ingest(w, text) == {"duplicate": 3, "unrouted": 1}


def test_a_bad_row_is_rejected_with_its_line(w):
    w.init()
    text = f"""CREATE TABLE t (id int, v text, place point);
        INSERT INTO t VALUES (1, 'two
        lines', ST_GeomFromText('POINT(1 2)')), # it's a column that is not stored
        (2, now(), NULL), /* ) */
        (3, 'a');\n\n{CREATE.replace('`t`', 'other')}INSERT INTO t VALUES ('x', '', NULL);"""
    assert ingest(w, text, "--rejects", w.folder / "bad") == {"stored": 1, "rejected": 3}
    assert [(row["line"], row["reason"][:30]) for row in w.rows("rejects")] == [
        (4, "v: the value is an expression,"), (5, "the row has 2 values, but the "), (8, 'id: "x" is not a number')]
    assert (w.folder / "bad").read_text() == "(2, now(), NULL)\n(3, 'a')\n('x', '', NULL)\n"


def test_rows_and_lines_hold_across_chunks(w):
    w.init()
    texts = {n: "'\\),(;\n"[n % 7:] * (n % 50) for n in range(12000)}
    quoted = (text.replace("\\", "\\\\").replace("'", "''" if n % 2 else "\\'") for n, text in texts.items())
    rows = [f"({n},'{text}')" for n, text in enumerate(quoted)]
    text = CREATE + "".join(f"INSERT INTO `t` VALUES {','.join(rows[n:n + 900])};\n" for n in range(0, len(rows), 900))
    assert len(text) > 1 << 20
    assert ingest(w, text + "INSERT INTO `t` VALUES (1);") == {"stored": len(texts), "rejected": 1}
    assert values(w) == texts
    assert w.rows("rejects")[0]["line"] == text.count("\n") + 1


def test_an_insert_may_be_over_the_limit_but_a_row_may_not(w):
    w.init()
    rows = ",".join(f"({n},'{'x' * (6 << 20)}')" for n in range(3))
    assert ingest(w, f"{CREATE}INSERT INTO t VALUES {rows};", "--dry-run") == {"stored": 3}
    assert "dump.sql:2: the row is longer" in refusal(w, f"{CREATE}INSERT INTO t VALUES (1,'{'x' * (16 << 20)}');")


@pytest.mark.parametrize("text", [(DUMPS / "mariadb.sql").read_bytes(), NAVICAT.encode()], ids=["mariadb", "navicat"])
def test_a_dump_that_is_cut_anywhere_stores_nothing(w, text):
    w.init(source={"from": "t*"})
    first, last = text.index(b"CREATE"), text.rindex(b"\n", 0, -1)
    line_ends = [n + 1 for n in range(first, last) if text[n:n + 1] == b"\n"]
    for size in [*range(first, last, last // 12), *line_ends[::len(line_ends) // 12 + 1], last]:
        assert "cut short" in refusal(w, text[:size]), size
    assert "cut short" in refusal(w, text[:line_ends[-1]] + text.replace(b"= 1;", b"= 0;"))
    assert values(w) == {}


@pytest.mark.parametrize("text, cause", [
    ("--\n-- PostgreSQL database dump\n--\n", "pg_dump"), ("SET standard_conforming_strings = on;", "pg_dump"),
    ("PRAGMA foreign_keys=OFF;", "SQLite"), ('{"id": 1}\n', "no SQL"),
    ("INSERT INTO t VALUES (1);", "--complete-insert"),
    (CREATE + "ALTER TABLE t MODIFY v text FIRST; INSERT INTO t VALUES (2, 1);", "--complete-insert"),
    (f"mysqldump: [Warning] Using a password\n-- MySQL dump 10.13\nSET NAMES utf8;{CREATE}", ":1: no statement"),
    (CREATE + "Enter password: \nINSERT INTO t VALUES (1,'a');", ":2: no statement"),
    (CREATE + "INSERT INTO t SET id = 1;", ":2: the INSERT has no VALUES"), ("SET NAMES klingon;", "character set"),
    (CREATE + "INSERT INTO t VALUES (1,'a') (2,'b');", ":2: the INSERT into t is broken"),
    (CREATE + "INSERT INTO t VALUES (1,'a';\nCOMMIT;", "is broken"), ("SET time_zone = 'Mars';", "Mars"),
    (CREATE.encode() + b"INSERT INTO t VALUES\n(1,'caf\xe9');", ":3: v: the text is not UTF-8")])
def test_what_cannot_be_read_is_named(w, text, cause):
    w.init()
    assert cause in refusal(w, text)


def test_a_dump_given_as_events_is_named(w):
    w.init()
    assert "--input sql" in w.messages("ingest", stdin="-- MySQL dump 10.13\n", status=3)


def test_a_table_with_no_create_table_is_warned_of(w):
    w.init()
    assert "TIMESTAMP" in w.messages("ingest", "--date", day(1), w.file("a.sql", "INSERT INTO t (id) VALUES (1);"))


def test_a_timestamp_with_no_zone_is_warned_of(w):
    w.init()
    text = "CREATE TABLE t (id int, v timestamp); INSERT INTO t VALUES (1, '2020-06-13 20:00:00');"
    said = [w.messages("ingest", "--date", day(1), w.file("a.sql", start + text))
            for start in ("", "SET\u00a0time_zone\u00a0=\u3000'+00:00';")]
    assert ["sets no time zone" in message for message in said] == [True, False]


def with_old_rows(w, **sources):
    """Each source has a zipper `z_NAME`, and the key 100 since day 1."""
    w.define({"timezone": "Asia/Shanghai",
              "sources": {name: {"from": name, "key": ["id"], "deletes": "apply", "columns": {"id": "int"}} | more
                          for name, more in sources.items()},
              "tables": {f"z_{name}": {"kind": "zipper", "source": name} for name in sources}})
    w.ingest(*(event("insert", at(1), {"id": 100}, name) for name in sources))


def current(w, n, *names):
    w.load(n)
    return [[row["id"] for row in w.rows("scan", f"z_{name}", "--as-of", day(n))] for name in names]


def tables(**keys):
    return "".join(f"CREATE TABLE {name} (id int);" + "".join(f"INSERT INTO {name} VALUES ({n});" for n in ids)
                   for name, ids in keys.items())


def test_full_holds_for_each_table_in_the_file_and_no_other(w):
    with_old_rows(w, a={}, empty={}, elsewhere={})
    assert ingest(w, tables(a=[1, 2], empty=[], unknown=[1]), "--full", n=2) == {"stored": 2, "unrouted": 1}
    assert current(w, 2, "a", "empty", "elsewhere") == [[1, 2], [], [100]]
    ingest(w, tables(a=[2]), "--full", n=2)
    assert current(w, 2, "a") == [[2]]
    assert ingest(w, tables(a=[2]), "--full", n=2) == {"duplicate": 1}


def test_full_is_refused_where_it_cannot_hold(w):
    with_old_rows(w, a={}, kept={"deletes": "ignore"})
    assert "no rows" in refusal(w, tables(a=[]), "--full")
    both = w.file("both.sql", tables(a=[1], kept=[1]))
    assert '"deletes"' in w.messages("ingest", "--date", day(2), "--full", both, status=2)
    assert current(w, 2, "a", "kept") == [[100], [100]]


def test_replace_holds_for_each_table_in_the_file(w):
    with_old_rows(w, a={}, b={})
    ingest(w, tables(a=[1], b=[1]), n=2)
    ingest(w, tables(a=[2]), "--replace", n=2)
    assert current(w, 2, "a", "b") == [[2, 100], [1, 100]]


def test_full_holds_across_a_route_in_the_dump(w):
    """A route is written at once, and with it the rows before it."""
    source = {"from": "a", "key": ["id"], "deletes": "apply", "columns": {"id": "int"}}
    w.define({"timezone": "Asia/Shanghai", "routes_from": ["routes"], "sources": {"a": source},
              "tables": {"z_a": {"kind": "zipper", "source": "a"}}})
    route = "INSERT INTO routes (source_table, sink_table, sink_columns, sink_pk) VALUES ('b', 'b', 'id', 'id');"
    for last in (2, 3):
        ingest(w, tables(a=[1]) + route + tables(a=[last], b=[7]), "--full")
        assert current(w, 1, "a") == [[1, last]]
    assert w.rows("scan", "live.b") == [{"id": 7}]


def test_full_holds_for_a_live_table_that_applies_deletes(w):
    w.init()
    w.run("route", "add", "a", "applied", "--columns", "id", "--deletes", "apply")
    w.run("route", "add", "a", "kept", "--columns", "id")
    for n, ids in ((1, [1, 2]), (2, [2, 3]), (2, [2, 4]), (2, [2, 4])):
        ingest(w, tables(a=ids), "--full", n=n)
    assert [[row["id"] for row in w.rows("scan", name)] for name in ("live.applied", "live.kept")] == [
        [2, 4], [1, 2, 3, 4]]
