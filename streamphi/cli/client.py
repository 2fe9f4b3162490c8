"""How a command visits the broker, to ask or to listen: with no will and no stored session."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiomqtt
import msgspec
from aiomqtt.exceptions import MqttConnectError

from streamphi.cli.common import fail, run_loop
from streamphi.mqtt import client_options
from streamphi.settings import Mqtt
from streamphi.wire.topics import Topics

_RETRY_SECONDS = 2.0
_QUEUED_MESSAGES = 10_000  # Past this, a slow terminal misses messages.


def _new_client(mqtt: Mqtt, job: str) -> aiomqtt.Client:
    """An unconnected client, named `job` in the broker's log. Exits 2 if a file can't be used."""
    try:
        options = client_options(mqtt)
    except (OSError, UnicodeError):
        fail("cannot use password_file, ca_file, cert_file or key_file")
    if mqtt.protocol == "5":
        options["protocol"] = aiomqtt.ProtocolVersion.V5
    logging.getLogger("mqtt").setLevel(logging.CRITICAL)  # The commands explain failures better.
    # With the daemon's own id, the broker would throw the daemon out.
    return aiomqtt.Client(
        identifier=f"streamphi-{job}-{secrets.token_hex(3)}",
        max_queued_incoming_messages=_QUEUED_MESSAGES,
        **options,
    )


class _Answer(msgspec.Struct):
    id: Any
    status: str
    data: Any = None
    error: str = ""
    more: str | None = None


def ask(mqtt: Mqtt, verb: str, fields: dict[str, object], seconds: float) -> Any:
    """Sends the daemon a request, and gives its answer's `data`. Exits 2 with any error's cause."""
    return ask_for_page(mqtt, verb, fields, seconds)[0]


def ask_for_page(
    mqtt: Mqtt, verb: str, fields: dict[str, object], seconds: float
) -> tuple[Any, str | None]:
    """As `ask`, and also gives the answer's `more`."""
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
    return answer.data, answer.more


async def _exchange(
    mqtt: Mqtt, topics: Topics, verb: str, payload: bytes, wanted: str, seconds: float
) -> _Answer | None:
    async with _new_client(mqtt, "ask") as client:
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


Heard = Callable[[str, bytes, bool, float], bool]
"""Takes a topic, a payload, the retain flag and the arrival time. Says whether to go on."""


def listen(
    mqtt: Mqtt,
    filters: list[str],
    seconds: float | None,
    started: Callable[[], None],
    heard: Heard,
    each_second: Callable[[], None] = lambda: None,
    retrying: Callable[[str], None] | None = None,
    advice: str = "",
) -> str | None:
    """Passes messages to `heard` until it returns False, the time is up, or Ctrl-C is pressed.

    Exits 2 if it can't start to listen, and returns a line if it loses the connection. With
    `retrying`, that is told of a broker that is away, and listening goes on when it is back.
    `advice` follows the line that tells of a refused subscription.
    """
    listening = failed = False

    async def tick() -> None:
        while True:
            await asyncio.sleep(1)
            each_second()

    async def receive(client: aiomqtt.Client) -> None:
        async for message in client.messages:
            if not heard(message.topic.value, bytes(message.payload), message.retain, time.time()):
                return

    async def session() -> None:
        nonlocal listening
        async with _new_client(mqtt, "listen") as client:
            codes = await client.subscribe([(wanted, 0) for wanted in filters])
            # Whoever goes on retrying needs only the first filter.
            for wanted, code in zip(filters[:1] if retrying else filters, codes, strict=False):
                if code != 0:
                    fail(f"{mqtt.broker} refused the subscription to {wanted}{advice}")
            listening = True
            started()
            ticking = asyncio.create_task(tick())
            with suppress(TimeoutError):
                await asyncio.wait_for(receive(client), seconds)
            ticking.cancel()

    with suppress(KeyboardInterrupt):
        while True:
            try:
                return run_loop(session())
            except aiomqtt.MqttError as error:
                problem = f"no connection to {mqtt.broker} ({error})"
                if refused := isinstance(error, MqttConnectError):
                    problem = f"{mqtt.broker} refused the connection ({error})"
            if not (listening or failed) and (refused or not retrying):
                fail(problem)
            if not retrying:
                return f"lost the connection to {mqtt.broker}"
            failed = True
            retrying(problem)
            time.sleep(_RETRY_SECONDS)
    return None
