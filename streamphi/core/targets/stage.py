"""The stages of a stream's targets: one for those in events, and one for those in time.

Targets that await the same thing share a curve, in which each `within` is a horizon. The curve's
trace of probabilities goes to each target's `Warnings`.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from streamphi.core.explanation import Factor
from streamphi.core.kit.calibration import calibration
from streamphi.core.kit.compiling import Array
from streamphi.core.options import Awaited, Target
from streamphi.core.rows.batch import NO_MARKS, Rows, none_for_nan
from streamphi.core.rows.layout import CLOSE, EVENTS, PASS, PEEK, READ, RESUME, STOP
from streamphi.core.stage import Setup, Stage
from streamphi.core.targets.warnings import Warnings
from streamphi.core.values import Prediction, Stored, TargetScore, Waits
from streamphi.core.waits import shaping
from streamphi.core.waits.curve import NO_CHAINS, Curve
from streamphi.core.waits.factors import Wording, factors
from streamphi.core.waits.quantiles import LEVELS
from streamphi.core.waits.state import TARGET


class SavedCurve(Stored):
    awaited: Awaited
    body: bytes
    warnings: list[tuple[str, float, bytes]]  # Each target's name and span, and what they saved.
    precious: bool  # Whether dropping it is a loss. The map's chain can do without.


class Saved(Stored):
    curves: list[SavedCurve] = []


class Group(Curve):
    """The curve that some targets share, with their warnings.

    `refreshed` collects the open keys that were asked during a silence.
    """

    def __init__(
        self,
        targets: list[Target],
        setup: Setup,
        old: SavedCurve | None,
        refreshed: set[str | None],
    ) -> None:
        spans, self._refreshed = sorted({each.span for each in targets}), refreshed
        self.awaited = _, rule, onset, timed = setup.settings.awaited(targets[0])
        self.horizons = {each.name: spans.index(each.span) for each in targets}
        self._chained = [each.name for each in targets if each.follows_the_map]
        chained = bool(self._chained)
        arrays = shaping.loaded(old.body) if old else shaping.new(TARGET, timed, spans, chained)
        super().__init__(arrays)
        if spans != self.spans:
            self.end_all(STOP, setup.model.frozen)
            self.adopt(shaping.with_horizons(self.tables, spans, chained))
        self.head.onset, self.head.of_pattern = onset, bool(rule) + bool(targets[0].reading)
        unclaimed = list(old.warnings) if old else []
        self.warnings = {each.name: _warnings(each, setup, unclaimed) for each in targets}
        self.parts = list(self.warnings.values())

    def saved(self) -> SavedCurve:
        warnings = [(name, each.target.span, each.saved()) for name, each in self.warnings.items()]
        precious = len(self._chained) < len(self.warnings)
        return SavedCurve(self.awaited, shaping.saved(self.tables), warnings, precious)

    def chains(self, rows: Rows) -> Array:
        if not (self._chained and rows.chains):
            return NO_CHAINS
        chains = np.zeros((rows.count, len(self.spans)))
        for name in self._chained:
            chains[:, self.horizons[name]] = rows.chains[name]
        return chains

    def hear_trace(self, rows: Rows, trace: Array) -> None:
        for name, warnings in self.warnings.items():
            warnings.take(trace[self.horizons[name]], rows.key_in)
        if rows.kind in (PASS, RESUME):
            self._refreshed.update(rows.names[slot] for slot in trace[0]["slot"].tolist())

    def move(self, slots: Array, time: float) -> Array:
        seconds = super().move(slots, time)
        for warnings in self.warnings.values():
            warnings.move(slots, seconds)
        return seconds

    def score(self, name: str, days: float) -> TargetScore:
        horizon = self.tables.horizons[self.horizons[name]].copy()
        waiting = self.head.pending if horizon["span"] == math.inf else 0
        return target_score(
            self.warnings[name], horizon["calibration"], horizon["bits"], waiting, days
        )


def target_score(
    warnings: Warnings, table: Array, bits: float, waiting: int, days: float
) -> TargetScore:
    """`table` is the calibration of the settled forecasts, which cost so many `bits`."""
    count = int(table[:, 0].sum())
    rate, (error, bins) = float(table[:, 2].sum()) / max(count, 1), calibration(table)
    return TargetScore(
        name=warnings.target.name,
        questions=count,
        open_questions=waiting,
        base_rate=rate,
        log_loss_bits=float(bits) / max(count, 1),
        base_log_loss_bits=sum(p * math.log2(1 / p) for p in (rate, 1 - rate) if p),
        calibration_error=error,
        calibration=bins,
        **warnings.figures(days),
    )


def _warnings(target: Target, setup: Setup, unclaimed: list[tuple[str, float, bytes]]) -> Warnings:
    """Takes out of `unclaimed` the warnings of the same question, even under another name."""
    alike = [each for each in unclaimed if each[1] == target.span]
    for each in sorted(alike, key=lambda each: each[0] != target.name):
        unclaimed.remove(each)
        return Warnings(target, setup.settings, setup.book, each[2], each[0] != target.name)
    return Warnings(target, setup.settings, setup.book)


class TargetStage(Stage[tuple[()]], ABC):
    """What can be read of the targets of a stage, each by its name."""

    @abstractmethod
    def __contains__(self, name: str) -> bool: ...

    @abstractmethod
    def probabilities(self, name: str) -> Array:
        """By slot, a target's latest probability. NaN is unknown or closed."""

    def highest(self, name: str) -> float | None:
        """The highest of the keys' latest probabilities. Safe while another thread learns."""
        return none_for_nan([float(np.fmax.reduce(self.probabilities(name)))])[0]

    @abstractmethod
    def factors(self, name: str, read: Rows, wording: Wording) -> list[Factor]:
        """Each input's share of a target's log odds, for the key of a READ row."""

    @abstractmethod
    def warnings(self, name: str) -> Warnings: ...

    @abstractmethod
    def score(self, name: str, days: float) -> TargetScore: ...


class Targets(TargetStage):
    """The targets that are `timed`, or the others. A timed one is also asked in each silence."""

    predicts = True

    def __init__(self, setup: Setup, timed: bool) -> None:
        self.section = "timed_targets" if timed else "counted_targets"
        settings, shared = setup.settings, dict[Awaited, list[Target]]()
        old = {each.awaited: each for each in self.stored_values(setup.snapshot, Saved).curves}
        for target in settings.targets:
            if target.timed == timed and not target.late_after:
                shared.setdefault(settings.awaited(target), []).append(target)
        self.refreshed: set[str | None] = set()
        self._groups = self.parts = [
            Group(targets, setup, old.pop(awaited, None), self.refreshed)
            for awaited, targets in shared.items()
        ]
        self._named = {name: group for group in self._groups for name in group.horizons}
        self._all = dict.fromkeys(target.name for target in settings.targets)
        self._model, self._keys = setup.model, setup.keys
        self.active, self.waits_for_time = bool(shared), timed
        self.groups = [("target", name) for name in self._named if self.warnings(name).goes_on]
        self.losses = [
            f"what was learnt for the target {each.warnings[0][0]}"
            for each in old.values()
            if each.precious and shaping.loaded(each.body).counts.any()
        ]
        self.due = min([group.due for group in self._groups], default=math.inf)

    def values(self) -> Saved:
        return Saved([group.saved() for group in self._groups])

    def take(self, rows: Rows) -> None:
        kind, due = rows.kind, math.inf
        for prediction in rows.predictions or ():
            prediction.targets = prediction.targets or self._all.copy()
            if self.waits_for_time:
                prediction.targets_in = {name: [None] * len(LEVELS) for name in self._named}
        resting = self.waits_for_time and kind == READ and self._keys.rests(rows.first.slot)
        if resting or not (self._model.seq or kind != READ):
            return
        for group in self._groups:
            marks = rows.marks_of(group.awaited) if kind in (EVENTS, PEEK) else NO_MARKS
            readings = group.take(rows, marks, group.chains(rows))
            for prediction, reading in zip(rows.predictions or (), readings, strict=False):
                _fill(prediction, group, reading)
            for warnings in group.warnings.values() if kind == STOP else ():
                warnings.stop()
            due = min(due, group.due)
        self.due = due
        if kind == CLOSE:
            self.refreshed.discard(rows.keys[0])

    @property
    def wants_to_resume(self) -> bool:
        return any(group.timed and group.head.keys for group in self._groups)

    # Reading

    def __contains__(self, name: str) -> bool:
        return name in self._named

    def probabilities(self, name: str) -> Array:
        group = self._named[name]
        return group.tables.chances[:, group.horizons[name]]

    def factors(self, name: str, read: Rows, wording: Wording) -> list[Factor]:
        group = self._named[name]
        return factors(group, read.first.slot, group.horizons[name], group.chains(read), wording)

    def warnings(self, name: str) -> Warnings:
        return self._named[name].warnings[name]

    def score(self, name: str, days: float) -> TargetScore:
        return self._named[name].score(name, days)


def _fill(prediction: Prediction, group: Group, reading: Waits) -> None:
    assert prediction.targets is not None
    for name, horizon in group.horizons.items():
        prediction.targets[name] = reading[len(LEVELS) + horizon]
        if group.timed and prediction.targets_in is not None:
            prediction.targets_in[name] = reading[: len(LEVELS)]
