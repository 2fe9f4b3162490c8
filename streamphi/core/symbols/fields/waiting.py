"""The side fields that wait outside the maps, and the questions by which a few get in."""

from collections.abc import Callable
from itertools import chain, repeat

import numpy as np

from streamphi.core.kit.compiling import Array, direct
from streamphi.core.kit.packing import Section, pack, require, stored_columns
from streamphi.core.kit.tables import Holder
from streamphi.core.rows.batch import Rows
from streamphi.core.symbols.engine.columns import Columns
from streamphi.core.symbols.fields.audition import Audition, by_name
from streamphi.core.symbols.fields.holding import ASKED, CAME, FIELDS, LAST, SAMPLE, Held, hold
from streamphi.core.symbols.fields.values import ABSENT, MOST_LISTED, TEXTS, Question, value_of
from streamphi.core.values import Snapshot, Stored

SECTION, VERSION = "fields", 1
MOST_QUESTIONS = 4
_FIRST_AUDITION, _LONGEST_WAIT = 128, 8 * SAMPLE  # Sampled events. The wait grows up to that.
_ENTRY_BITS, _MOVE_BITS = 40.0, 2.0  # What a new question must gain, and a better edge for one.
_MOST_NAMED, _NAMING_EVERY = 64, 16  # A field's texts that are kept, from one event in so many.
_MOST_NAMED_NUMBERS = 128  # A field with more is a quantity, and maps read it only by size.
_NO_SIDE: dict[str, str] = {}


class _Saved(Stored):
    places: dict[str, int] = {}  # Each field's, in a key's row.
    names: dict[str, dict[float, str]] = {}
    due: int = _FIRST_AUDITION


class WaitingFields(Holder[Held]):
    def __init__(self, columns: Columns, snapshot: Snapshot) -> None:
        self._columns, self._engine, self._saved = columns, columns.engine, _Saved()
        keys = len(self._engine.state.keys)
        self.tables = Held(np.zeros(1, np.int64), _absent(keys, FIELDS), _absent(0, FIELDS))
        if SECTION in snapshot:
            section = Section(snapshot, SECTION, VERSION)
            self.tables, self._saved = section.tables(Held), section.values(_Saved)
        self.places = self._saved.places
        self._is_conditional = self._engine.settings.criterion == "conditional"
        width = FIELDS + len(self.places)
        shapes = self.tables.keys.shape, self.tables.sample.shape
        require(shapes == ((keys, width), (SAMPLE * bool(self.places), width)), "side fields")
        require([*self.places.values()] == [*range(FIELDS, width)], "side fields")
        require(all(each.field in self.places for each in columns.questions), "side fields")
        require(all(len(each.listed) <= MOST_LISTED for each in columns.questions), "side fields")
        self._list_questions()

    def saved(self) -> Snapshot:
        """A stream in which no field waits has no section."""
        return (
            {SECTION: pack(VERSION, self._saved, stored_columns(self.tables))}
            if self.places
            else {}
        )

    def _list_questions(self) -> None:
        self._asked = np.zeros(len(self._columns.questions), ASKED)
        for asked, question in zip(self._asked, self._columns.questions, strict=True):
            asked["place"], asked["listed"] = self.places[question.field], len(question.listed)
            asked["values"][: len(question.listed) or 1] = question.listed or question.edge

    def add(self, fields: list[str]) -> None:
        if new := [field for field in fields if field not in self.places]:
            sampled, keys, sample = self.tables
            self.places |= {field: place for place, field in enumerate(new, keys.shape[1])}
            sample = sample if len(sample) else _absent(SAMPLE, FIELDS)
            keys, sample = (
                np.hstack([each, _absent(len(each), len(new))]) for each in (keys, sample)
            )
            self.tables = Held(sampled, keys, sample)

    def take(self, rows: Rows, frozen: bool) -> Array:
        """Give, for each question, its answer at each row and then its column."""
        given = (rows.batch.sides or ())[rows.start : rows.start + rows.count]
        sides = [side or _NO_SIDE for side in given] or [_NO_SIDE] * rows.count
        counts = np.fromiter(map(len, sides), np.int64)
        # The value of any other field goes to a place that is never read.
        places = np.fromiter(map(self.places.get, chain(*sides), repeat(CAME)), np.int64)
        values = np.fromiter(map(value_of, chain(*map(dict.values, sides))), np.float32)
        answers = np.empty((len(self._asked), rows.count + 1), np.uint16)
        answers[:, -1] = [question.column for question in self._columns.questions]
        arguments = self.tables, rows.table, counts, places, values, frozen, self._asked, answers
        direct(hold, *arguments)(*arguments)
        learnt = int(self._engine.head["learnt"])
        for side in () if frozen else sides[-learnt % _NAMING_EVERY :: _NAMING_EVERY]:
            self._note_names(side)
        return answers

    def _note_names(self, side: dict[str, str]) -> None:
        for field, text in side.items():
            if field in self.places and (value := value_of(text)) >= TEXTS:
                names = self._saved.names.setdefault(field, {})
                if len(names) < _MOST_NAMED:
                    names.setdefault(value, text)

    def audition(self, cost_now: Callable[[], float]) -> bool:
        """At a selection: move edges and let a question in, if due. Gives whether any changed."""
        for name, (column, texts) in self._columns.fields.items():
            if _has_many_numbers(texts.names):
                self.add([name])
                if len(texts.names) > _MOST_NAMED_NUMBERS and self._is_conditional:
                    self._columns.drop_lenses(column)
        sampled = int(self.tables.sampled[0])
        if sampled < self._saved.due:
            return False
        self._saved.due = sampled + min(2 * sampled, _LONGEST_WAIT)
        sample = self.tables.sample[np.arange(max(sampled - SAMPLE, 0), sampled) % SAMPLE]
        questions = self._columns.questions
        changed = [self._move_edge(sample, each) for each in questions if each.edge is not None]
        if len(questions) < MOST_QUESTIONS and (best := self._best_question(sample)):
            self._let_in(best, cost_now())
            self._saved.due = sampled + min(sampled, SAMPLE)
            changed.append(True)
        self._drop_stale_names(sample)
        self._list_questions()
        return any(changed)

    def _audition(self, sample: Array, without: Question | None = None) -> Audition:
        known = np.maximum(sample[:, LAST], 0).astype(np.int64)
        for question in self._columns.questions:
            if question is not without:
                known = known * 32 + question.answers(sample[:, self.places[question.field]])
        return Audition(known, sample[:, CAME].astype(np.int64))

    def _best_question(self, sample: Array) -> Question | None:
        audition, best, most = self._audition(sample), None, _ENTRY_BITS
        for field, place in self.places.items():
            values = sample[:, place]
            tried = [audition.by_size(field, values, most / 2)]
            if field in self._columns.outside:
                tried.append(by_name(field, values, self._saved.names.get(field, {})))
            for question in filter(None, tried):
                if (gain := audition.gain(question.answers(values))) > most:
                    best, most = question, gain
        return best

    def _move_edge(self, sample: Array, question: Question) -> bool:
        audition, values = self._audition(sample, question), sample[:, self.places[question.field]]
        if not (better := audition.by_size(question.field, values)):
            return False
        old, new = question.answers(values), better.answers(values)
        # An edge far away would change what the answers mean, and is a question of its own.
        if (old != new).mean() > 0.1 or audition.gain(new) < audition.gain(old) + _MOVE_BITS:
            return False
        question.edge = better.edge
        self._answer_for_keys(question)
        return True

    def _let_in(self, question: Question, missed_bits: float) -> None:
        self._columns.add_question(question, missed_bits)
        self._answer_for_keys(question)

    def _answer_for_keys(self, question: Question) -> None:
        histories = self._engine.state.histories
        answers = question.answers(self.tables.keys[:, self.places[question.field]])
        histories[:, question.column, 0] = answers * (histories[:, 0, 0] > 0)

    def _drop_stale_names(self, sample: Array) -> None:
        for field, names in self._saved.names.items():
            if len(names) == _MOST_NAMED:
                kinds, counts = np.unique(sample[:, self.places[field]], return_counts=True)
                for value in names.keys() - set(kinds[counts > 1].tolist()):
                    del names[value]


def _has_many_numbers(texts: list[str]) -> bool:
    """A field in the maps is read by name. With many numbers, its sizes are worth asking about."""
    return len(texts) > MOST_LISTED and min(map(value_of, texts[-MOST_LISTED:])) < TEXTS


def _absent(rows: int, places: int) -> Array:
    return np.full((rows, places), ABSENT, np.float32)
