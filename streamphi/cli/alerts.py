"""`streamphi alerts` and `acknowledge`."""

import sys
from typing import Annotated

import typer

from streamphi.cli.common import (
    BrokerOption,
    ConfigOption,
    JsonOption,
    KeyOption,
    KindOption,
    NoteOption,
    SetOption,
    StreamArgument,
    WaitOption,
    load_settings,
)

_PIPE_WIDTH = 100_000  # So that each alert is one line for grep.


def alerts(
    stream: StreamArgument,
    kind: KindOption = None,
    key: KeyOption = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="A time, or a duration such as 7d.")
    ] = None,
    before: Annotated[
        str | None, typer.Option(metavar="TIME", help="The same, or where the last page ended.")
    ] = None,
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, max=10_000, help="List at most this many.")
    ] = 20,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    broker: BrokerOption = None,
    sets: SetOption = None,
    wait: WaitOption = 10,
) -> None:
    """List a stream's alerts in a running daemon, the last first."""
    import json

    import msgspec
    from rich.console import Console

    from streamphi.cli.client import ask_for_page
    from streamphi.reports.history_card import history_table
    from streamphi.stream.entries import Page
    from streamphi.views.terminal import lines

    mqtt = load_settings(config, sets, broker=broker).mqtt
    search = {"kind": kind, "key": key, "since": since, "before": before, "limit": limit}
    found, more = ask_for_page(mqtt, "alerts", {"stream": stream, **search}, wait)
    page = {"alerts": found, "more": more}
    if as_json:
        print(json.dumps(page))
    else:
        console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
        console.print(lines(history_table(msgspec.convert(page, Page))))


def acknowledge(
    stream: StreamArgument,
    alert_id: Annotated[str, typer.Argument(help="As `streamphi alerts` lists it.")],
    note: NoteOption = None,
    config: ConfigOption = None,
    broker: BrokerOption = None,
    sets: SetOption = None,
    wait: WaitOption = 10,
) -> None:
    """Tell a running daemon that someone has seen an alert."""
    from streamphi.cli.client import ask
    from streamphi.reports.wording import printable

    mqtt = load_settings(config, sets, broker=broker).mqtt
    ask(mqtt, "acknowledge", {"stream": stream, "alert_id": alert_id, "note": note}, wait)
    typer.echo(f"Stored: in {printable(stream)}, {printable(alert_id)} is acknowledged.")
