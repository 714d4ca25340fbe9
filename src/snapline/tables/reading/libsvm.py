"""Read LIBSVM text: a label on each line, then `index:value` for non-zero features."""

import gzip
import io
import re
import zlib
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables.reading.sources import find_files, is_files
from snapline.tables.reading.text_files import read_text
from snapline.tables.reading.words import quoted

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

MAX_FEATURES = 50_000_000
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_LINE = re.compile(rf"\s*{_NUMBER}(?:\s+qid:\d+)?(?:\s+\d+:{_NUMBER})*\s*", re.ASCII)


def is_libsvm(source: Any) -> bool:
    """Tell a LIBSVM file by its first lines, since the format has no suffix."""
    if not is_files(source) or not (path := find_files(source)[0]).is_file():
        return False
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    start = b""
    with suppress(gzip.BadGzipFile, EOFError, zlib.error), opener(path, "rb") as file:
        start = file.read(2**16)
    lines = re.sub("#.*", "", start.decode("ascii", "ignore").replace("\0", ""))
    begins = re.compile(rf"\s*{_NUMBER}\s+(qid|\d+):{_NUMBER}(\s|$)")
    first = next((line for line in lines.splitlines() if len(line.split()) > 1), "")
    return bool(begins.match(first) and _LINE.fullmatch(lines.split(maxsplit=1)[0]))


def read_libsvm(
    source: Any, n_features: int | None = None
) -> tuple["csr_matrix", NDArray[np.float64]]:
    """Return the features and the labels. Index 1 is the first column.

    With `n_features`, the matrix has that many columns, and later ones are left out.
    """
    from scipy.sparse import vstack

    parts = [_parse(read_text(path)[0], path.name) for path in find_files(source)]
    width = n_features or max(X.shape[1] for X, _ in parts)
    for X, _ in parts:
        X.resize(X.shape[0], width)
    X = vstack([X for X, _ in parts], format="csr")
    return X, np.concatenate([y for _, y in parts])


def _parse(text: str, name: str) -> tuple["csr_matrix", NDArray[np.float64]]:
    from sklearn.datasets import load_svmlight_file

    try:
        X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=False)
        if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
            raise ValueError
    except (ValueError, OverflowError):
        raise ValueError(_first_fault(text, name)) from None
    if not len(y):
        raise ValueError(f"There are no rows of data in {name}.")
    if X.shape[1] > MAX_FEATURES:
        raise ValueError(_first_fault(text, name))
    return X, y


def _first_fault(text: str, name: str) -> str:
    for number, line in enumerate(text.split("\n"), 1):
        if not (line := line.partition("#")[0].strip()):
            continue
        indices = [int(index) for index in re.findall(r"(\d+):", line)]
        if not _LINE.fullmatch(line):
            odd = next(
                (w for w in line.split()[1:] if not _LINE.fullmatch(f"0 {w}")), line
            )
            fault = f"has {quoted(odd)} where a label and `index:value` pairs belong"
        elif not np.isfinite([float(n) for n in re.findall(_NUMBER, line)]).all():
            fault = "has a number that is too large"
        elif indices != sorted(set(indices)):
            fault = "has feature indices that repeat or do not rise"
        elif indices and not 1 <= indices[0] <= indices[-1] <= MAX_FEATURES:
            fault = f"has a feature index outside 1 to {MAX_FEATURES:,}"
        else:
            continue
        return f"Line {number} of {name} {fault}."
    return f"{name} is not LIBSVM text."
