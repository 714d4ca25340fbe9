"""The penalties that validation chooses among."""

from dataclasses import dataclass

import numpy as np

from snapline.tables import limits

L1_SHARE = {"ridge": 0.0, "lasso": 1.0, "elasticnet": 0.5}
ROWS_TO_SPARE = 100
SLOW_CLASSIFIER = 200  # coefficients


@dataclass(frozen=True)
class Penalties:
    """The steps of a path, from the strongest penalty to the weakest, or to none.

    A step is a multiple of a unit that each set of training rows works out for itself:
    its mean weight for ridge, and otherwise the least penalty that leaves no term.
    """

    kind: str
    steps: list[float]
    # Where weak penalties are the slow ones, validation stops once it is past the best.
    stops_early: bool = False

    @classmethod
    def of(
        cls,
        asked: str,
        is_iterative: bool,
        n_rows: int,
        size: int,
        is_probe: bool = False,
    ) -> "Penalties":
        """`size` counts coefficients. Every loss but least squares is iterative."""
        if asked == "none":
            return cls("ridge", [0.0])
        if L1_SHARE.get(asked):
            weakest = -2 if size > n_rows else -3 if is_iterative else -4
            return cls(asked, np.logspace(0, weakest, 21).tolist())
        if is_probe:
            halves = np.arange(int(2 * np.log10(n_rows)), -9, -1)
            return cls("ridge", (10 ** (halves / 2)).tolist(), stops_early=True)
        # Half decades, from where a standardised coefficient keeps a fifth of its size.
        strongest = int(np.ceil(2 * np.log10(max(n_rows, size)))) + 1
        if n_rows > 10 * ROWS_TO_SPARE * size:  # even on noise, more would gain 0.1%
            strongest = min(strongest, 7)
        weakest = -4 if is_iterative else -6
        # Each step costs a classifier several passes, and with many rows to a
        # coefficient the loss is too flat for half decades to matter.
        stride = 2 if is_iterative and n_rows > ROWS_TO_SPARE * size else 1
        steps = (10 ** (np.arange(weakest, strongest + 1, stride)[::-1] / 2)).tolist()
        may_have_none = asked == "auto" and size <= limits.COEFFICIENTS_WITH_ERRORS
        is_slow = is_iterative and size > SLOW_CLASSIFIER
        return cls("ridge", steps + [0.0] * may_have_none, stops_early=is_slow)

    @property
    def l1_share(self) -> float:
        return L1_SHARE[self.kind]

    @property
    def tries_none(self) -> bool:
        return self.steps[-1] == 0
