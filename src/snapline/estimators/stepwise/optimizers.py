"""Solvers that take textbook steps, to pass as `solver=` to an estimator."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from snapline.arrays import Array
from snapline.data import MemorySource
from snapline.estimators.arguments import parameters
from snapline.estimators.stepwise import training
from snapline.families import Family
from snapline.models import diagnosis
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.solvers import Solution, Status, solve
from snapline.solvers.stepwise import update_rules
from snapline.solvers.stepwise.gradient_steps import Descent, Epochs, Method, descend
from snapline.solvers.stepwise.history import Metric, Recorder

_RANDOM_START_SD = 0.01


class Optimizer(BaseEstimator, ABC):
    """Steps on the weighted mean of the loss, with the penalty divided likewise."""

    start: str
    random_state: Any
    verbose: int

    @abstractmethod
    def method(self) -> Method:
        """Return the update rule with its constants."""

    def run(
        self,
        model: Any,
        train: MemorySource,
        validation: MemorySource | None,
        loss: Family,
        penalty: Penalty,
        metrics: Mapping[str, Metric],
        start: Parameters | None = None,
        labels: Sequence[object] = (),
    ) -> tuple[Solution, dict[str, Array]]:
        """Return where an estimator's steps end, and their history."""
        if not penalty.is_smooth:
            raise ValueError(
                f"{type(self).__name__} follows the gradient, which an L1 penalty or "
                "positive=True lacks at zero. Use the default solver."
            )
        has_intercept = parameters.flag(model, "fit_intercept")
        seed = self.random_state
        seed = getattr(model, "random_state", None) if seed is None else seed
        rng = training.generator(seed)
        schedule = Epochs(
            training.count(self, "epochs"),
            training.count(self, "batch_size", optional=True),
            rng if parameters.flag(self, "shuffle") else None,
            training.count(self, "patience", optional=True),
        )
        coef = np.zeros((loss.n_scores, train.n_columns))
        if parameters.choice(self, "start", ("zeros", "random")) == "random":
            coef = rng.normal(0, _RANDOM_START_SD, coef.shape)
        start = start or Parameters(coef, np.zeros(len(coef)))
        is_single = train.dtype == np.float32 and schedule.batch_size
        descent = Descent(start, has_intercept, np.float32 if is_single else np.float64)
        # The textbook's loss is the squared error, where the exact solvers use half.
        scale = 2.0 if loss.is_quadratic else 1.0
        ridge = scale * penalty.l2 / train.total_weight
        history = Recorder(train, validation, loss, metrics, scale, Penalty(ridge))
        verbose = self.verbose or getattr(model, "verbose", 0)
        with training.running(type(self).__name__, verbose, train):
            if track_gap := parameters.flag(self, "track_gap"):
                objective = Objective(train, loss, penalty, has_intercept)
                lowest = history.training_loss(optimum(objective, labels))
            solution = descend(descent, self.method(), schedule, history, ridge)
        arrays = history.arrays()
        if track_gap:
            arrays["gap"] = np.maximum(arrays["loss"] - lowest, 0)
        return solution, arrays

    def _fraction(self, name: str) -> float:
        if (value := parameters.number(self, name, 0, 1)) == 1:
            raise parameters.invalid(self, name, "below 1")
        return value


def optimum(objective: Objective, labels: Sequence[object]) -> Parameters:
    solution = solve(objective)
    if solution.convergence.status is Status.SEPARATED:
        raise diagnosis.separation_error(objective, solution, labels)
    return solution.parameters


class GradientDescent(Optimizer):
    """weights -= learning_rate * gradient, on all rows or on `batch_size` at a time.

    `start` is "zeros" or "random". With `patience`, a run stops after that many epochs
    without a lower validation loss (or else training loss), and keeps its best epoch.
    `track_gap` records how far each epoch's loss is above the exact optimum's.
    `momentum` is the share of each step that carries over. `shuffle` reorders the rows
    in each epoch, by `random_state`, and `verbose=1` always shows a progress bar.

    >>> from snapline import LinearRegression
    >>> steps = GradientDescent(learning_rate=0.25, epochs=3)
    >>> model = LinearRegression(solver=steps).fit([[-1], [1]], [-8, 8])
    >>> model.history_["coef"].ravel(), model.history_["loss"]
    (array([4., 6., 7.]), array([16.,  4.,  1.]))
    """

    def __init__(
        self,
        learning_rate: float = 0.01,
        epochs: int = 1000,
        *,
        batch_size: int | None = None,
        momentum: float = 0.0,
        start: str = "zeros",
        shuffle: bool = True,
        random_state: Any = None,
        patience: int | None = None,
        track_gap: bool = False,
        verbose: int = 0,
    ) -> None:
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.batch_size = batch_size
        self.momentum = momentum
        self.start = start
        self.shuffle = shuffle
        self.random_state = random_state
        self.patience = patience
        self.track_gap = track_gap
        self.verbose = verbose

    def method(self) -> Method:
        rate = training.positive(self, "learning_rate")
        constants = self._fraction("momentum"), 0.0, 0.0
        return Method(update_rules.descent, lambda t: np.full_like(t, rate), constants)


class Adam(Optimizer):
    """Steps along the gradient's running mean, divided by its running size.

    The constants are Keras's. The other arguments are those of `GradientDescent`.

    >>> from snapline import LogisticRegression
    >>> model = LogisticRegression(solver=Adam(learning_rate=0.1, epochs=1))
    >>> model.fit([[-1], [1]], [0, 1]).coef_.round(4)
    array([[0.1]])
    """

    def __init__(
        self,
        learning_rate: float = 0.001,
        epochs: int = 100,
        *,
        batch_size: int | None = 32,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        start: str = "zeros",
        shuffle: bool = True,
        random_state: Any = None,
        patience: int | None = None,
        track_gap: bool = False,
        verbose: int = 0,
    ) -> None:
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.batch_size = batch_size
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.start = start
        self.shuffle = shuffle
        self.random_state = random_state
        self.patience = patience
        self.track_gap = track_gap
        self.verbose = verbose

    def method(self) -> Method:
        rate = training.positive(self, "learning_rate")
        beta_1, beta_2 = self._fraction("beta_1"), self._fraction("beta_2")
        return Method(
            update_rules.adam,
            lambda t: rate * update_rules.adam_correction(t, beta_1, beta_2),
            (1 - beta_1, 1 - beta_2, training.positive(self, "epsilon")),
        )


class RMSprop(Adam):
    """Steps along the gradient, divided by its running size: Keras's default."""

    def method(self) -> Method:
        rate, constants = self.learning_rate, (0.0, 0.1, self.epsilon)
        return Method(update_rules.rmsprop, lambda t: np.full_like(t, rate), constants)


def is_stepwise(
    model: Any, names: Sequence[str], X_val: Any, y_val: Any, offset: Any
) -> bool:
    """Whether a model's `solver` takes steps, or is one of the `names` for exact."""
    if type(model.solver) is not str or model.solver not in names:
        if not isinstance(model.solver, Optimizer):
            listed = ", ".join(map(repr, names))
            options = f"GradientDescent(), Adam() or one of {listed}"
            raise parameters.invalid(model, "solver", options)
        if offset is not None or getattr(model, "penalty_factor", None) is not None:
            raise ValueError("offset and penalty_factor need the default solver.")
        return True
    if X_val is not None or y_val is not None:
        raise ValueError(
            "The exact solver has no epochs to validate. Pass solver=GradientDescent() "
            "or Adam(), or call evaluate(X_val, y_val) after the fit."
        )
    return False
