"""A fault in one event costs no other, live or on recovery, and what it costs is counted."""

import random

import pytest

from streamphi import Event, Learner, ModelSettings
from streamphi.core.symbol_model import SymbolModel
from streamphi.core.symbols.selection.selector import Selector
from streamphi.store import Store
from streamphi.stream.records import Heard, Learn
from tests.store.writing import Writer


def live_and_recovered(folder, events, rng, settings):
    with Store(folder) as store:
        writer = Writer(store)
        writer.begin("s", settings)
        while events:
            size = rng.choice([1, 1, 5, 100])
            writer.apply("s", Learn(events[:size], Heard()))
            events = events[size:]
        return writer.streams["s"], store.load(store.catalogue.tail("s")).stream


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("learnt_first", [False, True])
def test_a_fault_at_random_events_costs_only_those(tmp_path, monkeypatch, seed, learnt_first):
    rng, take = random.Random(seed), SymbolModel.take
    events = [
        Event(rng.choice("abc"), id=n, key=rng.choice("xy"), side={"on": "1"}) for n in range(600)
    ]
    cursed = set(rng.sample(range(600), 30))
    sound = Learner()
    sound.learn([event for event in events if learnt_first or event.id not in cursed])

    def faulty(model, rows, outcome):
        sound = cursed.isdisjoint(map(rows.id_at, range(rows.count)))
        if sound or learnt_first:
            take(model, rows, outcome)
        if not sound:
            raise RuntimeError("injected")

    monkeypatch.setattr(SymbolModel, "take", faulty)
    for stream in live_and_recovered(tmp_path, events, rng, ModelSettings()):
        assert stream.own.lost_events == (0 if learnt_first else 30)
        assert stream.learner.seq + stream.own.lost_events == 600
        assert stream.learner.predict("x").probabilities == sound.predict("x").probabilities


def test_selections_that_always_fail_cost_no_event(tmp_path, monkeypatch):
    rng = random.Random(0)
    monkeypatch.setattr(Selector, "select", lambda _: 1 / 0)
    events = [Event(str(rng.randrange(50))) for _ in range(1000)]
    for stream in live_and_recovered(tmp_path, events, rng, ModelSettings()):
        assert (stream.learner.seq, stream.own.lost_events) == (1000, 0)
