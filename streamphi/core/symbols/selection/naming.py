"""Names for maps, from digests that are the same in every process and every release."""

_MASK = (1 << 64) - 1
_PRIME_1, _PRIME_2, _PRIME_5 = 11400714785074694791, 14029467366897019727, 2870177450012600261
_MODULUS, _LENGTH_SALT = (1 << 61) - 1, _PRIME_5 ^ 3527539


def digest(items: tuple[object, ...]) -> int:
    """64 bits from nested tuples of integers, by rounds of xxHash.

    It agrees with `hash` on 64-bit CPython 3.11, by which the first release named its maps.

    >>> short_name("tree", digest((1, (2, -3))))
    'tree-fc95'
    """
    mixed = _PRIME_5
    for item in items:
        if isinstance(item, tuple):
            part = digest(item)
        else:
            assert isinstance(item, int)
            part = item % (_MODULUS if item >= 0 else -_MODULUS)
        mixed = (mixed + part * _PRIME_2) & _MASK
        mixed = (mixed << 31 | mixed >> 33) * _PRIME_1 & _MASK
    return (mixed + (len(items) ^ _LENGTH_SALT)) & _MASK


def short_name(prefix: str, number: int) -> str:
    return f"{prefix}-{number >> 40 & 0xFFFF:04x}"
