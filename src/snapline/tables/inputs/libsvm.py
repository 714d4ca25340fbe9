"""Read LIBSVM text: a label on each line, then `index:value` for non-zero features."""

import os
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from snapline.tables.columns import Floats, Vectors
from snapline.tables.flags import in_callers_words
from snapline.tables.limits import LIBSVM_INDEX
from snapline.tables.reading import Numbers, Table, find_files, is_files
from snapline.tables.reading.sources.text import blocks, read_text
from snapline.tables.words import quoted

TARGET, FEATURES = "label", "features"
_NUMBER = r"[-+]?+(?:\d++(?:\.\d*+)?+|\.\d++)(?:[eE][-+]?\d++)?+"
_LINE = re.compile(rf"\s*{_NUMBER}(?:\s+qid:\d+)?(?:\s++\d++:{_NUMBER})*+\s*", re.ASCII)


def is_libsvm(source: Any) -> bool:
    """Tell a LIBSVM file by its first lines, since the format has no suffix."""
    if not is_files(source) or not (path := find_files(source)[0]).is_file():
        return False
    start = b""
    with suppress(ValueError):  # reading it as a table will say what is wrong
        start = next(blocks(path, None), b"")[: 2**16]
    lines = re.sub("#.*", "", start.decode("ascii", "ignore"))
    begins = re.compile(rf"\s*{_NUMBER}\s+(qid|\d+):{_NUMBER}(\s|$)")
    first = next((line for line in lines.splitlines() if len(line.split()) > 1), "")
    pairs = first.split()[1:-1] if len(start) == 2**16 else first.split()[1:]
    return bool(begins.match(first)) and all(":" in pair for pair in pairs)


def first_libsvm_index(source: Any) -> int:
    """Return 0 for files that count features from 0, as scikit-learn's do, else 1.

    New rows may happen to lack feature 0, so they go through `new_libsvm_table`.
    """
    texts = (re.sub("#.*", "", read_text(path)[0]) for path in find_files(source))
    return 0 if any(" 0:" in text or "\t0:" in text for text in texts) else 1


def libsvm_table(path: Any, first: int, width: int | None = None) -> Table:
    """Read a LIBSVM file as two columns: the labels, and a vector for each row."""
    return _table(path, *read_libsvm(path, width, first), first)


def new_libsvm_table(path: Any, first: int, width: int) -> Table:
    """Read new rows for a model that counts from `first`, if they may count so too."""
    has_zero = first_libsvm_index(path) == 0
    if first == 1 and has_zero:
        raise ValueError(
            f"There is a feature 0 in {_name(path)}, and the model's are 1 to {width}. "
            "If 0 is the model's feature 1, pass --first-index 0. If the training file "
            "also counted from 0 but lacked that feature, fit with --first-index 0."
        )
    X, labels = read_libsvm(path, None, first)
    if first == 0 and not has_zero:
        doubt = (
            f"The model's features are 0 to {width - 1}, and there is no feature 0 in "
            f"{_name(path)}"
        )
        remedy = (
            "Pass --first-index 1 if these rows count from 1, or --first-index 0 if "
            "they count from 0 and happen to lack it."
        )
        if X.shape[1] == width + 1:  # just what counting from 1 would give
            raise ValueError(f"{doubt}, whose last is {width}. {remedy}")
        warning = f"{doubt}, read here as counting from 0. {remedy}"
        warnings.warn(in_callers_words(warning), stacklevel=7)
    X.resize(len(labels), width)
    return _table(path, X, labels, first)


def _table(path: Any, X: Any, labels: Floats, first: int) -> Table:
    columns = {TARGET: Numbers(labels), FEATURES: Vectors(X, first)}
    return Table.of(_name(path), len(labels), columns)


def _name(path: Any) -> str:
    return Path(path).name if isinstance(path, str | os.PathLike) else "the files"


def read_libsvm(
    source: Any, n_features: int | None = None, first_index: int = 1
) -> tuple[Any, Floats]:
    """Return the features and the labels. The first column has `first_index`.

    With `n_features`, the matrix has that many columns, and later ones are left out.
    """
    from scipy.sparse import csr_array, vstack

    files = find_files(source)
    parts = [_parse(read_text(path)[0], path.name, first_index) for path in files]
    width = n_features or max(X.shape[1] for X, _ in parts)
    for X, _ in parts:
        X.resize(X.shape[0], width)
    X = csr_array(vstack([X for X, _ in parts], format="csr"))
    return X, np.concatenate([y for _, y in parts])


def _parse(text: str, name: str, first: int) -> tuple[Any, Floats]:
    from scipy.sparse import csr_array

    lines = [line for line in re.sub("#.*", "", text).split("\n") if line.strip()]
    if not lines:
        raise ValueError(f"There are no rows of data in {name}.")
    if not all(map(_LINE.fullmatch, lines)):
        raise ValueError(_first_fault(text, name, first))
    if "qid" in text:
        lines = [re.sub(r"qid:\d+", "", line) for line in lines]
    ends = np.cumsum([0, *(line.count(":") for line in lines)])
    numbers = np.fromstring(" ".join(lines).replace(":", " "), sep=" ")
    labels = 2 * ends[:-1] + np.arange(len(lines))
    indices, values = np.delete(numbers, labels).reshape(-1, 2).T
    falls = np.flatnonzero(np.diff(indices) <= 0) + 1
    is_known = (first <= indices) & (indices <= LIBSVM_INDEX)
    if not (
        np.isfinite(numbers).all() and is_known.all() and np.isin(falls, ends).all()
    ):
        raise ValueError(_first_fault(text, name, first))
    width = int(indices.max(initial=first)) - first + 1
    places = (indices - first).astype(np.int32), ends.astype(np.int32)
    return csr_array((values.copy(), *places), (len(lines), width)), numbers[labels]


def _first_fault(text: str, name: str, first: int) -> str:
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
        elif indices and not first <= indices[0] <= indices[-1] <= LIBSVM_INDEX:
            fault = f"has a feature index outside {first} to {LIBSVM_INDEX:,}"
        else:
            continue
        return f"Line {number} of {name} {fault}."
    return f"{name} is not LIBSVM text."
