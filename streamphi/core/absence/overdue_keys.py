"""The alert for a key that has stalled, by the model of how long a key waits for its next event.

Asking that model costs as much as several events, and nearly every wait ends soon. So the open keys
are looked over in rounds, and only one that has waited longer than most is given a limit. A round
reads the model, so no batch may run past one.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array, layout
from streamphi.core.kit.tables import KEY, Table, new, records
from streamphi.core.options import seconds
from streamphi.core.rows.batch import Rows
from streamphi.core.rows.excused import Excused, is_excused
from streamphi.core.rows.key_lists import idle_limit
from streamphi.core.rows.layout import CLOSE, EVENTS, NO_KEY, PASS, RESUME, STOP
from streamphi.core.stage import Setup, Stage
from streamphi.core.values import Alert
from streamphi.core.waits.stage import KeyWaits
from streamphi.core.waits.state import BASE, ENDED

LEAST_WAITS = 20  # The longest of fewer says too little, whatever `warm_up` is.
MOST_WAITS = 0.95  # The share that ends before its key is given a limit.
SHORTEST = 2.0  # Seconds, of a limit and between rounds. Anything shorter can be the network.
ROUND_EVENTS, ROUND_SECONDS = 512, 300.0  # A round waits for either, so that it costs little.
MOST_ASKED, SOON = 256, 0.1  # Keys in one round, and the seconds until the rest have theirs.
HIGHEST_LEVEL = 0.01  # However slow the stream, a wait that is more common is no alert.
NEAR_FLOOR = 4.0  # Times the curve's floor. A few stalls that ended stay below this.
# Waits so many times as long as any shorter one were outages, and set no limit. That holds while
# they are this few for each open key. More are a rhythm, such as weekends.
APART, MOST_OUTAGES = 3.0, 2.5
ALLOWANCE = 1.25  # Times the model's limit, so that a late beat is no stall.
CAUTION = 1.25  # Each alert that is owed makes every new limit so many times longer.
MOST_OWED = 8.0  # No alert is raised beyond this, so that keys which simply end can't flood.
MEMORY = 4 * 604_800.0  # Seconds, after which the stream's rate counts half.

# A limit holds while `since` is its key's last event. `due` is infinity once it has passed.
WAIT = layout(since="<f8", limit="<f8", due="<f8")
HEAD = layout(
    next_round="<f8",  # Infinity while no key is waiting for a limit.
    due="<f8",
    owed="<f8",  # Each alert adds one, and each interval takes one away.
    owed_excused="<f8",  # The alerts of the present excused period, which are owed only within it.
    events="<f8",
    seconds="<f8",
    seq="<i8",  # The last three are as of this event,
    time="<f8",  # and this time, or NaN.
    resumed_at="<f8",
    downtime="<f8",  # At most so many seconds ended then.
)
_NEVER = {"next_round": math.inf, "due": math.inf, "time": math.nan, "resumed_at": -math.inf}


class WaitTables(NamedTuple):
    head: Annotated[Array, Table(HEAD, blank=_NEVER)]
    waits: Annotated[Array, Table(WAIT, by=KEY, blank={"since": math.nan, "due": math.inf})]


class OverdueKeys(Stage[WaitTables]):
    section = "overdue_keys"
    waits_for_time = needs_time = True
    groups = (("overdue", "key"),)

    def __init__(self, setup: Setup, waits: KeyWaits) -> None:
        settings, stored = setup.settings, self.stored_tables(setup.snapshot, WaitTables)
        self.active = waits.active and "overdue" in settings.alerts
        self._model, self._keys, self._book = waits, setup.keys, setup.book
        self._standing = setup.book.standing("overdue", "key")
        self._excused, self._origin = Excused(setup.excused), 0.0
        self._interval = seconds(settings.false_alarm_interval)
        self._least = max(settings.warm_up, LEAST_WAITS)
        self.tables = stored if self.active else new(WaitTables)
        self._state = records(self.tables.head)[0]
        self._plan(self._state.next_round)

    def take(self, rows: Rows) -> None:
        s, row, last = self._state, rows.first, rows.count - 1
        self._origin = row.origin
        if rows.kind == EVENTS:
            starts = self.starts_at_next_key and rows.keys[last] is not None
            if starts and not math.isnan(time := rows.at(last, "now")):
                self._count(row.seq + last, time, rows.frozen)
                self._plan(time + self._spacing(self._usual()))
        elif rows.kind == PASS:
            while self.due <= row.time:
                self._round(self.due, row.seq - 1, rows.frozen)
        elif rows.kind == STOP:
            s.due = math.inf
            self._plan(math.inf)
        elif rows.kind == RESUME:
            self._resume(row.seq, row.time)
        ends_wait = rows.kind in (EVENTS, CLOSE) and self._standing
        if ends_wait and not self._standing.keys().isdisjoint(rows.keys):
            for at, key in enumerate(rows.keys):
                if key in self._standing:
                    self._book.end(self._standing[key][0], row.seq + at, rows.at(at, "now"))

    def _count(self, seq: int, time: float, frozen: bool) -> None:
        s = self._state
        if time >= s.time:
            s.owed = max(s.owed - (time - s.time) / self._interval, 0.0)
            if not (frozen or self._is_excused(s.time, time)):
                share = 0.5 if s.seconds > MEMORY else 1.0
                s.events = s.events * share + seq - s.seq
                s.seconds = s.seconds * share + time - s.time
        s.seq, s.time = seq, time

    def _is_excused(self, start: float, end: float) -> bool:
        return is_excused(self._excused.edges(), start + self._origin, end + self._origin)

    def _spacing(self, usual: float | None) -> float:
        s = self._state
        busy = min(ROUND_EVENTS * s.seconds / max(s.events, 1), ROUND_SECONDS)
        return max(busy, (usual or 0.0) / 2, SHORTEST)

    def _plan(self, next_round: float) -> None:
        s = self._state
        s.next_round, s.due = next_round, min(s.due, next_round)
        self.due, self.starts_at_next_key = s.due, self.active and next_round == math.inf

    def _round(self, time: float, seq: int, frozen: bool) -> None:
        s, since, waits = self._state, self._since(), self.tables.waits
        self._count(seq, time, frozen)
        watched = time - since < idle_limit(self._keys.head)
        if s.next_round <= time:
            unlimited = watched & (waits["since"] != since)
            s.next_round = self._give_limits(np.flatnonzero(unlimited), since, time)
        waits["due"][~watched | (waits["since"] != since)] = math.inf
        excused = self._is_excused(time, time)
        s.owed_excused *= excused
        for slot in np.flatnonzero(waits["due"] <= time).tolist():
            waits["due"][slot], key = math.inf, self._keys.names[slot]
            if s.owed + s.owed_excused + 1 <= MOST_OWED and key not in self._standing:
                s.owed += not excused
                s.owed_excused += excused
                alert = Alert(kind="overdue", state="raised", seq=seq, time=time, key=key)
                alert.silent_seconds = time - float(since[slot])
                self._book.add(alert, between=True)
        s.due = waits["due"].min()
        self._plan(s.next_round)

    def _since(self) -> Array:
        """By slot, the time of each open key's last event, and else NaN."""
        keys = self._model.curves["next"].tables.slots
        since = np.where((keys["events"] > 0) & (keys["untimed"] == 0), keys["last"], math.nan)
        since[NO_KEY] = math.nan  # That is for `silence` to judge.
        return since

    def _usual(self) -> float | None:
        """The seconds within which most waits end, of those that take any time."""
        curve = self._model.curves["next"].tables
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
        longest, outages = self._longest_ordinary() if len(slow) else (0.0, 0.0)
        for slot in slow[:MOST_ASKED].tolist():
            last = float(since[slot])
            limit = self._limit(slot, level + outages, longest)
            limit = max(limit * ALLOWANCE * CAUTION**s.owed, SHORTEST)
            # An event may have been lost in the last downtime, so the key has time for another.
            excused = s.resumed_at + min(limit, s.downtime)
            self.tables.waits[slot] = last, limit, max(last + limit, excused)
        if len(slow) > MOST_ASKED:
            return time + SOON
        return time + self._spacing(usual) if len(slow) < len(slots) else math.inf

    def _longest_ordinary(self) -> tuple[float, float]:
        """The longest wait that ended and was no outage, and the share of waits that were."""
        curve = self._model.curves["next"].tables
        bins = np.flatnonzero(curve.counts[BASE, ENDED, 1:-1]) + 1
        ended, edges = curve.counts[BASE, ENDED, bins].cumsum(dtype=float), curve.edges
        longer = ended[-1] - ended
        few = longer <= min(MOST_OUTAGES * len(self._keys), HIGHEST_LEVEL * ended[-1])
        apart = np.append(edges[bins[1:] - 1] >= APART * edges[bins[:-1]], True)
        last = np.argmax(few & apart)
        return float(edges[bins[last]]), float(longer[last] / ended[-1])

    def _limit(self, slot: int, level: float, longest: float) -> float:
        """The wait whose chance is `level`.

        The model is never surer than its evidence, so its curve ends on a floor. Below that, as for
        a silence, twice the wait is four times as rare. A high floor is of keys that simply end.
        """
        if (survival := self._model.survival(slot)) is None:
            return math.inf
        floor = survival.at(survival.since + longest)
        known = max(level, NEAR_FLOOR * floor) if floor < HIGHEST_LEVEL else level
        return (survival.falls_to(known) - survival.since) * math.sqrt(known / level)

    def scores(self, time: float) -> Array:
        """By slot, each key's wait as a share of its limit: 1 is overdue. NaN where it is unknown.

        A key that has no limit yet is measured by the others' median, and stays under 1.
        """
        usual = self._usual() if self.active else None
        if usual is None:
            return np.zeros(0)
        since, waits = self._since(), self.tables.waits
        limited, waited = waits["since"] == since, np.maximum(time - since, 0)
        typical = np.median(waits["limit"][limited]) if limited.any() else 0.0
        others = max(typical, 2 * (usual + self._spacing(usual)))
        return np.asarray(waited / np.where(limited, waits["limit"], others))

    def _resume(self, seq: int, time: float) -> None:
        s, waits = self._state, self.tables.waits
        s.downtime = math.inf if math.isnan(s.time) else time - s.time
        s.seq, s.time, s.resumed_at = seq, time, time
        waits["since"][waits["due"] < math.inf] = math.nan
        if not np.isnan(self._since()).all():
            self._plan(time + SHORTEST)
