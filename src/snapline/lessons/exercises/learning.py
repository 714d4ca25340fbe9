"""Exercises on gradient descent and the perceptron."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

import snapline as sl
from snapline.lessons.checking import Coding, Comparison, Question, Quiz

X, y = make_classification(
    n_samples=100, n_features=2, n_informative=2, n_redundant=0, random_state=42
)


def _terms(y: Any, p: Any, log: Any = np.log) -> Any:
    return -(y * log(p) + (1 - y) * log(1 - p))


CROSS_ENTROPY = Coding(
    "cross_entropy",
    "write the cross-entropy",
    "`y` holds labels 0 and 1, and `p` the probabilities of class 1. `np` is NumPy.",
    """
    def cross_entropy(y, p):
        return ...
    """,
    """
    def cross_entropy(y, p):
        return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))
    """,
    Comparison(
        sl.binary_cross_entropy,
        [
            {"y": np.array([1, 0, 1]), "p": np.array([0.9, 0.2, 0.4])},
            # Far enough from 1 that the usual guard, log(p + 1e-7), changes nothing.
            {"y": np.array([0, 0]), "p": np.array([0.5, 0.8])},
        ],
        {
            "The minus sign is missing: the logarithm of a probability is negative.": (
                lambda y, p: -_terms(y, p).mean()
            ),
            "That is the sum. Take the mean.": lambda y, p: _terms(y, p).sum(),
            "Those are the losses of single points. Take their mean.": _terms,
            "Points of class 0 cost nothing in your version. Add their term.": (
                lambda y, p: -np.mean(y * np.log(p))
            ),
            "The two terms are swapped: `y` goes with `np.log(p)`.": (
                lambda y, p: _terms(1 - y, p).mean()
            ),
            "Use the natural logarithm, `np.log`.": (
                lambda y, p: _terms(y, p, np.log2).mean()
            ),
        },
        "Guessing 0.5 everywhere costs log 2 = 0.693, where the loss curve starts.",
        "A point costs `-np.log(p)` in class 1, and `-np.log(1 - p)` in class 0.",
    ),
)


def _cases(length: str, *lengths: int) -> list[dict[str, Any]]:
    """Start once from zero and once from random weights, at another rate."""
    random = np.random.default_rng(0).normal(size=3).round(2)
    starts = [(np.zeros(2), 0.0, 0.01), (random[:2], float(random[2]), 0.5)]
    return [
        {"X": X, "y": y, "w": w, "b": b, "rate": rate, length: count}
        for (w, b, rate), count in zip(starts, lengths, strict=True)
    ]


def _library_descent(X: Any, y: Any, w: Any, b: float, rate: float, epochs: int) -> Any:
    steps = sl.GradientDescent(learning_rate=rate, epochs=epochs)
    model = sl.LogisticRegression.from_parameters(
        w, b, C=np.inf, solver=steps, warm_start=True
    ).fit(X, y)
    return model.coef_[0], model.intercept_[0]


def _faulty_descent(
    X: Any,
    y: Any,
    w: Any,
    b: float,
    rate: float,
    epochs: int,
    *,
    on_w: float = 1,
    on_b: float = 1,
    output: Any = sl.sigmoid,
    bias_sign: float = 1,
) -> Any:
    for _ in range(epochs):
        error = output(X @ w + bias_sign * b) - y
        w = w - on_w * rate * X.T @ error / len(y)
        b = b - on_b * rate * error.mean()
    return w, b


DESCENT = Coding(
    "descend",
    "write gradient descent",
    """
    Start from the given `w` and `b`, and take one step for each epoch. The check runs
    your loop beside snapline's, from a zero start and from a random one.
    """,
    """
    def descend(X, y, w, b, rate, epochs):
        for _ in range(epochs):
            p = ...  # the probability of class 1, for each row
            w = w - ...
            b = b - ...
        return w, b
    """,
    """
    def descend(X, y, w, b, rate, epochs):
        for _ in range(epochs):
            p = 1 / (1 + np.exp(-(X @ w + b)))
            w = w - rate * X.T @ (p - y) / len(y)
            b = b - rate * np.mean(p - y)
        return w, b
    """,
    Comparison(
        _library_descent,
        _cases("epochs", 1000, 20),
        {
            "You are climbing the loss. Subtract the gradient, which uses `p - y`.": (
                partial(_faulty_descent, on_w=-1, on_b=-1)
            ),
            "You summed over the rows. The loss is a mean, so divide by `len(y)`.": (
                partial(_faulty_descent, on_w=len(y), on_b=len(y))
            ),
            "`X.T @ (p - y)` is a sum over the rows. Divide it by `len(y)`.": (
                partial(_faulty_descent, on_w=len(y))
            ),
            "The bias takes the *mean* of the errors, and you took their sum.": (
                partial(_faulty_descent, on_b=len(y))
            ),
            "The bias never moves. Update it too.": partial(_faulty_descent, on_b=0),
            "The minus sign must cover the bias too: `np.exp(-(X @ w + b))`.": (
                partial(_faulty_descent, bias_sign=-1)
            ),
            "The sigmoid is missing: `p` must be a probability, not a score.": (
                partial(_faulty_descent, output=np.asarray)
            ),
            "`p` must be a probability. With labels in its place, this is a kind of "
            "perceptron.": partial(_faulty_descent, output=sl.step),
            "Multiply each step by `rate`.": (
                lambda X, y, w, b, rate, n: _faulty_descent(X, y, w, b, 1, n)
            ),
            "You took only one step. Is the `return` inside the loop?": (
                lambda X, y, w, b, rate, n: _faulty_descent(X, y, w, b, rate, 1)
            ),
            "Start from the `w` and `b` that are passed in, not from zero.": (
                lambda X, y, w, b, *rest: _faulty_descent(X, y, 0 * w, 0, *rest)
            ),
        },
        "Your loop and snapline's end at the same weights, from both starts.",
        "Compute `p` once in each epoch. The gradient for `w` has one entry for each "
        "weight, `X.T @ (p - y) / len(y)`, and that for `b` is the mean of `p - y`.",
        "snapline",
        show_agreement=True,
    ),
)


def _library_perceptron(
    X: Any, y: Any, w: Any, b: float, rate: float, passes: int
) -> Any:
    model = sl.Perceptron(eta0=rate, max_iter=passes, shuffle=False, standardize=False)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X, y, coef_init=w, intercept_init=b)
    return model.coef_[0], model.intercept_[0]


def _faulty_perceptron(
    X: Any,
    y: Any,
    w: Any,
    b: float,
    rate: float,
    passes: int,
    *,
    on_b: float = 1,
    output: Any = lambda score: int(score >= 0),
) -> Any:
    for _ in range(passes):
        for row, label in zip(X, y, strict=True):
            step = rate * (label - output(row @ w + b))
            w, b = w + step * row, b + on_b * step
    return w, b


PERCEPTRON = Coding(
    "perceptron",
    "write the perceptron",
    """
    Visit the rows in order. A score of exactly 0 is class 1. The check runs your loop
    beside snapline's, from a zero start and from a random one.
    """,
    """
    def perceptron(X, y, w, b, rate, passes):
        for _ in range(passes):
            for row, label in zip(X, y):
                prediction = ...  # 0 or 1
                w = w + ...
                b = b + ...
        return w, b
    """,
    """
    def perceptron(X, y, w, b, rate, passes):
        for _ in range(passes):
            for row, label in zip(X, y):
                prediction = 1 if row @ w + b >= 0 else 0
                w = w + rate * (label - prediction) * row
                b = b + rate * (label - prediction)
        return w, b
    """,
    Comparison(
        _library_perceptron,
        # In the last case the first row is a tie that only `>=` gets wrong.
        [
            *_cases("passes", 100, 5),
            _cases("passes", 3, 3)[0] | {"y": 1 - y},
        ],
        {
            "Nearly: a score of exactly 0 counts as class 1. Use `>=`.": (
                partial(_faulty_perceptron, output=lambda score: int(score > 0))
            ),
            "The step goes the wrong way. Add `label - prediction`, not the reverse.": (
                lambda X, y, w, b, rate, n: _faulty_perceptron(X, y, w, b, -rate, n)
            ),
            "The bias never moves. Update it too.": partial(_faulty_perceptron, on_b=0),
            "Compare the score with 0. The threshold 0.5 is for probabilities.": (
                partial(_faulty_perceptron, output=lambda score: int(score >= 0.5))
            ),
            "The prediction must be a label, 0 or 1, and yours is the score.": (
                partial(_faulty_perceptron, output=float)
            ),
            "The perceptron has no sigmoid. Its prediction is 0 or 1.": (
                partial(_faulty_perceptron, output=sl.sigmoid)
            ),
            "The labels here are 0 and 1, so predict 0 and not -1.": (
                partial(_faulty_perceptron, output=lambda s: 1 if s >= 0 else -1)
            ),
            "Multiply each step by `rate`.": (
                lambda X, y, w, b, rate, n: _faulty_perceptron(X, y, w, b, 1, n)
            ),
            "You made only one pass. Is the `return` inside the loop?": (
                lambda X, y, w, b, rate, n: _faulty_perceptron(X, y, w, b, rate, 1)
            ),
            "Start from the `w` and `b` that are passed in, not from zero.": (
                lambda X, y, w, b, *rest: _faulty_perceptron(X, y, 0 * w, 0, *rest)
            ),
        },
        "Your loop and snapline's end at the same weights, from both starts.",
        "The score is `row @ w + b`. Update after every row by `rate * (label - "
        "prediction)`: times the row for `w`, and as it is for `b`. Return `w, b`.",
        "snapline",
        show_agreement=True,
    ),
)

COMPARISON = Quiz(
    "compare the two rules",
    "The sliders above can settle each question.",
    [
        Question(
            "Every point is on its right side. Which rule still changes the weights?",
            ["Gradient descent"],
            {
                "Gradient descent": "No probability is exactly 0 or 1, so it goes on.",
                "The perceptron": "It moves only after a mistake, and none is left.",
                "Neither": "Cross-entropy still falls as the weights grow.",
            },
        ),
        Question(
            "From a zero start, a ten times larger rate makes the perceptron",
            ["Find the same line"],
            {
                "Finish sooner": "Try it: the same pass is the first clean one.",
                "Find the same line": "All weights scale alike, and no sign changes.",
                "Never finish": "It finishes at any rate, if a line can separate.",
            },
        ),
    ],
)
