"""The sequencer's kernel, beside a twin that keeps its keys in a list. Simulated data."""

import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from streamphi import Event, Learner
from streamphi.core.rows.batch import Batch

ZONE = "Asia/Kathmandu"


def naive(events, most, timeout):
    """For each event: whether it opens its key, its gap and its minute. Then the open keys."""
    last, said = {}, []  # The longest idle key comes first.
    for event in events:
        last = {key: time for key, time in last.items() if event.arrival - time < timeout}
        before = last.pop(event.key, None)
        if before is None and len(last) == most:
            del last[next(iter(last))]
        if event.symbol != "end":
            last[event.key] = event.arrival
        local = datetime.fromtimestamp(event.arrival, ZoneInfo(ZONE))
        minute = (24 * local.weekday() + local.hour) * 60 + local.minute
        said.append((before is None, -1 if before is None else event.arrival - before, minute))
    return said, list(last)


@pytest.mark.parametrize(("most", "timeout"), [(10_000, 900), (12, 10**6), (700, 10**6)])
def test_keys_gaps_and_minutes_are_the_twins(most, timeout):
    rng, now, events = random.Random(most), 1.7e9, []
    for n in range(4000):
        now += rng.choice([0, 1, 30, 400])
        symbol = "end" if rng.random() < (0.05 if n < 1500 else 0.9) else "step"
        events.append(Event(symbol, key=str(rng.randrange(min(most, 500) + 8)), arrival=now))
    learner = Learner(end_symbols=["end"], max_keys=most, key_timeout=f"{timeout}s", timezone=ZONE)
    batch, said, slots = Batch.of(events), [], {}
    while len(said) < len(events):
        rows = learner._pipeline.learn(batch, len(said), None)
        said += rows.table[["opens", "gap", "minute"]].tolist()
        slots = learner._pipeline.keys.slots
        assert len(set(slots.values())) == len(slots)
    assert (said, learner.key_names()) == naive(events, most, timeout)
