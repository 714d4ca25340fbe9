"""Parse every piece of a source once, keep the result, and add up what it shows."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

from snapline import progress
from snapline.data.parts import Parts
from snapline.tables.reading.delimited.body import EMPTY_ROWS, disagree
from snapline.tables.reading.delimited.decoding import guess_note
from snapline.tables.reading.formats.cells import Piece, Query, Stamp
from snapline.tables.reading.formats.sources import Cells
from snapline.tables.reading.table import Kind, ReadOptions, numbered
from snapline.tables.reading.values.kinds import find_kind
from snapline.tables.reading.values.scan import Scanned, Wanted, scan
from snapline.tables.reading.values.survey import Survey


@dataclass(frozen=True)
class ScannedPiece:
    n_rows: int
    columns: dict[int, Scanned]
    surveys: tuple[Survey, ...]
    findings: frozenset[str]
    stamp: Stamp | None


@dataclass(frozen=True)
class Parsed:
    """The pieces that have rows, and what is known of each column, by position."""

    cells: Cells
    parts: Parts[ScannedPiece]
    starts: list[int]
    places: list[Callable[[int], str]]
    n_rows: int
    surveys: dict[int, Survey]
    kinds: dict[int, Kind]
    notes: list[str]


def parse(cells: Cells, wanted: Mapping[int, Wanted], options: ReadOptions) -> Parsed:
    name, no_rows = cells.header.name, "There are no rows of data in {}."
    if not len(cells.pieces):
        raise ValueError(no_rows.format(name))
    progress.report(f"reading {name}")
    parts = cells.pieces.map(partial(_scanned, wanted, options)).keep()
    counts, found, added = parts.map(_report).total()
    if not sum(counts):
        raise ValueError(no_rows.format(name))

    findings: dict[str, set[str]] = defaultdict(set)
    for piece, seen in zip(cells.files, found, strict=False):
        findings[piece.name] |= seen
    files = [piece.settled(findings[piece.name]) for piece in cells.files]
    if files != cells.files:
        cells = cells.with_files(files)
    notes = [guess_note(file) for file, seen in findings.items() if "cp1252" in seen]
    if any(EMPTY_ROWS in seen for seen in findings.values()):
        notes.append("Skipped rows in which every cell is empty.")

    surveys = dict(zip(wanted, added, strict=True))
    kinds = {i: want.kind or find_kind(surveys[i]) for i, want in wanted.items()}
    # A column may begin like numbers and turn out not to be.
    again = {
        i: replace(wanted[i], kind=kind)
        for i, kind in kinds.items()
        if any(shortcut.kind != kind for shortcut in surveys[i].shortcuts)
    }
    if again or any(map(disagree, findings.values())):
        del parts
        parsed = parse(cells, {**wanted, **again}, options)
        return replace(parsed, notes=[*dict.fromkeys(parsed.notes + notes)])

    filled = [position for position, count in enumerate(counts) if count]
    *starts, n_rows = accumulate((counts[position] for position in filled), initial=0)
    files = [files[position] for position in filled] if files else []
    places: list[Callable[[int], str]] = [piece.where for piece in files]
    return Parsed(
        cells=Cells(cells.header, cells.pieces.pick(filled), files),
        parts=parts.pick(filled),
        starts=starts,
        places=places or [partial(numbered, name, start) for start in starts],
        n_rows=n_rows,
        surveys=surveys,
        kinds=kinds,
        notes=[*dict.fromkeys(cells.header.notes + notes)],
    )


def _scanned(
    wanted: Mapping[int, Wanted], options: ReadOptions, piece: Piece
) -> ScannedPiece:
    def work(query: Query) -> ScannedPiece:
        n_rows, columns = scan(query, wanted, options)
        surveys = tuple(Survey.of(column, n_rows) for column in columns.values())
        return ScannedPiece(n_rows, columns, surveys, query.findings, piece.stamp)

    return piece.run(work)


def _report(piece: ScannedPiece) -> tuple[list[int], list[frozenset[str]], tuple]:
    return [piece.n_rows], [piece.findings], piece.surveys
