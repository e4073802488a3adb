"""What a server's own dump tool writes, under each of its options, is stored as the server's SELECT gives it."""

import json

import pytest

from support.dumps import SHOP, TABLES, dump_of, load_dump
from support.oracle import expect_same

pytestmark = pytest.mark.servers("mariadb", "my*")

OPTIONS = ["", "--hex-blob --routines --databases", "--skip-extended-insert --complete-insert --replace",
           "--compact --tz-utc --insert-ignore --no-autocommit", "--default-character-set=binary",
           "--default-character-set=binary --hex-blob", "--compatible=ansi", "--skip-opt"]


def expect_stored(db, path, tables):
    stored = load_dump(db.w, path)
    for table in tables:
        want = db.state(table)[table]
        if table == "derived" and db.kind != "mariadb":  # MySQL's dumps leave generated columns out
            want = [row | {"doubled": None, "summed": None} for row in want]
        if table == "numbers":  # ZEROFILL's zeros are no part of a value
            want = [row | {"wide_padded": (text := row["wide_padded"]) and text[-3:]} for row in want]
        expect_same(stored[table], [{name + "_" * (name == "dt"): v for name, v in row.items()} for row in want], table)
    return stored


@pytest.mark.parametrize("options", OPTIONS)
def test_a_dump_is_stored_as_select_gives_it(db, options):
    db.sql(SHOP)
    unsaid = b"SET time_zone = '+00:00';" * ("--compact" in options)
    stored = expect_stored(db, db.w.file("shop.sql", unsaid + dump_of(db, *options.split())), TABLES)
    assert sorted(stored) == sorted([*TABLES, "order`s lines"])
    assert stored["order`s lines"] == [{"sku": "b", "key": 1, "名称": "笔"}, {"sku": "a", "key": 2, "名称": None}]


@pytest.mark.parametrize("charset, text", [("latin1", "café €"), ("gbk", "誠\\'张"), ("big5", "功蓋\\"), ("sjis", "表ソｱ'")])
def test_a_dump_in_another_character_set(db, charset, text):
    """In the last three, the second byte of a character may be a backslash."""
    db.sql(f"""create table t (id int primary key, v text, raw blob);
        insert into t values (1, _utf8mb4 0x{text.encode().hex()}, 0x955C95279500FF5CA127)""")
    stored = expect_stored(db, db.w.file("t.sql", dump_of(db, f"--default-character-set={charset}")), ["t"])
    assert stored["t"][0]["v"] == text


def test_every_form_of_a_dump_gives_the_same_bytes(db):
    db.sql(SHOP)
    load_dump(db.w, db.w.file("first.sql", dump_of(db)))
    db.w.run("ingest", "--full", "--date", "2020-06-15", db.w.file("second.sql", dump_of(db, "--hex-blob", "-c")))
    assert {(row["opened"], row["closed"]) for row in db.w.load(2)} == {(0, 0)}


def test_a_dump_with_no_create_table_needs_the_names_of_its_columns(db):
    db.sql("create table t (id int primary key, v text); insert into t values (1, 'a')")
    assert "--complete-insert" in db.w.messages("infer", db.w.file("a.sql", dump_of(db, "-t")), status=3)
    draft = json.loads(db.w.run("infer", db.w.file("b.sql", dump_of(db, "-t", "-c"))).stdout)
    assert draft["sources"]["ods_t"]["columns"] == {"id": "int", "v": "text"}


def test_a_dump_of_some_rows_is_warned_of_as_a_full_one(db):
    db.sql("create table t (id int primary key); insert into t values (1), (2)")
    load_dump(db.w, whole := db.w.file("whole.sql", dump_of(db)))
    for path, warns in ((whole, False), (db.w.file("some.sql", dump_of(db, "--where=id < 2")), True)):
        assert ("--where" in db.w.messages("ingest", "--full", "--date", "2020-06-15", path)) == warns
