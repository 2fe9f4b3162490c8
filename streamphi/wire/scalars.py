"""A single JSON value as text, and text cut to a limit."""

import math
from hashlib import blake2b

from streamphi.core.values import symbol_text
from streamphi.wire.skips import Skip


def scalar_text(value: object) -> str:
    """The one spelling of a JSON value that should be a single one."""
    if isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    if type(value) is bool:
        return "true" if value else "false"
    if isinstance(value, int | float):
        if isinstance(value, float) and not math.isfinite(value):
            raise Skip("not_a_number")
        return symbol_text(value)
    raise Skip("null" if value is None else "not_scalar")


def shortened(text: str, limit: int) -> str:
    """The text or, if it is over the limit, its start and a digest that keeps it distinct.

    >>> shortened("a" * 20, 20), shortened("a" * 21, 20)[:8]
    ('aaaaaaaaaaaaaaaaaaaa', 'aaaaaaa…')
    """
    if len(text) <= limit:
        return text
    end = f"…{digest(text)}"
    return text[: max(limit - len(end), 0)] + end


def digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=6).hexdigest()
