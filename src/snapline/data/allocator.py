"""Let one block's temporary arrays reuse the memory of the last block's."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# From glibc's malloc.h, with its default for the size from which memory is mapped.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _USUAL_MMAP = -1, -3, 2**17
_ROOMY = 2**25


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Suspend the setting by which Dask's workers hand back memory at once.

    Under it, every temporary array is new pages, and a pass takes five times as long.
    """
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not (trim.isdigit() and platform.libc_ver()[0] == "glibc"):
        yield
        return
    set_option = ctypes.CDLL(None).mallopt
    set_option(_TRIM_THRESHOLD, 2 * _ROOMY)
    set_option(_MMAP_THRESHOLD, _ROOMY)
    try:
        yield
    finally:
        mapped = os.environ.get("MALLOC_MMAP_THRESHOLD_", _USUAL_MMAP)
        set_option(_TRIM_THRESHOLD, int(trim))
        set_option(_MMAP_THRESHOLD, int(mapped))
