"""Gradient descent and Adam: textbook steps on the mean loss, in the user's units."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from snapline.arrays import Array
from snapline.compiled import Kernel
from snapline.data import Rows, batches, storage
from snapline.objective import Parameters
from snapline.solvers.solution import Solution
from snapline.solvers.stepwise.batch_arithmetic import (
    add_intercept,
    add_multiple,
    averaged,
    dense_scores,
    dense_sums,
    sparse_scores,
    sparse_sums,
)
from snapline.solvers.stepwise.history import Plateau, Recorder, Watchdog, over_scores
from snapline.solvers.stepwise.update_rules import Rule, apply

# What NumPy takes for one batch, in lines of plain Python.
_LINES_PER_BATCH = 100


@Kernel
def step_through(
    loss: Any,
    rule: Rule,
    times: Any,
    weighted_sums: Any,
    block: Any,
    batch_size: int,
    rates: Array,
    constants: Any,
    model: Any,
) -> None:
    """Take a step for each batch of a block, and leave the rows' scores in `seen`."""
    X, y, weights, seen = block
    state, (coef, intercept), (coef_gradient, intercept_gradient), ridge, one = model
    for batch in range(len(rates)):
        start, stop = batch * batch_size, min((batch + 1) * batch_size, len(weights))
        scores = times(coef, X, start, stop)
        add_intercept(scores, intercept, seen[:, start:stop])
        _, slopes = loss(scores, y[..., start:stop])
        slopes = averaged(slopes, weights[start:stop], one, intercept_gradient)
        weighted_sums(slopes, X, start, coef_gradient)
        if ridge:
            add_multiple(coef_gradient, ridge, coef)
        apply(rule, state, (rates[batch], *constants))


class Method(NamedTuple):
    """An update rule, its learning rate at each step from 1 on, and its constants."""

    rule: Rule
    rates: Callable[[Array], Array]
    constants: tuple[float, float, float]


class Descent:
    """Weights on their way down, with all that the next step needs.

    The rows of `state` are the weights, their gradient and two running averages. Each
    holds the coefficients and then the intercepts.
    """

    def __init__(self, start: Parameters, has_intercept: bool, dtype: Any) -> None:
        self.n_scores, self.has_intercept = len(start.coef), has_intercept
        self.state = np.zeros((4, start.coef.size + self.n_scores), dtype)
        self.state[0] = np.append(*start)
        self.n_steps = 0

    @property
    def parameters(self) -> Parameters:
        return Parameters(*self._split(self.state[0].astype(float)))

    def _split(self, row: Array) -> tuple[Array, Array]:
        return row[: -self.n_scores].reshape(self.n_scores, -1), row[-self.n_scores :]

    def full_step(self, method: Method, history: Recorder, ridge: float) -> None:
        """Take one step along the gradient of all rows."""
        source, parameters = history.train, self.parameters

        def visit(scores: Array, rows: Rows) -> tuple[Array, Array]:
            _, slopes = history.loss.evaluate(scores, rows.y)
            if rows.weights is not None:
                slopes = slopes * rows.weights
            return storage.weighted_sums(slopes, rows.X), slopes.sum(1)

        sums, totals = over_scores(source, parameters, visit)
        share = history.scale / source.total_weight
        self.state[1] = np.append(
            share * sums + ridge * parameters.coef, share * totals * self.has_intercept
        )
        constants = (self._next_rates(method, 1)[0], *method.constants)
        apply(method.rule, self.state, constants)

    def epoch(
        self,
        method: Method,
        history: Recorder,
        ridge: float,
        batch_size: int,
        order: Array | None,
        epochs: int,
        measured: bool = False,
    ) -> Any:
        """Take a step for each batch. If `measured`, return totals along the way."""
        source, dtype = history.train, self.state.dtype.type
        constants = tuple(map(dtype, method.constants))
        share = history.scale * source.n_rows / source.total_weight
        lines = _LINES_PER_BATCH * source.n_rows / batch_size
        products: Any = dense_scores, dense_sums
        if source.is_sparse:
            products = sparse_scores, sparse_sums
            lines += 4 * source.n_stored * self.n_scores
        run = step_through.for_job(lines * epochs)
        functions = history.loss.formula, method.rule, *products
        views = map(self._split, self.state[:2])
        model = self.state, *views, dtype(ridge), float(self.has_intercept)

        def prepare(rows: Rows) -> tuple[Rows, Any, Array, Array]:
            weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
            X, y = batches.for_kernel(rows.X, dtype), np.array(rows.y.T, order="C")
            return rows, X, y, share * weights

        size = batches.block_rows(source, self.n_scores, self.state.size / batch_size)
        size = max(size // batch_size, 1) * batch_size
        totals: Any = 0
        for rows, X, y, shares in batches.in_blocks(source, order, size, prepare):
            rates = self._next_rates(method, -(-len(shares) // batch_size)).astype(
                dtype
            )
            seen = np.empty((self.n_scores, len(shares)), dtype)
            run(*functions, (X, y, shares, seen), batch_size, rates, constants, model)
            if measured:
                totals += history.add_up(seen, rows)
        return totals if measured else None

    def _next_rates(self, method: Method, count: int) -> Array:
        self.n_steps += count
        return method.rates(np.arange(self.n_steps - count, self.n_steps) + 1.0)


class Epochs(NamedTuple):
    """`rng` shuffles the rows. `patience` stops a run, which keeps its best epoch."""

    epochs: int
    batch_size: int | None
    rng: np.random.Generator | None
    patience: int | None = None
    # Measure the training rows as they are visited, as Keras does, not afterwards.
    on_the_way: bool = False


def descend(
    descent: Descent,
    method: Method,
    schedule: Epochs,
    history: Recorder,
    ridge: float = 0.0,
    after_epoch: Callable[[dict[str, Any]], None] = lambda entry: None,
) -> Solution:
    """Minimise the history's loss, whose penalty is ridge / 2 * sum(coef**2)."""
    epochs, batch_size, rng, patience, on_the_way = schedule
    n_rows, plateau = history.train.n_rows, Plateau(patience)
    remedy = "Lower learning_rate, or standardise the columns first."
    watchdog = Watchdog(history, descent.parameters, remedy)
    is_full = (batch_size or n_rows) >= n_rows and not on_the_way
    is_plain = is_full and not any(method.constants)
    for order in batches.orders(n_rows, epochs, None if is_full else rng):
        totals = None
        if is_full:
            descent.full_step(method, history, ridge)
        else:
            totals = descent.epoch(
                method, history, ridge, batch_size or n_rows, order, epochs, on_the_way
            )
        parameters = descent.parameters
        entry = history.record(parameters, totals)
        watchdog.check_epoch(parameters, is_plain and history.loss.is_quadratic)
        history.report(epochs)
        after_epoch(entry)
        if stopped := plateau.is_reached(
            entry.get("val_loss", entry["loss"]), parameters
        ):
            break
    if on_the_way:  # the last steps have not been measured
        entry = history.measure(history.train, parameters)
    watchdog.check_end(entry["loss"])
    return history.solution(plateau.best if patience else parameters, stopped)
