"""Keeps `replay` from teaching a stored stream the same file twice."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b

import msgspec

from streamphi.files.source import FileError, Source
from streamphi.stream.passing import Numbered

_KEPT_FILES = 1000  # Years of daily exports.


def unless_learnt(
    source: Source, events: Iterable[Numbered], files: list[tuple[int, str]], again: bool
) -> Iterator[Numbered]:
    """Pass the events on, and at their end add them to `files`, as a count and a digest.

    It goes by the events, so it also knows a file that was renamed, zipped or added to.
    """
    counts = {count for count, _ in files}
    digest, count = blake2b(digest_size=16), 0
    for count, (line, event) in enumerate(events, 1):
        digest.update(msgspec.json.encode(event, order="sorted"))
        if count in counts and not again and (count, digest.hexdigest()) in files:
            raise FileError(
                f"was learnt by this stream already, up to {source.place(line)} "
                f"({count:,} events). Nothing was stored: leave those out, "
                "or pass --again to learn them twice"
            )
        yield line, event
    files[:] = [*files, (count, digest.hexdigest())][-_KEPT_FILES:]
