"""Approach a Newton step by conjugate gradients, without forming the Hessian."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from snapline.arrays import Array

_MAX_PRODUCTS = 200


class Hessian(Protocol):
    def times(self, direction: Array) -> Array: ...

    def solve(self, gradient: Array) -> Array:
        """Return the preconditioner's inverse times a gradient."""


class Estimate(NamedTuple):
    """A step after so many `products`, and the gradient times it.

    The last product added `gain` to the `decrement`. The residual's square is `left`
    of what it was at first.
    """

    step: Array
    products: int
    decrement: float
    gain: float
    left: float


def conjugate_steps(hessian: Hessian, gradient: Array) -> Iterator[Estimate]:
    """Yield ever better solutions of `hessian @ step = gradient`."""
    step, residual, decrement = np.zeros_like(gradient), gradient, 0.0
    direction = hessian.solve(residual)
    size = first = np.vdot(residual, direction)
    for products in range(1, _MAX_PRODUCTS + 1):
        bent = hessian.times(direction)
        length = size / np.vdot(direction, bent)
        if not 0 < length < np.inf:
            return
        step, residual = step + length * direction, residual - length * bent
        steered, gain = hessian.solve(residual), float(length * size)
        previous, size = size, np.vdot(residual, steered)
        decrement += gain
        yield Estimate(step, products, decrement, gain, float(size / first))
        direction = steered + size / previous * direction
