"""Say which columns moved each row's score from that of the average training row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import Column, Columns, Floats, spelled, take, take_all
from snapline.tables.parts import Part, parts_of
from snapline.tables.predicting.answers import best
from snapline.tables.predicting.predictor import BLOCK_CELLS, Predictor
from snapline.tables.reading import Dates, Numbers, Table, Text
from snapline.tables.record import finite


class _Ranked(NamedTuple):
    """For each row, its leading parts' positions and their contributions."""

    baseline: Floats
    parts: NDArray[np.intp]
    contributions: Floats
    other: Floats

    @property
    def score(self) -> Floats:
        return self.baseline + self.contributions.sum(axis=1) + self.other


@dataclass(frozen=True)
class Explainer:
    """It explains one piece of a table, wherever that lies."""

    predictor: Predictor
    parts: dict[tuple[str, ...], Part]
    k: int

    @classmethod
    def of(cls, predictor: Predictor, k: int | None) -> Self:
        if k is not None and not (isinstance(k, int | np.integer) and k >= 1):
            raise ValueError(f"The number of reasons must be 1 or more, not {k!r}.")
        if predictor.model.profile is None:
            raise ValueError(
                "This model was saved without the averages of its training rows, from "
                "which reasons are measured. Fit it again."
            )
        parts = parts_of(predictor.model)
        return cls(predictor, parts, min(k or len(parts), len(parts)))

    @property
    def swelling(self) -> float:
        """Return about how much a piece grows. A reason takes the room of 5 cells."""
        return 1 + 5 * (self.k + 1) / max(len(self.predictor.model.needed_columns), 8)

    @property
    def names(self) -> list[str]:
        return [*map(" & ".join, self.parts)]

    def as_dicts(self, table: Table, answers: Floats) -> list[dict[str, Any]]:
        ranked, names = self._ranked(table, answers), self.names
        values = np.empty(ranked.parts.shape, object)
        for places, cells in self._cells(table, ranked):
            own = cells[0] if len(cells) == 1 else map(list, zip(*cells, strict=True))
            values[places] = np.fromiter(own, object)
        reasons = (
            [
                {"column": names[part], "value": value, "contribution": amount}
                for part, value, amount in zip(*row, strict=True)
                if part >= 0
            ]
            for row in zip(
                ranked.parts.tolist(),
                values,
                ranked.contributions.tolist(),
                strict=True,
            )
        )
        columns = {
            "prediction": best(self.predictor.model, answers).tolist(),
            "score": ranked.score.tolist(),
            "baseline": ranked.baseline.tolist(),
            "reasons": reasons,
            "other": ranked.other.tolist(),
        }
        return [
            dict(zip(columns, row, strict=True))
            for row in zip(*columns.values(), strict=True)
        ]

    def as_columns(self, table: Table, answers: Floats) -> dict[str, Any]:
        ranked, names = self._ranked(table, answers), self.names
        values = np.full(ranked.parts.shape, "", object)
        for places, cells in self._cells(table, ranked):
            texts = (["" if v is None else spelled(v) for v in each] for each in cells)
            values[places] = np.fromiter(
                map(" & ".join, zip(*texts, strict=True)), object
            )
        columns: dict[str, Any] = {"score": ranked.score, "baseline": ranked.baseline}
        for i in range(self.k):
            columns[f"reason_{i + 1}"] = Text(
                ranked.parts[:, i].astype(np.int32), names
            )
            columns[f"reason_{i + 1}_value"] = values[:, i]
            columns[f"reason_{i + 1}_contribution"] = ranked.contributions[:, i]
        return columns | {"other_contributions": ranked.other}

    def _cells(self, table: Table, ranked: _Ranked) -> Iterator[tuple[Any, list[list]]]:
        """Yield the places at which each part is a reason, and its columns' values."""
        for position, names in enumerate(self.parts):
            places = np.nonzero(ranked.parts == position)
            yield places, [_values(take(table.columns[n], places[0])) for n in names]

    def _ranked(self, table: Table, answers: Floats) -> _Ranked:
        model, found, start = self.predictor.model, [], 0
        # The ends of any intervals come after a row's own answers.
        answers = answers.reshape(len(answers), -1)[:, : len(model.classes) or 1]
        size = max(
            BLOCK_CELLS // (len(self.parts) + len(model.coef)), len(model.term_names)
        )
        for block in map(self.predictor.prepared, self.predictor.blocks(table)):
            own = answers[start : (start := start + block.n_rows)]
            for first in range(0, block.n_rows, size):
                rows = slice(first, first + size)
                found.append(
                    self._of_rows(take_all({**block.columns}, rows), own[rows])
                )
        return _Ranked(*map(np.concatenate, zip(*found, strict=True)))

    @np.errstate(invalid="ignore")
    def _of_rows(self, columns: Columns, answers: Floats) -> _Ranked:
        model, n_rows = self.predictor.model, len(answers)
        assert model.profile

        def explained(scores: Floats) -> Floats:
            """Of several scores, that of the predicted class, less their mean."""
            scores = np.broadcast_to(scores, (n_rows, len(model.coef)))
            if scores.shape[1] == 1:
                return scores[:, 0].copy()
            return scores[np.arange(n_rows), predicted] - scores.mean(axis=1)

        predicted = answers.argmax(axis=1)
        averages = np.reshape(model.profile.averages, (-1, len(model.coef)))
        amounts = np.empty((n_rows, len(self.parts)))
        for j, part in enumerate(self.parts.values()):
            amounts[:, j] = explained(part.scores(model, columns, n_rows) - averages[j])
        order = np.argsort(-np.abs(amounts), axis=1, kind="stable")
        amounts = np.take_along_axis(amounts, order, axis=1)
        is_unpredicted = np.isnan(answers[:, 0])
        order[is_unpredicted], amounts[is_unpredicted] = -1, np.nan
        baseline = explained(model.intercept + averages.sum(axis=0))
        leading, others = amounts[:, : self.k].copy(), amounts[:, self.k :]
        return _Ranked(baseline, order[:, : self.k].copy(), leading, others.sum(axis=1))


def _values(column: Column) -> list[Any]:
    """Return the cells as JSON can hold them. A vector has no value to show."""
    if isinstance(column, Text):
        return [column.levels[k] if k >= 0 else None for k in column.codes.tolist()]
    if isinstance(column, Dates):
        days = np.datetime_as_string(column.values, "auto").tolist()
        return [None if day == "NaT" else day for day in days]
    if isinstance(column, Numbers):
        return [*map(finite, column.values.tolist())]
    return [None] * column.values.shape[0]
