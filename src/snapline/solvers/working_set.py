"""Choose the entries of theta worth moving, and the cheapest Hessian that will do."""

from enum import IntEnum

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.objective.restricted import Restricted
from snapline.penalties import Kink
from snapline.solvers.active_set import Gram, Quadratic, Root
from snapline.solvers.coordinate_descent import SparseColumns, Streamed
from snapline.solvers.whitening import rounding_of

LEAST_GROWTH = 100
_MAX_SIDE, _MAX_SPARSE_SIDE = 5000, 2500
# Multiplications in a Hessian: so few that all entries may as well take part, enough
# to be worth float32, and more than sweeps over sparse columns would take.
_LITTLE_WORK, _FLOAT32_WORK, _SPARSE_WORK = 2e7, 5e7, 1e9
_FLOAT32_ERROR = 3e-7


class Care(IntEnum):
    """The forms of a Hessian, from the cheapest to the most faithful."""

    ROUGH = 0
    GRAM = 1
    ROOT = 2


class WorkingSet:
    """The `chosen` positions in `theta.ravel()`, and the Hessian `model` along them.

    It may serve several fits in turn, if they differ only in L1 strength or target.
    """

    model: Quadratic

    def __init__(self) -> None:
        self.chosen = np.empty(0, np.intp)
        self.care = Care.ROUGH
        self.is_stale = True

    def update(self, objective: Objective, point: Point, kink: Kink) -> None:
        """Take in the entries that want to move, and renew the model if need be."""
        theta, excess = point.theta.ravel(), kink.excess(point.gradient.ravel())
        needed = kink.free | (theta != 0)
        missing = needed | (excess > 0)
        missing[self.chosen] = False
        same = self.chosen.size and not missing.any()
        if same and not self.is_stale:
            return
        if not same:
            self.chosen = _choose(objective, kink, needed, excess)
        restricted = Restricted(objective, point.theta, self.chosen)
        before = vars(self).pop("model", None)
        before = before if same and isinstance(before, SparseColumns) else None
        self.model = self._build(restricted, point, before)
        self.is_stale = False

    def change_ridge(self, change: Array) -> None:
        """Follow a change in the smooth penalty's Hessian."""
        if isinstance(self.model, Gram):
            self.model.add_ridge(change[self.chosen % len(change)])
        else:
            self.is_stale = True

    def take_more_care(self, objective: Objective) -> bool:
        """Ask for a more faithful model, if there is one."""
        if isinstance(self.model, Root) or not _fits(objective, len(self.chosen)):
            return False
        is_rough = not isinstance(self.model, Gram) or self.model.error > 1e-10
        self.care, self.is_stale = Care.GRAM if is_rough else Care.ROOT, True
        return True

    def _build(
        self, restricted: Restricted, point: Point, before: Quadratic | None
    ) -> Quadratic:
        objective, side = restricted.objective, len(self.chosen)
        source = objective.source
        work = (source.n_rows + 10 * side) * side**2
        rough = self.care is Care.ROUGH
        if source.is_sparse and rough and work > _SPARSE_WORK:
            return SparseColumns(restricted, before)
        if not _fits(objective, side):
            if source.is_sparse:
                return SparseColumns(restricted, before)
            return Streamed(restricted)
        if self.care is Care.ROOT:
            coordinates, root = objective.coordinates, restricted.root()
            centre = np.abs(coordinates.scaled(coordinates.centre))
            norms = np.linalg.norm(root, axis=0)
            sizes = (
                norms + coordinates.padded(centre, 0)[restricted.columns] * norms[-1]
            )
            return Root(root, rounding_of(objective) * sizes, np.sqrt(2 * point.value))
        if rough and work > _FLOAT32_WORK and source.n_rows > 4 * side:
            return Gram(restricted.matrix(np.float32), _FLOAT32_ERROR)
        return Gram(restricted.matrix(np.float64))


def _fits(objective: Objective, side: int) -> bool:
    return side <= (_MAX_SPARSE_SIDE if objective.source.is_sparse else _MAX_SIDE)


def _choose(objective: Objective, kink: Kink, needed: Array, excess: Array) -> Array:
    """Return the needed entries, and those that are pulled hardest away from zero."""
    source, size = objective.source, objective.size
    if size <= 8 or (source.n_rows + 10 * size) * size**2 <= _LITTLE_WORK:
        return np.arange(size)
    growth = max(LEAST_GROWTH, int(needed.sum()))
    if source.is_sparse:
        growth = max(growth, min(source.n_rows // 20, size // 20))
    # Entries that are nearly pulled away may be so after the next step.
    nearly = excess > -0.3 * kink.strength
    if not kink.strength.any():
        nearly[:] = True
    candidates = (nearly & ~needed).nonzero()[0]
    if len(candidates) > growth:
        urgency = excess[candidates] / objective.units[
            candidates % objective.width
        ].clip(1e-300)
        candidates = candidates[np.argpartition(-urgency, growth)[:growth]]
    chosen = needed.copy()
    chosen[candidates] = True
    # A model needs a column, and picking out nearly all of them would save nothing.
    chosen[0] |= not (chosen & ~kink.free).any()
    most = chosen.mean() > 0.7 and _fits(objective, size)
    return np.arange(size) if most else chosen.nonzero()[0]
