"""The function that every solver minimises."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from snapline.arrays import Array, Matrix
from snapline.data import MemorySource, Rows, Source, storage
from snapline.data.device import DeviceSource
from snapline.data.source import T, spread_rows
from snapline.data.threads import serial_blas
from snapline.families import Family, Gaussian
from snapline.objective import hessian
from snapline.objective.coordinates import Coordinates, Parameters
from snapline.objective.design import Design, choose_design
from snapline.objective.measure import SAMPLE_ROWS, measure
from snapline.penalties import L1Term, Penalty, common_shift

MAX_WIDTH, _MAX_SPARSE_WIDTH = 5000, 1000  # of a square matrix
MANY_COEFFICIENTS = 2000


class Point(NamedTuple):
    """The objective's value and derivatives at `theta`."""

    theta: Array
    value: float
    gradient: Array
    hessian: Any = None


class Objective:
    """sum(weights * loss) + the smooth part of the penalty, as a function of theta.

    `theta` has one row for each score, in working coordinates. NaN or infinity in
    the data raises FloatingPointError, at the latest in the first pass.
    """

    # For least squares: the unpenalised expansion, which then stands in for the rows.
    sums: Point | None = None

    def __init__(
        self,
        source: Source,
        family: Family,
        penalty: Penalty,
        fit_intercept: bool = True,
    ) -> None:
        if family.is_quadratic and source.has_offset:
            source = source.map_rows(less_offset)
        self.source, self.family, self.penalty = source, family, penalty
        # Wide rows make a smaller sample, so that it stays within a block.
        affordable = storage.BLOCK_ENTRIES * source.n_rows // (source.n_stored + 1)
        if source.n_columns > 4 * source.n_rows and not source.is_sparse:
            affordable = 0  # or the sample would cost as much as several passes
        fewest = min(max(2**18 // source.n_columns, 8), 64)
        self._sample = source.sample(min(SAMPLE_ROWS, max(affordable, fewest)))
        # Log odds have a unit of their own. Other scores have that of their targets.
        least = 1e-7
        if family.is_quadratic:
            least = 1e-14 * float(np.abs(self._sample.y).max(0).min()) + 1e-300
        elif family.has_units:
            _, y, _, offset, *_ = self._sample
            self.family = family.sized_for(y if offset is None else y - offset)
            least = 1e-14 * float(np.median(np.abs(y))) + 1e-10 * self.family.unit
        self.coordinates = measure(
            source, self._sample, fit_intercept, least, penalty.l2 > 1e-12
        )
        self.basis: Array | None = None
        self._prepare()

    def _prepare(self) -> None:
        """Work out the shape and the penalty's Hessian, a diagonal or a matrix."""
        coordinates, source, penalty = self.coordinates, self.source, self.penalty
        self.n_rows, self.n_columns = source.n_rows, source.n_columns
        self.n_stored, self.total_weight = source.n_stored, source.total_weight
        self.is_sparse, self.is_streamed = source.is_sparse, source.is_streamed
        self.n_scores = self.family.n_scores
        self.ridge = np.zeros(coordinates.width)
        ridge = self.ridge[: self.n_columns]
        ridge[:] = (
            penalty.l2 if penalty.factors is None else penalty.l2 * penalty.factors
        )
        if (factor := coordinates.factor) is not None:
            # A constant column gets unit curvature, which holds its weight at zero.
            ridge[:] = ridge * factor**2 + (factor == 0)
        if self.basis is not None:
            # Where theta's entries cancel, only this root keeps the penalty's digits.
            self._root = np.sqrt(self.ridge)[:, None] * self.basis
            self.ridge = self._root.T @ self._root
        self.width = len(self.ridge)
        self.size = self.n_scores * self.width

    @cached_property
    def l1_term(self) -> L1Term:
        """The penalty's non-smooth part, for `theta.ravel()`."""
        coordinates, penalty = self.coordinates, self.penalty
        weights = coordinates.scaled(penalty.weights(self.n_columns))
        thresholds = coordinates.padded(penalty.l1 * weights, 0)
        free = thresholds == 0
        free[: self.n_columns] &= coordinates.varying & (not penalty.positive)
        if self.n_scores > 1:
            thresholds, free = (np.tile(v, self.n_scores) for v in (thresholds, free))
        return L1Term(thresholds, free, penalty.positive)

    @property
    def is_held(self) -> bool:
        """Whether the rows are in this process's memory, and so quick to reach."""
        return type(self.source) is MemorySource

    @property
    def is_on_device(self) -> bool:
        return type(self.source) is DeviceSource

    @property
    def is_float32(self) -> bool:
        return self.source.dtype == np.float32

    @property
    def has_many_coefficients(self) -> bool:
        return self.n_scores * self.n_columns > MANY_COEFFICIENTS

    @property
    def fits_in_a_matrix(self) -> bool:
        """Whether a square matrix with a row for each column of X is affordable."""
        if not self.is_sparse:
            return self.width <= max(MAX_WIDTH, self.n_rows // 10)
        # Without a penalty, only a matrix can name the redundant columns.
        is_worth_it = self.width**2 <= 4 * self.n_stored or not self.penalty.l2
        if self.source.is_coded and is_worth_it:
            return self.width <= MAX_WIDTH
        return self.width <= _MAX_SPARSE_WIDTH * (1 if self.penalty.l2 else 2)

    @property
    def has_cross_tabs(self) -> bool:
        """Whether the Hessian is sums by pair of levels, for which no row is dense."""
        has_one_block = self.n_scores == 1 or self.family.is_quadratic
        return self.source.is_coded and self.basis is None and has_one_block

    @cached_property
    def design(self) -> Design:
        return choose_design(self.source, self.coordinates, self.basis)

    # Related objectives.

    def replace(self, **parts: Any) -> Self:
        """Return a copy with another `penalty`, `source` of like rows, or `basis`.

        With a basis, the weights of Z are `theta @ basis.T`.
        """
        changed = copy.copy(self)
        vars(changed).update(parts)
        vars(changed).pop("l1_term", None)
        if parts.keys() - {"penalty", "family", "design", "sums"}:
            vars(changed).pop("design", None)
        if "sums" not in parts and parts.keys() - {"penalty"}:
            changed.sums = None
        changed._prepare()
        return changed

    def under(self, penalty: Penalty) -> Self:
        """Return the objective under another penalty, but with its own factors."""
        own = Penalty(penalty.l2, penalty.l1, penalty.positive, self.penalty.factors)
        return self.replace(penalty=own)

    def without_columns(self) -> Self:
        """Return the objective of the intercept alone, beside one column of zeros."""
        old, zero = self.coordinates, np.zeros(1)
        coordinates = Coordinates(
            zero, zero + 1, zero, old.has_intercept, old.least_effect
        )
        source = self.source.select(np.arange(1))
        return self.replace(
            source=source, coordinates=coordinates, penalty=Penalty(), basis=None
        )

    def used_columns(self) -> Array:
        """Return the columns of sparse rows that have an entry, by one pass."""
        found = self.source.reduce(
            lambda rows: [np.unique(rows.X.tocsr().indices)], self.block_rows(float)
        )
        is_used = np.zeros(self.n_columns, bool)
        is_used[np.concatenate(found)] = is_used[0] = True
        return np.flatnonzero(is_used)

    def select(self, columns: Array) -> Self:
        """Return the objective of a model with only these columns."""
        coordinates = self.coordinates.select(columns)
        source, penalty = self.source.select(columns), self.penalty.select(columns)
        return self.replace(source=source, coordinates=coordinates, penalty=penalty)

    def for_targets(self, targets: list[int]) -> Self:
        """Return the least-squares objective of some of the targets."""
        pick = partial(_with_targets, targets)
        source, family = self.source.map_rows(pick), Gaussian(len(targets))
        sums = self.sums  # whose value, of all the targets, then only bounds errors
        if sums is not None:
            sums = sums._replace(
                theta=sums.theta[targets], gradient=sums.gradient[targets]
            )
        return self.replace(
            source=source, family=family, _sample=pick(self._sample), sums=sums
        )

    def with_rows(self, change: Callable[[Rows], Rows]) -> Self:
        """Return the objective of other targets or offsets, for the same X."""
        source = self.source.map_rows(change)
        return self.replace(source=source, _sample=change(self._sample))

    def far_level(self) -> float:
        """Return one target's mean, if it is so far from zero as to cost digits."""
        y = self._sample.y
        may_shift = self.family.is_quadratic and self.coordinates.has_intercept
        return float(y.mean()) if may_shift and abs(y.mean()) > 1e3 * y.std() > 0 else 0

    def less(self, level: float) -> Self:
        """Return the least-squares objective of the targets less a constant."""
        return self.with_rows(partial(_less, level))

    def densified(self) -> Self:
        """Return the same objective on a dense copy of sparse rows."""
        return self.replace(source=MemorySource.dense_copy(self.source))

    def remeasured(self) -> Self:
        """Return the same objective, in coordinates that suit its present rows."""
        has_intercept = self.coordinates.has_intercept
        return type(self)(self.source, self.family, self.penalty, has_intercept)

    def sample_source(self, n_rows: int) -> Source:
        """Return rows spread over the source, held where passes over them are fast."""
        source = self.source
        if type(source) is DeviceSource and not source.X.device.is_cpu:
            return source.take(spread_rows(source.n_rows, n_rows))
        return MemorySource.of(source.sample(n_rows))

    def on_sample(self, n_rows: int) -> Self:
        """Return the objective of a sample, with its part of the penalty."""
        penalty = self.penalty.times(n_rows / self.n_rows)
        return self.replace(source=self.sample_source(n_rows), penalty=penalty)

    def miniature(self, n_rows: int) -> Self:
        """Return the objective of a sample of the rows, with a similar optimum.

        The sample may be separable, or miss a column, where the whole is not. So its
        ridge gains the weight of one row.
        """
        small = self.replace(source=self.sample_source(n_rows))
        row = small.source.total_weight / n_rows * np.maximum(self.units, 1e-100) ** 2
        row, share = row / self.family.unit, n_rows / self.source.n_rows
        small.ridge = share * small.ridge + (
            row if self.basis is None else np.diag(row)
        )
        if self.basis is not None:
            small._root = np.vstack([share**0.5 * small._root, np.diag(row**0.5)])
        return small

    def slope_along(self, theta: Array, direction: Array) -> Callable[[float], float]:
        """Estimate, from a few rows, the slope at `theta + length * direction`."""
        rows = self.source.sample(SAMPLE_ROWS // 2)
        shares = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        shares = shares * self.total_weight / shares.sum()
        Z = self.coordinates.standardise(rows.X)
        scores, moves = scores_at(theta, Z, rows), storage.times(direction, Z)

        def slope(length: float) -> float:
            slopes = self.family.evaluate(scores + length * moves, rows.y)[1]
            shrinkage = self.shrinkage(theta + length * direction)
            return (slopes * moves).sum(0) @ shares + np.vdot(direction, shrinkage)

        return slope

    # Between theta and the user's units.

    def start(self, parameters: Parameters | None = None) -> Array:
        """Return theta for the given parameters, or for a good constant model."""
        if parameters is not None and self.basis is None:
            return self.balance(self.coordinates.from_user(parameters))
        theta = np.zeros((self.family.n_scores, self.width))
        is_far = self.family.is_steep or self.family.has_units
        if self.ends_in_intercept:
            theta[:, -1] = self.constant()
        elif is_far and self.coordinates.has_intercept and self.width:
            assert self.basis is not None  # in which 0 may be far off, or not allowed
            ones = np.eye(len(self.basis))[-1]
            theta[:] = self.constant() * np.linalg.lstsq(self.basis, ones)[0]
        return theta

    def constant(self) -> Array:
        """Return good scores for all rows alike, beside their offsets."""
        _, y, weights, offset, *_ = self._sample
        if offset is not None and self.family.has_units:
            y, offset = y - offset, None
        constant = self.family.baseline(y, weights)
        if offset is None:
            return constant
        if self.family.is_steep:  # the largest offsets rule
            return constant - np.logaddexp.reduce(offset, 0) + np.log(len(offset))
        return constant - offset.mean(0)

    @property
    def ends_in_intercept(self) -> bool:
        """Whether the last column of Z is all ones."""
        return self.coordinates.has_intercept and self.basis is None

    def to_user(self, theta: Array) -> Parameters:
        theta = theta if self.basis is None else theta @ self.basis.T
        coef, intercept = self.coordinates.to_user(theta)
        if self.family.is_relative and not self.penalty.is_smooth:
            intercept = intercept - intercept.mean()
        return Parameters(coef, intercept)

    def balance(self, theta: Array) -> Array:
        """Remove any part that is common to all scores and so changes no loss."""
        relative = self.family.is_relative and self.penalty.is_smooth
        return theta - theta.sum(0) / len(theta) if relative else theta

    def least_penalised(self, theta: Array) -> Array:
        """Shift a softmax's classes together, to where the penalty is least.

        That changes no loss, and in large units is too faint for a Newton step to see.
        """
        if not self.family.is_relative:
            return theta
        full = np.flatnonzero(2 * np.count_nonzero(theta, 0) >= len(theta))
        theta, l1 = theta.copy(), self.l1_term.thresholds[full]
        theta[:, full] -= common_shift(theta[:, full], l1, self.ridge[full])
        return theta

    def relative_size(self, step: Array, theta: Array) -> float:
        """Return the largest relative change that a step makes to a parameter."""
        change, parameters = self.to_user(step), self.to_user(theta)
        ridge = self.penalty.l2 / self.source.total_weight
        ridge *= not self.family.is_quadratic  # whose least effect is below all digits
        return self.coordinates.relative_size(change, parameters, ridge)

    @property
    def units(self) -> Array:
        """How far a typical score moves when an entry of theta moves by one."""
        return self.coordinates.units if self.basis is None else np.ones(self.width)

    def shrinkage(self, theta: Array) -> Array:
        """Return the gradient of the smooth penalty."""
        if self.basis is None:
            return theta * self.ridge
        return theta @ self._root.T @ self._root

    def with_ridge(self, gram: Array) -> Array:
        """Add the penalty's Hessian to a Gram matrix, in place."""
        return hessian.penalised(gram, self.ridge, False)

    @property
    def rough_dtype(self) -> DTypeLike:
        """The fastest precision for a pass whose result need have only five digits."""
        is_narrow = self.design.source.dtype == np.float32 and self.basis is None
        return np.float32 if is_narrow else np.float64

    # Passes over the data. A visitor may be sent to other machines, so none holds on
    # to the objective or its source.

    def threads(self) -> AbstractContextManager[object]:
        """Keep BLAS's own threads asleep while a solver runs.

        After any call they spin for a while, and take the cores from the next pass.
        They are left alone on tiny problems, and where factorising is a large job.
        """
        tiny = self.source.n_stored * self.size < 10**5
        factorises = (
            not self.source.is_sparse and 2000 < self.width < self.source.n_rows
        )
        return nullcontext() if tiny or factorises else serial_blas

    def evaluate(self, theta: Array, dtype: DTypeLike = np.float64) -> Point:
        """Return the value and gradient, with products in `dtype`."""
        if (sums := self.sums) is not None:
            move = theta - sums.theta
            bent = move @ sums.hessian
            value = max(sums.value + np.vdot(move, sums.gradient + bent / 2), 0)
            return self.penalised(theta, value, sums.gradient + bent)
        value, gradient = self.sweep(theta, partial(_weighted_loss, self.family), dtype)
        return self.penalised(theta, value, gradient)

    def expand(self, theta: Array, dtype: DTypeLike = np.float64) -> Point:
        """Return the value, gradient and Hessian, with products in `dtype`.

        The Hessian is that of `theta.ravel()`; a quadratic loss has just one block,
        which all its targets share. A softmax's gives steps that need a `balance`.
        """
        family, weights = self.family, theta.astype(dtype, copy=False)

        def visit(Z: Matrix, rows: Rows) -> tuple[float, Array, Array]:
            scores = scores_at(weights, Z, rows)
            losses, slopes = family.evaluate(scores, rows.y)
            curvature = hessian.of_block(Z, family, scores, slopes, rows)
            value, slopes = weigh(losses, slopes, rows.weights)
            gradient = storage.weighted_sums(slopes.astype(dtype, copy=False), Z)
            return value, gradient, curvature

        side = self.width if family.is_quadratic else self.size
        value, gradient, curvature = self.reduce_matrix(
            visit, self.gram_rows(side + 4 * family.n_scores), dtype
        )
        curvature = curvature.astype(np.float64, copy=False)
        is_ridged = self.penalty.l2 > 0
        curvature = hessian.penalised(
            curvature, self.ridge, family.is_relative, is_ridged
        )
        return self.penalised(theta, value, gradient, curvature)

    def gram(self, dtype: DTypeLike = np.float64) -> Array:
        """Return Z.T @ diag(weights) @ Z, in `dtype`."""
        gram = self.reduce_matrix(
            lambda Z, rows: storage.gram_share(Z, rows.weights),
            self.gram_rows(self.width),
            dtype,
        )
        return gram.astype(dtype, copy=False)

    def gram_times(self, direction: Array) -> Array:
        """Return `direction` times the Hessian of a quadratic loss."""

        def visit(scores: Array, rows: Rows) -> tuple[float, Array]:
            return 0.0, scores if rows.weights is None else scores * rows.weights

        sums = self.sweep(direction, visit, is_direction=True)[1]
        return sums + self.shrinkage(direction)

    def gradient_after(self, start: Array, move: Array) -> Array:
        """Return least squares' gradient at `start + move`, for a constant `start`.

        Taking the constant from the targets first keeps the digits of large targets.
        """
        constant = self.to_user(start).intercept

        def visit(scores: Array, rows: Rows) -> tuple[float, Array]:
            errors = scores - (rows.y - constant).T
            return 0.0, errors if rows.weights is None else errors * rows.weights

        return self.sweep(move, visit)[1] + self.shrinkage(move)

    def sweep(
        self,
        theta: Array,
        visit: Callable[[Array, Rows], tuple[T, Array]],
        dtype: DTypeLike = np.float64,
        is_direction: bool = False,
    ) -> tuple[T, Array]:
        """Add up the results of `visit(scores, rows)`, and its slopes times Z.

        The scores of a direction, unlike those of a point, have no offset.
        """
        design = self.design
        lifted = design.lift(theta, dtype)

        def visit_block(rows: Rows) -> tuple[T, Any]:
            block = design.read(rows.X, dtype)
            scores = design.scores(lifted, block)
            result, slopes = visit(_offset(scores, rows, is_direction), rows)
            return result, design.sums(slopes.astype(dtype, copy=False), block)

        result, sums = design.source.reduce(visit_block, self.block_rows(dtype))
        return result, design.lower(sums)

    def reduce_scores(
        self,
        theta: Array,
        visit: Callable[[Array, Rows], T],
        dtype: DTypeLike = np.float64,
        is_direction: bool = False,
    ) -> T:
        """Add up the results of `visit(scores, rows)`."""
        design = self.design
        lifted = design.lift(theta, dtype)

        def visit_block(rows: Rows) -> T:
            scores = design.scores(lifted, design.read(rows.X, dtype))
            return visit(_offset(scores, rows, is_direction), rows)

        return design.source.reduce(visit_block, self.block_rows(dtype))

    def reduce_matrix(
        self,
        visit: Callable[[Matrix, Rows], T],
        block_rows: int,
        dtype: DTypeLike = np.float64,
    ) -> T:
        """Add up the results of `visit(Z, rows)`."""
        design = self.design
        return design.source.reduce(
            lambda rows: visit(design.matrix(rows.X, dtype), rows), block_rows
        )

    def block_rows(self, dtype: DTypeLike) -> int:
        """Rows that fit the cache, yet are worth a gradient of their own."""
        per_row = self.source.n_stored // self.source.n_rows + 8 * self.family.n_scores
        entries = storage.BLOCK_ENTRIES * 8 // np.dtype(dtype).itemsize
        # NumPy holds the GIL in a product of up to 500 rows.
        unlocked = min(1024 * per_row, 4 * storage.BLOCK_ENTRIES)
        return max(entries, unlocked, min(32 * self.size, 2**23)) // per_row + 1

    def gram_rows(self, side: int) -> int:
        if self.has_cross_tabs:
            return self.block_rows(np.float64)
        return storage.gram_rows(side)

    def penalised(
        self, theta: Array, value: float, gradient: Array, curvature: Any = None
    ) -> Point:
        """Add the penalty to the summed loss and its gradient."""
        shrinkage = self.shrinkage(theta)
        value = float(value) + 0.5 * float(np.vdot(theta, shrinkage))
        return Point(theta, value, gradient + shrinkage, curvature)


def scores_at(theta: Array, Z: Matrix, rows: Rows) -> Array:
    return _offset(storage.times(theta, Z), rows, False)


def _offset(scores: Array, rows: Rows, is_direction: bool) -> Array:
    return scores if is_direction else rows.with_offset(scores)


def less_offset(rows: Rows) -> Rows:
    """Least squares takes its offset from the targets, and so needs it no more."""
    assert rows.offset is not None
    return rows._replace(y=rows.y - rows.offset.reshape(len(rows.y), -1), offset=None)


def _less(level: float, rows: Rows) -> Rows:
    return rows._replace(y=rows.y - level)


def _with_targets(targets: list[int], rows: Rows) -> Rows:
    return rows._replace(y=rows.y[:, targets])


def _weighted_loss(family: Family, scores: Array, rows: Rows) -> tuple[float, Array]:
    return weigh(*family.evaluate(scores, rows.y), rows.weights)


def weigh(losses: Array, slopes: Array, weights: Array | None) -> tuple[float, Array]:
    """Return a block's summed loss, and its slopes times the weights."""
    if weights is not None:
        losses, slopes = losses * weights, slopes * weights
    return np.add.reduce(losses, None, np.float64), slopes
