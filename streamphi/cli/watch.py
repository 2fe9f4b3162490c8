"""`streamphi watch`: one line for each message that a daemon publishes."""

import json
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from streamphi.cli.common import (
    BrokerOption,
    ConfigOption,
    SetOption,
    fail,
    load_settings,
    run_loop,
)

if TYPE_CHECKING:
    from streamphi.reports.layout import Content
    from streamphi.settings import Mqtt

_RETRY_SECONDS = 2.0


def watch(
    stream: Annotated[
        str, typer.Argument(help="A stream's name, or a filter such as plant/#.")
    ] = "#",
    config: ConfigOption = None,
    broker: BrokerOption = None,
    sets: SetOption = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the predictions alone, as JSON Lines.")
    ] = False,
    count: Annotated[
        int | None, typer.Option("--count", "-n", min=1, help="Stop after this many predictions.")
    ] = None,
) -> None:
    """Follow the predictions, switches and alerts that a running daemon publishes."""
    settings = load_settings(config, sets, broker=broker)
    with suppress(KeyboardInterrupt):
        run_loop(_Watcher(settings.mqtt, stream, as_json=as_json, count=count).run())


class _Watcher:
    """Follows `stream`, a name or a filter, until it has printed `count` predictions."""

    def __init__(self, mqtt: "Mqtt", stream: str, *, as_json: bool, count: int | None) -> None:
        from rich.console import Console

        from streamphi.wire.topics import Topics

        self._mqtt, self._stream, self._as_json, self._left = mqtt, stream, as_json, count
        self._topics = Topics(mqtt.prefix)
        self._out, self._notes = Console(soft_wrap=True), Console(soft_wrap=True, stderr=True)
        self._last_note = ""

    async def run(self) -> None:
        """Reconnects after an outage. Exits 2 where trying again would not help."""
        import asyncio

        import aiomqtt
        from aiomqtt.exceptions import MqttConnectError

        topics, broker = self._topics, self._mqtt.broker
        filters = [name(self._stream) for name in (topics.predictions, topics.maps, topics.alerts)]
        try:
            aiomqtt.Wildcard(filters[0])
        except ValueError:
            fail("the stream should be a name, or a filter such as plant/#")
        while self._left != 0:
            try:
                await self._follow([topics.status("#"), *filters])
            except MqttConnectError as error:
                if not self._last_note:  # This was the first attempt.
                    fail(f"{broker} refused the connection ({error.rc})")
                self._note(f"{broker} refused the connection ({error.rc}); retrying")
            except aiomqtt.MqttError as error:
                self._note(f"No connection to {broker} ({error}); retrying")
            if self._left != 0:
                await asyncio.sleep(_RETRY_SECONDS)

    async def _follow(self, filters: list[str]) -> None:
        from streamphi.cli.client import new_client

        async with new_client(self._mqtt, "watch") as client:
            codes = await client.subscribe([(wanted, 0) for wanted in filters])
            if codes[1] != 0:
                fail(f"the broker refused the subscription to {filters[1]}")
            self._note(f"Watching {filters[1]} on {self._mqtt.broker}")
            async for message in client.messages:
                self._print(message.topic.value, message.payload, message.retain)
                if self._left == 0:
                    return

    def _print(self, topic: str, payload: bytes, retained: bool) -> None:
        from msgspec.json import decode

        from streamphi.core.map_report import MapReport
        from streamphi.core.values import Alert, Prediction
        from streamphi.reports import alerts, forecasts, maps

        kind, _, stream = topic.removeprefix(f"{self._topics.prefix}/").partition("/")
        if not payload:
            return  # A retained message was cleared.
        try:
            if kind == "status":
                self._note(f"The daemon {stream} is {payload.decode()[:20]}")
            elif kind == "predictions":
                prediction = decode(payload, type=Prediction)
                if self._as_json:
                    print(json.dumps(decode(payload)), flush=True)
                else:
                    self._line(stream, forecasts.prediction_line(prediction), retained)
                self._left = self._left and self._left - 1
            elif kind == "alerts" and not self._as_json:
                self._line(stream, alerts.alert_line(decode(payload, type=Alert)), retained)
            elif kind == "maps" and not self._as_json:
                title = maps.map_title(decode(payload, type=MapReport))
                self._line(stream, ["map ", title], retained)
        except (ValueError, RecursionError):
            self._note(f"Passed over a message on {topic} that is not streamphi's")

    def _line(self, stream: str, told: "Content", retained: bool) -> None:
        from streamphi.reports.layout import name, small
        from streamphi.views.terminal import line

        when = " earlier" if retained else time.strftime("%H:%M:%S")
        self._out.print(line(small(when), " ", name(stream, tone="key"), " ", told))

    def _note(self, note: str) -> None:
        from streamphi.reports.layout import name
        from streamphi.views.terminal import line

        if note != self._last_note:
            self._notes.print(line(name(note, tone="muted")))
        self._last_note = note
