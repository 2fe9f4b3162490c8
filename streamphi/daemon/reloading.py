"""Applies a changed config to a running daemon, or keeps the old one and says why."""

import asyncio
from collections.abc import Callable

from streamphi.daemon.committer import Committer
from streamphi.daemon.config import Config
from streamphi.daemon.discovery import Discovery
from streamphi.daemon.logs import log
from streamphi.daemon.registry import Registry
from streamphi.daemon.status import Status
from streamphi.mqtt import Connection
from streamphi.settings import Settings, SettingsError
from streamphi.store import Store, StoreError, upgrading

_NEED_A_RESTART = ("state_dir", "mqtt", "http", "limits", "homeassistant")
_KINDS_OF_LINE = 1000  # Each reload logs as a kind of its own, which the rate limit lets pass.


class Reloader:
    """The task that reloads the config. `extras` are the filters that belong to no input."""

    def __init__(
        self,
        config: Config,
        status: Status,
        connection: Connection,
        registry: Registry,
        committer: Committer,
        discovery: Discovery,
        extras: list[str],
    ) -> None:
        self._config, self._status, self._connection = config, status, connection
        self._registry, self._committer, self._discovery = registry, committer, discovery
        self._extras = extras

    async def run(self, wanted: asyncio.Event, read: Callable[[], Settings]) -> None:
        while True:
            await wanted.wait()
            wanted.clear()
            try:
                await self._reload(await asyncio.to_thread(read))
            except (SettingsError, StoreError) as error:
                self._status.reloads["refused"] += 1
                log.error(
                    "Not reloaded, so the old config stays: %s", error, extra={"kind": str(error)}
                )

    async def _reload(self, read: Settings) -> None:
        old, registry = self._config.settings, self._registry
        kept = {name: getattr(old, name) for name in _NEED_A_RESTART}
        new = Settings.model_construct(**dict(read) | kept)
        await self._committer.now()
        changed = await asyncio.to_thread(_reconfigured, new)
        await self._connection.drained()  # What came under the old inputs is read by them.

        self._config.replace(new)
        self._connection.resubscribe(self._config.decoder.subscriptions, self._extras)
        for awake in list(registry.awake.values()):
            registry.configure(awake)
        registry.journal.next.reconfigured += changed
        registry.journal.next.notes["models"] = upgrading.models_note(new)
        self._discovery.reconfigured(old)
        await self._committer.now()

        self._status.reloads["applied"] += 1
        later = [name for name, value in kept.items() if getattr(read, name) != value]
        log.info(
            "Reloaded the config: %d input(s), and new settings for %d stream(s)%s",
            len(new.inputs),
            len(changed),
            f". Changes to {', '.join(later)} need a restart" if later else "",
            extra={"kind": self._status.reloads["applied"] % _KINDS_OF_LINE},
        )


def _reconfigured(settings: Settings) -> list[int]:
    with Store(settings.state_dir, write=False, limits=settings.limits) as view:
        return upgrading.reconfigured(view, settings, accept_loss=False)
