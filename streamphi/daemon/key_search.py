"""Finds keys by a part of their names, for the page's search box. It wakes no stream."""

import asyncio
from contextlib import suppress
from functools import partial
from itertools import islice

from streamphi.daemon.registry import Registry
from streamphi.store import StoreError
from streamphi.store.alert_history import AlertHistory
from streamphi.stream.stream import Stream

_STREAMS = 20  # Of those with keys, the last used. Each one's events wait for a few milliseconds.
_LOOKED_AT = 1000  # Streams, among which those are sought.


async def find_keys(registry: Registry, text: str, limit: int) -> list[tuple[str, str]]:
    """Streams and keys: the open or recent keys that hold `text`, and older ones with an alert."""
    lately = islice(reversed(registry.awake.values()), _LOOKED_AT)
    keyed = [awake for awake in lately if awake.stream and _has_keys(awake.stream)]
    found = []
    for awake in keyed[:_STREAMS]:
        with suppress(StoreError):
            keys = await awake.read(partial(_matching, text.casefold(), limit))
            found += [(awake.name, key) for key in keys]
    found += await asyncio.to_thread(AlertHistory(registry.threads_catalogue).keys, text, limit)
    return sorted(dict.fromkeys(found), key=lambda each: len(each[1]))[:limit]


def _has_keys(stream: Stream) -> bool:
    return bool(stream.own.trails) or stream.learner.latest_key is not None


def _matching(folded: str, limit: int, stream: Stream) -> list[str]:
    """The shortest first, so that a key that was typed in full leads."""
    keys = dict.fromkeys([*stream.own.trails.keys(), *stream.learner.key_names()])
    return sorted((key for key in keys if folded in key.casefold()), key=len)[:limit]
