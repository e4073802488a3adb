"""Every type of MySQL and MariaDB, by snapshot and by log, against the server's own SELECT."""

import json
import random
import struct

import pytest

from support.harness import day

pytestmark = pytest.mark.servers("mariadb", "my*")
LAX = "set sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'; "

# A column's type there and here, and its values.
TYPES = [
    ("tinyint", "int", "-128", "127", "0"),
    ("tinyint unsigned", "int", "255", "128"),
    ("tinyint(1)", "int", "1", "0", "2"),
    ("year", "int", "1901", "2155", "0"),
    ("smallint", "int", "-32768", "32767"),
    ("smallint(5) unsigned zerofill", "int", "65535", "7"),
    ("mediumint", "int", "-8388608", "8388607", "-1"),
    ("bit(13)", "int", "b'1000000000001'", "0"),
    ("mediumint unsigned", "int", "16777215"),
    ("int unsigned", "int", "4294967295", "2147483648"),
    ("bigint", "int", "-9223372036854775808", "9223372036854775807"),
    ("bigint unsigned", "decimal(20,0)", "18446744073709551615", "9223372036854775808", "0"),
    ("bit(64)", "decimal(20,0)", "0xFFFFFFFFFFFFFFFF", "1"),
    ("decimal(20,6)", "decimal(20,6)", "-12345678901234.000001", "-0.000001", "0", "1000000000.1"),
    ("decimal(9,9)", "decimal(9,9)", "-0.999999999", "0"),
    ("decimal(8,2) zerofill", "decimal(8,2)", "1.5", "0"),
    ("decimal(38,30)", "decimal(38,30)", "9" * 8 + "." + "9" * 30, "-0." + "0" * 29 + "1"),
    ("decimal(65,10)", "text", "-" + "9" * 55 + ".5", "0", "0.25"),
    ("float", "float", "1.1", "3.4028234e38", "-1.17549435e-38", "16777216", "1234.5678"),
    ("float(7,2)", "float", "12345.67", "-0.1"),
    ("double", "float", "0.1", "1.7976931348623157e308", "-2.2250738585072014e-308", "0.30000000000000004e0"),
    ("double(12,3)", "float", "0.1", "-123456.789"),
    ("date", "date", "'1000-01-01'", "'9999-12-31'", "'0000-00-00'", "'2020-00-15'", "'2021-02-29'", "'2000-02-29'"),
    ("datetime", "timestamp", "'1000-01-01 00:00:00'", "'9999-12-31 23:59:59'", "'0000-00-00 00:00:00'"),
    ("datetime(1)", "timestamp", "'2020-02-29 01:02:03.4'", "'2020-06-00 01:02:03.4'"),
    ("datetime(4)", "timestamp", "'2020-03-01 01:02:03.0045'"),
    ("datetime(6)", "timestamp", "'9999-12-31 23:59:59.999999'", "'1969-12-31 23:59:59.000001'"),
    ("timestamp null", "timestamp", "'1970-01-01 00:00:01'", "'2038-01-19 03:14:07'", "'0000-00-00 00:00:00'"),
    ("timestamp(3) null", "timestamp", "'1988-07-01 16:30:00.120'", "'2020-06-14 16:00:00.001'"),  # summer time
    ("time", "text", "'-838:59:59'", "'838:59:59'", "'00:00:00'"),
    ("time(2)", "text", "'-00:00:00.01'", "'-01:00:00.50'", "'12:00:00'"),
    ("time(3)", "text", "'-00:00:01.001'", "'100:00:00.120'"),
    ("time(6)", "text", "'-16:08:04.010123'", "'23:59:59.999999'"),
    ("geometry", "text", "st_geomfromtext('point(1 -2.5)')", "st_geomfromtext('linestring(0 0,1 1)')"),
    ("char(100)", "text", "'pad  '", "''", "repeat('🙂', 100)"),
    ("char(4) character set utf16", "text", "'a '", "'🙂'"),
    ("varchar(300)", "text", r"'a\0b\t\n\\\"'", "''", "'NULL'", "'tail  '", "repeat('汉', 300)"),
    ("varchar(20) character set latin1", "text", "'Ærø café €'"),
    ("longtext", "text", "repeat('long 文 ', 20000)", "''"),
    ("binary(6)", "text", "0x610000", "''", "0x2020", "0xFFFE00010000"),
    ("binary(16)", "text", "0x01", "0x000102030405060708090a0b0c0d0e0f"),
    ("varbinary(300)", "text", "0x00FF00", "''", "'plain'"),
    ("tinyblob", "text", "0xFF"),
    ("mediumblob", "text", "repeat(0x00FF10, 30000)", "''"),
    (r"enum('s','it''s, m','大','a\\n','x\ny')", "text", "'大'", "'it''s, m'", "'no member'", r"'a\\n'", r"'x\ny'"),
    ("enum('é','ü') character set latin1", "text", "'ü'"),
    ("enum(" + ",".join(f"'m{n}'" for n in range(300)) + ")", "text", "'m299'"),
    ("set('a','b','c','d','e','f','g','h','九')", "text", "'九,a'", "''", "'c'"),
    ("set(" + ",".join(f"'m{n}'" for n in range(64)) + ")", "text", "'m63,m0'"),
    ("json", "text", r"""'{"bb": [1, -2.5, 1e20, 3.0, null, true], "a": {"é\\n": "\\"🙂\\u0001"}, "": []}'""",
     "'null'", "'[18446744073709551615, -9223372036854775808, 70000, -1, {}]'",
     "json_object('big', repeat('x', 70000), 'n', 70000)",
     "json_array(cast(1.50 as decimal(5,2)), date '2020-06-14', timestamp '2020-06-14 01:02:03.5', time '-31:02:03')"),
]
OWN_TYPES = {
    "mariadb": [
        ("uuid", "text", "'123e4567-e89b-12d3-a456-426614174000'", "'00000000-0000-0000-0000-000000000000'",
         "'018f3a2b-1c4d-7e5f-8a6b-7c8d9e0f1a2b'"),
        ("inet4", "text", "'10.0.0.0'", "'0.0.0.0'"),
        ("inet6", "text", "'::'", "'1:0:2:3:4:5:6:7'", "'::ffff:1.2.3.4'", "'::1.2.3.4'", "'1:0:0:2::'", "'::1'"),
        ("varchar(255) compressed character set latin1", "text", "repeat('é', 255)", "'a'", "''"),
        ("blob compressed", "text", "repeat(0xFF00, 3000)", "0x00"),
    ],
    "my84": [("json", "text", "json_array(cast(repeat('b', 130) as binary), b'101')")],
    "my96": [("vector(3)", "text", "string_to_vector('[1, 2.5, -3]')")],
}


@pytest.fixture(params=["catalog", "log"])
def names_from(request, db):
    """Where the decoder finds what the columns are. MySQL 5.7 cannot put that in its log."""
    if request.param == "log" and db.kind != "my57":
        db.set(binlog_row_metadata="FULL")


def expect_same_both_ways(db, columns, more=""):
    """The rows go in before the snapshot and again after it, and no table is read again on the way."""
    depth = max(len(column) for column in columns) - 2
    rows = list(zip(*([*column[2:], *["null"] * depth][:depth] for column in columns)))

    def insert(first):
        db.sql(LAX + f"insert into t (id, {', '.join(f'c{n}' for n in range(len(columns)))}) values "
               + ", ".join(f"({first + n}, {', '.join(row)})" for n, row in enumerate(rows)))

    db.sql(f"create table t (id int primary key, {', '.join(f'c{n} {c[0]}' for n, c in enumerate(columns))} {more})")
    insert(1000)
    db.init()
    assert [db.types("t")[f"c{n}"] for n in range(len(columns))] == [column[1] for column in columns]
    db.expect_synced("t")
    db.clock(2)
    insert(2000)
    db.sql(LAX + "update t set id = id + 2000 where id < 2000")
    db.clock(3)
    state = db.expect_synced("t")
    db.expect_day(day(2), state)
    assert db.sync("--again", "t")["stored"] == 0


def test_every_type(db, names_from):
    expect_same_both_ways(db, TYPES + OWN_TYPES.get(db.kind, []))


def test_every_character_set(db, names_from):
    """Each gets every letter of a sample that it can hold; a single-byte one also each of its bytes."""
    sample = r"a[\\~ é€ŉЖΩאก ｱあ汉語한 №〜丂🙂"
    columns = []
    for name, size in db.sql("select character_set_name, maxlen from information_schema.character_sets"):
        each_byte = f"convert(0x{bytes(range(128 if name == 'ascii' else 256)).hex()} using {name})"
        if name != "binary":
            columns.append((f"text character set {name}", "text", f"convert('{sample}' using {name})", "'plain[]'",
                            each_byte if size == "1" else "null"))
    expect_same_both_ways(db, columns)


@pytest.mark.servers("mariadb")
def test_columns_that_mariadb_hides(db, names_from):
    columns = [("text collate utf8mb4_uca1400_ai_ci", "text", "'é'"), ("int invisible", "int", "5")]
    expect_same_both_ways(db, columns, ", twice int as (c1 * 2) virtual, unique (c0, id)")


@pytest.mark.servers("my8*", "my9*")
def test_columns_that_mysql_hides(db, names_from):
    expect_same_both_ways(db, [("int invisible", "int", "5")], ", twice int as (c0 * 2) virtual, key ((c0 + 1))")


@pytest.mark.servers("mariadb")
def test_times_in_the_old_format(db, names_from):
    db.set(mysql56_temporal_format=0)
    expect_same_both_ways(db, [column for column in TYPES if column[0] in ("datetime", "timestamp null", "time")])


@pytest.mark.servers("mariadb")
@pytest.mark.parametrize("period", ["", """, since timestamp(6) as row start invisible,
    till timestamp(6) as row end invisible, period for system_time (since, till)"""], ids=["hidden", "named"])
def test_a_system_versioned_table_gives_its_current_rows(db, names_from, period):
    db.sql(f"""create table t (id int primary key, v varchar(9) {period}) with system versioning;
        insert into t (id, v) values (1, 'a'), (2, 'b')""")
    db.init()
    db.sync()
    db.sql("update t set v = 'c' where id = 1; delete from t where id = 2; delete history from t")
    db.expect_synced("t")
    assert db.events() == [(1, "a"), (1, "c"), (2, "b"), (2, None)]


def test_a_member_that_the_catalog_cannot_show_is_not_guessed(w, db):
    db.sql("create table t (id int primary key, v enum('a', '🙂'))")
    db.init()
    db.sync()
    db.sql("insert into t values (1, '🙂'), (2, 'a')")
    assert "binlog_row_metadata" in w.messages("sync")
    assert db.events() == [(1, "🙂"), (2, "a")]


def test_random_numbers(w, db):
    chance = random.Random(w.seed)

    def number(code, exponent_bits):
        size = struct.calcsize(code)
        bits = chance.getrandbits(8 * size) & ~(1 << 8 * size - 1 - chance.randint(1, exponent_bits))  # finite
        wild, = struct.unpack(code, bits.to_bytes(size, "little"))
        tame = round(chance.uniform(-9, 9), chance.randrange(17)) * 10.0 ** chance.randint(-18, 18)
        return chance.choice([wild, tame])

    def decimal(digits, scale):
        text = "".join(chance.choice("0019") for _ in range(digits))
        return f"{chance.choice('+-')}0{text[:digits - scale]}.{text[digits - scale:]}0"

    shapes = [(digits, chance.randint(0, min(digits, 30))) for digits in chance.sample(range(1, 66), 20)]
    expect_same_both_ways(db, [
        ("float", "float", *(f"{number('<f', 8):.9e}" for _ in range(200))),
        ("double", "float", *(f"{number('<d', 11):.17e}" for _ in range(200))),
        ("json", "text", *(f"json_array({number('<d', 11):.17e})" for _ in range(200))),
        *((f"decimal({p},{s})", f"decimal({p},{s})" if p <= 38 else "text", *(decimal(p, s) for _ in range(20)))
          for p, s in shapes)])


@pytest.mark.servers("my8*", "my9*")
def test_partial_updates_of_json(w, db):
    """Every version of the document is the one that the server had."""
    chance = random.Random(w.seed)
    start = {"pad": "p" * 2000, "n": 1, "a b": [1, "two", {"k": [3]}, 4, 5], 'q"\n': {"x": "long", "y": 0}, "é": "z"}
    paths = ["$.n", "$.new", '$."a b"[1]', '$."a b"[last]', '$."a b"[last-1]', '$."a b"[2].k[0]', '$."a b"[9]',
             r'$."q\\"\\n".x', r'$."q\\"\\n".w', '$."é"', "$.n[0]"]
    text = json.dumps(start).replace("\\", "\\\\")
    db.sql(f"create table t (id int primary key, other json, v json); insert into t values (1, '[]', '{text}')")
    db.init()
    db.sync()
    steps = []
    for n in range(150):
        doc = f"'{text}'" if n % 15 == 0 else "v"
        for _ in range(chance.randint(1, 3)):
            path, value = chance.choice(paths), chance.choice([n, f"'s{n}'", "1.50", "json_object('k', json_array(7))"])
            doc = chance.choice([f"json_set({doc}, '{path}', {value})", f"json_replace({doc}, '{path}', {value})",
                                 f"json_remove({doc}, '{path}')"])
        steps.append(f"update t set v = {doc}, other = json_array({n}); select other, hex(concat(v)) from t")
    versions = db.sql("set binlog_row_value_options = 'PARTIAL_JSON'; " + "; ".join(steps))
    assert "Update_rows_partial" in {event[2] for event in db.sql("show binlog events")}
    db.sync()
    stored = {row["other"]: row["v"] for row in w.rows("scan", "ods_t") if row["other"] != "[]"}
    assert stored == {other: bytes.fromhex(doc).decode() for other, doc in versions}
