"""A small database, and what each producer would send of it. Unlike model.py it knows none of dwctl's rules: the rows
that it holds at the end of each day are simply the truth."""

from .harness import at, day
from .workload import to_json, wall_clock

MARK = "__debezium_unavailable_value"
PRODUCERS = ["maxwell", "maxwell-minimal", "maxwell-without-xid", "mysql", "mysql-compressed", "postgresql",
             "sqlserver", "oracle", "canal"]


class Database:
    """`batches` are what may be sent as one ingest each, in order: lines, or a dump's moment and rows."""

    def __init__(self, chance, producer, days):
        self.chance, self.producer = chance, producer
        self.rows, self.truth, self.batches = {}, {}, []
        self.server, self.file, self.offset, self.xid = 1, 900, 4, 0
        self.names_server = chance.random() < 0.5
        self.dumps = chance.random() < 0.4
        for n in range(1, days + 1):
            self.live_a_day(n)
            self.truth[day(n)] = sorted(self.rows.values(), key=lambda row: row["id"])

    def live_a_day(self, n):
        self.now = at(n, 3600)
        for _ in range(self.chance.randint(2, 6)):
            self.now += self.chance.choice([200, 3000])
            step = self.chance.choices([self.busy_minute, self.new_log, self.snapshot, self.dump], [6, 2, 1, 1])[0]
            step()

    # What happens upstream

    def busy_minute(self, lines=()):
        lines = list(lines)
        for _ in range(self.chance.randint(1, 6)):
            self.now += self.chance.choice([0, 0, 1, 7])
            lines += self.transaction()
        self.batches.append(lines)

    def new_log(self):
        """A failover, or a reset. Without a server's id only a lower file number shows it."""
        if self.producer in ("sqlserver", "oracle", "postgresql"):
            return
        failover = self.names_server and self.chance.random() < 0.5
        self.server += failover
        self.file, self.offset = self.file + 5 if failover and self.chance.random() < 0.5 else self.file - 30, 4
        self.busy_minute()

    def snapshot(self):
        """Its reader's clock is ahead of the replica that it reads, and its position ahead of the stream."""
        if self.producer != "canal":
            clock = self.now + self.chance.choice([1, 150])
            self.busy_minute(self.reading(row, clock) for row in list(self.rows.values()))
            self.now = max(self.now, clock)

    def dump(self):
        """It makes up for changes that the stream has lost."""
        if self.dumps:
            self.transaction()
            if not self.rows:
                self.rows[1] = {"id": 1, "v": "a", "long": "x"}
            self.batches.append((wall_clock(self.now + 1), [dict(row) for row in self.rows.values()]))

    def transaction(self):
        """MySQL stamps it with the time at which it began, and then it may have waited for a lock."""
        waits = self.producer.startswith(("maxwell", "mysql")) and self.producer != "maxwell-without-xid"
        ts = self.now - (self.chance.choice([0, 0, 3, 30]) if waits else 0)
        changes = [self.change() for _ in range(self.chance.randint(1, 5))]
        self.xid += 1
        self.offset += 1000
        lines = []
        for n, (before, after) in enumerate(changes):
            self.offset += 0 if self.producer in ("mysql-compressed", "oracle") else 10
            lines += self.spell(ts, before, after, n == len(changes) - 1)
        return lines

    def change(self):
        key, other = self.chance.sample([1, 2, 3], 2)
        before = self.rows.pop(key, None)
        if not before:
            after = {"id": key, "v": self.chance.choice("ab"), "long": self.chance.choice("xyz")}
        elif self.chance.random() < 0.3:
            after = None if other in self.rows else before | {"id": other}
        else:
            after = before | {"v": "b" if before["v"] == "a" else "a"}
        self.rows |= {after["id"]: after} if after else {}
        return before, after

    # What the producers send

    def spell(self, ts, before, after, last):
        kind = "update" if before and after else "insert" if after else "delete"
        old = {name: value for name, value in before.items() if after[name] != value} if kind == "update" else None
        if self.producer == "canal":
            line = {"database": "db", "table": "t", "type": kind.upper(), "isDdl": False, "es": ts * 1000}
            between = line | {"table": "other", "type": "INSERT", "es": ts * 1000 - 2000, "data": [{"id": self.offset}]}
            return [to_json(line | {"data": [after or before], "old": old and [old]}), to_json(between)]
        if self.producer.startswith("maxwell"):
            return [self.maxwell(ts, kind, after or before, old, last)]
        if self.producer == "postgresql" and kind == "update":
            before, after = {"id": before["id"]}, after | {"long": MARK}
        if kind == "update" and "id" in old:
            return [self.debezium(ts, "d", before, None), "null", self.debezium(ts, "c", None, after)]
        return [self.debezium(ts, {"insert": "c"}.get(kind, kind[0]), before, after)]

    def maxwell(self, ts, kind, data, old, last):
        line = {"database": "db", "table": "t", "type": kind, "ts": ts, "commit": last, "old": old}
        if self.producer == "maxwell-minimal" and old:
            data = {name: data[name] for name in ("id", *old)}
        if self.producer != "maxwell-without-xid":
            line |= {"xid": self.xid, "position": f"bin.{self.file:06}:{self.offset}",
                     "server_id": self.names_server and self.server}
        return to_json({name: value for name, value in line.items() if value} | {"data": data})

    def debezium(self, ts, op, before, after, ahead=0):
        offset = self.offset + ahead
        place = {"postgresql": {"schema": "public", "lsn": offset, "txId": self.xid},
                 "sqlserver": {"schema": "dbo", "change_lsn": f"00000030:{offset:08x}:0001"},
                 "oracle": {"schema": "APP", "scn": str(offset)}}.get(self.producer)
        place = place or {"file": f"bin.{self.file:06}", "pos": offset, "row": 0,
                          "server_id": self.server if self.names_server else None}
        return to_json({"before": before, "after": after, "op": op, "ts_ms": ts * 1000,
                        "source": {"db": "db", "table": "t", "ts_ms": ts * 1000} | place})

    def reading(self, row, clock):
        if self.producer.startswith("maxwell"):
            return to_json({"database": "db", "table": "t", "type": "bootstrap-insert", "ts": clock, "data": row})
        return self.debezium(clock, "r", None, row, ahead=10**6)
