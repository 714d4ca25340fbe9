"""Products with a Hessian that is never formed, in float32 where that is affordable."""

import numpy as np

from snapline.arrays import Array
from snapline.data import MemorySource, Rows, storage
from snapline.objective.coordinates import NEAR
from snapline.objective.design import StoredDesign
from snapline.objective.objective import Objective, Point, weigh

_ENTRIES = 10 * 2**20  # of float32, beside a tenth of X
_FLATTEST = 1e-20  # a lower curvature would make slow, denormal numbers


class HessianProducts:
    """Its points carry each row's curvature or, in a softmax, its probabilities."""

    def __init__(self, objective: Objective) -> None:
        self.exact = self.rough = objective
        is_ready = objective.is_float32 and objective.coordinates.offset <= NEAR
        fits = objective.n_rows * objective.width <= _spare_entries(objective)
        if fits and not (objective.is_sparse or is_ready):
            self.rough = _in_float32(objective)

    @staticmethod
    def is_affordable(objective: Objective) -> bool:
        return objective.is_held and _spare_entries(objective) > 0

    def evaluate(self, theta: Array, is_exact: bool) -> Point:
        objective = self.exact if is_exact else self.rough
        family, dtype = objective.family, self.rough.rough_dtype

        def visit(scores: Array, rows: Rows) -> tuple[tuple[float, list[Array]], Array]:
            losses, slopes = family.evaluate(scores, rows.y)
            if (own := family.coupling(slopes)) is None:
                own = family.curvature(scores, rows.y, slopes)
            own = own.clip(_FLATTEST, np.inf).astype(dtype, copy=False)
            value, slopes = weigh(losses, slopes, rows.weights)
            return (value, [own]), slopes

        precision = np.float64 if is_exact else dtype
        (value, blocks), gradient = objective.sweep(theta, visit, precision)
        return objective.penalised(theta, value, gradient, np.concatenate(blocks, 1))

    def times(self, point: Point, direction: Array) -> Array:
        """Return the Hessian at a point of `evaluate`, times a direction."""
        rough, by_row = self.rough, point.hessian

        def visit(moves: Array, rows: Rows) -> tuple[int, Array]:
            own = by_row[:, rows.start : rows.start + len(rows.y)]
            if len(own) > 1:  # a row's Hessian is diag(p) - outer(p, p)
                moves -= np.einsum("ki,ki->i", own, moves)
            moves *= own
            if rows.weights is not None:
                moves *= rows.weights
            return 0, moves

        size = np.abs(direction).max()  # late steps would underflow
        _, product = rough.sweep(direction / size, visit, rough.rough_dtype, True)
        return size * product + rough.shrinkage(direction)


def _spare_entries(objective: Objective) -> int:
    """Return how many float32 entries fit beside a few arrays of curvatures."""
    curvatures = 4 * objective.n_rows * objective.n_scores
    return _ENTRIES + objective.n_stored // 10 - curvatures


def _in_float32(objective: Objective) -> Objective:
    design, width, source = objective.design, objective.width, objective.source
    assert isinstance(source, MemorySource)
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
