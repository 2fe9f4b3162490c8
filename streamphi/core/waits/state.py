"""The arrays of one curve, as its kernels see them.

A position is a time, or for a curve in events the key's count of them. Waits fall into bins by
`edges`. Each context has a row that counts, for each bin, the waits that reached it and those that
ended in it. A question is a wait that is under way. Number 0 of rows and questions means none.
"""

import math
from typing import Annotated, NamedTuple

from streamphi.core.kit.compiling import Array, layout
from streamphi.core.kit.tables import KEY, POOL, Axis, Table

CONTEXT = Axis("context", 2)
RECENT = 24  # Symbols of which a key remembers when they last came: more than any small plant has.
PARTS = 8  # Of a bin, so that a regular wait is told to within an eighth or better.
BASE = 1  # The row that counts every wait.
REACHED, ENDED = 0, 1  # The two halves of a row.

# What a curve awaits.
TARGET, NEXT, END = range(3)

# The kinds of context. Each side field has one more, from `SIDES` on.
(QUIET, LAST, LAST_TWO, LAST_THREE, STATE, RUN, GAP, HOUR, HOUR_LAST, HOURS_QUIET) = range(10)
(SINCE, SINCE_LAST, HEAT, HEAT_LAST, WEEKDAY, COUNT, PROGRESS, SIDES) = range(10, 18)
LATELY = 500  # A symbol, and how long ago it came. Past the most side fields that there can be.

# The inputs of the regression. One for each context follows, from `CONTEXTS` on.
BASE_ODDS, CONSTANT, CHAIN, STRONGEST, WEAKEST, TRAITS, CONTEXTS = range(7)
# The rows of a horizon's regression: the weights, their variances at first, room to work in, and
# from `COVARIANCE` on how unsure of them it is now.
WEIGHTS, FIRST_VARIANCES, PULLS, COVARIANCE = range(4)

# The flags of a row of the trace.
EPISODE = 1  # The target happened here, and not within `onset` of the last time.
IS_QUIET = 2  # From this row until the key's next, it is within `onset` of the last time.
CLOSED = 4  # The key goes after this row, and its slot is free.
UNTRIED = 8  # The probability has little evidence, so it raises no warning during `warm_up`.
TICK = 16  # The row lies in the silence after event `seq`.
HAPPENED = 32  # It has happened for good. The warning stands, and its time no longer counts.
TRACE = layout(
    slot="<i8",
    seq="<i8",
    position="<f8",  # A timed target's seconds, NaN if unknown. Otherwise the key's event count.
    time="<f8",  # For the alert and for `hold`. NaN if unknown.
    probability="<f8",  # From this row until the key's next. NaN without evidence.
    flags="<i8",
)

HEAD = layout(
    awaits="<i8",
    timed="<i8",
    of_pattern="<i8",  # Whether its marks tell of progress: 1 for a pattern, 2 for a reading.
    horizons="<i8",
    scale="<f8",  # Contexts measure waits in this unit, for good.
    onset="<f8",
    now="<f8",  # The latest time that it was told.
    origin="<f8",  # That of the latest row.
    week="<i8",  # The minute of the local week at Unix time 0.
    rows="<i8",
    questions="<i8",  # Those ever used, of which some are in the list from `free`.
    free="<i8",
    swept="<i8",
    keys="<i8",
    pending="<i8",  # Questions within a horizon,
    late="<i8",  # and those past all of them.
    offered="<i8",
    retired="<i8",
    stretches="<i8",
    traced="<i8",
)
HORIZON = layout(
    span="<f8",
    edge="<i8",
    chained="<i8",  # Whether the active map's chain gives it a probability to start from.
    lead="<f8",  # By how many nats the regression has lately beaten that chain.
    bits="<f8",
    behind="<f8",  # By how many nats it has lately done worse than the base rate.
    calibration=("<f8", (10, 3)),
)
SLOT = layout(
    last="<f8",  # The position of its last event,
    asked="<f8",  # and of its last question.
    time="<f8",  # The time of its last event that had one.
    tick="<f8",
    hit="<f8",  # The position of its last target symbol,
    hit_time="<f8",  # and that symbol's time.
    heat="<f8",  # Recent target symbols, fading, as of `last`.
    busy="<f8",  # Recent questions, fading over a horizon, as of `asked`.
    stretch="<f8",  # Where the latest stretch that was counted began.
    progressed="<f8",  # When its pattern last moved on or back.
    came=("<f8", RECENT),
    recent=("<u2", RECENT),  # Distinct symbols, the latest first.
    symbols=("<u2", 3),
    known="<u2",  # How many of `recent` there are.
    state="<u4",
    events="<i4",  # 0 while it is closed.
    run="<i4",
    progress="<i4",
    newest="<i4",  # Its pending questions are a queue, which `cursors` point into.
    unanswered="<i4",
    late="<i4",  # The others are a stack,
    lates="<i4",  # so high.
    gap="<i2",
    untimed="<i2",
)
QUESTION = layout(
    asked="<f8",
    answered="<f8",  # Infinity until then.
    worth="<f4",  # Its answer's, as a share of one that no other question has.
    partly="<f4",  # The share of the bin after the `counted` ones that its rows have heard of.
    next="<i4",
    late_in="<i4",  # Its slot if it is late, and else BLANK.
    counted="<i2",  # The bins that its rows have heard of.
    probe="<i2",  # Without a horizon, the edge at which the regression is to be tried, or -1.
)


_LINKS = dict.fromkeys(("newest", "unanswered", "late"), POOL)
_SLOTS = Table(SLOT, by=KEY, blank={"tick": math.inf}, refers=_LINKS, codes=("symbols", "recent"))
_NUMBERS, _INDEX = Table("<f8", length=0), Table("<i4", length=0, stored=False)


class Arrays(NamedTuple):
    head: Annotated[Array, Table(HEAD, refers={"free": POOL})]
    edges: Annotated[Array, _NUMBERS]  # Each bin's longest wait, from 0 to infinity.
    # Shortest first. A curve without any has one, for its weights.
    horizons: Annotated[Array, Table(HORIZON, length=0)]
    weights: Annotated[Array, _NUMBERS]  # [horizon, row, input]
    parts: Annotated[Array, _NUMBERS]  # [bin, part]: how many waits ended there, and their mean.
    contexts: Annotated[Array, Table("<i8", by=CONTEXT)]  # [row]: see `context`.
    counts: Annotated[Array, Table("<f4", by=CONTEXT)]  # [row, half, bin]
    # [row]: of the questions after a symbol, how many more are pending than were ever settled.
    open: Annotated[Array, Table("<i8", by=CONTEXT)]
    trait_weights: Annotated[Array, Table("<f4", length=0)]  # [horizon, place]: see `traits.py`.
    slots: Annotated[Array, _SLOTS]
    traits: Annotated[Array, Table("<u2", by=KEY)]  # [slot, trait]
    sides: Annotated[Array, Table("<u2", by=KEY)]  # [slot, field]
    # [slot, horizon]: the oldest question that it has yet to settle, and its latest probability.
    cursors: Annotated[Array, Table("<i4", by=KEY, refers={"": POOL})]
    chances: Annotated[Array, Table("<f8", by=KEY, blank={"": math.nan})]
    questions: Annotated[Array, Table(QUESTION, by=POOL, refers={"next": POOL, "late_in": KEY})]
    # [question]: the rows of its `RECENT` symbols, and then of its other contexts.
    rows: Annotated[Array, Table("<u2", by=POOL, refers={"": CONTEXT})]
    # [question, horizon]: the inputs, the regression's answer, and what was told.
    inputs: Annotated[Array, Table("<f4", by=POOL)]
    asked_traits: Annotated[Array, Table("<u2", by=POOL)]  # [question, trait]
    table: Annotated[Array, _INDEX]  # Finds a context's row.
    ticks: Annotated[Array, _INDEX]  # A tournament among the slots: item 1 ticks next.
    # [horizon, recent symbol]: what each did to the odds, when last weighed.
    ratios: Annotated[Array, Table("<f8", length=0, stored=False)]
    trace: Annotated[Array, Table(TRACE, length=0, stored=False)]  # [horizon, row]
