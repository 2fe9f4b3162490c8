"""Tells streams that time has passed in silence: for timed targets, silence alerts and keys.

A dead connection is silent too. So the time is passed on only when the broker has just answered a
ping, and all that it sent before has been taken.
"""

import asyncio
import sys
import time

from streamphi.daemon.awake import TURN_SECONDS
from streamphi.daemon.committer import Committer
from streamphi.daemon.logs import log
from streamphi.daemon.registry import Registry
from streamphi.daemon.status import Status
from streamphi.daemon.timers import Timers
from streamphi.mqtt import Connection
from streamphi.store.database import RECONFIGURED
from streamphi.stream.records import Advance, Heard

_GRAIN_SECONDS = 0.1  # Timers that are this close share one ping.
_IDLE_SECONDS = 1.0
_WAKES_PER_LOOK = 1000
_STEP_SECONDS = 5.0  # The wall clock has stepped back if it shows this much less than before.
_LATEST_STREAMS = 32  # Their last events tell what the clock showed before this start.


class Scheduler:
    """Fires timers. Those of sleeping streams are in the database, and wake their streams."""

    def __init__(
        self,
        status: Status,
        connection: Connection,
        registry: Registry,
        timers: Timers,
        committer: Committer,
    ) -> None:
        self._status, self._connection, self._registry = status, connection, registry
        self._timers, self._committer = timers, committer

    async def run(self) -> None:
        registry, timers, looked = self._registry, self._timers, 0.0
        summaries = [listed.summary for listed in registry.catalogue.latest(_LATEST_STREAMS)]
        shown = max((each.last_event_time or 0.0 for each in summaries if each), default=0.0)
        while True:
            now = time.time()
            if now < shown - _STEP_SECONDS:
                await self._step_back(shown - now)
            shown = now
            if time.monotonic() - looked >= _IDLE_SECONDS:
                looked = 0.0 if await self._wake_the_due() else time.monotonic()
            registry.take_stock()
            if timers.first <= time.time() and (heard := await self._connection.caught_up()):
                await self._advance(heard)
            soon = registry.unsettled or not looked or timers.first < time.time() + _IDLE_SECONDS
            await asyncio.sleep(_GRAIN_SECONDS if soon else _IDLE_SECONDS)

    async def _step_back(self, seconds: float) -> None:
        """Have every stream with a timer told the new time, from which its waits then go on."""
        log.warning("The wall clock has stepped back by %.0f s", seconds)
        await self._registry.summarise()  # Which sets every awake stream's timer.
        self._timers.step_back()
        self._registry.journal.next.all_timers_due = True
        self._committer.soon()

    async def _wake_the_due(self) -> bool:
        """Says whether there may be more."""
        registry = self._registry
        # Without a broker no time is passed on, and they would only fall asleep again.
        until = time.time() if self._status.subscribed else RECONFIGURED
        known = len(registry.awake) + len(registry.unreadable)
        names = await asyncio.to_thread(
            registry.threads_catalogue.due, until, known + _WAKES_PER_LOOK
        )
        asleep = [n for n in names if n not in registry.awake and n not in registry.unreadable]
        for name in asleep[:_WAKES_PER_LOOK]:
            if registry.crowded:
                self._committer.soon()
                return True
            if (awake := registry.find(name)) and awake.busy:
                await asyncio.wait([awake.busy], timeout=_GRAIN_SECONDS)
            await asyncio.sleep(0)
        return len(asleep) >= _WAKES_PER_LOOK

    async def _advance(self, heard: Heard) -> None:
        assert heard.time is not None
        registry, deadline = self._registry, time.perf_counter() + TURN_SECONDS
        # After a step back, a stream's due time may be by the old clock, so each is told the time.
        until = sys.float_info.max if self._timers.stepped_back else heard.time
        for name in self._timers.take(heard.time):
            awake = registry.awake[name]
            stream = awake.free
            # An event that came after the ping has passed on a later time already.
            if stream is None or heard.time < (stream.own.last_event_time or 0) <= time.time():
                self._timers.set(name, heard.time + _GRAIN_SECONDS)
            elif stream.next_due <= until:
                registry.apply(awake, Advance(heard.time, heard.since, heard.lost_at))
            else:
                self._timers.set(name, stream.next_due)
            if time.perf_counter() > deadline:
                await asyncio.sleep(0)
                deadline = time.perf_counter() + TURN_SECONDS
        self._committer.soon()
