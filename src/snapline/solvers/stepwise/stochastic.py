"""Stochastic gradient descent: a step down the loss of each row in turn."""

import math
from typing import Any, NamedTuple

import numpy as np

from snapline.arrays import Array
from snapline.compiled import Kernel, each
from snapline.data import batches
from snapline.losses import logistic
from snapline.objective.rowwise import settle
from snapline.penalties import Penalty
from snapline.solvers.solution import Solution
from snapline.solvers.stepwise.history import Plateau, Recorder, Watchdog
from snapline.solvers.stepwise.online import RowLearner

# Below this learning rate the "adaptive" schedule stops, as scikit-learn's does.
_SLOWEST = 1e-6
_CLEAR_GAIN = 0.003


class Rates(NamedTuple):
    """After t steps, the learning rate is scale / (offset + growth * t)**power."""

    scale: float
    offset: float
    growth: float
    power: float


def rate_at(rates: Any, t: float) -> float:
    scale, offset, growth, power = rates
    base = offset + growth * t
    return scale / (math.sqrt(base) if power == 0.5 else base**power)


@Kernel
def step_by_rows(
    loss: Any,
    load: Any,
    length: Any,
    dot: Any,
    add: Any,
    X: Any,
    y: Array,
    shares: Array,
    timing: Any,
    rules: Any,
    state: Any,
) -> float:
    """weights -= rate * slope * row, for each score.

    The penalty acts once a period, and at the epoch's end. Return the sum of the rates
    for which it is still unpaid.
    """
    rates, taken, done, n_rows, pace, taper, unpaid = timing
    period, cautious, penalty = rules
    weights, lag, first_age = state
    for i in range(len(y)):
        load(X, i)
        rate, age = rate_at(rates, taken + i) * (pace - taper * done), first_age + i
        unpaid, done = unpaid + rate, done + 1
        is_due = period > 0 and (done % period == 0 or done == n_rows)
        rate *= shares[i]
        if cautious:
            rate = min(rate, 1 / length(X, i))
        for k in range(len(weights)):
            _, slope = loss(dot(weights, k, X, i), y[i, k])
            if is_due:
                _decay(weights, lag, k, age, unpaid, penalty)
            if slope:
                add(weights, k, -rate * slope, X, i)
                if age > 0:
                    add(lag, k, -age * rate * slope, X, i)
            if is_due:
                _truncate(weights, lag, k, age, unpaid, penalty)
        if is_due:
            unpaid = 0.0
    return unpaid


def _logistic_slope(score: float, y: float) -> tuple[float, float]:
    """A step needs no loss, and `math.exp` rounds alike in Python and compiled."""
    return 0.0, -y / (1.0 + math.exp(min(y * score, 700.0)))


def _decay(
    weights: Array, lag: Array, k: int, age: float, rate: float, penalty: Any
) -> None:
    """Step down the L2 penalty."""
    l2, _, _, held_apart = penalty
    settle(weights, k, held_apart)
    if age > 0:
        for j in each(0, len(l2)):
            lag[k, j] -= age * np.minimum(rate * l2[j], 1.0) * weights[k, j]
    for j in each(0, len(l2)):
        weights[k, j] *= np.maximum(1.0 - rate * l2[j], 0.0)
    settle(weights, k, held_apart)


def _truncate(
    weights: Array, lag: Array, k: int, age: float, rate: float, penalty: Any
) -> None:
    """Shrink the weights by all the L1 penalty unpaid (Tsuruoka et al., 2009)."""
    _, l1, ledger, held_apart = penalty
    if not len(l1):
        return
    settle(weights, k, held_apart)
    ledger[k, -1] += rate
    for j in each(0, len(l1)):
        weight, sign = weights[k, j], np.sign(weights[k, j])
        unpaid = ledger[k, -1] * l1[j] + sign * ledger[k, j]
        change = -sign * np.minimum(unpaid, np.abs(weight))
        weights[k, j] += change
        ledger[k, j] += change
        if age > 0:
            lag[k, j] += age * change
    settle(weights, k, held_apart)


class StochasticDescent(RowLearner):
    """Minimise the mean of weight * loss, plus a penalty in the user's units.

    The penalty touches every weight, so it is paid once in `period` rows. A `cautious`
    run shortens any step that would overshoot its own row. Within each epoch, a rate
    above `floor` tapers down to it, so that the epoch ends with little noise.
    """

    def __init__(
        self,
        *common: Any,
        formula: Any,
        penalty: Penalty,
        rates: Rates,
        period: int,
        cautious: bool,
        floor: float,
    ) -> None:
        super().__init__(*common)
        self.formula = _logistic_slope if formula is logistic else formula
        self.run, self.rates = self.form_of(step_by_rows), rates
        self.slowdown, self.floor, self.unpaid = 1.0, floor, 0.0
        reach = self.standardiser.reach
        l2 = penalty.l2 * reach**2 if penalty.l2 else reach[:0]
        l1 = penalty.l1 * reach if penalty.l1 else reach[:0]
        ledger = np.zeros((len(self.weights), len(l1) + 1))
        sizes = l2, l1, ledger, self.standardiser.held_apart
        self.rules = period * penalty.is_bounding, cautious, sizes

    def adapt(self, ratio: float, tol: float) -> None:
        """Speed up after a clear fall in the loss, and slow down after a rise.

        Tapered epochs are too steady to rise, so there a fall below `tol` counts too.
        """
        if 0 < ratio < 1 - _CLEAR_GAIN:
            first, now = rate_at(self.rates, 0), rate_at(self.rates, self.n_steps)
            highest = max(2 * first - self.floor, first)  # whose taper averages `first`
            self.slowdown = min(1.5 * self.slowdown, highest / now)
        elif ratio > 1 - tol * (self.floor < np.inf):
            self.slowdown /= 2

    def step_through(self, block: Any, y: Array, shares: Array) -> None:
        n_rows, pace, taken = self.source.n_rows, self.slowdown, self.n_steps
        done = (taken - self.first.n_steps) % n_rows
        last = rate_at(self.rates, taken - done + n_rows)
        taper = (pace - self.floor / last) / n_rows if pace * last > self.floor else 0.0
        timing = tuple(self.rates), taken, done, n_rows, pace, taper, self.unpaid
        rows = block, np.array(y, float, order="C"), shares
        functions = self.formula, *self.standardiser.functions
        self.unpaid = self.run(*functions, *rows, timing, self.rules, self.state)


def until_flat(
    descent: StochasticDescent,
    history: Recorder,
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
    for order in batches.orders(descent.source.n_rows, descent.epochs, rng):
        descent.epoch(order)
        parameters = descent.parameters
        entry = history.record(parameters)
        watchdog.check_epoch(parameters)
        history.report(descent.epochs)
        if adaptation == "auto":
            descent.adapt(entry["loss"] / previous if previous else 1, plateau.tol)
        previous = entry["loss"]
        if stopped := plateau.is_reached(entry[judge], parameters):
            rate = rate_at(descent.rates, 0) * descent.slowdown
            if adaptation != "adaptive" or rate <= _SLOWEST:
                break
            descent.slowdown, plateau.stale = descent.slowdown / 5, 0
    if history.loss.is_quadratic:  # the other losses have bounded slopes
        watchdog.check_end(entry["loss"])
    return history.solution(parameters, stopped)
