"""Pictures as a table: their files, and the class that each one's folder gives."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from snapline.tables.columns import text_column
from snapline.tables.embedding.suffixes import is_picture_name
from snapline.tables.reading import Table, Text, find_files
from snapline.tables.words import counted, listed

FILE, LABEL = "file", "label"
SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
MOST_NAMED = 50


def is_picture_folder(data: Any) -> bool:
    if not isinstance(data, str | os.PathLike) or not Path(data).expanduser().is_dir():
        return False
    return any(map(_is_picture, _entries(Path(data).expanduser(), set())))


def are_picture_files(data: Any) -> bool:
    """Whether `data` is a picture's path, a glob of such, or a list of them."""
    names = data if isinstance(data, list | tuple) else [data]
    if isinstance(data, str):
        names = [data, *glob.glob(os.path.expanduser(data), recursive=True)]
    return any(
        isinstance(name, str | os.PathLike) and is_picture_name(name) for name in names
    )


def folder_table(
    data: str | os.PathLike[str], column: str = FILE, label: str | None = LABEL
) -> Table:
    """List a folder's pictures in order. Given `label`, subfolders are the classes."""
    folder = Path(data).expanduser()
    entries = [path.relative_to(folder) for path in _entries(folder, set())]
    pictures = [path for path in entries if _is_picture(path)]
    notes = _left_out([p for p in entries if not _is_picture(p)], "is not a picture")
    columns: dict[str, Any] = {}
    if label is not None:
        loose = [path for path in pictures if len(path.parts) == 1]
        notes += _left_out(loose, "is in no class's folder")
        pictures = [path for path in pictures if len(path.parts) > 1]
        columns[label] = text_column([_legible(path.parts[0]) for path in pictures])
        _check_classes(folder, columns[label].levels, pictures)
        subfolders = {path.name for path in folder.iterdir() if path.is_dir()}
        used = {path.parts[0] for path in pictures} | set(map(str, entries))
        notes += _left_out([*map(Path, sorted(subfolders - used))], "holds no picture")
    paths = [str(folder / path) for path in pictures]
    return _table(_legible(folder.resolve().name), column, paths, columns, notes)


def files_table(data: Any, column: str) -> Table:
    if isinstance(data, list | tuple):
        paths = [os.path.expanduser(path) for path in data]
    else:
        paths = sorted(map(str, find_files(data)))
    return _table("the pictures", column, paths, {}, [])


def legible(column: Text) -> Text:
    """Return a column of files' names that is fit to be written out."""
    return Text(column.codes, [*map(_legible, column.levels)])


def _table(
    name: str, column: str, paths: list[str], others: dict[str, Any], notes: list[str]
) -> Table:
    columns = {column: text_column(paths), **others}
    return Table.of(name, len(paths), columns, notes, lambda row: _legible(paths[row]))


def _entries(folder: Path, above: set[Path]) -> Iterator[Path]:
    """Yield the files at any depth. A hidden folder, or a loop, stands for itself."""
    above = above | {folder.resolve()}
    for path in sorted(folder.iterdir()):
        if path.is_dir() and not _is_hidden(path) and path.resolve() not in above:
            yield from _entries(path, above)
        else:
            yield path


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name in ("__MACOSX", "@eaDir")


def _is_picture(path: Path) -> bool:
    return is_picture_name(path) and not _is_hidden(path)


def _legible(name: str) -> str:
    """A name that is not UTF-8 cannot be printed or saved as it is."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _left_out(paths: list[Path], why: str) -> list[str]:
    names = listed((_legible(str(path)) for path in paths), MOST_NAMED, in_full=True)
    return [f"Left out, since it {why}: {names}."] * bool(paths)


def _check_classes(folder: Path, classes: list[str], pictures: list[Path]) -> None:
    if not classes:
        raise ValueError(
            f"The pictures in `{folder}` have no classes. Put them in one subfolder "
            "for each class."
        )
    are_nested = any(len(path.parts) > 2 for path in pictures)
    if are_nested and {name.lower() for name in classes} <= SPLITS:
        raise ValueError(
            f"`{folder}` holds {counted(len(classes), 'part')} of a data set, not "
            f"classes: {listed(classes)}. Name one of those folders."
        )
