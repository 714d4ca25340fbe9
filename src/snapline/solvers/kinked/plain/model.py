"""The quadratic model of the loss on a block, and the cheaper way to minimise it."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from snapline.arrays import Array
from snapline.data import storage
from snapline.data.threads import serial_blas
from snapline.objective.coordinates import NEGLIGIBLE
from snapline.solvers.kinked.plain.block import Block, Fit, InDoubt
from snapline.solvers.kinked.plain.descent import Descent
from snapline.solvers.kinked.plain.pivoting import Pivoting
from snapline.solvers.solution import TOLERANCE

# Costs, in the multiplications of a Gram matrix: of all the gradient steps, and besides
# for each dense or sparse entry. Past the last, a float32 Gram matrix pays.
_STEPS, _DENSE_ENTRY, _SPARSE_ENTRY, _FLOAT32_WORK = 5e7, 300, 4500, 5e7
MAX_SIDE, _THREADED_SIDE = 1000, 100
# The least curvature to trust, where each column's own is 1, and the least gap, beside
# the size of the fit, between a zero's pull and the penalty.
_WEAKEST, MARGIN = 1e-6, 1e-9
# Columns that lie more spreads from zero than this are not centred well enough.
_FARTHEST = 1e9


class Step(NamedTuple):
    """The model's optimum, with its `gradient`, and the way there.

    `size` is its length, with each entry times its column's norm, and `decrement` its
    square in the Hessian's own measure.
    """

    x: Array
    level: float
    gradient: Array
    size: float
    decrement: float


def gram_work(n_rows: int, side: int, is_quadratic: bool) -> float:
    """Count the multiplications of pivoting. Other losses need several Hessians."""
    return (n_rows + 3 * side) * side**2 * (1 if is_quadratic else 3)


@dataclass
class Experience:
    """What the earlier steps of a fit have found out about its columns."""

    # The least curvature that gradient steps have met, or 0 if they proved too slow.
    weakest: float = 1.0
    # Whether some are dependent, which only a float64 Gram matrix can settle.
    has_repeats: bool = False


class Model:
    """The Hessian at a fit, along the block's columns less their `means`."""

    solver: Descent | Pivoting

    def __init__(self, block: Block, fit: Fit, known: Experience) -> None:
        self.block, self.fit, self.means = block, fit, block.means(fit)
        self.known, (n_rows, side), problem = known, block.Z.shape, block.problem
        self.work = gram_work(n_rows, side, problem.loss.is_quadratic)
        self.is_costly = self.is_rough = False  # of a Gram matrix
        entry = _SPARSE_ENTRY if block.is_sparse else _DENSE_ENTRY
        descends = known.weakest > 0 and self.work > _STEPS + entry * block.Z.size
        # Among more columns than rows, gradient steps are slow to find the zeros.
        descends &= not (n_rows < side <= MAX_SIDE and not problem.penalty.l2)
        self.solver = (descends and self._descent()) or self._pivoting()

    def step(self, fit: Fit, accuracy: float) -> Step:
        """Minimise from a fit. Gradient steps may leave this share of the slopes."""
        penalty, x, known = self.block.problem.penalty, None, self.known
        gradient = self.block.sums(fit.slopes)
        if penalty.l2:
            gradient += penalty.l2 * fit.x
        if isinstance(self.solver, Descent):
            enough = self.tolerance(fit.x, fit.level) / 3
            x = self.solver.minimise(gradient, fit.x, penalty, accuracy, enough)
            known.weakest = 0.0 if x is None else self.solver.weakest
        if x is None:
            x = self._pivot(gradient, fit.x)
        move, after = x - fit.x, self.solver.gradient
        level, of_level = fit.level + fit.shift, fit.shift**2 * fit.total
        if self.means is not None:
            level -= self.means.dot(move)
        effects = move * self.solver.norms
        size = (effects.dot(effects) + of_level) ** 0.5
        return Step(x, level, after, size, abs(move.dot(after - gradient)) + of_level)

    def scale(self, x: Array) -> float:
        """Return the size of the terms in the scores and slopes."""
        return np.abs(x).dot(self.solver.norms) + self.fit.value**0.5

    def error(self, step: Step) -> float:
        """Estimate how far a step is from the model's one optimum, as sizes go."""
        solver, (l2, l1, _) = self.solver, self.block.problem.penalty
        scale = self.scale(step.x)
        # Rounding would show in a step that should have been none.
        rounding = 1e-15 * (scale + abs(step.level) * self.fit.total**0.5)
        if isinstance(solver, Descent):
            return solver.error + min(step.size, rounding / solver.weakest)
        weakest, margins = solver.weakest(), MARGIN * scale * solver.norms
        if not weakest > _WEAKEST * (10 if self.is_rough else 1):
            raise InDoubt
        if np.count_nonzero(is_tied := ~(solver.excess < -margins)):
            # Which of two copies gets the weight is free, if the L1 penalty is alone
            # and far above rounding.
            if l2 or not margins[is_tied].max() < 1e-3 * l1:
                raise InDoubt
            self.known.has_repeats = True
            if self.is_rough or (solver.excess > 1e-5 * margins).any():
                return np.inf
        return min(step.size, (rounding + 1e-6 * step.size * self.is_rough) / weakest)

    def tolerance(self, x: Array, level: float) -> float:
        """Return the error that leaves every parameter six digits."""
        block, used = self.block, x.nonzero()[0]
        norms, root = self.solver.norms[used], self.fit.total**0.5
        effects = sorted((np.abs(x[used]) * norms).tolist()) or [self.fit.value**0.5]
        floor = NEGLIGIBLE * effects[-1]
        if not block.problem.has_intercept:
            return TOLERANCE * (effects[0] + floor)
        centre = block.centre if self.means is None else block.centre + self.means
        levers = centre[used] / norms
        lever = 1 + root * levers.dot(levers) ** 0.5
        if lever > _FARTHEST:
            raise InDoubt
        intercept = abs(level - block.centre.dot(x)) * root
        return TOLERANCE * min(effects[0] + floor, (intercept + floor) / lever)

    def _pivot(self, gradient: Array, x: Array) -> Array:
        solver, penalty, known = self.solver, self.block.problem.penalty, self.known
        if isinstance(solver, Descent) or (self.is_rough and known.has_repeats):
            self.solver = solver = self._pivoting()
        # SciPy's BLAS threads would fight those that NumPy has left spinning.
        is_large = min(len(x), solver.rank) > _THREADED_SIDE
        with serial_blas if is_large else nullcontext():
            x = solver.minimise(gradient, x, penalty)
        known.has_repeats |= solver.has_repeats
        if known.has_repeats and len(x) <= solver.rank and not penalty.is_bounding:
            raise InDoubt  # the shortest of many optima is wanted
        return x

    def _descent(self) -> Descent | None:
        block, fit, (l2, l1, _) = self.block, self.fit, self.block.problem.penalty
        squares = block.squares(fit)
        if self.means is not None:
            offsets = fit.total * self.means**2
            if (offsets > 0.99 * squares).any():  # products would lose their digits
                return None
            squares = squares - offsets
        # Gradient steps would not notice columns that only a faint penalty tells apart.
        largest = squares.max()
        if not (l2 > 1e-6 * largest if l2 else l1**2 > 1e-12 * largest * fit.value):
            return None
        norms = np.sqrt(np.where(squares > 0, squares, largest) + l2)
        is_centred, weakest = block.problem.has_intercept, self.known.weakest
        return Descent(block.rough, norms, fit, is_centred, weakest)

    def _pivoting(self) -> Pivoting:
        block, fit, (n_rows, side) = self.block, self.fit, self.block.Z.shape
        if side > MAX_SIDE or block.is_shared:
            raise InDoubt
        self.is_costly = self.work > _FLOAT32_WORK and n_rows > 3 * side
        needs_digits = block.is_sparse or self.known.has_repeats
        self.is_rough = self.is_costly and not needs_digits
        Z = block.rough if self.is_rough else block.Z
        hessian = storage.gram(Z, fit.curvature).astype(float, copy=False)
        rank = n_rows - block.problem.has_intercept
        if l2 := block.problem.penalty.l2:
            hessian.flat[:: side + 1] += l2
            rank += 3 * side
        norms = np.sqrt(hessian.diagonal())
        if not norms.dot(norms) < np.inf:
            raise InDoubt
        if self.means is not None:
            hessian -= np.multiply.outer(fit.total * self.means, self.means)
        return Pivoting(hessian, norms, rank, 3e-7 if self.is_rough else 1e-15)
