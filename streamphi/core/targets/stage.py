"""The observers of a stream's targets: one for those in events, and one for those in time.

Targets that await the same thing share a curve, in which each `within` is a horizon. The curve's
trace of probabilities goes to each target's `Warnings`.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from streamphi.core.explanation import Factor
from streamphi.core.kit.calibration import calibration
from streamphi.core.kit.compiling import Array
from streamphi.core.model import Model
from streamphi.core.observers.observer import Closing, Now, loaded
from streamphi.core.observers.steps import Steps
from streamphi.core.options import Awaited, ModelSettings, Target
from streamphi.core.targets.trace_kernel import warning_rows
from streamphi.core.targets.warning_kernel import ROW
from streamphi.core.targets.warnings import Warnings
from streamphi.core.values import Alert, Snapshot, TargetScore, Waits
from streamphi.core.waits import shaping, state
from streamphi.core.waits.curve import Curve, steps_at
from streamphi.core.waits.factors import factors
from streamphi.core.waits.following import CLOSE, EVENTS, PASS, PROBABILITIES, RESUME
from streamphi.core.waits.quantiles import CHANCES, LEVELS, QUANTILES
from streamphi.core.waits.stage import CurveObserver, known

_NAME_BYTES = 60  # An item of a dict. The text is the timeline's.
_NO_CHAINS = np.zeros(0)


class SavedCurve(Struct):
    awaited: Awaited
    body: bytes
    warnings: list[tuple[str, float, bytes]]  # Each target's name and span, and what they saved.
    precious: bool  # Whether dropping it is a loss. The map's chain can do without.


class Saved(Struct):
    curves: list[SavedCurve] = []
    keys: dict[int, str] = {}


class _Keys(Sequence[str | None]):
    """The key of each row of a trace, worked out only for the few that are asked for."""

    def __init__(self, trace: Array, steps: Steps | None, earlier: dict[int, str]) -> None:
        self._trace, self._steps, self._earlier = trace, steps, earlier

    def __len__(self) -> int:
        return len(self._trace)

    def __getitem__(self, at: Any) -> Any:
        slot, _, _, number, flags = map(int, np.nan_to_num(self._trace[at, :PROBABILITIES]))
        if self._steps:
            heard = self._steps.rows["slot"][: number + (not flags & state.TICK)]
            if len(own := np.flatnonzero(heard == slot)):
                return self._steps.keys[own[-1]]
        return self._earlier.get(slot)


class Group:
    """The targets that share one curve."""

    def __init__(
        self, targets: list[Target], settings: ModelSettings, frozen: bool, old: SavedCurve | None
    ) -> None:
        first, spans = targets[0], sorted({each.span for each in targets})
        self.awaited, self._symbols = settings.awaited(first), set(first.symbols)
        names = [pattern.name for pattern in settings.patterns]
        self._pattern = None if first.pattern is None else names.index(first.pattern)
        self.chained = {spans.index(each.span): each for each in targets if each.follows_the_map}
        self.precious = not all(each.follows_the_map for each in targets)
        if old:
            self.curve = Curve(shaping.loaded(old.body))
            self.curve.set_horizons(spans, bool(self.chained), frozen)
        else:
            self.curve = Curve.new(state.TARGET, first.timed, spans, bool(self.chained))
        self.curve.head["onset"] = self.awaited[2]
        self.curve.head["of_pattern"] = self._pattern is not None
        self.horizons = {each.name: spans.index(each.span) for each in targets}
        saved = list(old.warnings) if old else []
        self.warnings = [Warnings(each, settings, _claim(each, saved)) for each in targets]

    def marks(self, steps: Steps) -> Array:
        if self._pattern is not None:
            marks: Array = 2 * steps.progress[:, self._pattern] + (
                steps.matched >> self._pattern & 1
            )
            return marks
        return np.fromiter(map(self._symbols.__contains__, steps.symbols), np.int64)

    def saved(self) -> SavedCurve:
        warnings = [(each.target.name, each.target.span, each.saved()) for each in self.warnings]
        return SavedCurve(self.awaited, shaping.saved(self.curve.arrays), warnings, self.precious)

    def warn(self, trace: Array, steps: Array, keys: _Keys, alerts: list[Alert]) -> None:
        rows = np.empty(len(trace), ROW)
        for warnings in self.warnings:
            column = PROBABILITIES + self.horizons[warnings.target.name]
            warning_rows(trace, steps, column, rows)
            warnings.take(rows, keys, alerts)

    def score(self, warnings: Warnings, days: float) -> TargetScore:
        horizon = self.curve.arrays.horizons[self.horizons[warnings.target.name]].copy()
        table = horizon["calibration"]
        count = int(table[:, 0].sum())
        rate, (error, bins) = float(table[:, 2].sum()) / max(count, 1), calibration(table)
        return TargetScore(
            name=warnings.target.name,
            questions=count,
            base_rate=rate,
            log_loss_bits=float(horizon["bits"]) / max(count, 1),
            base_log_loss_bits=sum(p * math.log2(1 / p) for p in (rate, 1 - rate) if p),
            calibration_error=error,
            calibration=bins,
            **warnings.figures(days),
        )


def _claim(target: Target, saved: list[tuple[str, float, bytes]]) -> bytes | None:
    """Takes out of `saved` the warnings of the same question, even under another name."""
    alike = [each for each in saved if each[1] == target.span]
    for each in sorted(alike, key=lambda each: each[0] != target.name):
        saved.remove(each)
        return each[2]
    return None


class Targets(CurveObserver):
    """Those that are `timed`, or the others. A timed one is also asked during each silence."""

    def __init__(
        self, timed: bool, settings: ModelSettings, model: Model, snapshot: Snapshot | None
    ) -> None:
        self.section = "observer.timed_targets" if timed else "observer.counted_targets"
        saved, shared = loaded(snapshot, self.section, Saved), dict[Awaited, list[Target]]()
        old = {each.awaited: each for each in saved.curves}
        for target in settings.targets:
            if target.timed == timed:
                shared.setdefault(settings.awaited(target), []).append(target)
        self._groups = [
            Group(targets, settings, model.frozen, old.pop(awaited, None))
            for awaited, targets in shared.items()
        ]
        self._named = {name: group for group in self._groups for name in group.horizons}
        self.curves, self.model = [group.curve for group in self._groups], model
        self._keys = saved.keys if shared else {}
        self.active, self.waits_for_time = bool(shared), timed
        self.reads_the_model = any(group.chained for group in self._groups)
        self.losses = [
            f"what was learnt for the target {each.warnings[0][0]}"
            for each in old.values()
            if each.precious and shaping.loaded(each.body).counts.any()
        ]
        self.refreshed: set[str | None] = set()  # The open keys that were asked during a silence.
        self._note_due()

    def saved(self) -> Saved:
        return Saved([group.saved() for group in self._groups], dict(sorted(self._keys.items())))

    def _note_due(self) -> None:
        self.due = min([curve.due for curve in self.curves], default=math.inf)

    def _chains(self, group: Group, slot: int) -> Array:
        if not group.chained:
            return _NO_CHAINS
        chains = np.zeros(len(group.curve.spans))
        for horizon, target in group.chained.items():
            chains[horizon] = self.model.within(slot, target)
        return chains

    def events(self, steps: Steps, alerts: list[Alert]) -> None:
        rows, slots = steps.rows, steps.rows["slot"].tolist()
        for group in self._groups:
            marks, chains, done = group.marks(steps), self._chains(group, slots[0]), 0
            while done < len(rows):
                done, trace = group.curve.follow(
                    EVENTS, rows, marks, steps.sides, chains, steps.frozen, done
                )
                group.warn(trace, rows, _Keys(trace, steps, self._keys), alerts)
        keys = self._keys
        for slot, key, ends in zip(slots, steps.keys, rows["ends"].tolist(), strict=True):
            if ends:
                keys.pop(slot, None)
            elif key is not None:
                keys[slot] = key
        self._note_due()

    def _tell(self, group: Group, what: int, slots: Array | Sequence[int], now: Now) -> None:
        """Take steps that are no events."""
        steps, done = steps_at(slots, math.nan if now.time is None else now.time), 0
        steps["seq"] = now.seq + (what == PASS)
        while done < len(steps):
            done, trace = group.curve.follow(what, steps, frozen=now.frozen, start=done)
            group.warn(trace, steps, _Keys(trace, None, self._keys), now.alerts)
            if what != CLOSE:
                self.refreshed.update(map(self._keys.get, trace[:, 0].astype(int).tolist()))
        self._note_due()

    def time_passed(self, time: float, now: Now) -> None:
        for group in self._groups:
            if group.curve.due <= time:
                self._tell(group, PASS, [0], now.at(time))

    def key_closed(self, key: str | None, slot: int, why: Closing, now: Now) -> None:
        for group in self._groups:
            if group.curve.is_open(slot):
                self._tell(group, CLOSE, [slot], now)
        self._keys.pop(slot, None)
        self.refreshed.discard(key)

    def _all_warnings(self) -> list[Warnings]:
        return [each for group in self._groups for each in group.warnings]

    def stopped(self) -> None:
        super().stopped()
        for warnings in self._all_warnings():
            warnings.stopped()

    def resumed(self, time: float, now: Now) -> None:
        super().resumed(time, now)
        for group in self._groups if self.waits_for_time else ():
            self._tell(group, RESUME, group.curve.open_slots(), now)

    def set_week(self, time: float, minute: int) -> None:
        """Ticks work out their hour from the last time whose minute of the week was told."""
        for curve in self.curves:
            curve.head["week"] = minute - math.floor(time / 60)

    def clock_set(self, seconds: float) -> None:
        super().clock_set(seconds)
        for warnings in self._all_warnings():
            warnings.clock_set(seconds)
        self._note_due()

    def moved(self, curve: Curve, slot: int, seconds: float) -> None:
        for warnings in self._groups[self.curves.index(curve)].warnings:
            warnings.key_moved(slot, seconds)
        self._note_due()

    @property
    def wants_to_resume(self) -> bool:
        return any(curve.timed and curve.head["keys"] for curve in self.curves)

    def raised(self) -> Iterable[Alert]:
        return [alert for warnings in self._all_warnings() for alert in warnings.raised()]

    def sizes(self) -> tuple[int, int]:
        sizes = [super().sizes(), *(warnings.sizes() for warnings in self._all_warnings())]
        keyed, other = map(sum, zip(*sizes, strict=True))
        return keyed + _NAME_BYTES * len(self._keys), other

    # Reading

    def __contains__(self, name: str) -> bool:
        return name in self._named

    def read(
        self, slot: int, coming: Steps | None, chances: dict[str, Any], waits: dict[str, Waits]
    ) -> None:
        """Fill in a key's probabilities and waits. `coming` is its event, yet to be heard."""
        for group in self._groups if self.model.seq else ():
            step = (coming.rows, int(group.marks(coming)[0]), coming.sides) if coming else None
            depth = QUANTILES if self.waits_for_time else CHANCES
            found = known(group.curve.read(slot, depth, self._chains(group, slot), step))
            for name, horizon in group.horizons.items():
                chances[name] = found[len(LEVELS) + horizon]
                if self.waits_for_time:
                    waits[name] = found[: len(LEVELS)]

    def probabilities(self, name: str) -> Array:
        """By slot, a target's latest probability. NaN, or past the end, is unknown or closed."""
        group = self._named[name]
        return group.curve.arrays.chances[:, group.horizons[name]]

    def highest(self, name: str) -> float | None:
        """Of the keys' latest probabilities. Safe while another thread learns."""
        return known([float(np.fmax.reduce(self.probabilities(name)))])[0]

    def factors(self, name: str, slot: int) -> list[Factor]:
        """Each input's share of a target's log odds for a key."""
        group = self._named[name]
        chains = self._chains(group, slot)
        return factors(group.curve, slot, group.horizons[name], chains, self.model)

    def warnings(self, name: str) -> Warnings:
        return next(each for each in self._named[name].warnings if each.target.name == name)

    def score(self, name: str, days: float) -> TargetScore:
        return self._named[name].score(self.warnings(name), days)
