"""A text file's bytes, from any offset, and as UTF-8."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from snapline import progress
from snapline.files import making_room, write_all
from snapline.tables.reading.sources.piece import Stamp
from snapline.tables.reading.workspace import Temporary
from snapline.tables.words import quoted

# In order of trust: valid UTF-8 is never an accident.
ENCODINGS = ("utf_8", "cp1252")
_BLOCK = 2**20
_LOST_SECTOR = bytes(512)  # the least that a crash or a broken download leaves


class TextFile:
    """A plain file is read in place. Any other is unpacked to a temporary file."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self._source = path.absolute(), (path.absolute(), encoding)
        self.stamp = Stamp.of(path) if path.is_file() else None  # a pipe has none
        self._lines = [0]  # above each block
        if not self.stamp or encoding or not _is_plain(path):
            self._copy = Temporary()
            with self._copy.filling() as self.path, self.path.open("wb", 0) as file:
                for block in blocks(path, encoding):
                    with making_room():
                        write_all(file.fileno(), block)
                    progress.report(f"unpacked {file.tell() // 10**6:,} MB")
        self.size = self.path.stat().st_size
        if re.search(b"[\x01-\x08]", self.read(0, 1000)):
            raise _not_text(path.name, encoding)

    def read(self, begin: int, end: int) -> bytes:
        if not self.path.exists():  # the copy is on another machine
            return _stretch(blocks(*self._source), begin, end)
        with self.path.open("rb") as file:
            file.seek(begin)
            return file.read(max(0, min(end, self.size) - begin))

    def lines_before(self, end: int) -> int:
        """Count the lines above a row. Whole blocks are counted only once."""
        lines, (whole, rest) = list(self._lines), divmod(end, _BLOCK)
        for block in range(len(lines) - 1, whole):
            lines.append(lines[-1] + self._count(block * _BLOCK, _BLOCK))
        self._lines = lines  # at once, since threads share it
        return lines[whole] + self._count(end - rest, rest)

    def _count(self, begin: int, size: int) -> int:
        block = self.read(begin, begin + size + 1)  # a line end may be two bytes
        ends = block.count(b"\n", 0, size) + block.count(b"\r", 0, size)
        return ends - block.count(b"\r\n")


def read_text(path: Path, encoding: str | None = None) -> tuple[str, list[str]]:
    """Return a file's text, with plain line ends, and a note on a guessed encoding."""
    file = TextFile(path, encoding)
    text, used = as_utf8(file.read(0, file.size), path.name)
    return text.decode(), encoding_notes(path.name, {used})


def encoding_notes(name: str, used: set[str]) -> list[str]:
    note = f"Read {name} as Windows-1252; if its text looks wrong, pass --encoding."
    return [note] * ("cp1252" in used)


def as_utf8(
    data: bytes, name: str, encodings: Sequence[str] = ENCODINGS
) -> tuple[bytes, str]:
    """Return whole lines as UTF-8 with plain line ends, and the encoding they had."""
    used = "ascii"
    if not data.isascii():
        from charset_normalizer import from_bytes

        readings = from_bytes(
            data, threshold=inf, cp_isolation=[*encodings], preemptive_behaviour=False
        )
        if not readings:
            raise _not_text(name)
        best = min(readings, key=lambda reading: encodings.index(reading.encoding))
        data, used = str(best).encode(), best.encoding
    # Zeros may pad a cell or end a file, but a long run stands where rows were.
    if b"\0" in data and (hole := data.rstrip(b"\0\x1a").find(_LOST_SECTOR)) >= 0:
        before = data[max(hole - 30, 0) : hole].decode(errors="ignore").split()
        place = f"after {quoted(before[-1])}" if before else "in place of text"
        raise ValueError(
            f"{name} is damaged: it has a run of zero bytes {place}, so rows may be "
            "lost. Copy or export it again."
        )
    data = data.replace(b"\0", b"").rstrip(b"\x1a")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data, used


def count_of(letter: str, data: bytes) -> int:
    """Count an ASCII letter. `bytes.count` is slower, and holds the GIL."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(letter)))


def blocks(path: Path, encoding: str | None) -> Iterator[bytes]:
    """Yield a file unpacked, and in UTF-8 if its encoding is named or wide."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            if encoding := encoding or _wide_encoding(file):
                with io.TextIOWrapper(file, encoding) as text:
                    yield from map(str.encode, iter(partial(text.read, _BLOCK), ""))
            else:
                yield from iter(partial(file.read, _BLOCK), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path.name} is not a whole gzip file: {error}.") from None
    except LookupError:
        raise ValueError(f"--encoding `{encoding}` is not a known encoding.") from None
    except UnicodeError:
        raise _not_text(path.name, encoding) from None


def _is_plain(path: Path) -> bool:
    with path.open("rb") as file:
        return not (path.suffix.lower() == ".gz" or _wide_encoding(file))


def _wide_encoding(file: io.BufferedReader) -> str | None:
    """Name a file's UTF-16 or UTF-32, whose lines cannot be found among its bytes."""
    encoding = json.detect_encoding(file.peek(4))
    return None if encoding.startswith("utf-8") else encoding


def _not_text(name: str, encoding: str | None = None) -> ValueError:
    return ValueError(
        f"{name} is not {encoding or 'UTF-8, UTF-16 or Windows-1252'} text. Name its "
        "encoding with --encoding, or give a .parquet, .xlsx or .gz file its suffix."
    )


def _stretch(content: Iterable[bytes], begin: int, end: int) -> bytes:
    found, offset = io.BytesIO(), 0
    for block in content:
        found.write(block[max(begin - offset, 0) : end - offset])
        if (offset := offset + len(block)) >= end:
            break
    return found.getvalue()
