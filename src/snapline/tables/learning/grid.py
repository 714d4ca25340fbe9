"""The penalties that validation chooses among: a grid that widens around the best."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from snapline.families import CrossEntropy, Family
from snapline.tables import limits

L1_SHARE = {"ridge": 0.0, "lasso": 1.0, "elasticnet": 0.5}
ROWS_TO_SPARE = 100  # for each coefficient
# Differences in validation loss, in standard errors of the lowest. Of penalties that
# are tied the strongest is the safest, and no penalty is the easiest to explain.
TIED, AS_WELL = 0.1, 0.4
NEGLIGIBLE = 1e-4  # a change of the loss between steps, as a share of it
REACH = 1e15  # from the first step, either way


class Loss(NamedTuple):
    """The mean loss on held-out rows, and its standard error."""

    mean: float
    error: float

    def allows(self, other: "Loss", errors: float) -> bool:
        return bool(other.mean <= self.mean + errors * self.error)


Curve = dict[float, Loss]  # by step, from the strongest penalty to the weakest or to 0


@dataclass(frozen=True)
class PenaltyGrid:
    """Steps that fall from `first` by a `ratio`, and are fitted a `batch` at a time.

    A step is a multiple of a unit that each set of training rows works out for itself:
    the curvature of one row's loss for ridge, and otherwise the least penalty that
    leaves no term. The step 0 is no penalty.
    """

    kind: str
    first: float
    ratio: float
    batch: int
    tries_none: bool
    floor: float  # what a loss is added to, to judge a change by

    @classmethod
    def of(cls, asked: str, family: Family, n_rows: int, size: int) -> "PenaltyGrid":
        """`size` counts the coefficients."""
        # A log loss has a unit of its own, and falls for ever if classes are separated.
        floor = float(isinstance(family, CrossEntropy))
        is_small = size <= limits.COEFFICIENTS_WITH_ERRORS
        shares_work = family.is_quadratic and is_small  # by one Gram matrix
        if asked == "none":
            return cls("ridge", 0.0, 1.0, 1, True, floor)
        if L1_SHARE.get(asked):
            ratio = 10 ** (1 / 6 if is_small else 1 / 3)
            return cls(asked, 1.0, ratio, 6 if shares_work else 1, False, floor)
        # At a step of n_rows, a standardised coefficient keeps at most half its size.
        halves = int(2 * np.log10(n_rows)) + 2 * shares_work
        if n_rows > 10 * ROWS_TO_SPARE * size:  # even on noise, more would gain 0.1%
            halves = min(halves, 7)
        # With many rows to a coefficient, the loss is too flat for half decades.
        is_flat = n_rows > ROWS_TO_SPARE * size and not shares_work
        ratio, batch = 10 ** (1 if is_flat else 0.5), 14 if shares_work else 1
        tries_none = asked == "auto" and is_small and size < n_rows
        return cls("ridge", 10 ** (halves / 2), ratio, batch, tries_none, floor)

    @property
    def opening(self) -> list[float]:
        """The steps that every search begins with."""
        return _steps(
            self.first, 1 / self.ratio, max(self.batch, 3) if self.first else 1
        )

    def search(self, losses_at: Callable[[list[float]], list[Loss]]) -> Curve:
        """Widen until each end is worse than the best, or the curve has levelled out.

        >>> grid = PenaltyGrid("ridge", 1.0, 10, 1, False, 0)
        >>> [*grid.search(lambda steps: [Loss(abs(np.log10(s) + 3), 0) for s in steps])]
        [1.0, 0.1, 0.01, 0.001, 0.0001]
        """
        curve: Curve = {}

        def extend(steps: list[float]) -> None:
            curve.update(zip(steps, losses_at(steps), strict=True))

        def is_open(outward: list[float], errors: float) -> bool:
            """Whether the last of these steps is within `errors` of the best."""
            *_, far, near, end = (curve[step].mean for step in outward)
            # Under a strong penalty, a flat stretch can hide a small term's gain.
            is_level = abs(end - near) <= min(
                NEGLIGIBLE * (end + self.floor), abs(near - far)
            ) and (outward[-1] <= 1 or outward[-1] > outward[0])
            is_near = min(curve.values()).allows(curve[outward[-1]], errors)
            is_in_reach = 1 / REACH < outward[-1] / self.first < REACH
            return is_near and is_in_reach and not is_level

        if self.first:
            extend(self.opening)
            while is_open(sorted(curve, reverse=True), AS_WELL):
                extend(_steps(min(curve) / self.ratio, 1 / self.ratio, self.batch))
            while is_open(sorted(curve), 0):
                extend(_steps(max(curve) * self.ratio, self.ratio, min(self.batch, 3)))
        if self.tries_none and (
            not curve or min(curve.values()).allows(curve[min(curve)], AS_WELL)
        ):
            extend([0.0])
        return dict(sorted(curve.items(), reverse=True))


def _steps(start: float, ratio: float, count: int) -> list[float]:
    return [float(f"{start * ratio**k:.12g}") for k in range(count)]
