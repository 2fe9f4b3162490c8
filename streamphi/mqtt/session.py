"""Stays connected and subscribed, and says plainly why when it can't."""

import asyncio
import logging
import random
import ssl
import time
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from typing import Any

import aiomqtt
from aiomqtt.exceptions import MqttConnectError
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from streamphi.mqtt.inbox import Inbox
from streamphi.mqtt.link import Link, session_seconds
from streamphi.mqtt.offers import Offer, first_offer, next_offer
from streamphi.mqtt.outbox import Outbox
from streamphi.mqtt.overlap import Overlap
from streamphi.mqtt.ownership import Ownership
from streamphi.mqtt.packets import FIRST_REFUSAL, LARGEST_LENGTH, Publish
from streamphi.mqtt.status import ConnectionStatus
from streamphi.settings import Settings
from streamphi.wire.requests import CHANGING_VERBS, READING_VERBS
from streamphi.wire.sparkplug_topics import CERTIFICATES
from streamphi.wire.topics import Topics, disjoint, has_wildcard

log = logging.getLogger("streamphi")

_FIRST_WAIT_SECONDS = 0.1  # Between tries. It doubles, and is jittered to keep replicas apart.
_LONGEST_WAIT_SECONDS = 5.0  # So a broker that is back is soon found.
_RESUBSCRIBE_SECONDS = 10.0  # A refusal lasts until a person changes the broker's permissions.
_BRIEF_SECONDS = 10.0  # Two clients with one id throw each other out faster than this.
_GREETING_ROUND_TRIPS = 10  # It may wait behind other output, but subscribing matters more.
_NO_WILDCARDS = ReasonCode(PacketTypes.SUBACK, identifier=162)
_LOGIN_REFUSALS = {134, 135, 138, 140}  # Bad password, not authorised, banned, bad method.


class Session:
    """The daemon's persistent session on the broker, over one connection after another.

    `former` are the filters that the broker may still hold from an earlier run.
    """

    def __init__(
        self,
        settings: Settings,
        status: ConnectionStatus,
        inbox: Inbox,
        outbox: Outbox,
        ownership: Ownership,
        former: list[str],
    ) -> None:
        self.link: Link | None = None
        self.held_filters = former  # All that the broker may hold, for the next run to undo.
        self._settings, self._status, self._inbox, self._outbox = settings, status, inbox, outbox
        self._ownership = ownership
        self._inputs: list[str] = []
        self._filters: list[str] = []
        self._filters_changed = asyncio.Event()
        self._topics = Topics(settings.mqtt.prefix)
        self._status_topic = self._topics.status(settings.mqtt.client_id)
        self._last_accepted: Offer | None = None
        self._session_lost = self._greeting = self._asking_for_certificates = False
        self._told: set[str] = set()
        self._brief_connections = 0

    def want(self, inputs: list[str], extras: list[str]) -> None:
        self._inputs = [f for f in inputs if not f.startswith(CERTIFICATES)]
        # A filter that an input's covers would bring its messages twice.
        self._filters = inputs + [f for f in extras if all(disjoint([i, f]) != [i] for i in inputs)]
        self.held_filters = sorted({*self.held_filters, *self._filters})
        self._filters_changed.set()

    async def run(self) -> None:
        """Raises `ForeignSession`. Cancelling this leaves the connection open, for `close`."""
        wait = _FIRST_WAIT_SECONDS
        while True:
            if link := await self._connect():
                since = time.monotonic()
                await self._serve(link)
                # A connection that ends in an inquiry has done its work, so the next needn't wait.
                brief = time.monotonic() - since < _BRIEF_SECONDS
                self._lost(link, brief=brief and not self._outbox.inquiry.trying)
                if self._brief_connections < 2:
                    wait = _FIRST_WAIT_SECONDS
            await asyncio.sleep(wait * random.uniform(0.8, 1.2))
            wait = min(2 * wait, _LONGEST_WAIT_SECONDS)

    async def close(self, patience: float) -> None:
        """Say `offline` and goodbye. If that takes too long, the will says it instead."""
        if (link := self.link) is None:
            return
        if self._status.connected and not link.ended.done():
            self._outbox.deliver(self._status_topic, b"offline", retain=True)
            with suppress(TimeoutError, aiomqtt.MqttError):
                async with asyncio.timeout(patience):
                    link.pause(False)
                    while not link.ended.done():
                        await self._while_open(link, _round_trip(link))
                        if self._outbox.delivered:
                            await link.__aexit__(None, None, None)
        link.abort("stopped")
        self._status.connected = self._status.subscribed = False

    async def _connect(self) -> Link | None:
        mqtt, limits = self._settings.mqtt, self._settings.limits
        await self._ownership.look_up()
        offer: Offer | None = first_offer(mqtt.protocol)
        while offer:
            link = None
            try:
                link = self.link = Link(
                    mqtt,
                    offer,
                    self,
                    max_payload=limits.payload_bytes,
                    status_topic=self._status_topic,
                )
                await link.__aenter__()
            except (aiomqtt.MqttError, OSError) as error:
                problem, code = self._explain(error, link), _code(error)
                if link is None or not link.opened:
                    offer = None
                else:
                    offer = next_offer(offer, mqtt.protocol, code, closed=link.ended.done())
                if link:
                    link.abort(problem)
            else:
                sure, self._last_accepted = self._is_best(offer), offer
                if sure and not self._status.connected:
                    raise self._ownership.refusal()
                if sure:
                    return link
                self._session_lost |= not link.session_present
                link.abort("trying a better will once more")
                return None
        self._complain(f"{problem}; retrying")
        return None

    def _is_best(self, offer: Offer) -> bool:
        """A broker that is starting also hangs up without a word, so it must do so twice."""
        return offer.v5 or not offer.modest or offer == self._last_accepted

    def _explain(self, error: Exception, link: Link | None) -> str:
        broker = self._settings.mqtt.broker
        if isinstance(error, MqttConnectError):
            if _code(error) in _LOGIN_REFUSALS:
                self._status.refusals["login"] += 1
                advice = "check mqtt.username and the password"
                return f"{broker} refused the login ({error.rc}): {advice}"
            return f"{broker} refused the connection ({error.rc})"
        cause = error.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            advice = "check the host name and mqtt.ca_file"
            return f"{broker} has an untrusted certificate ({cause.verify_message}): {advice}"
        if link and link.opened:
            advice = "mqtt.cert_file" if broker.tls else "whether the port needs TLS or WebSockets"
            return f"{broker} gave no MQTT answer ({error}): check {advice}"
        return f"cannot reach {broker} ({getattr(cause, 'strerror', None) or error})"

    def _complain(self, problem: str) -> None:
        if problem != self._status.connection_problem:
            log.warning("Not connected: %s", problem, extra={"kind": problem})
        self._status.connection_problem = problem

    def accepted(self, link: Link) -> None:
        """Runs before any message, for those of a kept session come right behind the answer."""
        if not self._is_best(link.offer):
            return
        if self._session_lost:
            link.session_present = self._session_lost = False
        if not self._ownership.accept(resumed=link.session_present):
            return
        status = self._status
        status.connected, status.connection_problem = True, None
        status.protocol = "5" if link.v5 else "3.1.1"
        status.connections += 1
        for shortfall in _shortfalls(link, self._settings):
            if shortfall not in self._told:
                self._told.add(shortfall)
                log.warning("The broker %s", shortfall, extra={"kind": shortfall})
        if self._inbox.receipts.count and not link.session_present:
            log.warning("The broker kept no session, so events sent meanwhile are lost")
        self._inbox.attach(link)
        self._outbox.attach(link)
        if status.connections == 1 or not link.session_present:
            self._outbox.deliver(self._ownership.topic, self._ownership.name.encode(), retain=True)

    def received(self, link: Link, messages: list[Publish]) -> None:
        if link is self._inbox.link:
            self._inbox.receive(link, messages)

    def acknowledged(self, packet_id: int, reason: int) -> None:
        self._outbox.acknowledged(packet_id, reason)

    async def _serve(self, link: Link) -> None:
        try:
            await self._while_open(link, self._stay_subscribed(link))
        except aiomqtt.MqttError as error:
            link.abort(f"subscribing failed: {error}")
        await asyncio.shield(link.ended)

    async def _stay_subscribed(self, link: Link) -> None:
        if link.session_present:
            while link.opening and link.opening.may_bring_more(time.monotonic()):
                await _round_trip(link)
        elif not self._greeting:  # Not again, if that is what ended the last connection.
            await self._greet(link)
        link.opening = None
        asked: set[str] = set()  # On this connection. Asking again would bring retained messages.
        refused = await self._change_filters(link, asked)
        self._outbox.resume()
        self._outbox.deliver(self._status_topic, b"online", retain=True)
        while True:
            if self._filters_changed.is_set():
                asked.difference_update(refused)
                refused = await self._change_filters(link, asked)
            elif refused := [wanted for wanted in refused if wanted in self._inputs]:
                problem = f"the broker refused the subscription to {refused[0]}"
                self._status.subscribed, self._status.connection_problem = False, problem
                try:
                    async with asyncio.timeout(_RESUBSCRIBE_SECONDS):
                        await self._filters_changed.wait()
                except TimeoutError:
                    refused = await self._ask_for(link, refused)
            else:
                await self._become_ready(link)
                await self._filters_changed.wait()

    async def _change_filters(self, link: Link, asked: set[str]) -> list[str]:
        """Subscribe to the new, then give up the old, and update `asked`. Returns the refused."""
        self._filters_changed.clear()
        wanted = self._filters
        stale = [old for old in self.held_filters if old not in wanted]
        if not link.term("WildcardSubscriptionAvailable", 1):
            verbs = [self._topics.request(verb) for verb in READING_VERBS + CHANGING_VERBS]
            wanted = [f for f in wanted if f in self._inputs or not has_wildcard(f)] + verbs
        new = [f for f in wanted if f not in asked]
        certificates = [f for f in new if f.startswith(CERTIFICATES)]
        new = [f for f in new if f not in certificates]
        identifies = link.v5 and link.term("SubscriptionIdentifierAvailable", 1)
        if identifies and any(len(disjoint([old, f])) == 1 for old in stale for f in new):
            link.overlap = Overlap(stale)
        refused = await self._ask_for(link, new)
        for old in stale:
            if link.overlap:
                link.overlap.asked = old
            await link.unsubscribe(old, timeout=float("inf"))
        link.overlap = None
        await self._ask_for_certificates(link, certificates)
        asked.update(new, certificates)
        asked.difference_update(stale)
        self.held_filters = sorted({*self.held_filters}.difference(stale).union(self._filters))
        self._status.subscriptions += 1
        return refused

    async def _ask_for_certificates(self, link: Link, filters: list[str]) -> None:
        """Subscribe to retained Sparkplug births. A broker that has none may refuse, or hang up."""
        if not self._asking_for_certificates:  # Not again, if that ended the last connection.
            self._asking_for_certificates = True
            for wanted in filters:
                await link.subscribe(wanted, 1, timeout=float("inf"))
            self._asking_for_certificates = False

    async def _become_ready(self, link: Link) -> None:
        self._inbox.backlog.check()
        await _round_trip(link)  # By its end, the inbox knows whether a backlog is coming.
        self._status.subscribed, self._status.connection_problem = True, None
        log.info(
            "Connected to %s with MQTT %s, and listening on %.200s",
            self._settings.mqtt.broker,
            self._status.protocol,
            ", ".join(self._inputs),
        )

    async def _greet(self, link: Link) -> None:
        """Send ourselves an empty claim, so that no event of a new session has packet id 1."""
        topic = self._topics.claims(self._settings.mqtt.client_id)
        if link.opening is None or not link.term("MaximumQoS", 1):
            return
        self._greeting = True
        (code,) = await link.subscribe(topic, 1, timeout=float("inf"))
        if getattr(code, "value", code) == 1:
            link.opening.greeting = topic.encode()
            self._outbox.resume()
            self._outbox.deliver(topic, b"[]", retain=False)
            for _ in range(_GREETING_ROUND_TRIPS):
                await _round_trip(link)
                if self._outbox.delivered:
                    break
            await link.unsubscribe(topic, timeout=float("inf"))
        self._greeting = False

    async def _ask_for(self, link: Link, filters: list[str]) -> list[str]:
        """Subscribe, and return the filters that were refused."""
        how: Any = SubscribeOptions(qos=1, noLocal=True) if link.v5 else 1
        refused, identified = [], None
        if link.overlap:  # At random, as the old subscription may have one from an earlier run.
            identified = Properties(PacketTypes.SUBSCRIBE)  # type: ignore[no-untyped-call]
            identified.SubscriptionIdentifier = random.randint(1, LARGEST_LENGTH)
        # One at a time, as brokers bound a packet's filters. The answer may queue behind a backlog.
        for wanted in filters:
            if link.overlap:
                link.overlap.asked = wanted
            code: Any = _NO_WILDCARDS  # Asking all the same would end the connection.
            if link.term("WildcardSubscriptionAvailable", 1) or not has_wildcard(wanted):
                (code,) = await link.subscribe(
                    [(wanted, how)], properties=identified, timeout=float("inf")
                )
            if (granted := getattr(code, "value", code)) >= FIRST_REFUSAL:
                refused.append(wanted)
                self._status.refusals["subscription"] += 1
                log.error("The broker refused the subscription to %r: %s", wanted, code)
            elif granted == 0 and wanted in self._inputs:
                log.warning("The broker grants only QoS 0 on %r, so events can be lost", wanted)
        return refused

    async def _while_open(self, link: Link, work: Awaitable[None]) -> None:
        task: asyncio.Future[Any] = asyncio.ensure_future(work)
        try:
            await asyncio.wait([task, link.ended], return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                task.result()
        finally:
            task.cancel()

    def _lost(self, link: Link, *, brief: bool) -> None:
        self._status.connected = self._status.subscribed = False
        self._inbox.detach()
        self._outbox.detach()
        self._brief_connections = self._brief_connections + 1 if brief else 0
        self._complain(f"lost the connection ({link.ended.result()}); reconnecting")
        if self._brief_connections == 3:
            log.error(
                "The broker keeps closing the connection. If another client has the id %r, "
                "change mqtt.client_id; else see the broker's log",
                self._settings.mqtt.client_id,
            )


def _code(error: Exception) -> int | None:
    """The code with which a broker refused a connection, if it gave one."""
    if isinstance(error, MqttConnectError):
        code: Any = getattr(error.rc, "value", error.rc)
        return int(code)
    return None


def _shortfalls(link: Link, settings: Settings) -> Iterator[str]:
    """Where the broker gives less than streamphi asked for, and what follows."""
    asked = session_seconds(settings.mqtt)
    if (kept := link.term("SessionExpiryInterval", asked)) < asked:
        yield (
            f"keeps the session for {kept} s, not the {asked} s of mqtt.session_expiry, "
            "so a longer downtime loses events"
        )
    if not link.term("WildcardSubscriptionAvailable", 1):
        yield "has no wildcards: name each topic in [[inputs]]. Replicas can't see each other"
    if not link.term("RetainAvailable", 1):
        yield "retains nothing, so a new subscriber has to wait for the next prediction"
    if not link.term("MaximumQoS", 1):
        yield "has only QoS 0, so events and alerts can be lost"


async def _round_trip(link: Link) -> None:
    answered = asyncio.Event()
    link.ping(answered.set)
    await answered.wait()
