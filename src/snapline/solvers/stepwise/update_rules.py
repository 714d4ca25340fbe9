"""How a gradient moves a weight.

A rule takes a weight, its gradient, two running averages and its constants, and
returns the new weight and averages. It serves one weight or a whole array.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.compiled import each

Rule = Callable[[Any, Any, Any, Any, Any], tuple[Any, Any, Any]]


def descent(weight: Any, gradient: Any, velocity: Any, _: Any, constants: Any) -> Any:
    rate, momentum, _, _ = constants
    velocity = _flushed(momentum * velocity - rate * gradient)
    return weight + velocity, velocity, velocity


def adam(weight: Any, gradient: Any, mean: Any, square: Any, constants: Any) -> Any:
    """Kingma and Ba's rule, with the bias correction in the rate, as in Keras."""
    rate, forget_1, forget_2, epsilon = constants
    mean = _flushed(mean + forget_1 * (gradient - mean))
    square = _flushed(square + forget_2 * (gradient * gradient - square))
    return weight - rate * mean / (np.sqrt(square) + epsilon), mean, square


def adam_correction(t: Array, beta_1: float, beta_2: float) -> Array:
    """Return the factor that makes up for averages that began at zero, at step t."""
    return np.sqrt(1 - beta_2**t) / (1 - beta_1**t)


def rmsprop(weight: Any, gradient: Any, mean: Any, square: Any, constants: Any) -> Any:
    rate, _, forget, epsilon = constants
    square = _flushed(square + forget * (gradient * gradient - square))
    return weight - rate * gradient / np.sqrt(square + epsilon), mean, square


def _flushed(average: Any) -> Any:
    """Round a decayed average to zero before it turns denormal, which is slow."""
    return average * (np.abs(average) > np.float32(1e-30))


def apply(rule: Rule, state: Array, constants: Any) -> None:
    """Update `state`, whose rows are the weights, their gradient and two averages."""
    weights, gradient, first, second = state[0], state[1], state[2], state[3]
    for j in each(0, len(weights)):
        weights[j], first[j], second[j] = rule(
            weights[j], gradient[j], first[j], second[j], constants
        )
