"""All that belongs to one stream. The daemon, recovery and `replay` differ only in its records."""

import math
from collections.abc import Callable
from typing import Self

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from streamphi.core.kit.packing import pack, values_of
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
    Stored,
)
from streamphi.settings import Limits
from streamphi.stream import records
from streamphi.stream.admission import admit
from streamphi.stream.history import StreamHistory
from streamphi.stream.ids import DIGEST_BYTES, RecentIds
from streamphi.stream.recent_alerts import SUMMARISED, RecentAlerts
from streamphi.stream.records import Record
from streamphi.stream.summary import Matches, Summary, Warned, grouped

SECTION, VERSION = "stream", 1
_OWN_BYTES = 16_000  # Its recent past, its summary, and what the daemon keeps for it.


class Effects(Struct):
    """What applying a record gave. `outputs` are ready to publish, in order."""

    outputs: list[Prediction | Alert | MapReport] = []
    skips: list[str] = []  # A reason for each event that was not learnt.
    faults: list[Exception] = []  # streamphi's own. The stream has gone on past them.
    loss_bits: list[float | None] = []  # For each event that was learnt, as in `Outcome`.
    selection_seconds: list[float] = []


class Own(Stored):
    """What a stream keeps besides its learner."""

    ids: RecentIds = field(default_factory=RecentIds)
    history: StreamHistory = field(default_factory=StreamHistory)
    alerts: RecentAlerts = field(default_factory=RecentAlerts)
    listening_since: float | None = None
    at_most_once: bool = False  # Of its latest message.
    last_event_time: float | None = None
    last_switch_time: float | None = None
    refreshed_time: float | None = None  # Of the latest key's timed targets, in a silence.
    alerts_total: dict[str, int] = {}
    matches: dict[str, Matches] = {}  # By pattern. No alert stands for these.
    lost_events: int = 0  # Taken, and then not learnt through a fault.
    files: list[tuple[int, str]] = []  # Each file that `replay` taught it: events, and a digest.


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
        self.label_refusal: str | None = None  # Why the last label wasn't taken.
        self._begin(learner)

    def _begin(self, learner: Learner) -> None:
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
                case records.Label():
                    self._label(record)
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
        return not isinstance(record, records.Interrupt | records.Freeze | records.Label)

    def _reset(self, settings: ModelSettings, effects: Effects, predict: bool) -> None:
        """Nothing that the old learner said stands any longer."""
        clearings = self.learner.clear_all()
        self._begin(Learner(settings))
        self._tell(clearings, effects)
        if predict:
            self._predict(None, None, effects)

    def _label(self, record: records.Label) -> None:
        self.label_refusal = None
        try:
            self.learner.label(record.signature, normal=record.normal)
        except ValueError as error:
            self.label_refusal = str(error)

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
            if outcome.alerts:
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
        """In the history, an alert without a time gets `now`, or else the last event's."""
        now = now or self.own.last_event_time
        for alert in alerts:
            self.own.alerts.add(replace(alert, time=now) if alert.time is None else alert)
            if alert.state == "raised":
                self.own.alerts_total[alert.kind] = self.own.alerts_total.get(alert.kind, 0) + 1
            if alert.pattern is not None:
                count = self.own.matches.get(alert.pattern, Matches()).count
                self.own.matches[alert.pattern] = Matches(count + 1, alert.time, alert.key)
            effects.outputs.append(replace(alert, stream=self.name))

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
        return self.learner.memory_bytes + self._own_bytes

    @property
    def _own_bytes(self) -> int:
        return self.own.ids.memory_bytes + self.own.alerts.memory_bytes + _OWN_BYTES

    def summary(self) -> Summary:
        learner, own = self.learner, self.own
        standing, latest = grouped(learner.raised())
        due, totals = learner.next_due, learner.totals()
        return Summary(
            totals=totals,
            memory_bytes=totals.memory_bytes + self._own_bytes,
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
            recent_alerts=own.alerts.latest(SUMMARISED),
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
            stream.own = _own(sections)
        except NewerFormat:
            raise
        except (KeyError, ValueError) as error:
            raise DamagedSnapshot(f"the snapshot can't be read: {error!r:.200}") from error
        return stream


def _own(sections: Snapshot) -> Own:
    if int(sections["format"]) > 2:
        return values_of(sections, SECTION, VERSION, Own) if SECTION in sections else Own()
    if SECTION in sections:
        own = msgspec.msgpack.decode(sections[SECTION], type=Own)
        own.history.count_all_as_scored()
        return own
    # Format 1 kept the ids' digests without their times, so they count as just heard.
    ids = sections["store.ids"]
    seen = {ids[at : at + DIGEST_BYTES]: 0.0 for at in range(0, len(ids), DIGEST_BYTES)}
    last = msgspec.json.decode(sections["store.last_event_time"], type=float | None)
    return Own(RecentIds(seen), last_event_time=last)
