"""Fills in a kernel's one record from Python, several times as fast as numpy would."""

import struct
from collections.abc import Callable
from functools import partial

from streamphi.core.kit.compiling import Array


def writer(record: Array) -> Callable[..., None]:
    """A function that takes the fields in order. Each must be a number of eight bytes.

    >>> import numpy as np
    >>> record = np.zeros(1, [("count", "<i8"), ("share", "<f8")])
    >>> writer(record)(3, 0.5)
    >>> record.item()
    (3, 0.5)
    """
    kind = record.dtype
    codes = "".join("d" if kind[at].kind == "f" else "q" for at in kind.names or ())
    return partial(struct.pack_into, f"<{codes}", record.view("u1").data, 0)
