"""Writes the inputs that each fuzz target starts from, to FOLDER/TARGET/."""

import gzip
import json
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LOGS = Path(__file__).with_name("logs")
ROW = {"id": 7, "w": "a\t\"b\"\n张", "b": True, "d": 12.345, "f": 1e-7, "day": "2020-06-14",
       "t": "2020-06-14T08:05:00.5Z", "m": None, "tags": ["a", {"k": 1}], "dt": "14/06/2020"}
VALUES = ["0", "-9223372036854775808", "+12.0", "99.995", "0E-8", "1.54E+18", "1,234,567.5", "1.234,5", "5e-324",
          "true", "2020-06-14", "2020/6/4 8:05 PM", "2020年6月4日", "20200604", "4.6.2020",
          "Sun, 14th Jun 2020 08:05 GMT", "0000-00-00 00:00:00",
          "1592121900000", "2024-09-08T00:30:00.123456789-03:30", "BNI=", "0" * 32, "a\0\1b", " \u00a01 "]
CSV = '\ufeffUsers, June\r\n\r\n ID ;W;d;day\r\n1;"a;""b""\nc";1,5;2020/6/4\r\n;;;\r\n2;;;\r\n3;"";1.54E+18;\r\n'
TSV = "id\tw\tt\n1\ta\\tb\\\\\\0\tNULL\n2\t\\N\t2020-06-14 08:05:00\n3\tNUL\\L\t\n"


def lines(*events):
    return "".join(json.dumps(event, ensure_ascii=False, separators=(",", ":")) + "\n" for event in events)


def maxwell():
    head = {"database": "db", "table": "t", "ts": 1592121900}
    return [lines(head | {"type": "update", "xid": 7, "xoffset": 0, "position": "bin.000001:4",
                          "data": ROW, "old": {"id": 6}}),
            lines(head | {"type": "delete", "commit": True, "primary_key_columns": ["id", "w"], "data": ROW}),
            lines(*(head | {"type": f"bootstrap-{step}", "data": {"id": 1}}
                    for step in ("start", "insert", "complete"))),
            lines(head | {"type": "table-alter"}, None, "text", 1)]


def debezium():
    mysql = {"db": "db", "table": "t", "ts_ms": 0, "file": "bin.000003", "pos": 154, "row": 1}
    postgres = {"db": "db", "table": "t", "ts_ms": 1592121900000, "lsn": 24023128, "txId": 555}
    typed = [("org.apache.kafka.connect.data.Decimal", "+y4="), ("io.debezium.data.Bits", "xwc="),
             ("io.debezium.time.Date", 18427), ("io.debezium.time.NanoTimestamp", -1592121900000000001),
             ("io.debezium.time.MicroTime", 36803000000)]
    after = {"id": 7, "v": "__debezium_unavailable_value", "d": {"scale": 2, "value": "BNI="}}
    seeds = [lines({"before": ROW, "after": after, "source": postgres, "op": "u"}),
             lines({"source": postgres, "op": "t"}, {"ts_ms": 1}, {"payload": None}, {"source": mysql, "ddl": ""})]
    for name, value in typed:
        fields = [{"field": "v", "name": name, "parameters": {"scale": "2"}}]
        seeds.append(lines({"schema": {"fields": [{"field": "after", "fields": fields}]},
                            "payload": {"after": {"v": value}, "source": mysql, "op": "r", "ts_ms": 1592121900000}}))
    return seeds


def canal():
    head = {"database": "db", "table": "t", "es": 1592121900000, "isDdl": False}
    return [lines(head | {"type": "UPDATE", "data": [{"id": "1", "d": "0.50"}, {"id": "2", "d": None}],
                          "pkNames": ["id"], "old": [{"d": None}, {"id": "3"}],
                          "mysqlType": {"id": "int", "d": "DECIMAL(6,2)"}}),
            lines(head | {"type": "CREATE", "isDdl": True, "data": None}, head | {"type": "DELETE", "data": [ROW]})]


def dumps():
    """Each table of the real tools' dumps is a seed, and so is what other tools and people write."""
    real = [part for name in ("mariadb", "mysql")
            for part in (ROOT / f"tests/dumps/{name}.sql").read_bytes().split(b"-- Table structure")]
    return [*(b"--" + part for part in real),
            b"SET NAMES gbk, time_zone='Asia/Tehran'; USE `\xd5\x60`; BEGIN;\n"
            b"INSERT INTO d.t (id, v) VALUES (1, '\xd5\x5c'), (N'a', _latin1 X'e9'), (b'10', f(1, ')')); COMMIT;",
            "SET sql_mode='NO_BACKSLASH_ESCAPES', time_zone='-3:30'; CREATE TABLE t (a timestamp NOT NULL UNIQUE, "
            "b bit(9) INVISIBLE, c text CHARSET utf16) CHARSET=latin1; ALTER TABLE t ADD PRIMARY KEY (a, c(3));\n"
            "DELIMITER $$\nREPLACE t VALUE ('2020-06-14 08:00:00', 0x0041) ON DUPLICATE KEY UPDATE a=1$$ # end\n"]


def definitions():
    columns = {"id": "int", "m": {"type": "text", "mask": "md5", "from": "n"}, "d": "decimal(6,2)",
               "t": {"type": "timestamp", "zone": "UTC", "unit": "us"}}
    small = {"timezone": "UTC", "routes_from": ["db.r"], "schedule": {"at": "01:30", "retain_days": 7},
             "sources": {"s": {"from": "db.t_*", "key": ["id"], "columns": columns,
                               "deletes": "apply", "absent": "null"}},
             "tables": {"z": {"kind": "zipper", "source": "s", "track": ["d"], "nulls": "keep",
                              "columns": ["id", "d"]}}}
    rich = small | {"upstreams": {"u": {"url": "mysql://r@localhost/db"}}, "tables": {
        "z": small["tables"]["z"] | {"columns": ["id", "d", "t"], "starts_on": "t"},
        "f": {"kind": "snapshot", "source": "s", "complete_on": ["t"],
              "lookups": [{"table": "z", "on": ["id"], "columns": {"e": "d"}}]},
        "v": {"kind": "view", "sql": ["select id", "from z(:day)"]},
        "q": {"kind": "sql", "key": ["id"], "columns": {"id": "int"}, "sql": "select id from v"}}}
    return [json.dumps(small), json.dumps(rich),
            *(path.read_text() for path in (ROOT / "store/catalog/presets").glob("*.json"))]


def binlogs():
    """Each transaction of the logs that capture.py has kept, after a byte that is 1 for MariaDB."""
    for path in (LOGS / "mariadb", LOGS / "my84"):
        log, groups = path.read_bytes()[4:], [b""]
        while log:
            size = int.from_bytes(log[9:13], "little")
            groups += [b""] * (log[4] in (33, 34, 42, 162))
            groups[-1] += log[:size]
            log = log[size:]
        yield from (bytes([path.name == "mariadb"]) + group for group in groups)


def pgoutput():
    """Each transaction that capture.py has kept, after the descriptions of tables before it; and a line of COPY."""
    log, tables, transaction = (LOGS / "pg15").read_bytes(), {}, b""
    while log:
        size = 2 + int.from_bytes(log[:2], "big")
        message, log = log[:size], log[size:]
        if message[2:3] == b"B":
            transaction = b"".join(tables.values())
        transaction += message
        if message[2:3] == b"R":
            tables[message[3:7]] = message
        elif message[2:3] == b"C":
            yield transaction
    line = b"a\\tb\t\\\\x00ff\tt\n"
    yield len(line).to_bytes(2, "big") + line


def encoded(seed):
    return seed.encode() if isinstance(seed, str) else seed


SEEDS = {
    "maxwell": maxwell(),
    "debezium": debezium(),
    "canal": canal(),
    "csv": [CSV, "id,v\r1,a\r", '1,2020-06-14\n"a,b"\n', 'sep=|\n"id"|"m"\n1|"open\n'],
    "text": ["\0" + TSV, "\1" + "\1".join(["1", "a\\\1b", "true", *["\\N"] * 8]) + "\n", "\1id\tv\n1\ta\n",
             "\2" + lines(ROW, {" ID": 1})],
    "stream": [b"\0" + gzip.compress(CSV.encode(), mtime=0), b"\1" + "id,v\n1,张伟\n".encode("gb18030"),
               b"\2" + gzip.compress(CSV[1:].encode("utf-16"), 0, mtime=0), b"\3id,v\n1,caf\xe9\n", b"\0PK\3\4",
               b"\4" + gzip.compress(maxwell()[0].encode(), mtime=0) * 2, b'\4{\n "a": 1\n}\n'],
    "infer": [*("\0" + seed for seed in maxwell() + debezium() + canal()), "\1" + CSV, "\2" + TSV, "\3" + lines(ROW)],
    "dump": dumps(),
    "binlog": binlogs(),
    "pgoutput": pgoutput(),
    "definition": definitions(),
    "value": [options + value for value in VALUES for options in ("\0\0", "\6\5")],
    # int, text, decimal, timestamp: as a row; then int, text, decimal, live as a key
    "row": [b"\4\2\3\6\x0b\4\xaa\x0e\1a\3\2\4\xd2\x80\x10", b"\4\2\3\6\0\x81\7a\1\1\0\xc21234\0\xf0x\0"],
}

if __name__ == "__main__":
    for target, seeds in SEEDS.items():
        folder = Path(sys.argv[1]) / target
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / f"seed-{number}").write_bytes(encoded(seed))
    print(*SEEDS)
