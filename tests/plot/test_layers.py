"""Plots of a model from snapline.layers."""

import numpy as np
import pytest

from snapline import plot
from snapline.layers import Dense, Input, Sequential

X = np.array([[-2.0, 0], [-0.1, 1], [0.1, 0], [2, 1]])


def network(activation, y):
    """Return a model whose score is the first input."""
    model = Sequential([Input(2), Dense(1, activation)])
    model.compile(loss="binary_crossentropy" if activation else "mse")
    model.fit(X, y, verbose=0)
    model.set_weights([[[1], [0]], [0]])
    return model


@pytest.mark.parametrize("activation", ["sigmoid", "tanh"])
@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), (False, True)])
def test_the_boundary_is_where_the_score_is_zero(activation, labels):
    y = np.repeat(labels, 2)
    model = network(activation, y)
    for draw in (plot.decision_boundary, plot.confusion):
        assert draw(model, X, y).get_title().startswith("Accuracy 100.0%")
    assert plot.thresholds(model, X, y).get_title().endswith("1.00, recall 1.00")


def test_what_cannot_be_drawn_is_explained(tmp_path):
    y = [0, 0, 1, 1]
    with pytest.raises(ValueError, match="needs probabilities"):
        plot.calibration(network(None, y), X, y)
    with pytest.raises(ValueError, match="Sequential model keeps no weights"):
        plot.animate(network("sigmoid", y), X, y, tmp_path / "a.gif")
