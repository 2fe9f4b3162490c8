"""`streamphi watch`."""

from contextlib import suppress
from typing import Annotated

import typer

from streamphi.cli.common import BrokerOption, ConfigOption, SetOption, load_settings, run_loop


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
    from streamphi.cli.watcher import Watcher

    settings = load_settings(config, sets, broker=broker)
    with suppress(KeyboardInterrupt):
        run_loop(Watcher(settings.mqtt, stream, as_json=as_json, count=count).run())
