"""The alert for a regular symbol that has stopped. `overdue_symbols_kernel` says when it has."""

import math

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from streamphi.core.absence.overdue_symbols_kernel import BACK, DONE, HEAD, NEW, SYMBOL, follow
from streamphi.core.kit.compiling import direct, doubled, grown
from streamphi.core.kit.packing import require
from streamphi.core.model import Recodings
from streamphi.core.observers.observer import Now, Observer, loaded
from streamphi.core.observers.steps import STEP, Steps
from streamphi.core.options import ModelSettings, seconds
from streamphi.core.symbols.engine.counting import UNSEEN
from streamphi.core.values import Alert, Snapshot

MOST_STANDING = 32  # A symbol may have gone for good, so beyond these the oldest alert is cleared.
_KEPT = ("now", "gaps", "mean_gap", "activity", "elapsed", "active", "owed", "unchecked")
_NAME_BYTES = 8  # The text itself is the alphabet's.


class Saved(Struct):
    head: dict[str, float] = {}  # Empty until a time is known.
    symbols: bytes = b""
    names: list[str] = []  # By code.
    standing: list[Alert] = []


class OverdueSymbols(Observer):
    section = "observer.overdue_symbols"
    waits_for_time, takes_arrays, needs_every_event = True, True, False

    def __init__(self, settings: ModelSettings, snapshot: Snapshot | None) -> None:
        self.active = "overdue" in settings.alerts and settings.mode == "predict"
        saved = loaded(snapshot, self.section, Saved)
        if not self.active:  # It would miss events, and the changes of their codes.
            saved = Saved()
        self._names, self._timed = saved.names, bool(saved.head)
        self._standing = {alert.symbol: alert for alert in saved.standing}
        self._symbols = np.frombuffer(saved.symbols, SYMBOL).copy()
        require(len(self._symbols) == len(self._names) and {*saved.head} <= {*_KEPT}, "symbols")
        self._heads = heads = np.zeros(1, HEAD)
        heads["interval"], heads["warm_up"] = (
            seconds(settings.false_alarm_interval),
            settings.warm_up,
        )
        heads["symbols"] = len(self._names)
        for name, value in saved.head.items():
            heads[name] = value
        if self._timed:
            self._load_kernel()

    def saved(self) -> Saved:
        return Saved(
            head={name: float(self._heads[name][0]) for name in _KEPT if self._timed},
            symbols=self._symbols[: len(self._names)].tobytes(),
            names=self._names,
            standing=self.raised(),
        )

    def _load_kernel(self) -> None:
        self._follow = direct(follow, self._heads, self._symbols, np.zeros(0, STEP), 0, False)

    def events(self, steps: Steps, alerts: list[Alert]) -> None:
        rows, at = steps.rows, 0
        while self._timed:
            found = self._follow(self._heads, self._symbols, rows, at, steps.frozen)
            if found == DONE:
                return
            at = int(self._heads["row"][0])
            seq, now, name = int(rows["seq"][at]), float(rows["now"][at]), steps.symbols[at]
            time = None if math.isnan(now) else now
            if found == NEW:
                self._add(int(rows["symbol"][at]), name)
                continue
            if found == BACK:
                self._clear(name, seq, time, alerts)
            else:
                self._raise(found, seq, now, alerts)
            at += 1

    def _add(self, code: int, name: str) -> None:
        if code >= len(self._symbols):
            self._symbols = grown(self._symbols, doubled(max(len(self._symbols), 8), code + 1))
        self._names += [""] * (code + 1 - len(self._names))
        self._names[code], self._heads["symbols"] = name, len(self._names)
        # Its alert may stand from before it lost its last code.
        self._symbols[code] = (0, math.nan, 0, 0, 0, 0, 1, name in self._standing)

    def _raise(self, code: int, seq: int, time: float, alerts: list[Alert]) -> None:
        if len(self._standing) >= MOST_STANDING:
            self._clear(next(iter(self._standing)), seq, time, alerts)
        name, silent = self._names[code], time - float(self._symbols["time"][code])
        self._standing[name] = Alert(
            kind="overdue",
            state="raised",
            seq=seq,
            time=time,
            symbol=name,
            silent_seconds=None if math.isnan(silent) else silent,
        )
        alerts.append(self._standing[name])

    def _clear(self, name: str | None, seq: int, time: float | None, alerts: list[Alert]) -> None:
        if alert := self._standing.pop(name, None):
            alerts.append(replace(alert, state="cleared", seq=seq, time=time, silent_seconds=None))

    def stopped(self) -> None:
        self._heads["now"] = math.nan

    def resumed(self, time: float, now: Now) -> None:
        self._heads["now"], self._timed = time, True
        self._load_kernel()

    def clock_set(self, seconds: float) -> None:
        self._heads["now"] += seconds
        self._symbols["time"][self._symbols["known"] > 0] += seconds

    def recoded(self, recodings: Recodings) -> None:
        """Codes only move down, into those that were given up."""
        moves = {old: new for old, new in recodings.get(0, {}).items() if old < len(self._names)}
        symbols, names = self._symbols.copy(), self._names.copy()
        for old in moves:
            self._symbols[old], self._names[old] = 0, ""
        for old, new in moves.items():
            if new != UNSEEN:
                self._symbols[new], self._names[new] = symbols[old], names[old]

    def raised(self) -> list[Alert]:
        return list(self._standing.values())

    def sizes(self) -> tuple[int, int]:
        return 0, len(self._names) * (SYMBOL.itemsize + _NAME_BYTES)
