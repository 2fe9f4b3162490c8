"""A curve: for every key, how long until one thing comes: its next event, its end or a target.

>>> curve, rows = Curve(shaping.new(NEXT, True, (), False)), Rows(100)
>>> rows.table["time"] = rows.table["now"] = np.arange(100) * 10.0
>>> _ = curve.take(rows)
>>> curve.read(0, QUANTILES).tolist()
[10.0, 10.0, 10.0]
"""

import math

import numpy as np

from streamphi.core.kit.compiling import Array, direct
from streamphi.core.kit.tables import POOL, Holder, Recodings, records, resized
from streamphi.core.rows.batch import NO_MARKS, NO_SIDES, NO_TRAITS, Rows, none_for_nan
from streamphi.core.rows.excused import NO_EDGES, Excused
from streamphi.core.rows.layout import BLANK, CLOSE, EVENTS, MOVE, PASS, PEEK, READ, RESUME, STOP
from streamphi.core.values import Waits
from streamphi.core.waits import shaping
from streamphi.core.waits.following import MOST_ROWS, follow, shift
from streamphi.core.waits.quantiles import CHANCES, LEVELS, QUANTILES, WHOLE
from streamphi.core.waits.state import CONTEXT, NEXT, Arrays

__all__ = ["NEXT", "Curve"]

NO_CHAINS, _NO_READINGS = np.zeros((1, 0)), np.zeros((0, 0))
MOST_SIDES = 4  # Fields that get contexts of their own. All of them count as traits.
_SHORTEST_TRACE, _LONGEST_TRACE = 4, 1024  # Rows. More make a kernel call's own cost small.
_NONE = np.array(None)


def _listed(readings: Array) -> list[Waits]:
    if len(readings) == 1:
        return [none_for_nan(readings[0].tolist())]
    if (unknown := np.isnan(readings)).any():
        readings = np.where(unknown, _NONE, readings)
    listed: list[Waits] = readings.tolist()
    return listed


class Curve(Holder[Arrays]):
    """The owner of one curve's arrays. It gives the kernels their room.

    With a `depth` of WHOLE, it writes the whole curve after each event into the rows' `end_curves`.
    The `excused` periods teach it nothing. They are for a curve without horizons.
    """

    def __init__(self, arrays: Arrays, excused: Excused | None = None) -> None:
        self._excused = excused
        self.head, self._traced = records(arrays.head)[0], _SHORTEST_TRACE
        self.timed = bool(self.head.timed)
        self.depth = QUANTILES if self.timed else CHANCES
        self.adopt(arrays)
        example = (self.tables, 0, Rows().table, 0, NO_MARKS, NO_SIDES, NO_TRAITS, NO_CHAINS)
        self._follow = direct(follow, *example, NO_EDGES, True, _NO_READINGS, 0)

    def adopt(self, tables: Arrays) -> None:
        self.tables = c = shaping.indexed(tables, self._traced)
        self._slots, self._ticks = records(c.slots), records(c.ticks)
        self.spans: list[float] = c.horizons["span"][: self.head.horizons].tolist()
        self._fields, self._width = c.sides.shape[1], len(LEVELS) + len(self.spans)

    def take(self, rows: Rows, marks: Array = NO_MARKS, chains: Array = NO_CHAINS) -> list[Waits]:
        """For each prediction that the rows carry, gives the quantiles and the horizons' chances.

        `chains` has, by row and horizon, the probability by the active map.
        """
        kind, row = rows.kind, rows.first
        if kind in (EVENTS, READ, PEEK):
            if kind == EVENTS:
                self._widen(min(len(rows.sides), MOST_SIDES), rows.traits.shape[1])
            out, whole = _NO_READINGS, self.depth == WHOLE and kind != READ
            if self.depth == WHOLE:
                out = np.empty((rows.count, self._width + len(self.tables.edges)))
            elif rows.predictions is not None:
                out = np.empty((rows.count, self._width))
            if kind == PEEK:
                self._peek(rows, marks, out)
            else:
                self._run(rows, rows.table, marks, chains, out)
            if whole:
                rows.end_curves = out[:, self._width :].copy()
            return _listed(out[:, : self._width]) if rows.predictions else []
        if (kind == PASS and self.due <= row.time) or (kind == CLOSE and self.is_open(row.slot)):
            self._run(rows, rows.table)
        elif kind == STOP and self.timed:
            self.end_all(STOP, rows.frozen)
        elif kind == MOVE and self.is_open(row.slot):
            self.move(np.array([row.slot]), row.time)
        elif kind == RESUME:
            self._resume(rows)
        return []

    def _widen(self, fields: int, traits: int) -> None:
        if fields > self._fields:
            self.adopt(shaping.with_sides(self.tables, fields))
        if traits > self.tables.traits.shape[1]:
            self.adopt(shaping.with_traits(self.tables, traits))

    def _run(
        self,
        rows: Rows,
        table: Array,
        marks: Array = NO_MARKS,
        chains: Array = NO_CHAINS,
        out: Array = _NO_READINGS,
    ) -> None:
        done, head, kind, sides, frozen = 0, self.head, rows.kind, rows.sides, rows.frozen
        traits, excused = rows.traits, self._excused.edges() if self._excused else NO_EDGES
        while done < len(table):
            done = self._follow(
                self.tables,
                kind,
                table,
                done,
                marks,
                sides,
                traits,
                chains,
                excused,
                frozen,
                out,
                self.depth,
            )
            if traced := head.traced:
                head.traced = 0
                self.hear_trace(rows, self.tables.trace[:, :traced])
            if done < len(table):
                self._make_room(traced)

    def hear_trace(self, rows: Rows, trace: Array) -> None:
        """By horizon, each new probability of a key that these rows led to."""

    def _make_room(self, traced: int) -> None:
        c, head = self.tables, self.head
        if head.rows + c.rows.shape[1] > MOST_ROWS:
            c = shaping.halved(c)
        if (rows := head.rows + c.rows.shape[1]) > len(c.contexts):
            c = resized(c, CONTEXT, min(rows + rows // 2, MOST_ROWS))
        if head.questions == len(c.questions) and not head.free:
            c = resized(c, POOL, 2 * len(c.questions) + 2)
        longer = traced == self._traced < _LONGEST_TRACE
        self._traced *= 4 if longer else 1
        if longer or c is not self.tables:
            self.adopt(c)

    def _peek(self, rows: Rows, marks: Array, out: Array) -> None:
        """Note an event in a copy of its key. BLANK holds that, as no event ever has this slot."""
        c, table = self.tables, rows.table.copy()
        blank = c.slots[BLANK].copy()
        c.slots[BLANK], c.sides[BLANK] = c.slots[rows.first.slot], c.sides[rows.first.slot]
        table["slot"] = BLANK
        self._run(rows, table, marks, NO_CHAINS, out)
        c.slots[BLANK], c.sides[BLANK], c.traits[BLANK] = blank, 0, 0

    def _for_open_keys(self, rows: Rows) -> None:
        slots = np.flatnonzero(self.tables.slots["events"])
        table = rows.table.repeat(len(slots))
        table["slot"] = slots
        self._run(rows, table)

    def end_all(self, kind: int, frozen: bool) -> None:
        """STOP drops every question, as watched until the latest known time. CLOSE, every key."""
        rows = Rows()
        rows.kind, rows.frozen = kind, frozen
        rows.first.time, rows.first.origin = self.head.now, self.head.origin
        self._for_open_keys(rows)

    def _resume(self, rows: Rows) -> None:
        """What came meanwhile counts as just now, and a timed target is asked again."""
        row, keys = rows.first, self.tables.slots
        self.head.now = row.time
        if self.timed:
            adrift = (keys["untimed"] > 0) | (keys["time"] > row.time)
            self.move(np.flatnonzero(adrift & (keys["events"] > 0)), row.time)
        if self.timed and self.spans:
            self.head.week = row.minute - math.floor((row.time + row.origin) / 60)
            self._for_open_keys(rows)

    def move(self, slots: Array, time: float) -> Array:
        """Move all the times of some open keys, so that each one's last event is at `time`."""
        seconds: Array = np.nan_to_num(time - self.tables.slots["time"][slots])
        shift(self.tables, slots, seconds)
        return seconds

    @property
    def due(self) -> float:
        """When the next tick is."""
        due: float = self._slots[self._ticks[1]].tick
        return due

    def is_open(self, slot: int) -> bool:
        return bool(self._slots[slot].events)

    def read(self, slot: int, depth: int, chains: Array = NO_CHAINS) -> Array:
        """A key's reading, as `quantiles.read` lays it out."""
        rows, c = Rows(), self.tables
        out = np.empty((1, self._width + len(c.edges) * (depth == WHOLE)))
        rows.first.slot = slot
        self._follow(
            c,
            READ,
            rows.table,
            0,
            NO_MARKS,
            NO_SIDES,
            NO_TRAITS,
            chains,
            NO_EDGES,
            True,
            out,
            depth,
        )
        return out.ravel()

    def keep_keys(self, slots: Array, length: int) -> None:
        self.tables = shaping.compacted(self.tables)
        super().keep_keys(slots, length)

    def recode(self, recodings: Recodings) -> None:
        self.adopt(shaping.recoded(self.tables, recodings))

    def shrink(self) -> None:
        self.adopt(shaping.halved(self.tables))
