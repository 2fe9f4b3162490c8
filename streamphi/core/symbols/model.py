"""A stream's model in the usual mode: feeds the compiled engine, and selects when that is due."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from streamphi.core.explanation import NextExplanation
from streamphi.core.kit.compiling import Array, direct
from streamphi.core.kit.packing import pack, require, values_of
from streamphi.core.map_report import MapReport
from streamphi.core.model import NO_KEY, Fed, Model, Recodings
from streamphi.core.options import ModelSettings, Target
from streamphi.core.symbols.engine.alphabet import Alphabet, SavedAlphabet
from streamphi.core.symbols.engine.arrays import Engine
from streamphi.core.symbols.engine.coder import Coder
from streamphi.core.symbols.engine.columns import Columns, SavedColumns
from streamphi.core.symbols.engine.feeding import FEED, UNTIMED
from streamphi.core.symbols.engine.recoding import next_room_at
from streamphi.core.symbols.engine.sections import from_sections, to_sections
from streamphi.core.symbols.engine.stepping import RESULT_WIDTH, learn_events
from streamphi.core.symbols.engine.trie import NODES
from streamphi.core.symbols.engine.writing import writer
from streamphi.core.symbols.readout.chain import CountedMap
from streamphi.core.symbols.readout.forecaster import Forecaster
from streamphi.core.symbols.readout.reader import Reader
from streamphi.core.symbols.readout.reasons import explain_next
from streamphi.core.symbols.selection.selector import (
    FIRST_INTERVAL,
    Progress,
    Selector,
    select_into,
)
from streamphi.core.values import Event, Outcome, Prediction, Snapshot, Switch

ALPHABETS_VERSION = 1
SELECTION_VERSION = 1

# Below these sizes the work takes a few milliseconds at most.
_QUICK_RUN = 1000  # Bare symbols to learn, times the lenses that count them.
_QUICK_EVENTS = 100  # The same for other events, each of which passes through Python.
_QUICK_STATES = 200  # Of an active map that has yet to be read out of the trie.
_QUICK_TO_SELECT = 2000  # Events or contexts.
_QUICK_TO_GROW_BYTES = 8 << 20  # Growing copies each array once.
_QUICK_TO_RECODE_BYTES = 1 << 20  # Recoding sorts them, and passes over them many times.
_MOST_AHEAD = 4096  # Symbols looked up at once. Making room throws that work away.
# As tracemalloc counts them: the Python objects around the arrays, and a forecast's state or move.
_OBJECTS_BYTES, _STATE_BYTES, _MOVE_BYTES = 14_000, 300, 32


_BARE: Fed = (NO_KEY, False, False, *UNTIMED)


class _Alphabets(msgspec.Struct, forbid_unknown_fields=True):
    symbols: SavedAlphabet
    columns: SavedColumns


class _Selection(msgspec.Struct, forbid_unknown_fields=True):
    progress: Progress
    prunes: int = 0
    chain: CountedMap | None = None  # What forecasts follow until the next selection.


class SymbolModel(Model):
    """The `Model` of predict mode. Codes change when an alphabet makes room."""

    seq = 0
    frozen = False

    def __init__(self, settings: ModelSettings, snapshot: Snapshot | None = None) -> None:
        self.settings = settings
        if snapshot:
            self.columns, self.alphabet = _restored(settings, snapshot)
            saved = values_of(snapshot, "selection", SELECTION_VERSION, _Selection)
        else:
            self.columns, self.alphabet = Columns(Engine(settings)), Alphabet(settings.max_symbols)
            saved = _Selection(Progress())
        self.engine = self.columns.engine
        self.engine.prunes = saved.prunes
        self.selector = Selector(self.columns, self.alphabet, saved.progress)
        self.columns.add_configured(self.alphabet, self.selector.cost_now)
        self.reader = Reader(self.selector)
        self.forecaster = Forecaster(settings, self.reader, saved.chain)
        self.progress, self.scores = self.selector.progress, self.engine.state.scores
        self.seq, self.frozen = int(self.engine.head["events"]), bool(self.engine.head["frozen"])
        self.timer: Callable[[], float] | None = None
        self.recodings: Recodings = {}
        self._coder = Coder(self.columns, self.alphabet)
        self._code, self._result = np.zeros(1, np.int64), np.zeros((1, RESULT_WIDTH))
        self._row = self._result[0]
        self._feed, self._fed = np.array([_BARE], FEED), _BARE
        self._write_feed = writer(self._feed)
        self._time_column = self.columns.time if settings.time != "none" else 0
        example = (self.engine.state, self._code, 0, 1, self._feed, 0, True, 0.0, self._result)
        self._learn = direct(learn_events, *example)
        self._make_room()
        if self.selector.deposed:
            self.select()
        elif self.forecaster.counted is None:
            self.forecaster.refresh()

    def freeze(self, frozen: bool) -> None:
        self.engine.head["frozen"] = self.frozen = frozen
        self._calm_until = 0

    def clear_key(self, slot: int) -> None:
        self.columns.clear_key(slot)

    def forget(self, column: int, alphabet: Alphabet, codes: Array) -> None:
        """Drop these codes of a column's alphabet, and all that was learnt of them."""
        table = alphabet.forget(codes)
        self.selector.recode(column, table)
        alphabet.room_at = next_room_at(self.engine)
        self.reader.forget()
        self._make_room()
        self.forecaster.refresh()
        kept = [0, *(at for at, _ in self.columns.fields.values())]
        changed = np.flatnonzero(table != np.arange(len(table))).tolist()
        self.recodings[kept.index(column)] = {code: int(table[code]) for code in changed}

    def learn_symbol(self, symbol: str, fed: Fed | None, outcome: Outcome | None) -> list[float]:
        if (fed := fed or _BARE) is not self._fed:
            self._write_feed(*fed)
            self._fed = fed
        self._code[0] = self.alphabet.codes.get(symbol) or self._coder.code(symbol)
        self.seq += 1
        state, new_bits = self.engine.state, self._coder.new_bits
        feed, column = self._feed, self._time_column
        if self._learn(state, self._code, 0, 1, feed, column, True, new_bits, self._result) < 0:
            self._coder.kept_names.clear()
            self._coder.keep_names(self._result)
            self._tend(outcome)
        result: list[float] = self._row.tolist()
        return result

    def learn_event(self, event: Event, fed: Fed, outcome: Outcome) -> list[float]:
        if event.side and not self.frozen and not event.side.keys() <= self.columns.fields.keys():
            known = len(self.columns.fields)
            self.columns.add_fields(event.side, self.selector.cost_now)
            if len(self.columns.fields) > known:
                self._make_room()
        if event.side and not self.frozen:
            self._coder.expect_sides(event.side)
        if event.side or self.columns.fields or self.columns.machines:
            self.columns.fill_row(fed[0], event.symbol, event.side)
        return self.learn_symbol(event.symbol, fed, outcome)

    def batch_room(self) -> int:
        if self.columns.fields or self.columns.machines:
            return 0
        if self.frozen:
            return _MOST_AHEAD
        return min(self._events_until_due() - 1, self.alphabet.limit - len(self.alphabet.codes))

    def side_codes(self) -> tuple[int, ...]:
        row, fields = self.engine.state.scratch.row, self.columns.fields
        return tuple([row.item(column) for column, _ in fields.values()]) if fields else ()

    def side_text(self, field: int, code: int) -> str:
        name, (_, values) = list(self.columns.fields.items())[field]
        return f"{name} is {values.name(code)}"

    def learn_symbols(
        self, symbols: Sequence[str], feed: Array, judge: bool, outcome: Outcome
    ) -> Array:
        """Learns up to a switch or a change of codes. Returns a row for each event learnt."""
        self.engine.hold_slot(int(feed["slot"].max()))
        count, done, switches = len(symbols), 0, len(outcome.switches)
        out, codes = np.empty((count, RESULT_WIDTH)), np.empty(count, np.int64)
        kept = 0
        self._coder.kept_names.clear()
        while done < count and len(outcome.switches) == switches and not self.recodings:
            # Symbols get their codes no further ahead than the next selection, which reads them.
            stop = count if self.frozen else min(count, done + self._events_until_due())
            ahead = self._coder.codes_ahead(symbols[done : min(stop, done + _MOST_AHEAD)])
            stop = done + len(ahead)
            codes[done:stop] = ahead
            while done < stop:
                state, new_bits = self.engine.state, self._coder.new_bits
                reached = self._learn(
                    state, codes, done, stop, feed, self._time_column, judge, new_bits, out
                )
                self.seq += abs(reached) - done
                done = abs(reached)
                if reached < 0:
                    kept += self._coder.keep_names(out[kept:done])
                    self._tend(outcome)
        return out[:done]

    def _due(self) -> int:
        learnt = int(self.engine.head["learnt"])
        return (
            learnt + 1 if self.forecaster.wanted and learnt < FIRST_INTERVAL else self.selector.due
        )

    def _events_until_due(self) -> int:
        return max(self._due() - int(self.engine.head["learnt"]), 1)

    def is_slow(self, count: int) -> bool:
        if count * len(self.columns.lenses) > (_QUICK_RUN if self.plain else _QUICK_EVENTS):
            return True
        if self.seq + count < self._calm_until:
            return False
        unread = self.reader.names is None or (self.forecaster.wanted and not self.forecaster.chain)
        if unread and self.progress.states > _QUICK_STATES:
            return True
        nodes, calm = self.engine.state.trie.used[NODES], self._events_until_due()
        if self.engine.memory_bytes > _QUICK_TO_GROW_BYTES:
            calm = min(calm, self.engine.events_that_fit())
        by_counts = self.settings.criterion == "conditional" and self.seq < _QUICK_TO_SELECT
        slow = count >= calm and not (by_counts and nodes < _QUICK_TO_SELECT)
        if not self.frozen and self.engine.memory_bytes > _QUICK_TO_RECODE_BYTES:
            alphabets = (self.alphabet, *(values for _, values in self.columns.fields.values()))
            free = min(each.limit - len(each.codes) for each in alphabets)
            calm, slow = min(calm, free + 1), slow or count > free
        self._calm_until = self.seq + calm
        return slow

    def _make_room(self) -> None:
        # Whether an event is only its symbol, so that a run of them takes one kernel call.
        self.plain = len(self.engine.state.scratch.row) == 1
        self._coder.renew()
        self._calm_until, prunes = 0, self.engine.prunes
        self.engine.make_room(self._due())
        if self.engine.prunes != prunes:
            self.reader.forget()

    def _tend(self, outcome: Outcome | None) -> None:
        if self.frozen:
            return
        try:
            while self._coder.crowded:
                column, alphabet = self._coder.crowded.popitem()
                self.forget(column, alphabet, self._coder.least_used(column, alphabet))
            if self.selector.selection_is_due():
                select_into(outcome, self.select, self.timer)
                return
        except Exception:
            self._make_room()  # The kernel checks no bounds, and the next event may yet come.
            raise
        self._make_room()
        if self.engine.head["learnt"] < FIRST_INTERVAL:
            self.forecaster.refresh()

    def select(self) -> Switch | None:
        switch = self.selector.select()
        if switch:
            self.reader.forget()
        self._make_room()
        self.forecaster.refresh()
        return switch

    def shrink(self) -> None:
        self.engine.halve()
        self.reader.forget()
        self._make_room()

    # Reading

    def within(self, slot: int, target: Target) -> float:
        return self.forecaster.within(slot, target)

    def sequence_probability(self, slot: int, symbols: list[str]) -> float:
        return self.forecaster.sequence_probability(slot, symbols)

    def continuations(self, slot: int, steps: int, count: int) -> list[tuple[list[str], float]]:
        return self.forecaster.continuations(slot, steps, count)

    def scored_name(self, code: float) -> str:
        return self._coder.name(code)

    def symbol_of(self, event: Event) -> str:
        return event.symbol

    def last(self, slot: int) -> tuple[str | None, float | None]:
        return self.reader.last(slot)

    def predict(self, slot: int, symbol: str | None, surprise: float | None) -> Prediction:
        return self.reader.predict(slot, self.seq, symbol, surprise)

    def explain(self, slot: int, prediction: Prediction) -> NextExplanation:
        return explain_next(self.reader, slot, prediction)

    def forecast(self, slot: int, steps: int, fresh: bool) -> list[dict[str, float]]:
        return self.forecaster.forecast(slot, steps, fresh)

    def report(self, slot: int, limit: int | None) -> MapReport:
        return self.reader.report(slot, self.seq, limit)

    def sizes(self) -> tuple[int, int, int, int, int]:
        """Symbols, overflowed symbols, overflowed side values, contexts and prunes."""
        symbols, contexts = len(self.alphabet.codes), int(self.engine.state.trie.used[NODES])
        overflowed = self.alphabet.overflowed, self.columns.overflowed
        return symbols, *overflowed, contexts, self.engine.prunes

    @property
    def memory_bytes(self) -> int:
        alphabets = [self.alphabet, *(values for _, values in list(self.columns.fields.values()))]
        texts = sum(each.memory_bytes for each in alphabets)
        counted, chain = self.forecaster.counted, self.forecaster.chain
        states = (len(counted.counts) if counted else 0) + (len(chain.states) if chain else 0)
        forecasts = _STATE_BYTES * states + (_MOVE_BYTES * len(chain.source) if chain else 0)
        return self.engine.memory_bytes + texts + forecasts + _OBJECTS_BYTES

    def snapshot(self) -> Snapshot:
        alphabets = _Alphabets(self.alphabet.saved(), self.columns.saved())
        selection = _Selection(self.progress, self.engine.prunes, self.forecaster.counted)
        return {
            "alphabets": pack(ALPHABETS_VERSION, alphabets, {}),
            "selection": pack(SELECTION_VERSION, selection, {}),
            **to_sections(self.engine.state),
        }


def _restored(settings: ModelSettings, snapshot: Snapshot) -> tuple[Columns, Alphabet]:
    saved = values_of(snapshot, "alphabets", ALPHABETS_VERSION, _Alphabets)
    engine = Engine(settings, from_sections(snapshot, saved.columns.families))
    require(len(saved.symbols.names) == engine.head["symbols"] + 1, "names")
    for lens in saved.columns.lenses:
        require(0 < lens.family < saved.columns.families, "lenses")
        require(all(0 <= at < len(engine.state.scratch.row) for at in lens.columns), "lenses")
    return Columns(engine, saved.columns), Alphabet.restore(settings.max_symbols, saved.symbols)
