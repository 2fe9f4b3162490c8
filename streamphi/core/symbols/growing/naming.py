"""Gives a new machine's states their codes and names, keeping those of the machine before it."""

from itertools import chain

import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.symbols.engine.alphabet import Alphabet
from streamphi.core.symbols.engine.learnt_machine import FIRST_STATE, LearntState
from streamphi.core.symbols.growing.fitting import Fit
from streamphi.core.symbols.growing.growth import BEGIN

_LONGEST_WAY, _NAMED_LETTERS = 3, 40  # Symbols, and the letters past which a name takes no more.


def codes_for(overlaps: Array) -> Array:
    """By new state, its code. `overlaps[new, code]` counts the places where both machines were.

    A state inherits the code of the one that it shares most of its places with. The busiest
    comes first, and the others get the lowest codes that are left.

    >>> codes_for(np.array([[0, 0, 0, 0], [0, 0, 1, 9], [0, 0, 0, 5]])).tolist()
    [0, 3, 2]
    """
    codes = [0]
    for row in overlaps[1:]:
        code = int(row.argmax())
        is_heir = code >= FIRST_STATE and code not in codes and 2 * row[code] > row.sum()
        codes.append(code if is_heir else 0)
    free = iter(sorted(set(range(FIRST_STATE, FIRST_STATE + len(codes))).difference(codes)))
    return np.array([0, *(code or next(free) for code in codes[1:])], np.uint16)


def _ways_in(machine: Fit, starts: int) -> dict[int, tuple[int, int]]:
    """By state, the other state and the symbol that most often led to it. (0, 0) is a start."""
    sources, symbols = machine.taken.nonzero()
    edges = zip(
        machine.taken[sources, symbols].tolist(),
        sources.tolist(),
        symbols.tolist(),
        machine.moves[sources, symbols].tolist(),
        strict=True,
    )
    start = (starts, 0, 0, int(machine.moves[0, BEGIN]))
    return {to: (source, y) for _, source, y, to in sorted([*edges, start]) if to != source}


def named_states(
    machine: Fit, starts: int, codes: Array, heirs: dict[int, LearntState], alphabet: Alphabet
) -> dict[int, LearntState]:
    """By code. A state in `heirs` keeps its name for as long as that symbol still leads to it."""
    ways_in, found = _ways_in(machine, starts), dict[int, LearntState]()
    sources, symbols = machine.taken.nonzero()
    entries = set(zip(machine.moves[sources, symbols].tolist(), symbols.tolist(), strict=True))
    for state, code in enumerate(codes.tolist()[1:], 1):
        way, at, passed = list[str | None](), state, set[int]()
        while at in ways_in and at not in passed and len(way) < _LONGEST_WAY:
            passed.add(at)
            at, symbol = ways_in[at]
            way.insert(0, alphabet.name(symbol) if symbol else None)
        found[code] = LearntState("", way)
        if (old := heirs.get(code)) and (
            state == machine.moves[0, BEGIN]
            if old.named_after is None
            else (state, alphabet.peek(old.named_after)) in entries
        ):
            found[code] = LearntState(old.name, way, old.named_after)
    taken = {state.name for state in found.values()}
    for each in found.values():
        if not each.name:
            each.name, each.named_after = _name(each.way, taken), each.way[-1] if each.way else None
            taken.add(each.name)
    return found


def _name(way: list[str | None], taken: set[str]) -> str:
    """The shortest end of its way in that no other state is named after, or else a number."""
    words = ["(start)" if symbol is None else symbol for symbol in way] or ["(start)"]
    short = f"via {words[-1]}" if way and way[-1] is not None else words[-1]
    longer = (f"via {' > '.join(words[-length:])}" for length in range(2, len(words) + 1))
    numbered = (f"{short} #{number}" for number in range(2, len(taken) + 3))
    names = chain([short], (name for name in longer if len(name) <= _NAMED_LETTERS), numbered)
    return next(name for name in names if name not in taken)
