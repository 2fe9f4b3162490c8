"""The blend's memory of recent successors: per hashed context, the last DEPTH symbols to follow it.

A slot has a 32-bit check, which also gives its place in the table. Most contexts are seen once or
twice, so a slot holds two symbols itself. One with more is long, and points at a row of its own.
For each event a slot's symbols are copied into lanes, where finding one is a vector comparison.
"""

import numpy as np

from streamphi.core.kit.compiling import Array, helper
from streamphi.core.kit.hashing import mix, scatter
from streamphi.core.kit.lanes import LANES, copy_lanes, equal_lanes, prefetch, push_lane
from streamphi.core.symbols.engine.counting import run_length
from streamphi.core.symbols.engine.state import State

DEPTH = 14
FILLED = (1 << DEPTH) - 1
HAS_ROOM = 1 << 15  # Below this, what a slot holds can move up by a symbol and stay above 0.
ORDERS = (0, 1, 2, 3, 4, 6, 12, 24)  # The first contexts: that many of the latest symbols.
# The others are explained in `name_views`. The stream's extra contexts follow them.
CONTEXT_NAMES = (
    *(f"order {order}" for order in ORDERS),
    *("run", "bag", "set", "echo", "bag of 10", "set of 6", "bag of 16", "set of 32"),
)
CONTEXTS = len(CONTEXT_NAMES)
RUN, BAG, SET, ECHO, BAG_OF_10, SET_OF_6, BAG_OF_16, SET_OF_32 = range(len(ORDERS), CONTEXTS)
NEW_ORDERS = 2  # An event makes slots for at most this many orders, shortest first.


@helper
def places_of(history: Array, symbol: int) -> int:
    """A mask of where a symbol stands among a key's last 32."""
    return equal_lanes(history, 0, symbol) | equal_lanes(history, LANES, symbol) << LANES


@helper
def place_of(slots: Array, check: int) -> int:
    """Where a context's slot is, or the free place where it belongs."""
    at = (check >> 1) & (len(slots) - 1)
    while slots[np.uint64(at)].held and slots[np.uint64(at)].check != check:
        at = (at + 1) & (len(slots) - 1)
    return at


@helper
def _spell(s: State, held: int, lanes: Array) -> None:
    copy_lanes(lanes, 0, s.blend.long_slots, max(-held, 0) * LANES, max(held, 0))


@helper
def _name(s: State, i: int, context: int) -> None:
    """Stored checks hold a context's number, in which the extra contexts follow ECHO."""
    number = i if i <= ECHO else -i if i < CONTEXTS else i - CONTEXTS + ECHO + 1
    check = s.scratch.views[i].check = mix(context, number) >> 32 & 0xFFFFFFFF
    prefetch(s.blend.slots, (check >> 1) & (len(s.blend.slots) - 1))


@helper
def _open(s: State, i: int, wanted: bool) -> None:
    view = s.scratch.views[i]
    view.slot, view.open = -1, 0
    if wanted:
        at = place_of(s.blend.slots, view.check)
        _spell(s, s.blend.slots[at].held, view.lanes)
        view.open = FILLED & ~equal_lanes(view.lanes, 0, 0)
        view.slot = at if view.open else -1


@helper
def name_views(s: State, history: Array) -> None:
    """Hash each context of this history, and start fetching its slot."""
    views, recent = s.scratch.views, history[0]
    context = lag = 0
    for i, order in enumerate(ORDERS):
        while lag < order:
            context = scatter(context ^ (recent[lag] + 1))
            lag += 1
        _name(s, i, context)

    last, bag, members = mix(recent[0], 0), 0, 0
    _name(s, RUN, mix(last, run_length(history)))  # The last symbol and its run.
    # A bag is so many of the latest symbols in any order, and a set is which occur among them.
    for lag in range(2 * LANES):
        scattered = mix(recent[lag], 0)
        bag += scattered >> 8 if lag < 16 else 0
        members |= 1 << (scattered >> 40 & 63)
        if lag == 5:
            _name(s, BAG, bag)
            _name(s, SET_OF_6, members)
        elif lag == 9:
            _name(s, BAG_OF_10, bag)
        elif lag == 11:
            _name(s, SET, mix(members, last >> 8))  # With the last symbol.
    _name(s, BAG_OF_16, bag)
    _name(s, SET_OF_32, mix(members, views[2].check))  # With the last two.
    for i, extra in enumerate(s.blend.extras):
        values = mix(history[extra.first, 0], history[extra.second, 0])
        _name(s, CONTEXTS + i, mix(values, views[extra.order].check))
    followers = views[1].lanes
    _spell(s, s.blend.slots[place_of(s.blend.slots, views[1].check)].held, followers)
    # The last, and what followed it the last two times.
    _name(s, ECHO, mix(last, followers[0] | np.int64(followers[1]) << 16))


@helper
def open_views(s: State) -> None:
    """Find the named contexts' slots. An order is looked for only if the one below is known."""
    for i in range(len(s.scratch.views)):
        _open(s, i, not 0 < i < len(ORDERS) or s.scratch.views[i - 1].open != 0)


@helper
def remember(s: State, symbol: int) -> None:
    """Put the symbol that came into each context's slot."""
    head, slots, made = s.head[0], s.blend.slots, 0
    for i, view in enumerate(s.scratch.views):
        at = view.slot
        if at < 0:
            made += 1
            # Where even the last two symbols are new together, a longer context won't come back.
            unlikely = RUN < i < CONTEXTS and s.scratch.views[2].slot < 0
            if unlikely or (i < len(ORDERS) and made > NEW_ORDERS):
                continue
            at = place_of(slots, view.check)
            head.slots += slots[at].held == 0
            slots[at].check = view.check
        slot = slots[at]
        if 0 <= slot.held < HAS_ROOM:
            slot.held = slot.held << 16 | symbol
            continue
        if slot.held > 0:
            _spell(s, slot.held, s.blend.long_slots[head.long_slots])
            slot.held, head.long_slots = -head.long_slots, head.long_slots + 1
        push_lane(s.blend.long_slots, -slot.held * LANES, symbol)
