"""The stage that says how long until a key's next event, and until its end."""

from streamphi.core.rows.batch import Rows
from streamphi.core.rows.layout import CLOSE
from streamphi.core.stage import Setup, Stage
from streamphi.core.values import Stored
from streamphi.core.waits import shaping
from streamphi.core.waits.curve import Curve
from streamphi.core.waits.quantiles import LEVELS
from streamphi.core.waits.state import END, NEXT
from streamphi.core.waits.survival import Survival, survival


class Saved(Stored):
    curves: dict[str, bytes] = {}


class KeyWaits(Stage[tuple[()]]):
    """`curves` has those in use, "next" and "end". One that is no longer wanted is only kept."""

    section = "waits"
    waits_for_time = predicts = True

    def __init__(self, setup: Setup) -> None:
        settings, self._idle = setup.settings, self.stored_values(setup.snapshot, Saved).curves
        self.active = settings.time != "none" and settings.mode == "predict"
        self.curves: dict[str, Curve] = {}
        for name, awaits, wanted in (("next", NEXT, True), ("end", END, settings.keys_end)):
            body = self._idle.pop(name, None)
            if self.active and wanted:
                arrays = shaping.loaded(body) if body else shaping.new(awaits, True, (), False)
                self.curves[name] = Curve(arrays)
            elif body:
                curve = Curve(shaping.loaded(body))
                curve.end_all(CLOSE, setup.model.frozen)
                self._idle[name] = shaping.saved(shaping.compacted(curve.tables))
        self.parts = list(self.curves.values())

    def values(self) -> Saved:
        return Saved(self._idle | {n: shaping.saved(c.tables) for n, c in self.curves.items()})

    def take(self, rows: Rows) -> None:
        for name, curve in self.curves.items():
            for prediction, waits in zip(rows.predictions or (), curve.take(rows), strict=False):
                if name == "next":
                    prediction.next_in = waits
                else:  # Only a key has an end.
                    prediction.end_in = [None] * len(LEVELS) if prediction.key is None else waits

    def survival(self, slot: int) -> Survival | None:
        """The survival function of the wait for a key's next event."""
        return survival(self.curves["next"], slot) if self.active else None
