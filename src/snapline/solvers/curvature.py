"""Decide which approximate Hessian a problem can afford, and what it costs."""

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective
from snapline.solvers import preconditioners
from snapline.solvers.cholesky import Cholesky, require_conditioned, weakest_allowed
from snapline.solvers.solution import MANY_COEFFICIENTS

# Multiplications that BLAS does in the time that a pass spends on one entry of X.
_BLAS_ADVANTAGE = 30
_MAX_BLOCK_ENTRIES = 2.5e7
MAX_WIDTH = 5000
_MAX_SPARSE_WIDTH = 1000


def fits_in_a_matrix(objective: Objective) -> bool:
    """Whether a square matrix with a row for each column of X is affordable."""
    source = objective.source
    if not source.is_sparse:
        return objective.width <= max(MAX_WIDTH, source.n_rows // 10)
    # Without a penalty, only a matrix can name the redundant columns.
    return objective.width <= _MAX_SPARSE_WIDTH * (1 if objective.penalty.l2 else 2)


class Curvature:
    """The best affordable preconditioner, and the state of the fit when it was built.

    `is_whole` says that it has every entry of the Hessian, so that only sampling and
    age make it inexact. `cost` is the time that building it takes, in passes.
    """

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        n_scores, width = objective.loss.n_scores, objective.width
        self.has_matrix = fits_in_a_matrix(objective)
        few = objective.size - n_scores <= MANY_COEFFICIENTS
        self.is_whole = self.has_matrix and (few or n_scores == 1)
        self.has_blocks = (
            self.has_matrix
            and n_scores * width**2 <= _MAX_BLOCK_ENTRIES
            and not (objective.source.is_sparse and objective.penalty.l2)
        )
        self.n_rows = 5 * width
        if self.is_whole:
            affordable = 2 * self._pass_work() // objective.size**2
            self.n_rows = int(
                np.clip(affordable, 10 * objective.size, 400 * objective.size)
            )
        self.axes: Array | None = None
        self.builds = 0

    @property
    def is_complete(self) -> bool:
        """Whether more rows would add nothing."""
        return not self.is_whole or 2 * self.n_rows >= self.objective.source.n_rows

    @property
    def cost(self) -> float:
        objective = self.objective
        n_rows = min(self.n_rows, objective.source.n_rows)
        if self.is_whole:
            work = (n_rows + objective.size) * objective.size**2
        elif self.has_blocks:
            work = (n_rows + 2 * objective.width) * objective.width * objective.size
        else:
            return 4
        return 1 + work / self._pass_work()

    def _pass_work(self) -> int:
        source, n_scores = self.objective.source, self.objective.loss.n_scores
        entries = (
            source.n_stored * (8 if source.is_sparse else 1)
            + 50 * source.n_rows * n_scores
        )
        return _BLAS_ADVANTAGE * entries + 4 * n_scores * source.n_stored + 10**7

    def build(self, theta: Array, value: float) -> None:
        objective = self.objective
        self.theta, self.value = theta, value
        self.builds += 1
        self.preconditioner: preconditioners.Preconditioner | None = (
            None  # frees memory
        )
        if self.is_whole:
            self.preconditioner = self._whole(theta)
        elif self.has_blocks:
            self.preconditioner = preconditioners.ClassBlocks(
                objective, theta, self.n_rows
            )
        else:
            dense = not objective.source.is_sparse or objective.basis is not None
            if self.has_matrix and dense and self.axes is None:
                self.axes = preconditioners.shared_axes(objective, 2 * self.n_rows)
            self.preconditioner = preconditioners.Diagonal(objective, theta, self.axes)

    def _whole(self, theta: Array) -> Cholesky:
        """Add rows while the sample seems to have missed a direction."""
        while True:
            factor = preconditioners.sampled_hessian(self.objective, theta, self.n_rows)
            self.weakest = factor.weakest()
            if self.is_complete or self.weakest >= weakest_allowed(self.objective):
                break
            self.n_rows *= 8
        if self.builds == 1:
            require_conditioned(self.objective, factor)
        return factor

    def solve(self, gradient: Array) -> Array:
        assert self.preconditioner is not None
        return self.objective.balance(self.preconditioner.solve(gradient))

    def is_current(self, theta: Array) -> bool:
        """Whether the scores have moved too little to change the curvature much."""
        moves = (theta - self.theta) * self.objective.units
        return bool(np.abs(moves).max() < 0.25)
