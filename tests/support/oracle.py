"""A table as the server's own SELECT gives it, with each value in the form that the manual says dwctl stores."""

import base64
import re
import struct
from contextlib import suppress
from datetime import date, datetime, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

ZONE = ZoneInfo("Asia/Shanghai")  # the warehouse's
BYTES = re.compile("vector|binary|blob|geom|^(multi)?(point|linestring|polygon)$")
INTEGER = re.compile("^(tiny|small|medium|big)?int(eger)?$|^year$|^bit$")
NUMBER = re.compile(f"{INTEGER.pattern}|^decimal$|^float$|^double$")


def select_mysql(db, table):
    columns = db.sql(f"""select column_name, data_type, numeric_precision from information_schema.columns
        where table_schema = '{db.name}' and table_name = '{table}' order by ordinal_position""")
    fields = ", ".join(mysql_field(f"`{name}`", kind) for name, kind, _ in columns)
    rows = db.sql(f"set time_zone = '+00:00'; select {fields} from `{table}`")
    return [{name: None if text == "NULL" else from_mysql(kind, digits, text)
             for (name, kind, digits), text in zip(columns, row)} for row in rows]


def select_postgres(db, table):
    columns = db.sql(f"""select attname, format_type(atttypid, atttypmod) from pg_attribute
        where attrelid = '{table}'::regclass and attnum > 0 and not attisdropped order by attnum""")
    names = ", ".join(f'"{name}"' for name, _ in columns)
    rows = db.sql(f"""set timezone = 'UTC'; set datestyle = 'ISO'; set bytea_output = 'hex';
        set extra_float_digits = 1; copy (select {names} from {table}) to stdout""")
    return [{name: None if text == r"\N" else from_postgres(kind, unescape(text))
             for (name, kind), text in zip(columns, row)} for row in rows]


def mysql_field(column, kind):
    """Numbers are selected as they are, but for a FLOAT, which would be rounded. All else is in hex."""
    if NUMBER.search(kind):
        return {"float": f"{column} + 0e0", "bit": f"cast({column} as unsigned)"}.get(kind, column)
    return f"hex({column})" if BYTES.search(kind) else f"hex(convert(concat({column}) using utf8mb4))"


def from_mysql(kind, digits, text):
    if BYTES.search(kind):
        return base64.b64encode(bytes.fromhex(text)).decode()
    if INTEGER.search(kind):
        return int(text)
    if kind == "decimal":
        return Decimal(text) if int(digits) <= 38 else text
    if kind in ("float", "double"):
        return single(text) if kind == "float" else float(text)
    text = bytes.fromhex(text).decode()
    return calendar(text, kind == "timestamp") if kind in ("date", "datetime", "timestamp") else text


def from_postgres(kind, text):
    if kind.endswith("]"):
        return text
    if INTEGER.search(kind):
        return int(text)
    if (digits := re.match(r"numeric\((\d+)", kind)) and int(digits[1]) <= 38:
        return None if text == "NaN" else Decimal(text)
    if kind in ("real", "double precision"):
        return None if text in ("NaN", "Infinity", "-Infinity") else float(text)
    if kind == "date" or kind.startswith("timestamp"):
        return calendar(text.removesuffix("+00"), kind.endswith("with time zone"))
    if kind == "boolean":
        return text == "t"
    return base64.b64encode(bytes.fromhex(text[2:])).decode() if kind == "bytea" else text


def unescape(text):
    return re.sub(r"\\(.)", lambda m: dict(zip("bfnrtv", "\b\f\n\r\t\v")).get(m[1], m[1]), text)


def single(text):
    """The double with the fewest digits that is the same 32-bit number."""
    bits = struct.pack("f", float(text))
    for digits in range(9):
        with suppress(OverflowError):
            if struct.pack("f", short := float(f"{float(text):.{digits}e}")) == bits:
                return short
    raise AssertionError(f"{text} is no 32-bit number")


def calendar(text, in_utc):
    """A zero date, and whatever else is no moment of the years 1 to 9999, does not fit: NULL."""
    try:
        if len(text) == 10:
            return date.fromisoformat(text).isoformat()
        moment = datetime.strptime(text, "%Y-%m-%d %H:%M:%S" + ".%f" * ("." in text))
        if in_utc:
            moment = moment.replace(tzinfo=timezone.utc).astimezone(ZONE).replace(tzinfo=None)
        return moment.isoformat(" ")
    except (ValueError, OverflowError):
        return None


def expect_same(got, want, what):
    """The same rows, in any order of rows and columns, with the same digits. Names the first value that differs."""
    floats = {name for row in want for name, value in row.items() if isinstance(value, float)}

    def spell(name, value):
        if isinstance(value, int | Decimal) and name in floats:
            return repr(float(value))
        return str(value) if isinstance(value, Decimal) else repr(value)

    def spelled(row):
        return frozenset(f"{name}={spell(name, value)}" for name, value in row.items())

    have, need = set(map(spelled, got)), set(map(spelled, want))
    if have != need or len(got) != len(want):
        extra, missing = have - need, need - have
        a = min(extra, key=sorted, default=frozenset())
        b = max(missing, key=lambda row: (len(row & a), sorted(row)), default=frozenset())
        raise AssertionError(f"{what}: {len(got)} rows, want {len(want)}; {len(extra)} unexpected, {len(missing)} lost"
                             f"\n  got  {' '.join(sorted(a - b))[:300]}"
                             f"\n  want {' '.join(sorted(b - a))[:300]}")
