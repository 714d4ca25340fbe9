"""The devices that tests run on: two on any machine, and each GPU library found."""

from dataclasses import dataclass
from importlib.util import find_spec

import array_api_strict as strict
import numpy as np
import pytest
import torch

from snapline.data.device.transfer import Device

# Arrays on this device refuse conversion to NumPy, so that no copy goes unnoticed.
PLACES = {
    "strict": lambda a: strict.asarray(np.array(a), device=strict.Device("device1")),
    "torch": lambda a: torch.tensor(np.array(a)),
}
if torch.cuda.is_available():
    PLACES["torch-cuda"] = lambda a: torch.tensor(np.array(a), device="cuda")
if find_spec("cupy"):
    import cupy

    if cupy.is_available():
        PLACES["cupy"] = cupy.array


@pytest.fixture(autouse=True)
def torch_as_a_device(monkeypatch):
    """NumPy would read tensors on the CPU, and leave the device's code untested."""
    monkeypatch.setattr(Device, "shares_memory", lambda self, values: False)


@dataclass
class Traffic:
    """Copies to the host, each of which waits for the device, and bytes each way."""

    waits: int = 0
    down: int = 0
    up: int = 0


def count_traffic(monkeypatch):
    traffic, download, upload = Traffic(), Device.download, Device.upload

    def counted_download(self, values):
        copy = download(self, values)
        traffic.waits += 1
        traffic.down += copy.nbytes
        return copy

    def counted_upload(self, values):
        traffic.up += values.nbytes
        return upload(self, values)

    monkeypatch.setattr(Device, "download", counted_download)
    monkeypatch.setattr(Device, "upload", counted_upload)
    return traffic
