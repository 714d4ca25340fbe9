"""Write a file whole or not at all, and say where caches go."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path, which replaces `path` only if the block succeeds.

    The draft has the same suffix, for writers that choose a format by it.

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
        with explaining(f"Cannot write `{path}`"):
            draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with explaining(f"Cannot write `{path}`"), draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):  # it was never made, or has replaced `path`
            draft.unlink()


@contextmanager
def explaining(failure: str, remedy: str = "") -> Iterator[None]:
    """Put what was being done in front of the system's reason for refusing it."""
    try:
        yield
    except BrokenPipeError:  # the reader has left, as `head` does
        raise
    except OSError as error:
        raise type(error)(f"{failure}: {error.strerror}.{remedy}") from None


def making_room() -> AbstractContextManager[None]:
    """Say what to do when the temporary folder is full."""
    return explaining(
        f"Cannot write temporary data to `{tempfile.gettempdir()}`",
        " Make room there, or set TMPDIR to another folder.",
    )


def write_all(descriptor: int, content: bytes) -> None:
    """Write with no buffer, so that a full disk fails here and not at closing."""
    left = memoryview(content)
    while left:
        left = left[os.write(descriptor, left) :]


def cache_folder() -> Path:
    """Return the folder for what can be fetched or computed again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "snapline"
