"""Everything that is settled about a table before the first fit."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables import limits
from snapline.tables.columns import (
    Columns,
    Embedded,
    Floats,
    Ngrams,
    Rows,
    as_numbers,
    as_text,
    take_all,
)
from snapline.tables.inputs.training_rows import declared_categories, training_table
from snapline.tables.learning import memory_check
from snapline.tables.learning.examples import Examples, Meaning, require_times
from snapline.tables.learning.frequencies import row_labels, written_out
from snapline.tables.learning.statistics import ColumnStatistics, unused_notes
from snapline.tables.learning.training import HeldTraining, Training
from snapline.tables.options import Options
from snapline.tables.reading import Table, TableParts, Text
from snapline.tables.spellings import kept_apart
from snapline.tables.tall.rows import TallRows, affordable_rows, stored_width
from snapline.tables.tall.sampling import is_tall, sample_size
from snapline.tables.tall.scan import scan
from snapline.tables.tall.texts import letters_in_a_row
from snapline.tables.terms import contents
from snapline.tables.terms.encoding import Encoding, Recipe
from snapline.tables.terms.roles import assign_roles
from snapline.tables.terms.target import Target, TooLittleToLearn, recognise_target
from snapline.tables.validating.copies import copied_rows
from snapline.tables.validating.dependence import with_folds
from snapline.tables.validating.folds import (
    Chosen,
    Folds,
    grouped_folds,
    shuffled_folds,
    timed_folds,
)
from snapline.tables.validating.identities import identities
from snapline.tables.validating.penalties import ROWS_TO_SPARE, Penalties
from snapline.tables.validating.thresholds import ThresholdRule
from snapline.tables.words import counted

# One hold-out replaces cross-validation where a fifth of the rows is plenty, or where
# it is enough and the model is large.
PLENTY_OF_ROWS, ENOUGH_ROWS, LARGE_MODEL = 20_000, 5_000, 2_000
PLENTY_OF_EVENTS, PLENTY_OF_GROUPS = 500, 100


@dataclass(frozen=True)
class Problem:
    """`columns`, `positions`, `y`, `weights` and `folds` are of the rows that validate.

    Those are all the rows in use or, where the table is `tall`, a sample of them.
    """

    table: Table
    options: Options
    rows_read: int
    statistics: ColumnStatistics
    class_rows: list[int]
    target: Target
    columns: Columns  # those in the model
    positions: NDArray[np.intp]  # in the table
    y: NDArray
    weights: Floats
    offset: Floats | None
    recipe: Recipe
    encoding: Encoding  # learned from all the rows
    cells: int  # about how many numbers the rows that validate make
    penalties: Penalties
    is_probe: bool
    rule: ThresholdRule
    folds: Folds
    is_grouped_as_asked: bool
    left_out: dict[str, str]  # the reason for each column
    notes: list[str]
    tall: TallRows | None

    def encoding_of(self, folds: Chosen) -> Encoding:
        """Learn an encoding from these folds alone. A tall table has only one."""
        if self.tall:
            return self.encoding
        return self.recipe.learn(take_all(self.columns, self.folds.rows(folds)))

    def offset_of(self, rows: Rows) -> Floats | None:
        return None if self.offset is None else self.offset[rows]

    def training(self, encoding: Encoding, folds: Chosen | None = None) -> Training:
        """Encode these folds, or all the rows in use.

        Where a path would take many passes over a tall table, its sample stands in.
        """
        if (tall := self.tall) and (folds is None or tall.has_every_fold):
            return tall.training(folds)
        rows = slice(None) if folds is None else self.folds.rows(folds)
        features = encoding.features(take_all(self.columns, rows))
        y, weights = self.y[rows], self.weights[rows]
        held = HeldTraining(features, y, weights, self.target, self.offset_of(rows))
        if tall:
            held.mean_weight = tall.mean_weight
        return held

    @classmethod
    def of(cls, data: Any, options: Options) -> "Problem":
        table, options = training_table(data, options)
        rows_read, labels = table.n_rows, []
        if options.frequency is not None:
            labels = row_labels(table, options)
            table = written_out(table, options.frequency, str(options.target))
        is_bound = memory_check.is_bound(table, options, data)
        table, statistics = _statistics(table, options, data, is_bound)
        name, n, sample = str(options.target), statistics.n_rows, statistics.sample
        target, target_notes = _target(table, statistics, options)
        others = {each: c for each, c in statistics.columns.items() if each != name}
        roles, left_out = assign_roles(
            others, options, declared_categories(data), statistics.countless, labels
        )
        recipe = Recipe.of(roles, others, n, target.n_scores, options)
        size = recipe.count_terms(others) * target.n_scores
        if size > limits.COEFFICIENTS:
            raise ValueError(
                f"The model would have about {size:,} coefficients, and the limit is "
                f"{limits.COEFFICIENTS:,}. --drop the columns with the most levels."
            )
        y = target.encode(sample.columns[name])
        is_grouped_as_asked = options.group is not None
        options, dependence = with_folds(statistics, options, left_out)
        notes = [
            *statistics.notes,
            *_case_notes(statistics, options, roles),
            *target_notes,
        ]
        notes += [*_weight_note(options, sample, y), *dependence]
        columns = {each: sample.columns[each] for each in roles}
        # Only a model that is large for its rows can learn copied ones by heart.
        may_memorise = n <= ROWS_TO_SPARE * size and not (options.group or options.time)
        copies = copied_rows(columns, y) if may_memorise else None
        notes += _copies_note(copies, statistics)
        class_rows = target.class_rows(statistics.columns[name])
        hold_out, tall = _holds_out(statistics, options, class_rows, size), None
        encoding = recipe.learn(statistics.columns)
        features = encoding.features(take_all(columns, slice(1)))
        width, held = stored_width(features, sample, n), len(y)
        if statistics.is_tall:
            held = min(held, affordable_rows(width, target))
        if is_bound:
            memory_check.require(
                table.name, held, statistics.is_tall, len(features), width
            )
        if statistics.is_tall:
            assert isinstance(table, TableParts)
            alike = [name, *roles] if copies is not None else []
            tall = TallRows(
                table, statistics, options, target, encoding, alike, hold_out
            )
            sample, folds = tall.sample, tall.folds
            y = target.encode(sample.columns[name])
            columns = {each: sample.columns[each] for each in roles}
        else:
            sample = replace(sample, weights=sample.weights / statistics.weight_unit)
            folds = _folds(table, statistics, options, target, y, copies)
        is_probe = any(isinstance(c, Embedded | Ngrams) for c in columns.values())
        return cls(
            table=table,
            options=options,
            rows_read=rows_read,
            statistics=statistics,
            class_rows=class_rows,
            target=target,
            columns=columns,
            positions=sample.positions,
            y=y,
            weights=sample.weights,
            offset=target.offsets(sample.columns),
            recipe=recipe,
            encoding=encoding,
            cells=held * width,
            penalties=Penalties.of(
                options.penalty, not target.is_least_squares, n, size, is_probe
            ),
            is_probe=is_probe,
            rule=ThresholdRule.parse(options.threshold),
            folds=replace(folds, hold_out=hold_out),
            is_grouped_as_asked=is_grouped_as_asked,
            left_out=left_out,
            notes=notes,
            tall=tall,
        )


def _statistics(
    table: Table, options: Options, data: Any, is_bound: bool
) -> tuple[Table, ColumnStatistics]:
    """Take stock of the rows. A table that is not tall is read whole."""
    n_rows, width = table.n_rows, len(table.columns)
    may_be_tall = isinstance(table, TableParts) and not options.embeds

    def is_sampled(letters: int) -> bool:
        tall = may_be_tall and is_tall(n_rows, width + letters)
        if is_bound:  # by the shape alone, before any row is held
            held = sample_size(width + letters) if tall else n_rows
            memory_check.require(table.name, held, tall, width, width, letters)
        return tall

    if is_sampled(letters=0):
        return table, scan(table, options, width)
    whole = table.whole()
    texts = [*options.ngrams, *contents.free_text({**whole.columns}, options)]
    if is_sampled(letters := letters_in_a_row({**whole.columns}, texts)):
        return table, scan(table, options, width + letters)
    converted = contents.for_training(whole, options, data)
    rows, unused = Examples.of(converted, Meaning.of(options))
    notes = converted.notes + unused_notes(converted, options, unused)
    return whole, ColumnStatistics.of(rows, options, notes)


def _target(
    table: Table, statistics: ColumnStatistics, options: Options
) -> tuple[Target, list[str]]:
    """Recognise the target. If too little remains, the notes say what was left out."""
    name, n = str(options.target), statistics.n_rows
    if n < limits.FEWEST_ROWS:
        fault = (
            f"A validated model needs at least {limits.FEWEST_ROWS} rows, and "
            f"can use {counted(n, 'row')} with a value of `{name}` in {table.name}."
        )
    else:
        try:
            is_countless = name in statistics.countless
            return recognise_target(
                name, statistics.columns[name], options, is_countless
            )
        except TooLittleToLearn as error:
            fault = str(error)
    raise ValueError(" ".join([fault, *statistics.notes]))


def _case_notes(
    statistics: ColumnStatistics, options: Options, roles: Iterable[str]
) -> list[str]:
    """Name the levels that were kept apart, unless that was asked for."""
    unasked = statistics.case_sensitive - {*options.categorical, *options.ordinal}
    return [
        note
        for name in (str(options.target), *roles)
        if name in unasked and isinstance(column := statistics.columns[name], Text)
        for note in kept_apart(name, column)
    ]


def _weight_note(options: Options, sample: Examples, y: NDArray) -> list[str]:
    """Say what a weight means, and what else it may have been meant as."""
    if (name := options.weight) is None:
        return []
    note = f"`{name}` is a sampling weight, so only its ratios matter."
    if options.is_poisson and options.exposure is None and not np.any(y % 1):
        note += f" If `{options.target}` was counted over that much time or that many "
        note += "people, use --exposure instead."
    if options.frequency is None and not np.any(sample.weights % 1):
        note += " If a row stands for that many equal rows, use --frequency instead."
    return [note]


def _copies_note(
    copies: NDArray[np.intp] | None, statistics: ColumnStatistics
) -> list[str]:
    if copies is None:
        return []
    found = counted(len(copies) - copies.max() - 1, "row")
    found += f" in a sample of {len(copies):,}" * (len(copies) < statistics.n_rows)
    return [
        f"Found {found} equal to another in every column used. Validation keeps such "
        "copies in one fold."
    ]


def _holds_out(
    statistics: ColumnStatistics, options: Options, class_rows: list[int], size: int
) -> bool:
    if statistics.n_rows < (ENOUGH_ROWS if size > LARGE_MODEL else PLENTY_OF_ROWS):
        return False
    if len(class_rows) == 2 and min(class_rows) < PLENTY_OF_EVENTS:
        return False
    if options.group is None:
        return True
    return len(as_text(statistics.columns[options.group]).levels) >= PLENTY_OF_GROUPS


def _folds(
    table: Table,
    statistics: ColumnStatistics,
    options: Options,
    target: Target,
    y: NDArray,
    copies: NDArray[np.intp] | None,
) -> Folds:
    examples = statistics.sample
    if (group := options.group) is not None:
        case_matters = group in statistics.case_sensitive
        ids = identities(examples.columns[group], examples.positions, case_matters)
        return grouped_folds(group, ids, options.seed)
    if options.time is not None:
        require_times(table, examples, options.time)
        return timed_folds(options.time, as_numbers(examples.columns[options.time]))
    strata = y if target.classes else np.zeros(len(y))
    return shuffled_folds(strata, options.seed, copies)
