"""Summarise the rows that a model was fitted to."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from msgspec import structs

from snapline.tables.columns import (
    Column,
    Floats,
    Vectors,
    as_numbers,
    as_text,
    is_missing,
    level_counts,
    take_all,
)
from snapline.tables.drift.tallies import drawn, watched
from snapline.tables.fitted import FittedTable
from snapline.tables.inputs.truths import known_levels
from snapline.tables.learning.problem import Problem
from snapline.tables.parts import Part, parts_of
from snapline.tables.predicting.predictor import answers_for
from snapline.tables.profile import (
    DateProfile,
    LevelProfile,
    Moments,
    NumberProfile,
    Profile,
)
from snapline.tables.reading import Dates, TableParts, Text
from snapline.tables.terms.fixed_effects import add_up

Model = TypeVar("Model", bound=FittedTable)

MOST_ROWS, MOST_LEVELS = 10_000, 30
_QUANTILES = np.array([0.05, *np.arange(1, 10) / 10, 0.95])
_ROWS_AN_EDGE = 10  # or a small table's quantiles would spell out its values
_AVERAGED_ROWS = 20_000  # for curves
_LARGEST = 1e100  # of a prediction, so that its square is finite


def profiled(model: Model, problem: Problem) -> Model:
    fitted = problem.data.whole.sample.examples
    n_rows = len(fitted.weights)
    rows = drawn(n_rows, MOST_ROWS)
    columns = (
        fitted.columns if isinstance(rows, slice) else take_all(fitted.columns, rows)
    )
    weights = np.ones(min(n_rows, MOST_ROWS))
    if (frequencies := fitted.frequencies(model.frequency)) is not None:
        weights = frequencies[rows]
    encoders = model.encoding.encoders
    profiles = [
        _profile(name, column, known_levels(encoders.get(name)) is not None, weights)
        for name in model.needed_columns
        if not isinstance(column := columns[name], Vectors)
    ]
    if model.formula and problem.rows_read > model.record.rows_used:
        profiles = [_with_missing(each, problem) for each in profiles]
    effects = add_up(model.absorbed, columns)[0]
    answers = answers_for(model, columns, len(weights), effects).clip(
        -_LARGEST, _LARGEST
    )
    predictions = [_moments(each, weights) for each in watched(answers)]
    profile = Profile(len(weights), profiles, predictions, _averages(model, problem))
    return replace(model, profile=profile)


def _averages(model: FittedTable, problem: Problem) -> list[list[float]]:
    """Return each part's mean in each score."""
    whole, parts = problem.data.whole, parts_of(model).values()
    sample = whole.sample.examples
    has_moments = model.encoding is whole.sample.coder.encoding  # curves came later
    if not has_moments:
        sample = sample.take(drawn(len(sample.weights), _AVERAGED_ROWS))

    def in_sample(part: Part) -> Floats:
        scores = part.scores(model, sample.columns, len(sample.weights))
        return np.average(scores, 0, sample.frequencies(model.frequency))

    def in_all_rows(part: Part) -> Floats:
        mean = model.coef[:, part.positions] @ whole.moments.mean[part.positions]
        # Fixed effects average 0, but only under the fit's weights.
        rest = Part(effects=part.effects if model.weight else [], offsets=part.offsets)
        return mean + in_sample(rest) if rest.effects or rest.offsets else mean

    return [(in_all_rows if has_moments else in_sample)(p).tolist() for p in parts]


def _profile(
    name: str, column: Column, has_levels: bool, weights: Floats
) -> NumberProfile | LevelProfile | DateProfile:
    is_known = ~is_missing(column)
    missing = _rounded(weights[~is_known].sum() / weights.sum())
    if isinstance(column, Dates):
        return DateProfile(name, missing)
    if has_levels or isinstance(column, Text):
        return _of_levels(name, missing, as_text(column), weights)
    return _of_numbers(name, missing, as_numbers(column)[is_known], weights[is_known])


def _of_numbers(
    name: str, missing: float, values: Floats, weights: Floats
) -> NumberProfile:
    moments, nonzero = _moments(values, weights), np.flatnonzero(values)
    if not len(nonzero):
        return NumberProfile(name, missing, moments, 1.0, [], [])
    order = nonzero[values[nonzero].argsort()]
    values, below = values[order], np.append(0, weights[order].cumsum())
    zeros, shares = _rounded(abs(1 - below[-1] / weights.sum())), below / below[-1]
    # An edge lies just beside a value, which may come back rounded, and on both sides
    # of one that repeats.
    quantiles = _QUANTILES
    if (most := len(values) // _ROWS_AN_EDGE) < len(quantiles):
        quantiles = np.linspace(0, 1, most + 2)[1:-1]
    points = np.unique(values[np.searchsorted(shares[1:], quantiles)])
    gap = 1e-4 * moments.deviation or 1e-6 * abs(moments.mean) or 1e-6
    repeats = np.searchsorted(values, points, "right") - np.searchsorted(values, points)
    is_common = repeats > max(0.02 * len(values), 1)
    edges = np.sort(np.append(points + gap, points[is_common] - gap))
    below = shares[np.searchsorted(values, edges)].round(6).clip(0, 1)
    return NumberProfile(name, missing, moments, zeros, edges.tolist(), below.tolist())


def _of_levels(name: str, missing: float, text: Text, weights: Floats) -> LevelProfile:
    """The share of levels seen once estimates that of unseen ones (Good, 1953)."""
    counts = np.bincount(text.codes + 1, weights, len(text.levels) + 1)[1:]
    common = [
        k for k in np.argsort(-counts, kind="stable")[:MOST_LEVELS] if counts[k] > 1
    ]
    total = counts.sum() or 1
    return LevelProfile(
        name,
        missing,
        int(level_counts(text)[:-1].sum()),
        [text.levels[k] for k in common],
        [_rounded(counts[k] / total) for k in common],
        _rounded(np.count_nonzero(counts == 1) / total),
    )


def _with_missing(profile: Any, problem: Problem) -> Any:
    """A formula's rows are complete, so count in the table, or else take the most."""
    table = problem.table
    if isinstance(table, TableParts):
        share = 1 - problem.data.stats.n_rows / table.n_rows
    else:
        share = is_missing(table.columns[profile.column]).mean()
    return structs.replace(profile, missing=_rounded(share))


def _moments(values: Floats, weights: Floats) -> Moments:
    is_known = ~np.isnan(values)
    if not len(values := values[is_known]):
        return Moments(0, 0.0, 0.0)
    shares = weights[is_known] / weights[is_known].sum()
    mean = float((shares * values).sum())
    return Moments(
        len(values), mean, float((shares * (values - mean) ** 2).sum() ** 0.5)
    )


def _rounded(share: float) -> float:
    return round(float(share), 6)
