"""Products with the Hessian for data in memory, on a float32 copy if it is small."""

import numpy as np

from snapline.arrays import Array
from snapline.data import MemorySource, Rows, storage
from snapline.objective import Objective, Point
from snapline.objective.coordinates import NEAR
from snapline.objective.design import ImplicitDesign, StoredDesign
from snapline.objective.objective import weigh
from snapline.solvers.smooth.ladder import Ladder

_ENTRIES = 10 * 2**20
# A floor that keeps denormal numbers, which are slow, out of the products.
_FLATTEST = 1e-15


def is_affordable(objective: Objective) -> bool:
    """Whether products beat passes, with each row's curvature kept in memory."""
    source, n_scores = objective.source, objective.loss.n_scores
    if type(source) is not MemorySource or _room(objective) < 0:
        return False
    is_cheap = n_scores > 4 or source.dtype == np.float32 or source.is_sparse
    return _room(objective) > source.n_stored or (is_cheap and _is_near(objective))


class RoughHessian:
    """The Hessian at a point, which carries each row's curvature or probabilities."""

    def __init__(self, objective: Objective, ladder: Ladder) -> None:
        source = objective.source
        assert isinstance(source, MemorySource)
        self.exact = self.rough = objective
        if _is_near(objective):  # so few exact passes would not repay a float64 copy
            design = ImplicitDesign(source, objective.coordinates, None)
            self.exact = self.rough = objective.replace(design=design)
        if not source.is_sparse and _room(objective) > source.n_stored:
            self.rough = _copied(self.exact, source)
        self.dtype, self.ladder, self.products = self.rough.rough_dtype, ladder, 0

    def evaluate(self, theta: Array, is_exact: bool) -> Point:
        objective = self.exact if is_exact else self.rough
        loss, dtype = objective.loss, self.dtype

        def visit(scores: Array, rows: Rows) -> tuple[tuple[float, list[Array]], Array]:
            scores = rows.with_offset(scores)
            losses, slopes = loss.evaluate(scores, rows.y)
            if (bends := loss.coupling(slopes)) is None:
                bends = loss.curvature(scores, slopes)
            bends = bends.clip(_FLATTEST, np.inf).astype(dtype, copy=False)
            value, slopes = weigh(losses, slopes, rows.weights)
            return (value, [bends]), slopes

        precision = np.float64 if is_exact else dtype
        (value, blocks), gradient = objective.sweep(theta, visit, precision)
        return objective.penalised(theta, value, gradient, np.concatenate(blocks, 1))

    def move_to(self, point: Point, is_far: bool) -> bool:
        """Become the Hessian at a point, and say whether float32 can still tell it."""
        self.bends = point.hessian
        return not is_far or self.ladder.climb(self.rough, point)

    def times(self, direction: Array) -> Array:
        rough, bends = self.rough, self.bends

        def visit(moves: Array, rows: Rows) -> tuple[int, Array]:
            own = bends[:, rows.start : rows.start + len(rows.y)]
            if len(own) > 1:  # a row's Hessian is diag(p) - outer(p, p)
                moves -= np.einsum("ki,ki->i", own, moves)
            moves *= own
            if rows.weights is not None:
                moves *= rows.weights
            return 0, moves

        self.products += 1
        size = np.abs(direction).max()  # late steps would underflow
        product = rough.sweep(direction / size, visit, self.dtype)[1]
        return size * product + rough.shrinkage(direction)

    def solve(self, gradient: Array) -> Array:
        return self.rough.balance(self.ladder.solve(gradient))


def _room(objective: Objective) -> int:
    """Return how many float32 entries fit beside a few arrays of curvatures."""
    source = objective.source
    curvatures = 4 * source.n_rows * objective.loss.n_scores
    return _ENTRIES + source.n_stored // 10 - curvatures


def _is_near(objective: Objective) -> bool:
    """Whether products can use X as it lies, and be centred afterwards."""
    is_whole = not isinstance(getattr(objective.source, "X", None), storage.View)
    return is_whole and objective.coordinates.offset <= NEAR


def _copied(objective: Objective, source: MemorySource) -> Objective:
    design, width = objective.design, objective.width
    is_narrow = width < 32 and objective.size <= 1000  # then BLAS prefers columns
    Z = np.empty((source.n_rows, width), np.float32, "F" if is_narrow else "C")

    def fill(rows: Rows) -> int:
        own = Z[rows.start : rows.start + len(rows.y)]
        if isinstance(design, StoredDesign):
            own[...] = rows.X
        else:
            design.coordinates.standardise(rows.X, np.float32, own)
        return 0

    design.source.reduce(fill, storage.BLOCK_ENTRIES // width + 1)
    copy = MemorySource.of(source.held._replace(X=Z))
    return objective.replace(design=StoredDesign(copy, design.coordinates, None))
