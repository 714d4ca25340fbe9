"""Read a large memory-mapped array without letting its pages pile up in memory."""

import mmap
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from snapline.arrays import Array, Matrix
from snapline.data import budget, storage
from snapline.data.source import by_value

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
        self.by_columns = abs(array.strides[-1]) > abs(array.strides[0])

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: slice | Array) -> Array:
        if isinstance(rows, slice):
            # Rows that are lent take no more memory than a copy of them would.
            is_whole = self.columns is ... and self.array.flags.c_contiguous
            if is_whole or len(self.array[rows]) <= self.piece_rows:
                return self._read(self.array[rows], slice(None))
            rows = np.arange(*rows.indices(len(self)))
        taken = np.empty((len(rows), *self.shape[1:]), self.dtype)
        size = self.piece_rows
        for piece, group in by_value(rows // size):
            stretch = self.array[piece * size : (piece + 1) * size]
            taken[group] = self._read(stretch, rows[group] - piece * size)
        return taken

    def select(self, columns: slice | Array) -> Matrix:
        kept = np.arange(self.array.shape[1])[self.columns][columns]
        return Mapped(self.array, self.file, kept)

    def piece(self, start: int, stop: int) -> "Mapped":
        """Return some rows, as yet unread."""
        return Mapped(self.array[start:stop], self.file, self.columns)

    def _read(self, stretch: Array, rows: slice | Array) -> Array:
        if not self.by_columns:
            block = np.asarray(_Loan(stretch, self.file))[rows][:, self.columns]
            return block.astype(self.dtype, copy=False)
        # Each column brings its own margins, so only a few may be open together.
        columns = np.arange(stretch.shape[1])[self.columns]
        step = 2 * budget.piece_bytes() // min(abs(stretch.strides[1]), _MARGIN) + 1
        block = np.empty((len(stretch[rows, :0]), len(columns)), self.dtype, "F")
        for band, group in by_value(columns // step):
            opened = _Loan(stretch[:, band * step : (band + 1) * step], self.file)
            block[:, group] = np.asarray(opened)[rows][:, columns[group] % step]
        return block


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
