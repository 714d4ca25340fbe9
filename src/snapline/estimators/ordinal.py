"""Proportional-odds regression, for ratings and other classes in an order."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from snapline.arrays import Array
from snapline.estimators.arguments import by_hand, examples, inputs, targets
from snapline.estimators.boundary import Boundary
from snapline.estimators.classification import ProbabilisticClassifier
from snapline.estimators.generalised import mean_penalty
from snapline.families import Ordinal
from snapline.models.scales import in_order


class OrdinalRegression(ProbabilisticClassifier):
    """Minimise the weighted mean of -log P(y), where y's classes have an order.

    P(y <= classes_[k]) is `sigmoid(thresholds_[k] - X @ coef_[0])`, so exp(coef) is the
    factor on the odds of a higher class, at every threshold. The order is that of
    `order`, or else of an ordered categorical, a familiar scale or the numbers.
    `alpha`, `l1_ratio` and `penalty_factor` are `PoissonRegressor`'s, but there is no
    penalty by default.

    >>> X, y = [[0], [0], [0], [1], [1], [1]], ["low", "medium", "high"] * 2
    >>> model = OrdinalRegression().fit(X, y)
    >>> model.classes_.tolist(), model.thresholds_.round(4)
    (['low', 'medium', 'high'], array([-0.6931,  0.6931]))
    """

    fit_intercept = True  # the thresholds hold it

    def __init__(
        self,
        *,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        order: Sequence[Any] | None = None,
        penalty_factor: ArrayLike | None = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.order = order
        self.penalty_factor = penalty_factor

    @classmethod
    def from_parameters(  # type: ignore[override]
        cls,
        coef: ArrayLike,
        thresholds: ArrayLike = 0.0,
        *,
        classes: ArrayLike | None = None,
        **arguments: Any,
    ) -> Self:
        """Return a model with a weight for each input, and rising `thresholds`.

        The classes are 0, 1, ... by default. `feature_names` names the inputs.

        >>> OrdinalRegression.from_parameters([1.0], [-1, 1]).predict([[-3], [0], [3]])
        array([0, 1, 2])
        """
        edges = np.array(thresholds, float, ndmin=1)
        if not (edges.ndim == 1 and edges.size and (np.diff(edges) > 0).all()):
            raise ValueError(f"thresholds must rise, but they are {edges.tolist()}.")
        model = super().from_parameters([np.ravel(coef)], -edges[0], **arguments)
        model.thresholds_, count = edges, len(edges) + 1
        model.classes_ = by_hand.as_distinct(
            range(count) if classes is None else classes,
            count,
            "classes",
            "one more than the thresholds",
        )
        return model

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Fit to X and y."""
        penalty = mean_penalty(self)
        inputs.require_same_order(X, y=y, sample_weight=sample_weight, offset=offset)
        matrix, names = self._training_matrix(X)
        declared = _categories(y) if self.order is None else [*self.order]

        def encode(labels: Array, codes: Array, weights: Any) -> tuple[Array, Any, Any]:
            labels, codes = targets.weighted_classes(labels, codes, weights)
            rising = in_order(labels.tolist(), declared)
            if rising is None and len(labels) > 2:
                raise ValueError(
                    f"The order of the classes {labels.tolist()} is unknown. List them "
                    "from the lowest up in order=, or make y an ordered categorical."
                )
            rising = rising or [0, 1]
            return np.argsort(rising)[codes], weights, labels[rising]

        source, classes = examples.with_labels(matrix, names, y, sample_weight, encode)
        solution = self._optimum(
            self._with_offset(source, offset, y, 1),
            Ordinal(len(classes)),
            penalty.times(source.total_weight),
            labels=classes.tolist(),
        )
        assert solution.family
        self._keep(solution, names, offset)
        self.classes_, self.n_iter_ = classes, solution.convergence.iterations
        self.thresholds_ = solution.family.reported(self.intercept_[0])[0]
        return self

    def boundary(self, negative: Any = None, positive: Any = None) -> Boundary:
        """Return where the prediction changes, for two classes."""
        self._require_fitted()
        if len(self.classes_) > 2:
            raise ValueError(
                "An ordinal model has parallel boundaries, one for each of "
                "`thresholds_`: X @ coef_[0] equals it where higher classes take half."
            )
        return super().boundary(negative, positive)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags

    def _evidence(self, scores: Array) -> Array:
        """Return log probabilities, whose softmax is the probabilities."""
        if len(self.classes_) == 2:
            return scores
        each = np.arange(len(self.classes_))[:, None]
        return -self._family().evaluate(scores, each)[0]

    def _family(self) -> Ordinal:
        cuts = self.thresholds_[1:] - self.thresholds_[0]
        return Ordinal(len(self.classes_)).at(cuts)


def _categories(y: Any) -> list[Any] | None:
    """Return the levels of an ordered categorical of pandas, or an Enum of polars."""
    dtype = getattr(y, "dtype", None)
    is_ordered = getattr(dtype, "ordered", type(dtype).__name__ == "Enum")
    return [*dtype.categories] if dtype is not None and is_ordered else None
