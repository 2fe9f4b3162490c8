"""The sequencer: it owns the clock and the keys, and turns events and passing time into rows.

The clock's doubts end here. When an event follows a gap that is in doubt, the model and the prompt
stages take it at once. The stages that wait for time hear of it when the next time settles that.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import count, repeat
from operator import or_
from typing import Protocol

import numpy as np
from msgspec import Struct

from streamphi.core.kit.compiling import Array, direct
from streamphi.core.kit.packing import Section, pack, require, stored_columns
from streamphi.core.kit.tables import KEY, new, records
from streamphi.core.options import ModelSettings
from streamphi.core.rows import key_lists as lists
from streamphi.core.rows.batch import ALL, PROMPT, WAITING, Batch, Closing, Rows
from streamphi.core.rows.clock import SLACK_SECONDS, ClockTables, believe, known, move, vouches
from streamphi.core.rows.key_lists import RESTING, RESTING_RING, WATCHED_RING
from streamphi.core.rows.keys import Keys
from streamphi.core.rows.layout import BLANK, CLOSE, EVENTS, MOVE, NO_KEY, PASS, RESUME, STOP
from streamphi.core.rows.sequencing import APART, NEW_SPAN, sequence
from streamphi.core.rows.week import minute_of_week, steady_span
from streamphi.core.values import Snapshot, Stored

SECTION, VERSION = "clock", 1
_PAST_ROUNDING = 0.001  # Seconds, so that a key is surely idle when its time is said to be due.
_DOUBTED_COLUMNS = ("slot", "ends", "minute", "symbol", "state", "surprise_bits")


class Counter(Protocol):
    @property
    def seq(self) -> int:
        """How many events there have been."""


class Pause(Protocol):
    """A stage that reads other stages at times of its own, so that no batch may run past them."""

    due: float
    starts_at_next_key: bool  # Whether the next event with a key and a time sets `due`.


class DoubtedEvent(Stored):
    key: str | None
    symbol: str | None
    row: dict[str, int | float]
    sides: list[int]
    marks: dict[str, int]  # By each pattern's rule.
    readings: dict[str, float] = {}
    traits: list[int] = []
    due: float | None = None
    opens: bool = False


class Doubt(Stored):
    """What the stages that wait for time have yet to hear: keys that closed, then an event."""

    time: float
    arrival: float
    closed: list[tuple[str, int, Closing]] = []
    event: DoubtedEvent | None = None  # None until the model has learnt it, or if that failed.


class Latest(Struct, array_like=True, gc=False):
    """The stream's last event."""

    key: str | None = None
    symbol: str | None = None
    surprise_bits: float | None = None


class _Saved(Stored):
    latest: Latest
    doubt: Doubt | None = None
    excused: list[tuple[float, float]] = []


class Sequencer:
    """Its generators give rows in order. Each batch is to be taken before the next is asked for."""

    def __init__(self, settings: ModelSettings, snapshot: Snapshot, counter: Counter) -> None:
        self.keys, self._counter, self._zone = Keys(settings, snapshot), counter, settings.zone
        self._ends = frozenset(settings.end_symbols)
        self._tables, saved = new(ClockTables), _Saved(Latest())
        if SECTION in snapshot:
            section = Section(snapshot, SECTION, VERSION)
            self._tables, saved = section.tables(ClockTables), section.values(_Saved)
        self.clock, self._timing = records(self._tables.clock)[0], records(self._tables.timing)[0]
        self.clock.by_event = settings.time == "event"
        self.latest, self.doubt, self.excused = saved.latest, saved.doubt, saved.excused
        unheard = [(key, slot) for key, slot, _ in self.doubt.closed] if self.doubt else []
        if self.doubt and (event := self.doubt.event):
            require(set(event.row) == set(_DOUBTED_COLUMNS), "doubted event's columns")
            unheard.insert(0, (event.key or "", int(event.row["slot"])))
        for key, slot in unheard:
            require(0 <= slot < self.keys.length, "keys")
            self.keys.names[slot] = key if slot > BLANK else None
        require(0 <= self.clock.apart < self.keys.length, "keys")

        self._span = (-math.inf, -math.inf, 0)
        self._one, self._bare_one = self._rows(1), self._rows(1)  # Lone events reuse their row.
        self._bare = False
        example = (self._tables, self.keys.tables, self._one.table, 0, True, self._span, 0.0)
        self._sequence = direct(sequence, *example, True)

    def saved(self) -> bytes:
        saved = _Saved(self.latest, self.doubt, self.excused)
        return pack(VERSION, saved, stored_columns(self._tables))

    def _rows(self, length: int) -> Rows:
        rows = Rows(length)
        rows.names = self.keys.names
        return rows

    def signal(self, kind: int, time: float, slot: int = NO_KEY, seq: int | None = None) -> Rows:
        """One row that is no event. `time` is in Unix seconds."""
        rows = self._rows(1)
        rows.kind, row = kind, rows.first
        row.seq = (self._counter.seq if seq is None else seq) + (kind == PASS)
        row.slot, row.origin = slot, self.clock.origin
        row.time = row.now = time - self.clock.origin
        return rows

    # Events

    def events(self, batch: Batch, start: int, stop: int, pause: Pause) -> Iterable[Rows]:
        """What must happen before the event at `start`, and then as many as can go with it."""
        was_bare, self._bare = self._bare, not (batch.keys or batch.times or batch.arrivals)
        if not (was_bare and self._bare and self.clock.interrupted and not self.doubt):
            return self._sequenced(batch, start, stop, pause)
        # The last event had no key and no time either, so there is nothing to write or to note.
        rows = self._bare_one if stop - start == 1 else self._rows(stop - start)
        rows.batch, rows.start, rows.symbols = batch, start, batch.symbols[start:stop]
        if rows.marks or rows.count > 1:
            rows.marks, rows.keys = {}, (None,) * rows.count
        return (rows,)

    def _sequenced(self, batch: Batch, start: int, stop: int, pause: Pause) -> Iterator[Rows]:
        arrived = False
        if self.doubt:
            time = batch.times[start] if batch.times else None
            if not self.clock.by_event and batch.arrivals:
                time = batch.arrivals[start] or time
            yield from self._release(math.nan if time is None else time)
        while True:
            rows, done, why = self._written(batch, start, stop), 0, NEW_SPAN
            while why == NEW_SPAN:
                done, why = self._sequence(
                    self._tables,
                    self.keys.tables,
                    rows.table,
                    done,
                    arrived,
                    self._span,
                    pause.due,
                    pause.starts_at_next_key,
                )
                if why == NEW_SPAN:
                    self._span = steady_span(self._timing.stamp, self._zone)
            if done:
                break
            arrived = why != APART
            yield from self._arrive(rows) if arrived else self._rejoin()

        if done < rows.count:
            rows.cut(done)
        if batch.keys:
            self.keys.follow(rows)
        rows.heard_by = PROMPT if self.doubt else ALL
        yield rows
        if self.doubt:
            self.doubt.event = _doubted(rows)
        elif batch.keys:
            self.keys.name_opened()

    def _written(self, batch: Batch, start: int, stop: int) -> Rows:
        """Rows with what the events themselves say."""
        length = stop - start
        if length > 1:
            rows = self._rows(length)
        else:
            rows = self._one
            rows.first.given = rows.first.arrival = math.nan
            rows.first.open_in, rows.marks = NO_KEY, {}
        rows.batch, rows.start, rows.symbols = batch, start, batch.symbols[start:stop]
        rows.keys = batch.keys[start:stop] if batch.keys else (None,) * length
        if batch.keys:
            firsts: dict[str | None, int] = {}
            rows.put("first", map(firsts.setdefault, rows.keys, count()))
            rows.put("open_in", map(self.keys.slots.get, firsts, repeat(BLANK)), firsts.values())
            ends = map(self._ends.__contains__, rows.symbols)
            if batch.ends:
                rows.put("ends", map(or_, ends, batch.ends[start:stop]))
            elif self._ends or length == 1:
                rows.put("ends", ends)
        if batch.times:
            rows.put("given", batch.times[start:stop])
        if batch.arrivals:
            rows.put("arrival", batch.arrivals[start:stop])
        return rows

    def _arrive(self, rows: Rows) -> Iterator[Rows]:
        """Move on to the time of the first of these events, and make room for its key."""
        clock, timing, keys, key = self.clock, self._timing, self.keys, rows.keys[0]
        if math.isnan(timing.now):
            yield from self.interrupt()
        elif timing.in_doubt:
            self.doubt = Doubt(timing.stamp, rows.first.arrival if clock.by_event else math.nan)
            # The key's history can't wait for the doubt to end, so the event's own time decides.
            if (slot := keys.slot(key)) > BLANK:
                idle = clock.listened + (timing.stamp - clock.now) - keys.rows[slot].touched
                if idle >= keys.head.timeout:
                    yield self._close(slot, "idle", known(clock))
        elif timing.apart:
            yield self.signal(PASS, timing.stamp)
            move(clock, timing.now)
        else:
            for name in ("now", "highest", "origin") if timing.jump else ():
                setattr(clock, name, getattr(clock, name) + timing.jump)
            yield from self._pass(timing.now, self._counter.seq)
        if key not in keys.slots:
            yield from self.evict(len(keys) + 1 - keys.head.most)
            if not keys.head.free:
                keys.head.draining = False
                keys.resize(KEY, 2 * keys.length)

    # Time

    def advance(self, time: float) -> Iterator[Rows]:
        """Nothing has come until `time`, by the stream's clock."""
        yield from self._release(time)
        yield from self._rejoin()
        yield from self._pass(time, self._counter.seq)

    def interrupt(self) -> Iterator[Rows]:
        """Nobody is listening until the next known time."""
        if not self.clock.interrupted:
            yield from self._rejoin()
            self.clock.interrupted = True
            self.keys.head.era += 1
            yield self.signal(STOP, math.nan)

    def _pass(self, time: float, seq: int) -> Iterator[Rows]:
        if move(self.clock, time):
            rows = self.signal(RESUME, time, seq=seq)
            rows.first.minute = minute_of_week(time, self._zone)
            yield rows
        yield self.signal(PASS, time, seq=seq)
        keys = self.keys
        while lists.idle_at(keys.head, keys.rows) <= self.clock.listened:
            yield self._close(keys.rows[WATCHED_RING].newer, "idle", time, seq)

    def _rejoin(self) -> Iterator[Rows]:
        """Put the key that ran on its own time on the stream's, as if it had only just been."""
        slot, self.clock.apart = self.clock.apart, 0
        if slot > BLANK:
            yield self.signal(MOVE, self.clock.now, slot)

    def _release(self, next_time: float) -> Iterator[Rows]:
        """Pass on a doubted event: after its gap if `next_time` vouches for that, or else now."""
        doubt, self.doubt, clock = self.doubt, None, self.clock
        if doubt is None:
            return
        if doubt.event and not clock.interrupted and vouches(clock, next_time):
            believe(clock, doubt.time, doubt.arrival)
            key = self.keys.rows[self.keys.slot(doubt.event.key)]
            key.touched = math.inf  # Its event ends the gap, so it outlives that.
            yield from self._pass(doubt.time, self._counter.seq - 1)
            key.touched = clock.listened
        for name, slot, why in doubt.closed:
            rows = self.signal(CLOSE, known(clock), slot)
            rows.keys, rows.why, rows.heard_by = [name], why, WAITING
            yield rows
        if doubt.event:
            yield (rows := self.doubted_rows(doubt.event))
            self.keys.names[rows.first.slot] = doubt.event.key
        self.keys.name_opened()

    def doubted_rows(self, event: DoubtedEvent) -> Rows:
        """A doubted event, at the present time."""
        rows = self.signal(EVENTS, known(self.clock))
        rows.keys, rows.symbols, rows.heard_by = [event.key], [event.symbol], WAITING
        for name, value in event.row.items():
            rows.table[name] = value
        readings = {name: np.array([value]) for name, value in event.readings.items()}
        rows.batch = Batch(rows.symbols, [event.key], readings=readings, dues=[event.due])
        rows.traits, rows.first.opens = np.array([event.traits], np.uint16), event.opens
        rows.sides = np.array(event.sides, np.uint16).reshape(-1, 1)
        rows.marks = {rule: np.array([mark], np.int32) for rule, mark in event.marks.items()}
        return rows

    def due(self, waiting: bool) -> float:
        """When `advance` next has work here. `waiting` is whether a stage needs the time."""
        clock, idle_at = self.clock, lists.idle_at(self.keys.head, self.keys.rows)
        if clock.interrupted and (waiting or idle_at < math.inf):
            # At once: nothing that waits can go on without the time.
            return 0.0 if math.isnan(clock.now) else float(clock.now)
        if math.isnan(clock.now):
            return math.inf
        if self.doubt or clock.apart:
            return float(clock.now + SLACK_SECONDS)  # The next event may settle it, if it is soon.
        return float(clock.highest + (idle_at - clock.listened) + _PAST_ROUNDING)

    # Keys

    def evict(self, number: int) -> Iterator[Rows]:
        """Close so many of the longest idle keys."""
        for _ in range(number):
            resting = self.keys.oldest(RESTING_RING)
            slot = resting or self.keys.rows[WATCHED_RING].newer
            yield self._close(slot, "forgotten" if resting else "evicted", known(self.clock))

    def _close(self, slot: int, why: Closing, time: float, seq: int | None = None) -> Rows:
        keys, rows = self.keys, self.signal(CLOSE, time, slot, seq)
        key = keys.names[slot] or ""
        if why == "idle" and math.isnan(keys.head.timeout):
            lists.join(keys.head, keys.rows, slot, RESTING)
        else:
            keys.close(key)
            keys.head.evicted += why == "evicted"
            keys.head.expired += why != "evicted"
        rows.keys, rows.why = [key], why
        if self.doubt:
            self.doubt.closed.append((key, slot, why))
            rows.heard_by = PROMPT
        return rows

    def keep_keys(self, slots: Array, length: int) -> None:
        if self.clock.apart:
            self.clock.apart = max(int(np.argmax(slots == self.clock.apart)), BLANK)
        self.keys.keep_keys(slots, length)


def _doubted(rows: Rows) -> DoubtedEvent:
    row = {name: getattr(rows.first, name) for name in _DOUBTED_COLUMNS}
    marks = {rule: int(each[0]) for rule, each in rows.marks.items() if isinstance(rule, str)}
    sides, readings = rows.sides[:, 0].tolist(), rows.readings().items()
    given = {name: float(values[0]) for name, values in readings if math.isfinite(values[0])}
    event = DoubtedEvent(rows.keys[0], rows.symbols[0], row, sides, marks, given)
    event.traits, event.opens = rows.traits[0].tolist(), bool(rows.first.opens)
    event.due = rows.batch.dues[rows.start] if rows.batch.dues else None
    return event
