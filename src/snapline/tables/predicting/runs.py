"""Predict and score new rows a piece at a time, wherever the pieces are."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from snapline import progress
from snapline.data import budget, cluster
from snapline.data.parts import Parts
from snapline.data.source import add
from snapline.errors import DriftWarning, callers_level
from snapline.models.scores.totals import Totals
from snapline.tables.columns import Floats
from snapline.tables.drift import comparison as drift
from snapline.tables.fitted import FittedTable
from snapline.tables.flags import AT_COMMAND_LINE, in_callers_words
from snapline.tables.inputs.folders import legible
from snapline.tables.inputs.new_rows import read_rows, require_columns
from snapline.tables.inputs.records import as_records
from snapline.tables.predicting.output import Output
from snapline.tables.predicting.predictor import Predictor
from snapline.tables.predicting.reasons import Explainer
from snapline.tables.predicting.scorer import quick_answers
from snapline.tables.reading import ReadOptions, Table, TableParts, Text
from snapline.tables.terms.remarks import Remarks
from snapline.tables.words import counted, match_names

T = TypeVar("T")
_AS_TRAINED = ReadOptions()


def predict(
    model: FittedTable,
    data: Any,
    reading: ReadOptions,
    finish: Callable[[FittedTable, Floats], NDArray],
) -> Any:
    """Return `finish` of every row's answers. For a Dask dataframe, do it lazily."""
    records = as_records(model, data)
    is_few = records and len(records) < drift.FEWEST_ROWS and reading == _AS_TRAINED
    if records and is_few and (answers := quick_answers(model, records)) is not None:
        return finish(model, answers)
    predictor = Predictor.of(model, data)
    if cluster.is_dask(data):
        return _predict_later(predictor.model, data, reading, finish)
    return answer(predictor, data, reading, finish, watches=True)


def answer(
    predictor: Predictor,
    data: Any,
    reading: ReadOptions,
    finish: Callable[[FittedTable, Floats], NDArray],
    watches: bool = False,
) -> NDArray:
    """If it `watches`, it warns of large drift."""
    with progress.Progress("Predicting"):
        also = predictor.optional_columns
        table = read_rows(predictor.model, data, reading, also=also)
        predictor = predictor.watching(table.n_rows * watches)
        found: list[Remarks] = []
        results = predictor.each(partial(_finished, predictor, finish), table.parts)
        answers = list(_noting(results, found))
    _warn(predictor.model, found[0], stacklevel=6)
    return np.concatenate(answers)


def write_predictions(
    predictor: Predictor,
    data: Any,
    reading: ReadOptions,
    output: Output,
    new_columns: Callable[[FittedTable, Floats], dict[str, Any]],
    explainer: Explainer | None = None,
) -> int:
    with progress.Progress("Predicting"):
        also = predictor.optional_columns
        with budget.swelling(explainer.swelling if explainer else 1):
            table = read_rows(predictor.model, data, reading, also=also, copies=True)
        cells = table.source.pieces if isinstance(table, TableParts) else [None]
        predictor = predictor.watching(table.n_rows)
        encode = partial(_encoded, predictor, new_columns, explainer, output)
        found: list[Remarks] = []
        output.write(_noting(predictor.each(encode, table.parts, cells), found))
    _warn(predictor.model, found[0])
    return table.n_rows


def evaluate(
    model: FittedTable, data: Any, reading: ReadOptions, labels: Any
) -> tuple[int, Totals]:
    predictor = Predictor.of(model, data)
    with progress.Progress("Scoring"):
        table = read_rows(model, data, reading, True, labels)
        predictor = predictor.watching(table.n_rows)
        sums = predictor.each(predictor.totals, table.parts)
        n_rows, totals, remarks = (
            sums.total() if isinstance(sums, Parts) else reduce(add, sums)
        )
    if not n_rows:
        fault = f"No row of {table.name} can be scored."
        raise ValueError(" ".join([fault, *remarks.sentences()]))
    _warn(model, remarks)
    return n_rows, totals


def reasons(
    model: FittedTable, data: Any, reading: ReadOptions, k: int | None
) -> list[dict[str, Any]]:
    explainer = Explainer.of(predictor := Predictor.of(model, data), k)
    with progress.Progress("Explaining"):
        parts, found = read_rows(model, data, reading).parts, list[Remarks]()
        pieces = _noting(predictor.each(partial(_explained, explainer), parts), found)
        rows = [row for piece in pieces for row in piece]
    _warn(model, found[0])
    return rows


def find_drift(
    model: FittedTable, data: Any, reading: ReadOptions
) -> list[dict[str, Any]]:
    if model.profile is None:
        raise ValueError(drift.CANNOT_CHECK)
    predictor = Predictor.of(model, data)
    with progress.Progress("Comparing"):
        table = read_rows(model, data, reading, also=predictor.optional_columns)
        predictor = replace(predictor, watched=1.0)
        remarks = reduce(add, predictor.each(partial(_remarks, predictor), table.parts))
    few = [f"With {counted(table.n_rows, 'row')}, all but gross drift goes unseen."]
    notes = remarks.notes + few * (table.n_rows < drift.FEWEST_ROWS)
    _warn(model, Remarks(notes, remarks.counts))
    return drift.compare(model, remarks.tallies, drift.ASKED)


def _explained(explainer: Explainer, table: Table) -> tuple[list[Any], Remarks]:
    answers, remarks = explainer.predictor.answers(table)
    return explainer.as_dicts(table, answers), remarks


def _remarks(predictor: Predictor, table: Table) -> Remarks:
    return predictor.answers(table)[1]


def _finished(
    predictor: Predictor, finish: Callable[..., T], table: Table
) -> tuple[T, Remarks]:
    answers, remarks = predictor.answers(table)
    return finish(predictor.model, answers), remarks


def _encoded(
    predictor: Predictor,
    new_columns: Callable[..., dict[str, Any]],
    explainer: Explainer | None,
    output: Output,
    table: Table,
    cells: Any,
) -> tuple[Any, Remarks]:
    answers, remarks = predictor.answers(table)
    added = new_columns(predictor.model, answers)
    if explainer:
        added |= explainer.as_columns(table, answers)
    name, first = next(iter(table.columns.items()), ("", None))
    if cells is None and isinstance(first, Text):  # there is no file to copy rows from
        added = {name: legible(first)} | added
    return output.encode(cells, table, added), remarks


def _noting(results: Iterable[tuple[T, Remarks]], found: list[Remarks]) -> Iterator[T]:
    """Pass the results on, and keep the sum of their remarks in `found`."""
    for result, remarks in results:
        found[:] = [reduce(add, [*found, remarks])]
        yield result


def _predict_later(
    model: FittedTable,
    frame: Any,
    reading: ReadOptions,
    finish: Callable[..., NDArray],
) -> Any:
    import dask.array

    names = [str(name) for name in getattr(frame, "columns", [])]
    needed = model.needed_columns
    tidy = [" ".join(name.split()) for name in names]
    require_columns(needed, match_names(needed, tidy), "the dataframe", names)
    nothing = finish(model, np.empty((0, len(model.classes)) if model.classes else 0))
    parts = cluster.DaskParts.of(frame)
    work = partial(_predict_partition, model, reading, finish, nothing)
    graph, name = parts.map(work, range(len(parts))).as_graph(nothing.ndim)
    chunks = ((np.nan,) * len(parts), *((side,) for side in nothing.shape[1:]))
    return dask.array.Array(graph, name, chunks, meta=nothing)


def _predict_partition(
    model: FittedTable,
    reading: ReadOptions,
    finish: Callable[..., NDArray],
    nothing: NDArray,
    partition: Any,
    position: int,
) -> NDArray:
    """One partition of sorted rows would pass for drift, so none is watched."""
    try:
        predictor = Predictor.of(model, partition)
        return (
            answer(predictor, partition, reading, finish) if len(partition) else nothing
        )
    except ValueError as error:
        raise ValueError(f"In partition {position}: {error}") from None


def _warn(model: FittedTable, remarks: Remarks, stacklevel: int = 5) -> None:
    for sentence in remarks.sentences():
        warnings.warn(in_callers_words(sentence), stacklevel=stacklevel)
    # The rows that snapline makes for itself, such as a plot's grid, are no data.
    is_users = AT_COMMAND_LINE.get() or callers_level() <= stacklevel
    if is_users and (sentence := drift.warning(model, remarks.tallies)):
        warnings.warn(sentence, DriftWarning, stacklevel=stacklevel)
