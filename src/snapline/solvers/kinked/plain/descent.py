"""Minimise a quadratic plus an L1 penalty by gradient steps, with no Gram matrix.

The steps are proximal ones, of Barzilai and Borwein's length. On columns that are not
much alike, some forty reach the optimum for less than their Gram matrix would cost.
"""

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.penalties import Penalty
from snapline.solvers.kinked.plain.block import Fit

# The steps that may pass without a tenfold gain.
_PATIENCE = 14


class Descent:
    """The Hessian of columns Z with these `norms`, at a `fit`."""

    # At the latest point, and its distance from the optimum times the norms.
    gradient: Array
    error: float

    def __init__(
        self, Z: Matrix, norms: Array, fit: Fit, is_centred: bool, weakest: float = 1.0
    ) -> None:
        self.Z, self.transposed, self.norms = Z, Z.T, norms
        weights = fit.weights.astype(Z.dtype)
        self.curvature = None if fit.curvature is None else weights
        self.shares = weights * (is_centred / weights.sum())
        # The least curvature met so far, where each column's own is 1.
        self.weakest = weakest

    def minimise(
        self,
        gradient: Array,
        x: Array,
        penalty: Penalty,
        accuracy: float,
        enough: float = 0.0,
        most_bend: float = np.inf,
    ) -> Array | None:
        """Return a point near the optimum, given the gradient at x.

        Stop when the slopes fall by the factor `accuracy`, or the error is small
        `enough`. Give up if that is slow, or the first step curves by `most_bend`.
        """
        (l2, l1, positive), norms = penalty, self.norms
        effects, pull, hold = x * norms, gradient / norms, l1 / norms
        bend, waited, goal, mark = 1.0, 0, np.inf, np.inf
        while waited < _PATIENCE:
            aim, reach = effects - pull / bend, hold / bend
            aim -= np.minimum(aim if positive else np.maximum(aim, -reach), reach)
            step, effects = aim - effects, aim
            squares = float(step.dot(step))
            slopes = bend * squares**0.5
            if is_first := goal == np.inf:
                goal = accuracy * slopes
            if slopes <= max(goal, enough * self.weakest * (not is_first)):
                self.gradient, self.error = pull * norms, slopes / self.weakest
                return effects / norms
            mark, waited = (slopes / 10, 0) if slopes < mark else (mark, waited + 1)
            direction = step / norms
            change = (self._times(direction) + l2 * direction) / norms
            pull += change
            bend = float(change.dot(step)) / squares
            if not 0 < bend < (most_bend if is_first else np.inf):
                break
            self.weakest = min(self.weakest, bend)
        return None

    def _times(self, direction: Array) -> Array:
        moves = self.Z @ direction.astype(self.Z.dtype, copy=False)
        moves -= self.shares.dot(moves)
        if self.curvature is not None:
            moves *= self.curvature
        return self.transposed @ moves
