"""The stage that adds up how long keys took from each symbol to each next one, for the flow."""

from typing import Annotated, NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array, direct, doubled, kernel
from streamphi.core.kit.packing import require
from streamphi.core.kit.tables import KEY, Recodings, Table, layout
from streamphi.core.rows.batch import Rows
from streamphi.core.rows.layout import BLANK_ROW, EVENTS, NO_KEY, NO_SYMBOL
from streamphi.core.stage import Setup, Stage

MOST_CODES = 64  # Any later symbol counts under code 0, so the sum of all waits is still right.
_KEY = layout(symbol="<u2", seconds="<f8")  # Its last symbol, and the time that has passed since.


class PaceTables(NamedTuple):
    keys: Annotated[Array, Table(_KEY, by=KEY, codes=("symbol",))]
    moves: Annotated[Array, Table("<f8", length=0)]  # [symbol, next symbol, count or seconds]


@kernel
def _add_waits(t: PaceTables, rows: Array, frozen: bool) -> None:
    for row in rows:
        key = t.keys[row.slot]
        if row.opens or row.slot == NO_KEY or row.gap < 0:
            key.symbol = 0
        key.seconds += row.gap
        if row.symbol == NO_SYMBOL:
            continue
        if key.symbol and not frozen:
            source = key.symbol if key.symbol < len(t.moves) else 0
            target = row.symbol if row.symbol < len(t.moves) else 0
            t.moves[source, target, 0] += 1
            t.moves[source, target, 1] += key.seconds
        key.symbol, key.seconds = row.symbol, 0.0


class Paces(Stage[PaceTables]):
    section = "paces"
    waits_for_time = needs_time = needs_keys = True

    def __init__(self, setup: Setup) -> None:
        settings, self._model = setup.settings, setup.model
        self.active = settings.mode == "predict" and settings.time != "none" and settings.keys_end
        self.tables = PaceTables(np.zeros(2, _KEY), np.zeros((1, 1, 2)))
        if self.active and self.section in setup.snapshot:
            self.tables = self.stored_tables(setup.snapshot, PaceTables)
            size = len(self.tables.moves)
            require(self.tables.moves.shape == (size, size, 2) and size, self.section)
        self._add = direct(_add_waits, self.tables, BLANK_ROW, True)

    def take(self, rows: Rows) -> None:
        if rows.kind != EVENTS:
            return
        if (size := len(self.tables.moves)) < min(self._model.codes, MOST_CODES):
            more = min(doubled(8, self._model.codes), MOST_CODES) - size
            moves = np.pad(self.tables.moves, ((0, more), (0, more), (0, 0)))
            self.tables = self.tables._replace(moves=moves)
        self._add(self.tables, rows.table, rows.frozen)

    def between(self, source: int, target: int) -> tuple[float | None, float | None]:
        """The mean wait from one symbol to the next, and its share of all waiting, if known."""
        moves = self.tables.moves
        if max(source, target) >= len(moves) or not (total := float(moves[..., 1].sum())):
            return None, None
        count, seconds = moves[source, target].tolist()
        return (seconds / count, seconds / total) if count else (None, None)

    def recode(self, recodings: Recodings) -> None:
        super().recode(recodings)
        if 0 in recodings:
            old = self.tables.moves.copy()
            codes = recodings[0][: len(old)]
            codes = np.where(codes < len(old), codes, 0)
            self.tables.moves[:] = 0
            np.add.at(self.tables.moves, (codes[:, None], codes), old)
