"""One target's warnings: when they are raised and cleared, and an honest count of how they did.

It reads the target's trace, a `ROW` for each new probability of a key, and knows nothing of where
that came from. An episode is warned of if a warning stood when it began. A warning is false if it
is cleared before any episode. Time is counted for each key, from one of its rows to the next.

>>> from streamphi.core.targets.warning_kernel import EPISODE
>>> target = Target(name="stop", symbols=["stop"], within="1m", threshold=0.7)
>>> warnings, alerts = Warnings(target, ModelSettings(time="event", warm_up=0)), []
>>> trace = [(0, 1, 0, 0, 0.1, 0), (0, 2, 75, 75, 0.9, 0), (0, 3, 100, 100, 0.1, EPISODE)]
>>> warnings.take(np.array(trace, ROW), [None] * 3, alerts)
>>> [(alert.state, alert.time) for alert in alerts]
[('raised', 75.0), ('cleared', 100.0)]
>>> figures = warnings.figures(days=1)
>>> figures["episodes_warned"], figures["lead"], figures["time_under_warning"]
(1, 25.0, 0.25)
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streamphi.core.kit.compiling import Array, direct, doubled, grown
from streamphi.core.kit.packing import Section, columns_of, pack, require
from streamphi.core.options import ModelSettings, Target, seconds
from streamphi.core.targets.warning_kernel import (
    COUNTS,
    KEY,
    LANES,
    LEVELS,
    RESERVE,
    ROW,
    SWEEP,
    follow,
)
from streamphi.core.values import Alert, ThresholdScore

LIKELIER_THAN_NOT = 0.5  # Without a threshold or budget nothing is told, but this is scored.
STEPS_PER_HORIZON = 4  # A timed target has a row about this often in a silence.
LEAST_EPISODES = 20  # With fewer, even warnings at four times chance may not show.
LUCK = 0.05 / LANES  # So that under one in twenty unforeseeable targets passes at any threshold.
_CHANGES = 32  # Alerts from one call of the kernel. Each costs more than another call does.
_ALERT_BYTES = 250  # As measured by tracemalloc.
_VERSION = 1
_STORED = (
    *("watched", "quiet", "episodes", "episodes_warned", "under_warning", "warnings"),
    *("false_alarms", "leads", "lead", "at_level", "past", "spent", "level", "above"),
    *("known", "risk", "thresholds", "budget"),
)


class Warnings:
    """`saved` may come from other settings, but not from another unit of position."""

    def __init__(self, target: Target, settings: ModelSettings, saved: bytes | None = None) -> None:
        self.target = target
        self._tells = "target" in settings.alerts and bool(target.threshold or target.budget)
        self._totals, self._keys = np.zeros(1, COUNTS), np.zeros(1, KEY)
        self._changes = np.zeros(_CHANGES, np.int64)
        self._alerts: dict[int, Alert] = {}  # Those that stand, by slot.
        self._counts = counts = self._totals[0]
        if saved:
            self._load(saved)
        budget = target.budget or 0.0
        if budget != counts["budget"]:  # What other settings spent is no debt.
            counts["spent"] = min(counts["spent"], (1 - RESERVE) * budget * counts["past"])
            counts["thresholds"][0] = math.inf
        if not budget:
            counts["thresholds"][0] = target.threshold or LIKELIER_THAN_NOT
        counts["thresholds"][1:], counts["budget"] = SWEEP, budget
        counts["step"] = seconds(str(target.within)) / STEPS_PER_HORIZON if target.timed else 1
        counts["hold"], counts["warm_up"] = seconds(target.hold), settings.warm_up
        self._follow = direct(follow, np.zeros(0, ROW), 0, self._totals, self._keys, self._changes)

    def take(self, rows: Array, keys: Sequence[str | None], alerts: list[Alert]) -> None:
        """Follow some rows, and append the alerts that they raise and clear.

        `keys[n]` is the key of `rows[n]`, and is read only for a row that raises an alert.
        """
        rows, start = np.ascontiguousarray(rows, ROW), 0
        while start < len(rows):
            start = self._follow(rows, start, self._totals, self._keys, self._changes)
            if self._tells and (count := self._counts["changes"]):
                for change in self._changes[:count].tolist():
                    alerts.append(self._alert(rows, keys, change))
            if start < len(rows) and (slot := int(rows[start]["slot"])) >= len(self._keys):
                self._keys = grown(self._keys, doubled(len(self._keys), slot + 1))

    def _alert(self, rows: Array, keys: Sequence[str | None], change: int) -> Alert:
        raised = change >= 0
        slot, seq, _, time, probability, _ = rows[change if raised else ~change].item()
        alert = Alert(
            kind="target",
            state="raised" if raised else "cleared",
            seq=seq,
            time=None if math.isnan(time) else time,
            key=keys[change] if raised else self._alerts.pop(slot).key,
            target=self.target.name,
            probability=None if math.isnan(probability) else probability,
        )
        if raised:
            self._alerts[slot] = alert
        return alert

    def raised(self) -> Iterable[Alert]:
        return list(self._alerts.values())

    # Changes of the clock

    def stopped(self) -> None:
        """Nobody is listening. Each key's next row resumes it, and the time between is left out."""
        self._keys["over"] = 0
        if self.target.timed:
            self._keys["watched"] = 0

    def clock_set(self, seconds: float) -> None:
        self._shift(self._keys, seconds)

    def key_moved(self, slot: int, seconds: float) -> None:
        """All of one key's times move by this much."""
        self._shift(self._keys[slot : slot + 1], seconds)

    def _shift(self, keys: Array, seconds: float) -> None:
        keys["over_since"] += seconds
        if self.target.timed:
            keys["last"] += seconds
            keys["raised_at"] += seconds

    # Reading

    def figures(self, days: float) -> dict[str, Any]:
        """Its fields of a `TargetScore`. `days` is how long the stream has been listened to."""
        counts = self._totals.copy()[0]  # Another thread may be learning.
        own, *sweep = (_score(counts, lane) for lane in range(LANES))
        return {name: getattr(own, name) for name in own.__struct_fields__} | {
            "false_alarms_per_day": own.false_alarms / days if days else None,
            "lead_unit": "seconds" if self.target.timed else "events",
            "budget": self.target.budget,
            "sweep": sweep,
            "foreseeable": _foreseeable([own, *sweep]),
        }

    def record(self) -> tuple[float, int, int]:
        """The threshold in force, the episodes and those warned of, far quicker than `figures`."""
        counts = self._counts
        threshold = min(float(counts["thresholds"][0]), 1.0)
        return threshold, int(counts["episodes"]), int(counts["episodes_warned"][0])

    def sizes(self) -> tuple[int, int]:
        """The bytes that it holds about keys, and its other bytes."""
        about_keys = self._keys.nbytes + _ALERT_BYTES * len(self._alerts)
        return about_keys, self._totals.nbytes + self._changes.nbytes

    # Saving

    def saved(self) -> bytes:
        return packed(self._totals, self._keys, self._alerts)

    def _load(self, saved: bytes) -> None:
        section = Section({"warnings": saved}, "warnings", _VERSION)
        slots = section.take("slots").astype(np.int64)
        stored = np.zeros(len(slots), KEY)
        section.fill("keys", stored)
        section.fill("counts", self._totals, _STORED)
        section.finish()
        levels = [self._counts["level"], stored["level"].max(initial=0)]
        require(slots.min(initial=0) >= 0 and 0 <= min(levels) <= max(levels) < LEVELS, "warnings")
        self._keys = keys = np.zeros(slots.max(initial=0) + 1, KEY)
        keys[slots] = stored
        if self._tells:
            # A warning that was not told under this name is raised anew at its key's next row.
            alerts, warned = section.values(dict[int, Alert]), np.flatnonzero(keys["warned"] & 1)
            for slot in warned.tolist():
                if slot in alerts and alerts[slot].target == self.target.name:
                    self._alerts[slot] = alerts[slot]
                else:
                    keys["warned"][slot] -= 1
                    keys["came_true"][slot] &= ~np.uint16(1)
        self._counts["open"], self._counts["standing"] = len(slots), (keys["warned"] & 1).sum()


def packed(totals: Array, keys: Array, alerts: dict[int, Alert]) -> bytes:
    slots = np.flatnonzero(keys["open"])
    columns = columns_of("counts", totals, _STORED) | columns_of("keys", keys[slots])
    return pack(_VERSION, dict(sorted(alerts.items())), {"slots": slots, **columns})


def _score(counts: Any, lane: int) -> ThresholdScore:
    under, leads = float(counts["under_warning"][lane]), float(counts["leads"][lane])
    watched, quiet = float(counts["watched"]), float(counts["quiet"])
    episodes, warned = int(counts["episodes"]), int(counts["episodes_warned"][lane])
    # No episode begins while a key is quiet, so a fair guesser doesn't warn then either.
    chance = min(under / (watched - quiet), 1.0) if watched > quiet else 0.0
    return ThresholdScore(
        threshold=min(float(counts["thresholds"][lane]), 1.0),
        episodes=episodes,
        episodes_warned=warned,
        episodes_by_chance=episodes * chance,
        time_under_warning=under / watched if watched else None,
        warnings=int(counts["warnings"][lane]),
        false_alarms=int(counts["false_alarms"][lane]),
        lead=float(counts["lead"][lane]) / leads if leads else None,
        beats_chance=_luck(warned, episodes, chance) < LUCK,
    )


def _luck(warned: int, episodes: int, chance: float) -> float:
    """A close upper bound on the probability that warnings at random would catch as many.

    The binomial's terms fall at least as fast as its first two. The exact value here is 0.0022:

    >>> round(_luck(9, 66, 0.0435), 4)
    0.0022
    """
    missed = episodes - warned
    if not 0 < episodes * chance < warned:
        return 1.0
    ways = math.lgamma(episodes + 1) - math.lgamma(warned + 1) - math.lgamma(missed + 1)
    first = math.exp(ways + warned * math.log(chance) + missed * math.log1p(-chance))
    return first / (1 - missed * chance / ((warned + 1) * (1 - chance)))


def _foreseeable(scores: list[ThresholdScore]) -> bool | None:
    if any(score.beats_chance for score in scores):
        return True
    return False if scores[0].episodes >= LEAST_EPISODES else None
