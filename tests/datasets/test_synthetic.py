import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from snapline.datasets import gaussian_classes, noisy_sine


def test_noisy_sine_is_the_course_data():
    (X, y), (X_test, y_test) = noisy_sine()
    assert_allclose(y[:2], [0.0993428306, -0.6704404699], atol=1e-10)
    line = np.polyfit(X[:, 0], y, 1)
    test_error = np.mean((np.polyval(line, X_test[:, 0]) - y_test) ** 2)
    assert test_error == pytest.approx(0.2900790866, abs=1e-10)


def test_without_noise_the_points_lie_on_the_sine():
    (X, y), (X_test, _) = noisy_sine(5, 0, noise=0)
    assert_allclose(X[:, 0] / np.pi, [-1, -0.5, 0, 0.5, 1])
    assert_allclose(y, [0, -1, 0, 1, 0], atol=1e-15)
    assert X_test.shape == (0, 1)


@pytest.mark.parametrize(
    ("coef", "intercept", "accuracy"),
    [([0.15], 3, 0.962), ([0.037, 0.085], 0.07, 0.941)],
)
def test_the_course_weights_reach_their_population_accuracy(coef, intercept, accuracy):
    X, y = gaussian_classes(len(coef), 200_000)
    assert np.mean((X @ coef + intercept >= 0) == y) == pytest.approx(accuracy, 2e-3)


def test_the_seed_decides_the_points():
    assert_array_equal(gaussian_classes()[0], gaussian_classes()[0])
    assert (gaussian_classes()[0] != gaussian_classes(random_state=1)[0]).all()


@pytest.mark.parametrize(
    ("generate", "name", "value"),
    [
        (noisy_sine, "n_train", 0),
        (noisy_sine, "n_test", 2.5),
        (noisy_sine, "noise", -1),
        (noisy_sine, "noise", np.nan),
        (gaussian_classes, "dimensions", 3),
        (gaussian_classes, "n_per_class", 0),
    ],
)
def test_a_bad_argument_is_named(generate, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        generate(**{name: value})
