"""The kernel that adds each event to its key's history."""

from streamphi.core.kit.compiling import Array, kernel, layout

LATEST = 16  # Symbols. About as many as a person reads in a row of a table.

HISTORY = layout(
    events="<i8",
    surprise_bits="<f8",
    first_time="<f8",  # Either time is NaN where it wasn't known.
    last_time="<f8",
    symbols=("<u2", LATEST),  # Codes, in a ring: event n, from 0, is at n % LATEST.
    resting="<u4",  # A digest of the key while it rests, and else 0.
    partial="<u4",  # Whether the key had events before these.
)


@kernel
def add_events(places: Array, histories: Array, rows: Array, start: int) -> int:
    """Take the rows of STEP from `start` on, up to the first whose slot has no place or rests."""
    for i in range(start, len(rows)):
        row = rows[i]
        if not row.slot:  # It has no key.
            continue
        if row.slot >= len(places) or not places[row.slot]:
            return i
        history = histories[places[row.slot]]
        if history.resting:
            return i
        if row.ends:
            history.events, history.partial = 0, 0
            continue
        if not history.events:
            history.surprise_bits, history.first_time = 0.0, row.time
        history.symbols[history.events % LATEST] = row.symbol
        history.events += 1
        history.surprise_bits += row.surprise_bits
        history.last_time = row.time
    return len(rows)
