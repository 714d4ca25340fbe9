"""Embed many texts or pictures: each once, a batch at a time, through the cache."""

import hashlib
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline import progress
from snapline.tables.embedding.cache import Cache, Vector
from snapline.tables.embedding.pictures import (
    UnreadablePicture,
    open_picture,
    picture_key,
)
from snapline.tables.embedding.pretrained import Kind, Pretrained

BATCH_SIZES: dict[Kind, int] = {"text": 64, "picture": 16}
# Raise this with any change to how vectors are made, to retire the cached ones.
RECIPE = 1


def embed(
    items: Sequence[Any],
    kind: Kind,
    encoder: Pretrained,
    cache: bool | str | os.PathLike[str] = True,
    batch_size: int | None = None,
    device: str | None = None,
) -> tuple[NDArray[np.float32], dict[int, str]]:
    """Return a row of length 1 for each item, and why any picture has none.

    The row of such a picture is NaN. If no item gives a row, the rows have no width.
    """
    store = Cache(f"{encoder.identity.checksum[:32]}-{kind}-{RECIPE}", cache)
    with progress.Progress("Embedding"):
        keys, faults = _keys(items, kind)
        distinct = {key: items[row] for row, key in keys.items()}
        vectors = store.read(distinct)
        waiting = [key for key in distinct if key not in vectors]
        if kind == "text":  # a batch is padded to its longest text
            waiting.sort(key=lambda key: -len(distinct[key]))
        size, unreadable = batch_size or BATCH_SIZES[kind], {}
        for start in range(0, len(waiting), size):
            done = len(distinct) - len(waiting) + start
            status = f"{done:,} of {len(distinct):,} {kind}s embedded"
            progress.report(status, done / len(distinct))
            batch = {}
            for key in waiting[start : start + size]:
                try:
                    item = distinct[key]
                    batch[key] = item if kind == "text" else open_picture(item)
                except UnreadablePicture as fault:
                    unreadable[key] = str(fault)
            if batch:
                rows = _encode([*batch.values()], kind, encoder, device)
                store.write(new := dict(zip(batch, rows, strict=True)))
                vectors |= new
    width = len(next(iter(vectors.values()), ()))
    X = np.full((len(items), width), np.nan, np.float32)
    for row, key in keys.items():
        if key in vectors:
            X[row] = vectors[key]
        else:
            faults[row] = unreadable[key]
    return X, dict(sorted(faults.items()))


def _keys(items: Sequence[Any], kind: Kind) -> tuple[dict[int, bytes], dict[int, str]]:
    keys, faults = {}, {}
    for row, item in enumerate(items):
        if kind == "text":
            keys[row] = hashlib.sha256(item.encode()).digest()
            continue
        progress.report("reading the files", row / len(items))
        try:
            keys[row] = picture_key(item)
        except UnreadablePicture as fault:
            faults[row] = str(fault)
    return keys, faults


def _encode(
    batch: list[Any], kind: Kind, encoder: Pretrained, device: str | None
) -> Vector:
    network, name = encoder.load(kind, device), encoder.identity.name
    # Unmarked, a text that looks like a picture's address could be fetched as one.
    marked = [{"image" if kind == "picture" else "text": item} for item in batch]
    try:
        rows = network.encode(
            marked,
            batch_size=len(batch),
            normalize_embeddings=True,
            show_progress_bar=False,
        )
    except Exception as error:  # each architecture raises its own
        raise ValueError(f"The encoder `{name}` failed on {kind}s: {error}") from error
    if rows.ndim != 2 or not np.isfinite(rows).all():
        raise ValueError(f"The encoder `{name}` does not give a vector for a {kind}.")
    return rows
