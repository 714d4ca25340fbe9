"""A Keras script with one dense layer, on snapline's solvers.

>>> model = Sequential([Input(shape=2), Dense(1, activation="sigmoid")])
>>> model.compile(loss="binary_crossentropy", optimizer=SGD(1.0), metrics=["accuracy"])
>>> x, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]
>>> model.fit(x, y, epochs=100, verbose=0).history["accuracy"][-1]
1.0
"""

from snapline.estimators.stepwise.optimizers import Adam
from snapline.estimators.stepwise.optimizers import GradientDescent as SGD
from snapline.layers.parts import Dense, Flatten, Input, to_categorical
from snapline.layers.sequential import Sequential

__all__ = ["SGD", "Adam", "Dense", "Flatten", "Input", "Sequential", "to_categorical"]
