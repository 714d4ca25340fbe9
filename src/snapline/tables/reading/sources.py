"""Open whatever holds a table: a file, several like files, or a dataframe."""

import glob
import os
import re
from collections import Counter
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
from snapline.tables.reading import workbook
from snapline.tables.reading.cells import HEAD_ROWS, Header, Piece
from snapline.tables.reading.delimited import EmptyFile, open_delimited
from snapline.tables.reading.table import Layout, ReadOptions
from snapline.tables.reading.text_files import TextFile
from snapline.tables.reading.typed import frame_rows, open_frame, open_parquet
from snapline.tables.reading.words import match_names, quoted, tidy

PARQUET_SUFFIXES = (".parquet", ".pq")
TEXT_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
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


def is_files(source: Any) -> bool:
    paths = source if isinstance(source, list | tuple) else [source]
    return bool(paths) and all(isinstance(path, str | os.PathLike) for path in paths)


def is_table_folder(source: Any) -> bool:
    """Whether `source` is a folder in which no other kind of file outnumbers tables.

    A folder of pictures often has a CSV file in it too.
    """
    if not isinstance(source, str | os.PathLike):
        return False
    folder = Path(source).expanduser()
    paths = _entries(folder) if folder.is_dir() else []
    kinds = Counter(None if _is_table_name(path) else path.suffix for path in paths)
    return 0 < kinds[None] == max(kinds.values())


def find_files(source: Any) -> list[Path]:
    """List the files of a path, folder, glob or list. A real name is no glob."""
    if isinstance(source, list | tuple):
        return [path for item in source for path in find_files(item)]
    path = Path(source).expanduser()
    if path.is_dir():
        return _folder_files(path)
    if path.exists():
        return [path]
    top = next(filter(Path.is_dir, path.parents), Path())
    names = glob.glob(str(path.relative_to(top)), root_dir=top, recursive=True)
    matches = [Path(name) for name in sorted(names, key=_natural_order)]
    if files := [match for match in matches if (top / match).is_file()]:
        wanted = [file for file in files if not _is_bookkeeping(file)]
        return [top / file for file in wanted or files]
    if matches:
        raise ValueError(
            f"`{source}` matches only folders. Give the folder above them, or add "
            'their files to the glob, as in "*/*.csv".'
        )
    raise FileNotFoundError(f"There is no file `{source}`.")


def _folder_files(folder: Path) -> list[Path]:
    if (folder / "_delta_log").exists():
        raise ValueError(
            f"`{folder}` is a Delta table, whose files may hold deleted rows. Read it "
            "with polars.scan_delta, or name the files with a glob."
        )
    if files := list(filter(_is_table_name, _entries(folder))):
        return sorted(files, key=lambda path: _natural_order(str(path)))
    raise ValueError(
        f"The folder `{folder}` holds no Parquet, CSV or TSV file. Name other files "
        f'with a glob: "{folder / "*.txt"}".'
    )


def _entries(folder: Path, *above: Path) -> Iterator[Path]:
    """Yield the files at any depth, but for the bookkeeping of Spark and the like."""
    # Unlike os.walk, this follows links, and fails where it may not look.
    for path in folder.iterdir():
        if _is_hidden(path.name):
            continue
        if path.is_symlink() and any(_holds(top, path) for top in (*above, folder)):
            continue
        yield from _entries(path, *above, folder) if path.is_dir() else [path]


def _holds(folder: Path, link: Path) -> bool:
    """Whether a link, such as `latest`, leads back to what the folder has anyway."""
    folder, target = folder.resolve(), Path(os.path.realpath(link))
    if not target.is_relative_to(folder):
        return folder.is_relative_to(target)
    is_hidden = any(map(_is_hidden, target.relative_to(folder).parts))
    return not is_hidden and (target.is_dir() or _is_table_name(target))


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_")) or name == "lost+found"


def _is_table_name(path: Path) -> bool:
    return path.name.lower().endswith(PARQUET_SUFFIXES + TEXT_SUFFIXES)


def _is_bookkeeping(path: Path) -> bool:
    """Such as `_SUCCESS`, and the drafts in `_temporary`."""
    return (path.name.startswith("_") and not path.suffix) or "_temporary" in path.parts


def _natural_order(name: str) -> list[Any]:
    """Put part2 before part10."""
    return [
        int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)
    ]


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
        return open_parquet(path, name)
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
        head=[row + cells for row in header.head],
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
        wanted = header.head[: HEAD_ROWS - len(head)]
        head = head + [[row[at] for at in order] for row in wanted]
        notes, others = [*dict.fromkeys(notes + header.notes)], others + 1
        separators.add(header.separator)
    if not others:
        return first, pieces
    return replace(
        first,
        name=f"{first.name} and {others} more",
        head=head if len(separators) == 1 else [],  # others may be spelt otherwise
        notes=[f"Read {others + 1} files as one table.", *notes],
    ), pieces
