"""Judge cheaply whether curves would help a linear model, and by about how much.

On a few thousand rows, tables of its residuals find the columns and pairs with most
evidence. One penalised Newton step adds those, and is scored by leaving each row out.
"""

import numpy as np
from numpy.typing import NDArray

from snapline.data import Rows
from snapline.data.source import spread_rows
from snapline.families import Location
from snapline.models.scores.predictions import Predictions, answers_of
from snapline.models.smoothing.entries import Entries
from snapline.models.smoothing.likelihood import expected_derivatives, noise_of
from snapline.models.smoothing.pairs import Residuals, screened, table_evidence
from snapline.tables.columns import Floats
from snapline.tables.curves.additive import entries_of
from snapline.tables.curves.knots import knots_of
from snapline.tables.learning.encoded import as_response
from snapline.tables.learning.named_fit import NamedFit
from snapline.tables.learning.problem import Problem
from snapline.tables.terms import tree
from snapline.tables.terms.features import Feature, linear_scores, spans

_FEWEST_ROWS, _MOST_ROWS = 100, 4_000
_BINS, _MOST_LEVELS, _MOST_CLASSES = 6, 32, 12
_MOST_COLUMNS, _IN_PAIRS, _MOST_ADDED = 40, 14, 120
_EVIDENCE = 5.0
_ROUNDING = 1e-10  # of the targets' range, within which a fit is exact
_LONGEST_MOVE = 1.5  # of a log score, beyond which one Newton step is not to be trusted
_CLEAR_SHARE, _CLEAR_ERRORS = 0.04, 2.5  # of a gain that is worth a note


def curves_note(problem: Problem, estimate: NamedFit) -> list[str]:
    """Say what `curves=True` would gain, if that is clear."""
    family, options = problem.target.family_at(estimate.ancillary), problem.options
    if problem.formula or problem.probed or options.degree > 1:
        return []
    if options.group or options.time:  # a gain on these rows says little of new ones
        return []
    is_absolute = not family.is_smooth or (family.has_units and not estimate.ancillary)
    if is_absolute or family.n_scores > _MOST_CLASSES:
        return []
    with np.errstate(all="ignore"):
        share, error = _gain(problem, estimate)
    if not share > _CLEAR_ERRORS * error:
        return []
    measure = "log loss" if problem.target.classes else "deviance"
    if family.is_quadratic:
        measure, share = "RMSE", 1 - max(1 - share, 0) ** 0.5
    elif isinstance(family, Location):
        measure = "MAE"
    return (share > _CLEAR_SHARE) * [
        "Some columns bend or interact. A quick check says that --curves would lower "
        f"the {measure} by about {min(5 * round(20 * share), 95)}% or more."
    ]


def _gain(problem: Problem, estimate: NamedFit) -> tuple[float, float]:
    """Return the share of the loss that would go, and its standard error."""
    whole, target = problem.data.whole, problem.target
    sample, family = whole.sample, target.family_at(estimate.ancillary)
    if (n := min(len(sample.y), _MOST_ROWS)) < _FEWEST_ROWS:
        return 0.0, 0.0
    if any(each.values.ndim > 1 for each in sample.features):
        return 0.0, 0.0
    taken = spread_rows(len(sample.y), n)
    features = [each.take(taken) for each in sample.features]
    y, weights = sample.y[taken], sample.examples.weights[taken]
    offset = None if sample.offset is None else sample.offset[taken]
    rows = Rows(np.empty((n, 0)), as_response(target, y), weights, offset)
    scores = linear_scores(features, *estimate.parameters).T
    slopes, curvature = expected_derivatives(family, rows.with_offset(scores), rows)
    noise = np.divide(*noise_of(family, slopes, curvature, rows))
    if not np.isfinite(slopes / noise).all():
        return 0.0, 0.0
    if family.is_quadratic and np.abs(y - scores).max() < _ROUNDING * np.ptp(y):
        return 0.0, 0.0
    residuals = Residuals(slopes / noise, curvature / noise)

    sizes = np.abs(estimate.parameters.coef).max(0) * whole.spreads
    ranked = np.argsort([-sizes[span].sum() for span in spans(features)], kind="stable")
    usable = (features[j] for j in ranked if 0 < features[j].width <= _MOST_LEVELS)
    columns = [*usable][:_MOST_COLUMNS]
    if (added := _added(columns, residuals)) is None:
        return 0.0, 0.0
    moves = [_left_out_step(*added, *own) for own in zip(*residuals, strict=True)]
    longest = np.inf if family.is_quadratic or family.has_units else _LONGEST_MOVE

    def losses(scores: Floats) -> Floats:
        answers = answers_of(family, scores.T, offset)
        return (
            weights * Predictions.of(y, weights, answers, None, target.family).losses()
        )

    before = losses(scores)
    gains = (
        before - losses(scores + np.clip(moves, -longest, longest))
    ) / before.mean()
    return float(gains.mean()), float(gains.std() / n**0.5)


def _added(
    columns: list[Feature], residuals: Residuals
) -> tuple[Floats, Floats] | None:
    """Return the promising terms as a matrix, and a ridge for each of its columns."""
    codes = [*map(_binned, columns)]
    found = [(table_evidence(each, residuals)[0], j, j) for j, each in enumerate(codes)]
    found += screened(codes[:_IN_PAIRS], residuals)
    added: list[Feature] = []
    ridges: list[float] = []
    for evidence, a, b in sorted(found, reverse=True)[:_MOST_COLUMNS]:
        if evidence < _EVIDENCE:
            break
        cells = codes[a] * (codes[b].max() + 1) + codes[b]
        if a == b and columns[a].is_single:
            knots = knots_of(x := columns[a].values, _BINS + 2)
            feature = tree.Spline(tree.Zero(), (*knots,)).apply(x)
        else:
            place = (np.bincount(cells) > 0).cumsum() - 1
            feature = Feature.of_levels(place[cells], place[-1] + 1)
        if len(ridges) + feature.width <= _MOST_ADDED:
            # A curve may have to undo its column's slope, which no table of bins shows.
            strength = table_evidence(cells, residuals)[1] / (30 if a == b else 1)
            added.append(feature)
            ridges += [strength] * feature.width
    if not added:
        return None
    numbers = [f.values for f in columns if f.is_single and np.ptp(f.values)]
    slopes = [Feature((x - x.mean()) / x.std()) for x in numbers[:_IN_PAIRS]]
    ridges += [residuals.curvature.mean()] * len(slopes)
    X = Entries.beside([*map(entries_of, added + slopes)]).matrix
    return X.astype(np.float32).toarray(), np.array(ridges)


def _binned(feature: Feature) -> NDArray[np.intp]:
    if feature.slots is not None:
        return feature.slots + 1
    ordered = np.sort(feature.values)
    edges = np.unique(ordered[np.arange(1, _BINS) * len(ordered) // _BINS])
    return edges.searchsorted(
        feature.values, "right" if edges[0] > ordered[0] else "left"
    )


def _left_out_step(
    X: Floats, ridge: Floats, slopes: Floats, curvature: Floats
) -> Floats:
    """Return the change in each row's score, by a Newton step on the other rows."""
    scaled = X * np.sqrt(curvature, dtype=X.dtype)[:, None]
    gram = scaled.T @ scaled
    inverse = np.linalg.inv(gram + np.diag(ridge + 1e-5 * gram.diagonal()))
    solved = X @ inverse.astype(X.dtype)
    own = np.einsum("ij,ij->i", solved, X)
    step = solved @ (slopes.astype(X.dtype) @ X)
    return (own * slopes - step) / (1 - own * curvature)
