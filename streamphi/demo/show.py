"""Runs the demo's parts on one loop: the broker, the daemon, the line and the view."""

import asyncio
import logging
import math
import os
import signal
import sys
import tempfile
import threading
import time
import webbrowser
from collections.abc import Callable
from contextlib import AsyncExitStack
from itertools import islice
from typing import NamedTuple

import aiomqtt
import msgspec
from rich.console import Console
from rich.live import Live

from streamphi.core.map_report import MapReport
from streamphi.core.warming import warm_up
from streamphi.daemon.app import started
from streamphi.daemon.kernels import compile_kernels
from streamphi.daemon.service import Service
from streamphi.daemon.status import Status
from streamphi.demo import view
from streamphi.demo.broker import embedded_broker, free_port
from streamphi.demo.packaging_line import simulate
from streamphi.mqtt import client_options
from streamphi.reports import documents
from streamphi.reports.plots import switched
from streamphi.settings import Settings, load
from streamphi.stream.stream import Stream
from streamphi.views.drawing import tree
from streamphi.wire.topics import Topics

_STREAM = "simulated-line"
_SETS = (
    "mqtt.protocol=3.1.1",
    "http.open=true",  # The events are simulated, so naming a public address is choice enough.
    'targets=[{name = "jam_soon", symbols = ["jam"], within = 3}]',
)
_MESSAGES_A_SECOND = 50  # The embedded broker is slow, so faster lines send batches.
_FRAME_SECONDS = 0.2
_STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class Plan(NamedTuple):
    seconds: float | None
    http: str | None
    rate: int
    seed: int
    browser: bool


async def perform(plan: Plan) -> None:
    """Raises SettingsError or StartError for an address that can't be used."""
    console = Console(highlight=False, markup=False, emoji=False)
    logging.basicConfig(format="%(levelname)s %(message)s")
    logging.getLogger("mqtt").setLevel(logging.CRITICAL)
    # The user's own settings are for their real daemon, and must not reach this one.
    for name in [name for name in os.environ if name.startswith("STREAMPHI_")]:
        del os.environ[name]
    settings = load(sets=_SETS, http=plan.http or f"127.0.0.1:{free_port()}")
    with console.status("Starting") as status:
        compile_kernels(status.update)
        warm_up()
    with tempfile.TemporaryDirectory(prefix="streamphi-demo-") as scratch:
        await _perform(plan, settings.http.address, scratch, console)


async def _perform(plan: Plan, http: str, scratch: str, console: Console) -> None:
    loop = asyncio.get_running_loop()
    # In this order: the user has had enough, the view has said its last, the daemon may go.
    over, shown, stop = asyncio.Event(), asyncio.Event(), asyncio.Event()

    def on_signal(*_: object) -> None:
        if not over.is_set():
            loop.call_soon_threadsafe(over.set)

    for number in _STOP_SIGNALS:
        signal.signal(number, on_signal)
    async with AsyncExitStack() as stack:
        broker = f"mqtt://127.0.0.1:{await stack.enter_async_context(embedded_broker())}"
        settings = load(sets=_SETS, http=http, broker=broker, state_dir=scratch)
        service = await stack.enter_async_context(started(settings))
        daemon = asyncio.create_task(service.run(stop))
        parts = [
            asyncio.create_task(_run_line(plan, settings, service.status, shown)),
            asyncio.create_task(_show(plan, settings, service, console, over)),
        ]
        try:
            ended, _ = await asyncio.wait([daemon, *parts], return_when=asyncio.FIRST_COMPLETED)
        finally:
            over.set()
            shown.set()
            for part in parts:
                part.cancel()
            await asyncio.wait(parts)
            stop.set()
            await daemon
        for task in ended:
            task.result()


async def _until(condition: Callable[[], object]) -> None:
    while not condition():
        await asyncio.sleep(0.02)


async def _run_line(plan: Plan, settings: Settings, status: Status, shown: asyncio.Event) -> None:
    await _until(lambda: status.ready)
    topic, line = Topics(settings.mqtt.prefix).events(_STREAM), simulate(plan.seed)
    batch, due = math.ceil(plan.rate / _MESSAGES_A_SECOND), time.monotonic()
    async with aiomqtt.Client(identifier="line", **client_options(settings.mqtt)) as client:
        while not shown.is_set():  # Under Python 3.11, aiomqtt may swallow a cancellation.
            await client.publish(topic, msgspec.json.encode(list(islice(line, batch))), qos=1)
            due = max(due + batch / plan.rate, time.monotonic() - 1)
            await asyncio.sleep(due - time.monotonic())


async def _show(
    plan: Plan,
    settings: Settings,
    service: Service,
    console: Console,
    over: asyncio.Event,
) -> None:
    streams = service.registry.awake
    await _until(lambda: _STREAM in streams or over.is_set())
    if over.is_set():
        return
    awake, page = streams[_STREAM], _page_url(settings)
    console.print(f"The page is at {page} and the broker at {settings.mqtt.broker}", soft_wrap=True)
    if plan.browser and console.is_terminal and _has_screen():
        threading.Thread(target=webbrowser.open, args=[page], daemon=True).start()

    def look(stream: Stream) -> tuple[documents.Detail, MapReport]:
        return documents.detail(stream, time.time()), stream.learner.report()

    end = time.monotonic() + (math.inf if plan.seconds is None else plan.seconds)
    footer, told = f"Page: {page}   Broker: {settings.mqtt.broker}   Ctrl-C stops", 0
    with Live(console=console, auto_refresh=False, transient=True) as live:
        while True:
            detail, report = await awake.read(look)
            if console.is_interactive:
                live.update(view.screen(detail, report, footer, console.height), refresh=True)
            else:
                for switch in detail.switches:
                    if switch.seq > told:
                        console.print(switched(switch))
                told = detail.totals.events
            if over.is_set() or time.monotonic() >= end:
                break
            await asyncio.sleep(_FRAME_SECONDS)
    console.print(f"Simulated line: {view.score(detail)}")
    console.print(tree(report))


def _page_url(settings: Settings) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.http.host, settings.http.host)
    return f"http://{f'[{host}]' if ':' in host else host}:{settings.http.port}/"


def _has_screen() -> bool:
    """Without one, a text browser would take over the terminal."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
