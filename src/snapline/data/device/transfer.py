"""Move arrays to and from a device. All that depends on the library is here."""

from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np

from snapline.arrays import Array

_DTYPES = "float64", "float32", "bool", "int64", "int32", "int16", "int8", "uint8"
_DLPACK_CPU = 1


def is_device_array(values: Any) -> bool:
    """Whether this is a torch tensor, a CuPy array or another array API array."""
    if isinstance(values, np.ndarray) or not hasattr(type(values), "__dlpack__"):
        return False
    from array_api_compat import is_array_api_obj

    return is_array_api_obj(values)


def to_host(values: Any) -> Any:
    """Return a device's array as a NumPy array, and anything else as it is."""
    if not is_device_array(values):
        return values
    values, device = plain(values), Device(values)
    if device.is_narrow_float(values):  # NumPy has no bfloat16
        with device.current():
            values = device.xp.astype(values, device.xp.float32, copy=False)
    return device.download(values)


def in_kind(result: Any, given: Any) -> Any:
    """Return numbers that NumPy worked out from a tensor as a tensor."""
    if not (is_device_array(given) and type(result) is np.ndarray):
        return result
    device = Device(given)
    if result.dtype.kind not in "biuf" or not device.shares_memory(given):
        return result
    return device.xp.asarray(device.holdable(result), device=device.place)


def plain(values: Any) -> Any:
    """Return an array that records no gradients, or say why it has no plain values."""
    from array_api_compat import is_torch_array

    if not is_torch_array(values):
        return values
    if str(values.layout) != "torch.strided":
        raise TypeError(
            "Sparse tensors are not supported. Use to_dense(), or a SciPy sparse array."
        )
    if values.is_meta:
        raise ValueError("A tensor on the device 'meta' holds no values.")
    return values.detach()


class Device:
    """Where an array lies, and `xp`, its library under the standard's names."""

    def __init__(self, values: Any) -> None:
        import array_api_compat as compat

        self.xp: Any = compat.array_namespace(values)
        self.place = compat.device(values)
        self.is_cpu = values.__dlpack_device__()[0] == _DLPACK_CPU
        self.is_mutable = compat.is_writeable_array(values)
        self._is_torch = compat.is_torch_array(values)
        self._is_cupy = compat.is_cupy_array(values)
        self.dtypes = {np.dtype(name): getattr(self.xp, name) for name in _DTYPES}
        # CuPy names a type by its class, but its arrays hold NumPy's dtype objects.
        self.numpy_dtypes = {
            ours if isinstance(theirs, type) else theirs: ours
            for ours, theirs in self.dtypes.items()
        }

    def current(self) -> AbstractContextManager[Any]:
        """CuPy computes on the thread's current GPU, whichever holds the arrays."""
        # A new context each time, since threads may enter at once.
        return type(self.place)(self.place.id) if self._is_cupy else nullcontext()

    def holdable(self, numbers: Array) -> Array:
        """Return the numbers in a type that every library has."""
        if numbers.dtype in self.dtypes:
            return numbers
        return numbers.astype(float if numbers.dtype.kind == "f" else np.int64)

    def upload(self, values: Array) -> Any:
        # A copy, since torch takes neither read-only arrays nor negative strides.
        return self.xp.asarray(np.array(values, order="C"), device=self.place)

    def download(self, values: Any) -> Array:
        if self._is_torch:
            return values.numpy(force=True)
        if self._is_cupy:
            return values.get()
        return np.array(np.from_dlpack(values, device="cpu"))

    def shares_memory(self, values: Any) -> bool:
        """Whether this is a tensor that NumPy, which is faster, can read in place."""
        is_known = self._is_torch and values.dtype in (*self.numpy_dtypes, self.xp.half)
        return is_known and self.is_cpu

    def is_narrow_float(self, values: Any) -> bool:
        is_float = self.xp.isdtype(values.dtype, "real floating")
        return is_float and values.dtype != self.xp.float64

    @property
    def has_float64(self) -> bool:
        return "float64" in self.xp.__array_namespace_info__().dtypes(device=self.place)

    @cached_property
    def rounds_products(self) -> bool:
        """Whether float32 products lose digits, as under TF32 or autocast.

        Trying one covers every library's settings, and changes none of them.
        """
        xp, side, entry = self.xp, 256, 1 + 2.0**-14
        left = xp.full((side, side), entry, dtype=xp.float32, device=self.place)
        product = xp.astype(left @ xp.ones_like(left), xp.float64)
        return float(product[0, 0]) != side * entry
