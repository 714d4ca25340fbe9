"""Stochastic gradient descent, preset to work on data as it comes."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d

from snapline import losses
from snapline.arrays import Array
from snapline.data import MemorySource
from snapline.estimators.arguments import parameters, targets
from snapline.estimators.classification import ProbabilisticClassifier
from snapline.estimators.regressor import LinearRegressor
from snapline.estimators.stepwise import training
from snapline.estimators.stepwise.online import OnlineClassifier, OnlineModel
from snapline.families import ByFormula, Family, Gaussian
from snapline.penalties import Penalty
from snapline.solvers import Solution
from snapline.solvers.stepwise.history import Metric, Plateau, Recorder, squared_error
from snapline.solvers.stepwise.online import (
    Memory,
    RowLearner,
    can_mix,
    standardiser_for,
)
from snapline.solvers.stepwise.shortfall import far_lower_loss
from snapline.solvers.stepwise.stochastic import Rates, StochasticDescent, until_flat

_SCHEDULES = ("auto", "constant", "optimal", "invscaling", "adaptive")
# The taper's floor: an epoch at it goes as far as this many first steps per column.
# Below it, weighing the rows evenly matters more than the noise does.
_FLOOR = 0.4
_CLASS_LOSSES = {
    "hinge": losses.hinge,
    "log_loss": losses.logistic,
    "perceptron": losses.perceptron,
}


class _SGD(OnlineModel):
    early_stopping: bool
    eta0: float | None
    power_t: float | None
    tol: float | None
    # scikit-learn's schedule and power_t, which apply without standardising.
    _usual: tuple[str, float]
    # The first "auto" rate, times the mean squared length of a row.
    _boldness: float
    # With fewer rows for each column, mixing the columns only hastens overfitting, and
    # tapering the rate only slows the descent.
    _many_rows: int

    def _loss(self, n_scores: int) -> Family:
        raise NotImplementedError

    def _metrics(self, n_scores: int) -> Mapping[str, Metric]:
        raise NotImplementedError

    def _passes(
        self,
        train: MemorySource,
        validation: MemorySource | None,
        memory: Memory,
        epochs: int,
        rng: np.random.Generator | None,
    ) -> tuple[RowLearner, Recorder, Solution]:
        moments, n_scores = memory.moments, len(memory.parameters.coef)
        loss, penalty = self._loss(n_scores), self._penalty()
        mean_weight = memory.total_weight / moments.n_rows
        standardize = parameters.flag(self, "standardize")
        kind = parameters.choice(self, "learning_rate", _SCHEDULES)
        kind = self._usual[0] if kind == "auto" and not standardize else kind
        # L1 needs a weight for each column, and one pass gains little from mixing.
        has_rows = train.n_rows >= self._many_rows * train.n_columns
        has_long_run = kind == "auto" and epochs > 1 and has_rows
        mixes = has_long_run and not penalty.l1 and can_mix(train)
        standardiser, length = standardiser_for(
            train,
            moments,
            self.fit_intercept,
            standardize,
            penalty.l2 / mean_weight,
            decorrelate=mixes,
        )
        # The penalty costs a visit to every weight, which should not outweigh the rows.
        sparsity = int(train.n_columns / (moments.n_unusual.sum() / moments.n_rows + 1))
        period = 8 * max(sparsity, 1) if standardize else max(sparsity // 2, 1)
        floor = np.inf
        if kind == "auto":
            heaviest = penalty.l2 * standardiser.reach.max() ** 2
            decay = 2 * self._boldness * min(period, moments.n_rows) * heaviest
            first = self._boldness / max(length * mean_weight, decay)
            rates = self._auto_rates(first, 10 * length)
            if rng and has_long_run:  # unshuffled, the same rows would count for less
                floor = _FLOOR * first * length / train.n_rows
        else:
            rates = self._named_rates(kind)
        descent = StochasticDescent(
            memory,
            standardiser,
            self._average(),
            epochs,
            formula=loss.formula,
            penalty=penalty,
            rates=rates,
            period=period,
            cautious=kind == "auto" and loss.is_quadratic,
            floor=floor,
        )
        spread = Penalty(penalty.l2 / mean_weight, penalty.l1 / mean_weight)
        history = Recorder(
            train, validation, loss, self._metrics(n_scores), 1.0, spread
        )
        judge = "val_loss" if self.early_stopping else "loss"
        solution = until_flat(descent, history, self._plateau(), rng, judge, kind)
        if has_long_run and not mixes and solution.converged and judge == "loss":
            self._warn_of_shortfall(history, memory)
        return descent, history, solution

    def _plateau(self) -> Plateau:
        if self.tol is None:
            return Plateau(None)
        patience = training.count(self, "n_iter_no_change")
        return Plateau(patience, parameters.number(self, "tol"), relative=True)

    def _warn_of_shortfall(self, history: Recorder, memory: Memory) -> None:
        least = far_lower_loss(history, memory.parameters, self.fit_intercept)
        if least is not None:
            warnings.warn(
                f"The loss levelled out at {history.entries[-1]['loss']:.4g}, but its "
                f"least value is {least:.4g}. Steps crawl where columns nearly repeat "
                "each other. Ridge, Lasso and LogisticRegression reach the optimum.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def _penalty(self) -> Penalty:
        kind = parameters.choice(self, "penalty", ("l2", "l1", "elasticnet", None))
        alpha = parameters.number(self, "alpha", 0, np.finfo(float).max) * bool(kind)
        ratio = float(kind == "l1")
        if kind == "elasticnet":
            ratio = parameters.number(self, "l1_ratio", 0, 1)
        return Penalty(alpha * (1 - ratio), alpha * ratio)

    def _auto_rates(self, first: float, rows: float) -> Rates:
        """Hold the rate for about so many rows, then let it fall."""
        rate = first if self.eta0 is None else training.positive(self, "eta0")
        return Rates(rate, 1.0, 1 / rows, self._power(0.5))

    def _named_rates(self, kind: str) -> Rates:
        if kind == "optimal":  # Bottou's, whose first rate suits typical weights
            alpha = training.positive(self, "alpha")
            return Rates(1.0, alpha**0.25, alpha, 1.0)
        rate = 0.01 if self.eta0 is None else training.positive(self, "eta0")
        power = self._power(self._usual[1]) if kind == "invscaling" else 0.0
        return Rates(rate, 1.0, 1.0, power)

    def _power(self, default: float) -> float:
        if self.power_t is None:
            return default
        return np.float64(parameters.number(self, "power_t"))  # a float would overflow

    def _unfinished(self) -> str | None:
        if self.tol is None:
            return None
        return (
            f"The loss was still falling after max_iter={self.n_iter_} epochs. Raise "
            "max_iter, or use Ridge or LogisticRegression, which reach the optimum."
        )


class SGDRegressor(LinearRegressor, _SGD):
    """Minimise mean(weights * (y - prediction)**2) / 2 + alpha * penalty, row by row.

    The steps are taken on standardised columns, at a rate that suits the data, while
    the penalty and results stay in the user's units. A fit ends once the loss has
    fallen by no more than the share `tol` for `n_iter_no_change` epochs. With
    `standardize=False` the steps are scikit-learn's. `epsilon` has no effect, and the
    other arguments are scikit-learn's.

    >>> X, y = [[1000], [2000], [3000], [4000]], [150, 250, 350, 450]
    >>> SGDRegressor(random_state=0).fit(X, y).predict([[2500]]).round()
    array([300.])
    """

    _usual, _boldness, _many_rows = ("invscaling", 0.25), 0.5, 3

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 0.001,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        random_state: Any = None,
        learning_rate: str = "auto",
        eta0: float | None = None,
        power_t: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
        standardize: bool = True,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.average = average
        self.standardize = standardize

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Make one pass over these rows."""
        return self._partial_fit(X, y, sample_weight, None)

    def _read(
        self, y: Any, n_rows: int, weights: Array | None, classes: None
    ) -> tuple[None, Array, Array | None]:
        return None, self._encode(y, n_rows, None), weights

    def _encode(self, y: Any, n_rows: int, classes: None) -> Array:
        y = targets.as_targets(y, n_rows)
        return (y if y.ndim == 1 else column_or_1d(y, warn=True))[:, None]

    def _first_intercept(self, train: MemorySource) -> float:
        return Gaussian().baseline(train.y, train.weights)[0] * self.standardize

    def _loss(self, n_scores: int) -> Family:
        parameters.choice(self, "loss", ("squared_error",))
        return Gaussian()

    def _metrics(self, n_scores: int) -> Mapping[str, Metric]:
        return {"mse": squared_error}

    def _keep_weights(self, solution: Solution, names: Any, classes: None) -> None:
        self._keep(solution, names)
        self.coef_ = self.coef_[0]


def _has_probabilities(model: "SGDClassifier") -> bool:
    if model.loss != "log_loss":
        raise AttributeError(
            f"loss={model.loss!r} gives no probabilities. Use 'log_loss'."
        )
    return True


class SGDClassifier(OnlineClassifier, _SGD):
    """Minimise mean(weights * loss) + alpha * penalty, row by row.

    `loss` is "hinge", "perceptron" or "log_loss", which has probabilities and a
    `threshold`. With more than two classes, each is scored against the rest. The other
    arguments, `standardize` among them, are those of `SGDRegressor`; `n_jobs` has no
    effect.

    >>> X, y = [[1000], [2000], [3000], [4000]], ["flat", "flat", "house", "house"]
    >>> SGDClassifier(random_state=0).fit(X, y).predict([[1200], [3800]]).tolist()
    ['flat', 'house']
    """

    _usual, _boldness, _many_rows = ("optimal", 0.5), 4.0, 30

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 0.001,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        random_state: Any = None,
        learning_rate: str = "auto",
        eta0: float | None = None,
        power_t: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
        standardize: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        threshold: float = 0.5,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.average = average
        self.standardize = standardize
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.threshold = threshold

    predict_proba = available_if(_has_probabilities)(
        ProbabilisticClassifier.predict_proba
    )
    predict_log_proba = available_if(_has_probabilities)(
        ProbabilisticClassifier.predict_log_proba
    )
    _shares_sigmoids = True

    def _targets(self, codes: Array, n_classes: int) -> Array:
        scored = np.arange(n_classes) if n_classes > 2 else np.ones(1)
        return np.where(codes[:, None] == scored, np.int8(1), np.int8(-1))

    def _loss(self, n_scores: int) -> Family:
        formula = _CLASS_LOSSES[parameters.choice(self, "loss", _CLASS_LOSSES)]
        return ByFormula(formula, n_scores)

    def _metrics(self, n_scores: int) -> Mapping[str, Metric]:
        return self._accuracy(max(n_scores, 2))
