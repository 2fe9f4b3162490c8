"""The lists of alerts in a replay's report, with their times in the stream's zone."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from streamphi.core.values import Alert
from streamphi.reports.alerts import alert_list, signature_of
from streamphi.reports.forecasts import for_key
from streamphi.reports.layout import Content, Part, heading, lead, name, section, sentence
from streamphi.reports.sessions import left_out
from streamphi.reports.tallies import AlertTally
from streamphi.reports.wording import counted

TITLES = {
    "reading": "Abnormal readings",
    "rate": "Floods and drops",
    "new_symbol": "New symbols",
    "new_normal": "Taken as the new normal",
    "session": "Abnormal sessions",
    "unusual": "Unusual events",
    "silence": "Silences",
    "overdue": "Overdue",
    "pattern": "Pattern matches",
}
WORDED = ("reading", "rate", "new_symbol", "new_normal")
"""The kinds whose `message` says it all. A terminal lists them too."""


def local(time: float, timezone: str | None, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    """A time in the stream's zone, which the reader's may not be."""
    return datetime.fromtimestamp(time, ZoneInfo(timezone or "UTC")).strftime(form)


def printed_alerts(alerts: AlertTally, timezone: str | None) -> Iterator[Part]:
    """A section for each of the `WORDED` kinds that was raised, with a line for each alert."""

    def line(alert: Alert) -> Part:
        when = f"event {alert.seq:,}" if alert.time is None else local(alert.time, timezone)
        cause = name(alert.message or alert.kind), signature_of(alert)
        return sentence(when, for_key(alert.key), ": ", cause)

    for kind in WORDED:
        kept, raised = alerts.kept(kind)
        if raised:
            more = left_out(raised - len(kept), "alert")
            yield section(kind, TITLES[kind], map(line, kept), more)


def alert_sections(
    alerts: AlertTally, timezone: str | None, kinds: Iterable[str], streams: bool = False
) -> Iterator[Part]:
    """A page's section for each of these kinds that was raised."""
    for kind in kinds:
        if content := listed(alerts, timezone, kind, streams=streams):
            yield section(kind, TITLES[kind], content)


def listed(
    alerts: AlertTally,
    timezone: str | None,
    kind: str,
    target: str | None = None,
    streams: bool = False,
) -> Content:
    """The kept alerts of one kind or target. With `streams`, each names its stream."""

    def facts(alert: Alert) -> Content:
        if streams:
            return name(alert.stream)
        return alert.surprise_bits is not None and f"{alert.surprise_bits:.1f} bits of surprise"

    kept, raised = alerts.kept(kind, target)
    order = "most surprising" if kind == "unusual" else "latest"
    said = (heading if target else lead)(f"{counted(raised, 'alert')}, the {order} first")
    more = left_out(raised - len(kept), "alert")
    return raised > 0 and [said, alert_list(kept, partial(local, timezone=timezone), facts), more]
