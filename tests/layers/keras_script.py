"""One script for both libraries. Run as a program, it saves what Keras gives."""

import pickle
import sys

import numpy as np

RNG = np.random.default_rng(0)
X = RNG.normal(size=(110, 2, 3)).astype(np.float32)
SCORES = X.reshape(110, 6) @ RNG.normal(size=(6, 3)) + RNG.normal(size=(110, 3))
CLASSES = SCORES.argmax(1)
ONE_HOT = np.eye(3)[CLASSES]
SPARSE = "sparse_categorical_crossentropy"
# activation, loss, optimizer, metrics, y, further arguments of fit
CASES = [
    ("softmax", "categorical_crossentropy", "adam", ["accuracy"], ONE_HOT, {}),
    ("softmax", SPARSE, "adam", ["acc"], CLASSES, {"class_weight": {0: 3, 1: 0, 2: 1}}),
    ("sigmoid", "binary_crossentropy", "adam", ["accuracy", "mse"], ONE_HOT[:, :1], {}),
    (
        "sigmoid",
        "binary_crossentropy",
        "sgd",
        ["binary_accuracy"],
        1 * (SCORES > 0),
        {},
    ),
    ("linear", "mse", "rmsprop", ["mae"], SCORES, {"batch_size": 7}),
    ("sigmoid", "mean_squared_error", "sgd", [], ONE_HOT, {}),
    ("tanh", "mse", "sgd", [], np.tanh(SCORES), {}),
    ("softmax", "mse", "sgd", ["accuracy"], ONE_HOT, {"batch_size": 200}),
]


def train(library, activation, loss, optimizer, metrics, y, options):
    units = 3 if y.ndim == 1 else y.shape[1]
    dense = library.Dense(units, activation=activation)
    model = library.Sequential([library.Input(shape=(2, 3)), library.Flatten(), dense])
    model.set_weights([np.linspace(-1, 1, 6 * units).reshape(6, -1), np.zeros(units)])
    model.compile(loss=loss, optimizer=optimizer, metrics=metrics)
    options = {"verbose": 0, "shuffle": False, "validation_split": 0.25, **options}
    model.fit(X, y, epochs=20, **options)
    history = model.fit(X, y, epochs=5, **options).history
    kernel, bias = model.get_weights()
    outputs, scores = model.predict(X, verbose=0), model.evaluate(X, y, verbose=0)
    return dict(history, kernel=kernel, bias=bias, outputs=outputs, scores=scores)


if __name__ == "__main__":
    import keras

    keras.layers.Sequential = keras.Sequential
    with open(sys.argv[1], "wb") as file:
        pickle.dump([train(keras.layers, *case) for case in CASES], file)
