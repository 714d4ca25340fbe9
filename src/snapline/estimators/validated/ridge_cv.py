"""Ridge regression whose penalty is chosen by cross-validation."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from snapline.arrays import Array
from snapline.data import Source
from snapline.estimators.arguments import examples, inputs, parameters, targets
from snapline.estimators.arguments.splitting import make_splits
from snapline.estimators.regression import Ridge
from snapline.estimators.regressor import LinearRegressor
from snapline.estimators.validated.base import holding
from snapline.estimators.validated.ridge_search import ALPHAS, RidgeSearch
from snapline.estimators.validated.scoring import MEAN_SQUARED_ERROR, Scoring
from snapline.families import Gaussian
from snapline.objective import Parameters


class RidgeCV(LinearRegressor, RidgeSearch):
    """`Ridge`, with the one of `alphas` that does best on held-out rows.

    By default each row is left out in turn, exactly and for little more than the cost
    of one fit, and the score is minus the mean squared error. With `cv`, folds are
    left out and the score is R². The default `alphas` widen while the best of them
    lies at an edge. `scoring` is a scikit-learn scorer or its name. Without `cv`,
    `alpha_per_target=True` chooses for each column of y apart, and
    `store_cv_results=True` keeps each row's squared error (with `scoring`, its
    prediction) in `cv_results_`. `gcv_mode` has no effect.

    `penalty_factor` multiplies the penalty for each column. `one_standard_error=True`
    takes the strongest penalty whose error is within one standard error of the least.

    >>> X, y = [[0], [1], [2], [3], [4]], [0.0, 2.0, 1.0, 4.0, 3.0]
    >>> model = RidgeCV(alphas=[0.01, 2.0, 100.0]).fit(X, y)
    >>> model.alpha_, model.path_.errors.round(2).tolist()
    (2.0, [[1.81], [1.69], [2.93]])
    """

    def __init__(
        self,
        alphas: ArrayLike = ALPHAS,
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        penalty_factor: ArrayLike | None = None,
        one_standard_error: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.penalty_factor = penalty_factor
        self.one_standard_error = one_standard_error

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Choose alpha and fit to all rows. Folds keep `groups` together.

        With an `offset`, validation scores the predictions of y less that.
        """
        parameters.choice(self, "gcv_mode", ("auto", "svd", "eigen", None))
        grid = self._grid(groups)
        scoring = Scoring(self, MEAN_SQUARED_ERROR if self.cv is None else "r2")
        inputs.require_same_order(
            X, y=y, sample_weight=sample_weight, groups=groups, offset=offset
        )
        matrix, names = self._training_matrix(X)
        y = targets.as_targets(y, matrix.shape[0])
        weights = targets.as_weights(sample_weight, len(y))
        if offset is not None:
            y = y - targets.as_offset(offset, len(y), targets.n_targets(y)).reshape(
                y.shape
            )
        splits = None if self.cv is None else make_splits(self, X, y, groups, weights)
        source = examples.source_of(matrix, y.reshape(len(y), -1), weights, names)
        kept = slice(None) if weights is None else weights > 0
        shares = None if weights is None else weights[kept]
        judges = _Judges(scoring, source, y[kept], shares, self.alpha_per_target)
        self._search((matrix, names, y, weights), grid, judges, splits, offset)
        return self


class _Judges(NamedTuple):
    """Score the predictions for held-out rows. `y` has only the rows with weight."""

    scoring: Scoring
    source: Source
    y: Array
    weights: Array | None
    is_per_target: bool

    def of_residuals(self, residuals: Array) -> Array:
        pairs = [(self.y - residuals.T.reshape(self.y.shape), self.y)]
        if self.is_per_target:
            targets = self.y.reshape(len(self.y), -1).T
            pairs = list(zip(targets - residuals, targets, strict=True))
        return np.array([self.scoring.of_predictions(*p, self.weights) for p in pairs])

    def of_fold(self, rows: Array, models: list[Parameters]) -> Array:
        held, family = self.source.take(rows), Gaussian(len(models[0].coef))
        y = self.y[rows]
        return self.scoring.errors(held, family, models, self._as_estimator, y)

    def _as_estimator(self, model: Parameters, _: Any) -> Ridge:
        coef = model.coef.reshape(*self.y.shape[1:], -1)
        return holding(Ridge(), coef, model.intercept)
