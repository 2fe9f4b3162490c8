"""The check of a user's regular expression, which must be valid and cheap to compile."""

import regex

MAX_SIZE = 100_000  # Such a pattern compiles in a fraction of a second, in some 30 MB.
_TOKEN = regex.compile(
    r"\{\s*(?P<least>\d+)[\s\d,]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|.", flags=regex.DOTALL
)


def checked_regex(pattern: str) -> str:
    """The pattern, or a ValueError that says what is wrong with it."""
    if len(pattern) > MAX_SIZE or _unrolled_size(pattern) > MAX_SIZE:
        raise ValueError(
            f"is too large: with its repeats written out it has over {MAX_SIZE:,} characters. "
            "Write + or * in place of large counts, and put fewer repeats inside each other"
        )
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"should be a regular expression ({error})") from None
    return pattern


def _unrolled_size(pattern: str) -> int:
    """The compiler copies a repeat's body once for each time that it must match, and once more.

    >>> _unrolled_size("ab*"), _unrolled_size("(a{9}b){99}")
    (3, 1200)
    """
    size = last = 0  # Of all so far, and of the item that a repeat would apply to.
    group_starts: list[int] = []
    for token in _TOKEN.finditer(pattern):
        if token["least"] or token[0] == "+":
            copies = int((token["least"] or "1")[:9]) * last
            size += copies
            last += copies
        elif token[0] == ")" and group_starts:
            last = size - group_starts.pop()
        elif not token[0].isspace() or last <= 1:  # In verbose mode a space may precede a repeat.
            if token[0] == "(":
                group_starts.append(size)
            size += 1
            last = 1
        if size > MAX_SIZE:
            break
    return size
