"""The work of `streamphi replay` once its options are checked: reading, learning and writing."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

import msgspec
import typer
from rich.console import Console

from streamphi.cli.common import fail
from streamphi.files.columns import ReadOptions
from streamphi.files.events import EventReader
from streamphi.files.source import FileError, Source, opened
from streamphi.reports.wording import printable
from streamphi.settings import Settings
from streamphi.store import Store, StoreError

if TYPE_CHECKING:
    from streamphi.files.playback import Outputs, Playback
    from streamphi.reports.result import Result
    from streamphi.reports.streams import RecordingResult
    from streamphi.stream.stream import Stream

_STANDARD = Path("-")


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the command line asks for. `lines` are the paths of `Outputs`, in their order."""

    files: list[Path]
    encoding: str | None
    options: ReadOptions
    name: str  # The stream's.
    state_dir: Path | None
    accept_loss: bool
    again: bool
    freeze_after: int | None
    as_json: bool
    lines: tuple[Path | None, ...]
    html: Path | None
    dot: Path | None
    mermaid: Path | None

    @property
    def console(self) -> Console:
        """Where the report is printed: not among the lines of an output."""
        outputs = (*self.lines, self.html, self.dot, self.mermaid)
        return Console(stderr=_STANDARD in outputs, highlight=False)


def run(request: Request, settings: Settings) -> None:
    try:
        with opened(*request.files, encoding=request.encoding) as source:
            events = EventReader(source, request.options, settings, request.name)
            if events.recording is None:
                _one_stream(request, settings, source, events)
            else:
                _all_streams(request, settings, source, events)
    except FileError as error:
        fail(f"{error.file or _input_name(request.files)} {error}")
    except StoreError as error:
        fail(error)
    except BrokenPipeError:
        raise  # Typer ends quietly when a pipe's reader has seen enough.
    except OSError as error:
        fail(f"cannot write {error.filename or 'the output'}: {error.strerror}")


def _input_name(files: list[Path]) -> str:
    return str(files[0]) if len(files) == 1 and files != [_STANDARD] else "the input"


def _compile() -> None:
    """Called late, as is whatever imports the core, so that a mistake doesn't wait for it."""
    from streamphi.daemon.kernels import compile_kernels

    with Console(stderr=True).status("Starting") as status:
        compile_kernels(status.update)


def _one_stream(request: Request, settings: Settings, source: Source, events: EventReader) -> None:
    from streamphi.core.learner import Learner
    from streamphi.files.playback import Playback
    from streamphi.files.repeats import unless_learnt
    from streamphi.stream.stream import Stream

    name, model = request.name, events.model
    has_own_table = settings.for_stream(name) is not settings.models()[0][1]
    if request.options.stream and settings.streams and not has_own_table:
        source.notes.append(f"the config has no [streams.{name}], so [model] applies")
    with ExitStack() as stack:
        store = stack.enter_context(Store(request.state_dir)) if request.state_dir else None
        _compile()
        stored = store and store.stream(name, model, accept_loss=request.accept_loss)
        learner = stored.learner if stored else Learner(model)
        if learner.frozen:
            fail(f"the stream {name} is frozen, and would learn nothing: resume it first")
        # The file's ids and those that came live say nothing about each other, so the
        # learner is fed through one Stream and stored with another.
        replayed, kept = Stream(name, learner, settings.limits), stored or Stream(name, learner)
        playback = Playback(
            replayed,
            source,
            freeze_after=request.freeze_after,
            traced=bool(request.html),
            **_outputs(request, stack)._asdict(),
        )
        if store:
            events.bins.recall(store.remembered())
        playback.play(
            unless_learnt(source, events, kept.own.files, request.again) if store else events
        )
        if span := events.listening.span:
            playback.listen_until(span[1])
        if store:
            store.journal.next.remembered.update(events.bins.to_store())
            learner.interrupt()  # The time from the file's end until the daemon's start.
            store.save(kept)
        result = playback.finish()
    _write_documents(request, result, playback, replayed)
    if request.as_json:
        _print_json(result)
    else:
        _print_report(request.console, result, playback, replayed)


def _all_streams(request: Request, settings: Settings, source: Source, events: EventReader) -> None:
    _, _, sessions = request.lines
    if sessions or request.dot or request.mermaid or request.options.end_cases:
        raise FileError("holds MQTT messages: name one stream with --stream for that option")
    _compile()
    from streamphi.files.all_streams import AllStreams
    from streamphi.reports.streams import paged_recording, printed_recording
    from streamphi.views.html import report_page
    from streamphi.views.terminal import lines

    with ExitStack() as stack:
        streams = AllStreams(source, settings, _outputs(request, stack), request.freeze_after)
        streams.play(events.recording or ())
    result = streams.finish()
    if request.html:
        _write(request.html, report_page(paged_recording(result, streams.alerts)))
    if request.as_json:
        _print_json(result)
    else:
        request.console.print(lines(printed_recording(result)))


def _outputs(request: Request, stack: ExitStack) -> "Outputs":
    from streamphi.files.playback import Outputs

    return Outputs(
        *(stack.enter_context(_created(path)) if path else None for path in request.lines)
    )


def _write_documents(
    request: Request, result: "Result", playback: "Playback", stream: "Stream"
) -> None:
    if request.html:
        from streamphi.reports.replay import map_coverage, paged_report
        from streamphi.reports.replay_readings import reading_plots
        from streamphi.views.html import report_page
        from streamphi.views.map_document import active_map

        report = paged_report(result, playback.alerts, stream)
        active = active_map(stream.learner) if result.scores_symbols else None
        plots = reading_plots(playback.readings, result.timezone)
        _write(request.html, report_page(report, active, map_coverage(result), plots))
    if request.dot or request.mermaid:
        from streamphi.core import export

        for path, render in ((request.dot, export.dot), (request.mermaid, export.mermaid)):
            if path:
                _write(path, render(result.map))


def _print_json(result: "Result | RecordingResult") -> None:
    typer.echo(msgspec.json.encode(result))
    for warning in result.warnings:
        typer.echo(f"streamphi: warning: {printable(warning)}", err=True)


def _print_report(
    console: Console, result: "Result", playback: "Playback", stream: "Stream"
) -> None:
    from streamphi.reports.replay import map_coverage, printed_outlook, printed_report
    from streamphi.views.drawing import fitted_tree
    from streamphi.views.terminal import lines

    console.print(lines(printed_report(result, stream.learner.settings, playback.alerts)))
    if result.scores_symbols:
        below = lines(map_coverage(result), printed_outlook(result))
        console.print("", fitted_tree(result.map, console), below)


@contextmanager
def _created(path: Path) -> Iterator[IO[bytes]]:
    if path == _STANDARD:
        yield (output := typer.get_binary_stream("stdout"))
        output.flush()
    else:
        with path.open("wb") as output:
            yield output


def _write(path: Path, text: str) -> None:
    with _created(path) as output:
        output.write(text.encode())
