"""The working coordinates, and the way between them and the user's units.

Solvers work on `theta`, the weights of Z = [(X - centre) * factor, 1]. The centre
need only be near the mean, since the column of ones makes up the difference.
"""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from snapline.arrays import Array, Matrix
from snapline.data import storage
from snapline.data.device import DeviceArray
from snapline.data.level_codes import LevelCodes

# A coefficient whose effect is below this share of the largest is held to the same
# absolute error as one of that size, since a true zero has no digits to get right.
NEGLIGIBLE = 1e-4
# Subtracting the centre after a product, not before, loses a factor of the column's
# distance from zero in accuracy. Up to this many spreads, that is harmless.
NEAR = 30
# With fewer columns than this, NumPy's loops are faster down the columns.
_NARROW = 16


class Parameters(NamedTuple):
    """A model in the user's units, with one row of `coef` for each score."""

    coef: Array
    intercept: Array


class Coordinates:
    """Each column's centre, typical `spread` about it, and scale `factor`.

    The solvers do not depend on units, so `factor` is 1 except where squares would
    leave the range of float32, and 0 for a constant column. None stands for all 1.
    A change in the scores below `least_effect` counts as none.
    """

    def __init__(
        self,
        centre: Array,
        spread: Array,
        factor: Array | None,
        has_intercept: bool,
        least_effect: float,
    ) -> None:
        self.centre, self.spread, self.factor = centre, spread, factor
        self.has_intercept, self.least_effect = has_intercept, least_effect
        self.is_centred = not np.count_nonzero(centre)
        self.n_columns = len(centre)
        self.width = self.n_columns + has_intercept
        self.varying = True if factor is None else factor != 0

    @cached_property
    def offset(self) -> float:
        """The largest distance of a varying column from zero, in spreads."""
        return float((np.abs(self.centre) * self.varying / self.spread).max())

    @cached_property
    def units(self) -> Array:
        """The typical size of each column of Z."""
        return self.padded(self.scaled(self.spread), 1.0)

    def scaled(self, values: Array) -> Array:
        return values if self.factor is None else values * self.factor

    def padded(self, values: Array, last: float | Array) -> Array:
        """Append an entry for the intercept, if there is one, to the last axis."""
        result = np.empty((*values.shape[:-1], self.width))
        result[..., : self.n_columns] = values
        if self.has_intercept:
            result[..., -1] = last
        return result

    def select(self, columns: Array) -> "Coordinates":
        factor = None if self.factor is None else self.factor[columns]
        centre, spread = self.centre[columns], self.spread[columns]
        return Coordinates(
            centre, spread, factor, self.has_intercept, self.least_effect
        )

    def standardise(
        self, X: Matrix, dtype: DTypeLike = np.float64, out: Array | None = None
    ) -> Matrix:
        """Return the rows of Z for a block of X. Dense ones may be put in `out`."""
        if type(X) is LevelCodes and not self.centre[X.is_level].any():
            return X.standardised(self.centre, self.factor, self.has_intercept)
        if storage.is_sparse(X):
            return self._standardise_sparse(X.tocsr()).astype(dtype, copy=False)
        if type(X) is DeviceArray:
            return self._standardise_on_device(X, dtype)
        by_rows = X.shape[1] >= _NARROW and X.strides[0] > X.strides[1]
        order: Literal["C", "F"] = "C" if by_rows else "F"
        Z = np.empty((len(X), self.width), dtype, order) if out is None else out
        columns = Z[:, : self.n_columns]
        if self.factor is None and self.is_centred:
            columns[...] = X
        elif self.factor is None and Z.itemsize == 4 and self.offset <= NEAR:
            columns[...] = X  # casting apart from subtracting is faster
            columns -= self.centre.astype(np.float32)
        elif self.factor is None:
            np.subtract(X, self.centre, out=columns, order=order)
        else:
            np.multiply(X - self.centre, self.factor, out=columns, order=order)
        Z[:, self.n_columns :] = 1
        return Z

    def _standardise_on_device(self, X: Matrix, dtype: DTypeLike) -> Matrix:
        """Build new arrays, since some libraries cannot write into a slice."""
        if not self.is_centred:
            is_rough = self.factor is None and self.offset <= NEAR
            X = X - self.centre.astype(dtype if is_rough else np.float64)
        X = self.scaled(X).astype(dtype, copy=False)
        if not self.has_intercept:
            return X
        return np.concatenate([X, np.ones_like(X[:, :1])], axis=1)

    def _standardise_sparse(self, X: Matrix) -> Matrix:
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        if not self.is_centred:  # only nearly full columns have a centre
            X = X - ones @ sparse.csr_array(self.centre[None])
        if self.factor is not None:
            X = X @ sparse.diags_array(self.factor)
        return sparse.hstack([X, ones], "csr") if self.has_intercept else X

    def to_user(self, theta: Array) -> Parameters:
        coef = self.scaled(theta[:, : self.n_columns])
        if not self.has_intercept:
            return Parameters(coef, np.zeros(len(theta)))
        return Parameters(coef, theta[:, -1] - coef @ self.centre)

    def from_user(self, parameters: Parameters) -> Array:
        coef, intercept = parameters
        weights = coef
        if self.factor is not None:
            weights = coef / np.where(self.factor, self.factor, np.inf)
        return self.padded(weights, intercept + coef @ self.centre)

    def pull_back(self, sums: Array, totals: Array) -> Array:
        """Return slopes @ Z, given slopes @ X and the slopes' totals."""
        return self.padded(self.scaled(sums - totals[:, None] * self.centre), totals)

    def relative_size(
        self, change: Parameters, parameters: Parameters, ridge: float = 0.0
    ) -> float:
        """Return the largest ratio of a change to the parameter that it changes.

        A `ridge`, for each unit of weight, shrinks a coefficient's rounding with it.
        """
        ratios, of_intercept = self.relative_sizes(change, parameters, ridge)
        return float(max(ratios.max(), of_intercept))

    def relative_sizes(
        self, change: Parameters, parameters: Parameters, ridge: float = 0.0
    ) -> tuple[Array, float]:
        """Return that ratio for each coefficient, and the largest of an intercept."""
        effects, intercept, floor = self._sizes(parameters)
        least: Array | float = self.least_effect
        if ridge and min(floor.tolist()) < least:
            least *= (self.spread / np.hypot(self.spread, ridge**0.5)) ** 2
        effects += floor[:, None] + (least + 1e-300)
        ratios = np.abs(change.coef) * self.spread / effects
        return ratios, (np.abs(change.intercept) / intercept).max()

    def relative_bound(self, norms: Array, parameters: Parameters) -> float:
        """Bound `relative_size` for any change of `coef` within these norms."""
        effects, intercept, floor = self._sizes(parameters)
        effects += floor[:, None] + self.least_effect
        means = np.linalg.norm(np.abs(self.centre) + self.spread) * self.has_intercept
        worst = np.maximum((self.spread / effects).max(1), means / intercept)
        return float((norms * worst).max())

    def _sizes(self, parameters: Parameters) -> tuple[Array, Array, Array]:
        """Return the effects, the intercepts' sizes with their floor, and the floor."""
        effects = np.abs(parameters.coef)
        effects *= self.spread
        intercept = np.abs(parameters.intercept)
        floor = NEGLIGIBLE * np.maximum(effects.max(1), 1e-10 * intercept)
        return effects, intercept + floor + self.least_effect, floor
