"""Options, errors and the event loop that the commands share."""

from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, TypeVar

import typer

if TYPE_CHECKING:
    from streamphi.settings import Settings

T = TypeVar("T")

ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", "-c", envvar="STREAMPHI_CONFIG", metavar="FILE", help="A TOML file."),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="A model setting (max_depth=8) or any other (mqtt.client_id=a). Repeatable.",
    ),
]
BrokerOption = Annotated[
    str | None,
    typer.Option("--broker", metavar="URL", help="By default mqtt://127.0.0.1:1883."),
]
HttpOption = Annotated[
    str | None,
    typer.Option("--http", metavar="ADDR", help="For the page and metrics: 127.0.0.1:16180."),
]
StateDirOption = Annotated[
    Path | None,
    typer.Option("--state-dir", metavar="DIR", help="Where what was learnt is kept."),
]
WaitOption = Annotated[
    float, typer.Option("--wait", min=0.1, metavar="SECONDS", help="For the daemon's answer.")
]
StreamArgument = Annotated[str, typer.Argument(help="A stream's name.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print all of it, as JSON.")]
KindOption = Annotated[str | None, typer.Option(help="Only this kind of alert, such as silence.")]
KeyOption = Annotated[str | None, typer.Option(help="Only this key's alerts.")]
NoteOption = Annotated[str | None, typer.Option(help="For whoever looks next.")]
AcceptLossOption = Annotated[
    bool,
    typer.Option(
        "--accept-loss", help="Go on even if new settings or damage lose some of what was learnt."
    ),
]


def run_loop(work: Coroutine[Any, Any, T]) -> T:
    """Run on the selector event loop, which aiomqtt needs and Windows doesn't default to."""
    import asyncio

    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        return runner.run(work)


def fail(cause: object) -> NoReturn:
    """Exit with status 2 and one line that names the cause."""
    line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(cause))
    typer.echo(f"streamphi: {line}", err=True)
    raise typer.Exit(2)


def load_settings(
    config: Path | None, sets: list[str] | None = None, **flags: str | Path | None
) -> "Settings":
    """The settings, or exit 2. `flags` are `broker`, `http` and `state_dir`."""
    from streamphi.settings import SettingsError, load

    try:
        return load(config, sets, **flags)
    except SettingsError as error:
        fail(error)
