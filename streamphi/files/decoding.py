"""Events from recorded messages, through the config's inputs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

import msgspec

from streamphi.core.values import Event
from streamphi.files.recorded_bins import RecordedBins
from streamphi.files.recordings import Recorded
from streamphi.files.source import FileError, Source
from streamphi.reports.wording import counted
from streamphi.settings import Settings
from streamphi.settings.inputs import Input, Side
from streamphi.stream.passing import Numbered
from streamphi.wire.decoder import Decoder

MAX_SIDES = 256  # Events are held by the thousand. A stream uses 32 side fields by default.


Routed = tuple[str, int, Event]
"""An event's stream, its line, and the event."""


def of_stream(source: Source, found: Iterable[Routed], stream: str) -> Iterator[Numbered]:
    for name, line, event in found:
        if name == stream:
            yield line, event
        else:
            source.skip("other_stream", line)


def events(
    source: Source, messages: Iterable[Recorded], settings: Settings, bins: RecordedBins
) -> Iterator[Routed]:
    """The events of all streams.

    With automatic bins the messages are read twice: for the edges, and then for the events.
    """
    binned = [given for given in settings.inputs if _has_auto_bins(given)]
    if not binned:
        yield from _decoded(source, messages, Decoder(settings, patient=True))
        return
    with _spool() as spool:
        first = _decoder(settings, binned, bins)
        for each in messages:
            decoded = first.decode(each.topic, each.payload, each.retained, each.arrival)
            bins.note(decoded.remembered)
            spool.write(msgspec.json.encode(each) + b"\n")
        bins.finish(first.memory)
        spool.seek(0)
        again = (msgspec.json.decode(line, type=Recorded) for line in spool)
        second = _decoder(settings, settings.inputs, bins)
        for stream, line, event in _decoded(source, again, second):
            if event.side:
                bins.use(stream, event.side.values())
            yield stream, line, event
    if early := bins.early():
        source.notes.append(
            "the file is short for automatic bins, so those of "
            f"{counted(early, 'source')} come from fewer readings than they would live"
        )


def _decoded(source: Source, messages: Iterable[Recorded], decoder: Decoder) -> Iterator[Routed]:
    for line, topic, payload, retained, arrival in messages:
        decoded = decoder.decode(topic, payload, retained, arrival)
        for reason in decoded.skips:
            source.skip(reason, line)
        for name, batch in decoded.batches:
            for event in batch:
                if event.side and len(event.side) > MAX_SIDES:
                    source.skip("too_many_values", line)
                else:
                    yield name, line, event


def _has_auto_bins(given: Input) -> bool:
    sides = [side for side in given.side.values() if isinstance(side, Side)]
    return any(reading.bins == "auto" for reading in (given, *sides))


def _decoder(settings: Settings, inputs: Sequence[Input], bins: RecordedBins) -> Decoder:
    decoder = Decoder(settings.model_copy(update={"inputs": tuple(inputs)}), patient=True)
    decoder.recall(bins.entries())
    return decoder


@contextmanager
def _spool() -> Iterator[IO[bytes]]:
    """A temporary file for the messages, since the standard input can't be read twice."""
    try:
        with TemporaryFile() as spool:
            yield spool
    except OSError as error:
        raise FileError(f"could not be copied to the temporary folder: {error.strerror}") from None
