"""Lifts the active map and its counts out of the trie."""

from collections import Counter, defaultdict

import numpy as np

from streamphi.core.symbols.engine.columns import Columns
from streamphi.core.symbols.engine.contexts import contexts_of, counts_of
from streamphi.core.symbols.engine.counting import CAP
from streamphi.core.symbols.engine.trie import ACTIVE, NODES, ROOT
from streamphi.core.symbols.readout.chain import CountedMap, Counts
from streamphi.core.symbols.selection import criteria, maps
from streamphi.core.symbols.selection.maps import Map, State


def counted_map(phi: Map, columns: Columns) -> CountedMap:
    engine = columns.engine
    trie = engine.state.trie
    nodes = trie.nodes[: trie.used[NODES]]
    states: dict[int, State] = {ROOT: ()}
    if isinstance(phi, maps.Since | maps.Run):
        for node in np.flatnonzero(nodes["parent"] == ACTIVE).tolist():
            last, lag = divmod(token := int(nodes["token"][node]), CAP)
            states[node] = (token,) if isinstance(phi, maps.Since) else (last, lag + 1)
    else:
        split = nodes["split"] > 0
        states = contexts_of(trie, np.flatnonzero(split | split[nodes["parent"]])) or states
    counts: dict[State, Counts] = {}
    merged = phi.merged if isinstance(phi, maps.Tree) else {}
    for node, row in counts_of(trie, list(states), float(engine.head["unit"])).items():
        state = merged.get(states[node], states[node])
        # A run of a length that was never seen backs off to all runs of its symbol.
        for each in {state, state[:1]} if isinstance(phi, maps.Run) else (state,):
            if (pooled := counts.get(each)) is None:
                counts[each] = row.copy()
                continue
            for symbol, count in row.items():
                pooled[symbol] = pooled.get(symbol, 0.0) + count
    counted = CountedMap(phi, counts)
    held = int(np.count_nonzero(engine.state.window.rows[:, 0]))
    if phi.columns != (0,) and held:
        end = int(engine.head["learnt"])
        counted.sides = side_counts(
            phi, criteria.episodes(engine.state.window, end, held, [0, *phi.columns])
        )
    return counted


def side_counts(phi: Map, data: criteria.Episodes) -> dict[tuple[State, int], dict[State, int]]:
    sides: dict[tuple[State, int], Counter[State]] = defaultdict(Counter)
    for (state, kind, _), count in Counter(criteria.path(phi, data)).items():
        row = data.kinds[kind]
        for known in {state, ()}:
            sides[known, row[0]][row] += count
    return {known: dict(rows) for known, rows in sorted(sides.items())}
