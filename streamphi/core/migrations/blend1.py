"""Migrates the section `blend` from version 1, which had fewer inputs, sets of weights and biases.

What is new starts from zero, so the blend goes on answering as it did. But the first steps of a new
weight are large, and would cost a settled blend 2% for a while. So there, its squared gradients
start like its neighbours'.
"""

from typing import Any

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.kit.packing import Section, pack, require
from streamphi.core.values import Snapshot

_OLD_SETS, _NEW_SETS = 105, 173
_NEW_INPUTS = ["bag of 10", "set of 6", "bag of 16", "set of 32", "fading"]
_SLOT_INPUTS = 12  # The first ones, which the new are most like.
_SETTLED_BIAS = 5.0  # The squared errors of a few dozen answers.
# Version 2 has two more sets by source, and after each symbol's set one for when it came last.
_PLACES = [*range(25), *range(27, 43), *range(45, _NEW_SETS, 2)]


def upgraded(snapshot: Snapshot) -> bytes:
    section = Section(snapshot, "blend", 1)
    about, columns = section.values(dict[str, Any]), section.take_all()
    weights, size = columns["weights"], 2 * about["biases"]
    require(weights.ndim == 3 and weights.shape[1] in (1, _OLD_SETS), "weights")
    columns["biases.at"] = 2 * columns["biases.at"].astype(np.int64)
    if weights.shape[1] == _OLD_SETS:
        require(0 < size <= 1 << 18, "tables' sizes")
        about["inputs"], columns["weights"] = about["inputs"] + _NEW_INPUTS, _settled(weights)
        odd = np.arange(1, size, 2)
        columns["biases.at"] = np.append(columns["biases.at"], odd)
        columns["biases"] = np.vstack(
            [columns["biases"], np.full((len(odd), 2), (0, _SETTLED_BIAS))]
        )
    return pack(2, about | {"biases": size}, columns)


def _settled(old: Array) -> Array:
    """By input and set, a weight and its squared gradients."""
    new = np.zeros((len(old) + len(_NEW_INPUTS), _NEW_SETS, 2), np.float32)
    new[: len(old), _PLACES] = old
    squares = new[..., 1]
    squares[len(old) :] = squares[:_SLOT_INPUTS].mean(axis=0)
    squares[:, 25:27], squares[:, 43] = squares[:, 9:11], squares[:, 45]
    squares[:, 44::2] = squares[:, 43::2]
    return new
