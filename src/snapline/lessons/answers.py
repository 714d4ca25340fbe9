"""Keep the code last checked for each exercise, so that a reload loses nothing."""

import contextlib
from pathlib import Path

import typer

from snapline.files import atomic_write
from snapline.lessons.checking import Coding


def recall(exercise: Coding) -> str:
    """Return the learner's last answer, or else the starting code."""
    with contextlib.suppress(OSError, UnicodeError):
        if (code := _path(exercise).read_text(encoding="utf-8")).strip():
            return code
    return exercise.starter


def keep(exercise: Coding, code: str) -> None:
    path = _path(exercise)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with atomic_write(path) as draft:
        draft.write_text(code, encoding="utf-8")


def _path(exercise: Coding) -> Path:
    return Path(typer.get_app_dir("snapline"), "answers", f"{exercise.name}.py")
