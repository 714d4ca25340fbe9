"""Errors and intervals for a family's own parameters: a dispersion, or thresholds."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.families import Family
from snapline.models.inference.estimates import Estimates
from snapline.models.inference.terms import records


@np.errstate(all="ignore")
def ancillary_terms(
    family: Family,
    classes: Sequence[object],
    intercept: float,
    estimates: Sequence[Estimates],
    level: float,
) -> list[dict[str, Any]]:
    """Return a dict for each, with errors if there are `estimates`.

    They have no p-values, since 0 is no hypothesis of interest or lies on a boundary.
    """
    if not family.has_ancillary:
        return []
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
    figures |= {"low": low, "high": high}
    rows = {key: row[None] for key, row in figures.items()}
    return records(family.ancillary_names(classes), [{}], rows)


def in_thresholds(family: Family, function: Callable[[Family], Array]) -> Array:
    """Return a function's derivatives in the thresholds, along a new last axis.

    They are central differences, good to about nine digits.
    """
    if not family.ancillary.size:
        return np.empty((*function(family).shape, 0))
    cuts = family.ancillary
    length = 1e-5 * min(np.diff(cuts, prepend=0).min(), 1)
    moves = length * np.eye(len(cuts))
    rises = [
        function(family.at(cuts + d)) - function(family.at(cuts - d)) for d in moves
    ]
    return np.stack(rises, -1) / (2 * length)
