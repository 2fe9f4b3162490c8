"""Reads the engine in the stream's own words: the active map, its states and the prediction."""

from collections.abc import Callable
from functools import partial
from struct import Struct
from typing import Any

import numpy as np

from streamphi.core.kit.compiling import Array, direct
from streamphi.core.map_report import Item, MapReport
from streamphi.core.rows.batch import NO_SIDES, Rows
from streamphi.core.symbols.engine.alphabet import Alphabet
from streamphi.core.symbols.engine.columns import Columns
from streamphi.core.symbols.engine.state import MOST_RANKED, PAIR, Told
from streamphi.core.symbols.engine.stepping import learn_events
from streamphi.core.symbols.readout import reports
from streamphi.core.symbols.readout.counted_maps import counted_map
from streamphi.core.symbols.readout.names import StateNames
from streamphi.core.symbols.selection import maps
from streamphi.core.symbols.selection.selector import Selector
from streamphi.core.symbols.selection.survey import active_shape, as_map
from streamphi.core.values import Prediction

_MOST_NAMES = 10_000  # Cached for predictions: about a megabyte.


def _decode(alphabet: Alphabet, columns: Columns, column: int, code: int) -> Item:
    return columns.item(column, code) if column else Item(alphabet.name(code))


class Reader:
    """Keys are known by their slots. Call `forget` when the active map or the nodes change."""

    def __init__(self, selector: Selector) -> None:
        self._selector, self._engine = selector, selector.engine
        self.alphabet, self.columns = selector.alphabet, selector.columns
        self._settings = settings = selector.engine.settings
        self._warm_up = settings.warm_up
        # The kernel ranks by insertion, so a longer list is quicker sorted.
        self.ranks_all = not 0 < settings.top <= MOST_RANKED
        self._width = 2 + (1 if self.ranks_all else settings.top)
        self._row_bytes = self._width * PAIR.itemsize
        self._unpack: Callable[..., tuple[Any, ...]] = Struct("qd" * self._width).unpack_from
        self._places = range(4, 2 * self._width, 2)  # Of the likeliest symbols' codes.
        self._decode = partial(_decode, self.alphabet, self.columns)  # No cycle through self.
        self.names: StateNames | None = None
        self._state_names: dict[int, str] = {}

    def forget(self) -> None:
        self.names = None
        self._state_names.clear()

    def map(self) -> maps.Map:
        trie = self._engine.state.trie
        return as_map(active_shape(trie, self._engine.head), trie, self.columns, self.alphabet)

    def _names_of(self, phi: maps.Map) -> StateNames:
        is_learnt = self.columns.lenses[self._engine.head["lens"]].learnt
        return StateNames(phi, self._decode, self.columns.learnt if is_learnt else None)

    def history(self, slot: int) -> list[list[int]]:
        history: list[list[int]] = self._engine.state.histories[slot].tolist()
        return history

    def _state_name(self, node: int, history: Array) -> str:
        names = self.names = self.names or self._names_of(self.map())
        name = names.name(names.phi.source_after(history.tolist()))
        if node >= 0 and len(self._state_names) < _MOST_NAMES:
            self._state_names[node] = name
        return name

    def last(self, slot: int) -> tuple[str | None, float | None]:
        """A key's last symbol and its surprise."""
        s = self._engine.state
        code = int(s.histories[slot, 0, 0])
        return (self.alphabet.name(code), float(s.keys["surprise"][slot])) if code else (None, None)

    def blank(self, rows: int, codes: int) -> Told:
        """Room for the kernel to tell so many predictions, with the chances of so many codes."""
        return Told(
            np.empty((rows, self._width), PAIR),
            np.empty((rows, *self._engine.state.histories.shape[1:]), np.uint16),
            np.empty((rows if codes else 0, codes)),
        )

    def widened(self, told: Told) -> Told:
        """The same room, with any column that the histories have gained. Theirs is blank again."""
        shape = self._engine.state.histories.shape[1:]
        if told.histories.shape[1:] == shape:
            return told
        return told._replace(histories=np.empty((len(told.histories), *shape), np.uint16))

    def told(self, slot: int) -> Told:
        """A key's prediction, with all its chances. It also stays in the engine's scratch."""
        rows, told = Rows(), self.blank(1, len(self.alphabet.names))
        rows.first.slot = slot
        arguments = (self._engine.state, rows.table, 1, True, NO_SIDES, True, 0.0, told)
        direct(learn_events, *arguments)(*arguments)
        return told

    def prediction(
        self, told: Told, row: int, seq: int, symbol: str | None, bits: float | None
    ) -> Prediction:
        numbers = self._unpack(told.ranked, row * self._row_bytes)
        state, novel, other, names = numbers[0], numbers[1], numbers[3], self.alphabet.names
        if self.ranks_all:
            likeliest, known = self.ranked(told.chances[row]), numbers[2]
            other = max(1 - novel - sum(likeliest.values()), 0.0) if len(likeliest) < known else 0.0
        else:
            likeliest = {}
            for at in self._places:
                if code := numbers[at]:
                    likeliest[names[code]] = numbers[at + 1]
        return Prediction(
            seq=seq,
            symbol=symbol,
            surprise_bits=bits,
            next=names[numbers[4]] if likeliest else None,
            probabilities=likeliest,
            other=other,
            novel=novel,
            map=self._selector.progress.name,
            state=self._state_names.get(state) or self._state_name(state, told.histories[row]),
            warming_up=seq < self._warm_up,
        )

    def ranked(self, distribution: Array) -> dict[str, float]:
        order = np.argsort(-distribution[1:], kind="stable")[: self._settings.top or None] + 1
        pairs = zip(order.tolist(), distribution[order].tolist(), strict=True)
        return {self.alphabet.names[code]: p for code, p in pairs if p}

    def report(self, slot: int, seq: int, limit: int | None) -> MapReport:
        survey, phi = self._selector.survey(), self.map()
        active = survey.active().candidate
        rivals = (rival.candidate for rival in survey.rivals(for_report=True))
        used, names = reports.used_columns(phi), self._names_of(phi)
        if isinstance(phi, maps.Table):
            memory = (names.learnt or self.columns.machines[active.name]).memory
        else:
            memory = reports.tree_memory(phi) if isinstance(phi, maps.Tree) else phi.cap
        self.names = self.names or names  # A report follows a switch, and a prediction the report.
        return reports.map_report(
            counted_map(phi, self.columns),
            names,
            phi.locate(self.history(slot)),
            [active, *(rival for rival in rivals if rival.name != active.name)],
            seq=seq,
            criterion=self._settings.criterion,
            memory=memory,
            fields=[
                name for name in dict.fromkeys(map(self.columns.field_in, used)) if name is not None
            ],
            values=self._settings.values,
            limit=limit,
        )
