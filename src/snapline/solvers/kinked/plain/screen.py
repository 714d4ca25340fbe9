"""Watch the pulls on all the columns, and choose those that a step may use."""

import numpy as np

from snapline.arrays import Array
from snapline.objective import Parameters
from snapline.solvers.kinked.plain.block import Block, Fit, InDoubt, Problem
from snapline.solvers.kinked.plain.descent import Descent

_LEAST_GROWTH = 60
# Rows to measure the columns by: for gradient steps, and only to rank them.
_SAMPLE_ROWS, _FEW_ROWS = 200, 32
# A zero that is pulled within this share of the L1 strength may soon move.
_NEARLY = 0.2
# The error, beside the penalty, at which the columns in use have shown, and the most
# curvature along the first step, beside that of independent columns.
_CLEAR, _MOST_BEND = 0.12, 2.5
# Picking out more than this share of tall columns saves less than a second try costs.
_MOST = 0.7
# A stage's strength beside the pulls left out, and the most beside the final strength.
_STAGE, _FAINT = 0.5, 1e7


class Screen:
    """Rough `means` and `spreads` of the columns, which only steer."""

    # How far each pull may exceed the penalty, at the latest fit.
    excess: Array

    def __init__(self, problem: Problem) -> None:
        X, (n_rows, n_columns) = problem.source.X, problem.source.X.shape
        self.problem, self.transposed = problem, X.T
        self.means, self.is_tall = np.zeros(n_columns), n_rows >= n_columns
        self.growth, self.are_alike = _LEAST_GROWTH * (1 + self.is_tall), False
        if problem.source.is_sparse:
            squares = np.bincount(X.indices, X.data**2, n_columns) / n_rows
            self.growth = max(self.growth, min(X.shape) // 3)
        else:
            count = _SAMPLE_ROWS if self.is_tall else _FEW_ROWS
            few = X[:: n_rows // count or 1]
            squares = np.einsum("ij,ij->j", few, few, dtype=float) / len(few)
            self.means = np.add.reduce(few, 0, float) * problem.has_intercept / len(few)
        variances = np.maximum(squares - self.means**2, 1e-14 * squares)
        self.spreads = np.sqrt(np.where(squares > 0, variances, squares.mean()))
        # Float32 serves here: a column in doubt joins the block, which is float64.
        self.rounding = np.finfo(X.dtype).eps * n_rows * np.sqrt(squares)

    def wider(self, block: Block, fit: Fit) -> tuple[Problem, Array, Parameters] | None:
        """Return the next problem, its columns and a start, unless these will do."""
        gradient = self.transposed @ fit.slopes.astype(self.transposed.dtype)
        if not np.isfinite(gradient).all():
            raise InDoubt
        self._note(gradient, fit)
        if len(fit.x) and block.problem is self.problem and self.holds(block, 0.0):
            return None
        start = block.to_user(fit.x, fit.level)
        if not len(fit.x):
            start = self._approach(gradient, fit) or start
        chosen, problem = start.coef[0] != 0, self.problem
        near = (~chosen & (self.excess > -_NEARLY * problem.penalty.l1)).nonzero()[0]
        if len(near) > (room := max(self.growth, int(np.count_nonzero(chosen)))):
            near = near[(self.excess / self.spreads)[near].argpartition(-room)[-room:]]
            problem = self._stage(self.excess[near])
        chosen[near] = True
        chosen[0] |= not chosen.any()  # a model needs a column
        chosen |= self.is_tall and np.count_nonzero(chosen) > _MOST * len(chosen)
        return problem, chosen.nonzero()[0], start

    def _stage(self, excess: Array) -> Problem:
        """Return a stronger lasso to fit first, given the excess of those that join.

        On wide data a weak one lets in far more columns than can stay.
        """
        _, loss, penalty, _ = problem = self.problem
        if self.is_tall or penalty.l2 or not (loss.is_quadratic and penalty.l1):
            return problem
        ratio = _STAGE * (np.sort(excess)[len(excess) // 2] / penalty.l1 + 1)
        if ratio > _FAINT:
            raise InDoubt
        stronger = penalty._replace(l1=ratio * penalty.l1)
        return problem._replace(penalty=stronger) if ratio > 1.5 else problem

    def holds(self, block: Block, reach: float) -> bool:
        """Whether the zeros outside hold, if pulls change by so many spreads."""
        is_held = self.excess <= (-reach * self.spreads if reach else 0.0)
        is_held[block.chosen] = True
        return bool(is_held.all())

    def _note(self, gradient: Array, fit: Fit) -> None:
        penalty = self.problem.penalty
        noise = self.rounding * fit.slopes.dot(fit.slopes) ** 0.5
        self.excess = penalty.pulls(gradient) + noise - 0.999 * penalty.l1

    def _approach(self, gradient: Array, fit: Fit) -> Parameters | None:
        """On tall, independent columns, a few gradient steps show which are in use."""
        source, _, penalty, has_intercept = self.problem
        if source.is_sparse or not self.is_tall:
            return None
        norms = np.sqrt(fit.total * self.spreads**2 + penalty.l2)
        descent = Descent(source.X, norms, fit, has_intercept)
        # Go on while that is cheap beside a Gram matrix, and the zeros are unclear.
        accuracy, clear = (
            3 / len(norms),
            _CLEAR * penalty.l1 * len(norms) / norms.dot(norms) ** 0.5,
        )
        coef = descent.minimise(
            gradient, 0 * norms, penalty, accuracy, clear, _MOST_BEND
        )
        self.are_alike = coef is None
        if coef is None:
            return None
        self._note(descent.gradient, fit)
        return Parameters(coef[None], np.array([fit.level - self.means.dot(coef)]))
