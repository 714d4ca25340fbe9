"""Least squares with an L1 penalty, which sets coefficients to exactly zero."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from snapline.estimators.arguments import examples, inputs, parameters
from snapline.estimators.regression import LinearRegressor, n_targets
from snapline.losses import Squared
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.solvers.kinked.minimise import duality_gap


class ElasticNet(LinearRegressor):
    """Minimise half the weighted mean squared error plus a mix of two penalties:

    alpha * (l1_ratio * sum(abs(coef)) + (1 - l1_ratio) * sum(coef**2) / 2).

    `positive=True` keeps coefficients at zero or above. `dual_gap_` bounds how far
    the objective is above its least value. `copy_X`, `max_iter`, `precompute`,
    `random_state`, `selection` and `tol` have no effect.

    >>> X, y = [[-1, 1], [-1, -1], [1, 1], [1, -1]], [-4.5, -5.5, 5.5, 4.5]
    >>> ElasticNet(alpha=2.0).fit(X, y).coef_
    array([2., 0.])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: bool | ArrayLike = False,
        max_iter: int | None = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
    ) -> Self:
        """Fit to X and y, which may have a column for each of several targets.

        The input is always checked, whatever `check_input` says.
        """
        alpha = parameters.number(self, "alpha")
        if alpha == np.inf:
            raise parameters.invalid(self, "alpha", "a finite number of 0 or more")
        ratio = parameters.number(self, "l1_ratio", 0, 1)
        positive = parameters.flag(self, "positive")
        parameters.choice(self, "selection", ("cyclic", "random"))
        matrix, names = inputs.as_matrix(X)
        source, like_y = examples.with_targets(matrix, names, y, sample_weight)
        total, loss = source.total_weight, Squared(n_targets(like_y))
        penalty = Penalty(total * alpha * (1 - ratio), total * alpha * ratio, positive)
        start = self._warm_start(loss.n_scores, source.n_columns)
        solution = self._optimum(source, loss, penalty, start=start)
        gap = solution.convergence.evidence
        if not penalty.l1:  # the smooth solvers give other evidence
            objective = Objective(source, loss, penalty, self.fit_intercept)
            point = objective.evaluate(objective.start(solution.parameters))
            gap = duality_gap(objective, point)
        self._keep_regression(solution, names, like_y, flatten=True)
        self.dual_gap_: Any = gap / total
        if self.coef_.ndim == 2:
            self.dual_gap_ = np.full(len(self.coef_), self.dual_gap_)
            self.n_iter_ = [self.n_iter_] * len(self.coef_)
        return self

    @property
    def sparse_coef_(self) -> sparse.csr_array:
        """`coef_` as a sparse matrix with one row for each target."""
        return sparse.csr_array(np.atleast_2d(self.coef_))

    def _warm_start(self, *shape: int) -> Parameters | None:
        if not (parameters.flag(self, "warm_start") and hasattr(self, "coef_")):
            return None
        coef = np.array(self.coef_, float, ndmin=2)
        if coef.shape != shape:
            return None
        intercept = np.ravel(getattr(self, "intercept_", 0.0))
        return Parameters(coef, np.resize(intercept, len(coef)))


class Lasso(ElasticNet):
    """Minimise half the weighted mean squared error plus alpha * sum(abs(coef)).

    This is `ElasticNet` with `l1_ratio=1`.

    >>> X, y = [[-1, 1], [-1, -1], [1, 1], [1, -1]], [-4.5, -5.5, 5.5, 4.5]
    >>> Lasso(alpha=1.0).fit(X, y).coef_
    array([4., 0.])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: bool | ArrayLike = False,
        copy_X: bool = True,
        max_iter: int | None = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )
