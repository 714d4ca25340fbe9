"""Exercises on linear predictors in general."""

from typing import Any

import numpy as np
from sklearn.datasets import load_digits

import snapline as sl
from snapline.lessons.checking import (
    Coding,
    Comparison,
    Function,
    Question,
    Quiz,
    Verdict,
)

DIGIT_NAMES = [f"digit {digit}" for digit in range(10)]
TRAINING_DIGITS = 1_400
TARGET_ACCURACY = 0.85


def digits() -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """Return training and validation digits: 64 pixels in [0, 1], and one-hot labels.

    >>> (x, y), (x_val, y_val) = digits()
    >>> x.shape, y_val.shape
    ((1400, 64), (397, 10))
    """
    pixels, labels = load_digits(return_X_y=True)
    x, x_val = np.split(pixels / 16, [TRAINING_DIGITS])
    y, y_val = np.split(np.eye(10)[labels], [TRAINING_DIGITS])
    return (x, y), (x_val, y_val)


def _column(prompt: str, right: list[str], *replies: str) -> Question:
    kinds = ("Discrete", "Continuous", "Nominal", "Ordinal")
    return Question(prompt, right, dict(zip(kinds, replies, strict=True)))


COLUMN_KINDS = Quiz(
    "name the kind of each column",
    """
    These four people answered the American National Election Studies survey of 1996.
    Every column is stored as a number, so go by what the numbers mean.

    | TV news | Age | Education | Vote |
    |--:|--:|--:|--:|
    | 7 | 36 | 3 | 1 |
    | 1 | 20 | 4 | 0 |
    | 7 | 24 | 6 | 0 |
    | 7 | 73 | 5 | 1 |
    """,
    [
        _column(
            "**TV news**: how many times a week they watch it",
            ["Discrete"],
            "It is a count.",
            "A count has no values between 1 and 2.",
            "These are amounts: 6 is twice as often as 3.",
            "It has more than an order: each step is the same size.",
        ),
        _column(
            "**Age**: the time since birth, in years",
            ["Continuous", "Discrete"],
            "As recorded, it counts birthdays. The time itself is continuous.",
            "Time is measured on a scale, though the survey rounds it down.",
            "Ages are amounts, with an order and with differences.",
            "Differences mean something too: 36 is 12 years more than 24.",
        ),
        _column(
            "**Education**: 3 is high school, 4 some college, 5 a degree, 6 a master's",
            ["Ordinal"],
            "The codes count nothing: a master's is not twice high school.",
            "The codes measure nothing, and 3.5 has no meaning.",
            "They are labels, but they have an order.",
            "The levels have an order, but the steps between them have no size.",
        ),
        _column(
            "**Vote**: 0 is Clinton, 1 is Dole",
            ["Nominal"],
            "The numbers count nothing. They stand for names.",
            "Nothing lies between the two.",
            "The codes stand for names, and swapping them would lose nothing.",
            "Neither comes before the other. The order of the codes is arbitrary.",
        ),
    ],
)

_PARTS = {
    "Task": "The task says what is to be predicted from what.",
    "Experience": "The experience is the data to learn from.",
    "Function space": "The function space holds all the rules that may be tried.",
    "Performance": "The performance measure gives each rule a score.",
    "Algorithm": "The algorithm searches for a rule that scores well.",
}

FIVE_PARTS = Quiz(
    "which part changes?",
    "Each of these changes from the earlier lessons touches one of the five parts.",
    [
        Question("Degree 9 in place of degree 1", ["Function space"], _PARTS),
        Question("100 points in place of 10", ["Experience"], _PARTS),
        Question("An exact solver in place of gradient descent", ["Algorithm"], _PARTS),
    ],
)

SIGN_RULE = Coding(
    "sign_rule",
    "write the sign rule",
    "Turn an array of scores into labels -1 and +1. A score of 0 is +1. `np` is NumPy.",
    """
    def sign_rule(scores):
        return ...
    """,
    """
    def sign_rule(scores):
        return np.where(scores >= 0, 1, -1)
    """,
    Comparison(
        lambda scores: 2 * sl.step(scores) - 1,
        [{"scores": np.array([-2.0, 0, 0.25, 3])}, {"scores": np.array([1e-9, -1e-9])}],
        {
            "`np.sign` gives 0 for a score of 0, and 0 is not a label here.": np.sign,
            "Nearly: a score of exactly 0 is +1. Use `>=`.": (
                lambda scores: np.where(scores > 0, 1, -1)
            ),
            "Those labels are 0 and 1. The negative class should be -1.": sl.step,
            "Your labels are swapped.": lambda scores: 1 - 2 * sl.step(scores),
            "Compare a score with 0. The threshold 0.5 is for probabilities.": (
                lambda scores: 2 * sl.step(scores, 0.5) - 1
            ),
        },
        "With these labels a prediction is right when label times score is positive.",
        "`np.where(condition, a, b)` gives a where the condition holds, and else b.",
    ),
)

SOFTMAX = Coding(
    "softmax",
    "write softmax",
    "`z` is an array with one score for each class. It may hold large scores.",
    """
    def softmax(z):
        return ...
    """,
    """
    def softmax(z):
        odds = np.exp(z - z.max())  # the shift cancels, and stops an overflow
        return odds / odds.sum()
    """,
    Comparison(
        sl.softmax,
        [{"z": np.array([2.0, 1, -1])}, {"z": np.array([1000.0, 999, 0, 998])}],
        {
            "The formula is right, but `np.exp(1000)` overflows. Subtract the largest "
            "score from all scores first: that leaves the result as it is.": (
                lambda z: np.exp(z) / np.exp(z).sum()
            ),
            "Take `np.exp` first. Scores can be negative, and probabilities cannot.": (
                lambda z: z / z.sum()
            ),
            "Now divide by the sum, so that the results add up to 1.": np.exp,
            "Divide by the sum of the exponentials, not of the scores.": (
                lambda z: np.exp(z) / z.sum()
            ),
            "Those are sigmoids. They do not add up to 1.": sl.sigmoid,
            "The highest score should get the most. Leave out the minus sign.": (
                lambda z: sl.softmax(-z)
            ),
        },
        "It even copes with a score of 1000.",
        "Take `np.exp` of the scores less their maximum, and divide by the sum.",
    ),
)

TOP_K = Coding(
    "top_k",
    "write top-k",
    "Return the positions of the `k` highest scores, counted from 0, highest first.",
    """
    def top_k(scores, k):
        return ...
    """,
    """
    def top_k(scores, k):
        return np.argsort(-scores)[:k]  # argsort puts the lowest first
    """,
    Comparison(
        lambda scores, k: np.argsort(-scores)[:k],
        [
            {"scores": np.array([0.5, -3, 2.5, 1.5, -1]), "k": 3},
            {"scores": np.array([-4.0, -1, -2]), "k": 1},
            {"scores": np.array([1.0, 4, 2, 3]), "k": 4},
        ],
        {
            "Those are the lowest. `np.argsort` sorts upwards.": (
                lambda scores, k: np.argsort(scores)[:k]
            ),
            "The right classes, in the wrong order. Put the highest first.": (
                lambda scores, k: np.argsort(scores)[-k:]
            ),
            "Those are the scores. `np.argsort` gives their positions.": (
                lambda scores, k: np.sort(scores)[::-1][:k]
            ),
            "Count from 0 here. Adding 1 gives the labels 1 to K.": (
                lambda scores, k: np.argsort(-scores)[:k] + 1
            ),
            "That is the best class alone. Return `k` of them.": (
                lambda scores, k: np.argmax(scores)
            ),
        },
        "With k = 1 this is argmax. A fitted model has it as `predict_top_k`.",
        "`np.argsort(scores)` lists the positions, from the lowest score upwards.",
    ),
)


def _judge_script(train: Function) -> Verdict:
    (x, y), (x_val, y_val) = digits()
    trained = train(x, y, x_val, y_val)
    if not (isinstance(trained, tuple) and hasattr(trained[-1], "history")):
        return Verdict(False, "End the function with `return model, history`.")
    model, history = trained
    if "val_accuracy" not in history.history:
        return Verdict(
            False,
            "The history has no validation accuracy. Pass `validation_data=(x_val, "
            'y_val)` to `fit`, and `metrics=["accuracy"]` to `compile`.',
        )
    outputs = model.predict(x_val)
    if not np.allclose(outputs.sum(axis=1), 1, atol=1e-4):
        advice = "The ten outputs should add up to 1. Which activation does that?"
        return Verdict(False, advice)
    accuracy = np.mean(outputs.argmax(axis=1) == y_val.argmax(axis=1))
    message = f"The validation accuracy is {accuracy:.1%}."
    pictures = [
        sl.plot.history(history, "accuracy"),
        sl.plot.weight_images(model, names=DIGIT_NAMES),
    ]
    if accuracy < TARGET_ACCURACY:
        message += " If the curves are still climbing, train for more epochs."
    return Verdict(bool(accuracy >= TARGET_ACCURACY), message, pictures=pictures)


_SCRIPT = """
    from snapline.layers import Dense, Input, Sequential

    def train_digits(x, y, x_val, y_val):
        model = Sequential()
        model.add(Input(shape={}))
        model.add(Dense({}, activation={}))
        model.compile(loss="categorical_crossentropy",
                      metrics=["accuracy"], optimizer="adam")
        model.summary()
        history = model.fit(x, y, epochs={}, verbose=0,
                            validation_data=(x_val, y_val))
        return model, history
"""

KERAS_SCRIPT = Coding(
    "train_digits",
    "train the Keras script",
    f"""
    Adapt the script to the digits, which have 8 by 8 pixels and ten classes. Fill in
    the three gaps, and then reach a validation accuracy of {TARGET_ACCURACY:.0%}.
    """,
    _SCRIPT.format("...", "...", "...", 3),
    _SCRIPT.format(64, 10, '"softmax"', 60),
    _judge_script,
    seconds=60,
)

READING = Quiz(
    "read the history and the weights",
    "Use the pictures from your own run, or those from the slider above.",
    [
        Question(
            "How many parameters does the model of the digits have?",
            ["650"],
            {
                "74": "Each of the 10 classes has a weight for each of the 64 pixels.",
                "640": "Those are the weights. Each class also has a bias.",
                "650": "That is 64 weights and one bias, for each of 10 classes.",
            },
        ),
        Question(
            "Which accuracy should you expect on new digits?",
            ["The validation accuracy"],
            {
                "The training accuracy": "The weights were tuned to those very digits.",
                "The validation accuracy": "Those digits had no part in any step.",
            },
        ),
        Question(
            "The picture for 0 is blue in the middle. Ink there",
            ["Counts against 0"],
            {
                "Counts for 0": "Blue is a negative weight, which lowers the score.",
                "Counts against 0": "A zero has a hole, so ink there is another digit.",
                "Is ignored": "An ignored pixel has weight 0, which is drawn pale.",
            },
        ),
    ],
)
