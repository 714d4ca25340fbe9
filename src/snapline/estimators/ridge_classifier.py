"""Classifiers that are ridge regressions on targets of -1 and +1."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from snapline.arrays import Array
from snapline.estimators.arguments import examples, inputs, parameters, targets
from snapline.estimators.classification import LinearClassifier
from snapline.estimators.regression import SKLEARN_SOLVERS, RidgePenalties
from snapline.estimators.regressor import LeastSquaresModel


class SignRegression(LinearClassifier, LeastSquaresModel):
    """Least squares on a column of -1 and +1 for each class, or one for two classes.

    A `y` with several columns of 0 and 1 gives each row any number of labels. Then
    `is_multilabel_` is true, and predictions have the same form.
    """

    class_weight: Any
    is_multilabel_ = False

    @classmethod
    def from_parameters(
        cls,
        coef: ArrayLike,
        intercept: ArrayLike = 0.0,
        *,
        classes: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
        multilabel: bool = False,
        **arguments: Any,
    ) -> Self:
        """As for any classifier. With `multilabel`, each row of `coef` is a label's."""
        arguments["feature_names"] = feature_names
        if multilabel:
            model = super(LinearClassifier, cls).from_parameters(
                coef, intercept, **arguments
            )
            model.classes_, model.is_multilabel_ = np.arange(len(model.coef_)), True
        else:
            model = super().from_parameters(
                coef, intercept, classes=classes, **arguments
            )
        model.coef_ = model.coef_[0] if len(model.coef_) == 1 else model.coef_
        return model

    def predict(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Array:
        """Return each row's class or, after a multilabel fit, its 0s and 1s."""
        if self.is_multilabel_:
            return self._map_scores(X, _indicators, offset)
        return super().predict(X, offset=offset)

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return the share of rows whose class, or every label, is predicted."""
        if not self.is_multilabel_:
            return super().score(X, y, sample_weight, offset=offset)
        from sklearn.metrics import accuracy_score

        actual, evidence, weights = self._labelled(X, y, sample_weight, offset)
        return accuracy_score(actual, evidence >= 0, sample_weight=weights)

    def evaluate(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> dict[str, float]:
        """As for any classifier. After a multilabel fit, they are means over labels.

        But "accuracy" is `score`, and "roc_auc" leaves out a label that never varies.
        """
        if not self.is_multilabel_:
            return super().evaluate(X, y, sample_weight, offset=offset)
        from snapline.estimators import scores

        return scores.of_multilabel(*self._labelled(X, y, sample_weight, offset))

    def _labelled(
        self, X: Any, y: Any, sample_weight: Any, offset: Any
    ) -> tuple[Array, Array, Array | None]:
        """Return whether each row has each label, its scores, and its weight."""
        inputs.require_same_order(X, y=y, sample_weight=sample_weight)
        evidence = targets.at_hand(self.decision_function(X, offset=offset))
        actual = targets.as_targets(as_given(y)[0], len(evidence)) > 0
        if actual.shape != evidence.shape:
            raise ValueError(
                f"y needs a column for each of the model's {len(self.classes_)} labels."
            )
        return actual, evidence, targets.as_weights(sample_weight, len(actual))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _decide(self, scores: Array) -> Array:
        if self.is_multilabel_:
            raise ValueError(
                "This model gives a row any number of labels, not one class. Use "
                "predict, decision_function or evaluate."
            )
        return super()._decide(scores)

    def _encode(
        self, classes: Array, codes: Array, weights: Array | None
    ) -> tuple[Array, Array | None, Array]:
        """Return the targets, the weights and the classes."""
        weights = targets.with_class_weight(self.class_weight, classes, codes, weights)
        classes, codes = targets.weighted_classes(classes, codes, weights)
        positive = np.arange(len(classes) == 2, len(classes))
        return np.where(codes[:, None] == positive, 1.0, -1.0), weights, classes

    def _encode_labels(
        self, y: Any, n_rows: int, sample_weight: Any
    ) -> tuple[Array, Array | None, Array]:
        """Do the same for a multilabel y. Class weights apply to each 0 and 1."""
        y = targets.as_targets(y, n_rows)
        if (stray := np.argwhere((y != 0) & (np.abs(y) != 1))).size:
            row, column = stray[0]
            raise ValueError(
                "Unknown label type: a y with several columns must hold 0 (or -1) "
                f"and 1, but row {row}, column {column} holds {y[row, column]:g}."
            )
        weights = given = targets.as_weights(sample_weight, n_rows)
        if self.class_weight is not None:
            weights = given = np.ones(n_rows) if given is None else given
            for codes in (y.T > 0).astype(np.intp):
                own = targets.with_class_weight(self.class_weight, _BITS, codes, given)
                assert own is not None
                weights = weights * own / np.where(given, given, 1)
        return np.where(y > 0, 1.0, -1.0), weights, np.arange(y.shape[1])


class RidgeClassifier(RidgePenalties, SignRegression):
    """`Ridge` on targets of +1 for a class and -1 for the rest. The top score wins.

    Two classes share one score, and `coef_` is then flat. All classes are solved from
    one Gram matrix. A `y` with several columns of 0 and 1 is multilabel.
    `class_weight`, a dict or "balanced", multiplies the rows' weights. The other
    arguments are `Ridge`'s, but `solver` takes only scikit-learn's names.

    >>> model = RidgeClassifier(alpha=2.0).fit([[-1], [1]], ["no", "yes"])
    >>> model.coef_, model.predict([[3]]).tolist()
    (array([0.5]), ['yes'])
    """

    def __init__(
        self,
        alpha: float | ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        class_weight: dict[Any, float] | str | None = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        penalty_factor: ArrayLike | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.class_weight = class_weight
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.penalty_factor = penalty_factor

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Fit to X and labels of any one type.

        `offset` is added to the scores, or has a column for each of several classes.
        """
        parameters.choice(self, "solver", SKLEARN_SOLVERS)
        inputs.require_same_order(X, y=y, sample_weight=sample_weight, offset=offset)
        matrix, names = self._training_matrix(X)
        y, is_multilabel = as_given(y)
        if is_multilabel:
            Y, weights, classes = self._encode_labels(y, len(y), sample_weight)
            source, _ = examples.with_targets(matrix, names, Y, weights)
        else:
            source, classes = examples.with_labels(
                matrix, names, y, sample_weight, self._encode
            )
        count = len(classes) if is_multilabel or len(classes) > 2 else 1
        source = self._with_offset(source, offset, y, count)
        solution = self._ridges(source, count, self._penalties(count))
        self._keep_regression(solution, names, np.empty((0, count)), offset, True)
        self.classes_, self.is_multilabel_ = classes, is_multilabel
        return self


def as_given(y: Any) -> tuple[Any, bool]:
    """Return y with a shape, and whether it has a column for each of several labels."""
    if y is not None and not hasattr(y, "shape"):
        y = targets.as_array(y)
    is_multilabel = y is not None and len(y.shape) == 2 and y.shape[1] > 1
    return (y.toarray() if is_multilabel and sparse.issparse(y) else y), is_multilabel


def _indicators(scores: Array) -> Array:
    return (scores >= 0).T.astype(np.int64)


_BITS = np.arange(2)
