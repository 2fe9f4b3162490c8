"""The connection to the broker. No other package knows MQTT's packets."""

from streamphi.mqtt.connection import Checkpoint, Connection
from streamphi.mqtt.inbox import Message
from streamphi.mqtt.link import client_options
from streamphi.mqtt.ownership import ForeignSession
from streamphi.mqtt.packets import reply_wishes
from streamphi.mqtt.status import ConnectionStatus

__all__ = [
    "Checkpoint",
    "Connection",
    "ConnectionStatus",
    "ForeignSession",
    "Message",
    "client_options",
    "reply_wishes",
]
