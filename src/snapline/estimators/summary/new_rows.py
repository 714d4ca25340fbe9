"""Arrays for a summary's intervals and marginal effects."""

import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import checks, storage
from snapline.data.threads import sum_over_ranges
from snapline.estimators.arguments import inputs, targets
from snapline.families import Family
from snapline.models.inference import Inference
from snapline.models.inference.intervals import (
    observation_noise,
    prediction_ends,
    require_intervals,
)
from snapline.models.inference.likelihood import block_rows
from snapline.models.inference.marginal import Margins, marginal_terms
from snapline.models.inference.summary import Summary


@dataclass(frozen=True)
class ArrayInputs:
    """It keeps none of the fitted rows. A new one has their `mean_weight`."""

    model: Any
    names: list[str]
    family: Family
    mean_weight: float

    @classmethod
    def of(cls, model: Any, names: list[str], found: Inference) -> Self:
        family = found.fit.objective.family
        return cls(copy.copy(model), names, family, found.fit.mean_weight)

    def interval(
        self,
        summary: Summary,
        data: Any,
        level: float,
        mean: bool,
        *,
        sample_weight: Any = None,
        offset: Any = None,
    ) -> tuple[Array, Array]:
        family, every = self.family, summary._estimates
        require_intervals(every[0], family, mean)
        X, weights, offset = self._rows(data, sample_weight, offset)
        offsets = [offset] * len(every)
        if offset is not None:  # each target has its own estimates
            offsets = np.hsplit(offset.reshape(len(offset), -1), len(every))
        weight = self.mean_weight if weights is None else weights
        noises = (0.0 if mean else observation_noise(each, weight) for each in every)
        ends = np.dstack(
            [
                prediction_ends(each, family, X, level, own, noise)
                for each, own, noise in zip(every, offsets, noises, strict=True)
            ]
        )
        has_columns = family.is_quadratic and np.ndim(self.model.coef_) == 2
        low, high = ends if has_columns or ends.shape[2] > 1 else ends[..., 0]
        return low, high

    @np.errstate(all="ignore")
    def marginal_effects(
        self,
        summary: Summary,
        data: Any,
        level: float,
        *,
        sample_weight: Any = None,
        offset: Any = None,
    ) -> list[dict[str, Any]]:
        family, (estimates, *others) = self.family, summary._estimates
        if others:
            raise ValueError("Marginal effects are of one target. Fit that one alone.")
        if family.is_quadratic:  # the slopes are the same in every row
            X, weights, offset = np.zeros((1, len(self.names))), None, None
        elif data is None:
            raise ValueError(
                "Marginal effects are averaged over rows, and a summary keeps none. "
                "Pass X."
            )
        else:
            X, weights, offset = self._rows(data, sample_weight, offset)
        shares = np.ones(X.shape[0]) if weights is None else weights

        def visit(start: int, stop: int) -> Array:
            block = storage.slice_rows(X, start, stop).astype(float, copy=False)
            own = None if offset is None else offset[start:stop]
            margins = Margins(estimates, family, block, shares[start:stop], own)
            return margins.of_coefficients()

        size = block_rows(X.shape[1] + 4 * family.n_scores**2)
        averages = sum_over_ranges(visit, len(shares), size) / shares.sum()
        classes = getattr(self.model, "classes_", np.array([])).tolist()
        return marginal_terms(estimates, averages, self.names, classes, level)

    def _rows(
        self, X: Any, sample_weight: Any, offset: Any
    ) -> tuple[Matrix, Array | None, Array | None]:
        inputs.require_same_order(X, sample_weight=sample_weight, offset=offset)
        matrix = self.model._new_rows(X, name_by_position=False)[0]
        checks.require_finite(matrix, self.names)
        n_rows = matrix.shape[0]
        if offset is None:
            self.model._require_no_offset()
        else:
            offset = targets.as_offset(offset, n_rows, self.family.n_scores)
        return matrix, targets.as_weights(sample_weight, n_rows), offset
