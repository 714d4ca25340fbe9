import os
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import snapline as sl
from snapline import layers
from snapline.layers import SGD, Adam, Dense, Input, Sequential, to_categorical

SCRIPT = Path(__file__).with_name("keras_script.py")
script = runpy.run_path(str(SCRIPT))
X, CLASSES, SPARSE = script["X"].reshape(-1, 6), script["CLASSES"], script["SPARSE"]
BINARY = "binary_crossentropy"


def compiled(units, activation, loss, optimizer="adam"):
    model = Sequential([Input(shape=6), Dense(units, activation)])
    model.compile(optimizer, loss)
    return model


@pytest.fixture(scope="module")
def from_keras(tmp_path_factory):
    """Keras runs in a process of its own, since JAX's threads do not survive fork."""
    folder = tmp_path_factory.mktemp("keras")
    settings = {
        "XLA_FLAGS": "--xla_backend_optimization_level=0",
        "KERAS_BACKEND": "jax",
        "KERAS_HOME": str(folder),
    }
    command = [sys.executable, SCRIPT, folder / "results"]
    subprocess.run(command, env=os.environ | settings, check=True)
    return pickle.loads((folder / "results").read_bytes())


@pytest.mark.parametrize("case", range(len(script["CASES"])))
@pytest.mark.slow
def test_training_follows_keras_to_float32_precision(from_keras, case):
    ours, theirs = script["train"](layers, *script["CASES"][case]), from_keras[case]
    assert ours.keys() == theirs.keys()
    for name in theirs:
        assert np.shape(ours[name]) == np.shape(theirs[name])
        assert_allclose(ours[name], theirs[name], rtol=1e-5, atol=3e-6, err_msg=name)


@pytest.mark.slow
def test_lesson_4(fashion_mnist, capsys):
    (x, labels), (x_test, _) = fashion_mnist
    y = to_categorical(labels)
    np.random.seed(0)
    model = Sequential()
    model.add(Input(shape=784))
    model.add(Dense(10, activation="softmax"))
    model.compile(
        loss="categorical_crossentropy", metrics=["accuracy"], optimizer="adam"
    )
    model.summary()
    held = x[50_000:], y[50_000:]
    history = model.fit(x[:50_000], y[:50_000], validation_data=held, epochs=20)
    assert history.history["val_accuracy"][-1] >= 0.84
    assert_allclose(model.predict(x_test).sum(1), 1)
    printed = capsys.readouterr().out
    assert "Total params: 7,850" in printed
    assert "Epoch 20/20" in printed


def test_the_start_is_glorot_uniform_and_follows_numpys_seed():
    def kernel():
        np.random.seed(1)
        return Sequential([Input((784,)), Dense(10)]).get_weights()[0]

    limit = np.sqrt(6 / 794)
    assert_allclose(
        np.quantile(kernel() / limit, [0, 0.25, 1]), [-1, -0.5, 1], atol=0.04
    )
    assert_array_equal(kernel(), kernel())


@pytest.mark.parametrize(
    ("units", "activation", "loss"),
    [
        (3, "softmax", SPARSE),
        (2, "softmax", SPARSE),
        (1, "sigmoid", BINARY),
        (1, "tanh", BINARY),
    ],
)
def test_exact_is_the_optimum_at_c_1_and_says_so(units, activation, loss, capsys):
    y = CLASSES if units == 3 else CLASSES % 2
    model = compiled(units, activation, loss, "exact")
    history = model.fit(X, y, epochs=9, class_weight={0: 2, 1: 1}, verbose=0)
    outputs = model.predict(X)[:, -1]
    exact = sl.LogisticRegression(C=1, class_weight={0: 2, 1: 1}).fit(X, y)
    probability = (1 + outputs) / 2 if activation == "tanh" else outputs
    assert_allclose(probability, exact.predict_proba(X)[:, -1], atol=1e-9)
    assert model.evaluate(X, y) == pytest.approx(exact.evaluate(X, y)["log_loss"])
    assert history.epoch == [0]
    assert "C=1" in capsys.readouterr().out


def test_sparse_rows_train_as_dense_ones_do():
    def weights(x):
        np.random.seed(0)
        model = compiled(1, "tanh", BINARY)
        model.fit(x, CLASSES == 0, epochs=3, validation_split=0.1, verbose=0)
        return model.get_weights()[0]

    assert_allclose(weights(sparse.csr_matrix(X)), weights(X), atol=1e-6)


def test_a_run_that_diverges_leaves_the_weights_alone():
    model = compiled(1, None, "mse", SGD(5.0))
    before = model.get_weights()[0]
    with pytest.raises(sl.DivergenceError, match="epoch 1"):
        model.fit(X, CLASSES, epochs=30)
    assert_array_equal(model.get_weights()[0], before)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Sequential([Dense(4), Dense(1)]), "second Dense"),
        (lambda: Dense(64, "relu"), "'softmax'"),
        (lambda: Sequential([Input((2, 3)), Dense(1)]), "Flatten"),
        (lambda: Sequential([Dense(1)]).fit(X, CLASSES), "compile"),
        (lambda: compiled(1, "sigmoid", "mse", "exact"), "not convex"),
        (lambda: compiled(3, None, SPARSE), "expects the activation 'softmax'"),
        (lambda: compiled(1, None, "mse", Adam(epochs=5)), r"fit\(\) takes epochs"),
        (lambda: compiled(3, "softmax", SPARSE).fit(X, CLASSES + 1), "from 0 to 2"),
        (lambda: compiled(3, "softmax", SPARSE).fit(X, np.eye(3)[CLASSES]), "one-hot"),
        (
            lambda: compiled(3, "softmax", SPARSE[7:]).fit(X, CLASSES),
            r"\(110, 3\).*sparse_",
        ),
        (lambda: compiled(1, "sigmoid", BINARY).fit(X, CLASSES), "0 and 1"),
        (lambda: compiled(4, "softmax", SPARSE, "exact").fit(X, CLASSES), "Class 3"),
        (lambda: compiled(1, None, "mse").predict(X[:, :5]), r"\(6,\).*\(110, 5\)"),
        (lambda: compiled(1, None, "mse").fit(X * np.nan, CLASSES), "NaN in row 0"),
        (
            lambda: compiled(1, None, "mse").set_weights([np.ones(6)]),
            r"\(6, 1\), \(1,\)",
        ),
    ],
)
def test_bad_input_says_what_was_expected(action, message):
    with pytest.raises(ValueError, match=message):
        action()


def test_a_hidden_layer_is_sent_to_keras():
    with pytest.raises(ValueError, match="one Dense layer: for hidden layers"):
        Sequential([Dense(8, activation="relu"), Dense(1)])


@pytest.mark.parametrize("optimizer", ["adam", "exact"])
def test_a_quiet_fit_draws_no_progress(optimizer, monkeypatch, capsys):
    monkeypatch.setattr("snapline.progress.QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    compiled(1, "sigmoid", BINARY, optimizer).fit(X, CLASSES > 0, epochs=2, verbose=0)
    assert not capsys.readouterr().err
