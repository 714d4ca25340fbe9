"""`path` has six digits, whether or not a Gram matrix has them."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

import snapline as sl
from benchmarks.data import Dense
from tests import oracles

pytestmark = pytest.mark.filterwarnings("error")


def nearly_repeated():
    X, y = Dense(300, 12)()
    X[:, 1] = X[:, 0] + 1e-5 * (y + np.sin(np.arange(300)))
    return X, y


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.5}, {"positive": True}])
@pytest.mark.parametrize(
    ("data", "storage", "eps"),
    [
        (Dense(400, 30, informative=8, correlation=0.9), np.asarray, 1e-3),
        (Dense(400, 30, mixed_units=True), sparse.csr_array, 1e-6),
        (Dense(40, 300, informative=8), np.asarray, 1e-3),
        (nearly_repeated, np.asarray, 1e-8),
    ],
)
def test_each_fit_is_the_optimum(data, storage, eps, options):
    (X, y), options = data(), {"l1_ratio": 1.0} | options
    alphas, coefs, gaps = sl.Lasso.path(storage(X), y, alphas=25, eps=eps, **options)
    assert not coefs[:, 0].any()
    assert ((gaps >= 0) & (gaps < 1e-5 * y.var())).all()
    for strength, coef in zip(len(y) * alphas[1:], coefs.T[1:], strict=True):
        model = SimpleNamespace(
            coef_=coef, intercept_=0.0, fit_intercept=False, **options
        )
        l1 = strength * options["l1_ratio"]
        oracles.assert_digits(
            model, *oracles.optimum_near(model, X, y, strength - l1, None, l1), X
        )
