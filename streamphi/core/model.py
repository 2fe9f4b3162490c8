"""What a learner asks of its model, in predict mode and in control mode alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from streamphi.core.explanation import NextExplanation
from streamphi.core.kit.compiling import Array
from streamphi.core.kit.tables import Holder, Recodings
from streamphi.core.map_report import MapReport
from streamphi.core.rows.batch import Batch, Rows
from streamphi.core.symbols.selection.selector import Progress
from streamphi.core.values import Outcome, Prediction, Snapshot, Switch

_PREDICT_ONLY = 'sequences of symbols need mode = "predict"'


class Model(Holder[Any], ABC):
    """The first to take each batch of events. It knows a key by its slot."""

    seq: int
    frozen: bool
    progress: Progress
    scores: Array
    codes = 0  # More than the highest code of a symbol.
    timer: Callable[[], float] | None = None
    recodings: Recodings  # The pipeline hands these to the stages, and clears them.
    fault: Exception | None = None  # Of a selection. The events that led to it were learnt.

    @abstractmethod
    def room(self, batch: Batch, start: int, stop: int) -> int:
        """Where a batch from `start` must stop: only its last event may change a map or a code."""

    @abstractmethod
    def take(self, rows: Rows, outcome: Outcome | None) -> None:
        """Score and learn some events, fill in their rows, and begin any predictions."""

    @abstractmethod
    def read(self, rows: Rows, symbol: str | None, surprise: float | None) -> Prediction:
        """Begin the prediction for a READ row, whose key last had this symbol and surprise."""

    @abstractmethod
    def freeze(self, frozen: bool) -> None: ...

    @abstractmethod
    def select(self) -> Switch | None: ...

    @abstractmethod
    def is_slow(self, count: int) -> bool: ...

    @abstractmethod
    def name(self, code: int) -> str:
        """The symbol that has this code."""

    @abstractmethod
    def last(self, slot: int) -> tuple[str | None, float | None]:
        """A key's last symbol and its surprise."""

    def explain(self, slot: int, prediction: Prediction) -> NextExplanation:
        """Why this slot's prediction is as it is. Without a blend, the state says it all."""
        return NextExplanation(
            symbol=prediction.next,
            probability=max(prediction.probabilities.values(), default=None),
            text=f"The prediction rests on the state {prediction.state} alone.",
            map=prediction.map,
            state=prediction.state,
        )

    @abstractmethod
    def forecast(self, slot: int, steps: int) -> list[dict[str, float]]: ...

    @abstractmethod
    def report(self, slot: int, limit: int | None) -> MapReport: ...

    @abstractmethod
    def counts(self) -> tuple[int, int, int, int, int]:
        """Symbols, overflowed symbols, overflowed side values, contexts and prunes."""

    @abstractmethod
    def snapshot(self) -> Snapshot: ...

    # A model whose events depend on actions has no sequences of symbols, and leaves these out.

    def side_text(self, field: int, code: int) -> str:
        """A side field's value, in words."""
        raise ValueError(_PREDICT_ONLY)

    def comparisons(self, slot: int) -> dict[str, str]:
        """By side field that the maps compare by size, a key's answer: "amount over 500"."""
        raise ValueError(_PREDICT_ONLY)

    def sequence_probability(self, slot: int, symbols: list[str]) -> float:
        raise ValueError(_PREDICT_ONLY)

    def continuations(self, slot: int, steps: int, count: int) -> list[tuple[list[str], float]]:
        raise ValueError(_PREDICT_ONLY)
