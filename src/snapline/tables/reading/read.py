"""Read a source into a typed table: whole, or in pieces that share one layout."""

import pickle
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

from snapline import progress
from snapline.data.parts import LocalParts, Parts, same
from snapline.data.threads import map_columns
from snapline.tables.reading.pieces import TableParts, Where
from snapline.tables.reading.sources.lines import disagree, notes_on
from snapline.tables.reading.sources.opening import Source, open_source
from snapline.tables.reading.sources.piece import Header, Piece, Stamp
from snapline.tables.reading.sums import without_sums
from snapline.tables.reading.table import Kind, Layout, ReadOptions, Table, numbered
from snapline.tables.reading.values.cells import Cells, Plan
from snapline.tables.reading.values.conversion import ColumnRule
from snapline.tables.reading.values.formats import DAYS, MINUTES
from snapline.tables.reading.values.kinds import find_kind
from snapline.tables.reading.values.rules import Judge, decide_rules
from snapline.tables.reading.values.survey import Survey, examine
from snapline.tables.words import match_names, quoted

_DEFAULTS = ReadOptions()


class _Scanned(NamedTuple):
    """A piece's columns by position, before the whole has decided what they are."""

    n_rows: int
    columns: dict[int, Cells]
    stamp: Stamp | None
    report: bytes  # pickled apart, so that later passes need not unpack it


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
    amounts: Iterable[str] = (),
    ids: Iterable[str] = (),
    drop: Iterable[str] = (),
    dates_only: Iterable[str] = (),
    like: Layout | None = None,
) -> TableParts:
    """Read a table in pieces, within the memory budget. Every fault is raised here.

    Columns in `text` are text whatever they look like, numbers in `amounts` are not
    taken for codes or dates, and columns in `drop` are not read, nor are those in
    `dates_only` unless they begin with a date. Given `like`, another table's
    `layout()`, only that table's columns are read, each as the kind that it was there,
    and with any `synonyms` of its cells replaced.

    Among `ids`, a word makes the column text, and 999 is no code for a missing value.

    >>> import polars as pl
    >>> table = open_table(pl.DataFrame({"rent": ["$1,200.50", "n/a"]}))
    >>> table.columns["rent"].unit, [piece.n_rows for piece in table.parts]
    ('$', [2])
    """
    if like:
        options = replace(options, missing=[*like.get("missing", []), *options.missing])
    opened = open_source(source, options, like)
    header, trained = opened.header, defaultdict(dict, like["columns"] if like else {})
    doubtful = match_names(dates_only, header.names).items()
    drop = [*drop, *(name for name, i in doubtful if not header.shows_dates(i))]
    positions, given = _choose_columns(header, [*text], drop, like)
    plans = {
        i: Plan(
            given[i],
            header.head[i],
            options.decimal,
            options.missing,
            trained[name].get("synonyms", {}),
            is_local=not like or "local" in trained[name],
        )
        for name, i in positions.items()
    }
    are_amounts = {*match_names(amounts, header.names).values()}
    are_ids = {*match_names(ids, header.names).values()}
    opened, scanned, counts, surveys, kinds = _scan(opened, plans, are_amounts, are_ids)

    filled = [position for position, count in enumerate(counts) if count]
    *starts, n_rows = accumulate((counts[position] for position in filled), initial=0)
    opened = opened.pick(filled)
    places = [piece.where for piece in opened.files]
    where = Where(starts, places or [partial(numbered, header.name, s) for s in starts])
    spare = {i for i in header.unnamed if i in surveys and _is_empty(surveys[i])}
    judges = [
        Judge(
            name,
            kinds[i],
            surveys[i],
            options,
            trained[name],
            where,
            bool(given[i]),
            i in are_ids,
        )
        for name, i in positions.items()
        if like or i not in spare
    ]
    rules = decide_rules(judges, header.separator, like)
    notes = [*header.notes, *(note for judge in judges for note in judge.notes)]
    if any(getattr(rule.column, "decimal", None) == "," for rule in rules.values()):
        notes.append("Numbers have a decimal comma.")
    empty = Table(
        name=header.name,
        n_rows=0,
        columns={name: rule.column for name, rule in rules.items()},
        names=[name for i, name in enumerate(header.names) if i not in spare],
        notes=[],
        where=str,
        headerless=header.headerless,
        options=options,
        separator=header.separator,
        cells=header.names,
    )
    finish = partial(_finished, empty, {n: (positions[n], rules[n]) for n in rules})
    notes = [*dict.fromkeys(notes)]
    whole = replace(empty, n_rows=n_rows, notes=notes, where=where, starts=starts)
    unranked = scanned.pick(filled).map(finish, where.places)
    table = TableParts(**vars(whole), unranked=unranked, source=opened)
    if like:
        _refuse_other_units(empty, like)
    return table if like else without_sums(table)


def _scan(
    source: Source, plans: dict[int, Plan], amounts: set[int], ids: set[int]
) -> tuple[Source, Parts[_Scanned], list[int], dict[int, Survey], dict[int, Kind]]:
    """Parse and keep every piece: once, unless the whole belies its first rows."""
    header, counts = source.header, [0]
    progress.report(f"reading {header.name}")
    if len(source.pieces):
        found = source.pieces.map(partial(_scanned, plans))
        scanned = (
            LocalParts([partial(same, found[0])]) if source.is_held else found.keep()
        )
        counts, findings, added = scanned.map(_report).total()
    if not sum(counts):
        raise ValueError(f"There are no rows of data in {header.name}.")
    surveys = dict(zip(plans, added, strict=True))
    kinds = {
        i: plan.kind or find_kind(surveys[i], header.names[i], i in amounts, i in ids)
        for i, plan in plans.items()
    }
    again = {
        i: replace(plans[i], kind=kind)
        for i, kind in kinds.items()
        if not plans[i].kind and surveys[i].has_lost(kind)
    }
    of_files: dict[str, set[str]] = defaultdict(set)
    for piece, found in zip(source.files, findings, strict=False):
        of_files[piece.name] |= found
    header.notes += [note for each in of_files.items() for note in notes_on(*each)]
    source = source.with_files([p.settled(of_files[p.name]) for p in source.files])
    if again or any(map(disagree, of_files.values())):
        del scanned
        return _scan(source, plans | again, amounts, ids)
    return source, scanned, counts, surveys, kinds


def _scanned(plans: dict[int, Plan], piece: Piece) -> _Scanned:
    n_rows, columns, findings = piece.fetch(plans)
    found = map_columns(
        lambda i: examine(columns[i], plans[i], n_rows), [*plans], n_rows
    )
    report = pickle.dumps(([n_rows], [findings], (*found,)))  # which adds up
    return _Scanned(n_rows, columns, piece.stamp, report)


def _report(piece: _Scanned) -> Any:
    return pickle.loads(piece.report)


def _finished(
    empty: Table, rules: dict[str, tuple[int, ColumnRule]], piece: _Scanned, where: Any
) -> Table:
    if piece.stamp:
        piece.stamp.check()
    columns = {
        name: rule.convert(piece.columns[i], piece.n_rows)
        for name, (i, rule) in rules.items()
    }
    return replace(empty, n_rows=piece.n_rows, columns=columns, where=where)


def _is_empty(survey: Survey) -> bool:
    return survey.groups.keys() <= {"missing"} and not any(survey["missing"].distinct)


def _choose_columns(
    header: Header, text: list[str], drop: list[str], like: Layout | None
) -> tuple[dict[str, int], dict[int, Kind | None]]:
    """Find the position of each column to read, and its kind where that is given."""
    if like:
        width = len(header.names) - len(header.unnamed)
        if header.headerless and like["headerless"] and width > len(like["names"]):
            raise ValueError(
                f"{header.name} has {width} columns and no header, and the model "
                f"was fitted on {len(like['names'])}, so their positions cannot match."
            )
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


def _refuse_other_units(table: Table, like: Layout) -> None:
    for name, column in table.columns.items():
        unit, trained = getattr(column, "unit", ""), like["columns"][name].get("unit")
        if unit and trained and unit != trained and (unit, trained) != (DAYS, MINUTES):
            raise ValueError(
                f"Column {quoted(name)} of {table.name} is in {quoted(unit)}, and the "
                f"model was fitted on {quoted(trained)}."
            )
