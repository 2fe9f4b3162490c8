"""Gathers a key's prediction from the model and the observers."""

from streamphi.core.model import BLANK
from streamphi.core.timeline.timeline import Timeline
from streamphi.core.values import Outcome, Prediction


def predict(timeline: Timeline, key: str | None, horizon: int) -> Prediction:
    """`horizon` is the number of steps in its `ahead`."""
    latest, model, slot = timeline.latest, timeline.model, timeline.keys.slot(key)
    if key == latest.key:
        prediction = model.predict(slot, latest.symbol, latest.surprise_bits)
    else:
        prediction = model.predict(slot, *model.last(slot))
    if key is not None:
        prediction.key, prediction.key_known = key, key in timeline.keys
    if horizon:
        prediction.ahead = model.forecast(slot, horizon, fresh=False)
    if timeline.settings.targets or timeline.observers.waits.active:
        _add_waits(timeline, prediction, slot)
    return prediction


def _add_waits(timeline: Timeline, prediction: Prediction, slot: int) -> None:
    """Fill in a key's waits and its targets, in the order of the settings."""
    observers, coming = timeline.observers, None
    heard = slot  # Where those that wait for time have what they know of it.
    if timeline.held and (step := timeline.held_step(slot)):
        coming = timeline.teller.as_array(step, timeline.now([]))
        heard = BLANK if any(slot == closed for _, closed, _ in timeline.held.closed) else slot
    if observers.waits.active:
        prediction.next_in = observers.waits.quantiles("next", heard, coming)
        prediction.end_in = observers.waits.quantiles("end", heard, coming)
    if targets := timeline.settings.targets:
        chances = prediction.targets = dict.fromkeys(each.name for each in targets)
        observers.counted_targets.read(slot, None, chances, {})
        if observers.timed_targets.active:
            prediction.targets_in = {each.name: [None] * 3 for each in targets if each.timed}
            if prediction.key not in timeline.keys.resting:
                observers.timed_targets.read(heard, coming, chances, prediction.targets_in)


def note_prediction(timeline: Timeline, outcome: Outcome) -> None:
    """Add the one for the latest event's key, if the outcome wants it."""
    if outcome.predictions is not None:
        outcome.predictions.append(
            predict(timeline, timeline.latest.key, timeline.settings.horizon)
        )
