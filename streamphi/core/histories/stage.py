"""What each open key has done so far, in a record of fixed size."""

import math

import numpy as np
from msgspec import Struct

from streamphi.core.histories.kernel import LATEST, HistoryTables, add_events
from streamphi.core.kit.compiling import Array, direct
from streamphi.core.kit.tables import KEY, resized
from streamphi.core.rows.batch import Rows
from streamphi.core.rows.layout import BLANK_ROW, EVENTS
from streamphi.core.stage import Setup, Stage


class History(Struct, gc=False):
    """None is unknown. `codes` are those of the latest symbols, oldest first."""

    codes: list[int]
    events: int | None
    first_time: float | None
    last_time: float | None
    surprise_bits: float | None


class KeyHistories(Stage[HistoryTables]):
    section = "key_histories"
    needs_keys = True

    def __init__(self, setup: Setup) -> None:
        self.tables = self.stored_tables(setup.snapshot, HistoryTables)
        if len(setup.keys) and self.section not in setup.snapshot:
            self.tables = resized(self.tables, KEY, setup.keys.length)
            self.tables.keys["partial"] = True
        self._add = direct(add_events, self.tables.keys, BLANK_ROW)

    def take(self, rows: Rows) -> None:
        if rows.kind == EVENTS and rows.batch.keys:
            self._add(self.tables.keys, rows.table)

    def of(self, slot: int) -> History:
        events, bits, first, last, ring, partial, wordless = self.tables.keys[slot].item()
        codes, count = ring.tolist(), events - wordless
        codes = [codes[n % LATEST] for n in range(max(count - LATEST, 0), count)]
        last_time = None if math.isnan(last) or not events else last
        if partial:
            return History(codes, None, None, last_time, None)
        return History(codes, events, None if math.isnan(first) else first, last_time, bits)

    def excess_surprise(self, slots: Array) -> Array:
        """Each of these keys' bits beyond what as many events cost them all on average.

        A plain sum would put the longest keys first, and a mean those that have just begun.
        """
        events = self.tables.keys["events"][slots]
        bits = np.where(events > 0, self.tables.keys["surprise_bits"][slots], math.nan)
        return np.asarray(bits - events * np.nansum(bits) / max(events.sum(), 1))
