import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse

import snapline as sl


def summarise(X, y, **options):
    return sl.LinearRegression().fit(X, y).summary(X, y, **options)


@pytest.mark.parametrize("mean", [False, True])
@pytest.mark.parametrize("hold", [np.array, sparse.csr_matrix])
def test_intervals_agree_with_statsmodels(draw, hold, mean):
    (X, y), new = draw(), draw(n_rows=70_000, seed=1)[0]
    peer = sm.OLS(y, sm.add_constant(X)).fit().get_prediction(sm.add_constant(new))
    got = summarise(hold(X), y).prediction_interval(hold(new), 0.8, mean=mean)
    assert_allclose(got, peer.conf_int(obs=not mean, alpha=0.2).T, atol=1e-11)


def test_each_target_has_its_own_intervals(draw):
    X, y = draw()
    low, high = summarise(X, np.column_stack([y, -3 * y])).prediction_interval(X)
    assert_allclose((low[:, 0], high[:, 0]), summarise(X, y).prediction_interval(X))
    assert_allclose(high[:, 1], -3 * low[:, 0])


def test_an_offset_in_x_costs_no_digits(draw):
    X, y = draw()
    X = np.round(X * 64) / 64  # so that adding the offset is exact
    moved = summarise(X + 2.0**40, y).prediction_interval(X + 2.0**40)
    assert_allclose(moved, summarise(X, y).prediction_interval(X), atol=1e-10)


@pytest.mark.filterwarnings("ignore::snapline.RedundantColumnsWarning")
def test_a_row_that_breaks_a_redundancy_has_no_bounds(draw):
    X, y = draw()
    padded = np.column_stack([X, X[:, 0] - X[:, 1] + 1, np.full(len(y), 4.0)])
    new = padded.copy()
    new[0, 3] += 0.01
    new[1, 4] += 0.01
    expected = np.array(summarise(X, y).prediction_interval(X))
    expected[:, :2] = [[-np.inf], [np.inf]]
    assert_allclose(summarise(padded, y).prediction_interval(new), expected, 1e-8)


def test_intervals_are_refused_with_a_reason(draw):
    X, y = draw()
    X = pd.DataFrame(X, columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="penalty"):
        sl.Ridge().fit(X, y).summary(X, y).prediction_interval(X)
    with pytest.raises(ValueError, match="classical"):
        summarise(X, y, errors="HC3").prediction_interval(X)
    with pytest.raises(ValueError, match="same order"):
        summarise(X, y).prediction_interval(X[["b", "a", "c"]])
    with pytest.raises(ValueError, match="NaN in row 0, column `b`"):
        summarise(X, y).prediction_interval(X.assign(b=np.nan))
