"""How a stream's last day and week went, in words."""

from collections.abc import Iterator

from streamphi.reports.alerts import KINDS
from streamphi.reports.layout import Part, table
from streamphi.reports.wording import percent
from streamphi.stream.week import EVENTS, RIGHT, WRONG


def week_card(day: dict[str, int], week: dict[str, int]) -> Part:
    """Events, alerts by kind, and how many of the warnings that have ended came true."""

    def rows() -> Iterator[list[str]]:
        names = {EVENTS: "Events"} | {kind: KINDS[kind] for kind in KINDS if kind in week}
        for counted, words in names.items():
            yield [words, *(f"{counts.get(counted, 0):,}" for counts in (day, week))]
        if len(names) == 1:
            yield ["Alerts", "0", "0"]
        if RIGHT in week or WRONG in week:
            yield ["Warnings that came true", _right(day), _right(week)]

    return table(("", "Last day", "Last week"), rows())


def _right(counts: dict[str, int]) -> str:
    right = counts.get(RIGHT, 0)
    ended = right + counts.get(WRONG, 0)
    return f"{right:,} of {ended:,} ({percent(right / ended)})" if ended else "none ended"
