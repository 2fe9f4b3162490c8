"""Counts one event for every candidate map.

A history is a row of recent codes per column, newest first. Column 0 holds the symbols; others
hold side values, times and the states of users' machines. A lens reads some columns, event by
event, as one string of tokens, and a family of the trie counts for every suffix tree over it.
"""

from typing import NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array, Item, helper, kernel, layout
from streamphi.core.kit.lanes import LANES, count_bits, equal_lanes
from streamphi.core.symbols.engine.trie import (
    MAX_TOKENS,
    ROOT,
    RUN,
    SINCE,
    START,
    Trie,
    add,
    child_of,
    count_path,
    expect_cell,
    extend,
    walk,
)

UNSEEN = 0xFFFF  # The code of a text that the alphabet lacks. It is never counted as a symbol.
CAP = LANES  # The built-in machines count up to this many events.
MARKERS = 256  # "Events since a" is kept for this many symbols: the first to appear.
AT_START = CAP + 1  # Its state before a history's first event, which a tree has too.
MAX_WIDTH = 8
LONG_AGO = 1 << 30  # Events: further back than any that is retained.
LENS = layout(family="<i4", depth="<i4", width="<i4", columns=("<i4", MAX_WIDTH))
WALK = layout(
    tokens=("<u2", MAX_TOKENS), path=("<i4", MAX_TOKENS + 2), machines=("<i4", CAP + 1), found="<i4"
)
MOMENT = layout(
    back="<i4",  # How many events ago the same key's previous one came, or 0 at its start.
    active_bits="<f4",
    blend_bits="<f4",
)


class Window(NamedTuple):
    """The latest events, in a ring whose length is a power of two."""

    rows: Array
    moments: Array


@helper
def lowest_bit(mask: int) -> int:
    return count_bits((mask & -mask) - 1)


@helper
def run_length(history: Array) -> int:
    """How often the last symbol came in a row, up to CAP."""
    return lowest_bit(~equal_lanes(history, 0, history[0, 0]))


@helper
def events_since(history: Array, symbol: int) -> int:
    """How many events came after a symbol's last one, up to CAP."""
    return lowest_bit(equal_lanes(history, 0, symbol) | 1 << CAP)


@helper
def read_tokens(lens: Item, history: Array, tokens: Array) -> int:
    """Write a history's context as a lens sees it, and return its length."""
    lag = part = 0
    for length in range(lens.depth):
        tokens[length] = history[lens.columns[part], lag]
        if tokens[length] == START:
            return length + 1
        part += 1
        if part == lens.width:
            lag, part = lag + 1, 0
    return int(lens.depth)


@helper
def count_lens(
    trie: Trie, lens: Item, history: Array, outcome: int, amount: float, work: Item
) -> None:
    length = read_tokens(lens, history, work.tokens)
    depth = walk(trie, child_of(trie, 0, lens.family), work.tokens, length, work.path)
    depth = extend(trie, work.tokens, length, work.path, depth)
    count_path(trie, work.path, depth, outcome, amount, False)


@helper
def find_machines(trie: Trie, history: Array, symbol: int, work: Item) -> None:
    """List the built-in machines' states at the largest cap, whatever the size of the alphabet.

    Only symbols among the last CAP get a count. The capped state's is the root's less the others.
    """
    work.machines[0] = child_of(trie, RUN, history[0, 0] * CAP + run_length(history) - 1)
    work.found, waiting = 1, (1 << CAP) - 1
    while waiting:
        lag = lowest_bit(waiting)
        marker = history[0, lag]
        waiting &= ~equal_lanes(history, 0, marker)
        if marker <= MARKERS and (marker != START or lag == 0):
            work.machines[work.found] = child_of(trie, SINCE, marker * CAP + lag)
            work.found += 1
    for k in range(work.found):
        expect_cell(trie, work.machines[k], symbol)


@helper
def count_machines(trie: Trie, symbol: int, amount: float, work: Item) -> None:
    """Count a symbol in the states that `find_machines` listed."""
    for k in range(work.found):
        add(trie, work.machines[k], symbol, amount)


@helper
def has_room(trie: Trie, room: Array) -> bool:
    """Whether one more event is sure to fit. `room` has the most of each item that may be used."""
    return bool(trie.used[0] <= room[0] and trie.used[1] <= room[1] and trie.used[2] <= room[2])


def most_added(lenses: Array) -> tuple[int, int, int]:
    """The nodes, cells and tail tokens that one event can add."""
    nodes = sum(lenses["depth"].tolist()) + 3 * len(lenses)
    return nodes + CAP + 2, 2 * nodes + CAP + 2, nodes


@kernel
def count_window(
    trie: Trie,
    room: Array,
    lenses: Array,
    window: Window,
    end: int,
    outcomes: Array,
    history: Array,
    work: Array,
) -> int:
    """Count `outcomes` for the events just before `end`. Returns how many there was room for."""
    ring = len(window.rows)
    for i in range(len(outcomes)):
        if not has_room(trie, room):
            return i
        if outcomes[i] == UNSEEN:
            continue
        at, alive = end - len(outcomes) + i, True
        for lag in range(history.shape[1]):
            back = window.moments[at & (ring - 1)].back
            at -= back
            alive = alive and back > 0 and at >= end - ring
            for column in range(len(history)):
                history[column, lag] = window.rows[at & (ring - 1), column] if alive else START
        for lens in lenses:
            count_lens(trie, lens, history, outcomes[i], 1.0, work[0])
            if lens.family == ROOT:
                find_machines(trie, history, outcomes[i], work[0])
                count_machines(trie, outcomes[i], 1.0, work[0])
    return len(outcomes)


def lens_record(family: int, columns: tuple[int, ...], events: int) -> Array:
    """A lens over `columns` that looks back that many events."""
    lens = np.zeros(1, LENS)
    lens["family"], lens["width"] = family, len(columns)
    lens["depth"] = min(events * len(columns), MAX_TOKENS)
    lens["columns"][0, : len(columns)] = columns
    return lens
