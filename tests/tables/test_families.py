"""A family that tables have never heard of needs only its class."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.metrics import mean_gamma_deviance

import snapline as sl
from snapline import families
from snapline.tables import limits


class Gamma(families.Family):
    name, ratio, domain = "gamma", "cost ratio", "numbers above 0"
    has_dispersion = is_steep = True
    link, mean = staticmethod(np.log), staticmethod(np.exp)

    def is_valid(self, y):
        return y > 0

    def evaluate(self, scores, y):
        ratios = y * np.exp(-scores)
        return (ratios - np.log(ratios) - 1).reshape(-1), 1 - ratios

    def curvature(self, scores, y, slopes):
        return y * np.exp(-scores)

    def information(self, scores, y, slopes):
        return np.ones_like(scores)


@pytest.fixture
def claims(monkeypatch):
    monkeypatch.setitem(families.FAMILIES, "gamma", Gamma)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"age": rng.normal(size=500), "car": ["a", "a", "b", "c"] * 125}
    )
    return table.assign(
        cost=rng.gamma(4, 100 * np.exp(table.age / 2 + (table.car == "b")))
    )


@pytest.mark.parametrize("is_tall", [False, True])
def test_its_fit_effects_and_scores(claims, is_tall, monkeypatch):
    if is_tall:
        monkeypatch.setattr(limits, "SAMPLE_ROWS", (100, 200))
    model = sl.fit(claims, "cost", loss="gamma", penalty="none")
    family = sm.families.Gamma(sm.families.links.Log())
    right = smf.glm("cost ~ age + car", claims, family=family).fit(tol=1e-12)
    terms = pd.DataFrame(model.terms).set_index("term")
    terms = terms.loc[["intercept", "car=b", "car=c", "age"]]
    np.testing.assert_allclose(terms.estimate, right.params, 1e-5)
    np.testing.assert_allclose(terms.std_error, right.bse, 1e-5)
    deviance = mean_gamma_deviance(claims.cost, right.fittedvalues)
    assert model.evaluate(claims)["scores"]["mean_deviance"] == pytest.approx(deviance)
    assert model.scores["mean_deviance"] == pytest.approx(deviance, 0.2)


@pytest.mark.parametrize("penalty", ["auto", "lasso"])
def test_its_screen_file_and_refusals(claims, penalty, tmp_path):
    model = sl.fit(claims, "cost", loss="gamma", penalty=penalty)
    assert "Gamma regression" in str(model)
    assert ("cost ratio" in str(model)) == (penalty == "auto")
    model.save(path := tmp_path / "model.json")
    np.testing.assert_array_equal(sl.load(path).predict(claims), model.predict(claims))
    with pytest.raises(ValueError, match="a Gamma model needs numbers above 0"):
        sl.fit(claims.assign(cost=claims.age), "cost", loss="gamma")
