"""The MQTT client of a command that visits the broker: it has no will and no stored session."""

import logging
import secrets

import aiomqtt

from streamphi.cli.common import fail
from streamphi.mqtt import client_options
from streamphi.settings import Mqtt

_QUEUED_MESSAGES = 10_000  # Past this, a slow terminal misses messages.


def new_client(mqtt: Mqtt, job: str) -> aiomqtt.Client:
    """Not yet connected. `job` names it in the broker's log. Exits 2 if a file can't be used."""
    try:
        options = client_options(mqtt)
    except (OSError, UnicodeError):
        fail("cannot use password_file, ca_file, cert_file or key_file")
    if mqtt.protocol == "5":
        options["protocol"] = aiomqtt.ProtocolVersion.V5
    logging.getLogger("mqtt").setLevel(logging.CRITICAL)  # The commands explain failures better.
    # With the daemon's own id, the broker would throw the daemon out.
    return aiomqtt.Client(
        identifier=f"streamphi-{job}-{secrets.token_hex(3)}",
        max_queued_incoming_messages=_QUEUED_MESSAGES,
        **options,
    )
