import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import log_loss, r2_score

import snapline as sl


def test_columns_are_matched_by_name_and_levels_whatever_their_spelling(loans):
    model = sl.fit(loans, target="amount")
    new = loans.drop(columns="amount").iloc[::-1, ::-1].assign(extra="x")
    new["home"] = new["home"].str.title() + " "
    expected = model.predict(loans)[::-1]
    np.testing.assert_allclose(model.predict(new.rename(columns=str.upper)), expected)
    np.testing.assert_allclose(model.predict(pl.from_pandas(new)), expected)


def test_predictions_follow_from_the_terms_shown(loans):
    model = sl.fit(loans, target="status", drop="amount", threshold=0.3)
    b = {term["term"]: term["estimate"] for term in model.terms}
    score = (
        b["intercept"]
        + b["income"] * loans["income"]
        + b["children"] * loans["children"]
    )
    score += loans["home"].map(
        {"own": 0, "rent": b["home=rent"], "family": b["home=family"]}
    )
    chance = 1 / (1 + np.exp(-score))
    np.testing.assert_allclose(model.predict_proba(loans), np.c_[1 - chance, chance])
    assert list(model.predict(loans)) == list(np.where(chance >= 0.3, "bad", "good"))


def test_surprises_are_counted_and_every_row_is_kept(loans):
    model = sl.fit(loans, target="amount", drop="status")
    new = pd.DataFrame(
        {
            "income": [5e4, 5e4, 5e4, 9e6, None],
            "children": 1,
            "home": ["own", "tent", "tent", "own", "own"],
        }
    )
    with pytest.warns(UserWarning) as caught:
        predicted = model.predict(new)
    told = "\n".join(str(warning.message) for warning in caught)
    assert "`home` has 2 rows with an unseen level (`tent`), taken as `own`" in told
    assert "`income` has 1 value far outside the training range" in told
    assert "`income` has 1 missing value" in told
    assert np.isfinite(predicted).sum() == 5
    assert predicted[1] == pytest.approx(predicted[0])


def test_an_absent_column_is_named(loans):
    model = sl.fit(loans, target="amount")
    with pytest.raises(ValueError, match="needs `income`"):
        model.predict(loans.drop(columns="income"))


def test_evaluate_scores_the_rows_that_have_a_target(loans):
    train, test = loans[:300], loans[300:].copy()
    model = sl.fit(train, target="home")
    expected = log_loss(test["home"], model.predict_proba(test))
    assert model.evaluate(test)["scores"]["log_loss"] == pytest.approx(expected)

    model = sl.fit(train, target="amount")
    expected = r2_score(test["amount"][5:], model.predict(test)[5:])
    test.loc[:304, "amount"] = np.nan
    with pytest.warns(UserWarning, match="5 rows without a value of `amount`"):
        result = model.evaluate(test)
    assert (result["rows"], result["scores"]["r2"]) == (95, pytest.approx(expected))


def test_evaluate_refuses_a_class_that_the_model_lacks(loans):
    model = sl.fit(loans, target="status")
    with pytest.raises(ValueError, match="holds `late`"):
        model.evaluate(loans.replace("bad", "late"))


def test_a_libsvm_file_needs_no_target_and_may_lack_its_last_feature(tmp_path):
    a, b = np.random.default_rng(0).normal(size=(2, 50)).tolist()
    lines = [f"{1 + 2 * u - 3 * v} 1:{u} 2:{v}\n" for u, v in zip(a, b, strict=True)]
    (tmp_path / "train").write_text("".join(lines))
    (tmp_path / "test").write_text("0 1:10\n0 1:1\n")
    sl.fit(tmp_path / "train").save(tmp_path / "model.json")
    model = sl.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict(tmp_path / "test"), [21, 3])
