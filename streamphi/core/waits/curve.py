"""One thing awaited, for every key of a stream: a key's next event, its end, or a target.

>>> curve = Curve.new(NEXT)
>>> steps = np.zeros(100, STEP)
>>> steps["time"] = steps["now"] = np.arange(100) * 10.0
>>> _ = curve.follow(EVENTS, steps, sides=np.zeros((100, 0), "<u2"))
>>> curve.read(0, QUANTILES)
[10.0, 10.0, 10.0]
"""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from streamphi.core.kit.compiling import Array, direct
from streamphi.core.observers.steps import STEP
from streamphi.core.waits import shaping
from streamphi.core.waits.following import (
    CUT,
    EVENTS,
    MOST_ROWS,
    PROBABILITIES,
    follow,
    shift,
)
from streamphi.core.waits.quantiles import LEVELS, QUANTILES, SPARE, read
from streamphi.core.waits.state import NEXT, Arrays

__all__ = ["EVENTS", "NEXT", "QUANTILES", "Curve", "steps_at"]

_NO_STEP, _NO_MARK, _NO_SIDES = np.zeros(0, STEP), np.zeros(0, np.int64), np.zeros((0, 0), "<u2")
_NO_CHAINS, _NO_TRACE = np.zeros(0), np.zeros((0, PROBABILITIES))
_LONGEST_TRACE = 1024  # Rows from one call of the kernel. They make the call's own cost small.


def steps_at(slots: Array | Sequence[int], time: float) -> Array:
    """Steps that are no events."""
    steps = np.zeros(len(slots), STEP)
    steps["slot"], steps["time"] = slots, time
    return steps


class Curve:
    """Gives the kernels their room. `arrays` is replaced as it grows."""

    def __init__(self, arrays: Arrays) -> None:
        self._adopt(arrays)
        self.head = arrays.head[0]
        self.timed = bool(self.head["timed"])
        self._follow = direct(follow, arrays, 0, _NO_STEP, 0, _NO_MARK, _NO_SIDES, _NO_CHAINS, True)
        self._read = direct(read, arrays, 0, 0, _NO_STEP, 0, _NO_SIDES, _NO_CHAINS, self._out)

    @classmethod
    def new(
        cls, awaits: int, timed: bool = True, spans: Sequence[float] = (), chained: bool = False
    ) -> Self:
        return cls(shaping.new(awaits, timed, spans, chained))

    def _adopt(self, c: Arrays) -> None:
        self.arrays, self._ticks, self._traced = c, c.slots["tick"], c.head["traced"]
        self.spans: list[float] = c.horizons["span"][: c.head["horizons"][0]].tolist()
        self._fields = c.sides.shape[1]
        self._out = np.zeros(len(LEVELS) + len(self.spans) + len(c.edges))
        self._brief = self._out[: len(LEVELS) + len(self.spans)]

    def follow(
        self,
        what: int,
        steps: Array,
        marks: Array = _NO_MARK,
        sides: Array = _NO_SIDES,
        chains: Array = _NO_CHAINS,
        frozen: bool = False,
        start: int = 0,
    ) -> tuple[int, Array]:
        """Take steps from `start`, until all are done or the trace is full. Gives where it got to.

        The trace holds until the next call.
        """
        if sides.shape[1] > self._fields:
            self._adopt(shaping.with_sides(self.arrays, sides.shape[1]))
        while True:
            start = self._follow(self.arrays, what, steps, start, marks, sides, chains, frozen)
            traced = self._traced.item()
            if start == len(steps) and not traced:
                return start, _NO_TRACE
            if start == len(steps) or not self._make_room(int(steps["slot"][start]), traced):
                self._traced[0] = 0
                return start, self.arrays.trace[:traced]

    def _make_room(self, slot: int, traced: int) -> bool:
        """Says whether the kernel can go on."""
        c, head = self.arrays, self.head
        if head["rows"] + c.rows.shape[1] > MOST_ROWS:
            c = shaping.halved(c)
        if (rows := int(head["rows"]) + c.rows.shape[1]) > len(c.contexts):
            c = shaping.with_rows(c, min(rows + rows // 2, MOST_ROWS))
        if head["questions"] == len(c.questions) and not head["free"]:
            c = shaping.with_questions(c, 2 * len(c.questions) + 2)
        if slot >= len(c.slots):
            c = shaping.with_slots(c, slot + 1)
        if traced == len(c.trace) < _LONGEST_TRACE:
            c = c._replace(trace=np.concatenate([c.trace] * 4))
        self._adopt(c)
        return traced < len(c.trace)

    @property
    def due(self) -> float:
        """When the next tick is."""
        due: float = self._ticks.item(self.arrays.ticks.item(1))
        return due

    def open_slots(self) -> Array:
        return np.flatnonzero(self.arrays.slots["events"])

    def is_open(self, slot: int) -> bool:
        return slot < len(self._ticks) and bool(self.arrays.slots["events"][slot])

    def cut(self, frozen: bool) -> None:
        """Drop every question, as watched until the latest known time."""
        self.follow(CUT, steps_at(self.open_slots(), self.head["now"]), frozen=frozen)

    def shift(self, slots: Array, seconds: Array) -> None:
        """Move all the times of some open keys."""
        shift(self.arrays, slots, seconds)

    def set_horizons(self, spans: Sequence[float], chained: bool, frozen: bool) -> None:
        if list(spans) != self.spans:
            self.cut(frozen)
            self._adopt(shaping.with_horizons(self.arrays, spans, chained))

    def recode(self, recodings: dict[int, dict[int, int]]) -> None:
        self._adopt(shaping.recoded(self.arrays, recodings))

    def shrink(self) -> None:
        self._adopt(shaping.halved(self.arrays))

    def compact(self) -> None:
        self._adopt(shaping.compacted(self.arrays))

    def sizes(self) -> tuple[int, int]:
        """The bytes that it holds about keys, and its other bytes."""
        c = self.arrays
        keyed = (c.slots, c.sides, c.cursors, c.chances, c.ticks, c.questions, c.rows, c.inputs)
        about_keys = sum(each.nbytes for each in keyed)
        # The trace is small, and its size would show how events were batched.
        return about_keys, sum(each.nbytes for each in c) - about_keys - c.trace.nbytes

    def read(
        self,
        slot: int,
        depth: int,
        chains: Array = _NO_CHAINS,
        coming: tuple[Array, int, Array] | None = None,
    ) -> list[float]:
        """As `reading.read`. `coming` is a step of the key, its mark and its side values."""
        c = self.arrays
        slot = slot if slot < len(c.slots) else SPARE
        if coming:
            step, mark, sides = coming
            c.slots[SPARE], c.sides[SPARE] = c.slots[slot], c.sides[slot]
            sides = np.ascontiguousarray(sides[:, : self._fields])
            self._read(c, SPARE, depth, step, mark, sides, chains, self._out)
            c.slots[SPARE], c.sides[SPARE] = 0, 0
            self._ticks[SPARE] = math.inf
        else:
            self._read(c, slot, depth, _NO_STEP, 0, _NO_SIDES, chains, self._out)
        found: list[float] = (self._out if depth > QUANTILES else self._brief).tolist()
        return found
