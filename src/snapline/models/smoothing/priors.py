"""Penalties on the coefficients of a term, each in the form of a ridge penalty.

The coefficients are `basis @ u`, and the penalty sums each u's square times its group's
strength. That is a normal prior, and the groups are variance components.
A spline's coefficients are its heights at the knots.
"""

from collections.abc import Hashable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from snapline.arrays import Array

FREE = None  # the group that has no penalty
LINEAR = "linear"  # the group that the slopes of all columns share
# A wave's prior size falls as this power of its frequency. 1 is a random walk's, which
# follows steps, and 2 a cubic spline's.
_DECAY, _PAIR_DECAY = 1.5, 1.75


class Prior(NamedTuple):
    basis: Array
    groups: list[Hashable]

    @classmethod
    def of(cls, basis: Array, group: Hashable) -> "Prior":
        return cls(basis, [group] * basis.shape[1])

    def plus(self, other: "Prior") -> "Prior":
        """Return the prior of a sum."""
        return Prior(np.hstack([self.basis, other.basis]), self.groups + other.groups)


class Waves(NamedTuple):
    """Ways for coefficients to vary, as columns, and how fast each one does."""

    shapes: Array
    frequencies: Array

    @classmethod
    def along(cls, shares: Array) -> "Waves":
        """Cosines in the order of the knots, which bear these `shares` of the rows."""
        k, frequencies = len(shares), np.arange(1, len(shares))
        shapes = np.cos(np.outer((np.arange(k) + 0.5) * np.pi / k, frequencies))
        return cls(shapes - shares @ shapes, frequencies)

    @classmethod
    def around(cls, shares: Array) -> "Waves":
        """Sines and cosines, for evenly spaced knots on a circle."""
        k, order = len(shares), np.arange(len(shares) - 1)
        frequencies = order // 2 + 1
        turns = np.outer(np.arange(k) / k, frequencies) - order % 2 / 4
        shapes = np.cos(2 * np.pi * turns)
        return cls(shapes - shares @ shapes, frequencies)

    @classmethod
    def of_levels(cls, shares: Array) -> "Waves":
        """Each level alone, less their mean if every row has one."""
        mean = shares if shares.sum() > 1 - 1e-9 else 0
        return cls(np.eye(len(shares)) - mean, np.zeros(len(shares)))

    def prior(self, group: Hashable) -> Prior:
        return Prior.of(self.shapes / np.maximum(self.frequencies, 1) ** _DECAY, group)

    def crossed(self, other: "Waves", group: Hashable) -> Prior:
        """Return the prior of an interaction, in which neither has a main effect."""
        both = np.hypot.outer(self.frequencies, other.frequencies).ravel()
        sizes = np.maximum(both, 1) ** -_PAIR_DECAY
        return Prior.of(np.kron(self.shapes, other.shapes) * sizes, group)


def standardised(knots: Array, shares: Array) -> Array:
    """Return the heights of a line with mean 0 and variance 1, as a column."""
    steps = (knots - shares @ knots) / np.ptp(knots)
    return (steps / np.sqrt(shares @ steps**2))[:, None]


def bending(knots: Array, shares: Array, group: Hashable) -> Prior:
    """Penalise the integral of the squared second derivative, as a cubic spline does.

    Each u is the change of slope at a knot. Beyond the rows the curve is straight.
    """
    line = standardised(knots, shares)
    x, bends = line[:, 0], np.flatnonzero(shares)[1:-1]
    ramps = np.maximum(line - x[bends], 0) * np.sqrt(x[bends + 1] - x[bends - 1])
    ramps -= shares @ ramps + line * (shares * x @ ramps)
    return Prior.of(ramps, group)


class Priors:
    """Those of all the terms, in order. `group` numbers each u's, and is -1 if free."""

    def __init__(self, each: Sequence[Prior]) -> None:
        self.each = each
        self.columns = _spans([len(prior.basis) for prior in each])
        self.spans = _spans([len(prior.groups) for prior in each])
        groups = [group for prior in each for group in prior.groups]
        self.names = [group for group in dict.fromkeys(groups) if group is not FREE]
        number = {name: i for i, name in enumerate(self.names)}
        self.group = np.array([number.get(group, -1) for group in groups])

    def raised(self, u: Array) -> Array:
        """Take rows of u to rows of coefficients."""
        parts = zip(self.each, self.spans, strict=True)
        return np.concatenate([u[..., at] @ p.basis.T for p, at in parts], -1)

    def lowered(self, gradients: Array) -> Array:
        """Take rows of derivatives in the coefficients to those in u."""
        parts = zip(self.each, self.columns, strict=True)
        return np.concatenate([gradients[..., at] @ p.basis for p, at in parts], -1)

    def lowered_gram(self, gram: Array) -> Array:
        return self.lowered(self.lowered(gram).T)

    def totals(self, values: Array) -> Array:
        """Add up a value for each u, by group."""
        return np.bincount(self.group + 1, values, len(self.names) + 1)[1:]

    def spread(self, strengths: Array) -> Array:
        """Return each u's strength."""
        return np.append(strengths, 0)[self.group]


def _spans(widths: list[int]) -> list[slice]:
    ends = [*accumulate(widths)]
    return [*map(slice, [0, *ends], ends)]
