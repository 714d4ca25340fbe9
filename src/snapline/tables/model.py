"""A model fitted to a table: it predicts, is scored, explains itself and is saved."""

import os
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from snapline import export
from snapline.models.scores.totals import final_scores
from snapline.tables import saving
from snapline.tables.columns import Floats
from snapline.tables.explaining.notebook import notebook_html
from snapline.tables.explaining.screen import screen
from snapline.tables.fitted import FittedTable
from snapline.tables.flags import public
from snapline.tables.inputs import contents
from snapline.tables.predicting import answers, runs
from snapline.tables.predicting.lowering import Lowering
from snapline.tables.predicting.output import Output
from snapline.tables.predicting.predictor import Predictor
from snapline.tables.predicting.reasons import Explainer
from snapline.tables.reading import ReadOptions, refuse_overwriting
from snapline.tables.record import finite

if TYPE_CHECKING:
    from snapline.models.inference.summary import Summary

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

        A record is a dict or a pandas Series, and gives an array of one row. Any number
        of threads may predict at once. A picture that cannot be read keeps its place,
        with None or NaN.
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
        *,
        reasons: int | None = None,
        interval: str | None = None,
        level: float = 0.95,
        **reading: Any,
    ) -> int:
        """Write the rows of `data` with their predictions, and return how many.

        With `top_k`, the leading classes take the place of every class's probability.
        An `interval`, "mean" or "observation", adds the ends of `prediction_interval`.
        `reasons` adds so many of each row's `reasons`.
        """
        output = Output.of(out)
        refuse_overwriting([data], [out])
        if top_k is not None:
            answers.check_top_k(self, top_k)
        columns = partial(answers.as_columns, top_k=top_k)
        options, predictor = ReadOptions(**reading), Predictor.of(self, data)
        explainer = None if reasons is None else Explainer.of(predictor, reasons)
        if interval is not None:
            from snapline.tables.inferring import intervals

            self.summary()._level(level, "intervals")
            predictor = intervals.for_writing(self, data, interval, level)
            columns = partial(intervals.with_ends, columns)
        return runs.write_predictions(
            predictor, data, options, output, columns, explainer
        )

    @_reading
    def reasons(
        self, data: Any, k: int | None = 3, **reading: Any
    ) -> list[dict[str, Any]]:
        """Return the `k` columns that moved each row's score most, or with None all.

        A row's dict has its `prediction`, its `score`, the `baseline` (the average
        training row's score), its `reasons` and `other`. Each reason has a `column`,
        its `value` and its `contribution`. The baseline, the contributions and `other`
        add up to the score, which is on the scale of the link, such as log-odds.
        """
        return runs.reasons(self, data, ReadOptions(**reading), k)

    @_reading
    def drift(self, data: Any, **reading: Any) -> list[dict[str, Any]]:
        """Compare a table with training: each column, and last the predictions.

        Each dict has `column` and `drifted`, and a `measure` with its value in
        `training`, its `new` value and the `size` of the change.
        """
        return runs.find_drift(self, data, ReadOptions(**reading))

    @public()
    def export(
        self,
        path: str | os.PathLike[str],
        *,
        dialect: str | None = None,
        table: str | None = None,
        keep: Sequence[str] = (),
    ) -> None:
        """Write the model, with its preprocessing, as a .sql query or a .py module.

        The query is in `dialect` ("duckdb", "sqlite", "postgres" or another of
        sqlglot's). From `table`, by default "data", it selects the columns to `keep`,
        `prediction` and any `probability_<class>`. The module has `predict(record)`,
        and needs only the standard library.
        """
        export.write(Lowering(self).program(), path, dialect, table, keep)

    @_reading
    def prediction_interval(
        self, data: Any, level: float = 0.95, *, mean: bool = False, **reading: Any
    ) -> tuple[Floats, Floats]:
        """Return the ends of the range in which each row's target should fall.

        That needs least squares with classical errors. With `mean`, the range is for
        the average of such rows, or their probability, under any errors. Both come from
        the fit behind `terms`, and are NaN for a row that is not complete. Three or
        more classes have a column each.
        """
        return self.summary().prediction_interval(data, level, mean=mean, **reading)

    def summary(self, level: float = 0.95) -> "Summary":
        """Return every term, with its interval at `level`, and the measures of fit."""
        from snapline.tables.inferring.summary import summarise

        return summarise(self, level)

    @property
    def covariance(self) -> Floats:
        """The covariance matrix of the estimates, in the order of `terms`."""
        return self.summary().covariance

    @public()
    def test(self, hypothesis: str) -> dict[str, Any]:
        """Test equations, such as "a = 0, b = c", or all the terms of a column.

        Returns Wald's `statistic`, its `df` and its `p_value`, as `Summary.test` does.
        """
        return self.summary().test(hypothesis)

    @_reading
    def marginal_effects(
        self, data: Any = None, level: float = 0.95, **reading: Any
    ) -> list[dict[str, Any]]:
        """Return each column's average effect on the prediction, as dicts like `terms`.

        A number has a slope, through every term that reads it, and a level has the
        change from its reference. The average is over `data`, or the fitted rows. The
        effects on a logged target are on its logarithm.
        """
        return self.summary().marginal_effects(data, level, **reading)

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return `terms` as a dataframe of "pandas" or "polars"."""
        return self.summary().to_frame(backend)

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

    def _repr_html_(self) -> str:
        return notebook_html(self)
