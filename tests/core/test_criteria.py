"""The criteria of Section 6 against brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamphi.core.symbols.engine.counting import MOMENT, Window, lens_record
from streamphi.core.symbols.selection import criteria
from streamphi.core.symbols.selection.maps import Tree
from streamphi.core.symbols.selection.windowed import window_trees
from tests import naive, sources

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
rows = st.lists(st.tuples(st.integers(1, 2), st.integers(1, 2)), min_size=1, max_size=6)
LAST_X = Tree((1,), [()])
LAST_PAIR = Tree((0, 1), [(), (1,), (2,)])


def window_of(rows):
    size = 1 << len(rows).bit_length()
    window = Window(np.zeros((size, len(rows[0])), np.uint16), np.zeros(size, MOMENT))
    window.rows[: len(rows)], window.moments["back"][1 : len(rows)] = rows, 1
    return window


def data_bits(phi, rows, criterion):
    data = criteria.episodes(window_of(rows), len(rows), len(rows), [0, 1])
    return criteria.fit(phi, data, criterion, "sparse_bic").data_bits


@pytest.mark.parametrize("criterion", ["icost", "ocost"])
@pytest.mark.parametrize(
    ("phi", "step"), [(LAST_X, lambda _, r: r[1]), (LAST_PAIR, lambda _, r: r)]
)
@seeded
@given(rows)
def test_icost_sums_over_all_state_paths_and_ocost_takes_one(criterion, phi, step, rows):
    expected = naive.hidden_bits(rows, step, None, every_path=criterion == "icost")
    assert data_bits(phi, rows, criterion) == pytest.approx(expected, abs=1e-9)


@seeded
@given(rows)
def test_remark_31_ocost_equals_cost_for_an_injective_map(rows):
    paired = naive.data_bits(naive.state_counts(rows, naive.order(1)))
    for criterion in ("ocost", "cost"):
        assert data_bits(LAST_PAIR, rows, criterion) == pytest.approx(paired, abs=1e-9)


def test_counting_a_window_finds_the_least_cost_tree():
    codes = [int(y) + 1 for y in sources.tree_source(sources.UNCLOSED, 400, seed=0)[0]]
    lens, window = lens_record(0, (0,), 3), window_of([(code,) for code in codes])
    ((bits, inner),) = window_trees(lens, window, len(codes), np.array(codes), "sparse_bic")
    costs = {tree: naive.cost(codes, naive.tree(tree)) for tree in naive.all_trees((1, 2), 3)}
    assert frozenset(inner) == min(costs, key=costs.get)
    assert bits == pytest.approx(min(costs.values()))
