"""Intervals around a table model's predictions, a piece at a time."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from snapline.models.inference.intervals import (
    observation_noise,
    require_intervals,
    score_interval,
)
from snapline.tables.columns import Columns, Floats, take_all
from snapline.tables.fitted import FittedTable
from snapline.tables.inferring.rows import are_complete
from snapline.tables.predicting.predictor import BLOCK_CELLS, Predictor
from snapline.tables.reading import Table
from snapline.tables.rows.examples import checked_numbers
from snapline.tables.terms.features import design_matrix
from snapline.tables.terms.remarks import Count, Remarks
from snapline.tables.tested import Tested


@dataclass(frozen=True)
class IntervalPredictor(Predictor):
    """Its answers have two more columns: the lower and the upper end."""

    tested: Tested
    level: float
    mean: bool

    @classmethod
    def around(
        cls, model: FittedTable, data: Any, level: float, mean: bool, remedy: str
    ) -> Self:
        assert model.tested
        if model.formula and model.formula.absorbed:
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
        return [] if self.mean or not self.model.weight else [self.model.weight]

    def _block_answers(self, table: Table) -> tuple[Floats, Remarks]:
        answers, remarks = super()._block_answers(table)
        table, encoding = self.prepared(table), self.tested.encoding
        columns: Columns = dict(table.columns)
        noise = np.broadcast_to(self._noise(table), table.n_rows)
        complete = np.flatnonzero(are_complete(encoding, columns, table.n_rows))
        ends = np.full((2, table.n_rows), np.nan)
        size = max(BLOCK_CELLS // len(encoding.terms), self.tested.estimates.theta.size)
        for start in range(0, len(complete), size):
            rows = complete[start : start + size]
            X = design_matrix(encoding.features(take_all(columns, rows)))
            ends[:, rows] = score_interval(
                self.tested.estimates, X, self.level, noise[rows]
            )
        target, offsets = self.model.target, self.model.target.offsets(columns)
        with np.errstate(all="ignore"):
            ends = target.family.mean(ends if offsets is None else ends + offsets)
        lost = 0 if self.model.formula else table.n_rows - len(complete)
        why = " with a missing value or an unseen level got no interval"
        remarks = Remarks(remarks.notes, [*remarks.counts, Count("", lost, "row", why)])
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


def with_ends(
    columns: Callable[..., dict[str, Any]], model: FittedTable, answers: Floats
) -> dict[str, Any]:
    """Return the `columns` of a prediction, and then those of its interval."""
    *own, low, high = answers.T
    plain = np.column_stack(own) if model.classes else own[0]
    name = f"probability_{model.target.names[1]}" if model.classes else "prediction"
    return columns(model, plain) | {f"{name}_low": low, f"{name}_high": high}
