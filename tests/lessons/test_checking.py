from dataclasses import replace

import numpy as np
import pytest

import snapline as sl
from snapline.lessons import answers, display
from snapline.lessons.checking import Coding, Comparison, Quiz
from snapline.lessons.exercises import by_hand, learning, overfitting, predictors


def of_kind(exercises, kind):
    return [each for each in exercises.values() if isinstance(each, kind)]


def returning(exercise, expression):
    return exercise.starter.replace("...", expression)


def test_solutions_pass_and_starting_code_does_not(exercises):
    for exercise in of_kind(exercises, Coding):
        assert exercise.check(exercise.code).passed is True, exercise.title
        verdict = exercise.check(exercise.starter)
        assert verdict.passed is False
        assert "Replace each `...`" in verdict.message, verdict


def test_each_usual_mistake_fails_with_its_own_advice(exercises):
    for exercise in of_kind(exercises, Coding):
        if isinstance(exercise.judge, Comparison):
            for advice, mistake in exercise.judge.mistakes.items():
                verdict = exercise.check(mistake)
                assert (verdict.passed, verdict.message) == (False, advice)


def test_a_quiz_passes_only_when_every_answer_is_right(exercises):
    for quiz in of_kind(exercises, Quiz):
        right = [question.right[0] for question in quiz.questions]
        assert quiz.check(right).passed is True
        assert quiz.check([None, *right[1:]]).passed is None
        for place, question in enumerate(quiz.questions):
            for option, reply in question.replies.items():
                verdict = quiz.check([*right[:place], option, *right[place + 1 :]])
                assert verdict.passed is (option in question.right)
                assert reply in verdict.message


@pytest.mark.parametrize(
    ("exercise", "expression", "advice"),
    [
        (by_hand.SIGMOID, "1 / (1 + np.exp(z))", "*minus* z"),
        (by_hand.SIGMOID, "1 / (1 + np.e ^ -z)", "`**`"),
        (by_hand.SIGMOID, "1 / (1 + __import__('math').exp(-z))", "`np.exp`"),
        (by_hand.SIGMOID, "None", "`return`"),
        (by_hand.SIGMOID, "'half'", "Divide 1 by"),
        (by_hand.SIGMOID, "[0.119203, 0.5, 0.952574]", "Divide 1 by"),
        (by_hand.SIGMOID, "1 / (1 + np.exp(-z)", "SyntaxError"),
        (by_hand.SIGMOID, "__import__('sys').exit()", "SystemExit"),
        (by_hand.SIGMOID, "input()", "cannot be used"),
        (by_hand.BOUNDARY_1D, "b / 0", "Line 2: return b / 0"),
        (by_hand.PREDICT_1D, "1 if w * x + b >= 0 else 0", "whole array"),
        (by_hand.PREDICT_1D, "x >= -b / w", "can be negative"),
        (by_hand.PREDICT_2D, "(X @ w + b < 0) * 1", "swapped"),
        (by_hand.PREDICT_2D, "np.where(X @ w + b > 0, 0, 1)", "5%"),
        (by_hand.SIGMOID, "1 / (1 + math.exp(-z))", "`np.exp`"),
        (by_hand.SIGMOID, "1 / (1 + e**-z)", "`np.exp(a)`"),
        (by_hand.PREDICT_1D, "np.sign(w * x + b)", "labels here are 0 and 1"),
        (by_hand.PREDICT_1D, "x >= boundary_point(w, b)", "in this same answer"),
        (by_hand.BOUNDARY_2D, "(0.5 - w0 * x0 - b) / w1", "*score* is 0"),
        (by_hand.PREDICT_2D, "w[0] * X[0] + w[1] * X[1] + b >= 0", "first *row*"),
        (by_hand.PREDICT_2D, "np.dot(w, X) + b >= 0", "the other order"),
        (overfitting.MSE, "np.mean(y - predictions**2)", "brackets"),
        (predictors.SOFTMAX, "np.exp(z) / sum(np.exp(z))", "overflows"),
    ],
)
def test_a_typed_mistake_is_explained(exercise, expression, advice):
    verdict = exercise.check(returning(exercise, expression))
    assert verdict.passed is False
    assert advice in repr(verdict)


@pytest.mark.parametrize(
    ("exercise", "expression"),
    [
        (by_hand.SIGMOID, "[(1 + np.tanh(each / 2)) / 2 for each in z]"),
        (by_hand.PREDICT_1D, "sl.sigmoid(w * x + b) >= 0.5"),
        (by_hand.PREDICT_2D, "np.where(X @ w[:, None] + b < 0, 0, 1)"),
        (overfitting.MSE, "np.subtract(y, predictions, out=y) @ y / len(y)"),
        (predictors.TOP_K, "sorted(range(len(scores)), key=lambda i: -scores[i])[:k]"),
    ],
)
def test_other_right_answers_pass_every_time(exercise, expression):
    assert all(exercise.check(returning(exercise, expression)) for _ in range(2))


def test_the_loops_are_compared_at_the_courses_figures():
    for exercise, figures in [
        (learning.DESCENT, "[ 1.949797, -0.300812], 0.0108763"),
        (learning.PERCEPTRON, "[ 0.084665, -0.045664], 0.01"),
    ]:
        assert exercise.check(exercise.code).detail.count(figures) == 2


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("epochs=60", "epochs=2", "more epochs"),
        ("validation_data=(x_val, y_val)", "", "validation_data"),
        ("model, history", "history", "return model, history"),
        ("shape=64", "shape=784", "(784,)"),
    ],
)
def test_a_faulty_keras_script_is_explained(old, new, advice):
    script = predictors.KERAS_SCRIPT
    verdict = script.check(script.code.replace(old, new))
    assert verdict.passed is False
    assert advice in repr(verdict)


@pytest.mark.parametrize(
    ("parameters", "passed", "advice"),
    [
        ((0.04, 0.09, 0), True, "How close"),
        ((-0.037, -0.085, -0.07), False, "labels are swapped"),
        ((0, 0, 1), False, "no weight"),
        ((0.04, 0.09, 5), False, "Lower the bias"),
        ((0.04, 0.09, -5), False, "Raise the bias"),
        ((0.01, 0.01, -0.25), False, "Raise the bias"),
        ((-0.1, -0.1, 5), False, "the wrong way"),
        ((-0.1, 0.1, 0), False, "the wrong way"),
    ],
)
def test_weights_set_by_hand_get_fitting_advice(parameters, passed, advice):
    model = sl.LogisticRegression.from_parameters(parameters[:2], parameters[2])
    verdict = by_hand.BEAT_80.check(model, *sl.datasets.gaussian_classes())
    assert verdict.passed is passed
    assert advice in verdict.message


@pytest.mark.parametrize(
    ("alpha", "advice"),
    [(0, "raise alpha"), (0.1, "raise alpha"), (0.3, "flattering"), (1, "lower alpha")],
)
def test_a_penalty_gets_fitting_advice(alpha, advice):
    sets = [(x ** np.arange(1, 10), y) for x, y in sl.datasets.noisy_sine()]
    model = sl.Ridge(alpha).fit(*sets[0])
    assert advice in overfitting.TAME.check(model, *sets).message


def test_an_endless_loop_is_stopped_and_its_printing_cut():
    hurried = replace(by_hand.SIGMOID, seconds=0.2)
    for code in ("while True: pass", "def sigmoid(z):\n  while True: print(z)"):
        verdict = hurried.check(code)
        assert "stopped after 0.2 seconds" in verdict.message
        assert len(verdict.detail) < 5000


def test_a_renamed_function_is_asked_for_by_name():
    assert "`def sigmoid(`" in by_hand.SIGMOID.check("def f(z): return z").message


def test_what_a_learner_prints_or_raises_stays_text():
    code = "print('<b>x</b>'); raise ValueError('<i>y</i>')"
    shown = display.render(by_hand.SIGMOID.check, code)
    assert "&lt;b&gt;x" in shown and "&lt;i&gt;y" in shown
    assert "<b>" not in shown and "<i>" not in shown


def test_an_answer_is_recalled_until_it_is_cleared():
    exercise = by_hand.SIGMOID
    answers.keep(exercise, "# é")
    assert answers.recall(exercise) == "# é"
    assert answers.recall(by_hand.PREDICT_1D) == by_hand.PREDICT_1D.starter
    answers.keep(exercise, "\n")
    assert answers.recall(exercise) == exercise.starter


def test_later_answers_may_use_the_sigmoid_but_it_is_no_answer_itself():
    exercise = by_hand.PREDICT_1D
    assert exercise.check(returning(exercise, "sigmoid(w * x + b) >= 0.5"))
    assert "Keep the line" in by_hand.SIGMOID.check("# nothing").message


def test_cross_entropy_may_guard_its_logarithms():
    guarded = "-np.mean(y * np.log(p + 1e-7) + (1 - y) * np.log(1 - p + 1e-7))"
    assert learning.CROSS_ENTROPY.check(returning(learning.CROSS_ENTROPY, guarded))


def test_descent_with_a_missing_bracket_is_explained():
    slip = learning.DESCENT.code.replace("-(X @ w + b)", "-X @ w + b")
    assert "cover the bias" in learning.DESCENT.check(slip).message
