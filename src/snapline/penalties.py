"""Penalties: formulas on coefficients, in the user's units."""

from typing import NamedTuple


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
