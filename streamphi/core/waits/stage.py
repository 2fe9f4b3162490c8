"""How long until a key's next event, and until its end. Also what all observers of curves share."""

import math

import numpy as np
from msgspec import Struct

from streamphi.core.kit.compiling import Array
from streamphi.core.model import BLANK, NO_KEY, Model, Recodings
from streamphi.core.observers.observer import Closing, Now, Observer, loaded
from streamphi.core.observers.steps import Steps
from streamphi.core.options import ModelSettings
from streamphi.core.values import Alert, Prediction, Snapshot, Waits
from streamphi.core.waits import shaping
from streamphi.core.waits.curve import Curve, steps_at
from streamphi.core.waits.following import CLOSE, EVENTS
from streamphi.core.waits.quantiles import LEVELS, QUANTILES
from streamphi.core.waits.state import END, NEXT
from streamphi.core.waits.survival import Survival, survival


def known(numbers: list[float]) -> Waits:
    return [None if math.isnan(number) else number for number in numbers]


class CurveObserver(Observer):
    takes_arrays = True
    curves: list[Curve]
    model: Model

    def moved(self, curve: Curve, slot: int, seconds: float) -> None:
        """One key's times have moved in a curve."""

    def _move(self, curve: Curve, slots: Array, time: float) -> None:
        seconds = np.nan_to_num(time - curve.arrays.slots["time"][slots])
        curve.shift(slots, seconds)
        for slot, each in zip(slots.tolist(), seconds.tolist(), strict=True):
            self.moved(curve, slot, each)

    def stopped(self) -> None:
        for curve in self.curves:
            if curve.timed:
                curve.cut(self.model.frozen)

    def resumed(self, time: float, now: Now) -> None:
        """What came meanwhile counts as just now."""
        for curve in self.curves:
            keys, curve.head["now"] = curve.arrays.slots, time
            adrift = (keys["events"] > 0) & ((keys["untimed"] > 0) | (keys["time"] > time))
            if curve.timed and adrift.any():
                self._move(curve, np.flatnonzero(adrift), time)

    def clock_set(self, seconds: float) -> None:
        for curve in self.curves:
            curve.head["now"] += seconds
            slots = curve.open_slots()
            curve.shift(slots, np.full(len(slots), seconds))

    def key_moved(self, slot: int, time: float) -> None:
        for curve in self.curves:
            if curve.is_open(slot):
                self._move(curve, np.array([slot]), time)

    def recoded(self, recodings: Recodings) -> None:
        for curve in self.curves:
            curve.recode(recodings)

    def shrink(self) -> None:
        for curve in self.curves:
            curve.shrink()

    def compact(self) -> None:
        for curve in self.curves:
            curve.compact()

    def sizes(self) -> tuple[int, int]:
        sizes = [curve.sizes() for curve in self.curves]
        return sum(keyed for keyed, _ in sizes), sum(other for _, other in sizes)


class Saved(Struct):
    curves: dict[str, bytes] = {}


class KeyWaits(CurveObserver):
    """A curve that the settings no longer ask for is only kept."""

    section = "observer.waits"
    waits_for_time = True

    def __init__(self, settings: ModelSettings, model: Model, snapshot: Snapshot | None) -> None:
        self.model, self._idle = model, loaded(snapshot, self.section, Saved).curves
        self.active = settings.time != "none" and settings.mode == "predict"
        self._named: dict[str, Curve] = {}
        for name, awaits, wanted in (("next", NEXT, True), ("end", END, settings.end_symbols)):
            body = self._idle.pop(name, None)
            if self.active and wanted:
                self._named[name] = Curve(shaping.loaded(body)) if body else Curve.new(awaits)
            elif body:
                curve = Curve(shaping.loaded(body))
                closing = steps_at(curve.open_slots(), curve.head["now"])
                curve.follow(CLOSE, closing, frozen=model.frozen)
                self._idle[name] = shaping.saved(curve.arrays)
        self.curves, self.next_curve = list(self._named.values()), self._named.get("next")

    def saved(self) -> Saved:
        return Saved(self._idle | {n: shaping.saved(c.arrays) for n, c in self._named.items()})

    def events(self, steps: Steps, alerts: list[Alert]) -> None:
        for curve in self.curves:
            curve.follow(EVENTS, steps.rows, sides=steps.sides, frozen=steps.frozen)

    def events_with_quantiles(self, steps: Steps, predictions: list[Prediction]) -> None:
        """As `events`, and each event's prediction gets the waits as they stood just after it."""
        slots = np.where(steps.rows["ends"], BLANK, steps.rows["slot"]).tolist()
        for name, curve in self._named.items():
            field = f"{name}_in"
            for at, (slot, prediction) in enumerate(zip(slots, predictions, strict=True)):
                curve.follow(
                    EVENTS, steps.rows[: at + 1], sides=steps.sides, frozen=steps.frozen, start=at
                )
                setattr(prediction, field, self.quantiles(name, slot, None))

    def key_closed(self, key: str | None, slot: int, why: Closing, now: Now) -> None:
        for curve in self.curves:
            if curve.is_open(slot):
                time = math.nan if now.time is None else now.time
                curve.follow(CLOSE, steps_at([slot], time), frozen=now.frozen)

    def quantiles(self, name: str, slot: int, coming: Steps | None) -> Waits | None:
        """Of the wait for the `next` event or the `end`, from the key's last event."""
        if (curve := self._named.get(name)) is None:
            return None
        if name == "end" and slot == NO_KEY:
            return [None] * len(LEVELS)
        step = (coming.rows, 1, coming.sides) if coming else None
        return known(curve.read(slot, QUANTILES, coming=step))

    def survival(self, slot: int) -> Survival | None:
        """Of the wait for a key's next event."""
        return survival(self._named["next"], slot) if self.active else None
