"""The perceptron."""

from typing import Any

import numpy as np

from snapline import losses
from snapline.arrays import Array
from snapline.data import MemorySource
from snapline.estimators.arguments import parameters
from snapline.estimators.stepwise import training
from snapline.estimators.stepwise.online import OnlineClassifier
from snapline.families import ByFormula
from snapline.solvers import Solution
from snapline.solvers.stepwise.history import Plateau, Recorder, accuracy
from snapline.solvers.stepwise.online import Memory, RowLearner, standardiser_for
from snapline.solvers.stepwise.perceptron import PerceptronRule, until_clean

# Standardising rounds, so it takes a lead this far clear of a tie to count as right.
_CLEAR_LEAD = 1e-3
_USUAL_EPOCHS, _USUAL_TOL = 1000, 1e-3


class Perceptron(OnlineClassifier):
    """Correct the weights after each mistake, until a pass makes none.

    The columns are standardised inside, so their units do not matter. With no clean
    pass by `max_iter`, the fit warns and keeps its most accurate epoch. With
    `standardize=False` it is the textbook rule, and keeps the last. More than two
    classes get a score each, and the highest wins.

    `max_iter=None` is 1,000 epochs, but a standardised fit gives up sooner once its
    accuracy is level and it has proved that no pass can be clean.

    `average=True` gives the mean of the weights over all steps. A `tol` also ends the
    fit once accuracy has gained no more than that for `n_iter_no_change` epochs.
    `n_jobs` has no effect. For a penalty, use `SGDClassifier(loss="perceptron")`.
    `eta0` is the size of a step. `early_stopping` judges by held-out rows, and the
    other arguments are scikit-learn's.

    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]
    >>> model = Perceptron(shuffle=False, standardize=False).fit(X, y)
    >>> model.coef_, model.intercept_, model.history_["mistakes"]
    (array([[2., 1.]]), array([-3.]), array([2, 3, 3, 2, 1, 0]))
    """

    def __init__(
        self,
        *,
        penalty: None = None,
        alpha: float = 0.0001,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int | None = None,
        tol: float | None = None,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        average: bool | int = False,
        standardize: bool = True,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.eta0 = eta0
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.average = average
        self.standardize = standardize

    def _epochs(self) -> int:
        return training.count(self, "max_iter", optional=True) or _USUAL_EPOCHS

    def _targets(self, codes: Array, n_classes: int) -> Array:
        return codes if n_classes > 2 else 2.0 * codes - 1

    def _passes(
        self,
        train: MemorySource,
        validation: MemorySource | None,
        memory: Memory,
        epochs: int,
        rng: np.random.Generator | None,
    ) -> tuple[RowLearner, Recorder, Solution]:
        if self.penalty is not None:
            expected = "None (SGDClassifier(loss='perceptron') takes a penalty)"
            raise parameters.invalid(self, "penalty", expected)
        standardize = parameters.flag(self, "standardize")
        standardiser, _ = standardiser_for(
            train, memory.moments, self.fit_intercept, standardize, damp_rare=True
        )
        rate = training.positive(self, "eta0")
        lead = _CLEAR_LEAD * standardize * memory.total_weight / memory.moments.n_rows
        rule = PerceptronRule(
            memory, standardiser, self._average(), epochs, rate=rate, margin=lead
        )
        if standardize and not rule.average:  # float32 rows then go twice as fast
            rule.weights = rule.weights.astype(standardiser.dtype)
        plateau, is_asked = Plateau(None), self.tol is not None or self.early_stopping
        if is_asked or (standardize and self.max_iter is None):
            tol = 0.0 if is_asked else _USUAL_TOL
            tol = tol if self.tol is None else parameters.number(self, "tol")
            plateau = Plateau(training.count(self, "n_iter_no_change"), tol)
        n_scores = len(rule.weights)
        formula = losses.perceptron if n_scores == 1 else losses.multiclass_perceptron
        loss = ByFormula(formula, n_scores)
        history = Recorder(train, validation, loss, {"accuracy": accuracy})
        judge = "val_accuracy" if self.early_stopping else "accuracy"
        ending = standardize, judge, not is_asked
        return rule, history, until_clean(rule, history, plateau, rng, *ending)

    def _unfinished(self) -> str:
        accuracies = self.history_["accuracy"]
        judged = self.history_["val_accuracy"] if self.early_stopping else accuracies
        epoch = judged.argmax() if self.standardize else len(accuracies) - 1
        kept = "best" if self.standardize else "last"
        run, remedy = f"max_iter={self.n_iter_} epochs", "Raise max_iter or, if the"
        if self.n_iter_ < self._epochs():
            run = f"{self.n_iter_} epochs, and more would not bring one"
            remedy = "Set max_iter to go on or, if the"
        return (
            f"The perceptron made no clean pass in {run}. It keeps its {kept}, epoch "
            f"{epoch + 1}, with training accuracy {accuracies[epoch]:.4g}. {remedy} "
            "classes may overlap, use average=True or LogisticRegression."
        )
