from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog

from qvalidate.report.disclosure import Ledger, is_small, safe_parts, safe_points


def test_small_means_above_zero_and_below_the_limit():
    counts = np.array([0, 1e-12, 0.2, 1, 4, 4.8, 5 - 1e-12, 5, np.nan, -3])
    assert is_small(counts, 5).tolist() == [0, 0, 1, 1, 1, 1, 0, 0, 0, 1]
    assert not is_small(counts, 0).any()


@pytest.mark.parametrize(
    ("counts", "shown"),
    [
        pytest.param([50, 20, 5], [1, 1, 1], id="nothing small"),
        pytest.param([20, 50, 3, 30], [0, 1, 0, 1], id="the smallest other is the complement"),
        pytest.param([50, 0, 3, 20], [1, 1, 0, 0], id="zero is no complement"),
        pytest.param([50, 20, 3, 4], [1, 1, 0, 0], id="two small cells cover each other"),
        pytest.param([50, 20, 1, 2], [1, 0, 0, 0], id="unless their sum is small"),
        pytest.param([50, 20, 1, 1, 1, 1, 1], [1, 0, 0, 0, 0, 0, 0], id="or one in each"),
        pytest.param([50, 20, 0.4], [1, 0, 0], id="a mean over imputations"),
        pytest.param([0, 3], [1, 0], id="a small total"),
        pytest.param([], [], id="no cells"),
    ],
)
def test_parts_of_a_total(counts, shown):
    assert safe_parts(counts, 5).tolist() == shown


def test_a_running_count_keeps_steps_of_none_or_enough():
    counts = np.array([0, 2, 5, 5, 8, 11, 17, 20])
    assert counts[safe_points(counts, 5, known=[0, 20])].tolist() == [0, 5, 5, 11, 20]
    together = [[5, 0], [10, 2], [15, 7]]
    assert safe_points(together, 5).tolist() == [True, False, True]


def test_parts_cannot_exceed_their_total():
    ledger = Ledger(5)
    with pytest.raises(ValueError, match="exceed"):
        ledger.add_sum(ledger.cell(10), [ledger.cell(11)])


def _two_way(table):
    ledger = Ledger(5)
    cells = np.array([[ledger.cell(count) for count in row] for row in table])
    margins = []
    for line, counts in [*zip(cells, table, strict=True), *zip(cells.T, table.T, strict=True)]:
        margins.append(ledger.cell(counts.sum()))
        ledger.add_sum(margins[-1], line.tolist())
    order = cells.ravel()[np.argsort(-table.ravel())].tolist()
    shown = ledger.publish(margins + order)
    return shown[cells], shown[margins]


def _pinned(table, shown, margins):
    rows, columns = table.shape
    sums = np.vstack([np.repeat(np.eye(rows), columns, 1), np.tile(np.eye(columns), rows)])
    known = np.vstack([sums[margins], np.eye(table.size)[shown.ravel()]])
    small = np.eye(table.size)[is_small(table.ravel(), 5)]
    ends = [
        linprog(sign * cell, A_eq=known, b_eq=known @ table.ravel()).fun
        for cell, sign in product(small, (1, -1))
    ]
    return sum(abs(low + high) < 1e-6 for low, high in zip(ends[::2], ends[1::2], strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_linear_programming_pins_no_small_cell_of_a_two_way_table(seed):
    table = np.random.default_rng(seed).choice([0, 1, 3, 8, 20, 40, 60], (5, 5))
    shown, margins = _two_way(table)
    assert _pinned(table, shown, margins) == 0
    assert _pinned(table, ~is_small(table, 5), margins) > 0
    assert shown.sum() >= table.size - 3 * is_small(table, 5).sum() - 1


def test_a_cell_that_joins_two_hidden_blocks_is_protected():
    """Every row and column has two hidden cells or more, yet the 2 follows from the sums."""
    table = np.array([[4, 4, 2, 50], [4, 4, 50, 50], [50, 50, 4, 4], [50, 50, 4, 4]])
    shown, margins = _two_way(table)
    assert _pinned(table, ~is_small(table, 5), margins) == 1
    assert _pinned(table, shown, margins) == 0
