"""How the sessions of a service or a process end, and how long they may pause."""

from collections import Counter, defaultdict
from itertools import pairwise

from streamphi.suggest import words as known
from streamphi.suggest.findings import Finding
from streamphi.suggest.quoting import duration
from streamphi.suggest.roles import Role
from streamphi.suggest.samples import Table

Session = list[tuple[float | None, str]]  # Each event's arrival and symbol.

_LEAST_ENDS = 5  # Sessions that a symbol must have ended, unless its name says that it does.
_SHORTEST_TIMEOUT = 1800.0  # Seconds.
_PAUSES = 4  # The timeout is so many times the longest pause within a session.


def session_settings(found: list[Finding]) -> Table:
    """For the stream that these findings feed."""
    sessions = [session for finding in found for session in _sessions(finding)]
    times = ([time for time, _ in session if time is not None] for session in sessions)
    longest = max((b - a for each in times for a, b in pairwise(each)), default=0.0)
    settings: Table = {"key_timeout": duration(max(_SHORTEST_TIMEOUT, _PAUSES * longest))}
    # The symbols of log lines are their templates, which are not known here.
    if all(f.role is Role.PRESS for f in found) and (ends := _end_symbols(sessions)):
        settings["end_symbols"] = ends
        if any(f.key and known.words(f.key[-1]) & {"case", "order"} for f in found):
            del settings["key_timeout"]  # A case may wait for longer than any listen shows.
    return settings


def _sessions(finding: Finding) -> list[Session]:
    sample = finding.sample
    keys = sample.columns.get(finding.key or (), {})
    sessions = defaultdict(list)
    for row, value in finding.column.rows.items():
        if row < sample.unbroken and row in keys and isinstance(value, str):
            sessions[keys[row]].append((sample.times[row], value))
    return [*sessions.values()]


def _end_symbols(sessions: list[Session]) -> list[str]:
    """The symbols that nothing ever followed, and that ended enough sessions to show it."""
    followed = {symbol for session in sessions for _, symbol in session[:-1]}
    lasts = Counter(session[-1][1] for session in sessions if len(session) > 1)
    return sorted(
        symbol
        for symbol, count in lasts.items()
        if symbol not in followed and (count >= _LEAST_ENDS or known.words(symbol) & known.ENDS)
    )
