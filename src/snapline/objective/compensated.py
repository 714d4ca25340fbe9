"""The least-squares gradient to about 28 digits, for ill-conditioned problems.

Numbers are cut into slices so short that BLAS multiplies and adds them with no
rounding at all (Ozaki, Ogita, Oishi and Rump, 2012).
"""

from dataclasses import dataclass

import numpy as np

from snapline.arrays import Array
from snapline.data import Rows, storage
from snapline.objective.coordinates import Parameters
from snapline.objective.objective import Objective

# Two slices of 19 bits leave 15 bits of a float64 for adding up their products.
_BITS = 19
_MAX_ROWS = 2**13


@dataclass
class Compensated:
    """Numbers held as `high + low`, where `low` keeps what rounding would lose."""

    high: Array
    low: Array | float = 0.0

    def __add__(self, other: "Compensated") -> "Compensated":
        high = self.high + other.high
        part = high - self.high
        lost = (self.high - (high - part)) + (other.high - part)  # Knuth's two-sum
        return Compensated(high, lost + (self.low + other.low))

    def normalised(self) -> "Compensated":
        """Return the same numbers, with `high` as near to them as it can be."""
        return Compensated(self.high) + Compensated(np.asarray(self.low))


def precise_gradient(
    objective: Objective, parameters: Parameters, remainder: Array | float = 0.0
) -> Array:
    """Return the gradient in theta of a squared loss, at the user's parameters.

    `remainder` holds digits of the coefficients and intercept that float64 cannot.
    """
    stacked = np.column_stack(parameters)
    remainder = np.zeros_like(stacked) + remainder

    def of_block(X: Array, y: Array, weights: Array | float) -> Compensated:
        A = np.ones((len(y), stacked.shape[1]))
        A[:, :-1] = X
        scale = power_above(A, axis=0)
        slices = cut_into_slices(np.divide(A, scale, out=A))
        errors = sliced_product(stacked * scale, [part.T for part in slices])
        errors = (errors + Compensated(-y.T, remainder * scale @ A.T)).normalised()
        sums = sliced_product(errors.high * weights, slices)
        return Compensated(
            sums.high * scale, (sums.low + errors.low * weights @ A) * scale
        )

    block_rows = min(_MAX_ROWS, storage.BLOCK_ENTRIES // (4 * stacked.shape[1]) + 1)

    def visit(rows: Rows) -> Compensated:
        # A source may hand over longer blocks than were asked for, or ones on a device.
        X, y, total = storage.to_dense(rows.X), np.asarray(rows.y), None
        for start in range(0, len(y), block_rows):
            part = slice(start, start + block_rows)
            weights = 1.0 if rows.weights is None else np.asarray(rows.weights[part])
            sums = of_block(X[part], y[part], weights)
            total = sums if total is None else total + sums
        assert total is not None
        return total

    total = objective.source.reduce(visit, block_rows)
    sums = total.high + total.low
    ridge = objective.penalty.l2 * objective.penalty.weights(objective.n_columns)
    gradient = objective.coordinates.pull_back(
        sums[:, :-1] + ridge * stacked[:, :-1], sums[:, -1]
    )
    return gradient if objective.basis is None else gradient @ objective.basis


def power_above(values: Array, axis: int) -> Array:
    """Return the first power of two above the values, along an axis."""
    return np.ldexp(1.0, np.frexp(np.abs(values).max(axis, keepdims=True))[1])


def cut_into_slices(values: Array) -> list[Array]:
    """Cut values in [-1, 1] into two short slices and a remainder."""
    slices = []
    for bits in (_BITS, 2 * _BITS):
        rounder = 1.5 * 2.0 ** (52 - bits)
        slices.append(values + rounder)
        slices[-1] -= rounder
        values = values - slices[-1]
    return [*slices, values]


def sliced_product(vectors: Array, matrix: list[Array]) -> Compensated:
    """Return vectors @ sum(matrix), given the matrix's slices."""
    scale = power_above(vectors, axis=1)
    vectors = vectors / scale
    first, second, rest = cut_into_slices(vectors)
    leading = first @ matrix[0]
    middle = first @ matrix[1] + second @ matrix[0]
    small = vectors @ matrix[2] + (second + rest) @ matrix[1] + rest @ matrix[0]
    return Compensated(leading * scale) + Compensated(middle * scale, small * scale)
