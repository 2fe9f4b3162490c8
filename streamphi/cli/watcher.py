"""Subscribes to a daemon's output, and prints one line for each message."""

import asyncio
import json
import time

import aiomqtt
import msgspec
from aiomqtt.exceptions import MqttConnectError
from rich.console import Console
from rich.text import Text

from streamphi.cli.client import new_client
from streamphi.cli.common import fail
from streamphi.cli.watch_lines import alert_text, map_text, prediction_text
from streamphi.core.map_report import MapReport
from streamphi.core.values import Alert, Prediction
from streamphi.reports.wording import printable
from streamphi.settings import Mqtt
from streamphi.wire.topics import Topics

_RETRY_SECONDS = 2.0


class Watcher:
    """Follows `stream`, a name or a filter, until it has printed `count` predictions."""

    def __init__(self, mqtt: Mqtt, stream: str, *, as_json: bool, count: int | None) -> None:
        self._mqtt, self._stream, self._as_json, self._left = mqtt, stream, as_json, count
        self._topics = Topics(mqtt.prefix)
        self._out, self._notes = Console(soft_wrap=True), Console(soft_wrap=True, stderr=True)
        self._last_note = ""

    async def run(self) -> None:
        """Reconnects after an outage. Exits 2 where trying again would not help."""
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
        async with new_client(self._mqtt, "watch") as client:
            codes = await client.subscribe([(wanted, 0) for wanted in filters])
            if codes[1] != 0:
                fail(f"the broker refused the subscription to {filters[1]}")
            self._note(f"Watching {filters[1]} on {self._mqtt.broker}")
            async for message in client.messages:
                self._print(message)
                if self._left == 0:
                    return

    def _print(self, message: aiomqtt.Message) -> None:
        below_prefix = message.topic.value.removeprefix(f"{self._topics.prefix}/")
        kind, _, name = below_prefix.partition("/")
        payload = message.payload
        if not payload:
            return  # A retained message was cleared.
        try:
            if kind == "status":
                self._note(f"The daemon {name} is {payload.decode()[:20]}")
            elif kind == "predictions":
                prediction = msgspec.json.decode(payload, type=Prediction)
                if self._as_json:
                    print(json.dumps(msgspec.json.decode(payload)), flush=True)
                else:
                    self._line(name, prediction_text(prediction), message.retain)
                self._left = self._left and self._left - 1
            elif kind == "alerts" and not self._as_json:
                self._line(name, alert_text(msgspec.json.decode(payload, type=Alert)))
            elif kind == "maps" and not self._as_json:
                report = msgspec.json.decode(payload, type=MapReport)
                self._line(name, map_text(report), message.retain)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            self._note(f"Passed over a message on {message.topic} that is not streamphi's")

    def _line(self, stream: str, text: Text, retained: bool = False) -> None:
        when = " earlier" if retained else time.strftime("%H:%M:%S")
        self._out.print(Text.assemble((when, "dim"), " ", (printable(stream), "cyan"), " ", text))

    def _note(self, note: str) -> None:
        if note != self._last_note:
            self._notes.print(Text(printable(note), "dim"))
        self._last_note = note
