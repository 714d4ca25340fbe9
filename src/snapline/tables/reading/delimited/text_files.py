"""Turn a file's bytes into text, whole or a stretch at a time."""

import codecs
import gzip
import io
import os
import re
import tempfile
import weakref
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from snapline import progress
from snapline.files import making_room, write_all
from snapline.tables.reading.formats.cells import Stamp

# In order of trust. Valid UTF-8 is never an accident, and UTF-16 and -32 need a BOM.
ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
_BLOCK = 2**20


def read_text(path: Path, encoding: str | None = None) -> tuple[str, list[str]]:
    """Return a file's text, with plain line ends, and a note on a guessed encoding."""
    data = b"".join(_blocks(path, encoding))
    text, used = as_utf8(data, path.name, "utf_8" if encoding else None)
    return text.decode(), [guess_note(path.name)] * (used == "cp1252")


def as_utf8(data: bytes, name: str, encoding: str | None) -> tuple[bytes, str]:
    """Return whole lines as UTF-8 with plain line ends, and the encoding they had."""
    used = "ascii"
    if not data.isascii():
        text, used = _decoded(data, name, [encoding] if encoding else ENCODINGS)
        data = text.encode()
    data = data.replace(b"\0", b"").rstrip(b"\x1a")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data, used


def guess_note(name: str) -> str:
    return f"Read {name} as Windows-1252; if its text looks wrong, pass --encoding."


def _decoded(data: bytes, name: str, encodings: list[str]) -> tuple[str, str]:
    from charset_normalizer import from_bytes

    for encoding in encodings:
        for match in from_bytes(data, cp_isolation=[encoding], threshold=float("inf")):
            return str(match), encoding
    raise _not_text(name, None)


def _not_text(name: str, encoding: str | None) -> ValueError:
    return ValueError(
        f"{name} is not {encoding or 'UTF-8, UTF-16 or Windows-1252'} text. Name its "
        "encoding with --encoding, or give a .parquet, .xlsx or .gz file its suffix."
    )


def _blocks(path: Path, encoding: str | None) -> Iterator[bytes]:
    """Yield a file unpacked, and in UTF-8 if its encoding is named or marked."""
    try:
        "".encode(encoding or "utf_8")
    except (LookupError, UnicodeError):
        raise ValueError(f"--encoding `{encoding}` is not a known encoding.") from None
    opener: Any = gzip.open if _is_packed(path) else open
    try:
        with opener(path, "rb") as file:
            block = file.read(_BLOCK)
            encoding = encoding or _marked(block)
            decoder = codecs.getincrementaldecoder(encoding or "utf_8")()
            is_first = True
            while block:
                following = file.read(_BLOCK)
                if encoding:
                    block = decoder.decode(block, not following).encode()
                block = block.replace(b"\0", b"")
                if is_first and _is_binary(block):
                    raise _not_text(path.name, encoding)
                yield block
                block, is_first = following, False
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path.name} is not a whole gzip file: {error}.") from None
    except UnicodeError:
        raise _not_text(path.name, encoding) from None


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _is_binary(start: bytes) -> bool:
    return bool(re.search(b"[\x01-\x08]", start[:1000]))


def _marked(start: bytes) -> str | None:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf_32"
    return "utf_16" if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else None


class TextFile:
    """Text that can be read from any offset, in UTF-8 or Windows-1252.

    A plain file is read in place. Anything else is unpacked to a temporary file.
    """

    def __init__(self, path: Path, size: int, encoding: str | None = None) -> None:
        self.path, self.size, self.encoding = path, size, encoding
        self.stamp: Stamp | None = None
        self._packed: tuple[Path, str | None] | None = None
        self._lines = [0]  # above each block

    @classmethod
    def open(cls, path: Path, encoding: str | None) -> Self:
        stamp = Stamp.of(path) if path.is_file() else None  # a pipe has none
        if stamp and not encoding and not _is_packed(path):
            with path.open("rb") as file:
                start = file.read(_BLOCK // 4)
            if not (_marked(start) or b"\0" in start or _is_binary(start)):
                text = cls(stamp.path, stamp.size)
                text.stamp = stamp
                return text
        text = cls.of(_blocks(path, encoding), "utf_8" if encoding else None)
        if stamp:
            text.stamp, text._packed = stamp, (stamp.path, encoding)
        return text

    @classmethod
    def of(cls, blocks: Iterable[bytes], encoding: str | None) -> Self:
        """Hold text in a file that vanishes with the last piece that uses it."""
        handle, name = tempfile.mkstemp(prefix="snapline-")
        text = cls(Path(name), 0, encoding)
        remove = weakref.finalize(text, text.path.unlink, missing_ok=True)
        try:
            for block in blocks:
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
            return _stretch(_blocks(*self._packed), begin, end)
        with self.path.open("rb") as file:
            file.seek(begin)
            return file.read(max(0, min(end, self.size) - begin))

    def lines_before(self, end: int) -> int:
        """Count the lines above a row. Whole blocks are counted only once."""
        lines, (blocks, rest) = list(self._lines), divmod(end, _BLOCK)
        for block in range(len(lines) - 1, blocks):
            lines.append(lines[-1] + self._count(block * _BLOCK, _BLOCK))
        self._lines = lines  # at once, since threads share it
        return lines[blocks] + self._count(end - rest, rest)

    def _count(self, begin: int, size: int) -> int:
        block = self.read(begin, begin + size + 1)  # a line end may be two bytes
        ends = block.count(b"\n", 0, size) + block.count(b"\r", 0, size)
        return ends - block.count(b"\r\n")


def _stretch(blocks: Iterable[bytes], begin: int, end: int) -> bytes:
    found, offset = io.BytesIO(), 0
    for block in blocks:
        found.write(block[max(begin - offset, 0) : end - offset])
        if (offset := offset + len(block)) >= end:
            break
    return found.getvalue()
