"""Takes many events through a timeline at once, with the very result of taking them one by one.

The model learns them all in one kernel call, and then each observer hears of them all.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from streamphi.core.engine.compiling import Array
from streamphi.core.engine.feeding import FEED
from streamphi.core.engine.stepping import (
    ACTIVE_BITS,
    BASELINE_BITS,
    SURPRISE,
)
from streamphi.core.model import Fed
from streamphi.core.observers.observer import Step
from streamphi.core.timeline.telling import in_order
from streamphi.core.timeline.timeline import Latest, Timeline
from streamphi.core.values import Event, Outcome

_LONGEST_RUN = 4096  # Its arrays stay in the processor's cache, however many symbols there are.


def learn_batch(timeline: Timeline, events: Sequence[Event], outcome: Outcome) -> int:
    """Learn the first events, of which the model has `batch_room` for all, and say how many.

    They go through the model and the observers together, up to the first that asks for more
    than time running on and keys with room. That one goes alone.
    """
    clock, keys, by_event = timeline.clock, timeline.keys, timeline.by_event
    feed, room = list[Fed](), timeline.settings.max_keys
    until, keyed_until = (
        timeline.observers.overdue_keys.due,
        timeline.observers.overdue_keys.keyed_until,
    )
    for event in events:
        if event.side or timeline.held or clock.apart is not None:
            _learn_fed(timeline, events, feed, outcome)
            timeline.learn(event, outcome)
            return len(feed) + 1
        timing, key = clock.read(event, by_event, keys), event.key
        in_time = timing is None or timing.now < (until if key is None else keyed_until)
        plain = in_time and clock.runs_on(timing, keys.safe_until)
        state = keys.unkeyed if key is None else plain and keys.touch(key, clock.listened)
        if opens := plain and not state and len(keys) < room:
            assert key is not None
            state = keys.open(key, clock.listened)
        if not (plain and state):
            _learn_fed(timeline, events, feed, outcome)
            timeline.learn_at(timing, event, outcome)
            return len(feed) + 1
        feed.append(fed := timeline.fed(event, state, timing, opens))
        if fed[2] and key is not None:
            keys.close(key)
    _learn_fed(timeline, events, feed, outcome)
    return len(feed)


def _learn_fed(
    timeline: Timeline, events: Sequence[Event], feed: list[Fed], outcome: Outcome
) -> None:
    if feed:
        events = events[: len(feed)]
        symbols, keys = [event.symbol for event in events], [event.key for event in events]
        rows = _learn_rows(timeline, symbols, keys, feed, events.__getitem__, outcome, True)
        note_bits(rows, outcome)


def learn_run(
    timeline: Timeline,
    symbols: Sequence[str],
    event_at: Callable[[int], Event],
    outcome: Outcome,
    *,
    judge: bool,
) -> Iterator[Array]:
    """Symbols that came together, for a `plain` model. Gives rows up to each switch."""
    first = event_at(0)
    timeline.settle_before(first, outcome.alerts)
    timing, first_alert = (
        timeline.clock.read(first, timeline.by_event, timeline.keys),
        len(outcome.alerts),
    )
    timeline.arrive(timing, first, outcome.alerts)
    in_order(outcome.alerts, first_alert)
    feed = [timeline.fed(first, timeline.keys.unkeyed, timing, False)]
    for start in range(0, len(symbols), _LONGEST_RUN):
        stop = min(start + _LONGEST_RUN, len(symbols))
        while start < stop:
            rest = symbols[start:stop]
            rows = _learn_rows(
                timeline, rest, None, feed, partial(_after, event_at, start), outcome, judge
            )
            start += len(rows)
            yield rows


def _learn_rows(
    timeline: Timeline,
    symbols: Sequence[str],
    keys: list[str | None] | None,
    feed: list[Fed],
    event_at: Callable[[int], Event],
    outcome: Outcome,
    judge: bool,
) -> Array:
    model, fed = timeline.model, np.array(feed, FEED)
    rows = model.learn_symbols(symbols, fed, judge, outcome)

    def step_at(at: int) -> Step:
        own = feed[min(at, len(feed) - 1)]
        return timeline.step_of(
            event_at(at), own, rows[at].tolist(), None if own[5] < 0 else own[3]
        )

    steps = timeline.teller.steps_of(
        fed, rows, model.seq, keys or [None] * len(rows), symbols[: len(rows)], model.frozen
    )
    timeline.latest = Latest(steps.keys[-1], steps.symbols[-1], float(rows[-1, SURPRISE]))
    timeline.teller.many(timeline.observers.active, steps, rows, step_at, outcome.alerts)
    timeline.recode()
    return rows


def _after(event_at: Callable[[int], Event], start: int, at: int) -> Event:
    return event_at(start + at)


def note_bits(rows: Array, outcome: Outcome) -> None:
    outcome.surprise_bits += rows[:, SURPRISE].tolist()
    outcome.active_bits += rows[:, ACTIVE_BITS].tolist()
    outcome.baseline_bits += rows[:, BASELINE_BITS].tolist()
