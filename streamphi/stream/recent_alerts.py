"""A stream's latest alerts. Each kind has room of its own, so a flood of one costs no other."""

from typing import NamedTuple

import msgspec

from streamphi.core.values import Alert, Stored

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Alert).decode
_ENTRY_BYTES = 130  # What Python adds to each: a tuple, a number and the head of the bytes.


class Room(NamedTuple):
    """How much of one kind is kept. The latest alert always is, whatever its size."""

    alerts: int
    size_bytes: int


KEPT = Room(100, 32_768)
"""As many as a person scrolls through. Most alerts take 100 to 300 bytes."""
SUMMARISED = Room(10, 1536)
"""A busy stream's summary is written every second, so it holds only a few."""


def is_new_normal(alert: Alert) -> bool:
    """Whether this is the notice that a kind of session now counts as normal."""
    return alert.state == "cleared" and alert.signature is not None


def room_of(alert: Alert) -> str:
    """Notices come amid a flood of flagged sessions, so they count as a kind."""
    return "new_normal" if is_new_normal(alert) else alert.kind


class RecentAlerts(Stored):
    """Alerts are held encoded, so that their size is known and a snapshot only copies them.

    >>> recent = RecentAlerts()
    >>> for seq, kind in enumerate(["silence", "unusual", "unusual", "unusual"]):
    ...     recent.add(Alert(kind=kind, state="raised", seq=seq))
    >>> [(alert.kind, alert.seq) for alert in recent.latest(Room(2, 1000))]
    [('unusual', 3), ('unusual', 2), ('silence', 0)]
    """

    added: int = 0
    rooms: dict[str, list[tuple[int, bytes]]] = {}  # Each alert after its number, oldest first.
    sizes: dict[str, int] = {}

    def add(self, alert: Alert) -> None:
        name, body = room_of(alert), _encode(alert)
        self.added += 1
        entries, size = self.rooms.setdefault(name, []), self.sizes.get(name, 0) + len(body)
        while entries and (len(entries) >= KEPT.alerts or size > KEPT.size_bytes):
            size -= len(entries.pop(0)[1])
        entries.append((self.added, body))
        self.sizes[name] = size

    def latest(self, room: Room = KEPT) -> list[Alert]:
        """Of each kind as many as fit in `room`, the last first."""
        chosen = []
        for entries in self.rooms.values():
            size = 0
            for entry in reversed(entries[-room.alerts :]):
                if size and size + len(entry[1]) > room.size_bytes:
                    break
                size += len(entry[1])
                chosen.append(entry)
        return [_decode(body) for _, body in sorted(chosen, reverse=True)]

    @property
    def memory_bytes(self) -> int:
        return sum(self.sizes.values()) + _ENTRY_BYTES * sum(map(len, self.rooms.values()))
