"""Write a file whole or not at all, and say where caches go."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path, which replaces `path` only if the block succeeds.

    The draft has the same suffix, for writers that choose a format by it.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with atomic_write(f"{folder}/note.txt") as draft:
    ...         _ = draft.write_text("done")
    ...     os.listdir(folder)
    ['note.txt']
    """
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write `{path}`: it is a folder.")
    if path.exists() and not path.is_file():  # a pipe or device must not be replaced
        yield path
        return
    target = path.resolve()  # write through a link, as open() does
    draft = target.with_name(f".draft-{secrets.token_hex(8)}{''.join(path.suffixes)}")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise type(error)(f"Cannot write `{path}`: {error.strerror}.") from None
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def cache_folder() -> Path:
    """Return the folder for what can be fetched or computed again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "snapline"
