"""Choose the entries of theta worth moving, and the cheapest Hessian that will do."""

from enum import IntEnum

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.objective import Objective, Point
from snapline.objective.restricted import Restricted
from snapline.objective.twins import Copies, find_twins
from snapline.penalties import Kink
from snapline.solvers.conditioning.whitening import rounding_of
from snapline.solvers.kinked.active_set import Factored, Gram, Quadratic, Root
from snapline.solvers.kinked.coordinate_descent import SparseColumns
from snapline.solvers.kinked.sparse_copy import SmallSparse, SparseCopy
from snapline.solvers.kinked.streamed import Streamed

LEAST_GROWTH = 100
_MAX_SIDE, _MAX_SPARSE_SIDE, _MAX_ROOT_SIDE = 5000, 2500, 1500
# Multiplications in a Hessian: so few that all entries may as well take part, enough
# to be worth float32, and more than sweeps over sparse columns would take.
_LITTLE_WORK, _FLOAT32_WORK, _SPARSE_WORK = 2e7, 5e7, 4e9
# A loss that is not quadratic needs a new Hessian at most steps.
_HESSIANS = 12
# Past this side, a classifier's many Hessians cost more than conjugate gradients do.
_CLASSIFIER_SIDE = 1000
_FEW_BESIDE_A_READ = 300
_FLOAT32_ERROR, _MARGIN = 3e-7, 0.3


class Care(IntEnum):
    """The forms of a Hessian, from the cheapest to the most faithful."""

    ROUGH = 0
    GRAM = 1
    ROOT = 2


class WorkingSet:
    """The `chosen` positions in `theta.ravel()`, and the Hessian `model` along them.

    It may serve several fits in turn, if they differ only in L1 strength or target.
    `caution` damps the steps where a loss has too little curvature to bound them.
    """

    model: Quadratic
    twins: Array
    copies: Copies

    def __init__(self) -> None:
        self.chosen = np.empty(0, np.intp)
        self.care = Care.ROUGH
        self.is_stale = True
        self.caution = self._searched_at = 0.0

    def update(self, objective: Objective, point: Point, kink: Kink) -> None:
        """Take in the entries that want to move, and renew the model if need be."""
        self._renew(objective, point, kink)
        if isinstance(self.model, Root):
            self.model.residual = np.sqrt(2 * point.value)

    def _renew(self, objective: Objective, point: Point, kink: Kink) -> None:
        if not self.chosen.size:
            self.twins = find_twins(objective)
        strength = objective.penalty.l1 + objective.penalty.l2
        if not self.chosen.size or strength < self._searched_at / 10:
            self.copies, self._searched_at = Copies(objective), strength
        theta, excess = point.theta.ravel(), kink.excess(point.gradient.ravel())
        needed = kink.free | (theta != 0)
        missing = needed | (excess > 0)
        missing[self.chosen] = False
        same = self.chosen.size and not missing.any()
        if same and not self.is_stale:
            return
        if not same:
            # From a start near the optimum, no pull will change by much.
            margin = _MARGIN
            if not self.chosen.size:
                misses = kink.misses(theta, point.gradient.ravel()) / kink.strength
                margin = misses.max(initial=0.05, where=kink.strength > 0)
            self.chosen = _choose(objective, kink, needed, excess, min(margin, _MARGIN))
        damping: Array | float = 0.0
        if self.caution and not objective.loss.is_quadratic:
            # Alone, an entry then moves a typical score by 1 / caution at the most.
            misses = kink.misses(theta, point.gradient.ravel()).reshape(
                point.theta.shape
            )
            damping = self.caution * (misses * objective.units).ravel()[self.chosen]
        restricted = Restricted(
            objective, point.theta, self.chosen, self.twins, damping
        )
        before = vars(self).pop("model", None)
        Z = before.Z if isinstance(before, SparseCopy) else None
        if Z is not None and not same:
            Z = Z if Z.shape[1] == objective.width and not self.twins.any() else None
        products = before.products if before else 0
        del before  # frees its memory
        self.model = self._build(restricted, Z)
        self.model.products = products
        self.is_stale = False

    def take_more_care(self, objective: Objective) -> bool:
        """Ask for a more faithful model, if there is one."""
        side = len(self.chosen)
        to_gram = self.is_rough and not self.twins.any()
        possible = _fits(objective, side) if to_gram else side <= _MAX_ROOT_SIDE
        if isinstance(self.model, Root) or not possible:
            return False
        self.care = max(self.care, Care.GRAM if to_gram else Care.ROOT)
        self.is_stale = True
        return True

    @property
    def is_sound(self) -> bool:
        """Whether the model had the digits for its latest step."""
        model = self.model
        return model.weakest > (0 if isinstance(model, Root) else 300 * model.error)

    @property
    def is_rough(self) -> bool:
        return not isinstance(self.model, Factored) or self.model.error > 1e-10

    def _build(self, restricted: Restricted, Z: Matrix | None) -> Quadratic:
        objective, side = restricted.whole, len(self.chosen)
        source = objective.source
        work = (source.n_rows + 10 * side) * side**2
        rough = self.care is Care.ROUGH
        has_twins = bool(restricted.twins.any())  # too alike for a Gram matrix
        too_large = side > _MAX_ROOT_SIDE if has_twins else not _fits(objective, side)
        if too_large or (rough and _is_faster_streamed(objective, side, has_twins)):
            if source.is_sparse and not source.is_streamed:
                few = source.n_stored <= SmallSparse.MAX_ENTRIES
                is_small = few and objective.loss.n_scores == 1
                return (SmallSparse if is_small else SparseColumns)(restricted, Z)
            return Streamed(restricted)
        if has_twins or (self.care is Care.ROOT and side <= _MAX_ROOT_SIDE):
            coordinates, root = restricted.objective.coordinates, restricted.root()
            centre = np.abs(coordinates.scaled(coordinates.centre))
            norms = np.linalg.norm(root, axis=0)
            sizes = (
                norms + coordinates.padded(centre, 0)[restricted.columns] * norms[-1]
            )
            rounding = 1e-15 if objective.penalty.l1 else rounding_of(objective)
            return Root(root, rounding * sizes, source.n_rows)
        if rough and work > _FLOAT32_WORK and source.n_rows > 3 * side:
            return Gram(restricted.matrix(np.float32), _FLOAT32_ERROR)
        return Gram(restricted.matrix(np.float64))


def _fits(objective: Objective, side: int) -> bool:
    return side <= (_MAX_SPARSE_SIDE if objective.source.is_sparse else _MAX_SIDE)


def _is_faster_streamed(objective: Objective, side: int, has_twins: bool) -> bool:
    if objective.source.is_streamed:  # each product would read all the data
        return False
    n_rows = objective.source.n_rows
    work = (n_rows + side) * side**2 * (10 if has_twins else 1)  # QR is the slower
    if objective.source.is_sparse and not objective.loss.is_quadratic and side > 300:
        work *= _HESSIANS
    if (objective.source.is_sparse or has_twins) and work > _SPARSE_WORK:
        return True
    # Under a ridge penalty, far more columns than rows can be in use.
    if objective.penalty.l2 and side > max(1000, 3 * n_rows):
        return True
    return not objective.loss.is_quadratic and side > _CLASSIFIER_SIDE


def _choose(
    objective: Objective, kink: Kink, needed: Array, excess: Array, margin: float
) -> Array:
    """Return the needed entries, and those that are pulled hardest away from zero."""
    source, size = objective.source, objective.size
    few = _FEW_BESIDE_A_READ if source.is_streamed else 8
    work = (source.n_rows + 10 * size) * size**2
    if objective.loss.is_quadratic and 10 * size < source.n_rows:  # one Hessian will do
        work //= _HESSIANS
    if size <= few or work <= _LITTLE_WORK:
        return np.arange(size)
    growth = max(LEAST_GROWTH, int(needed.sum()))
    if source.is_sparse:
        growth = max(growth, min(source.n_rows // 20, size // 20))
    # Entries that are nearly pulled away may be so after the next step.
    nearly = excess > -margin * kink.strength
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
    most = chosen.mean() > (0.7 if size < 500 else 0.95) and _fits(objective, size)
    return np.arange(size) if most else chosen.nonzero()[0]
