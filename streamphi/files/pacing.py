"""Cuts a file's events into batches, between which time is passed on as it would be live.

A batch's events bring their own time, and each stage catches up with it. So a batch ends only at
what was due when it began, and where the stream's clock would be in doubt: at a long gap, or near a
stray time. Timed targets learn from the passing time itself, so their streams go moment by moment.
"""

import math
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any

from streamphi.core.learner import Learner
from streamphi.core.options import seconds
from streamphi.core.rows.clock import LONG_GAP, SLACK_SECONDS, believe, known
from streamphi.core.values import Event
from streamphi.stream.passing import Moment, Numbered, times_before

_LONGEST_BATCH = 4096  # Events.

Step = list[Numbered] | float
"""Events to learn, or an arrival time to advance to."""


def steps(moments: Iterable[Moment], learner: Learner) -> Iterator[Step]:
    """What to do with the moments' events. Do each step before asking for the next."""
    batch: list[Numbered] = []
    clock: _ClockAhead | None = None
    stepwise = any(target.timed for target in learner.settings.targets)
    for moment in moments:
        joins = _is_instant(moment) or (clock is not None and clock.fits(moment))
        if len(batch) >= _LONGEST_BATCH or not joins:
            if batch:
                yield batch
            yield from times_before(moment, learner)
            batch, clock = [], None if stepwise else _ClockAhead(learner)
        batch += moment.events
        if clock and not all(clock.follows(event) for _, event in moment.events):
            clock = None
    if batch:
        yield batch


def _is_instant(moment: Moment) -> bool:
    """Whether no time passes before the moment."""
    return moment.before is None or moment.time is None or moment.time <= moment.before


class _ClockAhead:
    """The stream's clock as it will be after events yet to be learnt, if all is plain."""

    def __init__(self, learner: Learner) -> None:
        clock = learner.clock
        self._by_event = bool(clock.by_event)
        self._now = known(clock) if math.isnan(clock.doubted) and not clock.apart else math.nan
        timeout = learner.settings.key_timeout
        soonest_idle = math.inf if timeout == "auto" else self._now + seconds(timeout)
        self._due = min(learner.next_due, soonest_idle - clock.offset)
        self._offset = clock.offset
        self._clock: Any = SimpleNamespace(
            believed=clock.believed, gaps=clock.gaps, mean_gap=clock.mean_gap, interrupted=False
        )

    def fits(self, moment: Moment) -> bool:
        """Whether the clock will go on to the moment by itself."""
        time, after = moment.time, moment.after
        if time is None or (after is not None and after < time):
            return False
        if self._is_recorded(moment.events[0][1]):
            return time < self._due
        return time - self._offset < self._due and time - self._now <= self._longest_gap

    def follows(self, event: Event) -> bool:
        """Go on to the event's time, and say whether the stream's clock surely does too."""
        recorded = self._is_recorded(event)
        time = event.arrival if recorded else event.time
        if time is None or not time >= self._now:
            return False
        if not recorded:
            if event.arrival not in (None, time) or time - self._now > self._longest_gap:
                return False
            believe(self._clock, time, math.nan)
        self._now = time
        return True

    @property
    def _longest_gap(self) -> float:
        return float(max(LONG_GAP * self._clock.mean_gap, SLACK_SECONDS))

    def _is_recorded(self, event: Event) -> bool:
        """Whether the clock goes by the event's arrival, which it never doubts."""
        if event.arrival is None or event.arrival == event.time:
            return False
        return event.time is None or not self._by_event
