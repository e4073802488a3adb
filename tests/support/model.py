"""What the manual says that a warehouse holds, in the plainest Python.

It keeps one list of events and computes every table from nothing each time, so it has no notion of a stale table, of
restating or of undoing. Days are numbered as by harness.day, and times are Unix seconds.
"""

import hashlib
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Optional

from .harness import OPEN, at, day

FIRST_MIDNIGHT = at(1, 0)
DAY_S = 86400
FOLLOW_S = 60


@dataclass
class Line:
    """One line of input, before it is spelled in a format."""

    table: str
    kind: str  # one of Maxwell's types, "truncate", or "row" for a plain row
    ts: float
    data: dict
    old: Optional[dict] = None
    xid: Optional[int] = None
    commit: bool = False
    position: Optional[int] = None
    server: Optional[int] = None

    @property
    def file(self):
        return 1 + self.position // 20

    @property
    def place(self):
        """Rows can share a position; the one that commits is the last of them."""
        return self.position and (self.position, self.commit)


@dataclass
class Event:
    """What a source stores. A key change is two of these."""

    source: str
    key: Optional[tuple]  # None for a truncate, and for the mark that a --full leaves
    op: str  # "put" or "delete"
    clear_values: dict
    line: Line
    run: int
    start: float  # its stated time, or its bootstrap's
    log: Optional[tuple] = None  # of its position
    snapshot: Optional[tuple] = None  # the first bootstrap row of its input, if it is one or may follow one
    time: float = 0  # the time that it took
    arrival: int = 0

    @property
    def day(self):
        return day_of(self.time)

    @property
    def plain(self):
        return self.line.kind == "row"

    @property
    def reading(self):
        return self.line.kind == "bootstrap-insert"


class Lineage:
    """One server's logs, as one source has seen them."""

    def __init__(self):
        self.logs = []  # the newest first

    def log_of(self, line):
        if not self.logs or (line.file < self.logs[0].last and line.ts > self.logs[0].time + FOLLOW_S):
            start = line.ts if self.logs else 0
            self.logs.insert(0, SimpleNamespace(start=start, time=start, first=line.file, last=line.file))
        log = self.logs[0]
        if line.file >= log.last and line.ts >= log.start:
            log.last, log.time = line.file, max(log.time, line.ts)
        for older in self.logs[1:8]:
            within = line.ts <= older.time and line.file >= older.first
            if line.ts >= log.start or not (within or abs(line.file - older.last) <= abs(line.file - log.first)):
                break
            log = older
        return line.server, log.start


def day_of(time):
    return int((time - FIRST_MIDNIGHT) // DAY_S) + 1


def last_instant(n):
    return at(n + 1, 0) - 1e-6


def log_order(a, b):
    if not a.log or a.log != b.log:
        return 0
    return (a.line.place > b.line.place) - (a.line.place < b.line.place)


def follows(event, stored):
    older = stored.time - event.start
    if event.plain or stored.plain or event.key is None or older <= 0:
        return False
    if stored.reading and not event.reading and event.snapshot == stored.snapshot:
        return True
    return log_order(event, stored) > 0 and older <= DAY_S if log_order(event, stored) else older <= FOLLOW_S


def in_order(events):
    """One key's events of one day, given in order of arrival."""
    def time(event):
        return max(other.time for other in events if other is event or log_order(other, event) < 0)

    result = []
    for moment in sorted(set(map(time, events))):
        tied = [event for event in events if time(event) == moment]
        logged = sorted((event for event in tied if event.log), key=lambda event: (event.line.place, event.time))
        for event in tied:
            chosen = next(other for other in logged if other.log == event.log) if event.log else event
            logged = [other for other in logged if other is not chosen]
            result.append(chosen)
    return result


def with_marks(own, marks):
    """A --full is no delete of the keys that it lists."""
    listed = any(event.plain for event in own)
    return in_order(sorted(own + [mark for mark in marks if not (mark.plain and listed)], key=lambda e: e.arrival))


def precedes(other, change):
    """Whether an event of the old key, or a mark, comes before a change of key."""
    same_place = other.log and (other.log, other.line.place) == (change.log, change.line.place)
    if other.op == "delete" and other.key and same_place:
        return False
    return log_order(other, change) <= 0 and (other.time <= change.start or follows(change, other))


def overlay(row, values, keep):
    return row | {name: value for name, value in values.items() if value is not None or not keep}


class Model:
    def __init__(self, definition):
        self.definition = definition
        self.events = {}  # by identity, in order of arrival
        self.bootstraps = {}  # upstream table -> when its open bootstrap started
        self.lineages = defaultdict(Lineage)
        self.snapshot, self.last_reading = None, 0  # of the input at hand

    # Ingest

    def source_of(self, upstream):
        return next((name for name, source in self.definition["sources"].items() if source["from"] == upstream), None)

    @staticmethod
    def values(source, line):
        nulled = source["columns"] if source.get("absent") == "null" else line.old or {}
        return {name: line.data.get(name) for name in source["columns"] if name in line.data or name in nulled}

    def masked(self, event):
        columns = self.definition["sources"][event.source]["columns"]
        return {name: hashlib.md5(value.encode()).hexdigest() if isinstance(columns[name], dict) and value is not None
                else value for name, value in event.clear_values.items()}

    @staticmethod
    def keys(source, line):
        """The row's key after the change, and before it."""
        return [tuple(row.get(column) for column in source["key"]) for row in (line.data, line.data | (line.old or {}))]

    def events_of(self, line, run):
        name = self.source_of(line.table)
        source = self.definition["sources"][name]
        start = min(line.ts, self.bootstraps.get(line.table, line.ts)) if line.kind == "bootstrap-insert" else line.ts
        key, old_key = self.keys(source, line)
        events = []
        if source.get("deletes") == "apply" and (line.kind in ("delete", "truncate") or key != old_key):
            events.append(Event(name, None if line.kind == "truncate" else old_key, "delete", {}, line, run, start))
        if line.kind not in ("delete", "truncate"):
            events.append(Event(name, key, "put", self.values(source, line), line, run, start))
        return events

    def ingest(self, lines, run):
        """Takes one input, and returns its counts."""
        counts, seen, last = Counter(), Counter(), None
        self.snapshot, self.last_reading = None, 0
        for line in lines:
            goes_on = (last and line.xid is not None and line.xid == last.xid and not last.commit
                       and (line.position or 0) >= (last.position or 0))
            if not goes_on:
                seen.clear()
            content = json.dumps(vars(line), sort_keys=True, default=str)
            seen[content] += 1
            counts[self.take(line, (content, seen[content]), run)] += 1
            last = line
        self.settle()
        return dict(counts)

    def take(self, line, identity, run):
        if line.kind == "bootstrap-start":
            self.bootstraps[line.table] = line.ts
            return "ignored"
        if line.kind == "bootstrap-complete":
            self.bootstraps.pop(line.table, None)
            return "ignored"
        if not self.source_of(line.table):
            return "unrouted"
        events = self.events_of(line, run)
        if not events:
            return "ignored"
        self.place(events, identity)
        if (identity, events[-1].key) in self.events:
            return "duplicate"
        old_key = self.keys(self.definition["sources"][events[0].source], line)[1]
        if line.kind == "update" and old_key != events[-1].key:
            self.inherit(events[-1], old_key)
        self.events |= {(identity, event.key): event for event in events}
        return "stored"

    def place(self, events, identity):
        """Gives one line's events their log and their snapshot."""
        first = events[0]
        log = first.line.place and self.lineages[first.source, first.line.server].log_of(first.line)
        if first.reading:
            self.snapshot, self.last_reading = self.snapshot or identity, max(self.last_reading, first.start)
        for event in events:
            event.log = log
            event.snapshot = self.snapshot if first.reading or first.start < self.last_reading else None

    def inherit(self, change, old_key):
        """A new key takes the columns that its event lacks from the old key's events, newest first."""
        self.settle()
        earlier = [event for event in self.events.values() if event.source == change.source and precedes(event, change)]
        for n in sorted({event.day for event in earlier}, reverse=True):
            own, marks = ([e for e in earlier if (e.day, e.key) == (n, key)] for key in (old_key, None))
            for event in reversed(with_marks(own, marks)):
                if event.op == "delete":
                    return
                change.clear_values = event.clear_values | change.clear_values

    def ingest_rows(self, name, n, rows, full, run):
        """Plain rows, which replace those of their day."""
        upstream = self.definition["sources"][name]["from"]
        self.remove(lambda event: event.plain and (event.source, event.day) == (name, n))
        if full:
            mark = Line(upstream, "row", last_instant(n), {})
            self.events[name, n] = Event(name, None, "delete", {}, mark, run, mark.ts)
        return self.ingest([Line(upstream, "row", last_instant(n), row) for row in rows], run)

    def remove(self, unwanted):
        self.events = {identity: replace(event) for identity, event in self.events.items() if not unwanted(event)}
        self.settle()

    def settle(self):
        """Gives each event the time that it takes, as if those that are left were all that ever arrived."""
        earlier = defaultdict(list)
        for arrival, event in enumerate(self.events.values()):
            event.arrival = arrival
            others = earlier[event.source, event.key]
            event.time = max([event.start] + [other.time for other in others if follows(event, other)])
            others.append(event)

    # Tables

    def columns(self, name):
        table = self.definition["tables"][name]
        looked_up = [column for lookup in table.get("lookups", []) for column in lookup["columns"]]
        return table.get("columns") or [*self.definition["sources"][table["source"]]["columns"], *looked_up]

    def key_columns(self, name):
        return self.definition["sources"][self.definition["tables"][name]["source"]]["key"]

    def keeps(self, name):
        table = self.definition["tables"][name]
        return table.get("nulls", "keep" if table["kind"] == "snapshot" else "replace") == "keep"

    def merged(self, name, row, own, marks, until):
        """A key's row, or None, after its own events of a day and that day's marks; and whether any concerned it."""
        values, due = None, with_marks(*([e for e in events if e.time <= until] for events in (own, marks)))
        for event in due:
            if event.op == "delete":
                row = values = None
            else:
                values = (values or {}) | self.masked(event)
        if values is not None:
            row = row or dict.fromkeys(self.columns(name))
            row = overlay(row, {column: values[column] for column in row if column in values}, self.keeps(name))
        return row, bool(due)

    def join(self, name, row, missed, changed, zippers):
        """A changed row makes every lookup; another only those that missed, or whose key has just been filled in."""
        before, missed_now = row, set()
        for index, lookup in enumerate(self.definition["tables"][name].get("lookups", [])):
            if changed or index in missed or any(row[column] != before[column] for column in lookup["on"]):
                found = zippers[lookup["table"]].get(tuple(row[column] for column in lookup["on"]))
                if found:
                    row = overlay(row, {c: found[c] for c in lookup["columns"] if c in row}, self.keeps(name))
                else:
                    missed_now.add(index)
        return row, missed_now

    def days(self, name, through, until=float("inf")):
        """Day -> key -> row, as the table stands after each day from 0 on."""
        table = self.definition["tables"][name]
        zippers = {lookup["table"]: self.days(lookup["table"], through) for lookup in table.get("lookups", [])}
        events = defaultdict(lambda: defaultdict(list))
        for event in self.events.values():
            if event.source == table["source"]:
                events[event.day][event.key].append(event)
        result, missed = {-1: {}}, defaultdict(set)
        for n in range(through + 1):
            rows = result[n] = dict(result[n - 1])
            stood, marks = {zipper: days[n] for zipper, days in zippers.items()}, events[n].pop(None, [])
            for key in {*events[n], *(key for key in rows if marks or missed[key])}:
                row, changed = self.merged(name, rows.pop(key, None), events[n][key], marks, until)
                if row:
                    rows[key], missed[key] = self.join(name, row, missed[key], changed, stood)
        return result

    def rows(self, name, through):
        """What `scan` prints after loading that day."""
        table, days = self.definition["tables"][name], self.days(name, through)
        if table["kind"] == "zipper":
            rows = self.versions(days, through, table.get("track") or self.columns(name))
        else:
            rows = [row | {"dt": next((row[c][:10] for c in table.get("complete_on", []) if row[c]), OPEN)}
                    for row in days[through].values()]
        return sorted(rows, key=lambda row: (row["dt"], self.key(name, row)))

    def key(self, name, row):
        return tuple(row[column] for column in self.key_columns(name))

    @staticmethod
    def versions(days, through, tracked):
        rows, starts = [], {}
        for n in range(through + 1):
            for key, old in days[n - 1].items():
                new = days[n].get(key)
                if new is not old and (not new or any(old[column] != new[column] for column in tracked)):
                    rows.append(old | {"start_date": starts.pop(key), "end_date": day(n - 1), "dt": day(n - 1)})
            starts = dict.fromkeys(days[n], day(n)) | starts
        return rows + [row | {"start_date": starts[key], "end_date": OPEN, "dt": OPEN}
                       for key, row in days[through].items()]

    def as_of(self, name, through, n):
        """What `scan --as-of` prints for day n."""
        if self.definition["tables"][name]["kind"] == "zipper":
            rows = [row for row in self.rows(name, through) if row["start_date"] <= day(n) <= row["end_date"]]
        else:
            rows = self.rows(name, n)
        return sorted(rows, key=lambda row: self.key(name, row))
