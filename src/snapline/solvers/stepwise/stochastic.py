"""Stochastic gradient descent: a step down the loss of each row in turn."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.compiled import Kernel
from snapline.data import Rows
from snapline.losses import logistic
from snapline.objective.rowwise import settle
from snapline.penalties import Penalty
from snapline.solvers.solution import Solution
from snapline.solvers.stepwise.history import History, Plateau, Watchdog
from snapline.solvers.stepwise.online import RowLearner

# Below this learning rate the "adaptive" schedule stops, as scikit-learn's does.
_SLOWEST = 1e-6
_CLEAR_GAIN = 0.003


@Kernel
def step_by_rows(
    loss: Any,
    load: Any,
    length: Any,
    dot: Any,
    add: Any,
    X: Any,
    y: Array,
    rates: Array,
    due: Array,
    penalty: Any,
    learner: Any,
) -> int:
    """weights -= rate * slope * row, for each score. The penalty acts where `due`."""
    weights, lag, ages, cautious = learner
    for i in range(len(y)):
        load(X, i)
        rate = min(rates[i], 1 / length(X, i)) if cautious else rates[i]
        for k in range(len(weights)):
            _, slope = loss(dot(weights, k, X, i), y[i, k])
            if due[i]:
                _decay(weights, lag, k, ages[i], due[i], penalty)
            if slope:
                add(weights, k, -rate * slope, X, i)
                if ages[i]:
                    add(lag, k, -ages[i] * rate * slope, X, i)
            if due[i]:
                _truncate(weights, lag, k, ages[i], due[i], penalty)
    return 0


def _logistic_slope(score: float, y: float) -> tuple[float, float]:
    """A step needs no loss, and `math.exp` rounds alike in Python and compiled."""
    return 0.0, -y / (1.0 + math.exp(min(y * score, 700.0)))


def _decay(
    weights: Array, lag: Array, k: int, age: float, rate: float, penalty: Any
) -> None:
    """Step down the L2 penalty."""
    l2, _, _, held_apart = penalty
    settle(weights, k, held_apart)
    if age:
        for j in range(len(l2)):
            lag[k, j] -= age * min(rate * l2[j], 1.0) * weights[k, j]
    for j in range(len(l2)):
        weights[k, j] *= max(1.0 - rate * l2[j], 0.0)
    settle(weights, k, held_apart)


def _truncate(
    weights: Array, lag: Array, k: int, age: float, rate: float, penalty: Any
) -> None:
    """Pull weights to zero by all the L1 penalty unpaid (Tsuruoka et al., 2009)."""
    _, l1, ledger, held_apart = penalty
    if not len(l1):
        return
    settle(weights, k, held_apart)
    ledger[k, -1] += rate
    for j in range(len(l1)):
        weight, sign = weights[k, j], np.sign(weights[k, j])
        unpaid = ledger[k, -1] * l1[j] + sign * ledger[k, j]
        change = -sign * min(unpaid, abs(weight))
        weights[k, j] += change
        ledger[k, j] += change
        if age:
            lag[k, j] += age * change
    settle(weights, k, held_apart)


class StochasticDescent(RowLearner):
    """Minimise the mean of weight * loss, plus a penalty in the user's units.

    The penalty touches every weight, so it is paid once in `period` rows. A `cautious`
    run shortens any step that would overshoot its own row.
    """

    kernel = step_by_rows

    def __init__(
        self,
        *common: Any,
        formula: Any,
        penalty: Penalty,
        schedule: Callable[[Array], Array],
        period: int,
        cautious: bool,
    ) -> None:
        super().__init__(*common)
        self.formula = _logistic_slope if formula is logistic else formula
        self.schedule = schedule
        self.period, self.cautious, self.slowdown = period, cautious, 1.0
        self.is_penalised = penalty.is_bounding
        reach = self.standardiser.reach
        l2 = penalty.l2 * reach**2 if penalty.l2 else reach[:0]
        l1 = penalty.l1 * reach if penalty.l1 else reach[:0]
        ledger = np.zeros((len(self.weights), len(l1) + 1))
        self.penalty = l2, l1, ledger, self.standardiser.held_apart

    def adapt(self, ratio: float) -> None:
        """Slow down after a pass that raised the loss; speed up after a clear gain."""
        if ratio > 1:
            self.slowdown /= 2
        elif 0 < ratio < 1 - _CLEAR_GAIN:
            first, now = self.schedule(np.array([1.0, self.n_steps]))
            self.slowdown = min(1.5 * self.slowdown, first / now)

    def arguments(self, block: Any, rows: Rows, t: Array) -> tuple[Any, ...]:
        rates = self.schedule(t) * self.slowdown
        due = np.zeros(len(t))
        if self.is_penalised:
            first = (-rows.start - 1) % self.period
            due[first :: self.period] = self.period * rates[first :: self.period]
            if rows.start + len(t) == self.source.n_rows:
                due[-1] += self.source.n_rows % self.period * rates[-1]
        if rows.weights is not None:
            rates = rates * rows.weights
        functions = self.formula, *self.standardiser.functions
        learner = self.weights, self.lag, self.ages(t), self.cautious
        y = np.array(rows.y, float, order="C")
        return *functions, block, y, rates, due, self.penalty, learner


def until_flat(
    descent: StochasticDescent,
    history: History,
    plateau: Plateau,
    rng: np.random.Generator | None,
    judge: str,
    adaptation: str,
) -> Solution:
    """Make passes until the loss named `judge` stops falling.

    The "auto" `adaptation` adapts the rate after each pass, and the "adaptive" one
    divides it by 5 at each plateau.
    """
    remedy = "Lower eta0, or leave standardize=True and learning_rate='auto'."
    watchdog, previous = Watchdog(history, descent.parameters, remedy), np.inf
    for _ in range(descent.epochs):
        descent.epoch(rng.permutation(descent.source.n_rows) if rng else None)
        parameters = descent.parameters
        entry = history.record(parameters)
        watchdog.check_epoch(parameters)
        history.report(descent.epochs)
        if adaptation == "auto":
            descent.adapt(entry["loss"] / previous if previous else 1)
        previous = entry["loss"]
        if stopped := plateau.is_reached(entry[judge], parameters):
            rate = descent.schedule(np.ones(1))[0] * descent.slowdown
            if adaptation != "adaptive" or rate <= _SLOWEST:
                break
            descent.slowdown, plateau.stale = descent.slowdown / 5, 0
    if history.loss.is_quadratic:  # the other losses have bounded slopes
        watchdog.check_end(entry["loss"])
    return history.solution(parameters, stopped)
