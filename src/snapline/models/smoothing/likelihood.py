"""The summed loss of an additive model, and its derivatives, by passes over rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from snapline.arrays import Array
from snapline.data import Rows
from snapline.data.parts import Parts
from snapline.families import CrossEntropy, Family, Location
from snapline.models.smoothing.priors import Priors


class Expansion(NamedTuple):
    """The loss at some coefficients. `variation` sums the squares of the slopes."""

    value: float
    gradient: Array
    variation: float
    curvature: float
    in_ancillary: Array
    ancillary_hessian: Array


@dataclass(frozen=True)
class Likelihood:
    """Each X of `parts` is `Entries`, with a column for each of the priors' rows."""

    parts: Parts[Rows]
    priors: Priors

    def total(self, visit: Callable[[Array, Rows], Any], u: Array) -> Any:
        """Add up `visit(scores, rows)`."""
        return self.parts.map(partial(_visit, visit, self.priors.raised(u))).total()

    def expand(self, family: Family, u: Array) -> Expansion:
        found = Expansion(*self.total(partial(_expand, family), u))
        return found._replace(gradient=self.priors.lowered(found.gradient))

    def hessians(self, family: Family, u: Array) -> list[Array]:
        """Return each score's own Hessian in u."""
        return [*map(self.priors.lowered_gram, self.total(partial(_grams, family), u))]


@dataclass(frozen=True)
class Quadratic:
    """Stands in for the rows of least squares, given one expansion and its Hessian."""

    u: Array
    known: Expansion
    hessian: Array

    def expand(self, family: Family, u: Array) -> Expansion:
        known, move = self.known, u - self.u
        bent = move @ self.hessian
        value = known.value + np.vdot(move, known.gradient + bent / 2)
        share = max(value / (known.value + 1e-300), 1e-10)  # below which it is rounding
        return known._replace(
            value=value,
            gradient=known.gradient + bent,
            variation=share * known.variation,
        )


def derivatives(family: Family, scores: Array, rows: Rows) -> tuple[Array, Array]:
    """Return each row's weighted slopes and curvatures."""
    slopes = family.evaluate(scores, rows.y)[1]
    curvature = family.curvature(scores, rows.y, slopes)
    return slopes * rows.weights, curvature * rows.weights


def expected_derivatives(
    family: Family, scores: Array, rows: Rows
) -> tuple[Array, Array]:
    """Share a robust loss's curvature among the rows.

    An outlier has a slope and no curvature, which would pass for endless evidence.
    """
    slopes, curvature = derivatives(family, scores, rows)
    if isinstance(family, Location):
        weights: Any = rows.weights
        curvature = weights[None] * (curvature.sum() / weights.sum())
    return slopes, curvature


def noise_of(family: Family, slopes: Array, curvature: Array, rows: Rows) -> Array:
    """Return two sums, whose ratio is the dispersion. Sampling weights add to it."""
    counts = 1 if rows.frequency is None else rows.frequency
    if isinstance(family, CrossEntropy):  # whose variance follows from the mean
        assert rows.weights is not None
        return np.array([np.sum(rows.weights**2 / counts), rows.weights.sum()])
    return np.array([np.sum(slopes**2 / counts), curvature.sum()])


@np.errstate(all="ignore")  # a step that is too long has an infinite loss
def _visit(visit: Callable[[Array, Rows], Any], coef: Array, rows: Rows) -> Any:
    return visit(rows.with_offset(rows.X.scores(coef)), rows)


def _expand(family: Family, scores: Array, rows: Rows) -> tuple[Any, ...]:
    weights: Any = rows.weights
    losses, slopes = family.evaluate(scores, rows.y)
    curvature = family.curvature(scores, rows.y, slopes) * weights
    slopes, gradient, hessian = slopes * weights, np.empty(0), np.empty((0, 0))
    if family.ancillary.size:
        losses, own, _, hessian = family.in_ancillary(scores, rows.y, weights)
        gradient = own @ weights
    noise = noise_of(family, slopes, curvature, rows)
    return np.sum(losses * weights), rows.X.sums(slopes), *noise, gradient, hessian


def _grams(family: Family, scores: Array, rows: Rows) -> tuple[Array, ...]:
    return tuple(map(rows.X.gram, derivatives(family, scores, rows)[1]))
