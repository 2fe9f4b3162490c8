"""Notices a backlog that was probably cut at the broker's queue limit. No broker says so."""

import logging

from streamphi.mqtt.status import ConnectionStatus

log = logging.getLogger("streamphi")

_SHORTEST_RUN = 5  # Packet ids in a row, which show that the broker counts them up.
_USUAL_LIMIT = range(1000, 1040)  # Mosquitto's default, and the few that were in flight besides.


class CutWatch:
    """Watches one backlog for two signs: a gap in the packet ids, and a telling length.

    Mosquitto numbers a message before it finds the queue full. So the first message that it keeps
    again has skipped as many ids as were dropped.
    """

    def __init__(self, status: ConnectionStatus) -> None:
        self._status = status
        self._in_step = True  # The ids have had no gap so far.
        self._count = self._last_id = 0
        self._told = False

    def received(self, packet_ids: list[int]) -> None:
        for packet_id in packet_ids:
            skipped = packet_id - self._last_id % 0xFFFF - 1
            if self._in_step and self._count and skipped:
                self._in_step = False
                if skipped > 0 and self._count >= _SHORTEST_RUN:
                    self._tell(f"{skipped:,} packet ids are missing after {self._count:,} messages")
            self._count += 1
            self._last_id = packet_id

    def caught_up(self) -> None:
        if self._count in _USUAL_LIMIT:
            self._tell(f"it held {self._count:,} messages, and 1,000 is a common limit")

    def _tell(self, sign: str) -> None:
        if not self._told:
            self._told = True
            self._status.cut_backlogs += 1
            log.warning(
                "The backlog was probably cut at the broker's queue limit, and events lost: %s. "
                "Raise the limit: in Mosquitto, max_queued_messages",
                sign,
            )
