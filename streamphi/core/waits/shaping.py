"""Makes a curve's arrays, changes their shapes, and saves them."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from streamphi.core.kit import tables
from streamphi.core.kit.compiling import Array, doubled, grown
from streamphi.core.kit.lanes import LANES
from streamphi.core.kit.packing import Section, below, pack, require, stored_columns
from streamphi.core.kit.tables import POOL, Recodings
from streamphi.core.symbols.engine.counting import UNSEEN
from streamphi.core.waits import state as kind
from streamphi.core.waits.contexts import kind_of
from streamphi.core.waits.following import MOST_ROWS, index
from streamphi.core.waits.questions import LONGEST_LEAD
from streamphi.core.waits.state import (
    BASE,
    CONTEXT,
    CONTEXTS,
    COVARIANCE,
    ENDED,
    FIRST_VARIANCES,
    REACHED,
    RECENT,
    SIDES,
    WEIGHTS,
    Arrays,
)
from streamphi.core.waits.traits import PLACES

VERSION = 2
FIRST_WEIGHT = 0.09  # Well under 1, as the contexts mostly repeat each other's evidence.
LONE_WEIGHT = 0.3  # For one telling symbol, and for a pattern's progress, which nothing repeats.
TRAITS_WEIGHT = 0.7
DOUBT = 0.1  # A weight's standard deviation at first. It is wider for those that may end near 1.
WIDE_DOUBT = 0.3
# Edges double: for a timed target from a 64th of its first horizon to 8,192 times that, for other
# waits from a quarter of a second to a year, and for events up to the longest horizon there is.
_AROUND_HORIZON, _SECONDS, _EVENTS = (
    2.0 ** np.arange(*ends) for ends in ((-6, 14), (-2, 26), (0, 11))
)
_SECONDS_SCALE, _EVENTS_SCALE = 3600.0, 4.0  # Where no horizon gives one.
# How many symbols' codes the contexts of each kind begin with.
_SYMBOLS_IN = np.zeros(512, np.int64)
_SYMBOLS_IN[SIDES:] = 1
_SYMBOLS_IN[[kind.LAST, kind.RUN, kind.GAP, kind.HOUR_LAST, kind.SINCE_LAST]] = 1
_SYMBOLS_IN[[kind.HEAT_LAST, kind.COUNT, kind.LAST_TWO, kind.LAST_THREE]] = 1, 1, 2, 3


@cache
def _first_weights(width: int) -> Array:
    weights = np.zeros((COVARIANCE + width, width))
    alone = [kind.STRONGEST, CONTEXTS + kind.PROGRESS]
    weights[WEIGHTS, CONTEXTS:], weights[WEIGHTS, alone] = FIRST_WEIGHT, LONE_WEIGHT
    weights[FIRST_VARIANCES] = DOUBT**2
    weights[FIRST_VARIANCES, [kind.CHAIN, *alone]] = WIDE_DOUBT**2
    weights[WEIGHTS, kind.TRAITS], weights[FIRST_VARIANCES, kind.TRAITS] = (
        TRAITS_WEIGHT,
        WIDE_DOUBT**2,
    )
    weights[COVARIANCE:] = np.diag(weights[FIRST_VARIANCES])
    return weights


def new(awaits: int, timed: bool, spans: Sequence[float], chained: bool) -> Arrays:
    """`spans` rise. If `chained`, the chain gives a start to each that is finite."""
    scale = _SECONDS_SCALE if timed else _EVENTS_SCALE
    scale = spans[0] if spans and spans[0] < math.inf else scale
    grid = _EVENTS if not timed else scale * _AROUND_HORIZON if spans else _SECONDS
    edges = np.array(sorted({0.0, *grid.tolist(), *spans, math.inf}))
    head = np.zeros(1, kind.HEAD)
    head["awaits"], head["timed"], head["scale"] = awaits, timed, scale
    head["rows"], head["questions"], head["horizons"] = BASE + 1, 1, len(spans)
    count, width = max(len(spans), 1), CONTEXTS + SIDES
    horizons, weights = np.zeros(count, kind.HORIZON), _first_weights(width)[None].repeat(count, 0)
    if spans:
        weights[:, WEIGHTS, CONTEXTS + kind.WEEKDAY] = 0  # It takes weeks to show, if ever.
    for at, span in enumerate(spans):
        horizon = horizons[at]
        horizon["span"], horizon["edge"] = span, edges.searchsorted(span)
        if chained and span < math.inf:
            horizon["chained"], horizon["lead"] = True, -LONGEST_LEAD
            weights[at, WEIGHTS, : kind.TRAITS] /= 2
            weights[at, WEIGHTS, CONTEXTS:] /= 2
            weights[at, WEIGHTS, [kind.BASE_ODDS, kind.CHAIN]] = -0.5, 0.5
    return tables.new(
        Arrays,
        head=head,
        edges=edges,
        horizons=horizons,
        weights=weights,
        parts=np.zeros((len(edges), kind.PARTS, 2)),
        counts=np.zeros((BASE + 1, 2, len(edges)), np.float32),
        sides=np.zeros((2, 0), np.uint16),
        traits=np.zeros((2, 0), np.uint16),
        asked_traits=np.zeros((1, 0), np.uint16),
        trait_weights=np.zeros((count, 0, 2), np.float32),
        cursors=np.zeros((2, count), np.int32),
        chances=np.full((2, count), math.nan),
        rows=np.zeros((1, RECENT + SIDES), np.uint16),
        inputs=np.zeros((1, count, width + 2), np.float32),
    )


def indexed(c: Arrays, traced: int) -> Arrays:
    """The arrays with those that aren't stored made anew, and a trace of so many rows."""
    c = c._replace(
        table=np.zeros(doubled(2, 2 * len(c.contexts)), np.int32),
        ticks=np.zeros(2 * len(c.slots), np.int32),
        ratios=np.ones((len(c.horizons), RECENT)),
        trace=np.zeros((c.head["horizons"][0], traced), kind.TRACE),
    )
    index(c)
    return c


def with_sides(c: Arrays, fields: int) -> Arrays:
    more, width = fields - c.sides.shape[1], c.weights.shape[2]
    weights = _first_weights(width + more)[None].repeat(len(c.weights), 0)
    weights[:, : COVARIANCE + width, :width] = c.weights
    return c._replace(
        weights=weights,
        sides=np.pad(c.sides, ((0, 0), (0, more))),
        rows=grown(c.rows, c.rows.shape[1] + more, axis=1),
        inputs=np.insert(c.inputs, [width] * more, 0, axis=2),
    )


def with_traits(c: Arrays, traits: int) -> Arrays:
    more = ((0, 0), (0, traits - c.traits.shape[1]))
    return c._replace(
        traits=np.pad(c.traits, more),
        asked_traits=np.pad(c.asked_traits, more),
        trait_weights=grown(c.trait_weights, PLACES, axis=1),
    )


def with_horizons(c: Arrays, spans: Sequence[float], chained: bool) -> Arrays:
    """No question may be open. A new horizon starts from the weights of the nearest old one."""
    for span in set(spans) - set(c.edges.tolist()):
        c = _split(c, span)
    fresh, old = new(kind.TARGET, bool(c.head["timed"][0]), spans, chained), c.horizons
    weights = with_sides(fresh, c.sides.shape[1]).weights if c.sides.size else fresh.weights
    chances = np.full((len(c.slots), len(spans)), math.nan)
    trait_weights = np.zeros((len(spans), *c.trait_weights.shape[1:]), np.float32)
    for at, span in enumerate(spans):
        distances = [0 if s == span else abs(math.log(s) - math.log(span)) for s in old["span"]]
        nearest = int(np.argmin(distances))
        trait_weights[at] = c.trait_weights[nearest]
        if old["span"][nearest] == span:
            fresh.horizons[at], chances[:, at] = old[nearest], c.chances[:, nearest]
        if old["chained"][nearest] == fresh.horizons["chained"][at]:
            weights[at] = c.weights[nearest]
    fresh.horizons["edge"], c.head["horizons"] = c.edges.searchsorted(spans), len(spans)
    return c._replace(
        horizons=fresh.horizons,
        weights=weights,
        trait_weights=trait_weights,
        cursors=np.zeros(chances.shape, np.int32),
        chances=chances,
        inputs=np.zeros((len(c.questions), len(spans), c.inputs.shape[2]), np.float32),
    )


def _split(c: Arrays, edge: float) -> Arrays:
    """Cut a bin in two, and share its waits as its parts do, or else evenly."""
    at = int(c.edges.searchsorted(edge))
    low, high, (sizes, means) = c.edges[at - 1], c.edges[at], c.parts[at].T
    even = (edge - low) / (high - low)
    share = sizes[means <= edge].sum() / sizes.sum() if sizes.any() else even
    counts = np.insert(c.counts, at, c.counts[:, :, at], axis=2)
    counts[:, ENDED, at] *= share
    counts[:, :, at + 1] -= counts[:, ENDED, at, None]
    parts, edges = np.insert(c.parts, at, 0, axis=0), np.insert(c.edges, at, edge)
    parts[at + 1] = 0
    for size, mean in zip(sizes[sizes > 0], means[sizes > 0], strict=True):
        into = at + (mean > edge)
        low, high = edges[into - 1], edges[into]
        part = parts[into, min(int(kind.PARTS * (mean - low) / (high - low)), kind.PARTS - 1)]
        part[:] = part[0] + size, (part[0] * part[1] + size * mean) / (part[0] + size)
    return c._replace(edges=edges, counts=counts, parts=parts)


def halved(c: Arrays) -> Arrays:
    """Keep the more used half of the contexts."""
    use = c.counts[: c.head["rows"][0], REACHED, 0]
    kept = np.zeros(len(use), bool)
    kept[np.argsort(-use, kind="stable")[: (len(use) + 1) // 2]] = True
    return _only(c, kept)


def _only(c: Arrays, kept: Array) -> Arrays:
    kept[: BASE + 1] = True
    c.head["rows"] = count = np.count_nonzero(kept)
    return tables.kept(c, CONTEXT, np.flatnonzero(kept), int(count))


def compacted(c: Arrays) -> Arrays:
    """Give back the room of the questions that are free."""
    head, links = c.head[0], c.questions["next"].tolist()
    kept, free = np.ones(head["questions"], bool), int(head["free"])
    while free:
        kept[free], free = False, links[free]
    numbers = np.flatnonzero(kept)
    head["questions"], head["free"], head["swept"] = len(numbers), 0, 0
    return tables.kept(c, POOL, numbers, len(numbers))


def recoded(c: Arrays, recodings: Recodings) -> Arrays:
    """What was learnt follows its symbols to their new codes, or is forgotten with them."""
    contexts = c.contexts[: c.head["rows"][0]]
    kinds, codes = kind_of(contexts), contexts.view("<u2").reshape(-1, 4)
    kinds[: BASE + 1], kept = kind.QUIET, np.ones(len(contexts), bool)
    for column, table in recodings.items():
        if column == 0:
            tables.recoded(c, table)
        elif column <= c.sides.shape[1]:
            c.sides[:, column - 1] = table[c.sides[:, column - 1]]
        for place in (1,) if column else range(3):
            holds = kinds == SIDES + column - 1 if column else _SYMBOLS_IN[kinds] > place
            codes[holds, place] = table[codes[holds, place]]
            kept &= ~holds | (codes[:, place] != UNSEEN)
    return _only(c, kept)


def saved(c: Arrays) -> bytes:
    for scratch in (c.questions, c.rows, c.inputs, c.asked_traits):  # It would show what was read.
        scratch[0] = 0
    return pack(VERSION, None, stored_columns(c))


def loaded(body: bytes) -> Arrays:
    c = Section({"curve": body}, "curve", VERSION).tables(Arrays)
    require(c.sides.ndim == c.traits.ndim == 2 and _has_its_shapes(c) and _stays_within(c), "waits")
    return c


def _has_its_shapes(c: Arrays) -> bool:
    head, bins, horizons, fields = c.head[0], c.edges.size, len(c.horizons), c.sides.shape[1]
    inputs, parts = CONTEXTS + SIDES + fields, (bins, kind.PARTS, 2)
    return bool(
        (horizons, head["traced"]) == (max(head["horizons"], 1), 0)
        and min(head["horizons"], head["pending"], head["late"], head["swept"]) >= 0
        and (c.weights.shape, c.parts.shape) == ((horizons, COVARIANCE + inputs, inputs), parts)
        and (c.edges.ndim, c.contexts.ndim, *c.counts.shape[1:]) == (1, 1, 2, bins)
        and c.cursors.shape[1:] == c.chances.shape[1:] == (horizons,)
        and c.rows.shape[1:] == (RECENT + SIDES + fields,)
        and c.inputs.shape[1:] == (horizons, inputs + 2)
        and c.asked_traits.shape[1:] == c.traits.shape[1:]
        and c.trait_weights.shape == (horizons, PLACES * (c.traits.shape[1] > 0), 2)
        and c.open.ndim == 1
        and BASE < head["rows"] <= min(len(c.contexts), MOST_ROWS)
        and 0 < head["questions"] <= len(c.questions)
        and len(c.slots) == doubled(2, len(c.slots))
        and 2 * bins >= LANES  # So that whole vectors of bins lie within a row.
    )


def _stays_within(c: Arrays) -> bool:
    """Whether every list ends, and the indexes that no declaration covers lead somewhere."""
    slots, questions, bins = c.slots, c.questions[: c.head["questions"][0]], len(c.edges)
    links = np.concatenate([questions["next"], c.head["free"], slots["late"], c.cursors[:, -1]])
    return (
        below(links, len(questions))
        and bool((np.bincount(links)[1:] == 1).sum() == len(questions) - 1)
        and all(below(edges, bins) for edges in (c.horizons["edge"], questions["probe"].clip(0)))
        and below(questions["counted"], bins + 1)
        and below(slots["known"], RECENT + 1)
        and bool((slots["tick"] > -math.inf).all() and slots["lates"].min() >= 0)
    )
