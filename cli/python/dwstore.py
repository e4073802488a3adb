"""A dwctl warehouse from Python, through libdwstore. It needs nothing but the standard library.

    with dwstore.open("warehouse") as dw:
        dw.get("dim_user_info", 1, as_of="2020-06-14")
        pyarrow.table(dw.query("select * from dwd_refund_payment where dt = :d", d="2020-06-15"))

Values are int, Decimal, float, bool, str, date and datetime; the open end is date.max. $DW_LIBRARY names the shared
library where the loader would not find it. The structs and constants here are those of dwstore.h.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import os
import re
import struct
import sys
import tempfile
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_int32, c_size_t, c_void_p
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, TypeVar, Union

__all__ = ["Error", "Notice", "Rows", "Store", "open"]

Row = dict[str, Any]
Day = Union[date, str]
_T = TypeVar("_T")

_OK, _NOT_FOUND, _USAGE, _DATA, _STORE, _DONE = range(6)
_NULL, _INT, _DECIMAL, _FLOAT, _BOOL, _TEXT, _DATE, _TIMESTAMP, _JSON = range(9)
_CAUSES = dict(enumerate(("damage", "io", "memory", "busy", "cancelled"), 1))
_DAY_OPEN = date.max.toordinal() + 1
_EPOCH = datetime(1970, 1, 1)
_ROWS_A_FETCH = 1000


class Error(Exception):
    """A failure, in the library's sentence.

    `status` is dwctl's exit status: 2 for a wrong call, 3 for bad data, 4 if the work could not be done. With 4,
    `cause` is "damage", "io", "memory", "busy", "cancelled" or None.
    """

    def __init__(self, message: str, status: int = _USAGE, cause: str | None = None) -> None:
        super().__init__(message)
        self.status, self.cause = status, cause


class Notice(UserWarning):
    """A warning from the library, such as that an answer comes from a stale table."""


# ---- dwstore.h ----

_NOTICE_CALLBACK = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)
_VALUE = struct.Struct("i?qN")  # a dw_value, whose union is read as its integer


class _Error(ctypes.Structure):
    _fields_ = [("code", c_int), ("message", ctypes.c_char * 1024)]


class _Options(ctypes.Structure):
    _fields_ = [("mask_key", c_char_p), ("now", c_void_p), ("notice", _NOTICE_CALLBACK), ("progress", c_void_p),
                ("context", c_void_p)]


class _When(ctypes.Structure):
    _fields_ = [("as_of", c_int32), ("at", c_char_p)]


class _Content(ctypes.Union):
    _fields_ = [("integer", ctypes.c_int64), ("real", ctypes.c_double), ("text", c_char_p)]


class _Parameter(ctypes.Structure):
    class Value(ctypes.Structure):
        _fields_ = [("type", c_int), ("plain", ctypes.c_bool), ("content", _Content), ("size", c_size_t)]

    _fields_ = [("name", c_char_p), ("value", Value)]


class _ScanRequest(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("table", c_char_p), ("partition", c_int32), ("as_of", c_int32),
                ("columns", POINTER(c_char_p)), ("column_count", c_size_t)]


class _QueryRequest(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("sql", c_char_p), ("parameters", POINTER(_Parameter)),
                ("parameter_count", c_size_t), ("as_of", c_int32)]


class _ArrowStream(ctypes.Structure):
    _fields_ = [("get_schema", c_void_p), ("get_next", c_void_p), ("get_last_error", c_void_p), ("release", c_void_p),
                ("private_data", c_void_p)]


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(os.environ.get("DW_LIBRARY") or "libdwstore.so.1")
    except OSError as error:
        raise Error(f"cannot load libdwstore ({error}): set DW_LIBRARY to its path", _STORE) from None
    library.dw_rows_width.restype = c_size_t
    library.dw_rows_name.restype = c_char_p
    library.dw_rows_value.restype = c_void_p
    return library


def _call(function: str, *arguments: object, allow: int = _OK) -> bool:
    """Calls a function whose last argument is its dw_error. True for DW_OK and False for `allow`; else it raises."""
    error = _Error()
    status: int = getattr(_library(), function)(*arguments, byref(error))
    if status not in (_OK, allow):
        cause = _CAUSES.get(_library().dw_error_cause(byref(error)))
        message = re.sub(r"^/proc/self/fd/\d+ line ", "key ", error.message.decode(errors="replace"))  # of `lookup`
        raise Error(message, status, cause)
    return status == _OK


class _Notices(threading.local):
    """What the library has told this thread. It waits here, since a warning raised inside a callback would be lost."""

    def __init__(self) -> None:
        self.waiting: list[str] = []

    def warn(self) -> None:
        while self.waiting:
            warnings.warn(self.waiting.pop(0), Notice, stacklevel=4)


_notices = _Notices()
_on_notice = _NOTICE_CALLBACK(lambda _, message: _notices.waiting.append(message.decode(errors="replace")))


def _interruptibly(handle: c_void_p, work: Callable[[], _T]) -> _T:
    """Python handles no signal during a C call. So the work runs on another thread, and Ctrl-C cancels its handle."""
    outcome: list[_T | Exception] = []
    waiting, ended = _notices.waiting, threading.Event()

    def run() -> None:
        _notices.waiting = waiting
        try:
            outcome.append(work())
        except Exception as error:
            outcome.append(error)
        ended.set()

    try:
        threading.Thread(target=run).start()
        ended.wait()
    except KeyboardInterrupt:
        _library().dw_cancel(handle)
        while not ended.is_set():  # the handle must stay open until then, however often Ctrl-C is pressed
            with contextlib.suppress(KeyboardInterrupt):
                ended.wait()
        raise
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


# ---- Values ----

_READERS: dict[int, Callable[[int, int], object]] = {
    _NULL: lambda integer, size: None,
    _INT: lambda integer, size: integer,
    _DECIMAL: lambda address, size: Decimal(ctypes.string_at(address, size).decode()),
    _FLOAT: lambda bits, size: struct.unpack("d", struct.pack("q", bits))[0],
    _BOOL: lambda integer, size: bool(integer),
    _TEXT: lambda address, size: ctypes.string_at(address, size).decode(),
    _DATE: lambda day, size: date.fromordinal(min(day, _DAY_OPEN - 1)),
    _TIMESTAMP: lambda micros, size: _EPOCH + timedelta(microseconds=micros),
    _JSON: lambda address, size: json.loads(ctypes.string_at(address, size), parse_float=Decimal),
}


def _fetch(rows: c_void_p, limit: int | None = None) -> list[Row]:
    library = _library()
    names = [library.dw_rows_name(rows, c_size_t(i)).decode() for i in range(library.dw_rows_width(rows))]
    fetched: list[Row] = []
    while len(fetched) != limit and _call("dw_rows_next", rows, allow=_DONE):
        values = ctypes.string_at(library.dw_rows_value(rows, c_size_t(0)), _VALUE.size * len(names))
        fetched.append({name: _READERS[kind](content, size)
                        for name, (kind, _, content, size) in zip(names, _VALUE.iter_unpack(values))})
    return fetched


def _c_string(text: str) -> bytes:
    if "\0" in text:
        raise Error(f"{text[:50]!r} holds a NUL character")
    return text.encode()


def _c_strings(texts: Iterable[str]) -> ctypes.Array[c_char_p]:
    encoded = [_c_string(text) for text in texts]
    return (c_char_p * len(encoded))(*encoded)


def _key_text(value: object) -> str:
    if value is None or isinstance(value, (bytes, list, tuple)):
        raise Error(f"a key's column cannot be {value!r:.50}")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _day_text(day: Day | None) -> str:
    return "" if day is None else "9999-99-99" if day == date.max else str(day)


def _day(day: Day | None) -> c_int32:
    parsed = c_int32()
    if day is not None:
        _call("dw_day_parse", _c_string(_day_text(day)), byref(parsed))
    return parsed


def _parameter(name: str, value: object) -> _Parameter:
    content, size = _Content(), 0
    value = value.tolist() if hasattr(value, "tolist") else value  # a number of numpy
    if value is None:
        kind = _NULL
    elif isinstance(value, int) and -2**63 <= value < 2**63:
        kind, content.integer = _BOOL if isinstance(value, bool) else _INT, value
    elif isinstance(value, float):
        kind, content.real = _FLOAT, value
    elif isinstance(value, datetime) and value.tzinfo is None:
        kind, content.integer = _TIMESTAMP, (value - _EPOCH) // timedelta(microseconds=1)
    elif isinstance(value, date) and not isinstance(value, datetime):
        kind, content.integer = _DATE, _day(value).value
    elif isinstance(value, (str, int)) or (isinstance(value, Decimal) and value.is_finite()):
        text = (value if isinstance(value, str) else format(Decimal(value), "f")).encode()
        kind, content.text, size = _TEXT if isinstance(value, str) else _DECIMAL, text, len(text)
    else:
        raise Error(f"the parameter {name} is {value!r:.80}; give None, bool, int, float, Decimal, str, date, or a "
                    "datetime without a zone")
    return _Parameter(_c_string(name), _Parameter.Value(kind, False, content, size))


# ---- Lookups: the library reads their keys as CSV ----

def _listed(values: Any) -> list[Any]:
    """Plain Python values, also from an array of pyarrow, polars, pandas or numpy."""
    if isinstance(values, str):
        raise Error(f"give a list, such as [{values!r:.80}], and not one text")
    method = next((name for name in ("to_pylist", "to_list", "tolist") if hasattr(values, name)), None)
    return list(getattr(values, method)() if method else values)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _key_fields(key: object) -> str:
    return ",".join(_quoted(_key_text(column)) for column in (key if isinstance(key, (tuple, list)) else [key]))


def _lookup_lines(keys: list[Any], days: list[Any] | None) -> bytes:
    if set(map(type, keys)) != {int}:
        keys = [_key_fields(key) for key in keys]
    if days is None:
        return "".join([f"{key}\n" for key in keys]).encode()
    if len(days) != len(keys):
        raise Error(f"there are {len(keys)} keys and {len(days)} days")
    endings = {day: "," + (_quoted(_day_text(day)) if day is not None else "") + "\n" for day in set(days)}
    return "".join([f"{key}{endings[day]}" for key, day in zip(keys, days)]).encode()


# ---- Arrow's PyCapsule interface ----

_CAPSULE_NAME = b"arrow_array_stream"
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
_capsules: list[tuple[object, _ArrowStream]] = []
_capsules_lock = threading.Lock()


def _capsule_of(stream: _ArrowStream) -> object:
    capsule = _new_capsule(byref(stream), _CAPSULE_NAME, None)
    with _capsules_lock:
        _capsules.append((capsule, stream))
    return capsule


def _drop_unused_capsules() -> None:
    """Stands in for their destructor, which as a ctypes callback would swallow an exception that is on its way."""
    with _capsules_lock:
        alone = (object(),)  # to learn the reference count of what only a tuple holds
        for entry in [entry for entry in _capsules if sys.getrefcount(entry[0]) == sys.getrefcount(alone[0])]:
            _capsules.remove(entry)
            if entry[1].release:  # else a consumer has taken the stream over
                ctypes.CFUNCTYPE(None, c_void_p)(entry[1].release)(byref(entry[1]))


# ---- Stores and their rows ----

class _Reading:
    """One pass over a result, through a handle of its own, so that Ctrl-C cancels nothing else."""

    def __init__(self, store: Store, begin: Callable[[c_void_p, object], object]) -> None:
        _drop_unused_capsules()
        self.handle, self.rows = store._clone(), c_void_p()
        self.close = weakref.finalize(self, _Reading._close, self.rows, self.handle)
        try:
            _interruptibly(self.handle, lambda: begin(self.handle, byref(self.rows)))
        except BaseException:
            self.close()
            raise

    @staticmethod
    def _close(rows: c_void_p, handle: c_void_p) -> None:
        _library().dw_rows_close(rows)
        _library().dw_close(handle)


class Rows:
    """A result. Iterate it for dicts, or hand it to pyarrow, polars, pandas or DuckDB as an Arrow stream.

    It holds the commit that it was made on until it is read or dropped. Reading it again asks the store again.
    """

    def __init__(self, store: Store, begin: Callable[[c_void_p, object], object]) -> None:
        self._store, self._begin = store, begin
        self._unread = [_Reading(store, begin)]
        _notices.warn()

    def _take(self) -> _Reading:
        return self._unread.pop() if self._unread else _Reading(self._store, self._begin)

    def __iter__(self) -> Iterator[Row]:
        reading = self._take()
        try:
            while fetched := _interruptibly(reading.handle, lambda: _fetch(reading.rows, _ROWS_A_FETCH)):
                yield from fetched
        finally:
            reading.close()
        _notices.warn()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        reading, stream = self._take(), _ArrowStream()
        capsule = _capsule_of(stream)
        try:
            _interruptibly(reading.handle, lambda: _call("dw_rows_arrow", reading.rows, reading.handle, byref(stream)))
        finally:
            if stream.release:  # the stream owns both
                reading.rows.value = reading.handle.value = None
            reading.close()
        return capsule


class Store:
    """An open warehouse, which any number of threads may use. Results stay readable after it is closed."""

    def __init__(self, folder: str | os.PathLike[str], mask_key: str | None = None) -> None:
        secret = os.environ.get("DW_MASK_KEY", "") if mask_key is None else mask_key
        self._handle, self._lock = c_void_p(), threading.Lock()
        options = _Options(mask_key=os.fsencode(secret), notice=_on_notice)
        _call("dw_open", os.fsencode(folder), byref(options), byref(self._handle))
        self._close = weakref.finalize(self, _library().dw_close, self._handle)

    def close(self) -> None:
        _drop_unused_capsules()
        with self._lock:
            self._close()

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _clone(self) -> c_void_p:
        """A handle for one call, which keeps the store open even if another thread closes it meanwhile."""
        clone = c_void_p()
        with self._lock:
            if not self._close.alive:
                raise Error("the store is closed")
            _call("dw_clone", self._handle, None, byref(clone))
        return clone

    def _about_key(self, function: str, table: str, key: tuple[object, ...], *more: object) -> list[Row]:
        handle, rows = self._clone(), c_void_p()
        try:
            found = _call(function, handle, _c_string(table), _c_strings(map(_key_text, key)), c_size_t(len(key)),
                          *more, byref(rows), allow=_NOT_FOUND)
            _notices.warn()
            return _fetch(rows) if found else []
        finally:
            _Reading._close(rows, handle)

    def get(self, table: str, *key: object, as_of: Day | None = None, at: datetime | str | None = None) -> Row | None:
        """A key's row, or None: the current one, that at the end of the day `as_of`, or that `at` a time."""
        when = _When(_day(as_of), None if at is None else _c_string(str(at)))
        return next(iter(self._about_key("dw_get", table, key, byref(when))), None)

    def history(self, table: str, *key: object) -> list[Row]:
        """Every version of a key, oldest first."""
        return self._about_key("dw_history", table, key)

    def scan(self, table: str, *, as_of: Day | None = None, partition: Day | None = None,
             columns: Iterable[str] = ()) -> Rows:
        """Every row, those of one partition, or a row for each key as of a day."""
        names = _c_strings(_listed(columns))
        request = _ScanRequest(ctypes.sizeof(_ScanRequest), _c_string(table), _day(partition), _day(as_of), names,
                               len(names))
        return Rows(self, lambda handle, rows: _call("dw_scan_with", handle, byref(request), rows))

    def query(self, sql: str, /, *, as_of: Day | None = None, **parameters: object) -> Rows:
        """One read-only statement, over the store as it is or as it was after loading `as_of`.

        Other keywords are the values of its `:name` parameters.
        """
        bound = (_Parameter * len(parameters))(*(_parameter(name, value) for name, value in parameters.items()))
        request = _QueryRequest(ctypes.sizeof(_QueryRequest), _c_string(sql), bound, len(bound), _day(as_of))
        return Rows(self, lambda handle, rows: _call("dw_query_with", handle, byref(request), rows))

    def lookup(self, table: str, keys: Iterable[object], days: Iterable[Day | None] | None = None) -> Rows:
        """A row for each key, in order, as of its day if it has one. A miss has only its key.

        A key of several columns is a tuple.
        """
        lines = _lookup_lines(_listed(keys), None if days is None else _listed(days))

        def begin(handle: c_void_p, rows: object) -> None:
            with tempfile.TemporaryFile() as file:
                file.write(lines)
                file.flush()
                _call("dw_get_keys", handle, _c_string(table), b"/proc/self/fd/%d" % file.fileno(), 0, None, rows)

        return Rows(self, begin)


def open(folder: str | os.PathLike[str], mask_key: str | None = None) -> Store:
    """Opens the store in a folder. `mask_key` is the secret of hmac-sha256 masks; default: $DW_MASK_KEY."""
    return Store(folder, mask_key)
