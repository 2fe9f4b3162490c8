"""The running parts, joined up, and the order in which they start and stop."""

import asyncio
import gc
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor
from contextlib import suppress

from streamphi.core.warming import warm_up
from streamphi.daemon.alertmanager import Alertmanager
from streamphi.daemon.answers import Answers
from streamphi.daemon.claims import Claims
from streamphi.daemon.committer import Committer
from streamphi.daemon.config import Config
from streamphi.daemon.discovery import Discovery, assistants
from streamphi.daemon.expiry import expire
from streamphi.daemon.housekeeper import Housekeeper
from streamphi.daemon.kernels import compile_kernels
from streamphi.daemon.logs import log, log_unreadable
from streamphi.daemon.publisher import Publisher
from streamphi.daemon.pump import Pump
from streamphi.daemon.registry import Registry
from streamphi.daemon.reloading import Reloader
from streamphi.daemon.requests import Requests
from streamphi.daemon.scheduler import Scheduler
from streamphi.daemon.status import Status
from streamphi.daemon.timers import Timers
from streamphi.mqtt import Connection
from streamphi.settings import Settings
from streamphi.store import Store, StoreError, upgrading
from streamphi.store.alert_history import AlertHistory

# A stop fits into the ten seconds that a container gets. Whatever it leaves out is safe to leave.
_DRAIN_SECONDS, _GOODBYE_SECONDS, _SNAPSHOT_SECONDS = 3.0, 2.0, 3.0
# A start wakes the streams that were last in use, so that damage shows at once where there are few.
_FIRST_AWAKE, _FIRST_WAKING_SECONDS = 32, 1.0
_MOST_BEHIND = 1000  # More than a second can wake. The scheduler wakes the rest.
_CLEARED_PER_BEAT = 1000
_BEATS_BEFORE_HINT = 15  # Seconds, while whoever started it is still looking.
# A full collection visits every stream that is awake, and frees none of them: they hold no cycles.
_BEATS_PER_FULL_COLLECTION = 3600


class Service:
    """The daemon. Each of its parts knows only those that were made before it."""

    def __init__(
        self, settings: Settings, status: Status, store: Store, writer: Executor, accept_loss: bool
    ) -> None:
        self.status, self._store, self._writer = status, store, writer
        self._accept_loss = accept_loss
        self.config = config = Config(settings)
        config.decoder.recall(store.remembered())
        notes, timers = store.catalogue.notes(), Timers()
        former_prefix = notes.get("discovery_prefix")

        extras = [config.topics.all_requests, config.topics.claims("#")]
        extras += [
            f for each in assistants(config, former_prefix).values() for f in each.subscriptions
        ]
        self._connection = connection = Connection(
            settings,
            status,
            config.decoder.subscriptions,
            extras,
            notes,
            store.catalogue.receipts(),
        )
        self._publisher = publisher = Publisher(config, status, connection, store.journal)
        self.registry = registry = Registry(
            config, status, store, connection, publisher, timers, accept_loss=accept_loss
        )
        self._committer = committer = Committer(status, store, connection, registry, writer)
        self._housekeeper = Housekeeper(config, status, store, registry, committer)
        self._scheduler = Scheduler(status, connection, registry, timers, committer)
        self._claims = claims = Claims(config, status, connection)
        self._discovery = discovery = Discovery(config, status, connection, registry, former_prefix)
        taken = [f"{prefix}#" for prefix in discovery.prefixes]
        self._history = history = AlertHistory(store.another_catalogue())
        self.answers = answers = Answers(config, registry, committer, history)
        requests = Requests(config, connection, answers, claims, taken)
        self._pump = Pump(
            config, status, connection, registry, committer, (requests, claims, discovery)
        )
        self._reloader = Reloader(
            config, status, connection, registry, committer, discovery, extras
        )

    async def start(self) -> None:
        """Raises `StoreError` if the config would lose something, or no stream can be loaded."""
        await asyncio.get_running_loop().run_in_executor(self._writer, self._prepare)
        gc.freeze()  # Collections needn't visit numba again.
        gc.set_threshold(*gc.get_threshold()[:2], 1 << 30)
        registry, deadline = self.registry, time.monotonic() + _FIRST_WAKING_SECONDS
        latest = [listed.name for listed in registry.catalogue.latest(_FIRST_AWAKE)]
        for name in [*registry.catalogue.behind(_MOST_BEHIND), *latest]:
            if time.monotonic() > deadline or registry.crowded:
                break
            if (awake := registry.find(name)) and awake.busy:
                await awake.busy
        problems = [awake.problem or "" for awake in registry.unreadable.values()]
        if problems and len(problems) == registry.journal.count:
            raise StoreError(problems[0])
        for problem in problems:
            log_unreadable(problem)
        await registry.summarise()
        if registry.journal.count:
            log.info("Found %d stream(s) in %s", registry.journal.count, self._store.folder)
        self.status.started = True

    def _prepare(self) -> None:
        store, settings, accept_loss = self._store, self.config.settings, self._accept_loss
        compile_kernels(log.info)
        warm_up()
        upgrading.migrate(store, settings, accept_loss=accept_loss)
        store.journal.next.reconfigured += upgrading.reconfigured(
            store, settings, accept_loss=accept_loss
        )
        store.journal.next.notes["models"] = upgrading.models_note(settings)

    async def run(
        self,
        stop: asyncio.Event,
        reload: tuple[asyncio.Event, Callable[[], Settings]] | None = None,
    ) -> None:
        """Until `stop` is set. `reload` has an event that asks for one, and the config's reader."""
        async with asyncio.TaskGroup() as group:
            to_the_end = [group.create_task(part.run()) for part in (self._committer, self._pump)]
            others = [self._stay_connected(), self._scheduler.run(), self._housekeeper.run()]
            others += [self._heartbeat(), *([self._reloader.run(*reload)] if reload else [])]
            others += self._keeping_alerts()
            tasks = list(map(group.create_task, others))
            try:
                await stop.wait()
                log.info("Stopping")
                for task in tasks:
                    task.cancel()
                await self._wind_down()
            finally:
                self._connection.abort()
            for task in to_the_end:
                task.cancel()

    def _keeping_alerts(self) -> list[Coroutine[None, None, None]]:
        return [
            Alertmanager(self.config, self.status, self._history).run(),
            expire(self.config, self._history, self._store.journal, self._committer),
        ]

    async def _stay_connected(self) -> None:
        if self._connection.needs_commit:
            await self._committer.now()
        await self._connection.run()

    async def _wind_down(self) -> None:
        self._connection.stop_reading()
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                await self._connection.drained()
                await self._committer.now()
                while busy := [each.busy for each in self.registry.awake.values() if each.busy]:
                    await asyncio.wait(busy)
        await self._tell_others()
        await self._connection.close(_GOODBYE_SECONDS)
        if not self.status.store_problems:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SNAPSHOT_SECONDS + 1):
                    await self._committer.now()
                    await self._housekeeper.finish(_SNAPSHOT_SECONDS)

    async def _heartbeat(self) -> None:
        """The work of each second. It visits no stream that has nothing to do."""
        for beat in range(1, 1 << 62):
            self._connection.beat()
            await self._tell_others()
            self._clear_removed()
            if beat == _BEATS_BEFORE_HINT and self.status.subscribed:
                self._hint_if_idle()
            if self.registry.journal.has_news or self._connection.has_news:
                self._committer.soon()
            gc.collect(1 if beat % _BEATS_PER_FULL_COLLECTION else 2)
            due = time.perf_counter() + 1
            await asyncio.sleep(1)
            self.status.loop_lag_seconds.observe((max(0.0, time.perf_counter() - due),))

    def _hint_if_idle(self) -> None:
        if not self.registry.journal.count:
            log.info("No event yet. For a config that reads your devices, run: streamphi suggest")

    async def _tell_others(self) -> None:
        await self.registry.summarise()
        publisher = self._publisher
        publisher.catch_up()
        self._discovery.beat(publisher.begun, publisher.summaries)
        self._claims.beat(publisher.fed)
        publisher.begun, publisher.summaries, publisher.fed = set(), {}, set()

    def _clear_removed(self) -> None:
        """Take the retained messages of removed streams off the broker."""
        registry = self.registry
        if self.status.subscribed and self._connection.has_room:
            for name, *_ in registry.catalogue.removals(_CLEARED_PER_BEAT, gone=True):
                if name not in registry.awake and not registry.catalogue.tail(name):
                    self._publisher.removed(name)
                    self._discovery.removed(name)
                registry.journal.next.removals_done.append(name)
