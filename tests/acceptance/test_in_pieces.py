"""The certified and the hard cases again, with the rows in chunks or on Dask."""

from types import SimpleNamespace

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

import snapline as sl
from snapline.objective import design

pytestmark = pytest.mark.filterwarnings("ignore::snapline.RedundantColumnsWarning")

REGRESSIONS = [
    "price_beside_rate",
    "cubic_in_calendar_years",
    "float32_many_rows",
    "line_on_unix_seconds",
    "redundant_columns",
    "more_columns_than_rows",
    "zero_weight_rows",
    "polynomial_of_integers",
]
OTHERS = [
    "lasso_tiny_alpha",
    "l1_logistic_unscaled",
    "logistic_on_timestamps",
    "rare_events",
    "logistic_tiny_unit",
    "logistic_float32_offset",
    "weights_as_repeated_rows",
    "perfect_separation",
]


def fitting_by(fit):
    """Return snapline's estimators, with `fit(parent, model, X, y, weights)`."""

    def changed(parent):
        class Changed(parent):
            def fit(self, X, y, sample_weight=None):
                return fit(parent, self, np.asarray(X), np.asarray(y), sample_weight)

        return Changed

    names = "LinearRegression", "Ridge", "Lasso", "LogisticRegression"
    estimators = {name: changed(getattr(sl, name)) for name in names}
    return SimpleNamespace(PolynomialFeatures=sl.PolynomialFeatures, **estimators)


def in_chunks(_, model, X, y, weights):
    for rows in np.array_split(np.arange(len(y)), min(len(y), 50)):
        model.partial_fit(X[rows], y[rows], None if weights is None else weights[rows])
    return model


def on_dask(parent, model, X, y, weights):
    return parent.fit(model, da.from_array(X, (len(y) // 3, -1)), y, weights)


@pytest.fixture(autouse=True)
def nothing_is_small(monkeypatch):
    monkeypatch.setattr(design, "_STORED_ENTRIES", 0)


@pytest.mark.parametrize(
    "fit, name",
    [(in_chunks, name) for name in REGRESSIONS]
    + [(on_dask, name) for name in REGRESSIONS + OTHERS],
)
def test_hard_case(hard_cases, fit, name):
    outcome = getattr(hard_cases, name)(fitting_by(fit))
    assert outcome.ok, f"got {outcome.got}; want {outcome.want}"


@pytest.mark.parametrize("fit", [in_chunks, on_dask])
def test_certified_coefficients_have_six_digits(nist, fit):
    model = fitting_by(fit).LinearRegression(fit_intercept=nist.fit_intercept)
    model.fit(nist.X, nist.y)
    got = np.append([model.intercept_] if nist.fit_intercept else [], model.coef_)
    assert_allclose(got, nist.estimates, rtol=1e-6)
