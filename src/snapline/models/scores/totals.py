"""The sums behind each score, which add up over the pieces of a table."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from snapline.families import Quantile
from snapline.families.robust import spread_of
from snapline.models.scores.deviance import DevianceTotals

Floats = NDArray[np.float64]

TOP = 5
MOST_RANKS = 2**18
_HALF = np.float64(0.5).view(np.int64)


@dataclass(frozen=True)
class ErrorTotals:
    """Of a model that predicts a number."""

    weight: float = 0.0
    mean: float = 0.0
    spread: float = 0.0  # the summed squares about the mean
    squares: float = 0.0
    sizes: float = 0.0
    low: float = np.inf
    high: float = -np.inf

    @classmethod
    def of(cls, y: Floats, predicted: Floats, weights: Floats) -> Self:
        if not (weight := weights.sum()):
            return cls()
        mean, errors = weights @ y / weight, y - predicted
        spread = float(weights @ (y - mean) ** 2)
        squares, sizes = float(weights @ errors**2), float(weights @ abs(errors))
        return cls(weight, mean, spread, squares, sizes, y.min(), y.max())

    def __add__(self, other: "ErrorTotals") -> "ErrorTotals":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight, step = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight
        return ErrorTotals(
            weight,
            self.mean + share * step,
            self.spread + other.spread + self.weight * share * step**2,
            self.squares + other.squares,
            self.sizes + other.sizes,
            min(self.low, other.low),
            max(self.high, other.high),
        )

    def scores(self, costs: list[float] | None = None) -> dict[str, float]:
        varies = self.low < self.high
        return {
            "r2": 1 - np.divide(self.squares, self.spread) if varies else np.nan,
            "rmse": np.sqrt(np.divide(self.squares, self.weight)),
            "mae": np.divide(self.sizes, self.weight),
        }


@dataclass(frozen=True)
class QuantileTotals:
    """Of a model that predicts a quantile. `below` weighs the rows at or below it."""

    weight: float = 0.0
    pinball: float = 0.0
    below: float = 0.0
    sizes: float = 0.0

    @classmethod
    def of(
        cls, family: Quantile, y: Floats, predicted: Floats, weights: Floats
    ) -> Self:
        errors = y - predicted
        # A fit passes through tied rows, but rounding puts them on either side.
        is_below = errors <= 1e-13 * (abs(y) + (spread_of(y) if len(y) else 0))
        parts = family.misses(errors), is_below, abs(errors)
        return cls(weights.sum(), *(float(weights @ part) for part in parts))

    def __add__(self, other: "QuantileTotals") -> "QuantileTotals":
        return QuantileTotals(*np.add(astuple(self), astuple(other)).tolist())

    def scores(self, costs: list[float] | None = None) -> dict[str, float]:
        means = np.divide(astuple(self)[1:], self.weight)
        return dict(zip(Quantile.metrics, means, strict=True))


@dataclass(frozen=True)
class Ranking:
    """The weight of positive and of negative rows at each probability, in order.

    Past MOST_RANKS distinct probabilities, the last bits of each are dropped until they
    fit. How many depends only on the rows, and not on how they were cut into pieces.
    """

    keys: NDArray[np.int64]
    positive: Floats
    negative: Floats
    dropped: int = 0

    @classmethod
    def of(cls, y: NDArray, probability: Floats, weights: Floats) -> "Ranking":
        # The bits of a float rise with it. Mirrored, they are as fine near 1 as near 0.
        nearer = np.minimum(probability, 1 - probability).view(np.int64)
        keys = np.where(probability < 0.5, nearer, 2 * _HALF - nearer)
        return cls(keys, weights * (y == 1), weights * (y == 0))._merged()

    def __add__(self, other: "Ranking") -> "Ranking":
        dropped = max(self.dropped, other.dropped)
        return Ranking(
            np.concatenate([r.keys >> (dropped - r.dropped) for r in (self, other)]),
            np.concatenate([self.positive, other.positive]),
            np.concatenate([self.negative, other.negative]),
            dropped,
        )._merged()

    def _merged(self) -> "Ranking":
        order = np.argsort(self.keys, kind="stable")
        keys, more = self.keys[order], 0
        differ = keys[1:] ^ keys[:-1]
        if np.count_nonzero(differ) >= MOST_RANKS:
            more = int(np.partition(differ, -MOST_RANKS)[-MOST_RANKS]).bit_length()
        starts = np.flatnonzero(np.append(len(keys), differ >> more))
        positive, negative = (
            np.add.reduceat(weights[order], starts)
            for weights in (self.positive, self.negative)
        )
        return Ranking(keys[starts] >> more, positive, negative, self.dropped + more)

    def pairs(self) -> Floats:
        return ordered_pairs(self.positive, self.negative)


def ordered_pairs(positive: NDArray, negative: NDArray) -> Floats:
    """Count the positive-negative pairs in the right order (a tie is half), and all."""
    outranked = np.cumsum(negative) - negative / 2
    return np.array([positive @ outranked, positive.sum() * negative.sum()])


@dataclass(frozen=True)
class ClassTotals:
    """Of a classifier. Each array has an entry for each class."""

    actual: NDArray
    right: NDArray
    loss: float
    near: float  # the rows whose class is among the TOP leading ones
    # Of two classes. Pairs that are counted already rank no rows across a sum.
    ranking: Ranking | Floats | None
    steps: float | None = None  # between the predicted class and the true, if ordered

    def __add__(self, other: "ClassTotals") -> "ClassTotals":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        sums: list = [None if mine is None else mine + theirs for mine, theirs in pairs]
        return ClassTotals(*sums)

    def scores(self, costs: list[float] | None = None) -> dict[str, float]:
        actual, right, total = self.actual, self.right, self.actual.sum()
        scores = {"accuracy": right.sum() / total}
        if self.steps is not None:
            scores["rank_mae"] = self.steps / total
        elif len(actual) > TOP:
            scores[f"top_{TOP}_accuracy"] = self.near / total
        scores["log_loss"] = self.loss / total
        if (ranking := self.ranking) is None:
            recalls = right[actual > 0] / actual[actual > 0]
            return scores | {"balanced_accuracy": recalls.sum() / len(recalls)}
        called = right[1] + (actual[0] - right[0])
        pairs = ranking.pairs() if isinstance(ranking, Ranking) else ranking
        scores["roc_auc"] = pairs[0] / pairs[1]
        scores["precision"] = right[1] / called if called else 0.0
        scores["recall"] = right[1] / actual[1]
        scores["f1"] = 2 * right[1] / (called + actual[1])
        if costs:
            scores["cost"] = (actual - right) @ costs / total
        return scores


Totals = ErrorTotals | QuantileTotals | DevianceTotals | ClassTotals


def final_scores(totals: Totals, costs: list[float] | None) -> dict[str, float]:
    """Return the scores by name. One that these rows cannot give is NaN."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return {name: float(value) for name, value in totals.scores(costs).items()}
