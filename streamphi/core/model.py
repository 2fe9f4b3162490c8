"""What a learner asks of its model, in predict mode and in control mode alike."""

from collections.abc import Callable, Sequence
from typing import Protocol

from streamphi.core.explanation import NextExplanation
from streamphi.core.kit.compiling import Array
from streamphi.core.map_report import MapReport
from streamphi.core.options import Target
from streamphi.core.symbols.selection.selector import Progress
from streamphi.core.values import Event, Outcome, Prediction, Snapshot, Switch

NO_KEY, BLANK = 0, 1  # The slots of events without a key, and of a key that has had no event.
_PREDICT_ONLY = 'sequences of symbols need mode = "predict"'

Recodings = dict[int, dict[int, int]]
"""The codes that changed, old to new: under 0 the symbols', and under n the nth side field's."""


Fed = tuple[int, bool, bool, float, float, int]
"""A row of `feeding.FEED`."""


class Model(Protocol):
    """It knows a key by its slot. An event's result is a row, as `stepping.py` lays it out."""

    progress: Progress
    scores: Array
    timer: Callable[[], float] | None
    plain: bool  # An event is only its symbol, so `learn_symbol` and `learn_symbols` may be used.
    recodings: Recodings  # Whoever keeps codes applies these after each event, and clears them.

    @property
    def seq(self) -> int: ...

    @property
    def frozen(self) -> bool: ...

    @property
    def memory_bytes(self) -> int: ...

    def learn_event(self, event: Event, fed: Fed, outcome: Outcome, /) -> list[float]:
        """Score an event, then learn it."""

    def batch_room(self) -> int:
        """How many events without side values `learn_symbols` can take with a feed for each.

        No selection falls due among them, and no code changes.
        """
        return 0

    def side_codes(self) -> tuple[int, ...]:
        """Those with which the last event was learnt, for each side field."""
        return ()

    def freeze(self, frozen: bool) -> None: ...

    def clear_key(self, slot: int) -> None:
        """Give a slot an empty history."""

    def select(self) -> Switch | None: ...

    def shrink(self) -> None: ...

    def is_slow(self, count: int) -> bool: ...

    def symbol_of(self, event: Event) -> str:
        """The part of an event that is predicted."""

    def scored_name(self, code: float) -> str:
        """The name of a code in the latest rows."""

    def last(self, slot: int) -> tuple[str | None, float | None]:
        """A key's last symbol and its surprise."""

    def predict(self, slot: int, symbol: str | None, surprise: float | None) -> Prediction: ...

    def explain(self, slot: int, prediction: Prediction) -> NextExplanation:
        """Why this slot's prediction is as it is. Without a blend, the state says it all."""
        return NextExplanation(
            symbol=prediction.next,
            probability=max(prediction.probabilities.values(), default=None),
            text=f"The prediction rests on the state {prediction.state} alone.",
            map=prediction.map,
            state=prediction.state,
        )

    def forecast(self, slot: int, steps: int, fresh: bool) -> list[dict[str, float]]: ...

    def report(self, slot: int, limit: int | None) -> MapReport: ...

    def sizes(self) -> tuple[int, int, int, int, int]:
        """Symbols, overflowed symbols, overflowed side values, contexts and prunes."""

    def snapshot(self) -> Snapshot: ...

    # A model whose events depend on actions has no sequences of symbols, and leaves these out.

    def learn_symbol(self, symbol: str, fed: Fed | None, outcome: Outcome | None) -> list[float]:
        raise ValueError(_PREDICT_ONLY)

    def learn_symbols(
        self, symbols: Sequence[str], feed: Array, judge: bool, outcome: Outcome
    ) -> Array:
        raise ValueError(_PREDICT_ONLY)

    def side_text(self, field: int, code: int) -> str:
        """A side field's value, in words."""
        raise ValueError(_PREDICT_ONLY)

    def within(self, slot: int, target: Target) -> float:
        raise ValueError(_PREDICT_ONLY)

    def sequence_probability(self, slot: int, symbols: list[str]) -> float:
        raise ValueError(_PREDICT_ONLY)

    def continuations(self, slot: int, steps: int, count: int) -> list[tuple[list[str], float]]:
        raise ValueError(_PREDICT_ONLY)
