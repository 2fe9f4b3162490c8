"""Builds the map report from the active map and its counts, and shortens it."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache
from itertools import islice

import numpy as np
from msgspec.structs import replace

from streamphi.core.kit.compiling import Array
from streamphi.core.map_report import Candidate, Context, MapReport, Merged, StateCounts, Transition
from streamphi.core.symbols.readout import long_run
from streamphi.core.symbols.readout.chain import Chain, CountedMap
from streamphi.core.symbols.readout.names import StateNames
from streamphi.core.symbols.selection import maps
from streamphi.core.symbols.selection.maps import Map, State

_Moves = tuple[tuple[Array, ...], Array]  # Sources, symbols and targets, and their probabilities.


def describe(phi: Map, names: StateNames, fields: list[str]) -> str:
    if isinstance(phi, maps.Since):
        return f"events since {names.symbol(phi.marker)}, up to {phi.cap}"
    if isinstance(phi, maps.Run):
        return f"the last symbol and the length of its run, up to {phi.cap}"
    if isinstance(phi, maps.Table):
        return "a machine learnt from the events" if names.learnt else "a machine from the settings"
    if not phi.inner:
        return "no larger map has paid for itself yet, though the blend may still use history"
    what = "a machine merged from a tree" if phi.merged else "a suffix tree"
    return f"{what} of depth {tree_memory(phi)}" + (
        f", using {', '.join(fields)}" if fields else ""
    )


def tree_memory(phi: maps.Tree) -> int:
    return -(-max((len(context) + 1 for context in phi.inner), default=0) // len(phi.columns))


def used_columns(phi: Map) -> list[int]:
    depth = max((len(context) + 1 for context in getattr(phi, "inner", ())), default=0)
    return sorted(set(phi.columns[:depth]))


def _folded(chain: Chain, share: Array, numbers: dict[State, int]) -> _Moves:
    """The closure's states are folded into those whose parameters they share, by long-run share."""
    own = np.array([numbers.get(origin, len(numbers)) for origin in chain.origins])
    weights = (share + long_run.TRACE) / np.bincount(own, share + long_run.TRACE)[own]
    kept = np.maximum(own[chain.source], own[chain.target]) < len(numbers)
    edges = (own[chain.source[kept]], chain.symbol[kept], own[chain.target[kept]])
    return edges, (chain.probability * weights[chain.source])[kept]


def _seen(counted: CountedMap, numbers: dict[State, int]) -> _Moves:
    """The moves of the retained events. A chain also guesses side values that never came."""
    phi = counted.map
    targets: dict[tuple[State, int], Counter[State]] = defaultdict(Counter)
    for (state, symbol), rows in counted.sides.items():
        for row, count in rows.items() if state else ():
            targets[phi.source(state), symbol][phi.source(phi.step(state, row))] += count
    edges, parts = [], []
    for (source, symbol), reached in targets.items():
        if source in numbers and symbol in (counts := counted.counts[source]):
            each = counts[symbol] / sum(counts.values()) / reached.total()
            for target in filter(numbers.__contains__, reached):
                edges.append((numbers[source], symbol, numbers[target]))
                parts.append(each * reached[target])
    return tuple(np.array(edges, np.int64).reshape(-1, 3).T), np.array(parts)


def transitions(
    chain: Chain, share: Array, states: list[State], names: StateNames, limit: int | None
) -> tuple[list[Transition], int]:
    """The most used moves between the map's own states, and how many there are in all."""
    numbers = {state: at for at, state in enumerate(states)}
    reads_sides = any(used_columns(chain.phi)) and isinstance(chain.phi, maps.Tree)
    edges, parts = _seen(chain.counted, numbers) if reads_sides else _folded(chain, share, numbers)
    shape = (len(states) + 1, 1 << long_run.CODE_BITS, len(states) + 1)
    moves, which = np.unique(np.ravel_multi_index(edges, shape), return_inverse=True)
    chances = np.bincount(which, parts)
    sources, symbols, targets = np.unravel_index(moves, shape)
    uses = np.array([sum(chain.counted.counts[state].values()) for state in states])
    order = np.argsort(-uses[sources] * chances, kind="stable")[:limit]
    name = cache(lambda at: names.name(states[at]))
    columns = (column[order].tolist() for column in (sources, symbols, targets, chances))
    return [
        Transition(
            name(source), names.symbol(symbol), name(target), min(chance, 1.0), source, target
        )
        for source, symbol, target, chance in zip(*columns, strict=True)
    ], len(moves)


def map_report(
    counted: CountedMap,
    names: StateNames,
    state: State,
    candidates: list[Candidate],
    *,
    seq: int,
    criterion: str,
    memory: int | None,
    fields: list[str],
    values: Mapping[str, float],
    limit: int | None,
) -> MapReport:
    """`state` is the present one, and `candidates` starts with the active map."""
    active, states, chain = candidates[0], counted.own_states(), Chain(counted)
    share = long_run.occupancy(chain, chain.find(state))
    moves, all_moves = transitions(chain, share, states, names, limit)
    averages = long_run.averages(chain, share, names, values)
    finite = (candidate for candidate in candidates if math.isfinite(candidate.cost_bits))

    def listed(number: int, state: State) -> StateCounts:
        counts = sorted(counted.counts[state].items(), key=lambda item: (-item[1], item[0]))
        meaning = names.meaning(state)
        return StateCounts(
            id=number,
            state=names.name(state),
            meaning=meaning,
            context=[i.text if i else None for i in meaning.items]
            if isinstance(meaning, Context)
            else None,
            counts={names.symbol(y): int(c) if c.is_integer() else c for y, c in counts},
        )

    report = MapReport(
        seq=seq,
        name=active.name,
        kind=active.kind,
        description=describe(counted.map, names, fields),
        states=active.states,
        criterion=criterion,
        cost_bits=active.cost_bits,
        data_bits=active.data_bits,
        penalty_bits=active.penalty_bits,
        memory=memory,
        within_theorem=active.within_theorem,
        fields=fields,
        contexts=[listed(*each) for each in enumerate(states[:limit])],
        transitions=moves,
        counted=sum(sum(counted.counts[state].values()) for state in states),
        long_run=averages,
        candidates=sorted(finite, key=lambda candidate: candidate.cost_bits),
    )
    if limit is None:
        return report
    # These two lists can be huge, so only their heads were built.
    report.shortened = {"contexts": len(states), "transitions": all_moves}
    return shorten(report, limit, limit)


def shorten(report: MapReport, limit: int, per_state: int) -> MapReport:
    """Cuts the lists to `limit` items, and those within a state to `per_state`.

    The active map stays among the candidates.
    """
    full, cut = report.shortened or {}, dict[str, int]()

    def keep(name: str, length: int, most: int) -> int:
        if (length := max(length, full.get(name, 0))) > most:
            cut[name] = max(length, cut.get(name, 0))
        return most

    def head(name: str, ranked: dict[str, float], most: int) -> dict[str, float]:
        return dict(islice(ranked.items(), keep(name, len(ranked), most)))

    def short(state: StateCounts) -> StateCounts:
        if isinstance(meaning := state.meaning, Merged):
            meaning = Merged(meaning.members[: keep("members", len(meaning.members), per_state)])
        return replace(state, meaning=meaning, counts=head("counts", state.counts, per_state))

    contexts = report.contexts[: keep("contexts", len(report.contexts), limit)]
    frequencies = head("frequencies", report.long_run.frequencies, limit)
    rivals = keep("candidates", len(report.candidates), limit)
    return replace(
        report,
        contexts=list(map(short, contexts)),
        transitions=report.transitions[: keep("transitions", len(report.transitions), limit)],
        long_run=replace(report.long_run, frequencies=frequencies),
        candidates=[
            c for i, c in enumerate(report.candidates) if i < rivals or c.name == report.name
        ],
        shortened=cut or None,
    )
