"""Numbers as devices and people type them: `21.5`, `"21,5"`, `35 F`, `1.234,5 kWh`, `$1 200`."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from streamphi.settings.inputs import NO_READING
from streamphi.wire.scalars import scalar_text
from streamphi.wire.skips import Skip

_LONGEST = 64  # Characters. No reading is longer, and the patterns below stay quick.
_CURRENCY_CODES = "EUR|USD|GBP|CHF|JPY|CNY|INR|AUD|CAD|NZD|BRL|MXN|ZAR|SEK|NOK|DKK|PLN|CZK|HUF|kr"
_CURRENCY = rf"(?:[A-Z]{{0,2}}[$£¥]|[¢\u20a0-\u20c0]|{_CURRENCY_CODES})"
_SPACING = " \u00a0\u2009\u202f'\u2019"  # What may stand between thousands.
# A unit starts with no digit or sign, and holds a digit only as a last power: m3/h, but not 1h30.
_UNIT = (
    r"(?:[^\W\d_]|[%°‰$£¥¢\u20a0-\u20c0/\"'])"
    r"(?:[^\W\d_]|[%°/·.()]|(?<=m)[23](?!\d)|(?<=°) ){0,11}"
)
_TYPED = re.compile(
    rf"(?P<sign>[+-]?)(?:(?P<currency>{_CURRENCY})\s?(?P<late_sign>-?))?"
    rf"(?P<digits>[1-9]\d{{0,2}}(?:[{_SPACING}]\d{{3}})+(?:[.,]\d+)?|[\d.,]+(?:[eE][+-]?\d+)?)"
    rf"\s*(?P<unit>{_UNIT})?"
)
# Pairs before the last three digits are India's grouping: 1,23,456.
_THOUSANDS = re.compile(
    r"[1-9](?:\d?(?:,\d\d)+(?=,)|\d{0,2})([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?"
)
_HEX = re.compile(r"0[xX][0-9a-fA-F]+|\d+[a-eA-E][a-fA-F]+")  # An id or a word, not a reading.
_UNSPACED = str.maketrans("", "", _SPACING)
_SCIENTIFIC = re.compile(r"[+-]?\d\.\d{1,20}[eE][+-]?\d\d?")  # As C's %e writes it.
_DECIMAL = re.compile(r"[+-]?(?:0|[1-9]\d*)(?:\.\d+)?")  # 007 and 12e45 may well be ids.
# Text that only a person would write for a number. Points alone may be an address or a version.
_AMOUNT = re.compile(rf"[+\u2212-]?(?:{_CURRENCY}|[\d.]++[,{_SPACING}$£¥\u20a0-\u20c0])")
_EXACT = 2**53  # Beyond this a float's digits are not its own.


def reading(value: object) -> float:
    """The finite number that a value stands for, or else a `Skip`. A unit is dropped.

    A lone point is a decimal point. So is a lone comma, unless it may mark thousands.

    >>> [reading(v) for v in (7, "21,5", "35 F", "-3.5°C", "1.234,5 kWh", "1,234,567")]
    [7.0, 21.5, 35.0, -3.5, 1234.5, 1234567.0]
    >>> [reading(v) for v in ("1 234,50 €", "-$1,200", "CHF 1'000", "kr 1 200", "EUR12.50")]
    [1234.5, -1200.0, 1000.0, 1200.0, 12.5]
    """
    if math.isfinite(number := plain_number(value)):
        return number
    if math.isfinite(number := _typed(scalar_text(value))):
        return number
    raise Skip("not_a_number")


def plain_number(value: Any) -> float:
    """The number that a value is, or spells as a program would. NaN for anything else."""
    try:
        return math.nan if type(value) is bool else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def measured(value: object) -> float | None:
    """As `reading`, but None for what devices send when they have no reading."""
    if math.isfinite(number := plain_number(value)):
        return number
    if value is None or value != value or (type(value) is str and value in ("", *NO_READING)):
        return None
    return reading(value)


def comparable(text: str) -> str:
    """One spelling for all the decimals of one size. Any other text is given back.

    >>> [comparable(text) for text in ("85.00", "+21.50", "-0.0", "1.00e+02", "007", "on")]
    ['85', '21.5', '0', '100', '007', 'on']
    """
    if "." not in text and text[:1] != "+":
        return text
    if _SCIENTIFIC.fullmatch(text):
        text = f"{Decimal(text):f}"
    elif not _DECIMAL.fullmatch(text):
        return text
    plain = (text.rstrip("0").removesuffix(".") if "." in text else text).removeprefix("+")
    return "0" if plain == "-0" else plain


def numbers_among(texts: Iterable[str]) -> frozenset[float]:
    return frozenset(filter(math.isfinite, map(plain_number, texts)))


def side_text(value: object) -> str:
    """A side value as text. That of a number, however it was written, is one that `float` reads.

    >>> [side_text(v) for v in (1e300, "1 200,50 €", "$80", "3A", "10.0.0.1", "1,234")]
    ['1e+300', '1200.5', '80', '3A', '10.0.0.1', '1,234']
    """
    if type(value) is not str:
        text = scalar_text(value)
        return text if len(text) <= _LONGEST else repr(float(text))
    if not _AMOUNT.match(value) or value[-1].isalpha():
        return value
    try:
        number = reading(value)
    except Skip:
        return value
    return scalar_text(number) if abs(number) < _EXACT else value


def _typed(text: str) -> float:
    text = text.rstrip("\0").strip().replace("\N{MINUS SIGN}", "-")
    if len(text) > _LONGEST or _HEX.fullmatch(text) or not (match := _TYPED.fullmatch(text)):
        return math.nan
    digits = match["digits"].translate(_UNSPACED)
    if grouped := _THOUSANDS.fullmatch(digits):
        # Dollars, pounds, yen and rupees that stand first are written with a decimal point.
        english = grouped[1] == "," and match["currency"] in ("$", "US$", "£", "¥", "₹")
        if english or digits.count(",") + digits.count(".") > 1:
            digits = digits.replace(grouped[1], "")
        elif grouped[1] == ",":
            raise Skip("unclear_number")
    try:
        return float(match["sign"] + (match["late_sign"] or "") + digits.replace(",", "."))
    except ValueError:
        return math.nan
