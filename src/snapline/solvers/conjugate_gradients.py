"""Preconditioned conjugate gradients: solve with a matrix that is never formed."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from snapline import progress
from snapline.arrays import Array

Operator = Callable[[Array], Array]


class Estimate(NamedTuple):
    """A step after so many `products`. The last two fields are for each system.

    `decrement` is the first residual times the step, and `left` is the share that
    remains of the residual's square.
    """

    step: Array
    residual: Array
    products: int
    decrement: Any
    left: Any


def row_dots(left: Array, right: Array) -> Array:
    return np.vecdot(left, right)[:, None]


def conjugate_steps(
    multiply: Operator,
    precondition: Operator,
    residual: Array,
    max_products: int = 200,
    dot: Callable[[Array, Array], Any] = np.vdot,
    shrink: float | Array = 0.0,
) -> Iterator[Estimate]:
    """Yield ever better solutions of `multiply(step) = residual`.

    With `row_dots`, each row is a system of its own. A system rests once only `shrink`
    is left of its squared residual, or where rounding leaves it no curvature.
    """
    step, direction = np.zeros_like(residual), precondition(residual)
    size = dot(residual, direction)
    first, decrement = size + 1e-300, 0.0
    for products in range(1, max_products + 1):
        if not np.count_nonzero(is_open := size / first > shrink):
            return
        bent = multiply(direction)
        length = size / dot(direction, bent)
        is_open &= (length > 0) & (length < np.inf)
        if not np.count_nonzero(is_open):
            return
        length = np.where(is_open, length, 0)
        step, residual = step + length * direction, residual - length * bent
        steered, decrement = precondition(residual), decrement + length * size
        previous, size = size, dot(residual, steered)
        yield Estimate(step, residual, products, decrement, size / first)
        direction = steered + np.where(is_open, size / previous, 0) * direction


def descend(
    multiply: Operator,
    precondition: Operator,
    residual: Array,
    shrink: float | Array,
    max_steps: int,
) -> tuple[Array, int]:
    """Solve row by row, until a share `shrink` is left of each squared residual.

    Return the step, and the steps taken. If it breaks down, all of them count as taken.
    """
    step = np.zeros_like(residual)
    steps = 0
    left = np.sign(row_dots(residual, residual))
    for found in conjugate_steps(
        multiply, precondition, residual, max_steps, row_dots, shrink
    ):
        step, steps, left = found.step, found.products, found.left
        progress.report(f"conjugate gradients, step {steps}")
    return step, max_steps if (left > shrink).any() else steps
