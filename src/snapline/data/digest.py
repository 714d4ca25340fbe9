"""A few rows that stand for any number of them in least squares."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from snapline.arrays import Array
from snapline.data import storage
from snapline.data.memory import MemorySource
from snapline.data.source import Rows, Source


@dataclass(frozen=True, eq=False)
class Digest:
    """R from the QR factorisation of sqrt(weights) * [1, X - origin, y - origin].

    The origin stays near the mean, so that large offsets cost no digits. Digests add.

    >>> X, y = np.array([[1.0], [2.0], [6.0]]), np.array([[1.0], [1.0], [4.0]])
    >>> first, rest = MemorySource(X[:1], y[:1]), MemorySource(X[1:], y[1:])
    >>> (Digest.of(first) + Digest.of(rest)).mean
    array([3., 2.])
    """

    R: Array
    origin: Array
    n_rows: int
    # The roughest type in which X came, which tells dependent columns from close ones.
    is_float32: bool
    n_merged: int = 1

    @classmethod
    def of(cls, source: Source) -> "Digest":
        width = source.n_columns + 2
        return source.reduce(
            cls._of_block, max(storage.BLOCK_ENTRIES // 4 // width, 4 * width)
        )

    @classmethod
    def _of_block(cls, rows: Rows) -> Self:
        X = np.asarray(storage.to_dense(rows.X))
        weights = np.ones(len(X)) if rows.weights is None else np.asarray(rows.weights)
        A = np.empty((len(X), 1 + X.shape[1] + rows.y.shape[1]), order="F")
        A[:, 0], A[:, 1 : 1 + X.shape[1]], A[:, 1 + X.shape[1] :] = 1, X, rows.y
        # Measuring from one of the rows gives a constant column its exact value.
        values, anchor = A[:, 1:], A[weights.argmax(), 1:]
        origin = anchor + weights / weights.sum() @ (values - anchor)
        values -= origin
        if rows.weights is not None:
            A *= np.sqrt(weights)[:, None]
        return cls(_triangle(A), origin, len(X), X.dtype == np.float32)

    def __add__(self, other: "Digest") -> "Digest":
        light, heavy = sorted([self, other], key=lambda digest: digest.weight)
        share = light.weight / (light.weight + heavy.weight)
        origin = heavy.origin + share * (light.origin - heavy.origin)
        return Digest(
            _triangle(np.vstack([heavy._about(origin), light._about(origin)])),
            origin,
            self.n_rows + other.n_rows,
            self.is_float32 or other.is_float32,
            self.n_merged + other.n_merged,
        )

    @property
    def weight(self) -> float:
        return float(self.R[0, 0] ** 2)

    @property
    def rounding(self) -> float:
        """The likely error in a column of R, as a share of its norm."""
        return 4e-16 * self.n_merged**0.5

    @property
    def mean(self) -> Array:
        """The weighted mean of each column of X, and then of y."""
        return self.origin + self.R[0, 1:] / self.R[0, 0]

    def source(self, n_columns: int, centred: bool) -> MemorySource:
        """Return rows whose squared errors, with no intercept, add up to the data's.

        If `centred`, they are those of the data less its mean.
        """
        rows = self.R[1:, 1:] if centred else self._about(0.0)[:, 1:]
        if not len(rows):
            rows = np.zeros((1, len(self.origin)))
        # With the data's total weight, the entries have the data's typical size.
        each = self.weight / len(rows)
        X, y = np.hsplit(rows / np.sqrt(each), [n_columns])
        source = MemorySource(X, y, np.full(len(rows), each))
        source.origin = self.origin[:n_columns] * centred
        source.dtype = np.dtype(np.float32 if self.is_float32 else float)
        return source

    def _about(self, origin: Array | float) -> Array:
        R = self.R.copy()
        R[0, 1:] += R[0, 0] * (self.origin - origin)
        return R


def _triangle(A: Array) -> Array:
    return linalg.qr(A, overwrite_a=True, mode="raw", check_finite=False)[1]
