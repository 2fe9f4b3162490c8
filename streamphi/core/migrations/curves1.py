"""Makes a curve of what format 1 stored for the targets that await the same symbols.

Each had a model of its own, which counted for every context how often the symbol had come within
its span. Those counts become waits, spread at an even hazard over the bins up to that span, where
the rest were cut short. The contexts are the same. The shortest span's open questions go on.
"""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from streamphi.core.kit.compiling import Array, doubled
from streamphi.core.kit.tables import KEY, POOL, resized
from streamphi.core.rows.layout import BLANK
from streamphi.core.values import Alert
from streamphi.core.waits import shaping
from streamphi.core.waits import state as kind
from streamphi.core.waits.asking import WORTH
from streamphi.core.waits.following import MOST_ROWS
from streamphi.core.waits.hazard import LEAST_STRETCHES, SUREST
from streamphi.core.waits.state import (
    BASE,
    CONTEXTS,
    ENDED,
    REACHED,
    RECENT,
    SIDES,
    Arrays,
)

Context = tuple[int, ...]  # Its first item is its kind.
_FIRST_SIDE = 14  # The kinds before it have kept their numbers.
_WAIT_FIRST = (0, 1, 2, 4, 5, 10, 11)  # The kinds whose second item is the bin of a wait.


class Situation(Struct, array_like=True):
    symbols: tuple[int, int, int]
    run: int
    gap: int
    state: int  # `digest` gives the same numbers.
    side: tuple[int, ...]


class Question(Struct, array_like=True):
    asked: float
    probability: float
    warned: bool
    contexts: list[Context]
    inputs: list[float]
    answered: float | None


class Watch(Struct, array_like=True):
    key: str | None
    last: float
    situation: Situation
    tick: float
    hit: float | None
    heat: float
    probability: float
    over_since: float | None
    alert: Alert | None
    warned: bool
    questions: list[Question]


class DirectModel(Struct):
    counts: dict[Context, list[float]]
    weights: list[float]
    squares: list[float]


class Record(Struct):
    symbols: list[str]
    span: float
    timed: bool
    model: DirectModel
    watches: dict[int, Watch]
    calibration: list[list[float]]
    bits: float
    open: int
    offered: int
    warnings: int
    false_alarms: int
    lead: float


def curve_of(records: Sequence[Record], now: float | None, week: int) -> bytes:
    """`records` have spans that rise."""
    first = records[0]
    c = shaping.new(kind.TARGET, first.timed, [each.span for each in records], not first.timed)
    watches = [watch for each in records for watch in each.watches.values()]
    widths = [len(each.model.weights) - 2 - _FIRST_SIDE for each in records]
    if fields := max(0, *widths, *(len(watch.situation.side) for watch in watches)) * first.timed:
        c = shaping.with_sides(c, fields)
    c, rows = _with_counts(c, records)
    c = resized(c, KEY, doubled(2, max([0, *(s for each in records for s in each.watches)]) + 1))
    c = resized(c, POOL, 1 + sum(len(w.questions) for w in first.watches.values()))
    for at, record in enumerate(records):
        c.horizons["bits"][at], c.horizons["calibration"][at] = record.bits, record.calibration
        if record.model.weights:
            c.weights[at, kind.WEIGHTS] = _inputs(c, record.model.weights)
    for at, record in reversed(list(enumerate(records))):
        for slot, watch in record.watches.items():
            _keep_key(c, slot, watch)
            c.chances[slot, at] = watch.probability
    for slot, watch in first.watches.items():
        for question in watch.questions:
            _keep_question(c, slot, question, rows)
    head = c.head[0]
    head["now"], head["week"], head["offered"] = now or 0.0, week, first.offered
    head["keys"], head["stretches"] = np.count_nonzero(c.slots["events"]), LEAST_STRETCHES
    return shaping.saved(c)


def _inputs(c: Arrays, old: list[float]) -> Array:
    new, contexts = np.zeros(c.weights.shape[2]), old[2:]
    new[: len(old[:2])] = old[:2]
    new[CONTEXTS:][: len(contexts[:_FIRST_SIDE])] = contexts[:_FIRST_SIDE]
    new[CONTEXTS + SIDES :][: len(contexts[_FIRST_SIDE:])] = contexts[_FIRST_SIDE:]
    return new


def _packed(old: Context, stretch: float) -> int:
    """`stretch` is how many times longer than the curve's scale its waits' unit was."""
    of, small, *codes = old
    if of in _WAIT_FIRST and small > 0:
        small = _rebinned(small, stretch)
    elif of == kind.HOURS_QUIET:
        small, codes = codes[0] and _rebinned(codes[0], stretch), [small]
    elif of == kind.HOUR_LAST or of == kind.GAP:
        codes[1] += of == kind.GAP
    elif of >= _FIRST_SIDE:
        of, small, codes = of - _FIRST_SIDE + SIDES, 0, [codes[0], small]
    return (of - 256) << 55 | (small & 127) << 48 | sum(y << 16 * n for n, y in enumerate(codes))


def _rebinned(old: int, stretch: float) -> int:
    return int(1.5 * math.log2(1 + (2 ** ((old + 0.5) / 1.5) - 1) * stretch))


def _with_counts(c: Arrays, records: Sequence[Record]) -> tuple[Arrays, dict[int, int]]:
    """Also gives each context's row."""
    found: dict[int, Array] = {0: np.zeros((len(records), 2))}
    for at, record in enumerate(records):
        for old, counts in record.model.counts.items():
            packed = _packed(old, record.span / records[0].span) if old else 0
            found.setdefault(packed, np.zeros((len(records), 2)))[at] += counts
    for watch in records[0].watches.values():
        for old in (old for question in watch.questions for old in question.contexts):
            found.setdefault(_packed(old, 1), np.zeros((len(records), 2)))
    contexts = sorted(found, key=lambda each: (each != 0, -found[each].sum()))[: MOST_ROWS - BASE]
    c = c._replace(
        contexts=np.array([0, *contexts], np.int64),
        open=np.zeros(BASE + len(contexts), np.int64),
        counts=np.zeros((BASE + len(contexts), 2, len(c.edges)), np.float32),
    )
    c.head["rows"] = len(c.contexts)
    table = np.array([found[each] for each in contexts])
    lasted, start = np.ones(len(contexts)), 0
    for at, edge in enumerate(c.horizons["edge"].tolist()):
        total = table[:, at].sum(axis=1)
        lasts = np.minimum(np.where(total > 0, table[:, at, 0] / total.clip(1e-9), lasted), lasted)
        ends = c.edges[max(start - 1, 0) : edge + 1]
        shares = np.append([0.0] * (start == 0), (ends - ends[0]) / (ends[-1] - ends[0]))
        curve = lasted[:, None] * (lasts / lasted.clip(1e-9))[:, None] ** shares * total[:, None]
        c.counts[BASE:, REACHED, start : edge + 1] = curve[:, :-1]
        c.counts[BASE:, ENDED, start : edge + 1] = -np.diff(curve)
        lasted, start = lasts, edge + 1
    return c, {y: n for n, y in enumerate(contexts, BASE)}


def _keep_key(c: Arrays, slot: int, watch: Watch) -> None:
    key, seen, timed = c.slots[slot], watch.situation, c.head["timed"][0]
    key["events"], key["last"], key["asked"] = 1, watch.last, watch.last
    key["stretch"] = key["hit"] = key["hit_time"] = key["time"] = math.nan
    if timed:
        key["time"], key["tick"], key["heat"] = watch.last, watch.tick, watch.heat
        key["hit"] = key["hit_time"] = math.nan if watch.hit is None else watch.hit
        key["symbols"], key["state"], key["gap"] = seen.symbols, seen.state, seen.gap
        key["run"], c.sides[slot, : len(seen.side)] = 1 << max(seen.run - 1, 0), seen.side
        key["recent"][0], key["came"][0], key["known"] = seen.symbols[0], watch.last, 1


def _keep_question(c: Arrays, slot: int, old: Question, rows: dict[int, int]) -> None:
    head, key = c.head[0], c.slots[slot]
    number = int(head["questions"])
    question, inputs = c.questions[number], c.inputs[number]
    question["asked"], question["late_in"] = old.asked, BLANK
    question["worth"] = WORTH
    question["answered"] = math.inf if old.answered is None else old.answered
    for context in old.contexts:
        of = context[0] if context[0] < _FIRST_SIDE else context[0] - _FIRST_SIDE + SIDES
        c.rows[number, RECENT + of] = rows.get(_packed(context, 1), 0)
    # No other horizon was asked this, so none scores it.
    inputs[:, -2:], inputs[0, :-2] = (0.5, math.nan), _inputs(c, old.inputs)
    inputs[0, -1] = old.probability
    if not head["timed"]:
        chance = min(max(old.probability, math.exp(-SUREST)), 1 - math.exp(-SUREST))
        inputs[0, kind.CHAIN], inputs[0, -2] = math.log(chance / (1 - chance)), chance
    if c.cursors[slot, 0]:
        c.questions["next"][key["newest"]] = number
    else:
        c.cursors[slot] = number
    if old.answered is None and not key["unanswered"]:
        key["unanswered"] = number
    key["newest"], key["asked"] = number, max(key["asked"], old.asked)
    head["questions"] += 1
    head["pending"] += 1
    c.open[c.rows[number, RECENT + kind.LAST]] += 1
