"""Reads the engine in the stream's own words: the active map, its states and the prediction."""

from functools import partial
from struct import Struct

import numpy as np

from streamphi.core.kit.compiling import Array, direct
from streamphi.core.map_report import Item, MapReport
from streamphi.core.symbols.engine.alphabet import Alphabet
from streamphi.core.symbols.engine.columns import Columns
from streamphi.core.symbols.engine.stepping import predict_next
from streamphi.core.symbols.readout import reports
from streamphi.core.symbols.readout.counted_maps import counted_map
from streamphi.core.symbols.readout.names import StateNames
from streamphi.core.symbols.selection import maps
from streamphi.core.symbols.selection.selector import Selector
from streamphi.core.symbols.selection.survey import active_shape, as_map
from streamphi.core.values import Prediction

_MOST_NAMES = 10_000  # Cached for predictions: about a megabyte.
_SHORT_TOP = 64  # The kernel ranks by insertion, so a longer list is quicker sorted.
_pairs = Struct("dd").iter_unpack


def _decode(alphabet: Alphabet, columns: Columns, column: int, code: int) -> Item:
    if column == 0:
        return Item(alphabet.name(code))
    for field, (at, values) in columns.fields.items():
        if at == column:
            return Item(values.name(code), field)
    return Item(next(m.name(code) for m in columns.machines.values() if m.column == column))


class Reader:
    """Keys are known by their slots. Call `forget` when the active map or the nodes change."""

    def __init__(self, selector: Selector) -> None:
        self._selector, self._engine = selector, selector.engine
        self.alphabet, self.columns = selector.alphabet, selector.columns
        self._settings = settings = selector.engine.settings
        self._short = 0 < settings.top <= _SHORT_TOP
        self._ranking = np.zeros(2 * settings.top if self._short else 2)
        self._ranking_bytes = self._ranking.view("u1").data
        self._predict = direct(predict_next, self._engine.state, 0, self._ranking)
        self._decode = partial(_decode, self.alphabet, self.columns)  # No cycle through self.
        self.names: StateNames | None = None
        self._state_names: dict[int, str] = {}

    def forget(self) -> None:
        self.names = None
        self._state_names.clear()

    def map(self) -> maps.Map:
        trie = self._engine.state.trie
        return as_map(active_shape(trie, self._engine.head), trie, self.columns, self.alphabet)

    def history(self, slot: int) -> list[list[int]]:
        history: list[list[int]] = self._engine.state.histories[slot].tolist()
        return history

    def _state(self, history: maps.History) -> tuple[StateNames, maps.State]:
        names = self.names = self.names or StateNames(self.map(), self._decode)
        return names, names.phi.source(names.phi.locate(history))

    def _state_name(self, node: int, slot: int) -> str:
        names, state = self._state(self.history(slot))
        if node >= 0 and len(self._state_names) < _MOST_NAMES:
            self._state_names[node] = names.name(state)
        return names.name(state)

    def last(self, slot: int) -> tuple[str | None, float | None]:
        """A key's last symbol and its surprise."""
        s = self._engine.state
        code = int(s.histories[slot, 0, 0])
        return (self.alphabet.name(code), float(s.keys["surprise"][slot])) if code else (None, None)

    def predict(self, slot: int, seq: int, symbol: str | None, bits: float | None) -> Prediction:
        novel, other, state = self._predict(self._engine.state, slot, self._ranking)
        if self._short:
            likeliest, names = {}, self.alphabet.names
            for code, probability in _pairs(self._ranking_bytes):
                if code:
                    likeliest[names[int(code)]] = probability
        else:
            likeliest = self.ranked(self.distribution(slot))
            is_cut = len(likeliest) < len(self.alphabet.codes)
            other = max(1 - novel - sum(likeliest.values()), 0.0) if is_cut else 0.0
        return Prediction(
            seq=seq,
            symbol=symbol,
            surprise_bits=bits,
            next=next(iter(likeliest), None),
            probabilities=likeliest,
            other=other,
            novel=novel,
            map=self._selector.progress.name,
            state=self._state_names.get(state) or self._state_name(state, slot),
            warming_up=seq < self._settings.warm_up,
        )

    def distribution(self, slot: int) -> Array:
        """A key's prediction by code, with a new symbol's probability first."""
        novel, _, _ = self._predict(self._engine.state, slot, self._ranking)
        first: Array = self._engine.state.symbols["probability"][: len(self.alphabet.names)].copy()
        first[0] = novel
        return first

    def ranked(self, distribution: Array) -> dict[str, float]:
        order = np.argsort(-distribution[1:], kind="stable")[: self._settings.top or None] + 1
        pairs = zip(order.tolist(), distribution[order].tolist(), strict=True)
        return {self.alphabet.names[code]: p for code, p in pairs if p}

    def report(self, slot: int, seq: int, limit: int | None) -> MapReport:
        survey, phi = self._selector.survey(), self.map()
        active, rivals = survey.active().candidate, (rival.candidate for rival in survey.rivals())
        if isinstance(phi, maps.Table):
            memory = self.columns.machines[active.name].memory
        else:
            memory = reports.tree_memory(phi) if isinstance(phi, maps.Tree) else phi.cap
        used, names = reports.used_columns(phi), StateNames(phi, self._decode)
        self.names = self.names or names  # A report follows a switch, and a prediction the report.
        return reports.map_report(
            counted_map(phi, self.columns),
            names,
            phi.locate(self.history(slot)),
            [active, *(rival for rival in rivals if rival.name != active.name)],
            seq=seq,
            criterion=self._settings.criterion,
            memory=memory,
            fields=[name for name, (column, _) in self.columns.fields.items() if column in used],
            values=self._settings.values,
            limit=limit,
        )
