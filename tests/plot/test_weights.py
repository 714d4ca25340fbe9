from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import snapline as sl
from snapline import plot
from tests.plot.reading import by_hand, legend, words


def bars(ax):
    names = [tick.get_text() for tick in ax.get_yticklabels()]
    return list(zip(names, [bar.get_width() for bar in ax.patches], strict=True))


def test_the_largest_come_first_in_the_colour_of_the_class_they_favour():
    ax = plot.coefficients(by_hand([1, -3, 0, 2], 0), top=3)
    assert bars(ax) == [("x1", -3), ("x3", 2), ("x0", 1)]
    assert [to_hex(bar.get_facecolor()) for bar in ax.patches[:2]] == plot.class_colors(
        2
    )
    assert ax.get_title() == "The 3 largest of 4 coefficients"
    assert bars(plot.coefficients(by_hand([1, -3, 0], 0), features=["x2", 0])) == [
        ("x2", 0),
        ("x0", 1),
    ]


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_with_data_bars_are_per_standard_deviation(kind):
    ax = plot.coefficients(by_hand([4, 0.5], 0), kind([[0.0, 10], [2, 50]]))
    assert bars(ax) == [("x1", 10), ("x0", 4)]


def test_a_pipeline_names_its_terms():
    frame = pd.DataFrame({"t": np.arange(5.0)})
    model = make_pipeline(PolynomialFeatures(2), sl.LinearRegression())
    ax = plot.coefficients(model.fit(frame, 3 * frame.t**2 - frame.t), top=2)
    assert bars(ax) == [("t^2", pytest.approx(3)), ("t", pytest.approx(-1))]


def test_k_classes_get_a_bar_each():
    model = SimpleNamespace(
        coef_=np.array([[1, 0], [2, 0], [-3, 1]]), classes_=list("abc")
    )
    ax = plot.coefficients(model)
    assert [group[0].get_width() for group in ax.containers] == [1, 2, -3]
    assert legend(ax) == ["a", "b", "c"]


def test_zero_weights_draw():
    model = by_hand([0, 0, 0, 0], 0)
    assert "x3" in words(plot.coefficients(model))
    (image,) = plot.weight_images(model).images
    assert image.norm(0) == 0.5


def test_each_class_has_its_picture_on_one_scale():
    coef = np.arange(18.0).reshape(3, 6) - 5
    model = SimpleNamespace(coef_=coef, classes_=list("abc"))
    ax = plot.weight_images(model, (2, 3))
    assert np.array_equal(
        [image.get_array() for image in ax.images], coef.reshape(3, 2, 3)
    )
    assert {image.get_clim() for image in ax.images} == {(-12, 12)}
    assert [text.get_text() for text in ax.texts] == ["a", "b", "c"]
    panels = plot.weight_images(model, (2, 3), ax=plt.subplots(1, 3)[1], names="xyz")
    assert panels[2].get_title() == "z"
    assert np.array_equal(panels[2].images[0].get_array().ravel(), coef[2])
    with pytest.raises(ValueError, match=r"shape=\(height, width\)"):
        plot.weight_images(model)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="needs a fitted linear estimator"):
        plot.coefficients(sl.Ridge())
    with pytest.raises(ValueError, match="features="):
        plot.coefficients(by_hand(np.ones(999), 0), top=999)
    with pytest.raises(ValueError, match="1 names for 2"):
        plot.coefficients(by_hand([1, 2], 0), names=["a"])


def test_a_keras_style_network_is_read_through_its_kernel_and_probabilities():
    kernel = np.array([[1.0, -1, 0], [0, 0, 1]])
    network = SimpleNamespace(
        get_weights=lambda: [kernel, np.zeros(3)],
        predict=lambda X: sl.softmax(X @ kernel),
    )
    assert plot.weight_images(network, (1, 2)).images[1].get_array().tolist() == [
        [-1, 0]
    ]
    X, one_hot = 5 * kernel.T, np.eye(3)
    assert plot.confusion(network, X, one_hot).get_title() == "Accuracy 100.0%"
    assert plot.roc(network, X, one_hot).get_title().endswith("1.000")
