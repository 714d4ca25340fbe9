"""Free text in a tall table. The sample gives the vocabulary, and pieces count it."""

from bisect import bisect_right
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from snapline.tables.columns import Ngrams, as_text, without_unused_levels
from snapline.tables.reading import Table, TableParts
from snapline.tables.tall.sampling import Batch
from snapline.tables.terms.contents import counted_ngrams


def with_ngrams(batch: Batch, names: Collection[str]) -> Batch:
    """Put counts of n-grams in the place of these columns of text."""
    counts = {
        name: counted_ngrams(without_unused_levels(as_text(batch.columns[name])))
        for name in names
        if not isinstance(batch.columns[name], Ngrams)
    }
    return replace(batch, columns=batch.columns | counts)


def letters_in_a_row(batch: Batch, names: Collection[str]) -> int:
    """Return the mean length of these columns. Each letter makes an n-gram or two."""
    texts = (as_text(batch.columns[name]) for name in names)
    letters = sum(np.take([*map(len, t.levels), 0], t.codes).sum() for t in texts)
    return int(letters) // max(len(batch.weights), 1)


def texts_in_row(table: Table | TableParts, names: list[str], row: int) -> list[str]:
    """Return what one row holds in these columns, leaving out the empty ones."""
    if isinstance(table, TableParts):
        piece = bisect_right(table.starts, row) - 1
        find = partial(texts_in_row, names=names, row=row - table.starts[piece])
        return table.parts.map(find)[piece]
    texts = (as_text(table.columns[name]) for name in names)
    return [text.levels[text.codes[row]] for text in texts if text.codes[row] >= 0]
