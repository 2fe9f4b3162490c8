"""All that belongs to one stream. The daemon, recovery and `replay` differ only in its records."""

import math
from collections.abc import Callable
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from streamphi.core.kit.packing import pack
from streamphi.core.learner import Learner
from streamphi.core.map_report import REPORT_LIMIT, MapReport
from streamphi.core.options import ModelSettings
from streamphi.core.ranked import RankedKeys
from streamphi.core.values import (
    Alert,
    BareEvents,
    DamagedSnapshot,
    Events,
    NewerFormat,
    Outcome,
    Prediction,
    Scalar,
    Snapshot,
)
from streamphi.settings import Limits
from streamphi.stream import records, week
from streamphi.stream.admission import admit
from streamphi.stream.entries import Entry
from streamphi.stream.own import SECTION, VERSION, Own, own_of
from streamphi.stream.records import Record
from streamphi.stream.summary import Matches, Summary, Warned, grouped
from streamphi.stream.telling import Telling


class Effects(Struct):
    """What applying a record gave. `outputs` are ready to publish, in order."""

    outputs: list[Prediction | Alert | MapReport] = []
    skips: list[str] = []  # A reason for each event that was not learnt.
    faults: list[Exception] = []  # streamphi's own. The stream has gone on past them.
    loss_bits: list[float | None] = []  # For each event that was learnt, as in `Outcome`.
    selection_seconds: list[float] = []
    entries: list[Entry] = []  # For the history of alerts.


class Stream:
    """One caller may use it at a time. `timer` measures how long selections take.

    >>> from streamphi import Event
    >>> stream = Stream("door", Learner())
    >>> effects = stream.apply(records.Learn([Event("open", id=1)] * 2, records.Heard()))
    >>> [prediction.seq for prediction in effects.outputs], effects.skips
    ([1], ['duplicate_id'])
    """

    def __init__(
        self,
        name: str,
        learner: Learner,
        limits: Limits = Limits(),  # noqa: B008 (It is frozen.)
        timer: Callable[[], float] | None = None,
    ) -> None:
        self.name, self.limits, self._timer = name, limits, timer
        self.refusal: str | None = None  # Why the last label or mute wasn't taken.
        self._adopt(learner)
        self.own = Own()

    def _adopt(self, learner: Learner) -> None:
        self.learner = learner
        self._prediction: Prediction | None = None  # The latest, if it was asked for.
        if self._timer:
            learner.time_selections(self._timer)

    def apply(
        self, record: Record, *, predict: bool = True, report: bool = True, each: bool = False
    ) -> Effects:
        """Never raises: a fault costs at most the event that met it.

        `predict` and `report` say whether anyone wants the predictions and the map reports. With
        `each`, every event of a record came in a message of its own, and gets a prediction.
        """
        effects, self._prediction = Effects(), None
        try:
            match record:
                case records.Learn():
                    self._learn(record, effects, predict, report, each)
                case records.Advance():
                    self._listen(record.since, record.lost_at)
                    self._tell(self.learner.advance(record.now), effects, record.now)
                    if self.learner.latest_key in self.learner.refreshed_keys():
                        self.own.refreshed_time = record.now
                    for key in self.learner.refreshed_keys() if predict else ():
                        self._predict(key, None, effects)
                case records.Begin():
                    self._reset(records.settings_of(record), effects, predict)
                case records.Configure():
                    self.configure(records.settings_of(record), accept_loss=True)
                    self._tell(self.learner.cleared(), effects)
                case records.Interrupt():
                    self.learner.interrupt()
                case records.Freeze():
                    self.learner.frozen = record.frozen
                case records.Label() | records.Muting() | records.Unmuting():
                    self._obey(record, effects)
                case records.Shrink():
                    self._tell(self.learner.shrink(record.halves), effects)
                    self.own.ids.shrink()
        except Exception as fault:
            effects.faults.append(fault)
        return effects

    def configure(self, settings: ModelSettings, *, accept_loss: bool) -> None:
        """Go on under these settings, or raise `WouldLose` and change nothing."""
        if settings != self.learner.settings:
            self._adopt(Learner.restore(self.learner.snapshot(), settings, accept_loss=accept_loss))

    def is_slow(self, record: Record) -> bool:
        """Whether applying the record might take over a few milliseconds."""
        if isinstance(record, records.Learn):
            return self.learner.is_slow(len(record.events))
        if isinstance(record, records.Advance):
            return self.learner.is_slow(1 + self.learner.totals().keys)
        return not isinstance(record, records.Interrupt | records.Freeze | records.Order)

    def _reset(self, settings: ModelSettings, effects: Effects, predict: bool) -> None:
        """Nothing that the old learner said stands any longer."""
        self._tell(self.learner.clear_all(), effects)
        self._adopt(Learner(settings))
        self.own = self.own.after_reset()
        self.learner.excuse(self.own.mutes.excused())
        if self.own.alerts.added:  # The labels have gone too.
            self._telling(effects, None).settle()
        if predict:
            self._predict(None, None, effects)

    def _obey(self, record: records.Order, effects: Effects) -> None:
        self.refusal, mutes = None, self.own.mutes
        try:
            match record:
                case records.Label():
                    self.learner.label(record.signature, normal=record.normal)
                    self._telling(effects, None).settle()
                    return
                case records.Muting():
                    mutes.add(record.mute, record.now)
                case records.Unmuting():
                    mutes.remove(record.mute_id, record.now)
        except ValueError as error:
            self.refusal = str(error)
        else:
            self.learner.excuse(mutes.excused())
            self._tell([], effects, record.now)

    def _listen(self, since: float | None, lost_at: float | None) -> None:
        """The time between two stretches of listening was no silence."""
        before = self.own.listening_since
        if since != before and since is not None:
            self.own.listening_since = since
            lost = before is None or self.own.at_most_once or (lost_at or 0.0) > before
            if self.learner.seq:
                self.learner.interrupt(events_kept=not lost)

    def _learn(
        self, record: records.Learn, effects: Effects, predict: bool, report: bool, each: bool
    ) -> None:
        events, time = self._admit(record, effects), record.heard.time if record.heard else None
        own, learner, faults = self.own, self.learner, effects.faults
        rest, alone = events, False
        while rest:
            # Up to a fault, or to a switch, so that each map is reported as it took over.
            before, known_faults, outcome = learner.seq, len(faults), Outcome()
            outcome.predictions = [] if each else None
            try:
                learner.learn(rest[:1] if alone else rest, until_switch=True, into=outcome)
            except Exception as fault:
                faults.append(fault)
            done = learner.seq - before
            if not done and alone:
                done = 1
                own.lost_events += 1
                effects.skips.append("internal_error")
            # After a fault the next event goes alone, which shows whether it is to blame.
            alone = len(faults) > known_faults
            effects.loss_bits += outcome.loss_bits
            effects.selection_seconds += outcome.selection_seconds
            own.history.record(rest[: len(outcome.surprise_bits)], outcome, time)
            if time is not None:
                own.week.add(week.EVENTS, learner.seq - before, time)
                if isinstance(rest, list):
                    own.trails.add(rest, outcome.surprise_bits, before + 1, time)
            if outcome.alerts or own.mutes.held:
                self._tell(outcome.alerts, effects, time)
            told = len(effects.outputs)
            if outcome.switches:
                own.last_switch_time = time
                if report:
                    self._report(effects)
            if predictions := outcome.predictions:
                self._sign(predictions, rest)
                effects.outputs[told:told] = predictions[:-1]  # Only the last is by the new map.
                effects.outputs.append(predictions[-1])
            rest = rest[done:]
        if events:
            own.last_event_time = time or events[-1].arrival or own.last_event_time
            if predict and not each:
                self._predict(events[-1].key, events[-1].id, effects)

    def _admit(self, record: records.Learn, effects: Effects) -> Events:
        heard, own, settings = record.heard, self.own, self.learner.settings
        if heard is None:
            own.ids.remember(record.events)
            return record.events
        if heard.since != own.listening_since:
            self._listen(heard.since, heard.lost_at)
        own.at_most_once = heard.at_most_once
        events, effects.skips = admit(record.events, heard, own.ids, settings, self.limits)
        if (
            heard.since is not None
            and settings.time != "event"
            and not isinstance(events, BareEvents)
        ):
            # A backlog has no arrivals, and the learner would fall back on the producer's times.
            return [e if e.time is None else replace(e, time=None) for e in events]
        return events

    def _tell(self, alerts: list[Alert], effects: Effects, now: float | None = None) -> None:
        """Pass on these alerts, and any whose mute has ended by `now`."""
        telling = self._telling(effects, now)
        telling.tell(alerts)
        if now is not None:
            telling.release()
        effects.outputs += [replace(alert, stream=self.name) for alert in telling.published]

    def _telling(self, effects: Effects, now: float | None) -> Telling:
        """A record without a time has that of the last event."""
        return Telling(self.own, self.learner, now or self.own.last_event_time, [], effects.entries)

    def _predict(self, key: str | None, event_id: Scalar | None, effects: Effects) -> None:
        prediction = self.learner.predict(key)
        prediction.stream, prediction.id = self.name, event_id
        if key == self.learner.latest_key:
            self._prediction = prediction
        effects.outputs.append(prediction)

    def _sign(self, predictions: list[Prediction], events: Events) -> None:
        for prediction, event in zip(predictions, events, strict=False):
            prediction.stream, prediction.id = self.name, event.id
        self._prediction = predictions[-1]

    def _report(self, effects: Effects) -> None:
        try:
            report = self.learner.report(REPORT_LIMIT)
        except Exception as fault:  # The events after the switch are still to be learnt.
            effects.faults.append(fault)
        else:
            report.stream = self.name
            effects.outputs.append(report)

    @property
    def memory_bytes(self) -> int:
        """An estimate of all that it holds."""
        return self.learner.memory_bytes + self.own.memory_bytes

    @property
    def next_due(self) -> float:
        """The arrival time at which an `Advance` next has work, or infinity."""
        return min(self.learner.next_due, self.own.mutes.due)

    def summary(self) -> Summary:
        learner, own = self.learner, self.own
        standing, latest = grouped(a for a in learner.raised() if a.alert_id not in own.mutes.held)
        due, totals = self.next_due, learner.totals()
        return Summary(
            totals=totals,
            memory_bytes=totals.memory_bytes + own.memory_bytes,
            prediction=self._prediction or learner.predict(learner.latest_key),
            frozen=learner.frozen,
            due=due if due < math.inf else None,
            last_event_time=own.last_event_time,
            last_switch_time=own.last_switch_time,
            lost_events=own.lost_events,
            rate=own.history.rate(),
            alerts_total=dict(own.alerts_total),
            standing=standing,
            latest=latest,
            targets=learner.highest_targets(),
            warned={name: Warned(*each) for name, each in learner.target_records().items()},
            matches={p.name: own.matches.get(p.name, Matches()) for p in learner.settings.patterns},
            refreshed_time=own.refreshed_time,
        )

    def keys(self, by: str, limit: int, now: float | None) -> RankedKeys:
        """Raises `UnknownRanking`."""
        keys, totals = self.learner.keys(by, limit, now=now), self.learner.totals()
        return RankedKeys(stream=self.name, seq=totals.events, by=by, open=totals.keys, keys=keys)

    def save(self) -> Snapshot:
        return self.learner.snapshot() | {SECTION: pack(VERSION, self.own, {})}

    @classmethod
    def load(
        cls, name: str, sections: Snapshot, limits: Limits, timer: Callable[[], float] | None = None
    ) -> Self:
        """Raises `DamagedSnapshot` or `NewerFormat`."""
        learners = {section: body for section, body in sections.items() if section != SECTION}
        stream = cls(name, Learner.restore(learners), limits, timer)
        try:
            stream.own = own_of(sections)
        except NewerFormat:
            raise
        except (KeyError, ValueError) as error:
            raise DamagedSnapshot(f"the snapshot can't be read: {error!r:.200}") from error
        return stream
