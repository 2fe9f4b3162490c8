"""The parts that grow a machine, beside their naive twins. Simulated data."""

import random
from collections import defaultdict

import numpy as np
import pytest

from streamphi.core.symbols.engine.counting import UNSEEN
from streamphi.core.symbols.growing import growth
from streamphi.core.symbols.growing.fitting import SETTLING, data_bits, fit, run
from streamphi.core.symbols.growing.futures import futures_of
from streamphi.core.symbols.growing.latches import best_latch
from streamphi.core.symbols.growing.text import text_of
from tests import naive_growth as naive

WIDTH = 5
# Symbol 1 counts modulo three, and the count decides which of the others is likely.
COUNTER = [None, *({1: n % 3 + 1, 2: n, 3: n, 4: n} for n in (1, 2, 3))]


def histories(count=400, seed=0):
    rng, found = random.Random(seed), []
    for _ in range(count):
        state, history = 1, []
        for _ in range(rng.randrange(1, 20)):
            history.append(rng.choice([1, 1, 1, 2, 3, 4, *[state + 1] * 6]))
            state = COUNTER[state][history[-1]]
        found.append(history)
    return found


def as_text(lists):
    backs = [min(at, 1) for history in lists for at in range(len(history))]
    return text_of(np.concatenate(lists), np.array(backs))


def futures(text, length):
    longer = futures_of(text.symbols, WIDTH)
    return [next(longer) for _ in range(length)][-1]


def test_a_text_has_each_keys_events_together():
    rng, last, backs, by_key = random.Random(0), {}, [], defaultdict(list)
    symbols = rng.choices([1, 2, 3, UNSEEN], k=300)
    for at, symbol in enumerate(symbols):
        key = rng.randrange(20)
        backs.append(at - last.get(key, at))
        last[key] = at
        by_key[key] += [symbol] if symbol != UNSEEN else []
    text = text_of(np.array(symbols), np.array(backs))
    assert text.symbols.tolist() == [y for history in by_key.values() for y in (*history, 0)]


def test_a_future_stands_for_one_word_or_for_the_rare_words_of_one_prefix():
    text = as_text(histories())
    found, symbols, words = futures(text, 3), text.symbols.tolist(), defaultdict(list)
    for place, future in enumerate(found.longest.tolist()):
        word = [*symbols[place : place + 3], 0]
        words[future].append(tuple(word[: word.index(0) + 1][:3]))
    assert len(words) > 60
    for future, own in words.items():
        assert {word[0] for word in own} == {found.prefixes[future, 0]}
        assert len({*own}) == 1 or max(map(own.count, own)) < 8
        assert 2 ** -found.bits[found.prefixes[future, 2]] == pytest.approx(len(own) / len(symbols))


@pytest.mark.parametrize("seed", range(8))
def test_an_edge_goes_where_the_twin_saves_most(seed):
    text, rng = as_text(histories(60, seed)), np.random.default_rng(seed)
    found = futures(text, 3)
    work = growth._work(text.symbols, np.zeros(0, bool), found, (4, WIDTH))
    path = rng.integers(1, 4, len(text.symbols)).astype(np.uint16)
    growth._enter(work, found, path)
    ours = found.prefixes[found.longest[rng.choice(len(path), 30)]]
    for length, column in enumerate(ours.T):
        listed, counts = np.unique(column, return_counts=True)
        work.listed[length, : len(listed)], work.counts[0, listed] = listed, counts
        work.kinds[0, length] = len(listed)
    work.totals[0] = len(ours)

    def saved(state):
        theirs = found.prefixes[found.longest[(path == state) & (text.symbols > 0)]]
        return sum(naive.saving(*pair, found.bits) for pair in zip(ours.T, theirs.T, strict=True))

    code = growth.code_for(len(path))
    assert growth._choose(work, found, code, 3, WIDTH + 1, 1.0) == max((1, 2, 3), key=saved)


def test_growth_finds_a_counter_and_its_cost_is_the_twins():
    lists = histories()
    text = as_text(lists)
    cuts, code = np.zeros(len(text.symbols), bool), growth.code_for(len(text.symbols))
    moves = growth.grow(text.symbols, text.starts, cuts, futures(text, 3), code, (50, WIDTH), 1.0)
    found = fit(text, moves, "sparse_bic")
    assert found.states == 3
    true_bits = naive.data_bits(naive.counts(lists, COUNTER, 1))
    assert data_bits(run(text, found.moves)[1]) == pytest.approx(true_bits)
    assert found.cost_bits > true_bits + found.edge_bits > true_bits + 3 * np.log2(3)


def test_the_code_reaches_the_counts_of_a_text_that_is_cut_everywhere():
    text = as_text([[1] * 200])
    cuts, code = text.symbols > 0, growth.code_for(len(text.symbols))
    cuts[0] = False
    work = growth._work(text.symbols, cuts, found := futures(text, 3), (50, WIDTH))
    growth._grow(work, found, code, text.starts, 1.0)
    together = work.waiting[WIDTH:].max() + work.totals[1:].max()
    assert 1.9 * len(text.symbols) < together < len(code.totals)


def test_mending_turns_a_wrong_edge_back():
    text = as_text(histories())
    right = np.array([[0, 1, 0, 0, 0], *([0, *row.values()] for row in COUNTER[1:])], np.uint16)
    wrong = right.copy()
    wrong[3, 2] = 1
    path, code = run(text, wrong)[0], growth.code_for(len(text.symbols))
    mended = growth.mend(text.symbols, wrong, path, futures(text, 3), code, (4, WIDTH))
    costs = [fit(text, moves, "sparse_bic").cost_bits for moves in (wrong, mended)]
    assert mended[3, 2] == 3 and costs[1] < costs[0]


def test_the_latch_is_the_best_of_all_pairs():
    lists = histories(80)
    text = as_text(lists)
    counts = run(text, best_latch(text.symbols, WIDTH))[1]
    assert data_bits(counts) == pytest.approx(naive.latch_bits(lists, range(1, WIDTH)))


def test_a_history_without_its_start_counts_only_once_it_has_settled():
    text = text_of(np.ones(100, int), np.ones(100, int))
    assert run(text, np.ones((2, WIDTH), np.uint16))[1].sum() == 100 - SETTLING
