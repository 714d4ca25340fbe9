"""The complete rows of a table, encoded with nothing filled in and nothing flagged."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.data import Source
from snapline.tables.columns import (
    Column,
    Columns,
    NumberSketch,
    Vectors,
    as_numbers,
    is_missing,
)
from snapline.tables.learning.design import Fitter
from snapline.tables.learning.examples import Examples
from snapline.tables.learning.problem import Problem
from snapline.tables.learning.statistics import ColumnStatistics
from snapline.tables.learning.training import HeldTraining
from snapline.tables.reading import Table, TableParts, Text
from snapline.tables.tall.rows import TallRows
from snapline.tables.tall.scan import scan
from snapline.tables.terms.encoding import Encoding
from snapline.tables.validating.identities import identities


class NoEffects(Exception):
    """The complete rows have no single unpenalised fit. The message says why."""


@dataclass(frozen=True)
class CompleteRows:
    statistics: ColumnStatistics
    encoding: Encoding
    design: Fitter
    tall: TallRows | None

    @classmethod
    def of(cls, problem: Problem, design: Fitter) -> "CompleteRows":
        """`design` is that of all the rows, and serves if none is incomplete."""
        if not (names := incomplete_columns(problem)):
            return cls(problem.statistics, problem.encoding, design, problem.tall)
        target, options = (
            problem.target,
            replace(problem.options, group=None, time=None),
        )
        statistics = _statistics(problem, names)
        if statistics.n_rows <= len(problem.recipe.roles) + 1:
            raise NoEffects("That is too few for a fit.")
        y = statistics.columns[target.column]
        if not all(target.class_rows(y)):
            raise NoEffects(f"They lack a class of `{target.column}`.")
        encoding, sample = problem.recipe.learn(statistics.columns), statistics.sample
        features = encoding.features(sample.columns)
        if not any(feature.terms for feature in features):
            raise NoEffects("No column varies among them.")
        y_sample = target.encode(sample.columns[target.column])
        if target.is_count and not y_sample.any():
            raise NoEffects("Their counts are all 0.")
        if statistics.is_tall:
            table = _without_targets(problem, names)
            tall = TallRows(table, statistics, options, target, encoding, [], True)
            return cls(
                statistics, encoding, Fitter(tall.training(None), options.firth), tall
            )
        weights, offset = (
            sample.weights / statistics.weight_unit,
            target.offsets(sample.columns),
        )
        rows = HeldTraining(features, y_sample, weights, target, offset)
        return cls(statistics, encoding, Fitter(rows, options.firth), None)

    def observed(self, frequency: str | None, clusters: Sequence[str]) -> Source:
        """Return the rows with what robust errors need: frequencies and clusters."""
        describe = partial(
            _describe, frequency, clusters, self.statistics.case_sensitive
        )
        if self.tall:
            return self.tall.observed(describe)
        source = self.design.unpenalised.objective.source
        return source.beside(**describe(self.statistics.sample))


def incomplete_columns(problem: Problem) -> list[str]:
    """List the columns in use that have missing values, the most first."""
    missing, columns = problem.statistics.missing, problem.statistics.columns
    names = [n for n in problem.recipe.roles if missing[n] and not _is_tick(columns[n])]
    return sorted(names, key=lambda name: -missing[name])


def _is_tick(column: Column) -> bool:
    """Whether it has one value or none, as a box that is ticked or left blank."""
    if isinstance(column, Text | Vectors):
        return len(getattr(column, "levels", "")) == 1
    if isinstance(column, NumberSketch):
        return column.extent.low == column.extent.high
    return np.nanmin(as_numbers(column)) == np.nanmax(as_numbers(column))


def _statistics(problem: Problem, names: list[str]) -> ColumnStatistics:
    statistics, options = (
        problem.statistics,
        replace(problem.options, group=None, time=None),
    )
    # Spellings are merged as they were for all the rows.
    options = replace(
        options, categorical=[*options.categorical, *statistics.case_sensitive]
    )
    if problem.tall:
        table = _without_targets(problem, names)
        return scan(table, options, len(table.columns))
    rows = statistics.sample.where(~_lacks_any(statistics.columns, names))
    return ColumnStatistics.of(rows, options, [])


def _lacks_any(columns: Columns, names: list[str]) -> NDArray[np.bool_]:
    return np.any([is_missing(columns[name]) for name in names], axis=0)


def _without_targets(problem: Problem, names: list[str]) -> TableParts:
    """Blank the target of each incomplete row, which leaves that row out."""
    table = problem.table
    assert isinstance(table, TableParts)
    blank = partial(_blanked, problem.target.column, names)
    return replace(table, unranked=table.unranked.map(blank))


def _blanked(target: str, names: list[str], piece: Table) -> Table:
    lacking, column = _lacks_any({**piece.columns}, names), piece.columns[target]
    field, gap = ("codes", -1) if isinstance(column, Text) else ("values", np.nan)
    blanked: Any = {field: np.where(lacking, gap, getattr(column, field))}
    return replace(piece, columns=piece.columns | {target: replace(column, **blanked)})


def _describe(
    frequency: str | None,
    clusters: Sequence[str],
    case_sensitive: Collection[str],
    rows: Examples,
) -> dict[str, Any]:
    ids = [
        identities(rows.columns[name], rows.positions, name in case_sensitive)
        for name in clusters
    ]
    return {
        "frequency": rows.frequencies(frequency),
        "clusters": np.column_stack(ids) if ids else None,
    }
