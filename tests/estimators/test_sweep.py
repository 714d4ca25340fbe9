"""Every exact estimator reaches the optimum, on seeded data of every kind."""

import pytest

from tests import sweep


@pytest.mark.parametrize("seed", range(8 * len(sweep.MODELS)))
def test_the_optimum_is_reached(seed):
    sweep.check(sweep.draw(seed))


@pytest.mark.parametrize("name", ["ridge", "lasso", "positive", "l1 logistic", "firth"])
def test_the_oracle_notices_a_wrong_fifth_digit(name):
    case = sweep.draw([*sweep.MODELS].index(name), [(400, 5)])
    model = sweep.fit(case)
    model.coef_ *= 1 + 5e-5
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        sweep.assert_optimal(model, case.X, case.y, case.weights)
