"""Finds the settings' patterns in each key's events.

Of the partial matches with the same number of steps, the one that began last fits whenever any
does. So a key holds one start for each step, however many events come.

An event of unknown time can't show that a match was quick enough, so it neither begins nor ends
one that has a time limit. It may be a step in between, since the times around it bound its own.
"""

import math

from msgspec import Struct

from streamphi.core.observers.observer import Closing, Now, Observer, Step, loaded
from streamphi.core.options import ANY, ModelSettings, Pattern, seconds
from streamphi.core.values import Alert, Snapshot

KEY_BYTES, START_BYTES = 200, 32  # As measured by tracemalloc.
NEVER = -math.inf  # The start of a partial match that doesn't exist.


class Partial(Struct, array_like=True, gc=False):
    """`starts[n]` is where the latest match of n + 1 steps began, and `last` the latest event.

    Both are times for a pattern with a time limit, and else counts of the key's events.
    """

    last: float
    starts: list[float]


class PatternState(Struct):
    rule: str  # The definition, without its name.
    partials: dict[int, Partial] = {}  # By slot.


class Saved(Struct):
    patterns: list[PatternState] = []
    clock_set: float = 0.0  # Seconds in all. Times are kept without them.


class Matcher:
    """One pattern, for all keys."""

    def __init__(self, pattern: Pattern, saved: list[PatternState]) -> None:
        self.name, self._strict, self._unless = pattern.name, pattern.strict, set(pattern.unless)
        rule = pattern.model_dump_json(exclude={"name"})
        self.was_at = next((n for n, old in enumerate(saved) if old.rule == rule), None)
        old = {} if self.was_at is None else saved[self.was_at].partials
        self.state = PatternState(rule, {n: Partial(p.last, p.starts[:]) for n, p in old.items()})
        self._held = sum(len(each.starts) for each in old.values())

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

    def hear(self, slot: int, symbol: str, time: float | None) -> tuple[bool, int]:
        """Whether the event completes a match, and the most steps matched since that still fit."""
        places = self._places.get(symbol, self._wild)
        if symbol in self._unless:
            self.drop(slot)
        partial = self.state.partials.get(slot)
        if partial is None:
            if not places or places[-1]:
                return False, 0
            partial = self.state.partials[slot] = Partial(0.0, [])
        at = time if self._timed else partial.last + 1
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
                    del self.state.partials[slot]
                    return True, 0
            elif n == len(starts):
                starts.append(start)
            else:
                starts[n] = start
        partial.starts = starts
        self._held += len(starts)
        return False, 0 if at is None else self._progress(starts, at)

    def _progress(self, starts: list[float], at: float) -> int:
        """Each step still to come takes an event, but may take no time."""
        for n in range(len(starts) - 1, -1, -1):
            needed = 0 if self._timed else self._final - n
            if starts[n] != NEVER and at + needed - starts[n] <= self._span:
                return n + 1
        return 0

    def drop(self, slot: int) -> None:
        if partial := self.state.partials.pop(slot, None):
            self._held -= len(partial.starts)

    @property
    def memory_bytes(self) -> int:
        return KEY_BYTES * len(self.state.partials) + START_BYTES * self._held


class Patterns(Observer):
    """It hears of each event first, and tells the other observers through the `Step`.

    A match is a fact, not a judgement: it needs no warming up, and nothing stands to be cleared.
    """

    section = "observer.patterns"

    def __init__(self, settings: ModelSettings, snapshot: Snapshot | None) -> None:
        saved = loaded(snapshot, self.section, Saved)
        self._matchers = [Matcher(pattern, saved.patterns) for pattern in settings.patterns]
        self._clock_set, self._tells = saved.clock_set, "pattern" in settings.alerts
        self.active = bool(self._matchers)

    def saved(self) -> Saved:
        return Saved([each.state for each in self._matchers], self._clock_set)

    def carry_over(self, step: Step) -> None:
        """Renumber what a saved step says of the patterns, which may have changed since."""
        places = [each.was_at for each in self._matchers]
        step.matched = sum(
            (step.matched >> old & 1) << new for new, old in enumerate(places) if old is not None
        )
        step.progress = tuple(0 if old is None else step.progress[old] for old in places)

    def event(self, step: Step, now: Now) -> None:
        time = None if step.time is None else step.time - self._clock_set
        progress = []
        for bit, matcher in enumerate(self._matchers):
            matched, steps = matcher.hear(step.slot, step.symbol, time)
            progress.append(steps)
            step.matched |= matched << bit
            if matched and self._tells:
                now.alerts.append(
                    Alert(
                        kind="pattern",
                        state="raised",
                        seq=now.seq,
                        time=step.time,
                        key=step.key,
                        pattern=matcher.name,
                        id=step.id,
                    )
                )
        step.progress = tuple(progress)

    def key_closed(self, key: str | None, slot: int, why: Closing, now: Now) -> None:
        for matcher in self._matchers:
            matcher.drop(slot)

    def clock_set(self, seconds: float) -> None:
        self._clock_set += seconds

    def sizes(self) -> tuple[int, int]:
        return sum(each.memory_bytes for each in self._matchers), 0
