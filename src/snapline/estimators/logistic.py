"""Logistic and softmax regression."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from snapline.arrays import Array
from snapline.estimators import paths
from snapline.estimators.arguments import (
    categorical,
    examples,
    inputs,
    parameters,
    targets,
)
from snapline.estimators.classification import ProbabilisticClassifier, positions
from snapline.estimators.stepwise import training
from snapline.estimators.stepwise.optimizers import is_stepwise
from snapline.families import Binomial, CrossEntropy, Multinomial
from snapline.penalties import Penalty
from snapline.solvers.solution import GAP

_SKLEARN_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
_SMALLEST_GAP = 1e-14


class LogisticRegression(ProbabilisticClassifier):
    """Minimise C * sum(weights * cross-entropy) + sum(coef**2) / 2.

    Two classes share one score; more get one each, through softmax. `C=np.inf` is
    unpenalised, and raises `SeparationError` if the classes are separated.
    `firth=True` puts Firth's penalty in place of C's, for finite two-class estimates.
    Of two classes, the second is predicted from a probability of `threshold` up.
    `l1_ratio` is the share of the penalty that is sum(abs(coef)), and `penalty_factor`
    multiplies the penalty for each column. `class_weight`, a
    dict or "balanced", multiplies the rows' weights. `warm_start=True` begins at the
    last fit, which changes only the time taken.

    With over 2,000 coefficients a penalised fit stops at a relative objective gap of
    1e-7, or `tol` if that is smaller. `dual`, `max_iter`, `n_jobs`, `random_state`
    and the names of scikit-learn's solvers have no effect.
    `solver=GradientDescent()` or `Adam()` takes steps instead, and records `history_`.

    >>> X, y = [[1], [2], [3], [4]], ["no", "no", "yes", "yes"]
    >>> model = LogisticRegression().fit(X, y)
    >>> model.predict([[0], [5]]).tolist(), model.predict_proba([[2.5]]).round(6)
    (['no', 'yes'], array([[0.5, 0.5]]))
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = None,
        solver: Any = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        threshold: float = 0.5,
        firth: bool = False,
        penalty_factor: ArrayLike | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.threshold = threshold
        self.firth = firth
        self.penalty_factor = penalty_factor

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """Fit to X and labels of any one type.

        `offset` is added to the log odds, or has a column for each of several classes.
        A stepwise solver also records its loss and accuracy on `X_val` and `y_val`.
        """
        stepwise = is_stepwise(self, _SKLEARN_SOLVERS, X_val, y_val, offset)
        penalty = self._penalty()
        gap = gap_for(self)
        inputs.require_same_order(X, y=y, sample_weight=sample_weight, offset=offset)
        if stepwise:
            categorical.refuse(X, "a stepwise solver")
        matrix, names = self._training_matrix(X)
        if stepwise:
            classes, codes = targets.as_labels(y, matrix.shape[0])
            weights = targets.as_weights(sample_weight, len(codes))
            codes, weights, (classes, loss) = self._encode(classes, codes, weights)

            def encode(y: Any, n_rows: int) -> Array:
                return cross_entropy_for(len(classes), positions(classes, y, n_rows))[1]

            train = training.training_set(matrix, codes, weights, names)
            held = training.validation_set(X_val, y_val, train, encode)
            metrics = self._accuracy(len(classes))
            start = self._warm_start(loss.n_scores, train.n_columns)
            solution, history = self.solver.run(
                self, train, held, loss, penalty, metrics, start, classes.tolist()
            )
        else:
            source, (classes, loss) = examples.with_labels(
                matrix, names, y, sample_weight, self._encode
            )
            solution = self._optimum(
                self._with_offset(source, offset, y, loss.n_scores),
                loss,
                penalty,
                labels=classes.tolist(),
                start=self._warm_start(loss.n_scores, source.n_columns),
                gap=gap,
                firth=self.firth,
            )
        self._keep(solution, names, offset)
        if stepwise:
            self._keep_history(history)
        self.classes_ = classes
        self.n_iter_ = np.array([solution.convergence.iterations])
        return self

    @staticmethod
    def path(
        X: ArrayLike,
        y: ArrayLike,
        *,
        l1_ratio: float = 1.0,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        penalty_factor: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> tuple[Array, Array, Array]:
        """Return falling alphas, a column of coefficients for each, and their gaps.

        As for `Lasso.path`, there is no intercept, and alpha is beside the mean loss:
        it is 1 / (C * rows). With three or more classes, the coefficients have a first
        axis for the class. A gap estimates the relative excess of the objective.

        >>> X, y = [[1], [1], [1], [1]], [0, 1, 1, 1]
        >>> LogisticRegression.path(X, y, alphas=[0.25, 0.05])[1].round(4)
        array([[0.    , 0.8473]])
        """
        model = LogisticRegression(
            l1_ratio=l1_ratio, fit_intercept=False, penalty_factor=penalty_factor
        )
        inputs.require_same_order(X, y=y, offset=offset)
        source, (classes, family) = examples.with_labels(
            *model._training_matrix(X), y, None, model._encode
        )
        source = model._with_offset(source, offset, y, family.n_scores)
        grid, path = paths.fit_path(
            model, source, family, alphas, eps, classes.tolist()
        )
        coefs = np.array([each.parameters.coef for each in path]).transpose(1, 2, 0)
        gaps = np.array([each.solution.convergence.evidence for each in path])
        return grid, coefs[0] if len(coefs) == 1 else coefs, gaps

    def _encode(
        self, classes: Array, codes: Array, weights: Array | None
    ) -> tuple[Array, Array | None, tuple[Array, CrossEntropy]]:
        """Return the loss's targets and weights, then the classes and the loss."""
        weights = targets.with_class_weight(self.class_weight, classes, codes, weights)
        classes, codes = targets.weighted_classes(classes, codes, weights)
        self._threshold(len(classes))
        loss, codes = cross_entropy_for(len(classes), codes)
        return codes, weights, (classes, loss)

    def _is_penalised(self) -> bool:
        return self._penalty().is_bounding

    def _penalty(self) -> Penalty:
        if isinstance(self.solver, str):
            check_solver(self)
        kind = parameters.choice(
            self, "penalty", ("deprecated", "l1", "l2", "elasticnet", None)
        )
        C = parameters.number(self, "C")
        if C == 0:
            raise parameters.invalid(self, "C", "above 0")
        if self.firth is not False and parameters.flag(self, "firth"):
            is_plain = kind in ("deprecated", None) and not self.l1_ratio
            is_plain &= self.penalty_factor is None
            if not (is_plain and C in (1, np.inf) and isinstance(self.solver, str)):
                raise ValueError(
                    "firth=True is a penalty of its own, with its own solver. Leave "
                    "out C, l1_ratio, penalty, penalty_factor and solver."
                )
            return Penalty()
        if kind is None:
            return Penalty()
        ratio = (
            0.0 if self.l1_ratio is None else parameters.number(self, "l1_ratio", 0, 1)
        )
        if kind == "elasticnet" and self.l1_ratio is None:
            raise parameters.invalid(
                self, "l1_ratio", "given when penalty='elasticnet'"
            )
        if (kind == "l2" and ratio != 0) or (kind == "l1" and ratio not in (0, 1)):
            raise parameters.invalid(
                self, "l1_ratio", f"left out when penalty={kind!r}"
            )
        ratio = 1.0 if kind == "l1" else ratio
        return Penalty(l2=(1 - ratio) / C, l1=ratio / C)


def check_solver(model: Any) -> None:
    solver = parameters.choice(model, "solver", _SKLEARN_SOLVERS)
    if solver == "liblinear" and model.intercept_scaling != 1:
        raise parameters.invalid(
            model, "intercept_scaling", "1: the intercept is never penalised"
        )


def gap_for(model: Any) -> float:
    return min(GAP, max(parameters.number(model, "tol"), _SMALLEST_GAP))


def cross_entropy_for(n_classes: int, codes: Array) -> tuple[CrossEntropy, Array]:
    """Return the loss for so many classes, and the labels in the form that it takes."""
    if n_classes > 2:
        return Multinomial(n_classes), codes
    return Binomial(), _SIGNS.take(codes)


_SIGNS = np.array([-1.0, 1.0])
