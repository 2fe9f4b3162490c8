"""The command line: one file a command. Each imports what is heavy only when it runs."""

import io
import os
import sys
from typing import Annotated

import typer

from streamphi.cli import (
    alerts,
    check,
    demo,
    flink,
    inspect,
    keys,
    label,
    mute,
    replay,
    run,
    suggest,
    watch,
)

# A plain traceback, since typer's own can print local variables, and so a password.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _command in (
    run.run,
    suggest.suggest,
    demo.demo,
    replay.replay,
    watch.watch,
    keys.keys,
    alerts.alerts,
    alerts.acknowledge,
    mute.mute,
    mute.unmute,
    mute.mutes,
    label.label,
    label.unlabel,
    label.labels,
    check.check,
    inspect.inspect,
    flink.flink,
):
    app.command()(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"streamphi {version('streamphi')}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Forecast live MQTT event streams, with no training step and no tuning."""


def main() -> None:
    # Our matrices are small, and numpy's pool of threads would spin for a while after each one.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Windows gives a pipe or a file an encoding such as cp1252, which lacks most letters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    app(prog_name="streamphi")
