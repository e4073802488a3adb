"""A random definition and a random log of changes for it. Few keys and values, so that everything collides."""

from dataclasses import replace
from decimal import Decimal

from .harness import at, day
from .model import Line, day_of
from .workload import to_json

KEYS = [{"id": "int"}, {"id": "int"}, {"id": "text"}, {"id": "text", "part": "int"}, {"id": "int", "part": "text"}]
KEY_VALUES = {"int": [1, 2, -1, 256, 2**62], "text": ["a", "ab", "张", "b", "a b"]}
VALUES = {
    "int": [0, 7, -2**40],
    "text": ["x", "y", "", "long" * 600],
    "bool": [True, False],
    "decimal(20,2)": [Decimal("0.10"), Decimal("-123456789012345678.90")],
    "date": [day(-3), day(2), day(4)],
    "timestamp": [f"{day(1)} 00:00:00", f"{day(2)} 23:59:59.500000", f"{day(30)} 08:00:00"],
}
MASKED = {"type": "text", "mask": "md5"}
ADDED = "added"  # a column that upstream has from `added_from` on, and that a source may declare later


def spell(line):
    """As Maxwell writes it; a truncate, which Maxwell does not report, as Debezium does."""
    place = None if line.position is None else (f"bin.{line.file:06}", 4 + line.position % 20 * 70)
    if line.kind == "truncate":
        source = {"connector": "mysql", "db": "db", "table": line.table, "ts_ms": line.ts * 1000}
        source |= {"file": place[0], "pos": place[1], "row": 0, "server_id": line.server} if place else {}
        return to_json({"before": None, "after": None, "source": source, "op": "t", "ts_ms": line.ts * 1000})
    optional = {"xid": line.xid, "commit": line.commit, "position": place and "%s:%d" % place, "old": line.old,
                "server_id": line.server}
    return to_json({"database": "db", "table": line.table, "type": line.kind, "ts": line.ts, "data": line.data}
                   | {name: value for name, value in optional.items() if value})


class Scenario:
    def __init__(self, chance):
        self.chance = chance
        self.days = chance.choice([3, 5, 8, 14])
        self.crowd_size = chance.choice([0, 0, 100, 300])
        self.added_from = chance.randint(2, self.days)
        self.key_count = chance.choice([2, 3, 5])
        self.positions = chance.random() < 0.5
        self.domains = {}  # source -> column -> the values that it takes
        self.references = {}  # source -> earlier source -> the columns that hold its key
        self.definition = {"timezone": "Asia/Shanghai", "sources": {}, "tables": {}}
        for n in range(chance.randint(1, 3)):
            self.add_source(f"s{n}")
        for n, source in enumerate(self.domains):
            self.definition["tables"][f"z{n}"] = self.table(source, "zipper")
        for n in range(chance.randint(1, 3)):
            source = chance.choice([*self.domains, f"s{len(self.domains) - 1}"])
            self.definition["tables"][f"t{n}"] = self.table(source, chance.choice(["zipper", "snapshot", "snapshot"]))
        self.position, self.xid = chance.choice([0, 200]), 0
        self.server = chance.choice([None, 1])
        self.crowds = [self.crowd(source) for source in self.domains if self.crowd_size]
        self.log = [line for n in range(1, self.days + 1) if chance.random() < 0.85 for line in self.one_day(n)]

    def some(self, items, least=1):
        return self.chance.sample(list(items), self.chance.randint(least, len(items)))

    def perhaps(self, **options):
        """Some of the options, each with one of its values."""
        return {name: self.chance.choice(values) for name, values in options.items() if self.chance.random() < 0.7}

    # The definition

    def add_source(self, name):
        key = self.chance.choice(KEYS)
        count = self.key_count if len(key) == 1 else 2
        columns, domains = dict(key), {column: KEY_VALUES[kind][:count] for column, kind in key.items()}
        for n, kind in enumerate(self.chance.sample([*VALUES, "date", MASKED], self.chance.randint(1, 4))):
            columns[f"{name}_c{n}"] = kind
            domains[f"{name}_c{n}"] = [*VALUES["text" if kind is MASKED else kind], None]
        self.references[name] = {}
        for other, source in self.definition["sources"].items():
            self.references[name][other] = [f"{name}_{other}_{column}" for column in source["key"]]
            for mine, theirs in zip(self.references[name][other], source["key"]):
                columns[mine], domains[mine] = source["columns"][theirs], [*self.domains[other][theirs] * 2, None]
        self.domains[name] = domains
        self.definition["sources"][name] = {"from": f"up_{name}", "key": list(key), "columns": columns} | self.perhaps(
            deletes=["apply"] * 4 + ["ignore"], absent=["keep", "keep", "null"])

    def table(self, source, kind):
        """A table whose name starts with z may be looked up, and so has all of its source's columns."""
        table = {"kind": kind, "source": source}
        self.new_rules(table)
        if len(self.definition["tables"]) >= len(self.domains) and not table.get("lookups"):
            key, needed = self.definition["sources"][source]["key"], table.get("track", table.get("complete_on", []))
            if self.chance.random() < 0.4:
                columns = list(dict.fromkeys([*key, *needed, *self.some(self.domains[source])]))
                table["columns"] = self.chance.sample(columns, len(columns))
        return table

    def new_rules(self, table):
        """Draws again every option that decides how a table is loaded."""
        for option in ("nulls", "track", "lookups", "complete_on"):
            table.pop(option, None)
        source = self.definition["sources"][table["source"]]
        plain = [column for column in table.get("columns", source["columns"]) if column not in source["key"]]
        table |= self.perhaps(nulls=["keep", "replace"])
        if table["kind"] == "zipper":
            table |= self.perhaps(track=[self.some(plain)]) if plain else {}
            return
        dates = [column for column in plain if source["columns"][column] in ("date", "timestamp")]
        lookups = [] if "columns" in table else self.lookups(table["source"])
        table |= ({"complete_on": self.some(dates)} if dates else {}) | ({"lookups": lookups} if lookups else {})

    def lookups(self, source):
        """A lookup may go through columns that the one before it has brought."""
        result, ways = [], dict(self.references[source])
        for other in reversed(self.references[source]):
            if self.chance.random() < 0.85:
                key = self.definition["sources"][other]["key"]
                columns = self.some([column for column in self.domains[other] if column not in key])
                if self.chance.random() < 0.5:
                    columns += [c for on in self.references[other].values() for c in on if c not in columns]
                result.append({"table": f"z{other[1:]}", "on": ways[other], "columns": columns})
                ways |= {further: on for further, on in self.references[other].items() if set(on) <= set(columns)}
        return result

    # The log. Changes crowd around midnight and noon, where they can follow one another.

    def key(self, source, member=None):
        """One of the few busy keys, or that of a member of the crowd."""
        key = {c: self.chance.choice(self.domains[source][c]) for c in self.definition["sources"][source]["key"]}
        if member is None and self.crowd_size and self.chance.random() < 0.4:
            member = self.chance.randrange(self.crowd_size // 5)
        if member is None:
            return key
        return {c: 3 * member + 3 if isinstance(value, int) else f"a{member}" for c, value in key.items()}

    def crowd(self, source):
        """Many quiet rows, so that a day changes only a small share of a table, as in real life."""
        return [Line(f"up_{source}", "bootstrap-insert", at(0), self.row(source, 0, 0.2) | self.key(source, member))
                for member in range(self.crowd_size)]

    def row(self, source, n, share=1.0):
        domains = self.domains[source] | ({ADDED: [1, 2, None]} if n > self.added_from else {})
        values = {c: self.chance.choice(values) for c, values in domains.items() if self.chance.random() < share}
        return values | self.key(source)

    def one_day(self, n):
        seconds = [0, 0, 2, 30, 70, 43200, 43200, 43230, 43270, 86340, 86398]
        steps = [(self.chance.choice(seconds), self.transaction) for _ in range(self.chance.randint(1, 9))]
        steps += [(self.chance.choice([1, 43201, 86391]), self.bootstrap)] if self.chance.random() < 0.2 else []
        steps += [(self.chance.choice([21600, 64800]), self.truncate)] if self.chance.random() < 0.1 else []
        steps += [(self.chance.choice([20, 43210, 50000]), self.new_log)] if self.chance.random() < 0.2 else []
        for second, step in sorted(steps, key=lambda step: step[0]):
            yield from step(at(n, second))

    def next_position(self):
        self.position += 1
        return self.position if self.positions else None

    def change(self, source, ts):
        kind = self.chance.choices(["insert", "update", "delete", "rekey", "nulled"], [2, 8, 2, 1, 1])[0]
        line = Line(f"up_{source}", kind, ts, self.row(source, day_of(ts), self.chance.choice([1, 0.5, 0.2])))
        if kind == "rekey":
            return replace(line, kind="update", old=self.key(source))
        if kind == "nulled":
            return replace(line, kind="update", old={c: 0 for c in self.domains[source] if c not in line.data})
        return line

    def transaction(self, now):
        """Its statements may have waited for a lock, and so be stamped before those of an earlier transaction."""
        ts = now - self.chance.choice([0] * 6 + [2, 40, 60, 62, 3600])
        lines = [self.change(self.chance.choice(list(self.domains)), ts) for _ in range(self.chance.randint(1, 3))]
        lines += self.chance.choice([[]] * 5 + [lines[:1], [Line("elsewhere", "insert", ts, {"id": 1})]])
        self.xid += 1
        position = self.next_position()
        for n, line in enumerate(lines, 1):
            yield replace(line, xid=self.xid, commit=n == len(lines), position=position, server=self.server)
            position = self.chance.choice([position, self.next_position()])

    def bootstrap(self, now):
        source = self.chance.choice(list(self.domains))
        yield Line(f"up_{source}", "bootstrap-start", now, {})
        for n in range(self.chance.randint(1, 5)):
            yield Line(f"up_{source}", "bootstrap-insert", now + 40 * n, self.row(source, day_of(now)))
        yield Line(f"up_{source}", "bootstrap-complete", now + 200, {})

    def truncate(self, now):
        source = self.chance.choice(list(self.domains))
        yield Line(f"up_{source}", "truncate", now, {}, position=self.next_position(), server=self.server)

    def new_log(self, now):
        """A failover to another server, or a log that is reset."""
        self.position = self.chance.choice([0, 50])
        self.server = self.server and self.server + self.chance.choice([0, 1])
        return []
