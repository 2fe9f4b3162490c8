"""Passes on the time between a file's events, as the daemon's scheduler does between live ones.

A recording's arrival times are true. A row's own time may be a stray, and live nobody would have
waited for it. So time passes up to a row only if the next row doesn't come back from there.
"""

import math
from collections.abc import Iterable, Iterator

from msgspec import Struct

from streamphi.core.learner import Learner
from streamphi.core.rows.clock import SLACK_SECONDS, WILD_SECONDS, known
from streamphi.core.values import Event

Numbered = tuple[int, Event]  # An event and its line in a file.

GRAIN_SECONDS = 0.1  # The scheduler's. No time is passed on between events that are closer.
_LONGEST_MOMENT = 4096  # Events.


class Moment(Struct, gc=False):
    """Events that came together, with the times of the first and of the events around them."""

    events: list[Numbered]
    before: float | None
    time: float | None
    after: float | None = None  # The time that follows `time`.


def _time(event: Event) -> float | None:
    return event.time if event.arrival is None else event.arrival


def moments(numbered: Iterable[Numbered]) -> Iterator[Moment]:
    moment, last = None, None
    for pair in numbered:
        time = _time(pair[1])
        if moment is None:
            moment = Moment([], None, time)
        else:
            if moment.after is None:
                moment.after = time
            start = moment.time
            apart = time is not None and (start is None or abs(time - start) >= GRAIN_SECONDS)
            if apart or len(moment.events) == _LONGEST_MOMENT:
                yield moment
                moment = Moment([], last, time)
        moment.events.append(pair)
        last = time
    if moment:
        yield moment


def times_before(moment: Moment, learner: Learner) -> Iterator[float]:
    """The arrival times to advance to before a moment. Advance to each before taking the next."""
    clock, first = learner.clock, moment.events[0][1]
    since, until, now = moment.before, moment.time, known(clock)
    if since is None or until is None or math.isnan(now) or until <= since:
        return
    recorded = first.arrival is not None and first.arrival != first.time
    if not recorded:
        comes_back = moment.after is not None and moment.after < (now + until) / 2
        if comes_back or clock.apart or not now < until <= now + WILD_SECONDS:
            return
        since, until = since - clock.offset, until - clock.offset
    told = None
    while told != (due := learner.next_due) and (time := max(due, since)) < until:
        yield time
        told, since = due, time + GRAIN_SECONDS
    if not recorded and until + clock.offset - clock.now > SLACK_SECONDS:
        yield until  # Or the clock would hold the gap in doubt.
