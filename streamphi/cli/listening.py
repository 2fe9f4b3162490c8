"""Listening to a broker without a trace: no will, no stored session, and nothing published."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

import aiomqtt

from streamphi.cli.client import new_client
from streamphi.cli.common import fail, run_loop
from streamphi.settings import Mqtt

Heard = Callable[[str, bytes, bool, float], bool]
"""Takes a topic, a payload, the retain flag and the arrival time. Says whether to go on."""


def listen(
    mqtt: Mqtt,
    filters: list[str],
    seconds: float | None,
    started: Callable[[], None],
    heard: Heard,
    each_second: Callable[[], None] = lambda: None,
) -> str | None:
    """Until the time is up, `heard` returns False, Ctrl-C, or the connection is lost.

    Only the last returns anything: a line that says so. Exits 2 if it can't start to listen.
    """
    listening = False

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
        async with new_client(mqtt, "check") as client:
            codes = await client.subscribe([(wanted, 0) for wanted in filters])
            for wanted, code in zip(filters, codes, strict=True):
                if code != 0:
                    fail(f"{mqtt.broker} refused the subscription to {wanted}")
            listening = True
            started()
            ticking = asyncio.create_task(tick())
            with suppress(TimeoutError):
                await asyncio.wait_for(receive(client), seconds)
            ticking.cancel()

    try:
        with suppress(KeyboardInterrupt):
            run_loop(session())
    except aiomqtt.MqttError as error:
        if not listening:
            fail(f"no connection to {mqtt.broker}: {error}")
        return f"lost the connection to {mqtt.broker}"
    return None
