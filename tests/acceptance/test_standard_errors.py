"""Summaries against figures that NIST and UCLA have published."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import snapline as sl


@pytest.mark.parametrize("hold", [np.array, np.asfortranarray, sparse.csr_array])
def test_nist_errors_deviation_and_r2_have_their_certified_digits(nist, hold):
    X = hold(nist.X)
    model = sl.LinearRegression(fit_intercept=nist.fit_intercept).fit(X, nist.y)
    summary = model.summary(X, nist.y)
    errors = [term["std_error"] for term in summary.terms]
    rtol = 1e-7 if nist.name == "Filip" else 1e-10
    # Two problems fit exactly, and a certified zero has only the digits of y.
    atol = 0 if nist.residual_sd else 1e-15 * np.abs(nist.y).max()
    assert_allclose(errors, nist.std_errors, rtol, atol)
    assert_allclose(summary.statistics["residual_sd"], nist.residual_sd, rtol, atol)
    assert_allclose(summary.statistics["r2"], nist.r_squared, rtol)


def test_every_figure_of_the_ucla_admissions_table(shared):
    table = pd.read_csv(shared / "data" / "tables" / "admissions.csv")
    y = table.pop("admit")
    X = pd.get_dummies(table, columns=["rank"], prefix_sep=" ", drop_first=True)
    summary = sl.LogisticRegression(C=np.inf).fit(X, y).summary(X, y)
    assert [
        (term["term"], round(term["estimate"], 6), round(term["std_error"], 6))
        for term in summary.terms
    ] == [
        ("intercept", -3.989979, 1.139951),
        ("gre", 0.002264, 0.001094),
        ("gpa", 0.804038, 0.331819),
        ("rank 2", -0.675443, 0.316490),
        ("rank 3", -1.340204, 0.345306),
        ("rank 4", -1.551464, 0.417832),
    ]
    assert "deviance 458.52" in str(summary)
    assert "AIC 470.52" in str(summary)
