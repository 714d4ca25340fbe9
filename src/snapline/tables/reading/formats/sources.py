"""Open whatever holds a table: a file, several like files, or a dataframe."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from snapline import progress
from snapline.data import cluster
from snapline.data.parts import LocalParts, Parts, same
from snapline.errors import counted
from snapline.tables.reading.delimited.opening import EmptyFile, open_delimited
from snapline.tables.reading.delimited.text_files import TextFile
from snapline.tables.reading.formats import workbook
from snapline.tables.reading.formats.cells import HEAD_ROWS, Header, Piece
from snapline.tables.reading.formats.finding import (
    PARQUET_SUFFIXES,
    find_files,
    is_files,
)
from snapline.tables.reading.formats.frames import frame_rows, open_frame
from snapline.tables.reading.formats.parquet import open_parquet
from snapline.tables.reading.table import Layout, ReadOptions
from snapline.tables.words import match_names, quoted, tidy

# A client alone does not say that its workers can see this machine's files.
_by_workers = ContextVar("by_workers", default=False)


@dataclass(frozen=True)
class Cells:
    """A source's rows, not yet typed."""

    header: Header
    pieces: Parts[Piece]
    files: list[Piece]  # the same pieces, if they are those of files

    @property
    def is_remote(self) -> bool:
        return not isinstance(self.pieces, LocalParts)

    def with_files(self, files: list[Piece]) -> "Cells":
        return Cells(self.header, _parts(files, self.is_remote), files)


@contextmanager
def read_by_workers() -> Iterator[None]:
    """Have files read by the Dask cluster, which sees them at the same paths."""
    token = _by_workers.set(True)
    try:
        yield
    finally:
        _by_workers.reset(token)


def open_source(source: Any, options: ReadOptions, like: Layout | None) -> Cells:
    if options.first_index is not None:
        raise ValueError("--first-index is for LIBSVM files, and this is a table.")
    if cluster.is_dask(source):
        return _open_dask(source, like is not None)
    if not is_files(source):
        header, pieces = open_frame(source)
        return Cells(header, _parts(pieces, False), [])
    empty: list[str] = []
    header, pieces = _stack(_open_files(source, options, like, empty))
    if empty:
        header.notes.append(
            f"Skipped {counted(len(empty), 'empty file')}, starting with {empty[0]}."
        )
    remote = _by_workers.get() and all(piece.stamp for piece in pieces)
    return Cells(header, _parts(pieces, remote), pieces)


def _parts(pieces: list[Piece], remote: bool) -> Parts[Piece]:
    loaders = [partial(same, piece) for piece in pieces]
    return cluster.DaskParts.from_loaders(loaders) if remote else LocalParts(loaders)


def _open_files(
    source: Any, options: ReadOptions, like: Layout | None, empty: list[str]
) -> Iterator[tuple[Header, list[Piece]]]:
    """Open each file, and list in `empty` those with nothing in them."""
    files = find_files(source)
    top = None if isinstance(source, list | tuple) else Path(source).expanduser()
    distinct = len({path.name for path in files}) == len(files)
    for path in files:
        name = path.name if distinct else str(path)
        try:
            opened = _open_file(path, name, options, like)
        except EmptyFile:  # how Spark writes a partition with no rows
            empty.append(name)
            if len(empty) == len(files):
                raise
            continue
        if top and top.is_dir():
            opened = _partitioned(*opened, path.relative_to(top).parent.parts)
        yield opened


def _open_file(
    path: Path, name: str, options: ReadOptions, like: Layout | None
) -> tuple[Header, list[Piece]]:
    progress.report(f"opening {name}")
    suffix = path.suffix.lower()
    if suffix in workbook.SUFFIXES:
        return workbook.open_workbook(path, name, options, like)
    if options.sheet is not None:
        raise ValueError(f"--sheet is for workbooks, and {name} is not one.")
    if suffix in PARQUET_SUFFIXES:
        return open_parquet(path, name, like)
    return open_delimited(TextFile.open(path, options.encoding), name, options, like)


def _partitioned(
    header: Header, pieces: list[Piece], folders: tuple[str, ...]
) -> tuple[Header, list[Piece]]:
    """Put back the columns that were written as folders, such as `year=2024`."""
    pairs = (map(unquote, name.split("=", 1)) for name in folders if "=" in name[1:])
    found = {tidy(key): value for key, value in pairs if tidy(key) not in header.names}
    cells = [
        value * (value != "__HIVE_DEFAULT_PARTITION__") for value in found.values()
    ]
    return replace(
        header,
        names=[*header.names, *found],
        head=header.head + [[cell] * HEAD_ROWS for cell in cells],
        types=header.types + ["varchar"] * len(cells),
    ), [replace(piece, constants=cells) for piece in pieces]


def _open_dask(source: Any, is_read_again: bool) -> Cells:
    if source.ndim != 2 or not hasattr(source, "columns"):
        raise ValueError(
            f"Give a table as a Dask dataframe, not as `{type(source).__name__}`."
        )
    partitions: Parts[Any] = cluster.DaskParts.of(source)
    if is_read_again:  # computed twice, the rows might come in another order
        partitions = partitions.keep()
    for position in range(len(partitions)):
        top = partitions.map(_top)[position]
        if len(top):
            break
    return Cells(open_frame(top)[0], partitions.map(frame_rows), [])


def _top(frame: Any) -> Any:
    return frame.head(HEAD_ROWS)


def _stack(files: Iterator[tuple[Header, list[Piece]]]) -> tuple[Header, list[Piece]]:
    """Put files one below another, matching their columns by name."""
    first, pieces = next(files)
    head, notes, separators, others = first.head, first.notes, {first.separator}, 0
    for header, more in files:
        found = match_names(first.names, header.names)
        order = list(found.values())
        odd = [name for name in first.names if name not in found]
        odd += [header.names[i] for i in sorted({*range(len(header.names))} - {*order})]
        if odd:
            raise ValueError(
                f"{first.name} and {header.name} have different columns: only one of "
                f"them has {quoted(odd[0])}."
            )
        moved = order != sorted(order)
        pieces += [replace(piece, order=order) for piece in more] if moved else more
        pairs = zip(head, order, strict=True)
        head = [[*top, *header.head[at]][:HEAD_ROWS] for top, at in pairs]
        notes, others = [*dict.fromkeys(notes + header.notes)], others + 1
        separators.add(header.separator)
    if not others:
        return first, pieces
    return replace(
        first,
        name=f"{first.name} and {others} more",
        # Files with another separator may be spelt otherwise.
        head=head if len(separators) == 1 else [()] * len(head),
        notes=[f"Read {others + 1} files as one table.", *notes],
    ), pieces
