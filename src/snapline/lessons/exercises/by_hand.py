"""Exercises on a logistic classifier whose weights are set by hand."""

from typing import Any

import numpy as np

from snapline.activations import sigmoid, step
from snapline.lessons.checking import (
    Challenge,
    Coding,
    Comparison,
    Function,
    Question,
    Quiz,
    Verdict,
)

TARGET_ACCURACY = 0.8

SIGMOID = Coding(
    "sigmoid",
    "write the sigmoid",
    "`z` is a NumPy array of scores. Return a probability for each. `np` is NumPy.",
    """
    def sigmoid(z):
        return ...
    """,
    """
    def sigmoid(z):
        return 1 / (1 + np.exp(-z))
    """,
    Comparison(
        sigmoid,
        [{"z": np.array([-2.0, 0.0, 3.0])}, {"z": np.linspace(-20, 20, 9)}],
        {
            "Your curve falls where it should rise. The exponent is *minus* z.": (
                lambda z: sigmoid(-z)
            ),
            "Put brackets around the whole denominator: `1 / 1 + a` is `1 + a`.": (
                lambda z: 1 + np.exp(-z)
            ),
            "The denominator is 1 *plus* the exponential.": (
                lambda z: 1 / (1 - np.exp(-z))
            ),
            "That is tanh, which runs from -1 to 1. A probability needs 0 to 1.": (
                np.tanh
            ),
        },
        "A score of 0 gives one half, and large scores come ever closer to 1.",
        "Divide 1 by the sum of 1 and `np.exp(-z)`.",
    ),
)

BOUNDARY_1D = Coding(
    "boundary_point",
    "find the boundary point",
    "Return the $x$ at which the probability is one half. Assume that $w$ is not 0.",
    """
    def boundary_point(w, b):
        return ...
    """,
    """
    def boundary_point(w, b):
        return -b / w  # solves w * x + b = 0
    """,
    Comparison(
        lambda w, b: -b / w,
        [{"w": 0.15, "b": 3.0}, {"w": -2.0, "b": 5.0}, {"w": 4.0, "b": -1.0}],
        {
            "Check the sign: b changes sign as it moves across the equals sign.": (
                lambda w, b: b / w
            ),
            "The fraction is upside down. Divide by what multiplies x.": (
                lambda w, b: -w / b
            ),
            "It is the *probability* that is 0.5 there. The *score* is 0.": (
                lambda w, b: (0.5 - b) / w
            ),
            "You have found w x. Now divide by w.": lambda w, b: -b,
        },
        "Only the ratio counts: doubling both w and b leaves the boundary in place.",
        "The sigmoid is one half where the score is 0. Solve `w * x + b = 0` for x.",
    ),
)


def _prediction_mistakes(score: Function) -> dict[str, Function]:
    return {
        "Your labels are swapped, so a model that is 95% right would score 5%. "
        "Class 1 is where the score is 0 or *more*.": lambda *a: 1 - step(score(*a)),
        "Nearly: a score of exactly 0 counts as class 1. Use `>=`.": (
            lambda *a: score(*a) > 0
        ),
        "You compared the *score* with 0.5. Compare the probability with 0.5, or the "
        "score with 0.": lambda *a: score(*a) >= 0.5,
        "Your labels are swapped, so a model that is 95% right would score 5%. "
        "Class 1 is where the score is *above* 0, or on it.": lambda *a: score(*a) <= 0,
        "Those are probabilities. Apply the threshold to get labels.": (
            lambda *a: sigmoid(score(*a))
        ),
        "Those are scores. Apply the threshold to get labels.": score,
        "`np.sign` gives -1, 0 or 1. The labels here are 0 and 1.": (
            lambda *a: np.sign(score(*a))
        ),
        "The bias is missing from the score.": lambda x, w, b: step(score(x, w, 0)),
        "Every probability is above 0. Compare it with 0.5.": (
            lambda *a: sigmoid(score(*a)) > 0
        ),
    }


PREDICT_1D = Coding(
    "predict_1d",
    "predict from one input",
    "`x` is an array. Return 1 where the probability is 0.5 or more, and 0 elsewhere.",
    """
    def predict_1d(x, w, b):
        return ...
    """,
    """
    def predict_1d(x, w, b):
        score = w * x + b
        return (score >= 0).astype(int)  # the same as sigmoid(score) >= 0.5
    """,
    Comparison(
        lambda x, w, b: step(w * x + b),
        [
            {"x": np.array([-30.0, -12, -11, -5, 40]), "w": 0.25, "b": 3.0},
            {"x": np.array([-3.0, 0, 0.75, 2]), "w": -2.0, "b": 1.0},
        ],
        _prediction_mistakes(lambda x, w, b: w * x + b),
        "The label needs no sigmoid at all: the sign of the score decides.",
        "Compute the score `w * x + b`, and compare it with 0. `w` can be negative.",
    ),
)

BOUNDARY_2D = Coding(
    "boundary_line",
    "find the boundary line",
    """
    For each value in the array `x0`, return the $x_1$ that lies on the boundary.
    Assume that $w_1$ is not 0.
    """,
    """
    def boundary_line(x0, w0, w1, b):
        return ...
    """,
    """
    def boundary_line(x0, w0, w1, b):
        return -(w0 * x0 + b) / w1  # solves w0 * x0 + w1 * x1 + b = 0
    """,
    Comparison(
        lambda x0, w0, w1, b: -(w0 * x0 + b) / w1,
        [
            {"x0": np.array([-2.0, 0, 4]), "w0": 1.0, "w1": 2.0, "b": 3.0},
            {"x0": np.array([-30.0, 40]), "w0": 0.037, "w1": -0.085, "b": 0.07},
        ],
        {
            "Check the sign: both terms change sign as they cross the equals sign.": (
                lambda x0, w0, w1, b: (w0 * x0 + b) / w1
            ),
            "The two weights are swapped. Divide by the weight of x1.": (
                lambda x0, w0, w1, b: -(w1 * x0 + b) / w0
            ),
            "The bias has to be divided by w1 as well.": (
                lambda x0, w0, w1, b: -w0 * x0 / w1 - b
            ),
            "It is the *probability* that is 0.5 there. The *score* is 0.": (
                lambda x0, w0, w1, b: (0.5 - w0 * x0 - b) / w1
            ),
            "The bias has the wrong sign.": lambda x0, w0, w1, b: (b - w0 * x0) / w1,
            "The bias is missing.": lambda x0, w0, w1, b: -w0 * x0 / w1,
        },
        "The weights set the slope, and the bias only shifts the line.",
        "Solve `w0 * x0 + w1 * x1 + b = 0` for x1.",
    ),
)

_POINTS = np.array([[2.0, 1], [-4, -1], [1, -1], [-0.75, 0], [-3, 2], [3, -3]])

PREDICT_2D = Coding(
    "predict_2d",
    "predict from two inputs",
    """
    `X` has a row for each point and two columns, and `w` is an array of two weights.
    Return a label, 0 or 1, for each row.
    """,
    """
    def predict_2d(X, w, b):
        return ...
    """,
    """
    def predict_2d(X, w, b):
        score = X @ w + b  # w[0] * X[:, 0] + w[1] * X[:, 1] + b
        return (score >= 0).astype(int)
    """,
    Comparison(
        lambda X, w, b: step(X @ w + b),
        [
            {"X": _POINTS, "w": np.array([1.0, 2.0]), "b": 1.0},
            {"X": _POINTS, "w": np.array([-1.0, 0.0]), "b": -2.5},
        ],
        _prediction_mistakes(lambda X, w, b: X @ w + b)
        | {
            "`X * w` leaves two products in each row. `X @ w` adds them up.": (
                lambda X, w, b: step(X * w + b)
            ),
            "`X[0]` is the first *row*. The first column is `X[:, 0]`.": (
                lambda X, w, b: step(w @ X[:2] + b)
            ),
            "The weights are swapped: `w[0]` goes with `X[:, 0]`.": (
                lambda X, w, b: step(X @ w[::-1] + b)
            ),
        },
        "Written with `@`, the same code works for any number of inputs.",
        "Compute one score for each row with `X @ w + b`, and compare it with 0.",
    ),
)

WEIGHTS = Quiz(
    "small, large and zero weights",
    "Guess first. Then try each case with the sliders above.",
    [
        Question(
            "Both weights and the bias become ten times smaller. What changes?",
            ["The probabilities"],
            {
                "The boundary": "A score of 0 is still 0 after it is divided by ten.",
                "The probabilities": (
                    "They all move towards 0.5, and the surface flattens. Large "
                    "weights turn it into a cliff. The labels stay as they were."
                ),
                "The accuracy": "No score changes its sign, so no label changes.",
            },
        ),
        Question(
            "$w_0$ is 0, and $w_1$ is not. The boundary is",
            ["Horizontal"],
            {
                "Horizontal": "Only x1 counts, so the boundary is one height of x1.",
                "Vertical": "A vertical line depends on x0, which now has no effect.",
                "Gone": "The score still changes sign as x1 changes.",
            },
        ),
        Question(
            "$w_1$ is 0, and $w_0$ is not. The boundary is",
            ["Vertical"],
            {
                "Horizontal": "A horizontal line depends on x1, which has no effect.",
                "Vertical": "Only x0 counts, and the formula for x1 would divide by 0.",
                "Gone": "The score still changes sign as x0 changes.",
            },
        ),
        Question(
            "Both weights are 0. The boundary is",
            ["Gone"],
            {
                "Through the origin": "That happens when the *bias* is 0.",
                "Gone": "Every point's score is the bias, so all get the same label.",
            },
        ),
        Question(
            "You raise the bias. The boundary",
            ["Slides, and class 1 gains ground"],
            {
                "Turns": "Its direction depends on the weights alone.",
                "Slides, and class 0 gains ground": "A higher score favours class 1.",
                "Slides, and class 1 gains ground": "Every score rises by as much.",
            },
        ),
    ],
)


def _judge_weights(model: Any, X: Any, y: Any) -> Verdict:
    accuracy, scores = model.score(X, y), model.decision_function(X)
    halfway = (scores[y == 0].mean() + scores[y == 1].mean()) / 2
    score = f"Your accuracy is {accuracy:.1%}."
    if accuracy > TARGET_ACCURACY:
        return Verdict(True, f"{score} How close to the best can you get?")
    if not model.coef_.any():
        advice = "With no weight the inputs are ignored, and all points get one label."
    elif accuracy < 1 - TARGET_ACCURACY:
        advice = (
            "The boundary is well placed, but the labels are swapped. Change the sign "
            f"of every weight and of the bias, and you have {1 - accuracy:.1%}."
        )
    elif np.mean((scores >= halfway) == y) > TARGET_ACCURACY:
        advice = (
            f"The weights point the right way. {'Lower' if halfway > 0 else 'Raise'} "
            "the bias to bring the boundary between the two groups."
        )
    else:
        advice = (
            "The weights point the wrong way, so turn the boundary before you slide "
            "it. Give each weight the sign of the direction in which class 1 lies."
        )
    return Verdict(False, f"{score} {advice}")


BEAT_80 = Challenge(
    "beat 80% by hand",
    "These weights are poor. Move them until over 80% of the points are right.",
    "Class 1 lies to the right of class 0 and above it, so both weights should be "
    "positive. Weights 0.04 and 0.09 with bias 0 get about 94%. The best line "
    "stands square to the line between the two centres, halfway along it: weights "
    "0.3 and 0.21 with bias -1 get 96.6% in the long run.",
    _judge_weights,
)

VIEWS = Quiz(
    "compare the two views",
    "Turn the 3-D view and change the weights to find out.",
    [
        Question(
            "Where on the surface is the boundary line of the flat view?",
            ["At height 0.5"],
            {
                "At height 0": "The *score* is 0 there. The height is a probability.",
                "At height 0.5": "The upright plane cuts the surface at the threshold.",
                "At height 1": "The surface only comes close to 1, far from the line.",
            },
        ),
        Question(
            "As the surface gets steeper, the dashed 90% lines of the flat view",
            ["Close in"],
            {
                "Close in": "They are contour lines, which crowd on a steep slope.",
                "Spread out": "A steep surface reaches 0.9 in a *shorter* distance.",
                "Bend": "The score is linear, so each of its levels is straight.",
            },
        ),
    ],
)
