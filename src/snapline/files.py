"""Write a file whole or not at all, and say where caches go."""

import errno
import os
import secrets
import stat
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

_IF_LOCKED = " If it is open in another program, close it there."  # as on Windows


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
    failure = f"Cannot write `{path}`"
    mode = path.stat().st_mode if path.exists() else 0
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(f"{failure}: it is a folder.")
    if mode and not stat.S_ISREG(mode):  # a pipe or device must not be replaced
        yield path
        return
    target = path.resolve() if path.is_symlink() else path.absolute()  # as open() does
    draft = target.with_name(f".draft-{secrets.token_hex(8)}{''.join(path.suffixes)}")
    try:
        with explaining(failure):  # in here, or Ctrl-C just after it would leave it
            draft.touch(exist_ok=False)
        if mode:
            draft.chmod(stat.S_IMODE(mode))
        yield draft
        with explaining(failure), draft.open("rb+", buffering=0) as written:
            os.fsync(written.fileno())
        with explaining(failure, _IF_LOCKED, PermissionError):
            os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            draft.chmod(stat.S_IWRITE)  # Windows deletes no read-only file
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError) and _concerns(error, draft):
            reason = f"{failure}: {error.strerror}." if error.strerror else str(error)
            raise type(error)(reason.replace(str(draft), str(path))) from None
        raise


def _concerns(error: OSError, draft: Path) -> bool:
    """A write to a full disk does not say which file it was to."""
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return draft.name in str(error) or (is_full and not error.filename)


@contextmanager
def explaining(
    failure: str, remedy: str = "", remedied: type[OSError] = OSError
) -> Iterator[None]:
    """Put what was being done in front of the system's reason for refusing it."""
    try:
        yield
    except BrokenPipeError:  # the reader has left, as `head` does
        raise
    except OSError as error:
        remedy *= isinstance(error, remedied)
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
