"""The alert for a stream that has been silent for too long. `silence_kernel` says how long."""

import math
from typing import Literal

import numpy as np
from msgspec import Struct

from streamphi.core.absence.silence_kernel import CELL, CELLS, EDGES, HEAD, STEPS, WEEK, follow
from streamphi.core.kit.compiling import direct
from streamphi.core.kit.packing import require
from streamphi.core.model import Recodings
from streamphi.core.observers.observer import Now, Observer, loaded
from streamphi.core.observers.steps import STEP, Steps
from streamphi.core.options import ModelSettings, seconds
from streamphi.core.values import Alert, Snapshot

LEAST_GAPS = 20  # The longest of fewer says too little, whatever `warm_up` is.
_NO_ROWS = np.zeros(0, STEP)


class Saved(Struct):
    """The fields are those of HEAD. `gaps` has counts by length that are yet to be in `cells`."""

    cells: bytes = b""
    gaps: list[tuple[float, float]] = []
    seconds: float = 0.0
    owed: float = 0.0
    alerted: tuple[float, float] = (0.0, 0.0)
    since: float | None = None
    minute: float = -1.0
    symbol: int = 0
    whole: bool = False
    standing: Alert | None = None
    stopped_at: float | None = None  # What `since` was when listening stopped.


class Silence(Observer):
    section = "observer.silence"
    waits_for_time, takes_arrays, needs_every_event = True, True, False

    def __init__(self, settings: ModelSettings, snapshot: Snapshot | None) -> None:
        self.active = "silence" in settings.alerts
        saved = loaded(snapshot, self.section, Saved)
        self._standing = saved.standing if self.active else None
        self._stopped_at = saved.stopped_at
        self._cells = np.frombuffer(saved.cells, CELL).copy()  # Empty until a time is known.
        require(len(self._cells) in (0, CELLS) and np.all(self._cells.view("<f8") >= 0), "gaps")
        require(-1 <= saved.minute <= WEEK / 60 and saved.symbol >= 0, "gaps")
        self._heads = np.zeros(1, HEAD)
        self._heads[0] = (
            *(seconds(settings.false_alarm_interval), max(settings.warm_up, LEAST_GAPS)),
            *(
                saved.seconds,
                saved.owed,
                *saved.alerted,
                math.nan if saved.since is None else saved.since,
            ),
            *(saved.minute, saved.symbol, saved.whole, self._standing is not None, 0, 0, 0),
        )
        if saved.gaps or saved.since is not None:
            self._make_cells()
        for gap, count in saved.gaps:
            step = min(int(np.searchsorted(EDGES[1:], gap)), STEPS - 1)
            self._cells["trials"][: step + 1] += count
            self._cells["ended"][step] += count
            self._heads["seconds"] += count * gap
        if not self.active:
            self.stopped()
        self._renew()

    def saved(self) -> Saved:
        _, _, total, owed, last, before, since, minute, symbol, whole, *_ = self._heads.item()
        return Saved(
            cells=self._cells.tobytes(),
            seconds=total,
            owed=owed,
            alerted=(last, before),
            since=None if math.isnan(since) else since,
            minute=minute,
            symbol=symbol,
            whole=bool(whole),
            standing=self._standing,
            stopped_at=self._stopped_at,
        )

    def _make_cells(self) -> None:
        if not len(self._cells):
            self._cells = np.zeros(CELLS, CELL)
        self._follow = direct(follow, self._heads, self._cells, _NO_ROWS, 0, False)

    def _renew(self) -> None:
        if len(self._cells):
            self._make_cells()
            self.due = self._follow(self._heads, self._cells, _NO_ROWS, 0, False)

    def events(self, steps: Steps, alerts: list[Alert]) -> None:
        rows, start = steps.rows, 0
        if not len(self._cells):
            return
        while math.isnan(due := self._follow(self._heads, self._cells, rows, start, steps.frozen)):
            *_, at, fell_due, began = self._heads.item()
            start, seq, time = at + 1, int(rows["seq"][at]), float(rows["now"][at])
            if self._standing is None:
                alerts.append(_alert("raised", seq - 1, fell_due, began))
            self._standing = None
            alerts.append(_alert("cleared", seq, time, began))
        self.due = due

    def time_passed(self, time: float, now: Now) -> None:
        self._standing = _alert("raised", now.seq, self.due, self._heads["since"].item())
        self._heads["standing"], self.due = 1, math.inf
        now.alerts.append(self._standing)

    def stopped(self) -> None:
        if not math.isnan(since := self._heads["since"].item()):
            self._stopped_at = since
        self._heads["since"], self.due = math.nan, math.inf

    def resumed(self, time: float, now: Now) -> None:
        head = self._heads[0]
        if self._stopped_at is not None and head["minute"] >= 0:
            head["minute"] = (head["minute"] + (time - self._stopped_at) / 60) % (WEEK / 60)
        head["since"], head["whole"], self._stopped_at = time, 0, None
        self._make_cells()
        self._renew()

    def recoded(self, recodings: Recodings) -> None:
        symbol = self._heads["symbol"].item()
        self._heads["symbol"] = recodings.get(0, {}).get(symbol, symbol)
        self._renew()

    def clock_set(self, seconds: float) -> None:
        self._heads["since"] += seconds
        self._renew()

    @property
    def wants_to_resume(self) -> bool:
        return bool(len(self._cells) and self._cells["trials"][0] >= self._heads["least_gaps"][0])

    def raised(self) -> list[Alert]:
        return [self._standing] if self._standing else []

    def sizes(self) -> tuple[int, int]:
        return 0, self._cells.nbytes


def _alert(state: Literal["raised", "cleared"], seq: int, time: float, began: float) -> Alert:
    """Either time is NaN if it isn't known."""
    return Alert(
        kind="silence",
        state=state,
        seq=seq,
        time=None if math.isnan(time) else time,
        silent_seconds=None if math.isnan(time - began) else time - began,
    )
