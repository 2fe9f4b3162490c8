"""Answers requests, each in its turn among its stream's events."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from streamphi.core.ranked import UnknownRanking
from streamphi.daemon.awake import Awake
from streamphi.daemon.claims import Claims
from streamphi.daemon.committer import Committer
from streamphi.daemon.config import Config
from streamphi.daemon.logs import log
from streamphi.daemon.registry import Registry
from streamphi.mqtt import Connection, Message, reply_wishes
from streamphi.store import StoreError
from streamphi.stream.records import Freeze, Label
from streamphi.stream.stream import Stream
from streamphi.wire import requests
from streamphi.wire.requests import BadRequest, Request
from streamphi.wire.topics import ResponseTopics

_MOST_WAITING = 100  # Requests. Each holds up its stream's events while it is answered.
_LONGEST_VERB = 64  # Characters. A longer one is nobody's typing mistake, and gets no answer.

Respond = Callable[[bytes], None]


class Requests:
    """A change is answered once it is on the disk. `taken` are filters that no answer may go to."""

    def __init__(
        self,
        config: Config,
        connection: Connection,
        registry: Registry,
        committer: Committer,
        claims: Claims,
        taken: list[str],
    ) -> None:
        self.prefixes: tuple[str, ...] = (config.topics.request(""),)
        self._config, self._connection, self._registry = config, connection, registry
        self._committer, self._claims, self._taken = committer, claims, taken
        self._waiting: set[asyncio.Task[None]] = set()

    def handle(self, message: Message) -> bool:
        if (verb := self._config.topics.verb(message.topic)) is None:
            return False
        # A retained reset would otherwise be carried out at every start.
        if not message.retained and message.payload and len(verb) <= _LONGEST_VERB:
            respond = self._responder(verb, message.properties)
            try:
                self._start(verb, requests.decode(verb, message.payload), respond)
            except BadRequest as error:
                respond(requests.refusal(error.id, str(error)))
        return True

    def _start(self, verb: str, request: Request, respond: Respond) -> None:
        settings, awake = self._config.settings, self._registry.find(request.stream)
        if awake is None and request.stream in self._claims.elsewhere:
            return  # The replica that has it answers.
        if verb not in settings.requests:
            raise BadRequest(f'not allowed: add "{verb}" to the setting requests', request.id)
        if awake is None:
            raise BadRequest(f"{settings.mqtt.client_id} has no such stream", request.id)
        if len(self._waiting) >= _MOST_WAITING:
            raise BadRequest("too many requests are waiting: try again later", request.id)
        if verb in requests.CHANGING_VERBS:
            self._change(verb, request, awake)
        work = awake.read(partial(_answer, verb, request))
        task = asyncio.create_task(self._finish(verb, request, work, respond))
        self._waiting.add(task)
        task.add_done_callback(self._waiting.discard)

    def _change(self, verb: str, request: Request, awake: Awake) -> None:
        log.info("Stream %.100r: %s, as requested", awake.name, verb)
        if verb == "reset":
            self._registry.reset(awake)
        elif verb == "label":
            self._registry.apply(awake, Label(request.signature, request.verdict == "normal"))
        else:
            self._registry.apply(awake, Freeze(verb == "freeze"))

    async def _finish(
        self, verb: str, request: Request, work: "asyncio.Future[bytes]", respond: Respond
    ) -> None:
        try:
            answer = await work
        except UnknownRanking as error:
            answer = requests.refusal(request.id, str(error))
        except StoreError:
            answer = requests.refusal(request.id, "the stream can't be loaded: see the log")
        except Exception:
            log.exception("A %s request met a fault in streamphi", verb)
            answer = requests.refusal(request.id, "a fault in streamphi: see its log")
        if len(answer) > self._config.limits.outgoing_bytes:
            answer = requests.refusal(
                request.id, "too long for limits.outgoing_bytes: ask for less"
            )
        if verb in requests.CHANGING_VERBS:
            await self._committer.now()
        respond(answer)

    def _responder(self, verb: str, properties: bytes) -> Respond:
        config = self._config
        topic, echo = reply_wishes(properties)
        taken = [*config.decoder.subscriptions, *self._taken]
        replies = ResponseTopics(config.topics, config.settings.mqtt.response_topics, taken)
        if topic is not None and (why := replies.objection(topic)):
            log.warning("Not answering on the Response Topic %.100r: %s", topic, why)
            topic = None
        topic = topic or config.topics.response(verb)
        return partial(self._connection.deliver, topic, retain=False, properties=echo)


def _answer(verb: str, request: Request, stream: Stream) -> bytes:
    learner = stream.learner
    if verb == "report":
        report = learner.report(request.limit)
        report.stream = stream.name
        return requests.answer(request, report)
    if verb == "explain":
        explanation = learner.explain(request.key)
        explanation.stream = stream.name
        return requests.answer(request, explanation)
    if verb == "keys":
        return requests.answer(request, stream.keys(request.by, request.limit, time.time()))
    if verb == "label":
        if stream.label_refusal:
            return requests.refusal(request.id, stream.label_refusal)
        return requests.answer(request, {"signature": request.signature, "as": request.verdict})
    if verb == "forecast":
        prediction = learner.predict(request.key)
        prediction.stream = stream.name
        ahead = learner.forecast(request.steps, request.key)
        return requests.answer(request, {"prediction": prediction, "ahead": ahead})
    return requests.answer(request, {} if verb == "reset" else {"frozen": learner.frozen})
