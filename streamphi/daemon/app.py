"""Opens all that the daemon needs, and says in one line why when it can't."""

import os
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager

from streamphi.daemon import logs, web
from streamphi.daemon.logs import log
from streamphi.daemon.service import Service
from streamphi.daemon.status import Status
from streamphi.mqtt import client_options
from streamphi.settings import Settings
from streamphi.store import Store, StoreError


class StartError(Exception):
    """One line that says why the daemon can't start."""


@asynccontextmanager
async def started(settings: Settings, *, accept_loss: bool = False) -> AsyncIterator[Service]:
    """A service that is ready to `run`."""
    try:
        client_options(settings.mqtt)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or "not UTF-8"
        raise StartError(
            f"mqtt: cannot use password_file, ca_file, cert_file or key_file ({cause}); "
            "certificates should be PEM, and the key unencrypted"
        ) from None
    status = Status()
    async with AsyncExitStack() as stack:
        stack.enter_context(logs.limited(settings.limits.log_lines, status))
        try:
            store = stack.enter_context(Store(settings.state_dir, limits=settings.limits))
            writer = stack.enter_context(ThreadPoolExecutor(1, "streamphi-store"))
            service = Service(settings, status, store, writer, accept_loss)
            await _listen(stack, service)
            log.info("Starting, with state in %s", store.folder)
            await service.start()
        except StoreError as error:
            raise StartError(str(error)) from None
        yield service


async def _listen(stack: AsyncExitStack, service: Service) -> None:
    try:
        await stack.enter_async_context(
            web.serving(service.config, service.status, service.registry, service.answers)
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        address = service.config.settings.http.address
        raise StartError(
            f"cannot serve on {address} ({cause}): choose another with --http"
        ) from None
