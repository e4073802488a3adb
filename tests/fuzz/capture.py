"""Writes logs/, which the targets `binlog` and `pgoutput` start from: `python3 -m fuzz.capture KIND...`, in tests/."""

import sys
from pathlib import Path

from support.server import Server

# binlog.c has the same table, for logs that do not name the columns.
TABLE = """create table t (id bigint unsigned primary key, n mediumint, y year, b bit(9), d decimal(20,6), f float,
    day date, at datetime(3), ts timestamp(6) null, span time(2), c char(3) character set gbk, raw binary(16),
    v varchar(300) character set utf16, e enum('a','b'), s set('a','b'), g point, doc json)"""
ROW = """-1, 2020, 5, -1.5, 1.1, '2020-06-14', now(3), now(6), '-1:02:03.04', '汉', 'r', 'v🙂', 'b', 'a,b', point(1, 2),
    json_object('a b', json_array(1, -2.5e20, true, 1.50, now(), cast('x' as binary)), 'pad', repeat('p', 90))"""
CHANGES = f"""insert into t values (1, {ROW}); begin; savepoint p; insert into t (id) values (2); commit;
    update t set doc = json_remove(json_set(doc, '$."a b"[last]', 7, '$.k', 'v'), '$."a b"[0]'); delete from t;
    xa start 'x'; insert into t (id) values (3); xa end 'x'; xa prepare 'x'; xa commit 'x'; truncate t"""
DDL = """alter /* c */ table `t` rename to u; rename table u to d.t; set binlog_format = 'STATEMENT';
    insert into t (id, v) values (4, 'it''s é')"""
STORIES = {
    "mariadb": f"""{CHANGES}; set global binlog_row_metadata = 'FULL'; {CHANGES};
        set global log_bin_compress = 1, global log_bin_compress_min_len = 10;
        create table m (u uuid, i inet6, z blob compressed, x text unique) with system versioning;
        insert into m values (uuid(), '1::2', repeat('z', 200), 1); delete from m; {DDL}""",
    "my84": f"""set binlog_row_value_options = 'PARTIAL_JSON'; {CHANGES}; set global binlog_row_metadata = 'FULL';
        {CHANGES}; set gtid_next = 'AUTOMATIC:tag', binlog_transaction_compression = 1;
        insert into t values (5, {ROW}); {DDL}""",
}
POSTGRESQL = """create type mood as enum ('a', 'b');
    create table t (id int primary key, b bool, raw bytea, d numeric(9,2), at timestamptz, m mood, big text);
    create table whole (id int, v text); alter table whole replica identity full;
    create schema other; create table other.u (id int primary key);
    alter table t alter big set storage external; create publication p for all tables;
    select from pg_create_logical_replication_slot('s', 'pgoutput');
    insert into t values (1, true, '\\x00ff10', -1.5, now(), 'b', repeat('x', 2100)); update t set b = null;
    update t set id = 2; delete from t; insert into other.u values (1);
    begin; insert into whole values (1, 'é'); update whole set v = null; delete from whole; commit;
    alter table t drop big; insert into t (id) values (3); truncate t, whole"""


def binlog(kind):
    gtids = [] if kind == "mariadb" else ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"]
    with Server(kind, "--binlog-checksum=NONE", *gtids, clock=False) as server:
        name = server.sql("create database d; flush binary logs; show binary logs")[-1][0]
        server.sql(f"{TABLE}; {STORIES[kind]}; flush binary logs", "d")
        return (server.folder / "data" / name).read_bytes()


def pgoutput(kind):
    """Each message, after its size in two bytes."""
    with Server(kind, clock=False) as server:
        server.sql(POSTGRESQL)
        rows = server.sql("""select encode(int2send(length(data)::int2) || data, 'hex') from
            pg_logical_slot_get_binary_changes('s', null, null, 'proto_version', '1', 'publication_names', 'p')""")
        return b"".join(bytes.fromhex(row[0]) for row in rows)


for kind in sys.argv[1:]:
    (Path(__file__).with_name("logs") / kind).write_bytes(binlog(kind) if kind in STORIES else pgoutput(kind))
