"""An array on a device that NumPy code can work on (NEP 13 and NEP 18).

So each loss and each pass is written once, in NumPy, and costs NumPy arrays nothing.
Types are promoted by NumPy's rules, and operands on the host are sent over. What is
not translated here runs on a host copy: slower, but with the same result.
"""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partialmethod
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from snapline.arrays import Array
from snapline.data.device.transfer import Device

# NumPy's ufuncs, by their names in the standard, which lacks only `fmax`.
_NAMES = (
    "abs add subtract multiply divide negative pow square sqrt exp expm1 log log1p "
    "tanh fmax maximum minimum isfinite isinf isnan equal not_equal less less_equal "
    "greater greater_equal bitwise_and bitwise_or bitwise_invert matmul"
)
_UFUNCS = {getattr(np, name): name for name in _NAMES.split()}
_REDUCTIONS = {np.add: "sum", np.maximum: "max", np.minimum: "min"}
_PYTHON_NUMBERS = int, float
_ALL = slice(None)


class _Untranslated(Exception):
    """The standard has no counterpart, so NumPy must do it on the host."""


class DeviceArray(NDArrayOperatorsMixin):
    """A library's array, `value`, with the interface of a NumPy array."""

    is_on_device = True

    def __init__(self, value: Any, device: Device, is_shared: bool = False) -> None:
        self.value, self.device, self.xp = value, device, device.xp
        self.is_shared = is_shared
        self.shape, self.ndim = tuple(value.shape), value.ndim
        self.dtype = device.numpy_dtypes[value.dtype]

    def pick(self, rows: Any) -> Any:
        """Return the entry in row `rows[i]` of each column i."""
        rows = self._operand(rows, np.int64)[None, :]
        chosen = self.xp.take_along_axis(self.value, rows, axis=0)
        return self._new(chosen[0, :])

    def place(self, rows: Any, entries: Any) -> None:
        """Set the entries that `pick` returns."""
        numbers = self.xp.arange(len(self), device=self.device.place)
        self._assign(np.where(self._new(numbers)[:, None] == rows, entries, self))

    # What NumPy calls.

    def __array__(self, dtype: DTypeLike | None = None, copy: Any = None) -> Array:
        return np.array(self.device.download(self.value), dtype, copy=copy or None)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **how: Any) -> Any:
        [out] = how.pop("out", [None])
        try:
            result = self._apply(ufunc, method, inputs, how)
        except _Untranslated:
            if out is not None:
                how["out"] = np.array(out)
            result = _on_host(getattr(ufunc, method), inputs, how)
        if isinstance(out, DeviceArray):
            out._assign(result)
        elif out is not None:
            out[...] = result
        return result if out is None else out

    def __array_function__(self, function: Any, _: Any, inputs: Any, how: Any) -> Any:
        if translation := _FUNCTIONS.get(function):
            # A TypeError comes from an argument that the translation does not have.
            with suppress(_Untranslated, TypeError):
                return translation(self, *inputs, **how)
        return _on_host(function, inputs, how)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(_read_only(self), name)

    # Shapes and entries.

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __float__(self) -> float:
        return float(np.asarray(self))

    def __int__(self) -> int:
        return int(np.asarray(self))

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def T(self) -> "DeviceArray":
        axes = tuple(reversed(range(self.ndim)))
        return self._view(self.xp.permute_dims(self.value, axes))

    def reshape(self, *shape: Any) -> "DeviceArray":
        return self._view(self.xp.reshape(self.value, tuple(np.ravel(shape).tolist())))

    def astype(self, dtype: DTypeLike, order: str = "K", copy: bool = True) -> Any:
        if self.dtype == dtype and not copy:
            return self
        if (theirs := self.device.dtypes.get(np.dtype(dtype))) is None:
            return np.asarray(self, dtype)
        return self._new(self.xp.astype(self.value, theirs))

    def __getitem__(self, key: Any) -> Any:
        with suppress(_Untranslated):
            return self._view(self.value[self._basic(key)])
        *before, last = key if type(key) is tuple else (key,)
        is_list = getattr(last, "ndim", 0) == 1 and last.dtype.kind == "i"
        if is_list and all(type(part) is slice and part == _ALL for part in before):
            positions = self._operand(last, np.int64)
            return self._new(self.xp.take(self.value, positions, axis=len(before)))
        if is_list and len(before) == 1 and type(before[0]) is int:
            return self[before[0]][last]
        return _read_only(self)[on_host(key)]

    def __setitem__(self, key: Any, entries: Any) -> None:
        if any(getattr(part, "size", 1) == 0 for part in _parts(key)):
            return
        if self.device.is_mutable:
            with suppress(_Untranslated):
                self.value[self._basic(key)] = self._operand(entries, self.dtype)
                return
        changed = np.array(self)
        changed[on_host(key)] = entries
        self._assign(changed)

    def _basic(self, key: Any) -> tuple[Any, ...]:
        """Spell out an index of numbers and slices, as the standard demands."""
        parts: list[Any] = []
        given, lengths = _parts(key), iter(self.shape)
        if given and given[0] is ...:
            used = sum(part is not None for part in given[1:])
            given = (_ALL,) * (self.ndim - used) + given[1:]
        for part in given:
            if type(part) is slice and part.step is None:
                start, stop, _ = part.indices(next(lengths))
                parts.append(slice(start, stop) if start < stop else slice(0, 0))
            elif type(part) is int or isinstance(part, np.integer):
                parts.append(range(next(lengths))[part])
            elif part is None:
                parts.append(part)
            else:
                raise _Untranslated
        return (*parts, ...)

    # Reductions.

    def _reduce(
        self, name: str, axis: Any = None, keepdims: bool = False, **how: Any
    ) -> Any:
        if how:
            return _on_host(
                getattr(np, name), (self, axis), {"keepdims": keepdims, **how}
            )
        return self._new(
            getattr(self.xp, name)(self.value, axis=axis, keepdims=keepdims)
        )

    max = partialmethod(_reduce, "max")
    min = partialmethod(_reduce, "min")
    argmax = partialmethod(_reduce, "argmax")
    all = partialmethod(_reduce, "all")
    any = partialmethod(_reduce, "any")

    def sum(
        self, axis: Any = None, dtype: Any = None, *, where: Any = True, **how: Any
    ) -> Any:
        terms: Any = self if where is True else np.where(where, self, 0)
        dtype = dtype or (self.dtype if self.dtype.kind == "f" else np.int64)
        return terms.astype(dtype, copy=False)._reduce("sum", axis, **how)

    def mean(self, axis: Any = None, dtype: Any = None, **how: Any) -> Any:
        total = self.sum(axis, dtype, **how)
        return total / (self.size // total.size)

    # Translation.

    def _apply(self, ufunc: Any, method: str, inputs: Any, how: Any) -> Any:
        if method == "reduce" and ufunc in _REDUCTIONS and inputs[0] is self:
            return getattr(self, _REDUCTIONS[ufunc])(**{"axis": 0, **how})
        if method != "__call__" or how.keys() - {"dtype"}:
            raise _Untranslated
        if ufunc is np.fmax and not (how or hasattr(self.xp, "fmax")):
            return np.where((inputs[0] > inputs[1]) | np.isnan(inputs[1]), *inputs)
        if ufunc is np.vecdot and not how:
            return np.multiply(*inputs).sum(-1)
        if (name := _UFUNCS.get(ufunc)) is None:
            raise _Untranslated
        *dtypes, dtype = ufunc.resolve_dtypes((*map(_type_of, inputs), None))
        if how.get("dtype") is not None:
            dtypes = [np.dtype(dtype := how["dtype"])] * len(inputs)
        if dtypes[0].kind == "b" and not name.startswith("bitwise"):
            raise _Untranslated
        if name == "matmul" and dtypes[0].kind != "f":
            raise _Untranslated
        if name == "matmul" and dtype == np.float32 and self.device.rounds_products:
            dtypes = [np.float64] * 2
        result = getattr(self.xp, name)(*map(self._operand, inputs, dtypes))
        return self._new(result).astype(dtype, copy=False)

    def _operand(self, values: Any, dtype: DTypeLike) -> Any:
        """Return a number or an array from anywhere as the library's, in `dtype`."""
        if (theirs := self.device.dtypes.get(np.dtype(dtype))) is None:
            raise _Untranslated
        if isinstance(values, DeviceArray):
            return values.astype(dtype, copy=False).value
        values = np.asarray(values, dtype)
        if values.ndim:
            return self.device.upload(values)
        # Filling, unlike copying from the host, does not wait for the device.
        return self.xp.full((), values.item(), dtype=theirs, device=self.device.place)

    def _alike(self, arrays: Any) -> list[Any]:
        dtype = np.result_type(*(getattr(each, "dtype", each) for each in arrays))
        return [self._operand(each, dtype) for each in arrays]

    def _new(self, value: Any) -> "DeviceArray":
        return DeviceArray(value, self.device)

    def _view(self, value: Any) -> "DeviceArray":
        self.is_shared = True
        return DeviceArray(value, self.device, is_shared=True)

    def _assign(self, values: Any) -> None:
        """Work in place. Where no view could tell, that needs no copy."""
        value = self._operand(values, self.dtype)
        if self.is_shared and self.device.is_mutable:
            self.value[...] = value
        else:
            self.value = value


def look_up(table: Array, positions: Any) -> Any:
    """Return `table.take(positions)`, on the positions' device if it can hold them."""
    if not (isinstance(positions, DeviceArray) and table.dtype.kind in "biuf"):
        return table.take(np.asarray(positions))
    there = positions._new(positions.device.upload(positions.device.holdable(table)))
    return there[positions.astype(np.int64).reshape(-1)].reshape(positions.shape)


def map_arrays(change: Callable[[DeviceArray], Any], held: Any) -> Any:
    """Change each device array in nested tuples, lists, dicts and dataclasses."""
    if isinstance(held, DeviceArray):
        return change(held)
    if isinstance(held, tuple | list):
        make = getattr(held, "_make", type(held))
        return make([map_arrays(change, each) for each in held])
    if type(held) is dict:
        return {name: map_arrays(change, each) for name, each in held.items()}
    if dataclasses.is_dataclass(held) and not isinstance(held, type):
        return dataclasses.replace(held, **map_arrays(change, vars(held)))
    return held


def on_host(held: Any) -> Any:
    return map_arrays(lambda array: np.asarray(array)[()], held)


def _read_only(array: DeviceArray) -> Array:
    """Return a host copy that refuses changes, which the device would not see."""
    copy = np.asarray(array).view()
    copy.flags.writeable = False
    return copy


def _on_host(function: Any, inputs: Any, how: Any) -> Any:
    return function(*map_arrays(_read_only, inputs), **map_arrays(_read_only, how))


def _parts(key: Any) -> tuple[Any, ...]:
    return key if type(key) is tuple else (key,)


def _type_of(values: Any) -> Any:
    if type(values) in _PYTHON_NUMBERS:
        return type(values)
    return (values if hasattr(values, "dtype") else np.asarray(values)).dtype


# NumPy's functions. Each takes a device array among the arguments, then the arguments.


def _join(name: str) -> Callable[..., DeviceArray]:
    def join(on: DeviceArray, arrays: Any, axis: int = 0) -> DeviceArray:
        return on._new(getattr(on.xp, name)(on._alike(arrays), axis=axis))

    return join


def _where(on: DeviceArray, condition: Any, *choices: Any) -> DeviceArray:
    if not choices:
        raise _Untranslated
    return on._new(on.xp.where(on._operand(condition, bool), *on._alike(choices)))


def _ones_like(on: DeviceArray, _: Any, dtype: DTypeLike | None = None) -> DeviceArray:
    return on._new(on.xp.ones_like(on.value)).astype(dtype or on.dtype, copy=False)


def _argsort(on: DeviceArray, _: Any, axis: int = -1, kind: Any = None) -> DeviceArray:
    return on._new(on.xp.argsort(on.value, axis=axis, stable=True))


def _cumsum(on: DeviceArray, _: Any, axis: int = 0) -> DeviceArray:
    if on.dtype.kind != "f" or (on.ndim > 1 and not axis):
        raise _Untranslated
    return on._new(on.xp.cumulative_sum(on.value, axis=axis))


def _diff(on: DeviceArray, _: Any, *, axis: int = -1, prepend: Any = None) -> Any:
    if axis % on.ndim != on.ndim - 1 or type(prepend) is not int:
        raise _Untranslated
    edges = np.concatenate([np.int64(prepend) * np.ones_like(on[..., :1]), on], axis)
    return on - edges[..., :-1]


def _flatnonzero(on: DeviceArray, _: Any) -> DeviceArray:
    return on._new(on.xp.nonzero(on.reshape(-1).value)[0])


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.concatenate: _join("concat"),
    np.stack: _join("stack"),
    np.where: _where,
    np.ones_like: _ones_like,
    np.argsort: _argsort,
    np.cumsum: _cumsum,
    np.diff: _diff,
    np.flatnonzero: _flatnonzero,
}
