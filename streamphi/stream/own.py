"""What a stream keeps besides its learner, and how that is read from each stored format."""

import msgspec
from msgspec import field

from streamphi.core.kit.packing import values_of
from streamphi.core.values import Snapshot, Stored
from streamphi.stream.history import StreamHistory
from streamphi.stream.ids import DIGEST_BYTES, RecentIds
from streamphi.stream.mutes import Mutes
from streamphi.stream.recent_alerts import RecentAlerts
from streamphi.stream.summary import Matches
from streamphi.stream.trails import Trails
from streamphi.stream.week import Week

SECTION, VERSION = "stream", 1
_FIXED_BYTES = 16_000  # Its recent past, its summary, and what the daemon keeps for it.


class Own(Stored):
    """The values of the snapshot's section `stream`."""

    ids: RecentIds = field(default_factory=RecentIds)
    history: StreamHistory = field(default_factory=StreamHistory)
    alerts: RecentAlerts = field(default_factory=RecentAlerts)
    mutes: Mutes = field(default_factory=Mutes)
    week: Week = field(default_factory=Week)
    trails: Trails = field(default_factory=Trails)
    listening_since: float | None = None
    at_most_once: bool = False  # Of its latest message.
    last_event_time: float | None = None
    last_switch_time: float | None = None
    refreshed_time: float | None = None  # Of the latest key's timed targets, in a silence.
    alerts_total: dict[str, int] = {}  # Of those that were published.
    matches: dict[str, Matches] = {}  # By pattern. No alert stands for these.
    lost_events: int = 0  # Taken, and then not learnt through a fault.
    files: list[tuple[int, str]] = []  # Each file that `replay` taught it: events, and a digest.

    def after_reset(self) -> "Own":
        """Mutes are the operator's plans, and the history of alerts goes on."""
        return Own(alerts=RecentAlerts(self.alerts.added), mutes=self.mutes, week=self.week)

    @property
    def memory_bytes(self) -> int:
        parts = self.ids, self.alerts, self.mutes, self.week
        return sum(part.memory_bytes for part in parts) + len(self.trails.lines) + _FIXED_BYTES


def own_of(sections: Snapshot) -> Own:
    if int(sections["format"]) > 2:
        return values_of(sections, SECTION, VERSION, Own) if SECTION in sections else Own()
    if SECTION in sections:
        own = msgspec.msgpack.decode(sections[SECTION], type=Own)
        own.history.count_all_as_scored()
        return own
    # Format 1 kept the ids' digests without their times, so they count as just heard.
    ids = sections["store.ids"]
    seen = {ids[at : at + DIGEST_BYTES]: 0.0 for at in range(0, len(ids), DIGEST_BYTES)}
    last = msgspec.json.decode(sections["store.last_event_time"], type=float | None)
    return Own(RecentIds(seen), last_event_time=last)
