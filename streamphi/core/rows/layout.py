"""A row as kernels see it, and the kinds of batch that rows come in.

Times in a row lie on an axis without jumps: when the stream's clock is set, `origin` moves and the
axis goes on. So `time + origin` is in Unix seconds. A time that isn't known is NaN.
"""

import math

from streamphi.core.kit.tables import Table, layout

NO_KEY, BLANK = 0, 1  # The slots of events without a key, and of a key that has had no event.
NO_SYMBOL = 0  # The code of an event that has only readings.
WEEK_MINUTES = 7 * 24 * 60

# What the rows of a batch are. Only a batch of events has more than one.
EVENTS = 0  # Time passes up to each, and a row that `ends` closes its key.
PASS = 1  # Nothing came until `time`. It has the `seq` of the event that comes next.
CLOSE = 2  # A key is watched no longer, for the reason in `Rows.why`.
STOP = 3  # Nobody is listening: what happens until RESUME is unknown, and teaches nothing.
RESUME = 4  # The time is known again, or for the first time.
MOVE = 5  # One key's own clock was set, so that its last event is at `time`.
MISSED = 6  # Events of the open keys may have been lost.
READ = 7  # A key's prediction is wanted.
PEEK = 8  # The same, as it would be after this event, whose time is still in doubt.

ROW = layout(
    # From the event:
    given="<f8",  # The producer's time, in Unix seconds.
    arrival="<f8",
    first="<i4",  # The batch's first row with the same key.
    open_in="<i4",  # In such a first row, the key's slot so far, or BLANK.
    ends="<i4",
    # From the sequencer:
    opens="<i4",  # Whether it is its key's first event.
    slot="<i4",
    minute="<i4",  # Of the local week, from Monday 00:00, or -1.
    time="<f8",  # By its key's clock, which may be behind the stream's until a MOVE.
    now="<f8",  # By the stream's clock.
    origin="<f8",
    gap="<f8",  # The seconds since its key's last event, or -1.
    # From the model:
    seq="<i8",
    symbol="<i4",  # Its code, UNSEEN or NO_SYMBOL.
    state="<u4",  # 32 bits that stand for the active map's state after it, in any process.
    surprise_bits="<f8",  # This and the rest are as in `Outcome`, and 0 without a symbol.
    active_bits="<f8",
    baseline_bits="<f8",
    loss_bits="<f8",
)
_UNKNOWN = dict.fromkeys(("given", "arrival", "time", "now"), math.nan)
BLANK_ROW = Table(ROW, blank={**_UNKNOWN, "minute": -1, "gap": -1}).first
"""An event without a key or a time."""
