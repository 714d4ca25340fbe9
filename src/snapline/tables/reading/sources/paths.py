"""Find the files that a path, a folder, a glob or a list stands for."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

PARQUET_SUFFIXES = (".parquet", ".pq")
TEXT_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")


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


def refuse_overwriting(inputs: list[Any], outputs: list[Any]) -> None:
    """Refuse an output that is also a file of the inputs, or another output."""
    taken: set[object] = set()
    for source in filter(is_files, inputs):
        with suppress(ValueError, OSError):  # reading will say what is wrong
            taken.update(map(_identity, find_files(source)))
    for path in filter(None, outputs):
        if (identity := _identity(Path(path).expanduser())) in taken:
            raise ValueError(f"`{path}` is given twice, and would be overwritten.")
        taken.add(identity)


def _identity(path: Path) -> object:
    """One file has many names: through links, or in another case on Windows."""
    status = path.stat() if path.is_file() else None
    return (
        (status.st_dev, status.st_ino) if status and status.st_ino else path.resolve()
    )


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
