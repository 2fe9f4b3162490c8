"""`/api/alerts`: the latest alerts of one stream, or of all. `docs/page.md` describes it.

The list over all streams comes from their summaries, so it wakes none.
"""

import asyncio
import heapq
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web
from msgspec.structs import replace

from streamphi.core.values import Alert
from streamphi.daemon.registry import Registry
from streamphi.daemon.status import Status
from streamphi.store import StoreError
from streamphi.stream.recent_alerts import KEPT, room_of
from streamphi.stream.stream import Stream

Reader = Callable[[web.Request, Callable[[Stream], object]], Awaitable[web.Response]]
Shape = Callable[[list[Alert]], object]

_STREAMS_PER_QUERY = 200  # A few milliseconds' work, after which others get their turn.
_GATHERING_SHARE = 0.05  # Of the time, however many browsers ask.


def _as_they_are(alerts: list[Alert]) -> object:
    return {"alerts": alerts}


class AlertList:
    """`read` answers a request from the stream that it names."""

    def __init__(self, status: Status, registry: Registry, read: Reader) -> None:
        self._status, self._registry, self._read = status, registry, read
        self._gathered: list[Alert] = []
        self._expires = 0.0
        self._one_gatherer = asyncio.Lock()

    async def answer(self, request: web.Request, shape: Shape = _as_they_are) -> web.Response:
        """`shape` makes the answer's document of the alerts."""
        if "name" in request.query:
            return await self._read(request, lambda stream: shape(_of_stream(stream)))
        if not self._status.started:
            raise web.HTTPServiceUnavailable(text="Still starting\n")
        async with self._one_gatherer:
            if self._expires <= (began := time.monotonic()):
                try:
                    self._gathered = await self._of_all()
                except StoreError as error:
                    raise web.HTTPServiceUnavailable(text=f"{error}\n") from None
                self._expires = began + (time.monotonic() - began) / _GATHERING_SHARE
        body = msgspec.json.encode(shape(self._gathered))
        return web.Response(body=body, content_type="application/json")

    async def _of_all(self) -> list[Alert]:
        registry, after = self._registry, 0
        rooms: dict[str, list[Alert]] = defaultdict(list)
        await registry.summarise()
        while page := await asyncio.to_thread(
            registry.threads_catalogue.oldest, _STREAMS_PER_QUERY, after
        ):
            after = page[-1].id
            for _, name, stored in page:
                summary = registry.summary(name, stored)
                for alert in summary.recent_alerts if summary else ():
                    rooms[room_of(alert)].append(replace(alert, stream=name))
            for alerts in rooms.values():
                alerts[:] = heapq.nlargest(KEPT.alerts, alerts, _when)
        return sorted((a for alerts in rooms.values() for a in alerts), key=_when, reverse=True)


def _of_stream(stream: Stream) -> list[Alert]:
    return [replace(alert, stream=stream.name) for alert in stream.own.alerts.latest()]


def _when(alert: Alert) -> tuple[float, int]:
    return alert.time or 0.0, alert.seq
