"""The scores that `evaluate` returns, from scikit-learn's metrics."""

from typing import Any

import numpy as np
from sklearn import metrics

from snapline.arrays import Array
from snapline.data import Rows


def r2(y: Any, predicted: Array, weights: Any) -> float:
    return metrics.r2_score(y, predicted, sample_weight=weights)


def squares(scores: Array, rows: Rows) -> list[tuple[Any, ...]]:
    """Return a block's weight, and each target's mean, variation and squared error."""
    predicted = scores.T
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    mean = rows.y[0] + np.average(rows.y - rows.y[0], axis=0, weights=weights)
    variation, error = (weights @ (rows.y - guess) ** 2 for guess in (mean, predicted))
    return [(weights.sum(), mean, variation, error)]


def r2_of_blocks(blocks: list[tuple[Any, ...]]) -> float:
    """Return R² from `squares`. As in scikit-learn, a constant target gets 1 or 0."""
    weights, means, variations, errors = map(np.array, zip(*blocks, strict=True))
    means -= means[0]
    means -= np.average(means, axis=0, weights=weights)
    variation, error = variations.sum(0) + weights @ means**2, errors.sum(0)
    share = np.divide(error, variation, out=np.sign(error), where=variation > 0)
    return float(1 - share.mean())


def of_regression(y: Array, predicted: Array, weights: Array | None) -> dict[str, Any]:
    mse = metrics.mean_squared_error(y, predicted, sample_weight=weights)
    return {
        "mse": mse,
        "rmse": mse**0.5,
        "mae": metrics.mean_absolute_error(y, predicted, sample_weight=weights),
        "r2": metrics.r2_score(y, predicted, sample_weight=weights),
    }


def of_labels(
    y: Array, predicted: Array, weights: Array | None, n_classes: int
) -> dict[str, Any]:
    """Score classes counted from 0: those of class 1, or a mean over more classes."""
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        y,
        predicted,
        average="binary" if n_classes == 2 else "macro",
        sample_weight=weights,
        zero_division=0,
    )
    accuracy = metrics.accuracy_score(y, predicted, sample_weight=weights)
    return {"accuracy": accuracy, "precision": precision, "recall": recall, "f1": f1}


def of_multilabel(y: Array, evidence: Array, weights: Array | None) -> dict[str, float]:
    """Score labels, of which a row may have any number."""
    found = of_labels(y, evidence >= 0, weights, n_classes=0)
    areas = [roc_auc(1 * a, b, weights) for a, b in zip(y.T, evidence.T, strict=True)]
    known = [area for area in areas if not np.isnan(area)]
    found["roc_auc"] = np.mean(known) if known else np.nan
    return {name: float(value) for name, value in found.items()}


def roc_auc(y: Array, evidence: Array, weights: Array | None) -> float:
    """Return the mean area of each class against the rest; NaN if y has one class.

    `evidence` has a column for each class, or just one for class 1.
    """
    present = np.flatnonzero(np.bincount(y, weights))
    if len(present) < 2:
        return np.nan
    columns = (
        {1: evidence} if evidence.ndim == 1 else {k: evidence[:, k] for k in present}
    )
    areas = [
        metrics.roc_auc_score(y == k, column, sample_weight=weights)
        for k, column in columns.items()
    ]
    return float(np.mean(areas))
