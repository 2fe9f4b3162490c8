"""Rows made by hand, for the tests of one stage."""

from streamphi.core.rows.batch import Rows
from streamphi.core.rows.layout import EVENTS


def rows_of(kind=EVENTS, symbols=(), keys=None, **columns):
    rows = Rows(len(next(iter(columns.values()))))
    rows.kind, rows.symbols, rows.keys = kind, symbols, keys or [None] * rows.count
    for name, values in columns.items():
        rows.table[name] = values
    rows.table["now"] = rows.table["time"]
    return rows
