"""Ids, days, and true and false mean the same in a dataframe and in a file."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import snapline as sl


@pytest.fixture
def both(trial, tmp_path):
    frame = trial.assign(
        won=trial.event == 1,
        day=pd.Timestamp("2024-03-01") + pd.to_timedelta(trial.k, "D"),
        mixed=trial.firm.map(lambda firm: f"{7000 + firm}{'A' * (firm == 3)}"),
        nines=trial.firm.replace({0: 9999, 1: -99}),
    )
    frame.to_csv(path := tmp_path / "trial.csv", index=False)
    return frame, path


@pytest.mark.parametrize("name", ["mixed", "nines"])
def test_an_id_is_only_a_label(both, name):
    for data in both:
        for text in ("y ~ x | {}", "y ~ x"):
            found, right = (
                sl.fit(data, formula=text.format(each), cluster=each)
                for each in (name, "firm")
            )
            assert found.statistics["observations"] == 300
            assert_allclose(found.covariance, right.covariance)
            assert_allclose(found.predict(data), right.predict(data))


def test_a_stray_word_in_a_term_names_a_remedy_that_a_formula_has(both):
    with pytest.raises(ValueError, match=r"`7003A`.* C\(\) reads a column as text"):
        sl.fit(both[1], formula="y ~ mixed")


@pytest.mark.parametrize(
    ("formula", "plain"),
    [
        ("y ~ x | won", "y ~ x + event"),
        ("y ~ I(won * x)", "y ~ event:x"),
        ("won ~ x | a", "event ~ x + a"),
        ("y ~ C(day)", "y ~ C(k)"),
    ],
)
def test_a_fit_to_either_predicts_either(both, formula, plain):
    right = smf.ols(plain, both[0]).fit()
    for data in both:
        model = sl.fit(data, formula=formula)
        for new in both:
            assert_allclose(model.predict(new), right.fittedvalues)
            assert_allclose(model.evaluate(new)["scores"]["r2"], right.rsquared)


def test_least_squares_on_true_and_false(both):
    model = sl.fit(both[0], formula="won ~ x", task="regression")
    assert_allclose(model.coef[0], np.polyfit(both[0].x, both[0].event, 1)[:1])


def test_a_warning_of_unseen_levels_points_to_the_caller(trial):
    model = sl.fit(trial, formula="y ~ x | firm")
    with pytest.warns(UserWarning, match="unseen level") as caught:
        model.predict(trial.assign(firm=77))
    assert caught[0].filename == __file__
