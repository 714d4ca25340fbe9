"""From a linear model's scores to labels and probabilities."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit
from sklearn.base import ClassifierMixin

from snapline.activations import sigmoid, softmax, softplus
from snapline.arrays import Array
from snapline.data import Rows, device
from snapline.estimators.arguments import by_hand, examples, inputs, parameters, targets
from snapline.estimators.base import LinearModel
from snapline.estimators.boundary import Boundary
from snapline.families import Binomial, Family, Multinomial
from snapline.models.prediction import reduce_scores
from snapline.solvers.stepwise.history import Metric, accuracy


class LinearClassifier(ClassifierMixin, LinearModel):
    """A linear model with one score for two classes, or one for each of more."""

    classes_: Array
    # Whether probabilities are in proportion to each class's own sigmoid.
    _shares_sigmoids = False

    @classmethod
    def from_parameters(
        cls,
        coef: ArrayLike,
        intercept: ArrayLike = 0.0,
        *,
        classes: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
        **arguments: Any,
    ) -> Self:
        """Return a model with these weights, which predicts and scores with no fit.

        For two classes `coef` has a weight for each input, and `classes` lists the
        negative class and then the positive one. For more, `coef` has a row for each.
        The classes are 0, 1, ... by default. `feature_names` names the inputs. Other
        arguments go to the constructor.

        >>> from snapline import LogisticRegression
        >>> model = LogisticRegression.from_parameters([0.15], 3, classes=[-1, 1])
        >>> model.predict([[-30], [-20], [0]]), model.boundary()
        (array([-1,  1,  1]), Boundary(the point x0 = -20))
        """
        model = super().from_parameters(
            coef, intercept, feature_names=feature_names, **arguments
        )
        count = max(len(model.coef_), 2)
        reason = f"since coef has shape {model.coef_.shape}"
        model.classes_ = by_hand.as_distinct(
            range(count) if classes is None else classes, count, "classes", reason
        )
        if count == len(model.coef_) == 2:  # only the second class's lead matters
            model.coef_ = np.diff(model.coef_, axis=0)
            model.intercept_ = np.diff(model.intercept_)
        model._threshold(count)
        return model

    def decision_function(
        self, X: ArrayLike, *, offset: ArrayLike | None = None
    ) -> Array:
        """Return the scores: for two classes, those of `classes_[1]`."""
        return self._map_scores(X, lambda s: s[0] if len(s) == 1 else s.T, offset)

    def predict(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Array:
        """Return each row's class. Exactly on the threshold, it is `classes_[1]`."""
        return self._map_scores(X, self._as_labels, offset)

    def predict_top_k(
        self, X: ArrayLike, k: int, *, offset: ArrayLike | None = None
    ) -> Array:
        """Return each row's `k` leading classes, the predicted one first.

        >>> from snapline import LogisticRegression
        >>> model = LogisticRegression.from_parameters([[1], [3], [2]])
        >>> model.predict_top_k([[1], [-1]], 2).tolist()
        [[1, 2], [0, 2]]
        """
        self._require_fitted()
        if not (isinstance(k, int | np.integer) and 1 <= k <= len(self.classes_)):
            raise ValueError(
                f"k must be a whole number from 1 to {len(self.classes_)}, the number "
                f"of classes. Got {k!r} instead."
            )

        def leading(scores: Array) -> Array:
            if len(scores) == 1:
                positive = self._decide(scores)
                scores = 1.0 * np.stack([~positive, positive])
            return device.look_up(
                self.classes_, np.argsort(-scores.T, kind="stable")[:, :k]
            )

        return self._map_scores(X, leading, offset)

    def boundary(self, negative: Any = None, positive: Any = None) -> Boundary:
        """Return the point, line or plane where the prediction changes.

        With more than two classes, `negative` and `positive` name the two whose scores
        are to be equal.
        """
        self._require_fitted()
        labels = self.classes_.tolist()
        if len(labels) == 2 and negative is None and positive is None:
            negative, positive = labels
        if negative == positive or not (negative in labels and positive in labels):
            raise ValueError(
                f"A boundary lies between two of the classes {labels}. Name them, as "
                f"in boundary({labels[0]!r}, {labels[1]!r})."
            )
        sides = np.zeros(len(labels))
        sides[[labels.index(negative), labels.index(positive)]] = -1, 1
        coef, intercept = self._parameters()
        sides = sides[-len(coef) :]
        offset = sides @ (intercept - logit(self._threshold(len(labels))))
        names = self._terms or getattr(self, "feature_names_in_", None)
        return Boundary(
            sides @ coef, float(offset), None if names is None else tuple(names)
        )

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return the share of rows whose class is predicted."""
        inputs.require_same_order(X, y=y, sample_weight=sample_weight)
        # Classes that were set by hand may be a guess, so a stray label is an error.
        is_fitted = hasattr(self, "n_iter_")

        def encode(
            labels: Array, codes: Array, weights: Any
        ) -> tuple[Array, Any, None]:
            known = positions(self.classes_, labels, len(labels), is_fitted)
            return known[codes], weights, None

        if examples.is_in_parts(X):
            matrix, names = self._new_rows(X)
            source, _ = examples.with_labels(matrix, names, y, sample_weight, encode)
            with self._scoring(source := self._with_offset(source, offset, y)) as model:
                hits = reduce_scores(source, model, partial(_hits, self))
            return hits / source.total_weight
        predicted = targets.at_hand(self._map_scores(X, self._decide, offset))
        y = targets.at_hand(y)
        y = np.ravel(y) if np.shape(y)[1:] == (1,) else y
        actual = positions(self.classes_, y, len(predicted), allow_unseen=is_fitted)
        weights = targets.as_weights(sample_weight, len(actual))
        return float(np.average(predicted == actual, weights=weights))

    def evaluate(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> dict[str, float]:
        """Return "accuracy", "precision", "recall", "f1", "roc_auc" and "log_loss".

        They are those of `classes_[1]` or, with more than two classes, means over the
        classes. A model without probabilities has no log loss.

        >>> from snapline import LogisticRegression
        >>> model = LogisticRegression.from_parameters([1.0])
        >>> model.evaluate([[-2], [-1], [1]], [0, 1, 1])["recall"]
        0.5
        """
        from snapline.estimators import scores

        inputs.require_same_order(X, y=y, sample_weight=sample_weight)
        evidence = targets.at_hand(self.decision_function(X, offset=offset))
        by_class = np.atleast_2d(evidence.T)
        y = positions(self.classes_, y, len(evidence))
        weights = targets.as_weights(sample_weight, len(y))
        predicted = self._decide(by_class).astype(np.intp)
        found = scores.of_labels(y, predicted, weights, len(self.classes_))
        if hasattr(self, "predict_proba"):
            # From the scores: far from the boundary, probabilities round to 0 and 1.
            logs = _log_probabilities(self._log_odds(by_class))
            found["log_loss"] = -np.average(logs[np.arange(len(y)), y], weights=weights)
            evidence = evidence if evidence.ndim == 1 else logs
        found["roc_auc"] = scores.roc_auc(y, evidence, weights)
        return {name: float(value) for name, value in found.items()}

    def _family(self) -> Family:
        return Multinomial(len(self.classes_)) if len(self.classes_) > 2 else Binomial()

    def _evidence(self, scores: Array) -> Array:
        """Return a score for each class, or for the second of two."""
        return scores

    def _map_scores(
        self, X: Any, convert: Callable[[Array], Array], offset: Any = None
    ) -> Array:
        return super()._map_scores(X, lambda s: convert(self._evidence(s)), offset)

    def _threshold(self, n_classes: int) -> float:
        """Return the probability from which the positive class is predicted."""
        if getattr(self, "threshold", 0.5) == 0.5:
            return 0.5
        if not hasattr(self, "predict_proba"):
            raise parameters.invalid(self, "threshold", "0.5 without probabilities")
        if n_classes > 2:
            raise parameters.invalid(self, "threshold", "0.5 with over two classes")
        return parameters.number(self, "threshold", 0, 1)

    def _log_odds(self, scores: Array) -> Array:
        is_shared = self._shares_sigmoids and len(scores) > 1
        return -softplus(-scores) if is_shared else scores

    def _accuracy(self, n_classes: int) -> dict[str, Metric]:
        """Return the metric that a history of this model records."""
        return {"accuracy": partial(accuracy, cutoff=logit(self._threshold(n_classes)))}

    def _decide(self, scores: Array) -> Array:
        """Return each row's position in `classes_`; for two classes, as a boolean."""
        threshold = self._threshold(len(self.classes_))
        if len(scores) > 1:
            return scores.argmax(0)
        if threshold == 0.5:
            return scores[0] >= 0
        # The two can differ by rounding, and a tie in either is the positive class.
        return (scores[0] >= logit(threshold)) | (sigmoid(scores[0]) >= threshold)

    def _as_labels(self, scores: Array) -> Array:
        return device.look_up(self.classes_, self._decide(scores))


class ProbabilisticClassifier(LinearClassifier):
    """A linear classifier whose scores are log odds."""

    def predict_proba(self, X: ArrayLike, *, offset: ArrayLike | None = None) -> Array:
        """Return each class's probability, in the order of `classes_`."""
        return self._map_scores(X, lambda s: _probabilities(self._log_odds(s)), offset)

    def predict_log_proba(
        self, X: ArrayLike, *, offset: ArrayLike | None = None
    ) -> Array:
        """Return log probabilities, which stay finite far from the boundary."""
        return self._map_scores(
            X, lambda s: _log_probabilities(self._log_odds(s)), offset
        )


def positions(classes: Array, y: Any, n_rows: int, allow_unseen: bool = False) -> Array:
    """Return each label's position among the classes, or -1 for an unseen one.

    Text where the classes are numbers, or the reverse, is always an error.
    """
    labels, codes = targets.as_labels(y, n_rows)
    known, given = classes.tolist(), labels.tolist()
    position = {label: k for k, label in enumerate(known)}
    unseen = [label for label in given if label not in position]
    is_alike = isinstance(given[0], str) == isinstance(known[0], str)
    if unseen and not (allow_unseen and is_alike):
        raise ValueError(
            f"y holds the label {unseen[0]!r}, but the model's classes are {known}."
            + " Was it left out of classes=?" * is_alike
        )
    return np.array([position.get(label, -1) for label in given]).take(codes)


def _hits(model: LinearClassifier, scores: Array, rows: Rows) -> float:
    weights = 1 if rows.weights is None else rows.weights
    return float(np.sum((model._decide(model._evidence(scores)) == rows.y) * weights))


_BOTH_CLASSES = np.array([[-1.0], [1.0]])


def _probabilities(scores: Array) -> Array:
    return (
        sigmoid(_BOTH_CLASSES * scores) if len(scores) == 1 else softmax(scores, 0)
    ).T


def _log_probabilities(scores: Array) -> Array:
    if len(scores) == 1:
        return -softplus(-_BOTH_CLASSES * scores).T
    shifted = scores - scores.max(0)
    top = shifted == 0
    # Leaving the largest term out of the sum keeps the digits of a value near 0.
    others = np.exp(shifted).sum(0, where=~top) + (top.sum(0) - 1)
    return (shifted - np.log1p(others)).T
