"""Intervals around a table model's predictions, a piece at a time."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from snapline.models.inference.intervals import (
    observation_noise,
    prediction_ends,
    require_intervals,
)
from snapline.tables.columns import Columns, Floats, take_all
from snapline.tables.fitted import FittedTable, effects_family
from snapline.tables.inferring.rows import are_complete
from snapline.tables.predicting.predictor import BLOCK_CELLS, Predictor
from snapline.tables.reading import Table
from snapline.tables.rows.examples import checked_numbers
from snapline.tables.terms.features import design_matrix
from snapline.tables.terms.remarks import Count, Remarks
from snapline.tables.tested import Tested


@dataclass(frozen=True)
class IntervalPredictor(Predictor):
    """Its answers have more columns: the lower ends, and then the upper ones."""

    tested: Tested
    level: float
    mean: bool

    @classmethod
    def around(
        cls, model: FittedTable, data: Any, level: float, mean: bool, remedy: str
    ) -> Self:
        assert model.tested
        if model.absorbed:
            raise ValueError(
                "Fixed effects have no standard errors, so predictions have no "
                "intervals. Give their columns terms, with C()."
            )
        require_intervals(model.tested.estimates, model.target.family, mean, remedy)
        tested = replace(model.tested, source=None)
        return cls(
            **vars(Predictor.of(model, data)), tested=tested, level=level, mean=mean
        )

    @property
    def optional_columns(self) -> list[str]:
        weight = None if self.mean else self.model.weight
        return [*super().optional_columns, *filter(None, [weight])]

    def _block_answers(self, table: Table) -> tuple[Floats, Remarks]:
        answers, remarks = super()._block_answers(table)
        table, encoding = self.prepared(table), self.tested.encoding
        columns: Columns = dict(table.columns)
        noise = np.broadcast_to(self._noise(table), table.n_rows)
        complete = np.flatnonzero(are_complete(encoding, columns, table.n_rows))
        estimates, target = self.tested.estimates, self.model.target
        family, offsets = effects_family(self.model), target.offsets(columns)
        ends = np.full((2, table.n_rows, len(_means(self.model))), np.nan)
        size = max(BLOCK_CELLS // len(encoding.terms), estimates.theta.size)
        for start in range(0, len(complete), size):
            rows = complete[start : start + size]
            X = design_matrix(encoding.features(take_all(columns, rows)))
            offset = None if offsets is None else offsets[rows]
            ends[:, rows] = prediction_ends(
                estimates, family, X, self.level, offset, noise[rows]
            )
        lost = 0 if self.model.formula else table.n_rows - len(complete)
        why = " with a missing value or an unseen level got no interval"
        remarks = replace(
            remarks, counts=[*remarks.counts, Count("", lost, "row", why)]
        )
        return np.column_stack([answers, *target.unlogged(ends, self.mean)]), remarks

    @np.errstate(divide="ignore")
    def _noise(self, table: Table) -> Floats | float:
        """Return the deviation that the score's own error leaves out."""
        model, weight = self.model, self.model.weight
        if self.mean:
            # The smearing factor of a logged target has an error too. This is the part
            # of it that the intercept's does not cover, if residuals are normal.
            factor = np.float64(model.target.smearing)
            excess = max(factor**2 - 1 - 2 * np.log(factor), 0)
            return np.sqrt(excess / max(model.effects.rows, 1))
        if weight is not None and weight not in table.columns:
            raise ValueError(
                f"A new observation's variance depends on its weight `{weight}`, which "
                f"is not in {table.name}."
            )
        weights = 1.0 if weight is None else checked_numbers(table, weight, "weight")
        return observation_noise(self.tested.estimates, weights)


def for_writing(
    model: FittedTable, data: Any, interval: str, level: float
) -> IntervalPredictor:
    if interval not in ("mean", "observation"):
        raise ValueError(f"--interval is `mean` or `observation`, not `{interval}`.")
    is_mean = interval == "mean"
    predictor = IntervalPredictor.around(
        model, data, level, is_mean, "use --interval `mean`"
    )
    if model.record.penalty.alpha or predictor.tested.encoding != model.encoding:
        warnings.warn(
            "The intervals are those of the unpenalised fit to the complete rows. The "
            "predictor differs, so a prediction is not at the middle of its interval.",
            stacklevel=4,
        )
    return predictor


def _means(model: FittedTable) -> list[str]:
    """Name the columns of a prediction that have intervals."""
    names = [f"probability_{name}" for name in model.target.names]
    return names[model.target.is_binary :] or ["prediction"]


def ends_of(model: FittedTable, answers: Floats) -> Floats:
    """Return each row's lower and upper end, or those of each of its classes."""
    count = len(_means(model))
    ends = answers[:, -2 * count :]
    return ends if count == 1 else ends.reshape(len(ends), 2, count)


def with_ends(
    columns: Callable[..., dict[str, Any]], model: FittedTable, answers: Floats
) -> dict[str, Any]:
    """Return the `columns` of a prediction, and then those of its intervals."""
    means = _means(model)
    plain = answers[:, : len(model.classes)] if model.classes else answers[:, 0]
    ends = np.atleast_3d(ends_of(model, answers))
    return columns(model, plain) | {
        f"{name}_{side}": ends[:, i, k]
        for k, name in enumerate(means)
        for i, side in enumerate(["low", "high"])
    }
