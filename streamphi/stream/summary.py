"""What metrics, the list of streams and Home Assistant know of a stream, even while it sleeps."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import asdict

from streamphi.core.values import Alert, Prediction, Totals, Waits
from streamphi.stream.history import Rate

Figures = dict[str, float]
"""Numbers that can be added up over streams: the fields of `Totals`, and some more."""

LATEST_ALERTS = 10  # Of each group. A notification that named more would not be read.


class Matches(Struct, array_like=True, frozen=True, gc=False):
    """How often a pattern has matched, and the time and key of the latest match."""

    count: int = 0
    time: float | None = None
    key: str | None = None


class Warned(Struct, array_like=True, gc=False):
    """The threshold that is in force for a target, and its episodes so far."""

    threshold: float
    episodes: int
    episodes_warned: int


class Summary(Struct, omit_defaults=True):
    totals: Totals
    memory_bytes: int  # Of the whole stream, while it is awake.
    prediction: Prediction  # The latest.
    frozen: bool = False
    due: float | None = None  # When it next has work to do without an event.
    last_event_time: float | None = None
    last_switch_time: float | None = None
    lost_events: int = 0
    rate: Rate | None = None
    alerts_total: dict[str, int] = {}  # Published so far, by kind. Muted ones count nowhere here.
    standing: list[tuple[str, str, int]] = []  # Each `group` of alerts, and how many stand.
    latest: list[Alert] = []  # Of those, each group's latest few, the last first.
    targets: dict[str, float | None] = {}  # The highest among the open keys.
    warned: dict[str, Warned] = {}  # Of each target.
    matches: dict[str, Matches] = {}  # Of each pattern.
    refreshed_time: float | None = None  # When a silence last refreshed the prediction's targets.

    def expected(self, target: str | None = None) -> Waits:
        """The prediction's wait for a target, or else for the next event, as Unix times."""
        prediction, start = self.prediction, self.last_event_time
        waits = prediction.next_in if target is None else (prediction.targets_in or {}).get(target)
        if waits is None or start is None or prediction.key_known is False:
            return [None] * 3
        if target is not None:
            start = max(start, self.refreshed_time or start)
        return [None if wait is None else start + wait for wait in waits]

    @property
    def alerts(self) -> int:
        return sum(count for _, _, count in self.standing)

    def figures(self) -> Figures:
        figures = asdict(self.totals)
        del figures["map"]
        figures["warming_up"], figures["lost_events"] = self.prediction.warming_up, self.lost_events
        for kind, count in self.alerts_total.items():
            figures[f"alerts/{kind}"] = count
        for kind, target, count in self.standing:
            figures[f"standing/{kind}/{target}"] = count
        for name, matches in self.matches.items():
            figures[f"matches/{name}"] = matches.count
        return figures


def group(alert: Alert) -> tuple[str, str]:
    """Its kind, and the name of its target or else "". The config bounds these."""
    return alert.kind, alert.target or ""


def grouped(alerts: Iterable[Alert]) -> tuple[list[tuple[str, str, int]], list[Alert]]:
    """A summary's `standing` and `latest`."""
    groups = defaultdict(list)
    for alert in alerts:
        groups[group(alert)].append(alert)
    return [(*which, len(members)) for which, members in groups.items()], [
        alert
        for members in groups.values()
        for alert in heapq.nlargest(LATEST_ALERTS, members, lambda a: (a.seq, a.time or 0.0))
    ]


def add(sums: Counter[str], summary: Summary | None, sign: int = 1) -> None:
    """Add a stream's figures to the sums over many, or with a sign of -1 take them out."""
    for name, value in summary.figures().items() if summary else ():
        if value:
            sums[name] += sign * value  # type: ignore[assignment]
