"""The metrics of each family, from sums that add up over blocks of rows."""

from functools import partial

import numpy as np

from snapline.arrays import Array
from snapline.data import Rows, Source
from snapline.families import CrossEntropy, Family, Location
from snapline.models.scores.deviance import DevianceTotals
from snapline.models.scores.predictions import Predictions, answers_of
from snapline.models.scores.totals import ErrorTotals, Totals, final_scores


def score(
    source: Source, family: Family, parameters: tuple[Array, Array]
) -> dict[str, float]:
    """Return a model's metrics on some rows, by name."""
    from snapline.models.prediction import reduce_scores

    return final_scores(
        reduce_scores(source, parameters, partial(_totals, family)), None
    )


def _totals(family: Family, scores: Array, rows: Rows) -> Totals:
    scores, y = np.asarray(scores), np.asarray(rows.y)
    weights = np.ones(len(y)) if rows.weights is None else np.asarray(rows.weights)
    if family.is_quadratic:
        return ErrorTotals.of(y[:, 0], scores[0], weights)
    if isinstance(family, Location):
        return Predictions.of(y, weights, scores[0], None, family).totals()
    if not isinstance(family, CrossEntropy):
        return DevianceTotals.of(family, y, scores[0], weights)
    answers = answers_of(family, scores.T)
    return Predictions.of(family.classes(y), weights, answers, None, family).totals()
