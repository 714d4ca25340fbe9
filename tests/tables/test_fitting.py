import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn import linear_model

import snapline as sl
from snapline.tables import limits

FIGURES = ("estimate", "std_error", "p_value", "low", "high")


def by_term(model):
    return {term["term"]: term for term in model.terms}


def test_the_published_admissions_table(shared):
    path = shared / "data/tables/admissions.csv"
    model = sl.fit(path, target="admit", categorical="rank", penalty="none")
    assert [
        (term["term"], round(term["estimate"], 6), round(term["std_error"], 6))
        for term in model.terms
    ] == [
        ("intercept", -3.989979, 1.139951),
        ("gre", 0.002264, 0.001094),
        ("gpa", 0.804038, 0.331819),
        ("rank=2", -0.675443, 0.316490),
        ("rank=3", -1.340204, 0.345306),
        ("rank=4", -1.551464, 0.417832),
    ]


@pytest.mark.parametrize(
    ("target", "other"), [("amount", "status"), ("status", "amount")]
)
def test_auto_prefers_the_unpenalised_fit_with_its_standard_errors(
    loans, target, other
):
    model = sl.fit(loans, target=target, drop=other)
    rule = f"{target} ~ C(home, Treatment('own')) + income + children"
    loans["status"] = (loans["status"] == "bad") * 1
    peer = (smf.ols if target == "amount" else smf.logit)(rule, loans).fit(disp=False)
    expected = np.c_[peer.params, peer.bse, peer.pvalues, peer.conf_int()]
    names = ["intercept", "home=family", "home=rent", "income", "children"]
    found = [[by_term(model)[name][figure] for figure in FIGURES] for name in names]
    assert model.record.penalty.kind == "none"
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("target", ["amount", "status", "home"])
def test_a_frequency_is_that_many_copies_of_the_row(loans, target):
    copies = np.random.default_rng(0).integers(0, 4, len(loans))
    weighted = sl.fit(loans.assign(n=copies), target=target, frequency="n")
    repeated = sl.fit(loans.loc[loans.index.repeat(copies)], target=target)
    for ours, theirs in zip(weighted.terms, repeated.terms, strict=True):
        assert ours["term"] == theirs["term"]
        for figure in FIGURES:
            assert ours[figure] == pytest.approx(theirs[figure], rel=1e-5)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (1e200 * np.linspace(1, 2, 200), {}, "`x` reaches 2.0e"),
        (1e-200 * np.linspace(1, 2, 200), {}, "`x` reaches 2.0e"),
        (1e20 * np.linspace(1, 2, 200), {"degree": 20}, r"`x\^5` reaches"),
        (["a"] * 199 + ["b"], {}, "No term is left"),
    ],
)
def test_a_column_that_cannot_be_fitted_is_refused(x, options, message):
    with pytest.raises(ValueError, match=message):
        sl.fit(pd.DataFrame({"x": x, "y": np.sin(range(200))}), target="y", **options)


@pytest.mark.parametrize("y", [np.sin(range(200)), np.sin(range(200)) > 0])
def test_a_fold_may_have_no_terms(y):
    model = sl.fit(pd.DataFrame({"x": ["a"] * 197 + ["b"] * 3, "y": y}), target="y")
    loss = model.record.scores["log_loss" if model.classes else "rmse"]
    assert loss.value == pytest.approx(loss.baseline, rel=0.01)


@pytest.mark.parametrize("penalty", ["ridge", "lasso", "elasticnet"])
def test_the_strength_shown_gives_the_same_fit_in_scikit_learn(penalty):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 20)) * np.logspace(-2, 4, 20) + 50
    y = X[:, :3] @ (1 / X[:, :3].std(axis=0)) + rng.normal(size=80)
    y /= y.std()
    model = sl.fit(
        pd.DataFrame(X).add_prefix("c").assign(y=y), target="y", penalty=penalty
    )
    alpha = model.record.penalty.alpha
    peer = {
        "ridge": linear_model.Ridge(alpha),
        "lasso": linear_model.Lasso(alpha / 80, tol=1e-12),
        "elasticnet": linear_model.ElasticNet(alpha / 40, l1_ratio=0.5, tol=1e-12),
    }[penalty].fit((X - X.mean(axis=0)) / X.std(axis=0), y)
    np.testing.assert_allclose(model.coef[0] * X.std(axis=0), peer.coef_, atol=1e-6)
    assert (model.coef == 0).any() == (penalty != "ridge")
    assert model.scores["r2"] > 0.5


@pytest.mark.parametrize("penalty", ["auto", "lasso"])
def test_units_change_nothing(loans, penalty):
    rescaled = loans.assign(
        income=loans["income"] * 1e-9 + 3, amount=loans["amount"] * 1e6
    )
    one, other = (
        sl.fit(t, target="amount", penalty=penalty) for t in (loans, rescaled)
    )
    np.testing.assert_allclose(
        other.predict(rescaled), 1e6 * one.predict(loans), rtol=1e-6
    )


def test_separation_is_named_and_met_with_a_penalty(loans):
    loans.loc[loans.index[loans["status"] == "bad"][:6], "home"] = "boat"
    model = sl.fit(loans, target="status")
    assert model.record.penalty.kind == "ridge"
    with pytest.raises(sl.SeparationError, match=r"`home=boat`.*penalty="):
        sl.fit(loans, target="status", penalty="none")


def test_redundant_columns_are_named_and_get_no_standard_errors(loans):
    loans["twice"] = 2 * loans["children"]
    assert sl.fit(loans, target="amount").record.penalty.kind == "ridge"
    model = sl.fit(loans, target="amount", penalty="none")
    assert "`children` and `twice`" in model.record.penalty.reason
    assert by_term(model)["twice"]["std_error"] is None
    assert by_term(model)["income"]["std_error"] > 0


def test_a_total_that_was_rounded_does_not_make_the_model_fragile():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
    frame = pd.DataFrame({"a": a, "b": b, "total": (a + b).round(4), "y": a + noise})
    model = sl.fit(frame, target="y")
    assert "`a`, `b` and `total` all but follow" in model.record.penalty.reason
    mistyped = pd.DataFrame({"a": [0.0], "b": [0.0], "total": [1.0]})
    assert abs(model.predict(mistyped)[0]) < 1


def test_only_rows_without_a_target_are_dropped(loans):
    loans.loc[:49, "income"] = loans.loc[30:79, "home"] = loans.loc[:6, "status"] = None
    summary = sl.fit(loans, target="status").record
    assert (summary.rows_read, summary.rows_used) == (400, 393)
    assert summary.notes == ["7 rows without a value of `status` left out."]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "staus"}, "Did you mean `status`"),
        ({"target": None}, "Name the column to predict"),
        ({"penalty": "rigde"}, "Did you mean `ridge`"),
        ({"degree": 21}, "from 1 to 20"),
        ({"degree": 20, "keep": "w"}, "terms, and the limit is 2,000"),
        ({"weight": "w"}, "`w` is negative on row 4"),
        ({"weight": "home"}, "must be numbers"),
        ({"time": "home"}, "needs dates or numbers"),
        ({"time": "income", "group": "home"}, "not by two"),
        ({"interact": [("home", "status")]}, "`status`, which is not in the model"),
    ],
)
def test_bad_options_are_refused(loans, options, message):
    loans["w"] = np.where(loans.index == 3, -1, 1)
    with pytest.raises(ValueError, match=message):
        sl.fit(loans, **{"target": "status"} | options)


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("LEVELS", "`home` has 3 levels"),
        ("COEFFICIENTS", "about 6 coefficients"),
    ],
)
def test_the_limits_are_enforced(loans, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(ValueError, match=f"{message}, and the limit is 2"):
        sl.fit(loans, target="status")


def test_too_many_classes_are_refused():
    frame = pd.DataFrame(
        {"x": np.arange(3003.0) / 7, "y": [f"c{i}" for i in range(1001)] * 3}
    )
    with pytest.raises(ValueError, match="1,001 classes, and the limit is 1,000"):
        sl.fit(frame, target="y")


@pytest.mark.parametrize("seed", [-1, 0.5, "a"])
def test_a_bad_seed_is_refused_by_name(loans, seed):
    with pytest.raises(ValueError, match="`seed` must be a whole number from 0"):
        sl.fit(loans, target="status", seed=seed)


def test_the_target_is_a_name(loans):
    with pytest.raises(
        ValueError, match="name of one of the table's columns, not a Se"
    ):
        sl.fit(loans, loans["amount"])
