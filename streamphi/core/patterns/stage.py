"""Finds the settings' patterns in each key's events.

Of the partial matches with the same number of steps, the one that began last fits whenever any
does. So a key holds one start for each step, however many events come.

An event of unknown time can't show that a match was quick enough, so it neither begins nor ends
one that has a time limit. It may be a step in between, since the times around it bound its own.
"""

import math

import numpy as np
from msgspec import Struct

from streamphi.core.kit.compiling import Array
from streamphi.core.options import ANY, Pattern, seconds
from streamphi.core.rows.batch import Rows
from streamphi.core.rows.layout import CLOSE, EVENTS
from streamphi.core.stage import Setup, Stage
from streamphi.core.values import Alert, Stored

KEY_BYTES, START_BYTES = 200, 32  # As measured by tracemalloc.
NEVER = -math.inf  # The start of a partial match that doesn't exist.


class Partial(Struct, array_like=True, gc=False):
    """`starts[n]` is where the latest match of n + 1 steps began, and `last` the latest event.

    Both are times for a pattern with a time limit, and else counts of the key's events.
    """

    last: float
    starts: list[float]


class Saved(Stored):
    partials: dict[str, list[tuple[str | None, Partial]]] = {}  # By rule, each key's.


class Matcher:
    """One pattern, for all keys. Its progress is worked out only if it is `followed`."""

    def __init__(self, pattern: Pattern, saved: Saved, followed: bool = True) -> None:
        self._followed = followed
        self.name, self.rule = pattern.name, pattern.rule
        self._strict, self._unless = pattern.strict, set(pattern.unless)
        old = saved.partials.get(self.rule, ())
        self.partials = {key: Partial(each.last, each.starts[:]) for key, each in old}
        self._held = sum(len(each.starts) for _, each in old)

        steps, within = pattern.steps * pattern.times, pattern.within
        self._final = len(steps) - 1
        self._timed = isinstance(within, str) and self._final > 0
        self._span = seconds(within) if isinstance(within, str) else within or math.inf
        # The steps that each symbol can be. The last come first, so that one event is one step.
        wild = {n for n, choice in enumerate(steps) if ANY in choice}
        places = {symbol: set(wild) for choice in pattern.steps for symbol in choice}
        for n, choice in enumerate(steps):
            for symbol in choice:
                places[symbol].add(n)
        places |= {symbol: {0} if symbol in steps[0] else set() for symbol in pattern.unless}
        self._places = {symbol: sorted(each, reverse=True) for symbol, each in places.items()}
        self._wild = sorted(wild, reverse=True)

    def marks(self, rows: Rows) -> list[int]:
        """By row, 1 for a match, or else twice the most steps matched since that still fit."""
        partials, places_of, marks = self.partials, self._places.get, []
        only_steps = self._timed and not (self._strict or self._followed)
        columns = rows.keys, rows.symbols, rows.column("time"), rows.column("ends")
        for key, symbol, time, ends in zip(*columns, strict=True):
            if symbol in self._unless:
                self.drop(key)
            places, partial, mark = places_of(symbol or "", self._wild), partials.get(key), 0
            if symbol is None:  # It is no step, and comes between none.
                mark = (
                    self._mark(partial.starts, time if self._timed else partial.last)
                    if partial
                    else 0
                )
            elif partial and only_steps and not places and time >= partial.last:
                partial.last = time
            elif partial or (places and not places[-1]):
                mark = self._hear(key, places, time)
            marks.append(mark)
            if ends:
                self.drop(key)
        return marks

    def _hear(self, key: str | None, places: list[int], time: float) -> int:
        partial = self.partials.get(key) or self.partials.setdefault(key, Partial(0.0, []))
        at = partial.last + 1 if not self._timed else None if math.isnan(time) else time
        before = partial.starts
        if at is not None:
            if at < partial.last:  # That time was a stray one, or this is.
                before = [min(start, at) for start in before]
            partial.last = at

        starts = [NEVER] * len(before) if self._strict else before
        self._held -= len(before)
        for n in places:
            start = (NEVER if at is None else at) if n == 0 else NEVER
            if 0 < n <= len(before):
                start = before[n - 1]
            if start == NEVER:
                continue
            if n == self._final:
                if at is not None and at - start <= self._span:
                    del self.partials[key]
                    return 1
            elif n == len(starts):
                starts.append(start)
            else:
                starts[n] = start
        partial.starts = starts
        self._held += len(starts)
        return 0 if at is None else self._mark(starts, at)

    def _mark(self, starts: list[float], at: float) -> int:
        """Each step still to come takes an event, but may take no time."""
        for n in range(len(starts) - 1, -1, -1) if self._followed else ():
            needed = 0 if self._timed else self._final - n
            if starts[n] != NEVER and at + needed - starts[n] <= self._span:
                return 2 * (n + 1)
        return 0

    def drop(self, key: str | None) -> None:
        if partial := self.partials.pop(key, None):
            self._held -= len(partial.starts)

    @property
    def memory_bytes(self) -> int:
        return KEY_BYTES * len(self.partials) + START_BYTES * self._held


class Patterns(Stage[tuple[()]]):
    """The stage that tells of each match, and writes the rows' marks for targets to read.

    A match is a fact, not a judgement: it needs no warming up, and nothing stands to be cleared.
    """

    section = "patterns"

    def __init__(self, setup: Setup) -> None:
        saved = self.stored_values(setup.snapshot, Saved)
        followed = {target.pattern for target in setup.settings.targets}
        self._matchers = [Matcher(p, saved, p.name in followed) for p in setup.settings.patterns]
        self._book, self._tells = setup.book, "pattern" in setup.settings.alerts
        self.active = bool(self._matchers)

    def values(self) -> Saved:
        return Saved({each.rule: list(each.partials.items()) for each in self._matchers})

    def take(self, rows: Rows) -> None:
        for matcher in self._matchers:
            if rows.kind == CLOSE:
                matcher.drop(rows.keys[0])
            elif rows.kind == EVENTS:
                marks = matcher.marks(rows)
                rows.marks[matcher.rule] = np.array(marks, np.int32)
                for at, mark in enumerate(marks if self._tells and 1 in marks else ()):
                    if mark == 1:
                        self._tell(matcher.name, rows, at)

    def _tell(self, name: str, rows: Rows, at: int) -> None:
        alert = Alert(kind="pattern", state="raised", seq=rows.first.seq + at, pattern=name)
        alert.time, alert.key, alert.id = rows.at(at, "time"), rows.keys[at], rows.id_at(at)
        self._book.add(alert)

    def keep_keys(self, slots: Array, length: int) -> None:
        for matcher in self._matchers:
            matcher.partials = dict(matcher.partials)  # A dict keeps the room of what it once held.

    def sizes(self) -> tuple[int, int]:
        return sum(each.memory_bytes for each in self._matchers), 0
