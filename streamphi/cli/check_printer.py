"""What `check` prints: a config in plain words, and the fate of each message."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
import typer
from rich.console import Console
from rich.text import Text

from streamphi.cli.dead_targets import dead_symbols
from streamphi.core.options import ModelSettings, Target
from streamphi.core.values import Event
from streamphi.reports.wording import printable
from streamphi.settings import Settings
from streamphi.settings.inputs import Input
from streamphi.stream.admission import admit
from streamphi.stream.ids import RecentIds
from streamphi.stream.records import Heard
from streamphi.wire.decoder import Decoded, Decoder
from streamphi.wire.skips import REASONS, ROUTINE
from streamphi.wire.sources import unheeded_fields
from streamphi.wire.sparkplug_inputs import PAYLOAD_OPENERS

_PREVIEW = 80  # Characters of a payload: a terminal's line.
_EVENTS_SHOWN = 20  # Of one batch, so that it fits on a screen.


class CheckPrinter:
    """Decodes messages as a daemon with no stored state would, and prints the outcome."""

    def __init__(self, settings: Settings, as_json: bool) -> None:
        self.decoder = Decoder(settings, patient=True)
        self.messages = 0
        self._settings = settings
        self._as_json = as_json
        self._console = Console(stderr=as_json, highlight=False, soft_wrap=True)
        self._events = 0
        self._ids: dict[str, RecentIds] = defaultdict(RecentIds)
        self._skips: Counter[str] = Counter()

    def describe(self, config: Path | None) -> None:
        settings = self._settings
        self.say(
            f"{config} is valid." if config else "No config: the defaults apply.", "bold green"
        )
        self.say(f"Broker: {settings.mqtt.broker}, as {settings.mqtt.client_id}")
        self.say(f"Subscribes to: {', '.join(self.decoder.subscriptions)}")
        self.say(f"Time zone: {settings.for_stream('').timezone}")
        if ending := _session_ending(settings.model):
            self.say(f"Sessions are judged {ending}")
        for number, given in enumerate(settings.inputs):
            topics = ", ".join(given.topic)
            self.say(f"inputs[{number}]: {_what_is_read(given)} of {topics} -> {given.stream}")
        for name, model in settings.streams.items():
            facts = [f"target {target.name} {_question(target)}" for target in model.targets]
            if model.timezone != settings.model.timezone:
                facts.append(f"time zone {model.timezone}")
            if (own := _session_ending(model)) != ending:
                facts.append(f"sessions are judged {own}" if own else "sessions are not judged")
            self.say(f"Stream {name}: {', '.join(facts) or 'no targets'}")
        for doubt in self._doubts():
            self.say(f"Warning: {doubt}", "yellow")

    def show(self, topic: str, payload: bytes, retained: bool, arrival: float | None) -> None:
        decoded = self.decoder.decode(topic, payload, retained, arrival, time.time())
        self._admit(decoded, arrival)
        self.messages += 1
        self._events += sum(len(events) for _, events in decoded.batches)
        self._skips.update(decoded.skips)
        if self._as_json:
            events = [
                {"stream": stream} | msgspec.to_builtins(event)
                for stream, batch in decoded.batches
                for event in batch
            ]
            typer.echo(
                msgspec.json.encode({"topic": topic, "events": events, "skips": decoded.skips})
            )
            return
        preview = payload[: 4 * _PREVIEW].decode(errors="replace")  # Up to 4 bytes a character.
        if (
            "undecodable" in decoded.skips
            or payload.startswith(PAYLOAD_OPENERS)
            or "\ufffd" in preview[:-1]
        ):
            preview = f"({len(payload):,} bytes)"
        title = Text.assemble("\n" * (self.messages == 1), (printable(topic, 200), "cyan"), "  ")
        self._console.print(title.append(printable(preview, _PREVIEW), "dim"))
        for line, style in self._outcome(decoded):
            self._console.print(Text(f"    {printable(line)}", style))

    def sum_up(self, warnings: Iterable[str] = ()) -> None:
        self._console.print()
        skipped = ", ".join(f"{count:,} {reason}" for reason, count in self._skips.most_common())
        totals = f"Messages: {self.messages:,}. Events: {self._events:,}."
        self.say(f"{totals} Skipped: {skipped or 'none'}.", "bold")
        for warning in warnings:
            self.say(f"Warning: {warning}", "yellow")

    def say(self, line: str, style: str = "") -> None:
        self._console.print(Text(printable(line), style))

    def _admit(self, decoded: Decoded, arrival: float | None) -> None:
        """Leave out what a stream would not learn."""
        batches, decoded.batches, settings = decoded.batches, [], self._settings
        for stream, events in batches:
            ids, model = self._ids[stream], settings.for_stream(stream)
            heard = Heard(listened=arrival or ids.listened)
            new, skips = admit(events, heard, ids, model, settings.limits)
            decoded.skips += skips
            decoded.batches += [(stream, [*new])] if new else []

    def _outcome(self, decoded: Decoded) -> Iterator[tuple[str, str]]:
        for stream, events in decoded.batches:
            for event in events[:_EVENTS_SHOWN]:
                yield f"-> {stream}: {self._spelt(stream, event)}", "green"
            if len(events) > _EVENTS_SHOWN:
                yield f"-> {stream}: and {len(events) - _EVENTS_SHOWN:,} more", "green"
        for reason, count in Counter(decoded.skips).items():
            times = f" {count:,} times" if count > 1 else ""
            yield (
                f"skipped{times}, {reason}: {REASONS[reason]}",
                "" if reason in ROUTINE else "yellow",
            )
        if not decoded.batches and not decoded.skips:
            yield "kept as a side value for later events", ""

    def _spelt(self, stream: str, event: Event) -> str:
        details = {"key": event.key, "id": event.id, "action": event.action, "reward": event.reward}
        zone = ZoneInfo(self._settings.for_stream(stream).timezone or "UTC")
        for name, moment in (("time", event.time), ("due", event.due)):
            if moment is not None:
                details[name] = datetime.fromtimestamp(moment, zone).isoformat()
        details |= {f"side.{name}": value for name, value in (event.side or {}).items()}
        listed = ", ".join(
            f"{name} {value}" for name, value in details.items() if value is not None
        )
        said = [f"{name} = {value:.15g}" for name, value in (event.readings or {}).items()]
        what = ", ".join(filter(None, [event.symbol, *said, "its key ends" * event.end]))
        what = what or "a sign of life"
        return f"{what}  ({listed})" if listed else what

    def _doubts(self) -> Iterator[str]:
        """What is valid, but probably not meant."""
        settings = self._settings
        for name in settings.streams:
            if not {*name} & {"+", "#"} and not self.decoder.may_feed(name):
                yield f"no input feeds the stream {name}, so its settings have no effect"
        yield from dead_symbols(settings)
        for number, given in enumerate(settings.inputs):
            model = settings.for_stream(given.stream)
            if given.time and model.time == "none":
                yield f'inputs[{number}] reads a time, which informs nothing without time = "event"'
            if given.alive and model.time == "none":
                yield (
                    f"inputs[{number}] gives signs of life, but no alert names a dead device "
                    'unless its stream has time = "arrival" or "event"'
                )
            compares = given.changes_only or given.newly_raised or given.counter
            for name in unheeded_fields(given) if compares else ():
                yield (
                    f"inputs[{number}] compares a value with the last of any {name}: "
                    f'set per = "{name}" to keep them apart, or per = "{{topic}}" if that is meant'
                )
            if (given.field or not given.has_symbol) and not given.time and model.time == "event":
                yield f'inputs[{number}] names no time field, but its stream has time = "event"'


def _question(target: Target) -> str:
    if target.late_after:
        return f"late after {target.late_after}"
    if target.reading is None:
        return f"within {target.within}"
    limit = f"above {target.above:g}" if target.below is None else f"below {target.below:g}"
    return f"({target.reading} {limit}) within {target.within}"


def _what_is_read(given: Input) -> str:
    value = f"the field {given.field}" if given.field else "the payload"
    parts = [value] if given.has_symbol else []
    if given.readings:
        parts.append(f"the readings {', '.join(given.readings)}")
    return " and ".join(parts) or "signs of life"


def _session_ending(model: ModelSettings) -> str:
    """When a session gets its verdict, or "" if it gets none.

    >>> _session_ending(ModelSettings(time="event", end_symbols=["logout"], key_timeout="30m"))
    'at logout, or when idle for 30m'
    """
    ways = [f"at {' or '.join(model.end_symbols)}"] if model.end_symbols else []
    if model.marked_ends:
        ways.append("at an event that is marked as the end")
    if model.key_timeout != "auto":
        ways.append(f"when idle for {model.key_timeout}")
    return ", or ".join(ways) if model.judges_sessions else ""
