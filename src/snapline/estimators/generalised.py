"""What the estimators of generalised linear models share: all but their family."""

from contextlib import suppress
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from snapline.arrays import Array, Matrix
from snapline.data import Source
from snapline.estimators.arguments import inputs, parameters, responses
from snapline.estimators.base import LinearModel
from snapline.families import Family, LogLinear
from snapline.models.scores import score
from snapline.penalties import Penalty


class GeneralisedLinear(RegressorMixin, LinearModel):
    """Minimise half the weighted mean deviance + the penalty of `ElasticNet`."""

    # The names that scikit-learn takes, and whether its loss is a mean or a sum.
    _solvers: tuple[str, ...] = ("lbfgs", "newton-cholesky")
    _has_mean_loss = True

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
        l1_ratio: float = 0.0,
        penalty_factor: ArrayLike | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor

    @classmethod
    def from_parameters(
        cls, coef: ArrayLike, intercept: ArrayLike = 0.0, **arguments: Any
    ) -> Self:
        """Return a model with a weight for each input, on the scale of the link.

        `feature_names` names the inputs. Other arguments go to the constructor.

        >>> from snapline import PoissonRegressor
        >>> PoissonRegressor.from_parameters([np.log(2)]).predict([[3]]).round(6)
        array([8.])
        """
        model = super().from_parameters(coef, intercept, **arguments)
        if model.coef_.size != model.n_features_in_:
            raise ValueError(f"A {cls.__name__} has one target, so coef needs one row.")
        model.coef_, model.intercept_ = model.coef_.ravel(), model.intercept_.item()
        return model

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Fit to X and y. For an exposure, pass its logarithm as the `offset`."""
        penalty, family = mean_penalty(self), self._unfitted_family()
        if hasattr(self, "solver"):
            parameters.choice(self, "solver", self._solvers)
        inputs.require_same_order(X, y=y, sample_weight=sample_weight, offset=offset)
        matrix, names = self._training_matrix(X)
        source, has_events = responses.with_response(
            family, matrix, names, y, sample_weight
        )
        if isinstance(family, LogLinear) and not has_events:
            raise ValueError(
                "y is 0 in every row that has weight, so the log of its mean has no "
                "finite estimate. It needs a count above 0."
            )
        source, start = (
            self._with_offset(source, offset, y, 1),
            self._warm_start(1, source.n_columns),
        )
        penalty = penalty.times(source.total_weight if self._has_mean_loss else 1.0)
        solution = self._optimum(source, family, penalty, start=start)
        self._keep(solution, names, offset)
        self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]
        self.n_iter_ = solution.convergence.iterations
        self._keep_family(solution.family or family)
        return self

    def predict(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Array:
        """Return the expected values: the inverse link of the scores."""
        self._require_fitted()
        return self._map_scores(X, partial(_means, self._family()), offset)

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return D², the share of the deviance that the model explains."""
        return self.evaluate(X, y, sample_weight, offset=offset)["d2"]

    def evaluate(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> dict[str, float]:
        """Return "d2", "mean_deviance", "rmse" and "mae".

        >>> from snapline import PoissonRegressor
        >>> model = PoissonRegressor.from_parameters([0.0])
        >>> round(model.evaluate([[0], [0]], [0, 1])["mean_deviance"], 6)
        1.0
        """
        inputs.require_same_order(X, y=y, sample_weight=sample_weight, offset=offset)
        source = self._with_offset(
            self._rows(*self._new_rows(X), y, sample_weight), offset, y
        )
        with self._scoring(source) as model:
            return score(source, self._family(), model)

    def _unfitted_family(self) -> Family:
        return self._family()

    def _keep_family(self, family: Family) -> None:
        """Keep any ancillary parameters that the fit estimated."""

    def _rows(self, X: Matrix, names: Any, y: Any, sample_weight: Any) -> Source:
        return responses.with_response(self._family(), X, names, y, sample_weight)[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(ValueError):  # a bad argument is for `fit` to name
            family = self._unfitted_family()
            tags.target_tags.positive_only = not family.is_valid(-np.ones(1))[0]
        return tags


def mean_penalty(model: Any) -> Penalty:
    """Return the penalty that `alpha` and `l1_ratio` put beside the mean loss."""
    alpha = parameters.alpha(model, "alpha")
    ratio = parameters.number(model, "l1_ratio", 0, 1)
    return Penalty(alpha * (1 - ratio), alpha * ratio)


def _means(family: Family, scores: Array) -> Array:
    if not np.isfinite(means := family.mean(scores)[0]).all():
        raise FloatingPointError
    return means
