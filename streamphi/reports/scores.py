"""How well a learner predicted: the one place where its running sums become means."""

import math

from msgspec import Struct

from streamphi.core.values import Totals


class Scores(Struct):
    """Means over some `events`, each scored by the prediction that was published for its key.

    Log loss is in bits an event, and accuracy is a share.
    """

    events: int
    log_loss_bits: float
    active_bits: float  # The active map alone.
    baseline_bits: float  # Symbol frequencies alone.
    last_symbol_bits: float  # Frequencies after the last symbol.
    accuracy: float
    same_as_last_accuracy: float

    @property
    def skill(self) -> float | None:
        """The share of the baseline's log loss that the learner saved."""
        return 1 - self.log_loss_bits / self.baseline_bits if self.baseline_bits > 0 else None


UNKNOWN = Scores(0, *[math.nan] * 6)
"""The scores of no events. JSON shows each as null."""


def scores(totals: Totals, before: Totals | None = None) -> Scores | None:
    """The scores of the events since `before`, or of all. None if there are no such events."""

    def gained(name: str) -> float:
        return float(getattr(totals, name) - getattr(before, name, 0))

    if not (events := int(gained("scored"))):
        return None
    sums = ("surprise_bits", "active_bits", "baseline_bits", "last_symbol_bits", "hits", "repeats")
    return Scores(events, *(gained(name) / events for name in sums))
