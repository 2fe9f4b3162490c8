"""Gathers an explanation from the model and the observers."""

from streamphi.core.explanation import Explanation, TargetExplanation, explain_target
from streamphi.core.timeline.timeline import Timeline
from streamphi.core.values import Prediction


def explain(timeline: Timeline, slot: int, prediction: Prediction) -> Explanation:
    """`prediction` is the one for this slot."""
    return Explanation(
        seq=prediction.seq,
        key=prediction.key,
        key_known=prediction.key_known,
        next=timeline.model.explain(slot, prediction),
        targets={
            name: _target(timeline, slot, name, probability)
            for name, probability in (prediction.targets or {}).items()
        },
    )


def _target(
    timeline: Timeline, slot: int, name: str, probability: float | None
) -> TargetExplanation:
    """Whoever has yet to hear of the key's last event could only explain the one before."""
    observer, held = timeline.observers.of_target(name), timeline.held_step(slot)
    known = probability is not None and not (held and observer.waits_for_time)
    factors = observer.factors(name, slot) if known else []
    return explain_target(
        name, probability, factors, [] if held else timeline.observers.precursors.of(name, slot)
    )
