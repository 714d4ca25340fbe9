"""Choose the penalty and threshold, and score the result on rows that chose nothing.

Validation is nested. To score a fold, the whole procedure runs on the other folds:
learning the encoding, choosing the penalty and threshold by validating among
themselves, and fitting. A path is fitted once for each set of folds, however many of
these inner and outer splits use it, which makes 15 paths where there would be 30.
"""

from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from snapline.data import storage
from snapline.data.parts import LocalParts
from snapline.models.scores.predictions import Predictions, answers_of
from snapline.tables.columns import Floats
from snapline.tables.learning.dataset import Dataset
from snapline.tables.learning.encoded import EncodedRows
from snapline.tables.learning.fits import Fitter
from snapline.tables.learning.grid import AS_WELL, ROWS_TO_SPARE, TIED, Curve, Loss
from snapline.tables.learning.named_fit import NamedFit
from snapline.tables.learning.problem import Problem
from snapline.tables.learning.smearing import in_own_units
from snapline.tables.learning.training import TrainingRows
from snapline.tables.rows.folds import Chosen, Folds
from snapline.tables.thresholds import ThresholdRule

# From so many rows and rows times coefficients, or so many cells, one fold is enough to
# tune another's model. That takes three paths in all.
ENOUGH_ROWS, MUCH_WORK, MANY_CELLS = 1_000, 200_000, 1_000_000

Scored = tuple[Predictions, Predictions]  # a fold's, by the model and by the baseline


@dataclass(frozen=True)
class Selection:
    """What validation among some folds prefers."""

    curve: Curve
    best_step: float  # with a penalty, if any was tried
    needs_no_penalty: bool
    penalty_does_no_harm: bool
    thresholds: dict[float, float] = field(default_factory=dict)  # by step

    @classmethod
    def of(cls, curve: Curve) -> "Selection":
        if not (steps := [step for step in curve if step]):
            return cls(curve, 0.0, True, False)
        best = min(curve[step] for step in steps)
        step = next(
            (step for step in steps if best.allows(curve[step], TIED)), steps[0]
        )
        if (none := curve.get(0)) is None:
            return cls(curve, step, False, False)
        is_harmless = best.mean <= none.mean + AS_WELL * best.error
        return cls(curve, step, best.allows(none, AS_WELL), is_harmless)

    @property
    def step(self) -> float:
        return 0.0 if self.needs_no_penalty else self.best_step


def predictions(
    rows: EncodedRows, scores: Floats, fit: NamedFit, threshold: float | None
) -> Predictions:
    """Set the answers at a fit's `scores` beside the rows' truth."""
    target, weights = rows.coder.target, rows.examples.weights
    answers = answers_of(target.family_at(fit.ancillary), scores, rows.offset)
    return Predictions.of(rows.y, weights, answers, threshold, target.family)


class HeldOut:
    """Rows that face the fits of others."""

    def __init__(self, rows: EncodedRows, fitter: Fitter) -> None:
        self.rows, self.X, self.fitter = rows, rows.matrix(), fitter

    def predictions(self, model: NamedFit, threshold: float | None) -> Predictions:
        coef, intercept = model.parameters
        scores = storage.times(coef, self.X).T + intercept
        return predictions(self.rows, scores, model, threshold)

    def at(self, steps: list[float]) -> list[Predictions]:
        estimates = self.fitter.estimates(steps)
        return [self.predictions(each, None) for each in estimates]


class Validator:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.target = problem, problem.target
        self.data, self.folds = problem.data, problem.data.folds
        self._rows_of = cache(self.data.rows_of)
        self._refitted: NamedFit | None = None
        n_rows, self._splits = len(self.data.sample.weights), self.folds.splits
        cells = n_rows * len(self.data.whole.sample.features)
        is_costly = n_rows >= ENOUGH_ROWS and n_rows * problem.size >= MUCH_WORK
        if is_costly or cells >= MANY_CELLS:
            self._splits = self.folds.few_splits
        self._outer = outer_splits(self.folds)
        choosing = [self.folds.all, *(training for training, _ in self._outer)]
        choosing *= problem.options.validates
        tuning = {t: None for folds in choosing for t, _ in self._splits(folds)}
        begun = LocalParts(partial(self._begin_path, folds) for folds in tuning)
        self._fitters = dict(zip(tuning, begun, strict=True))

    @np.errstate(over="ignore", invalid="ignore")  # a wild row's loss is huge
    def choose(self, folds: Chosen) -> Selection:
        """Pick a penalty and a threshold, looking at no row outside `folds`."""
        if not self.problem.options.validates:
            return self._as_asked()
        parts = [
            self._held_out(self._fitters[t], fold) for t, fold in self._splits(folds)
        ]
        weights = np.concatenate([part.rows.examples.weights for part in parts])
        shares = weights / weights.sum()
        # Errors are those of scoring every row, so that a hold-out is no more lenient.
        coverage = np.sqrt(len(weights) / np.isin(self.data.fold, folds).sum())

        def losses_at(steps: list[float]) -> list[Loss]:
            losses = np.hstack([[p.losses() for p in part.at(steps)] for part in parts])
            means = losses @ shares
            errors = np.linalg.norm(shares * (losses - means[:, None]), axis=1)
            return [*map(Loss, means.tolist(), (coverage * errors).tolist())]

        choice = Selection.of(self.problem.settings.grid.search(losses_at))
        for step in {choice.step, choice.best_step} if self.target.is_binary else ():
            found = Predictions.joined([part.at([step])[0] for part in parts])
            choice.thresholds[step] = threshold_for(self.problem.options.rule, found)
        return choice

    def validate(self) -> tuple[NDArray, Predictions, Predictions]:
        """Return the sample's scored rows, with the model's and baseline's answers."""
        scored = [self._score(*split) for split in self._outer]
        return joined(self.data, self._outer, scored)

    def guess(self, step: float) -> NamedFit | None:
        """Return a fit of fewer rows, for the fit of all to start from."""
        if not self.problem.options.validates:
            return None
        return self._refitted or self._tuning_fit(self.folds.all, step)

    def _as_asked(self) -> Selection:
        """Take no penalty, and the threshold of a rule that needs no rows."""
        choice = Selection.of({})
        if self.target.is_binary:
            choice.thresholds[0] = threshold_for(self.problem.options.rule, None)
        return choice

    def _score(self, training: Chosen, fold: int) -> Scored:
        data, settings, choice = self.data, self.problem.settings, self.choose(training)
        if (fitter := self._fitters.get(training)) is None:
            guess = self._tuning_fit(training, choice.step)
            fitter = Fitter(data.training(training), settings, guess)
        step = (
            choice.step if fitter.estimate(choice.step).is_unique else choice.best_step
        )
        estimate = fitter.estimate(step)
        is_thin = len(data.fold) < ROWS_TO_SPARE * self.problem.size
        if is_thin and not data.validates_on_all:
            # A model of the sample would score visibly worse than one of all the rows.
            estimate = Fitter(data.in_full(training), settings, estimate).estimate(step)
            self._refitted = estimate
        part, threshold = self._held_out(fitter, fold), choice.thresholds.get(step)
        answers, rule = part.predictions(estimate, threshold), self.problem.options.rule
        return beside_baseline(answers, estimate, fitter.rows, part.rows, rule)

    def _tuning_fit(self, folds: Chosen, step: float) -> NamedFit:
        return self._fitters[self._splits(folds)[-1][0]].estimate(step)

    @np.errstate(over="ignore", invalid="ignore")
    def _begin_path(self, training: Chosen) -> Fitter:
        """Fit the steps that depend on no result, so that paths run side by side."""
        fitter = Fitter(self.data.training(training), self.problem.settings)
        fitter.estimates(self.problem.settings.grid.opening)
        return fitter

    def _held_out(self, fitter: Fitter, fold: int) -> HeldOut:
        return HeldOut(fitter.rows.sample.coder(self._rows_of((fold,))), fitter)


def outer_splits(folds: Folds) -> list[tuple[Chosen, int]]:
    """List the splits that score. One fold alone cannot choose a penalty."""
    return [split for split in folds.splits(folds.all) if len(split[0]) > 1]


def joined(
    data: Dataset, splits: list[tuple[Chosen, int]], scored: list[Scored]
) -> tuple[NDArray, Predictions, Predictions]:
    rows = np.concatenate([np.flatnonzero(data.fold == k) for _, k in splits])
    join = partial(replace, fold=data.fold[rows], is_forward=data.folds.in_order)
    models, baselines = zip(*scored, strict=True)
    return rows, join(Predictions.joined(models)), join(Predictions.joined(baselines))


def threshold_for(rule: ThresholdRule, found: Predictions | None) -> float:
    """Without validation, the rule is one that needs no rows."""
    if found is None:
        return rule.choose(*np.empty((3, 0)))
    assert found.probability is not None
    return rule.choose(found.y, found.probability[:, 1], found.weights)


def beside_baseline(
    answers: Predictions,
    estimate: NamedFit,
    training: TrainingRows,
    held_out: EncodedRows,
    rule: ThresholdRule,
) -> Scored:
    """Add the answers from the training rows' target, and any offset, alone."""
    target, constant = held_out.coder.target, NamedFit.constant(training)

    def predict(rows: EncodedRows, threshold: float | None) -> Predictions:
        scores = np.tile(constant.parameters.intercept, (len(rows.y), 1))
        return predictions(rows, scores, constant, threshold)

    threshold = None
    if target.is_binary:
        threshold = threshold_for(rule, predict(training.sample, None))
    baseline = predict(held_out, threshold)
    if target.log_shift is None:
        return answers, baseline
    return (
        in_own_units(answers, training, estimate.parameters),
        in_own_units(baseline, training, constant.parameters),
    )
