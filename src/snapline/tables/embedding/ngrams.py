"""Count the words, pairs of words and pieces of words in texts."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

# A sign such as ? or an emoji is a word. A star is kept for marking pieces.
WORD = re.compile(r"\w+|[^\w\s*.,'\"]")


def count_ngrams(texts: list[str]) -> tuple[Any, dict[str, int]]:
    """Return a sparse row of counts for each text, and each n-gram's column.

    >>> counts, columns = count_ngrams(["Cat"])
    >>> list(columns)
    ['cat', 'ca*', '*cat*', '*at', 'cat*', '*cat']
    """
    columns: dict[str, int] = {}
    whole = _counts(map(_words_and_pairs, texts), columns)
    # A word is cut up once, however often it occurs.
    parts = _counts(map(_pieces, list(columns)), columns)
    pieces = whole @ parts
    whole.resize(pieces.shape)
    return whole + pieces, columns


def _words_and_pairs(text: str) -> list[str]:
    words = WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return words + [f"{one} {two}" for one, two in pairwise(words)]


def _pieces(word: str) -> Iterator[str]:
    """Runs of 3 or 4 characters, counting the word's edges. A star is the rest."""
    if " " in word:
        return
    padded = f" {word} "
    # Scripts from Chinese on are written without spaces, in words of 1 or 2 characters.
    for size in (1, 2, 3) if max(word) >= "\u2e80" else (3, 4):
        for start in range(len(padded) - size + 1):
            if (run := padded[start : start + size]) not in (padded, " "):
                yield f"*{run}*".removeprefix("* ").removesuffix(" *")


def _counts(rows: Iterable[Iterable[str]], columns: dict[str, int]) -> Any:
    from scipy.sparse import csr_array

    found, ends = [], [0]
    for row in rows:
        found += [columns.setdefault(name, len(columns)) for name in row]
        ends.append(len(found))
    parts = np.ones(len(found)), np.array(found, np.int32), np.array(ends, np.int32)
    counts = csr_array(parts, shape=(len(ends) - 1, len(columns)))
    counts.sum_duplicates()
    return counts
