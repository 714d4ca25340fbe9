"""Wide paths meet the optimality conditions, with no help from the slower methods."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.data import Dense, Words
from snapline.data import MemorySource
from snapline.estimators.arguments.inputs import as_matrix
from snapline.losses import Squared
from snapline.objective import Objective
from snapline.penalties import Penalty
from snapline.solvers.kinked.paths import gram_path
from snapline.solvers.kinked.paths.screening import screened_path
from snapline.solvers.l1_path import largest_l1


@pytest.mark.parametrize(("ridge", "positive"), [(0, False), (0, True), (1, False)])
@pytest.mark.parametrize(
    "data",
    [Dense(40, 900, informative=20, correlation=0.9), Words(150, 600, words_per_row=9)],
    ids=["dense", "sparse"],
)
@pytest.mark.parametrize("compiles", [False, True])
def test_every_fit_on_the_path_is_optimal(monkeypatch, data, ridge, positive, compiles):
    monkeypatch.setattr(gram_path.follow, "pays", lambda _: compiles)
    if compiles:
        monkeypatch.delattr(gram_path, "_face_by_face")
    X, y = data()
    weights = np.linspace(0.5, 2, len(y))
    source = MemorySource(as_matrix(X)[0], y[:, None], weights)
    objective = Objective(source, Squared(), Penalty())
    strengths = largest_l1(objective) * np.logspace(0, -4, 40)
    penalties = [Penalty(ridge * l1, l1, positive) for l1 in strengths]
    path = screened_path(objective, penalties)
    for (l2, l1, _), ((coef,), intercept) in zip(penalties, path, strict=True):
        residuals = weights * (y - X @ coef - intercept)
        pull = residuals @ X - l2 * coef
        assert abs(residuals.sum()) < 1e-9
        assert_allclose(pull[coef != 0], l1 * np.sign(coef[coef != 0]), rtol=1e-7)
        assert ((pull if positive else abs(pull)) <= l1 * (1 + 1e-7)).all()
        assert not positive or coef.min() >= 0
