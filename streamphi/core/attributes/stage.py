"""The stage that turns side values and readings into each key's traits.

A value stays with its key until it is given again. The stage also marks the events at which a
reading is past a target's value.
"""

import math
from functools import lru_cache
from itertools import repeat
from zlib import crc32

import numpy as np

from streamphi.core.attributes.kernel import (
    CATEGORY,
    LEVEL_PARTS,
    MOMENTS,
    NUMBER,
    OWN_TRAITS,
    READING_TRAITS,
    SIDE_TRAITS,
    SIZE,
    AttributeTables,
    deviations,
    note_traits,
)
from streamphi.core.kit.compiling import Array, direct, grown
from streamphi.core.kit.packing import Section, require
from streamphi.core.kit.tables import new
from streamphi.core.rows.batch import NO_TRAITS, Rows
from streamphi.core.rows.layout import BLANK_ROW, CLOSE, EVENTS
from streamphi.core.stage import Setup, Stage
from streamphi.core.symbols.fields.values import TEXTS, value_of
from streamphi.core.values import Stored

MOST_NAMED = 32  # Values of a field that an explanation can name.
_NO_PLACES, _NO_VALUES = np.zeros((0, 2), np.int64), np.zeros((0, 1))
_READING_WORDS = ("{}", "the recent level of {}", "the change in {} since the start", "{}'s trend")
_OWN_WORDS = ("the last event", "the key's age", "the steps so far", "whether its last is a repeat")


class Saved(Stored):
    sides: dict[str, int] = {}  # Each field's first trait.
    readings: dict[str, int] = {}
    named: dict[str, dict[int, str]] = {}  # By field and category.
    past: dict[str, list[str | None]] = {}  # By a target's rule, the keys that are past its value.


@lru_cache(maxsize=4096)
def _meaning(text: str | None) -> tuple[float, float]:
    """A side value's category and its size. Either is NaN where it has none."""
    if text is None:
        return math.nan, math.nan
    category = 1 + crc32(text.encode(errors="replace")) % (NUMBER - 1)
    value = value_of(text)
    return category, value if value < TEXTS else math.nan


class Attributes(Stage[AttributeTables]):
    section = "attributes"

    def __init__(self, setup: Setup) -> None:
        self._settings = settings = setup.settings
        self.active = settings.mode == "predict" and bool(
            settings.targets or settings.time != "none"
        )
        self._cases, self._wants_readings = settings.keys_end, settings.targets or settings.keys_end
        t, self._saved = _new_tables(), Saved()
        if self.section in setup.snapshot:
            section = Section(setup.snapshot, self.section, self.version)
            t, self._saved = section.tables(AttributeTables), section.values(Saved)
        sides, readings = self._saved.sides, self._saved.readings
        width = OWN_TRAITS + SIDE_TRAITS * len(sides) + READING_TRAITS * len(readings)
        shapes = (*t.moments.shape, *t.traits.shape[1:], *t.levels.shape[1:])
        require(shapes == (width, width, len(readings), LEVEL_PARTS), "attributes")
        require(all(0 <= at <= width - SIDE_TRAITS for at in sides.values()), "attributes")
        require(all(0 <= at <= width - READING_TRAITS for at in readings.values()), "attributes")
        if not self.active:  # Its keys' slots may change meanwhile.
            t = t._replace(cases=t.cases[:2], traits=t.traits[:2], levels=t.levels[:2])
        self.tables = t
        self._limits = {
            settings.awaited(each)[1]: each for each in settings.targets if each.reading
        }
        self._past = {rule: set(self._saved.past.get(rule, ())) for rule in self._limits}
        self._note = direct(
            note_traits, t, BLANK_ROW, _NO_PLACES, _NO_VALUES, True, True, NO_TRAITS
        )

    def values(self) -> Saved:
        self._saved.past = {rule: sorted(keys, key=str) for rule, keys in self._past.items()}
        return self._saved

    def take(self, rows: Rows) -> None:
        if rows.kind == CLOSE:
            for keys in self._past.values():
                keys.discard(rows.keys[0])
        if rows.kind != EVENTS:
            return
        batch, places, values = rows.batch, _NO_PLACES, _NO_VALUES
        if batch.sides or (batch.readings and self._wants_readings):
            places, values = self._given(rows)
        if self._cases or len(self.tables.moments) > OWN_TRAITS:
            rows.traits = np.empty((rows.count, len(self.tables.moments)), np.uint16)
            self._note(
                self.tables, rows.table, places, values, self._cases, rows.frozen, rows.traits
            )
        for rule in self._limits:
            rows.marks[rule] = self._marks(rule, rows)

    def _given(self, rows: Rows) -> tuple[Array, Array]:
        """The `places` and `values` that the kernel takes."""
        saved, part = self._saved, slice(rows.start, rows.start + rows.count)
        places: list[tuple[int, int]] = []
        values: list[Array | tuple[float, ...]] = []
        sides = [side or {} for side in (rows.batch.sides or ())[part]]
        readings = rows.readings() if self._wants_readings else {}
        names = set[str]().union(*sides)
        if not (names <= saved.sides.keys() and readings.keys() <= saved.readings.keys()):
            self._admit(sides, readings)
        for name in names & saved.sides.keys():
            texts = [*map(dict.get, sides, repeat(name))]
            places += [(saved.sides[name], CATEGORY), (saved.sides[name] + 1, SIZE)]
            values += zip(*map(_meaning, texts), strict=True)
            named = saved.named[name]
            for text in dict.fromkeys(texts) if len(named) < MOST_NAMED else ():
                if text is not None and len(named) < MOST_NAMED:
                    named.setdefault(int(_meaning(text)[0]), text)
        for number, (name, first) in enumerate(saved.readings.items()):
            if name in readings:
                places.append((first, number))
                values.append(readings[name])
        return (np.array(places), np.array(values)) if places else (_NO_PLACES, _NO_VALUES)

    def _admit(self, sides: list[dict[str, str]], readings: dict[str, Array]) -> None:
        """Give new fields and readings their traits, in the order in which they first come."""
        saved, settings, fresh = self._saved, self._settings, list[tuple[int, bool, str]]()
        if len(saved.sides) < settings.max_side_fields:
            for name in set[str]().union(*sides).difference(saved.sides):
                fresh.append((next(n for n, side in enumerate(sides) if name in side), False, name))
        for name in readings.keys() - saved.readings.keys():
            fresh += [(int(n), True, name) for n in np.flatnonzero(np.isfinite(readings[name]))[:1]]
        for _, is_reading, name in sorted(fresh):
            t, first = self.tables, len(self.tables.moments)
            if is_reading and len(saved.readings) < settings.max_readings:
                saved.readings[name], width = first, first + READING_TRAITS
            elif not is_reading and len(saved.sides) < settings.max_side_fields:
                saved.sides[name], saved.named[name], width = first, {}, first + SIDE_TRAITS
            else:
                continue
            self.tables = t._replace(
                moments=grown(t.moments, width),
                traits=grown(t.traits, width, axis=1),
                levels=np.pad(t.levels, ((0, 0), (0, int(is_reading)), (0, 0))),
            )

    def _marks(self, rule: str, rows: Rows) -> Array:
        """3 where the reading is past the value, and 2 where there is none but the last one was."""
        target, past, marks = self._limits[rule], self._past[rule], []
        values = rows.readings().get(target.reading or "", np.full(rows.count, math.nan)).tolist()
        low = -math.inf if target.below is None else target.below
        high = math.inf if target.above is None else target.above
        for key, value, ends in zip(rows.keys, values, rows.column("ends"), strict=True):
            marks.append(
                3 * (not low <= value <= high) if math.isfinite(value) else 2 * (key in past)
            )
            (past.add if marks[-1] and not ends else past.discard)(key)
        return np.array(marks, np.int32)

    def words(self, trait: int, code: int, edge: int) -> tuple[str, str]:
        """What a trait is about, and its value in words: a number as over or under `edge`."""
        if trait < OWN_TRAITS:
            return "history", _OWN_WORDS[trait]
        for name, first in self._saved.sides.items():
            if trait == first:
                value = self._saved.named.get(name, {}).get(code)
                return name, f"the value of {name}" if value is None else f"{name} is {value}"
            if trait == first + 1:
                size = self._size(trait, edge)
                return name, _against(name, code, edge, math.copysign(math.expm1(abs(size)), size))
        name, first = max((n for n in self._saved.readings.items() if n[1] <= trait), key=_second)
        subject = _READING_WORDS[trait - first].format(name)
        return name, _against(subject, code, edge, self._size(trait, edge))

    def _size(self, trait: int, code: int) -> float:
        _, mean, variance = self.tables.moments[trait].item()
        return float(mean + deviations(code) * math.sqrt(variance))


def _second(pair: tuple[str, int]) -> int:
    return pair[1]


def _against(subject: str, code: int, edge: int, value: float) -> str:
    """
    >>> _against("amount", 9, 5, 503.2), _against("temp", 1, 5, 0.04567)
    ('amount over 503', 'temp under 0.0457')
    """
    rounded = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{subject} {'over' if code > edge else 'under'} {rounded}"


def _new_tables() -> AttributeTables:
    return new(
        AttributeTables,
        moments=np.zeros(OWN_TRAITS, MOMENTS),
        traits=np.zeros((2, OWN_TRAITS), np.uint16),
        levels=np.zeros((2, 0, LEVEL_PARTS)),
    )
