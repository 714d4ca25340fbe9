"""Choose the penalty and threshold, and score the result on rows that chose nothing.

Validation is nested. To score a fold, the whole procedure runs on the other folds:
learning the encoding, choosing the penalty and threshold by validating among
themselves, and fitting. A path is fitted once for each set of folds, however many of
these inner and outer splits use it, which makes 15 paths where there would be 30.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from snapline.families import Poisson
from snapline.models.scores.deviance import deviances
from snapline.models.scores.predictions import Predictions, log_losses
from snapline.tables.columns import Floats, take_all
from snapline.tables.learning.design import Fitter, Line
from snapline.tables.learning.problem import Problem
from snapline.tables.learning.training import HeldTraining, Training
from snapline.tables.terms.features import Feature, linear_scores
from snapline.tables.terms.target import Target
from snapline.tables.validating.folds import Chosen
from snapline.tables.validating.penalties import Penalties
from snapline.tables.validating.scores import answers_of, log_means

# Differences in validation loss, in standard errors of the lowest. Of penalties that
# are tied the strongest is the safest, and no penalty is the easiest to explain.
TIED, AS_WELL = 0.1, 0.4
PAST_THE_BEST = 1.01  # times the lowest validation loss
KEPT_CELLS = 8_000_000


@dataclass(frozen=True)
class Selection:
    """What validation among some folds prefers. Steps are positions on the path."""

    losses: Floats  # the mean loss at each step
    best_penalised: int
    needs_no_penalty: bool
    penalty_does_no_harm: bool
    thresholds: dict[int, float | None]

    def step(self, unpenalised_exists: bool) -> int:
        is_last = self.needs_no_penalty and unpenalised_exists
        return len(self.losses) - 1 if is_last else self.best_penalised


class Validator:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.target, self.folds = problem, problem.target, problem.folds
        self.y, self.weights = problem.y, problem.weights
        self._paths: dict[Chosen, tuple[list[Line], Iterator[Line]]] = {}
        self._refitted: tuple[int, Line] | None = None
        # A path may be taken further at any time, but only so many keep their rows.
        self._most_kept = (
            problem.penalties.stops_early * (KEPT_CELLS // problem.cells) or 1
        )
        self._encoding = encoding_of = cache(problem.encoding_of)
        self._design = lru_cache(self._most_kept)(
            lambda folds: Fitter(
                problem.training(encoding_of(folds), folds), problem.options.firth
            )
        )

    def choose(self, folds: Chosen) -> Selection:
        """Pick a penalty and a threshold, looking at no row outside `folds`."""
        parts = [self._held_out(*split) for split in self.folds.splits(folds)]
        if self.problem.penalties.stops_early and len(parts) > self._most_kept:
            for part in parts:  # in step, each would encode its rows again and again
                self._losses([part])
        rows, share, losses = self._losses(parts)
        mean = losses @ share
        tries_none = self.problem.penalties.steps[len(mean) - 1] == 0
        best = int(np.argmin(mean[: max(1, len(mean) - tries_none)]))
        error = np.linalg.norm(share * (losses[best] - mean[best]))
        as_well = tries_none and bool(mean[-1] <= mean[best] + AS_WELL * error)
        harmless = best < len(mean) - 1 and mean[best] <= mean[-1] + AS_WELL * error
        best = int(np.argmax(mean <= mean[best] + TIED * error))
        thresholds: dict[int, float | None] = dict.fromkeys([best, len(mean) - 1])
        for step in thresholds if self.target.is_binary else ():
            chance = np.concatenate([part.answers(step)[:, 1] for part in parts])
            thresholds[step] = self.problem.rule.choose(self.y[rows], chance, share)
        return Selection(mean, best, as_well, bool(harmless), thresholds)

    def _losses(self, parts: list["_HeldOut"]) -> tuple[NDArray, Floats, Floats]:
        """Return the rows, their shares, and their losses at each step worth taking."""
        penalties = self.problem.penalties
        rows = np.concatenate([part.rows for part in parts])
        share = self.weights[rows] / self.weights[rows].sum()
        stride = 1 if penalties.stops_early else len(penalties.steps)
        found, means = [], []
        for first in range(0, len(penalties.steps), stride):
            steps = range(first, first + stride)
            found.append(np.hstack([p.losses(self.y[p.rows], steps) for p in parts]))
            means.append(found[-1][-1] @ share)
            if means[-1] > PAST_THE_BEST * min(means):
                break
        return rows, share, np.vstack(found)

    def validate(self) -> tuple[NDArray, Predictions, Predictions]:
        """Return the rows scored, the model's predictions, and the baseline's."""
        rows, model, baseline = [], [], []
        for training, fold in self.folds.splits(self.folds.all):
            if len(training) < 2:  # nothing to choose a penalty with
                continue
            part, choice = self._held_out(training, fold), self.choose(training)
            step = choice.step(
                choice.needs_no_penalty and part.line(len(choice.losses) - 1).is_unique
            )
            truth = self.y[part.rows], self.weights[part.rows]
            rows.append(part.rows)
            answers = part.answers_of(self._in_full(training, step, part.line(step)))
            model.append(Predictions.of(*truth, answers, choice.thresholds[step]))
            baseline.append(self._baseline(training, part))
        self._design.cache_clear()
        scored = np.concatenate(rows)
        family = Poisson() if self.target.is_count else None
        homes, is_forward = self.folds.fold[scored], self.folds.in_order
        held_out, constant = (
            replace(
                Predictions.joined(each),
                family=family,
                fold=homes,
                is_forward=is_forward,
            )
            for each in (model, baseline)
        )
        return scored, held_out, constant

    def guess(self, step: int) -> Line | None:
        """Return a fit of fewer rows, for passes over a tall table to start from."""
        if (tall := self.problem.tall) is None or tall.has_every_fold:
            return None
        if self._refitted and (self._refitted[0] == step or not tall.has_rare_terms):
            return self._refitted[1]
        line = self._held_out(*self.folds.splits(self.folds.all)[-1]).line(step)
        if not tall.has_rare_terms:
            return line
        # A rare term needs all of its rows, each at its full weight beside the penalty.
        features = self.problem.encoding.features(self.problem.columns)
        rows = HeldTraining(
            features,
            self.y,
            self.weights / tall.share,
            self.target,
            self.problem.offset,
        )
        rows.mean_weight, rows.share_that_chose = tall.mean_weight, tall.share
        return self._refit(rows, step, line)

    def _in_full(self, training: Chosen, step: int, line: Line) -> Line:
        """Refit on all the rows of these folds, if their sample does much worse."""
        if (tall := self.problem.tall) is None or not tall.sample_is_thin:
            return line
        self._refitted = step, self._refit(tall.training(training), step, line)
        return self._refitted[1]

    def _refit(self, rows: Training, step: int, guess: Line) -> Line:
        design, penalties = (
            Fitter(rows, self.problem.options.firth),
            self.problem.penalties,
        )
        design.guess, strength = guess, penalties.steps[step]
        alone = Penalties(penalties.kind, [strength], stops_early=strength > 0)
        return next(Fitter.walk(lambda: design, alone))

    def _baseline(self, training: Chosen, part: "_HeldOut") -> Predictions:
        """Predict the training rows' mean, or the shares of their classes."""
        rows, y, weights = (
            self.folds.rows(training),
            self.y[part.rows],
            self.weights[part.rows],
        )
        seen, share = self.y[rows], self.weights[rows] / self.weights[rows].sum()
        if (offset := self.problem.offset_of(rows)) is not None:
            level = _level(self.target, seen, share, offset)
            answers = answers_of(self.target, np.full((len(y), 1), level), part.offset)
            return Predictions.of(y, weights, answers, 0.5)
        if not self.target.classes:
            return Predictions.of(y, weights, np.full(len(y), share @ seen), None)
        shares = np.bincount(seen, share, len(self.target.classes))
        threshold = None
        if self.target.is_binary:
            threshold = self.problem.rule.choose(
                seen, np.full(len(seen), shares[1]), share
            )
        return Predictions.of(y, weights, np.tile(shares, (len(y), 1)), threshold)

    def _held_out(self, training: Chosen, fold: int) -> "_HeldOut":
        if training not in self._paths:
            design = partial(self._design, training)
            self._paths[training] = [], Fitter.walk(design, self.problem.penalties)
        rows = self.folds.rows((fold,))
        columns = take_all(self.problem.columns, rows)
        features = self._encoding(training).features(columns)
        return _HeldOut(
            rows,
            features,
            *self._paths[training],
            self.target,
            self.problem.offset_of(rows),
        )


def _level(target: Target, y: NDArray, shares: Floats, offset: Floats) -> float:
    """Return the intercept of a model that has only the offset, whose mean is y's."""
    if target.is_least_squares:
        return float(shares @ (y - offset))
    low, high = -offset.max() - 300, -offset.min() + 300
    for _ in range(60):  # bisection
        level = (low + high) / 2
        answers = answers_of(target, np.full((len(y), 1), level), offset)
        means = answers[:, 1] if target.classes else answers
        low, high = (level, high) if shares @ (means - y) < 0 else (low, level)
    return level


@dataclass(frozen=True)
class _HeldOut:
    """One fold, facing a path that was fitted without it."""

    rows: NDArray[np.intp]
    features: list[Feature]
    lines: list[Line]  # those fitted so far
    ahead: Iterator[Line]
    target: Target
    offset: Floats | None

    def line(self, step: int) -> Line:
        self.lines.extend(islice(self.ahead, max(0, step + 1 - len(self.lines))))
        return self.lines[step]

    def answers(self, step: int) -> Floats:
        return self.answers_of(self.line(step))

    def answers_of(self, line: Line) -> Floats:
        scores = linear_scores(self.features, line.coef, line.intercept)
        return answers_of(self.target, scores, self.offset)

    def losses(self, y: NDArray, steps: range) -> Floats:
        """Return a row of log losses, deviances or squared errors for each step."""
        lines = [self.line(step) for step in steps]
        if len(lines[0].coef) > 1:
            return np.array([log_losses(y, self.answers(step)) for step in steps])
        coef = np.vstack([line.coef for line in lines])
        intercept = np.hstack([line.intercept for line in lines])
        scores = linear_scores(self.features, coef, intercept).T
        scores = scores if self.offset is None else scores + self.offset
        if self.target.is_count:
            return deviances(Poisson(), y, log_means(scores))
        if self.target.classes:
            return np.logaddexp(0, np.where(y, -scores, scores))
        return (scores - y) ** 2
