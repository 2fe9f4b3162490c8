"""Carries out requests, from MQTT or HTTP, each in its turn among its stream's events."""

import asyncio
import time
from collections.abc import Awaitable
from datetime import UTC
from functools import partial

from streamphi.core.ranked import UnknownRanking
from streamphi.daemon.awake import Awake
from streamphi.daemon.committer import Committer
from streamphi.daemon.config import Config
from streamphi.daemon.logs import log
from streamphi.daemon.registry import Registry
from streamphi.store import StoreError
from streamphi.store.alert_history import AlertHistory, Search, UnknownAlert
from streamphi.stream.entries import for_json
from streamphi.stream.records import Freeze, Label, Muting, Record, Unmuting
from streamphi.stream.stream import Stream
from streamphi.wire import requests
from streamphi.wire.requests import BadRequest, Request

_MOST_WAITING = 100  # Requests. Each holds up its stream's events while it is answered.
_OF_HISTORY = ("alerts", "acknowledge")  # These wake no stream.


class Answers:
    """A change is answered once it is on the disk."""

    def __init__(
        self,
        config: Config,
        registry: Registry,
        committer: Committer,
        history: AlertHistory,
    ) -> None:
        self.history = history
        self._config = config
        self._registry, self._committer = registry, committer
        self._waiting: set[asyncio.Task[bytes]] = set()

    def knows(self, stream: str) -> bool:
        """Whether there is a stream of that name. It is not woken."""
        registry = self._registry
        if stream in registry.being_removed:
            return False
        return stream in registry.awake or registry.catalogue.tail(stream) is not None

    def begin(self, verb: str, request: Request, now: float) -> "asyncio.Task[bytes]":
        """Gives the answer to come. Raises `BadRequest`, at once or from the task."""
        if not self.knows(request.stream):
            raise BadRequest(f"{self._config.settings.mqtt.client_id} has no such stream")
        if len(self._waiting) >= _MOST_WAITING:
            raise BadRequest("too many requests are waiting: try again later")
        work: Awaitable[bytes]
        if verb == "alerts":
            work = self._alerts(request, self.search(request, request.stream, now))
        elif verb == "acknowledge":
            work = self._acknowledge(request, now)
        else:
            record = self._record(verb, request, now)
            awake = self._registry.find(request.stream)
            assert awake is not None
            self._change(verb, record, awake)
            work = awake.read(partial(_answer, verb, request))
        task = asyncio.create_task(self._finish(verb, work))
        self._waiting.add(task)
        task.add_done_callback(self._waiting.discard)
        return task

    def search(self, request: Request, stream: str | None, now: float) -> Search:
        zone = self._config.settings.for_stream(stream or "").zone or UTC
        since, before = request.span(now, zone)
        return Search(stream, request.kind, request.key, since, before, request.limit)

    def _record(self, verb: str, request: Request, now: float) -> Record | None:
        match verb:
            case "label":
                return Label(request.signature, request.verdict == "normal")
            case "unlabel":
                return Label(request.signature, None)
            case "mute":
                zone = self._config.settings.for_stream(request.stream).zone or UTC
                return Muting(request.mute(now, zone), now)
            case "unmute":
                return Unmuting(request.mute_id, now)
            case "freeze" | "resume":
                return Freeze(verb == "freeze")
        return None

    def _change(self, verb: str, record: Record | None, awake: Awake) -> None:
        if verb in requests.CHANGING_VERBS:
            log.info("Stream %.100r: %s, as requested", awake.name, verb)
        if verb == "reset":
            self._registry.reset(awake)
        elif record:
            self._registry.apply(awake, record)

    async def filed(self, stream: str | None) -> None:
        """Return when the history has the alerts of the events that came before."""
        if (awake := self._registry.awake.get(stream or "")) and awake.busy:
            await awake.read(bool)
        await self._committer.filed()

    async def _alerts(self, request: Request, search: Search) -> bytes:
        await self.filed(request.stream)
        page = await asyncio.to_thread(self.history.page, search)
        return requests.answer(request, [*map(for_json, page.alerts)], page.more)

    async def _acknowledge(self, request: Request, now: float) -> bytes:
        await self.filed(request.stream)
        number = await asyncio.to_thread(self.history.number, request.stream, request.alert_id)
        self._registry.journal.next.acknowledged[number] = now, request.note
        return requests.answer(request, {"alert_id": request.alert_id, "acknowledged": True})

    async def _finish(self, verb: str, work: Awaitable[bytes]) -> bytes:
        try:
            answer = await work
        except BadRequest:
            raise
        except (UnknownRanking, UnknownAlert) as error:
            raise BadRequest(str(error)) from None
        except StoreError:
            what = "history can't be read" if verb in _OF_HISTORY else "stream can't be loaded"
            raise BadRequest(f"the {what}: see the log") from None
        except Exception:
            log.exception("A %s request met a fault in streamphi", verb)
            raise BadRequest("a fault in streamphi: see its log") from None
        if verb in requests.CHANGING_VERBS:
            await self._committer.now()
        return answer


def _answer(verb: str, request: Request, stream: Stream) -> bytes:
    if verb in ("label", "unlabel", "mute", "unmute") and stream.refusal:
        raise BadRequest(stream.refusal)
    return requests.answer(request, data_of(verb, request, stream))


def data_of(verb: str, request: Request, stream: Stream) -> object:
    """What a stream says to a request, once any change has been made."""
    learner, mutes = stream.learner, stream.own.mutes
    match verb:
        case "report":
            report = learner.report(request.limit)
            report.stream = stream.name
            return report
        case "explain":
            explanation = learner.explain(request.key)
            explanation.stream = stream.name
            return explanation
        case "forecast":
            prediction = learner.predict(request.key)
            prediction.stream = stream.name
            return {"prediction": prediction, "ahead": learner.forecast(request.steps, request.key)}
        case "keys":
            return stream.keys(request.by, request.limit, time.time())
        case "label":
            return {"signature": request.signature, "as": request.verdict}
        case "labels":
            labels = learner.labels().items()
            return [{"signature": s, "as": "normal" if ok else "abnormal"} for s, ok in labels]
        case "mute":
            return mutes.all[str(mutes.made)]
        case "mutes":
            return mutes.listed(time.time())
        case "freeze" | "resume":
            return {"frozen": learner.frozen}
    return {}
