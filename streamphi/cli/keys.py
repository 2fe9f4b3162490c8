"""`streamphi keys`."""

import sys
from typing import Annotated

import typer

from streamphi.cli.common import (
    BrokerOption,
    ConfigOption,
    JsonOption,
    SetOption,
    StreamArgument,
    WaitOption,
    load_settings,
)

_PIPE_WIDTH = 100_000  # So that each key is one line for grep.


def keys(
    stream: StreamArgument,
    by: Annotated[
        str, typer.Option(metavar="NAME", help="A target's name, surprise or overdue.")
    ] = "surprise",
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, max=10_000, help="List at most this many.")
    ] = 20,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    broker: BrokerOption = None,
    sets: SetOption = None,
    wait: WaitOption = 10,
) -> None:
    """List a stream's open keys in a running daemon, the worst first."""
    import json

    import msgspec
    from rich.console import Console

    from streamphi.cli.client import ask
    from streamphi.core.ranked import RankedKeys
    from streamphi.reports.keys import keys_table
    from streamphi.views.terminal import lines

    settings = load_settings(config, sets, broker=broker)
    ranked = ask(settings.mqtt, "keys", {"stream": stream, "by": by, "limit": limit}, wait)
    if as_json:
        print(json.dumps(ranked))
    else:
        console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
        console.print(lines(keys_table(msgspec.convert(ranked, RankedKeys))))
