"""`streamphi label`, `unlabel` and `labels`."""

from typing import Annotated, Literal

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


def label(
    stream: StreamArgument,
    signature: Annotated[str, typer.Argument(help="From a session alert.")],
    verdict: Annotated[Literal["normal", "abnormal"], typer.Argument(help="What they are.")],
    config: ConfigOption = None,
    broker: BrokerOption = None,
    sets: SetOption = None,
    wait: WaitOption = 10,
) -> None:
    """Tell a running daemon that sessions of one kind are normal, or abnormal."""
    from streamphi.cli.client import ask
    from streamphi.reports.wording import printable

    settings = load_settings(config, sets, broker=broker)
    ask(settings.mqtt, "label", {"stream": stream, "signature": signature, "as": verdict}, wait)
    typer.echo(f"Stored: in {printable(stream)}, {printable(signature)} is {verdict}.")


def unlabel(
    stream: StreamArgument,
    signature: Annotated[str, typer.Argument(help="As `streamphi labels` lists it.")],
    config: ConfigOption = None,
    broker: BrokerOption = None,
    sets: SetOption = None,
    wait: WaitOption = 10,
) -> None:
    """Take a label back."""
    from streamphi.cli.client import ask
    from streamphi.reports.wording import printable

    settings = load_settings(config, sets, broker=broker)
    ask(settings.mqtt, "unlabel", {"stream": stream, "signature": signature}, wait)
    typer.echo(f"Stored: in {printable(stream)}, {printable(signature)} has no label.")


def labels(
    stream: StreamArgument,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    broker: BrokerOption = None,
    sets: SetOption = None,
    wait: WaitOption = 10,
) -> None:
    """List a stream's labels."""
    import json

    from streamphi.cli.client import ask
    from streamphi.reports.wording import printable

    settings = load_settings(config, sets, broker=broker)
    listed = ask(settings.mqtt, "labels", {"stream": stream}, wait)
    told = [printable(f"{each['signature']} is {each['as']}") for each in listed]
    typer.echo(json.dumps(listed) if as_json else "\n".join(told) or "Nothing is labelled.")
