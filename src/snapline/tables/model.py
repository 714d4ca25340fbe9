"""A model fitted to a table: it predicts, is scored, explains itself and is saved."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.models.scores.predictions import Predictions, leading
from snapline.models.scores.totals import final_scores
from snapline.tables.columns import Floats
from snapline.tables.explaining.mistakes import Mistake
from snapline.tables.explaining.summary import Effects, FitRecord, finite
from snapline.tables.predicting import runs
from snapline.tables.predicting.output import Output
from snapline.tables.reading import ReadOptions, Text
from snapline.tables.terms import contents
from snapline.tables.terms.encoding import Encoding
from snapline.tables.terms.target import Target


@dataclass(frozen=True, repr=False, eq=False)
class TableModel:
    """What `snapline.fit` returns. Printing it shows the whole fit on one screen.

    `terms` are the effects, and `coef` is the predictor, which may be penalised. It has
    a column for each of `term_names`, in the table's own units, and one row, or one for
    each of three or more classes. Methods that read a table take the reading options of
    `snapline.fit`, such as `sheet`. They work a piece at a time, and for a Dask
    dataframe the predictions are a lazy Dask array.
    """

    target: Target
    weight: str | None
    frequency: str | None
    layout: dict[str, Any]
    encoding: Encoding
    term_names: list[str]
    coef: Floats
    intercept: Floats
    threshold: float | None
    summary: FitRecord
    # The validation's predictions, and its most confident mistakes. They are not saved.
    held_out: Predictions | None = field(default=None)
    mistakes: list[Mistake] = field(default_factory=list)

    @property
    def task(self) -> str:
        """`regression` or `classification`."""
        return self.target.task

    @property
    def classes(self) -> list[Any]:
        """The order of `predict_proba`'s columns. Of two, the second is positive."""
        return list(self.target.classes)

    @property
    def scores(self) -> dict[str, float | None]:
        """The validated scores, by name."""
        return {name: score.value for name, score in self.summary.scores.items()}

    @property
    def terms(self) -> list[dict[str, Any]]:
        """A dict for each effect: term, estimate, std_error, p_value, low, high.

        They come from the unpenalised fit to the complete rows. If there is none, or a
        penalty was asked for, they are the predictor's, and the last four are None.
        With three or more classes, each dict also has its `class`.
        """
        effects = self.effects
        return [
            self.term(row, position)
            for row in range(len(effects.estimates))
            for position in range(len(effects.terms) + 1)
            if row != effects.baseline
        ]

    def term(self, row: int, position: int) -> dict[str, Any]:
        """Return one of `terms`, by its score. Position 0 is the intercept."""
        effects = self.effects
        term: dict[str, Any] = {
            "term": effects.terms[position - 1] if position else "intercept"
        }
        if len(self.coef) > 1:
            term["class"] = self.target.classes[row]
        term["estimate"] = effects.estimates[row][position]
        known, at = effects.uncertainty, row * (len(effects.terms) + 1) + position
        for figure in ("std_error", "p_value", "low", "high"):
            term[figure] = getattr(known, figure)[at] if known else None
        return term

    @cached_property
    def effects(self) -> Effects:
        """What `terms` lists, with each term's spread and reference level."""
        return self.summary.effects or Effects(
            terms=self.term_names,
            estimates=np.column_stack([self.intercept, self.coef]).tolist(),
            spreads=self.summary.term_spreads,
            references=self.encoding.references(),
            rows=self.summary.rows_used,
            errors="",
            errors_in_words="",
            uncertainty=None,
        )

    @property
    def needed_columns(self) -> list[str]:
        """The columns that a table needs in order to be predicted."""
        names = [encoder.column for encoder in self.encoding.columns]
        return [*dict.fromkeys(names + self.target.offset_columns)]

    def predict(self, data: Any, **reading: Any) -> NDArray:
        """Return a number or a class for every row, in order.

        A picture that cannot be read keeps its place, with None or NaN.
        """
        return runs.predict(self, data, ReadOptions(**reading), TableModel._best)

    def predict_top_k(self, data: Any, k: int, **reading: Any) -> NDArray:
        """Return each row's `k` leading classes, the predicted one first."""
        self._check_top_k(k)
        finish = partial(TableModel._leading, k=k)
        return runs.predict(self, data, ReadOptions(**reading), finish)

    def predict_proba(self, data: Any, **reading: Any) -> Floats:
        """Return each row's probabilities, in the order of `classes`."""
        if not self.classes:
            raise ValueError(
                "This model predicts a number, so it has no probabilities."
            )
        return runs.predict(self, data, ReadOptions(**reading), TableModel._all)

    def write_predictions(
        self,
        data: Any,
        out: str | os.PathLike[str],
        top_k: int | None = None,
        **reading: Any,
    ) -> int:
        """Write the rows of `data` with their predictions, and return how many.

        With `top_k`, the leading classes take the place of every class's probability.
        """
        output = Output.of(out)
        if top_k is not None:
            self._check_top_k(top_k)
        columns = partial(TableModel._answer_columns, top_k=top_k)
        options = ReadOptions(**reading)
        return runs.write_predictions(self, data, options, output, columns)

    def with_encoder(self, name: str | os.PathLike[str]) -> "TableModel":
        """Return this model, with its encoder found in another folder or name."""
        encoding = contents.with_encoder(self.encoding, name)
        return replace(self, encoding=encoding)

    def evaluate(self, data: Any, labels: Any = None, **reading: Any) -> dict[str, Any]:
        """Score the model on a table that has the target: task, rows and scores.

        Stored embeddings have their target in `labels`.
        """
        n_rows, totals = runs.evaluate(self, data, ReadOptions(**reading), labels)
        scores = final_scores(totals, self.summary.costs)
        return {
            "task": self.task,
            "rows": n_rows,
            "scores": {name: finite(value) for name, value in scores.items()},
        }

    def _check_top_k(self, k: int) -> None:
        if not self.classes:
            raise ValueError("--top-k needs classes, and this model predicts a number.")
        if not (isinstance(k, int | np.integer) and 1 <= k <= len(self.classes)):
            raise ValueError(
                f"--top-k must be a whole number from 1 to {len(self.classes)}, the "
                f"number of classes, not {k}."
            )

    def _all(self, answers: Floats) -> Floats:
        return answers

    def _best(self, answers: Floats) -> NDArray:
        return self._leading(answers, 1)[:, 0] if self.classes else answers

    def _ranked(self, probability: Floats, k: int) -> NDArray[np.intp]:
        """Return the positions of the leading classes, or -1 for a row with none."""
        ranked = leading(probability, self.threshold, k)
        ranked[np.isnan(probability[:, 0])] = -1
        return ranked

    def _leading(self, probability: Floats, k: int) -> NDArray:
        ranked = self._ranked(probability, k)
        return np.array(self.classes + [None] * bool((ranked < 0).any()))[ranked]

    def _answer_columns(self, answers: Floats, top_k: int | None) -> dict[str, Any]:
        if not (names := self.target.names):
            return {"prediction": answers}
        ranked = self._ranked(answers, top_k or 1).astype(np.int32)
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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `snapline.load`. See docs/model-file.md."""
        from snapline.tables.saving import save

        save(self, path)

    def __repr__(self) -> str:
        from snapline.tables.explaining.screen import screen

        return screen(self)
