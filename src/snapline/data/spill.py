"""Hold pieces of data between passes: in memory while they fit, then on disk."""

import mmap
import pickle
import tempfile
import weakref
from collections.abc import Callable
from functools import partial
from typing import IO, Any, ClassVar

import numpy as np

from snapline import files
from snapline.data import budget

# Smaller arrays are copied out of the file, so that they hold no mapping open.
_WORTH_MAPPING = 2**13
_ALIGNMENT = 64


class Store:
    """Pieces that last for as long as a function that loads one does.

    The file has no name, so the system removes it however the process ends.
    """

    _open: ClassVar["weakref.WeakSet[Store]"] = weakref.WeakSet()

    def __init__(self) -> None:
        self.in_memory = 0
        self._file: IO[bytes] | None = None
        self._open.add(self)

    def put(self, piece: Any) -> Callable[[], Any]:
        """Store a piece, and return the function that loads it."""
        arrays: list[memoryview] = []

        def is_inline(buffer: pickle.PickleBuffer) -> bool:
            if is_large := buffer.raw().nbytes >= _WORTH_MAPPING:
                arrays.append(buffer.raw())
            return not is_large

        # Pickled, even a piece full of Python objects has a known size.
        outline = pickle.dumps(piece, 5, buffer_callback=is_inline)
        sections = [memoryview(outline), *arrays]
        size = sum(map(len, sections))
        if size + sum(store.in_memory for store in self._open) <= budget.held_bytes():
            self.in_memory += size
            # A copy lets go of any larger array that the piece is a view of.
            return partial(self._load, [np.array(section) for section in sections])
        with files.making_room():
            return partial(self._read, *self._write(sections))

    def close(self) -> None:
        """Give the disk space back now."""
        if self._file is not None:
            self._file.close()

    __del__ = close

    def _write(self, sections: list[Any]) -> tuple[int, list[slice]]:
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        file, spans = self._file, []
        start = file.seek(-file.tell() % mmap.ALLOCATIONGRANULARITY, 1)
        for section in sections:
            first = file.seek(-file.tell() % _ALIGNMENT, 1) - start
            spans.append(slice(first, first + len(section)))
            files.write_all(file.fileno(), section)
        return start, spans

    def _read(self, start: int, spans: list[slice]) -> Any:
        """Map a piece: only what is used is read, and it is let go with the piece."""
        assert self._file is not None
        mapped = mmap.mmap(
            self._file.fileno(), spans[-1].stop, access=mmap.ACCESS_COPY, offset=start
        )
        return self._load([memoryview(mapped)[span] for span in spans])

    def _load(self, sections: list[Any]) -> Any:
        return pickle.loads(sections[0], buffers=sections[1:])
