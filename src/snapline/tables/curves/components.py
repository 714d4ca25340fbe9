"""Turn each term of a table's linear encoding into a curve, with its prior."""

from typing import NamedTuple

import numpy as np

from snapline.models.smoothing.priors import LINEAR, Prior, Waves, standardised
from snapline.tables.curves.additive import Component, linear_component, shares_of
from snapline.tables.curves.knots import knots_of, with_margins
from snapline.tables.learning.encoded import EncodedRows
from snapline.tables.terms import tree
from snapline.tables.terms.features import Feature

OF_ONE_COLUMN = tree.Value | tree.Years | tree.Wave | tree.Weekday
_SEASON_KNOTS = 8, 48
_REACH = 2.0  # of a slope beyond the training rows, in widths of their range


class Flexible(NamedTuple):
    """A column's term with a height for each knot or level."""

    term: tree.Term
    feature: Feature
    waves: Waves

    @classmethod
    def of(cls, term: tree.Term, rows: EncodedRows, most: int) -> "Flexible":
        """`term` is `OF_ONE_COLUMN`, and gets at `most` so many knots."""
        waves = Waves.of_levels
        if isinstance(term, tree.Wave):
            period = tree.DAYS_A_YEAR if term.period == "year" else 1.0
            knots = np.linspace(0, period, np.clip(most, *_SEASON_KNOTS), False)
            term, waves = tree.Spline(term.of, (*knots.tolist(),), period), Waves.around
        elif (feature := _evaluated(term, rows)).is_single:
            if isinstance(term, tree.Years):
                if tree.Wave(term.of, "sine", "year") in rows.coder.encoding.terms:
                    # With more than a knot a year, the trend could mimic the season.
                    most = min(most, int(np.ptp(feature.values)) + 2)
                feature = _evaluated(term := term.of, rows)
            knots = knots_of(feature.values, most)
            term, waves = tree.Spline(term, (*knots.tolist(),)), Waves.along
        elif isinstance(term, tree.Value):
            term = tree.AllLevels(term.column)
        feature = _evaluated(term, rows)
        return cls(term, feature, waves(shares_of(feature, rows.examples.weights)))


def is_cosine(term: tree.Term) -> bool:
    """A season's sine stands for the whole season."""
    return isinstance(term, tree.Wave) and term.shape == "cosine"


def count_curves(rows: EncodedRows) -> int:
    return sum(map(_may_bend, rows.coder.encoding.terms, rows.features))


def component_of(term: tree.Term, rows: EncodedRows, knots: int) -> Component:
    """All slopes share one ridge penalty, and each curve's bends have their own."""
    weights, feature, group = rows.examples.weights, _evaluated(term, rows), str(term)
    if not feature.width or (feature.is_single and not np.ptp(feature.values)):
        return Component(term, Prior(np.zeros((feature.width, 0)), []))
    has_levels = isinstance(term, OF_ONE_COLUMN) and not feature.is_single
    if not (has_levels or _may_bend(term, feature)):
        return linear_component(term, feature, weights, LINEAR)
    curve, hats, waves = Flexible.of(term, rows, knots)
    if not isinstance(curve, tree.Spline):
        return Component(curve, waves.prior(group if hats.width > 2 else LINEAR))
    if curve.period:
        slowest = Prior.of(waves.shapes[:, :2], LINEAR)
        return Component(curve, slowest.plus(waves.prior(group)), optional=group)
    wide = with_margins(
        np.array(curve.knots), _evaluated(curve.of, rows).values, _REACH
    )
    line = Prior.of(standardised(wide, np.pad(shares_of(hats, weights), 1)), LINEAR)
    bends = waves._replace(shapes=np.pad(waves.shapes, [(1, 1), (0, 0)], "edge"))
    spline = tree.Spline(curve.of, (*wide.tolist(),))
    return Component(spline, line.plus(bends.prior(group)), optional=group)


def of_rare_number(term: tree.Term, mean: float, spread: float) -> Component:
    """Give a slope to a number that varies only outside a tall table's sample."""
    return Component(term, Prior.of(np.eye(1) / spread, LINEAR), mean)


def _may_bend(term: tree.Term, feature: Feature) -> bool:
    """Whether it is a column's own number, with three values or more."""
    if not (isinstance(term, OF_ONE_COLUMN) and feature.is_single):
        return False
    values = feature.values
    return bool(((values > values.min()) & (values < values.max())).any())


def _evaluated(term: tree.Term, rows: EncodedRows) -> Feature:
    return term.evaluate(rows.coder.encoding.encoders, rows.examples.columns)
