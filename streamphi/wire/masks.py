"""A log line's template: the line with `*` in place of whatever changes from one time to the next.

The rules look at one line alone, so a template never changes its meaning. Each starts only at a
word's edge or at a mark, and stops at the next, so time is linear.
"""

import re
import zlib
from functools import lru_cache

MAX_LENGTH = 200  # Characters of a template: it fits the default limits.symbol_length.
_READ = 2000  # Characters of a line. What comes after them is a dump, not the message.
_AT_HAND = 8192  # Shapes of lines whose templates are kept,
_SHORT = 400  # if they have at most so many characters.
_SHORTEST_HEX = 7  # Letters, before a word of a to f is taken for a number.
_AS_ZEROS = str.maketrans("123456789", "0" * 9)
_LONG_NUMBER = re.compile("0000+")

# A terminal's control sequence, as `tput` writes one too. rsyslog spells the escape as #033.
_COLOUR = re.compile(r"(?:\x1b|#033)(?:\[[\d;:?]*[A-Za-z]|\(B)")
_DAY = "Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_MONTH = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_UNIT = "[KMGT]i?B|kB|B|bytes?|[mnu]?s|secs?|seconds?|mins?|minutes?|hours?|days?|[AP]M|UTC|GMT"
# Values that are known by their shape or their place, and may span several words.
_PHRASE = re.compile(
    rf"""\b(?:(?:{_DAY}),?\ )?(?:\d\d?\ )?(?:{_MONTH})\ \d+  # A date.
    | \b(?:[0-9a-fA-F]{{2}}:){{5,}}[0-9a-fA-F]{{2}}\b        # A hardware address.
    | (?<![\w+.-])[\w+.-]+://[^\s"']+                        # A URL.
    | (?<![\w<.])/[^\s"',;:()\[\]{{}}>]+                     # A path, with any query.
    | \b[A-Za-z]:(?=\\)                                      # A Windows path's drive.
    | (?<=\b[Uu]ser\ )(?!\w{{3,}}ed\b)[\w.-]+                # A name, but not "user deleted".
    | (?<=\bfor\ )[\w.-]+(?=\ from\ )
    | (?<=\w=)(?:"[^"=]*"|'[^'=]*'|[^\s=,;()\[\]{{}}]+)      # The value in key=value.
    | (?<!\w)(?:"[^\s"]*"|'[^\s']*')(?!\w)                   # A quoted name.
    """,
    re.VERBOSE,
)
_WORD = re.compile(r"""[^\s=,;:()\[\]{}<>"'|*]+""")
_VARIABLE_WORD = re.compile(
    r"""\d | \\ | .@.                         # A number, an id, a Windows path or an address.
    | ^(?![A-Za-z]+/[A-Za-z]+$).*/            # A path, but not "I/O".
    | ^[a-z][a-z_-]*(\.[a-z_-]+){2,}\.?$      # A host or a package.
    | \.(com|net|org|local|lan)\.?$
    | ^([a-f]{7,}|[A-F]{7,})$                 # Hexadecimal that happens to have no digit.
    """,
    re.VERBOSE,
)
# What a value brings along only at times: a unit, a bound, more values in brackets or in a list.
_TRIMMINGS = [
    re.compile(pattern)
    for pattern in (
        rf"(?<=\*) ?(?:{_UNIT})\b",
        r"<(?=\*(?!>))",
        r"(?<=\*) ?[(\[{][ *,:;]*[)\]}]",
        r"(?<=\*)[ *,:;|]*\*",
    )
]


def without_colours(line: str) -> str:
    r"""A line as a terminal would show it.

    >>> without_colours("\x1b[01;31m\x1b[Kfailed#033[0m")
    'failed'
    """
    return _COLOUR.sub("", line) if "\x1b" in line or "#033" in line else line


def mask(line: str) -> str:
    """The template of a line, of at most `MAX_LENGTH` characters.

    >>> mask("Failed password for root from 10.0.0.7 port 52683")
    'Failed password for * from * port *'
    """
    # No rule tells one digit from another, or three digits from more. So most lines look alike.
    shape = _LONG_NUMBER.sub("000", without_colours(line[:_READ]).translate(_AS_ZEROS))
    return _template_at_hand(shape) if len(shape) <= _SHORT else _template(shape)


def _template(line: str) -> str:
    text = _PHRASE.sub("*", " ".join(line.split()))
    text = _WORD.sub(_masked_word, text)
    for trimming in _TRIMMINGS:
        text = trimming.sub("", text)
    return _bounded(text)


_template_at_hand = lru_cache(_AT_HAND)(_template)


def _masked_word(match: re.Match[str]) -> str:
    word = match[0]
    if len(word) < _SHORTEST_HEX and word.isalpha():  # As most are.
        return word
    return "*" if "0" in word or _VARIABLE_WORD.search(word) else word


def _bounded(template: str) -> str:
    """A long template's start, and a checksum that keeps it apart from others that start alike."""
    if len(template) <= MAX_LENGTH:
        return template
    end = f"… {zlib.crc32(template.encode(errors='replace')):08x}"
    return template[: MAX_LENGTH - len(end)] + end
