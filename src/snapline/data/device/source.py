"""A matrix on a device, and a source that visits its rows there."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from snapline import progress
from snapline.arrays import Array, Matrix
from snapline.data import storage
from snapline.data.device.array import DeviceArray, on_host
from snapline.data.device.transfer import Device, plain, to_host
from snapline.data.memory import MemorySource
from snapline.data.source import Rows, T, add

# Blocks on the host fit a cache. A GPU needs larger ones, of about 128 MB, to be busy.
_GROWTH_ON_GPU, _GROWTH_ON_CPU = 32, 2
_MOST_ENTRIES = 2**25


def as_matrix(X: Any) -> Matrix:
    """Return the user's array as a matrix, without a copy."""
    X = plain(X)
    device, shape = Device(X), tuple(X.shape)
    if len(shape) != 2 or 0 in shape:
        raise ValueError(
            f"Expected a 2D array with rows and columns, but X has shape {shape}."
            + " Reshape it to (-1, 1) if it is one column." * (len(shape) == 1)
        )
    if device.xp.isdtype(X.dtype, "complex floating"):
        raise ValueError("Complex data not supported.")
    if device.shares_memory(X):
        return device.download(X)
    if device.has_float64:
        return DeviceMatrix(X, device)
    if device.is_cpu:  # such as JAX by default, whose memory NumPy can read
        return to_host(X)
    raise ValueError(
        f"X is on the device '{device.place}', which has no float64, and the exact "
        "answer needs it. Move X to the CPU, or to a device with float64."
    )


class DeviceMatrix(storage.View):
    """Some `rows` and `columns` of a library's array, or all where these are None.

    `block` gives rows on the device. Indexing, as for any view, gives a NumPy array.
    """

    def __init__(
        self,
        X: Any,
        device: Device,
        rows: Array | None = None,
        columns: Array | None = None,
    ) -> None:
        self.X, self.device, self.rows, self.columns = X, device, rows, columns
        self.shape = (
            X.shape[0] if rows is None else len(rows),
            X.shape[1] if columns is None else len(columns),
        )
        self.dtype = np.dtype(np.float32 if device.is_narrow_float(X) else np.float64)

    def __getitem__(self, rows: slice | Array) -> Array:
        with self.device.current():
            if isinstance(rows, slice) and rows.step is None:
                return np.asarray(self.block(*rows.indices(self.shape[0])[:2]))
            chosen = self.take(rows)
            return np.asarray(chosen.block(0, chosen.shape[0]))

    def take(self, rows: slice | Array) -> "DeviceMatrix":
        rows = _among(self.rows, rows, self.shape[0])
        return DeviceMatrix(self.X, self.device, rows, self.columns)

    def select(self, columns: slice | Array) -> "DeviceMatrix":
        columns = _among(self.columns, columns, self.shape[1])
        return DeviceMatrix(self.X, self.device, self.rows, columns)

    def ranges(self, block_rows: int) -> Iterator[tuple[int, int]]:
        """Yield the device's blocks, given the rows that would make one on the host."""
        size = block_rows * (_GROWTH_ON_CPU if self.device.is_cpu else _GROWTH_ON_GPU)
        size = max(min(size, _MOST_ENTRIES // self.shape[1]), block_rows)
        for start in range(0, self.shape[0], size):
            yield start, min(start + size, self.shape[0])

    def block(self, start: int, stop: int) -> DeviceArray:
        """Return the rows from `start` up to `stop`, as floating-point numbers."""
        xp, (rows, columns) = self.device.xp, self._positions
        if rows is None:
            block = self.X[start:stop, :]
            block = block if columns is None else xp.take(block, columns, axis=1)
        elif columns is None:
            block = xp.take(self.X, rows[start:stop], axis=0)
        else:
            block = self.X[rows[start:stop, None], columns[None, :]]
        block = xp.astype(block, self.device.dtypes[self.dtype], copy=False)
        return DeviceArray(block, self.device)

    @cached_property
    def _positions(self) -> list[Any]:
        return [
            None if chosen is None else self.device.upload(chosen)
            for chosen in (self.rows, self.columns)
        ]


class DeviceSource(MemorySource):
    """Rows of a `DeviceMatrix`, visited there. Samples are copied to the host."""

    X: DeviceMatrix

    def reduce(self, visit: Callable[[Rows], T], block_rows: int) -> T:
        total: Any = None
        with self.X.device.current():
            for start, stop in self.X.ranges(block_rows):
                X = self.X.block(start, stop)
                rows = self._on_device.pick(X, slice(start, stop), start)
                part = _for_adding(visit(rows))
                total = add(total, part) if start else part
                progress.advance(stop / self.n_rows)
            return on_host(total)

    def select(self, columns: slice | Array) -> Self:
        source = super().select(columns)
        source._on_device = self._on_device
        return source

    @cached_property
    def _on_device(self) -> Rows:
        """y, the weights and the offset, sent to the device once for all passes."""
        device = self.X.device
        sent: dict[str, Any] = {
            name: DeviceArray(device.upload(values), device)
            for name in ("y", "weights", "offset")
            if (values := getattr(self.held, name)) is not None
        }
        return self.held._replace(**sent)


def _among(chosen: Array | None, key: slice | Array, length: int) -> Array:
    """Return the positions in the whole array that `key` picks from those chosen."""
    if chosen is not None:
        return chosen[key]
    if isinstance(key, slice):
        return np.arange(*key.indices(length))
    key = np.asarray(key)
    return np.flatnonzero(key) if key.dtype == bool else key.astype(np.int64)


def _for_adding(part: Any) -> Any:
    """Keep sums on the device, in float64, so that a pass waits for it only once."""
    if type(part) is tuple:
        return tuple(map(_for_adding, part))
    if isinstance(part, DeviceArray) and part.dtype.kind == "f":
        return part.astype(np.float64, copy=False)
    return on_host(part)
