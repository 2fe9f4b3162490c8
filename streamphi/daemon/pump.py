"""One message's path, from top to bottom: take, decode, apply, publish, commit, acknowledge.

The last two are the committer's, so predictions never wait for the disk.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from streamphi.core.values import BareEvents, Event
from streamphi.daemon.awake import TURN_SECONDS
from streamphi.daemon.committer import Committer
from streamphi.daemon.config import Config
from streamphi.daemon.logs import log, log_skips
from streamphi.daemon.rebirths import Rebirths
from streamphi.daemon.registry import Registry
from streamphi.daemon.status import Status
from streamphi.mqtt import Connection, Message
from streamphi.stream.records import Heard, Learn
from streamphi.wire.decoder import Decoded

_EVENT_BYTES = 100  # What a decoded event costs while it waits for a busy stream.
_EVENTS_PER_RECORD = 2000  # A stop waits for the record in hand, so a huge batch goes in pieces.
READING_SECONDS = 3 * TURN_SECONDS
"""The pump's longest turn. Under load, a longer one gathers more events for each stream."""

_GRAIN_SECONDS = 0.1  # Values that have lasted within this of each other share one ping.
_LOOK_SECONDS = 0.5  # Between looks for a value that has begun to wait.

# No turn ends among gathered events, so these bound its length.
_GATHERED_EVENTS = 1024
_GATHERED_STREAMS = 64
_WAKING_STREAMS = 8  # A stream takes a few milliseconds to wake or to begin.


class Handler(Protocol):
    """Takes messages that are no events, such as requests."""

    prefixes: tuple[str, ...]

    def handle(self, message: Message) -> bool:
        """Says whether the message was its own."""


class Pump:
    """Takes messages from the connection, and gives their events to the streams."""

    def __init__(
        self,
        config: Config,
        status: Status,
        connection: Connection,
        registry: Registry,
        committer: Committer,
        handlers: Sequence[Handler] = (),
    ) -> None:
        self._config, self._status, self._connection = config, status, connection
        self._registry, self._committer, self._handlers = registry, committer, handlers
        self._prefixes = tuple(prefix for handler in handlers for prefix in handler.prefixes)
        self._most_bytes = config.limits.incoming_bytes // 4
        self._gathered: defaultdict[str, list[Event]] = defaultdict(list)
        self._heard = Heard()  # Of the gathered events.
        self._count = 0
        self._waking = 0  # Gathered streams that are not awake.
        self._behind = False  # Whether the last turn left messages unread.
        self._rebirths = Rebirths(partial(connection.send, retain=False))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._release_in_silence())
            await self._take_messages()

    async def _release_in_silence(self) -> None:
        """Give the events of values that have lasted. A dead connection shows nothing to last."""
        while True:
            due = self._config.decoder.memory.next_due
            if due <= time.time() and (heard := await self._connection.caught_up()):
                self._release(heard.time, heard)
                self._learn_gathered()
                self._connection.flush()
                self._committer.soon()
            await asyncio.sleep(min(max(due - time.time(), _GRAIN_SECONDS), _LOOK_SECONDS))

    def _release(self, until: float | None, heard: Heard) -> None:
        decoder = self._config.decoder
        if until is not None and until >= decoder.memory.next_due:
            decoded = decoder.release(until, heard.since or until)
            self._take_decoded(decoded, "", heard, lambda: self._registry.crowded)

    async def _take_messages(self) -> None:
        registry = self._registry
        while True:
            if not registry.postponed:
                await self._connection.wait()
            registry.resume(_WAKING_STREAMS, behind=self._behind)
            if registry.crowded:
                await self._committer.now()  # After which streams can go to sleep.
                await asyncio.sleep(TURN_SECONDS)
            elif not self.turn(time.perf_counter) or registry.postponed:
                await asyncio.sleep(0)

    def turn(self, clock: Callable[[], float]) -> bool:
        """Deal with messages for a few milliseconds. Says whether that was all of them."""
        deadline = clock() + READING_SECONDS

        def is_over() -> bool:
            return clock() > deadline or self._registry.crowded

        while message := self._connection.take():
            try:
                self._handle(message, is_over)
            except Exception:
                self._lose(1, message.topic)
            if is_over():
                break
        self._learn_gathered()  # Before a commit can acknowledge their messages.
        self._connection.flush()
        self._committer.soon()
        self._behind = message is not None
        return not self._behind

    def _lose(self, messages: int, where: str) -> None:
        """Stopping would cure nothing: the broker would send the same messages again."""
        self._status.skips["internal_error"] += messages
        self._status.faults += 1
        log.exception("Lost %d message(s) on %.100r through a fault in streamphi", messages, where)

    def _handle(self, message: Message, is_over: Callable[[], bool]) -> None:
        topic = message.topic
        if topic.startswith(self._prefixes):
            self._learn_gathered()
            if any(handler.handle(message) for handler in self._handlers):
                return
        self._release(message.arrival, message.heard)
        decoded = self._config.decoder.decode(
            topic, message.payload, message.retained, message.arrival, message.heard.time
        )
        self._take_decoded(decoded, topic, message.heard, is_over)

    def _take_decoded(
        self, decoded: Decoded, topic: str, heard: Heard, is_over: Callable[[], bool]
    ) -> None:
        if decoded.skips:
            log_skips(self._status, decoded.skips, topic)
        if decoded.remembered:
            self._registry.journal.next.remembered.update(decoded.remembered)
        if decoded.rebirth:
            self._rebirths.ask(decoded.rebirth, time.time(), time.monotonic())
        for index, (name, events) in enumerate(decoded.batches):
            # One commit must hold the whole message, however many streams it names.
            later = index >= _WAKING_STREAMS and is_over()
            if len(events) == 1 and not later:
                self._gather(name, events[0], heard)
            else:
                self._learn_gathered()
                self._learn(name, events, heard, each=False, later=later)

    def _gather(self, name: str, event: Event, heard: Heard) -> None:
        """A stream's lone events that were read together make one record, which is far quicker."""
        is_new = name not in self._gathered
        full = len(self._gathered) == _GATHERED_STREAMS or self._waking == _WAKING_STREAMS
        if (is_new and full) or heard is not self._heard or self._count == _GATHERED_EVENTS:
            self._learn_gathered()
            self._heard = heard
        if name not in self._gathered and name not in self._registry.awake:
            self._waking += 1
        self._gathered[name].append(event)
        self._count += 1

    def _learn_gathered(self) -> None:
        gathered, self._gathered = self._gathered, defaultdict(list)
        self._count = self._waking = 0
        for name, events in gathered.items():
            try:
                self._learn(name, events, self._heard, each=len(events) > 1)
            except Exception:
                self._lose(len(events), name)

    def _learn(
        self,
        name: str,
        events: list[Event] | BareEvents,
        heard: Heard,
        *,
        each: bool,
        later: bool = False,
    ) -> None:
        """One message's events get one prediction, for the last one's key."""
        registry = self._registry
        awake = registry.find(name, later=later, behind=self._behind)
        awake = awake or registry.begin(name, later=later)
        if awake is None:
            log_skips(self._status, ["too_many_streams"] * (len(events) if each else 1), name)
            return
        awake.unsaved_events += len(events)
        # However large, one message leaves room for other streams' messages.
        size = min(len(events) * _EVENT_BYTES, self._most_bytes)
        last = (len(events) - 1) // _EVENTS_PER_RECORD * _EVENTS_PER_RECORD
        for start in range(0, last, _EVENTS_PER_RECORD):
            piece = events[start : start + _EVENTS_PER_RECORD]
            registry.apply(awake, Learn(piece, heard), predict=False)
        registry.apply(awake, Learn(events[last:], heard), size=size, each=each)
