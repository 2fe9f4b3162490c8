"""The alert for a key that has stalled, by the model of how long a key waits for its next event.

Asking that model costs as much as several events, and nearly every wait ends soon. So the open keys
are looked over in rounds, and only one that has waited longer than most is given a limit. A round
reads the model, so no batch may run past one.
"""

import math
from collections.abc import Mapping
from typing import Protocol

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from streamphi.core.kit.compiling import Array, layout
from streamphi.core.model import NO_KEY
from streamphi.core.observers.observer import Closing, Now, Observer, loaded
from streamphi.core.observers.steps import Steps
from streamphi.core.options import ModelSettings, seconds
from streamphi.core.values import Alert, Snapshot
from streamphi.core.waits.stage import KeyWaits
from streamphi.core.waits.state import BASE, ENDED

LEAST_WAITS = 20  # The longest of fewer says too little, whatever `warm_up` is.
MOST_WAITS = 0.95  # The share that ends before its key is given a limit.
SHORTEST = 2.0  # Seconds, of a limit and between rounds. Anything shorter can be the network.
ROUND_EVENTS, ROUND_SECONDS = 512, 300.0  # A round waits for either, so that it costs little.
MOST_ASKED, SOON = 256, 0.1  # Keys in one round, and the seconds until the rest have theirs.
HIGHEST_LEVEL = 0.01  # However slow the stream, a wait that is more common is no alert.
NEAR_FLOOR = 4.0  # Times the curve's floor. A few stalls that ended stay below this.
ALLOWANCE = 1.25  # Times the model's limit, so that a late beat is no stall.
CAUTION = 1.25  # Each alert that is owed makes every new limit so many times longer.
MOST_OWED = 8.0  # No alert is raised beyond this, so that keys which simply end can't flood.
MEMORY = 4 * 604_800.0  # Seconds, after which the stream's rate counts half.

WAIT = layout(since="<f8", limit="<f8", due="<f8")  # `due` is infinity once it has passed.


class HasSlot(Protocol):
    slot: int


class OpenKeys(Protocol):
    @property
    def watched(self) -> Mapping[str, HasSlot]: ...

    @property
    def idle_limit(self) -> float: ...


class Saved(Struct):
    waits: bytes = b""  # Of WAIT, by slot. One holds while `since` is its key's last event.
    standing: list[Alert] = []
    next_round: float = math.inf  # Infinity while no key is waiting for a limit.
    due: float = math.inf
    owed: float = 0.0  # Each alert adds one, and each interval takes one away.
    events: float = 0.0
    seconds: float = 0.0
    seq: int = 0  # The last three are as of this event,
    time: float | None = None  # and this time.
    resumed_at: float = -math.inf
    downtime: float = 0.0  # At most so many seconds ended then.


class OverdueKeys(Observer):
    """`unheard` has the keys, by slot, of an event and closings that it has yet to hear of."""

    section = "observer.overdue_keys"
    waits_for_time, takes_arrays, needs_every_event = True, True, False

    def __init__(
        self,
        settings: ModelSettings,
        waits: KeyWaits,
        keys: OpenKeys,
        snapshot: Snapshot | None,
    ) -> None:
        self.active = waits.active and "overdue" in settings.alerts
        self._model, self._keys = waits, keys
        self.unheard: dict[int, str | None] = {}
        self._interval = seconds(settings.false_alarm_interval)
        self._least = max(settings.warm_up, LEAST_WAITS)
        saved = loaded(snapshot, self.section, Saved)
        self._state = s = saved if self.active else Saved()
        self._waits = np.frombuffer(s.waits, WAIT).copy()
        self._standing = {alert.key: alert for alert in s.standing}
        self.due, s.waits, s.standing = s.due, b"", []

    def saved(self) -> Saved:
        waits = self._waits.tobytes()
        return replace(self._state, waits=waits, standing=self.raised(), due=self.due)

    @property
    def keyed_until(self) -> float:
        """The time up to which events with keys may be batched. One that starts rounds may not."""
        return -math.inf if self.active and self._state.next_round == math.inf else self.due

    def events(self, steps: Steps, alerts: list[Alert]) -> None:
        rows = steps.rows
        if self._state.next_round == math.inf and steps.keys[-1] is not None:
            seq, time = rows[["seq", "now"]][-1].item()
            if not math.isnan(time):
                self._count(seq, time, steps.frozen)
                self._plan(time + self._spacing(self._usual()))
        if self._standing and not self._standing.keys().isdisjoint(steps.keys):
            for key, (seq, time) in zip(steps.keys, rows[["seq", "now"]].tolist(), strict=True):
                self._clear(key, seq, None if math.isnan(time) else time, alerts)

    def key_closed(self, key: str | None, slot: int, why: Closing, now: Now) -> None:
        self._clear(key, now.seq, now.time, now.alerts)

    def _clear(self, key: str | None, seq: int, time: float | None, alerts: list[Alert]) -> None:
        if alert := self._standing.pop(key, None):
            alerts.append(replace(alert, state="cleared", seq=seq, time=time, silent_seconds=None))

    def _count(self, seq: int, time: float, frozen: bool) -> None:
        s = self._state
        if s.time is not None and time >= s.time:
            s.owed = max(s.owed - (time - s.time) / self._interval, 0.0)
            if not frozen:
                share = 0.5 if s.seconds > MEMORY else 1.0
                s.events = s.events * share + seq - s.seq
                s.seconds = s.seconds * share + time - s.time
        s.seq, s.time = seq, time

    def _spacing(self, usual: float | None) -> float:
        s = self._state
        busy = min(ROUND_EVENTS * s.seconds / max(s.events, 1), ROUND_SECONDS)
        return max(busy, (usual or 0.0) / 2, SHORTEST)

    def _plan(self, next_round: float) -> None:
        self._state.next_round, self.due = next_round, min(self.due, next_round)

    def time_passed(self, time: float, now: Now) -> None:
        while self.due <= time:
            self._round(self.due, now)

    def _round(self, time: float, now: Now) -> None:
        s, since = self._state, self._since()
        self._count(now.seq, time, now.frozen)
        self._waits = waits = self._waits_for(len(since))
        watched = time - since < self._keys.idle_limit
        if s.next_round <= time:
            unlimited = watched & (waits["since"] != since)
            s.next_round = self._give_limits(np.flatnonzero(unlimited), since, time)
        waits["due"][~watched | (waits["since"] != since)] = math.inf
        for slot in np.flatnonzero(waits["due"] <= time).tolist():
            waits["due"][slot] = math.inf
            if s.owed + 1 <= MOST_OWED:
                self._raise(slot, time - float(since[slot]), now.at(time))
        self.due = min(s.next_round, float(waits["due"].min()))

    def _waits_for(self, slots: int) -> Array:
        if slots == len(self._waits):
            return self._waits
        more = np.full(max(slots - len(self._waits), 0), math.nan, WAIT)
        return np.concatenate([self._waits[:slots], more])

    def _since(self) -> Array:
        """By slot, the time of each open key's last event, and else NaN."""
        keys = self._model.curves[0].arrays.slots
        since = np.where((keys["events"] > 0) & (keys["untimed"] == 0), keys["last"], math.nan)
        since[NO_KEY] = math.nan  # That is for `silence` to judge.
        return since

    def _usual(self) -> float | None:
        """The seconds within which most waits end, of those that take any time."""
        curve = self._model.curves[0].arrays
        ended = np.cumsum(curve.counts[BASE, ENDED, 1:-1])
        if ended[-1] < self._least:
            return None
        return float(curve.edges[1 + np.searchsorted(ended, MOST_WAITS * ended[-1])])

    def _give_limits(self, slots: Array, since: Array, time: float) -> float:
        """To those of these keys that have waited longer than most. Says when to do so again."""
        s, usual = self._state, self._usual()
        if usual is None or not len(slots):
            return math.inf
        level = min(max(s.seconds, SHORTEST) / (max(s.events, 1) * self._interval), HIGHEST_LEVEL)
        slow = slots[time - since[slots] >= usual]
        for slot in slow[:MOST_ASKED].tolist():
            last = float(since[slot])
            limit = max(self._limit(slot, level) * ALLOWANCE * CAUTION**s.owed, SHORTEST)
            # An event may have been lost in the last downtime, so the key has time for another.
            excused = s.resumed_at + min(limit, s.downtime)
            self._waits[slot] = last, limit, max(last + limit, excused)
        if len(slow) > MOST_ASKED:
            return time + SOON
        return time + self._spacing(usual) if len(slow) < len(slots) else math.inf

    def _limit(self, slot: int, level: float) -> float:
        """The wait whose chance is `level`.

        The model is never surer than its evidence, so its curve ends on a floor. Below that, as for
        a silence, twice the wait is four times as rare. A high floor is of keys that simply end.
        """
        if (survival := self._model.survival(slot)) is None:
            return math.inf
        curve = self._model.curves[0].arrays
        longest = curve.edges[np.flatnonzero(curve.counts[BASE, ENDED, :-1])[-1]]
        floor = survival.at(survival.since + longest)
        known = max(level, NEAR_FLOOR * floor) if floor < HIGHEST_LEVEL else level
        return (survival.falls_to(known) - survival.since) * math.sqrt(known / level)

    def _raise(self, slot: int, waited: float, now: Now) -> None:
        found = (key for key, state in self._keys.watched.items() if state.slot == slot)
        key = self.unheard[slot] if slot in self.unheard else next(found, None)
        if key is not None and key not in self._standing:
            self._standing[key] = Alert(
                kind="overdue",
                state="raised",
                seq=now.seq,
                time=now.time,
                key=key,
                silent_seconds=waited,
            )
            self._state.owed += 1
            now.alerts.append(self._standing[key])

    def scores(self, time: float) -> Array:
        """By slot, each key's wait as a share of its limit: 1 is overdue. NaN where it is unknown.

        A key that has no limit yet is measured by the others' median, and stays under 1.
        """
        usual = self._usual() if self.active else None
        if usual is None:
            return np.zeros(0)
        since = self._since()
        waits = self._waits_for(len(since))
        limited, waited = waits["since"] == since, np.maximum(time - since, 0)
        typical = np.median(waits["limit"][limited]) if limited.any() else 0.0
        others = max(typical, 2 * (usual + self._spacing(usual)))
        return np.asarray(waited / np.where(limited, waits["limit"], others))

    def stopped(self) -> None:
        self._state.next_round = self.due = math.inf

    def resumed(self, time: float, now: Now) -> None:
        s = self._state
        s.downtime = math.inf if s.time is None else time - s.time
        s.seq, s.time, s.resumed_at = now.seq, time, time
        self._waits["since"][self._waits["due"] < math.inf] = math.nan
        if not np.isnan(self._since()).all():
            self._plan(time + SHORTEST)

    def clock_set(self, seconds: float) -> None:
        s = self._state
        s.time = None if s.time is None else s.time + seconds
        s.next_round, s.resumed_at = s.next_round + seconds, s.resumed_at + seconds
        self._waits["since"] += seconds
        self._waits["due"] += seconds
        self.due += seconds

    def raised(self) -> list[Alert]:
        return list(self._standing.values())

    def sizes(self) -> tuple[int, int]:
        return self._waits.nbytes, 0
