"""How LIBSVM rows, embeddings and n-grams become numbers, as the model file has it."""

from typing import Annotated, Self

import numpy as np
from msgspec import Meta

from snapline.tables import limits
from snapline.tables.columns import Column, Embedded, Ngrams, Vectors
from snapline.tables.embedding.pretrained import Identity, Kind
from snapline.tables.terms.encoders import ColumnEncoder
from snapline.tables.terms.features import Feature

Size = Annotated[int, Meta(ge=0, le=limits.LIBSVM_INDEX + 1)]


class VectorEncoder(ColumnEncoder, tag="vectors", frozen=True):
    """Of the `width` features of a row, counted from `first`, those in `indices`.

    The others were zero in every training row, as most hashed features are.
    """

    width: Size
    first: Size
    indices: list[Size]

    def __post_init__(self) -> None:
        if np.any(
            np.diff([self.first - 1, *self.indices, self.first + self.width]) < 1
        ):
            raise ValueError("its `indices` must rise, within its `width`")

    @classmethod
    def learn(cls, name: str, column: Vectors) -> Self:
        indices = np.unique(column.values.indices) + column.first
        return cls(name, column.values.shape[1], column.first, indices.tolist())

    @property
    def names(self) -> list[str]:
        return [*map(str, self.indices)]

    def encode(self, column: Column) -> Feature:
        from scipy.sparse import csr_array

        assert isinstance(column, Vectors)
        # SciPy's own choice of columns would take memory for every one of them.
        X, wanted = column.values, np.array([*self.indices, -1]) - self.first
        places = np.searchsorted(wanted[:-1], X.indices).astype(X.indices.dtype)
        kept = wanted[places] == X.indices
        ends = np.append(0, kept.cumsum())[X.indptr].astype(X.indptr.dtype)
        shape = X.shape[0], len(self.indices)
        return Feature(csr_array((X.data[kept], places[kept], ends), shape))


class EmbeddingEncoder(ColumnEncoder, tag="embedding", frozen=True):
    """The `width` numbers that `encoder` gives. Without one, they came from a file."""

    width: Size
    kind: Kind | None
    encoder: Identity | None

    @classmethod
    def learn(cls, name: str, column: Embedded) -> Self:
        return cls(name, column.values.shape[1], column.of, column.encoder)

    @property
    def names(self) -> list[str]:
        return [f"{self.column}[{i}]" for i in range(self.width)]

    def encode(self, column: Column) -> Feature:
        assert isinstance(column, Embedded)
        return Feature(column.values, is_whole=True)


class NgramEncoder(ColumnEncoder, tag="ngrams", frozen=True):
    """TF-IDF: (1 + log count) times `rarity`, and then each row at length 1."""

    ngrams: list[str]
    rarity: list[Annotated[float, Meta(gt=0, lt=100)]]  # a logarithm

    def __post_init__(self) -> None:
        if len(self.ngrams) != len(self.rarity):
            raise ValueError("each n-gram needs one rarity")

    @classmethod
    def learn(cls, name: str, column: Ngrams, most: int) -> Self:
        """Keep the n-grams that are in the most rows, and none that is in only one."""
        n, width = column.values.shape
        rows = np.bincount(column.values.indices, minlength=width)
        names = list(column.positions)
        common = np.flatnonzero(rows > 1).tolist()
        kept = sorted(common, key=lambda i: (-rows[i], names[i]))[:most]
        rarity = np.round(1 + np.log((1 + n) / (1 + rows[kept])), 4)
        return cls(name, [names[i] for i in kept], rarity.tolist())

    @property
    def names(self) -> list[str]:
        return [f'{self.column} has "{each}"' for each in self.ngrams]

    def encode(self, column: Column) -> Feature:
        from scipy.sparse import csr_array

        assert isinstance(column, Ngrams)
        found = np.array([column.positions.get(each, -1) for each in self.ngrams], int)
        terms = np.flatnonzero(found >= 0)
        shape = column.values.shape[1], len(self.ngrams)
        weights = csr_array((np.take(self.rarity, terms), (found[terms], terms)), shape)
        damped = column.values.copy()
        damped.data = 1 + np.log(damped.data)
        X = damped @ weights
        X.sort_indices()
        X.data /= np.repeat(np.sqrt((X * X).sum(axis=1)), np.diff(X.indptr))
        return Feature(X, is_whole=True)
