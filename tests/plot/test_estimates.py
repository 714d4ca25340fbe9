import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import snapline as sl
from snapline import plot
from tests.plot.reading import drawn, legend, vertices, words


@pytest.fixture
def grades():
    return sm.datasets.spector.load_pandas().data


def intervals(ax):
    return [np.array(each.get_segments())[..., 0] for each in drawn(ax, "intervals")]


def ticks(ax):
    return [tick.get_text() for tick in ax.get_yticklabels()]


def test_odds_ratios_on_a_log_scale(grades):
    model = sl.fit(grades, formula="GRADE ~ GPA + PSI")
    peer = smf.logit("GRADE ~ GPA + PSI", grades).fit(disp=0)
    ax = plot.forest(model)
    assert (ax.get_xscale(), ticks(ax)) == ("log", ["GPA", "PSI"])
    assert ax.get_xlabel() == "Odds ratio, with its 95% interval"
    assert_allclose(vertices(ax, "estimates")[:, 0], np.exp(peer.params[1:]), 1e-6)
    assert_allclose(intervals(ax)[0], np.exp(peer.conf_int()[1:]), 1e-5)
    ax = plot.forest(model.summary(0.9), ratios=False)
    assert_allclose(intervals(ax)[0], peer.conf_int(0.1)[1:], 1e-5)
    ax = plot.forest(model.marginal_effects())
    assert_allclose(intervals(ax)[0], peer.get_margeff().conf_int(), 1e-5)


def test_several_models_share_the_rows_and_names_stay_text(grades):
    formulas = {"$_short$": "GPA ~ TUCE", "long": "GPA ~ PSI + TUCE"}
    models = {name: sl.fit(grades, formula=text) for name, text in formulas.items()}
    ax = plot.forest(models, labels={"PSI": r"$\oops$"})
    assert (ticks(ax), legend(ax)) == (["TUCE", r"$\oops$"], [*formulas])
    assert r"$\oops$" in words(ax)
    right = smf.ols(formulas["long"], grades).fit().conf_int().loc[["TUCE", "PSI"]]
    assert_allclose(intervals(ax)[1], right)
    assert len(intervals(ax)[0]) == 1


def test_a_shrunk_estimate_is_hollow(grades):
    ax = plot.forest(sl.fit(grades, formula="GPA ~ TUCE + PSI", penalty="ridge"), top=1)
    assert len(vertices(ax, "untested")) == 1
    assert "no standard error" in ax.get_title()
    assert "The first 1 of 2 terms" in ax.get_title()
    assert ax.get_xlabel() == "Estimate"
