"""NIST's certified results for linear regression."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import snapline as sl


@pytest.mark.parametrize("order", "CF")
def test_every_coefficient_has_its_certified_digits(nist, order):
    model = sl.LinearRegression(fit_intercept=nist.fit_intercept)
    model.fit(np.asarray(nist.X, order=order), nist.y)
    got = np.append([model.intercept_] if nist.fit_intercept else [], model.coef_)
    # Rounding Filip's powers to float64 already leaves only 7.6 digits.
    assert_allclose(got, nist.estimates, rtol=1e-7 if nist.name == "Filip" else 1e-13)
