"""Judge cheaply whether curves would help a linear model, and by about how much.

On a few thousand rows, tables of its residuals find the columns and pairs with most
evidence. One penalised Newton step adds those, and is scored by leaving each row out.
"""

import numpy as np

from snapline.data import Rows
from snapline.data.source import spread_rows
from snapline.families import Location
from snapline.models.scores.predictions import Predictions, answers_of
from snapline.models.smoothing.likelihood import derivatives, noise_of
from snapline.models.smoothing.pairs import Residuals, screened, table_evidence
from snapline.tables.columns import Floats
from snapline.tables.learning.encoded import as_response
from snapline.tables.learning.named_fit import NamedFit
from snapline.tables.learning.problem import Problem
from snapline.tables.terms.features import Feature, design_matrix, linear_scores, spans

_FEWEST_ROWS, _MOST_ROWS = 100, 4_000
_BINS, _MOST_LEVELS, _MOST_CLASSES = 6, 32, 12
_MOST_COLUMNS, _IN_PAIRS, _ADDED = 40, 10, 8
_EVIDENCE = 5.0
_CLEAR_SHARE, _CLEAR_ERRORS = 0.04, 2.5  # of a gain that is worth a note


def curves_note(problem: Problem, estimate: NamedFit) -> list[str]:
    """Say what `curves=True` would gain, if that is clear."""
    family, options = problem.target.family_at(estimate.ancillary), problem.options
    if problem.formula or problem.probed or options.degree > 1:
        return []
    if options.group or options.time:  # a gain on these rows says little of new ones
        return []
    if not family.is_smooth or family.n_scores > _MOST_CLASSES:
        return []
    with np.errstate(all="ignore"):
        share, error = _gain(problem, estimate)
    if not share > _CLEAR_ERRORS * error:
        return []
    measure = "log loss" if problem.target.classes else "deviance"
    if family.is_quadratic:
        measure, share = "RMSE", 1 - (1 - share) ** 0.5
    elif isinstance(family, Location):
        measure = "MAE"
    return (share > _CLEAR_SHARE) * [
        "Some columns bend or interact. A quick check says that --curves would lower "
        f"the {measure} by roughly {5 * round(20 * share)}%."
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
    slopes, curvature = derivatives(family, rows.with_offset(scores), rows)
    noise = np.divide(*noise_of(family, slopes, curvature, rows))
    if not np.isfinite(slopes / noise).all():
        return 0.0, 0.0
    residuals = Residuals(slopes / noise, curvature / noise)

    sizes = np.abs(estimate.parameters.coef).max(0) * whole.spreads
    ranked = np.argsort([-sizes[span].sum() for span in spans(features)], kind="stable")
    usable = (features[j] for j in ranked if 0 < features[j].width <= _MOST_LEVELS)
    columns = [*usable][:_MOST_COLUMNS]
    if (added := _added(columns, residuals)) is None:
        return 0.0, 0.0
    moves = [_left_out_step(*added, *own) for own in zip(*residuals, strict=True)]

    def losses(scores: Floats) -> Floats:
        answers = answers_of(family, scores.T, offset)
        return (
            weights * Predictions.of(y, weights, answers, None, target.family).losses()
        )

    before = losses(scores)
    gains = (before - losses(scores + moves)) / before.mean()
    return float(gains.mean()), float(gains.std() / n**0.5)


def _added(
    columns: list[Feature], residuals: Residuals
) -> tuple[Floats, Floats] | None:
    """Return the promising tables as a matrix, and a ridge for each column."""
    codes = [*map(_binned, columns)]
    tables = [(*table_evidence(each, residuals), each) for each in codes]
    for _, a, b in sorted(screened(codes[:_IN_PAIRS], residuals), reverse=True)[
        :_ADDED
    ]:
        cells = codes[a] * (codes[b].max() + 1) + codes[b]
        tables.append((*table_evidence(cells, residuals), cells))
    best = sorted(tables, key=lambda table: -table[0])[:_ADDED]
    if not (best := [table for table in best if table[0] > _EVIDENCE]):
        return None
    added, ridges = [], []
    for _, strength, cells in best:
        used, slots = np.unique(cells, return_inverse=True)
        added.append(Feature.of_levels(slots, len(used)))
        ridges += [strength] * len(used)
    # The slopes may change too, which frees the steps from making up for them.
    numbers = [f.values for f in columns if f.is_single and np.ptp(f.values)][
        :_IN_PAIRS
    ]
    added += [Feature((x - x.mean()) / x.std()) for x in numbers]
    ridges += [residuals.curvature.mean()] * len(numbers)
    return design_matrix(added, of_rows=1), np.array(ridges)


def _binned(feature: Feature) -> Floats:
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
    scaled = X * np.sqrt(curvature)[:, None]
    solved = X @ np.linalg.inv(scaled.T @ scaled + np.diag(ridge))
    own = np.einsum("ij,ij->i", solved, X)
    return (own * slopes - solved @ (slopes @ X)) / (1 - own * curvature)
