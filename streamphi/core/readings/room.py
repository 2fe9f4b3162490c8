"""Makes room in the tables for readings: for more series and names, and for other horizons."""

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.kit.packing import below, require
from streamphi.core.kit.tables import POOL, Axis, kept, resized
from streamphi.core.readings.state import FIT, NAME, OUTLOOKS, PENDING, QUESTIONS, ReadingTables
from streamphi.core.rows.layout import WEEK_MINUTES


def _widths(t: ReadingTables) -> dict[Axis, int]:
    """How many outlooks and questions a series has."""
    return {OUTLOOKS: 1 + len(t.horizons), QUESTIONS: 1 + len(t.horizons) * PENDING}


def with_pool(t: ReadingTables, length: int) -> ReadingTables:
    for axis, width in {POOL: 1, **_widths(t)}.items():
        t = resized(t, axis, length * width)
    return t


def with_names(t: ReadingTables, count: int) -> ReadingTables:
    return resized(resized(t, NAME, count), FIT, count * (1 + len(t.horizons)))


def closed_up(t: ReadingTables) -> ReadingTables:
    """The tables without the series that were given back."""
    used = np.arange(len(t.series)) <= t.head["highest"][0]
    following, at = t.series["next"].tolist(), int(t.head["free"][0])
    while at:
        used[at], at = False, following[at]
    rows = np.flatnonzero(used)
    for axis, width in {POOL: 1, **_widths(t)}.items():
        t = kept(t, axis, (rows[:, None] * width + np.arange(width)).ravel(), len(rows) * width)
    t.head["free"], t.head["highest"] = 0, len(rows) - 1
    return t


def with_horizons(t: ReadingTables, horizons: list[float]) -> ReadingTables:
    """The tables for these horizons. What was learnt for any of them is kept."""
    old = t.horizons.tolist()
    if old == horizons:
        return t
    spans = [0, *(old.index(each) + 1 if each in old else -1 for each in horizons)]
    outlooks = _regrouped(t.outlooks, 1 + len(old), spans)
    regressions = _regrouped(t.regressions, 1 + len(old), spans)
    places = [0] + [-1] * (len(horizons) * PENDING)
    questions = _regrouped(t.questions, _widths(t)[QUESTIONS], places)
    return t._replace(
        horizons=np.array(horizons, float),
        outlooks=outlooks,
        questions=questions,
        regressions=regressions,
    )


def _regrouped(rows: Array, width: int, places: list[int]) -> Array:
    """Of each group of `width` rows, those at these places. The place -1 gives a blank."""
    groups = np.zeros((len(rows) // width, width + 1), rows.dtype)
    groups[:, :width] = rows.reshape(-1, width)
    return np.take(groups, places, axis=1).ravel()


def check(t: ReadingTables, names: int) -> None:
    """Raise `DamagedSnapshot` if a kernel could leave these tables, or never leave a list."""
    series, head, widths = t.series, t.head[0], _widths(t)
    require(t.horizons.ndim == 1 and len(t.users) == max(names, 1), "readings' names")
    require(len(t.regressions) == len(t.users) * widths[OUTLOOKS], "readings' regressions")
    require(len(t.outlooks) == len(series) * widths[OUTLOOKS], "readings' outlooks")
    require(len(t.questions) == len(series) * widths[QUESTIONS], "readings' questions")
    require(below(series["minute"] + 1, WEEK_MINUTES + 1), "readings' times")
    require(below(series["half_hour"], WEEK_MINUTES // 30), "readings' times")

    pointed = np.concatenate([t.keys["first"], series["next"], [head["free"]]])
    require(np.array_equal(np.sort(pointed[pointed > 0]), np.arange(head["highest"]) + 1), "lists")
    at, listed = t.keys["first"][t.keys["first"] > 0], 0
    while len(at):
        listed += len(at)
        at, before = series["next"][at], at
        require((series["name"][at] > series["name"][before])[at > 0].all(), "lists")
        at = at[at > 0]
    following, free = series["next"].tolist(), int(head["free"])
    require(listed == head["series"], "lists")
    while free:
        listed, free = listed + 1, following[free]
    require(listed == head["highest"], "lists")
