"""From a fit of a target's logarithm to the mean in its own units.

exp(score) is the geometric mean, which is too low. The smearing estimate multiplies it
by the mean of exp(residual), and assumes only that the residuals are alike everywhere:
Duan (1983), "Smearing estimate: a nonparametric retransformation method".
"""

from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import structs

from snapline.models.scores.predictions import Predictions
from snapline.objective import Parameters
from snapline.tables.learning.encoded import EncodedRows
from snapline.tables.learning.training import TrainingRows
from snapline.tables.terms.features import linear_scores
from snapline.tables.terms.target import Target


def smeared(rows: TrainingRows, parameters: Parameters) -> Target:
    """Return the rows' target: if it is logged, with the factor of this fit."""
    target = rows.sample.coder.target
    if target.log_shift is None:
        return target
    total = rows.pieces.map(partial(_sum_of_ratios, parameters)).total()
    return structs.replace(target, smearing=float(total / rows.totals.sum()))


def in_own_units(
    held_out: Predictions, training: TrainingRows, parameters: Parameters
) -> Predictions:
    target = smeared(training, parameters)
    predicted = target.unlogged(held_out.predicted, are_fitted=True)
    return replace(held_out, y=target.unlogged(held_out.y), predicted=predicted)


def _sum_of_ratios(parameters: Parameters, rows: EncodedRows) -> float:
    residuals = rows.y - linear_scores(rows.features, *parameters)[:, 0]
    if rows.offset is not None:
        residuals -= rows.offset
    return rows.examples.weights @ np.exp(residuals)
