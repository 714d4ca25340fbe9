"""As the penalty fades, a wide fit tends to the exact fit of least penalty."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import snapline as sl

pytestmark = pytest.mark.filterwarnings("error")


def wide(n_rows, n_columns, dtype):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, n_columns)) + 10 ** rng.uniform(0, 4, n_columns)
    X = (X * 10 ** rng.uniform(0, 3, n_columns)).astype(dtype)
    return X, rng.normal(size=n_rows)


@pytest.mark.parametrize("alpha", [1e-13, 1e-16, 1e-24])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(8, 14), (40, 300)])
def test_a_lasso_solves_the_linear_programme(shape, dtype, alpha):
    X, y = wide(*shape, dtype)
    A = np.diff(X.astype(float), axis=0)
    least = optimize.linprog(np.ones(2 * shape[1]), A_eq=np.c_[A, -A], b_eq=np.diff(y))
    expected = np.subtract(*least.x.reshape(2, -1))
    assert_allclose(sl.Lasso(alpha).fit(X, y).coef_, expected, rtol=1e-6, atol=1e-13)


def test_an_elastic_net_is_a_shrunken_combination_of_the_rows():
    X, y = wide(40, 300, np.float64)
    coef, A = sl.ElasticNet(1e-20).fit(X, y).coef_, np.diff(X, axis=0)
    used = coef != 0
    slopes = (coef + np.sign(coef))[used]
    pulls = np.linalg.lstsq(A[:, used].T, slopes)[0] @ A
    assert_allclose(A @ coef, np.diff(y), rtol=1e-6)
    assert_allclose(pulls[used], slopes, rtol=1e-7)
    assert abs(pulls[~used]).max() <= 1
