"""Data on a GPU, or wherever else an array of the array API standard lies.

Parameters, factorisations and sums stay on the host. Only the work on blocks of rows
moves: it is written in NumPy, and `DeviceArray` carries it out on the device.
"""

from snapline.data.device.array import DeviceArray, look_up
from snapline.data.device.source import DeviceMatrix, DeviceSource, as_matrix
from snapline.data.device.transfer import in_kind, is_device_array, to_host

__all__ = [
    "DeviceArray",
    "DeviceMatrix",
    "DeviceSource",
    "as_matrix",
    "in_kind",
    "is_device_array",
    "look_up",
    "to_host",
]
