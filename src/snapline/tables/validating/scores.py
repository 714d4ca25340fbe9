"""Scores of predictions, and their standard errors.

These are scikit-learn's metrics, which would take longer to import than most tables
take to fit.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import Floats

SMALLEST_PROBABILITY = np.finfo(float).eps
TOP = 5


def probabilities(scores: Floats) -> Floats:
    """Turn the last axis of scores into probabilities. One score is the log-odds."""
    if scores.shape[-1] == 1:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(scores * [1, -1]))
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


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

    @classmethod
    def of(
        cls, y: NDArray, weights: Floats, answers: Floats, threshold: float | None
    ) -> "Predictions":
        """`answers` holds a number, or a row of probabilities, for each row."""
        if answers.ndim == 1:
            return cls(y, weights, answers)
        return cls(y, weights, decide(answers, threshold), answers)

    @classmethod
    def joined(cls, parts: list["Predictions"]) -> "Predictions":
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(each) for each in fields if each[0] is not None))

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

    def scorer(self, costs: list[float] | None) -> Callable[[Floats], dict[str, float]]:
        """Return a function from row weights to scores, with the sorting done once."""
        y, predicted, probability = self.y, self.predicted, self.probability
        if probability is None:
            return lambda weights: _regression_scores(y, predicted, weights)
        losses, n_classes = log_losses(y, probability), probability.shape[1]
        if n_classes > TOP:
            is_near = (leading(probability, None, TOP) == y[:, None]).any(axis=1)
        if n_classes == 2:
            ranks = self.ranks(1)

        def score(weights: Floats) -> dict[str, float]:
            right = np.bincount(y, weights * (predicted == y), n_classes)
            actual = np.bincount(y, weights, n_classes)
            total = actual.sum()
            scores = {"accuracy": right.sum() / total}
            if n_classes > TOP:
                scores[f"top_{TOP}_accuracy"] = weights @ is_near / total
            scores["log_loss"] = weights @ losses / total
            if n_classes > 2:
                recalls = right[actual > 0] / actual[actual > 0]
                return scores | {"balanced_accuracy": recalls.mean()}
            called = weights @ predicted
            pairs = [_pairs(y[rows], rank, weights[rows]) for rows, rank in ranks]
            scores["roc_auc"] = np.divide(*np.sum(pairs, axis=0))
            scores["precision"] = right[1] / called if called else 0.0
            scores["recall"] = right[1] / actual[1]
            scores["f1"] = 2 * right[1] / (called + actual[1])
            if costs:
                scores["cost"] = (actual - right) @ costs / total
            return scores

        return score

    def scores(self, costs: list[float] | None = None) -> dict[str, float]:
        """Return the scores by name. One that these rows cannot give is NaN."""
        with np.errstate(invalid="ignore", divide="ignore"):
            scores = self.scorer(costs)(self.weights)
        return {name: float(value) for name, value in scores.items()}

    def standard_errors(
        self, batches: NDArray, costs: list[float] | None = None
    ) -> dict[str, float]:
        """Jackknife the scores, leaving out one batch of rows at a time."""
        score = self.scorer(costs)
        with np.errstate(invalid="ignore", divide="ignore"):
            runs = [
                score(self.weights * (batches != out)) for out in np.unique(batches)
            ]
            return {
                name: float(np.sqrt((len(runs) - 1) * np.var([r[name] for r in runs])))
                for name in runs[0]
            }


def log_losses(y: NDArray, probability: Floats) -> Floats:
    """Return minus the log of each row's probability for its own class."""
    own = probability[np.arange(len(y)), ..., y]
    return -np.log(np.maximum(own, SMALLEST_PROBABILITY))


def _regression_scores(
    y: Floats, predicted: Floats, weights: Floats
) -> dict[str, float]:
    share, errors = weights / weights.sum(), y - predicted
    squared_error, variance = share @ errors**2, share @ (y - share @ y) ** 2
    return {
        "r2": 1 - squared_error / variance if np.ptp(y) else np.nan,
        "rmse": np.sqrt(squared_error),
        "mae": share @ abs(errors),
    }


def _pairs(y: NDArray, rank: NDArray, weights: Floats) -> tuple[float, float]:
    """Count the positive-negative pairs in the right order (a tie is half), and all."""
    positive, negative = (np.bincount(rank, weights * (y == each)) for each in (1, 0))
    outranked = np.cumsum(negative) - negative / 2
    return float(positive @ outranked), positive.sum() * negative.sum()
