"""`streamphi label`."""

from typing import Annotated, Literal

import typer

from streamphi.cli.common import BrokerOption, ConfigOption, SetOption, WaitOption, load_settings


def label(
    stream: Annotated[str, typer.Argument(help="A stream's name.")],
    signature: Annotated[str, typer.Argument(help="From a session alert.")],
    verdict: Annotated[Literal["normal", "abnormal"], typer.Argument(help="What they are.")],
    config: ConfigOption = None,
    broker: BrokerOption = None,
    sets: SetOption = None,
    wait: WaitOption = 10,
) -> None:
    """Tell a running daemon that sessions of one kind are normal, or abnormal, for good."""
    from streamphi.cli.client import ask
    from streamphi.reports.wording import printable

    settings = load_settings(config, sets, broker=broker)
    ask(settings.mqtt, "label", {"stream": stream, "signature": signature, "as": verdict}, wait)
    typer.echo(f"Stored: in {printable(stream)}, {printable(signature)} is {verdict}.")
