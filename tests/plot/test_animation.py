import numpy as np
import pytest
from PIL import Image, ImageSequence
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import snapline as sl
from snapline import plot
from snapline.datasets import noisy_sine
from tests.plot.reading import by_hand, drawn, vertices

X, y = make_classification(n_features=2, n_redundant=0, random_state=42)


def descended(X=X, epochs=1000):
    steps = sl.GradientDescent(learning_rate=0.01, epochs=epochs)
    return sl.LogisticRegression(C=np.inf, solver=steps).fit(X, y)


def frames(path):
    with Image.open(path) as film:
        return [
            np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(film)
        ]


def test_at_epoch_gives_the_weights_then_and_leaves_the_model_alone():
    model = descended()
    first_step = 0.01 * (y - 0.5) @ X / len(X)
    assert plot.at_epoch(model, 1).decision_function(np.eye(2)) == pytest.approx(
        first_step
    )
    assert model.coef_[0] == pytest.approx([1.9497966860, -0.3008122422])
    with pytest.raises(ValueError, match="from 1 to 1000"):
        plot.at_epoch(model, 0)


def test_the_film_runs_from_the_first_epoch_to_the_last(tmp_path):
    model = descended()
    ax = plot.animate(model, X, y, tmp_path / "a.gif", frames=4)
    assert ax.get_title().startswith("Epoch 1,000 of 1,000,  loss 0.17")
    assert len(drawn(ax, "boundary")) == 1
    assert model.decision_function(vertices(ax, "boundary")) == pytest.approx(
        0, abs=1e-9
    )
    film = frames(tmp_path / "a.gif")
    assert len(film) == 4
    for frame, epoch in [(film[0], 1), (film[-1], 1000)]:
        still = plot.decision_boundary(plot.at_epoch(model, epoch), X, y).figure.canvas
        still.draw()
        difference = np.abs(
            np.asarray(still.buffer_rgba())[..., :3] - frame.astype(int)
        )
        assert np.mean(difference[50:] > 40) < 0.001  # Below the title.


def test_one_column_gives_a_moving_sigmoid(tmp_path):
    ax = plot.animate(descended(X[:, :1], epochs=2), X[:, :1], y, tmp_path / "a.gif")
    assert len(frames(tmp_path / "a.gif")) == 2
    assert ax.get_ylabel() == "P(class 1)"


def test_a_regression_pipeline_gives_a_moving_curve(tmp_path):
    (x, target), _ = noisy_sine()
    steps = sl.GradientDescent(learning_rate=0.001, epochs=50)
    model = make_pipeline(PolynomialFeatures(3), sl.LinearRegression(solver=steps))
    ax = plot.animate(
        model.fit(x, target), x, target, tmp_path / "a.gif", frames=2, truth=np.sin
    )
    across, fitted = vertices(ax, "curve").T
    assert fitted == pytest.approx(model.predict(across[:, None]))
    first, last = frames(tmp_path / "a.gif")
    assert (first[50:] != last[50:]).any()


def test_a_refusal_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.gif"
    path.write_bytes(b"old")
    with pytest.raises(ValueError, match="stepwise solver"):
        plot.animate(by_hand([1, 1], 0), X, y, path)
    with pytest.raises(ValueError, match="X has 100 rows"):
        plot.animate(descended(epochs=2), X, y[1:], path)
    with pytest.raises(ValueError, match=r"end in \.gif"):
        plot.animate(descended(epochs=2), X, y, tmp_path / "a.mp4")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_history_without_weights_is_explained():
    model = descended(epochs=2)
    del model.history_["coef"]
    with pytest.raises(ValueError, match="no weights by epoch"):
        plot.at_epoch(model, 1)
