"""The alerts that a replay raised: all of them counted, and a few kept in bounded memory."""

import heapq
from collections import Counter, defaultdict, deque

from msgspec import Struct

from streamphi.core.values import Alert, SymbolCount
from streamphi.stream.recent_alerts import is_new_normal

LISTED = 100  # Signatures in each list of the JSON.
COUNTED = 10_000  # Signatures held at once, in a few megabytes. Past it the rarest half goes.
_EXAMPLES = 3  # Keys: enough to look a signature up in the log.
_UNUSUAL = 20  # About half a printed page.
_LATEST = 10  # Of each other kind and each target. They are only a sample, so fewer do.

_Group = tuple[str, str | None]  # A kind, and its target if it has one.


class AlertTally:
    """Keeps the most surprising of the unusual events, and the latest of any other kind."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._raised: Counter[_Group] = Counter()
        self._kept: defaultdict[_Group, list[tuple[float, int, Alert]]] = defaultdict(list)

    def add(self, alert: Alert) -> None:
        if alert.state != "raised":
            return
        group = alert.kind, alert.target
        self.counts[alert.kind] += 1
        self._raised[group] += 1
        surprise = (alert.surprise_bits or 0.0) if alert.kind == "unusual" else 0.0
        kept = self._kept[group]
        heapq.heappush(kept, (surprise, self._raised[group], alert))
        if len(kept) > (_UNUSUAL if alert.kind == "unusual" else _LATEST):
            heapq.heappop(kept)

    def kept(self, kind: str, target: str | None = None) -> tuple[list[Alert], int]:
        """The kept alerts, the most surprising or latest first, and how many were raised."""
        ranked = sorted(self._kept[kind, target], reverse=True)
        return [alert for _, _, alert in ranked], self._raised[kind, target]


class Flagged(Struct, kw_only=True):
    """The `count` flagged sessions of one signature. The verdict is that on the first."""

    signature: str
    count: int = 0
    message: str
    missing: list[str]
    extra: list[str]
    counts: dict[str, SymbolCount]
    examples: list[str] = []
    first_seq: int
    last_seq: int


class Admitted(Struct):
    """A kind of session that counts as normal from the event `seq` on."""

    signature: str
    message: str
    seq: int
    time: float | None


class Sessions(Struct, kw_only=True):
    """The judged sessions of a replay. `docs/replay.md` explains each field."""

    judged: int
    flagged: int
    open: int
    signatures: list[Flagged]
    unlisted: int
    kinds_admitted: int
    admitted: list[Admitted]
    notes: list[str] = []


class SessionTally:
    """Groups the flagged sessions by signature."""

    def __init__(self) -> None:
        self._flagged = self._kinds_admitted = 0
        self._groups: dict[str, Flagged] = {}
        self._admitted: deque[Admitted] = deque(maxlen=LISTED)

    def add(self, alert: Alert) -> None:
        if alert.kind != "session" or alert.signature is None:
            return
        if is_new_normal(alert):
            self._kinds_admitted += 1
            notice = Admitted(alert.signature, alert.message or "", alert.seq, alert.time)
            self._admitted.append(notice)
        elif alert.state == "raised":
            group = self._groups.get(alert.signature) or self._begin(alert.signature, alert)
            self._flagged += 1
            group.count += 1
            group.last_seq = alert.seq
            if alert.key is not None and len(group.examples) < _EXAMPLES:
                group.examples.append(alert.key)

    def report(self, judged: int, still_open: int) -> Sessions:
        listed = self._commonest(LISTED)
        return Sessions(
            judged=judged,
            flagged=self._flagged,
            open=still_open,
            signatures=listed,
            unlisted=self._flagged - sum(group.count for group in listed),
            kinds_admitted=self._kinds_admitted,
            admitted=list(self._admitted),
        )

    def _begin(self, signature: str, alert: Alert) -> Flagged:
        if len(self._groups) >= COUNTED:
            self._groups = {group.signature: group for group in self._commonest(COUNTED // 2)}
        group = self._groups[signature] = Flagged(
            signature=signature,
            message=alert.message or "",
            missing=alert.missing or [],
            extra=alert.extra or [],
            counts=alert.counts or {},
            first_seq=alert.seq,
            last_seq=alert.seq,
        )
        return group

    def _commonest(self, limit: int) -> list[Flagged]:
        return heapq.nlargest(limit, self._groups.values(), lambda g: (g.count, g.last_seq))
