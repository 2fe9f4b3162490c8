"""Drops the alerts that are older than `alerts.keep` from the history, a few at a time."""

import asyncio
import time
from contextlib import suppress

from streamphi.core.options import seconds
from streamphi.daemon.committer import Committer
from streamphi.daemon.config import Config
from streamphi.store import StoreError
from streamphi.store.alert_history import AlertHistory
from streamphi.store.journal import Journal

_LOOKS_PER_KEEP, _LONGEST_REST_SECONDS = 10, 60.0
_SHORTEST_REST_SECONDS = 0.05  # Between the commits that work off a long history.


async def expire(
    config: Config, history: AlertHistory, journal: Journal, committer: Committer
) -> None:
    """Runs until it is cancelled."""
    while True:
        keep = seconds(config.settings.alerts.keep)
        rest = min(keep / _LOOKS_PER_KEEP, _LONGEST_REST_SECONDS)
        with suppress(StoreError):  # The committer tells of a failing disk.
            if await asyncio.to_thread(history.oldest_time) < (before := time.time() - keep):
                journal.next.expired_before, rest = before, 0.0
                await committer.now()
        await asyncio.sleep(max(rest, _SHORTEST_REST_SECONDS))
