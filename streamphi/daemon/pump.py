"""One message's path, from top to bottom: take, decode, apply, publish, commit, acknowledge.

The last two are the committer's, so predictions never wait for the disk.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from streamphi.core.values import Event
from streamphi.daemon.awake import TURN_SECONDS
from streamphi.daemon.committer import Committer
from streamphi.daemon.config import Config
from streamphi.daemon.logs import log, log_skips
from streamphi.daemon.rebirths import Rebirths
from streamphi.daemon.registry import Registry
from streamphi.daemon.status import Status
from streamphi.mqtt import Connection, Message
from streamphi.stream.records import Heard, Learn

_EVENT_BYTES = 100  # What a decoded event costs while it waits for a busy stream.
_EVENTS_PER_RECORD = 2000  # A stop waits for the record in hand, so a huge batch goes in pieces.


class Handler(Protocol):
    """Takes messages that are no events, such as requests."""

    prefixes: tuple[str, ...]

    def handle(self, message: Message) -> bool:
        """Says whether the message was its own."""


class Pump:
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
        self._rebirths = Rebirths(partial(connection.send, retain=False))

    async def run(self) -> None:
        while True:
            await self._connection.wait()
            while self._registry.crowded:
                await self._committer.now()  # After which streams can go to sleep.
                await asyncio.sleep(TURN_SECONDS)
            if not self.turn(time.perf_counter):
                await asyncio.sleep(0)

    def turn(self, clock: Callable[[], float]) -> bool:
        """Deal with messages for a few milliseconds. Says whether that was all of them."""
        deadline = clock() + TURN_SECONDS
        while message := self._connection.take():
            try:
                self._handle(message)
            except Exception:
                # Stopping would cure nothing: the broker would send the same message again.
                self._status.skips["internal_error"] += 1
                self._status.faults += 1
                log.exception(
                    "Lost a message on %.100r through a fault in streamphi", message.topic
                )
            if clock() > deadline:
                break
        self._connection.flush()
        self._committer.soon()
        return message is None

    def _handle(self, message: Message) -> None:
        topic = message.topic
        if topic.startswith(self._prefixes) and any(h.handle(message) for h in self._handlers):
            return
        decoded = self._config.decoder.decode(
            topic, message.payload, message.retained, message.arrival
        )
        if decoded.skips:
            log_skips(self._status, decoded.skips, topic)
        if decoded.remembered:
            self._registry.journal.next.remembered.update(decoded.remembered)
        if decoded.rebirth:
            self._rebirths.ask(decoded.rebirth, time.time(), time.monotonic())
        for name, events in decoded.batches:
            self._learn(name, events, message.heard)

    def _learn(self, name: str, events: list[Event], heard: Heard) -> None:
        """One message's events get one prediction, for the last one's key."""
        registry = self._registry
        if (awake := registry.find(name) or registry.begin(name)) is None:
            log_skips(self._status, ["too_many_streams"], name)
            return
        # However large, one message leaves room for other streams' messages.
        size = min(len(events) * _EVENT_BYTES, self._most_bytes)
        last = (len(events) - 1) // _EVENTS_PER_RECORD * _EVENTS_PER_RECORD
        for start in range(0, last, _EVENTS_PER_RECORD):
            piece = events[start : start + _EVENTS_PER_RECORD]
            registry.apply(awake, Learn(piece, heard), predict=False)
        registry.apply(awake, Learn(events[last:] if last else events, heard), size=size)
