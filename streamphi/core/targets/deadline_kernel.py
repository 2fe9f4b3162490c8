"""The kernel that follows each key towards its deadline.

At each event a key takes the curve of the wait for its end. Its chance of being late is that of
outlasting the deadline, given that it has outlasted the time so far. So it rises in a silence.
"""

import math
from typing import Annotated, NamedTuple

from streamphi.core.kit.compiling import Array, Item, helper, kernel, layout
from streamphi.core.kit.tables import KEY, Table
from streamphi.core.kit.tournament import play_all, set_tick
from streamphi.core.rows.layout import CLOSE, EVENTS, NO_KEY, PASS, RESUME
from streamphi.core.waits.state import CLOSED, EPISODE, HAPPENED, TICK, TRACE

TICKS = 16  # From a key's first event to its deadline.
SHORTEST_TICK = 0.01  # Seconds.
BINS, SUREST = 10, 1e-6
HARDLY_ANY = 0.1  # Of the waits. If no more outlast what was seen, their tail may be guessed.

HEAD = layout(
    span="<f8",  # From a key's first event to its deadline, or NaN where each has its own.
    step="<f8",  # The first key's seconds between ticks, or 0.
    bits="<f8",
    calibration=("<f8", (BINS, 3)),
    traced="<i8",
)
CASE = layout(
    began="<f8",
    last="<f8",  # The time of its last event.
    deadline="<f8",
    tick="<f8",
    chance="<f8",
    open="<i4",
    late="<i4",
    # Its forecasts that have yet to be scored: their cost if it is in time and if it is late,
    bits=("<f8", 2),
    told=("<f4", (BINS, 2)),  # and by bin how many they are, and their sum.
)
_UNKNOWN = {**dict.fromkeys(("began", "last", "deadline", "chance"), math.nan), "tick": math.inf}


class DeadlineTables(NamedTuple):
    head: Annotated[Array, Table(HEAD)]
    cases: Annotated[Array, Table(CASE, by=KEY, blank=_UNKNOWN)]
    # [slot, edge]: the chance that it ends within so long of its last event, or NaN.
    ended: Annotated[Array, Table("<f4", by=KEY, blank={"": math.nan})]
    winners: Annotated[Array, Table("<i4", length=0, stored=False)]
    trace: Annotated[Array, Table(TRACE, length=64, stored=False)]


@helper
def _lasting(ended: Array, edges: Array, wait: float) -> float:
    """The chance of outlasting a wait. NaN past what was seen, unless hardly any lasted so long."""
    edge = 0
    while edge + 2 < len(edges) and edges[edge] < wait and not math.isnan(ended[edge]):
        edge += 1
    before = 1 - ended[max(edge - 1, 0)] + SUREST
    if math.isnan(ended[edge]):
        return (
            float(before * edges[edge - 1] / wait) if edge > 1 and before < HARDLY_ANY else math.nan
        )
    share = min((wait - edges[edge - 1]) / (edges[edge] - edges[edge - 1]), 1.0) if edge else 1.0
    return float(before * ((1 - ended[edge] + SUREST) / before) ** share)


@helper
def _settle(head: Item, case: Item, late: int, counts: bool) -> None:
    head.bits += counts * case.bits[late]
    case.bits[0] = case.bits[1] = 0.0
    for row in range(BINS):
        head.calibration[row, 0] += counts * case.told[row, 0]
        head.calibration[row, 1] += counts * case.told[row, 1]
        head.calibration[row, 2] += counts * case.told[row, 0] * late
        case.told[row, 0] = case.told[row, 1] = 0


@helper
def _judge(t: DeadlineTables, slot: int, edges: Array, time: float) -> int:
    """Work out a key's chance at this time, and plan its next tick. Gives the trace's flags."""
    case, tick, flags = t.cases[slot], math.inf, 0
    if time >= case.deadline or (case.late and math.isnan(time)):
        flags = HAPPENED if case.late else HAPPENED | EPISODE
        case.chance, case.late = 1.0, 1
        _settle(t.head[0], case, 1, True)
    elif time < case.deadline:
        so_far = _lasting(t.ended[slot], edges, time - case.last) if time > case.last else 1.0
        chance = _lasting(t.ended[slot], edges, case.deadline - case.last) / so_far
        case.chance, case.late = chance if math.isnan(chance) else min(chance, 1 - SUREST), 0
        step = max((case.deadline - case.began) / TICKS, SHORTEST_TICK)
        tick = min(time + step, case.deadline)
        t.head[0].step = t.head[0].step or step
    set_tick(t.winners, t.cases, slot, tick)
    return flags


@helper
def _note(case: Item, row: Item, span: float, due: float) -> None:
    if row.opens or not case.open:  # A key that began unheard has no known start.
        case.began = row.time if row.opens else math.nan
        case.deadline = case.chance = math.nan
        case.open, case.late = 1, 0
    if math.isnan(span):
        case.began = row.time if math.isnan(case.began) else case.began
        case.deadline = case.deadline if math.isnan(due) else due - row.origin
    else:
        case.deadline = case.began + span
    case.last = row.time


@kernel
def index(t: DeadlineTables) -> None:
    play_all(t.winners, t.cases)


@kernel
def follow(
    t: DeadlineTables,
    kind: int,
    rows: Array,
    number: int,
    dues: Array,
    edges: Array,
    ended: Array,
    out: Array,
) -> int:
    """Take the rows from `number` on until the trace is full, and give the first that is not done.

    For events, `ended` has each one's curve at the `edges`, and `out` gets its key's chance.
    """
    head = t.head[0]
    while number < len(rows) and head.traced < len(t.trace):
        row, slot = rows[number], t.winners[1] + 0
        time, flags = t.cases[slot].tick, TICK
        # A key that ends at its very deadline is in time.
        if not (kind <= PASS and time < row.time + (kind == PASS) * 1e-6):
            slot, time, flags, number = row.slot + 0, row.time, 0, number + 1
            if kind == PASS or slot == NO_KEY:
                continue
        case = t.cases[slot]
        if kind == EVENTS and not flags:
            _note(case, row, head.span, dues[number - 1])
            for edge in range(t.ended.shape[1]):
                t.ended[slot, edge] = ended[number - 1, edge]
        if not flags and (kind == CLOSE or row.ends):
            late = case.late or time > case.deadline
            flags = CLOSED | EPISODE * (late and not case.late)
            _settle(head, case, int(late), kind != CLOSE)
            case.open, case.chance = 0, math.nan
            set_tick(t.winners, t.cases, slot, math.inf)
        else:
            flags |= _judge(t, slot, edges, time)
            if kind != RESUME and case.chance < 1:
                case.bits[0] -= math.log2(1 - case.chance)
                case.bits[1] -= math.log2(max(case.chance, SUREST))
                case.told[int(case.chance * BINS), 0] += 1
                case.told[int(case.chance * BINS), 1] += case.chance
        if kind == EVENTS and not flags & TICK:
            out[number - 1] = case.chance
        traced = t.trace[head.traced]
        traced.slot, traced.seq, traced.flags = slot, row.seq - (flags & TICK > 0), flags
        traced.position, traced.time, traced.probability = time, time, case.chance
        head.traced += 1
    return number
