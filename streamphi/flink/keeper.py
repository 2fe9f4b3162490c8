"""One slot's streams: each is a list of entries in keyed state, and some are awake in a cache.

The cache lives as long as one attempt of one task, which alone writes its keys. Flink answers a
failure or a rescaling with new attempts, so the cache is never behind or ahead of the state.
"""

import logging
import math
from collections.abc import Callable, Iterable

import msgspec

from streamphi.core.learner import Learner
from streamphi.core.values import Alert, Event, Prediction, WouldLose
from streamphi.flink.entries import Entry, Pace
from streamphi.flink.inbox import Inbox, State
from streamphi.flink.moving import Seeds
from streamphi.flink.routing import Message, Router, StreamMemory
from streamphi.settings import Settings
from streamphi.stream import records
from streamphi.stream.entries import for_json
from streamphi.stream.ids import RecentIds
from streamphi.stream.keeping import AwakeStreams, Kept
from streamphi.stream.passing import GRAIN_SECONDS, Moment, times_before
from streamphi.stream.stream import Stream
from streamphi.wire.remembered import Change
from streamphi.wire.topics import Topics

log = logging.getLogger("streamphi")

Output = tuple[str, str]  # Topic and payload.

_LONG_BYTES = 128 << 10  # Of entries since the snapshot: a tenth of a second to apply again.
_REMEMBERED_BYTES = 200  # What a remembered value costs in memory.
_UNBORN_BYTES = 1000  # The same, for a name that has had no event.
_WEIGH_EVERY = 16  # Events. Weighing a stream takes about as long as learning an event.


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Entry).decode
_json = msgspec.json.Encoder().encode


class Awake(Kept):
    """A stream in the cache. Its inputs may remember something before it has a `stream`."""

    def __init__(self, name: str, memory: StreamMemory, inbox: Inbox) -> None:
        super().__init__(name)
        self.memory = memory
        self.inbox = inbox
        self.gathered: list[Event] = []  # Lone events for one record. Empty between calls.
        self.changes: list[Change] = []  # To `memory`, for the next entry. Likewise.
        self.pace = Pace()
        self.entries = 0  # Since the snapshot.
        self.entry_bytes = 0
        self.unweighed = 0  # Events since its size was last taken.
        self.timer = math.inf  # The earliest that is known to be set.


class Keeper:
    """Applies messages and timers to streams, and keeps each one's state complete as it goes.

    `count` takes a counter's name, a reason or "", and how many.
    """

    def __init__(
        self,
        settings: Settings,
        state: State,
        inboxes: State,
        count: Callable[[str, str, int], None],
        seeds: Seeds | None = None,
    ) -> None:
        self._settings, self._limits, self._state = settings, settings.limits, state
        self._inboxes, self._count, self._seeds = inboxes, count, seeds
        self._router, self._topics = Router(settings, seeds), Topics(settings.mqtt.prefix)
        self._awake: AwakeStreams[Awake] = AwakeStreams()

    def find(self, name: str) -> Awake:
        """The current key's stream. A state that can't be read raises, so that it is not lost."""
        if awake := self._awake.use(name):
            return awake
        awake = self._wake(name)
        self._awake.add(awake, woke=awake.stream is not None)
        self._weigh(awake)
        return awake

    def take(self, awake: Awake, messages: Iterable[tuple[Message, bool]]) -> list[Output]:
        """Learn from messages. The flag beside each is true for one of the streams that get it."""
        outputs: list[Output] = []
        for message, first in messages:
            if (arrival := message[3]) is not None:
                self._release(awake, arrival, outputs)
            try:
                events, skips, changes = self._router.read(awake.name, awake.memory, message, first)
            except Exception:
                log.exception("Lost a message on %.100r through a fault in streamphi", message[0])
                events, skips, changes = [], ["internal_error"], []
            for reason in skips:
                self._count("skipped", reason, 1)
            awake.changes += changes
            if events:
                self._take_events(awake, events, outputs)
        self._settle(awake, outputs)
        return outputs

    def next_timer(self, awake: Awake) -> float | None:
        """An arrival time at which to call `advance`, unless an earlier one has been given."""
        pace, due = awake.pace, awake.memory.next_due
        if pace.live and awake.stream and pace.since is not None and pace.moment is not None:
            earliest = max(pace.since, pace.moment + GRAIN_SECONDS)
            due = min(due, max(awake.stream.learner.next_due, earliest))
        if due >= awake.timer:
            return None
        awake.timer = due
        return due

    def advance(self, awake: Awake, until: float) -> list[Output]:
        """No message that arrived before `until` is still to come."""
        outputs: list[Output] = []
        awake.timer, pace = math.inf, awake.pace
        self._release(awake, until, outputs)
        self._learn_gathered(awake, outputs)
        if awake.stream and pace.live and until >= (pace.moment or 0.0) + GRAIN_SECONDS:
            moment = Moment([(0, Event("", arrival=until))], pace.since, until)
            self._advance(awake, awake.stream, moment, outputs)
        self._settle(awake, outputs)
        return outputs

    def export(self, awake: Awake) -> bytes:
        """For `returning`: all that a daemon needs to go on. The stream itself ends here."""
        self._awake.drop(awake)
        if awake.stream:
            awake.stream.learner.interrupt()
            awake.stream.own.ids = RecentIds()  # A daemon counts its listening from another start.
        return _encode((awake.name, self._whole(awake)))

    def _release(self, awake: Awake, until: float, outputs: list[Output]) -> None:
        """Take the events of the values that have waited for as long as `lasts` asks."""
        if until >= awake.memory.next_due:
            events, changes = self._router.release_for(awake.memory, until)
            awake.changes += changes
            for event in events:
                self._take_events(awake, [event], outputs)

    def _take_events(self, awake: Awake, events: list[Event], outputs: list[Output]) -> None:
        """One message's events, which get one prediction. A lone event is only gathered."""
        if awake.stream is None:
            model = self._settings.for_stream(awake.name)
            awake.stream = Stream(awake.name, Learner(model), self._limits)
            self._write(awake, records.Begin(records.stored(model).values))
        if len(events) > 1:
            self._learn_gathered(awake, outputs)
        self._pass_time(awake, awake.stream, events, outputs)
        if len(events) > 1:
            self._apply(awake, awake.stream, _learning(events, awake.pace), outputs)
        else:
            awake.gathered += events

    def _learn_gathered(self, awake: Awake, outputs: list[Output]) -> None:
        if awake.stream and awake.gathered:
            record, awake.gathered = _learning(awake.gathered, awake.pace), []
            self._apply(awake, awake.stream, record, outputs, each=True)

    def _settle(self, awake: Awake, outputs: list[Output]) -> None:
        """Make the state complete, as it must be whenever Flink has control."""
        self._learn_gathered(awake, outputs)
        if awake.changes:
            self._write(awake, None)
        self._compact(awake, outputs)

    def _pass_time(
        self, awake: Awake, stream: Stream, events: list[Event], outputs: list[Output]
    ) -> None:
        """Advance to the message's time, as `replay` does, but blind to later messages."""
        pace, arrival = awake.pace, events[-1].arrival
        times = [e.time for e in events[:2] + events[-1:]] if arrival is None else [arrival]
        time = times[0]
        if time is not None and (pace.moment is None or abs(time - pace.moment) >= GRAIN_SECONDS):
            timed = stream.learner.settings.time != "none"
            # Timers go by all earlier events, and an id expires by its own moment.
            if timed or any(event.id is not None for event in awake.gathered):
                self._learn_gathered(awake, outputs)
            if timed:
                after = times[1] if len(times) > 2 else None
                moment = Moment([(0, events[0])], pace.since, time, after)
                self._advance(awake, stream, moment, outputs)
            pace.moment = time
            pace.listened = arrival or pace.listened
        pace.since, pace.live = times[-1], arrival is not None

    def _advance(self, awake: Awake, stream: Stream, moment: Moment, outputs: list[Output]) -> None:
        """Apply an `Advance` for each timer that falls due before the moment."""
        due = None
        for time in times_before(moment, stream.learner):
            due, awake.pace.since = stream.learner.next_due, time + GRAIN_SECONDS
            self._apply(awake, stream, records.Advance(time), outputs, predict=awake.pace.live)
        if due == stream.learner.next_due:  # Advancing changed nothing, so wait for an event.
            awake.pace.since = None
            self._write(awake, None)

    def _apply(
        self,
        awake: Awake,
        stream: Stream,
        record: records.Record,
        outputs: list[Output],
        predict: bool = True,
        each: bool = False,
    ) -> None:
        self._write(awake, record)
        effects, topics = stream.apply(record, predict=predict, each=each), self._topics
        predictions = topics.predictions(awake.name)
        for output in effects.outputs:
            written: object = output
            if isinstance(output, Prediction):
                topic = predictions
            elif isinstance(output, Alert):
                topic, written = topics.alerts(awake.name), for_json(output)
                self._count("alerts", output.kind, output.state == "raised")
            else:
                topic = topics.maps(awake.name)
            outputs.append((topic, _json(written).decode()))
        if effects.loss_bits:
            self._count("events", "", len(effects.loss_bits))
            awake.unweighed += len(effects.loss_bits)
        for reason in effects.skips:
            self._count("skipped", reason, 1)
        for fault in effects.faults:
            self._count("faults", "", 1)
            log.error("Stream %.100r met a fault in streamphi", awake.name, exc_info=fault)

    def _write(self, awake: Awake, record: records.Record | None) -> None:
        self._state.add(entry := _encode(Entry(awake.pace, record, awake.changes)))
        awake.changes = []
        awake.entries += 1
        awake.entry_bytes += len(entry)

    def _compact(self, awake: Awake, outputs: list[Output]) -> None:
        """Replace long entries with a snapshot, and prune the stream first if it needs that."""
        long = awake.is_long(awake.entry_bytes, _LONG_BYTES, self._limits)
        if long or awake.entries < _WEIGH_EVERY or awake.unweighed >= _WEIGH_EVERY:
            self._weigh(awake)
        if long:
            if (stream := awake.stream) and awake.needs_pruning(self._limits):
                before = stream.memory_bytes
                self._apply(awake, stream, records.Shrink(stream.learner.worth_halving()), outputs)
                awake.pruned(before, stream.memory_bytes)
            self._save(awake)

    def _whole(self, awake: Awake) -> Entry:
        snapshot = awake.stream.save() if awake.stream else None
        return Entry(awake.pace, None, awake.memory.items(), snapshot)

    def _save(self, awake: Awake) -> None:
        self._state.update([_encode(self._whole(awake))])
        awake.entries = awake.entry_bytes = awake.unsaved_events = 0
        self._count("snapshots", "", 1)

    def _weigh(self, awake: Awake) -> None:
        """The state is always complete, so a stream goes to sleep by being dropped."""
        size = awake.stream.memory_bytes if awake.stream else _UNBORN_BYTES
        size += _REMEMBERED_BYTES * len(awake.memory)
        self._awake.resize(awake, size)
        awake.unweighed = 0
        for idle in [*self._awake.to_sleep(self._limits)]:
            self._awake.drop(idle)
            self._count("sleeps", "", 1)

    def _wake(self, name: str) -> Awake:
        stored = [*(self._state.get() or ())]
        awake = Awake(name, StreamMemory(self._limits.remembered), Inbox(self._inboxes))
        for entry in map(_decode, stored):
            awake.pace = entry.pace
            awake.memory.redo(entry.remembered)
            if entry.snapshot:
                awake.stream = Stream.load(name, entry.snapshot, self._limits)
            elif isinstance(entry.record, records.Begin):
                learner = Learner(records.settings_of(entry.record))
                awake.stream = Stream(name, learner, self._limits)
            elif entry.record and awake.stream:
                effects = awake.stream.apply(entry.record, predict=False, report=False)
                awake.unsaved_events += len(effects.loss_bits)
        awake.entries, awake.entry_bytes = len(stored), sum(map(len, stored[1:]))
        if moved := self._seeds.get(name) if self._seeds and not stored else None:
            awake.stream = Stream.load(name, moved, self._limits)
            awake.stream.learner.interrupt()  # The time that the move took was no silence.
        configured = awake.stream is not None and self._configure(awake.stream)
        if moved or configured or awake.is_slow_to_replay(awake.entry_bytes):
            self._save(awake)
        return awake

    def _configure(self, stream: Stream) -> bool:
        """Says whether the settings changed. Those that would lose something are not taken."""
        before = stream.learner
        try:
            stream.configure(self._settings.for_stream(stream.name), accept_loss=False)
        except WouldLose as loss:
            self._count("settings_refused", "", 1)
            log.warning("Stream %.100r keeps its earlier settings: %s", stream.name, loss)
        return stream.learner is not before


def _learning(events: list[Event], pace: Pace) -> records.Learn:
    """Events count as heard when their moment began, so it makes no difference how they gather."""
    heard = records.Heard(pace.listened if pace.live else None, listened=pace.listened)
    return records.Learn(events, heard)
