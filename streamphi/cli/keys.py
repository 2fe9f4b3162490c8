"""`streamphi keys`."""

from typing import Annotated

import typer

from streamphi.cli.common import BrokerOption, ConfigOption, SetOption, WaitOption, load_settings


def keys(
    stream: Annotated[str, typer.Argument(help="A stream's name.")],
    by: Annotated[
        str, typer.Option(metavar="NAME", help="A target's name, surprise or overdue.")
    ] = "surprise",
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, max=10_000, help="List at most this many.")
    ] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print all of it, as JSON.")] = False,
    config: ConfigOption = None,
    broker: BrokerOption = None,
    sets: SetOption = None,
    wait: WaitOption = 10,
) -> None:
    """List a stream's open keys in a running daemon, the worst first."""
    import json

    from streamphi.cli.client import ask
    from streamphi.cli.keys_table import print_keys

    settings = load_settings(config, sets, broker=broker)
    ranked = ask(settings.mqtt, "keys", {"stream": stream, "by": by, "limit": limit}, wait)
    if as_json:
        print(json.dumps(ranked))
    else:
        print_keys(ranked)
