"""Intervals around the predictions of a least-squares fit."""

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import storage
from snapline.data.threads import sum_over_ranges
from snapline.models.inference.columns import Geometry
from snapline.models.inference.likelihood import LeastSquaresFit, block_rows
from snapline.models.inference.uncertainty import quantile


class Intervals:
    """What intervals need from a settled fit. It keeps none of the fitted rows."""

    def __init__(self, fit: LeastSquaresFit, columns: Geometry) -> None:
        self.columns, self.theta, self.shift = columns, fit.theta, fit.shift
        self.deviation, self.freedom = fit.deviation, fit.freedom
        self.noise = 1 / fit.mean_weight  # a new row is taken to have the mean weight

    @np.errstate(all="ignore")
    def around(self, X: Matrix, level: float, mean: bool) -> tuple[Array, Array]:
        """Return the lower and upper ends, with a column for each target."""
        columns, n_rows = self.columns, X.shape[0]
        low, high = np.empty((2, n_rows, len(self.theta)))
        width = quantile(level, self.freedom) * self.deviation

        def fill(start: int, stop: int) -> int:
            block = storage.to_dense(storage.slice_rows(X, start, stop))
            Z = columns.coordinates.standardise(block)
            U = Z @ columns.basis
            spread = np.vecdot(U, U) + self.noise * (not mean)
            margin = np.sqrt(spread)[:, None] * width
            if columns.redundant:
                margin[~columns.is_determined(block)] = np.inf
            middle = Z @ self.theta.T + self.shift
            low[start:stop], high[start:stop] = middle - margin, middle + margin
            return 0

        sum_over_ranges(fill, n_rows, block_rows(2 * len(columns.basis)))
        return low, high
