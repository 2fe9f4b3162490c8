"""A text: the retained events laid out history by history, each history followed by a zero."""

from typing import NamedTuple

import numpy as np

from streamphi.core.kit.compiling import Array, kernel
from streamphi.core.symbols.engine.counting import UNSEEN


class Text(NamedTuple):
    """A place in `symbols` also stands for the moment just before its symbol came."""

    symbols: Array
    starts: Array  # By history, its first place.
    whole: Array  # By history, whether its first event is retained.
    places: Array  # By event, its place. An UNSEEN one is left out, and has the next one's.
    histories: Array  # By event, its history.


@kernel
def _number(symbols: Array, backs: Array, histories: Array, lengths: Array, whole: Array) -> int:
    count = 0
    for event in range(len(symbols)):
        if 0 < backs[event] <= event:
            histories[event] = histories[event - backs[event]]
        else:
            histories[event], whole[count] = count, backs[event] == 0
            count += 1
        lengths[histories[event]] += symbols[event] != UNSEEN
    return count


@kernel
def _lay_out(symbols: Array, free: Array, text: Text) -> None:
    for event in range(len(symbols)):
        place = text.places[event] = free[text.histories[event]]
        if symbols[event] != UNSEEN:
            text.symbols[place] = symbols[event]
            free[text.histories[event]] += 1


def text_of(symbols: Array, backs: Array) -> Text:
    """`backs` says how many events ago each one's key had its last, or 0 at a history's start.

    >>> text = text_of(np.array([5, 6, 7, 8]), np.array([0, 9, 2, 2]))
    >>> text.symbols.tolist(), text.whole.tolist()
    ([5, 7, 0, 6, 8, 0], [True, False])
    """
    symbols, backs = symbols.astype(np.uint16), backs.astype(np.int32)
    histories, lengths, places = np.zeros((3, len(symbols)), np.int32)
    whole = np.zeros(len(symbols), np.bool_)
    count = _number(symbols, backs, histories, lengths, whole)
    sizes = lengths[:count] + 1
    starts = sizes.cumsum() - sizes
    text = Text(np.zeros(sizes.sum(), np.uint16), starts, whole[:count], places, histories)
    _lay_out(symbols, starts.copy(), text)
    return text
