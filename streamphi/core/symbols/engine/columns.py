"""What a stream knows besides its symbols: side fields, times and machines' states.

Each gets a column of the history when it first appears. Side fields and machines also get lenses,
over which maps compete, and all three give the blend further contexts.
"""

from collections.abc import Callable
from itertools import chain

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.map_report import Item
from streamphi.core.symbols.engine.alphabet import Alphabet, SavedAlphabet
from streamphi.core.symbols.engine.arrays import Engine
from streamphi.core.symbols.engine.counting import MAX_WIDTH, lens_record
from streamphi.core.symbols.engine.learnt_machine import LearntMachine
from streamphi.core.symbols.engine.state import MISSING
from streamphi.core.symbols.engine.trie import ACTIVE, ROOT
from streamphi.core.symbols.engine.user_machine import Machine
from streamphi.core.symbols.fields.values import MISSING_TEXT, Question
from streamphi.core.values import Stored

FEW_FIELDS = 4  # So many enter the maps at once. Any more wait outside: see `symbols/fields`.
QUESTION_EVENTS = 4  # How far back a map looks, where it uses the answer to a question.


class Lens(Stored):
    """One family of trees. `missed_bits` is what it is charged for the events before it joined."""

    family: int
    columns: tuple[int, ...]
    missed_bits: float = 0.0
    machine: str | None = None  # The name of a user's machine.
    learnt: bool = False
    events: int | None = None  # How far back it looks at most.

    @property
    def is_machine(self) -> bool:
        """Whether it reads a machine's state, and so has one map."""
        return self.learnt or bool(self.machine)


class SavedColumns(Stored):
    lenses: list[Lens]
    families: int
    fields: dict[str, tuple[int, SavedAlphabet]]  # The column and its values.
    machines: dict[str, tuple[int, str]]  # The column, and the table as it was defined.
    time: int
    ignored: int
    learnt: LearntMachine | None = None
    outside: list[str] = []  # The side fields that no map reads as they are.
    questions: list[Question] = []


class Columns:
    """A lens that joins late is charged `cost_now()`, the active map's Cost, for what it missed.

    That makes its Cost a code for every event, like its rivals', and it must earn its own penalty.
    """

    def __init__(self, engine: Engine, saved: SavedColumns | None = None) -> None:
        self.engine, settings = engine, engine.settings
        saved = saved or SavedColumns([Lens(ROOT, (0,))], ACTIVE + 1, {}, {}, 0, 0)
        self.families, self.time, self.ignored = saved.families, saved.time, saved.ignored
        limit = settings.max_symbols + MISSING
        self.fields = {
            name: (column, Alphabet.restore(limit, values))
            for name, (column, values) in saved.fields.items()
        }
        self.machines = {
            table.name: Machine(table, saved.machines[table.name][0])
            for table in settings.machines
            if saved.machines.get(table.name, (0, ""))[1] == table.model_dump_json()
        }
        self.lenses = [lens for lens in saved.lenses if lens.machine in (None, *self.machines)]
        self.learnt, self.outside, self.questions = saved.learnt, saved.outside, saved.questions
        self.names = {*self.fields, *self.outside}
        self._install_lenses()

    def saved(self) -> SavedColumns:
        fields = {name: (at, a.saved()) for name, (at, a) in self.fields.items()}
        machines = {
            name: (m.column, m.table.model_dump_json()) for name, m in self.machines.items()
        }
        return SavedColumns(
            self.lenses,
            self.families,
            fields,
            machines,
            self.time,
            self.ignored,
            self.learnt,
            self.outside,
            self.questions,
        )

    def _install_lenses(self) -> None:
        depth = self.engine.settings.max_depth
        records = [
            lens_record(e.family, e.columns, 1 if e.is_machine else min(e.events or depth, depth))
            for e in self.lenses
        ]
        self.engine.state = self.engine.state._replace(lenses=np.concatenate(records))
        self.engine.head["machine_column"] = sum(e.columns[0] for e in self.lenses if e.learnt)

    def set_learnt(self, machine: LearntMachine, moves: Array) -> None:
        """Replace the learnt machine. Its counts and the keys' states are left to be set."""
        engine = self.engine
        if not self.learnt:
            column = engine.add_column()
            self.lenses.append(Lens(self.families, (column,), learnt=True))
            self.families += 1
            self._install_lenses()
        self.learnt = machine
        engine.state = engine.state._replace(moves=moves)

    def _add_lens(
        self,
        columns: tuple[int, ...],
        missed: float,
        machine: str | None = None,
        events: int | None = None,
    ) -> None:
        self.lenses.append(Lens(self.families, columns, missed, machine, events=events))
        self.families += 1
        self._install_lenses()

    def add_configured(self, alphabet: Alphabet, cost_now: Callable[[], float]) -> None:
        """Add the times and the machines that the settings ask for and the stream lacks."""
        engine = self.engine
        if engine.settings.time != "none" and not self.time:
            self.time, hour, part, day = gap, _, _, _ = [engine.add_column() for _ in range(4)]
            engine.head["timed"] = True
            engine.add_extras([(gap, gap, 1), (part, part, 0), (hour, hour, 1), (part, day, 1)])
        engine.head["time_column"] = self.time if engine.settings.time != "none" else 0
        for table in engine.settings.machines:
            if table.name not in self.machines:
                missed = cost_now()
                machine = self.machines[table.name] = Machine(table, engine.add_column())
                for history in engine.state.histories:
                    state = machine.start  # Exact unless it remembers more than a history does.
                    for symbol in history[0, ::-1].tolist():
                        state = machine.step(state, alphabet.name(symbol)) if symbol else state
                    history[machine.column, 0] = state
                self._add_lens((machine.column,), missed, table.name)
                engine.add_extras([(machine.column, machine.column, 0)])

    @property
    def has_room(self) -> bool:
        return len(self.names) < self.engine.settings.max_side_fields

    def adds_field(self, side: dict[str, str] | None) -> bool:
        return bool(side and not side.keys() <= self.names and self.has_room)

    def add_fields(self, side: dict[str, str], cost_now: Callable[[], float]) -> None:
        """Take in new side fields, up to the limit. The first few inform the blend in any case."""
        settings = self.engine.settings
        new = sorted(side.keys() - self.names)[: settings.max_side_fields - len(self.names)]
        self.names.update(new)
        enter = len(self.names) <= FEW_FIELDS or settings.criterion != "conditional"
        missed = cost_now() if enter else 0.0
        self.outside += [] if enter else new
        for name in new if enter else new[: max(FEW_FIELDS - len(self.fields), 0)]:
            earlier = [column for column, _ in self.fields.values()]
            column = self.engine.add_column()
            values = Alphabet(settings.max_symbols + MISSING, ["(start)", MISSING_TEXT])
            self.fields[name] = (column, values)
            if enter:
                self._enter(column, earlier, missed)
            else:
                self.engine.add_extras([(column, column, 1), (column, column, 2)])

    def _enter(self, column: int, earlier: list[int], missed: float) -> None:
        """Maps can use any one field, any two of the first four, or the first few together."""
        self.engine.add_extras([(column, column, 0), (column, column, 1)])
        self._add_lens((column,), missed)
        self._add_lens((0, column), missed)
        for other in earlier if len(earlier) < FEW_FIELDS else ():
            self._add_lens((other, column, 0), missed)
        if 1 < len(earlier) < MAX_WIDTH - 1:
            self._add_lens((*earlier, column, 0), missed)

    def drop_lenses(self, column: int) -> None:
        """Let no map read a column any longer, unless the active one does."""
        active = self.lenses[self.engine.head["lens"]]
        kept = [lens for lens in self.lenses if column not in lens.columns]
        if active in kept and len(kept) < len(self.lenses):
            self.lenses, self.engine.head["lens"] = kept, kept.index(active)
            self._install_lenses()

    def add_question(self, question: Question, missed: float) -> None:
        """Maps can use its answer with the symbols, and with the answers to all earlier ones."""
        column = question.column = self.engine.add_column()
        self.engine.add_extras([(column, column, 1)])
        self.questions.append(question)
        together = (0, *(each.column for each in self.questions))
        self._add_lens((0, column), missed, events=QUESTION_EVENTS)
        other = together if len(self.questions) > 1 else (column,)
        self._add_lens(other, missed, events=QUESTION_EVENTS)

    def field_in(self, column: int) -> str | None:
        """The side field that a column is about."""
        own = (name for name, (at, _) in self.fields.items() if at == column)
        return next(chain(own, (q.field for q in self.questions if q.column == column)), None)

    def item(self, column: int, code: int) -> Item:
        """What a code stands for, in the column of a side field, a question or a user's machine."""
        for question in self.questions:
            if question.column == column:
                return question.item(code)
        if (field := self.field_in(column)) is not None:
            return Item(self.fields[field][1].name(code), field)
        return Item(next(m.name(code) for m in self.machines.values() if m.column == column))

    @property
    def overflowed(self) -> int:
        fields = list(self.fields.values())  # Another thread may be adding one.
        return self.ignored + sum(values.overflowed for _, values in fields)
