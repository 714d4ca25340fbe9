import numpy as np
import pytest
from numpy.testing import assert_allclose

from snapline.models.selection.grid import Widening, search

GRID = np.array([0.1, 1.0, 10.0])
WIDENING = Widening(2, 1e8)


def tried(error, grid=GRID, widening=WIDENING):
    values, trials = search(grid, list, error, widening)
    assert_allclose(trials, values)
    return values


@pytest.mark.parametrize("best", [1e-6, 0.1, 1.0, 10.0, 1e5])
@pytest.mark.parametrize("order", [1, -1])
def test_the_best_ends_up_inside_a_grid_that_keeps_its_spacing(best, order):
    values = tried(lambda value: np.log(value / best) ** 2, GRID[::order])[::order]
    assert values[0] < best < values[-1]
    assert_allclose(values[1:] / values[:-1], 10)
    assert best != 1 or len(values) == 3


def test_widening_has_a_bound():
    assert tried(lambda value: value)[0] == 1e-9


def test_a_curve_that_has_levelled_out_is_left():
    assert len(tried(lambda value: 1 + 1e-12 * value)) == 3
    assert len(tried(lambda value: 1.0)) == 3


def test_a_flat_curve_that_steepens_is_followed():
    assert tried(lambda value: 1 + (1 - value / 1e12) ** 2)[-1] == 1e9


def test_each_of_several_errors_is_served():
    values = tried(lambda value: np.log(value / np.array([1e-3, 1e4])) ** 2)
    assert values[0] < 1e-3 and values[-1] > 1e4


def test_only_the_edges_given_move():
    assert len(tried(lambda value: value, widening=Widening(2, 1e8, (-1,)))) == 3
    assert len(tried(lambda value: value, widening=None)) == 3
