"""Score an additive model on rows that chose none of its knots, smoothing or pairs."""

from collections.abc import Callable
from functools import partial

from numpy.typing import NDArray

from snapline.data.parts import LocalParts
from snapline.models.scores.predictions import Predictions
from snapline.models.smoothing.reml import AdditiveFit
from snapline.tables.curves.additive import Additive
from snapline.tables.learning.encoded import EncodedRows
from snapline.tables.learning.named_fit import NamedFit
from snapline.tables.learning.problem import Problem
from snapline.tables.learning.training import TrainingRows
from snapline.tables.rows.folds import Chosen
from snapline.tables.terms.features import linear_scores
from snapline.tables.validating.validation import (
    Scored,
    beside_baseline,
    joined,
    outer_splits,
    predictions,
    threshold_for,
)

Learner = Callable[[TrainingRows], tuple[Additive, AdditiveFit]]


def validate(
    problem: Problem, learn: Learner
) -> tuple[NDArray, Predictions, Predictions]:
    """Return the sample's scored rows, with the model's and baseline's answers."""
    splits = outer_splits(problem.data.folds)
    scored = LocalParts(partial(_score, problem, learn, *split) for split in splits)
    return joined(problem.data, splits, scored.gather())


def _score(problem: Problem, learn: Learner, training: Chosen, fold: int) -> Scored:
    rows = problem.data.sampled(training)
    if rows.is_degenerate:
        estimate = NamedFit.constant(rows)
    else:
        model, found = learn(rows)
        rows, estimate = model.recoded, model.estimate(found)

    def predict(own: EncodedRows, threshold: float | None) -> Predictions:
        scores = linear_scores(own.features, *estimate.parameters)
        return predictions(own, scores, estimate, threshold)

    coder, threshold = rows.sample.coder, None
    if problem.target.is_binary:
        seen = predict(coder(rows.sample.examples), None)
        threshold = threshold_for(problem.options.rule, seen)
    held_out = coder(problem.data.rows_of((fold,)))
    answers = predict(held_out, threshold)
    return beside_baseline(answers, estimate, rows, held_out, problem.options.rule)
