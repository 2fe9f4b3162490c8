"""Migrates what format 1 kept of a target's warnings."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from streamphi.core.kit.compiling import layout
from streamphi.core.kit.packing import columns_of, pack
from streamphi.core.values import Alert

_LANES = ("<f8", 10)
_COUNTS = layout(warnings=_LANES, false_alarms=_LANES, leads=_LANES, lead=_LANES)
_KEY = layout(last="<f8", raised_at=_LANES, over_since=_LANES, warned="<u2", over="<u2", open="u1")


class OldWatch(Struct):
    """What format 1 kept about one key's warning. `last` is the key's latest position."""

    slot: int
    last: float
    warned: bool
    over_since: float | None
    alert: Alert | None


def carried_over(
    warnings: int, false_alarms: int, lead: float, watches: Sequence[OldWatch], timed: bool
) -> bytes:
    """Format 1's counts and standing warnings, as format 2 stored them.

    It counted a warning only once that was settled, so each that stands is counted now.
    """
    totals, keys = np.zeros(1, _COUNTS), np.zeros(len(watches), _KEY)
    for name, value in {
        "warnings": warnings + sum(watch.warned for watch in watches),
        "false_alarms": false_alarms,
        "leads": warnings - false_alarms,
        "lead": lead,
    }.items():
        totals[name][0, 0] = value
    for key, watch in zip(keys, watches, strict=True):
        raised_at = watch.alert.time if timed and watch.alert else None
        key["open"], key["warned"], key["last"] = True, watch.warned, watch.last
        key["raised_at"][0] = watch.last if raised_at is None else raised_at
        if watch.over_since is not None:
            key["over"], key["over_since"][0] = True, watch.over_since
    slots = np.array([watch.slot for watch in watches], np.int64)
    columns = {"slots": slots, **columns_of("counts", totals), **columns_of("keys", keys)}
    return pack(1, {watch.slot: watch.alert for watch in watches if watch.alert}, columns)
