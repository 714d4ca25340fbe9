"""Turn X, a family's targets and weights into a source, wherever they lie."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from snapline.arrays import Array, Matrix
from snapline.data import Source, mapped
from snapline.estimators.arguments import examples, targets
from snapline.estimators.arguments.pieces import Pieces
from snapline.families import Family, family_for

_ESTIMATORS = {
    "gaussian": "Ridge or LinearRegression takes any number.",
    "tweedie": "TweedieRegressor(power=1.5) takes amounts with zeros.",
}


def with_response(
    family: Family, X: Matrix, names: Array | None, y: Any, sample_weight: Any
) -> tuple[Source, bool]:
    """Return the rows, and whether one that has weight has a target other than 0."""
    if examples.is_in_parts(X):
        pieces = Pieces(
            mapped.streamed(X), names, y, sample_weight, partial(_read, family)
        )
        found = pieces.checked.map(lambda part: _has_events(part.y, part.weights))
        return pieces.source(), any(found.gather())
    y, _ = _read(family, y, X.shape[0])
    weights = targets.as_weights(sample_weight, len(y))
    return examples.source_of(X, y, weights, names), _has_events(y, weights)


def _read(family: Family, y: Any, n_rows: int) -> tuple[Array, None]:
    y = targets.as_targets(y, n_rows)
    if y.ndim > 1:
        y = column_or_1d(y, warn=True)
    if not (is_valid := family.is_valid(y))[row := is_valid.argmin()]:
        raise ValueError(
            f"y is {y[row]:g} in row {row}, which is out of the valid range. "
            f"A {family.title} model needs {family.domain}. "
            + _ESTIMATORS[family_for(y)]
        )
    return y, None


def _has_events(y: Array, weights: Array | None) -> bool:
    return bool(y.any() if weights is None else np.logical_and(y, weights).any())
