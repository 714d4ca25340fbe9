"""Count in new rows what a profile holds, in sums that add up over pieces."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import (
    Column,
    Columns,
    Floats,
    as_numbers,
    as_text,
    is_missing,
    take,
)
from snapline.tables.fitted import FittedTable
from snapline.tables.inputs.truths import known_levels
from snapline.tables.profile import LevelProfile, Moments, NumberProfile
from snapline.tables.reading import Numbers, Text
from snapline.tables.spellings import matching

# For each column: its rows, the missing ones, and then its own sums. Last come the
# predictions' sums, in a row for each.
Tallies = tuple[Floats, ...]

_FARTHEST = 1e100  # standard deviations, so that squares stay finite


def tally(
    model: FittedTable, columns: Columns, answers: Floats, share: float
) -> Tallies:
    """Look at this `share` of the rows, or at all if they have frequencies.

    A sample of those would miss or overrate the few that count most.
    """
    assert model.profile
    rows = drawn(len(answers), round(share * len(answers)))
    weights, encoders = np.ones(len(answers[rows])), model.encoding.encoders
    frequency = columns.get(model.frequency) if model.frequency else None
    if isinstance(frequency, Numbers):
        rows, weights = slice(None), np.fmax(frequency.values, 0)
    found, n_rows = [], weights.sum()
    for profile in model.profile.columns:
        column = take(columns[profile.column], rows)
        own: Sequence[float] = ()
        if isinstance(profile, NumberProfile):
            own = _of_numbers(profile, as_numbers(column), weights)
        elif isinstance(profile, LevelProfile):
            known = known_levels(encoders.get(profile.column))
            own = _of_levels(profile, known, column, weights)
        found.append(np.array([n_rows, weights[is_missing(column)].sum(), *own]))
    pairs = zip(model.profile.predictions, watched(answers[rows]), strict=True)
    return *found, np.array([_sums(*pair, weights) for pair in pairs])


def drawn(n_rows: int, most: int) -> NDArray[np.intp] | slice:
    """Choose rows as if at random, and the same ones every time."""
    if most >= n_rows:
        return slice(None)
    return np.random.default_rng(n_rows).choice(n_rows, most, replace=False)


def watched(answers: Floats) -> Floats:
    """Return a row for the prediction, the positive class, or each of more classes."""
    return answers[None] if answers.ndim == 1 else answers.T[answers.shape[1] == 2 :]


def unit_of(moments: Moments) -> float:
    """A spread within rounding is none."""
    return max(moments.deviation, 1e-9 * abs(moments.mean)) or 1.0


@np.errstate(over="ignore")
def _sums(moments: Moments, values: Floats, weights: Floats) -> list[float]:
    """Return the count, sum and sum of squares, in training's standard deviations."""
    is_known = ~np.isnan(values)
    steps = ((values[is_known] - moments.mean) / unit_of(moments)).clip(
        -_FARTHEST, _FARTHEST
    )
    weighted = weights[is_known] * steps
    return [weights[is_known].sum(), weighted.sum(), (weighted * steps).sum()]


def _of_numbers(profile: NumberProfile, values: Floats, weights: Floats) -> list[float]:
    bins = np.searchsorted(profile.edges, values, "right")  # NaN lands in the last
    is_zero = values == 0
    below = np.bincount(bins, weights * ~is_zero, len(profile.edges) + 1).cumsum()[:-1]
    return [*_sums(profile.moments, values, weights), weights[is_zero].sum(), *below]


def _of_levels(
    profile: LevelProfile,
    known: list[str | None] | None,
    column: Column,
    weights: Floats,
) -> list[float]:
    """Count the rows with an unseen level, and then those of each common one."""
    text: Text = as_text(column)
    counts = np.bincount(text.codes + 1, weights, len(text.levels) + 1)[1:]
    present = {text.levels[k]: counts[k] for k in np.flatnonzero(counts).tolist()}
    key = matching(known or profile.levels)
    sums = dict.fromkeys(map(key, profile.levels), 0.0)
    for level, count in present.items():
        if (own := key(level)) in sums:
            sums[own] += count
    unseen = 0.0
    if known and (others := present.keys() - known):
        keys = {key(level) for level in known if level is not None}
        unseen = sum(present[level] for level in others if key(level) not in keys)
    return [unseen, *(sums[key(level)] for level in profile.levels)]
