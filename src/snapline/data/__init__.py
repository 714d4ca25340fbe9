"""Where rows come from: block storage, and sources that add up results over blocks."""

from typing import TYPE_CHECKING, Any

from snapline.data.source import Rows, Source

if TYPE_CHECKING:
    from snapline.data.memory import MemorySource

__all__ = ["MemorySource", "Rows", "Source"]


def __getattr__(name: str) -> Any:
    """Import `MemorySource` on first use: it needs SciPy, which reading does not."""
    if name != "MemorySource":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from snapline.data.memory import MemorySource

    return MemorySource
