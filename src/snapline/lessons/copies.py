"""Editable copies of the lessons, for marimo or for Jupyter."""

import ast
import importlib
import inspect
import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from snapline.files import atomic_write
from snapline.lessons import display
from snapline.lessons.catalogue import LESSONS, Lesson
from snapline.lessons.checking import Coding

Cell = tuple[str, str]  # "code" or "markdown", and its text
_USE_OF_EXERCISE = re.compile(r"page\.(ask|feedback)\(exercises\.(\w+)")


def copy(lessons: Sequence[Lesson], folder: Path, ipynb: bool) -> dict[Path, bool]:
    """Write each lesson that the folder lacks, and tell for each path if it is new."""
    folder = folder.expanduser()
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"`{folder}` is a file. Name a folder for the copies.")
    folder.mkdir(parents=True, exist_ok=True)
    written = {}
    for lesson in lessons:
        stem = f"lesson_{LESSONS.index(lesson) + 1}_{lesson.path.stem}"
        path = folder / f"{stem}.{'ipynb' if ipynb else 'py'}"
        written[path] = not (path.exists() or path.is_symlink())
        if written[path]:
            text = as_ipynb(lesson) if ipynb else lesson.path.read_text("utf-8")
            with atomic_write(path) as draft:
                draft.write_text(text, encoding="utf-8")
    return written


def as_ipynb(lesson: Lesson) -> str:
    """Return a Jupyter notebook with working sliders and a cell for each answer.

    marimo's own export keeps marimo's widgets, which do nothing in Jupyter.
    """
    cells: list[dict[str, Any]] = [
        {"cell_type": kind, "id": f"cell-{number}", "metadata": {}, "source": text}
        | ({"execution_count": None, "outputs": []} if kind == "code" else {})
        for number, (kind, text) in enumerate(_cells(lesson))
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {"cells": cells, "metadata": {"kernelspec": kernel}}
    return json.dumps(notebook | {"nbformat": 4, "nbformat_minor": 5}, indent=1) + "\n"


def _cells(lesson: Lesson) -> Iterator[Cell]:
    source = lesson.path.read_text("utf-8")
    lines = source.splitlines()
    module = importlib.import_module(f"snapline.lessons.exercises.{lesson.path.stem}")
    for node in ast.parse(source).body:
        if not isinstance(node, ast.With | ast.FunctionDef):
            continue
        code = _code_of(node, lines)
        used = _USE_OF_EXERCISE.search(code)
        if isinstance(node, ast.With):
            code = code.replace("import marimo as mo\n", "")
            yield "code", code.replace("import page", "import jupyter as page")
        elif code.startswith("mo.md("):
            text = ast.literal_eval(code.removeprefix("mo.md"))
            yield "markdown", inspect.cleandoc(text)
        elif not (used and isinstance(exercise := getattr(module, used[2]), Coding)):
            yield "code", code
        elif used[1] == "ask":
            yield "markdown", display.heading(exercise)
            yield "code", exercise.starter
        else:
            yield "code", f"page.feedback(exercises.{used[2]}, {exercise.name})"


def _code_of(cell: ast.With | ast.FunctionDef, lines: Sequence[str]) -> str:
    """Unwrap a cell. marimo wraps each in `def _`, unless it is just one function."""
    if isinstance(cell, ast.FunctionDef) and cell.name != "_":
        return "\n".join(lines[cell.lineno - 1 : cell.end_lineno])
    body = [part for part in cell.body if not isinstance(part, ast.Return)]
    first = getattr(body[0], "decorator_list", None) or body
    return textwrap.dedent("\n".join(lines[first[0].lineno - 1 : body[-1].end_lineno]))
