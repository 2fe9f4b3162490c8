"""Gathers a key's prediction from the model and the observers."""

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
        timeline.add_waits(prediction, key)
    return prediction


def note_prediction(timeline: Timeline, outcome: Outcome) -> None:
    """Add the one for the latest event's key, if the outcome wants it."""
    if outcome.predictions is not None:
        outcome.predictions.append(
            predict(timeline, timeline.latest.key, timeline.settings.horizon)
        )
