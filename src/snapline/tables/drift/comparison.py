"""Test new rows' tallies against a profile.

A column has drifted if one of its shares, or its mean, has changed by an amount that is
both large and beyond chance. Size is Cohen's h for a share, and standard deviations for
a mean. Chance is judged by two-sample tests, with Bonferroni's correction.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from snapline.tables.columns import Floats
from snapline.tables.drift.tallies import Tallies, unit_of
from snapline.tables.fitted import FittedTable
from snapline.tables.profile import ColumnProfile, LevelProfile, Moments, NumberProfile
from snapline.tables.words import figure, listed, printable, quoted

FEWEST_ROWS = 20
CANNOT_CHECK = (
    "This model was saved without summaries of its training rows, so it cannot check "
    "for drift. Fit it again to get them."
)
_LEAST_STEP = 0.05  # of a share, or a slight shift would show in a sharp tail
_SHOWN = 3  # columns, in a warning


class Alarm(NamedTuple):
    """The least change that counts, and the chance that unchanged rows show any."""

    size: float
    chance: float


ASKED, UNASKED = Alarm(0.2, 0.04), Alarm(0.3, 0.001)


class Change(NamedTuple):
    """`z` is the change in standard errors, or 0 if it is too slight to test."""

    measure: str
    training: float
    new: float
    size: float
    z: float


def shown(measure: str, value: float) -> str:
    return figure(value) if measure == "mean" else f"{value:.1%}"


def compare(model: FittedTable, tallies: Tallies, alarm: Alarm) -> list[dict[str, Any]]:
    """Return a dict for each column, and last one for the predictions."""
    assert model.profile
    *counted, predicted = tallies
    profile, target = model.profile, model.target
    groups = {
        each.column: _of_column(each, profile.rows, sums.tolist())
        for each, sums in zip(profile.columns, counted, strict=True)
    }
    names = [f"mean probability of {quoted(name)}" for name in target.names]
    every = zip(
        names[target.is_binary :] or ["mean"],
        profile.predictions,
        predicted,
        strict=True,
    )
    means = [c for name, old, new in every for c in _of_mean(name, old, new)]
    chance = alarm.chance / (len(groups) + 1)
    return [
        *(
            _verdict(name, groups.get(name, []), alarm.size, chance)
            for name in model.needed_columns
        ),
        _verdict("prediction", [means], alarm.size, chance),
    ]


def warning(model: FittedTable, tallies: Tallies) -> str:
    """Return a sentence on large drift, if there is any."""
    if not tallies:
        return ""
    *columns, predictions = compare(model, tallies, UNASKED)
    drifted = [each for each in columns if each["drifted"]]
    said = [f"in {quoted(e['column'])}, {_in_words(e)}" for e in drifted[:_SHOWN]]
    if others := [each["column"] for each in drifted[_SHOWN:]]:
        said.append(f"also in {listed(others)}")
    if predictions["drifted"]:
        said.append(f"in the predictions, {_in_words(predictions)}")
    sentence = f"These rows have drifted from training: {'; '.join(said)}."
    return printable(f"{sentence} See `drift`.") if said else ""


def _in_words(entry: dict[str, Any]) -> str:
    old, new = (shown(entry["measure"], entry[side]) for side in ("training", "new"))
    return f"the {entry['measure']} went from {old} to {new}"


def _verdict(
    name: str, groups: list[list[Change]], least: float, chance: float
) -> dict[str, Any]:
    """Show the largest change of the first group that drifted, or else of the last."""
    groups = [group for group in groups if group]
    alarms = (
        [
            change
            for change in group
            if change.size >= least
            and math.erfc(change.z / 2**0.5) < chance / len(groups) / len(group)
        ]
        for group in groups
    )
    found = next(filter(None, alarms), [])
    entry: dict[str, Any] = {"column": name, "drifted": bool(found) if groups else None}
    if not groups:
        return entry | dict.fromkeys(["measure", "training", "new", "size"])
    means = [group for group in groups if group[0].measure == "mean"]
    largest = max(found or (means or groups)[-1], key=lambda change: change.size)
    return entry | {k: v for k, v in largest._asdict().items() if k != "z"}


def _of_column(old: ColumnProfile, n_old: int, sums: list[float]) -> list[list[Change]]:
    """Return groups of changes, which share the chance of an alarm equally."""
    n_new, missing, *own = sums
    groups = [[*_of_share("share missing", old.missing, n_old, missing, n_new, True)]]
    if isinstance(old, NumberProfile):
        groups += [[*_of_mean("mean", old.moments, own[:3])], [*_of_bins(old, own)]]
    if isinstance(old, LevelProfile):
        n_new, (unseen, *counts) = n_new - missing, own
        name = "share of unseen levels"
        groups.append([*_of_share(name, old.unseen, old.rows, unseen, n_new, True)])
        groups.append([*_of_levels(old, counts, n_new)])
    return groups


def _of_levels(
    old: LevelProfile, counts: list[float], n_new: float
) -> Iterator[Change]:
    for level, share, count in zip(old.levels, old.shares, counts, strict=True):
        yield from _of_share(f"share of {quoted(level)}", share, old.rows, count, n_new)


def _of_bins(old: NumberProfile, sums: list[float]) -> Iterator[Change]:
    n_old, (n_new, _, _, zeros, *counts) = old.moments.rows, sums
    yield from _of_share("share of zeros", old.zeros, n_old, zeros, n_new)
    whole, n_old = (
        "share" + " of nonzeros" * bool(old.zeros),
        round(n_old * (1 - old.zeros)),
    )
    for edge, share, count in zip(old.edges, old.below, counts, strict=True):
        name = f"{whole} below {figure(edge)}"
        yield from _of_share(name, share, n_old, count, n_new - zeros)


def _of_share(
    measure: str,
    old: float,
    n_old: float,
    count: float,
    n_new: float,
    only_up: bool = False,
) -> Iterator[Change]:
    if not (n_old and n_new > 0):
        return
    new = min(count / n_new, 1.0)
    size = 2 * (math.asin(new**0.5) - math.asin(old**0.5))
    size = max(size, 0.0) if only_up else abs(size)
    counts = size >= ASKED.size and (only_up or abs(new - old) >= _LEAST_STEP)
    z = _likelihood_ratio(old, n_old, new, n_new) ** 0.5 if counts else 0.0
    yield Change(measure, old, new, size, z)


def _likelihood_ratio(old: float, n_old: float, new: float, n_new: float) -> float:
    """Return the G statistic of two shares, with a correction for continuity."""
    pooled, statistic = (old * n_old + new * n_new) / (n_old + n_new), 0.0
    for share, n in (old, n_old), (new, n_new):
        share += min(max(pooled - share, -0.5 / n), 0.5 / n)
        for seen, expected in (share, pooled), (1 - share, 1 - pooled):
            if seen > 0 and expected > 0:
                statistic += 2 * n * seen * math.log(seen / expected)
    return max(statistic, 0.0)


def _of_mean(
    measure: str, old: Moments, sums: Floats | list[float]
) -> Iterator[Change]:
    """Both samples take the larger variance, as either may have missed a long tail."""
    n_new, total, squares = map(float, sums)
    if not (old.rows and n_new):
        return
    shift = total / n_new
    variance = max(squares / n_new - shift**2, 1.0)
    z = abs(shift) / (variance / old.rows + variance / n_new) ** 0.5
    z *= min(old.rows, n_new) >= FEWEST_ROWS  # for the normal approximation
    yield Change(measure, old.mean, old.mean + shift * unit_of(old), abs(shift), z)
