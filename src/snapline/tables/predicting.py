"""Predict and score new rows a piece at a time, wherever the pieces are."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from snapline import progress
from snapline.data import budget, cluster
from snapline.data.parts import LocalParts, Parts, same
from snapline.data.source import add
from snapline.tables.columns import (
    Columns,
    Floats,
    as_numbers,
    as_text,
    is_missing,
    take_all,
    without_unused_levels,
)
from snapline.tables.examples import Examples
from snapline.tables.folders import legible
from snapline.tables.new_rows import read_rows
from snapline.tables.reading import Output, ReadOptions, Table, TableParts, Text
from snapline.tables.reading.pieces import Where
from snapline.tables.reading.words import match_names
from snapline.tables.remarks import Count, Remarks
from snapline.tables.terms import contents
from snapline.tables.terms.features import linear_scores
from snapline.tables.terms.vector_encoders import EmbeddingEncoder, NgramEncoder
from snapline.tables.validating.scores import answers_of, predictions_for
from snapline.tables.validating.totals import Totals
from snapline.tables.words import listed

if TYPE_CHECKING:
    from snapline.tables.model import TableModel

T = TypeVar("T")

BLOCK_CELLS = 2**20  # rows are encoded a block at a time, to stay in the cache
_NGRAM_BYTES = 120  # for each letter, while they are counted


@dataclass(frozen=True)
class Predictor:
    """What a piece needs to be predicted. It is small enough to send to a worker."""

    model: "TableModel"
    path: Any  # of the table, from which the paths of its pictures start
    block_bytes: int

    @classmethod
    def of(cls, model: "TableModel", data: Any) -> Self:
        path = data if isinstance(data, str | os.PathLike) else None
        return cls(
            replace(model, held_out=None, mistakes=[]), path, budget.held_bytes()
        )

    def answers(self, table: Table) -> tuple[Floats, Remarks]:
        """Return a number, or a row of probabilities, for each row."""
        answers, remarks = zip(
            *map(self._block_answers, self._blocks(table)), strict=True
        )
        return np.concatenate(answers), reduce(add, remarks)

    def totals(self, table: Table) -> tuple[int, Totals, Remarks]:
        """Return how many rows can be scored, and the sums behind their scores."""
        return reduce(add, map(self._block_totals, self._blocks(table)))

    def each(
        self, function: Callable[..., T], parts: Parts[Table], *others: Any
    ) -> Iterable[T]:
        """Apply `function` where the pieces are, or here if it needs a network."""
        progress.report("")
        if any(isinstance(c, EmbeddingEncoder) for c in self.model.encoding.columns):
            return map(function, parts, *others)  # it takes every core as it is
        return parts.map(function, *others)

    def _block_answers(self, table: Table) -> tuple[Floats, Remarks]:
        table = contents.for_prediction(table, self.model.encoding, self.path)
        columns: Columns = dict(table.columns)
        remarks = Remarks(table.notes, self.model.encoding.surprises(columns))
        return self._answers(columns, table.n_rows), remarks

    def _block_totals(self, table: Table) -> tuple[int, Totals, Remarks]:
        model, target = self.model, self.model.target.column
        table = contents.for_prediction(table, model.encoding, self.path)
        weight = model.weight if model.weight in table.columns else None
        examples = Examples.of(table, target, weight)
        unlabelled = is_missing(table.columns[target])
        # As they were given, so that all pieces have one scale.
        weights = as_numbers(table.columns[weight]) if weight else np.ones(table.n_rows)
        left_out = [
            Count("", int(rows.sum()), "row", f" {why} left out")
            for rows, why in [
                (unlabelled, f"without a value of `{target}`"),
                (~unlabelled & (weights == 0), f"with a `{weight}` of 0"),
            ]
        ]
        notes = [note for note in examples.notes if not note.endswith(" left out.")]
        if weight != model.weight:
            notes.append(f"There is no weight `{model.weight}`, so rows count equally.")
        surprises = model.encoding.surprises(examples.columns)
        y = model.target.encode(examples.columns[target])
        answers = self._answers(examples.columns, len(y))
        predictions = predictions_for(model.target).of(
            y, weights[examples.kept], answers, model.threshold
        )
        remarks = Remarks(table.notes + notes, left_out + surprises)
        return len(y), predictions.totals(), remarks

    def _blocks(self, table: Table) -> Iterator[Table]:
        """Cut a piece further if its text is to be counted, which swells it."""
        counted = [
            c for c in self.model.encoding.columns if isinstance(c, NgramEncoder)
        ]
        texts = (as_text(table.columns[each.column]).levels for each in counted)
        size = _NGRAM_BYTES * sum(len(text) for levels in texts for text in levels)
        n_blocks = min(size // self.block_bytes + 1, table.n_rows)
        if n_blocks <= 1:
            yield table
            return
        for rows in np.array_split(np.arange(table.n_rows), n_blocks):
            columns: dict[str, Any] = {
                name: without_unused_levels(each) if isinstance(each, Text) else each
                for name, each in take_all({**table.columns}, rows).items()
            }
            where = Where([-int(rows[0])], [table.where])
            yield replace(table, n_rows=len(rows), columns=columns, where=where)

    def _answers(self, columns: Columns, n_rows: int) -> Floats:
        model, encoding = self.model, self.model.encoding
        scores = np.empty((n_rows, len(model.coef)))
        width = len(encoding.columns) + len(encoding.products)
        # Each block looks up every level, so it has at least as many rows as terms.
        size = max(BLOCK_CELLS // width, len(model.term_names))
        for start in range(0, n_rows, size):
            rows = slice(start, start + size)
            features = encoding.features(take_all(columns, rows))
            scores[rows] = linear_scores(features, model.coef, model.intercept, True)
        return answers_of(model.target, scores)


def predict(
    model: "TableModel",
    data: Any,
    reading: ReadOptions,
    finish: Callable[["TableModel", Floats], NDArray],
) -> Any:
    """Return `finish` of every row's answers. For a Dask dataframe, do it lazily."""
    predictor = Predictor.of(model, data)
    if cluster.is_dask(data):
        return _predict_later(predictor.model, data, reading, finish)
    with progress.Progress("Predicting"):
        parts = _parts(read_rows(model, data, reading))
        found: list[Remarks] = []
        results = predictor.each(partial(_finished, predictor, finish), parts)
        answers = list(_noting(results, found))
    _warn(*found)
    return np.concatenate(answers)


def write_predictions(
    model: "TableModel",
    data: Any,
    reading: ReadOptions,
    output: Output,
    new_columns: Callable[["TableModel", Floats], dict[str, Any]],
) -> int:
    predictor = Predictor.of(model, data)
    with progress.Progress("Predicting"):
        table = read_rows(model, data, reading)
        cells = table.cells.pieces if isinstance(table, TableParts) else [None]
        encode = partial(_encoded, predictor, new_columns, output)
        found: list[Remarks] = []
        output.write(_noting(predictor.each(encode, _parts(table), cells), found))
    _warn(*found)
    return table.n_rows


def evaluate(
    model: "TableModel", data: Any, reading: ReadOptions, labels: Any
) -> tuple[int, Totals]:
    predictor = Predictor.of(model, data)
    with progress.Progress("Scoring"):
        table = read_rows(model, data, reading, True, labels)
        sums = predictor.each(predictor.totals, _parts(table))
        n_rows, totals, remarks = (
            sums.total() if isinstance(sums, Parts) else reduce(add, sums)
        )
    if not n_rows:
        name = model.target.column
        raise ValueError(f"{table.name} has no row with a value of `{name}`.")
    _warn(remarks)
    return n_rows, totals


def _parts(table: Table | TableParts) -> Parts[Table]:
    if isinstance(table, TableParts):
        return table.parts
    return LocalParts([partial(same, table)])


def _finished(
    predictor: Predictor, finish: Callable[..., T], table: Table
) -> tuple[T, Remarks]:
    answers, remarks = predictor.answers(table)
    return finish(predictor.model, answers), remarks


def _encoded(
    predictor: Predictor,
    new_columns: Callable[..., dict[str, Any]],
    output: Output,
    table: Table,
    cells: Any,
) -> tuple[Any, Remarks]:
    added, remarks = _finished(predictor, new_columns, table)
    name, first = next(iter(table.columns.items()))
    if cells is None and isinstance(first, Text):  # there is no file to copy rows from
        added = {name: legible(first)} | added
    return output.encode(cells, table, added), remarks


def _noting(results: Iterable[tuple[T, Remarks]], found: list[Remarks]) -> Iterator[T]:
    """Pass the results on, and keep the sum of their remarks in `found`."""
    for result, remarks in results:
        found[:] = [reduce(add, [*found, remarks])]
        yield result


def _predict_later(
    model: "TableModel",
    frame: Any,
    reading: ReadOptions,
    finish: Callable[..., NDArray],
) -> Any:
    import dask.array

    names = [str(name) for name in getattr(frame, "columns", [])]
    needed = [encoder.column for encoder in model.encoding.columns]
    tidy = [" ".join(name.split()) for name in names]
    if absent := sorted({*needed} - {*match_names(needed, tidy)}):
        raise ValueError(
            f"The model needs {listed(absent, 10)}, which the dataframe lacks. "
            f"Its columns are {listed(names, 20) or 'unnamed'}."
        )
    nothing = finish(model, np.empty((0, len(model.classes)) if model.classes else 0))
    parts = cluster.DaskParts.of(frame)
    work = partial(_predict_partition, model, reading, finish, nothing)
    graph, name = parts.map(work, range(len(parts))).as_graph(nothing.ndim)
    chunks = ((np.nan,) * len(parts), *((side,) for side in nothing.shape[1:]))
    return dask.array.Array(graph, name, chunks, meta=nothing)


def _predict_partition(
    model: "TableModel",
    reading: ReadOptions,
    finish: Callable[..., NDArray],
    nothing: NDArray,
    partition: Any,
    position: int,
) -> NDArray:
    try:
        return predict(model, partition, reading, finish) if len(partition) else nothing
    except ValueError as error:
        raise ValueError(f"In partition {position}: {error}") from None


def _warn(remarks: Remarks) -> None:
    for sentence in remarks.sentences():
        warnings.warn(sentence, stacklevel=4)
