"""The kernel that adds each event to its key's history."""

from typing import Annotated, NamedTuple

from streamphi.core.kit.compiling import Array, kernel, layout
from streamphi.core.kit.tables import KEY, Table

LATEST = 16  # Symbols. About as many as a person reads in a row of a table.

HISTORY = layout(
    events="<i8",
    surprise_bits="<f8",
    first_time="<f8",  # Unix seconds. Either time is NaN where it wasn't known.
    last_time="<f8",
    symbols=("<u2", LATEST),  # Codes, in a ring: event n, from 0, is at n % LATEST.
    partial="<u4",  # Whether the key had events before these.
)


class HistoryTables(NamedTuple):
    keys: Annotated[Array, Table(HISTORY, by=KEY, codes=("symbols",))]


@kernel
def add_events(histories: Array, rows: Array) -> None:
    for row in rows:
        if not row.slot:  # It has no key.
            continue
        history = histories[row.slot]
        if row.opens:
            history.events, history.partial = 0, 0
        if not history.events:
            history.surprise_bits, history.first_time = 0.0, row.time + row.origin
        history.symbols[history.events % LATEST] = row.symbol
        history.events += 1
        history.surprise_bits += row.surprise_bits
        history.last_time = row.time + row.origin
