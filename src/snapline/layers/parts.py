"""The layers that a `Sequential` model is made of."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from snapline import activations, measures
from snapline.arrays import Array
from snapline.estimators.arguments import parameters
from snapline.estimators.stepwise import training
from snapline.objective import Parameters

# Each takes scores with a row for each unit.
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "linear": np.asarray,
    "sigmoid": activations.sigmoid,
    "tanh": activations.tanh,
    "softmax": lambda scores: activations.softmax(scores, 0),
}


class Input:
    """The shape of one example: 784, (784,), or (28, 28) before a `Flatten`."""

    def __init__(self, shape: Any, name: str | None = None) -> None:
        self.shape, self.name = _as_shape(shape), name or "input"


class Flatten:
    """Lay each example's values out in one row."""

    def __init__(self, *, input_shape: Any = None, name: str | None = None) -> None:
        self.shape = None if input_shape is None else _as_shape(input_shape)
        self.name = name or "flatten"


class Dense:
    """activation(x @ kernel + bias), with a column of the kernel for each unit.

    >>> layer = Dense(10, activation="softmax")
    >>> layer.build(784)
    >>> [weights.shape for weights in layer.get_weights()]
    [(784, 10), (10,)]
    """

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        kernel_initializer: str = "glorot_uniform",
        bias_initializer: str = "zeros",
        *,
        input_shape: Any = None,
        input_dim: int | None = None,
        name: str | None = None,
    ) -> None:
        self.units, self.activation = units, activation or "linear"
        self.use_bias, self.name = use_bias, name or "dense"
        self.kernel_initializer = kernel_initializer
        self.bias_initializer = bias_initializer
        shape = input_dim if input_shape is None else input_shape
        self.shape = None if shape is None else _as_shape(shape)
        self.parameters: Parameters | None = None
        training.count(self, "units")
        parameters.flag(self, "use_bias")
        if not (isinstance(self.activation, str) and self.activation in ACTIVATIONS):
            raise ValueError(
                f"The activation must be one of {', '.join(map(repr, ACTIVATIONS))}, "
                f"not {activation!r}. snapline fits linear models, with one Dense "
                "layer: for hidden layers, use Keras."
            )
        parameters.choice(self, "kernel_initializer", ("glorot_uniform", "zeros"))
        parameters.choice(self, "bias_initializer", ("zeros",))
        if self.activation == "softmax" and units == 1:
            raise ValueError("Softmax of one unit is always 1. Use 'sigmoid'.")

    def build(self, n_inputs: int) -> None:
        """Draw the first weights. `np.random.seed` makes them repeatable."""
        coef = np.zeros((self.units, n_inputs))
        if self.kernel_initializer == "glorot_uniform":
            limit = np.sqrt(6 / (n_inputs + self.units))
            coef = training.generator(None).uniform(-limit, limit, coef.shape)
        self.parameters = Parameters(coef, np.zeros(self.units))

    def get_weights(self) -> list[Array]:
        """Return copies of the kernel and of any bias."""
        if self.parameters is None:
            return []
        coef, intercept = self.parameters
        return [coef.T.copy(), intercept.copy()][: 1 + self.use_bias]

    def set_weights(self, weights: list[ArrayLike]) -> None:
        """Take weights in the shapes that `get_weights` gives."""
        expected = [each.shape for each in self.get_weights()]
        given = [np.array(each, float) for each in weights]
        if (shapes := [each.shape for each in given]) != expected or not given:
            raise ValueError(f"Expected weights of shapes {expected}, not {shapes}.")
        if not all(np.isfinite(each).all() for each in given):
            raise ValueError("The weights contain NaN or infinity.")
        bias = given[1] if self.use_bias else np.zeros(self.units)
        self.parameters = Parameters(given[0].T.copy(), bias)


def to_categorical(y: ArrayLike, num_classes: int | None = None) -> Array:
    """Return one-hot rows for classes that are counted from 0.

    >>> to_categorical([0, 2])
    array([[1., 0., 0.],
           [0., 0., 1.]])
    """
    labels = np.ravel(np.asarray(y, float))
    count = num_classes or int(labels.max()) + 1
    return 1.0 * (measures.as_positions(labels, count)[:, None] == np.arange(count))


def _as_shape(shape: Any) -> tuple[int, ...]:
    sizes = np.ravel(shape)
    if sizes.dtype.kind not in "iu" or (sizes < 1).any():
        raise ValueError(f"A shape is like 784, (784,) or (28, 28), not {shape!r}.")
    return tuple(sizes.tolist())
