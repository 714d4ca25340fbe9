"""Choose a preconditioner for conjugate gradients, and a better one when that pays.

As in renting or buying: one is built once the products have cost as much as it would.
"""

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.solvers.conditioning.cholesky import Cholesky
from snapline.solvers.smooth.preconditioners import Diagonal, SharedBlock
from snapline.solvers.smooth.stopping import has_many_coefficients

# A block that costs more products than this waits until a diagonal proves slow.
_DEAR = 70
# A block that classes share is renewed only after the value falls to this share.
_FALLEN = 0.8
# The products in a step that not even the whole Hessian, as it ages, would save.
_USUAL = 8


class Ladder:
    """A diagonal, then one block for all classes, then the whole Hessian.

    Fits on other rows, or under other penalties, may share one.
    """

    def __init__(self, objective: Objective) -> None:
        self.block_cost, self.whole_cost = _costs(objective)
        self.rung: Diagonal | SharedBlock | Cholesky | None = None
        self.products, self.excess, self.stale_below = 0, 0, np.inf

    def climb(self, objective: Objective, point: Point) -> bool:
        """Build what is due, and say whether float32 can still tell the Hessian.

        The point carries each row's curvature or, in a softmax, its probabilities.
        """
        is_first, bends = self.rung is None, point.hessian
        is_slow = self.excess >= self.whole_cost
        is_stale = self.products >= self.block_cost and point.value < self.stale_below
        if not (is_first or is_stale or is_slow):
            return True
        self.rung, self.products = None, 0  # two at once would double the memory
        if is_first and self.block_cost > _DEAR:
            self.rung = Diagonal(objective, point.theta)
            return True
        if is_slow:
            self.excess = 0
            hessian = objective.expand(point.theta, np.float32).hessian
            self.rung, self.stale_below = Cholesky(hessian.astype(np.float32)), 0
        elif len(bends) > 1:
            self.rung = SharedBlock(objective, bends - bends**2)
            self.stale_below = _FALLEN * point.value
        else:
            self.rung = SharedBlock(objective, bends)
        return not self.rung.is_singular

    def solve(self, gradient: Array) -> Array:
        assert self.rung
        return self.rung.solve(gradient).astype(float, copy=False)

    def count(self, products: int) -> None:
        """Record what a step took."""
        self.products += products
        self.excess += max(products - _USUAL, 0)


def _costs(objective: Objective) -> tuple[float, float]:
    """Return the times of a block and of the whole, in products, from nanoseconds."""
    source, width, size = objective.source, objective.width, objective.size
    n_rows, n_scores = source.n_rows, objective.loss.n_scores
    gram, product = 0.45 + width / 300, 0.09 + 0.02 * n_scores
    if source.is_sparse:
        gram, product = 80, 1.1 + 0.55 * n_scores
    product = product * source.n_stored + n_scores * n_rows + 2e4
    block = gram * source.n_stored + min(n_scores, 3) * width**3 / 100 + 5e4
    whole = n_rows * size * (2 + size / 300) + size**3 / 100 + 3 * size**2 + 2e5
    if n_scores == 1 or has_many_coefficients(objective):
        whole = np.inf
    # Each product that the whole saves also saves a solve, which takes about as long.
    return block / product, whole / product / 2
