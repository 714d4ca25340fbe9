"""The lasso and the elastic net, with a penalty chosen by cross-validation."""

from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from snapline.arrays import Array
from snapline.estimators import paths
from snapline.estimators.arguments import examples, inputs, parameters, targets
from snapline.estimators.arguments.splitting import make_splits
from snapline.estimators.lasso import ElasticNet, mean_duality_gap
from snapline.estimators.regressor import LinearRegressor
from snapline.estimators.validated.base import (
    PenaltyPath,
    choose,
    warn_of_stalls,
)
from snapline.families import Gaussian
from snapline.models.fitting import as_fit
from snapline.models.selection.folds import Trial, least_error
from snapline.models.selection.gram_folds import GramFolds
from snapline.models.selection.grid import (
    Widening,
    search,
    shuts_out_a_column,
)
from snapline.solvers import solve

_EPS = 1e-3
_REACH = 1e12


class ElasticNetCV(LinearRegressor):
    """`ElasticNet`, with the alpha and `l1_ratio` of least held-out squared error.

    `alphas` lists the values, or counts them: they then run from the least that makes
    every coefficient zero down to `eps` times that. With the default `eps` the grid
    widens while weaker penalties promise more. `l1_ratio` is one number or several.
    `copy_X`, `max_iter`, `n_jobs`, `precompute`, `random_state`, `selection`, `tol`
    and `verbose` have no effect. `cv` is a number of folds (5) or a splitter, and
    `positive=True` keeps coefficients at zero or above.

    `penalty_factor` multiplies the penalty for each column. `one_standard_error=True`
    takes the strongest penalty whose error is within one standard error of the least.

    >>> X = np.random.default_rng(0).normal(size=(60, 4))
    >>> model = ElasticNetCV(l1_ratio=[0.1, 1.0], alphas=[1.0, 0.1]).fit(X, 3 * X[:, 0])
    >>> model.l1_ratio_, model.alpha_, model.mse_path_.shape
    (1.0, 0.1, (2, 2, 5))
    """

    def __init__(
        self,
        *,
        l1_ratio: float | ArrayLike = 0.5,
        eps: float = _EPS,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: ArrayLike | None = None,
        one_standard_error: bool = False,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.one_standard_error = one_standard_error

    path = staticmethod(ElasticNet.path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Choose alpha and fit to all rows. Folds keep `groups` together."""
        ratios = parameters.listed(
            self, "l1_ratio", "numbers from 0 to 1", 0, 1
        ).tolist()
        parameters.choice(self, "selection", ("cyclic", "random"))
        positive = parameters.flag(self, "positive")
        inputs.require_same_order(
            X, y=y, sample_weight=sample_weight, groups=groups, offset=offset
        )
        matrix, names = self._training_matrix(X)
        y = self._one_target(targets.as_targets(y, matrix.shape[0]))
        weights = targets.as_weights(sample_weight, len(y))
        splits = make_splits(self, X, y, groups, weights)
        source = examples.source_of(matrix, y[:, None], weights, names)
        problem = self._with_offset(source, offset, y, 1), Gaussian()
        penalty = partial(paths.mixed, positive=positive)

        def attempt(column: Array) -> list[list[Trial]]:
            found = [
                engine.run([penalty(alpha, ratio) for alpha in row])
                for ratio, row in zip(ratios, (column / divisors).tolist(), strict=True)
            ]
            return list(map(list, zip(*found, strict=True)))

        def hides_more(row: list[Trial]) -> bool:
            return shuts_out_a_column(objective, row[0].parameters, objective.sums)

        with (
            self._objective_on(*problem, penalty(1.0, max(ratios))) as objective,
            objective.threads(),
        ):
            engine = GramFolds(objective, splits, per_weight=True)
            if engine.objective is objective and engine.total:
                objective = objective.replace(sums=engine.total)
            column, divisors = paths.grid_of(self, objective, ratios)
            widening = None
            if isinstance(self.alphas, Integral) and self.eps == _EPS:
                widening = Widening(len(column) // 3 + 1, _REACH, (-1,), hides_more)
            column, trials = search(column, attempt, least_error, widening)
            alphas = column / divisors
            errors = np.array([[t.errors for t in row] for row in trials])
            errors = errors.swapaxes(0, 1)
            which = int(errors.mean(2).min(1).argmin())
            step = choose(self, errors[which], alphas[which])
            alpha = alphas[which, step].item()
            best = objective.under(penalty(alpha * source.total_weight, ratios[which]))
            found = as_fit(best, solve(best, trials[step][which].parameters))
        warn_of_stalls(sum(trial.stalls for row in trials for trial in row))
        self._keep_regression(self._reported(found), names, y, offset)
        self.dual_gap_ = mean_duality_gap(found)
        self.alpha_, self.l1_ratio_ = alpha, ratios[which]
        is_shared = len(ratios) == 1 or not isinstance(self.alphas, Integral)
        self.alphas_ = alphas[0] if is_shared else alphas
        self.mse_path_ = errors.squeeze()
        coefs = np.array([row[which].parameters.coef[0] for row in trials])
        self.path_ = PenaltyPath(
            "alpha", alphas[which], coefs, errors[which], "mean squared error", alpha
        )
        return self

    def _one_target(self, y: Array) -> Array:
        if y.ndim == 2 and y.shape[1] > 1:
            raise ValueError(
                f"{type(self).__name__} takes one target, but y has {y.shape[1]} "
                "columns. Fit one model for each."
            )
        return y if y.ndim == 1 else column_or_1d(y, warn=True)


class LassoCV(ElasticNetCV):
    """`Lasso`, with the alpha of least held-out squared error: see `ElasticNetCV`.

    >>> rng = np.random.default_rng(1)
    >>> X = rng.normal(size=(200, 3))
    >>> model = LassoCV().fit(X, 3 * X[:, 0] + rng.normal(size=200))
    >>> abs(model.coef_).round().tolist(), model.mse_path_.shape
    ([3.0, 0.0, 0.0], (100, 5))
    """

    l1_ratio = 1.0
    path = staticmethod(partial(ElasticNet.path, l1_ratio=1.0))

    def __init__(
        self,
        *,
        eps: float = _EPS,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: ArrayLike | None = None,
        one_standard_error: bool = False,
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.one_standard_error = one_standard_error
