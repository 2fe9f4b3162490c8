"""A stream's model in the usual mode: feeds the compiled engine, and selects when that is due."""

from itertools import compress, islice, repeat
from operator import is_not

import numpy as np

from streamphi.core.explanation import NextExplanation
from streamphi.core.kit.compiling import Array, direct
from streamphi.core.kit.packing import below, pack, require, values_of
from streamphi.core.kit.tables import KEY, Axis, kept, resized
from streamphi.core.map_report import MapReport
from streamphi.core.model import Model
from streamphi.core.options import ModelSettings
from streamphi.core.rows.batch import NO_SIDES, Batch, Rows
from streamphi.core.rows.layout import BLANK_ROW
from streamphi.core.symbols.engine import sections, trust
from streamphi.core.symbols.engine.alphabet import Alphabet, SavedAlphabet
from streamphi.core.symbols.engine.arrays import Engine
from streamphi.core.symbols.engine.coder import Coder
from streamphi.core.symbols.engine.columns import Columns, SavedColumns
from streamphi.core.symbols.engine.recoding import next_room_at
from streamphi.core.symbols.engine.state import Told
from streamphi.core.symbols.engine.stepping import DUE, EXPECTED, UNUSUAL, learn_events
from streamphi.core.symbols.engine.trie import NODES
from streamphi.core.symbols.fields import waiting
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
from streamphi.core.values import Outcome, Prediction, Snapshot, Stored, Switch

SECTIONS = ("alphabets", "selection", waiting.SECTION, *sections.SECTIONS)
ALPHABETS_VERSION = 1
SELECTION_VERSION = 1

# Below these sizes the work takes a few milliseconds at most.
_QUICK_EVENTS = 1000  # Times the lenses that count them.
_QUICK_STATES = 200  # Of an active map that has yet to be read out of the trie.
_QUICK_TO_SELECT = 2000  # Events or contexts.
_QUICK_TO_GROW_BYTES = 8 << 20  # Growing copies each array once.
_QUICK_TO_RECODE_BYTES = 1 << 20  # Recoding sorts them, and passes over them many times.
_MOST_CHANCES = 1 << 17  # Of all the predictions of a batch, where those are spelt out whole.
# As tracemalloc counts them: the Python objects around the arrays, and a forecast's state or move.
_OBJECTS_BYTES, _STATE_BYTES, _MOVE_BYTES = 14_000, 300, 32


class _Alphabets(Stored):
    symbols: SavedAlphabet
    columns: SavedColumns


class _Selection(Stored):
    progress: Progress
    prunes: int = 0
    chain: CountedMap | None = None  # What forecasts follow until the next selection.


class SymbolModel(Model):
    """The `Model` of predict mode. Codes change when an alphabet makes room."""

    _lone: Told | None  # Kept for the predictions that come one at a time,
    _lone_slot: int  # and the key whose present prediction it holds, or -1.
    _was_read = False

    def __init__(self, settings: ModelSettings, snapshot: Snapshot) -> None:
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
        self._waiting = waiting.WaitingFields(self.columns, snapshot)
        self.reader = Reader(self.selector)
        self.forecaster = Forecaster(settings, self.reader, saved.chain)
        self.progress, self.scores = self.selector.progress, self.engine.state.scores
        self.seq, self.frozen = int(self.engine.head["events"]), bool(self.engine.head["frozen"])
        self.recodings = {}
        self._coder = Coder(self.columns, self.alphabet)
        self._whole = self.reader.ranks_all or bool(settings.horizon or self.forecaster.targets)
        self._chained = bool(self.forecaster.targets)
        self._untold = self.reader.blank(0, 0)
        example = (self.engine.state, BLANK_ROW, 0, True, NO_SIDES, True, 0.0, self._untold)
        self._learn = direct(learn_events, *example)
        self._make_room()
        if self.selector.deposed:
            self._select()
        elif self.forecaster.counted is None:
            self.forecaster.refresh()

    def freeze(self, frozen: bool) -> None:
        head, s = self.engine.head, self.engine.state
        if frozen and not self.frozen:
            trust.steady(head, s.window)
            s.scratch.work["predicted"], self._lone_slot = 0, -1
        head["frozen"] = self.frozen = frozen
        self._calm_until = 0

    def resize(self, axis: Axis, length: int) -> None:
        self.engine.reshape_keys(resized(self.engine.state, axis, length))
        self._waiting.resize(axis, length)

    def keep_keys(self, slots: Array, length: int) -> None:
        self.engine.reshape_keys(kept(self.engine.state, KEY, slots, length))
        self._waiting.keep_keys(slots, length)
        self._lone_slot = -1

    def forget(self, column: int, alphabet: Alphabet, codes: Array) -> None:
        """Drop these codes of a column's alphabet, and all that was learnt of them."""
        table = alphabet.forget(codes)
        self.selector.recode(column, table)
        alphabet.room_at = next_room_at(self.engine)
        self.reader.forget()
        self._make_room()
        self.forecaster.refresh()
        columns = [0, *(at for at, _ in self.columns.fields.values())]
        self.recodings[columns.index(column)] = table

    # Learning

    def room(self, batch: Batch, start: int, stop: int) -> int:
        if self._whole:
            stop = min(stop, start + max(_MOST_CHANCES // len(self.alphabet.names), 1))
        if self.frozen:
            return stop
        until_due = self._events_until_due()
        if not batch.readings:
            stop = min(stop, start + until_due)
        elif stop - start - (symbols := batch.symbols[start:stop]).count(None) >= until_due:
            # Only events with a symbol bring a selection nearer.
            counted = compress(range(start, stop), map(is_not, symbols, repeat(None)))
            stop = next(islice(counted, until_due - 1, None)) + 1
        return start + max(self._coder.fitting(batch, start, stop), 1)

    def take(self, rows: Rows, outcome: Outcome | None) -> None:
        batch, coder = rows.batch, self._coder
        side = batch.sides and batch.sides[rows.start]
        if side and not self.frozen and self.columns.adds_field(side):
            self.columns.add_fields(side, self.selector.cost_now)
            self._waiting.add(self.columns.outside)
            self._make_room()
        values, saying = coder.code(rows), rows.predictions is not None or self._chained
        if self._waiting.places:
            answers = self._waiting.take(rows, self.frozen)
            values = np.concatenate([values, answers]) if len(values) else answers
        # Who read a prediction after the last event will want one again, which saves a call.
        telling, self._was_read = saying or (self._was_read and rows.count == 1), False
        told = self._lone if telling else self._untold
        if told is None or (telling and (rows.count > 1 or self._chained)):
            told = self._told(rows)
        before, done, said, owed, rows.expected = self.seq, 0, 0, False, None
        while True:
            done, why = self._learn(
                self.engine.state,
                rows.table,
                done,
                owed,
                values,
                batch.judged,
                coder.new_bits,
                told,
            )
            self.seq = before + done
            if not why:
                break
            owed = telling
            if why & UNUSUAL:
                ranking = self.engine.state.scratch.ranking[:EXPECTED].tolist()
                rows.expected = rows.expected or {}
                rows.expected[done - 1] = {self.name(code): p for code, p in ranking if p}
            if why & DUE:
                # What was told so far names nodes and states that may now change.
                said = self._say(rows, told, said, done - 1) if saying else 0
                self._tend(outcome)
                told = self.reader.widened(told)
        if saying:
            self._say(rows, told, said, done)
        self._lone_slot = rows.first.slot if told is self._lone and not rows.first.ends else -1
        self.codes = len(self.alphabet.names)

    def _told(self, rows: Rows) -> Told:
        """Where the kernel is to put the predictions after some rows."""
        if self._chained:
            rows.chains = {target.name: np.empty(rows.count) for target in self.forecaster.targets}
        if rows.count > 1:
            return self.reader.blank(rows.count, self._whole * len(self.alphabet.names))
        if self._lone is None:
            self._lone = self.reader.blank(1, self._whole * len(self.engine.state.symbols))
        return self._lone

    def _say(self, rows: Rows, told: Told, start: int, stop: int) -> int:
        """Begin the predictions for these rows, and give `stop`."""
        if rows.predictions is not None:
            seq, bits, ends = rows.first.seq, rows.column("surprise_bits"), rows.column("ends")
            for row in range(start, stop):
                symbol = rows.symbols[row]
                surprise = None if symbol is None else bits[row]
                said = self.reader.prediction(told, row, seq + row, symbol, surprise)
                if (key := rows.keys[row]) is not None:
                    said.key, said.key_known = key, not ends[row]
                rows.predictions.append(said)
        if self._whole and start < stop:
            self.forecaster.fill(rows, told, slice(start, stop))
        return stop

    def _due(self) -> int:
        learnt = int(self.engine.head["learnt"])
        return (
            learnt + 1 if self.forecaster.wanted and learnt < FIRST_INTERVAL else self.selector.due
        )

    def _events_until_due(self) -> int:
        return max(self._due() - int(self.engine.head["learnt"]), 1)

    def is_slow(self, count: int) -> bool:
        if count * len(self.columns.lenses) > _QUICK_EVENTS:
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
        self._lone, self._lone_slot = None, -1
        self.codes = len(self.alphabet.names)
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
                select_into(outcome, self._select, self.timer)
                return
        except Exception as fault:
            self.fault = fault
        self._make_room()
        if self.engine.head["learnt"] < FIRST_INTERVAL:
            self.forecaster.refresh()

    def select(self) -> Switch | None:
        return self._select(forced=True)

    def _select(self, forced: bool = False) -> Switch | None:
        machine, switch = self.columns.learnt, self.selector.select(forced)
        asks_anew = bool(self.columns.names) and self._waiting.audition(self.selector.cost_now)
        if switch or asks_anew or self.columns.learnt is not machine:
            self.reader.forget()
        self._make_room()
        self.forecaster.refresh()
        return switch

    def shrink(self) -> None:
        self.engine.halve()
        self.reader.forget()
        self._make_room()

    # Reading

    def read(self, rows: Rows, symbol: str | None, surprise: float | None) -> Prediction:
        told, slot, self._was_read = self._lone, rows.first.slot, True
        if self._chained or told is None:
            told = self._told(rows)
        if slot != self._lone_slot:
            self._learn(self.engine.state, rows.table, 1, True, NO_SIDES, True, 0.0, told)
            self._lone_slot = slot
        prediction = self.reader.prediction(told, 0, self.seq, symbol, surprise)
        if self._whole:
            rows.predictions = [prediction]
            self.forecaster.fill(rows, told, slice(1))
        return prediction

    def sequence_probability(self, slot: int, symbols: list[str]) -> float:
        return self.forecaster.sequence_probability(slot, symbols)

    def continuations(self, slot: int, steps: int, count: int) -> list[tuple[list[str], float]]:
        return self.forecaster.continuations(slot, steps, count)

    def name(self, code: int) -> str:
        return self.alphabet.name(code)

    def side_text(self, field: int, code: int) -> str:
        name, (_, values) = list(self.columns.fields.items())[field]
        return f"{name} is {values.name(code)}"

    def comparisons(self, slot: int) -> dict[str, str]:
        latest = self.engine.state.histories[slot, :, 0].tolist()
        items = ((q.field, q.item(latest[q.column])) for q in self.columns.questions)
        return {field: item.text for field, item in items if item.compared}

    def last(self, slot: int) -> tuple[str | None, float | None]:
        return self.reader.last(slot)

    def explain(self, slot: int, prediction: Prediction) -> NextExplanation:
        return explain_next(self.reader, slot, prediction)

    def forecast(self, slot: int, steps: int) -> list[dict[str, float]]:
        return self.forecaster.forecast(slot, steps)

    def report(self, slot: int, limit: int | None) -> MapReport:
        return self.reader.report(slot, self.seq, limit)

    def counts(self) -> tuple[int, int, int, int, int]:
        symbols, contexts = len(self.alphabet.codes), int(self.engine.state.trie.used[NODES])
        overflowed = self.alphabet.overflowed, self.columns.overflowed
        return symbols, *overflowed, contexts, self.engine.prunes

    def sizes(self) -> tuple[int, int]:
        alphabets = [self.alphabet, *(values for _, values in list(self.columns.fields.values()))]
        texts = sum(each.memory_bytes for each in alphabets)
        counted, chain = self.forecaster.counted, self.forecaster.chain
        states = (len(counted.counts) if counted else 0) + (len(chain.states) if chain else 0)
        forecasts = _STATE_BYTES * states + (_MOVE_BYTES * len(chain.source) if chain else 0)
        s = self.engine.state
        by_key = (s.histories, s.keys, s.published, s.pending, s.pending_inputs, s.pending_cells)
        keyed, (held, sample) = sum(each.nbytes for each in by_key), self._waiting.sizes()
        named = _STATE_BYTES * len(self.columns.learnt.states) if self.columns.learnt else 0
        others = texts + forecasts + named + sample + _OBJECTS_BYTES
        return keyed + held, self.engine.memory_bytes - keyed + others

    def snapshot(self) -> Snapshot:
        alphabets = _Alphabets(self.alphabet.saved(), self.columns.saved())
        selection = _Selection(self.progress, self.engine.prunes, self.forecaster.counted)
        return {
            "alphabets": pack(ALPHABETS_VERSION, alphabets, {}),
            "selection": pack(SELECTION_VERSION, selection, {}),
            **self._waiting.saved(),
            **sections.to_sections(self.engine.state, self.engine.past),
        }


def _restored(settings: ModelSettings, snapshot: Snapshot) -> tuple[Columns, Alphabet]:
    saved = values_of(snapshot, "alphabets", ALPHABETS_VERSION, _Alphabets)
    state, past = sections.from_sections(snapshot, saved.columns.families)
    engine = Engine(settings, state, past)
    require(len(saved.symbols.names) == engine.head["symbols"] + 1, "names")
    for lens in saved.columns.lenses:
        require(0 < lens.family < saved.columns.families, "lenses")
        require(all(0 <= at < len(engine.state.scratch.row) for at in lens.columns), "lenses")
    asked = [question.column for question in saved.columns.questions]
    require(all(0 < column < len(state.scratch.row) for column in asked), "questions")
    machine, own = saved.columns.learnt, [each for each in saved.columns.lenses if each.learnt]
    require(len(own) == bool(machine) == bool(state.moves.size), "learnt machine")
    if machine:
        codes = list(machine.states)
        require(machine.start in codes and below(np.array(codes), len(state.moves)), "states")
        require(np.isin(state.moves[codes], codes).all(), "machine's moves")
        require(below(state.histories[:, own[0].columns[0], 0], len(state.moves)), "states")
    return Columns(engine, saved.columns), Alphabet.restore(settings.max_symbols, saved.symbols)
