"""Whether a message's arrival time means anything.

A stretch of unbroken listening ends when the connection does, when reading pauses, or when the
process stalls. What comes next is a backlog: it arrives in a burst, so it gets no arrival times,
until the broker has shown that it has nothing more queued.
"""

import math
import time

from streamphi.mqtt.cuts import CutWatch
from streamphi.mqtt.link import Link
from streamphi.mqtt.status import ConnectionStatus

_STALL_SECONDS = 5.0  # The heartbeat comes every second, so this long without one is a stall.
_QUIET_WAIT_SECONDS = 30.0  # For a quiet moment, which heavy live traffic may never leave.
_PROMPT_SECONDS = 2.0  # A ping that takes longer has waited behind queued messages.


class Backlog:
    """The messages that have waited at the broker: when they begin, and when they are over."""

    def __init__(self, status: ConnectionStatus) -> None:
        self.listening_since = 0.0  # No two stretches have the same.
        self.began: float | None = None  # None while there is no backlog.
        self.paused = False
        self._status = status
        self._cuts: CutWatch | None = None  # Until the first message after the backlog.
        self._link: Link | None = None
        self._probing = False
        self._unacknowledged = self._acknowledged = self._reads = 0
        self._widest = 0  # The most that the broker has left unacknowledged on this connection.
        self._checked = time.time()

    @property
    def broker_may_wait(self) -> bool:
        """Whether the broker's window may be full: it has never sent more than it now has."""
        return 0 < self._widest <= self._unacknowledged

    def attach(self, link: Link) -> None:
        self._link, self._checked = link, time.time()
        self.paused = self._probing = False
        self._unacknowledged = self._widest = 0
        self.began = None
        self._fall_behind()
        if not link.session_present:
            self.began = self._cuts = None

    def detach(self) -> None:
        self._link = None
        self._fall_behind()

    def received(self, now: float, packet_ids: list[int]) -> None:
        if abs(now - self._checked) > _STALL_SECONDS:
            self.check()
        self._reads += 1
        self._unacknowledged += len(packet_ids)
        self._widest = max(self._widest, self._unacknowledged)
        if self._cuts and packet_ids:
            self._cuts.received(packet_ids)
            if self.began is None:
                self._cuts = None

    def acknowledged(self, count: int) -> None:
        self._unacknowledged -= count
        self._acknowledged += count
        self._probe(just_acknowledged=True)

    def pause(self, link: Link) -> None:
        self.paused = True
        link.pause(True)
        self._fall_behind()

    def resume(self, link: Link) -> None:
        self.paused, self.began = False, time.time()
        link.pause(False)
        self._probe(just_acknowledged=False)

    def check(self) -> None:
        """Call every second, and before trusting the time."""
        now = time.time()
        if abs(now - self._checked) > _STALL_SECONDS:
            self._fall_behind()
        self._checked = now
        self._probe(just_acknowledged=False)

    def _fall_behind(self) -> None:
        if self.began is None:
            self._cuts = CutWatch(self._status)
        self.began = time.time()
        self.listening_since = max(self.began, math.nextafter(self.listening_since, math.inf))

    def _probe(self, *, just_acknowledged: bool) -> None:
        """Ping, to find out whether the broker's queue is empty.

        It is if the broker has room to send, and nothing comes before the answer. Under heavy
        traffic it is enough that the answer is prompt, and that the broker has left room unused.
        """
        if self._link is None or self.began is None or self._probing or self.paused:
            return
        if self._unacknowledged and not just_acknowledged:
            return
        reads, acknowledged, stretch = self._reads, self._acknowledged, self.listening_since
        asked = time.time()
        waited_long = asked - self.began > _QUIET_WAIT_SECONDS

        def answered() -> None:
            self._probing = False
            in_flight = self._unacknowledged + self._acknowledged - acknowledged  # At the answer.
            keeping_up = in_flight < max(1, self._widest) and time.time() - asked < _PROMPT_SECONDS
            empty = reads == self._reads or (waited_long and keeping_up)
            if empty and stretch == self.listening_since:
                self.began = None
                if self._cuts:
                    self._cuts.caught_up()
            self._probe(just_acknowledged=False)

        self._probing = True
        self._link.ping(answered)
