"""Turns what a caller gives the library, in any of the types that it takes, into a batch."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamphi.core.options import ModelSettings
from streamphi.core.rows.batch import Batch
from streamphi.core.values import Scalar, symbol_text

Side = Mapping[str, Scalar | None]
Time = float | datetime


def text_of(value: Scalar | None) -> str | None:
    return None if value is None else symbol_text(value)


def side_texts(side: Side | None) -> dict[str, str] | None:
    return {name: symbol_text(v) for name, v in side.items() if v is not None} if side else None


def unix_seconds(settings: ModelSettings, time: Time | None) -> float | None:
    """A datetime without a zone is in that of the settings."""
    if isinstance(time, datetime):
        return time.replace(tzinfo=time.tzinfo or settings.zone).timestamp()
    return None if time is None else float(time)


def batch_of(
    settings: ModelSettings,
    symbols: Iterable[Scalar | None] | None,
    *,
    sides: Iterable[Side | None] | None,
    keys: Iterable[Scalar | None] | None,
    times: Iterable[Time | None] | None,
    readings: Mapping[str, ArrayLike] | None,
    dues: Iterable[Time | None] | None,
) -> Batch:
    """The columns that `Learner.learn_many` was given. Raises ValueError if lengths differ."""
    numbers = {name: np.array(each, float, ndmin=1) for name, each in (readings or {}).items()}
    if symbols is None:
        texts: list[str | None] = [None] * max(map(len, numbers.values()), default=0)
    else:
        texts = _column(symbols, {str, type(None)}, text_of)
    seconds = partial(unix_seconds, settings)
    batch = Batch(texts, judged=not (sides is keys is times is None), readings=numbers or None)
    if keys is not None:
        batch.keys = _column(keys, {str, type(None)}, text_of)
    if sides is not None:
        batch.sides = _sides(sides)
    if times is not None:
        batch.times = _column(times, {float, int, type(None)}, seconds)
    if dues is not None:
        batch.dues = list(map(seconds, dues))
    for column in (batch.keys, batch.sides, batch.times, batch.dues, *numbers.values()):
        if column is not None and len(column) != len(texts):
            raise ValueError(
                "sides, keys, times, readings and dues should all be as long as symbols"
            )
    return batch


def _column(values: Iterable[Any], kinds: set[type], convert: Callable[[Any], Any]) -> list[Any]:
    """The values as a list, each converted unless all are of these kinds already."""
    given = values.tolist() if isinstance(values, np.ndarray) else list(values)
    all_alike = isinstance(values, np.ndarray) and values.dtype.kind in "iufU"
    found = set(map(type, given[:1] if all_alike else given))
    return given if found <= kinds else list(map(convert, given))


def _sides(sides: Iterable[Side | None]) -> list[Any]:
    given: list[Any] = list(sides)
    if set(map(type, given)) <= {dict, type(None)}:
        values = chain.from_iterable(map(dict.values, filter(None, given)))
        if set(map(type, values)) <= {str}:
            return given
    return list(map(side_texts, given))
