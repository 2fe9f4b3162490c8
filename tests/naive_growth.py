"""Slow twins of what grows a machine, on lists of histories. They share no code with it."""

import math
from collections import Counter, defaultdict


def code_bits(futures, surprises):
    """The Pitman-Yor code of some futures, one by one."""
    seen, bits = Counter(), 0.0
    for future in futures:
        weight = (
            seen[future] - 0.5 if seen[future] else (1 + len(seen) / 2) * 2 ** -surprises[future]
        )
        bits -= math.log2(weight / (1 + seen.total()))
        seen[future] += 1
    return bits


def saving(ours, theirs, surprises):
    apart = code_bits(ours, surprises) + code_bits(theirs, surprises)
    return apart - code_bits([*ours, *theirs], surprises)


def counts(histories, moves, start):
    """What came in each state."""
    found = defaultdict(Counter)
    for history in histories:
        state = start
        for symbol in history:
            found[state][symbol] += 1
            state = moves[state][symbol]
    return found


def data_bits(found):
    return sum(n * math.log2(row.total() / n) for row in found.values() for n in row.values())


def latch_bits(histories, symbols):
    """The least data bits of any latch."""
    latches = (
        [{y: 1 if y == on else 0 if y == off else state for y in symbols} for state in (0, 1)]
        for on in symbols
        for off in symbols
        if on != off
    )
    return min(data_bits(counts(histories, moves, 0)) for moves in latches)
