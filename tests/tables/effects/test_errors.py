"""Robust and clustered errors of tables, against Stata's results and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.discrete.tests import test_sandwich_cov
from statsmodels.discrete.tests.results import results_count_robust_cluster as ships
from statsmodels.regression.tests.results import (
    results_grunfeld_ols_robust_cluster as grunfeld,
)

import snapline as sl

FIGURES = "estimate", "std_error", "p_value", "low", "high"


def in_statas_order(model):
    """The constant comes last."""
    return np.roll([[term[name] for name in FIGURES] for term in model.terms], -1, 0)


@pytest.fixture
def firms():
    return sm.datasets.grunfeld.load_pandas().data[:200]


def test_clusters_match_stata_on_grunfeld(firms, any_height):
    model = sl.fit(firms, "invest", cluster="firm", drop="year")
    published = grunfeld.results_cluster.params_table[:, [0, 1, 3, 4, 5]]
    assert_allclose(in_statas_order(model), published, 1e-5)
    assert "clustered by `firm` (10 clusters)" in " ".join(str(model).split())
    assert any("only 10 clusters" in note for note in model.record.notes)


def test_two_way_clusters_match_statsmodels(firms, agree, any_height):
    groups = np.column_stack([firms.firm.factorize()[0], firms.year.astype(int)])
    right = smf.ols("invest ~ value + capital", firms).fit(
        cov_type="cluster", cov_kwds={"groups": groups}, use_t=True
    )
    agree(sl.fit(firms, "invest", cluster=["firm", "year"]), right)


def test_counts_match_stata_on_ships():
    table = test_sandwich_cov.data
    table = table[["yr_con", "op_75_79", "accident", "service", "ship"]]
    options = {"exposure": "service", "continuous": "yr_con"}
    model = sl.fit(table, "accident", cluster="ship", **options)
    published = ships.results_poisson_exposure_clu.params_table[:, :2]
    assert_allclose(in_statas_order(model)[:, :2], published, 1e-5)
    # Stata's robust errors are HC0 with the factor n / (n - 1).
    model = sl.fit(table, "accident", errors="HC0", drop="ship", **options)
    published = ships.results_poisson_exposure_hc1.params_table[:, 1]
    assert_allclose(in_statas_order(model)[:, 1] * (34 / 33) ** 0.5, published, 1e-5)


def test_a_group_clusters_the_errors(real, agree, any_height):
    table = real("AER/Fatalities")
    table = table[["state", "beertax"]].assign(y=1e4 * table.fatal / table["pop"])
    ols, states = smf.ols("y ~ beertax", table), table.state.factorize()[0]
    right = ols.fit(cov_type="cluster", cov_kwds={"groups": states}, use_t=True)
    agree(sl.fit(table, "y", group="state"), right)
    agree(sl.fit(table, "y", group="state", errors="classical"), ols.fit())


def test_counts_get_robust_errors(real, agree, any_height):
    table = real("AER/NMES1988")[["visits", "age", "chronic", "school"]]
    glm = smf.glm(
        "visits ~ age + chronic + school", table, family=sm.families.Poisson()
    )
    model, right = sl.fit(table, "visits", loss="poisson"), glm.fit(cov_type="HC0")
    assert_allclose([term["std_error"] for term in model.terms], right.bse, 0.005)
    assert any("allow for that" in note for note in model.record.notes)
    agree(sl.fit(table, "visits", loss="poisson", errors="HC0"), right)
    agree(sl.fit(table, "visits", loss="poisson", errors="classical"), glm.fit())


def test_clusters_that_exceed_the_memory_take_several_passes(agree):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(30_000, 30)))
    ids = rng.integers(0, [20_000, 50], (30_000, 2))
    y = X[0] + rng.normal(size=20_000)[ids[:, 0]]
    right = sm.OLS(y, sm.add_constant(X)).fit(
        cov_type="cluster", cov_kwds={"groups": ids}, use_t=True
    )
    with sl.memory_budget("10MB"):
        agree(sl.LinearRegression().fit(X, y).summary(X, y, cluster=ids), right)
