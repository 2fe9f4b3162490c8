"""Hashes for kernels. They wrap round in unsigned numbers: numba assumes that signed ones never do.

The upper bits of a hash are the well mixed ones. Snapshots hold tables that were filled by them.
"""

import numpy as np

from streamphi.core.kit.compiling import helper

_GOLDEN, _OTHER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0x2545F4914F6CDD1D)


@helper
def scatter(number: int) -> int:
    return int(np.int64(np.uint64(number) * _GOLDEN))


@helper
def mix(first: int, second: int) -> int:
    """A hash of two numbers."""
    spread = np.uint64(first) * _OTHER
    return int(np.int64(((spread ^ spread >> np.uint64(32)) + np.uint64(second + 1)) * _GOLDEN))
