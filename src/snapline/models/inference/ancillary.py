"""Errors and intervals for a family's own parameters: a dispersion, or thresholds."""

from collections.abc import Sequence

import numpy as np

from snapline.arrays import Array
from snapline.families import Family
from snapline.models.inference.estimates import Estimates


@np.errstate(all="ignore")
def ancillary_figures(
    family: Family, intercept: float, estimates: Sequence[Estimates], level: float
) -> dict[str, Array]:
    """Return one row of each figure, or nothing if the family has no such parameters.

    They have no p-values, since 0 is no hypothesis of interest or lies on a boundary.
    """
    if not family.has_ancillary:
        return {}
    values, slopes = family.reported(intercept)
    errors = low = high = unknown = np.full_like(values, np.nan)
    if estimates and slopes.any():
        own = estimates[0]
        gradients = np.insert(slopes, [1] * len(own.centre), 0, axis=1)
        errors = own.errors_of(own.centred(gradients))
        margin = own.figures(0 * values, errors, level)["high"]
        low, high = values - margin, values + margin
        if not family.has_thresholds:  # the interval of a scale is that of its log
            low, high = values * np.exp([-margin / values, margin / values])
    figures = {"estimate": values, "std_error": errors, "p_value": unknown}
    return {
        key: row[None] for key, row in (figures | {"low": low, "high": high}).items()
    }
