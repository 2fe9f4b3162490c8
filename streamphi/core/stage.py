"""What a stage is: one step on the path that every event takes, after the model.

The pipeline makes a stage from a `Setup`, and then calls `take` with each batch of rows, in order
of time. A stage reports to the alert book, fills in its part of the predictions that the rows
carry, and keeps what it knows in declared tables and a section of the snapshot.
"""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

from streamphi.core.alerts.book import Book, Group
from streamphi.core.kit.packing import Section, pack, stored_columns
from streamphi.core.kit.tables import Holder, Tables, new
from streamphi.core.model import Model
from streamphi.core.options import ModelSettings
from streamphi.core.rows.batch import Rows
from streamphi.core.rows.keys import Keys
from streamphi.core.values import Snapshot, Stored

Values = TypeVar("Values")


class Setup(NamedTuple):
    """What stages are made from. The snapshot of a new stream is empty."""

    settings: ModelSettings
    snapshot: Snapshot
    model: Model
    keys: Keys
    book: Book
    excused: list[tuple[float, float]]  # Planned periods, in Unix seconds. It stays up to date.


class Stage(Holder[Tables]):
    """A stage's attributes tell the pipeline what it needs. Only `due` changes once it is made."""

    section: str
    version: ClassVar[int] = 1
    active = True  # If not, it takes no rows, and what it knows is only kept.
    waits_for_time = False  # It hears of an event once its time is sure, which may be at the next.
    needs_time = False  # It is spared the events that come before any time is known,
    needs_keys = False  # or before any key.
    needs_readings = False  # It takes no rows until the stream has had a reading.
    predicts = False  # It takes READ and PEEK rows.
    groups: Sequence[Group] = ()  # Those whose standing alerts it goes on with. Others are cleared.
    losses: Sequence[str] = ()  # What it had stored, and can't keep under the present settings.
    due = math.inf  # The time from which it takes a PASS row.

    def take(self, rows: Rows) -> None:
        raise NotImplementedError

    @property
    def wants_to_resume(self) -> bool:
        """Whether a RESUME row would start something that falls due."""
        return False

    def values(self) -> Any:
        """What it stores besides its tables."""
        return Stored()

    def saved(self) -> bytes:
        return pack(self.version, self.values(), stored_columns(self.tables))

    def stored_tables(self, snapshot: Snapshot, kind: type[Tables]) -> Tables:
        """The tables of its section, or new ones if the snapshot has none."""
        if self.section not in snapshot:
            return new(kind)
        section = Section(snapshot, self.section, self.version)
        section.values(Stored)
        return section.tables(kind)

    def stored_values(self, snapshot: Snapshot, kind: type[Values]) -> Values:
        """The values of its section, if it has no tables. Without a section, their defaults."""
        if self.section not in snapshot:
            return kind()
        section = Section(snapshot, self.section, self.version)
        section.finish()
        return section.values(kind)
