"""A pre-trained encoder as a scikit-learn transformer."""

import os
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from snapline.tables.embedding.batches import embed
from snapline.tables.embedding.pictures import as_picture
from snapline.tables.embedding.pretrained import (
    DEFAULTS,
    Kind,
    find_again,
    find_encoder,
)
from snapline.tables.embedding.suffixes import is_picture_name
from snapline.tables.words import counted, is_null, listed


class Embedder(TransformerMixin, BaseEstimator):
    """Turn texts or pictures into float32 rows of length 1, with a frozen encoder.

    `encoder` is a Hugging Face name, `name@revision` or a folder; left out, it is the
    default for the input. `kind` is "text" or "picture", and is otherwise told from the
    input. Pictures are paths, Pillow images or arrays of bytes. `cache` is a folder,
    True for the usual one, or False. Fitting learns nothing: it fixes the encoder's
    revision, in `encoder_`.

    >>> from sklearn.pipeline import make_pipeline
    >>> from snapline import LogisticRegression
    >>> probe = make_pipeline(Embedder(), LogisticRegression(C=10))
    >>> probe[0].get_params()["cache"]
    True
    """

    def __init__(
        self,
        encoder: str | os.PathLike[str] | None = None,
        *,
        kind: Kind | None = None,
        cache: bool | str | os.PathLike[str] = True,
        batch_size: int | None = None,
        device: str | None = None,
    ) -> None:
        self.encoder = encoder
        self.kind = kind
        self.cache = cache
        self.batch_size = batch_size
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the encoder and fix its revision. `X` only shows the kind of input."""
        if self.kind not in (None, *DEFAULTS):
            raise ValueError(f'kind is "text" or "picture", not {self.kind!r}.')
        if self.batch_size is not None and self.batch_size < 1:
            raise ValueError(f"batch_size must be 1 or more, not {self.batch_size}.")
        self.kind_: Kind = self.kind or _kind_of(_items(X))
        self.encoder_ = find_encoder(self.encoder or DEFAULTS[self.kind_]).identity
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Return a row of length 1 for each text or picture."""
        check_is_fitted(self)
        items = _items(X)
        if self.kind_ == "picture":
            items = [as_picture(item, row) for row, item in enumerate(items)]
        else:
            items = [_as_text(item, row) for row, item in enumerate(items)]
            if empty := [row for row, text in enumerate(items) if not text]:
                message = f"{counted(len(empty), 'empty text')}, at {listed(empty)}."
                warnings.warn(message, stacklevel=3)
        return self._embed(items)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names `embedding0`, `embedding1` and so on."""
        check_is_fitted(self)
        blank = "" if self.kind_ == "text" else Image.new("RGB", (8, 8))
        width = self._embed([blank]).shape[1]
        return np.array([f"embedding{i}" for i in range(width)], object)

    def _embed(self, items: list[Any]) -> NDArray[np.float32]:
        # A fitted copy follows `encoder` to another folder that holds the same files.
        moved = self.encoder if os.path.isdir(self.encoder or "") else None
        encoder = find_again(self.encoder_, moved)
        X, faults = embed(
            items, self.kind_, encoder, self.cache, self.batch_size, self.device
        )
        if faults:
            named = [f"{items[row]} ({why})" for row, why in faults.items()]
            raise ValueError(f"Cannot read the picture {listed(named, in_full=True)}.")
        return X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags


def _items(X: Any) -> list[Any]:
    if isinstance(X, str | bytes | os.PathLike) or not hasattr(X, "__len__"):
        raise ValueError(
            f"Embedder takes a list of texts or pictures, not one {type(X).__name__}."
        )
    if hasattr(X, "shape") and (X := np.asarray(X)).ndim == 2:
        if X.shape[1] != 1:
            raise ValueError(
                f"Embedder takes one column of texts or paths, not {X.shape[1]}. "
                "Pictures in an array need the shape (pictures, height, width)."
            )
        X = X[:, 0]
    if not len(X):
        raise ValueError("There is nothing to embed.")
    return list(X)


def _kind_of(items: list[Any]) -> Kind:
    def is_picture(item: Any) -> bool:
        if isinstance(item, str):
            return is_picture_name(item)
        return isinstance(item, os.PathLike | Image.Image | np.ndarray)

    return "picture" if 2 * sum(map(is_picture, items)) > len(items) else "text"


def _as_text(item: Any, row: int) -> str:
    if isinstance(item, str):
        return item.strip()
    if is_null(item):
        return ""
    raise ValueError(f"Item {row} is not text, but {type(item).__name__}.")
