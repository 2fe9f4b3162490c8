"""One target's warnings: when they are raised and cleared, and an honest count of how they did.

It reads the target's trace, a row for each new probability of a key, and knows nothing of where
that came from. An episode is warned of if a warning stood when it began. A warning is false if it
is cleared before any episode. Time is counted for each key, from one of its rows to the next.

>>> from streamphi.core.waits.state import EPISODE
>>> target = Target(name="stop", symbols=["stop"], within="1m", threshold=0.7)
>>> warnings = Warnings(target, ModelSettings(time="event", warm_up=0), book := Book({}))
>>> trace = [(0, 1, 0, 0, 0.1, 0), (0, 2, 75, 75, 0.9, 0), (0, 3, 100, 100, 0.1, EPISODE)]
>>> warnings.take(np.array(trace, TRACE), key_in=lambda slot, seq: None)
>>> [(alert.state, alert.time) for alert, _ in book.fresh]
[('raised', 75.0), ('cleared', 100.0)]
>>> figures = warnings.figures(days=1)
>>> figures["episodes_warned"], figures["lead"], figures["time_under_warning"]
(1, 25.0, 0.25)
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from streamphi.core.alerts.book import Book
from streamphi.core.kit.compiling import Array, direct
from streamphi.core.kit.packing import Section, below, pack, require, stored_columns
from streamphi.core.kit.tables import Holder, new, records
from streamphi.core.options import ModelSettings, Target, seconds
from streamphi.core.targets.warning_kernel import (
    LANES,
    LEVELS,
    RESERVE,
    SWEEP,
    WarningTables,
    follow,
)
from streamphi.core.values import Alert, ThresholdScore
from streamphi.core.waits.state import TICK, TRACE

LIKELIER_THAN_NOT = 0.5  # Without a threshold or budget nothing is told, but this is scored.
STEPS_PER_HORIZON = 4  # A timed target has a row about this often in a silence.
LEAST_EPISODES = 20  # With fewer, even warnings at four times chance may not show.
LUCK = 0.05 / LANES  # So that under one in twenty unforeseeable targets passes at any threshold.
VERSION = 2


class Warnings(Holder[WarningTables]):
    """`saved` may come from other settings, but not from another unit of position.

    `goes_on` says whether the alerts that stood when it was saved are still its own.
    """

    def __init__(
        self,
        target: Target,
        settings: ModelSettings,
        book: Book,
        saved: bytes | None = None,
        renamed: bool = False,
    ) -> None:
        self.target, self._book = target, book
        self.tables = t = _loaded(saved) if saved else new(WarningTables)
        self._counts, counts = records(t.counts)[0], t.counts[0]
        tells = "target" in settings.alerts and bool(target.threshold or target.budget)
        self.goes_on = tells and bool(counts["tells"]) and not renamed
        if tells and not self.goes_on:  # Each warning is raised anew at its key's next row.
            t.keys["warned"] &= ~np.uint16(1)
            t.keys["came_true"] &= ~np.uint16(1)
        counts["tells"], counts["open"] = tells, t.keys["open"].sum()
        counts["standing"] = (t.keys["warned"] & 1).sum()
        budget = target.budget or 0.0
        if budget != counts["budget"]:  # What other settings spent is no debt.
            counts["spent"] = min(counts["spent"], (1 - RESERVE) * budget * counts["past"])
            counts["thresholds"][0] = math.inf
        if not budget:
            counts["thresholds"][0] = target.threshold or LIKELIER_THAN_NOT
        counts["thresholds"][1:], counts["budget"] = SWEEP, budget
        counts["step"] = seconds(str(target.within)) / STEPS_PER_HORIZON if target.timed else 1
        counts["hold"], counts["warm_up"] = seconds(target.hold), settings.warm_up
        self._follow = direct(follow, np.zeros(0, TRACE), 0, t)

    def saved(self) -> bytes:
        return pack(VERSION, None, stored_columns(self.tables))

    def take(self, trace: Array, key_in: Callable[[int, int], str | None]) -> None:
        """Follow some rows, and tell the book. `key_in(slot, seq)` names a row's key."""
        start, counts = 0, self._counts
        while start < len(trace):
            start = self._follow(trace, start, self.tables)
            changes = counts.changes * counts.tells
            for change in self.tables.changes[:changes].tolist() if changes else ():
                slot, seq, _, time, probability, flags = trace[max(change, ~change >> 1)].item()
                alert = Alert(
                    kind="target",
                    state="raised" if change >= 0 else "cleared",
                    seq=seq,
                    time=time,
                    key=key_in(slot, seq),
                    target=self.target.name,
                    probability=None if math.isnan(probability) else probability,
                    came_true=None if change >= 0 else bool(~change & 1),
                )
                self._book.add(alert, between=bool(flags & TICK))
            counts.changes = 0

    def set_step(self, seconds: float) -> None:
        """Say how long a key may go without a row, where the settings can't."""
        self._counts.step = seconds

    def stop(self) -> None:
        """Nobody is listening. Each key's next row resumes it, and the time between is left out."""
        self.tables.keys["over"] = 0
        if self.target.in_seconds:
            self.tables.keys["watched"] = 0

    def move(self, slots: Array, seconds: Array) -> None:
        """Move all the times of some keys, each by its own amount."""
        keys = self.tables.keys
        keys["over_since"][slots] += seconds[:, None]
        if self.target.in_seconds:
            keys["last"][slots] += seconds
            keys["raised_at"][slots] += seconds[:, None]

    # Reading

    def figures(self, days: float) -> dict[str, Any]:
        """Its fields of a `TargetScore`. `days` is how long the stream has been listened to."""
        counts = self.tables.counts.copy()[0]  # Another thread may be learning.
        own, *sweep = (_score(counts, lane) for lane in range(LANES))
        return {name: getattr(own, name) for name in own.__struct_fields__} | {
            "false_alarms_per_day": own.false_alarms / days if days else None,
            "lead_unit": "seconds" if self.target.in_seconds else "events",
            "budget": self.target.budget,
            "sweep": sweep,
            "foreseeable": _foreseeable([own, *sweep]),
        }

    def record(self) -> tuple[float, int, int]:
        """The threshold in force, the episodes and those warned of, far quicker than `figures`."""
        counts = self._counts
        return min(counts.thresholds[0], 1.0), int(counts.episodes), int(counts.episodes_warned[0])


def _loaded(saved: bytes) -> WarningTables:
    t = Section({"warnings": saved}, "warnings", VERSION).tables(WarningTables)
    require(below(t.counts["level"], LEVELS) and below(t.keys["level"], LEVELS), "warnings")
    return t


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
