import numpy as np
import pytest
from matplotlib.colors import to_hex

from snapline import plot
from tests.plot.reading import vertices


def test_activations_follow_their_formulas():
    ax = plot.activations()
    z = vertices(ax, "sigmoid")[:, 0]
    assert vertices(ax, "sigmoid")[:, 1] == pytest.approx(1 / (1 + np.exp(-z)))
    assert vertices(ax, "tanh")[:, 1] == pytest.approx(np.tanh(z))
    assert vertices(ax, "tanh_probability")[:, 1] == pytest.approx((1 + np.tanh(z)) / 2)
    assert (vertices(ax, "step")[:, 1] == (z >= 0)).all()
    with pytest.raises(ValueError, match=r"plot\.softmax"):
        plot.activations("softmax")


@pytest.mark.parametrize("shift", [0, 1000])
def test_softmax_bars(shift):
    scores = np.log([1, 2, 5]) + shift
    left, right = plot.softmax(scores)
    assert [bar.get_height() for bar in left.patches] == pytest.approx(scores)
    assert [bar.get_height() for bar in right.patches] == pytest.approx(
        [1 / 8, 2 / 8, 5 / 8]
    )
    assert [to_hex(bar.get_facecolor()) for bar in right.patches] == plot.class_colors(
        3
    )


@pytest.mark.parametrize("scores", [[1], [1, np.nan], [[1, 2], [3, 4]]])
def test_softmax_needs_one_finite_row(scores):
    with pytest.raises(ValueError, match="one row"):
        plot.softmax(scores)


@pytest.mark.parametrize("power", [1, 2])
def test_knobs(power):
    x, height = vertices(plot.knobs(-1.5, 2, power=power), "curve").T
    assert height == pytest.approx(-1.5 * x**power + 2)
