"""Sends one request to a running daemon, through its broker, and waits for the answer."""

import asyncio
import secrets
from contextlib import suppress
from typing import Any

import aiomqtt
import msgspec

from streamphi.cli.client import new_client
from streamphi.cli.common import fail, run_loop
from streamphi.settings import Mqtt
from streamphi.wire.topics import Topics


class _Answer(msgspec.Struct):
    id: Any
    status: str
    data: Any = None
    error: str = ""


def ask(mqtt: Mqtt, verb: str, fields: dict[str, object], seconds: float) -> Any:
    """The answer's `data`, or exit 2 with the cause."""
    request_id = secrets.token_hex(8)
    try:
        payload = msgspec.json.encode({"id": request_id, **fields})
    except UnicodeError:
        fail("the arguments should be UTF-8")
    topics = Topics(mqtt.prefix)
    try:
        answer = run_loop(_exchange(mqtt, topics, verb, payload, request_id, seconds))
    except aiomqtt.MqttError as error:
        fail(f"no connection to {mqtt.broker} ({error})")
    if answer is None:
        fail(
            f"no answer on {topics.response(verb)} within {seconds:g} s: is the daemon running "
            f"on {mqtt.broker}, and may this user publish to {topics.request(verb)}?"
        )
    if answer.status != "ok":
        fail(answer.error)
    return answer.data


async def _exchange(
    mqtt: Mqtt, topics: Topics, verb: str, payload: bytes, wanted: str, seconds: float
) -> _Answer | None:
    async with new_client(mqtt, "ask") as client:
        await client.subscribe(topics.response(verb))
        # At QoS 0 the broker keeps it for no absent daemon, to be carried out long after we failed.
        await client.publish(topics.request(verb), payload)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                async for message in client.messages:
                    with suppress(ValueError, RecursionError):  # Then it is no daemon's.
                        answer = msgspec.json.decode(message.payload, type=_Answer)
                        if answer.id == wanted:
                            return answer
    return None
