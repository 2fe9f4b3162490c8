"""The sessions in a replay's report: those flagged, by signature, and what became normal."""

import heapq
from collections import deque
from collections.abc import Iterator

from msgspec import Struct
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from streamphi.core.values import Alert, SymbolCount
from streamphi.reports.wording import counted, printable
from streamphi.stream.recent_alerts import is_new_normal

LISTED = 100  # Signatures in each list of the JSON.
COUNTED = 10_000  # Signatures held at once, in a few megabytes. Past it the rarest half goes.
WHEN_JUDGED = "A session is judged after warm_up, once it meets end_symbols or key_timeout."
_EXAMPLES = 3  # Keys: enough to look a signature up in the log.
_PRINTED = 10  # Signatures of each list, so that the report fits a screen or two.
_LONGEST_KEY, _LONGEST_MESSAGE = 60, 300  # A line of the terminal, and a few.


class Flagged(Struct, kw_only=True):
    """The `count` flagged sessions of one signature. The verdict is that on the first."""

    signature: str
    count: int = 0
    message: str
    missing: list[str]
    extra: list[str]
    counts: dict[str, SymbolCount]
    examples: list[str] = []
    first_seq: int
    last_seq: int


class Admitted(Struct):
    """A kind of session that counts as normal from the event `seq` on."""

    signature: str
    message: str
    seq: int
    time: float | None


class Sessions(Struct, kw_only=True):
    """`docs/replay.md` explains each field."""

    judged: int
    flagged: int
    open: int
    signatures: list[Flagged]
    unlisted: int
    kinds_admitted: int
    admitted: list[Admitted]


class SessionTally:
    """Gathers session alerts, in bounded memory."""

    def __init__(self) -> None:
        self._flagged = self._kinds_admitted = 0
        self._groups: dict[str, Flagged] = {}
        self._admitted: deque[Admitted] = deque(maxlen=LISTED)

    def add(self, alert: Alert) -> None:
        if alert.signature is None:
            return
        if is_new_normal(alert):
            self._kinds_admitted += 1
            notice = Admitted(alert.signature, alert.message or "", alert.seq, alert.time)
            self._admitted.append(notice)
        elif alert.state == "raised":
            group = self._groups.get(alert.signature) or self._begin(alert.signature, alert)
            self._flagged += 1
            group.count += 1
            group.last_seq = alert.seq
            if alert.key is not None and len(group.examples) < _EXAMPLES:
                group.examples.append(alert.key)

    def report(self, judged: int, still_open: int) -> Sessions:
        listed = self._commonest(LISTED)
        return Sessions(
            judged=judged,
            flagged=self._flagged,
            open=still_open,
            signatures=listed,
            unlisted=self._flagged - sum(group.count for group in listed),
            kinds_admitted=self._kinds_admitted,
            admitted=list(self._admitted),
        )

    def _begin(self, signature: str, alert: Alert) -> Flagged:
        if len(self._groups) >= COUNTED:
            self._groups = {group.signature: group for group in self._commonest(COUNTED // 2)}
        group = self._groups[signature] = Flagged(
            signature=signature,
            message=alert.message or "",
            missing=alert.missing or [],
            extra=alert.extra or [],
            counts=alert.counts or {},
            first_seq=alert.seq,
            last_seq=alert.seq,
        )
        return group

    def _commonest(self, limit: int) -> list[Flagged]:
        return heapq.nlargest(limit, self._groups.values(), lambda g: (g.count, g.last_seq))


def outcome(sessions: Sessions) -> str:
    said = f"{sessions.judged:,} judged, {sessions.flagged:,} flagged"
    if sessions.flagged and sessions.judged:
        said += f" ({sessions.flagged / sessions.judged:.1%})"
    return f"{said}, {sessions.open:,} still open at the end of the file."


def session_parts(sessions: Sessions) -> Iterator[RenderableType]:
    yield Text.assemble("\n", ("Sessions: ", "bold"), outcome(sessions))
    if not sessions.judged:
        yield Text(WHEN_JUDGED, "dim")
    if shown := sessions.signatures[:_PRINTED]:
        rows = _table("Flagged")
        for group in shown:
            verdict = Text(printable(group.message, _LONGEST_MESSAGE))
            if keys := ", ".join(printable(key, _LONGEST_KEY) for key in group.examples):
                verdict.append(f"\nsuch as {keys}", "dim")
            rows.add_row(f"{group.count:,}", group.signature, verdict)
        yield rows
        if rest := sessions.flagged - sum(group.count for group in shown):
            yield Text(f"And {counted(rest, 'more session')}, of rarer signatures: see --json.")
    if latest := sessions.admitted[-_PRINTED:]:
        which = f", the last {len(latest)}" * (sessions.kinds_admitted > len(latest))
        yield Text(f"Admitted as the new normal: {counted(sessions.kinds_admitted, 'kind')}{which}")
        rows = _table("At event")
        for each in latest:
            verdict = Text(printable(each.message, _LONGEST_MESSAGE))
            rows.add_row(f"{each.seq:,}", each.signature, verdict)
        yield rows


def _table(number: str) -> Table:
    made = Table(box=None, pad_edge=False, header_style="dim")
    made.add_column(number, justify="right", no_wrap=True)
    made.add_column("Signature", no_wrap=True)
    made.add_column("Verdict", overflow="fold")
    return made
