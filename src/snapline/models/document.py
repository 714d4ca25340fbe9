"""The JSON document around every saved model, with its format, version and kind."""

import binascii
import codecs
import json
import os
from pathlib import Path
from stat import S_ISREG
from typing import Annotated, Any

import msgspec
import numpy as np
import pybase64

from snapline.arrays import Array
from snapline.files import atomic_write

FORMAT, VERSION = "snapline model", 3
# Nobody reads more coefficients than this, and decimals make them slow to load.
MOST_DECIMALS = 100_000
_NESTED = dict, list, np.ndarray
_encode = msgspec.json.Encoder(enc_hook=np.generic.item).encode


class Packed(msgspec.Struct):
    """Coefficients as little-endian float64, row by row. JSON holds them in base64."""

    shape: list[Annotated[int, msgspec.Meta(gt=0)]]
    float64: str


def write(path: str | os.PathLike[str], kind: str, content: dict[str, Any]) -> None:
    coef = np.asarray(content["coef"])
    if not (np.isfinite(coef).all() and np.isfinite(content["intercept"]).all()):
        raise ValueError("The model's coefficients are not all finite.")
    if coef.size > MOST_DECIMALS:
        data = np.ascontiguousarray(coef, "<f8").data.cast("B")
        content = content | {"coef": {"shape": coef.shape, "float64": data}}
    whole = {"format": FORMAT, "version": VERSION, "kind": kind, **content}
    with atomic_write(path) as draft, draft.open("wb") as file:
        file.writelines(_laid_out(whole))
        file.write(b"\n")


def _laid_out(value: Any, indent: bytes = b"\n") -> list[bytes]:
    """Indent the JSON, but keep a list of numbers or names on one line."""
    if isinstance(value, np.ndarray):
        value = list(value) if value.ndim > 1 else value.tolist()
    if isinstance(value, memoryview):
        return [b'"', pybase64.b64encode(value), b'"']
    if isinstance(value, dict) and value:
        parts = [(_encode(key) + b": ", part) for key, part in value.items()]
        mark, closing = b"{", b"}"
    elif isinstance(value, list) and value and isinstance(value[0], _NESTED):
        parts, mark, closing = [(b"", part) for part in value], b"[", b"]"
    else:
        line = _encode(value)
        if value is not None and b"null" in line:  # msgspec writes NaN so: refuse it
            json.dumps(value, allow_nan=False)
        return [line]
    pieces: list[bytes] = []
    inner = indent + b"  "
    for label, part in parts:
        pieces += mark + inner + label, *_laid_out(part, inner)
        mark = b","
    return [*pieces, indent + closing]


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the document, if it is a whole model file of a version known here."""
    try:
        with Path(path).expanduser().open("rb") as file:
            # A table given in the model's place may be too large to read.
            start = file.peek().removeprefix(codecs.BOM_UTF8).lstrip()
            status = os.fstat(file.fileno())
            size = status.st_size if S_ISREG(status.st_mode) else -1  # spares a copy
            raw = file.read(size) if start[:1] in b"{" else b"null"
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
        data = pybase64.b64decode_as_bytearray(coef.float64, validate=True)
        values = np.frombuffer(data, "<f8").reshape(coef.shape)
    except binascii.Error:
        raise ValueError("its `coef` is not valid base64") from None
    except ValueError:
        raise ValueError("the rows of its `coef` differ in length") from None
    if not np.isfinite(values).all():
        raise ValueError("its coefficients are not all finite")
    return values.astype(float, copy=False)
