"""Incoming messages, from when they are read until they are acknowledged."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from streamphi.mqtt import packets
from streamphi.mqtt.backlog import Backlog
from streamphi.mqtt.link import Link
from streamphi.mqtt.packets import DUP, QOS_1, RETAIN, Publish
from streamphi.mqtt.receipts import Receipts
from streamphi.mqtt.status import ConnectionStatus
from streamphi.stream.records import Heard

_MESSAGE_BYTES = 200  # What holding a message costs besides its text.


class Message(Struct, gc=False):
    """A message that is not a redelivery."""

    topic: str
    payload: bytes
    retained: bool
    arrival: float | None  # None in a backlog.
    heard: Heard
    properties: bytes  # For `reply_wishes`.


class Taken(Struct):
    """The messages that wait for one commit."""

    link: Link | None  # Packet ids belong to their connection.
    packet_ids: list[int] = []
    messages: int = 0
    size: int = 0
    reached: int = 0  # `Receipts.reached` after the last of them.


class _Read(Struct, gc=False, eq=False):
    """The messages of one read that are still to be taken, last first."""

    link: Link
    messages: list[Publish]
    size: int
    arrival: float | None
    heard: Heard


class Inbox:
    """A queue of reads, and of calls and tasks that must wait for the reads before them.

    A task is woken at the head of the queue, and holds it up until it has run. So it acts between
    the very messages between which it was queued.
    """

    def __init__(
        self,
        status: ConnectionStatus,
        max_bytes: int,
        receipts: Receipts,
        listened: float,
        listened_at: float,
    ) -> None:
        self.link: Link | None = None
        self.backlog, self.receipts = Backlog(status), receipts
        self.listened = listened  # Seconds, over all runs.
        self.listened_at = listened_at  # A Unix time before any backlog that is yet to come.
        self.taken = Taken(None)
        self.closed = False
        self._lost_at: float | None = None
        self._status, self._max_bytes = status, max_bytes
        self._items: deque[_Read | asyncio.Event | Callable[[], None]] = deque()
        self._changed = asyncio.Event()
        self._held_bytes = 0  # Taken, and waiting for a commit or a busy stream.
        self._unsettled: Taken | None = None  # The latest acknowledged, until a ping follows.

    @property
    def listening(self) -> bool:
        """Whether silence on the connection is silence of the producers."""
        return self._status.subscribed and self.backlog.began is None and not self.closed

    @property
    def full(self) -> bool:
        return self._held_bytes > self._max_bytes

    def attach(self, link: Link) -> None:
        self.link = self.taken.link = link
        self.taken.packet_ids = []  # The broker sends those again.
        if not link.session_present:
            self._lost_at = self.listened_at = time.time()
        self.backlog.attach(link)
        self._queue(partial(self.receipts.connected, resumed=link.session_present))

    def detach(self) -> None:
        self.link = None
        self.backlog.detach()

    def receive(self, link: Link, messages: list[Publish]) -> None:
        if self.closed:
            return  # Unacknowledged, they come again after the restart.
        now, status, backlog = time.time(), self._status, self.backlog
        size = sum(len(topic) + len(body) + _MESSAGE_BYTES for topic, body, _, _, _ in messages)
        packet_ids = [packet_id for _, _, _, packet_id, _ in messages if packet_id]
        backlog.received(now, packet_ids)
        status.messages += len(messages)
        status.incoming_messages += len(messages)
        status.incoming_bytes += size
        arrival = None if backlog.began else now
        heard = self._heard(now, at_most_once=len(packet_ids) < len(messages))
        self._items.append(_Read(link, messages[::-1], size, arrival, heard))
        self._changed.set()
        if status.incoming_bytes > self._max_bytes and not backlog.paused:
            status.pauses += 1
            backlog.pause(link)

    async def wait(self) -> None:
        while self.full or not (self._items and isinstance(self._items[0], _Read)):
            self._changed.clear()
            await self._changed.wait()

    def take(self) -> Message | None:
        items, taken = self._items, self.taken
        while items and isinstance(read := items[0], _Read) and self._held_bytes <= self._max_bytes:
            topic, payload, flags, packet_id, properties = read.messages.pop()
            taken.messages += 1
            new = True
            if flags & QOS_1:
                new = self.receipts.is_new(packet_id, flags & DUP > 0, topic, payload)
                if read.link is taken.link:
                    taken.packet_ids.append(packet_id)
            elif packet_id:  # QoS 2, which only a session that another client left can bring.
                read.link.write(packets.acknowledgements([packet_id], packets.PUBREC))
            if not read.messages:
                taken.size += read.size
                self._held_bytes += read.size
                items.popleft()
                self._move_up()
            if new:
                name = topic.decode(errors="replace")
                retained = flags & RETAIN > 0
                heard = read.heard
                if flags & DUP and not self.receipts.steady:  # Steady receipts prove it new.
                    heard = replace(heard, resent=True)
                return Message(name, payload, retained, read.arrival, heard, properties)
            self._status.redelivered += 1
        return None

    def hold(self, size: int) -> None:
        self._held_bytes += size
        self._status.incoming_bytes += size

    def release(self, size: int) -> None:
        self.hold(-size)
        # Waiting for half the room keeps reading from stopping again at once.
        has_room = self._status.incoming_bytes <= self._max_bytes // 2
        if self.backlog.paused and self.link and has_room:
            self.backlog.resume(self.link)
        if self._items:
            self._changed.set()

    def end_group(self) -> Taken:
        """What has been taken since the last call, for `acknowledge`."""
        taken, self.taken = self.taken, Taken(self.link)
        taken.reached = self.receipts.reached
        return taken

    def acknowledge(self, taken: Taken) -> None:
        if (link := self.link) and link is taken.link and taken.packet_ids:
            link.write(packets.acknowledgements(taken.packet_ids))
            self._unsettled = taken
            self.backlog.acknowledged(len(taken.packet_ids))
            link.flush()
        self._status.incoming_messages -= taken.messages
        self.release(taken.size)

    def settle(self) -> None:
        """Find out that the broker has our acknowledgements, after which it sends none again."""
        taken, self._unsettled = self._unsettled, None
        if taken and self.link and taken.link is self.link:
            self.link.ping(partial(self._queue, partial(self.receipts.settle, taken.reached)))

    async def drained(self) -> None:
        self._queue(turn := asyncio.Event())
        try:
            await turn.wait()
        finally:
            self._leave(turn)

    async def caught_up(self) -> Heard | None:
        if (link := self.link) is None or not self.listening:
            return None
        turn, heard = asyncio.Event(), None

        def answered() -> None:
            nonlocal heard
            self.backlog.check()
            if self.listening and not turn.is_set():
                heard = self._heard(time.time())
                self._queue(turn)
            else:
                turn.set()

        def lost(_: object) -> None:
            nonlocal heard
            heard = None
            turn.set()

        link.ping(answered)
        link.ended.add_done_callback(lost)
        try:
            await turn.wait()
            return heard
        finally:
            link.ended.remove_done_callback(lost)
            self._leave(turn)

    def _heard(self, now: float, at_most_once: bool = False) -> Heard:
        since = self.backlog.listening_since
        waited = max(0.0, now - self.listened_at) if self.backlog.began else 0.0
        return Heard(now, since, self.listened, self._lost_at, at_most_once, waited)

    def _queue(self, item: asyncio.Event | Callable[[], None]) -> None:
        self._items.append(item)
        self._move_up()

    def _leave(self, turn: asyncio.Event) -> None:
        turn.set()  # If its task was cancelled, a late answer must not queue it.
        if turn in self._items:
            self._items.remove(turn)
            self._move_up()
            self._changed.set()

    def _move_up(self) -> None:
        while self._items and not isinstance(head := self._items[0], _Read):
            if isinstance(head, asyncio.Event):
                head.set()
                return
            self._items.popleft()
            head()
