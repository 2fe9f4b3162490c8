"""Ranks the open keys by arrays that are kept anyway, and forecasts only those that it lists."""

import math

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.ranked import OVERDUE, SURPRISE, OpenKey, check_ranking
from streamphi.core.timeline.predicting import predict
from streamphi.core.timeline.timeline import Timeline


def rank(timeline: Timeline, by: str, limit: int | None, arrival: float | None) -> list[OpenKey]:
    """The worst first, and of equals the longest idle. Unknown scores come last."""
    targets = [target.name for target in timeline.settings.targets]
    check_ranking(by, targets)
    if limit is not None and limit < 1:
        raise ValueError("limit should be at least 1")
    states = {**timeline.keys.resting, **timeline.keys.watched}
    names, slots = list(states), np.array([state.slot for state in states.values()], np.int64)
    overdue = _at(timeline.observers.overdue_keys.scores(_time(timeline, arrival)), slots)
    if by in targets:
        scores = _at(timeline.observers.of_target(by).probabilities(by), slots)
    else:
        surprise = timeline.observers.key_histories.excess_surprise(slots)
        scores = {SURPRISE: surprise, OVERDUE: overdue}[by]

    # The arrays of those that wait for time are one event behind for this key.
    if timeline.held and (step := timeline.held.step) and step.key in states:
        at = names.index(step.key)
        overdue[at] *= 0
        if by in targets:
            scores[at] = (predict(timeline, step.key, 0).targets or {})[by]

    worst = np.argsort(-scores, kind="stable")[:limit].tolist()  # NaN sorts last.
    listed = [_describe(timeline, names[at], scores[at], overdue[at]) for at in worst]
    if by in targets:
        # The model has learnt since the array was written, and a score should be its forecast's.
        for each in listed:
            each.score = (each.prediction.targets or {})[by]
        listed.sort(key=lambda each: math.inf if each.score is None else -each.score)
    return listed


def _time(timeline: Timeline, arrival: float | None) -> float:
    """The stream's time at `arrival`. None passes while nobody is listening."""
    clock = timeline.clock
    if clock.now is None:
        return math.nan
    if arrival is None or clock.interrupted:
        return clock.now
    return max(clock.now, arrival + clock.offset)


def _at(by_slot: Array, slots: Array) -> Array:
    """NaN for a slot past the end."""
    return np.append(by_slot, math.nan)[np.minimum(slots, len(by_slot))]


def _describe(timeline: Timeline, key: str, score: float, overdue: float) -> OpenKey:
    history = timeline.observers.key_histories.of(timeline.keys.slot(key))
    prediction = predict(timeline, key, 0)
    if history.codes and timeline.settings.mode == "predict":
        symbols = list(map(timeline.model.scored_name, history.codes))
    else:  # In control mode the bins move, so an old code names nothing.
        symbols = [] if prediction.symbol is None else [prediction.symbol]
    return OpenKey(
        key=key,
        score=None if math.isnan(score) else float(score),
        symbols=symbols,
        events=history.events,
        first_time=history.first_time,
        last_time=history.last_time,
        surprise_bits=history.surprise_bits,
        overdue=None if math.isnan(overdue) else float(overdue),
        prediction=prediction,
    )
