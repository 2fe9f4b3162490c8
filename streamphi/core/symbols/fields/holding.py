"""Keeps each key's latest side values, and a sample of events with what their keys held before."""

from typing import Annotated, NamedTuple

from streamphi.core.kit.compiling import Array, kernel, layout
from streamphi.core.kit.tables import KEY, Table
from streamphi.core.rows.layout import NO_KEY, NO_SYMBOL
from streamphi.core.symbols.engine.state import MISSING
from streamphi.core.symbols.fields.values import ABSENT, MOST_LISTED, TEXTS

SAMPLE = 1536  # Events.
LAST, CAME, FIELDS = range(3)  # A row has a key's last symbol, the next one, and then its values.
ASKED = layout(place="<i8", listed="<i8", values=("<f4", MOST_LISTED))  # With none, an edge.


class Held(NamedTuple):
    sampled: Annotated[Array, Table("<i8")]  # How many events the sample has had.
    keys: Annotated[Array, Table("<f4", by=KEY, blank={"": ABSENT})]
    sample: Annotated[Array, Table("<f4", length=0)]  # A ring.


@kernel
def hold(
    held: Held,
    rows: Array,
    counts: Array,
    places: Array,
    values: Array,
    frozen: bool,
    asked: Array,
    answers: Array,
) -> None:
    """Take in some events, and fill `answers[question, event]`.

    Each event has `counts` of the `values`, which go to these `places` of its key's row.
    """
    given = 0
    for at in range(len(rows)):
        row, own = rows[at], held.keys[rows[at].slot]
        if row.symbol != NO_SYMBOL and not (row.opens or frozen):
            drawn = held.sample[held.sampled[0] % len(held.sample)]
            for place in range(len(own)):
                drawn[place] = own[place]
            drawn[CAME] = row.symbol
            held.sampled[0] += 1
        if row.opens or row.slot == NO_KEY:
            for place in range(LAST if row.opens else FIELDS, len(own)):
                own[place] = ABSENT
        for _ in range(counts[at]):
            own[places[given]] = values[given]
            given += 1
        if row.symbol != NO_SYMBOL:
            own[LAST] = row.symbol
        for number in range(len(asked)):
            question, answer = asked[number], 0
            value = own[question.place]
            while answer < question.listed and question.values[answer] != value:
                answer += 1
            if not question.listed:
                answer = int(value > question.values[0])
            is_known = value > ABSENT and (question.listed > 0 or value < TEXTS)
            answers[number, at] = 2 + answer if is_known else MISSING
