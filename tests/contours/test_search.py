import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bladderwall.contours.search import Moves, PairMoves, search_line, search_pair

seeds = st.integers(0, 2**32 - 1)
penalties = st.sampled_from([0.0, 0.05, 0.2, 1.0])


def line_cost(costs, rows, moves):
    steps = np.abs(np.diff(rows, prepend=rows[0]))
    if steps.max() > moves.reach:
        return np.inf
    return (costs[np.arange(len(rows)), rows] * (1 + moves.factor * steps) + moves.toll * steps).sum()


def pair_cost(first, second, upper, lower, moves):
    a, b = np.diff(upper, prepend=upper[0]), np.diff(lower, prepend=lower[0])
    if max(abs(a).max(), abs(b).max()) > 1:
        return np.inf
    columns, travel = np.arange(len(upper)), abs(a) + abs(b)
    nodes = (first[columns, upper] + second[columns, lower]) * (1 + moves.factor) ** travel
    return (nodes * (1 + moves.gap_factor * abs(a - b)) + moves.toll * travel + moves.gap_toll * abs(a - b)).sum()


@given(seeds, st.integers(1, 4), st.integers(1, 5), st.builds(Moves, st.integers(1, 3), penalties, penalties))
def test_one_line_is_as_cheap_as_brute_force(seed, columns, rows, moves):
    costs = np.random.default_rng(seed).random((columns, rows), np.float32)
    best = min(line_cost(costs, np.array(line), moves) for line in itertools.product(range(rows), repeat=columns))
    assert line_cost(costs, search_line(costs, moves), moves) == pytest.approx(best, abs=1e-5)


@given(seeds, st.integers(0, 2), st.integers(0, 3), st.builds(PairMoves, penalties, penalties, penalties, penalties))
def test_two_lines_are_as_cheap_as_brute_force(seed, min_gap, extra, moves):
    first, second = np.random.default_rng(seed).random((2, 3, 4), np.float32)
    nodes = [(a, b) for a in range(4) for b in range(4) if min_gap <= b - a <= min_gap + extra]
    best = min(pair_cost(first, second, *np.array(path).T, moves) for path in itertools.product(nodes, repeat=3))
    upper, lower = search_pair(first, second, moves, min_gap=min_gap, max_gap=min_gap + extra)
    assert set(zip(upper, lower, strict=True)) <= set(nodes)
    assert pair_cost(first, second, upper, lower, moves) == pytest.approx(best, abs=1e-5)


@given(seeds, st.integers(1, 5), st.builds(PairMoves, penalties, penalties, penalties, penalties))
def test_rows_that_the_second_line_cannot_take_can_be_left_out(seed, gap, moves):
    first, second = np.random.default_rng(seed).random((2, 6, 9), np.float32)
    whole = search_pair(first, second, moves, min_gap=gap, max_gap=6)
    upper, lower = search_pair(first, second[:, gap:], moves, min_gap=0, max_gap=6 - gap)
    assert np.array_equal((upper, lower + gap), whole)


@given(seeds)
def test_closed_lines_end_where_they_began(seed):
    costs = np.random.default_rng(seed).random((30, 25), np.float32)
    spiral = np.abs(np.arange(25) - np.linspace(0, 20, 30)[:, None])
    line = search_line(costs + spiral, Moves(reach=2), closed=True)
    assert abs(line[0] - line[-1]) <= 2


def test_a_gap_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match="fit in 3 rows"):
        search_pair(np.zeros((2, 3)), np.zeros((2, 3)), PairMoves(), min_gap=3, max_gap=5)
