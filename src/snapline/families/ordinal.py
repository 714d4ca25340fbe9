"""Classes in an order, such as ratings: McCullagh's (1980) proportional odds."""

from collections.abc import Sequence
from copy import copy
from itertools import pairwise
from typing import Self

import numpy as np

from snapline.activations import sigmoid, softplus
from snapline.arrays import Array
from snapline.families.base import Ancillary, Family
from snapline.families.classes import CrossEntropy


class Ordinal(CrossEntropy):
    """P(y > k) = sigmoid(score - cuts[k]). `y` holds 0, 1, 2, ...

    The first cut is 0, as the intercept moves them all. The others are ancillary.
    """

    name, metrics = "ordinal", ("accuracy", "rank_mae", "log_loss", "balanced_accuracy")
    title, is_canonical = "ordinal", False
    has_ancillary = has_thresholds = True

    def __init__(self, n_classes: int) -> None:
        self.n_classes, self.pinned = n_classes, tuple(range(1, n_classes - 1))
        below = np.arange(1, n_classes)
        even = np.log(below / (n_classes - below))
        self.ancillary = even[1:] - even[0]
        self._moves = np.zeros(n_classes - 1)  # of the cuts, along a ray

    @property
    def cuts(self) -> Array:
        return np.append(0.0, self.ancillary)

    def at(self, ancillary: Array) -> Self:
        moved = type(self)(self.n_classes)
        moved.ancillary = ancillary
        return moved

    def safe_share(self, change: Array) -> float:
        """Keep the cuts in order: no gap loses more than nine tenths."""
        losses = -np.diff(change, prepend=0) / np.diff(self.cuts)
        return 0.9 / max(losses.max(), 0.9)

    def reported(self, intercept: float) -> tuple[Array, Array]:
        """Return the thresholds, as Stata and R give them: with no intercept."""
        gradients = np.eye(self.n_classes - 1)
        gradients[:, 0] = -1
        return self.cuts - intercept, gradients

    def ancillary_names(self, labels: Sequence[object]) -> list[str]:
        return [f"{low} | {high}" for low, high in pairwise(labels)]

    def mean(self, scores: Array) -> Array:
        """Return each class's probability."""
        return np.exp(-self._losses(scores, np.arange(self.n_classes)[:, None]))

    def probabilities(self, scores: Array) -> Array:
        return self.mean(scores)

    def mean_derivatives(self, scores: Array, along: Array) -> tuple[Array, Array]:
        each = np.arange(self.n_classes)[:, None]
        means, slopes = self.mean(scores), self.evaluate(scores, each)[1]
        bends = means * (slopes**2 - self.curvature(scores, each, slopes))
        return (-means * slopes)[:, None], (bends * along)[:, None]

    def linked(self, scores: Array) -> tuple[Array, Array]:
        """Return the log odds of each class against the rest."""
        each = np.arange(self.n_classes)[:, None]
        (losses, slopes), (below, above) = (
            self.evaluate(scores, each),
            self._beyond(scores, each),
        )
        rest = sigmoid(below) + sigmoid(above)
        return -losses - np.log(rest), (-slopes / rest)[:, None]

    def unlinked(self, values: Array) -> Array:
        return sigmoid(values)

    def response(self, y: Array) -> Array:
        return 1.0 * (y == np.arange(self.n_classes)[:, None])

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        below, above = self._beyond(scores, y)
        return self._losses(scores, y), sigmoid(above) - sigmoid(below)

    def curvature(self, scores: Array, y: Array, slopes: Array) -> Array:
        below, above = self._beyond(scores, y)
        return _density(below) + _density(above)

    def information(self, scores: Array, y: Array, slopes: Array) -> Array:
        """Return the observed information, as Stata, R and statsmodels use."""
        return self.curvature(scores, y, slopes)

    def in_ancillary(self, scores: Array, y: Array, weights: Array) -> Ancillary:
        below, above = self._beyond(scores[0], y)
        narrowness = 1 / np.expm1(self._gaps())
        member = self.response(y)
        # Cut k lies above class k, and below class k + 1.
        under, over = member[1:-1], member[2:]
        slopes = over * (sigmoid(below) + narrowness[y])
        slopes -= under * (sigmoid(above) + narrowness[y])
        mixed = -over * _density(below) - under * _density(above)
        stiffness = (member @ weights * narrowness * (1 + narrowness))[1:-1]
        widths = np.eye(len(mixed)) - np.eye(len(mixed), k=-1)  # of the inner classes
        hessian = np.diag(-mixed @ weights) + (widths.T * stiffness) @ widths
        return Ancillary(self._losses(scores[0], y), slopes, mixed, hessian)

    def baseline(self, y: Array, weights: Array | None) -> Array:
        counts = self._smoothed_counts(y, weights)
        share = counts.cumsum()[:-1] / counts.sum()
        gaps = self.cuts - np.log(share / (1 - share))
        return np.average(gaps[None], 1, share * (1 - share))

    def margins(self, scores: Array, y: Array) -> Array:
        moves = np.pad(self._moves, 1)
        above, below = scores - moves[y], moves[y + 1] - scores
        return np.concatenate([above * (y > 0), below * (y < self.n_classes - 1)])

    def moving_from(self, earlier: Family) -> Self:
        along = copy(self)
        along._moves = np.append(0.0, self.ancillary - earlier.ancillary)
        return along

    def classes(self, y: Array) -> Array:
        return y

    def _edges(self) -> Array:
        return np.concatenate([[-np.inf], self.cuts, [np.inf]])

    def _gaps(self) -> Array:
        return np.diff(self._edges())

    def _beyond(self, scores: Array, y: Array) -> tuple[Array, Array]:
        """Return the log odds of a class below y's, and of one above it."""
        edges = self._edges()
        return edges[y] - scores, scores - edges[y + 1]

    def _losses(self, scores: Array, y: Array) -> Array:
        """A difference of two sigmoids is this product, which keeps its digits."""
        below, above = self._beyond(scores, y)
        return softplus(below) + softplus(above) - np.log(-np.expm1(-self._gaps()))[y]


def _density(log_odds: Array) -> Array:
    rarer = sigmoid(-np.abs(log_odds))
    return rarer * (1 - rarer)
