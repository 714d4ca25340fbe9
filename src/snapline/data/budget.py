"""How much memory a fit may spend on data that it reads piece by piece."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Self

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])i?)?b?\s*", re.IGNORECASE)
_LEAST, _DEFAULT = 10**6, 500 * 10**6
_LARGEST_PIECE = 16 * 10**6

_limit: int | None = None
_swelling = ContextVar("swelling", default=1.0)


class memory_budget:
    """Set the memory for data that is streamed: for good, or in a `with` block.

    `size` is text such as "2GB", or a number of bytes. The default is 500 MB.
    Python and its libraries come on top.

    >>> with memory_budget("2GB"):
    ...     limit()
    2000000000
    """

    def __init__(self, size: str | float) -> None:
        global _limit
        self._before, _limit = _limit, to_bytes(size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        global _limit
        _limit = self._before


def to_bytes(size: str | float) -> int:
    """Read a size such as `500MB`, `1.5 GB` or a number of bytes."""
    text = size if isinstance(size, str) else f"{size:.0f}"
    if not (match := _SIZE.fullmatch(text)):
        raise ValueError(f"`{size}` is not an amount of memory such as 500MB or 2GB.")
    count = int(float(match[1]) * _UNITS[(match[2] or "").lower()])
    if count < _LEAST:
        raise ValueError(
            f"A memory budget of `{size}` is below the least, 1MB. "
            "Give it with a unit, as in 500MB or 2GB."
        )
    return count


def limit() -> int:
    """Return the budget, in bytes."""
    return _limit or _DEFAULT


def is_set() -> bool:
    """Whether the user has chosen the budget."""
    return _limit is not None


@contextmanager
def swelling(factor: float) -> Iterator[None]:
    """Cut smaller pieces, for work that will make each so many times as large."""
    token = _swelling.set(factor)
    try:
        yield
    finally:
        _swelling.reset(token)


def piece_bytes() -> int:
    """Return a good size for one piece of the data."""
    return int(min(limit() // 32, _LARGEST_PIECE) / _swelling.get())


def pieces_at_once() -> int:
    """Return how many pieces may be worked on together, each with a few copies."""
    return limit() // 2 // int(3 * piece_bytes() * _swelling.get())


def held_bytes() -> int:
    """Return how much may stay in memory between passes."""
    return limit() // 4
