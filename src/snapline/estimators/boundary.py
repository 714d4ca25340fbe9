"""Where a linear classifier changes its mind."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from snapline.arrays import Array

_TERMS_SHOWN = 6


@dataclass(frozen=True, eq=False, repr=False)
class Boundary:
    """The points where `normal @ x + offset == 0`. The normal faces the positive side.

    >>> Boundary(np.array([0.15]), 3.0)
    Boundary(the point x0 = -20)
    >>> line = Boundary(np.array([1.0, 2.0]), -4.0)
    >>> print(line)
    the line x1 = -0.5 x0 + 2
    >>> line.slope, line.intercept, line.distance([[0, 2]])
    (-0.5, 2.0, array([0.]))
    """

    normal: Array
    offset: float
    names: tuple[str, ...] | None = None

    @property
    def kind(self) -> str:
        """One of "point", "line", "plane", "hyperplane" and "none"."""
        if not (self.normal.any() and np.isfinite(self.offset)):
            return "none"
        return {1: "point", 2: "line", 3: "plane"}.get(len(self.normal), "hyperplane")

    @property
    def point(self) -> Array:
        """The boundary's point nearest the origin: with one input, its only point."""
        return -self.offset / self._length() * (self.normal / self._length()) + 0.0

    @property
    def slope(self) -> float:
        """For two inputs, the a of x1 = a * x0 + b."""
        return float(-self.normal[0] / self._second_weight() + 0.0)

    @property
    def intercept(self) -> float:
        """For two inputs, the b of x1 = a * x0 + b."""
        return float(-self.offset / self._second_weight() + 0.0)

    def distance(self, X: ArrayLike) -> Array:
        """Return each row's distance from the boundary, negative on that side."""
        columns = getattr(X, "columns", None)
        if self.names and columns is not None and tuple(columns) != self.names:
            raise ValueError(
                f"X must have the columns {list(self.names)}, in that order, not "
                f"{list(columns)}."
            )
        rows: Any = X if sparse.issparse(X) else np.asarray(X, float)
        if rows.shape[-1:] != self.normal.shape:
            raise ValueError(
                f"X needs rows of length {len(self.normal)}, but its shape is "
                f"{rows.shape}."
            )
        return (rows @ self.normal + self.offset) / self._length()

    def __str__(self) -> str:
        if self.kind == "none":
            side = "positive" if self.offset >= 0 else "negative"
            return f"no boundary: every input is in the {side} class"
        *others, last = np.flatnonzero(self.normal).tolist()
        weight = -self.normal[last]
        terms = [f"{self.normal[j] / weight:.6g} {self._name(j)}" for j in others]
        if len(terms) > _TERMS_SHOWN:
            terms[_TERMS_SHOWN - 1 :] = [f"{len(terms) - _TERMS_SHOWN + 1:,} more"]
        if self.offset or not terms:
            terms.append(f"{self.offset / weight + 0.0:.6g}")
        right = " + ".join(terms).replace("+ -", "- ")
        return f"the {self.kind} {self._name(last)} = {right}"

    def __repr__(self) -> str:
        return f"Boundary({self})"

    def _name(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]

    def _length(self) -> float:
        if self.kind == "none":
            raise ValueError(f"There is {self}.")
        return np.hypot.reduce(self.normal, initial=0)

    def _second_weight(self) -> float:
        if self.kind != "line" or not self.normal[1]:
            raise ValueError(
                f"Only a line that is not vertical has a slope, and this is {self}."
            )
        return self.normal[1]
