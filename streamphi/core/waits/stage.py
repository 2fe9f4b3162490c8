"""The stage that says how long until a key's next event, and until its end."""

import numpy as np

from streamphi.core.rows.batch import Rows
from streamphi.core.rows.excused import Excused
from streamphi.core.rows.layout import CLOSE
from streamphi.core.stage import Setup, Stage
from streamphi.core.values import Stored
from streamphi.core.waits import shaping
from streamphi.core.waits.curve import Curve
from streamphi.core.waits.quantiles import LEVELS, WHOLE
from streamphi.core.waits.state import BASE, END, NEXT
from streamphi.core.waits.survival import Survival, survival


class Saved(Stored):
    curves: dict[str, bytes] = {}


class KeyWaits(Stage[tuple[()]]):
    """`curves` has those in use, "next" and "end". One that is no longer wanted is only kept."""

    section = "waits"
    waits_for_time = predicts = True

    def __init__(self, setup: Setup) -> None:
        settings, self._idle = setup.settings, self.stored_values(setup.snapshot, Saved).curves
        self.tells = settings.time != "none" and settings.mode == "predict"
        deadlines = any(target.late_after for target in settings.targets)
        wanted = {
            "next": self.tells or deadlines,
            "end": deadlines or (self.tells and settings.keys_end),
        }
        self.curves: dict[str, Curve] = {}
        for name, awaits in (("next", NEXT), ("end", END)):
            body = self._idle.pop(name, None)
            if wanted[name]:
                arrays = shaping.loaded(body) if body else shaping.new(awaits, True, (), False)
                self.curves[name] = Curve(
                    arrays, Excused(setup.excused) if awaits == NEXT else None
                )
            elif body:
                curve = Curve(shaping.loaded(body))
                curve.end_all(CLOSE, setup.model.frozen)
                self._idle[name] = shaping.saved(shaping.compacted(curve.tables))
        self.parts, self.active = list(self.curves.values()), bool(self.curves)
        if deadlines:
            self.curves["end"].depth = WHOLE

    def values(self) -> Saved:
        return Saved(self._idle | {n: shaping.saved(c.tables) for n, c in self.curves.items()})

    def take(self, rows: Rows) -> None:
        for name, curve in self.curves.items():
            for prediction, waits in zip(rows.predictions or (), curve.take(rows), strict=False):
                if name == "next" and self.tells:
                    prediction.next_in = waits
                elif self.tells:  # Only a key has an end.
                    prediction.end_in = [None] * len(LEVELS) if prediction.key is None else waits

    def median_to_end(self) -> float | None:
        """The wait within which half of all events' keys had ended, once so many have."""
        if (curve := self.curves.get("end")) is None:
            return None
        reached, ended = curve.tables.counts[BASE, :, :-1]
        short = np.flatnonzero(np.cumprod(1 - ended / np.maximum(reached, 1e-9)) <= 0.5)
        return float(curve.tables.edges[short[0]]) if len(short) else None

    def survival(self, slot: int) -> Survival | None:
        """The survival function of the wait for a key's next event."""
        return survival(self.curves["next"], slot) if self.active else None
