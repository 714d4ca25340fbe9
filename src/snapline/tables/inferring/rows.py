"""Which rows the fit behind the effects can speak for."""

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import Columns, as_text
from snapline.tables.spellings import matching
from snapline.tables.terms.encoders import FilledEncoder, LevelEncoder
from snapline.tables.terms.encoding import Encoding


def are_complete(
    encoding: Encoding, columns: Columns, n_rows: int
) -> NDArray[np.bool_]:
    """Mark the rows that need no stand-in for a missing value or an unseen level."""
    found = np.ones(n_rows, bool)
    for encoder in encoding.columns:
        column = columns[encoder.column]
        if isinstance(encoder, FilledEncoder) and not encoder.flag_missing:
            found &= ~np.isnan(encoder.numbers(column))
        elif isinstance(encoder, LevelEncoder):
            text, known = (
                as_text(column),
                encoder.levels + encoder.pooled + encoder.rare,
            )
            key = matching(known)
            keys = {key(level) for level in known if level is not None}
            is_known = [
                bool(encoder.pooled) or key(each) in keys for each in text.levels
            ]
            found &= np.array([*is_known, None in known])[text.codes]
    return found
