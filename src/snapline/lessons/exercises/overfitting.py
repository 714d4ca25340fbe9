"""Exercises on regression and overfitting."""

from typing import Any

import numpy as np

from snapline.lessons.checking import (
    Challenge,
    Coding,
    Comparison,
    Question,
    Quiz,
    Verdict,
)
from snapline.measures import mean_squared_error

TARGET_MSE = 0.07

_Y, _GUESSES = np.array([1.0, 2.0, 4.0]), np.array([2.0, 2.0, 1.0])

MSE = Coding(
    "mse",
    "write the mean squared error",
    """
    `y` and `predictions` are NumPy arrays of the same length. Return one number.
    In every exercise `np` is NumPy, and `print` shows you any value.
    """,
    """
    def mse(y, predictions):
        return ...
    """,
    """
    def mse(y, predictions):
        return np.mean((y - predictions) ** 2)
    """,
    Comparison(
        mean_squared_error,
        [
            {"y": _Y, "predictions": _GUESSES},
            {"y": np.array([0.5, -1.5]), "predictions": np.array([0.25, 1.0])},
        ],
        {
            "That is the sum. Divide by the number of points, so that sets of "
            "different sizes can be compared.": lambda y, p: np.sum((y - p) ** 2),
            "You averaged first and squared afterwards, so errors of opposite sign "
            "cancel. Square each error first.": lambda y, p: np.mean(y - p) ** 2,
            "That is the mean absolute error. Square each error instead.": (
                lambda y, p: np.mean(abs(y - p))
            ),
            "That is the root of the mean squared error. Leave out the root.": (
                lambda y, p: np.mean((y - p) ** 2) ** 0.5
            ),
            "Those are the squared errors, one for each point. Now average them.": (
                lambda y, p: (y - p) ** 2
            ),
            "Square the whole difference: put brackets around `y - predictions`.": (
                lambda y, p: np.mean(y - p**2)
            ),
            "Some books halve the error, to tidy its gradient. Here it is whole.": (
                lambda y, p: np.mean((y - p) ** 2) / 2
            ),
            "The errors are not squared, so they cancel.": lambda y, p: np.mean(y - p),
        },
        "Squaring makes one large miss cost more than several small ones.",
        "Subtract, square each difference, and then take the mean.",
    ),
)


def _diagnosis(errors: str, right: str, under: str, good: str, over: str) -> Question:
    replies = {"Underfits": under, "Fits well": good, "Overfits": over}
    return Question(errors, [right], replies)


DIAGNOSIS = Quiz(
    "read the two errors",
    "Three models were fitted to data whose noise alone causes an MSE of 0.04.",
    [
        _diagnosis(
            "Train MSE 0.001, test MSE 0.35",
            "Overfits",
            "An underfitted model is poor on its training points too.",
            "A tiny training error proves nothing. Judge by the test error.",
            "It beats the noise on its own points, so it has learned the noise.",
        ),
        _diagnosis(
            "Train MSE 0.28, test MSE 0.29",
            "Underfits",
            "It misses even the points that it was fitted to.",
            "The errors agree, but both are seven times what the noise explains.",
            "An overfitted model does far better on its training points.",
        ),
        _diagnosis(
            "Train MSE 0.037, test MSE 0.044",
            "Fits well",
            "No model can expect a test error below the noise's 0.04.",
            "Both errors are near the noise, which no model can remove.",
            "A small gap is normal, since the fit was chosen for the training points.",
        ),
    ],
)


def _ridge_loss(y: Any, predictions: Any, w: Any, alpha: float) -> float:
    return np.sum((y - predictions) ** 2) + alpha * np.sum(w**2)


RIDGE_LOSS = Coding(
    "ridge_loss",
    "write what ridge minimises",
    "Use snapline's convention. `w` holds the weights without the bias.",
    """
    def ridge_loss(y, predictions, w, alpha):
        return ...
    """,
    """
    def ridge_loss(y, predictions, w, alpha):
        return np.sum((y - predictions) ** 2) + alpha * np.sum(w**2)
    """,
    Comparison(
        _ridge_loss,
        [
            {"y": _Y, "predictions": _GUESSES, "w": np.array([3.0, -4.0]), "alpha": 2},
            {"y": _Y[:2], "predictions": _Y[1:], "w": _GUESSES / 4, "alpha": 0.1},
        ],
        {
            "That is the other convention, with the *mean* squared error. Here the "
            "squared errors are summed.": (
                lambda y, p, w, a: np.mean((y - p) ** 2) + a * w @ w
            ),
            "The penalty is the *squared* norm: leave out the root.": (
                lambda y, p, w, a: _ridge_loss(y, p, w, 0) + a * (w @ w) ** 0.5
            ),
            "Absolute values make the lasso's penalty. Ridge squares each weight.": (
                lambda y, p, w, a: _ridge_loss(y, p, w, 0) + a * abs(w).sum()
            ),
            "Square each weight before adding up, or opposite signs cancel.": (
                lambda y, p, w, a: _ridge_loss(y, p, w, 0) + a * w.sum() ** 2
            ),
            "Multiply the penalty by `alpha`.": (
                lambda y, p, w, a: _ridge_loss(y, p, w, 1)
            ),
            "The penalty is missing.": lambda y, p, w, a: _ridge_loss(y, p, w, 0),
        },
        "A weight now has to lower the error by more than it adds to the penalty.",
        "Add two sums: the squared errors, and `alpha` times the squared weights.",
    ),
)


def _judge_penalty(model: Any, train: Any, test: Any) -> Verdict:
    on_train, on_test = (
        mean_squared_error(y, model.predict(X)) for X, y in (train, test)
    )
    score = f"The test MSE is {on_test:.4f}."
    if on_test < TARGET_MSE:
        return Verdict(
            True,
            f"{score} You chose alpha by looking at the test points, so that figure is "
            "a little flattering. In real work, choose on a third set of points or by "
            "cross-validation (`sl.RidgeCV`), and use the test set once.",
        )
    if on_train < on_test / 10:
        return Verdict(False, f"{score} The curve still chases the noise: raise alpha.")
    return Verdict(False, f"{score} The penalty now flattens the wave: lower alpha.")


TAME = Challenge(
    "tame degree 9",
    f"With the same ten points, bring the test MSE below {TARGET_MSE}.",
    "An alpha of 0.3 gives 0.062. The train MSE rises with every step of the slider, "
    "while the test MSE first falls and then rises.",
    _judge_penalty,
)
