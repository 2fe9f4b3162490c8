"""Files with a whole session on each line, as research on logs and clicks hands them round."""

import re
from collections import defaultdict
from collections.abc import Iterator

from streamphi.files.columns import Table
from streamphi.files.errors import FileError
from streamphi.files.source import Row, Source

_SYMBOL = re.compile(r"""[^\s,;|\[\]'"]+""")
_ARROWS = (">", "->", "=>", "→")
_SPMF_MARKS = ("-1", "-2")  # In the SPMF format, these end each step and each line.
_NAMED = re.compile(r"\s*([^\s,;:]+)[,;:\t] ?(?=[^\s,;]+( [^\s,;]+)+\s*$)")  # blk_7,5 5 22
_JUDGED = 2000  # Characters of a line.
_FEWEST_LINES, _FEWEST_SYMBOLS = 10, 3
_USES = 5  # How often the average symbol comes in the first lines, at least.


def table(source: Source) -> Table:
    """A row for each symbol. Its `case` is the name that starts the line, or else its place."""
    filled = [text[:_JUDGED] for text in source.head if not text.isspace()]
    named = 2 * sum(bool(_NAMED.match(text)) for text in filled) > len(filled)
    is_spmf = any(text.rstrip().endswith(" -1 -2") for text in filled)
    marks = _SPMF_MARKS if is_spmf else _ARROWS

    def rows() -> Iterator[Row]:
        for line, text in enumerate(source.lines, 1):
            symbols = (found[0] for found in _SYMBOL.finditer(text) if found[0] not in marks)
            case = next(symbols, "").removesuffix(":") if named else source.place(line)
            for symbol in symbols:
                yield line, {"case": case, "symbol": symbol}

    return Table(["case", "symbol"], rows(), "symbol")


def refuse(source: Source) -> None:
    """Refuses lines that look like sessions: few different words, in any place and number."""
    texts = (text[:_JUDGED] for text in source.head if not text.isspace())
    lines = [_SYMBOL.findall(_NAMED.sub("", text, count=1)) for text in texts]
    places = defaultdict(set)
    for words in lines:
        for place, word in enumerate(words):
            places[word].add(place)
    long = sum(len(words) >= _FEWEST_SYMBOLS for words in lines)
    if len(lines) < _FEWEST_LINES or 2 * long <= len(lines) or len({*map(len, lines)}) == 1:
        return
    repeating = sum(len({*words}) < len(words) for words in lines)
    wandering = sum(len(each) > 1 for each in places.values())
    few = _USES * len(places) <= sum(map(len, lines))
    numbered = all(word.isdigit() for word in places)
    if few and (numbered or 4 * repeating > len(lines) or 2 * wandering > len(places)):
        raise FileError(
            "looks like a whole session on each line: --format sessions reads it so, "
            "and --format lines takes each line as a symbol"
        )
