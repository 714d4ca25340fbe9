"""The perceptron: after each mistake, move the weights towards the right answer."""

import math
from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.compiled import Kernel
from snapline.data import batches
from snapline.solvers.solution import Solution
from snapline.solvers.stepwise import overlap
from snapline.solvers.stepwise.history import Plateau, Recorder
from snapline.solvers.stepwise.online import RowLearner


@Kernel
def two_classes(
    load: Any, dot: Any, add: Any, X: Any, y: Array, rates: Array, state: Any
) -> int:
    """weights += rate * (label - prediction) * row, for labels 0 and 1."""
    weights, lag, age, margin = state
    mistakes = 0
    for i in range(len(y)):
        load(X, i)
        label = int(y[i] > 0)
        prediction = int(dot(weights, 0, X, i) - margin * y[i] >= 0)
        if prediction != label:
            mistakes += 1
            step = rates[i] * (label - prediction)
            add(weights, 0, step, X, i)
            if age + i > 0:
                add(lag, 0, (age + i) * step, X, i)
    return mistakes


@Kernel
def many_classes(
    load: Any, dot: Any, add: Any, X: Any, y: Array, rates: Array, state: Any
) -> int:
    """Add the row to the true class's weights, and take it from the predicted one's."""
    weights, lag, age, margin = state
    mistakes = 0
    for i in range(len(y)):
        load(X, i)
        label, prediction, highest = y[i], 0, -np.inf
        for k in range(len(weights)):
            score = dot(weights, k, X, i) - margin * (k == label)
            if score > highest:
                prediction, highest = k, score
        if prediction != label:
            mistakes += 1
            add(weights, label, rates[i], X, i)
            add(weights, prediction, -rates[i], X, i)
            if age + i > 0:
                add(lag, label, (age + i) * rates[i], X, i)
                add(lag, prediction, -(age + i) * rates[i], X, i)
    return mistakes


class PerceptronRule(RowLearner):
    """A row is a mistake unless its class leads by `margin`, as a share of `rate`."""

    def __init__(self, *common: Any, rate: float, margin: float) -> None:
        super().__init__(*common)
        self.rate, self.margin = float(rate), np.float64(margin * rate)
        self.run = self.form_of(two_classes if len(self.weights) == 1 else many_classes)
        self.mistakes = 0

    def step_through(self, block: Any, y: Array, shares: Array) -> None:
        load, _, dot, add = self.standardiser.functions
        state = *self.state, self.margin
        self.mistakes += self.run(load, dot, add, block, y, self.rate * shares, state)


def until_clean(
    rule: PerceptronRule,
    history: Recorder,
    plateau: Plateau,
    rng: np.random.Generator | None,
    keep_best: bool,
    judge: str,
    needs_proof: bool,
) -> Solution:
    """Make passes until one has no mistakes, or the accuracy `judge` stops rising.

    With `needs_proof`, that ends the run only if no pass could ever be clean.
    """
    next_look = 0
    for order in batches.orders(rule.source.n_rows, rule.epochs, rng):
        rule.mistakes = 0
        rule.epoch(order)
        parameters, mistakes = rule.parameters, rule.mistakes
        entry = history.record(parameters, mistakes=mistakes)
        if not math.isfinite(entry["loss"]):
            raise FloatingPointError
        history.report(rule.epochs)
        is_level = plateau.is_reached(1 - entry[judge], parameters)
        if stopped := not mistakes or (is_level and not needs_proof):
            break
        epoch = len(history.entries)
        is_due = is_level and epoch >= next_look
        if is_due and (rounds := overlap.affordable_rounds(rule.source, epoch)):
            if overlap.must_err(rule.standardiser, parameters, rounds):
                break
            next_look = 2 * epoch
    is_kept = keep_best and (mistakes or judge != "accuracy")
    return history.solution(plateau.best if is_kept else parameters, stopped)
