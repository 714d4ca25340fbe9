"""Each kind of robust error, for each loss and source, against its formula."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import torch
from numpy.testing import assert_allclose
from scipy import linalg, sparse

import snapline as sl


def errors_of(summary):
    return [term["std_error"] for term in summary.terms]


def by_formula(model, X, y, weights, kind, ids=None):
    """The sandwich of a logit against the first class, an observation at a time."""
    A, chances = sm.add_constant(X), model.predict_proba(X)[:, 1:]
    n, others = len(y), np.eye(chances.shape[1])
    designs = [np.kron(others, row) for row in A]
    bends = [
        w * (np.diag(p) - np.outer(p, p)) for w, p in zip(weights, chances, strict=True)
    ]
    bread = np.linalg.inv(sum(D.T @ C @ D for D, C in zip(designs, bends, strict=True)))
    slopes = weights[:, None] * (chances - np.eye(len(others) + 1)[y, 1:])
    power = {"HC2": -0.5, "HC3": -1}.get(kind, 0)
    changes = []
    for D, C, slope in zip(designs, bends, slopes, strict=True):
        spare = linalg.fractional_matrix_power(others - C @ D @ bread @ D.T, power)
        changes.append(bread @ D.T @ spare.real @ slope)
    changes = pd.DataFrame(changes)
    if ids is not None:
        changes = changes.groupby(ids).sum()
        return np.linalg.norm(changes, axis=0) * (1 - 1 / len(changes)) ** -0.5
    return np.linalg.norm(changes, axis=0) * (n / (n - len(bread))) ** (
        0.5 * (kind == "HC1")
    )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3", None])
def test_classifiers(draw, n_classes, kind):
    X, y = draw(n_classes)
    weights = np.random.default_rng(1).lognormal(size=len(y))
    ids = None if kind else np.arange(len(y)) % 30
    model = sl.LogisticRegression(C=np.inf).fit(X, y, weights)
    baseline = 0 if n_classes > 2 else None
    summary = model.summary(
        X, y, 70 * weights, errors=kind, cluster=ids, baseline=baseline
    )
    assert_allclose(
        errors_of(summary), by_formula(model, X, y, weights, kind, ids), 1e-6
    )


def test_classical_errors_under_weights_are_weighted_least_squares(draw):
    X, y = draw()
    weights = np.random.default_rng(1).integers(100, 900, len(y))
    right = sm.WLS(y, sm.add_constant(X), weights / weights.mean()).fit()
    model = sl.LinearRegression().fit(X, y, weights)
    summary = model.summary(X, y, weights, errors="classical")
    assert_allclose(errors_of(summary), right.bse)
    assert summary.statistics["aic"] == pytest.approx(right.aic)
    low, high = summary.prediction_interval(X[:2])
    ends = right.get_prediction(right.model.exog[:2], weights=1).conf_int(obs=True)
    assert_allclose(np.column_stack([low, high]), ends)
    assert_allclose(errors_of(model.summary(X, y, weights)), right.HC3_se)


@pytest.mark.parametrize(
    "hold", [np.asarray, sparse.csr_array, torch.tensor, lambda X: da.from_array(X, 40)]
)
def test_frequencies_and_clusters_follow_their_rows_in_any_source(draw, hold):
    X, y = draw()
    rng = np.random.default_rng(1)
    counts, ids = (
        rng.integers(0, 4, len(y)),
        rng.choice([*"abcdefghijklmnopqrstuv"], len(y)),
    )
    right = sm.OLS(y.repeat(counts), sm.add_constant(X.repeat(counts, 0))).fit(
        cov_type="cluster", cov_kwds={"groups": pd.factorize(ids.repeat(counts))[0]}
    )
    model = sl.LinearRegression().fit(X, y, counts)
    summary = model.summary(
        hold(X), y, frequency=counts, cluster=pd.Series(ids, name="id")
    )
    assert_allclose(errors_of(summary), right.bse)
    assert "clustered by `id`" in str(summary)


def test_a_term_of_one_cluster_has_no_error():
    ids = np.arange(60) % 3
    X, y = np.eye(3)[ids, 1:], np.random.default_rng(0).normal(size=60)
    summary = sl.LinearRegression().fit(X, y).summary(X, y, cluster=ids)
    assert errors_of(summary) == [None] * 3 and "single cluster" in " ".join(
        summary.notes
    )
