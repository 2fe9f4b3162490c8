"""The kernels that walk a tree's contexts, against a search of the contexts themselves."""

import random

import numpy as np
import pytest

from streamphi.core.symbols.readout.chain import Chain, CountedMap
from streamphi.core.symbols.readout.closure import Closure
from streamphi.core.symbols.selection.maps import Tree

CODES = [1, 2, 3, 300, 65_535]


def contexts(rng, count):
    return [tuple(rng.choices(CODES, k=rng.randint(1, 5))) for _ in range(count)]


def longest(tokens, states):
    return max((each for each in states if each == tokens[: len(each)]), key=len)


@pytest.mark.parametrize("count", [0, 1, 40])
def test_a_step_leads_to_the_longest_state_that_fits(count):
    closure = Closure(contexts(random.Random(count), count))
    pairs = [(at, code) for at in range(len(closure.states)) for code in (0, 4, *CODES)]
    targets = closure.step(*np.array(pairs).T.copy())
    for (at, code), target in zip(pairs, targets, strict=True):
        assert closure.states[target] == longest((code, *closure.states[at]), closure.states)


@pytest.mark.parametrize("count", [0, 1, 40])
@pytest.mark.parametrize("columns", [(0,), (2,), (0, 2)])
def test_a_history_is_in_the_longest_state_that_it_begins_with(columns, count):
    rng = random.Random(count)
    leaves = contexts(rng, count)
    inner = sorted({leaf[:length] for leaf in leaves for length in range(len(leaf))})
    chain = Chain(CountedMap(Tree(columns, inner), {each: {1: 1.0} for each in [(), *leaves]}))
    histories = np.array(rng.choices(CODES, k=200 * 3 * 3), np.uint16).reshape(200, 3, 3)
    for history, found in zip(histories.tolist(), chain.locate(histories), strict=True):
        tokens = tuple(history[column][lag] for lag in range(3) for column in columns)
        assert chain.states[found] == longest(tokens, chain.states)
