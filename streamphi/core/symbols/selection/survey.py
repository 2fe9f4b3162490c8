"""Every candidate's Cost at the current counts. Comparing them changes nothing."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array, Item
from streamphi.core.map_report import Candidate
from streamphi.core.symbols.engine.alphabet import Alphabet
from streamphi.core.symbols.engine.columns import Columns
from streamphi.core.symbols.engine.contexts import contexts_of, marks_of
from streamphi.core.symbols.engine.learnt_machine import LearntMachine
from streamphi.core.symbols.engine.pruning import scale_counts
from streamphi.core.symbols.engine.state import MERGED, RUN_MACHINE, SINCE_MACHINE, TREE
from streamphi.core.symbols.engine.trie import ACTIVE, NODES, ROOT, START, Trie
from streamphi.core.symbols.engine.user_machine import Machine
from streamphi.core.symbols.growing.fitting import habits_of
from streamphi.core.symbols.selection import criteria, maps
from streamphi.core.symbols.selection.cost import (
    best_inner,
    cubic_bits,
    price,
    state_penalties,
    tally,
    tally_orders,
)
from streamphi.core.symbols.selection.machines import tally_runs, tally_since
from streamphi.core.symbols.selection.merging import merge
from streamphi.core.symbols.selection.naming import digest, short_name
from streamphi.core.symbols.selection.windowed import window_trees

# Of each sort of map, how many are ranked by a criterion that needs a pass over the window.
SHORTLIST = 3
FEW_STATES = 8  # A young stream has seen most states once, so a map this small is never noise.
CUBIC_SCALES = tuple(4.0**k for k in range(1, 7))  # Harsher penalties: `cubic` ranks their trees.


class Shape(NamedTuple):
    """Which map a candidate is, in terms of the stream's trie."""

    kind: int
    lens: int = 0
    inner: Array | None = None  # Marks a tree's inner nodes; other families' marks don't count.
    order: int = 0  # A tree without `inner` is the full one of this depth.
    leaves: Array | None = None
    labels: Array | None = None
    marker: int = 0
    cap: int = 0


class Rival(NamedTuple):
    candidate: Candidate
    shape: Shape
    memorises: bool  # Whether its states have mostly been seen once, as in a map of noise.


def inner_nodes(trie: Trie, shape: Shape, family: int) -> Array:
    """The inner nodes of a tree or of a merged machine's tree, in rising order."""
    nodes = trie.nodes[: trie.used[NODES]]
    if shape.inner is not None:
        marked = np.flatnonzero(shape.inner)
        return np.compress(nodes["family"][marked] == family, marked)
    return np.flatnonzero(
        (nodes["family"] == family)
        & (nodes["depth"] < shape.order)
        & (nodes["tail"] == 0)
        & (nodes["token"] != START)
    )


def active_shape(trie: Trie, head: Item) -> Shape:
    nodes = trie.nodes[: trie.used[NODES]]
    leaves = np.flatnonzero(nodes["label"]) if head["kind"] == MERGED else None
    labels = None if leaves is None else nodes["label"][leaves]
    kind, lens, marker, cap = (int(head[field]) for field in ("kind", "lens", "marker", "cap"))
    return Shape(kind, lens, nodes["split"] > 0, 0, leaves, labels, marker, cap)


def _as_table(machine: Machine, alphabet: Alphabet) -> maps.Table:
    moves = {
        state: {alphabet.codes[y]: machine.step(state, y) for y in row if y in alphabet.codes}
        for state, row in machine.rows.items()
    }
    otherwise = {state: machine.step(state, "*") for state in machine.rows}
    return maps.Table(machine.column, machine.start, moves, otherwise)


def _learnt_table(machine: LearntMachine, moves: Array, column: int) -> maps.Table:
    habits = habits_of(moves * np.isin(np.arange(len(moves)), list(machine.states))[:, None])
    odd = {}
    for state in machine.states:
        symbols = np.flatnonzero(moves[state] != np.where(habits, habits, state))
        odd[state] = dict(zip(symbols.tolist(), moves[state, symbols].tolist(), strict=True))
    leads = {symbol: state for symbol, state in enumerate(habits.tolist()) if state}
    return maps.Table(column, machine.start, odd, {state: state for state in odd}, habits=leads)


def as_map(shape: Shape, trie: Trie, columns: Columns, alphabet: Alphabet) -> maps.Map:
    lens = columns.lenses[shape.lens]
    if shape.kind == SINCE_MACHINE:
        return maps.Since(shape.marker, shape.cap)
    if shape.kind == RUN_MACHINE:
        return maps.Run(shape.cap)
    if lens.learnt and columns.learnt:
        return _learnt_table(columns.learnt, columns.engine.state.moves, lens.columns[0])
    if lens.machine:
        return _as_table(columns.machines[lens.machine], alphabet)
    inner = inner_nodes(trie, shape, lens.family)
    if shape.leaves is None or shape.labels is None:
        return maps.Tree(lens.columns, list(contexts_of(trie, inner).values()))
    contexts = contexts_of(trie, np.union1d(inner, shape.leaves))
    first: dict[int, maps.State] = {}
    members = sorted(zip(shape.leaves.tolist(), shape.labels.tolist(), strict=True))
    merged = {contexts[leaf]: first.setdefault(label, contexts[leaf]) for leaf, label in members}
    return maps.Tree(lens.columns, [contexts[node] for node in inner.tolist()], merged)


class Comparison:
    """Prices the trie once. Then `active` and `rivals` give Costs over the same events."""

    def __init__(self, columns: Columns, alphabet: Alphabet, active_name: str) -> None:
        engine = columns.engine
        self.columns, self.alphabet, self.settings = columns, alphabet, engine.settings
        self.state, self.head, self.active_name = engine.state, engine.head, active_name
        self.trie, self.aged = engine.state.trie, 1 / float(engine.head["unit"])
        if self.aged != 1:
            self.trie = self.trie._replace(
                nodes=self.trie.nodes.copy(), cells=self.trie.cells.copy()
            )
            scale_counts(self.trie, self.aged, 0)
        root = self.trie.nodes[ROOT]
        self.events, self.kinds, self.codes = (
            float(root["total"]),
            int(root["kinds"]),
            int(self.head["symbols"]),
        )
        self.penalties = state_penalties(self.settings.penalty, self.events, self.kinds)
        self.prices = price(self.trie, self.penalties)
        self.by_sequence = (
            self.settings.criterion != "conditional" and bool(columns.fields) and self.events > 0
        )
        self._episodes: criteria.Episodes | None = None

    def _rival(self, name: str, sums: Item, shape: Shape) -> Rival:
        data, penalty, events, states, once, _, _ = sums.item()
        lens = self.columns.lenses[shape.lens]
        if shape.lens == 0 and events < self.events - 0.5:  # Some of its states were pruned.
            data += (1 - events / self.events) * self.prices.data[ROOT]
        data, states = max(float(data), 0.0) + lens.missed_bits * self.aged, max(states, 1)
        if self.settings.penalty == "cubic":
            penalty = float(cubic_bits(states, self.events, self.kinds))
        bounded = not lens.machine or self.columns.machines[lens.machine].memory is not None
        if lens.learnt and (machine := self.columns.learnt):
            penalty, bounded = penalty + machine.edge_bits, machine.memory is not None
        is_tree = shape.kind == TREE and not lens.is_machine
        candidate = Candidate(
            name, "tree" if is_tree else "machine", states, data + penalty, data, penalty, bounded
        )
        return Rival(candidate, shape, 2 * once > states > max(FEW_STATES, self.events / 2))

    def _tree(self, inner: Array, lens: int, sums: Array | None = None) -> Rival:
        about = self.columns.lenses[lens]
        sums = tally(self.trie, self.prices, inner, self.columns.families) if sums is None else sums
        name = about.machine or short_name(
            "tree", digest((int(sums["digest"][about.family]), *about.columns))
        )
        if about.learnt and self.columns.learnt:
            name = self.columns.learnt.name
        return self._rival(name, sums[about.family], Shape(TREE, lens, inner))

    def _machine(self, lens: int) -> Rival:
        return self._tree(marks_of(self.trie, self.columns.lenses[lens].family, [()]), lens)

    @cached_property
    def learnt(self) -> Rival | None:
        """The learnt machine, by its counts."""
        return next((self._machine(i) for i, e in enumerate(self.columns.lenses) if e.learnt), None)

    def ranked(self, rival: Rival) -> Rival:
        """A rival with its Cost by the stream's criterion."""
        return self._by_sequence(rival) if self.by_sequence else rival

    @cached_property
    def _since_sums(self) -> Array:
        return tally_since(self.trie, self.prices, self.penalties, self.codes)

    def _since(self, marker: int, cap: int) -> Rival:
        name = f"since-{self.alphabet.name(marker)}-{cap}"
        shape = Shape(SINCE_MACHINE, marker=marker, cap=cap)
        return self._rival(name, self._since_sums[marker, cap], shape)

    @cached_property
    def _run_sums(self) -> Array:
        return tally_runs(self.trie, self.prices, self.penalties, self.codes)

    def _run(self, cap: int) -> Rival:
        return self._rival(f"run-{cap}", self._run_sums[cap], Shape(RUN_MACHINE, cap=cap))

    @cached_property
    def counted_active(self) -> Rival:
        """The active map, by its counts."""
        shape = active_shape(self.trie, self.head)
        if shape.kind == SINCE_MACHINE:
            return self._since(shape.marker, shape.cap)
        if shape.kind == RUN_MACHINE:
            return self._run(shape.cap)
        assert shape.inner is not None
        sums = tally(self.trie, self.prices, shape.inner, self.columns.families)
        total = sums[self.columns.lenses[shape.lens].family]
        if shape.leaves is not None and shape.labels is not None:
            nodes = self.trie.nodes[: len(shape.inner)]
            pooled = np.flatnonzero(nodes["parent"] == ACTIVE)
            for field, each in (("data", self.prices.data), ("penalty", self.prices.penalty)):
                total[field] += each[pooled].sum() - each[shape.leaves].sum()
            used = (nodes["token"][shape.leaves] != START) & (nodes["total"][shape.leaves] > 0)
            total["states"] += len(np.unique(shape.labels[used])) - used.sum()
        return self._rival(self.active_name, total, shape)

    def active(self) -> Rival:
        return self.ranked(self.counted_active)

    def _costs(self, sums: Array) -> Array:
        if self.settings.penalty == "cubic":
            return np.asarray(sums["data"] + cubic_bits(sums["states"], self.events, self.kinds))
        return np.asarray(sums["data"] + sums["penalty"])

    def rivals(self, *, for_report: bool = False) -> list[Rival]:
        """The best of each sort of map, and the fixed orders. The best symbol tree comes first.

        Where that tree is sure to beat the deeper orders, only a report lists them.
        """
        trees_compete = "trees" in self.settings.candidates
        lenses, families = self.columns.lenses, self.columns.families
        best = best_inner(self.trie, self.prices, self.state.lenses, families)
        sums = tally(self.trie, self.prices, best, families)
        trees = [self._tree(best, 0, sums)]
        scales = CUBIC_SCALES if self.settings.penalty == "cubic" else ()
        harsher = [
            best_inner(self.trie, self.prices, self.state.lenses, families, k) for k in scales
        ]
        for inner in (best, *harsher):
            sums = sums if inner is best else tally(self.trie, self.prices, inner, families)
            useful = (
                i for i, e in enumerate(lenses) if sums["depth"][e.family] and not e.is_machine
            )
            trees += [self._tree(inner, i, sums) for i in useful if i or inner is not best]
        deepest = self.settings.max_depth if trees_compete else 0
        if not (for_report or scales or trees[0].memorises):
            deepest = min(deepest, 1)
        orders = tally_orders(self.trie, self.prices, deepest)
        fixed = [
            self._rival(f"order-{k}", each, Shape(TREE, order=k)) for k, each in enumerate(orders)
        ]
        tree, trees, machines = trees[0], trees if trees_compete else [], []
        if "machines" in self.settings.candidates and self.events:
            machines = self._machine_rivals(best, tree.candidate)
        if self.by_sequence:
            listed = trees[:1] + _cheapest(trees[1:]) + fixed[:2] + _cheapest(machines)
            listed += self._joint_trees() if trees_compete else []
            return [self._by_sequence(r) for r in {r.candidate.name: r for r in listed}.values()]
        return list({r.candidate.name: r for r in trees + fixed + machines}.values())

    def _machine_rivals(self, best: Array, tree: Candidate) -> list[Rival]:
        since = self._costs(self._since_sums)[1:, 1:]
        markers = np.argsort(since.min(axis=1), kind="stable")[:SHORTLIST].tolist()
        rivals = [self._since(marker + 1, int(since[marker].argmin()) + 1) for marker in markers]
        rivals.append(self._run(int(self._costs(self._run_sums)[2:].argmin()) + 2))
        merged = merge(self.trie, best, self.penalties, self.codes)
        # Otherwise it is the tree again, with only the states of a start saved.
        if merged and merged.sums["states"][0] < tree.states:
            shape = Shape(MERGED, 0, merged.inner, leaves=merged.leaves, labels=merged.labels)
            name = short_name("merged", int(merged.sums["digest"][0]))
            rivals.append(self._rival(name, merged.sums[0], shape))
        rivals += [self._machine(i) for i, lens in enumerate(self.columns.lenses) if lens.machine]
        rivals += [self.learnt] if self.learnt else []
        return [rival for rival in rivals if rival.candidate.states > 1]

    def _sequence(self) -> criteria.Episodes:
        if self._episodes is None:
            window, end = self.state.window, int(self.head["learnt"])
            count = min(int(np.count_nonzero(window.rows[:, 0])), max(round(self.events), 1))
            used = [0, *(column for column, _ in self.columns.fields.values())]
            self._episodes = criteria.episodes(window, end, count, used)
        return self._episodes

    def _joint_trees(self) -> list[Rival]:
        """The least-Cost trees for the symbol and side values together, over the window."""
        data = self._sequence()
        about = [i for i, lens in enumerate(self.columns.lenses) if not lens.is_machine]
        outcomes = np.empty_like(data.ids)
        outcomes[data.order] = data.ids + 1
        end = int(self.head["learnt"])
        trees = window_trees(
            self.state.lenses[about], self.state.window, end, outcomes, self.settings.penalty
        )
        ranked = sorted(zip(trees, about, strict=True))[:SHORTLIST]
        return [
            self._tree(marks_of(self.trie, self.columns.lenses[i].family, inner), i)
            for (_, inner), i in ranked
            if inner
        ]

    def _by_sequence(self, rival: Rival) -> Rival:
        phi = as_map(rival.shape, self.trie, self.columns, self.alphabet)
        data, penalty, states = criteria.fit(
            phi, self._sequence(), self.settings.criterion, self.settings.penalty
        )
        if self.columns.lenses[rival.shape.lens].learnt and self.columns.learnt:
            penalty += self.columns.learnt.edge_bits
        old = rival.candidate
        new = Candidate(
            old.name, old.kind, max(states, 1), data + penalty, data, penalty, old.within_theorem
        )
        return rival._replace(candidate=new)


def _cheapest(rivals: list[Rival]) -> list[Rival]:
    return sorted(rivals, key=lambda rival: rival.candidate.cost_bits)[:SHORTLIST]
