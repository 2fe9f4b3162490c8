"""Keeps an Alertmanager told of the alerts that should page someone.

It reads them from the history, and sends what differs from the last round that got through. So
nothing queues while Alertmanager is away, no stream waits for it, and it then gets all that stand.
"""

import asyncio
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import aiohttp
import msgspec

from streamphi.daemon.config import Config
from streamphi.daemon.logs import log
from streamphi.daemon.status import Status
from streamphi.reports.alerts import alert_sentence
from streamphi.reports.layout import plain
from streamphi.store.alert_history import AlertHistory, Row

LOOK_SECONDS = 1.0
RESEND_SECONDS = 30.0  # Alertmanager forgets its alerts when it restarts.
_VALID_SECONDS = 600.0  # Unless it is sent again, an alert ends after this. A restart takes less.
_ANSWER_SECONDS = 10.0
_ALERTS_PER_POST = 200
_MOST_HAPPENINGS = 500  # Of a kind. Nobody reads more, and the history has them all.
# These kinds tell of a moment, and may be cleared at once or never. Alertmanager pages only for
# what outlasts its `group_wait` of 30 s, so they fire for at least this many seconds.
_HAPPENINGS = {"unusual": 40, "session": 40, "new_symbol": 40, "pattern": 600, "new_normal": 600}
_LABELS = ("stream", "kind", "alert_id", "key", "target", "pattern", "symbol", "signature")


class Alertmanager:
    """The task that sends. It follows the setting `alerts.alertmanager` through reloads."""

    def __init__(self, config: Config, status: Status, history: AlertHistory) -> None:
        self._config, self._status, self._history = config, status, history
        self._firing: set[int] = set()  # The rows that it may hold as firing.
        self._fresh: set[int] = set()  # Those that it has had since the last resend.

    async def run(self) -> None:
        status, resent = self._status, -RESEND_SECONDS
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_ANSWER_SECONDS)) as session:
            while True:
                if time.monotonic() - resent >= RESEND_SECONDS:
                    resent, self._fresh = time.monotonic(), set()
                try:
                    if url := self._config.settings.alerts.alertmanager:
                        await self._round(session, f"{url}/api/v2/alerts")
                    else:  # A reload may have taken away one that was failing.
                        self._firing, status.alertmanager_failing = set(), False
                except Exception as error:  # Whatever it is, the streams must go on.
                    self._failed(error)
                else:
                    if status.alertmanager_failing and (self._fresh or not self._firing):
                        status.alertmanager_failing = False
                        log.info("Alertmanager has all alerts again")
                await asyncio.sleep(LOOK_SECONDS)

    def _failed(self, error: Exception) -> None:
        """It may have restarted, so it is sent everything again."""
        status, self._fresh = self._status, set()
        if not status.alertmanager_failing:
            refused = isinstance(error, aiohttp.ClientResponseError)
            # The text of a refusal would hold the address, with any password.
            why = f"it answers {getattr(error, 'status', 0)}" if refused else type(error).__name__
            log.error("Cannot send alerts to Alertmanager, and will keep trying: %s", why)
        status.alertmanager_failing = True
        status.alertmanager_failures += 1

    async def _round(self, session: aiohttp.ClientSession, url: str) -> None:
        firing = await asyncio.to_thread(self._should_fire, time.time())
        due = [*sorted(firing - self._fresh, reverse=True), *(self._firing - firing)]
        self._fresh &= firing
        for start in range(0, len(due), _ALERTS_PER_POST):
            some = set(due[start : start + _ALERTS_PER_POST])
            body = await asyncio.to_thread(self._body, some, firing)
            self._firing |= some & firing  # Even a post that times out may have arrived.
            headers = {"Content-Type": "application/json"}
            async with session.post(url, data=body, headers=headers, allow_redirects=False) as got:
                if got.status != 200:
                    raise aiohttp.ClientResponseError(got.request_info, (), status=got.status)
            self._fresh |= some & firing
            self._firing -= some - firing
            self._status.alertmanager_sent += len(some)

    def _should_fire(self, now: float) -> set[int]:
        firing = set(self._history.standing())
        for kind, least_seconds in _HAPPENINGS.items():
            firing.update(self._history.lately(kind, now - least_seconds, _MOST_HAPPENINGS))
        return firing

    def _body(self, numbers: set[int], firing: set[int]) -> bytes:
        now, instance = time.time(), self._config.settings.mqtt.client_id
        rows = self._history.rows(list(numbers))
        return msgspec.json.encode([_posted(r, instance, now, r.number in firing) for r in rows])


def _posted(row: Row, instance: str, now: float, firing: bool) -> dict[str, object]:
    """Labels are an alert's identity. Users' text is only ever a value."""
    alert, ends = row.alert, now + _VALID_SECONDS if firing else now - 1
    name = "Streamphi" + alert.kind.title().replace("_", "")
    labels = {"alertname": name, "instance": instance, "severity": "warning"}
    labels |= {label: value for label in _LABELS if (value := getattr(alert, label))}
    return {
        "labels": labels,
        "annotations": dict(_annotations(row)),
        "startsAt": datetime.fromtimestamp(min(row.filed or now, now - 1), UTC),
        "endsAt": datetime.fromtimestamp(ends, UTC),
    }


def _annotations(row: Row) -> Iterator[tuple[str, str]]:
    yield "summary", plain(alert_sentence(row.alert))
    if row.alert.acknowledged:
        yield "acknowledged", "true"
    if row.alert.note:
        yield "note", row.alert.note
