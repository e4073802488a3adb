"""A store with a column of every type, at the ends of its range, for the tests of what hands data on."""

from datetime import date, datetime
from decimal import Decimal

from support.harness import FIRST_DAY, at, event

COLUMNS = {"id": "int", "f": "float", "b": "bool", '文 "本"': "text", "d": "date", "t": "timestamp",
           "m9": "decimal(9,2)", "m18": "decimal(18,0)", "m38": "decimal(38,6)"}
ROWS = [dict(zip(COLUMNS, values), start_date=FIRST_DAY, end_date=date.max) for values in (
    (-2**63, -1.5e308, False, "", date.min, datetime.min,
     Decimal("-9999999.99"), Decimal(1 - 10**18), Decimal("-" + "9" * 32 + ".999999")),
    (0, *[None] * 8),
    (1, 0.1, True, "0705\0\n🙂", date(1582, 10, 10), datetime(2020, 3, 8, 2, 30, 0, 1),
     Decimal("16.20"), Decimal(0), Decimal("-0.000001")),
    (2**63 - 1, 5e-324, True, "长" * 30000, date.max, datetime.max,
     Decimal("9999999.99"), Decimal(10**18 - 1), Decimal("8" * 32 + ".000001")))]


def load_typed(w):
    """The zipper `z` then holds ROWS."""
    w.init(COLUMNS)
    w.ingest(*(event("insert", at(1), {name: str(row[name]) if isinstance(row[name], date) else row[name]
                                       for name in COLUMNS}) for row in ROWS))
    w.load(1)


def exactly(rows):
    """Rows in a form that is equal only if their values have the same types and digits. `dt` is left out."""
    return [{name: repr(value) for name, value in row.items() if name != "dt"} for row in rows]


def put(w, *changes):
    """Each change is (day, id, v)."""
    w.ingest(*(event("update", at(n), {"id": key, "v": value}) for n, key, value in changes))
