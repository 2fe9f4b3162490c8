"""The page's read-only JSON API. `docs/page.md` describes it.

Nothing is pushed, so nothing queues for a slow browser. Reading a learner holds up its events, so
an answer is reused until the reading is a small share of the time, however many browsers ask.
"""

import asyncio
import shlex
import time
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from aiohttp import web
from msgspec.structs import replace

from streamphi.core.ranked import SURPRISE, UnknownRanking
from streamphi.daemon.alert_list import AlertList
from streamphi.daemon.config import Config
from streamphi.daemon.registry import Registry
from streamphi.daemon.status import SKIPS, Status
from streamphi.settings import Settings
from streamphi.store import StoreError
from streamphi.store.catalogue import Listed
from streamphi.stream.stream import Stream
from streamphi.views import documents
from streamphi.wire.skips import REASONS, Cause
from streamphi.wire.topics import Topics

_READING_SHARE = 0.02  # Of the time, for any one answer.
_KEPT_ANSWERS = 32  # Enough for a few open pages. A large map's answer may be megabytes.
_PAGE_SIZE, _LARGEST_PAGE = 100, 1000
# These are found once a message has become events, when only its stream is known.
_SKIPS_OF_STREAMS = {*SKIPS, "duplicate_id", "unknown_action", "missing_reward"}


class _Answer(NamedTuple):
    body: bytes
    expires: float


class Api:
    """The handlers under `/api/`."""

    def __init__(self, config: Config, status: Status, registry: Registry) -> None:
        self._config, self._status, self._registry = config, status, registry
        self._answers: dict[tuple[str, str, str | None], _Answer] = {}
        self._one_reader = asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/status", self._daemon),
            web.get("/api/streams", self._list),
            web.get("/api/alerts", AlertList(self._status, self._registry, self._read).answer),
            web.get("/api/stream", self._detail),
            web.get("/api/map", self._map),
            web.get("/api/explain", self._explain),
            web.get("/api/keys", self._keys),
            web.get("/api/prediction", self._prediction),
        ]

    async def _daemon(self, _: web.Request) -> web.Response:
        status, explanations = self._status, REASONS | SKIPS
        skipped = [
            {
                "reason": reason,
                "count": count,
                "explanation": explanations.get(reason),
                "latest": self._latest_skip(reason),
            }
            for reason, count in status.all_skips.most_common()
        ]
        document = {
            "now": time.time(),
            "started": status.started,
            "ready": status.ready,
            "problem": status.why_not_ready,
            "messages": status.messages,
            "skipped": skipped,
            "subscriptions": self._config.decoder.subscriptions,
            "example": _first_event(self._config.settings),
        }
        return _json(msgspec.json.encode(document))

    def _latest_skip(self, reason: str) -> dict[str, object] | None:
        if (latest := self._status.latest_skips.get(reason)) is None:
            return None
        field, limit = latest.cause or Cause()
        if reason == "too_many_streams":
            limit = f"limits.streams = {self._config.settings.limits.streams}"
        place = "stream" if reason in _SKIPS_OF_STREAMS else "topic"
        return {"time": latest.time, place: latest.where, "field": field, "limit": limit}

    async def _list(self, request: web.Request) -> web.Response:
        search = request.query.get("search", "").strip()
        offset = _number(request, "offset", 0, 10**9)
        limit = _number(request, "limit", _PAGE_SIZE, _LARGEST_PAGE)
        registry, matched, page = self._registry, 0, list[Listed]()
        if self._status.started:
            await registry.summarise()
            matched, page = await asyncio.to_thread(
                registry.threads_catalogue.page, search, offset, limit
            )
        now, known = time.time(), ((name, registry.summary(name, old)) for _, name, old in page)
        rows = [documents.row(name, summary, now) for name, summary in known if summary]
        document = {"total": registry.journal.count, "matched": matched, "streams": rows}
        return _json(msgspec.json.encode(document))

    async def _detail(self, request: web.Request) -> web.Response:
        return await self._read(request, lambda stream: documents.detail(stream, time.time()))

    async def _map(self, request: web.Request) -> web.Response:
        return await self._read(request, lambda stream: documents.active_map(stream.learner))

    async def _explain(self, request: web.Request) -> web.Response:
        key = request.query.get("key") or None
        return await self._read(
            request, lambda stream: replace(stream.learner.explain(key), stream=stream.name), key
        )

    async def _keys(self, request: web.Request) -> web.Response:
        by = request.query.get("by") or SURPRISE
        limit = _number(request, "limit", _PAGE_SIZE, _LARGEST_PAGE, least=1)
        now = time.time() if self._status.subscribed else None  # A dead link is no silence.
        try:
            return await self._read(request, lambda s: s.keys(by, limit, now), f"{limit} {by}")
        except UnknownRanking as error:
            raise web.HTTPBadRequest(text=f"{error}\n") from None

    async def _prediction(self, request: web.Request) -> web.Response:
        key = request.query.get("key") or None
        return await self._read(
            request, lambda stream: replace(stream.learner.predict(key), stream=stream.name), key
        )

    async def _read(
        self, request: web.Request, build: Callable[[Stream], object], about: str | None = None
    ) -> web.Response:
        """`about` tells apart the answers that one path gives for one stream."""
        if "name" not in request.query:
            raise web.HTTPBadRequest(text="Name the stream, as in ?name=line1\n")
        if not self._status.started:
            raise web.HTTPServiceUnavailable(text="Still starting\n")

        def answer(stream: Stream) -> _Answer:
            began = time.thread_time()
            body = msgspec.json.encode(build(stream))
            return _Answer(body, time.monotonic() + (time.thread_time() - began) / _READING_SHARE)

        key = (request.path, request.query["name"], about)
        async with self._one_reader:
            if (awake := self._registry.find(key[1])) is None:
                raise web.HTTPNotFound(text="No such stream\n")
            kept = self._answers.pop(key, None)
            if kept is None or kept.expires <= time.monotonic():
                try:
                    kept = await awake.read(answer)
                except StoreError as error:
                    raise web.HTTPServiceUnavailable(text=f"{error}\n") from None
            self._answers[key] = kept
            if len(self._answers) > _KEPT_ANSWERS:
                del self._answers[next(iter(self._answers))]
        return _json(kept.body)


def _first_event(settings: Settings) -> str | None:
    if settings.inputs:
        return None
    broker, topic = settings.mqtt.broker, Topics(settings.mqtt.prefix).events("door")
    where = ["-h", broker.host, "-p", str(broker.port)]
    return shlex.join(["mosquitto_pub", *where, "-q", "1", "-t", topic, "-m", "open"])


def _number(request: web.Request, name: str, default: int, most: int, least: int = 0) -> int:
    try:
        if least <= (number := int(request.query.get(name, default))) <= most:
            return number
    except ValueError:
        pass
    raise web.HTTPBadRequest(text=f"{name} should be a whole number from {least} to {most}\n")


def _json(body: bytes) -> web.Response:
    return web.Response(body=body, content_type="application/json")
