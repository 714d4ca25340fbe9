"""Poisson regression, for counts and rates."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from snapline.arrays import Array
from snapline.data import Rows
from snapline.deviance import CountTotals
from snapline.estimators.arguments import counts, inputs, parameters
from snapline.estimators.base import LinearModel
from snapline.losses import Poisson
from snapline.penalties import Penalty


class PoissonRegressor(RegressorMixin, LinearModel):
    """Minimise half the weighted mean Poisson deviance + alpha / 2 * sum(coef**2).

    It predicts `exp(X @ coef + intercept)`. `y` holds counts, or other amounts of zero
    or more. With `alpha=0`, columns that pick out only zeros raise `SeparationError`.
    `warm_start` starts from the last fit. `solver`, `max_iter`, `tol` and `verbose`
    have no effect.

    >>> model = PoissonRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 5, 7])
    >>> np.exp(model.coef_).round(6), model.predict([[2]]).round(6)
    (array([3.]), array([18.]))
    """

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose

    @classmethod
    def from_parameters(
        cls, coef: ArrayLike, intercept: ArrayLike = 0.0, **arguments: Any
    ) -> Self:
        """Return a model with a weight for each input, on the scale of log(mean).

        `feature_names` names the inputs. Other arguments go to the constructor.

        >>> PoissonRegressor.from_parameters([np.log(2)]).predict([[3]]).round(6)
        array([8.])
        """
        model = super().from_parameters(coef, intercept, **arguments)
        if model.coef_.size != model.n_features_in_:
            raise ValueError("A Poisson model has one target, so coef needs one row.")
        model.coef_, model.intercept_ = model.coef_.ravel(), model.intercept_.item()
        return model

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit to X and y. For rates, weight each row by its exposure."""
        alpha = parameters.strength(self, "alpha")
        parameters.choice(self, "solver", ("lbfgs", "newton-cholesky"))
        inputs.require_same_order(X, y=y, sample_weight=sample_weight)
        matrix, names = inputs.as_matrix(X)
        source, has_events = counts.with_counts(matrix, names, y, sample_weight)
        if not has_events:
            raise ValueError(
                "y is 0 in every row that has weight, so the log of its mean has no "
                "finite estimate. Poisson regression needs a count above 0."
            )
        start = self._warm_start(1, source.n_columns)
        penalty = Penalty(alpha * source.total_weight)
        # No gap: however many the coefficients are, each is to have its six digits.
        solution = self._optimum(source, Poisson(), penalty, start=start, gap=0.0)
        self._keep(solution, names)
        self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]
        self.n_iter_ = solution.convergence.iterations
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the expected counts, `exp(X @ coef_ + intercept_)`."""
        return self._map_scores(X, _means)

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return D², the share of the deviance that the model explains."""
        return self.evaluate(X, y, sample_weight)["d2"]

    def evaluate(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> dict[str, float]:
        """Return "d2", "mean_deviance", "rmse" and "mae".

        >>> model = PoissonRegressor.from_parameters([0.0])
        >>> round(model.evaluate([[0], [0]], [0, 1])["mean_deviance"], 6)
        1.0
        """
        inputs.require_same_order(X, y=y, sample_weight=sample_weight)
        source, _ = counts.with_counts(*self._new_rows(X), y, sample_weight)
        return self._add_up(source, np.ravel, _totals).scores()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


def _means(scores: Array) -> Array:
    if not np.isfinite(means := np.exp(scores[0])).all():
        raise FloatingPointError
    return means


def _totals(scores: Array, rows: Rows) -> CountTotals:
    weights = None if rows.weights is None else np.asarray(rows.weights)
    return CountTotals.of(np.asarray(rows.y), np.asarray(scores), weights)
