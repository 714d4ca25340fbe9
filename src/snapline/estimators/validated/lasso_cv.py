"""The lasso and the elastic net, with a penalty chosen by cross-validation."""

from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from snapline.arrays import Array
from snapline.estimators.arguments import examples, inputs, parameters, targets
from snapline.estimators.arguments.splitting import make_splits
from snapline.estimators.lasso import ElasticNet
from snapline.estimators.regression import LinearRegressor
from snapline.estimators.validated.base import (
    LARGEST,
    SMALLEST,
    PenaltyPath,
    listed,
    warn_of_stalls,
)
from snapline.losses import Squared
from snapline.objective import Objective
from snapline.penalties import Penalty
from snapline.selection.folds import Trial, least_error
from snapline.selection.gram_folds import GramFolds
from snapline.selection.grid import Widening, search, shuts_out_a_column
from snapline.solvers.l1_path import largest_l1

_EPS = 1e-3
_REACH = 1e12
# scikit-learn's alpha for data that no column helps to predict.
_RESOLUTION = 1e-15


class ElasticNetCV(LinearRegressor):
    """`ElasticNet`, with the alpha and `l1_ratio` of least held-out squared error.

    `alphas` lists the values, or counts them: they then run from the least that makes
    every coefficient zero down to `eps` times that. With the default `eps` the grid
    widens while weaker penalties promise more. `l1_ratio` is one number or several.
    `copy_X`, `max_iter`, `n_jobs`, `precompute`, `random_state`, `selection`, `tol`
    and `verbose` have no effect. `cv` is a number of folds (5) or a splitter, and
    `positive=True` keeps coefficients at zero or above.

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
    ) -> Self:
        """Choose alpha and fit to all rows. Folds keep `groups` together."""
        ratios = listed(self, "l1_ratio", "numbers from 0 to 1", 0, 1).tolist()
        parameters.choice(self, "selection", ("cyclic", "random"))
        positive = parameters.flag(self, "positive")
        inputs.require_same_order(X, y=y, sample_weight=sample_weight, groups=groups)
        matrix, names = inputs.as_matrix(X)
        y = self._one_target(targets.as_targets(y, matrix.shape[0]))
        weights = targets.as_weights(sample_weight, len(y))
        splits = make_splits(self, X, y, groups, weights)
        problem = examples.source_of(matrix, y[:, None], weights, names), Squared()

        def penalty(alpha: float, ratio: float) -> Penalty:
            return Penalty(alpha * (1 - ratio), alpha * ratio, positive)

        def attempt(column: Array) -> list[list[Trial]]:
            paths = [
                engine.run([penalty(alpha, ratio) for alpha in row])
                for ratio, row in zip(ratios, (column / divisors).tolist(), strict=True)
            ]
            return list(map(list, zip(*paths, strict=True)))

        def hides_more(row: list[Trial]) -> bool:
            return shuts_out_a_column(objective, row[0].parameters, engine.squares)

        with (
            self._objective_on(*problem, penalty(1.0, max(ratios))) as objective,
            objective.threads(),
        ):
            column, divisors, widening = self._grid(objective, ratios)
            widening = widening and widening._replace(hides_more=hides_more)
            engine = GramFolds(objective, splits, per_weight=True)
            column, trials = search(column, attempt, least_error, widening)
        warn_of_stalls(sum(trial.stalls for row in trials for trial in row))
        alphas = column / divisors
        errors = np.array([[t.errors for t in row] for row in trials]).swapaxes(0, 1)
        which, step = np.unravel_index(errors.mean(2).argmin(), alphas.shape)
        alpha = alphas[which, step].item()
        final = ElasticNet(
            alpha,
            l1_ratio=ratios[which],
            fit_intercept=self.fit_intercept,
            positive=positive,
        )
        # From a cold start, the result cannot depend on whether the paths ran compiled.
        final.fit(X, y, weights)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update({k: v for k, v in vars(final).items() if k.endswith("_")})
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

    def _grid(
        self, objective: Objective, ratios: list[float]
    ) -> tuple[Array, Array, Widening | None]:
        """Return falling values, their divisors for each ratio, and how they widen."""
        if not isinstance(self.alphas, Integral):
            alphas = listed(self, "alphas", "finite numbers of 0 or more", 0, LARGEST)
            return np.sort(alphas)[::-1], np.ones((len(ratios), 1)), None
        count = int(parameters.number(self, "alphas", 1))
        eps = parameters.number(self, "eps", SMALLEST, 1)
        if 0 in ratios:
            raise ValueError(
                "With l1_ratio=0 no alpha makes every coefficient zero, so a grid has "
                "nowhere to start. List the alphas, or use RidgeCV."
            )
        largest = largest_l1(objective) / objective.source.total_weight
        if not np.isfinite(largest):
            raise FloatingPointError
        grid = np.geomspace(1, eps, count) * (largest or _RESOLUTION)
        widening = Widening(steps=count // 3 + 1, reach=_REACH, edges=(-1,))
        return grid, np.array(ratios)[:, None], widening if eps == _EPS else None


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
