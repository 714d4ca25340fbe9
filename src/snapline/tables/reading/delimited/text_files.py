"""Read a text file whole, or a stretch at a time."""

import io
import os
import re
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from snapline import progress
from snapline.files import making_room, write_all
from snapline.tables.reading.delimited.decoding import (
    BLOCK,
    as_utf8,
    blocks,
    guess_note,
    is_packed,
    not_text,
    wide_encoding,
)
from snapline.tables.reading.formats.cells import Stamp


def read_text(path: Path, encoding: str | None = None) -> tuple[str, list[str]]:
    """Return a file's text, with plain line ends, and a note on a guessed encoding."""
    file = TextFile.open(path, encoding)
    text, used = as_utf8(file.read(0, file.size), path.name)
    return text.decode(), [guess_note(path.name)] * (used == "cp1252")


class TextFile:
    """Text that can be read from any offset, in UTF-8 or Windows-1252.

    A plain file is read in place. Anything else is unpacked to a temporary file.
    """

    def __init__(self, path: Path, size: int) -> None:
        self.path, self.size = path, size
        self.stamp: Stamp | None = None
        self._packed: tuple[Path, str | None] | None = None
        self._lines = [0]  # above each block

    @classmethod
    def open(cls, path: Path, encoding: str | None) -> Self:
        stamp = Stamp.of(path) if path.is_file() else None  # a pipe has none
        if stamp and not encoding and _is_plain(path):
            text = cls(stamp.path, stamp.size)
        else:
            text = cls.of(blocks(path, encoding))
            text._packed = (stamp.path, encoding) if stamp else None
        if re.search(b"[\x01-\x08]", text.read(0, 1000)):
            raise not_text(path.name, encoding)
        text.stamp = stamp
        return text

    @classmethod
    def of(cls, content: Iterable[bytes]) -> Self:
        """Hold text in a file that vanishes with the last piece that uses it."""
        handle, name = tempfile.mkstemp(prefix="snapline-")
        text = cls(Path(name), 0)
        remove = weakref.finalize(text, text.path.unlink, missing_ok=True)
        try:
            for block in content:
                text.size += len(block)
                progress.report(f"unpacked {text.size // 10**6:,} MB")
                with making_room():
                    write_all(handle, block)
        except BaseException:
            remove()  # a traceback, which a notebook keeps, would hold it
            raise
        finally:
            os.close(handle)
        return text

    def read(self, begin: int, end: int) -> bytes:
        if self._packed and not self.path.exists():  # on another machine
            return _stretch(blocks(*self._packed), begin, end)
        with self.path.open("rb") as file:
            file.seek(begin)
            return file.read(max(0, min(end, self.size) - begin))

    def lines_before(self, end: int) -> int:
        """Count the lines above a row. Whole blocks are counted only once."""
        lines, (whole, rest) = list(self._lines), divmod(end, BLOCK)
        for block in range(len(lines) - 1, whole):
            lines.append(lines[-1] + self._count(block * BLOCK, BLOCK))
        self._lines = lines  # at once, since threads share it
        return lines[whole] + self._count(end - rest, rest)

    def _count(self, begin: int, size: int) -> int:
        block = self.read(begin, begin + size + 1)  # a line end may be two bytes
        ends = block.count(b"\n", 0, size) + block.count(b"\r", 0, size)
        return ends - block.count(b"\r\n")


def _is_plain(path: Path) -> bool:
    with path.open("rb") as file:
        return not (is_packed(path) or wide_encoding(file))


def _stretch(content: Iterable[bytes], begin: int, end: int) -> bytes:
    found, offset = io.BytesIO(), 0
    for block in content:
        found.write(block[max(begin - offset, 0) : end - offset])
        if (offset := offset + len(block)) >= end:
            break
    return found.getvalue()
