"""What becomes of a learner's alerts: which are published, what is counted, what is filed."""

from msgspec import Struct
from msgspec.structs import replace

from streamphi.core.alerts.book import alert_id
from streamphi.core.learner import Learner
from streamphi.core.values import Alert
from streamphi.stream import week
from streamphi.stream.entries import Entry, Standing, Told, stands
from streamphi.stream.mutes import MOST_NEWS
from streamphi.stream.own import Own
from streamphi.stream.recent_alerts import is_new_normal
from streamphi.stream.summary import Matches

_TRAILED_KINDS = ("session", "target", "overdue")  # Their keys have often ended when someone looks.
_TRAIL_SYMBOLS = 24  # A few lines on the page.


class Telling(Struct):
    """One record's alerts. `now` is the wall clock's time, or None in a replay."""

    own: Own
    learner: Learner
    now: float | None
    published: list[Alert] = []
    entries: list[Entry] = []

    def tell(self, alerts: list[Alert]) -> None:
        for alert in alerts:
            if alert.state == "raised":
                self._raise(alert)
            else:
                self._clear(alert)

    def _raise(self, alert: Alert) -> None:
        own, muted, trail = self.own, False, None
        if self.now is not None:
            own.week.add(alert.kind, 1, self.now)
            muted = own.mutes.hold(alert, self.now, self.learner.clock.offset, stands=stands(alert))
            if alert.key is not None and alert.kind in _TRAILED_KINDS:
                steps = own.trails.of(alert.key, _TRAIL_SYMBOLS, alert.seq)
                trail = [step.symbol for step in steps]
        self._file(alert, muted, trail or None)
        if not muted:
            self._publish(alert)

    def _clear(self, alert: Alert) -> None:
        """Those who never heard of an alert don't hear of its end."""
        if alert.came_true is not None and self.now is not None:
            self.own.week.add(week.RIGHT if alert.came_true else week.WRONG, 1, self.now)
        self._file(alert)
        told = self.own.mutes.clear(alert.alert_ids or [])
        if is_new_normal(alert):
            self._accept(replace(alert, alert_ids=told))
        elif told or not alert.alert_ids:
            self.published.append(replace(alert, alert_ids=told))

    def _accept(self, notice: Alert) -> None:
        """Tell of a new normal. Under a mute its alert stands, to be published at the end."""
        news, mutes, place = _new_normal(notice), self.own.mutes, len(self.published)
        self._raise(news)
        muted = news.alert_id in mutes.held
        if notice.alert_ids or not muted:
            self.published.insert(place, notice)
        if muted and len(mutes.news) < MOST_NEWS:
            mutes.news.append(news)
        else:
            self._clear(_end_of(news))

    def _file(self, alert: Alert, muted: bool = False, trail: list[str] | None = None) -> None:
        if alert.time is None:
            alert = replace(alert, time=self.now)
        number = self.own.alerts.add(alert)
        self.entries.append(Told(number, alert, self.now or 0.0, muted, trail))

    def _publish(self, raised: Alert) -> None:
        own = self.own
        own.alerts_total[raised.kind] = own.alerts_total.get(raised.kind, 0) + 1
        if raised.pattern is not None:
            count = own.matches.get(raised.pattern, Matches()).count
            own.matches[raised.pattern] = Matches(count + 1, raised.time, raised.key)
        self.published.append(raised)

    def release(self) -> None:
        """Publish the alerts that still stand now that their mute has ended."""
        mutes, now, offset = self.own.mutes, self.now, self.learner.clock.offset
        if now is not None and mutes.any_ended(now, offset):
            for alert in mutes.release(self.learner.raised(), now, offset):
                self._publish(alert)
            self.settle()
            ended = [news for news in mutes.news if news.alert_id not in mutes.held]
            mutes.news = [news for news in mutes.news if news.alert_id in mutes.held]
            self.tell([*map(_end_of, ended)])

    def settle(self) -> None:
        """File what stands, and the labels."""
        self.own.alerts.added += 1
        self.entries.append(standing(self.own, self.learner, self.now))


def standing(own: Own, learner: Learner, now: float | None) -> Standing:
    alerts, muted = [*learner.raised(), *own.mutes.news], frozenset(own.mutes.held)
    return Standing(own.alerts.added, alerts, now or 0.0, muted, learner.labels())


def catching_up(own: Own, learner: Learner, filed: int | None) -> list[Entry]:
    """The entries for a stream that has lived elsewhere: in a replay, or in an earlier release.

    `filed` is the number of its last entry in this history. Only its latest alerts come along.
    """
    entries: list[Entry] = []
    for number, alert in own.alerts.numbered(after=filed or 0):
        if alert.alert_id is None and alert.state == "raised":  # Format 2 had no ids.
            alert.alert_id = alert_id(alert)
        told = [alert]
        if _lacks_its_alert(alert):
            told += [news := _new_normal(alert), _end_of(news)]
        entries += [Told(number, each, alert.time or 0.0) for each in told]
    settled = standing(own, learner, own.last_event_time)
    if entries or settled.alerts or settled.labels or filed is not None:
        settled.number = max(settled.number, 0 if filed is None else filed + 1)
        entries.append(settled)
    return entries


def _lacks_its_alert(alert: Alert) -> bool:
    """Format 2 had only the notice of a new normal."""
    return is_new_normal(alert) and alert.alert_ids is None


def _new_normal(notice: Alert) -> Alert:
    """Nobody is paged for a clearing, so the notice of a new normal also raises a brief alert."""
    alert = replace(notice, kind="new_normal", state="raised", alert_ids=None)
    alert.alert_id = alert_id(replace(alert, symbol=alert.signature or alert.symbol))
    return alert


def _end_of(news: Alert) -> Alert:
    ids = [news.alert_id or ""]
    return Alert(kind=news.kind, state="cleared", seq=news.seq, time=news.time, alert_ids=ids)
