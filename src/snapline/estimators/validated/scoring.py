"""Judge held-out predictions by `scoring`. An error is minus the score."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from snapline.arrays import Array
from snapline.data import Rows, Source, storage
from snapline.estimators.arguments import parameters
from snapline.families import Family
from snapline.models.selection.held_out import (
    held_out_losses,
    held_out_means,
    hits,
    squared_errors,
)
from snapline.objective import Parameters

MEAN_SQUARED_ERROR = "neg_mean_squared_error"
_TAKE_LABELS = {"neg_brier_score", "d2_brier_score", "d2_log_loss_score"}
_TAKE_LABELS |= {"top_k_accuracy", "roc_auc_ovo", "roc_auc_ovo_weighted"}
_ERROR_NAMES = {"accuracy": "error rate", "r2": "1 - R²", "roc_auc": "1 - ROC AUC"}


class Scoring:
    """A model's `scoring` argument: the name of a scorer, a function, or None."""

    def __init__(self, model: Any, default: str) -> None:
        scoring = model.scoring
        self.scoring = default if scoring is None or scoring == "warn" else scoring
        self.threshold = getattr(model, "threshold", 0.5)
        self.name = self.scoring if isinstance(self.scoring, str) else None
        if self.scoring != default and not callable(self.scoring):
            from sklearn.metrics import get_scorer_names

            if self.name not in get_scorer_names():
                raise parameters.invalid(
                    model,
                    "scoring",
                    "a function or one of sklearn.metrics.get_scorer_names()",
                )

    def describe(self, errors: Array) -> tuple[Array, str]:
        """Return errors as people would quote them, and their name."""
        if self.name is None:
            return errors, "minus the score"
        if self.name.startswith("neg_"):
            return errors, self.name.removeprefix("neg_").replace("_", " ")
        return 1 + errors, _ERROR_NAMES.get(self.name, f"1 - {self.name}")

    def score(self, model: Any, X: Any, y: Any, weights: Any) -> float:
        from sklearn.metrics import get_scorer

        options = {} if weights is None else {"sample_weight": weights}
        scorer = get_scorer(self.scoring)
        if self.name in _TAKE_LABELS and len(getattr(model, "classes_", ())) > 2:
            scorer._kwargs["labels"] = model.classes_  # of which `y` may lack some
        return float(scorer(model, X, y, **options))

    def errors(
        self,
        held: Source,
        loss: Family,
        models: list[Parameters],
        as_estimator: Callable[[Parameters, Array | None], Any],
        y: Array,
    ) -> Array:
        """Return each model's error on the held-out rows, whose true values are `y`.

        The usual scores are worked out for all the models in one pass.
        """
        if loss.is_quadratic and self.name == "r2":
            return -_r2(held, models, y)
        if not loss.is_quadratic and self.name == "accuracy" and self.threshold == 0.5:
            return -held_out_means(held, hits, models)
        if not loss.is_quadratic and self.name == "neg_log_loss":
            return held_out_losses(held, loss, models)
        if held.is_streamed:
            raise ValueError(
                f"scoring={self.scoring!r} needs the held-out rows in memory, but X is "
                "a Dask collection. Use the default, or pass X.compute() if it fits."
            )
        X, _, weights, offset, *_ = held.sample(held.n_rows)
        X = X.tocsr() if held.is_sparse else X
        scores = [
            self.score(as_estimator(model, offset), X, y, weights) for model in models
        ]
        return self.checked(scores)

    def of_predictions(
        self, predictions: Array, y: Array, weights: Array | None
    ) -> Array:
        """Return the error of predictions that no single model made."""
        return self.checked(self.score(_Echo(), predictions, y, weights))

    def checked(self, scores: Any) -> Array:
        if np.isnan(scores).any():
            raise ValueError(
                f"scoring={self.scoring!r} gave NaN on held-out rows, so no penalty "
                "can be chosen. Use fewer folds, or another score."
            )
        return np.negative(scores)


class _Echo(RegressorMixin, BaseEstimator):
    """Hands ready-made predictions to a scorer."""

    def predict(self, X: Array) -> Array:
        return X


def _r2(held: Source, models: list[Parameters], y: Array) -> Array:
    if held.n_rows < 2:
        raise ValueError(
            "R² is not defined on a fold of one row. Use fewer folds, or "
            f"scoring={MEAN_SQUARED_ERROR!r}."
        )
    y = y.reshape(len(y), -1)
    first = y[0]

    def deviations(rows: Rows) -> Array:
        shares = 1 if rows.weights is None else rows.weights[:, None]
        return ((rows.y - first) * shares).sum(0)

    block_rows = storage.BLOCK_ENTRIES // held.n_columns + 1
    centre = (
        first + held.select(slice(1)).reduce(deviations, block_rows) / held.total_weight
    )
    mean = Parameters(np.zeros_like(models[0].coef), centre)
    variance, *errors = held_out_means(held, squared_errors, [mean, *models])
    # Like scikit-learn, give a constant target 1 for a perfect fit and 0 for any other.
    return np.where(variance > 0, 1 - errors / variance, np.equal(errors, 0)).mean(1)
