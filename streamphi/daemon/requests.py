"""Requests that come over MQTT: which are allowed, and where their answers go."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from streamphi.daemon.answers import Answers
from streamphi.daemon.claims import Claims
from streamphi.daemon.config import Config
from streamphi.daemon.logs import log
from streamphi.mqtt import Connection, Message, reply_wishes
from streamphi.wire import requests
from streamphi.wire.requests import BadRequest, Request
from streamphi.wire.topics import ResponseTopics

_UNDOES = {"unmute": "mute", "unlabel": "label"}  # Whoever may do a thing may undo it.
_LONGEST_VERB = 64  # Characters. A longer one is nobody's typing mistake, and gets no answer.

Respond = Callable[[bytes], None]


class Requests:
    """`taken` are filters that no answer may go to."""

    def __init__(
        self,
        config: Config,
        connection: Connection,
        answers: Answers,
        claims: Claims,
        taken: list[str],
    ) -> None:
        self.prefixes: tuple[str, ...] = (config.topics.request(""),)
        self._config, self._connection, self._answers = config, connection, answers
        self._claims, self._taken = claims, taken

    def handle(self, message: Message) -> bool:
        if (verb := self._config.topics.verb(message.topic)) is None:
            return False
        # A retained reset would otherwise be carried out at every start.
        if not message.retained and message.payload and len(verb) <= _LONGEST_VERB:
            respond, request = self._responder(verb, message.properties), None
            try:
                request = requests.decode(verb, message.payload)
                self._start(verb, request, message.heard.time or time.time(), respond)
            except BadRequest as error:
                respond(requests.refusal(request.id if request else error.id, str(error)))
        return True

    def _start(self, verb: str, request: Request, now: float, respond: Respond) -> None:
        if request.stream in self._claims.elsewhere and not self._answers.knows(request.stream):
            return  # The replica that has it answers.
        if not {verb, _UNDOES.get(verb)} & {*self._config.settings.requests}:
            raise BadRequest(f'not allowed: add "{verb}" to the setting requests')
        answering = self._answers.begin(verb, request, now)
        answering.add_done_callback(partial(self._finish, request, respond))

    def _finish(self, request: Request, respond: Respond, done: "asyncio.Task[bytes]") -> None:
        if done.cancelled():
            return
        if error := done.exception():
            respond(requests.refusal(request.id, str(error)))
        elif len(done.result()) > self._config.limits.outgoing_bytes:
            why = "too long for limits.outgoing_bytes: ask for less"
            respond(requests.refusal(request.id, why))
        else:
            respond(done.result())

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
