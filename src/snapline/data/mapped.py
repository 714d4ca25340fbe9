"""Read a large memory-mapped array without letting its pages pile up in memory."""

import mmap
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from snapline.arrays import Array, Matrix
from snapline.data import budget, storage

# Reading one page can map its neighbours too, up to this far away.
_MARGIN = 2**21


def streamed(X: Any) -> Any:
    """Return a `Mapped` view if X is too large a part of a file to hold, or else X."""
    if not isinstance(X, np.ndarray) or X.base is None or np.ma.isMaskedArray(X):
        return X
    file: Any = X
    while isinstance(file.base, np.ndarray):
        file = file.base
    # Letting go of a copy-on-write page would undo the caller's changes.
    if getattr(file, "mode", "c") == "c" or not hasattr(mmap, "MADV_DONTNEED"):
        return X
    low, high = byte_bounds(X)
    is_large = high - low > budget.held_bytes() and isinstance(file.base, mmap.mmap)
    return Mapped(np.asarray(X), file.base) if is_large else X


class Mapped(storage.View):
    """An array in a file. Rows are in memory for as long as they are in use."""

    def __init__(self, array: Array, file: mmap.mmap, columns: Any = ...) -> None:
        self.array, self.file, self.columns = array, file, columns
        self.shape: Any = (len(array), *array[:0, columns].shape[1:])
        self.dtype = array.dtype.newbyteorder("=")
        row_bytes = max(abs(array.strides[0]), array[:1].nbytes, 16)
        self.piece_rows = budget.piece_bytes() // row_bytes + 1

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: slice | Array) -> Array:
        if isinstance(rows, slice):
            return self._borrowed(rows)[:, self.columns].astype(self.dtype, copy=False)
        taken = np.empty((len(rows), *self.shape[1:]), self.dtype)
        pieces = rows // self.piece_rows
        order = np.argsort(pieces, kind="stable")
        used, firsts = np.unique(pieces[order], return_index=True)
        starts = used * self.piece_rows
        for start, group in zip(starts, np.split(order, firsts[1:]), strict=False):
            piece = self._borrowed(slice(start, start + self.piece_rows))
            taken[group] = piece[rows[group] - start][:, self.columns]
        return taken

    def select(self, columns: slice | Array) -> Matrix:
        kept = np.arange(self.array.shape[1])[self.columns][columns]
        return Mapped(self.array, self.file, kept)

    def _borrowed(self, rows: slice) -> Array:
        return np.asarray(_Loan(self.array[rows], self.file))


class _Loan:
    """The base of some rows' views. When the last one goes, so do the pages."""

    def __init__(self, rows: Array, file: mmap.mmap) -> None:
        self.rows, self.file = rows, file
        self.__array_interface__ = rows.__array_interface__

    def __del__(self) -> None:
        origin = byte_bounds(np.frombuffer(self.file, np.uint8))[0]
        low, high = (address - origin for address in byte_bounds(self.rows))
        start = max(low // _MARGIN - 1, 0) * _MARGIN
        if start < len(self.file):
            self.file.madvise(mmap.MADV_DONTNEED, start, high + _MARGIN - start)
