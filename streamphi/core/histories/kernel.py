"""The kernel that adds each event to its key's history."""

from typing import Annotated, NamedTuple

from streamphi.core.kit.compiling import Array, kernel, layout
from streamphi.core.kit.tables import KEY, Table
from streamphi.core.rows.layout import NO_SYMBOL

LATEST = 16  # Symbols. About as many as a person reads in a row of a table.

HISTORY = layout(
    events="<i8",
    surprise_bits="<f8",
    first_time="<f8",  # Unix seconds. Either time is NaN where it wasn't known.
    last_time="<f8",
    symbols=("<u2", LATEST),  # Codes, in a ring: symbol n, from 0, is at n % LATEST.
    partial="<u4",  # Whether the key had events before these.
    wordless="<u4",  # How many of the events had no symbol.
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
            history.events = history.partial = history.wordless = 0
        if not history.events:
            history.surprise_bits, history.first_time = 0.0, row.time + row.origin
        if row.symbol != NO_SYMBOL:
            history.symbols[(history.events - history.wordless) % LATEST] = row.symbol
        history.wordless += row.symbol == NO_SYMBOL
        history.events += 1
        history.surprise_bits += row.surprise_bits
        history.last_time = row.time + row.origin
