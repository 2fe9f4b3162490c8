"""`streamphi mute`, `unmute` and `mutes`."""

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


def mute(
    stream: StreamArgument,
    until: Annotated[
        str, typer.Option(metavar="TIME", help="As in '2027-12-27 08:00', or a length such as 2h.")
    ],
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="By default, now.")
    ] = None,
    kind: KindOption = None,
    key: KeyOption = None,
    note: NoteOption = None,
    config: ConfigOption = None,
    broker: BrokerOption = None,
    sets: SetOption = None,
    wait: WaitOption = 10,
) -> None:
    """Have a running daemon hold back a stream's alerts, now or for a planned period."""
    from streamphi.cli.client import ask

    mqtt = load_settings(config, sets, broker=broker).mqtt
    fields = {"from": start, "until": until, "kind": kind, "key": key, "note": note}
    _print([ask(mqtt, "mute", {"stream": stream, **fields}, wait)])


def unmute(
    stream: StreamArgument,
    mute_id: Annotated[str, typer.Argument(help="As `streamphi mutes` lists it.")],
    config: ConfigOption = None,
    broker: BrokerOption = None,
    sets: SetOption = None,
    wait: WaitOption = 10,
) -> None:
    """End a mute, or call off a planned one."""
    from streamphi.cli.client import ask
    from streamphi.reports.wording import printable

    mqtt = load_settings(config, sets, broker=broker).mqtt
    ask(mqtt, "unmute", {"stream": stream, "mute_id": mute_id}, wait)
    typer.echo(f"Stored: in {printable(stream)}, mute {printable(mute_id)} has ended.")


def mutes(
    stream: StreamArgument,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    broker: BrokerOption = None,
    sets: SetOption = None,
    wait: WaitOption = 10,
) -> None:
    """List a stream's mutes that are in force or planned."""
    import json

    from streamphi.cli.client import ask

    listed = ask(load_settings(config, sets, broker=broker).mqtt, "mutes", {"stream": stream}, wait)
    if as_json:
        print(json.dumps(listed))
    elif listed:
        _print(listed)
    else:
        typer.echo("Nothing is muted.")


def _print(listed: object) -> None:
    import msgspec
    from rich.console import Console

    from streamphi.reports.layout import name
    from streamphi.reports.orders import mute_sentence
    from streamphi.stream.mutes import Mute
    from streamphi.views.terminal import line

    for each in msgspec.convert(listed, list[Mute]):
        Console(soft_wrap=True).print(line("Mute ", name(each.mute_id), ": ", mute_sentence(each)))
