"""Give each row's number or probabilities the form that was asked for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.models.scores.predictions import leading
from snapline.tables.columns import Floats
from snapline.tables.fitted import FittedTable
from snapline.tables.reading import Text


def check_top_k(model: FittedTable, k: int) -> None:
    if not model.classes:
        raise ValueError("--top-k needs classes, and this model predicts a number.")
    if not (isinstance(k, int | np.integer) and 1 <= k <= len(model.classes)):
        raise ValueError(
            f"--top-k must be a whole number from 1 to {len(model.classes)}, the "
            f"number of classes, not {k}."
        )


def unchanged(model: FittedTable, answers: Floats) -> Floats:
    return answers


def best(model: FittedTable, answers: Floats) -> NDArray:
    return leading_classes(model, answers, 1)[:, 0] if model.classes else answers


def leading_classes(model: FittedTable, probability: Floats, k: int) -> NDArray:
    ranked = _ranked(model, probability, k)
    return np.array(model.classes + [None] * bool((ranked < 0).any()))[ranked]


def as_columns(
    model: FittedTable, answers: Floats, top_k: int | None
) -> dict[str, Any]:
    if not (names := model.target.names):
        return {"prediction": answers}
    ranked = _ranked(model, answers, top_k or 1).astype(np.int32)
    columns: dict[str, Any] = {"prediction": Text(ranked[:, 0], names)}
    if top_k is None:
        return columns | {
            f"probability_{name}": answers[:, i] for i, name in enumerate(names)
        }
    chances = np.take_along_axis(answers, ranked, axis=1)
    for i in range(top_k):
        columns[f"top_{i + 1}"] = Text(ranked[:, i], names)
        columns[f"top_{i + 1}_probability"] = chances[:, i]
    return columns


def _ranked(model: FittedTable, probability: Floats, k: int) -> NDArray[np.intp]:
    """Return the positions of the leading classes, or -1 for a row with none."""
    ranked = leading(probability, model.threshold, k)
    ranked[np.isnan(probability[:, 0])] = -1
    return ranked
