"""`streamphi watch`: one line for each message that a daemon publishes."""

import json
import time
from typing import TYPE_CHECKING, Annotated

import typer

from streamphi.cli.common import BrokerOption, ConfigOption, SetOption, fail, load_settings

if TYPE_CHECKING:
    from streamphi.reports.layout import Content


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
    from aiomqtt import Wildcard

    from streamphi.cli.client import listen
    from streamphi.wire.topics import Topics

    mqtt = load_settings(config, sets, broker=broker).mqtt
    topics, printer = Topics(mqtt.prefix), _Printer(mqtt.prefix, as_json, count)
    filters = [topic(stream) for topic in (topics.predictions, topics.maps, topics.alerts)]
    try:
        Wildcard(filters[0])
    except ValueError:
        fail("the stream should be a name, or a filter such as plant/#")
    listen(
        mqtt,
        [*filters, topics.status("#")],
        seconds=None,
        started=lambda: printer.note(f"Watching {filters[0]} on {mqtt.broker}"),
        heard=printer.heard,
        retrying=lambda problem: printer.note(f"Retrying: {problem}"),
    )


class _Printer:
    """Prints the daemon's messages, until it has printed `count` predictions."""

    def __init__(self, prefix: str, as_json: bool, count: int | None) -> None:
        from rich.console import Console

        self._prefix = f"{prefix}/"
        self._as_json = as_json
        self._left = count
        self._out = Console(soft_wrap=True)
        self._notes = Console(soft_wrap=True, stderr=True)
        self._last_note = ""

    def heard(self, topic: str, payload: bytes, retained: bool, arrival: float) -> bool:
        from streamphi.reports.layout import name, small
        from streamphi.views.terminal import line

        kind, _, stream = topic.removeprefix(self._prefix).partition("/")
        try:
            # An empty payload only clears a retained message.
            told = self._take(kind, stream, payload) if payload else None
        except (ValueError, RecursionError):
            self.note(f"Passed over a message on {topic} that is not streamphi's")
            return True
        if told and not self._as_json:
            when = " earlier" if retained else time.strftime("%H:%M:%S", time.localtime(arrival))
            self._out.print(line(small(when), " ", name(stream, tone="key"), " ", told))
        return self._left != 0

    def note(self, note: str) -> None:
        """Prints to the standard error, but not the same note twice in a row."""
        from streamphi.reports.layout import name
        from streamphi.views.terminal import line

        if note != self._last_note:
            self._notes.print(line(name(note, tone="muted")))
        self._last_note = note

    def _take(self, kind: str, stream: str, payload: bytes) -> "Content":
        """Counts a message, and gives its words."""
        from msgspec.json import decode

        from streamphi.core.map_report import MapReport
        from streamphi.core.values import Alert, Prediction
        from streamphi.reports import alerts, forecasts, maps
        from streamphi.reports.readings_card import readings_line

        if kind == "status":
            self.note(f"The daemon {stream} is {payload.decode()[:20]}")
            return None
        if kind == "alerts":
            alert = decode(payload, type=Alert)
            return not alerts.goes_with_new_normal(alert) and alerts.alert_line(alert)
        if kind == "maps":
            return ["map ", maps.map_title(decode(payload, type=MapReport))]
        prediction = decode(payload, type=Prediction)
        self._left = self._left and self._left - 1
        if self._as_json:
            print(json.dumps(decode(payload)), flush=True)
            return None
        return [forecasts.prediction_line(prediction), readings_line(prediction)]
