"""The JSON document around every saved model, with its format, version and kind."""

import codecs
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from snapline.arrays import Array
from snapline.files import atomic_write

FORMAT, VERSION = "snapline model", 2
# Nobody reads more coefficients than this, and decimals make them slow to load.
MOST_DECIMALS = 100_000


class Packed(msgspec.Struct):
    """Coefficients as little-endian float64, row by row. JSON holds them in base64."""

    shape: list[Annotated[int, msgspec.Meta(gt=0)]]
    float64: bytes


def write(
    path: str | os.PathLike[str],
    kind: str,
    content: dict[str, Any],
    is_poisson: bool = False,
) -> None:
    """Write the lowest version that holds the model, so that most readers open it."""
    coef = content["coef"]
    if is_packed := np.size(coef) > MOST_DECIMALS:
        data = _finite(np.ascontiguousarray(coef, "<f8")).data.cast("B")
        content = content | {"coef": {"shape": list(coef.shape), "float64": data}}
    version = 2 if is_poisson or is_packed else 1
    whole = {"format": FORMAT, "version": version, "kind": kind, **content}
    with atomic_write(path) as draft, draft.open("wb") as file:
        file.writelines(_laid_out(whole))
        file.write(b"\n")


def _laid_out(value: Any, indent: bytes = b"\n") -> Iterator[bytes]:
    """Indent the JSON, but keep a list of numbers or names on one line."""
    if isinstance(value, dict) and value:
        parts = [(msgspec.json.encode(k) + b": ", v) for k, v in value.items()]
        mark, closing = b"{", b"}"
    elif _is_nested(value):
        parts, mark, closing = [(b"", each) for each in value], b"[", b"]"
    else:
        yield _line(value.tolist() if isinstance(value, np.ndarray) else value)
        return
    inner = indent + b"  "
    for label, part in parts:
        yield mark + inner + label
        yield from _laid_out(part, inner)
        mark = b","
    yield indent + closing


def _is_nested(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 1
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)


def _line(value: Any) -> bytes:
    line = msgspec.json.encode(value, enc_hook=np.generic.item)
    # msgspec writes NaN as null: refuse it.
    if not isinstance(value, memoryview | None) and b"null" in line:
        json.dumps(value, allow_nan=False)
    return line


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the document, if it is a whole model file of a version known here."""
    try:
        with Path(path).expanduser().open("rb") as file:
            # A table given in the model's place may be too large to read.
            start = file.peek().removeprefix(codecs.BOM_UTF8).lstrip()
            raw = file.read() if start[:1] in b"{" else b"null"
    except OSError as error:
        raise type(error)(f"Cannot read `{path}`: {error.strerror}.") from None
    try:
        content = msgspec.json.decode(raw.removeprefix(codecs.BOM_UTF8))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"`{path}` is cut off or damaged: {error}.") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"`{path}` is not a snapline model file.")
    version = content.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"`{path}` is a model file of version {version}, which is newer than this "
            f"snapline can read (version {VERSION}). Upgrade snapline."
        )
    if version not in range(1, VERSION + 1):
        raise ValueError(f"`{path}` is damaged: it has no valid version.")
    return content


def as_array(coef: list[Any] | Packed) -> Array:
    """Return a file's coefficients: numbers, or rows of them."""
    try:
        if not isinstance(coef, Packed):
            return np.array(coef, float)
        values = np.frombuffer(coef.float64, "<f8").reshape(coef.shape)
    except ValueError:
        raise ValueError("the rows of its `coef` differ in length") from None
    return _finite(values.astype(float))


def _finite(coef: Array) -> Array:
    if not np.isfinite(coef).all():
        raise ValueError("its coefficients are not all finite")
    return coef
