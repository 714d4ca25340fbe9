"""Where a spline's knots go."""

import numpy as np

from snapline.tables.columns import Floats

_TAIL = 0.025  # of the rows at each end, which have no say in the margin


def knots_of(values: Floats, most: int) -> Floats:
    """Return up to `most` of the values, with the lowest and the highest.

    They are evenly spaced in a blend of three scales: the share of the rows, that of
    the distinct values, and the values themselves. Quantiles alone would collapse on
    a column that is mostly zeros, and even steps on one with a heavy tail.

    >>> knots_of(np.array([0.0] * 90 + [*range(1, 10), 1000]), 5).tolist()
    [0.0, 1.0, 5.0, 1000.0]
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= most:
        return distinct
    scales = counts.cumsum() - counts / 2, np.arange(len(distinct)), distinct
    shares = [(each - each[0]) / (each[-1] - each[0]) for each in scales]
    blend = np.average(shares, 0, [2, 2, 1])
    places = np.interp(np.linspace(0, 1, most), blend, np.arange(len(blend)))
    return distinct[np.unique(places.round().astype(np.intp))]


def with_margins(knots: Floats, values: Floats, reach: float) -> Floats:
    """Add a knot at each end, up to which a curve goes on straight, and no further.

    They lie `reach` times the width of the bulk of the values beyond the others.
    """
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL])
    margin = reach * ((high - low) or np.diff(knots).min())
    below, above = np.nextafter(knots[[0, -1]], [-np.inf, np.inf])
    return np.concatenate([[below - margin], knots, [above + margin]])
