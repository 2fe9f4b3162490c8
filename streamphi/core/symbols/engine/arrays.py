"""Owns the arrays of one stream: keeps room for the next event, and holds them to their limits.

Sizes that affect predictions depend only on the events so far, never on how they were batched.
"""

import numpy as np

from streamphi.core.kit.compiling import Array, doubled, grown
from streamphi.core.kit.lanes import LANES
from streamphi.core.options import ModelSettings
from streamphi.core.symbols.engine import state as st
from streamphi.core.symbols.engine.active import DISCOUNT
from streamphi.core.symbols.engine.biases import (
    BIASES_PER_EXTRA,
    FIXED_BIASES,
    TIME_BIASES,
)
from streamphi.core.symbols.engine.counting import MOMENT, WALK, Window, lens_record, most_added
from streamphi.core.symbols.engine.learnt_machine import NO_MOVES
from streamphi.core.symbols.engine.past import Past
from streamphi.core.symbols.engine.pruning import pruned, scale_counts
from streamphi.core.symbols.engine.rest import FIRST_SHARES
from streamphi.core.symbols.engine.scores import configure, new_held, new_scores
from streamphi.core.symbols.engine.slot_tables import fullest, shortened, spelt_out, table_of
from streamphi.core.symbols.engine.slots import CONTEXTS
from streamphi.core.symbols.engine.state import MISSING
from streamphi.core.symbols.engine.trie import (
    CELLS,
    MAX_TOKENS,
    NODES,
    ROOT,
    empty_trie,
    roomy,
    with_room,
)
from streamphi.core.symbols.engine.weights import first_weights, sets_for

WINDOW, LONG_WINDOW = 8192, 32_768  # Events kept, and kept for criteria that need a sequence.
SETS_FROM = 256  # Events before the blend gets its specialised weight sets.
MAX_BIASES = 1 << 18
# Up to this many, biases keep pace with the slots. Past it an eighth as many cost 0.03% in bits.
_AMPLE_BIASES = 4096
CELLS_PER_CONTEXT = 3


def scratch_for(blend: st.Blend, columns: int, timed: bool) -> st.Scratch:
    extras = len(blend.extras)
    biases = FIXED_BIASES + TIME_BIASES * timed + BIASES_PER_EXTRA * extras
    return st.Scratch(
        work=np.zeros(1, st.WORK),
        walk=np.zeros(1, WALK),
        views=np.zeros(CONTEXTS + extras, st.VIEW),
        levels=np.zeros(st.LEVELS, st.LEVEL),
        links=np.zeros(MAX_TOKENS + 2, st.LINK),
        steps=np.zeros(st.STEPS, st.STEP),
        inputs=np.ones((st.STEPS + 2, blend.weights.shape[1] * LANES), np.float32),
        bias_cells=np.zeros((st.STEPS, biases), np.int32),
        row=np.full(columns, MISSING, np.uint16),
        when=np.zeros(2),
        ranking=np.zeros(st.MOST_RANKED, st.PAIR),
    )


def no_questions(keys: int, scratch: st.Scratch) -> dict[str, Array]:
    """The tables of pending questions, by their names in the state."""
    shape = keys, st.PENDING_STEPS
    return {
        "pending": np.zeros(shape, st.QUESTION),
        "pending_inputs": np.zeros((*shape, scratch.inputs.shape[1]), np.int8),
        "pending_cells": np.zeros((*shape, scratch.bias_cells.shape[1]), np.int32),
    }


def first_head() -> Array:
    head = np.zeros(1, st.HEAD)
    head["unit"], head["discount"], head["trusts"], head["long_slots"] = 1, DISCOUNT, 0.5, 1
    head["novelty"], head["shares"], head["fading_unit"] = (0.5, 0, 0.3, 0, 0), FIRST_SHARES, 1
    return head


def first_state() -> st.State:
    slots, long_slots = np.zeros(64, st.SLOT), np.zeros((64, LANES), np.uint16)
    biases, extras = np.zeros((128, 2), np.float32), np.zeros(0, st.EXTRA)
    blend = st.Blend(slots, long_slots, biases, first_weights(1, 0), extras)
    scratch = scratch_for(blend, 1, False)
    return st.State(
        head=first_head(),
        scores=new_scores(),
        held=new_held(),
        trie=empty_trie(),
        lenses=lens_record(ROOT, (0,), 0),
        histories=np.zeros((2, 1, 2 * LANES), np.uint16),
        keys=np.zeros(2, st.KEY),
        published=np.zeros(2, st.PUBLISHED),
        symbols=np.zeros(16, st.SYMBOL),
        moves=NO_MOVES,
        window=Window(np.zeros((64, 1), np.uint16), np.zeros(64, MOMENT)),
        blend=blend,
        scratch=scratch,
        **no_questions(2, scratch),
    )


class Engine:
    """`state` is replaced whenever an array is, so hold on to none of its parts but `head`."""

    def __init__(
        self, settings: ModelSettings, state: st.State | None = None, past: Past | None = None
    ) -> None:
        self.settings, self.past = settings, past or Past()
        self.state = s = state or first_state()
        self.head = s.head[0]
        self.prunes = 0
        self._memory_bytes: int | None = None
        self.head["blending"] = settings.predictor == "blend"
        self.head["digesting"] = settings.time != "none" or bool(settings.targets)
        self.head["growth"] = 1.0
        if not isinstance(settings.forget, str):
            # Aged counts can be smaller than the discount, until all are counted afresh.
            self.head["growth"], self.head["discount"] = 2 ** (1 / settings.forget), 0
        configure(s.scores, settings.false_alarm_rate, settings.warm_up)
        s.lenses["depth"][0] = settings.max_depth
        if s.histories.shape[2] < settings.max_depth:
            self.state = s._replace(histories=grown(s.histories, 4 * LANES, axis=2))

    def make_room(self, due: int) -> None:
        """Prune or grow so that one more event fits. The kernel hands back by event `due`.

        Call it after any change to what was learnt.
        """
        self.state.scratch.work["predicted"] = 0
        limit = self.settings.max_contexts
        lenses = len(self.state.lenses)
        most_cells = max(CELLS_PER_CONTEXT * limit, 4 * lenses * self.settings.max_symbols)
        if self.state.trie.used[NODES] > limit or self.state.trie.used[CELLS] > most_cells:
            self._prune_trie(limit // 2, most_cells // 2, spare=0.9)  # It will fill up again.
        if self.head["slots"] > limit:
            self._prune_slots(limit // 2, room=limit)

        s, learnt = self.state, int(self.head["learnt"])
        if learnt >= self.past.due:
            self.past.keep(s.window, learnt, s.trie.used[NODES], limit)
        due, margin = min(due, self.past.due), most_added(s.lenses)
        trie = with_room(s.trie, *margin)
        free = [
            len(a) - m for a, m in zip((trie.nodes, trie.cells, trie.tails), margin, strict=True)
        ]
        self.head["room"] = (min(free[0], limit), min(free[1], most_cells), free[2])
        symbols, window = s.symbols, s.window
        if self.head["symbols"] + 2 > len(symbols):
            symbols = grown(symbols, 2 * len(symbols))
        longest = WINDOW if self.settings.criterion == "conditional" else LONG_WINDOW
        if learnt >= len(window.rows) < longest:
            window = unrolled(window, learnt, 2 * len(window.rows))
        self.head["due"] = (
            min(due, len(window.rows)) if learnt < len(window.rows) < longest else due
        )
        self.state = s._replace(
            trie=trie, symbols=symbols, window=window, blend=self._roomy_blend(len(symbols))
        )
        self._memory_bytes = None

    def events_that_fit(self) -> int:
        """How many events are sure to fit before anything has to grow or be pruned."""
        s = self.state
        in_trie = ((self.head["room"] - s.trie.used) // most_added(s.lenses)).min()
        free = self.head["slot_room"] - self.head["slots"]
        free = min(free, self.head["long_room"] - self.head["long_slots"])
        return int(min(in_trie, free // len(s.scratch.views)))

    def _roomy_blend(self, codes: int) -> st.Blend:
        slots, long_slots, biases, weights, extras = self.state.blend
        used, margin = int(self.head["slots"]), CONTEXTS + len(extras)
        size = len(slots)
        while _slots_that_fit(size) < used + margin + 2:
            size *= 2
        if size > len(slots):
            slots = table_of(slots, size)
        if (long := int(self.head["long_slots"]) + margin) > len(long_slots):
            long_slots = grown(long_slots, roomy(long_slots, long))
        self.head["long_room"] = len(long_slots) - margin
        # A hash picks a bias by its low bits, so copies side by side keep what was learnt.
        wanted = max(min(2 * size, _AMPLE_BIASES), min(size // 4, MAX_BIASES))
        if (copies := wanted // len(biases)) > 1:
            biases = np.tile(biases, (copies, 1))
        specialised = len(weights) > 1 or self.head["learnt"] >= SETS_FROM
        if specialised and len(weights) < (sets := sets_for(codes - 1)):
            weights = np.concatenate([weights, first_weights(sets, len(extras))[len(weights) :]])
        self.head["slot_room"] = min(_slots_that_fit(size) - margin - 2, self.settings.max_contexts)
        return st.Blend(slots, long_slots, biases, weights, extras)

    @property
    def memory_bytes(self) -> int:
        """Of all its arrays, as of the last time that room was made."""
        if self._memory_bytes is None:
            arrays: list[Array] = []
            for part in self.state:
                arrays += part if isinstance(part, tuple) else [part]
            self._memory_bytes = sum(each.nbytes for each in arrays) + self.past.memory_bytes
        return self._memory_bytes

    def _prune_trie(self, nodes: int, cells: int, spare: float = 0.0) -> None:
        self.state = self.state._replace(trie=pruned(self.state.trie, nodes, cells, spare))
        self.prunes += 1

    def _prune_slots(self, count: int, room: int = 0) -> None:
        kept = fullest(spelt_out(self.state.blend)[1], count)
        self.replace_slots(kept, doubled(64, max(2 * len(kept), room * 8 // 5)))

    def replace_slots(self, lanes: Array, size: int) -> None:
        """Keep only these spelt-out slots, in a table of that size. Call `make_room` afterwards."""
        slots, long_slots = shortened(lanes)
        self.head["slots"], self.head["long_slots"] = len(slots), len(long_slots)
        blend = self.state.blend._replace(slots=table_of(slots, size), long_slots=long_slots)
        self.state = self.state._replace(blend=blend)

    def halve(self) -> None:
        """Drop the less used half of the contexts. Call `make_room` afterwards."""
        used = self.state.trie.used
        self._prune_trie(used[NODES] // 2, used[CELLS] // 2)
        self._prune_slots(self.head["slots"] // 2)

    def settle(self) -> float:
        """Bring aged counts back to units of one event, and return the factor that did it."""
        factor = 1 / float(self.head["unit"])
        if factor != 1:
            scale_counts(self.state.trie, factor, 0)
            self.head["unit"] = 1
        return factor

    def reshape_keys(self, state: st.State) -> None:
        """Take the state with other rows for its keys."""
        self.state, state.scratch.work["predicted"] = state, 0
        self._memory_bytes = None

    def add_column(self) -> int:
        """A new column, in which every event so far has no value."""
        s = self.state
        past = np.minimum(s.histories[:, :1], MISSING)
        rows = np.pad(s.window.rows, ((0, 0), (0, 1)), constant_values=MISSING)
        self.state = s._replace(
            histories=np.concatenate([s.histories, past], axis=1),
            window=s.window._replace(rows=rows),
            scratch=scratch_for(s.blend, rows.shape[1], self.head["timed"]),
        )
        return int(rows.shape[1]) - 1

    def add_extras(self, contexts: list[tuple[int, int, int]]) -> None:
        """Give the blend more contexts, each of two columns and a number of symbols."""
        s = self.state
        extras = np.concatenate([s.blend.extras, np.array(contexts, st.EXTRA)])
        weights = first_weights(len(s.blend.weights), len(extras))
        weights[:, : s.blend.weights.shape[1]] = s.blend.weights
        blend = s.blend._replace(extras=extras, weights=weights)
        scratch = scratch_for(blend, len(s.scratch.row), self.head["timed"])
        self.state = s._replace(
            blend=blend,
            scratch=scratch,
            pending_inputs=grown(s.pending_inputs, scratch.inputs.shape[1], axis=2),
            pending_cells=grown(s.pending_cells, scratch.bias_cells.shape[1], axis=2),
        )


def _slots_that_fit(size: int) -> int:
    """Long probes cost little in a table that fits in the processor's cache."""
    return size * (7 if size <= 1024 else 6 if size <= 16_384 else 5) // 8


def unrolled(window: Window, end: int, size: int) -> Window:
    """A longer ring with the same events. Where it reaches further back, its rows are zero."""
    kept = np.arange(end - len(window.rows), end)
    longer = Window(np.zeros((size, window.rows.shape[1]), np.uint16), np.zeros(size, MOMENT))
    for new, old in zip(longer, window, strict=True):
        new[kept % size] = old[kept % len(old)]
    return longer
