"""A model fitted to a table: it predicts, is scored, explains itself and is saved."""

import os
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import Columns, Floats, take_all
from snapline.tables.encoders import VectorEncoder
from snapline.tables.encoding import Encoding
from snapline.tables.examples import Examples, libsvm_table
from snapline.tables.features import linear_scores
from snapline.tables.reading import (
    ReadOptions,
    Table,
    Text,
    check_output,
    is_libsvm,
    read_table,
    write_table,
)
from snapline.tables.scores import Predictions, decide, probabilities
from snapline.tables.summary import Summary, finite
from snapline.tables.target import Target
from snapline.tables.words import listed

BLOCK_CELLS = 2**20  # rows are encoded a block at a time, to stay in the cache


@dataclass(frozen=True, repr=False, eq=False)
class TableModel:
    """What `snapline.fit` returns. Printing it shows the whole fit on one screen.

    `coef` has a column for each of `term_names`, in the table's own units, and one row,
    or one for each of three or more classes. Methods that read a table take the reading
    options of `snapline.fit`, such as `sheet`.
    """

    target: Target
    weight: str | None
    layout: dict[str, Any]
    encoding: Encoding
    term_names: list[str]
    coef: Floats
    intercept: Floats
    threshold: float | None
    summary: Summary
    # The validation's predictions, for the report's plots. They are not saved.
    held_out: Predictions | None = field(default=None)

    @property
    def task(self) -> str:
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
        """A dict for each coefficient: term, estimate, std_error, p_value, low, high.

        The last four are None for a penalised fit. With three or more classes, each
        dict also has its `class`.
        """
        rows, width = self.coef.shape
        return [self.term(row, i) for row in range(rows) for i in range(width + 1)]

    def term(self, row: int, position: int) -> dict[str, Any]:
        """Return one of `terms`, by its row of `coef`. Position 0 is the intercept."""
        estimate = self.coef[row, position - 1] if position else self.intercept[row]
        term: dict[str, Any] = {
            "term": self.term_names[position - 1] if position else "intercept"
        }
        if len(self.coef) > 1:
            term["class"] = self.target.classes[row]
        term["estimate"] = float(estimate)
        known, at = (
            self.summary.uncertainty,
            row * (len(self.term_names) + 1) + position,
        )
        for figure in ("std_error", "p_value", "low", "high"):
            term[figure] = getattr(known, figure)[at] if known else None
        return term

    def predict(self, data: Any, **reading: Any) -> NDArray:
        """Return a number or a class for every row, in order."""
        answers = self._answers(self._read(data, reading))
        if not self.classes:
            return answers
        return np.array(self.classes)[decide(answers, self.threshold)]

    def predict_proba(self, data: Any, **reading: Any) -> Floats:
        """Return each row's probabilities, in the order of `classes`."""
        if not self.classes:
            raise ValueError(
                "This model predicts a number, so it has no probabilities."
            )
        return self._answers(self._read(data, reading))

    def write_predictions(
        self, data: Any, out: str | os.PathLike[str], **reading: Any
    ) -> int:
        """Write the rows of `data` with their predictions, and return how many."""
        check_output(out)
        table = self._read(data, reading)
        answers = self._answers(table)
        added: dict[str, Any] = {"prediction": answers}
        if names := self.target.names:
            decided = decide(answers, self.threshold).astype(np.int32)
            added["prediction"] = Text(decided, names)
            added |= {f"probability_{n}": answers[:, i] for i, n in enumerate(names)}
        write_table(out, None if self._libsvm else table, added)
        return table.n_rows

    def evaluate(self, data: Any, **reading: Any) -> dict[str, Any]:
        """Score the model on a table that has the target: task, rows and scores."""
        name = self.target.column
        table = self._read(data, reading, labelled=True)
        weight = self.weight if self.weight in table.columns else None
        examples = Examples.of(table, name, weight)
        notes = list(examples.notes)
        if weight != self.weight:
            notes.append(f"There is no weight `{self.weight}`, so rows count equally.")
        if not len(examples.weights):
            raise ValueError(f"{table.name} has no row with a value of `{name}`.")
        y = self.target.encode(examples.columns[name])
        labelled: Any = examples.columns
        answers = self._answers(replace(table, columns=labelled, n_rows=len(y)))
        _warn(notes)
        predictions = Predictions.of(y, examples.weights, answers, self.threshold)
        scores = predictions.scores(self.summary.costs)
        return {
            "task": self.task,
            "rows": len(y),
            "scores": {name: finite(value) for name, value in scores.items()},
        }

    @property
    def _libsvm(self) -> VectorEncoder | None:
        first = self.encoding.columns[0]
        return first if isinstance(first, VectorEncoder) else None

    def _read(
        self, data: Any, reading: dict[str, Any], labelled: bool = False
    ) -> Table:
        if vectors := self._libsvm:
            if not is_libsvm(data):
                raise ValueError(
                    "This model was fitted to a LIBSVM file, and needs one."
                )
            return libsvm_table(data, vectors.first, vectors.width)
        needed = [encoder.column for encoder in self.encoding.columns]
        needed += [self.target.column] * labelled
        wanted = {*needed, self.weight if labelled else None}
        columns = {k: v for k, v in self.layout["columns"].items() if k in wanted}
        like = self.layout | {"columns": columns}
        table = read_table(data, ReadOptions(**reading), like=like)
        if absent := [name for name in needed if name not in table.columns]:
            raise ValueError(
                f"The model needs {listed(absent, 10)}, which {table.name} lacks. "
                f"Its columns are {listed(table.names, 20)}."
            )
        return table

    def _answers(self, table: Table) -> Floats:
        """Return a number, or a row of probabilities, for each row."""
        columns: Columns = dict(table.columns)
        _warn(self.encoding.surprises(columns))
        scores = np.empty((table.n_rows, len(self.coef)))
        width = len(self.encoding.columns) + len(self.encoding.products)
        # Each block looks up every level, so it has at least as many rows as terms.
        size = max(BLOCK_CELLS // width, len(self.term_names))
        for start in range(0, table.n_rows, size):
            rows = slice(start, start + size)
            features = self.encoding.features(take_all(columns, rows))
            scores[rows] = linear_scores(features, self.coef, self.intercept)
        return probabilities(scores) if self.classes else scores[:, 0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `snapline.load`. See docs/model-file.md."""
        from snapline.tables.saving import save

        save(self, path)

    def __repr__(self) -> str:
        from snapline.tables.screen import screen

        return screen(self)


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=4)
