"""Read a source into a typed table: whole, or in pieces that share one layout."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from snapline.tables.reading.formats.cells import Header
from snapline.tables.reading.formats.sources import open_source
from snapline.tables.reading.parsing import ScannedPiece, parse
from snapline.tables.reading.pieces import TableParts, Where
from snapline.tables.reading.table import Kind, Layout, ReadOptions, Table
from snapline.tables.reading.total_row import refuse_totals
from snapline.tables.reading.values.convert import Rule
from snapline.tables.reading.values.gaps import MISSING
from snapline.tables.reading.values.scan import Wanted
from snapline.tables.reading.values.spelling import (
    ColumnReader,
    decide_rules,
    file_mark,
)
from snapline.tables.reading.values.survey import Survey
from snapline.tables.words import match_names, quoted

_DEFAULTS = ReadOptions()
_WIDE = 200  # columns, past which planning a query takes longer than running it


def read_table(source: Any, options: ReadOptions = _DEFAULTS, **columns: Any) -> Table:
    """Read files, a folder of them, or a dataframe into memory, as `open_table` does.

    >>> import polars as pl
    >>> frame = pl.DataFrame({"rent": ["$1,200.50", "n/a"], "pet": ["cat", ""]})
    >>> table = read_table(frame)
    >>> table.columns["rent"].values.tolist(), table.columns["pet"].codes.tolist()
    ([1200.5, nan], [0, -1])
    """
    return open_table(source, options, **columns).whole()


def open_table(
    source: Any,
    options: ReadOptions = _DEFAULTS,
    *,
    text: Iterable[str] = (),
    drop: Iterable[str] = (),
    like: Layout | None = None,
) -> TableParts:
    """Read a table in pieces, within the memory budget. Every fault is raised here.

    Columns in `text` are text whatever they look like, and those in `drop` are not
    read. Given `like`, another table's `layout()`, only that table's columns are read,
    each as the kind that it was there, and with any `synonyms` of its cells replaced.

    >>> import polars as pl
    >>> table = open_table(pl.DataFrame({"rent": ["$1,200.50", "n/a"]}))
    >>> table.columns["rent"].unit, [piece.n_rows for piece in table.parts]
    ('$', [2])
    """
    if like:
        missing = [*like.get("missing", []), *options.missing]
        options = replace(options, missing=missing)
    cells = open_source(source, options, like)
    header = cells.header
    positions, kinds = _choose_columns(header, list(text), list(drop), like)
    spelt = replace(options, decimal=options.decimal or file_mark(header, kinds))
    trained = like["columns"] if like else {}
    wanted = {
        i: _wanted(header, i, kinds[i], trained.get(name, {}))
        for name, i in positions.items()
    }
    parsed = parse(cells, wanted, spelt)

    surveys, where = parsed.surveys, Where(parsed.starts, parsed.places)
    spare = {i for i in header.unnamed if i in surveys and _is_empty(surveys[i])}
    readers = [
        (ColumnReader(name, surveys[i], where, can_be_text=not like), parsed.kinds[i])
        for name, i in positions.items()
        if like or i not in spare
    ]
    rules = decide_rules(readers, spelt, header.separator, like)
    columns = {name: rule.column for name, rule in rules.items()}
    notes = parsed.notes + [note for reader, _ in readers for note in reader.notes]
    if any(getattr(column, "decimal", None) == "," for column in columns.values()):
        notes.append("Numbers have a decimal comma.")
    empty = Table(
        name=header.name,
        n_rows=0,
        columns=columns,
        names=[name for i, name in enumerate(header.names) if i not in spare],
        notes=[],
        where=str,
        headerless=header.headerless,
        options=options,
        separator=header.separator,
        cells=header.names,
    )
    finish = partial(_finished, empty, {n: (positions[n], rules[n]) for n in rules})
    whole = replace(
        empty, n_rows=parsed.n_rows, notes=notes, where=where, starts=parsed.starts
    )
    unranked = parsed.parts.map(finish, parsed.places)
    table = TableParts(**vars(whole), unranked=unranked, source=parsed.cells)
    if like:
        _refuse_other_units(empty, like)
    else:
        refuse_totals(table)
    return table


def _finished(
    empty: Table, rules: dict[str, tuple[int, Rule]], piece: ScannedPiece, where: Any
) -> Table:
    if piece.stamp:
        piece.stamp.check()
    columns = {
        name: rule.convert(piece.columns[i], piece.n_rows)
        for name, (i, rule) in rules.items()
    }
    return replace(empty, n_rows=piece.n_rows, columns=columns, where=where)


def _wanted(header: Header, i: int, kind: Kind | None, trained: dict) -> Wanted:
    cells = dict.fromkeys(header.head[i])
    repeats = len(cells) < 0.9 * len(header.head[i])
    return Wanted(
        kind,
        header.sample(i),
        levels=list(filter(str.isprintable, cells)) if repeats else [],
        expects_gaps=len(header.names) <= _WIDE or not MISSING.isdisjoint(cells),
        synonyms=trained.get("synonyms", {}),
    )


def _is_empty(survey: Survey) -> bool:
    return not (survey.converted or survey.present or survey.gap_words - {""})


def _choose_columns(
    header: Header, text: list[str], drop: list[str], like: Layout | None
) -> tuple[dict[str, int], dict[int, Kind | None]]:
    """Find the position of each column to read, and its kind where that is given."""
    if like:
        _check_positions(header, like)
        found = match_names(like["names"], header.names)
        positions = {name: found[name] for name in like["columns"] if name in found}
        return positions, {i: like["columns"][n]["kind"] for n, i in positions.items()}
    dropped = set(match_names(drop, header.names).values())
    texts = set(match_names(text, header.names).values())
    texts |= {i for i, kind in enumerate(header.types) if kind == "enum"}
    positions = {name: i for i, name in enumerate(header.names) if i not in dropped}
    for name, i in positions.items():
        if header.types[i] in ("list", "array", "struct", "map") and i not in texts:
            raise ValueError(
                f"Column {quoted(name)} of {header.name} holds lists or records. Give "
                "each part a column, or leave it out with --drop. Embeddings can be "
                "fitted as one NumPy array, with --labels."
            )
    return positions, {i: "text" if i in texts else None for i in positions.values()}


def _check_positions(header: Header, like: Layout) -> None:
    width = len(header.names) - len(header.unnamed)
    if header.headerless and like["headerless"] and width > len(like["names"]):
        raise ValueError(
            f"{header.name} has {width} columns and no header, and the model "
            f"was fitted on {len(like['names'])}, so their positions cannot match."
        )


def _refuse_other_units(table: Table, like: Layout) -> None:
    for name, column in table.columns.items():
        unit, trained = getattr(column, "unit", ""), like["columns"][name].get("unit")
        if unit and trained and unit != trained:
            raise ValueError(
                f"Column `{name}` of {table.name} is in `{unit}`, and the model was "
                f"fitted on `{trained}`."
            )
