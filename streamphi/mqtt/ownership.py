"""Keeps a daemon from consuming the backlog that waits for another state directory.

The broker knows a session only by its client id. So each state directory has a random name, and
the daemon leaves that name retained on the broker. A start reads it over a connection of its own,
as connecting with the client id would already throw a running daemon out.
"""

import asyncio
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import aiomqtt

from streamphi.mqtt.link import client_options
from streamphi.settings import Mqtt
from streamphi.wire.topics import Topics

_PATIENCE_SECONDS = 5


class ForeignSession(Exception):
    """The broker's session belongs to another state directory."""


class Ownership:
    """A state directory's right to the session. `notes` are what the directory has stored."""

    def __init__(self, mqtt: Mqtt, notes: Mapping[str, Any]) -> None:
        self.topic = Topics(mqtt.prefix).owner(mqtt.client_id)
        self.name: str = notes.get("owner") or secrets.token_hex(8)
        # Formats 1 and 2 stored no name, but a daemon that had run had stored its filters.
        self.has_connected = bool(notes.get("has_connected" if "owner" in notes else "filters"))
        self._mqtt = mqtt
        self._proven = mqtt.take_session

    async def look_up(self) -> None:
        """Raises `ForeignSession` if the broker retains another directory's name."""
        if self._proven:
            return
        with suppress(aiomqtt.MqttError, OSError, TimeoutError):  # Then `accept` has to do.
            async with asyncio.timeout(_PATIENCE_SECONDS):
                retained = await self._retained()
            if retained not in (None, self.name.encode()):
                raise self.refusal()
            self._proven = retained is not None

    def accept(self, *, resumed: bool) -> bool:
        """Whether to use this connection. A session that is older than our first is another's."""
        if self._proven or self.has_connected or not resumed:
            self._proven = self.has_connected = True
        return self._proven

    def refusal(self) -> ForeignSession:
        return ForeignSession(
            f"the session {self._mqtt.client_id!r} on {self._mqtt.broker} belongs to another state "
            "directory, which would lose its events. For a trial, add --set mqtt.client_id=trial. "
            "If this directory replaces the other, start once with --set mqtt.take_session=true"
        )

    async def _retained(self) -> object:
        identifier = f"{self._mqtt.client_id}-{self.name[:8]}"
        async with aiomqtt.Client(identifier=identifier, **client_options(self._mqtt)) as client:
            await client.subscribe(self.topic)
            await client.unsubscribe(self.topic)  # The answer follows the retained message.
            return (await anext(client.messages)).payload if len(client.messages) else None
