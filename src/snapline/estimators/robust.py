"""Huber and quantile regression, which outliers in the target hardly move."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from snapline.arrays import Array
from snapline.data import Rows
from snapline.estimators import scores
from snapline.estimators.arguments import inputs, parameters, targets
from snapline.estimators.generalised import GeneralisedLinear
from snapline.families import Family, Huber, Quantile
from snapline.models.prediction import reduce_scores
from snapline.objective.ancillary import on_host


class RobustRegressor(GeneralisedLinear):
    """A linear model whose loss grows no faster than the residual."""

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return R², as scikit-learn does. `evaluate` has scores that suit the loss."""
        inputs.require_same_order(X, y=y, sample_weight=sample_weight, offset=offset)
        source = self._rows(*self._new_rows(X), y, sample_weight)
        with self._scoring(source := self._with_offset(source, offset, y)) as model:
            return scores.r2_of_blocks(reduce_scores(source, model, _squares))

    def _warm_start(self, *shape: int) -> Any:
        return super()._warm_start(*shape) if hasattr(self, "warm_start") else None


class HuberRegressor(RobustRegressor):
    """Minimise sum(scale + scale * H(residual / scale)) + alpha * sum(coef**2).

    H(z) is z**2 up to `epsilon`, and goes on as a straight line. The scale is estimated
    with the coefficients, as `scale_`. `outliers_` marks the rows beyond `epsilon`
    scales. `l1_ratio` turns that share of the penalty into 2 * alpha * sum(abs(coef)),
    and `penalty_factor` multiplies alpha for each column. `warm_start` starts from the
    last fit. `max_iter` and `tol` have no effect.

    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0.1, 0.9, 2.1, 2.9, 4.1, 50]
    >>> HuberRegressor().fit(X, y).coef_.round(1)  # least squares gives 7.4
    array([1.1])
    """

    _has_mean_loss = False

    def __init__(
        self,
        *,
        epsilon: float = 1.35,
        max_iter: int = 100,
        alpha: float = 0.0001,
        warm_start: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-5,
        l1_ratio: float = 0.0,
        penalty_factor: ArrayLike | None = None,
    ) -> None:
        self.epsilon = epsilon
        self.max_iter = max_iter
        self.alpha = alpha
        self.warm_start = warm_start
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Fit to X and y. An `offset` is added to the predictions."""
        super().fit(X, y, sample_weight, offset=offset)
        given = targets.as_array(y).astype(float, copy=False).ravel()
        predicted = targets.at_hand(self.predict(X, offset=offset))
        # At a scale of 0, the rows that are fitted exactly are off only by rounding.
        edge = self.epsilon * self.scale_ or self._least_scale
        self.outliers_ = np.abs(given - predicted) > edge
        return self

    def _family(self) -> Huber:
        epsilon = parameters.number(self, "epsilon", 1, parameters.LARGEST)
        return Huber(epsilon, getattr(self, "scale_", np.nan))

    def _unfitted_family(self) -> Family:
        family = self._family()
        return family if parameters.flag(self, "warm_start") else Huber(family.epsilon)

    def _keep_family(self, family: Any) -> None:
        self.scale_, self._least_scale = family.scale, family.least_scale


class QuantileRegressor(RobustRegressor):
    """Minimise the weighted mean pinball loss + alpha * sum(abs(coef)), exactly.

    It predicts the value that a share `quantile` of the targets lie below. As in
    scikit-learn, `alpha` is 1 by default, which is strong: pass 0 for no penalty.
    `l1_ratio` mixes the penalties as in `ElasticNet`, and `penalty_factor` multiplies
    alpha for each column. `solver` and `solver_options` have no effect.

    >>> X, y = [[0], [0], [0], [1], [1], [1]], [1, 2, 90, 4, 5, 6]
    >>> QuantileRegressor(alpha=0).fit(X, y).predict([[0], [1]]).round(9)
    array([2., 5.])
    """

    _solvers = ("highs", "highs-ds", "highs-ipm", "revised simplex")

    def __init__(
        self,
        *,
        quantile: float = 0.5,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "highs",
        solver_options: dict[str, Any] | None = None,
        l1_ratio: float = 1.0,
        penalty_factor: ArrayLike | None = None,
    ) -> None:
        self.quantile = quantile
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.solver_options = solver_options
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor

    def _family(self) -> Family:
        return Quantile(parameters.number(self, "quantile", 0, 1))


def _squares(predicted: Array, rows: Rows) -> list[tuple[Any, ...]]:
    _, y, weights = on_host(predicted, rows)
    return scores.squares(np.asarray(predicted), Rows(None, y[:, None], weights))
