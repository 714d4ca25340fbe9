"""Least squares with too many columns for a Gram matrix.

Conjugate gradients stand in for the factorisation in iterative refinement, so the
evidence is the same: the size of a correction computed from the true gradient.
"""

from functools import partial

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.data import MemorySource, Rows
from snapline.losses import Squared
from snapline.objective import Objective, Parameters
from snapline.objective.twins import large_columns
from snapline.solvers.conditioning.whitening import allowed_weights, gram_root
from snapline.solvers.conjugate_steps import Operator, conjugate_steps, row_dots
from snapline.solvers.smooth.preconditioners import Diagonal
from snapline.solvers.smooth.stopping import unsettled_columns
from snapline.solvers.solution import ALLOWED, RESIDUAL, Convergence, Solution, Status

_MAX_STEPS, _UNIFORM_STEPS, _MAX_ROUNDS, _STEPS_TO_SET_UP = 20_000, 2000, 8, 10
# By how much the first round, and each later one, shrinks the squared residual.
_FIRST, _LATER = 1e-22, 1e-8
# Without a penalty the matrix may be singular, and chasing a residual below this
# share of the first would only pile up rounding errors in its null space.
_ROUNDING = 1e-26
# Sorting takes a copy of at most so many entries, which only short rows repay.
_SORTED_ENTRIES, _SHORT_ROW = 2**20, 24


def affordable_steps(objective: Objective) -> int:
    """Return how many steps on sparse rows in memory cost as much as a Gram matrix."""
    source, coordinates = objective.source, objective.coordinates
    is_plain = objective.basis is None and coordinates.factor is None
    is_stored = source.is_sparse and not source.is_streamed
    if not (is_stored and is_plain and coordinates.is_centred):
        return 0
    width = objective.width
    # In nanoseconds. The products are taken pair by pair, or by dense columns.
    pairs = 5 * source.n_stored**2 / source.n_rows
    products = min(pairs, source.n_rows * width**2 / 80 + 15 * source.n_stored)
    step = 0.8 * source.n_stored * objective.loss.n_scores + 80_000
    return int((width**3 / 80 + 10 * width**2 + products) / step) - _STEPS_TO_SET_UP


def by_row_length(objective: Objective) -> Objective:
    """Sort short sparse rows. The processor then foresees where each loop ends."""
    source = objective.source
    is_few = source.n_stored <= min(_SORTED_ENTRIES, _SHORT_ROW * source.n_rows)
    if not (is_few and source.is_sparse and type(source) is MemorySource):
        return objective
    lengths = np.diff(source.X.indptr).astype(np.uint8)  # which NumPy sorts by counting
    return objective.replace(source=source.take(lengths.argsort(kind="stable")))


def conjugate_gradient(
    objective: Objective, guess: Parameters | None = None, budget: int | None = None
) -> Solution:
    """Minimise a quadratic objective by preconditioned conjugate gradients.

    With a `budget` of steps, it stalls unless the penalty soon proves the optimum.
    """
    objective = by_row_length(objective)
    start, diagonal = objective.start(), diagonal_of(objective)
    steer = _by_recipes(objective, diagonal)
    solve = partial(descend, objective.gram_times, steer, budget=budget)
    # Work on the move from the start, in units that keep squares within range.
    pull = pull_at(objective, start, np.zeros_like(start))
    if not np.isfinite(pull).all():
        raise FloatingPointError
    unit = np.abs(pull).max(1, keepdims=True) + 1e-300
    pull /= unit
    first = row_dots(pull, steer(pull))
    floor = first * (0 if objective.penalty.l2 else _ROUNDING)

    if objective.penalty.l2:
        move = objective.start(guess) - start
        left = pull if guess is None else pull_at(objective, start, move) / unit
        size = row_dots(left, steer(left))
        is_nearer = size < first  # than no guess at all
        left, size = np.where(is_nearer, left, pull), np.where(is_nearer, size, first)
        shrink = _FIRST * first / (size + 1e-300)
        step, steps, _ = solve(left, shrink)
        move = np.where(is_nearer, move / unit, 0) + step
    else:
        # Steps that ignore the columns' scales stay among combinations of the rows,
        # so they end at the shortest optimum.
        uniform = _by_recipes(objective, diagonal.uniform())
        move, steps, _ = descend(
            objective.gram_times, uniform, pull, _ROUNDING, _UNIFORM_STEPS
        )

    for later in range(_MAX_ROUNDS):
        residual = pull_at(objective, start, move * unit) / unit
        size = row_dots(residual, steer(residual))
        theta = start + move * unit
        if (
            bound := _error_bound(objective, diagonal, residual, unit, theta)
        ) <= ALLOWED:
            convergence = Convergence(Status.CONVERGED, steps, RESIDUAL, bound)
            return Solution(objective.to_user(theta), convergence)
        if budget and (steps >= budget or later > 1 or bound * _LATER**0.5 > ALLOWED):
            convergence = Convergence(Status.STALLED, steps, RESIDUAL, bound)
            return Solution(objective.to_user(theta), convergence)
        # A shorter round will do if it can bring the bound within reach.
        short = max(_LATER, 0 if later else (0.3 * ALLOWED / bound) ** 2)
        shrink = np.maximum(short, floor / (size + 1e-300))
        step, more, _ = solve(residual, shrink)
        move, steps = move + step, steps + more
        theta = start + move * unit
        error = objective.relative_size(step * unit, theta)
        # A weak direction may show only once a round has cleared the strong ones.
        if not budget and ((later and error <= ALLOWED) or more == _MAX_STEPS):
            break
    settled = error <= ALLOWED and more < _MAX_STEPS and (size <= first).all()
    status = Status.CONVERGED if settled else Status.STALLED
    moving = () if settled else unsettled_columns(objective, step)
    convergence = Convergence(status, steps, RESIDUAL, error)
    return Solution(objective.to_user(theta), convergence, (), moving)


def diagonal_of(objective: Objective) -> Diagonal:
    """Return the preconditioner, which all targets share."""
    one = objective.replace(loss=Squared(), design=objective.design)
    return Diagonal(one, np.zeros((1, objective.width)))


def _by_recipes(objective: Objective, diagonal: Diagonal) -> Operator:
    """Return a preconditioner whose steps keep to the large columns' recipes.

    Where such columns make up each other, the penalty is too faint to split them.
    """
    if len(large := large_columns(objective)) < 2:
        return diagonal.solve
    own = objective.select(large)
    allowed = allowed_weights(own, gram_root(own))[0]
    projection = allowed @ allowed.T * own.coordinates.scaled(np.ones(len(large))) ** 2

    def precondition(residual: Array) -> Array:
        residual = residual.copy()
        residual[:, large] = residual[:, large] @ projection
        step = diagonal.solve(residual)
        step[:, large] = step[:, large] @ projection.T
        return step

    return precondition


def _error_bound(
    objective: Objective, diagonal: Diagonal, pull: Array, unit: Array, theta: Array
) -> float:
    """Bound the relative error by the curvature of the penalty alone, if it has any.

    `pull * unit` is minus the gradient at `theta`, whose intercept is changed in place.
    """
    coordinates = objective.coordinates
    if not objective.penalty.l2 or coordinates.factor is not None:
        return np.inf
    if coordinates.has_intercept:  # which has no penalty, so it is made exact
        theta[:, -1:] += pull[:, -1:] * diagonal.inverse[:, -1:] * unit
    centred = (pull - diagonal.means * pull[:, -1:])[:, : coordinates.n_columns]
    norms = np.linalg.norm(centred, axis=1) / objective.penalty.l2
    return coordinates.relative_bound(norms * unit[:, 0], objective.to_user(theta))


def pull_at(objective: Objective, start: Array, move: Array) -> Array:
    """Return minus the gradient at `start + move`, where `start` is a constant model.

    Taking the constant from the targets first keeps the digits of large targets.
    """
    constant = objective.to_user(start).intercept

    def visit(scores: Array, rows: Rows) -> tuple[float, Array]:
        slopes = objective.loss.evaluate(scores, rows.y - constant)[1]
        return 0.0, slopes if rows.weights is None else slopes * rows.weights

    return -(objective.sweep(move, visit)[1] + objective.shrinkage(move))


def descend(
    multiply: Operator,
    precondition: Operator,
    residual: Array,
    shrink: float | Array,
    max_steps: int = _MAX_STEPS,
    budget: int | None = None,
) -> tuple[Array, int, float]:
    """Solve `multiply(step) = residual` row by row, until its square shrinks so far.

    Return the step, the steps taken, and the first row's reach: the sum of the inverses
    of the eigenvalues that it met, as preconditioned. If it breaks down, or falls
    behind the pace that a `budget` of steps needs, all the steps count as taken.
    """
    step, steps, most = np.zeros_like(residual), 0, budget or max_steps
    left, reach, stride = np.sign(row_dots(residual, residual)), 0.0, 1.0
    for found in conjugate_steps(
        multiply, precondition, residual, most, row_dots, shrink
    ):
        step, steps = found.step, found.products
        progress.report(f"conjugate gradients, step {steps}")
        if length := found.length.item(0):  # the recurrence, at an eigenvalue of zero
            reach += length * stride
            stride = 1 + found.left[0, 0] / left[0, 0] * stride
        left = found.left
        if budget and steps > budget / 4 and (left > shrink ** (steps / budget)).any():
            break
    return step, most if (left > shrink).any() else steps, reach
