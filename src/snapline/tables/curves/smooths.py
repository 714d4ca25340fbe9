"""A formula with s(x): its splines beside unpenalised terms, and their errors."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from snapline.models.inference import Sampling
from snapline.models.inference.estimates import Estimates, at_zero, lengths
from snapline.models.inference.sampling import CLUSTERED, describe
from snapline.models.smoothing import priors
from snapline.models.smoothing.covariance import covariance_root
from snapline.models.smoothing.priors import FREE, Prior
from snapline.models.smoothing.reml import AdditiveFit
from snapline.tables.columns import Floats
from snapline.tables.curves.additive import (
    Additive,
    Component,
    linear_component,
    shares_of,
)
from snapline.tables.curves.knots import knots_of, with_margins
from snapline.tables.learning.problem import Problem
from snapline.tables.learning.training import Describe, TrainingRows
from snapline.tables.record import Effects, Uncertainty, finite
from snapline.tables.terms import tree
from snapline.tables.terms.features import Feature, spans
from snapline.tables.tested import Tested
from snapline.tables.validating.effects import Findings, on_omitted

_QUANTILES = 20_000  # stand in for more values
_REACH = 0.5  # of a straight end, in widths of the range


def check_smooths(rows: TrainingRows, names: Collection[str]) -> None:
    """Refuse a curve that cannot bend, or that has no constant to stand on."""
    terms = rows.sample.coder.encoding.terms
    if not (rows.has_intercept or any(map(_holds_constant, terms))):
        raise ValueError("s() has a mean of 0, so the formula needs its intercept.")
    for term, feature in zip(terms, rows.sample.features, strict=True):
        if not (isinstance(term, tree.Computed) and term.name in names):
            continue
        if (count := len(np.unique(feature.values))) < 3:
            raise ValueError(
                f"{term.name} needs three distinct values to bend at, and has {count}. "
                f"Write {term.name[2:-1]} alone."
            )


def _holds_constant(term: tree.Term) -> bool:
    if isinstance(term, tree.Product):
        return all(map(_holds_constant, term.of))
    return isinstance(term, tree.AllLevels | tree.Not)


def learn_smooths(
    rows: TrainingRows,
    knots: dict[str, int],
    aliased: tuple[int, ...],
    describe: Describe,
    is_exact: bool,
) -> tuple[Additive, AdditiveFit]:
    """In the rows' linear encoding each s(x) is x, under a name in `knots`.

    The columns of that encoding which are `aliased` get no coefficient.
    """
    sample = rows.sample
    weights, features = sample.examples.weights, sample.features

    def component(term: tree.Term, feature: Feature, span: slice) -> Component:
        is_kept = ~np.isin(np.arange(span.start, span.stop), aliased)
        values = feature.values  # which a fold may have too few of for a curve
        if isinstance(term, tree.Computed) and term.name in knots and np.ptp(values):
            x = tree.Computed(term.name[2:-1], term.of)
            return _smooth(x, values, knots[term.name], is_kept)
        own = linear_component(term, feature, weights, FREE)
        prior = Prior.of(own.prior.basis[:, is_kept], FREE)
        return Component(term, prior, own.centre * rows.has_intercept)

    terms = sample.coder.encoding.terms
    components = [*map(component, terms, features, spans(features))]
    model = Additive(replace(rows, omitted=aliased), components, describe)
    return model, model.fit(is_exact=is_exact)


def _smooth(
    x: tree.Computed, values: Floats, most: int, has_slope: NDArray
) -> Component:
    ranks = np.linspace(0, len(values) - 1, min(len(values), _QUANTILES))
    values = np.sort(values)[ranks.round().astype(np.intp)]
    knots = with_margins(knots_of(values, most), values, _REACH)
    spline = tree.Spline(x, (*knots.tolist(),))
    shares = shares_of(spline.apply(values), np.ones(len(values)))
    line = Prior.of(priors.standardised(knots, shares)[:, has_slope], FREE)
    return Component(spline, line.plus(priors.bending(knots, shares, x.name)))


def findings_of(
    problem: Problem, model: Additive, found: AdditiveFit, spreads: list[float]
) -> tuple[Findings, Floats]:
    """Return the unpenalised terms' effects, and the covariance's root in u."""
    options, stats, family = problem.options, problem.data.stats, found.family
    clusters = clusters_of(problem)
    sampling = Sampling(stats.count, options.weight is not None, clusters, n_effects=0)
    kind = sampling.errors(options.errors, family)
    root, n_clusters = covariance_root(
        model.likelihood, found, stats.count, kind != "classical"
    )
    own, ancillary = np.vsplit(root, [len(model.priors.group)])
    freedom = float(max(stats.count - found.freedom.sum(), 1))
    has_noise = family.is_quadratic and kind == "classical"
    raised = model.priors.raised(own.T).T
    estimates = Estimates(
        theta=model.priors.raised(found.u),
        centre=model.centre,
        spread=np.where(np.greater(spreads, 0), spreads, 1),
        roots=(raised,),
        scale=1.0,
        blind=np.empty((len(raised), 0)),
        has_error=np.atleast_2d(raised.any(1)),
        freedom=(n_clusters - 1 if n_clusters else freedom)
        if family.has_dispersion
        else np.inf,
        noise=float(found.dispersion * stats.weight_unit) ** 0.5 if has_noise else None,
        ancillary=(ancillary,) * bool(ancillary.size),
    )
    coef, intercept = model.estimate(found).parameters
    values = np.append(intercept, coef)
    figures = estimates.figures(values, lengths(at_zero(raised, model.centre)), 0.95)
    is_curve = [isinstance(each.term, tree.Spline) for each in model.components]
    widths = [len(each.prior.basis) for each in model.components]
    encoding = model.coder.encoding
    effects = Effects(
        terms=encoding.names(),
        estimates=[values.tolist()],
        spreads=spreads,
        references=encoding.references(),
        rows=stats.count,
        errors=kind,
        errors_in_words=describe(kind, clusters, (n_clusters,) * (kind == CLUSTERED)),
        uncertainty=Uncertainty(
            *([*map(finite, figures[key])] for key in Uncertainty.__struct_fields__)
        ),
        statistics={"effective_df": float(found.freedom.sum())}
        | ({"residual_sd": found.dispersion**0.5} if has_noise else {}),
        omitted=np.flatnonzero(
            np.repeat(is_curve, widths) | ~raised[1:].any(1)
        ).tolist(),
        ancillary=family.ancillary.tolist(),
    )
    notes = [*on_omitted(model.rows)]
    return Findings(effects, notes, tested=Tested(estimates, encoding)), own


def clusters_of(problem: Problem) -> tuple[str, ...]:
    """A group that was asked for clusters the errors, as for any formula."""
    options = problem.options
    if options.cluster or options.errors or not problem.is_grouped_as_asked:
        return (*options.cluster,)
    return (str(options.group),)
