"""Metrics of predictions, and their standard errors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.families import CrossEntropy, Family, Location, LogLinear, Quantile
from snapline.models.scores.deviance import DevianceTotals, deviances
from snapline.models.scores.totals import (
    TOP,
    ClassTotals,
    ErrorTotals,
    Floats,
    QuantileTotals,
    Ranking,
    Totals,
    final_scores,
    ordered_pairs,
)

SMALLEST_PROBABILITY = np.finfo(float).eps
LARGEST_LOG = math.log(1e100)  # of a mean, for a row far outside the training range


def answers_of(family: Family, scores: Floats, offset: Floats | None = None) -> Floats:
    """Turn each row's scores into a number, or a row of probabilities.

    >>> from snapline.families import Binomial
    >>> answers_of(Binomial(), np.zeros((1, 1)))
    array([[0.5, 0.5]])
    """
    scores = scores.T if offset is None else scores.T + offset
    if isinstance(family, CrossEntropy):
        return family.probabilities(scores).T
    if isinstance(family, LogLinear):  # only a row with no exposure has a mean of 0
        held = scores.clip(-LARGEST_LOG, LARGEST_LOG)
        scores = np.where(np.isneginf(scores), scores, held)
    return family.mean(scores[0])


def leading(probability: Floats, threshold: float | None, k: int) -> NDArray[np.intp]:
    """Return each row's `k` leading classes, the predicted one first."""
    if k == 1:
        return decide(probability, threshold)[:, None]
    if threshold is None:
        return np.argsort(-probability, axis=1, kind="stable")[:, :k]
    first = decide(probability, threshold)
    return np.column_stack([first, 1 - first])


def decide(probability: Floats, threshold: float | None) -> NDArray[np.intp]:
    if threshold is None:
        return probability.argmax(axis=1)
    return (probability[:, 1] >= threshold).astype(np.intp)


@dataclass(frozen=True)
class Predictions:
    """The truth and a model's answers for some rows. Classes are given by position."""

    y: NDArray
    weights: Floats
    predicted: NDArray
    probability: Floats | None = None
    fold: NDArray[np.intp] | None = None  # where each fold had a model of its own
    is_forward: bool = False  # the folds are stretches of time
    family: Family | None = None  # whose deviance is the loss, if not the squared error

    @classmethod
    def of(
        cls,
        y: NDArray,
        weights: Floats,
        answers: Floats,
        threshold: float | None,
        family: Family | None = None,
    ) -> "Predictions":
        """`answers` holds a number, or a row of probabilities, for each row."""
        if answers.ndim == 1:
            is_squared = family is None or family.is_quadratic
            return cls(y, weights, answers, family=None if is_squared else family)
        return cls(y, weights, decide(answers, threshold), answers, family=family)

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        arrays = [part.arrays() for part in parts]
        joined: Any = {
            k: np.concatenate([each[k] for each in arrays]) for k in arrays[0]
        }
        return replace(parts[0], **joined)

    def arrays(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if isinstance(v, np.ndarray)}

    def ranks(self, code: int) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Return each fold's rows, and their ranks by the probability of a class.

        Folds are not ranked against each other, since their models differ in level:
        the more positive rows a fold holds, the fewer its model has seen.
        """
        assert self.probability is not None
        fold = np.zeros(len(self.y), np.intp) if self.fold is None else self.fold
        return [
            (rows, np.unique(self.probability[rows, code], return_inverse=True)[1])
            for rows in (np.flatnonzero(fold == each) for each in np.unique(fold))
        ]

    def totaller(self) -> Callable[[Floats], Totals]:
        """Return a function from row weights to totals, with the sorting done once."""
        y, predicted, probability = self.y, self.predicted, self.probability
        if probability is None:
            if isinstance(self.family, Quantile):
                return partial(QuantileTotals.of, self.family, y, predicted)
            if self.family is None or isinstance(self.family, Location):
                return self._of_amounts(ErrorTotals.of, predicted, "spread")
            total = partial(DevianceTotals.of, self.family)
            return self._of_amounts(total, self._scores(self.family), "null_deviance")
        count = self._counter(probability)
        if probability.shape[1] > 2:
            return partial(count, None)
        ranks = self.ranks(1)

        def with_ranks(weights: Floats) -> Totals:
            pairs = [_pairs(y[rows], rank, weights[rows]) for rows, rank in ranks]
            return count(np.sum(pairs, axis=0), weights)

        return with_ranks

    def _of_amounts(
        self, total: Callable[..., Any], answers: Floats, variation: str
    ) -> Callable[[Floats], Totals]:
        """In time, the `variation` to explain is that within each stretch.

        It is what the next stretch will have. Drift between them would flatter R2.
        """
        whole = partial(total, self.y, answers)
        if not self.is_forward or self.fold is None:
            return whole
        stretches = [self.fold == each for each in np.unique(self.fold)]

        def within(weights: Floats) -> Totals:
            parts = (getattr(whole(weights * own), variation) for own in stretches)
            return replace(whole(weights), **{variation: sum(parts)})

        return within

    def _counter(self, probability: Floats) -> Callable[[Any, Floats], Totals]:
        y, n_classes = self.y, probability.shape[1]
        losses, is_right = log_losses(y, probability), self.predicted == y
        is_near = is_right
        if n_classes > TOP:
            is_near = (leading(probability, None, TOP) == y[:, None]).any(axis=1)
        is_ordered = self.family is not None and self.family.has_thresholds
        steps = np.abs(self.predicted - y)
        return lambda ranking, weights: ClassTotals(
            actual=np.bincount(y, weights, n_classes),
            right=np.bincount(y, weights * is_right, n_classes),
            loss=float(weights @ losses),
            near=float(weights @ is_near),
            ranking=ranking,
            steps=float(weights @ steps) if is_ordered else None,
        )

    def totals(self) -> Totals:
        """Return sums that add up, in bounded memory, over one model's predictions."""
        if self.probability is None or self.probability.shape[1] > 2:
            return self.totaller()(self.weights)
        ranking = Ranking.of(self.y, self.probability[:, 1], self.weights)
        return self._counter(self.probability)(ranking, self.weights)

    def scores(self, costs: list[float] | None = None) -> dict[str, float]:
        """Return the scores by name. One that these rows cannot give is NaN."""
        return final_scores(self.totaller()(self.weights), costs)

    def standard_errors(
        self, batches: NDArray, costs: list[float] | None = None
    ) -> dict[str, float]:
        """Jackknife the scores, leaving out one batch of rows at a time."""
        total = self.totaller()
        runs = [
            final_scores(total(self.weights * (batches != out)), costs)
            for out in np.unique(batches)
        ]
        with np.errstate(invalid="ignore", over="ignore"):
            return {
                name: float(np.sqrt((len(runs) - 1) * np.var([r[name] for r in runs])))
                for name in runs[0]
            }

    def losses(self) -> Floats:
        """Return each row's loss, of the kind that the fit minimises."""
        if self.probability is not None:
            return log_losses(self.y, self.probability)
        if self.family is None:
            return (self.y - self.predicted) ** 2
        if isinstance(self.family, Location):
            return self.family.misses(self.y - self.predicted)
        return deviances(self.family, self.y, self._scores(self.family))

    @np.errstate(divide="ignore")  # a baseline may have seen only zeros
    def _scores(self, family: Family) -> Floats:
        return family.link(self.predicted)

    @np.errstate(all="ignore")
    def gain_over(self, other: "Predictions", batches: NDArray) -> tuple[float, float]:
        """Return by how much the mean loss is below another's, and a standard error."""
        shares = self.weights / self.weights.sum()
        gains = other.losses() - self.losses()
        if not np.isfinite(mean := float(shares @ gains)):
            return mean, 0.0
        batch = np.unique(batches, return_inverse=True)[1]
        sums = np.bincount(batch, shares * (gains - mean))
        return mean, float(np.hypot.reduce(sums) / np.sqrt(1 - 1 / max(len(sums), 2)))


def log_losses(y: NDArray, probability: Floats) -> Floats:
    """Return minus the log of each row's probability for its own class."""
    own = probability[np.arange(len(y)), ..., y]
    return -np.log(np.maximum(own, SMALLEST_PROBABILITY))


def _pairs(y: NDArray, rank: NDArray, weights: Floats) -> Floats:
    return ordered_pairs(*(np.bincount(rank, weights * (y == each)) for each in (1, 0)))
