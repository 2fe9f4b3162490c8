"""The daemon's parts on a real store, with a list of messages in place of a broker."""

import asyncio
import json
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from types import SimpleNamespace

from streamphi.daemon.answers import Answers
from streamphi.daemon.claims import Claims
from streamphi.daemon.committer import Committer
from streamphi.daemon.config import Config
from streamphi.daemon.housekeeper import Housekeeper
from streamphi.daemon.publisher import Publisher
from streamphi.daemon.pump import Pump
from streamphi.daemon.registry import Registry
from streamphi.daemon.requests import Requests
from streamphi.daemon.status import Status
from streamphi.daemon.timers import Timers
from streamphi.mqtt import Message
from streamphi.settings import Settings
from streamphi.store import Store
from streamphi.store.alert_history import AlertHistory
from streamphi.stream.records import Heard


class FakeConnection:
    urgent = has_room = online = True

    def __init__(self):
        self.waiting, self.published = deque(), defaultdict(list)
        self.taken = self.acknowledged = self.held = 0

    async def wait(self):
        while not self.waiting:
            await asyncio.sleep(0.001)

    def take(self):
        self.taken += bool(self.waiting)
        return self.waiting.popleft() if self.waiting else None

    def send(self, topic, payload, **_):
        self.published[topic].append(json.loads(payload) if payload else None)
        return True

    deliver = send

    def hold(self, size):
        self.held += size

    def release(self, size):
        self.held -= size

    def flush(self):
        pass

    def checkpoint(self):
        return SimpleNamespace(notes={}, receipts=None, taken=self.taken)

    def acknowledge(self, checkpoint):
        self.acknowledged = checkpoint.taken


class Rig:
    def __init__(self, settings, store, writer):
        self.config, self.store, self.connection = Config(settings), store, FakeConnection()
        self.status = Status(started=True, subscribed=True)
        parts = self.config, self.status
        publisher = Publisher(*parts, self.connection, store.journal)
        self.registry = Registry(*parts, store, self.connection, publisher, Timers())
        self.committer = Committer(self.status, store, self.connection, self.registry, writer)
        self.housekeeper = Housekeeper(*parts, store, self.registry, self.committer)
        self.pump = Pump(*parts, self.connection, self.registry, self.committer)
        self.history = AlertHistory(store.another_catalogue())
        self.answers = Answers(self.config, self.registry, self.committer, self.history)

    async def ask(self, verb, time=5.0, **fields):
        """The answer to a request over MQTT, by default about the stream `a`."""
        claims = Claims(self.config, self.status, self.connection)
        requests = Requests(self.config, self.connection, self.answers, claims, [])
        answers = self.connection.published[f"streamphi/response/{verb}"]
        count, payload = len(answers), json.dumps({"stream": "a", **fields}).encode()
        topic = f"streamphi/request/{verb}"
        requests.handle(Message(topic, payload, False, time, Heard(time), b""))
        while len(answers) == count:
            await asyncio.sleep(0.001)
        return answers[-1]

    def receive(self, stream, payload, time=5.0):
        topic, payload = f"streamphi/events/{stream}", json.dumps(payload).encode()
        self.connection.waiting.append(Message(topic, payload, False, time, Heard(time, 1.0), b""))

    def read_together(self, messages, time=5.0):
        """Pairs of a stream and a payload, as one read from the socket gives them."""
        heard = Heard(time, 1.0)
        for stream, payload in messages:
            self.receive(stream, payload, time)
            self.connection.waiting[-1].heard = heard

    async def feed(self, stream, payload, time=5.0):
        self.receive(stream, payload, time)
        self.pump.turn(lambda: 0.0)
        await self.settle()

    async def settle(self):
        while busy := [awake.busy for awake in self.registry.awake.values() if awake.busy]:
            await asyncio.wait(busy)
        await self.registry.summarise()
        await self.committer.now()

    async def sleep_all(self):
        await self.settle()
        await self.housekeeper.put_to_sleep(list(self.registry.awake.values()))
        assert not self.registry.awake


@asynccontextmanager
async def rigged(folder, **tables):
    settings = Settings(state_dir=folder, **tables)
    with Store(folder, limits=settings.limits) as store, ThreadPoolExecutor(1) as writer:
        rig = Rig(settings, store, writer)
        committing = asyncio.create_task(rig.committer.run())
        yield rig
        committing.cancel()
