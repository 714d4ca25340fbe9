"""Rules for the probability at which a row is called positive."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import Floats, numbers_in


@dataclass(frozen=True)
class ThresholdRule:
    """`goal` is fixed, f1, recall or cost, and `numbers` is what followed it."""

    goal: str
    numbers: tuple[float, ...]

    @classmethod
    def parse(cls, rule: float | str | None) -> "ThresholdRule":
        """Read `0.3`, `f1`, `recall=0.9` or `cost=1,5`.

        >>> ThresholdRule.parse("cost=1,5")
        ThresholdRule(goal='cost', numbers=(1.0, 5.0))
        """
        text = "0.5" if rule is None else str(rule).strip().lower()
        goal, _, rest = text.rpartition("=")
        match goal.strip(), numbers_in(rest.replace(":", ",").split(",")):
            case "", None if rest == "f1":
                return cls("f1", ())
            case "", [fixed] if 0 < fixed < 1:
                return cls("fixed", (fixed,))
            case "recall", [recall] if 0 < recall <= 1:
                return cls("recall", (recall,))
            case "cost" | "costs", [alarm, miss] if alarm > 0 and miss > 0:
                return cls("cost", (alarm, miss))
        raise ValueError(
            f"--threshold `{rule}` is not understood. Give a probability (0.3), f1, "
            "a recall (recall=0.9), or the costs of a false positive and of a false "
            "negative (cost=1,5)."
        )

    @property
    def costs(self) -> list[float] | None:
        return list(self.numbers) if self.goal == "cost" else None

    def describe(self) -> str:
        return {
            "fixed": "",
            "f1": "chosen for the best F1",
            "recall": "chosen for a recall of {:g}",
            "cost": "the cheapest if a false positive costs {:g} and a miss {:g}",
        }[self.goal].format(*self.numbers)

    def choose(self, y: NDArray, probability: Floats, weights: Floats) -> float:
        """Return the threshold, given probabilities for rows that were held out."""
        if self.goal == "fixed":
            return self.numbers[0]
        if self.goal == "cost":  # where the two expected costs are equal
            return self.numbers[0] / sum(self.numbers)
        if not y.any():
            return 0.5
        values, level = np.unique(-probability, return_inverse=True)
        called = np.cumsum(np.bincount(level, weights))
        caught = np.cumsum(np.bincount(level, weights * y))
        if self.goal == "f1":
            last = np.argmax(caught / (called + caught[-1]))
        else:
            last = np.argmax(caught >= self.numbers[0] * caught[-1] * (1 - 1e-12))
        # Halfway to the next row, so that the choice does not hang on a rounding.
        descending = np.append(-values, 0.0)
        return float(descending[last : last + 2].mean())
