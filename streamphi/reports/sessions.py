"""A replay's sessions in words: those that were flagged, by their signatures."""

from collections.abc import Iterator

from streamphi.reports.layout import Content, Part, code, joined, lead, name, note, small, table
from streamphi.reports.tallies import Flagged, Sessions
from streamphi.reports.wording import counted


def session_report(sessions: Sessions, signatures: int) -> Iterator[Content]:
    """The counts, and so many of the commonest `signatures`."""
    said = f"{sessions.judged:,} judged, {sessions.flagged:,} flagged"
    if sessions.flagged and sessions.judged:
        said += f" ({sessions.flagged / sessions.judged:.1%})"
    yield lead(f"{said}, {sessions.open:,} still open at the end of the file.")
    if not sessions.judged:
        yield note("A session is judged after warm_up, once it meets end_symbols or key_timeout.")
    else:
        yield from map(note, sessions.notes)
    if shown := sessions.signatures[:signatures]:
        yield table(["Flagged", "Signature", "Verdict"], map(_flagged, shown), numbers=[0])
        yield left_out(sessions.flagged - sum(group.count for group in shown), "session")
    if sessions.kinds_admitted:
        yield note(f"Admitted as the new normal: {counted(sessions.kinds_admitted, 'kind')}.")


def left_out(count: int, noun: str) -> Part | None:
    """A note on the alerts that a list leaves out, if it does."""
    more = counted(count, f"more {noun}")
    return note(f"And {more}: --alerts writes every one.") if count else None


def _flagged(group: Flagged) -> list[Content]:
    keys = joined(", ", map(name, group.examples))
    verdict = name(group.message), bool(keys) and small("\nsuch as ", keys)
    return [f"{group.count:,}", code(group.signature), verdict]
