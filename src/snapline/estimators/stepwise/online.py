"""Estimators that learn one row at a time, and so can go on with `partial_fit`."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from snapline.arrays import Array
from snapline.data import MemorySource, checks
from snapline.estimators.arguments import (
    by_hand,
    categorical,
    inputs,
    parameters,
    targets,
)
from snapline.estimators.base import LinearModel
from snapline.estimators.classification import LinearClassifier, positions
from snapline.estimators.stepwise import training
from snapline.objective import Parameters
from snapline.objective.moments import moments_of
from snapline.solvers import Solution
from snapline.solvers.stepwise.history import Recorder
from snapline.solvers.stepwise.online import Memory, RowLearner


class OnlineModel(LinearModel):
    """The course of a fit. A subclass reads the targets and makes the passes."""

    average: bool | int
    random_state: Any
    verbose: int
    warm_start: bool
    _memory: Memory

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        coef_init: ArrayLike | None = None,
        intercept_init: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """Make up to `max_iter` passes, from any `coef_init` and `intercept_init`.

        `X_val` and `y_val` are measured after each epoch, for `history_`.
        """
        epochs = self._epochs()
        inputs.require_same_order(X, y=y, sample_weight=sample_weight)
        categorical.refuse(X, type(self).__name__)
        matrix, names = inputs.as_matrix(X)
        weights = targets.as_weights(sample_weight, matrix.shape[0])
        classes, y, weights = self._read(y, matrix.shape[0], weights, None)
        train = training.training_set(matrix, y, weights, names)
        validation = training.validation_set(
            X_val, y_val, train, lambda y, n: self._encode(y, n, classes)
        )
        rng = training.generator(self.random_state)
        if parameters.flag(self, "early_stopping") and validation is None:
            train, validation = self._hold_out(train, classes, rng)
        if self.warm_start and hasattr(self, "coef_"):
            coef_init = self._parameters().coef if coef_init is None else coef_init
            intercept_init = (
                self.intercept_ if intercept_init is None else intercept_init
            )
        start = self._start(train, classes, coef_init, intercept_init)
        solution = self._learn(
            train, validation, start, None, epochs, rng, classes, names
        )
        if not solution.converged and (message := self._unfinished()):
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        if parameters.flag(self, "early_stopping"):
            raise parameters.invalid(self, "early_stopping", "False for partial_fit")
        inputs.require_same_order(X, y=y, sample_weight=sample_weight)
        categorical.refuse(X, type(self).__name__)
        matrix, names = inputs.as_matrix(X)
        so_far: tuple[Any, Any] = None, None
        if hasattr(self, "coef_"):
            inputs.require_same_columns(self, matrix, names)
            names = getattr(self, "feature_names_in_", None)
            so_far = self._parameters()
        weights = targets.as_weights(sample_weight, matrix.shape[0])
        classes, y, weights = self._read(y, matrix.shape[0], weights, classes)
        train = training.training_set(matrix, y, weights, names)
        memory = getattr(self, "_memory", None)
        start = self._start(train, classes, *so_far)
        if memory and memory.lag:  # coef_ is an average, not where the steps are
            start = memory.parameters
        rng = training.generator(self.random_state, memory.n_steps if memory else 0)
        self._learn(train, None, start, memory, 1, rng, classes, names)
        return self

    def _learn(
        self,
        train: MemorySource,
        validation: MemorySource | None,
        start: Parameters,
        memory: Memory | None,
        epochs: int,
        rng: np.random.Generator,
        classes: Any,
        names: Array | None,
    ) -> Solution:
        shuffler = rng if parameters.flag(self, "shuffle") else None
        with training.running(type(self).__name__, self.verbose, train):
            moments = moments_of(train, memory.moments if memory else None)
            memory = memory or Memory(start, moments)
            total = memory.total_weight + train.total_weight
            memory = memory._replace(
                parameters=start, moments=moments, total_weight=total
            )
            learner, history, solution = self._passes(
                train, validation, memory, epochs, shuffler
            )
        self._keep_weights(solution, names, classes)
        self._keep_history(history.arrays())
        self._memory = learner.memory
        self.n_iter_, self.t_ = len(history.entries), learner.n_steps + 1.0
        return solution

    def _start(
        self, train: MemorySource, classes: Any, coef: Any, intercept: Any
    ) -> Parameters:
        n_scores = 1 if classes is None or len(classes) == 2 else len(classes)
        shape = n_scores, train.n_columns
        has_intercept = parameters.flag(self, "fit_intercept")
        if coef is None and intercept is None:
            first = self._first_intercept(train) if has_intercept else 0.0
            return Parameters(np.zeros(shape), np.full(n_scores, first))
        start = by_hand.as_parameters(
            np.zeros(shape) if coef is None else coef,
            intercept if has_intercept and intercept is not None else 0.0,
        )
        if start.coef.shape != shape:
            raise ValueError(
                f"The starting coef has shape {start.coef.shape}, but these data need "
                f"{shape}: a row for each score, and a weight for each column."
            )
        return start

    def _hold_out(
        self, source: MemorySource, classes: Any, rng: np.random.Generator
    ) -> tuple[MemorySource, MemorySource]:
        """Set aside `validation_fraction` of the rows, evenly over any classes."""
        fraction = parameters.number(self, "validation_fraction", 0, 1)
        order, y = rng.permutation(source.n_rows), source.y.reshape(source.n_rows, -1)
        if classes is not None:
            order = order[np.lexsort(y[order].T)]
        held = np.diff(np.floor(np.arange(source.n_rows + 1) * fraction + 0.5)) > 0
        if held.all() or not held.any():
            expected = f"such that neither part of the {source.n_rows} rows is empty"
            raise parameters.invalid(self, "validation_fraction", expected)
        checks.require_finite(source.X, source.names)
        return source.take(np.sort(order[~held])), source.take(np.sort(order[held]))

    def _average(self) -> int:
        """Return the step from which the weights are averaged, or 0 for none."""
        if not (
            isinstance(self.average, int | np.integer | np.bool_) and self.average >= 0
        ):
            raise parameters.invalid(self, "average", "True, False or a number of rows")
        return int(self.average)

    def _epochs(self) -> int:
        return training.count(self, "max_iter")

    def _first_intercept(self, train: MemorySource) -> float:
        return 0.0

    def _keep_weights(self, solution: Solution, names: Any, classes: Any) -> None:
        raise NotImplementedError

    def _read(
        self, y: Any, n_rows: int, weights: Array | None, classes: Any
    ) -> tuple[Any, Array, Array | None]:
        """Return any classes, the targets as the loss takes them, and the weights."""
        raise NotImplementedError

    def _encode(self, y: Any, n_rows: int, classes: Any) -> Array:
        raise NotImplementedError

    def _passes(
        self,
        train: MemorySource,
        validation: MemorySource | None,
        memory: Memory,
        epochs: int,
        rng: np.random.Generator | None,
    ) -> tuple[RowLearner, Recorder, Solution]:
        raise NotImplementedError

    def _unfinished(self) -> str | None:
        """Return the warning for a fit that used up `max_iter`."""
        raise NotImplementedError


class OnlineClassifier(LinearClassifier, OnlineModel):
    class_weight: Any

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Make one pass over these rows. The first call must list all `classes`."""
        known = getattr(self, "classes_", None)
        if classes is None and known is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if classes is not None:
            listed = targets.as_labels(classes, len(classes))  # type: ignore[arg-type]
            found = targets.weighted_classes(*listed, None)[0]
            if known is not None and {*found.tolist()} != {*known.tolist()}:
                raise ValueError(
                    f"classes={found.tolist()} is not the same as on the last call to "
                    f"partial_fit, {known.tolist()}."
                )
        if isinstance(self.class_weight, str):
            expected = "a dict for partial_fit, which never sees all of y"
            raise parameters.invalid(self, "class_weight", expected)
        return self._partial_fit(X, y, sample_weight, found if known is None else known)

    def _read(
        self, y: Any, n_rows: int, weights: Array | None, classes: Any
    ) -> tuple[Array, Array, Array | None]:
        is_whole = classes is None
        if is_whole:
            classes, codes = targets.as_labels(y, n_rows)
        else:
            codes = positions(classes, y, n_rows)
        weights = targets.with_class_weight(self.class_weight, classes, codes, weights)
        if is_whole:
            classes, codes = targets.weighted_classes(classes, codes, weights)
        self._threshold(len(classes))
        return (
            classes,
            self._targets(codes, len(classes)),
            targets.as_weights(weights, n_rows),
        )

    def _encode(self, y: Any, n_rows: int, classes: Array) -> Array:
        return self._targets(positions(classes, y, n_rows), len(classes))

    def _targets(self, codes: Array, n_classes: int) -> Array:
        raise NotImplementedError

    def _keep_weights(self, solution: Solution, names: Any, classes: Any) -> None:
        self._keep(solution, names)
        self.classes_ = classes
