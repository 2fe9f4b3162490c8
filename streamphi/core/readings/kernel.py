"""The kernel that takes each event's readings: it scores, judges, learns and forecasts them."""

from math import isfinite, isnan, nan

from streamphi.core.kit.compiling import Array, Item, helper, kernel
from streamphi.core.readings import forecasting, levels
from streamphi.core.readings.episodes import MEMORY, judge
from streamphi.core.readings.forecasting import FEWEST_SCORED
from streamphi.core.readings.profiles import turn_to
from streamphi.core.readings.state import DAY_SECONDS, HUGE, PENDING, ReadingTables

# Why the kernel stopped. Before the row: it has a name without a number, or the pool or the lines
# have no room for it. After the row: its key's readings turned abnormal or normal, or its key ends.
DONE, NEW_NAME, POOL_FULL, LINES_FULL, TURNED = range(5)
UNKNOWN = -1  # In place of a name's number.
LINE_HEAD = 4  # A line has a row, a name's number, a value and whether that is abnormal.
SILENT_GAPS = 100  # A series that is left out for so many of its gaps is silent.
MOST_OWED = 10.0  # So that a bad spell is not held against a stream for long.
DROPPED_AFTER = 30 * DAY_SECONDS  # Of silence, while its key goes on.


@helper
def _take_series(t: ReadingTables, name: int) -> int:
    """The row of a new series."""
    head, outlooks, questions = t.head[0], 1 + len(t.horizons), 1 + len(t.horizons) * PENDING
    at = head.free + 0
    if at:
        head.free = t.series[at].next
    else:
        at = head.highest = head.highest + 1
    t.series[at] = t.series[0]
    t.series[at].name, t.series[at].time = name, nan
    for n in range(outlooks):
        t.outlooks[at * outlooks + n] = t.outlooks[0]
    for n in range(questions):
        t.questions[at * questions + n].open = False
    head.series += 1
    head.names += not t.users[name]
    t.users[name] += 1
    return int(at)


@helper
def _give_back(t: ReadingTables, at: int) -> int:
    """Free a series. Returns the one that followed it."""
    head, series = t.head[0], t.series[at]
    following = series.next + 0
    series.next, head.free = head.free, at
    head.series -= 1
    t.users[series.name] -= 1
    head.names -= not t.users[series.name]
    return int(following)


@helper
def _turn(head: Item, key: Item, abnormal: bool) -> None:
    """An alert is owed once it ends. Those that stood together are one incident, and share that."""
    if key.abnormal and not abnormal:
        head.owed = min(head.owed + 1 / max(head.standing, 1) ** 2, MOST_OWED)
    head.standing += int(abnormal) - int(key.abnormal > 0)
    key.abnormal = abnormal


@helper
def _release(t: ReadingTables, key: Item) -> None:
    while key.first:
        key.first = _give_back(t, key.first)
    key.symbol = 0
    _turn(t.head[0], key, False)


@helper
def _answer(t: ReadingTables, at: int, time: float, learns: bool) -> None:
    """Settle the questions that a series' new value answers. Unless it `learns`, drop them all.

    A horizon is answered by a reading that comes near its end. If none does, the value that was in
    force counts, as a device that reports only changes means it to.
    """
    series, count = t.series[at], len(t.horizons)
    for n in range(1 + count * PENDING):
        asked, span = t.questions[at * (1 + count * PENDING) + n], (n + PENDING - 1) // PENDING
        if not asked.open:
            continue
        value, counts = series.value, learns
        if span and learns:
            horizon, late = t.horizons[span - 1], time - asked.due
            if -horizon <= late < -min(series.gap / 2, horizon / 4):
                continue
            counts = -horizon <= late < SILENT_GAPS * max(series.gap, horizon)
            value = series.recent[0] if late > horizon / 2 else value
        asked.open = False
        if counts:
            fit = t.regressions[series.name * (1 + count) + span]
            outlook = t.outlooks[at * (1 + count) + span]
            # An event pays for about one refit, however many readings it has.
            forecasting.answer(fit, outlook, asked, value, 1.0 if span else 1 / t.head[0].given)


@helper
def _ask(t: ReadingTables, at: int, symbol: int, time: float) -> None:
    """Forecast a series. Every forecast of the next value is scored, and a few for each horizon."""
    series, count = t.series[at], len(t.horizons)
    first = at * (1 + count * PENDING)
    for span in range(1 + count):
        fit = t.regressions[series.name * (1 + count) + span]
        outlook, place, seconds = t.outlooks[at * (1 + count) + span], first, series.gap
        if span:
            place, seconds = 0, t.horizons[span - 1]  # Question 0 is scratch.
            if not (isnan(time) or 0 <= time - outlook.asked < seconds / PENDING):
                for n in range(first + 1 + (span - 1) * PENDING, first + 1 + span * PENDING):
                    place = place if t.questions[n].open else n
            outlook.asked = time if place else outlook.asked
        asked = t.questions[place]
        forecasting.ask(series, symbol, seconds, fit, outlook, asked)
        asked.open, asked.due = place > 0, time + seconds


@helper
def _take_reading(t: ReadingTables, at: int, row: Item, value: float, frozen: bool) -> None:
    series, key = t.series[at], t.keys[row.slot]
    gap, sane = row.time - series.time, abs(value) <= HUGE
    series.value, series.time, series.missed = value, row.time, 0
    wild = levels.is_wild(series, value)
    levels.follow_gap(series, gap)
    turn_to(series, row.minute)
    judge(t.head[0], series, row, key, gap, wild, frozen)
    if sane:
        _answer(t, at, row.time, not (wild or frozen))
        if wild:
            levels.begin_again(series, value)
        else:
            levels.follow_levels(series, value)
        forecasting.follow_profile(series)


@helper
def _is_gone(series: Item, time: float) -> bool:
    """Count that an event left a series out, and say if it goes. An abnormal one goes sooner."""
    series.missed += 1
    silence = time - series.time
    wait = DAY_SECONDS if series.length else DROPPED_AFTER
    return bool(series.missed > SILENT_GAPS and silence > max(wait, SILENT_GAPS * series.gap))


@helper
def _take_row(t: ReadingTables, row: Item, names: Array, values: Array, frozen: bool) -> bool:
    """Walk a key's series and an event's readings together. Returns whether any is abnormal."""
    key, column, before, abnormal = t.keys[row.slot], 0, 0, False
    at, symbol = key.first + 0, row.symbol or key.symbol
    while True:
        while column < len(names) and (names[column] == UNKNOWN or not isfinite(values[column])):
            t.head[0].skipped += isfinite(values[column])
            column += 1
        given = column < len(names) and (not at or names[column] <= t.series[at].name)
        if not (given or at):
            break
        following = at
        if given and (not at or names[column] < t.series[at].name):
            at = _take_series(t, names[column])
            t.series[at].next = following
        elif not given and _is_gone(t.series[at], row.time):
            at = _give_back(t, at)
        if before:
            t.series[before].next = at
        else:
            key.first = at
        if not given and at != following:
            continue
        if given:
            _take_reading(t, at, row, values[column], frozen)
            column += 1
        if given or symbol != key.symbol:
            _ask(t, at, symbol, row.time if given else nan)
        abnormal |= t.series[at].length > 0
        before, at = at, t.series[at].next + 0
    key.symbol = symbol
    return abnormal


@helper
def _write_lines(t: ReadingTables, slot: int, row: int, lines: Array) -> None:
    head, at, spans = t.head[0], t.keys[slot].first + 0, 1 + len(t.horizons)
    while at:
        series, line = t.series[at], lines[head.lines]
        line[0], line[1], line[2], line[3] = row, series.name, series.value, series.length > 0
        for span in range(spans):
            outlook = t.outlooks[at * spans + span]
            for n in range(3):
                known = outlook.scored >= FEWEST_SCORED
                line[LINE_HEAD + 3 * span + n] = outlook.forecast[n] if known else nan
        head.lines += 1
        at = series.next + 0


@kernel
def read_key(t: ReadingTables, slot: int, lines: Array) -> None:
    """Write a line for each of a key's series: LINE_HEAD numbers, and then each forecast."""
    t.head[0].lines = 0
    _write_lines(t, slot, 0, lines)


@kernel
def close_key(t: ReadingTables, slot: int) -> None:
    _release(t, t.keys[slot])


@kernel
def follow(
    t: ReadingTables,
    rows: Array,
    names: Array,
    values: Array,
    lines: Array,
    start: int,
    named: int,
    frozen: bool,
) -> int:
    """Take in the rows from `start`, until they are DONE or the one at `row` needs the caller.

    `values` has a column for each of `names`, which rise. The row `named` has all the numbers that
    it will get. If there are `lines`, each row's key is read into them.
    """
    head = t.head[0]
    head.lines = 0
    for at in range(start, len(rows)):
        row, head.row, given, unknown = rows[at], at, 0, False
        for column in range(len(names)):
            if isfinite(values[column, at]):
                given += names[column] != UNKNOWN
                unknown |= names[column] == UNKNOWN
        if not (head.begun or given or unknown):
            continue
        if unknown and at != named and head.names < head.most_names:
            return NEW_NAME
        if head.series + given >= len(t.series):
            return POOL_FULL
        if len(lines) and head.lines + len(t.users) > len(lines):
            return LINES_FULL

        passed = head.rate if isnan(row.now) else (row.now - head.now) / head.interval
        if passed > 0:
            head.owed /= 1 + passed / MEMORY
        head.begun, head.now, head.given = True, row.now, given
        key = t.keys[row.slot]
        if row.opens:
            _release(t, key)
        abnormal = _take_row(t, row, names, values[:, at], frozen)
        if len(lines) and not row.ends:
            _write_lines(t, row.slot, at, lines)
        if abnormal != key.abnormal or (abnormal and row.ends):
            _turn(head, key, abnormal)
            return TURNED
        if row.ends:
            _release(t, key)
    return DONE
