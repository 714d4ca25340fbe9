"""A ridge classifier whose penalty is chosen by cross-validation."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from snapline.arrays import Array
from snapline.data import Source
from snapline.estimators import lazy
from snapline.estimators.arguments import examples, inputs, targets
from snapline.estimators.arguments.splitting import make_splits
from snapline.estimators.ridge_classifier import (
    RidgeClassifier,
    SignRegression,
    as_given,
)
from snapline.estimators.validated.base import holding
from snapline.estimators.validated.ridge_search import ALPHAS, RidgeSearch
from snapline.estimators.validated.scoring import MEAN_SQUARED_ERROR, Scoring
from snapline.families import Gaussian
from snapline.models.selection.held_out import held_out_means
from snapline.objective import Parameters


class RidgeClassifierCV(SignRegression, RidgeSearch):
    """`RidgeClassifier`, with the one of `alphas` that does best on held-out rows.

    By default each row is left out in turn, and the score is minus the mean squared
    error on the targets of -1 and +1. With `cv`, folds that keep the classes in
    proportion are left out, and the score is the accuracy. The other arguments and the
    attributes are those of `RidgeCV` and `RidgeClassifier`.

    >>> X, y = [[0], [1], [2], [3], [4], [5]], ["no", "no", "yes", "no", "yes", "yes"]
    >>> RidgeClassifierCV(alphas=[0.01, 5.0, 1000.0]).fit(X, y).alpha_
    0.01
    """

    def __init__(
        self,
        alphas: ArrayLike = ALPHAS,
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        store_cv_results: bool = False,
        penalty_factor: ArrayLike | None = None,
        one_standard_error: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.class_weight = class_weight
        self.store_cv_results = store_cv_results
        self.penalty_factor = penalty_factor
        self.one_standard_error = one_standard_error

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Choose alpha and fit to all rows. Folds keep `groups` together."""
        grid = self._grid(groups)
        scoring = Scoring(self, MEAN_SQUARED_ERROR if self.cv is None else "accuracy")
        inputs.require_same_order(
            X, y=y, sample_weight=sample_weight, groups=groups, offset=offset
        )
        matrix, names = self._training_matrix(X)
        (y, is_multilabel), n_rows = as_given(y), lazy.count_rows(matrix)
        if is_multilabel:
            Y, weights, classes = self._encode_labels(y, n_rows, sample_weight)
            y = (Y > 0).astype(np.int64)
        else:
            labels, codes = targets.as_labels(y, n_rows)
            weights, y = targets.as_weights(sample_weight, n_rows), labels[codes]
            Y, weights, classes = self._encode(labels, codes, weights)
        splits = None
        if self.cv is not None:
            strata = None if is_multilabel else classes
            splits = make_splits(self, X, y, groups, weights, strata)
        source = examples.source_of(matrix, Y, weights, names)
        source = self._with_offset(source, offset, Y, Y.shape[1])
        judges = _ClassJudges(scoring, source, Y, y, weights, classes)
        # Least squares takes the offset from the targets, but the judges add it back.
        shift = 0 if offset is None else targets.as_offset(offset, *Y.shape)
        less = Y - np.reshape(shift, (-1, 1)) if np.ndim(shift) == 1 else Y - shift
        self._search((matrix, names, less, weights), grid, judges, splits, offset)
        self.classes_, self.is_multilabel_ = classes, is_multilabel
        return self


class _ClassJudges:
    """Score held-out rows by the classes that their scores predict."""

    def __init__(
        self,
        scoring: Scoring,
        source: Source,
        signs: Array,
        y: Array,
        weights: Array | None,
        classes: Array,
    ) -> None:
        kept = slice(None) if weights is None else weights > 0
        self.scoring, self.source, self.classes = scoring, source, classes
        self.signs, self.y = signs[kept], y[kept]
        self.weights = None if weights is None else weights[kept]

    def of_residuals(self, residuals: Array) -> Array:
        count = len(residuals)
        echo = self._as_estimator(Parameters(np.eye(count), np.zeros(count)), None)
        scores = self.signs - residuals.T
        return self.scoring.checked(
            self.scoring.score(echo, scores, self.y, self.weights)
        )

    def of_fold(self, rows: Array, models: list[Parameters]) -> Array:
        held, family = self.source.take(rows), Gaussian(self.signs.shape[1])
        if self.scoring.name == "accuracy":
            is_one_of_many = self.y.ndim == 1 and family.n_scores > 1
            hits = _top_hits if is_one_of_many else _sign_hits
            return -held_out_means(held, hits, models)
        y = self.y[rows]
        return self.scoring.errors(held, family, models, self._as_estimator, y)

    def _as_estimator(self, model: Parameters, offset: Array | None) -> Any:
        return holding(
            RidgeClassifier(),
            *model,
            classes_=self.classes,
            is_multilabel_=self.y.ndim > 1,
            _held_offset=offset,
        )


def _top_hits(scores: Array, signs: Array) -> Array:
    return scores.argmax(1) == signs.argmax(1)


def _sign_hits(scores: Array, signs: Array) -> Array:
    return ((scores >= 0) == (signs.T > 0)).all(1)
