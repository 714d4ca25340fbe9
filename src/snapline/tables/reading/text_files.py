"""Turn a file's bytes into text."""

import codecs
import gzip
import io
import re
import zlib
from pathlib import Path

# In order of trust. Valid UTF-8 is never an accident, and UTF-16 and -32 need a BOM.
ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]


def read_text(path: Path, encoding: str | None = None) -> tuple[str, list[str]]:
    """Return a file's text, with plain line ends, and a note on a guessed encoding."""
    from charset_normalizer import from_bytes

    try:
        data = path.read_bytes()
        data = gzip.decompress(data) if path.suffix.lower() == ".gz" else data
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path.name} is not a whole gzip file: {error}.") from None
    try:
        encodings = [codecs.lookup(encoding).name] if encoding else ENCODINGS
    except LookupError:
        raise ValueError(f"--encoding `{encoding}` is not a known encoding.") from None
    matches = from_bytes(data, cp_isolation=encodings, threshold=float("inf"))
    match = next((m for name in encodings for m in matches if m == name), None)
    if match is None or re.search("[\x01-\x08]", str(match)[:1000]):
        raise ValueError(
            f"{path.name} is not {encoding or 'UTF-8, UTF-16 or Windows-1252'} text. "
            "Name its encoding with --encoding, or give a .parquet, .xlsx or .gz file "
            "its suffix."
        )
    text = str(match).replace("\0", "").rstrip("\x1a")
    if "\r" in text:
        text = io.IncrementalNewlineDecoder(None, translate=True).decode(text, True)
    guessed = match == "cp1252" and not encoding
    note = (
        f"Read {path.name} as Windows-1252; if its text looks wrong, pass --encoding."
    )
    return text, [note] if guessed else []
