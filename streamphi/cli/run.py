"""`streamphi run`."""

import logging
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from streamphi.cli.common import (
    AcceptLossOption,
    BrokerOption,
    ConfigOption,
    HttpOption,
    SetOption,
    StateDirOption,
    fail,
    load_settings,
    run_loop,
)

if TYPE_CHECKING:
    from streamphi.settings import Settings

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_RELOAD_SIGNALS = [number for number in signal.Signals if number.name == "SIGHUP"]  # Not Windows.


def run(
    config: ConfigOption = None,
    broker: BrokerOption = None,
    http: HttpOption = None,
    state_dir: StateDirOption = None,
    sets: SetOption = None,
    accept_loss: AcceptLossOption = False,
) -> None:
    """Run the daemon: events in over MQTT, predictions out. It needs no config.

    SIGHUP reloads the config.
    """
    # The store is safe against a kill at any moment, and a compiler can't be asked to stop.
    for number in _SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))
    hung_up: list[int] = []
    for number in _RELOAD_SIGNALS:
        signal.signal(number, lambda number, _: hung_up.append(number))
    flags = {"broker": broker, "http": http, "state_dir": state_dir}
    settings = load_settings(config, sets, **flags)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("streamphi").setLevel(logging.INFO)
    logging.getLogger("mqtt").setLevel(logging.CRITICAL)  # The session explains these better.
    # How long the loop and the store's thread may have to wait for each other: 5 ms by default.
    sys.setswitchinterval(0.001)

    from streamphi.settings import load

    run_loop(_serve(settings, partial(load, config, sets, **flags), hung_up, accept_loss))


async def _serve(
    settings: "Settings", read: Callable[[], "Settings"], hung_up: list[int], accept_loss: bool
) -> None:
    """`hung_up` has any request for a reload that came before there was a loop."""
    import asyncio

    from streamphi.daemon.app import StartError, started
    from streamphi.mqtt import ForeignSession

    loop, stop, reload = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

    def on_signal(*_: object) -> None:
        if stop.is_set():
            os._exit(0)
        loop.call_soon_threadsafe(stop.set)

    for number in _RELOAD_SIGNALS:
        loop.add_signal_handler(number, reload.set)
    if hung_up:
        reload.set()
    try:
        async with started(settings, accept_loss=accept_loss) as service:
            for number in _SIGNALS:
                signal.signal(number, on_signal)
            await service.run(stop, (reload, read))
            for number in _RELOAD_SIGNALS:
                loop.remove_signal_handler(number)
                signal.signal(number, signal.SIG_IGN)
    except* (StartError, ForeignSession) as errors:
        fail(errors.exceptions[0])
