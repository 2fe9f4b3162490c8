"""Sparkplug B's topics: `spBv1.0/GROUP/KIND/NODE`, and `/DEVICE` after it for a device's kinds."""

from typing import NamedTuple

NAMESPACE = "spBv1.0"
CERTIFICATES = "$sparkplug/certificates/"  # Some brokers retain each birth under this.
_LEVELS = {"N": 4, "D": 5}  # Of a node's topics, and of a device's.
_KINDS = ("BIRTH", "DATA", "DEATH")


class Address(NamedTuple):
    """Who sent a message. `kind` is BIRTH, DATA or DEATH, and `device` is None for a node's own."""

    kind: str
    group: str
    node: str
    device: str | None

    @property
    def of_node(self) -> "Address":
        return self._replace(device=None)

    @property
    def data_topic(self) -> str:
        if self.device is None:
            return f"{NAMESPACE}/{self.group}/NDATA/{self.node}"
        return f"{NAMESPACE}/{self.group}/DDATA/{self.node}/{self.device}"

    @property
    def command_topic(self) -> str:
        """Where the node takes commands, which are also how its devices are born again."""
        return f"{NAMESPACE}/{self.group}/NCMD/{self.node}"


def address(topic: str) -> Address | None:
    """A topic's sender. None for a command, a host's STATE, and what is not Sparkplug's.

    >>> address("spBv1.0/plant/DDATA/line1/filler")
    Address(kind='DATA', group='plant', node='line1', device='filler')
    """
    levels = topic.removeprefix(CERTIFICATES).split("/")
    if levels[0] != NAMESPACE or len(levels) < _LEVELS["N"]:
        return None
    _, group, kind, node, *device = levels
    if kind[1:] not in _KINDS or len(levels) != _LEVELS.get(kind[0]):
        return None
    return Address(kind[1:], group, node, device[0] if device else None)


def birth_and_death_filters(topic_filter: str) -> list[str]:
    """What else must be heard to understand the messages that a filter receives.

    >>> print(*birth_and_death_filters("spBv1.0/plant/NDATA/+"))
    spBv1.0/plant/NBIRTH/+ spBv1.0/plant/NDEATH/+ $sparkplug/certificates/spBv1.0/plant/NBIRTH/+
    """
    levels = topic_filter.split("/")
    if levels[-1] == "#":
        levels[-1:] = ["+"] * (_LEVELS["D"] + 1 - len(levels))
    if len(levels) not in _LEVELS.values() or levels[0] not in (NAMESPACE, "+"):
        return []
    _, group, kind, node, *device = levels
    filters = [f"{NAMESPACE}/{group}/N{end}/{node}" for end in ("BIRTH", "DEATH")]
    if device and not kind.startswith("N"):
        filters += [f"{NAMESPACE}/{group}/D{end}/{node}/{device[0]}" for end in ("BIRTH", "DEATH")]
    return filters + [CERTIFICATES + births for births in filters[::2]]
