"""Penalties: formulas on coefficients, in the user's units."""

from typing import NamedTuple

import numpy as np

from snapline.arrays import Array


class Penalty(NamedTuple):
    """l2 / 2 * sum(coef**2) + l1 * sum(abs(coef)), added to the summed loss.

    With `positive`, a negative coefficient costs infinitely much.
    """

    l2: float = 0.0
    l1: float = 0.0
    positive: bool = False

    @property
    def is_smooth(self) -> bool:
        """Whether the penalty has no kink at zero."""
        return not (self.l1 or self.positive)

    @property
    def is_bounding(self) -> bool:
        """Whether it grows in every direction, so that an optimum always exists."""
        return bool(self.l2 or self.l1)

    def pulls(self, gradient: Array) -> Array:
        """Return how hard a gradient pulls zeros in a way that they may go."""
        return -gradient if self.positive else np.abs(gradient)


class Kink(NamedTuple):
    """The part of a penalty that is not smooth: `strength @ abs(x)`, for a vector x.

    With `positive`, x stays at zero or above. `free` marks the intercepts, which
    have no strength and may take any sign.
    """

    strength: Array
    free: Array
    positive: bool

    def select(self, chosen: Array) -> "Kink":
        return Kink(self.strength[chosen], self.free[chosen], self.positive)

    def value(self, x: Array) -> float:
        return float(self.strength @ np.abs(x))

    def excess(self, gradient: Array) -> Array:
        """Return by how much the gradient's pull exceeds the kink's hold at zero."""
        return (-gradient if self.positive else np.abs(gradient)) - self.strength

    def signs(self, x: Array, gradient: Array, noise: Array | float) -> Array:
        """Return the sign that each entry has or is pulled towards; 0 if it is free."""
        pulled = -gradient * (self.excess(gradient) > noise)
        signs = np.sign(np.where(x, x, pulled))
        signs[self.free] = 0
        return signs

    def misses(self, x: Array, gradient: Array) -> Array:
        """Return how far each entry is from meeting its optimality condition."""
        slopes = np.abs(gradient + self.strength * np.sign(x))
        return np.where(self.free | (x != 0), slopes, self.excess(gradient).clip(0))

    def change(self, x: Array, gradient: Array, step: Array) -> float:
        """Return gradient @ step + value(x + step) - value(x), without cancellation."""
        signs = np.sign(x + step)
        slopes = gradient + self.strength * signs
        return float(slopes @ step + self.strength @ (signs * x - np.abs(x)))
