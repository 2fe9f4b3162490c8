"""XES (IEEE 1849), the XML format of process logs: traces of events, each with attributes."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from xml.parsers import expat

from streamphi.files.columns import Table
from streamphi.files.source import MAX_LINE, FileError, Source

_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<[?!A-Za-z]")
_ROOT = re.compile(rb"<(\w+:)?log[\s>]")
_CLASSIFIER_KEY = re.compile(r"'[^']+'|\S+")
_SHORT_NAMES = {
    "concept:name": "activity",
    "time:timestamp": "time",
    "lifecycle:transition": "lifecycle",
    "org:resource": "resource",
}
_SAMPLE = 200  # Events that show which attributes the log has.
_PIECE = 2**16  # Bytes parsed at once, so that a log on one line holds few events at a time.
_MAX_NESTING = 100  # An event's attribute lies at depth 4, and few have attributes of their own.
_MAX_NAMES = 10_000  # Different names of elements and their parts, which the parser keeps.
_MAX_ATTRIBUTES = 10_000  # Of one trace or event. Wide logs have a few hundred.

Attributes = dict[str, str]


def is_log(source: Source) -> bool:
    """Whether the file starts as XES does."""
    start = source.start
    return bool(_XML.match(start) and _ROOT.search(start)) and (
        b"xes" in start or b"<trace" in start
    )


def table(source: Source, symbol_is_named: bool) -> Table:
    """The events as rows, each with its own attributes and its trace's."""
    reader = _Reader(source.history.encoding)
    rows = ((line, trace | event) for line, event, trace in _events(source, reader))
    head = list(islice(rows, _SAMPLE))
    if reader.classifier not in ([], ["activity"]) and not symbol_is_named:
        template = " ".join(f"{{{column}}}" for column in reader.classifier)
        source.notes.append(
            "the symbol is the activity, but the log's own classifier differs: "
            f'--symbol "{template}" follows it'
        )
    names = [*dict.fromkeys(name for _, row in head for name in row)]
    aliases = _SHORT_NAMES | {"case:concept:name": "case"}
    return Table(names, chain(head, rows), "activity", sampled=True, aliases=aliases)


def _events(source: Source, reader: "_Reader") -> Iterator[tuple[int, Attributes, Attributes]]:
    """Each event's line, its attributes and its trace's."""
    try:
        for piece in source.chunks(_PIECE):
            yield from reader.feed(piece)
        yield from reader.feed(b"", last=True)
    except expat.ExpatError as error:
        hint = _encoding_hint(error)
        raise FileError(f"is not well-formed XML, or is cut short: {error}{hint}") from None
    except (LookupError, ValueError) as error:
        raise FileError(f"has an encoding that can't be read ({error}): save it as UTF-8") from None


def _encoding_hint(error: expat.ExpatError) -> str:
    about_bytes = (expat.errors.XML_ERROR_INVALID_TOKEN, expat.errors.XML_ERROR_INCORRECT_ENCODING)
    hint = ". If its encoding is not the one that it declares, name that with --encoding"
    return hint if expat.errors.messages[error.code] in about_bytes else ""


class _Reader:
    """Holds one trace's attributes and one event's, and no tree."""

    def __init__(self, encoding: str | None = None) -> None:
        self._parser = expat.ParserCreate(encoding)
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.StartDoctypeDeclHandler = self._refuse_doctype
        self.classifier: list[str] = []  # The columns of the log's first, which is its default.
        self._path: list[str] = []
        self._names: set[str] = set()
        self._trace: Attributes = {}
        self._event: Attributes = {}
        self._ready: list[tuple[int, Attributes, Attributes]] = []
        self._traces = self._line = 0
        self._waiting: list[bytes] = []
        self._held = 0  # Bytes parsed since the last event ended.
        self._unparsed = 0  # Bytes in `_waiting`.

    def feed(self, text: bytes, last: bool = False) -> list[tuple[int, Attributes, Attributes]]:
        """The events that are complete by now."""
        self._waiting.append(text)
        self._unparsed += len(text)
        # An unfinished tag is scanned from its start at each call, so the calls get ever rarer.
        if self._unparsed < max(_PIECE, self._held) and not last:
            return []
        self._held += self._unparsed
        text, self._waiting, self._unparsed = b"".join(self._waiting), [], 0
        self._parser.Parse(text, last)
        if self._held > MAX_LINE:
            raise self._too_large(f"{MAX_LINE:,} bytes without an event")
        ready, self._ready = self._ready, []
        return ready

    def _start(self, tag: str, parts: Attributes) -> None:
        parent = self._path[-1] if self._path else ""
        self._path.append(kind := tag.rpartition(":")[2])
        self._names.update((tag, *parts))
        if len(self._path) > _MAX_NESTING or len(self._names) > _MAX_NAMES:
            raise self._too_large(f"{_MAX_NESTING} levels or {_MAX_NAMES:,} kinds of element")
        if kind == "trace":
            self._traces += 1
            self._trace = {"case": f"trace {self._traces}"}
        elif kind == "event":
            self._event, self._line = {}, self._parser.CurrentLineNumber
        elif kind == "classifier" and parts.get("scope", "event") == "event":
            keys = (key.strip("'") for key in _CLASSIFIER_KEY.findall(parts.get("keys", "")))
            self.classifier = self.classifier or [_SHORT_NAMES.get(key, key) for key in keys]
        elif "key" in parts and "value" in parts:
            key, value = parts["key"], parts["value"].strip()
            if parent == "event":
                self._keep(key, value)
            elif parent == "trace":
                self._trace["case" if key == "concept:name" and value else f"case:{key}"] = value
            if len(self._event) + len(self._trace) > _MAX_ATTRIBUTES:
                raise self._too_large(f"{_MAX_ATTRIBUTES:,} attributes in an event and its trace")

    def _keep(self, key: str, value: str) -> None:
        """An attribute that happens to have one of our short names doesn't take its place."""
        taken = key in (*_SHORT_NAMES.values(), "case")
        self._event[f"event:{key}" if taken else _SHORT_NAMES.get(key, key)] = value

    def _end(self, _: str) -> None:
        kind = self._path.pop()
        if kind == "event":
            self._ready.append((self._line, self._event, self._trace))
            self._event, self._held = {}, 0
        elif kind == "trace":
            self._trace = {}

    def _refuse_doctype(self, *_: object) -> None:
        # Entities are declared there, and can make a small file huge or name another file.
        raise FileError("has a DOCTYPE, which XES doesn't use: remove it")

    def _too_large(self, what: str) -> FileError:
        return FileError(f"has more than {what}, by line {self._parser.CurrentLineNumber}")
