"""Sliders and choices, described apart from the notebook program that shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Slider:
    """A slider that stops at each of `values`, and starts at `value`."""

    label: str
    values: Sequence[float]
    value: float

    @classmethod
    def between(
        cls, label: str, low: float, high: float, step: float, value: float
    ) -> Self:
        """Stop at `value` and at even steps, rounded so that 0 is exactly 0.

        >>> Slider.between("b", -0.2, 0.1, 0.1, value=0.07).values
        [-0.2, -0.1, 0.0, 0.07, 0.1]
        """
        steps = np.arange(low, high + step / 2, step).round(9) + 0.0
        return cls(label, np.union1d(steps, value).tolist(), value)


@dataclass(frozen=True)
class Choice:
    """Options side by side, with the first one chosen."""

    label: str
    options: Sequence[str]


Control = Slider | Choice
