"""What the event kernel is told of an event besides its symbol: its key and its time."""

import math

from streamphi.core.kit.compiling import Item, helper, layout
from streamphi.core.symbols.engine.state import State

MISSING = 1  # The code of a column's value where an event has none.
FEED = layout(
    slot="<i8",
    opens="<i8",  # Whether the slot is to start with an empty history.
    ends="<i8",  # For the observers.
    time="<f8",  # NaN where it isn't known.
    gap="<f8",  # The seconds since its key's last event, or -1.
    minute="<i8",  # Of the local week, from Monday 00:00, or -1.
)
UNTIMED = (math.nan, -1.0, -1)
"""The last three fields, where the time isn't known."""


@helper
def take_in(s: State, fed: Item, time_column: int) -> None:
    """Make ready for an event. A stream that uses time has four columns from `time_column` on."""
    if fed.opens:
        key, history = s.keys[fed.slot], s.histories[fed.slot]
        key.last = key.hits = 0
        key.gap = key.surprise = 0.0
        for column in range(len(history)):
            for lag in range(history.shape[1]):
                history[column, lag] = 0
    row, when = s.scratch.row, s.scratch.when
    when[0], when[1] = math.nan, -1.0
    if time_column:
        for k in range(4):
            row[time_column + k] = MISSING
        if fed.minute >= 0:
            when[0], when[1], hour = fed.time, fed.gap, fed.minute // 60 % 24
            if fed.gap >= 0:
                row[time_column] += 1 + int(math.log2(1 + fed.gap) / 2)
            row[time_column + 1] += 1 + hour
            row[time_column + 2] += 1 + hour // 4
            row[time_column + 3] += 1 + fed.minute // (24 * 60)
