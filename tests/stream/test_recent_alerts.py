"""A stream's latest alerts are bounded, and a flood of one kind costs no other."""

import msgspec

from streamphi.core.values import Alert
from streamphi.stream.recent_alerts import KEPT_ALERTS, KEPT_BYTES, RecentAlerts


def flagged(seq, key="k"):
    return Alert(kind="session", state="raised", seq=seq, key=key)


def test_a_flood_pushes_out_only_its_own_kind():
    recent = RecentAlerts()
    rare = [
        Alert(kind="silence", state="raised", seq=1),
        Alert(kind="silence", state="cleared", seq=1),
        Alert(kind="new_normal", state="raised", seq=1),
    ]
    calm = Alert(kind="session", state="cleared", seq=2)
    flood = [alert for seq in range(2, 500) for alert in (flagged(seq), calm)]
    for alert in rare + flood:
        recent.add(alert)
    assert [alert for _, alert in recent.numbered()] == rare + flood[-KEPT_ALERTS:]


def test_long_alerts_are_bounded_in_bytes_and_the_latest_is_always_there():
    recent = RecentAlerts()
    for seq in range(200):
        recent.add(flagged(seq, "k" * 2000))
    assert KEPT_BYTES - 2100 < len(msgspec.msgpack.encode(recent)) < KEPT_BYTES + 200
    recent.add(flagged(200, "k" * 2 * KEPT_BYTES))
    assert [alert.seq for _, alert in recent.numbered()] == [200]
