"""Makes a grown machine the stream's own: its moves, names and counts, and each key's state."""

import zlib

import numpy as np

from streamphi.core.kit.compiling import Array, kernel
from streamphi.core.symbols.engine.alphabet import Alphabet
from streamphi.core.symbols.engine.arrays import Engine
from streamphi.core.symbols.engine.columns import Columns
from streamphi.core.symbols.engine.counting import UNSEEN
from streamphi.core.symbols.engine.learnt_machine import FIRST_STATE, LearntMachine, stepped
from streamphi.core.symbols.engine.pruning import scale_counts
from streamphi.core.symbols.engine.trie import START, Trie, add, child_of, with_room
from streamphi.core.symbols.engine.user_machine import memory
from streamphi.core.symbols.growing.fitting import Fit, run, unsettled_bits
from streamphi.core.symbols.growing.growth import BEGIN, CUT
from streamphi.core.symbols.growing.naming import codes_for, named_states
from streamphi.core.symbols.growing.text import text_of

_HALF_LIVES = 3  # How far back aged counts are worth reading.


class Retained:
    """The retained events that the counts cover. `weights` has what each counts as, by place."""

    def __init__(self, engine: Engine, counted_from: int) -> None:
        self._engine, learnt, forget = engine, int(engine.head["learnt"]), engine.settings.forget
        self.since = max(engine.past.oldest, counted_from)
        if not isinstance(forget, str):
            self.since = max(self.since, learnt - int(_HALF_LIVES * forget))
        symbols, backs = engine.past.events(engine.state.window, learnt, learnt - self.since)
        self.text, self.width = text_of(symbols, backs), max(int(engine.head["symbols"]), CUT) + 1
        self.count = int(np.count_nonzero(self.text.symbols))
        self.weights = (self.text.symbols > 0).astype(np.float64)
        if not isinstance(forget, str):
            known = np.flatnonzero(symbols != UNSEEN)
            self.weights[self.text.places[known]] = 2 ** ((known - len(symbols)) / forget)

    def moves_of(self, machine: LearntMachine) -> Array:
        """The learnt machine's moves, as a search takes them. Its states are their codes."""
        own = self._engine.state.moves
        moves = stepped(own, np.arange(len(own))[:, None], np.arange(self.width)).astype(np.uint16)
        moves[~np.isin(np.arange(len(own)), list(machine.states))] = 0
        moves[0, BEGIN] = machine.start
        return moves

    def path_of(self, moves: Array) -> Array:
        return run(self.text, moves)[0]

    def counts(self, path: Array, rows: int) -> Array:
        """[state, symbol]: what came along a path."""
        cells = path.astype(np.int64) * self.width + self.text.symbols
        counts = np.bincount(cells, self.weights, rows * self.width).reshape(rows, self.width)
        counts[0] = 0
        return counts

    def unsettled_bits(self, counts: Array) -> float:
        came = np.bincount(self.text.symbols, self.weights, self.width)
        return max(unsettled_bits(came, counts.sum(axis=0)), 0.0)


def install(
    columns: Columns, alphabet: Alphabet, retained: Retained, new: Fit, missed: float
) -> None:
    """`missed` is what the machine is charged for the events before those retained."""
    old, olds = columns.learnt, max(len(columns.engine.state.moves), FIRST_STATE)
    pairs = new.path.astype(np.int64) * olds + (
        retained.path_of(retained.moves_of(old)) if old else 0
    )
    overlaps = np.bincount(pairs, minlength=len(new.moves) * olds).reshape(-1, olds)
    codes = codes_for(overlaps)
    kept = codes[codes == overlaps.argmax(axis=1)].tolist()
    heirs = {code: old.states[code] for code in kept if code in old.states} if old else {}

    moves = np.full((codes.max() + 1, retained.width), codes[1], np.uint16)
    moves[codes[1:]] = codes[new.moves[1:]]
    start = int(codes[new.moves[0, BEGIN]])
    machine = LearntMachine(
        name=f"learnt-{zlib.crc32(moves.astype('<u2').tobytes(), start) & 0xFFFF:04x}",
        start=start,
        states=named_states(new, int(retained.text.whole.sum()), codes, heirs, alphabet),
        edge_bits=new.edge_bits,
        memory=memory(new.moves[1:, new.taken.any(axis=0)] - 1),
    )
    columns.set_learnt(machine, moves)
    path = codes.take(new.path)
    _count(columns, retained, path, missed)
    successors = codes[1:][overlaps[1:].argmax(axis=0)] * overlaps[1:].any(axis=0)
    _place_keys(columns.engine, start, retained, path, successors * bool(old))


def recount(columns: Columns, retained: Retained) -> None:
    """Give the learnt machine the counts of these events alone."""
    assert columns.learnt
    _count(columns, retained, retained.path_of(retained.moves_of(columns.learnt)), 0.0)


@kernel
def _add_counts(trie: Trie, family: int, states: Array, symbols: Array, counts: Array) -> None:
    root = child_of(trie, 0, family)
    for i in range(len(states)):
        add(trie, root, symbols[i], counts[i])
        add(trie, child_of(trie, root, states[i]), symbols[i], counts[i])


def _count(columns: Columns, retained: Retained, path: Array, missed: float) -> None:
    engine, lens = columns.engine, next(each for each in columns.lenses if each.learnt)
    counts = retained.counts(path, len(engine.state.moves))
    lens.missed_bits = missed + retained.unsettled_bits(counts)
    states, symbols = np.divmod(np.flatnonzero(counts), retained.width)
    trie = with_room(engine.state.trie, len(counts), len(states) + retained.width, 0)
    engine.state = engine.state._replace(trie=trie)
    scale_counts(trie, 0.0, lens.family)
    _add_counts(trie, lens.family, states, symbols, counts[states, symbols])


def _place_keys(
    engine: Engine, start: int, retained: Retained, path: Array, successors: Array
) -> None:
    """Give each key its state. `successors` has, by old state, the new one that is most like it.

    A short history is known whole. A long one's is in the text, or else follows from its old state.
    """
    s, text = engine.state, retained.text
    recent, own = s.histories[:, 0], s.histories[:, engine.head["machine_column"], 0]
    states = np.full(len(recent), start)
    for symbols in recent.T[recent.any(axis=0)][::-1]:
        states = np.where(symbols == START, start, stepped(s.moves, states, symbols))
    is_long = recent[:, -1] != START
    inherited = successors.take(own, mode="clip")
    states = np.where(is_long & (inherited > 0), inherited, states)

    slots = np.flatnonzero(is_long & (s.keys["last"] > retained.since))
    ends = np.append(text.starts[1:], len(text.symbols)) - 1
    found = path[ends[text.histories[s.keys["last"][slots] - 1 - retained.since]]]
    states[slots] = np.where(found, found, states[slots])
    own[:] = states
