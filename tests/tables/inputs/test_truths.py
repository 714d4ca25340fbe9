import numpy as np
import pytest

import snapline as sl

PAIRS = [(False, True), ("No", "Yes"), ("N", "Y"), (0, 1), (0.0, 1.0)]


def spelt(loans, pair):
    return loans.assign(
        home=np.take(pair, loans["home"] == "rent"),
        status=np.take(pair, loans["status"] == "bad"),
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("trained", "options"),
    [
        ((False, True), {}),
        (("no", "yes"), {"ordinal": {"home": ["no", "yes"]}}),
        ((0, 1), {}),
        ((0, 1), {"categorical": "home"}),
    ],
)
def test_any_spelling_of_true_and_false_predicts_the_same(
    loans, tmp_path, trained, options
):
    rows = spelt(loans, trained)
    model = sl.fit(rows, target="status", **options)
    chances, scores = model.predict_proba(rows), model.evaluate(rows)
    for pair in PAIRS:
        spelt(loans, pair).to_csv(tmp_path / "new.csv", index=False)
        assert model.evaluate(spelt(loans, pair)) == scores
        np.testing.assert_allclose(model.predict_proba(tmp_path / "new.csv"), chances)


def test_a_count_does_not_take_yes_for_one(loans):
    with pytest.raises(ValueError, match="is not a number"):
        sl.fit(loans, target="status").predict(loans.assign(children="yes"))
