"""Find columns in large units that nearly repeat each other, as start and end times do.

What tells them apart is too faint to show in a Gram matrix, or in a gradient whose
entries are each measured by their own column's size. Yet it can matter most.
"""

import numpy as np

from snapline.arrays import Array
from snapline.data import storage
from snapline.objective.objective import Objective

# Large is this many times the median column's size.
_LARGE, _MOST, _SAMPLE_ROWS = 100, 32, 1024
# The share of a column that others leave unexplained: by rounding, and in a twin.
ROUNDING, _FAINT = 1e-12, 1e-4


def find_twins(objective: Objective) -> Array:
    """Mark the large columns of Z and its intercept, if any of them are twins."""
    coordinates, marked = objective.coordinates, np.zeros(objective.width, bool)
    units = coordinates.spread  # in the user's units, where the penalty acts
    if units.max() <= _LARGE * units.min():
        return marked
    large = (units > _LARGE * np.median(units)).nonzero()[0]
    large = np.sort(large[np.argsort(units[large])[-_MOST:]])
    if len(large) < 2:
        return marked
    X = objective.source.select(large).sample(_SAMPLE_ROWS).X
    Z = coordinates.select(large).standardise(storage.to_dense(X))
    # The ones go first, or rounding in the centres would pass for a faint difference.
    Z = np.roll(Z, coordinates.has_intercept, 1)
    shares = np.abs(np.linalg.qr(Z / np.linalg.norm(Z, axis=0).clip(1e-300), "r"))
    if ((shares.diagonal() > ROUNDING) & (shares.diagonal() < _FAINT)).any():
        marked[large] = marked[coordinates.n_columns :] = True
    return marked
