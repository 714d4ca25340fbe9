"""Small data sets drawn from known distributions."""

from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_random_state, check_scalar

Examples = tuple[np.ndarray, np.ndarray]
Seed = int | np.random.RandomState | None

# By number of dimensions: the mean and standard deviation of class 0, then class 1.
GAUSSIANS: dict[int, list[tuple[tuple[int, ...], int]]] = {
    1: [((-50,), 20), ((50,), 30)],
    2: [((-10, -13), 10), ((20, 8), 10)],
}


def noisy_sine(
    n_train: int = 10, n_test: int = 90, *, noise: float = 0.2, random_state: Seed = 42
) -> tuple[Examples, Examples]:
    """Return training and test points of y = sin x + normal noise of sd `noise`.

    In each set, X is one column of values evenly spaced on [-pi, pi].

    >>> (X, y), (X_test, y_test) = noisy_sine()
    >>> X.shape, X_test.shape
    ((10, 1), (90, 1))
    >>> y[:2].round(4)
    array([ 0.0993, -0.6704])
    """
    check_scalar(n_train, "n_train", Integral, min_val=1)
    check_scalar(n_test, "n_test", Integral, min_val=0)
    if not (isinstance(noise, Real) and 0 <= noise < np.inf):
        raise ValueError(f"noise must be a finite number, 0 or more; got {noise!r}.")
    rng = check_random_state(random_state)

    def draw(n: int) -> Examples:
        x = np.linspace(-np.pi, np.pi, n)
        return x[:, None], np.sin(x) + rng.normal(0, noise, n)

    return draw(n_train), draw(n_test)


def gaussian_classes(
    dimensions: int = 2, n_per_class: int = 200, *, random_state: Seed = 42
) -> Examples:
    """Return X and 0/1 labels for two overlapping normal classes, class 0 first.

    In one dimension the classes are N(-50, sd 20) and N(50, sd 30). In two they lie
    around (-10, -13) and (20, 8), with sd 10 in every direction.

    >>> X, y = gaussian_classes(dimensions=1)
    >>> X.shape, np.bincount(y)
    ((400, 1), array([200, 200]))
    """
    check_scalar(dimensions, "dimensions", Integral, min_val=1, max_val=2)
    check_scalar(n_per_class, "n_per_class", Integral, min_val=1)
    rng = check_random_state(random_state)
    shape = (n_per_class, dimensions)
    X = np.vstack([rng.normal(mean, sd, shape) for mean, sd in GAUSSIANS[dimensions]])
    return X, np.repeat([0, 1], n_per_class)
