"""Free text in a tall table. The sample gives the vocabulary, and pieces count it."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from snapline.tables.columns import Columns, Ngrams, as_text, without_unused_levels
from snapline.tables.inputs.contents import counted_ngrams
from snapline.tables.rows.examples import Examples


def with_ngrams(names: Collection[str], rows: Examples) -> Examples:
    """Put counts of n-grams in the place of these columns of text."""
    counts = {
        name: counted_ngrams(without_unused_levels(as_text(rows.columns[name])))
        for name in names
        if not isinstance(rows.columns[name], Ngrams)
    }
    return replace(rows, columns=rows.columns | counts)


def letters_in_a_row(columns: Columns, names: Collection[str]) -> int:
    """Return the mean length of these columns. Each letter makes an n-gram or two."""
    texts = [as_text(columns[name]) for name in names]
    return int(sum(np.take([*map(len, t.levels), 0], t.codes).mean() for t in texts))
