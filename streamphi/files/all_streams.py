"""A recording's messages as the daemon would take them: each stream learns its own, in one pass."""

from collections.abc import Iterable

from streamphi.core.learner import Learner
from streamphi.files import decoding
from streamphi.files.playback import Outputs, Playback, no_events, progress
from streamphi.files.recorded_bins import RecordedBins
from streamphi.files.recordings import Listening, Recorded
from streamphi.files.source import Source
from streamphi.reports.streams import RecordingResult, recording_result
from streamphi.reports.tallies import AlertTally
from streamphi.settings import Settings
from streamphi.stream.passing import Numbered
from streamphi.stream.stream import Stream

MAX_STREAMS = 2000  # All are in memory at once, as none can sleep in a store.
_HELD = 16_384  # Events that are gathered before their streams learn them.


class AllStreams:
    """The playbacks of a recording's streams. `alerts` has those of them all."""

    def __init__(
        self, source: Source, settings: Settings, outputs: Outputs, freeze_after: int | None
    ) -> None:
        self._source = source
        self._settings = settings
        self._outputs = outputs
        self._freeze_after = freeze_after
        self._playbacks: dict[str, Playback] = {}
        self._listening = Listening()
        self.alerts = AlertTally()

    def play(self, messages: Iterable[Recorded]) -> None:
        """Raises `FileError` if no message gives an event."""
        source, settings = self._source, self._settings
        held: dict[str, list[Numbered]] = {}
        found = decoding.events(source, self._listening.to(messages), settings, RecordedBins(None))
        with progress(source, self._outputs) as show:
            for count, (stream, line, event) in enumerate(found, 1):
                if stream in self._playbacks or self._begin(stream):
                    held.setdefault(stream, []).append((line, event))
                else:
                    source.skip("too_many_streams", line)
                if count % _HELD == 0:
                    self._learn(held)
                    show(count)
            self._learn(held)
        if not self._playbacks:
            raise no_events(source)
        if span := self._listening.span:
            for playback in self._playbacks.values():
                playback.listen_until(span[1])

    def finish(self) -> RecordingResult:
        source = self._source
        streams = [each.finish(with_file=False) for each in self._playbacks.values()]
        span = self._listening.span
        notes, warnings = source.history.account.told()
        warnings += (f"{each.stream}: {text}" for each in streams for text in each.warnings)
        return recording_result(streams, span, dict(source.skipped), notes, warnings)

    def _begin(self, name: str) -> bool:
        """Start a stream, if there is room for it."""
        limits = self._settings.limits
        if len(self._playbacks) >= min(limits.streams, MAX_STREAMS):
            return False
        stream = Stream(name, Learner(self._settings.for_stream(name)), limits)
        self._playbacks[name] = Playback(
            stream,
            self._source,
            freeze_after=self._freeze_after,
            on_alert=self.alerts.add,
            **self._outputs._asdict(),
        )
        return True

    def _learn(self, held: dict[str, list[Numbered]]) -> None:
        for name, events in held.items():
            self._playbacks[name].take(events)
        held.clear()
