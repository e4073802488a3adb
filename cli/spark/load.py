"""Loads a day of Maxwell's events into the zipper and snapshot tables of `dwctl export --all --format parquet`.

    spark-submit load.py --warehouse DIR --date 2020-06-17 --events 'maxwell/2020-06-17/*.jsonl'

docs/concepts.md has the rules, and docs/handoff.md what is different here. A day goes through four steps:

1. Each line is read into *events*, one for each source and key that it changes.
2. Each key's events are ordered and folded into the day's one *change*.
3. The changes are joined to the tables, whose new files are written to a hidden folder.
4. Those files replace the old ones, by a journal that can take the day back.

The first two are Python functions of one line or one key, since Spark's JSON reader passes numbers through a double,
and the order of a key's events is no sort. The tables never leave the JVM, and the driver sees only counts and paths.
It is one file so that spark-submit needs nothing else.
"""

import argparse
import bisect
import hashlib
import hmac
import json
import math
import os
import re
import sys
from collections import Counter, defaultdict
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import reduce
from operator import and_
from typing import Any, Callable, Iterable, Iterator, NamedTuple, Optional, Union
from zoneinfo import ZoneInfo

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

Json = dict[str, Any]
Values = dict[str, Optional[str]]  # as text that Spark casts exactly; an absent column is left out

OPEN = "9999-12-31"
FOLLOW_ARRIVED_S, FOLLOW_LOGGED_S = 60, 86400
SPARK_TYPES = {"int": "bigint", "float": "double", "bool": "boolean", "text": "string", "timestamp": "timestamp_ntz"}


class Refusal(Exception):
    """The load cannot begin."""


# ---- The definition ----

class Source:
    def __init__(self, name: str, options: Json) -> None:
        self.name = name
        self.key: list[str] = options["key"]
        self.columns: dict[str, Json] = {column: {"type": given} if isinstance(given, str) else given
                                         for column, given in options["columns"].items()}
        self.applies_deletes = options.get("deletes") == "apply"
        self.absent_is_null = options.get("absent") == "null"
        self.unfit_is_null = options.get("unfit") == "null"
        upstream = options["from"] if "." in options["from"] else "*." + options["from"]
        self.patterns = [re.compile(re.escape(part).replace(r"\*", ".*")) for part in upstream.split(".", 1)]
        self.spellings = {}
        for column, given in self.columns.items():
            names = given.get("from", [])
            self.spellings[column] = [names, column] if isinstance(names, str) else [*names, column]

    def takes(self, database: str, table: str) -> bool:
        return bool(self.patterns[0].fullmatch(database) and self.patterns[1].fullmatch(table))

    def members(self, row: Json) -> Json:
        """What a line's row has for each column, under any of its names and in any letter case."""
        found, lowered = {}, None
        for column, names in self.spellings.items():
            name = next((name for name in names if name in row), None)
            if name is None:
                lowered = lowered or {name.lower(): name for name in reversed(row)}
                name = next((lowered[name.lower()] for name in names if name.lower() in lowered), None)
            if name is not None:
                found[column] = row[name]
        return found


def names_there(columns: Union[list[str], dict[str, str]]) -> dict[str, str]:
    """For each column that a lookup brings, its name in the looked-up table."""
    return columns if isinstance(columns, dict) else {column: column for column in columns}


class Table:
    """A zipper or snapshot table. In a DataFrame its columns are c0, c1 and so on, since a name can be any text."""

    def __init__(self, name: str, options: Json, source: Source, looked_up: dict[str, "Table"]) -> None:
        self.name, self.options, self.source = name, options, source
        self.is_zipper = options["kind"] == "zipper"
        self.keeps_on_null = options.get("nulls", "replace" if self.is_zipper else "keep") == "keep"
        self.lookups = [(looked_up[lookup["table"]], lookup["on"], names_there(lookup["columns"]))
                        for lookup in options.get("lookups", [])]
        types = {column: SPARK_TYPES.get(given["type"], given["type"]) for column, given in source.columns.items()}
        types |= {here: zipper.types[there] for zipper, _, columns in self.lookups for here, there in columns.items()}
        self.columns: list[str] = options.get("columns") or list(types)
        self.types: dict[str, str] = {column: types[column] for column in self.columns}
        if self.is_zipper:
            self.types |= {"start_date": "date", "end_date": "date"}
        self.alias = {column: f"c{n}" for n, column in enumerate(self.types)}
        self.key = [self.alias[column] for column in source.key]

    def typed_key(self, texts: Column) -> list[Column]:
        return [texts[n].cast(self.types[column]).alias(self.alias[column]) for n, column in enumerate(self.source.key)]


def tables_of(definition: Json, sources: list[Source]) -> list[Table]:
    """Zippers come first, since snapshots look them up."""
    tables: dict[str, Table] = {}
    for kind in ("zipper", "snapshot"):
        for name, options in definition.get("tables", {}).items():
            if options["kind"] == kind:
                source = next(source for source in sources if source.name == options["source"])
                tables[name] = Table(name, options, source, tables)
    return list(tables.values())


# ---- Values. A ValueError says why one does not fit, and never quotes it. ----

class Number(str):
    """A JSON number, as it was written."""


NUMERAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)
INTEGER = re.compile(r"[+-]?\d{1,30}(\.00?)?", re.ASCII)
MOMENT = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:[ T](\d\d):(\d\d):(\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d)?)?", re.ASCII)
BOOLEANS = dict(zip("0 1 false true f t no yes n y".split(), ["false", "true"] * 5))


def json_text(value: Any) -> str:
    if isinstance(value, list):
        return "[" + ",".join(map(json_text, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{json_text(name)}:{json_text(member)}" for name, member in value.items()) + "}"
    return str(value) if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def number_of(text: str, kind: str) -> str:
    if not (INTEGER if kind == "int" else NUMERAL).fullmatch(text):
        raise ValueError("is not an integer" if kind == "int" else "is not a number")
    number = Decimal(text)
    if kind == "int" and -2**63 <= number < 2**63:
        return str(int(number))
    if kind == "float" and math.isfinite(number):
        return repr(float(number) + 0.0)  # no negative zero
    if kind.startswith("decimal"):
        precision, scale = map(int, re.findall(r"\d+", kind))
        context = Context(precision, ROUND_HALF_UP, traps=[])
        number = context.plus(context.quantize(number, Decimal(1).scaleb(-scale)))
        if number.is_finite():
            return f"{number:f}"
    raise ValueError(f"does not fit {kind}")


def moment_of(text: str, kind: str, written_in: Optional[str], zone: ZoneInfo) -> Optional[str]:
    match = MOMENT.fullmatch(text)
    if not match:
        raise ValueError("is not written like 2020-06-14 or 2020-06-14 08:05:00")
    if text.startswith("0000-00-00"):
        return None
    fraction, offset = (match[7] or "").ljust(6, "0")[:6], (match[8] or "").replace("Z", "+00:00")
    try:
        moment = datetime.fromisoformat(f"{text[:10]} {text[11:19] or '00:00:00'}.{fraction}{offset}")
        if kind == "timestamp" and written_in and not offset:
            moment = moment.replace(tzinfo=ZoneInfo(written_in))
        if kind == "timestamp":
            return str(moment.astimezone(zone).replace(tzinfo=None) if moment.tzinfo else moment)
    except (ValueError, OverflowError):
        raise ValueError("is no moment of the years 1 to 9999") from None
    if moment.time() != time():
        raise ValueError("has a time of day, which needs a timestamp column")
    return str(moment.date())


# ---- Step 1: from lines to events ----

class Event(NamedTuple):
    source: str
    key: list[str]
    arrival: str  # sorts as the lines lie in the files
    time: int  # the one that it states; after `place`, the one that it takes
    values: Optional[Values]  # None for a delete
    old_key: Optional[list[str]]  # of an *heir*: a change of key that must inherit its absent columns
    reading: bool  # it is a row of a bootstrap
    log: Optional[str]
    position: Optional[list[int]]  # file, offset, row
    xid: Optional[str]
    alone: bool  # no identical line can follow it in its transaction
    identity: str  # a hash of the line
    before: Optional[str]  # without an xid: hashes of the row that it found, and that it left
    after: Optional[str]


EVENT = """struct<source: string, key: array<string>, arrival: string, time: bigint, values: map<string, string>,
    old_key: array<string>, reading: boolean, log: string, position: array<bigint>, xid: string, alone: boolean,
    identity: string, before: string, after: string>"""


class Line(NamedTuple):
    fate: str  # one of FATES, or "blank"
    reason: Optional[str] = None  # of a reject, or of a value that became NULL
    upstream: Optional[str] = None  # database and table
    bootstrap_start: Optional[int] = None  # only of a bootstrap's marks: its time, or 0 at its end
    events: list[Event] = []


LINE = f"struct<fate: string, reason: string, upstream: string, bootstrap_start: bigint, events: array<{EVENT}>>"
FATES = ("taken", "ignored", "unrouted", "rejected")
ROW_TYPES = ("insert", "update", "delete", "bootstrap-insert")
IGNORED_TYPES = re.compile("(table|database)-(create|alter|drop)|heartbeat")
LAST_ROW, BINLOG_START = 2**32, 4


def count_of(value: Any) -> Optional[int]:
    return int(value) if isinstance(value, str) and re.fullmatch("[0-9]{1,18}", value) else None


def digest_of(value: Any) -> str:
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=12).hexdigest()


def position_of(line: Json) -> tuple[Optional[str], Optional[list[int]]]:
    """The line's log, and its position there."""
    if line.get("position") is None:
        return None, None
    match = re.fullmatch("(.*?)([0-9]{1,10}):(-?[0-9]{1,18})", str(line["position"]))
    if not match:
        raise ValueError('"position" is not a binlog\'s name and an offset')
    if int(match[3]) < BINLOG_START or line["type"] == "bootstrap-insert":
        return None, None
    row = LAST_ROW if line.get("commit") is True else count_of(line.get("xoffset")) or 0
    return f"{line.get('server_id')} {match[1]}", [int(match[2]), int(match[3]), row]


class Reader:
    def __init__(self, sources: list[Source], zone: ZoneInfo, mask_key: bytes) -> None:
        self.sources, self.zone, self.mask_key = sources, zone, mask_key
        self.targets: dict[tuple[str, str], list[Source]] = {}

    def read(self, content: bytes, arrival: str) -> Line:
        try:
            text = content.decode("utf-8-sig").strip()
            if not text:
                return Line("blank")
            return self.read_event(json.loads(text, parse_int=Number, parse_float=Number, parse_constant=Number),
                                   arrival)
        except UnicodeError:
            return Line("rejected", "the text is not UTF-8")
        except (json.JSONDecodeError, RecursionError):
            return Line("rejected", "the line is not JSON")
        except ValueError as why:
            return Line("rejected", str(why))

    def read_event(self, line: Any, arrival: str) -> Line:
        kind = str(line.get("type")) if isinstance(line, dict) else ""
        if IGNORED_TYPES.fullmatch(kind):
            return Line("ignored")
        if kind not in (*ROW_TYPES, "bootstrap-start", "bootstrap-complete") or not line.get("table"):
            raise ValueError("the line is no event of Maxwell's")
        names, ts = (str(line.get("database") or ""), str(line["table"])), count_of(line.get("ts"))
        if ts is None or ts >= 2**37:
            raise ValueError('"ts" is missing, or is no time in whole seconds')
        if kind not in ROW_TYPES:
            return Line("ignored", None, repr(names), ts if kind == "bootstrap-start" else 0)
        if names not in self.targets:
            self.targets[names] = [source for source in self.sources if source.takes(*names)]
        if not self.targets[names]:
            return Line("unrouted")
        if not isinstance(line.get("data"), dict):
            raise ValueError('"data" is missing, or is not an object')

        data, old = line["data"], line["old"] if kind == "update" and isinstance(line.get("old"), dict) else {}
        xid, commits = line.get("xid"), line.get("commit") is True
        log, position = position_of(line)
        may_flip = xid is None and kind != "bootstrap-insert"
        shared = Event("", [], arrival, ts, None, None, kind == "bootstrap-insert", log, position,
                       None if xid is None else str(xid), commits or "xoffset" in line,
                       digest_of([names, kind, ts, xid, commits, line.get("xoffset"), position, data, old]),
                       digest_of(None if kind == "insert" else data | old) if may_flip else None,
                       digest_of(None if kind == "delete" else data) if may_flip else None)
        unfit: list[str] = []
        events = [event for source in self.targets[names]
                  for event in self.events_of(source, kind, data, old, shared._replace(source=source.name), unfit)]
        return Line("taken" if events else "ignored", "; ".join(unfit) or None, repr(names), None, events)

    def events_of(self, source: Source, kind: str, data: Json, old: Json, event: Event,
                  unfit: list[str]) -> Iterator[Event]:
        """An update that changes the key is a delete of the old key and an insert of the new one."""
        if kind == "delete" and not source.applies_deletes:
            return
        given, before = source.members(data), source.members(old) if old else {}
        values: Values = {}
        for column in source.key if kind == "delete" else source.columns:
            if column in given or column in before or source.absent_is_null:
                values[column] = self.cell(source, column, given.get(column), event.reading, unfit)
        key, old_key = [], []
        for column in source.key:
            value, was = values.get(column), self.cell(source, column, before.get(column), False, unfit)
            if value is None:
                raise ValueError(f"{column}: no key: {source.name} needs a value in this column")
            key.append(value)
            old_key.append(value if was is None else was)
        if kind == "delete" or (old_key != key and source.applies_deletes):
            yield event._replace(key=old_key)
        if kind != "delete":
            inherits = old_key != key and len(values) < len(source.columns)
            yield event._replace(key=key, values=values, old_key=old_key if inherits else None)

    def cell(self, source: Source, column: str, member: Any, reading: bool, unfit: list[str]) -> Optional[str]:
        try:
            return None if member is None else self.value(source.columns[column], member, reading)
        except ValueError as why:
            reason = f"{column}: the value {'is not UTF-8' if isinstance(why, UnicodeError) else why}"
            if not source.unfit_is_null or column in source.key:
                raise ValueError(reason) from None
            unfit.append(reason + ", and is NULL")
            return None

    def value(self, column: Json, member: Any, reading: bool) -> Optional[str]:
        text, kind = str(member) if isinstance(member, str) else json_text(member), column["type"]
        if kind == "text":
            encoded = text.encode()  # fails on half a surrogate pair
            if column.get("mask") == "md5":
                return hashlib.md5(encoded).hexdigest()
            return hmac.digest(self.mask_key, encoded, "sha256").hex() if "mask" in column else text
        text = text.strip(" \t\u00a0\u3000")
        if not text:
            return None
        if kind in ("date", "timestamp"):
            return moment_of(text, kind, (reading and column.get("bootstrap_zone")) or column.get("zone"), self.zone)
        if kind != "bool":
            return number_of(text, kind)
        if text.lower() not in BOOLEANS:
            raise ValueError("is not true, false, 1 or 0")
        return BOOLEANS[text.lower()]


def read_lines(text: DataFrame, reader: Reader) -> DataFrame:
    """A Line for each, with its file and its arrival."""
    within = F.format_string(" %019d %019d", "_metadata.file_block_start", F.monotonically_increasing_id())
    lines = text.select(F.col("value").cast("binary"), F.col("_metadata.file_path").alias("file"),
                        F.concat("_metadata.file_path", within).alias("arrival"))
    read = python(lambda content, arrival: reader.read(content, arrival), LINE)
    return lines.select("file", "arrival", read("value", "arrival").alias("line")).select("file", "arrival", "line.*")


def events_in(lines: DataFrame, has_bootstraps: bool) -> DataFrame:
    """The rows of a bootstrap take the time of its start."""
    events = lines.select("upstream", F.inline("events"))
    if has_bootstraps:
        spans = lines.where(F.col("bootstrap_start").isNotNull()).select(
            F.col("upstream").alias("of"), "bootstrap_start", F.col("arrival").alias("first"),
            F.lead("arrival").over(Window.partitionBy("upstream").orderBy("arrival")).alias("last"))
        within = F.expr("reading and upstream = of and arrival > first and (last is null or arrival < last)")
        events = events.join(F.broadcast(spans.where("bootstrap_start > 0")), within, "left")
        events = events.withColumn("time", F.least("time", "bootstrap_start"))
    return events.select(*Event._fields)


def python(function: Callable[..., Any], returns: str) -> Callable[..., Column]:
    """Marked as not deterministic, so that Spark calls it once a row, and not once for each member of its result."""
    udf: Callable[..., Column] = F.udf(function, returns, useArrow=False).asNondeterministic()
    return udf


# ---- Step 2: from a key's events to its change. The order is that of store/event/order.h. ----

def log_order(a: Event, b: Event) -> int:
    if a.log != b.log or not a.position or not b.position:
        return 0
    return (a.position > b.position) - (a.position < b.position)


def follows(late: Event, stored: Event) -> bool:
    """Whether an event that arrives after another comes after it too, although it states an earlier time."""
    if stored.reading and not late.reading:
        return True
    order, older = log_order(late, stored), stored.time - late.time
    return order > 0 and older <= FOLLOW_LOGGED_S if order else older <= FOLLOW_ARRIVED_S


def without_replays(events: Iterable[Event]) -> Iterator[Event]:
    """A line that has come before is new within one transaction; or with none, if the row is again as it found it."""
    most: Counter[str] = Counter()
    in_transaction: Counter[str] = Counter()
    previous = last_new = None
    for event in events:
        if not previous or previous.alone or event.xid is None or event.xid != previous.xid \
                or log_order(event, previous) < 0:
            in_transaction.clear()
        previous = event
        in_transaction[event.identity] += 1
        flips = (event.before and last_new and last_new.after == event.before and last_new.identity != event.identity
                 and last_new.time <= event.time and last_new.position == event.position)
        if flips or in_transaction[event.identity] > most[event.identity]:
            most[event.identity] += 1
            last_new = event
            yield event


def with_restarts(events: Iterable[Event]) -> Iterator[Event]:
    """An event that is over a minute newer than its log's newest, yet has a lower file number, begins a new log."""
    newest: dict[Optional[str], tuple[int, int, int]] = {}  # log -> how often it has begun again, its file, its time
    for event in events:
        if event.position:
            restarts, file, moment = newest.get(event.log, (0, 0, 0))
            if event.position[0] < file and event.time > moment + FOLLOW_ARRIVED_S:
                restarts, file = restarts + 1, 0
            newest[event.log] = restarts, max(file, event.position[0]), max(moment, event.time)
            event = event._replace(log=f"{event.log} {restarts}")
        yield event


def place(rows: Iterable[Any]) -> list[Event]:
    """One key's events with the times that they take, by time and then by arrival."""
    placed: list[Event] = []
    for event in with_restarts(without_replays(sorted(map(Event._make, rows), key=lambda event: event.arrival))):
        newer = placed[bisect.bisect(placed, event.time, key=lambda other: other.time):]
        leader = next((other for other in reversed(newer) if follows(event, other)), event)
        bisect.insort(placed, event._replace(time=leader.time), key=lambda other: other.time)
    return placed


def in_order(events: list[Event]) -> list[Event]:
    """Of one key and day. Along a log, times are raised so that they never fall, and those of one log and time take
    the places of their arrivals in the log's order."""
    tied: dict[tuple[Optional[str], int], list[Event]] = defaultdict(list)
    latest: dict[Optional[str], int] = {}
    for event in sorted(events, key=lambda event: (event.position or [], event.time, event.arrival)):
        latest[event.log] = max(event.time, latest.get(event.log, 0)) if event.log else event.time
        tied[event.log, latest[event.log]].append(event)
    ranked = [(moment, arrival, event) for (_, moment), group in tied.items()
              for arrival, event in zip(sorted(event.arrival for event in group), group)]
    return [event for _, _, event in sorted(ranked, key=lambda entry: entry[:2])]


def fold(events: list[Event]) -> tuple[bool, Optional[Values]]:
    """Whether the row owes nothing to earlier days, and its values; None if it ends deleted."""
    restarted = False
    values: Optional[Values] = {}
    for event in events:
        restarted |= event.values is None
        values = None if event.values is None else (values or {}) | event.values
    return restarted, values


class Day:
    def __init__(self, day: date, zone: ZoneInfo) -> None:
        self.text, self.eve = str(day), str(day - timedelta(1))
        self.start, self.end = (datetime.combine(day + timedelta(n), time(), zone).timestamp() for n in (0, 1))

    def change(self, rows: list[Any]) -> tuple[bool, bool, Optional[Values], list[str], list[str]]:
        """A CHANGE, of one key's events."""
        placed = place(rows)
        due = [event for event in placed if self.start <= event.time < self.end]
        return (bool(due), *fold(in_order(due)), [event.arrival for event in placed if event.time < self.start],
                [event.arrival for event in placed if event.time >= self.end])

    def inherit(self, row: Any, of_old_key: list[Any], stored: Optional[Values]) -> Event:
        """Fills in an heir from what precedes it under its old key, unless an heir among that has to be first."""
        heir = Event._make(row)
        earlier = [event for event in place(other for other in of_old_key if other.arrival < heir.arrival)
                   if event.time >= self.start and log_order(event, heir) <= 0
                   and (event.time <= heir.time or follows(heir, event))]
        if any(event.old_key for event in earlier):
            return heir
        restarted, values = fold(in_order(earlier))
        return heir._replace(values=({} if restarted else stored or {}) | (values or {}) | (heir.values or {}),
                             old_key=None)


# Whether the key has events of the day, their fold, and the arrivals of its events of earlier and of later days.
CHANGE = """struct<due: boolean, restarted: boolean, values: map<string, string>,
    late: array<string>, early: array<string>>"""


def by_key(events: DataFrame) -> DataFrame:
    return events.groupBy("source", "key").agg(F.collect_list(F.struct(*Event._fields)).alias("events"))


# ---- Step 4: the folder. It comes before step 3, which writes through it. ----

class Folder:
    """The export, on any file system of Hadoop's.

    A day's files are *staged* under `_spark/new`. Then the *journal*, `_spark/journal.json`, lists them and those that
    they replace; those move to `_spark/old`, the new ones take their places, and `_loaded.json` is written last. So a
    day whose journal differs from `_loaded.json` was interrupted. Files move one at a time, since an object store
    cannot rename a folder at once. Taking a day back can itself be interrupted and done again.
    """

    def __init__(self, spark: SparkSession, root: str) -> None:
        self.spark, self.java = spark, spark._jvm
        given = self.java.org.apache.hadoop.fs.Path(root)
        self.fs = given.getFileSystem(spark._jsc.hadoopConfiguration())
        self.root: str = self.fs.makeQualified(given).toString()
        self.replaced: list[str] = []  # folders whose files the staged ones replace

    def path(self, name: str) -> Any:
        return self.java.org.apache.hadoop.fs.Path(f"{self.root}/{name}")

    def pattern(self, name: str) -> str:
        """For Spark's readers, which expand wildcards."""
        return re.sub(r"[][{}*?\\]", r"\\\g<0>", f"{self.root}/{name}")

    def has(self, name: str) -> bool:
        return bool(self.fs.exists(self.path(name)))

    def names(self, folder: str) -> list[str]:
        found = self.fs.listStatus(self.path(folder)) if self.has(folder) else []
        return [name for name in (status.getPath().getName() for status in found) if name[0] not in "._"]

    def text(self, name: str) -> str:
        if not self.has(name):
            return ""
        stream = self.fs.open(self.path(name))
        content = bytes(stream.readAllBytes())
        stream.close()
        return content.decode("utf-8-sig")

    def put(self, name: str, value: Json) -> None:
        stream = self.fs.create(self.path("_spark/note"), True)
        stream.write(json.dumps(value, indent=2).encode() + b"\n")
        stream.close()
        self.move("_spark/note", name)

    def remove(self, name: str) -> None:
        if not self.fs.delete(self.path(name), True) and self.has(name):
            raise OSError(f"cannot remove {self.root}/{name}")

    def move(self, name: str, to: str) -> None:
        self.remove(to)
        self.fs.mkdirs(self.path(to).getParent())
        if not self.fs.rename(self.path(name), self.path(to)):
            raise OSError(f"cannot move {self.root}/{name} to {to}")

    def remove_if_empty(self, folders: list[str]) -> None:
        for folder in folders:
            if self.has(folder) and not len(self.fs.listStatus(self.path(folder))):
                self.remove(folder)

    # Rows

    def keep(self, rows: DataFrame, name: str) -> DataFrame:
        """Computes rows once. Unlike a cache, a file outlives its executor, and tells the planner its size."""
        rows.write.parquet(f"{self.root}/_spark/work/{name}")
        return self.spark.read.schema(rows.schema).parquet(self.pattern(f"_spark/work/{name}"))

    def rows(self, table: Table, staged: bool = False) -> DataFrame:
        """With `dt`, as text."""
        folder = f"_spark/new/{table.name}" if staged else table.name
        types = table.types | {"dt": "string"}
        empty = self.spark.range(0).select(*(F.lit(None).cast(kind) for kind in types.values()))
        schema = StructType([StructField(name, field.dataType) for name, field in zip(types, empty.schema)])
        rows = self.spark.read.schema(schema).parquet(self.pattern(folder)) if self.names(folder) else empty
        return rows.toDF(*table.alias.values(), "dt")

    def stage(self, table: Table, rows: DataFrame, partitions: Iterable[str]) -> None:
        """The rows are to be all that those partitions hold."""
        rows = rows.select(*table.alias.values(), "dt").toDF(*table.types, "dt")
        rows.write.partitionBy("dt").parquet(f"{self.root}/_spark/new/{table.name}")
        self.replaced += [f"{table.name}/dt={day}" for day in partitions]

    # The journal

    def publish(self, day: str, before: Json, after: Json) -> None:
        new, old = ([f"{folder}/{name}" for folder in self.replaced for name in self.names(prefix + folder)]
                    for prefix in ("_spark/new/", ""))
        self.remove("_export.txt")  # dwctl would update these files as if they were its own
        self.put("_spark/journal.json",
                 {"day": day, "before": before, "after": after, "folders": self.replaced, "new": new, "old": old})
        for name in old:
            self.move(name, f"_spark/old/{name}")
        for name in new:
            self.move(f"_spark/new/{name}", name)
        self.remove_if_empty(self.replaced)
        self.put("_loaded.json", after)
        self.remove("_spark/new")
        self.remove("_spark/work")

    def take_back(self, journal: Json) -> None:
        self.put("_loaded.json", journal["before"])
        for name in journal["new"]:
            self.remove(name)
        for name in journal["old"]:
            if self.has(f"_spark/old/{name}"):
                self.move(f"_spark/old/{name}", name)
        self.remove_if_empty(journal["folders"])

    def begin(self, day: Day, tables: list[Table]) -> Json:
        """Takes back an interrupted day, or this one if it is the last. Returns the day that each table has loaded."""
        if re.search("^0 0 0 0 ", self.text("_export.txt"), re.M):
            raise Refusal(f"the export to {self.root} was interrupted: run it again with --update")
        journal = json.loads(self.text("_spark/journal.json") or "{}")
        loaded: Json = json.loads(self.text("_loaded.json") or "{}")
        if journal and (loaded != journal["after"] or journal["day"] == day.text):
            self.take_back(journal)
            loaded = journal["before"]
        for table in tables:
            if table.name not in loaded:
                raise Refusal(f"{self.root}/_loaded.json does not have the table {table.name}")
            if loaded[table.name] not in (None, day.eve):
                raise Refusal(f"{table.name} is loaded through {loaded[table.name]}, so {day.text} is not its next "
                              "day: days are loaded in order, and only Spark's last can be loaded again")
        self.remove("_spark/journal.json")
        self.remove("_spark")
        return loaded


# ---- Step 3: the tables ----

def merged(table: Table, old: Column, given: Column, is_given: Column) -> Column:
    return F.coalesce(given, old) if table.keeps_on_null else F.when(is_given, given).otherwise(old)


def differs(aliases: Iterable[str]) -> Column:
    return F.struct(*aliases) != F.struct(*(F.col(f"old_{alias}").alias(alias) for alias in aliases))


def with_changes(table: Table, rows: DataFrame, changes: DataFrame, how: str) -> DataFrame:
    """A row for each key, with its columns after the day and, as old_c0 and so on, before it.
    `stood` and `stands` say whether it has a row before and after."""
    rows = rows.select("*", F.lit(True).alias("stood"), *(F.col(name).alias(f"old_{name}") for name in rows.columns))
    joined = changes.join(rows.drop(*(name for name in table.alias.values() if name not in table.key), "dt"),
                          table.key, how)
    values, columns = F.col("values"), {}
    for column, alias in table.alias.items():
        old = F.when(~F.col("restarted").eqNullSafe(True), F.col(f"old_{alias}"))
        if column not in table.source.columns:
            columns[alias] = old
        elif alias not in table.key:
            given = F.try_element_at(values, F.lit(column)).cast(table.types[column])
            columns[alias] = merged(table, old, given, F.map_contains_key(values, column))
    return joined.withColumns(columns | {"stood": F.col("stood").isNotNull(),
                                         "stands": F.col("due").isNull() | values.isNotNull()})


class Load:
    def __init__(self, spark: SparkSession, root: str, day: date) -> None:
        self.spark, self.folder = spark, Folder(spark, root)
        if not self.folder.has("_definition.json"):
            raise Refusal(f"{root} has no _definition.json: make it with `dwctl export --all --format parquet`")
        self.definition = json.loads(self.folder.text("_definition.json"))
        sources = [Source(name, options) for name, options in self.definition.get("sources", {}).items()]
        zone, mask_key = ZoneInfo(self.definition["timezone"]), os.environb.get(b"DW_MASK_KEY", b"")
        if not mask_key and any(column.get("mask") == "hmac-sha256" for s in sources for column in s.columns.values()):
            raise Refusal("the mask hmac-sha256 needs the store's secret in DW_MASK_KEY")
        self.tables = tables_of(self.definition, sources)
        self.reader, self.day = Reader(sources, zone, mask_key), Day(day, zone)

    def current(self, table: Table) -> DataFrame:
        """Its rows before the day; of a zipper, the open versions."""
        rows = self.folder.rows(table)
        return rows.where(F.col("dt") == OPEN) if table.is_zipper else rows

    # Changes

    def stored_values(self, keys: DataFrame) -> DataFrame:
        """For sources and keys, what the tables hold of each column. One that keeps values on NULL is asked last."""
        parts = []
        for table in self.tables:
            texts = [part for column in table.columns if column in table.source.columns
                     for part in (F.lit(column), F.col(table.alias[column]).cast("string"))]
            asked = keys.where(F.col("source") == table.source.name).select("*", *table.typed_key(F.col("key")))
            parts.append(asked.join(self.current(table), table.key).select(
                "source", "key", F.lit(table.keeps_on_null).alias("keeps"),
                F.explode(F.create_map(*texts)).alias("name", "text")))
        cells = reduce(lambda a, b: a.union(b), parts).groupBy("source", "key", "name").agg(
            F.struct("name", F.min_by("text", "keeps")).alias("cell"))
        return cells.groupBy("source", "key").agg(F.map_from_entries(F.collect_list("cell")).alias("stored"))

    def with_heirs_filled(self, events: DataFrame) -> DataFrame:
        """It takes a round for each link in the day's longest chain of changes of key."""
        waits, keep, day = F.col("old_key").isNotNull(), self.folder.keep, self.day
        heirs, others = keep(events.where(waits), "heirs"), events.where(~waits)
        old_keys = heirs.select("source", F.col("old_key").alias("key")).distinct()
        known = keep(others.join(old_keys, ["source", "key"], "semi"), "old-events")
        stored = keep(self.stored_values(old_keys), "old-rows")
        inherit = python(lambda heir, events, stored: day.inherit(heir, events or [], stored), EVENT)
        rounds = 0
        while not heirs.where(waits).isEmpty():
            waiting = heirs.where(waits).select("source", F.col("old_key").alias("key"), F.struct("*").alias("heir"))
            waiting = waiting.join(by_key(known.union(heirs)), ["source", "key"], "left")
            waiting = waiting.join(stored, ["source", "key"], "left")
            filled = waiting.select(inherit("heir", "events", "stored").alias("heir"))
            rounds += 1
            heirs = keep(heirs.where(~waits).union(filled.select("heir.*")), f"heirs-{rounds}")
        return others.union(heirs)

    def changes_of(self, table: Table, changes: DataFrame) -> DataFrame:
        due = changes.where(F.col("due") & (F.col("source") == table.source.name))
        return due.select(*table.typed_key(F.col("key")), "due", "restarted", "values")

    # Zippers

    def first_day(self, table: Table, rows: DataFrame) -> DataFrame:
        """Adds the day on which a new version would start: with `starts_on`, a key's first may start early."""
        today = F.lit(self.day.text).cast("date")
        if "starts_on" not in table.options:
            return rows.withColumn("first_day", today)
        closed = self.folder.rows(table).where(F.col("dt") != OPEN).select(*table.key, F.lit(True).alias("known"))
        created = F.col(table.alias[table.options["starts_on"]]).cast("date")
        return rows.join(closed.distinct(), table.key, "left").withColumn(
            "first_day", F.least(today, F.when(~F.col("stood") & F.col("known").isNull(), created)))

    def load_zipper(self, table: Table, changes: DataFrame) -> None:
        rows = self.first_day(table, with_changes(table, self.current(table), changes, "full"))
        tracked = differs([table.alias[column] for column in table.options.get("track", table.columns)])
        start, end = table.alias["start_date"], table.alias["end_date"]

        def version(prefix: str, start_date: Column, end_date: str) -> Column:
            return F.struct(*(F.col(prefix + table.alias[c]).alias(table.alias[c]) for c in table.columns),
                            start_date.alias(start), F.lit(end_date).cast("date").alias(end),
                            F.lit(end_date).alias("dt"))

        stays = F.col("stood") & F.col("stands") & ~tracked
        old_start = F.col(f"old_{start}")
        versions = F.array(
            F.when(F.col("stood") & ~stays, version("old_", old_start, self.day.eve)),
            F.when(F.col("stands"), version("", F.when(stays, old_start).otherwise(F.col("first_day")), OPEN)))
        self.folder.stage(table, rows.select(F.inline(F.array_compact(versions))), [OPEN, self.day.eve])

    # Snapshots. `_missed/TABLE` has the keys whose lookups have missed, with a bit for each such lookup.

    def missed_before(self, table: Table) -> DataFrame:
        """An export does not say. There, a lookup has missed if all its columns are NULL."""
        bits = [F.when(reduce(and_, (F.col(table.alias[c]).isNull() for c in columns if c in table.alias), F.lit(True)),
                       1 << n).otherwise(0) for n, (_, _, columns) in enumerate(table.lookups)]
        guessed = self.current(table).select(*table.key, sum(bits, F.lit(0)).cast("bigint").alias("missed"))
        if not self.folder.names(f"_missed/{table.name}"):
            return guessed.where("missed != 0")
        return self.spark.read.schema(guessed.schema).parquet(self.folder.pattern(f"_missed/{table.name}"))

    def with_lookups(self, table: Table, rows: DataFrame) -> DataFrame:
        """A changed row makes every lookup; another only those that missed, or whose key has just been filled in."""
        for n, (zipper, on, columns) in enumerate(table.lookups):
            kept, mine = [c for c in columns if c in table.alias], [table.alias[column] for column in on]
            stood = self.folder.rows(zipper, staged=f"{zipper.name}/dt={OPEN}" in self.folder.replaced)
            found = stood.where(F.col("dt") == OPEN).select(
                F.struct(*zipper.key).alias("its_key"),
                *(F.col(zipper.alias[columns[c]]).alias(f"its_{table.alias[c]}") for c in kept))
            missed, bit = F.coalesce("missed", F.lit(0)), 1 << n
            asks = F.col("due").isNotNull() | (missed.bitwiseAND(bit) != 0) | differs(mine)
            same_key = reduce(and_, (F.col(a) == F.col("its_key")[b] for a, b in zip(mine, zipper.key)))
            rows = rows.withColumn("asks", asks).join(found, F.col("asks") & same_key, "left")
            hit = F.col("its_key").isNotNull()
            missed = F.when(hit, missed.bitwiseAND(~bit)).when(F.col("asks"), missed.bitwiseOR(bit)).otherwise(missed)
            taken = {a: merged(table, F.col(a), F.col(f"its_{a}"), hit) for a in map(table.alias.__getitem__, kept)}
            rows = rows.withColumns(taken | {"missed": missed}).drop(*found.columns)
        return rows

    def load_snapshot(self, table: Table, changes: DataFrame) -> None:
        """Only the partitions that a row enters, leaves or changes in are written."""
        if table.lookups:
            changes = changes.join(self.missed_before(table), table.key, "full")
        rows = self.with_lookups(table, with_changes(table, self.current(table), changes, "left"))
        days = (F.col(table.alias[c]).cast("date").cast("string") for c in table.options.get("complete_on", []))
        rows = self.folder.keep(rows.select(
            *table.alias.values(), "old_dt", F.when(F.col("stands"), F.coalesce(*days, F.lit(OPEN))).alias("dt"),
            ((F.col("stood") != F.col("stands")) | differs(table.alias.values())).alias("differs"),
            *(["missed"] if table.lookups else [])), f"table-{table.name}")
        if table.lookups:
            missed = rows.where("missed != 0 and dt is not null").select(*table.key, "missed")
            missed.write.parquet(f"{self.folder.root}/_spark/new/_missed/{table.name}")
            self.folder.replaced.append(f"_missed/{table.name}")
        rows = rows.where("differs")
        (partitions,), = rows.select(F.explode(F.array("dt", "old_dt")).alias("dt")).agg(F.collect_set("dt")).collect()
        if partitions:
            others = self.current(table).where(F.col("dt").isin(partitions)).join(rows, table.key, "anti")
            whole = others.unionByName(rows.where("dt is not null").select(*others.columns))
            self.folder.stage(table, whole.hint("rebalance", "dt"), partitions)

    # The day

    def list_not_loaded(self, lines: DataFrame, changes: DataFrame) -> None:
        """Gives each such line's place and reason, and not its text, which may hold what is to be masked."""
        reasons = lines.where("reason is not null").select("arrival", "reason")
        for which, reason in ("late", "the event is of an earlier day"), ("early", "the event is of a later day"):
            reasons = reasons.union(changes.select(F.explode(which), F.lit(reason)))
        number = F.row_number().over(Window.partitionBy("file").orderBy("arrival"))
        places = lines.select("arrival", "file", number.alias("line"))
        listed = places.join(reasons, "arrival").select("file", "line", "reason").distinct()
        listed.write.json(f"{self.folder.root}/_spark/new/_not_loaded/{self.day.text}")

    def run(self, patterns: list[str]) -> Json:
        """Returns the report."""
        folder, day = self.folder, self.day
        try:
            text = self.spark.read.text(patterns, lineSep="\n", recursiveFileLookup=True)
        except AnalysisException as why:
            raise Refusal(f"cannot read the events: {why}") from None
        loaded = folder.begin(day, self.tables)

        lines = folder.keep(read_lines(text, self.reader), "lines")
        tests = {"read": "fate != 'blank'", **{fate: f"fate = '{fate}'" for fate in FATES},
                 "unfit": "fate = 'taken' and reason is not null", "bootstraps": "bootstrap_start > 0",
                 "heirs": "exists(events, event -> event.old_key is not null)"}
        (counts,) = lines.agg(*(F.count_if(F.expr(test)) for test in tests.values())).collect()
        report = dict(zip(tests, counts))
        events = events_in(lines, report.pop("bootstraps") > 0)
        if report.pop("heirs") and self.tables:
            events = self.with_heirs_filled(events)
        change = python(lambda events: day.change(events), CHANGE)
        changes = by_key(events).select("source", "key", change("events").alias("change"))
        changes = folder.keep(changes.select("source", "key", "change.*"), "changes")
        (sources, late, early), = changes.agg(F.collect_set(F.when(F.col("due"), F.col("source"))),
                                              F.sum(F.size("late")), F.sum(F.size("early"))).collect()
        report |= {"late": late or 0, "early": early or 0}

        for table in self.tables:
            if table.source.name in sources or table.lookups:
                (self.load_zipper if table.is_zipper else self.load_snapshot)(table, self.changes_of(table, changes))
        folder.replaced.append(f"_not_loaded/{day.text}")
        if any(report[count] for count in NOT_LOADED):
            self.list_not_loaded(lines, changes)
        folder.publish(day.text, loaded, loaded | {table.name: day.text for table in self.tables})
        others = {*self.definition.get("tables", {}), *folder.names(".")} - {table.name for table in self.tables}
        return {"date": day.text, **report, "left_alone": sorted(others)}


NOT_LOADED = {"rejected": "lines were rejected", "unfit": "lines had a value that became NULL",
              "late": "events are of earlier days, and were not loaded", "early": "events are left for a later day"}


def session() -> SparkSession:
    """Whatever the cluster's defaults are, dates before 1582 stay as they are, and a cast that fails is no NULL."""
    builder = SparkSession.builder.appName("dwctl load").config(map={
        "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
        "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
        "spark.sql.parquet.compression.codec": "zstd", "spark.sql.ansi.enabled": "true"})
    return builder.getOrCreate()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--warehouse", required=True, metavar="DIR", help="the export, wherever Spark can write")
    parser.add_argument("--date", required=True, type=date.fromisoformat, metavar="DAY")
    parser.add_argument("--events", required=True, nargs="+", metavar="PATH",
                        help="files, folders or patterns; the files' names must sort in the order of their writing")
    args = parser.parse_args()
    try:
        report = Load(session(), args.warehouse, args.date).run(args.events)
    except Refusal as why:
        print(f"load.py: {why}", file=sys.stderr)
        return 2
    for count, what in NOT_LOADED.items():
        if report[count]:
            print(f"load.py: {report[count]} {what}: see {args.warehouse}/_not_loaded/{args.date}", file=sys.stderr)
    for name in report["left_alone"]:
        print(f"load.py: {name} stays as it was exported: only zipper and snapshot tables are loaded", file=sys.stderr)
    print(json.dumps(report))
    return 0


if __name__ == "__main__":
    sys.exit(main())
