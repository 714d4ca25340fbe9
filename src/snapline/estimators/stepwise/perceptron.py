"""The perceptron."""

from typing import Any

import numpy as np

from snapline import losses
from snapline.arrays import Array
from snapline.data import MemorySource
from snapline.estimators.arguments import parameters
from snapline.estimators.stepwise import training
from snapline.estimators.stepwise.online import OnlineClassifier
from snapline.solvers import Solution
from snapline.solvers.stepwise.history import History, Plateau, accuracy
from snapline.solvers.stepwise.online import Memory, RowLearner, standardiser_for
from snapline.solvers.stepwise.perceptron import PerceptronRule, until_clean

# Standardising rounds, so it takes a lead this far clear of a tie to count as right.
_CLEAR_LEAD = 1e-3


class Perceptron(OnlineClassifier):
    """Correct the weights after each mistake, until a pass makes none.

    The columns are standardised inside, so their units do not matter. With no clean
    pass by `max_iter`, the fit warns and keeps its most accurate epoch. With
    `standardize=False` it is the textbook rule, and keeps the last. More than two
    classes get a score each, and the highest wins.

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
        max_iter: int = 1000,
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

    def _targets(self, codes: Array, n_classes: int) -> Array:
        return codes if n_classes > 2 else 2.0 * codes - 1

    def _passes(
        self,
        train: MemorySource,
        validation: MemorySource | None,
        memory: Memory,
        epochs: int,
        rng: np.random.Generator | None,
    ) -> tuple[RowLearner, History, Solution]:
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
        plateau = Plateau(None)
        if self.tol is not None or self.early_stopping:
            tol = 0.0 if self.tol is None else parameters.number(self, "tol")
            plateau = Plateau(training.count(self, "n_iter_no_change"), tol)
        n_scores = len(rule.weights)
        formula = losses.perceptron if n_scores == 1 else losses.multiclass_perceptron
        loss = losses.ByFormula(formula, n_scores)
        history = History(train, validation, loss, {"accuracy": accuracy})
        judge = "val_accuracy" if self.early_stopping else "accuracy"
        return (
            rule,
            history,
            until_clean(rule, history, plateau, rng, standardize, judge),
        )

    def _unfinished(self) -> str:
        accuracies = self.history_["accuracy"]
        judged = self.history_["val_accuracy"] if self.early_stopping else accuracies
        epoch = judged.argmax() if self.standardize else len(accuracies) - 1
        kept = "best" if self.standardize else "last"
        return (
            f"The perceptron made no clean pass in max_iter={self.max_iter} epochs. It "
            f"keeps its {kept}, epoch {epoch + 1}, with "
            f"training accuracy {accuracies[epoch]:.4g}. Raise max_iter or, if the "
            "classes may overlap, use average=True or LogisticRegression."
        )
