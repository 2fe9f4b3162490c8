"""A stream's mutes and labels in words, for the page and the terminal."""

from collections.abc import Iterator

from streamphi.reports.alerts import KINDS
from streamphi.reports.forecasts import for_key
from streamphi.reports.layout import Content, Part, button, code, item, name, note, part, span
from streamphi.stream.mutes import Mute

_LISTED = 50  # Of each. The commands list them all.


def mute_sentence(mute: Mute) -> Part:
    """Which alerts a mute holds back, and when."""
    which = KINDS.get(mute.kind, mute.kind) if mute.kind else "Any alert"
    period = " from ", part("clock", data=mute.start), " until ", part("clock", data=mute.until)
    return span(
        which, for_key(mute.key), " is muted", period, mute.note and [": ", name(mute.note)]
    )


def orders_card(stream: str, mutes: list[Mute], labels: dict[str, bool]) -> Iterator[Content]:
    """Each mute and label, with a button that undoes it."""

    def muted(mute: Mute) -> Part:
        undo = button("Unmute", "unmute", {"stream": stream, "mute_id": mute.mute_id})
        return item(mute_sentence(mute), undo, id=mute.mute_id)

    def labelled(signature: str) -> Part:
        said = (
            "Sessions with signature ",
            code(signature),
            f" are {'ab' * (not labels[signature])}normal",
        )
        undo = button("Remove the label", "unlabel", {"stream": stream, "signature": signature})
        return item(span(said), undo, id=signature)

    rows = [*map(muted, mutes[:_LISTED]), *map(labelled, [*labels][::-1][:_LISTED])]
    yield part("list", rows, tone="orders") if rows else note("None.")
    for command, count in (("mutes", len(mutes)), ("labels", len(labels))):
        if count > _LISTED:
            yield note(f"{count - _LISTED:,} more: ", code(f"streamphi {command}"), " lists all.")
    yield button("Plan a mute", "mute", {"stream": stream})
