"""Every plot takes a model from `snapline.fit`, and finds its y in the dataframe."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import snapline as sl
from snapline import families, plot
from tests.plot.reading import vertices, words


@pytest.fixture
def shops():
    rng, n = np.random.default_rng(0), 200
    frame = pd.DataFrame(
        {
            "size": rng.lognormal(size=n),
            "staff": rng.poisson(2, n) * 1.0,
            "town": rng.choice(["a", "b"], n),
            "year": np.arange(n) % 4 + 2020,
        }
    )
    score = np.log(frame["size"]) + np.sqrt(frame.staff) - 1
    return frame.assign(
        sales=np.exp(score / 2 + rng.normal(0, 0.3, n)),
        visits=rng.poisson(np.exp(score / 2)),
        open=np.where(rng.logistic(size=n) < score, "yes", "no"),
    )


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.from_pandas])
def test_the_plots_of_a_classifier_leave_out_incomplete_rows(shops, hold):
    model = sl.fit(shops, formula="open ~ log(size) + staff + town")
    table = hold(shops.assign(staff=shops.staff.mask(shops.index < 5)))
    area = roc_auc_score(shops.open[5:], model.predict_proba(shops[5:])[:, 1])
    assert f"Area under the curve {area:.3f}" in words(plot.roc(model, table))
    for draw in plot.confusion, plot.calibration, plot.thresholds, plot.coefficients:
        assert "Incomplete rows left out: 5" in words(draw(model, table))


def test_a_view_keeps_to_where_the_formula_has_a_value(shops):
    model = sl.fit(shops, formula="open ~ log(size) + sqrt(staff)")
    ax = plot.decision_boundary(model, shops)
    assert (ax.get_xlim()[0], ax.get_ylim()[0]) == (shops["size"].min(), 0)
    border = pd.DataFrame(vertices(ax, "boundary"), columns=["size", "staff"])
    with pytest.warns(sl.DriftWarning):  # as the plots' own grids do not
        assert np.median(np.abs(model.predict_proba(border.clip(1e-9)) - 0.5)) < 0.01
    assert plot.surface(model, shops).get_xlabel() == "size"

    size, chance = vertices(plot.sigmoid(model, shops, features="size"), "curve").T
    table = shops.assign(open=1 * (shops.open == "yes"))
    peer = smf.logit("open ~ np.log(size) + np.sqrt(staff)", table).fit(disp=0)
    line = pd.DataFrame({"size": size, "staff": shops.staff.median()})
    assert_allclose(chance, peer.predict(line), 1e-5)
    with pytest.raises(ValueError, match="a table that has `open`"):
        plot.roc(model, shops.drop(columns="open"))


def test_a_logged_target_is_drawn_in_its_own_units_at_a_seen_level(shops):
    model = sl.fit(shops, formula="log(sales) ~ log(size) | year")
    ax = plot.fit_curve(model, shops, features="size")
    size, sales = vertices(ax, "curve").T
    assert ax.get_ylabel() == "sales"
    assert_allclose(vertices(ax, "train")[:, 1], shops.sales)
    with pytest.warns(sl.DriftWarning):
        assert_allclose(
            sales, model.predict(pd.DataFrame({"size": size, "year": 2020}))
        )
    with pytest.raises(ValueError, match="'year' as levels"):
        plot.fit_curve(model, shops, features="year")


def test_residuals_are_scaled_by_the_familys_own_variance(shops, monkeypatch):
    model = sl.fit(shops, formula="visits ~ log(size)", loss="poisson")
    peer = smf.poisson("visits ~ np.log(size)", shops).fit(disp=0)
    residuals = vertices(plot.residuals(model, shops), "points")[:, 1]
    assert_allclose(residuals, peer.resid_pearson, atol=1e-5)
    monkeypatch.setattr(families.Poisson, "variance", lambda self, means: means**2)
    residuals = vertices(plot.residuals(model, shops), "points")[:, 1]
    assert_allclose(residuals, shops.visits / peer.predict() - 1, atol=1e-5)


def test_the_path_shows_the_alphas_that_were_tried(shops):
    model = sl.fit(shops[["sales", "size", "staff"]], "sales")
    lower = plot.path(model)[1]
    assert_allclose(vertices(lower, "validation"), sorted(model.record.penalty.tried))
    assert min(lower.get_xticks()) >= 0
    with pytest.raises(ValueError, match="not chosen by validation"):
        plot.path(sl.fit(shops, formula="sales ~ size"))
    with pytest.raises(ValueError, match="fitted exactly"):
        plot.history(model)
