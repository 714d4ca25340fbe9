"""Learn a table's curves and pairs: their knots, their smoothing, and which pairs."""

import os
from dataclasses import replace
from functools import cache

import numpy as np

from snapline.data.source import spread_rows
from snapline.models.smoothing import priors
from snapline.models.smoothing.likelihood import derivatives
from snapline.models.smoothing.pairs import Residuals, Side, choose_pairs
from snapline.models.smoothing.priors import LINEAR, Prior, Waves
from snapline.models.smoothing.reml import AdditiveFit
from snapline.tables import limits
from snapline.tables.curves.additive import (
    Additive,
    Component,
    entries_of,
    linear_component,
    shares_of,
)
from snapline.tables.curves.knots import knots_of, with_margins
from snapline.tables.learning.encoded import EncodedRows
from snapline.tables.learning.training import Describe, TrainingRows
from snapline.tables.terms import tree
from snapline.tables.terms.features import Feature

FEWEST_KNOTS, MOST_KNOTS = 4, int(os.environ.get("MK", 96))
CURVE_TERMS, PAIR_TERMS = 1_000, 1_600  # in all, for one score
_MOST_SIDES, _SEARCHED_ROWS = 40, 50_000  # for pairs
# How far a slope goes on beyond the training rows, in widths of their range.
_REACH, _TREND_REACH = float(os.environ.get("REACH", 0.25)), 2.0


def learn_curves(
    rows: TrainingRows, pairs: int, describe: Describe, is_exact: bool
) -> tuple[Additive, AdditiveFit]:
    """Settle the terms on the rows' sample, and fit them to all the rows."""
    sample, share = rows.sample, rows.family.n_scores**-0.5
    held = TrainingRows.of(sample) if len(rows.pieces) > 1 else rows
    held = replace(held, totals=np.where(rows.totals > 0, held.totals.clip(1e-9), 0))
    linear = zip(sample.coder.encoding.terms, sample.features, strict=True)
    terms = [t for t, f in linear if _varies(f) and not _is_cosine(t)]
    knots = float(os.environ.get("KN", 2.5)) * len(sample.y) ** (1 / 3)
    knots = int(
        min(knots, MOST_KNOTS, share * CURVE_TERMS / max(count_curves(rows), 1))
    )
    components = [_component(t, sample, max(knots, FEWEST_KNOTS)) for t in terms]
    unused = [t for t in sample.coder.encoding.terms if t not in terms]
    components += [_held_at_zero(t, sample) for t in unused if not _is_cosine(t)]

    model = Additive(held, components, describe)
    found, strengths = model.fit(is_exact=False), {}
    if pairs:
        spare = share * limits.CURVE_TERMS - model.priors.columns[-1].stop
        cells = int(min(share * PAIR_TERMS, spare))
        more, strengths = _pairs(model, found, terms, pairs, cells)
        components = components + more
    if held.pieces is rows.pieces and not (strengths or is_exact):
        return model, found
    model = Additive(rows, components, describe)
    return model, model.fit(found, strengths, is_exact)


def count_curves(rows: TrainingRows) -> int:
    sample = rows.sample
    linear = zip(sample.coder.encoding.terms, sample.features, strict=True)
    return sum(_may_bend(term, feature) for term, feature in linear)


def _varies(feature: Feature) -> bool:
    return bool(feature.width and (feature.slots is not None or np.ptp(feature.values)))


def _is_cosine(term: tree.Term) -> bool:
    """A season's sine stands for the whole season."""
    return isinstance(term, tree.Wave) and term.shape == "cosine"


def _may_bend(term: tree.Term, feature: Feature) -> bool:
    if not (
        isinstance(term, tree.Value | tree.Years | tree.Wave) and feature.is_single
    ):
        return False
    values = feature.values
    return bool(((values > values.min()) & (values < values.max())).any())


def _evaluated(term: tree.Term, rows: EncodedRows) -> Feature:
    return term.evaluate(rows.coder.encoding.encoders, rows.examples.columns)


def _held_at_zero(term: tree.Term, rows: EncodedRows) -> Component:
    return Component(term, Prior(np.zeros((_evaluated(term, rows).width, 0)), []))


def _flexible(
    term: tree.Term, rows: EncodedRows, most: int
) -> tuple[tree.Term, Feature, Waves] | None:
    """Return a column's term with a height for each knot or level, and its waves."""
    weights, feature = rows.examples.weights, _evaluated(term, rows)
    waves = Waves.along
    if isinstance(term, tree.Wave):
        period = tree.DAYS_A_YEAR if term.period == "year" else 1.0
        knots = np.linspace(0, period, min(max(most, 8), 48), endpoint=False)
        term, waves = tree.Spline(term.of, (*knots.tolist(),), period), Waves.around
    elif isinstance(term, tree.Value | tree.Years) and feature.is_single:
        term = term.of if isinstance(term, tree.Years) else term
        term = tree.Spline(
            term, (*knots_of(_evaluated(term, rows).values, most).tolist(),)
        )
    elif isinstance(term, tree.Value):
        term, waves = tree.AllLevels(term.column), Waves.of_levels
    elif isinstance(term, tree.Weekday):
        waves = Waves.of_levels
    else:
        return None
    feature = _evaluated(term, rows)
    return term, feature, waves(shares_of(feature, weights))


def _component(term: tree.Term, rows: EncodedRows, knots: int) -> Component:
    """A number's slope shares one ridge penalty, and its bends have their own."""
    weights, feature = rows.examples.weights, _evaluated(term, rows)
    is_plain = feature.is_single and not _may_bend(term, feature)
    if is_plain or not (flexible := _flexible(term, rows, knots)):
        return linear_component(term, feature, weights, LINEAR)
    curve, hats, waves = flexible
    group = str(term)
    if not isinstance(curve, tree.Spline):
        mode = os.environ.get("LEV", "own")
        return Component(
            curve, waves.prior(group if hats.width > 2 and mode == "own" else LINEAR)
        )
    if curve.period:
        return Component(
            curve, Prior.of(waves.shapes[:, :2], LINEAR).plus(waves.prior(group))
        )
    reach = _TREND_REACH if isinstance(term, tree.Years) else _REACH
    values = _evaluated(curve.of, rows).values
    wide = with_margins(np.array(curve.knots), values, reach)
    line = priors.standardised(wide, np.pad(shares_of(hats, weights), 1))
    bends = waves._replace(shapes=np.pad(waves.shapes, [(1, 1), (0, 0)], "edge"))
    prior = Prior.of(line, LINEAR).plus(bends.prior(group))
    return Component(tree.Spline(curve.of, (*wide.tolist(),)), prior)


def _pairs(
    model: Additive, found: AdditiveFit, terms: list[tree.Term], most: int, cells: int
) -> tuple[list[Component], dict]:
    """Return the pairs of the columns that matter most, and first strengths for them."""
    sample, family = model.rows.sample, found.family
    n_rows = len(sample.y)
    if n_rows > _SEARCHED_ROWS:
        sample = sample.coder(sample.examples.take(spread_rows(n_rows, _SEARCHED_ROWS)))
    rows = model.encode(sample.examples)
    coef = model.priors.raised(found.u)
    scores = rows.with_offset(rows.X.scores(coef))
    slopes, curvature = derivatives(family, scores, rows)
    residuals = Residuals(slopes / found.dispersion, curvature / found.dispersion)

    @cache
    def flexible(position: int, knots: int) -> tuple[tree.Term, Feature, Waves] | None:
        return _flexible(terms[position], sample, knots)

    means = rows.X.sums(rows.weights[None])[0]
    sizes = [np.sum(coef[:, at] ** 2 * means[at]) for at in model.priors.columns[1:]]
    sizes = [
        size * (1 if len(each.prior.basis) > 1 else each.prior.basis[0, 0] ** -2)
        if each.prior.groups
        else 0
        for size, each in zip(sizes, model.components, strict=True)
    ]
    order = sorted(range(len(terms)), key=lambda j: -sizes[j])
    kinds = tree.Value | tree.Years | tree.Wave | tree.Weekday
    sides = sorted([j for j in order if isinstance(terms[j], kinds)][:_MOST_SIDES])

    @cache
    def side(position: int, knots: int) -> Side:
        _, feature, waves = flexible(sides[position], knots)
        return Side(entries_of(feature), waves)

    chosen = choose_pairs(side, len(sides), residuals, most, cells)
    components = [
        Component(
            tree.Product([flexible(sides[j], p.knots)[0] for j in (p.first, p.second)]),
            p.prior,
        )
        for p in chosen
    ]
    return components, {
        p.prior.groups[0]: p.strength * found.dispersion for p in chosen
    }
