"""Fit and validate a table's additive model, by `curves=True` or by a formula."""

import warnings
from functools import partial
from typing import NamedTuple

from numpy.typing import NDArray

from snapline import progress
from snapline.data.threads import Background
from snapline.errors import SeparationError
from snapline.models.scores.predictions import Predictions
from snapline.tables import limits
from snapline.tables.columns import Vectors
from snapline.tables.curves import shapes
from snapline.tables.curves.components import count_curves
from snapline.tables.curves.learning import FEWEST_KNOTS, learn_curves
from snapline.tables.curves.smooths import (
    check_smooths,
    clusters_of,
    findings_of,
    learn_smooths,
)
from snapline.tables.curves.validation import validate
from snapline.tables.learning.named_fit import NamedFit
from snapline.tables.learning.problem import Problem
from snapline.tables.learning.training import TrainingRows
from snapline.tables.learning.unpenalised import Unpenalised
from snapline.tables.record import Contribution
from snapline.tables.validating.effects import Findings, describe_rows

PAIRS = 30
_NO_NOISE = 1e-12  # a dispersion at which a fit is exact, and its steps meet rounding


class Curved(NamedTuple):
    rows: TrainingRows
    estimate: NamedFit
    spreads: list[float]
    contributions: list[Contribution]
    findings: Findings
    validated: tuple[NDArray, Predictions, Predictions] | None


def fit_curves(problem: Problem) -> Curved:
    options, data = problem.options, problem.data
    clusters = clusters_of(problem) if problem.formula else ()
    describe = partial(
        describe_rows, options.frequency, clusters, data.stats.case_sensitive
    )
    if problem.formula:
        knots = problem.formula.smooths
        check_smooths(data.whole, knots)
        _check_size(problem, sum(knots.values()))
        learn = partial(learn_smooths, knots=knots, aliased=_aliased(problem))
    else:
        _check_columns(problem)
        _check_size(problem, (FEWEST_KNOTS + 1) * count_curves(data.whole.sample))
        pairs = PAIRS if options.pairs is None else int(options.pairs)
        learn = partial(learn_curves, pairs=pairs)
    progress.report("smoothing")
    learn = partial(learn, describe=describe)
    whole = Background(partial(learn, data.whole, is_exact=True))
    try:
        validated = None
        if options.validates:
            validated = validate(problem, partial(learn, is_exact=False))
        model, found = whole.result()
    finally:
        whole.abandon()
    unit = data.whole.moments.variance[-1] if found.family.is_quadratic else 1
    if not found.converged and found.dispersion > _NO_NOISE * unit:
        warnings.warn("The curves stopped short of their optimum.", stacklevel=6)
    measured = shapes.measured_rows(model)
    spreads = shapes.term_spreads(measured)
    if problem.formula:
        findings, root = findings_of(problem, model, found, spreads)
        roots = [root]
    else:
        findings = Findings(None, [])
        roots = [found.dispersion**0.5 * root for root in found.roots]
    contributions = shapes.contributions(model, found, roots, measured)
    if problem.formula:
        contributions = [c for c in contributions if c.columns[0] in knots]
    estimate = model.estimate(found)
    return Curved(model.recoded, estimate, spreads, contributions, findings, validated)


def _aliased(problem: Problem) -> tuple[int, ...]:
    """Find collinear or separating terms in the straight model, which is its core."""
    straight = Unpenalised(problem.data.whole, is_firth=False)
    if straight.is_separated:
        raise SeparationError(f"{straight.obstacle} Drop the term, or use --curves.")
    return (*straight.columns.aliased(),) if straight.solution.redundant else ()


def _check_columns(problem: Problem) -> None:
    columns = problem.data.sample.columns
    for name in problem.data.plan.roles:
        if name in problem.probed or isinstance(columns[name], Vectors):
            raise ValueError(
                f"--curves is for numbers, dates and levels, and `{name}` is text or "
                "vectors. --drop it, or leave out --curves."
            )


def _check_size(problem: Problem, knots: int) -> None:
    n_scores = problem.target.n_scores
    size, most = (
        len(problem.data.whole.names) + knots,
        limits.CURVE_TERMS / n_scores**0.5,
    )
    if size > most:
        classes = f" for {n_scores} classes" * (n_scores > 1)
        raise ValueError(
            f"With curves the model has at least {size:,} terms, and the limit is "
            f"{int(most):,}{classes}. Leave out columns, or pool rare levels."
        )
