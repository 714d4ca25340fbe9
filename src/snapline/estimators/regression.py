"""Least squares and ridge regression."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from snapline.estimators.arguments import categorical, inputs, parameters, targets
from snapline.estimators.incremental import IncrementalMixin
from snapline.estimators.regressor import LinearRegressor
from snapline.estimators.stepwise import training
from snapline.estimators.stepwise.optimizers import is_stepwise
from snapline.families import Gaussian
from snapline.penalties import Penalty
from snapline.solvers.stepwise.history import squared_error

SKLEARN_SOLVERS = (
    "auto",
    "svd",
    "cholesky",
    "lsqr",
    "sparse_cg",
    "sag",
    "saga",
    "lbfgs",
)


class _LeastSquares(IncrementalMixin, LinearRegressor):
    """The fit that `LinearRegression` and `Ridge` share."""

    solver: Any
    _solver_names: tuple[str, ...]
    # Whether `coef_` is flat for a y of one column, as scikit-learn has it.
    _flattens: bool

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """Fit to X and y, which may have a column for each of several targets.

        A stepwise solver also records its error on `X_val` and `y_val`.
        """
        if is_stepwise(self, self._solver_names, X_val, y_val, offset):
            inputs.require_same_order(X, y=y, sample_weight=sample_weight)
            return self._take_steps(X, y, sample_weight, X_val, y_val)
        source, names, like_y = self._rows(X, y, sample_weight, offset)
        count = targets.n_targets(like_y)
        solution = self._ridges(source, count, self._penalties(count))
        self._keep_regression(solution, names, like_y, offset, self._flattens)
        return self

    def _take_steps(
        self, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any
    ) -> Self:
        """Fit with the stepwise `solver`."""
        categorical.refuse(X, "a stepwise solver")
        X, names = inputs.as_matrix(X)
        y = targets.as_targets(y, X.shape[0])
        weights = targets.as_weights(sample_weight, len(y))
        penalty, *others = set(self._penalties(targets.n_targets(y)))
        if others:
            raise parameters.invalid(self, "alpha", "one number for this solver")
        train = training.training_set(X, y.reshape(len(y), -1), weights, names)
        held = training.validation_set(
            X_val, y_val, train, lambda y, n: targets.as_targets(y, n).reshape(n, -1)
        )
        loss, metrics = Gaussian(train.y.shape[1]), {"mse": squared_error}
        solution, history = self.solver.run(self, train, held, loss, penalty, metrics)
        self._keep_regression(solution, names, y, None, self._flattens)
        self._keep_history(history)
        return self

    def _penalties(self, n_targets: int) -> list[Penalty]:
        """Return one penalty for all the targets, or one for each."""
        raise NotImplementedError


class LinearRegression(_LeastSquares):
    """Least squares: minimise sum(weights * (y - X @ coef - intercept)**2).

    Where columns are redundant, the result is the shortest `coef_` that fits best,
    and a warning names them. `rank_` counts the independent columns. `positive=True`
    keeps coefficients at zero or above. `copy_X`, `tol` and `n_jobs` have no effect.
    `solver=GradientDescent()` or `Adam()` takes steps instead, and records `history_`.

    >>> model = LinearRegression().fit([[1985], [1995], [2005]], [10, 30, 50])
    >>> model.coef_, model.predict([[2015]])
    (array([2.]), array([70.]))
    """

    _solver_names, _flattens = ("auto",), False

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        solver: Any = "auto",
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive
        self.solver = solver

    def _is_penalised(self) -> bool:
        return False

    def _penalties(self, n_targets: int) -> list[Penalty]:
        return [Penalty(positive=parameters.flag(self, "positive"))]


class RidgePenalties:
    """Reads the arguments that `Ridge` and `RidgeClassifier` share."""

    alpha: Any
    solver: Any

    @property
    def solver_(self: Any) -> Any:
        """The `solver` that was asked for. `convergence_` says how the fit went."""
        self._require_fitted()
        return self.solver

    def _penalties(self, n_targets: int) -> list[Penalty]:
        positive = parameters.flag(self, "positive")
        return [Penalty(alpha, positive=positive) for alpha in self._alphas(n_targets)]

    def _alphas(self, n_targets: int) -> list[float]:
        if type(self.alpha) is float and 0 <= self.alpha < np.inf:
            return [self.alpha]
        alphas = np.ravel(self.alpha)
        if (
            alphas.dtype.kind not in "iuf"
            or not ((alphas >= 0) & (alphas < np.inf)).all()
        ):
            raise parameters.invalid(self, "alpha", "a finite number of 0 or more")
        if len(alphas) not in (1, n_targets):
            raise parameters.invalid(
                self, "alpha", f"one number or {n_targets}, one for each target"
            )
        return alphas.astype(float).tolist()


class Ridge(RidgePenalties, _LeastSquares):
    """Minimise sum(weights * (y - X @ coef - intercept)**2) + alpha * sum(coef**2).

    `alpha` is one number, or one for each target. `penalty_factor` multiplies it for
    each column, and 0 leaves a column unpenalised. `positive=True` keeps coefficients
    at zero or above. `copy_X`, `max_iter`, `tol`, `random_state` and the names of
    scikit-learn's solvers have no effect. `solver=GradientDescent()` or `Adam()`
    takes steps instead, and records `history_`.

    >>> Ridge(alpha=2.0).fit([[-1], [0], [1]], [-3, 0, 3]).coef_
    array([1.5])
    """

    _solver_names, _flattens = SKLEARN_SOLVERS, True

    def __init__(
        self,
        alpha: float | ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: Any = "auto",
        positive: bool = False,
        random_state: Any = None,
        penalty_factor: ArrayLike | None = None,
    ) -> None:
        self.alpha = alpha
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
