"""The one path for events: the sequencer makes rows, the model learns them, and each stage follows.

One event is a batch of one. Results never depend on where batches were cut.
"""

import math
from collections.abc import Iterable
from typing import Any

from streamphi.core.absence.overdue_keys import OverdueKeys
from streamphi.core.absence.overdue_symbols import OverdueSymbols
from streamphi.core.absence.silence import Silence
from streamphi.core.alerts import book
from streamphi.core.attributes.stage import Attributes
from streamphi.core.histories.paces import Paces
from streamphi.core.histories.stage import KeyHistories
from streamphi.core.kit.compiling import doubled
from streamphi.core.kit.tables import KEY, SYMBOL
from streamphi.core.model import Model
from streamphi.core.options import ModelSettings
from streamphi.core.patterns.stage import Patterns
from streamphi.core.rates.new_symbols import NewSymbols
from streamphi.core.rates.stage import Rates
from streamphi.core.readings.stage import Readings
from streamphi.core.rows import keys, sequencer
from streamphi.core.rows.batch import ALL, PROMPT, WAITING, Batch, Rows, none_for_nan
from streamphi.core.rows.clock import known
from streamphi.core.rows.key_lists import is_sparse
from streamphi.core.rows.layout import BLANK, EVENTS, PASS, PEEK, READ, RESUME
from streamphi.core.rows.sequencer import Sequencer
from streamphi.core.sessions.stage import Sessions
from streamphi.core.stage import Setup, Stage
from streamphi.core.symbols.engine.counting import UNSEEN
from streamphi.core.targets.deadlines import Deadlines
from streamphi.core.targets.precursors import Precursors
from streamphi.core.targets.stage import Targets, TargetStage
from streamphi.core.unusual.stage import Unusual
from streamphi.core.values import Alert, Outcome, Prediction, Snapshot
from streamphi.core.waits.stage import KeyWaits

# Rows in a batch. The most fit the processor's cache. Where batches are soon cut, few are tried.
_FEWEST_ROWS, _MOST_ROWS = 12, 2048
_OBJECTS_BYTES = 24_000  # The stages themselves and their views, as tracemalloc counts them.


class Pipeline:
    """One stream's sequencer, model, stages and alert book. `losses` is as a stage's.

    `reading` is the row of the latest prediction that was asked for.
    """

    def __init__(self, settings: ModelSettings, model: Model, snapshot: Snapshot) -> None:
        self.settings, self.model, self.book = settings, model, book.Book(snapshot)
        self.sequencer = Sequencer(settings, snapshot, model)
        self.keys, self.clock = self.sequencer.keys, self.sequencer.clock
        setup = Setup(settings, snapshot, model, self.keys, self.book, self.sequencer.excused)

        self.sessions, self.readings = Sessions(setup), Readings(setup)
        self.counted_targets, self.timed_targets = Targets(setup, False), Targets(setup, True)
        self.waits = KeyWaits(setup)
        self.overdue_keys = OverdueKeys(setup, self.waits)
        self.attributes = Attributes(setup)
        self.deadlines = Deadlines(setup, self.waits, self.timed_targets.refreshed)
        self.precursors = Precursors(setup)
        self.histories, self.paces = KeyHistories(setup), Paces(setup)
        self.stages: list[Stage[Any]] = [
            Patterns(setup),  # First, as targets read what has matched.
            self.sessions,
            self.readings,
            Rates(setup),
            NewSymbols(setup),
            Silence(setup),
            OverdueSymbols(setup),
            Unusual(setup),
            self.attributes,  # Before the targets and the waits, which weigh its traits.
            self.counted_targets,
            self.timed_targets,
            self.waits,
            self.overdue_keys,  # After the waits, which it reads.
            self.deadlines,  # The same.
            self.precursors,
            self.histories,
            self.paces,
        ]

        self._active = [stage for stage in self.stages if stage.active]
        self._has_readings = self.readings.has_any
        self.reading, self._reach = self.sequencer.signal(READ, math.nan), _MOST_ROWS
        self._slots = self._codes = 0
        self._stored = set(snapshot)
        self._make_room()
        stored = [stage for stage in self._active if stage.section in snapshot]
        self.clear_alerts(but=[group for stage in stored for group in stage.groups])
        self.losses = [loss for stage in self.stages for loss in stage.losses]
        if (extra := len(self.keys) - settings.max_keys) > 0:
            self.losses.append(f"the histories of {extra:,} keys past max_keys")
        for rows in self.sequencer.evict(extra):
            self._take(rows)

    def snapshot(self) -> Snapshot:
        return {
            sequencer.SECTION: self.sequencer.saved(),
            keys.SECTION: self.keys.saved(),
            book.SECTION: self.book.saved(),
            **{stage.section: stage.saved() for stage in self.stages if self._has_begun(stage)},
            **self.model.snapshot(),
        }

    def _has_begun(self, stage: Stage[Any]) -> bool:
        """A stage that never took a row has no section, and starts fresh. Labels need no rows."""
        return (
            stage.section in self._stored or stage in self._hearing[ALL] or stage is self.sessions
        )

    def sections(self) -> set[str]:
        """The names of all sections but the model's."""
        return {sequencer.SECTION, keys.SECTION, book.SECTION, *(s.section for s in self.stages)}

    # The path

    def learn(self, batch: Batch, start: int, outcome: Outcome | None) -> Rows:
        """Learn the event at `start`, and as many after it as can go with it. Gives their rows."""
        model, stop = self.model, len(batch.symbols)
        if many := stop - start > 1:
            stop = model.room(batch, start, min(stop, start + self._reach))
        before = model.seq
        try:
            for rows in self.sequencer.events(batch, start, stop, self.overdue_keys):
                self._take(rows, outcome)
        except Exception:
            self.keys.mend(unlearnt=model.seq == before)
            raise
        finally:
            if self.book.untold:
                (outcome or Outcome()).alerts += self.book.drain()
        if outcome and outcome.predictions is not None:
            # Only a doubted event has none yet, since some stages have still to hear of it.
            outcome.predictions += rows.predictions or [self.predict(rows.keys[0])]
        if many:
            reach = rows.count * 9 // 8 if rows.count < stop - start else 2 * self._reach
            self._reach = min(max(reach, self._reach // 2) + _FEWEST_ROWS, _MOST_ROWS)
        if self._slots > 2:
            self._close_up()
        if model.fault:
            fault, model.fault = model.fault, None
            raise fault
        return rows

    def _take(self, rows: Rows, outcome: Outcome | None = None) -> None:
        """Hand some rows to the model, if they are new events, and then to each stage."""
        model, kind, heard_by = self.model, rows.kind, rows.heard_by
        rows.frozen = model.frozen
        if kind == EVENTS and heard_by != WAITING:
            if self.keys.length != self._slots:
                self._make_room()
            wanted = outcome and outcome.predictions is not None and heard_by == ALL
            rows.predictions = [] if wanted else None
            model.take(rows, outcome)
            latest = self.sequencer.latest
            latest.key, latest.symbol = rows.keys[-1], rows.symbols[-1]
            latest.surprise_bits = rows.at(-1, "surprise_bits")
            if outcome:
                _note_bits(rows, outcome)
            if model.recodings:
                self._recode(rows)
            if model.codes > self._codes or (rows.batch.readings and not self._has_readings):
                self._has_readings |= bool(rows.batch.readings)
                self._make_room()
        elif kind == RESUME:
            self._list_stages()
        for stage in self._hearing[heard_by]:
            if kind != PASS or stage.due <= rows.first.time:
                stage.take(rows)
        if self.book.fresh:
            self.book.settle(self.clock.origin)

    def run(self, signals: Iterable[Rows]) -> list[Alert]:
        """Take what the sequencer gives for anything but new events. Gives the alerts."""
        for rows in signals:
            self._take(rows)
        self._close_up()
        return self.book.drain()

    def predict(self, key: str | None) -> Prediction:
        rows, latest, slot = self.reading, self.sequencer.latest, self.keys.slots.get(key, BLANK)
        rows.first.slot = slot
        if key == latest.key:
            bits = None if latest.symbol is None else latest.surprise_bits
            prediction = self.model.read(rows, latest.symbol, bits)
        else:
            prediction = self.model.read(rows, *self.model.last(slot))
        if key is not None:
            prediction.key, prediction.key_known = key, slot != BLANK
        if self._predicting:
            unheard = self._unheard(slot) or rows
            rows.predictions = unheard.predictions = [prediction]
            for stage in self._predicting:
                stage.take(unheard if stage.waits_for_time else rows)
        return prediction

    def is_doubted(self, slot: int) -> bool:
        """Whether the stages that wait for time have yet to hear of this key's last event."""
        doubt = self.sequencer.doubt
        return bool(doubt and doubt.event and doubt.event.row["slot"] == slot)

    def _unheard(self, slot: int) -> Rows | None:
        if not ((doubt := self.sequencer.doubt) and doubt.event and self.is_doubted(slot)):
            return None
        rows = self.sequencer.doubted_rows(doubt.event)
        rows.kind, rows.first.time = PEEK, doubt.time - self.clock.origin
        if any(slot == closed for _, closed, _ in doubt.closed):
            rows.first.slot = BLANK  # What they know of this slot is another key's.
        return rows

    def clear_alerts(self, but: list[book.Group]) -> None:
        self.book.keep_only(but, self.model.seq, known(self.clock) - self.clock.origin)
        if self.book.fresh:
            self.book.settle(self.clock.origin)

    def targets_of(self, name: str) -> TargetStage:
        stages = (self.timed_targets, self.counted_targets, self.deadlines)
        return next(stage for stage in stages if name in stage)

    @property
    def due(self) -> float:
        """When time next has work to do, by the stream's clock."""
        if self.book.untold:
            return 0.0
        clock, waiting = self.clock, False
        if clock.interrupted:
            waiting = any(stage.wants_to_resume for stage in self._active)
        due = self.sequencer.due(waiting)
        if self.sequencer.doubt or clock.apart or (clock.interrupted and due < math.inf):
            return due
        return min([due, *(stage.due + clock.origin for stage in self._active)])

    # The tables of all stages

    def _list_stages(self) -> None:
        timed, keyed = not math.isnan(self.clock.now), self._slots > 2
        needed = [each for each in self._active if timed >= each.needs_time]
        needed = [each for each in needed if keyed >= each.needs_keys]
        needed = [each for each in needed if self._has_readings >= each.needs_readings]
        self._predicting = [
            each
            for each in self._active
            if each.predicts and self._has_readings >= each.needs_readings
        ]
        self._hearing = {
            ALL: needed,
            PROMPT: [stage for stage in needed if not stage.waits_for_time],
            WAITING: [stage for stage in needed if stage.waits_for_time],
        }

    def _make_room(self) -> None:
        """Give every table a row for each key, or for each symbol."""
        if self.keys.length != self._slots:
            self._slots = self.keys.length
            for holder in (self.model, *self._active):
                holder.resize(KEY, self._slots)
        if self.model.codes > self._codes:
            self._codes = doubled(SYMBOL.first_length, self.model.codes)
            for stage in self._active:
                stage.resize(SYMBOL, min(self._codes, UNSEEN))
        self._list_stages()

    def _recode(self, rows: Rows) -> None:
        """Codes change only after an event that came alone."""
        recodings, row = self.model.recodings, rows.first
        if rows.heard_by == ALL:  # The silence before the event is judged by the codes it had.
            self._take(self.sequencer.signal(PASS, row.time + row.origin, seq=row.seq - 1))
        for stage in self._active:
            stage.recode(recodings)
        for column, codes in recodings.items():
            held = rows.sides[column - 1, :1] if column else rows.table["symbol"]
            held[:] = codes[held]
        recodings.clear()

    def _close_up(self, always: bool = False) -> None:
        """Give back the room of keys that have gone. No slot moves while an event is in doubt."""
        if (always or is_sparse(self.keys.head, self._slots)) and not self.sequencer.doubt:
            slots, self._slots = self.keys.closed_up()
            self.sequencer.keep_keys(slots, self._slots)
            for holder in (self.model, *self._active):
                holder.keep_keys(slots, self._slots)

    def sizes(self) -> tuple[int, int]:
        """The bytes held about keys, and all the others."""
        sizes = [holder.sizes() for holder in (self.keys, self.model, *self._active)]
        keyed, other = map(sum, zip(*sizes, strict=True))
        return keyed + self.book.memory_bytes, other + _OBJECTS_BYTES

    def shrink(self, about_keys: bool, learnt: bool) -> list[Alert]:
        drops = len(self.keys) // 2 if about_keys else 0
        alerts = self.run(self.sequencer.evict(drops))
        self._close_up(always=True)
        for holder in (self.model, *self._active) if learnt or not drops else ():
            holder.shrink()
        return alerts


def _note_bits(rows: Rows, outcome: Outcome) -> None:
    outcome.surprise_bits += rows.column("surprise_bits")
    outcome.active_bits += rows.column("active_bits")
    outcome.baseline_bits += rows.column("baseline_bits")
    outcome.loss_bits += none_for_nan(rows.column("loss_bits"))
