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
from snapline.losses import Loss
from snapline.objective import hessian
from snapline.objective.coordinates import Parameters
from snapline.objective.design import Design, choose_design
from snapline.objective.measure import SAMPLE_ROWS, measure
from snapline.penalties import Penalty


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

    # For least squares alone: a column of factors on the ridge, one for each target.
    # They apply to the value and the gradient, but not to a Hessian, which is shared.
    strengths: Array | None = None

    def __init__(
        self, source: Source, loss: Loss, penalty: Penalty, fit_intercept: bool = True
    ) -> None:
        self.source, self.loss, self.penalty = source, loss, penalty
        # Wide rows make a smaller sample, so that it stays within a block.
        affordable = storage.BLOCK_ENTRIES * source.n_rows // (source.n_stored + 1)
        if source.n_columns > 4 * source.n_rows and not source.is_sparse:
            affordable = 0  # or the sample would cost as much as several passes
        self._sample = source.sample(min(SAMPLE_ROWS, max(affordable, 64)))
        # Log odds have a unit of their own. Other scores have that of their targets.
        least = 1e-7
        if loss.is_quadratic:
            least = 1e-14 * float(np.abs(self._sample.y).max(0).min()) + 1e-300
        self.coordinates = measure(
            source, self._sample, fit_intercept, least, penalty.l2 > 1e-12
        )
        self.basis: Array | None = None
        self._prepare()

    def _prepare(self) -> None:
        """Work out the shape and the penalty's Hessian, a diagonal or a matrix."""
        coordinates = self.coordinates
        self.ridge = np.zeros(coordinates.width)
        self.ridge[: coordinates.n_columns] = self.penalty.l2
        if (factor := coordinates.factor) is not None:
            # A constant column gets unit curvature, which holds its weight at zero.
            self.ridge[: len(factor)] = self.penalty.l2 * factor**2 + (factor == 0)
        if self.basis is not None:
            # Where theta's entries cancel, only this root keeps the penalty's digits.
            self._root = np.sqrt(self.ridge)[:, None] * self.basis
            self.ridge = self._root.T @ self._root
        self.width = len(self.ridge)
        self.size = self.loss.n_scores * self.width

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
        if parts.keys() - {"penalty", "strengths", "loss", "design"}:
            vars(changed).pop("design", None)
        changed._prepare()
        return changed

    def select(self, columns: Array) -> Self:
        """Return the objective of a model with only these columns."""
        coordinates = self.coordinates.select(columns)
        return self.replace(source=self.source.select(columns), coordinates=coordinates)

    def sample_source(self, n_rows: int) -> Source:
        """Return rows spread over the source, held where passes over them are fast."""
        source = self.source
        if type(source) is DeviceSource and not source.X.device.is_cpu:
            return source.take(spread_rows(source.n_rows, n_rows))
        return MemorySource.of(source.sample(n_rows))

    def miniature(self, n_rows: int) -> Self:
        """Return the objective of a sample of the rows, with a similar optimum.

        The sample may be separable, or miss a column, where the whole is not. So its
        ridge gains the weight of one row.
        """
        small = self.replace(source=self.sample_source(n_rows))
        row = small.source.total_weight / n_rows * np.maximum(self.units, 1e-100) ** 2
        share = n_rows / self.source.n_rows
        small.ridge = share * small.ridge + (
            row if self.basis is None else np.diag(row)
        )
        if self.basis is not None:
            small._root = np.vstack([share**0.5 * small._root, np.diag(row**0.5)])
        return small

    # Between theta and the user's units.

    def start(self, parameters: Parameters | None = None) -> Array:
        """Return theta for the given parameters, or for a good constant model."""
        if parameters is not None and self.basis is None:
            return self.balance(self.coordinates.from_user(parameters))
        theta = np.zeros((self.loss.n_scores, self.width))
        if self.ends_in_intercept:
            _, y, weights, offset, *_ = self._sample
            theta[:, -1] = self.loss.baseline(y, weights)
            if offset is not None:  # a steep loss is ruled by the largest offsets
                steep = np.logaddexp.reduce(offset) - np.log(len(offset))
                theta[:, -1] -= steep if self.loss.is_steep else offset.mean()
        return theta

    @property
    def ends_in_intercept(self) -> bool:
        """Whether the last column of Z is all ones."""
        return self.coordinates.has_intercept and self.basis is None

    def to_user(self, theta: Array) -> Parameters:
        return self.coordinates.to_user(
            theta if self.basis is None else theta @ self.basis.T
        )

    def balance(self, theta: Array) -> Array:
        """Remove any part that is common to all scores and so changes no loss."""
        relative = self.loss.is_relative and self.penalty.is_smooth
        return theta - theta.sum(0) / len(theta) if relative else theta

    def relative_size(self, step: Array, theta: Array) -> float:
        """Return the largest relative change that a step makes to a parameter."""
        change, parameters = self.to_user(step), self.to_user(theta)
        ridge = self.penalty.l2 / self.source.total_weight
        ridge *= not self.loss.is_quadratic  # whose least effect is below all digits
        return self.coordinates.relative_size(change, parameters, ridge)

    @property
    def units(self) -> Array:
        """How far a typical score moves when an entry of theta moves by one."""
        return self.coordinates.units if self.basis is None else np.ones(self.width)

    def shrinkage(self, theta: Array) -> Array:
        """Return the gradient of the smooth penalty."""
        if self.basis is None:
            slopes = theta * self.ridge
        else:
            slopes = theta @ self._root.T @ self._root
        return slopes if self.strengths is None else slopes * self.strengths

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
        value, gradient = self.sweep(theta, partial(_weighted_loss, self.loss), dtype)
        return self.penalised(theta, value, gradient)

    def expand(self, theta: Array, dtype: DTypeLike = np.float64) -> Point:
        """Return the value, gradient and Hessian, with products in `dtype`.

        The Hessian is that of `theta.ravel()`; a quadratic loss has just one block,
        which all its targets share. A softmax's gives steps that need a `balance`.
        """
        loss, weights = self.loss, theta.astype(dtype, copy=False)

        def visit(Z: Matrix, rows: Rows) -> tuple[float, Array, Array]:
            scores = rows.with_offset(storage.times(weights, Z))
            losses, slopes = loss.evaluate(scores, rows.y)
            curvature = hessian.of_block(Z, loss, scores, slopes, rows.weights)
            value, slopes = weigh(losses, slopes, rows.weights)
            gradient = storage.weighted_sums(slopes.astype(dtype, copy=False), Z)
            return value, gradient, curvature

        side = self.width if loss.is_quadratic else self.size
        value, gradient, curvature = self.reduce_matrix(
            visit, gram_rows(side + 4 * loss.n_scores), dtype
        )
        curvature = curvature.astype(np.float64, copy=False)
        is_ridged = self.penalty.l2 > 0
        curvature = hessian.penalised(
            curvature, self.ridge, loss.is_relative, is_ridged
        )
        return self.penalised(theta, value, gradient, curvature)

    def gram(self, dtype: DTypeLike = np.float64) -> Array:
        """Return Z.T @ diag(weights) @ Z, in `dtype`."""
        gram = self.reduce_matrix(
            lambda Z, rows: storage.gram(Z, rows.weights), gram_rows(self.width), dtype
        )
        return gram.astype(dtype, copy=False)

    def gram_times(self, direction: Array) -> Array:
        """Return `direction` times the Hessian of a quadratic loss."""

        def visit(scores: Array, rows: Rows) -> tuple[float, Array]:
            return 0.0, scores if rows.weights is None else scores * rows.weights

        return self.sweep(direction, visit)[1] + self.shrinkage(direction)

    def sweep(
        self,
        theta: Array,
        visit: Callable[[Array, Rows], tuple[T, Array]],
        dtype: DTypeLike = np.float64,
    ) -> tuple[T, Array]:
        """Add up the results of `visit(scores, rows)`, and its slopes times Z."""
        design = self.design
        lifted = design.lift(theta, dtype)

        def visit_block(rows: Rows) -> tuple[T, Any]:
            block = design.read(rows.X, dtype)
            result, slopes = visit(design.scores(lifted, block), rows)
            return result, design.sums(slopes.astype(dtype, copy=False), block)

        result, sums = design.source.reduce(visit_block, self.block_rows(dtype))
        return result, design.lower(sums)

    def reduce_scores(
        self,
        theta: Array,
        visit: Callable[[Array, Rows], T],
        dtype: DTypeLike = np.float64,
    ) -> T:
        """Add up the results of `visit(scores, rows)`."""
        design = self.design
        lifted = design.lift(theta, dtype)
        return design.source.reduce(
            lambda rows: visit(design.scores(lifted, design.read(rows.X, dtype)), rows),
            self.block_rows(dtype),
        )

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
        per_row = self.source.n_stored // self.source.n_rows + 8 * self.loss.n_scores
        entries = storage.BLOCK_ENTRIES * 8 // np.dtype(dtype).itemsize
        return max(entries, min(32 * self.size, 2**23)) // per_row + 1

    def penalised(
        self, theta: Array, value: float, gradient: Array, curvature: Any = None
    ) -> Point:
        """Add the penalty to the summed loss and its gradient."""
        shrinkage = self.shrinkage(theta)
        value = float(value) + 0.5 * float(np.vdot(theta, shrinkage))
        return Point(theta, value, gradient + shrinkage, curvature)


def gram_rows(side: int) -> int:
    """Rows that fit the cache, yet are worth a square matrix of their own."""
    return max(storage.BLOCK_ENTRIES // (side + 8), min(2 * side, 2048))


def _weighted_loss(loss: Loss, scores: Array, rows: Rows) -> tuple[float, Array]:
    return weigh(*loss.evaluate(rows.with_offset(scores), rows.y), rows.weights)


def weigh(losses: Array, slopes: Array, weights: Array | None) -> tuple[float, Array]:
    """Return a block's summed loss, and its slopes times the weights."""
    if weights is not None:
        losses, slopes = losses * weights, slopes * weights
    return np.add.reduce(losses, None, np.float64), slopes
