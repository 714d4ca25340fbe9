"""Everything that is settled about a table before the first fit."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import structs

from snapline.tables import limits
from snapline.tables.columns import (
    Embedded,
    Ngrams,
    Vectors,
    as_numbers,
    as_text,
    take_all,
)
from snapline.tables.inputs import contents
from snapline.tables.inputs.training_rows import declared_categories, training_table
from snapline.tables.learning.dataset import ONE_FOLD, Dataset, stored_width
from snapline.tables.learning.encoded import Coder
from snapline.tables.learning.fits import FitSettings
from snapline.tables.learning.grid import ROWS_TO_SPARE, PenaltyGrid
from snapline.tables.options import Options
from snapline.tables.reading import Table, TableParts, Text
from snapline.tables.rows import memory_check
from snapline.tables.rows.copies import are_cells, count_copies
from snapline.tables.rows.dependence import with_folds
from snapline.tables.rows.folds import Folds, RowKey
from snapline.tables.rows.frequencies import row_labels, written_out
from snapline.tables.rows.sampling import is_tall, sample_size
from snapline.tables.rows.scan import scan
from snapline.tables.rows.statistics import ColumnStatistics
from snapline.tables.rows.texts import letters_in_a_row
from snapline.tables.spellings import kept_apart
from snapline.tables.terms.formula import Formula
from snapline.tables.terms.plan import TermPlan
from snapline.tables.terms.roles import Categories, assign_roles
from snapline.tables.terms.suggestion import suggested_loss
from snapline.tables.terms.target import Target, TooLittleToLearn, recognise_target
from snapline.tables.words import counted

# One hold-out replaces cross-validation where a fifth of the rows is plenty, or where
# it is enough and the rows times the coefficients are many.
PLENTY_OF_ROWS, ENOUGH_ROWS, LARGE_FIT = 20_000, 5_000, 2_000_000
PLENTY_OF_EVENTS, PLENTY_OF_GROUPS = 500, 100


@dataclass(frozen=True)
class Problem:
    table: Table
    options: Options
    rows_read: int
    target: Target
    data: Dataset
    settings: FitSettings
    size: int  # about how many coefficients the model has
    is_grouped_as_asked: bool
    left_out: dict[str, str]  # the reason for each column
    notes: list[str]
    formula: Formula | None = None

    @property
    def probed(self) -> list[str]:
        """The columns of free text or embeddings, which make the model a probe."""
        columns, used = self.data.sample.columns, self.data.plan.roles
        return [name for name in used if isinstance(columns[name], Embedded | Ngrams)]

    @classmethod
    def of(cls, data: Any, options: Options) -> "Problem":
        table, options = training_table(data, options)
        categories = declared_categories(data, table)
        rows_read, labels = table.n_rows, []
        if options.frequency is not None:
            labels = row_labels(table, options)
            table = written_out(table, options.frequency, str(options.target))
        is_bound = memory_check.is_bound(table, options, data)
        table, stats = _scanned(table, options, data, is_bound)

        target, target_notes = _target(table, stats, options, categories)
        others = {k: each for k, each in stats.columns.items() if k != target.column}
        roles, left_out = assign_roles(
            others, options, categories, stats.countless, labels
        )
        plan = TermPlan.of(roles, others, stats.n_rows, target.n_scores, options)
        notes = [*_case_notes(stats, options, roles), *target_notes]
        notes += suggested_loss(target, stats.sample.columns, options, categories)
        return cls.planned(
            table, options, rows_read, stats, target, plan, left_out, notes, is_bound
        )

    @classmethod
    def planned(
        cls,
        table: Table,
        options: Options,
        rows_read: int,
        stats: ColumnStatistics,
        target: Target,
        plan: TermPlan,
        left_out: dict[str, str],
        notes: list[str],
        is_bound: bool,
    ) -> "Problem":
        """Encode the rows, and deal them into folds, once the terms are settled."""
        roles, others = plan.roles, stats.columns
        size = plan.count_terms(others) * target.n_scores
        if size > limits.COEFFICIENTS:
            raise ValueError(
                f"The model would have about {size:,} coefficients, and the limit is "
                f"{limits.COEFFICIENTS:,}. --drop the columns with the most levels."
            )
        is_grouped_as_asked = options.group is not None
        key, notes = None, [*stats.notes, *notes, *_weight_note(stats, options, target)]
        if options.validates:
            options, dependence = with_folds(stats, options, left_out)
            key, copies = _row_key(stats, options, target, [*roles], size)
            notes += [*dependence, *copies]

        coder = Coder(plan.learn(stats.columns), target, stats.n_rows)
        one_row = coder.encoding.features(take_all(stats.sample.columns, slice(1)))
        width = stored_width(one_row, stats.sample, stats.n_rows)
        # Powers, dates and classes can make a row much wider than its columns.
        stats = stats.thinned(sample_size((width + target.n_scores) // 2))
        if is_bound:
            held = len(stats.sample.weights)
            memory_check.require(table.name, held, stats.is_tall, len(one_row), width)
        folds = _folds(key, stats, options, target, size) if key else ONE_FOLD
        dataset = Dataset(stats, plan, coder, folds)

        tuned = stats.count * (1 if dataset.validates_on_all else dataset.share)
        grid = PenaltyGrid.of(options.penalty, target.family, stats.n_rows, size)
        if any(isinstance(others[name], Embedded | Ngrams) for name in roles):
            grid = replace(grid, tries_none=options.penalty == "none")
        return cls(
            table=table,
            options=options,
            rows_read=rows_read,
            target=target,
            data=dataset,
            settings=FitSettings(
                grid, stats.count / stats.n_rows, tuned, options.firth
            ),
            size=size,
            is_grouped_as_asked=is_grouped_as_asked,
            left_out=left_out,
            notes=notes,
        )


def _scanned(
    table: Table, options: Options, data: Any, is_bound: bool
) -> tuple[Table, ColumnStatistics]:
    """Take stock of the rows. A table that is not tall is joined into one piece."""
    n_rows, width = table.n_rows, len(table.columns)
    may_be_tall = isinstance(table, TableParts) and not options.embeds

    def is_sampled(letters: int) -> bool:
        tall = may_be_tall and is_tall(n_rows, width + letters)
        if is_bound:  # by the shape alone, before any row is held
            held = sample_size(width + letters) if tall else n_rows
            memory_check.require(table.name, held, tall, width, width, letters)
        return tall

    if is_sampled(letters=0):
        return table, scan(table, options)
    whole = table.whole()
    texts = [*options.ngrams, *contents.free_text({**whole.columns}, options)]
    if is_sampled(letters := letters_in_a_row({**whole.columns}, texts)):
        return table, scan(table, options, letters)
    return whole, scan(contents.for_training(whole, options, data), options)


def _target(
    table: Table,
    stats: ColumnStatistics,
    options: Options,
    categories: dict[str, Categories],
) -> tuple[Target, list[str]]:
    """Recognise the target. If too little remains, the notes say what was left out."""
    name, n = str(options.target), stats.n_rows
    try:
        if n < limits.FEWEST_ROWS:
            raise TooLittleToLearn(
                f"A validated model needs at least {limits.FEWEST_ROWS} rows, and "
                f"can use {counted(n, 'row')} with a value of `{name}` in {table.name}."
            )
        column, is_countless = stats.columns[name], name in stats.countless
        target, notes = recognise_target(
            name, column, options, is_countless, categories.get(name)
        )
    except TooLittleToLearn as error:
        raise ValueError(" ".join([str(error), *stats.notes])) from None
    is_free = options.positive is None and name not in options.reference
    is_free &= options.loss == "auto"
    if target.is_binary and is_free and name in categories:
        # The first category is the reference, and so the negative class.
        order = [each for each in categories[name].levels if each in target.names]
        if order == target.names[::-1]:
            target = structs.replace(target, classes=target.classes[::-1])
    return target, notes


def _case_notes(
    stats: ColumnStatistics, options: Options, roles: Iterable[str]
) -> list[str]:
    """Name the levels that were kept apart, unless that was asked for."""
    unasked = stats.case_sensitive - {*options.categorical, *options.ordinal}
    return [
        note
        for name in (str(options.target), *roles)
        if name in unasked and isinstance(column := stats.columns[name], Text)
        for note in kept_apart(name, column)
    ]


def _weight_note(
    stats: ColumnStatistics, options: Options, target: Target
) -> list[str]:
    """Say what a weight means, and what else it may have been meant as."""
    if (name := options.weight) is None:
        return []
    note, sample = (
        f"`{name}` is a sampling weight, so only its ratios matter.",
        stats.sample,
    )
    may_be_exposure = target.has_log_link and options.exposure is None
    if may_be_exposure and not np.any(as_numbers(sample.columns[target.column]) % 1):
        note += f" If `{target.column}` was counted over that much time or that many "
        note += "people, use --exposure instead."
    if options.frequency is None and not np.any(sample.weights % 1):
        note += " If a row stands for that many equal rows, use --frequency instead."
    return [note]


def _row_key(
    stats: ColumnStatistics,
    options: Options,
    target: Target,
    used: list[str],
    size: int,
) -> tuple[RowKey, list[str]]:
    """Return what keeps rows in one fold, and a note if no option named it."""
    key = RowKey(options.time, options.group, (), stats.case_sensitive)
    if options.time or options.group:
        return key, []
    columns = stats.sample.columns
    y = target.encode(columns[target.column])
    cells = replace(key, alike=used)
    has_vectors = any(isinstance(columns[name], Vectors) for name in used)
    if options.weight and not has_vectors and are_cells(cells(stats.sample), y):
        return cells, [
            f"The rows are cells, each with a row for each value of `{target.column}`. "
            "Validation keeps a cell in one fold, so the scores are for new cells."
        ]
    # Only a model that is large for its rows can learn copied ones by heart.
    if stats.n_rows > ROWS_TO_SPARE * size:
        return key, []
    if not (n := count_copies({k: columns[k] for k in used}, y, len(target.classes))):
        return key, []
    found = counted(n, "row") + f" in a sample of {len(y):,}" * stats.is_tall
    return replace(key, alike=[target.column, *used]), [
        f"Found {found} equal to another in every column used. Validation keeps such "
        "copies in one fold."
    ]


def _folds(
    key: RowKey, stats: ColumnStatistics, options: Options, target: Target, size: int
) -> Folds:
    is_large = stats.n_rows * size >= LARGE_FIT
    hold_out = stats.n_rows >= (ENOUGH_ROWS if is_large else PLENTY_OF_ROWS)
    if target.is_binary:
        class_rows = target.class_rows(stats.columns[target.column])
        hold_out &= min(class_rows) >= PLENTY_OF_EVENTS
    if hold_out and key.group is not None:
        hold_out = len(as_text(stats.columns[key.group]).levels) >= PLENTY_OF_GROUPS
    y = target.encode(stats.sample.columns[target.column])
    strata = None if stats.is_tall else y * bool(target.classes)
    return Folds.of(key, stats.sample, strata, options.seed, hold_out)
