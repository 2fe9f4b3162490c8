"""Migrates the section `blend` from version 1, which had fewer sets of weights and of biases."""

from typing import Any

import numpy as np

from streamphi.core.engine.packing import Section, pack, require
from streamphi.core.values import Snapshot

_OLD_SETS, _NEW_SETS = 105, 173
_FIRST_SQUARE = 13.0
# Version 2 has two more sets by source, and after each symbol's set one for when it came last.
_PLACES = [*range(25), *range(27, 43), *range(45, _NEW_SETS, 2)]


def upgraded(snapshot: Snapshot) -> bytes:
    """What is new starts from zero, so the blend goes on answering as it did."""
    section = Section(snapshot, "blend", 1)
    about, columns = section.values(dict[str, Any]), section.take_all()
    old = columns["weights"]
    require(old.ndim == 3 and old.shape[1] in (1, _OLD_SETS), "weights")
    if old.shape[1] == _OLD_SETS:
        columns["weights"] = new = np.zeros((len(old), _NEW_SETS, 2), np.float32)
        new[..., 1] = _FIRST_SQUARE
        new[:, _PLACES] = old
    columns["biases.at"] = 2 * columns["biases.at"].astype(np.int64)
    return pack(2, about | {"biases": 2 * about["biases"]}, columns)
