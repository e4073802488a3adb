#!/usr/bin/env python3
"""The same users in each input format, against Maxwell's lines.

Each event format must reach half of Maxwell's ingest rate for each byte of input. They are compared on a tenth of the
users, as a Debezium line with its schema is ten times as long. Ingest and first load of all users from TSV must take no
longer than from Maxwell's lines. Ingest alone from a dump must reach 0.7 of the rate from TSV, both with mysqldump's
long INSERTs and with one a row, as Navicat writes them. The heap must stay under 1 GiB.
"""

import json
import shutil
import statistics
import sys

import common

SQL_TYPES = {"id": "bigint(20)", "login_name": "varchar(200)", "nick_name": "varchar(200)", "passwd": "varchar(200)",
             "name": "varchar(200)", "phone_num": "varchar(200)", "email": "varchar(200)", "head_img": "varchar(200)",
             "user_level": "varchar(200)", "birthday": "date", "gender": "varchar(1)", "create_time": "datetime",
             "operate_time": "datetime", "status": "varchar(200)"}
CONNECT_TYPES = {"bigint(20)": {"type": "int64"}, "date": {"type": "int32", "name": "io.debezium.time.Date"},
                 "datetime": {"type": "int64", "name": "io.debezium.time.Timestamp"}}
MILLIS = common.FIRST_MIDNIGHT * 1000
SOURCE = {"version": "2.7.0.Final", "connector": "mysql", "name": "shop", "ts_ms": MILLIS, "snapshot": "true",
          "db": "gmall", "sequence": None, "table": "user_info", "server_id": 0, "gtid": None,
          "file": "mysql-bin.000003", "pos": 154, "row": 0, "thread": None, "query": None}


def constant(value):
    return f"'{json.dumps(value, separators=(',', ':'))}'::json"


def user(**replaced):
    """The struct of a user's columns, with some of them replaced."""
    return "{" + ", ".join(f"{name}: {replaced.get(name, f'r.{name}')}" for name in SQL_TYPES) + "}"


def users(data):
    return f"(select u(i, 0) as r from range(1, {data.users + 1}) t(i))"


def debezium(data, schema):
    after = user(birthday="r.birthday::date - date '1970-01-01'", create_time="epoch_ms(r.create_time::timestamp)")
    payload = f"""select null as before, {after} as after, {constant(SOURCE)} as source, 'r' as op, {MILLIS} as ts_ms,
                  null as transaction from {users(data)}"""
    if not schema:
        return data.file("debezium.jsonl", payload)
    columns = [CONNECT_TYPES.get(kind, {"type": "string"}) | {"optional": True, "field": name}
               for name, kind in SQL_TYPES.items()]
    about = [{"type": "int64" if isinstance(value, int) else "string", "optional": True, "field": name}
             for name, value in SOURCE.items()]
    fields = [{"type": "struct", "fields": members, "optional": True, "field": name}
              for name, members in (("before", columns), ("after", columns), ("source", about))]
    return data.file("debezium-schema.jsonl", f"""
        select {constant({"type": "struct", "fields": fields})} as schema, p as payload from ({payload}) p""")


def canal(data):
    return data.file("canal.jsonl", f"""
        select [{user(id="r.id::text")}] as data, 'gmall' as "database", {MILLIS} as es, r.id as id, false as isDdl,
            {constant(SQL_TYPES)} as mysqlType, null as old, ['id'] as pkNames, '' as sql,
            {constant(dict.fromkeys(SQL_TYPES, 12))} as sqlType, 'user_info' as "table", {MILLIS} as ts,
            'INSERT' as type from {users(data)}""")


def dump(data, name, rows_each):
    """The users as a dump with that many rows in each INSERT."""
    columns = ", ".join(f"`{name}` {kind}" for name, kind in SQL_TYPES.items())
    create = f"CREATE TABLE `user_info` ({columns}, PRIMARY KEY (`id`)); "
    values = " || ',' || ".join("r.id" if name == "id" else f"coalesce(chr(39) || r.{name} || chr(39), 'NULL')"
                                for name in SQL_TYPES)
    return data.file(name, f"""
        select if(r.id = 1, '{create}', '') || if((r.id - 1) % {rows_each} = 0, 'INSERT INTO `user_info` VALUES ', '')
            || '(' || {values} || ')' || if(r.id % {rows_each} = 0 or r.id = {data.users}, ';', ',')
        from {users(data)}""", "format csv, header false, delimiter '\t', quote ''")


def ingest(args, path, count, load):
    """The cost of taking the file into a new store, which must then hold every user."""
    dated = ("--date", common.day(0))
    rows = {".tsv": ("--source", "ods_user_info", *dated), ".sql": dated}.get(path.suffix, ())
    common.measure(common.dwctl(args, "init", "--preset", "gmall"))
    cost = common.measure(common.dwctl(args, "ingest", "--format", "jsonl", *rows, path), out="report")
    with open("report") as report:
        if json.load(report)["stored"] != count:
            sys.exit(f"{path}: not every user was stored")
    if load:
        cost += common.measure(common.dwctl(args, "load", "--date", common.day(0)))
    shutil.rmtree("store")
    return cost


def compare(args, data, paths, load):
    """Prints a line for each file, and returns its seconds, its MB a second and its heap."""
    rounds = [{name: ingest(args, path, data.users, load) for name, path in paths.items()} for _ in range(args.runs)]
    print(f"\n{'ingest and load' if load else 'ingest'} of {data.users:,} users, the median of {args.runs} runs")
    print(f"{'':20}{'MB':>8}{'seconds':>10}{'MB/s':>8}{'heap MiB':>10}")
    results = {}
    for name, path in paths.items():
        size = path.stat().st_size / 1e6
        seconds = statistics.median(costs[name].seconds for costs in rounds)
        results[name] = seconds, size / seconds, max(costs[name].heap_mib for costs in rounds)
        print(f"{name:20}{size:8.0f}{seconds:10.2f}{size / seconds:8.0f}{results[name][2]:10.0f}")
    return results


def tsv(data):
    return data.file("users.tsv", f"select unnest(r) from {users(data)}",
                     "format csv, delimiter '\t', nullstr 'NULL', header")


def check_events(args, data):
    """Returns the results, and each check as (what, ratio, least); so do the next two."""
    results = compare(args, data, {"Maxwell": data.bootstrap(), "Debezium": debezium(data, False),
                                   "Debezium, schema": debezium(data, True), "Canal": canal(data)}, load=False)
    return results, [(f"{name} / Maxwell, bytes a second", rate / results["Maxwell"][1], 0.5)
                     for name, (_, rate, _) in results.items() if name != "Maxwell"]


def check_rows(args, data):
    results = compare(args, data, {"Maxwell": data.bootstrap(), "TSV": tsv(data)}, load=True)
    return results, [("Maxwell / TSV, seconds", results["Maxwell"][0] / results["TSV"][0], 1)]


def check_dumps(args, data):
    results = compare(args, data, {"TSV": tsv(data), "dump": dump(data, "users.sql", 5000),
                                   "dump, INSERT a row": dump(data, "single.sql", 1)}, load=False)
    return results, [(f"{name} / TSV, rows a second", results["TSV"][0] / seconds, 0.7)
                     for name, (seconds, _, _) in results.items() if name != "TSV"]


def main():
    parts = {"events": check_events, "rows": check_rows, "dumps": check_dumps}
    parser = common.parser(__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=parts, help="run one of the three comparisons")
    args = parser.parse_args()
    checks, heap = [], 1
    with common.scratch(args):
        for name in [args.only] if args.only else parts:
            count = max(args.users // 10, 1) if name == "events" else args.users
            results, more = parts[name](args, common.Data(args, count))
            checks += more
            heap = max(heap, *(peak for *_, peak in results.values()))
    checks.append(("1 GiB / peak heap", 1024 / heap, 1))
    print()
    for what, ratio, least in checks:
        print(f"{what:44}{ratio:6.2f}  at least {least}: {'ok' if ratio >= least else 'SHORT'}")
    return any(ratio < least for _, ratio, least in checks)


if __name__ == "__main__":
    sys.exit(main())
