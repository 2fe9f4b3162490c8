"""Migrates what format 1 kept of a target's warnings."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from streamphi.core.targets.warning_kernel import COUNTS, KEY
from streamphi.core.targets.warnings import packed
from streamphi.core.values import Alert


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
    """Format 1's counts and standing warnings, in the form of `Warnings.saved`.

    It counted a warning only once that was settled, so each that stands is counted now.
    """
    totals, keys = np.zeros(1, COUNTS), np.zeros(max((w.slot for w in watches), default=0) + 1, KEY)
    for name, value in {
        "warnings": warnings + sum(watch.warned for watch in watches),
        "false_alarms": false_alarms,
        "leads": warnings - false_alarms,
        "lead": lead,
    }.items():
        totals[name][0, 0] = value
    for watch in watches:
        key, raised_at = keys[watch.slot], watch.alert.time if timed and watch.alert else None
        key["open"], key["warned"], key["last"] = True, watch.warned, watch.last
        key["raised_at"][0] = watch.last if raised_at is None else raised_at
        if watch.over_since is not None:
            key["over"], key["over_since"][0] = True, watch.over_since
    return packed(totals, keys, {watch.slot: watch.alert for watch in watches if watch.alert})
