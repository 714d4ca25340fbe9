"""Three ways to multiply by Z, the standardised data, one block at a time.

A pass calls `lift` on theta, then `read`, `scores` and `sums` on each block, then
`lower` on the total. `matrix` gives the block of Z itself.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from snapline.arrays import Array, Matrix
from snapline.data import MemorySource, Source, storage
from snapline.data.device import DeviceSource
from snapline.objective.coordinates import NEAR, Coordinates

_STORED_ENTRIES = 2**20
# A GPU is left only for so few entries that starting its kernels is most of a pass.
_STORED_FROM_GPU = 2**16


class Design:
    """Z, formed afresh for each block. With a basis, Z @ basis."""

    def __init__(
        self, source: Source, coordinates: Coordinates, basis: Array | None
    ) -> None:
        self.source, self.coordinates, self.basis = source, coordinates, basis

    def __getstate__(self) -> dict[str, Any]:
        """Travel without the source: the work on one block does not need it."""
        return {**vars(self), "source": None}

    def matrix(self, X: Matrix, dtype: DTypeLike) -> Matrix:
        if self.basis is None:
            return self.coordinates.standardise(X, dtype)
        return (self.coordinates.standardise(X) @ self.basis).astype(dtype, copy=False)

    def lift(self, theta: Array, dtype: DTypeLike) -> Any:
        theta = theta if self.basis is None else theta @ self.basis.T
        return theta.astype(dtype, copy=False)

    def read(self, X: Matrix, dtype: DTypeLike) -> Matrix:
        return self.coordinates.standardise(X, dtype)

    def scores(self, lifted: Any, block: Matrix) -> Array:
        return storage.times(lifted, block)

    def sums(self, slopes: Array, block: Matrix) -> Any:
        return storage.weighted_sums(slopes, block)

    def lower(self, sums: Any) -> Array:
        return sums if self.basis is None else sums @ self.basis


class StoredDesign(Design):
    """Z, formed once: for small data."""

    def matrix(self, X: Matrix, dtype: DTypeLike) -> Matrix:
        return X.astype(dtype, copy=False)

    read = matrix


class ImplicitDesign(Design):
    """Z, never formed: products use X as it lies, and are centred afterwards."""

    def lift(self, theta: Array, dtype: DTypeLike) -> tuple[Array, Array]:
        coef, intercept = self.coordinates.to_user(super().lift(theta, np.float64))
        coef = coef.astype(dtype, "F" if self.source.is_sparse else "C")
        return coef, intercept.astype(dtype)[:, None]

    def read(self, X: Matrix, dtype: DTypeLike) -> Matrix:
        return X.astype(dtype, copy=False)

    def scores(self, lifted: tuple[Array, Array], block: Matrix) -> Array:
        scores = storage.times(lifted[0], block)
        scores += lifted[1]
        return scores

    def sums(self, slopes: Array, block: Matrix) -> tuple[Array, Array]:
        return storage.weighted_sums(slopes, block), slopes.sum(1)

    def lower(self, sums: tuple[Array, Array]) -> Array:
        return super().lower(self.coordinates.pull_back(*sums))


def choose_design(
    source: Source, coordinates: Coordinates, basis: Array | None
) -> Design:
    """Return the fastest design that keeps the digits."""
    design = Design(source, coordinates, basis)
    on_gpu = type(source) is DeviceSource and not source.X.device.is_cpu
    most = _STORED_FROM_GPU if on_gpu else _STORED_ENTRIES
    if not source.is_sparse and source.n_stored <= most:
        rows = source.sample(source.n_rows)
        stored = MemorySource.of(rows._replace(X=design.matrix(rows.X, np.float64)))
        return StoredDesign(stored, coordinates, None)
    if coordinates.offset <= NEAR:
        return ImplicitDesign(source, coordinates, basis)
    return design
