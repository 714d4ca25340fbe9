"""The JSON document around every saved model, with its format, version and kind."""

import json
import os
from pathlib import Path
from typing import Any

import msgspec

from snapline.files import atomic_write

FORMAT, VERSION = "snapline model", 1


def write(path: str | os.PathLike[str], kind: str, content: dict[str, Any]) -> None:
    text = _laid_out({"format": FORMAT, "version": VERSION, "kind": kind, **content})
    with atomic_write(path) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def _laid_out(value: Any, indent: str = "") -> str:
    """Indent the JSON, but keep a list of numbers or names on one line."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [f"{_laid_out(k)}: {_laid_out(v, inner)}" for k, v in value.items()]
        opening, closing = "{}"
    elif isinstance(value, list) and value and isinstance(value[0], dict | list):
        lines, (opening, closing) = [_laid_out(v, inner) for v in value], "[]"
    else:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    return f"{opening}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{closing}"


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the document, if it is a whole model file of a version known here."""
    try:
        raw = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise type(error)(f"Cannot read `{path}`: {error.strerror}.") from None
    try:
        content = msgspec.json.decode(raw.removeprefix(b"\xef\xbb\xbf"))
    except (ValueError, RecursionError) as error:
        if raw.lstrip().startswith(b"{") or not raw:
            raise ValueError(f"`{path}` is cut off or damaged: {error}.") from None
        content = None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"`{path}` is not a snapline model file.")
    version = content.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"`{path}` is a model file of version {version}, which is newer than this "
            f"snapline can read (version {VERSION}). Upgrade snapline."
        )
    if version != VERSION:
        raise ValueError(f"`{path}` is damaged: it has no valid version.")
    return content
