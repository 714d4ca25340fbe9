"""Open whatever holds a table: a file, several like files, or a dataframe."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

from snapline import progress
from snapline.data import cluster
from snapline.data.parts import LocalParts, Parts, same
from snapline.errors import counted
from snapline.tables.reading.sources import converted, statistical, workbook
from snapline.tables.reading.sources.delimited import EmptyFile, open_delimited
from snapline.tables.reading.sources.frames import frame_rows, open_frame
from snapline.tables.reading.sources.parquet import open_parquet
from snapline.tables.reading.sources.paths import PARQUET_SUFFIXES, find_files, is_files
from snapline.tables.reading.sources.piece import HEAD_ROWS, Header, Opened, Piece
from snapline.tables.reading.table import Layout, ReadOptions
from snapline.tables.words import match_names, quoted, tidy

_OPENERS = {
    PARQUET_SUFFIXES: open_parquet,
    workbook.SUFFIXES: workbook.open_workbook,
    converted.JSON_SUFFIXES: converted.open_json,
    (*statistical.READERS,): statistical.open_statistical,
}
# A client alone does not say that its workers can see this machine's files.
_by_workers = ContextVar("by_workers", default=False)


@dataclass(frozen=True)
class Source:
    """A source's rows, not yet typed."""

    header: Header
    pieces: Parts[Piece]
    files: list[Piece]  # the same pieces, if they are those of files
    is_held: bool = False  # a dataframe in one piece, which the budget does not count

    @classmethod
    def of(cls, header: Header, pieces: list[Piece], is_remote: bool = False) -> Self:
        loaders = [partial(same, piece) for piece in pieces]
        parts = cluster.DaskParts.from_loaders if is_remote else LocalParts
        return cls(header, parts(loaders), pieces)

    @classmethod
    def held(cls, frame: Any) -> Self:
        """Open a pandas or Polars dataframe so that its numbers need no copy."""
        return replace(cls.of(*open_frame(frame, False)), files=[], is_held=True)

    def with_files(self, files: list[Piece]) -> "Source":
        is_remote = not isinstance(self.pieces, LocalParts)
        return Source.of(self.header, files, is_remote) if files else self

    def pick(self, positions: list[int]) -> "Source":
        files = [self.files[position] for position in positions] if self.files else []
        return replace(self, pieces=self.pieces.pick(positions), files=files)


@contextmanager
def read_by_workers() -> Iterator[None]:
    """Have files read by the Dask cluster, which sees them at the same paths."""
    token = _by_workers.set(True)
    try:
        yield
    finally:
        _by_workers.reset(token)


def open_source(source: Any, options: ReadOptions, like: Layout | None) -> Source:
    if options.first_index is not None:
        raise ValueError("--first-index is for LIBSVM files, and this is a table.")
    if cluster.is_dask(source):
        return _open_dask(source, like is not None)
    if isinstance(source, Source):
        return source
    if converted.is_stream(source):
        return Source.of(*converted.open_stream(source, like))
    if not is_files(source):
        return replace(Source.of(*open_frame(source)), files=[])
    empty: list[str] = []
    header, pieces = _stack(_open_files(source, options, like, empty))
    if empty:
        header.notes.append(
            f"Skipped {counted(len(empty), 'empty file')}, starting with {empty[0]}."
        )
    remote = _by_workers.get() and all(piece.stamp for piece in pieces)
    return Source.of(header, pieces, remote)


def _open_files(
    source: Any, options: ReadOptions, like: Layout | None, empty: list[str]
) -> Iterator[Opened]:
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
) -> Opened:
    progress.report(f"opening {name}")
    openers = (o for ends, o in _OPENERS.items() if path.name.lower().endswith(ends))
    opener = next(openers, open_delimited)
    if options.sheet is not None and opener is not workbook.open_workbook:
        raise ValueError(f"--sheet is for workbooks, and {name} is not one.")
    return opener(path, name, options, like)


def _partitioned(
    header: Header, pieces: list[Piece], folders: tuple[str, ...]
) -> Opened:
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


def _open_dask(source: Any, is_read_again: bool) -> Source:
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
    return Source(open_frame(top)[0], partitions.map(frame_rows), [])


def _top(frame: Any) -> Any:
    return frame.head(HEAD_ROWS)


def _stack(files: Iterator[Opened]) -> Opened:
    """Put files one below another, matching their columns by name."""
    first, pieces = next(files)
    head, notes, others = first.head, first.notes, 0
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
    if not others:
        return first, pieces
    return replace(
        first,
        name=f"{first.name} and {others} more",
        head=head,
        orders={},  # those of the first file may lack levels
        notes=[f"Read {others + 1} files as one table.", *notes],
    ), pieces
