"""Turn a file's bytes into UTF-8."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

from snapline.tables.words import quoted

# In order of trust: valid UTF-8 is never an accident.
ENCODINGS = ("utf_8", "cp1252")
BLOCK = 2**20
_LOST_SECTOR = bytes(512)  # the least that a crash or a broken download leaves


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
            raise not_text(name)
        best = min(readings, key=lambda reading: encodings.index(reading.encoding))
        data, used = str(best).encode(), best.encoding
    _refuse_holes(data, name)
    data = data.replace(b"\0", b"").rstrip(b"\x1a")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data, used


def _refuse_holes(data: bytes, name: str) -> None:
    """Zeros may pad a cell or end a file, but a long run stands where rows were."""
    if b"\0" in data and (hole := data.rstrip(b"\0\x1a").find(_LOST_SECTOR)) >= 0:
        before = data[max(hole - 30, 0) : hole].decode(errors="ignore").split()
        place = f"after {quoted(before[-1])}" if before else "in place of text"
        raise ValueError(
            f"{name} is damaged: it has a run of zero bytes {place}, so rows may be "
            "lost. Copy or export it again."
        )


def blocks(path: Path, encoding: str | None) -> Iterator[bytes]:
    """Yield a file unpacked, and in UTF-8 if its encoding is named or wide."""
    opener: Any = gzip.open if is_packed(path) else open
    try:
        with opener(path, "rb") as file:
            if encoding := encoding or wide_encoding(file):
                with io.TextIOWrapper(file, encoding) as text:
                    yield from map(str.encode, iter(partial(text.read, BLOCK), ""))
            else:
                yield from iter(partial(file.read, BLOCK), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path.name} is not a whole gzip file: {error}.") from None
    except LookupError:
        raise ValueError(f"--encoding `{encoding}` is not a known encoding.") from None
    except UnicodeError:
        raise not_text(path.name, encoding) from None


def is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def wide_encoding(file: io.BufferedReader) -> str | None:
    """Name a file's UTF-16 or UTF-32, whose lines cannot be found among its bytes."""
    encoding = json.detect_encoding(file.peek(4))
    return None if encoding.startswith("utf-8") else encoding


def guess_note(name: str) -> str:
    return f"Read {name} as Windows-1252; if its text looks wrong, pass --encoding."


def not_text(name: str, encoding: str | None = None) -> ValueError:
    return ValueError(
        f"{name} is not {encoding or 'UTF-8, UTF-16 or Windows-1252'} text. Name its "
        "encoding with --encoding, or give a .parquet, .xlsx or .gz file its suffix."
    )
