"""Takes many events through a timeline at once, with the very result of taking them one by one.

The model learns them all in one kernel call, and then each observer hears of them all.
"""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.model import BLANK, Fed, Model
from streamphi.core.observers.observer import Step
from streamphi.core.symbols.engine.feeding import FEED
from streamphi.core.symbols.engine.stepping import (
    ACTIVE_BITS,
    BASELINE_BITS,
    SURPRISE,
)
from streamphi.core.timeline.predicting import note_prediction
from streamphi.core.timeline.telling import in_order
from streamphi.core.timeline.timeline import Latest, Timeline
from streamphi.core.values import BareEvents, Events, Outcome, Prediction

_LONGEST_RUN = 4096  # Its arrays stay in the processor's cache, however many symbols there are.


def learn_batch(timeline: Timeline, events: Events, outcome: Outcome) -> int:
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
            note_prediction(timeline, outcome)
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
            note_prediction(timeline, outcome)
            return len(feed) + 1
        feed.append(fed := timeline.fed(event, state, timing, opens))
        if fed[2] and key is not None:
            keys.close(key)
    _learn_fed(timeline, events, feed, outcome)
    return len(feed)


def _learn_fed(timeline: Timeline, events: Events, feed: list[Fed], outcome: Outcome) -> None:
    if feed:
        events = events[: len(feed)]
        symbols, keys = [event.symbol for event in events], [event.key for event in events]
        rows = _learn_rows(timeline, symbols, keys, feed, events, outcome, True)
        note_bits(rows, outcome)


def run_of(events: Events) -> list[str] | None:
    """Their symbols, if they came together and have no key, side value or time."""
    if isinstance(events, BareEvents):
        return events.symbols
    bare = None, None, None, events[0].arrival
    together = all(map(bare.__eq__, map(attrgetter("key", "side", "time", "arrival"), events)))
    return [event.symbol for event in events] if together else None


def learn_run(
    timeline: Timeline, events: Events, symbols: list[str], outcome: Outcome, *, judge: bool
) -> Iterator[Array]:
    """A run of events and their symbols, for a `plain` model. Gives rows up to each switch."""
    first = events[0]
    timeline.settle_before(first, outcome.alerts)
    timing, first_alert = (
        timeline.clock.read(first, timeline.by_event, timeline.keys),
        len(outcome.alerts),
    )
    timeline.arrive(timing, first, outcome.alerts)
    in_order(outcome.alerts, first_alert)
    feed = [timeline.fed(first, timeline.keys.unkeyed, timing, False)]
    done = 0
    while done < len(symbols):
        rest = slice(done, done + _LONGEST_RUN)
        rows = _learn_rows(timeline, symbols[rest], None, feed, events[rest], outcome, judge)
        done += len(rows)
        yield rows


def _learn_rows(
    timeline: Timeline,
    symbols: Sequence[str],
    keys: list[str | None] | None,
    feed: list[Fed],
    events: Events,
    outcome: Outcome,
    judge: bool,
) -> Array:
    model, fed = timeline.model, np.array(feed, FEED)
    observers, waits = timeline.observers.active, timeline.observers.waits
    if outcome.predictions is None:
        rows = model.learn_symbols(symbols, fed, judge, outcome)
    else:
        rows, predictions = _predicting_each(model, symbols, keys or (), feed, outcome)

    def step_at(at: int) -> Step:
        own = feed[min(at, len(feed) - 1)]
        return timeline.step_of(events[at], own, rows[at].tolist(), None if own[5] < 0 else own[3])

    steps = timeline.teller.steps_of(
        fed, rows, model.seq, keys or [None] * len(rows), symbols[: len(rows)], model.frozen
    )
    timeline.latest = Latest(steps.keys[-1], steps.symbols[-1], float(rows[-1, SURPRISE]))
    if outcome.predictions is not None:
        if waits.active:
            waits.events_with_quantiles(steps, predictions)
            observers = [each for each in observers if each is not waits]
        outcome.predictions += predictions
    timeline.teller.many(observers, steps, rows, step_at, outcome.alerts)
    timeline.recode()
    return rows


def _predicting_each(
    model: Model,
    symbols: Sequence[str],
    keys: Sequence[str | None],
    feed: list[Fed],
    outcome: Outcome,
) -> tuple[Array, list[Prediction]]:
    """The model must take them one by one. The observers still hear of them all at once."""
    rows, predictions = [], []
    for symbol, key, fed in zip(symbols, keys, feed, strict=True):
        slot, opens, ends = fed[:3]
        if opens:
            model.clear_key(slot)
        rows.append(row := model.learn_symbol(symbol, fed, outcome))
        prediction = model.predict(BLANK if ends else slot, symbol, row[SURPRISE])
        predictions.append(prediction)
        if key is not None:
            prediction.key, prediction.key_known = key, not ends
    return np.array(rows), predictions


def note_bits(rows: Array, outcome: Outcome) -> None:
    outcome.surprise_bits += rows[:, SURPRISE].tolist()
    outcome.active_bits += rows[:, ACTIVE_BITS].tolist()
    outcome.baseline_bits += rows[:, BASELINE_BITS].tolist()
