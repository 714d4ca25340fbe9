import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import snapline as sl

pytestmark = pytest.mark.filterwarnings("error")
SCORES = [-700, -40, -1e-9, 0, 2.5, 40, 700]


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (sl.sigmoid, lambda z: 1 / (1 + mpmath.exp(-z))),
        (sl.tanh, mpmath.tanh),
        (sl.tanh_probability, lambda z: (1 + mpmath.tanh(z)) / 2),
        (lambda z: sl.softmax([0, z])[1], mpmath.sigmoid),
        (
            lambda z: sl.binary_cross_entropy([0], [z], from_logits=True),
            lambda z: mpmath.log(1 + mpmath.exp(z)),
        ),
    ],
)
def test_functions_keep_their_digits_and_never_overflow(function, formula):
    with mpmath.workdps(700):
        exact = [float(formula(mpmath.mpf(z))) for z in SCORES]
    assert_allclose([function(z) for z in SCORES], exact, rtol=1e-13)
    assert np.isfinite([function(-1e308), function(1e308)]).all()


def test_cross_entropies_take_labels_in_each_form():
    expected = -np.log([0.8, 0.6]).mean()
    for y in ([0, 1], [-1, 1], [False, True], [[0], [1]]):
        assert sl.binary_cross_entropy(y, [0.2, 0.6]) == pytest.approx(expected)
    chances = [[0.8, 0.2, 0], [0.1, 0.3, 0.6]]
    for y in ([0, 2], [[1, 0, 0], [0, 0, 1]]):
        assert sl.categorical_cross_entropy(y, chances) == pytest.approx(expected)
    assert sl.categorical_cross_entropy([1], [[900, 0]], from_logits=True) == 900
    assert sl.binary_cross_entropy([0, 1], [0, 1]) == pytest.approx(0)


@pytest.mark.parametrize(
    ("function", "y", "predictions", "message"),
    [
        (sl.mean_squared_error, [1, 2], [1, 2, 3], r"\(2,\).*\(3,\)"),
        (sl.binary_cross_entropy, [1, 2], [0.5, 0.5], "0 and 1.*holds 1, 2"),
        (sl.binary_cross_entropy, [1], [3], "from_logits"),
        (sl.categorical_cross_entropy, [1, 2], [[0.5, 0.5]] * 2, "Subtract 1"),
        (sl.categorical_cross_entropy, [[1, 1]], [[0.5, 0.5]], "One-hot"),
        (sl.categorical_cross_entropy, [0], [[0.5, 0.1]], "add up to 0.6"),
    ],
)
def test_bad_input_says_what_was_expected(function, y, predictions, message):
    with pytest.raises(ValueError, match=message):
        function(y, predictions)


@pytest.mark.filterwarnings("error")
def test_infinite_scores_take_all_of_softmax():
    scores = [[np.inf, 0, -np.inf], [np.inf, 5, np.inf], [0, 0, -np.inf]]
    assert sl.softmax(scores).tolist() == [[1, 0, 0], [0.5, 0, 0.5], [0.5, 0.5, 0]]
