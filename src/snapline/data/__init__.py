"""Where rows come from: block storage, and sources that add up results over blocks."""

from snapline.data.memory import MemorySource
from snapline.data.source import Rows, Source

__all__ = ["MemorySource", "Rows", "Source"]
