"""The first pass over a table: what each column holds, and a sample of its rows."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from snapline import progress
from snapline.tables import limits, spellings
from snapline.tables.inputs import contents
from snapline.tables.options import Options
from snapline.tables.reading import Table, TableParts
from snapline.tables.rows.counts import count_columns
from snapline.tables.rows.examples import Examples, Meaning, missing_class_notes
from snapline.tables.rows.sampling import Drawn, is_tall, sample_size, thinned
from snapline.tables.rows.statistics import ColumnStatistics
from snapline.tables.rows.texts import letters_in_a_row, with_ngrams
from snapline.tables.terms.remarks import Count

Used = tuple[Examples, tuple[Count, ...]]  # and the counts of the rows left out


def scan(
    table: Table, options: Options, more_cells: int = 0, meaning: Meaning | None = None
) -> ColumnStatistics:
    """`more_cells` in a row, such as the letters of free text, shrink the sample."""
    meaning = meaning or Meaning.of(options)
    parts = table.parts.map(partial(Examples.of, meaning), table.starts)
    if not isinstance(table, TableParts):  # one piece, whose free text is converted
        rows, unused = parts[0]
        notes = table.notes + _unused_notes(table, meaning, unused)
        return ColumnStatistics.of(rows, options, notes)

    progress.report("counting levels and missing values")
    width = len(table.columns) + more_cells
    chance = sample_size(width) / table.n_rows
    sums = parts.map(partial(_count, options, chance)).total()
    n_rows, unused, weight, count, counts, drawn = sums
    rows, is_still_tall = drawn.joined(), is_tall(n_rows, width)
    if 2 * n_rows < table.n_rows or not is_still_tall:
        chance = sample_size(width) / n_rows if is_still_tall else 1.0
        rows = parts.map(partial(_draw, chance)).total().joined()

    by_name = dict(zip(rows.columns, counts, strict=True))
    sketches = {name: by_name[name].sketch(each) for name, each in rows.columns.items()}
    prose = contents.free_text(sketches, options)
    if texts := [*options.ngrams, *prose]:
        if is_still_tall:
            width = len(table.columns) + letters_in_a_row(rows.columns, texts)
            chance = min(chance, sample_size(width) / n_rows)
        rows = with_ngrams(texts, thinned(rows, chance))
        sketches |= {name: rows.columns[name] for name in texts}

    notes = [*table.notes, *map(contents.ngram_note, prose)]
    notes += [
        contents.empty_note(name, by_name[name].missing, [*first], table)
        for name in texts
        if (first := by_name[name].first_missing)
    ]
    notes += _unused_notes(table, meaning, unused)
    if not is_still_tall:
        return ColumnStatistics.of(rows, options, notes)
    sensitive = spellings.case_sensitive(sketches, options)
    sample = replace(rows, columns=spellings.merge_all(rows.columns, sensitive)[0])
    # Where the sample stands for a column, as for ids, its levels are merged already.
    counted = {k: each for k, each in sketches.items() if each is not rows.columns[k]}
    counted, merges = spellings.merge_all(counted, sensitive)
    return ColumnStatistics(
        columns=sample.columns | counted,
        missing={name: each.missing for name, each in by_name.items()},
        n_rows=n_rows,
        count=count,
        total_weight=weight,
        case_sensitive=sensitive,
        notes=notes + merges,
        sample=sample,
        meaning=meaning,
        table=table,
        chance=chance,
        countless={name for name, each in by_name.items() if each.is_countless},
    )


def scan_complete(
    stats: ColumnStatistics, options: Options, names: list[str]
) -> ColumnStatistics:
    """Describe only the rows that have a value in each of these columns."""
    # Spellings are merged as they were for all the rows.
    categorical = [*options.categorical, *stats.case_sensitive]
    options = replace(options, categorical=categorical, group=None, time=None)
    if stats.table is None:
        return ColumnStatistics.of(stats.sample.complete(names), options, [])
    # Nothing is validated on these rows, so the smallest sample will do.
    meaning = stats.meaning._replace(complete=names)
    return scan(stats.table, options, limits.SAMPLE_CELLS, meaning)


def _unused_notes(table: Table, meaning: Meaning, unused: Iterable[Count]) -> list[str]:
    notes = [str(each) for each in unused if each.count]
    return notes + missing_class_notes(table, meaning.target)


# What follows runs where the pieces are.


def _draw(chance: float, used: Used) -> Drawn:
    return Drawn.of(used[0], chance)


def _count(options: Options, chance: float, used: Used) -> tuple:
    rows, unused = used
    return (
        len(rows.weights),
        unused,
        float(rows.weights.sum()),
        rows.count(options.frequency),
        count_columns(rows, options),
        Drawn.of(rows, chance),
    )
