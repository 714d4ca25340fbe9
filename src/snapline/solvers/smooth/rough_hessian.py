"""Products with the Hessian, on a float32 copy of data that is in memory."""

import numpy as np

from snapline.arrays import Array
from snapline.data import MemorySource, Rows, storage
from snapline.objective import Objective, Point
from snapline.objective.coordinates import NEAR
from snapline.objective.design import ImplicitDesign, StoredDesign
from snapline.objective.objective import weigh
from snapline.solvers.smooth.preconditioners import Diagonal, SharedBlock

_COPIED_ENTRIES = 11 * 2**20
# A floor that keeps denormal numbers, which are slow, out of the products.
_FLATTEST = 1e-15
# A block that costs more products than this waits until a diagonal proves slow.
_DEAR = 70


def is_affordable(objective: Objective) -> bool:
    """Whether the copy, and each row's curvature, are within the bound on memory."""
    source = objective.source
    entries = source.n_stored + 3 * source.n_rows * objective.loss.n_scores
    return type(source) is MemorySource and entries <= _COPIED_ENTRIES


class RoughHessian:
    """The Hessian at a point, with a preconditioner that is renewed when that pays.

    A point carries each row's curvature or, in a softmax, its probabilities.
    """

    def __init__(self, objective: Objective) -> None:
        source = objective.source
        assert isinstance(source, MemorySource)
        self.exact = _in_place(objective, source)
        self.rough = objective if source.is_sparse else _copied(objective, source)
        self.dtype, self.cost = self.rough.rough_dtype, _block_cost(objective)
        self.preconditioner: Diagonal | SharedBlock | None = None
        self.products, self.renewal, self.worth_renewing = 0, 0.0, np.inf

    def evaluate(self, theta: Array, is_exact: bool) -> Point:
        objective = self.exact if is_exact else self.rough
        loss, dtype = objective.loss, self.dtype

        def visit(scores: Array, rows: Rows) -> tuple[tuple[float, list[Array]], Array]:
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
        """Become the Hessian at a point, and say whether float32 can still tell it.

        A preconditioner is renewed once its products have cost as much as a new one.
        """
        self.bends, is_first = point.hessian, self.preconditioner is None
        is_due = self.products >= self.renewal and point.value < self.worth_renewing
        if not (is_first or (is_far and is_due)):
            return True
        self.renewal = self.products + self.cost
        if is_first and self.cost > _DEAR:
            self.preconditioner = Diagonal(self.rough, point.theta)
            return True
        curvature = self.bends
        if len(curvature) > 1:  # age is then the least of a block's faults
            curvature, self.worth_renewing = curvature - curvature**2, 0.8 * point.value
        self.preconditioner = None  # two at once would double the memory
        self.preconditioner = SharedBlock(self.rough, curvature)
        return not self.preconditioner.is_singular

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
        assert self.preconditioner
        return self.rough.balance(self.preconditioner.solve(gradient))


def _block_cost(objective: Objective) -> float:
    """Return the time that a `SharedBlock` takes, in products, from nanoseconds."""
    source, width, n_scores = objective.source, objective.width, objective.loss.n_scores
    gram, product = 0.45 + width / 220, 0.09 + 0.02 * n_scores
    if source.is_sparse:
        gram, product = 25, 1.1 + 0.55 * n_scores
    building = gram * source.n_stored + min(n_scores, 3) * width**3 / 150 + 5e4
    return building / (product * source.n_stored + n_scores * source.n_rows + 2e4)


def _in_place(objective: Objective, source: MemorySource) -> Objective:
    """Spare a float64 copy, which so few exact passes would not repay."""
    coordinates = objective.coordinates
    if type(source.X) is not np.ndarray or coordinates.offset > NEAR:
        return objective
    return objective.replace(design=ImplicitDesign(source, coordinates, None))


def _copied(objective: Objective, source: MemorySource) -> Objective:
    coordinates, width = objective.coordinates, objective.width
    is_narrow = width < 32 and objective.size <= 1000  # then BLAS prefers columns
    Z = np.empty((source.n_rows, width), np.float32, "F" if is_narrow else "C")

    def fill(rows: Rows) -> int:
        own = Z[rows.start : rows.start + len(rows.y)]
        return len(coordinates.standardise(rows.X, np.float32, own))

    source.reduce(fill, storage.BLOCK_ENTRIES // width + 1)
    copy = MemorySource(Z, source.y, source.weights)
    return objective.replace(design=StoredDesign(copy, coordinates, None))
