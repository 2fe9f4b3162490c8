"""Ranks the open keys by arrays that are kept anyway, and forecasts only those that it lists."""

import math

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.pipeline import Pipeline
from streamphi.core.ranked import SURPRISE, OpenKey, check_ranking


def rank(pipeline: Pipeline, by: str, limit: int | None, arrival: float | None) -> list[OpenKey]:
    """The worst first, and of equals the longest idle. Unknown scores come last."""
    targets = [target.name for target in pipeline.settings.targets]
    check_ranking(by, targets)
    if limit is not None and limit < 1:
        raise ValueError("limit should be at least 1")
    keys = pipeline.keys.open_keys()
    names, slots = list(keys), np.array(list(keys.values()), np.int64)
    overdue = _at(pipeline.overdue_keys.scores(_time(pipeline, arrival)), slots)
    if by in targets:
        scores = _at(pipeline.targets_of(by).probabilities(by), slots)
    else:
        scores = pipeline.histories.excess_surprise(slots) if by == SURPRISE else overdue

    # The arrays of the stages that wait for time may be one event behind for the latest key.
    if names and pipeline.is_doubted(keys[names[-1]]):
        overdue[-1] *= 0
        if by in targets:
            scores[-1] = (pipeline.predict(names[-1]).targets or {})[by]

    worst = np.argsort(-scores, kind="stable")[:limit].tolist()  # NaN sorts last.
    listed = [describe(pipeline, names[at], scores[at], overdue[at]) for at in worst]
    if by in targets:
        # The model has learnt since the array was written, and a score should be its forecast's.
        for each in listed:
            each.score = (each.prediction.targets or {})[by]
        listed.sort(key=lambda each: math.inf if each.score is None else -each.score)
    return listed


def _time(pipeline: Pipeline, arrival: float | None) -> float:
    """The time on the rows' axis at `arrival`. None passes while nobody is listening."""
    clock = pipeline.clock
    now = (
        clock.now
        if arrival is None or clock.interrupted
        else max(clock.now, arrival + clock.offset)
    )
    return float(now - clock.origin)


def _at(by_slot: Array, slots: Array) -> Array:
    """NaN for a slot past the end."""
    return np.append(by_slot, math.nan)[np.minimum(slots, len(by_slot))]


def describe(pipeline: Pipeline, key: str, score: float, overdue: float) -> OpenKey:
    history = pipeline.histories.of(pipeline.keys.slot(key))
    prediction = pipeline.predict(key)
    prediction.ahead = None
    if history.codes and pipeline.settings.mode == "predict":
        symbols = list(map(pipeline.model.name, history.codes))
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
