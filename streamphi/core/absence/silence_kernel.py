"""How likely a stream is to stay silent for so long, at this hour and after this symbol.

A gap is a series of trials, one for each step of its length: it ends there, or it goes on. The
chance of ending comes from the step's own counts. Then the hour, the weekday and the last symbol
each correct the odds, by how often gaps there ended or went on against expectation.

With n gaps in a `false_alarm_interval`, a silence is due once its chance of lasting is about 1 / n.
If the stream is closed by then, as `calendar.py` says, the silence starts anew when it opens. Gaps
of an hour or more are measured by the local clock, which a schedule follows.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from streamphi.core.absence import calendar
from streamphi.core.absence.zones import forward
from streamphi.core.kit.compiling import Array, Item, helper, kernel, layout
from streamphi.core.kit.tables import Table
from streamphi.core.rows.excused import is_excused

HOUR, DAY, WEEK = 3600.0, 86_400.0, 604_800.0
FIRST_STEP = 1.6  # Seconds. With the allowance that is 2 s: anything shorter can be the network.
ALLOWANCE, LONGEST_ALLOWANCE = 0.25, 300.0  # A share of the limit, and seconds. For a late beat.
TAIL = 2.0  # Where nothing is known, a gap twice as long is 2 ** TAIL times as rare.
TAIL_WEIGHT = 0.25  # That guess counts as so many gaps that ended in each step.
CONTEXT_WEIGHT = 2.0  # A context starts with so many surprises either way.
DOUBT = 40.0  # With so many gaps at this hour or after this symbol, these are half believed.
UNLIKE = 0.05  # A silence so much rarer in its context than overall isn't like the others.
BOLDNESS = 2.0  # Waiting for a step's end, the allowance and doubt about halve the false alarms.
HIGHEST_LEVEL = 0.05  # However slow the stream, a gap that is more common is no silence.
MEMORY = 8  # Intervals or weeks, whichever is longer. Then the counts are halved,
ENOUGH_GAPS = 400  # if there are this many.
FORGIVEN = 2.0  # So many alerts may be incidents. Any more are a new rhythm, which is learnt.
FORGIVEN_AFTER = 2.0  # Intervals, so that what comes once in every interval is a rhythm too.
MOST_OWED = 6.0  # So that a bad spell is not held against a stream for long.
LEAST_GAPS = 20  # The longest of fewer says too little, whatever `warm_up` is.
NIGHT, NIGHT_GAPS = 6 * HOUR, 20.0  # Seconds, and times the mean gap, which chance never reaches.
AFTER_OPENING = 0.25  # Of the time closed, at most. A home has long gaps by day, but does get up.
SYMBOLS = 32  # Codes beyond these share their counts.


def _edges() -> Array:
    """Steps grow by half a doubling, but within the first day none is longer than half an hour."""
    edges = [0.0, FIRST_STEP]
    while (last := edges[-1]) < 366 * DAY:
        edges.append(last + (min(last * (math.sqrt(2) - 1), HOUR / 2) if last < DAY else last / 8))
    return np.array(edges)


EDGES = _edges()
STEPS = len(EDGES) - 1
TAIL_ENDS = 1 - np.maximum(EDGES[:-1] / EDGES[1:], math.sqrt(0.5)) ** TAIL
# A context has counts for each band of steps: the first step, seconds, minutes and hours.
BANDS = np.searchsorted([FIRST_STEP, 120.0, HOUR], EDGES[:-1], side="right")
# The steps whose cells have already heard, in the step before, that a gap came this far.
_LIKE_THE_LAST = (np.diff(BANDS, prepend=-1) == 0) & (EDGES[:-1] < HOUR)
HOURS, WEEKDAYS, AFTER, CONTEXTS = 0, 24, 31, 31 + SYMBOLS
CELLS = STEPS + CONTEXTS * (int(BANDS[-1]) + 1)  # The steps' cells come first.

# In a context, a gap that ended or lasted counts by how far the opposite was expected.
CELL = layout(trials="<f8", ended="<f8", lasted="<f8")
HEAD = layout(
    interval="<f8",
    least_gaps="<f8",
    seconds="<f8",  # The sum of the gaps that were learnt.
    owed="<f8",  # Alerts that have yet to be forgiven.
    alerted="<f8",  # The length of the last silence that was alerted,
    alerted_before="<f8",  # and of the one before.
    since="<f8",  # NaN while nobody is listening.
    stopped_at="<f8",  # What `since` was when listening stopped, or NaN.
    minute="<f8",  # Of the local week at `since`, or -1.
    origin="<f8",
    closed="<f8",  # These two are the calendar's.
    broken="<f8",
    symbol="<i8",
    whole="<i8",  # Whether `since` is an event, and not the end of an interruption.
    standing="<i8",
    row="<i8",  # This and the rest are of the silence at which `follow` stopped.
    fell_due="<f8",
    began="<f8",
)
_UNKNOWN = {"since": math.nan, "stopped_at": math.nan, "minute": -1}


class SilenceTables(NamedTuple):
    head: Annotated[Array, Table(HEAD, blank=_UNKNOWN, codes=("symbol",))]
    cells: Annotated[Array, Table(CELL, length=CELLS)]
    points: Annotated[Array, Table("i1", length=calendar.SLOTS)]


@helper
def _contexts(head: Item, minute: float, step: int) -> tuple[int, int, int, int]:
    """The first cell of a step's band, and from there those of its hour, weekday and symbol."""
    hours = int((minute * 60 + (EDGES[step] + EDGES[step + 1]) / 2) / HOUR)
    band = STEPS + CONTEXTS * BANDS[step]
    return band, HOURS + hours % 24, WEEKDAYS + hours // 24 % 7, AFTER + head.symbol % SYMBOLS


@helper
def _pooled(cell: Item, step: int) -> float:
    """The chance that a gap ends in a step that it has reached."""
    return float((cell.ended + TAIL_WEIGHT) / (cell.trials + TAIL_WEIGHT / TAIL_ENDS[step]))


@helper
def _corrected(ends: float, cell: Item) -> float:
    """By Mantel and Haenszel's odds ratio, on which a step that is never in doubt has no say."""
    end, go_on = ends * (cell.ended + CONTEXT_WEIGHT), (1 - ends) * (cell.lasted + CONTEXT_WEIGHT)
    return float(end / (end + go_on))


@helper
def _count(cell: Item, weight: float, ended: bool, expected: float) -> None:
    cell.trials += weight
    cell.ended += weight * ended * (1 - expected)
    cell.lasted += weight * (1 - ended) * expected


@helper
def _lasts(so_far: float, ends: float, step: int, unlike: float) -> float:
    """Below the chance `unlike`, the gaps that went on were of another kind, so the tail holds."""
    return so_far * (1 - (max(ends, TAIL_ENDS[step]) if so_far < unlike else ends))


@helper
def _first_step(cells: Array) -> int:
    """The first step in which a gap has ended. The shorter ones tell nothing, and are skipped."""
    step = 0
    while step + 1 < STEPS and not cells[step].ended:
        step += 1
    return step


@helper
def _limit(head: Item, cells: Array, minute: float, most: float) -> float:
    """The length from which a silence that begins at this minute is unusual, if within `most`."""
    gaps = cells[0].trials
    level = min(BOLDNESS * head.seconds / (gaps * head.interval), HIGHEST_LEVEL)
    _, hour, _, symbol = _contexts(head, minute, 0)
    doubt_hour = DOUBT / (DOUBT + cells[STEPS + hour].trials)
    doubt_symbol = DOUBT / (DOUBT + cells[STEPS + symbol].trials)
    overall = by_time = by_symbol = by_both = 1.0  # The chance of lasting, by what is believed.
    for step in range(_first_step(cells), STEPS):
        edge = EDGES[step + 1]
        limit = edge + min(ALLOWANCE * edge, LONGEST_ALLOWANCE)
        if limit > most:
            break
        band, hour, weekday, symbol = _contexts(head, minute, step)
        ends = timed = _pooled(cells[step], step)
        if minute >= 0:
            timed = _corrected(_corrected(ends, cells[band + hour]), cells[band + weekday])
        unlike = max(1 / gaps, UNLIKE * overall)
        overall = _lasts(overall, ends, step, unlike)
        if cells[band + hour].trials < 1:  # No silence has been so long at this hour.
            timed = max(timed, TAIL_ENDS[step])
        by_time = _lasts(by_time, timed, step, unlike)
        by_symbol = _lasts(by_symbol, _corrected(ends, cells[band + symbol]), step, unlike)
        by_both = _lasts(by_both, _corrected(timed, cells[band + symbol]), step, unlike)
        with_time = by_both + doubt_symbol * (by_time - by_both)
        without_time = by_symbol + doubt_symbol * (overall - by_symbol)
        if with_time + doubt_hour * (without_time - with_time) < level:
            return float(limit)
    return math.inf


@helper
def _due(t: SilenceTables, changes: Array, until: float) -> tuple[float, bool]:
    """When the present silence is due, and whether it would be sooner but for the calendar.

    Any time after `until` may be given as infinity.
    """
    head = t.head[0]
    if t.cells[0].trials < head.least_gaps or head.standing or math.isnan(head.since):
        return math.inf, False
    began, minute = head.since + head.origin, head.minute
    most = until - head.since + HOUR * (until - head.since >= HOUR)
    into_week = minute * 60 + began % 60
    closed = 0.0
    while True:
        length = closed + _limit(head, t.cells, minute, most - closed)
        if closed:
            length = min(length, (1 + AFTER_OPENING) * closed)
        if closed or minute < 0 or length == math.inf or head.broken > calendar.MOST_BROKEN:
            break
        opens = calendar.opening(t.points, into_week + length)
        if not opens:
            break
        closed, minute = opens - into_week, opens / 60
    if HOUR <= length < math.inf:
        shift = forward(changes, began, began + length + HOUR)
        length -= shift if closed else min(shift, 0.0)
    due = head.since + length
    return due if due <= until else math.inf, closed > 0


@helper
def _learn(head: Item, cells: Array, gap: float, weight: float) -> None:
    for step in range(STEPS):
        ended = gap <= EDGES[step + 1]
        _count(cells[step], weight, ended, 0.0)
        if _LIKE_THE_LAST[step] and not cells[step].ended:  # No context can have a say.
            continue
        ends = cells[step].ended / cells[step].trials  # The tail's guess is no context's doing.
        band, hour, weekday, symbol = _contexts(head, head.minute, step)
        for beside in (1, 23):  # Habits shift by an hour or so.
            _count(cells[band + (hour + beside) % 24], weight / 2, ended, ends)
        for context in (hour, weekday, symbol):
            expected, ends = ends, _corrected(ends, cells[band + context])
            _count(cells[band + context], weight, ended, expected)
        if ended:
            break
    head.seconds += weight * gap
    plenty = cells[0].trials > max(ENOUGH_GAPS, 2 * head.least_gaps)
    if plenty and head.seconds > MEMORY * max(head.interval, WEEK):
        head.seconds /= 2
        for at in range(CELLS):
            cell = cells[at]
            cell.trials, cell.ended = cell.trials / 2, cell.ended / 2
            cell.lasted /= 2


@helper
def _looks_closed(head: Item, gaps: float, gap: float) -> bool:
    """Whether a gap stands out while there are too few to judge by, as a first night may."""
    young = LEAST_GAPS <= gaps < head.least_gaps and head.minute >= 0
    return bool(young and gap > max(NIGHT, NIGHT_GAPS * head.seconds / gaps))


@helper
def _take_gap(head: Item, cells: Array, gap: float, alerted: bool) -> None:
    owed = max(head.owed - gap / (FORGIVEN_AFTER * head.interval), 0.0)
    head.owed = min(owed + alerted, MOST_OWED)
    weight = 1.0
    if alerted:  # Of its length, only what one of the last two also had is a rhythm.
        repeated = (1 + ALLOWANCE) * max(head.alerted, head.alerted_before)
        head.alerted, head.alerted_before = gap, head.alerted
        gap, weight = min(gap, repeated), head.owed - FORGIVEN
    if weight > 0:
        _learn(head, cells, gap, weight)


@kernel
def follow(
    t: SilenceTables, rows: Array, start: int, frozen: bool, excused: Array, changes: Array
) -> float:
    """Take in the rows from `start`, and give the time at which the silence after them is due.

    After a row that ends an unusual silence it stops, and gives NaN.
    """
    head = t.head[0]
    for at in range(start, len(rows) + 1):
        now = rows[at].now if at < len(rows) else math.inf
        began, gap = head.since, now - head.since
        fell_due, closed = _due(t, changes, now) if gap > FIRST_STEP else (math.inf, False)
        if at == len(rows):
            return fell_due
        row, alerted = rows[at], head.standing != 0 or fell_due < math.inf
        end = now + row.origin
        if gap > 0 and head.whole and not (frozen or is_excused(excused, end - gap, end - 0.001)):
            if gap >= HOUR:
                gap = max(gap + forward(changes, end - gap, end), HOUR)
            closed |= _looks_closed(head, t.cells[0].trials, gap)
            if head.minute >= 0:
                into_week = head.minute * 60 + (began + head.origin) % 60
                calendar.note(head, t.points, into_week, into_week + gap, alerted or closed)
            if alerted or not closed:
                _take_gap(head, t.cells, gap, alerted)
            else:  # It says nothing of the gaps while the stream is open.
                head.seconds += gap
        if row.time == row.now:  # Else the row has the hour of a key that is behind.
            head.minute = row.minute
        head.since, head.origin, head.symbol = now, row.origin, row.symbol
        head.whole, head.standing = 1, 0
        if alerted:
            head.row, head.fell_due, head.began = at, fell_due, began
            break
    return math.nan
