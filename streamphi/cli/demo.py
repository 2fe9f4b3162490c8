"""`streamphi demo`."""

import os
import signal
from importlib.util import find_spec
from typing import Annotated

import typer

from streamphi.cli.common import fail, run_loop


def demo(
    seconds: Annotated[
        float | None,
        typer.Option(min=0, metavar="N", help="Stop after this long. By default, at Ctrl-C."),
    ] = None,
    http: Annotated[
        str | None,
        typer.Option(metavar="ADDR", help="For the page. By default, a free port on loopback."),
    ] = None,
    rate: Annotated[int, typer.Option(min=1, max=10_000, help="Events a second.")] = 30,
    seed: Annotated[int, typer.Option(help="Another seed gives other events.")] = 1,
    browser: Annotated[bool, typer.Option(help="Open the page, where there is a screen.")] = True,
) -> None:
    """Watch the daemon learn a simulated packaging line. It keeps nothing, and needs no broker."""
    if find_spec("amqtt") is None:
        fail('the demo needs its embedded broker: in the checkout, run pip install ".[demo]"')
    # Until the show begins there is nothing to tidy up, and a compiler can't be asked to stop.
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))

    from streamphi.daemon.app import StartError
    from streamphi.demo.show import Plan, perform
    from streamphi.settings import SettingsError

    try:
        run_loop(perform(Plan(seconds, http, rate, seed, browser)))
    except (SettingsError, StartError) as error:
        fail(error)
