"""All that the daemon asks of MQTT: take messages, publish, commit, and then acknowledge."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct

from streamphi.mqtt.inbox import Inbox, Message, Taken
from streamphi.mqtt.outbox import Outbox
from streamphi.mqtt.ownership import Ownership
from streamphi.mqtt.receipts import Receipts
from streamphi.mqtt.session import Session
from streamphi.mqtt.status import ConnectionStatus
from streamphi.settings import Settings
from streamphi.stream.records import Heard

_FULL_GROUP = 10  # Half the 20 messages that Mosquitto sends ahead of our acknowledgements.
_NOTE_SECONDS = 30  # A crash sets the listening time back by at most this.
# What a connection stores between runs, and the values in a new state directory.
_NOTES: dict[str, Any] = {
    "settled": 0,
    "steady_packet_ids": False,
    "filters": [],
    "listened": 0.0,
    "listened_at": 0.0,
    "owner": None,
    "has_connected": False,
}


class Checkpoint(Struct):
    """What must be committed together with the events of all messages taken so far."""

    notes: dict[str, object]  # Only those that changed.
    receipts: tuple[int, bytes] | None  # A row, needed until the note `settled` reaches its count.
    _taken: Taken


class Connection:
    """The daemon's connection to its broker.

    `inputs` are the filters that bring events, and `extras` those of requests and the like.
    `notes` and `receipts` are what earlier checkpoints stored, with the rows in order.
    """

    def __init__(
        self,
        settings: Settings,
        status: ConnectionStatus,
        inputs: list[str],
        extras: list[str],
        notes: Mapping[str, Any],
        receipts: Iterable[tuple[int, bytes]],
    ) -> None:
        self._noted = noted = {name: notes.get(name, unset) for name, unset in _NOTES.items()}
        self._status = status
        limits = settings.limits
        self._receipts = Receipts(noted["settled"], receipts, steady=noted["steady_packet_ids"])
        self._inbox = Inbox(
            status, limits.incoming_bytes, self._receipts, noted["listened"], noted["listened_at"]
        )
        self._outbox = Outbox(status, limits.outgoing_bytes)
        self._ownership = Ownership(settings.mqtt, notes)
        self._session = Session(
            settings, status, self._inbox, self._outbox, self._ownership, noted["filters"]
        )
        self.resubscribe(inputs, extras)

    @property
    def needs_commit(self) -> bool:
        """Whether to commit before `run`, so that a kill can't leave the session with no owner."""
        return self._noted["owner"] is None

    async def run(self) -> None:
        """Stay connected, or raise `ForeignSession`. Cancelling leaves the link for `close`."""
        await self._session.run()

    def beat(self) -> None:
        """Call every second."""
        inbox = self._inbox
        inbox.backlog.check()
        if inbox.link:
            inbox.link.keep_alive()
        if inbox.listening:
            inbox.listened += 1
            inbox.listened_at = time.time()
        inbox.settle()
        self._outbox.beat()
        self._status.outgoing_bytes = self._outbox.backlog_bytes

    def resubscribe(self, inputs: list[str], extras: list[str]) -> None:
        """Change the filters, now or on the next connection. `status.subscriptions` tells when."""
        self._session.want(inputs, extras)

    async def wait(self) -> None:
        """Until there is something to take. It may turn out to be only redeliveries."""
        await self._inbox.wait()

    def take(self) -> Message | None:
        """The next message. None also while more than `limits.incoming_bytes` are held."""
        return self._inbox.take()

    def hold(self, size: int) -> None:
        """Count bytes that wait elsewhere, such as in a busy stream's queue, until `release`."""
        self._inbox.hold(size)

    def release(self, size: int) -> None:
        self._inbox.release(size)

    async def caught_up(self) -> Heard | None:
        """Ping, and return the time of the answer once all that came before it has been taken.

        Nothing later is taken until the caller next awaits. None means that we weren't listening.
        """
        return await self._inbox.caught_up()

    async def drained(self) -> None:
        """Until all that has been read so far has been taken."""
        await self._inbox.drained()

    @property
    def urgent(self) -> bool:
        """Whether messages have been taken whose commit should not wait for more."""
        inbox, taken = self._inbox, self._inbox.taken.messages
        pressed = inbox.backlog.broker_may_wait or not inbox.listening or inbox.full
        return taken >= _FULL_GROUP or (taken > 0 and pressed)

    @property
    def has_news(self) -> bool:
        """Whether a checkpoint has anything to store or to acknowledge."""
        return bool(self._inbox.taken.messages or self._changed_notes())

    def checkpoint(self) -> Checkpoint:
        """Commit each checkpoint and then `acknowledge` it, in the order in which they came."""
        notes, unsaved = self._changed_notes(), self._receipts.take_unsaved()
        self._noted |= notes
        row = (self._receipts.count, unsaved) if unsaved else None
        return Checkpoint(notes, row, self._inbox.end_group())

    def acknowledge(self, checkpoint: Checkpoint) -> None:
        self._inbox.acknowledge(checkpoint._taken)

    @property
    def online(self) -> bool:
        return self._outbox.link is not None

    @property
    def has_room(self) -> bool:
        """Whether work that can wait should be published now."""
        return self._outbox.has_room

    def send(self, topic: str, payload: bytes, *, retain: bool = True) -> bool:
        """Publish what the next event makes stale. False means that it was dropped."""
        return self._outbox.send(topic, payload, retain=retain)

    def deliver(self, topic: str, payload: bytes, *, retain: bool, properties: bytes = b"") -> None:
        """Publish what has to arrive, now or after a reconnection."""
        self._outbox.deliver(topic, payload, retain=retain, properties=properties)

    def flush(self) -> None:
        """Write what was published now, and not at the end of the loop's turn."""
        if self._outbox.link:
            self._outbox.link.flush()

    def stop_reading(self) -> None:
        """Leave further messages to the next run."""
        self._inbox.closed = True

    async def close(self, seconds: float) -> None:
        """Say `offline` and goodbye. One more checkpoint then notes what the broker has settled."""
        self._inbox.settle()
        await self._session.close(seconds)

    def abort(self) -> None:
        """Close without a goodbye, so that the broker publishes the will."""
        if self._session.link:
            self._session.link.abort("stopped")

    def _changed_notes(self) -> dict[str, object]:
        notes: dict[str, object] = {
            "settled": self._receipts.oldest,
            "steady_packet_ids": self._receipts.steady,
            "filters": self._session.held_filters,
            "owner": self._ownership.name,
            "has_connected": self._ownership.has_connected,
        }
        inbox = self._inbox
        if inbox.closed or abs(inbox.listened_at - self._noted["listened_at"]) >= _NOTE_SECONDS:
            notes["listened"] = inbox.listened
            notes["listened_at"] = inbox.listened_at
        return {name: value for name, value in notes.items() if value != self._noted[name]}
