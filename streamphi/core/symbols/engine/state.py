"""The arrays that the event kernel works in. `Engine` owns them and keeps them large enough."""

from typing import Annotated, NamedTuple

from streamphi.core.kit import tables
from streamphi.core.kit.compiling import Array, layout
from streamphi.core.kit.lanes import LANES
from streamphi.core.kit.tables import Table
from streamphi.core.symbols.engine.counting import Window
from streamphi.core.symbols.engine.trie import MAX_TOKENS, Trie

TREE, MERGED, SINCE_MACHINE, RUN_MACHINE = range(4)  # The kinds of active map.
MISSING = 1  # The code of a column's value where an event has none.
MOST_RANKED, MOST_KEPT = 64, 32  # Symbols: of a prediction, and of one that waits to be scored.
STEPS = 20  # The most symbols that the blend asks about one by one.
PENDING_STEPS = 3  # How many of them are kept while a key waits.
LEVELS = 13  # The blend reads the trie down to depth LEVELS - 1.
AGES = 4  # Of a history, as `trust.py` tells them apart.
HEATS = 3  # The time scales of `timing.py`.
OWN_INPUTS = 4  # The inputs of `evidence.py` from the key's own history.
FADES, ESTIMATES = 2, 4  # The fading counts of `rest.py`, and all its estimates.

HEAD = layout(
    # What the stream has seen.
    events="<i8",
    learnt="<i8",  # Events that came while not frozen: the window's position.
    symbols="<i8",  # Their codes are 1 to this.
    slots="<i8",
    long_slots="<i8",  # With the first row, which stays empty.
    latest="<i8",  # The last event's slot, or BLANK once its key's prediction has been kept.
    time="<f8",  # Of the last event that had one.
    elapsed="<f8",
    heat=("<f8", HEATS),
    fading=("<f8", FADES),  # The sums of the symbols' own, of which one event is `fading_unit`.
    fading_unit=("<f8", FADES),
    # When the kernel hands back to Python.
    due="<i8",
    room=("<i8", 3),
    slot_room="<i8",
    long_room="<i8",
    # Settings.
    frozen="<i8",
    blending="<i8",
    timed="<i8",
    time_column="<i8",  # The first of the four columns about time, or 0 while none is filled.
    machine_column="<i8",  # The column of the learnt machine's state, or 0 if there is none.
    digesting="<i8",  # Whether anyone reads the digest of the state after each event.
    # With a half-life, each event counts `growth` times the last, so nothing has to be visited.
    unit="<f8",
    growth="<f8",
    discount="<f8",
    # The active map.
    kind="<i8",
    lens="<i8",
    marker="<i8",
    cap="<i8",
    trusts=("<f8", AGES),  # The blend's posterior weight against the active map.
    arrears=("<f8", AGES),  # The bits that it must win back before that weight rises again.
    # The blend's question "is it a new symbol?": the recent rate, two weights, their squares.
    novelty=("<f8", 5),
    shares=("<f8", ESTIMATES),  # Of what the questions leave.
    misses=("<f8", STEPS),  # How often of late the question at each place got a no.
)
# In both, `last` is `learnt` after its last event. A key's gap is in seconds, a symbol's in events.
KEY = layout(last="<i8", gap="<f8", surprise="<f8", hits="<i8")
PUBLISHED = layout(
    symbols="<i4",  # How many were known. With 0, the key has no prediction.
    novel="<f4",
    other="<f4",
    rivals_novel=("<f4", 2),  # What the active map and the frequencies gave a new symbol then.
    codes=("<u2", MOST_KEPT),
    chances=("<f4", MOST_KEPT),
)
# One question behind a published prediction, with its symbol's chance by each of the two.
QUESTION = layout(symbol="<u2", sets=("u1", 6), blend="<f4", active="<f4")
PAIR = layout(code="<i8", chance="<f8")
SYMBOL = layout(
    last="<i8",
    gap="<i8",
    probability="<f8",
    elapsed="<f8",
    heat=("<f8", HEATS),
    fading=("<f8", FADES),
)
EXTRA = layout(first="<i4", second="<i4", order="<i4")  # Two columns and that many symbols.
SLOT = layout(check="<u4", held="<i4")  # Up to two symbols, or minus its row among the long ones.
# One context of the blend, for this event. Its masks are of the slot's symbols that are not yet
# refused, and of those that the last question named.
VIEW = layout(check="<i8", slot="<i8", open="<i8", yes="<i8", lanes=("<u2", LANES))
LEVEL = layout(node="<i8", share="<f8", discount="<f8", mass="<f8", cells="<f8", count="<f8")
LINK = layout(node="<i8", share="<f8")  # One estimate on the way down to the active state.
STEP = layout(symbol="<i8", yes="<f8", mass="<f8", sets=("<i4", 6))
WORK = layout(
    predicted="<i8",  # One more than the key whose prediction is still in the scratch, or 0.
    unknown="<f8",  # That prediction's probability of a new symbol.
    age="<i8",
    length="<i8",
    depth="<i8",
    levels="<i8",
    links="<i8",
    steps="<i8",
    source="<i8",  # The view that gives the symbols to ask about.
    left="<f8",  # The probability that every question so far gets a no.
    last="<i8",  # The key's last symbol, or 0 if that is not a known one.
    third="<i8",
    state="<i8",  # The active state's node, or minus its parent if it has none yet.
    active_novel="<f8",
    active_left="<f8",
    base_novel="<f8",
    base_left="<f8",
    novel="<f8",  # The chance of a new symbol, once every step has said no.
    novel_lean="<f8",
    centre="<i8",
    scales=("<f8", ESTIMATES),  # What turns each estimate's own number into its part of the rest,
    backings=("<f8", ESTIMATES),  # and what it adds of the base estimate's.
    parts=("<f8", ESTIMATES),
    fading=("<f8", FADES),
    heat=("<f8", HEATS),
    own=("<i8", OWN_INPUTS),
    tokens=("<u2", MAX_TOKENS),
    path=("<i4", MAX_TOKENS + 2),
)


class Blend(NamedTuple):
    slots: Array  # Per hashed context, the last symbols that followed it and a check.
    long_slots: Array  # [row, lane]
    biases: Array  # Per hashed (context, symbol), a weight and its squared gradients.
    weights: Array  # [set, block, weights or squared gradients, lane]
    extras: Array


class Scratch(NamedTuple):
    """Filled afresh for each event. Nothing in here needs saving."""

    work: Array
    walk: Array
    views: Array
    levels: Array
    links: Array
    steps: Array
    inputs: Array  # A row per step, and two more for the numbers whose ratios the inputs are.
    bias_cells: Array
    row: Array  # The event's code in each column.
    when: Array  # Its time or NaN, and the seconds since its key's last or -1.
    ranking: Array  # Of PAIR: the likeliest symbols.


class Told(NamedTuple):
    """The prediction after each row of a batch. An array without rows is not wanted."""

    ranked: Array  # PAIRs: the state and `novel`; the known symbols and `other`; the likeliest.
    histories: Array
    chances: Array  # By code, with a new symbol's first.


class State(NamedTuple):
    head: Annotated[Array, Table(HEAD, refers={"latest": tables.KEY})]
    scores: Array
    held: Array  # Unusual surprises that are not ranked yet.
    trie: Trie
    lenses: Array
    histories: Annotated[Array, Table("<u2", by=tables.KEY)]  # [key, column, lag]
    keys: Annotated[Array, Table(KEY, by=tables.KEY)]
    published: Annotated[Array, Table(PUBLISHED, by=tables.KEY)]
    pending: Annotated[Array, Table(QUESTION, by=tables.KEY)]  # [key, step]. Symbol 0 is none.
    pending_inputs: Annotated[Array, Table("i1", by=tables.KEY)]  # [key, step, lane]
    pending_cells: Annotated[Array, Table("<i4", by=tables.KEY)]  # [key, step, bias]
    symbols: Array
    moves: Array  # The learnt machine's, by state and symbol.
    window: Window
    blend: Blend
    scratch: Scratch
