import random
from itertools import pairwise

import pytest

from streamphi.core.values import Event, Outcome, Switch
from streamphi.stream.history import CURVE_POINTS, RECENT_EVENTS, RECENT_SWITCHES, StreamHistory


def record(history, bits, now=None, switches=()):
    outcome = Outcome(bits, [b + 1 for b in bits], [b + 2 for b in bits], bits, list(switches))
    history.record([Event(str(b)) for b in bits], outcome, now)


@pytest.mark.parametrize("batch", [1, 7, 5000])
def test_each_point_is_the_mean_of_its_events_however_they_were_batched(batch):
    bits = random.Random(1).choices(range(9), k=4990)
    history = StreamHistory()
    for start in range(0, len(bits), batch):
        record(history, bits[start : start + batch])

    curve = history.curve(seq=len(bits))
    assert CURVE_POINTS // 2 <= len(curve) <= CURVE_POINTS
    assert curve[-1].seq == len(bits)
    for point, (start, end) in zip(curve, pairwise([0, *(p.seq for p in curve)]), strict=True):
        mean = sum(bits[start:end]) / (end - start)
        found = (point.log_loss_bits, point.active_bits, point.baseline_bits)
        assert found == pytest.approx((mean, mean + 1, mean + 2))
    assert [seen.surprise_bits for seen in history.recent] == bits[-RECENT_EVENTS:]


def test_only_the_latest_switches_are_kept():
    history = StreamHistory()
    for seq in range(500):
        record(history, [1], switches=[Switch(seq, "tree", 2)])
    assert [switch.seq for switch in history.switches] == list(range(500 - RECENT_SWITCHES, 500))


@pytest.mark.parametrize("gap", [0.125, 600])
def test_the_rate_suits_fast_and_slow_streams_and_falls_in_silence(gap):
    history = StreamHistory()
    assert history.rate() is None
    for i in range(1000):
        record(history, [1], now=i * gap)
    assert history.rate().per_second(999.5 * gap) == pytest.approx(1 / gap, rel=0.05)
    assert history.rate().per_second(9000 * gap) < 0.1 / gap


def test_the_rate_follows_a_change():
    history = StreamHistory()
    for second in range(200):
        record(history, [1] * (50 if second < 100 else 2), now=second)
    assert history.rate().per_second(199) == pytest.approx(2)
