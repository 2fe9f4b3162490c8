"""Tells observers of events, one or many, each in the form that it takes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.observers.observer import Now, Observer, Step
from streamphi.core.observers.steps import STEP, Steps
from streamphi.core.symbols.engine.stepping import CODE, STATE, SURPRISE, UNUSUAL
from streamphi.core.symbols.engine.writing import writer
from streamphi.core.values import Alert


def in_order(alerts: list[Alert], start: int) -> None:
    """Sort the alerts from `start` on, so that their order doesn't show how events were batched."""
    if len(alerts) > start + 1:
        alerts[start:] = sorted(alerts[start:], key=_place)


def _place(alert: Alert) -> tuple[int, float]:
    return alert.seq, -math.inf if alert.time is None else alert.time


class Teller:
    """`patterns` is how many the settings have."""

    def __init__(self, patterns: int) -> None:
        self._patterns = patterns
        self._one = self._steps(np.zeros(1, STEP), [None], [""], False)  # Filled anew each time.
        self._write_one = writer(self._one.rows)

    def _steps(
        self, rows: Array, keys: list[str | None], symbols: Sequence[str], frozen: bool
    ) -> Steps:
        count = len(rows)
        matched, progress = np.zeros(count, np.int64), np.zeros((count, self._patterns), np.int64)
        return Steps(
            rows, np.zeros((count, 0), np.uint16), keys, symbols, frozen, matched, progress
        )

    def one(self, observers: list[Observer], step: Step, now: Now) -> None:
        steps = None
        for observer in observers:
            if observer.takes_arrays:
                observer.events(steps := steps or self.as_array(step, now), now.alerts)
            else:
                observer.event(step, now)
        for observer in observers if step.ends else ():
            if not observer.takes_arrays:
                observer.key_closed(step.key, step.slot, "ended", now.at(step.time))

    def as_array(self, step: Step, now: Now) -> Steps:
        steps = self._one
        self._write_one(
            now.seq,
            math.nan if step.time is None else step.time,
            math.nan if now.time is None else now.time,
            step.surprise_bits,
            step.slot,
            step.code,
            step.state,
            step.minute,
            step.ends,
        )
        steps.keys[0], steps.symbols, steps.frozen = step.key, (step.symbol,), now.frozen
        if step.sides or steps.sides.size:
            steps.sides = np.array([step.sides], np.uint16)
        if self._patterns:
            steps.matched[0] = np.uint64(step.matched).astype(np.int64)
            steps.progress[0] = step.progress or 0
        return steps

    def many(
        self,
        observers: list[Observer],
        steps: Steps,
        results: Array,
        step_at: Callable[[int], Step],
        alerts: list[Alert],
    ) -> None:
        """Those that take no arrays hear of the rows that they ask for, and of the time between."""
        start, unusual = len(alerts), np.flatnonzero(results[:, UNUSUAL]).tolist()
        for observer in observers:
            if observer.takes_arrays:
                observer.events(steps, alerts)
                continue
            for at in observer.rows_wanted(len(results), unusual):
                step, seq = step_at(at), int(steps.rows["seq"][at])
                if step.time is not None and observer.due <= step.time:
                    observer.time_passed(step.time, Now(seq - 1, step.time, steps.frozen, alerts))
                self.one([observer], step, Now(seq, step.time, steps.frozen, alerts))
        in_order(alerts, start)

    def steps_of(
        self,
        feed: Array,
        results: Array,
        last_seq: int,
        keys: list[str | None],
        symbols: Sequence[str],
        frozen: bool,
    ) -> Steps:
        """From what the model was fed, in a row for each event or one for all, and what it gave."""
        rows = np.empty(len(results), STEP)
        rows["seq"] = np.arange(last_seq - len(rows), last_seq) + 1
        rows["time"] = rows["now"] = feed["time"]
        rows["slot"], rows["minute"], rows["ends"] = feed["slot"], feed["minute"], feed["ends"]
        rows["surprise_bits"], rows["symbol"] = results[:, SURPRISE], results[:, CODE]
        rows["state"] = results[:, STATE]
        return self._steps(rows, keys, symbols, frozen)
