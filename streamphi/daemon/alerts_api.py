"""The history of alerts over HTTP, and the changes that an operator makes. See `docs/alerts.md`."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec
from aiohttp import web

from streamphi.daemon.answers import Answers
from streamphi.daemon.status import Status
from streamphi.reports.history_card import history_card
from streamphi.store import StoreError
from streamphi.store.alert_history import Search, UnknownAlert
from streamphi.stream.entries import for_json
from streamphi.wire import requests
from streamphi.wire.requests import BadRequest, Request

_SEARCHED = ("kind", "key", "since", "before", "limit")


class AlertsApi:
    """`may_change` says whether a client is offered the buttons. The server guards each POST."""

    def __init__(
        self, status: Status, answers: Answers, may_change: Callable[[web.Request], bool]
    ) -> None:
        self._status, self._answers, self._may_change = status, answers, may_change

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/alerts", self._alerts),
            web.get("/page/alerts", self._card),
            web.get("/api/{verb:mutes|labels}", self._list),
            web.post(f"/api/{{verb:{'|'.join(requests.OPERATORS_VERBS)}}}", self._change),
        ]

    async def _alerts(self, request: web.Request) -> web.Response:
        with self._refusals():
            search = self._search(request)
            await self._answers.filed(search.stream)
            page = await asyncio.to_thread(self._answers.history.page, search)
        return _json({"alerts": [*map(for_json, page.alerts)], "more": page.more})

    async def _card(self, request: web.Request) -> web.Response:
        history, may_change = self._answers.history, self._may_change(request)

        def card(search: Search) -> object:
            page, kinds = history.page(search), history.kinds(search.stream)
            chosen = search.stream, search.key, search.kind
            return history_card(page, kinds, *chosen, time.time(), may_change=may_change)

        with self._refusals():
            return _json(await asyncio.to_thread(card, self._search(request)))

    async def _list(self, request: web.Request) -> web.Response:
        verb = request.match_info["verb"]
        with self._refusals():
            if (stream := self._stream(request)) is None:
                raise BadRequest("Name the stream, as in ?name=line1")
            answer = await self._answers.begin(verb, Request(stream), time.time())
        return _json({verb: msgspec.json.decode(answer)["data"]})

    async def _change(self, request: web.Request) -> web.Response:
        verb, payload = request.match_info["verb"], await request.read()
        with self._refusals():
            asked = requests.decode(verb, payload)
            if not self._answers.knows(asked.stream):
                raise web.HTTPNotFound(text="No such stream\n")
            # A client that hangs up must not cancel a change that is under way.
            answer = await asyncio.shield(self._answers.begin(verb, asked, time.time()))
        return web.Response(body=answer, content_type="application/json")

    def _search(self, request: web.Request) -> Search:
        given = {name: request.query[name] for name in _SEARCHED if request.query.get(name)}
        stream = self._stream(request)
        asked = msgspec.convert(given | {"stream": stream or ""}, Request, strict=False)
        return self._answers.search(asked, stream, time.time())

    def _stream(self, request: web.Request) -> str | None:
        stream = request.query.get("name")
        if stream is not None and not self._answers.knows(stream):
            raise web.HTTPNotFound(text="No such stream\n")
        return stream

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        if not self._status.started:
            raise web.HTTPServiceUnavailable(text="Still starting\n")
        try:
            yield
        except (BadRequest, UnknownAlert, msgspec.ValidationError) as error:
            raise web.HTTPBadRequest(text=f"{error}\n") from None
        except StoreError as error:
            raise web.HTTPServiceUnavailable(text=f"{error}\n") from None


def _json(document: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(document), content_type="application/json")
