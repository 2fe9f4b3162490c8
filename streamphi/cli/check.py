"""`streamphi check`: validate a config, and show what messages become. It learns nothing."""

from pathlib import Path
from typing import Annotated

import typer

from streamphi.cli.common import BrokerOption, ConfigOption, SetOption, fail, load_settings


def check(
    messages: Annotated[
        Path | None,
        typer.Argument(help="Messages recorded by mosquitto_sub -F %j or -v. - is stdin."),
    ] = None,
    config: ConfigOption = None,
    live: Annotated[
        bool, typer.Option("--live", help="Listen. --broker and --seconds imply it.")
    ] = False,
    broker: BrokerOption = None,
    seconds: Annotated[float | None, typer.Option(min=0, help="Listen for this long.")] = None,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after so many messages.")] = None,
    sets: SetOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="A line of JSON a message.")] = False,
) -> None:
    """Validate a config, and show what recorded or live messages become."""
    from itertools import islice

    from streamphi.cli.check_printer import CheckPrinter
    from streamphi.cli.dead_targets import dead_targets
    from streamphi.files import recordings
    from streamphi.files.source import FileError, opened

    if messages and messages.suffix.lower() == ".toml":
        config, messages = messages, None
    live = live or seconds is not None or (broker is not None and not messages)
    if live and messages:
        fail("check either a file of messages or --live, not both")
    settings = load_settings(config, sets, broker=broker)
    for cause in dead_targets(settings):
        fail(cause)
    printer = CheckPrinter(settings, as_json)
    if messages:
        try:
            with opened(messages, recording=True) as source:
                printer.describe(config)
                for each in islice(recordings.messages(source), count):
                    printer.show(each.topic, each.payload, each.retained, each.arrival)
        except FileError as error:
            fail(f"{messages} {error}")
        if not printer.messages:
            fail("; ".join([f"{messages} has no messages", *source.skip_lines(routine=False)]))
        printer.sum_up(source.skip_lines(routine=False))
        return
    printer.describe(config)
    if live:
        from streamphi.cli.client import listen

        def show(topic: str, payload: bytes, retained: bool, arrival: float) -> bool:
            printer.show(topic, payload, retained, arrival)
            return printer.messages != count

        if not settings.inputs:
            printer.say("To read your own devices' topics, get a config from: streamphi suggest")
        lost = listen(
            settings.mqtt,
            printer.decoder.subscriptions,
            seconds,
            started=lambda: printer.say("Listening. Ctrl-C stops.", "dim"),
            heard=show,
        )
        printer.sum_up()
        if lost:
            fail(lost)
