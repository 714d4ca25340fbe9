"""Learn a table's curves and pairs: their knots, their smoothing, and which pairs."""

from dataclasses import replace
from functools import cache

import numpy as np

from snapline.data.threads import unlocked_property
from snapline.models.smoothing.likelihood import expected_derivatives
from snapline.models.smoothing.pairs import Residuals, Side, choose_pairs
from snapline.models.smoothing.reml import AdditiveFit
from snapline.tables import limits
from snapline.tables.curves.additive import Additive, Component, entries_of, thinned
from snapline.tables.curves.components import (
    OF_ONE_COLUMN,
    Flexible,
    component_of,
    count_curves,
    is_cosine,
    of_rare_number,
)
from snapline.tables.learning.encoded import EncodedRows
from snapline.tables.learning.training import Describe, TrainingRows
from snapline.tables.terms import tree
from snapline.tables.terms.features import linear_scores, spans

FEWEST_KNOTS, MOST_KNOTS = 4, 128
CURVE_TERMS, PAIR_TERMS = 1_000, 1_600  # in all, for one score
_ROUNDS = 2
_MOST_SIDES, _SEARCHED_ROWS, _RANKED_ROWS = 40, 50_000, 2_000  # for pairs


def learn_curves(
    rows: TrainingRows, pairs: int, describe: Describe, is_exact: bool
) -> tuple[Additive, AdditiveFit]:
    """Settle the terms on the rows' sample, and fit them to all the rows."""
    sample, share, held = rows.sample, rows.family.n_scores**-0.5, rows
    if len(rows.pieces) > 1:  # the sample keeps a score for any class that it lacks
        held = TrainingRows.of(sample)
        held = replace(held, totals=held.totals.clip(1e-9) * (rows.totals > 0))
    affordable = share * CURVE_TERMS / max(count_curves(sample), 1)
    knots = int(min(4 * len(sample.y) ** (1 / 3), MOST_KNOTS, affordable))
    terms = [term for term in sample.coder.encoding.terms if not is_cosine(term)]
    rare = _unsampled(rows) if held is not rows else []
    terms = [term for term in terms if term not in [each.term for each in rare]]
    components = [component_of(t, sample, max(knots, FEWEST_KNOTS)) for t in terms]

    model = Additive(held, components, describe)
    found = model.fit(is_exact=False)
    spare = share * limits.CURVE_TERMS - model.priors.columns[-1].stop
    search = _PairSearch(model, found, terms, int(min(share * PAIR_TERMS, spare)))
    # A refit leaves smaller residuals, in which further pairs may show.
    for _ in range(_ROUNDS):
        if not (added := search.more(model, found, pairs - len(search.taken))):
            break
        strengths = found.strengths | search.strengths
        for name in search.bends:  # beside a pair, its columns may bend anew
            strengths.pop(name, None)
        model = Additive(held, model.components + added, describe)
        found = model.fit(found, strengths, False, search.strengths)
    strengths = found.strengths
    if is_exact and (
        idle := [c for c in model.components[len(terms) :] if c.optional in found.idle]
    ):
        model, found = model.without(idle, found)
    if held is not rows:  # all the rows may show bends that the sample does not
        bends = {each.optional for each in components}
        strengths = {k: v for k, v in strengths.items() if k not in bends}
        model = Additive(rows, model.components + rare, describe)
    elif not is_exact:
        return model, found
    return model, model.fit(found, strengths, is_exact)


def _unsampled(rows: TrainingRows) -> list[Component]:
    """Return the numbers that are constant in the sample, but not in all the rows."""
    features, moments = rows.sample.features, rows.moments
    terms = zip(
        rows.sample.coder.encoding.terms, features, spans(features), strict=True
    )
    varies = (moments.high > moments.low) & (moments.variance > 0)
    return [
        of_rare_number(term, moments.mean[span.start], rows.spreads[span.start])
        for term, feature, span in terms
        if feature.is_single and not np.ptp(feature.values) and varies[span.start]
    ]


class _PairSearch:
    """Finds pairs among the linear `terms`, with so many `cells` in all.

    The last pairs found have first `strengths`, and their columns the groups `bends`.
    """

    def __init__(
        self, model: Additive, found: AdditiveFit, terms: list[tree.Term], cells: int
    ) -> None:
        self.sides = [terms[j] for j in _most_important(model, found, terms)]
        self.examples = thinned(model.rows.sample.examples, _SEARCHED_ROWS)
        self.cells, self.taken = cells, set[tuple[int, int]]()
        self._coder = model.rows.sample.coder
        self._flexible = cache(self._as_flexible)

    def more(self, model: Additive, found: AdditiveFit, most: int) -> list[Component]:
        if not most:
            return []
        rows, noise = model.encode(self.examples), found.dispersion
        scores = rows.with_offset(rows.X.scores(model.priors.raised(found.u)))
        slopes, curvature = expected_derivatives(found.family, scores, rows)
        residuals = Residuals(slopes / noise, curvature / noise)
        pairs = choose_pairs(
            self._side, len(self.sides), residuals, most, self.cells, self.taken
        )
        self.taken |= {pair.sides for pair in pairs}
        self.cells -= sum(len(pair.prior.basis) for pair in pairs)
        self.strengths = {pair.sides: pair.strength * noise for pair in pairs}
        self.bends = [str(self.sides[j]) for pair in pairs for j in pair.sides]
        return [
            Component(
                tree.Product([self._flexible(j, pair.knots).term for j in pair.sides]),
                pair.prior,
                optional=pair.sides,
            )
            for pair in pairs
        ]

    @unlocked_property
    def _sample(self) -> EncodedRows:
        return self._coder(self.examples)

    def _as_flexible(self, position: int, knots: int) -> Flexible:
        return Flexible.of(self.sides[position], self._sample, knots)

    def _side(self, position: int, knots: int) -> Side:
        _, feature, waves = self._flexible(position, knots)
        return Side(entries_of(feature), waves)


def _most_important(
    model: Additive, found: AdditiveFit, terms: list[tree.Term]
) -> list[int]:
    """Return the positions of the terms that may be part of a pair."""
    usable = [
        j
        for j, (term, own) in enumerate(zip(terms, model.components, strict=True))
        if isinstance(term, OF_ONE_COLUMN) and own.prior.groups
    ]
    if len(usable) <= _MOST_SIDES:
        return usable
    features = model.coder(thinned(model.rows.sample.examples, _RANKED_ROWS)).features
    coef = model.priors.raised(found.u)

    def variance(j: int) -> float:
        own = coef[:, model.priors.columns[j + 1]]
        return linear_scores([features[j]], own, np.zeros(len(own))).var(0).sum()

    return sorted(sorted(usable, key=variance)[-_MOST_SIDES:])
