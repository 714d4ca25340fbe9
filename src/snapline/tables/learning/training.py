"""Encoded rows to learn from, wherever they lie, as the solvers take them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from snapline.data import MemorySource, Rows, Source
from snapline.families import Binomial, Family, Gaussian, Multinomial, Poisson
from snapline.tables import limits
from snapline.tables.columns import Floats
from snapline.tables.terms.features import Feature, design_matrix
from snapline.tables.terms.target import Target


class Training(ABC):
    """`totals` holds the weight of each class, or else the weight and weighted sum."""

    target: Target
    terms: list[str]
    n_rows: int
    totals: Floats
    mean_weight: float
    target_spread: float
    # The share of these rows that chose the step of the path.
    share_that_chose = 1.0
    mean_offset = 0.0
    # For each term, the first that equals it in every row, where that is known.
    first_copies: NDArray[np.intp] | None = None

    @abstractmethod
    def source(self) -> Source:
        """Return the rows in the table's own units."""

    @abstractmethod
    def standardised(self) -> tuple[Source, Floats, Floats]:
        """Return (rows - centre) / scale, with each term's centre and scale."""

    @abstractmethod
    def spreads(self) -> Floats:
        """Return the standard deviation of each term."""

    def check(self) -> None:  # noqa: B027
        """Refuse rows that cannot be fitted, unless that is done already."""

    @property
    def present(self) -> NDArray[np.intp] | None:
        """The classes that these rows have. A fold can lack a rare one."""
        return np.flatnonzero(self.totals) if self.target.classes else None

    @property
    def mean(self) -> float:
        """The weighted mean of a target that is a number."""
        weight, total = self.totals
        return float(total / weight)

    @property
    def ridge_unit(self) -> float:
        """About the curvature of one row's loss, which for counts is their mean."""
        return self.mean_weight * (self.mean if self.target.is_count else 1.0)

    @property
    def loss(self) -> Family:
        if (present := self.present) is None:
            return Poisson() if self.target.is_count else Gaussian()
        return Binomial() if self.target.is_binary else Multinomial(len(present))


class HeldTraining(Training):
    """Rows in memory."""

    def __init__(
        self,
        features: list[Feature],
        y: NDArray,
        weights: Floats,
        target: Target,
        offset: Floats | None = None,
    ) -> None:
        y, self.offset = less_offset(y, offset, target)
        if self.offset is not None:
            self.mean_offset = float(self.offset.mean())
        self.features, self.y, self.weights, self.target = features, y, weights, target
        self.terms = [term for feature in features for term in feature.terms]
        self.n_rows, self.totals = len(y), target_totals(y, weights, target)
        self.mean_weight = float(weights.mean())
        with np.errstate(over="ignore", invalid="ignore"):  # `check` says why
            self.target_spread = float(y.std())

    def check(self) -> None:
        """Refuse rows that make no term, or whose squares float64 cannot hold."""
        if not self.terms:
            raise ValueError(
                "No term is left to predict from once rare levels are pooled. "
                "--pool-below 1 keeps them."
            )
        named = [(self.target.column, self.y)]
        named += [(each.terms[0], each.values) for each in self.features if each.terms]
        check_magnitudes((name, max(each.max(), -each.min())) for name, each in named)

    def source(self) -> Source:
        return self._source(self.features)

    def standardised(self) -> tuple[Source, Floats, Floats]:
        parts = (feature.standardised() for feature in self.features)
        features, centres, scales = zip(*parts, strict=True)
        return self._source([*features]), np.hstack(centres), np.hstack(scales)

    def spreads(self) -> Floats:
        return np.concatenate([feature.spreads() for feature in self.features])

    def _source(self, features: list[Feature]) -> Source:
        X = design_matrix(features)
        rows = as_rows(X, self.y, self.weights, self.target, self.present)
        return MemorySource.of(rows._replace(offset=self.offset), self.terms)


def less_offset(
    y: NDArray, offset: Floats | None, target: Target
) -> tuple[NDArray, Floats | None]:
    """Least squares takes its offset from the target, and so needs it no more."""
    if offset is not None and target.is_least_squares:
        return y - offset, None
    return y, offset


def as_rows(
    X: NDArray, y: NDArray, weights: Floats, target: Target, present: NDArray | None
) -> Rows:
    """Put the target in the form that its loss takes."""
    if target.is_least_squares:
        y = y[:, None]
    elif present is not None:
        y = 2.0 * y - 1 if target.is_binary else np.searchsorted(present, y)
    return Rows(X, y, None if np.all(weights == 1) else weights)


def target_totals(y: NDArray, weights: Floats, target: Target) -> Floats:
    if target.classes:
        return np.bincount(y, weights, len(target.classes)).astype(float)
    return np.array([weights.sum(), weights @ y])


def check_magnitudes(largest_by_name: Iterable[tuple[str, float]]) -> None:
    for name, largest in largest_by_name:
        if largest and not 1 / limits.MAGNITUDE < float(largest) < limits.MAGNITUDE:
            raise ValueError(
                f"`{name}` reaches {largest:.1e}, and the limits are "
                f"{1 / limits.MAGNITUDE} and {limits.MAGNITUDE}. Change its unit."
            )
