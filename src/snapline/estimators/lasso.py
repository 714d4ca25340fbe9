"""Least squares with an L1 penalty, which sets coefficients to exactly zero."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from snapline.data import storage
from snapline.estimators import paths
from snapline.estimators.arguments import parameters, targets
from snapline.estimators.regressor import LinearRegressor
from snapline.families import Gaussian
from snapline.models.fitting import Fit
from snapline.penalties import Penalty
from snapline.solvers.proximal.evidence import DUALITY_GAP, duality_gap

_TUNING = {
    *("check_input", "coef_init", "copy_X", "max_iter", "precompute"),
    *("random_state", "selection", "tol", "verbose", "Xy"),
}


class ElasticNet(LinearRegressor):
    """Minimise half the weighted mean squared error plus a mix of two penalties:

    alpha * (l1_ratio * sum(abs(coef)) + (1 - l1_ratio) * sum(coef**2) / 2).

    `penalty_factor` multiplies that for each column, and 0 leaves one unpenalised.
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
        penalty_factor: ArrayLike | None = None,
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
        self.penalty_factor = penalty_factor

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Fit to X and y, which may have a column for each of several targets.

        The input is always checked, whatever `check_input` says.
        """
        parameters.choice(self, "selection", ("cyclic", "random"))
        source, names, like_y = self._rows(X, y, sample_weight, offset)
        loss = Gaussian(targets.n_targets(like_y))
        penalty = self._penalty(source.total_weight)
        start = self._warm_start(loss.n_scores, source.n_columns)
        found = self._fit(source, loss, penalty, start=start)
        self._keep_regression(self._reported(found), names, like_y, offset, True)
        self.dual_gap_: Any = mean_duality_gap(found)
        if self.coef_.ndim == 2:
            self.dual_gap_ = np.full(len(self.coef_), self.dual_gap_)
            self.n_iter_ = [self.n_iter_] * len(self.coef_)
        return self

    @property
    def sparse_coef_(self) -> sparse.csr_array:
        """`coef_` as a sparse matrix with one row for each target."""
        return sparse.csr_array(np.atleast_2d(storage.to_dense(self.coef_)))

    @staticmethod
    def path(
        X: ArrayLike,
        y: ArrayLike,
        *,
        l1_ratio: float = 0.5,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        positive: bool = False,
        return_n_iter: bool = False,
        penalty_factor: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        **tuning: Any,
    ) -> tuple[Any, ...]:
        """Return falling alphas, a column of coefficients for each, and their gaps.

        As in scikit-learn, there is no intercept, and `Lasso.path` too needs
        `l1_ratio=1` for a lasso. `alphas` and `eps` are `ElasticNetCV`'s, but never
        widen. `return_n_iter=True` adds each fit's steps. scikit-learn's other
        arguments, in `tuning`, have no effect.

        >>> X, y = [[-1, 1], [-1, -1], [1, 1], [1, -1]], [-4.5, -5.5, 5.5, 4.5]
        >>> Lasso.path(X, y, l1_ratio=1, alphas=3, eps=0.01)[1].round(2).tolist()
        [[0.0, 4.5, 4.95], [0.0, 0.0, 0.45]]
        """
        if unknown := tuning.keys() - _TUNING:
            raise TypeError(f"path takes no argument {min(unknown)!r}.")
        model = ElasticNet(
            l1_ratio=l1_ratio,
            fit_intercept=False,
            positive=positive,
            penalty_factor=penalty_factor,
        )
        source, _, like_y = model._rows(X, y, None, offset)
        if like_y.ndim > 1:
            raise ValueError("path takes one target, so y must have one dimension.")
        grid, path = paths.fit_path(model, source, Gaussian(), alphas, eps)
        coefs = np.array([each.parameters.coef[0] for each in path]).T
        gaps = [mean_duality_gap(each) for each in path]
        steps = [each.solution.convergence.iterations for each in path]
        return (grid, coefs, np.array(gaps), steps)[: 3 + return_n_iter]

    def _penalty(self, total_weight: float) -> Penalty:
        """Return the penalty against the summed loss of rows with so much weight."""
        alpha = parameters.alpha(self, "alpha")
        ratio = parameters.number(self, "l1_ratio", 0, 1)
        return paths.mixed(
            total_weight * alpha, ratio, parameters.flag(self, "positive")
        )


@np.errstate(all="ignore")
def mean_duality_gap(found: Fit) -> float:
    objective, (_, _, measure, gap) = found.objective, found.solution.convergence
    if measure != DUALITY_GAP:
        point = objective.evaluate(objective.start(found.parameters))
        gap = duality_gap(objective, point)
    return gap / objective.total_weight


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
        penalty_factor: ArrayLike | None = None,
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
            penalty_factor=penalty_factor,
        )
