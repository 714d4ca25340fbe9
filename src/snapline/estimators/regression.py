"""Least squares and ridge regression."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from snapline.arrays import Array
from snapline.data import Source
from snapline.estimators.arguments import examples, inputs, parameters, targets
from snapline.estimators.base import LinearModel
from snapline.estimators.incremental import IncrementalMixin
from snapline.estimators.stepwise import training
from snapline.estimators.stepwise.optimizers import is_stepwise
from snapline.families import Family, Gaussian
from snapline.models.fitting import fit_each_target
from snapline.models.prediction import reduce_scores
from snapline.penalties import Penalty
from snapline.solvers import Solution
from snapline.solvers.stepwise.history import squared_error

_SKLEARN_SOLVERS = (
    "auto",
    "svd",
    "cholesky",
    "lsqr",
    "sparse_cg",
    "sag",
    "saga",
    "lbfgs",
)


class LinearRegressor(MultiOutputMixin, RegressorMixin, LinearModel):
    """A linear model whose scores are its predictions."""

    def predict(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Array:
        """Return `X @ coef_.T + intercept_`, plus any `offset`."""
        return self._map_scores(X, self._as_predictions, offset)

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return R², averaged over the targets."""
        from snapline.estimators import scores

        inputs.require_same_order(X, y=y, sample_weight=sample_weight)
        if not examples.is_in_parts(X):
            y, weights = targets.at_hand(y), targets.at_hand(sample_weight)
            return scores.r2(
                y, targets.at_hand(self.predict(X, offset=offset)), weights
            )
        source, like_y = examples.with_targets(*self._new_rows(X), y, sample_weight)
        count, wanted = targets.n_targets(like_y), len(self._parameters().coef)
        if count != wanted:
            raise ValueError(f"y has {count} columns, but the model has {wanted}.")
        with self._scoring(source := self._with_offset(source, offset, y)) as model:
            return scores.r2_of_blocks(reduce_scores(source, model, scores.squares))

    def evaluate(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> dict[str, float]:
        """Return "mse", "rmse", "mae" and "r2", averaged over the targets.

        >>> model = LinearRegression.from_parameters([1.0])
        >>> model.evaluate([[0], [4]], [1, 3])
        {'mse': 1.0, 'rmse': 1.0, 'mae': 1.0, 'r2': 0.0}
        """
        from snapline.estimators import scores

        inputs.require_same_order(X, y=y, sample_weight=sample_weight)
        predicted = targets.at_hand(self.predict(X, offset=offset))
        y = targets.as_targets(y, len(predicted))
        return scores.of_regression(
            y, predicted, targets.as_weights(sample_weight, len(y))
        )

    def _as_predictions(self, scores: Array) -> Array:
        return scores[0] if self.coef_.ndim == 1 else scores.T

    def _family(self) -> Family:
        return Gaussian(len(self._parameters().coef))

    def _rows(
        self, X: Any, y: Any, sample_weight: Any, offset: Any
    ) -> tuple[Source, Array | None, Array]:
        """Return the rows, the columns' names, and y's shape as an empty array."""
        inputs.require_same_order(X, y=y, sample_weight=sample_weight, offset=offset)
        matrix, names = inputs.as_matrix(X)
        source, like_y = examples.with_targets(matrix, names, y, sample_weight)
        return (
            self._with_offset(source, offset, y, targets.n_targets(like_y)),
            names,
            like_y,
        )

    def _ridges(self, source: Source, count: int, penalties: list[Penalty]) -> Solution:
        """Return the optimum for one penalty, or for one to each of `count` targets."""
        if len(set(penalties)) == 1:
            return self._optimum(source, Gaussian(count), penalties[0])
        with self._objective_on(
            source, Gaussian(count), max(penalties, key=lambda p: p.l2)
        ) as objective:
            return self._reported(fit_each_target(objective, penalties))

    def _keep_regression(
        self,
        solution: Solution,
        names: Array | None,
        y: Array,
        offset: Any = None,
        flatten: bool = False,
    ) -> None:
        """Keep a solution in the shapes that go with y; `flatten` a single column."""
        self._keep(solution, names, offset)
        self.n_iter_: Any = solution.convergence.iterations
        if solution.rank is not None:
            self.rank_ = solution.rank
        if y.ndim == 1 or (flatten and y.shape[1] == 1):
            self.coef_ = self.coef_[0]
        if not self.fit_intercept:
            self.intercept_ = 0.0
        elif y.ndim == 1:
            self.intercept_ = self.intercept_[0]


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
        X, names, y, weights = targets.as_regression(X, y, sample_weight)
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

    def _penalties(self, n_targets: int) -> list[Penalty]:
        return [Penalty(positive=parameters.flag(self, "positive"))]


class Ridge(_LeastSquares):
    """Minimise sum(weights * (y - X @ coef - intercept)**2) + alpha * sum(coef**2).

    `alpha` is one number, or one for each target. `penalty_factor` multiplies it for
    each column, and 0 leaves a column unpenalised. `positive=True` keeps coefficients
    at zero or above. `copy_X`, `max_iter`, `tol`, `random_state` and the names of
    scikit-learn's solvers have no effect. `solver=GradientDescent()` or `Adam()`
    takes steps instead, and records `history_`.

    >>> Ridge(alpha=2.0).fit([[-1], [0], [1]], [-3, 0, 3]).coef_
    array([1.5])
    """

    _solver_names, _flattens = _SKLEARN_SOLVERS, True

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

    @property
    def solver_(self) -> Any:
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
