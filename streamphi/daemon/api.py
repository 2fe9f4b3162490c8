"""The JSON API about streams, of `docs/page.md`, and the same answers in words for the page.

Nothing is pushed, so nothing queues for a slow browser. Reading a learner holds up its events, so
an answer is reused until the reading is a small share of the time, however many browsers ask.
"""

import asyncio
import shlex
import time
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import msgspec
from aiohttp import web
from msgspec.structs import replace

from streamphi.core.ranked import SURPRISE, RankedKeys, UnknownRanking
from streamphi.core.values import Prediction
from streamphi.daemon.config import Config
from streamphi.daemon.key_search import find_keys
from streamphi.daemon.registry import Registry
from streamphi.daemon.status import SKIPS, SkipSource, Status
from streamphi.reports import documents, live
from streamphi.reports.overview import found_keys, overview
from streamphi.reports.readings_card import traces_card
from streamphi.settings import Settings
from streamphi.store import StoreError
from streamphi.store.alert_history import AlertHistory
from streamphi.store.catalogue import Listed
from streamphi.stream.stream import Stream
from streamphi.views import map_document
from streamphi.wire.skips import REASONS, Cause
from streamphi.wire.topics import Topics

_READING_SHARE = 0.02  # Of the time, for any one answer.
_KEPT_ANSWERS = 32  # Enough for a few open pages. A large map's answer may be megabytes.
_PAGE_SIZE, _LARGEST_PAGE = 100, 1000
_CARD_KEYS, _FOUND_KEYS, _SKIP_SOURCES = 20, 10, 5
_QUERY = ("name", "key", "by", "limit", "changes")  # What tells one path's answers apart.
# These are found once a message has become events, when only its stream is known.
_SKIPS_OF_STREAMS = {*SKIPS, "duplicate_id", "unknown_action", "missing_reward"}


class _Answer(NamedTuple):
    body: bytes
    expires: float


class Api:
    """The handlers under `/api/` and `/page/`."""

    def __init__(self, config: Config, status: Status, registry: Registry) -> None:
        self._config, self._status, self._registry = config, status, registry
        self._answers: dict[tuple[str | None, ...], _Answer] = {}
        self._one_reader, self._one_searcher = asyncio.Lock(), asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/status", self._daemon),
            web.get("/api/streams", self._list),
            web.get("/api/stream", self._detail),
            web.get("/api/map", self._map),
            web.get("/api/explain", self._explain),
            web.get("/api/keys", self._keys),
            web.get("/api/prediction", self._prediction),
            web.get("/page/overview", self._overview),
            web.get("/page/stream", self._stream_cards),
            web.get("/page/found", self._found_keys),
            web.get("/page/keys", self._keys_card),
            web.get("/page/traces", self._traces_card),
            web.get("/page/map", self._map),
        ]

    async def _daemon(self, _: web.Request) -> web.Response:
        return _json(msgspec.json.encode(self._state()))

    def _state(self) -> dict[str, object]:
        status = self._status
        skipped = [self._skipped(*each) for each in status.all_skips.most_common()]
        return {
            "now": time.time(),
            "started": status.started,
            "ready": status.ready,
            "problem": status.why_not_ready,
            "messages": status.messages,
            "skipped": skipped,
            "subscriptions": self._config.decoder.subscriptions,
            "example": _first_event(self._config.settings),
        }

    def _skipped(self, reason: str, count: int) -> dict[str, object]:
        known = self._status.skip_sources.get(reason, {})
        latest = islice(reversed(known.values()), _SKIP_SOURCES)
        sources = [self._source(reason, source) for source in latest]
        return {
            "reason": reason,
            "count": count,
            "explanation": (REASONS | SKIPS).get(reason),
            "since": self._status.skips_since.get(reason),
            "latest": sources[0] if sources else None,
            "sources": sources,
            "more_sources": len(known) > len(sources),
        }

    def _source(self, reason: str, source: SkipSource) -> dict[str, object]:
        field, limit = source.cause or Cause()
        if reason == "too_many_streams":
            limit = f"limits.streams = {self._config.settings.limits.streams}"
        place = "stream" if reason in _SKIPS_OF_STREAMS else "topic"
        when = {"time": source.time, "since": source.since, "count": source.count}
        return when | {place: source.where, "field": field, "limit": limit}

    async def _list(self, request: web.Request) -> web.Response:
        return _json(msgspec.json.encode(await self._listed(request)))

    async def _listed(self, request: web.Request) -> dict[str, object]:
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
        return {"total": registry.journal.count, "matched": matched, "streams": rows}

    async def _detail(self, request: web.Request) -> web.Response:
        return await self._read(request, lambda stream: documents.detail(stream, time.time()))

    async def _map(self, request: web.Request) -> web.Response:
        return await self._read(request, lambda stream: map_document.active_map(stream.learner))

    async def _explain(self, request: web.Request) -> web.Response:
        key = request.query.get("key") or None
        return await self._read(
            request, lambda stream: replace(stream.learner.explain(key), stream=stream.name)
        )

    async def _keys(
        self,
        request: web.Request,
        shape: Callable[[Stream, RankedKeys], object] = lambda _, ranked: ranked,
        size: int = _PAGE_SIZE,
    ) -> web.Response:
        by = request.query.get("by") or SURPRISE
        limit = _number(request, "limit", size, _LARGEST_PAGE, least=1)
        now = time.time() if self._status.subscribed else None  # A dead link is no silence.
        try:
            return await self._read(request, lambda s: shape(s, s.keys(by, limit, now)))
        except UnknownRanking as error:
            raise web.HTTPBadRequest(text=f"{error}\n") from None

    async def _prediction(self, request: web.Request) -> web.Response:
        key = request.query.get("key") or None
        return await self._read(
            request, lambda stream: replace(stream.learner.predict(key), stream=stream.name)
        )

    async def _overview(self, request: web.Request) -> web.Response:
        listed, chosen = await self._listed(request), request.query.get("name")
        return _json(msgspec.json.encode(overview(self._state(), listed, chosen)))

    async def _stream_cards(self, request: web.Request) -> web.Response:
        key, name = request.query.get("key") or None, self._name(request)
        history = AlertHistory(self._registry.threads_catalogue)
        try:
            noted = await asyncio.to_thread(history.acknowledged, name)
        except StoreError:  # The history's own card tells of that.
            noted = {}
        return await self._read(request, lambda s: live.stream_cards(s, key, time.time(), noted))

    async def _traces_card(self, request: web.Request) -> web.Response:
        key, name = request.query.get("key") or None, self._name(request)
        answer = await self._answer(
            request, lambda s: s.learner.predict(key or s.learner.latest_key)
        )
        prediction = msgspec.json.decode(answer, type=Prediction)
        traces = self._status.readings.look_at(name, prediction)
        return _json(msgspec.json.encode(traces_card(traces, prediction.key, time.time())))

    async def _keys_card(self, request: web.Request) -> web.Response:
        def card(stream: Stream, ranked: RankedKeys) -> object:
            now = time.time() + stream.learner.clock.offset
            return live.keys_card(ranked, request.query.get("key"), now)

        return await self._keys(request, card, _CARD_KEYS)

    async def _found_keys(self, request: web.Request) -> web.Response:
        text, found = request.query.get("search", "").strip(), []
        if text and self._status.started:
            async with self._one_searcher:
                found = await find_keys(self._registry, text, _FOUND_KEYS + 1)
        return _json(msgspec.json.encode(found_keys(found, _FOUND_KEYS)))

    def _name(self, request: web.Request) -> str:
        if "name" not in request.query:
            raise web.HTTPBadRequest(text="Name the stream, as in ?name=line1\n")
        if not self._status.started:
            raise web.HTTPServiceUnavailable(text="Still starting\n")
        return request.query["name"]

    async def _read(self, request: web.Request, build: Callable[[Stream], object]) -> web.Response:
        return _json(await self._answer(request, build))

    async def _answer(self, request: web.Request, build: Callable[[Stream], object]) -> bytes:
        """The JSON of the document that `build` makes of the stream that the request names."""
        name = self._name(request)

        def answer(stream: Stream) -> _Answer:
            began = time.thread_time()
            body = msgspec.json.encode(build(stream))
            return _Answer(body, time.monotonic() + (time.thread_time() - began) / _READING_SHARE)

        key = (request.path, *map(request.query.get, _QUERY))
        async with self._one_reader:
            if (awake := self._registry.find(name)) is None:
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
        return kept.body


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
