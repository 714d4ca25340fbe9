"""Learn a table's curves and pairs: their knots, their smoothing, and which pairs."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cache

import numpy as np

from snapline.models.smoothing.likelihood import derivatives
from snapline.models.smoothing.pairs import Residuals, Side, choose_pairs
from snapline.models.smoothing.reml import AdditiveFit
from snapline.tables import limits
from snapline.tables.curves.additive import Additive, Component, entries_of, thinned
from snapline.tables.curves.components import (
    Flexible,
    component_of,
    count_curves,
    is_cosine,
)
from snapline.tables.learning.training import Describe, TrainingRows
from snapline.tables.terms import tree
from snapline.tables.terms.features import linear_scores

FEWEST_KNOTS, MOST_KNOTS = 4, 128
CURVE_TERMS, PAIR_TERMS = 1_000, 1_600  # in all, for one score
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
    components = [component_of(t, sample, max(knots, FEWEST_KNOTS)) for t in terms]

    model = Additive(held, components, describe)
    found = model.fit(is_exact=False)
    spare = share * limits.CURVE_TERMS - model.priors.columns[-1].stop
    cells = int(min(share * PAIR_TERMS, spare))
    added, strengths = _pairs(model, found, terms, pairs, cells) if pairs else ([], {})
    if added or held is not rows:
        model = Additive(rows, components + added, describe)
    elif not is_exact:
        return model, found
    return model, model.fit(found, strengths, is_exact)


def _pairs(
    model: Additive, found: AdditiveFit, terms: list[tree.Term], most: int, cells: int
) -> tuple[list[Component], dict[Hashable, float]]:
    """Return the pairs, and a first strength for each. `terms` are the linear ones."""
    examples = thinned(model.rows.sample.examples, _SEARCHED_ROWS)
    rows, sample = model.encode(examples), model.rows.sample.coder(examples)
    scores = rows.with_offset(rows.X.scores(model.priors.raised(found.u)))
    slopes, curvature = derivatives(found.family, scores, rows)
    residuals = Residuals(slopes / found.dispersion, curvature / found.dispersion)
    sides = [terms[j] for j in _most_important(model, found, terms)]

    @cache
    def flexible(position: int, knots: int) -> Flexible:
        return Flexible.of(sides[position], sample, knots)

    @cache
    def side(position: int, knots: int) -> Side:
        _, feature, waves = flexible(position, knots)
        return Side(entries_of(feature), waves)

    components, strengths = [], {}
    for pair in choose_pairs(side, len(sides), residuals, most, cells):
        factors = [flexible(j, pair.knots).term for j in (pair.first, pair.second)]
        components.append(Component(tree.Product(factors), pair.prior))
        strengths[pair.prior.groups[0]] = pair.strength * found.dispersion
    return components, strengths


def _most_important(
    model: Additive, found: AdditiveFit, terms: list[tree.Term]
) -> list[int]:
    """Return the positions of the terms that may be part of a pair."""
    usable = [
        j
        for j, (term, own) in enumerate(zip(terms, model.components, strict=True))
        if isinstance(term, Flexible.KINDS) and own.prior.groups
    ]
    if len(usable) <= _MOST_SIDES:
        return usable
    features = model.coder(thinned(model.rows.sample.examples, _RANKED_ROWS)).features
    coef = model.priors.raised(found.u)

    def variance(j: int) -> float:
        own = coef[:, model.priors.columns[j + 1]]
        return linear_scores([features[j]], own, np.zeros(len(own))).var(0).sum()

    return sorted(sorted(usable, key=variance)[-_MOST_SIDES:])
