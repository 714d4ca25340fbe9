"""A model fitted to a table: it predicts, is scored, explains itself and is saved."""

import os
from dataclasses import fields, replace
from functools import partial
from typing import Any

from numpy.typing import NDArray

from snapline.models.scores.totals import final_scores
from snapline.tables import saving
from snapline.tables.columns import Floats
from snapline.tables.explaining.screen import screen
from snapline.tables.fitted import FittedTable
from snapline.tables.flags import public
from snapline.tables.inputs import contents
from snapline.tables.predicting import answers, runs
from snapline.tables.predicting.output import Output
from snapline.tables.reading import ReadOptions, refuse_overwriting
from snapline.tables.record import finite

_reading = public(*(each.name for each in fields(ReadOptions)))


class TableModel(FittedTable):
    """What `snapline.fit` returns. Printing it shows the whole fit on one screen.

    `terms` are the effects, and `coef` is the predictor, which may be penalised. It has
    a column for each of `term_names`, in the table's own units, and one row, or one for
    each of three or more classes. Methods that read a table take the reading options of
    `snapline.fit`, such as `sheet`. They work a piece at a time, and for a Dask
    dataframe the predictions are a lazy Dask array.
    """

    @_reading
    def predict(self, data: Any, **reading: Any) -> NDArray:
        """Return a number or a class for every row, in order.

        A picture that cannot be read keeps its place, with None or NaN.
        """
        return runs.predict(self, data, ReadOptions(**reading), answers.best)

    @_reading
    def predict_top_k(self, data: Any, k: int, **reading: Any) -> NDArray:
        """Return each row's `k` leading classes, the predicted one first."""
        answers.check_top_k(self, k)
        finish = partial(answers.leading_classes, k=k)
        return runs.predict(self, data, ReadOptions(**reading), finish)

    @_reading
    def predict_proba(self, data: Any, **reading: Any) -> Floats:
        """Return each row's probabilities, in the order of `classes`."""
        if not self.classes:
            raise ValueError(
                "This model predicts a number, so it has no probabilities."
            )
        return runs.predict(self, data, ReadOptions(**reading), answers.unchanged)

    @_reading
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
        refuse_overwriting([data], [out])
        if top_k is not None:
            answers.check_top_k(self, top_k)
        columns = partial(answers.as_columns, top_k=top_k)
        options = ReadOptions(**reading)
        return runs.write_predictions(self, data, options, output, columns)

    @public()
    def with_encoder(self, name: str | os.PathLike[str]) -> "TableModel":
        """Return this model, with its encoder found in another folder or name."""
        encoding = contents.with_encoder(self.encoding, name)
        return replace(self, encoding=encoding)

    @_reading
    def evaluate(self, data: Any, labels: Any = None, **reading: Any) -> dict[str, Any]:
        """Score the model on a table that has the target: task, rows and scores.

        Stored embeddings have their target in `labels`.
        """
        n_rows, totals = runs.evaluate(self, data, ReadOptions(**reading), labels)
        scores = final_scores(totals, self.record.costs)
        return {
            "task": self.task,
            "rows": n_rows,
            "scores": {name: finite(value) for name, value in scores.items()},
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `snapline.load`. See docs/model-file.md."""
        saving.save(self, path)

    def __repr__(self) -> str:
        return screen(self)
