"""Migrates the bodies that lay inside format 2's sections: curves, warnings and precursors.

Version 1 of each left out the rows that were not in use. Version 2 holds whole tables.
"""

import math
from typing import Any

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.kit.packing import Section, below, pack, require, version_of

_BLANK = 1
_BY_KEY, _BY_QUESTION = ("slots", "sides", "cursors", "chances"), ("questions", "rows", "inputs")


def _longer(items: Array, length: int, fill: float = 0, before: int = 0) -> Array:
    longer = np.full((length, *items.shape[1:]), fill, items.dtype)
    longer[before : before + len(items)] = items[: length - before]
    return longer


def curve(body: bytes, keys: int) -> bytes:
    if version_of(body) > 1:  # Format 1's migration made it.
        return body
    section = Section({"curve": body}, "curve", 1)
    (_, questions, rows), columns = section.values(tuple[int, int, int]), section.take_all()
    require(max(questions, rows) <= 1 << 25, "waits")
    late_in = columns["questions.late_in"]
    columns["questions.late_in"] = np.where(late_in < 0, _BLANK, late_in).astype(late_in.dtype)
    for name, items in columns.items():
        table = name.partition(".")[0]
        if table in _BY_KEY:
            fill = {"slots.tick": math.inf, "chances": math.nan}.get(name, 0)
            columns[name] = _longer(items, keys, fill)
        elif table in _BY_QUESTION:
            columns[name] = _longer(items, questions, before=1)
        elif table in ("contexts", "counts"):
            columns[name] = _longer(items, rows)
    # A stray time could leave a bin with a mean wait below its lower edge.
    parts = columns["parts"] = columns["parts"].copy()
    parts[1:, :, 1] = np.maximum(
        parts[1:, :, 1], columns["edges"][:-1, None] * (parts[1:, :, 0] > 0)
    )
    return pack(2, None, columns | _for_traits(columns, keys, questions, rows))


def _for_traits(old: dict[str, Array], keys: int, questions: int, rows: int) -> dict[str, Array]:
    """Version 2 has the traits as input 5, and counts each context's open questions."""
    weights = np.insert(np.insert(old["weights"], 5, 0, axis=2), 3 + 5, 0, axis=1)
    weights[:, [0, 1, 3 + 5], 5] = 0.7, 0.09, 0.09
    pending, links = list[int](), old["questions.next"].tolist()
    for question in old["cursors"][:, -1].tolist():
        while question and len(pending) < questions:
            pending.append(question)
            question = links[question]
    settled = old["counts"][:, 0, 0].astype(np.int64)
    return {
        "weights": weights,
        "inputs": np.insert(old["inputs"], 5, 0, axis=2),
        "open": np.bincount(old["rows"][pending, 25], minlength=rows) - settled,
        "traits": np.zeros((keys, 0), np.uint16),
        "asked_traits": np.zeros((questions, 0), np.uint16),
        "trait_weights": np.zeros((len(weights), 0, 2), np.float32),
    }


def warnings(body: bytes, keys: int, tells: bool) -> tuple[bytes, list[dict[str, Any]]]:
    """Also gives the alerts that stand."""
    section = Section({"warnings": body}, "warnings", 1)
    alerts, slots = (
        section.values(dict[int, dict[str, Any]]),
        section.take("slots").astype(np.int64),
    )
    require(below(slots, keys), "warnings")
    columns = section.take_all() | {"counts.tells": np.array([int(tells)])}
    for name, items in columns.items():
        if name.startswith("keys."):
            columns[name] = np.zeros((keys, *items.shape[1:]), items.dtype)
            columns[name][slots] = items
    untold = np.setdiff1d(np.arange(keys * tells), list(alerts))  # They are raised anew.
    for name in {"keys.warned", "keys.came_true"} & columns.keys():
        columns[name][untold] &= ~np.uint16(1)
    return pack(2, None, columns), list(alerts.values())


def tally(question: str, body: bytes) -> bytes:
    """Times were kept without all that the clock had been set by."""
    section = Section({"precursors": body}, "precursors", 1)
    clock_set, columns = section.values(float), section.take_all()
    timed = question.split()[-2] == "True"
    columns["keys.came"] = columns["keys.came"] + clock_set
    columns["open.asked"] = columns["open.asked"] + clock_set * timed
    return pack(2, None, columns)
