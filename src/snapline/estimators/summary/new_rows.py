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
    require_intervals,
    score_interval,
)
from snapline.models.inference.likelihood import block_rows
from snapline.models.inference.marginal import Margins, marginal_figures
from snapline.models.inference.summary import Summary, records


def read(model: Any, X: Any) -> tuple[Matrix, Array | None]:
    matrix, names = inputs.as_matrix(X)
    inputs.require_same_columns(model, matrix, names)
    return matrix, names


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

    @np.errstate(all="ignore")
    def interval(
        self, summary: Summary, data: Any, level: float, mean: bool, **options: Any
    ) -> tuple[Array, Array]:
        every = summary._estimates
        require_intervals(every[0], self.family, mean)
        X, weights, offset = self._rows(data, len(every), **options)
        own = self.mean_weight if weights is None else weights
        ends = np.empty((2, X.shape[0], len(every)))
        for target, each in enumerate(every):
            noise = 0.0 if mean else observation_noise(each, own)
            ends[..., target] = score_interval(each, X, level, noise)
        if offset is not None:
            ends += offset.reshape(len(offset), -1)
        is_flat = np.ndim(self.model.coef_) == 1 or not self.family.is_quadratic
        low, high = self.family.mean(ends[..., 0] if is_flat else ends)
        return low, high

    @np.errstate(all="ignore")
    def marginal_effects(
        self, summary: Summary, data: Any, level: float, **options: Any
    ) -> list[dict[str, Any]]:
        family, (estimates, *others) = self.family, summary._estimates
        if family.is_quadratic:  # the slopes are the same in every row
            data = np.zeros((1, len(self.names)))
        if others:
            raise ValueError("Marginal effects are of one target. Fit that one alone.")
        if data is None:
            raise ValueError(
                "Marginal effects are averaged over rows, and a summary keeps none. "
                "Pass X."
            )
        X, weights, offset = data, None, None
        if not family.is_quadratic:
            X, weights, offset = self._rows(data, family.n_scores, **options)
        shares = np.ones(X.shape[0]) if weights is None else weights

        def visit(start: int, stop: int) -> Array:
            block = storage.slice_rows(X, start, stop).astype(float, copy=False)
            own = None if offset is None else offset[start:stop]
            margins = Margins(estimates, family, block, shares[start:stop], own)
            return margins.of_coefficients()

        size = block_rows(X.shape[1] + 4 * family.n_scores**2)
        averages = sum_over_ranges(visit, len(shares), size) / shares.sum()
        outputs: list[dict[str, Any]] = [{}]
        if family.n_scores > 1:
            outputs = [{"class": label} for label in self.model.classes_.tolist()]
        return records(
            self.names, outputs, marginal_figures(estimates, averages, level)
        )

    def _rows(
        self, X: Any, n_scores: int, sample_weight: Any = None, offset: Any = None
    ) -> tuple[Matrix, Array | None, Array | None]:
        inputs.require_same_order(X, sample_weight=sample_weight, offset=offset)
        matrix = read(self.model, X)[0]
        checks.require_finite(matrix, self.names)
        n_rows = matrix.shape[0]
        if offset is None:
            self.model._require_no_offset()
        else:
            offset = targets.as_offset(offset, n_rows, n_scores)
        return matrix, targets.as_weights(sample_weight, n_rows), offset
