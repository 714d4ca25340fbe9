"""How embeddings and n-grams become terms. The fields go into the model file."""

from typing import Self

import numpy as np

from snapline.tables.columns import Column, Embedded, Ngrams
from snapline.tables.embedding.pretrained import Identity, Kind
from snapline.tables.terms.encoders import ColumnEncoder
from snapline.tables.terms.features import Feature


class EmbeddingEncoder(ColumnEncoder, tag="embedding", frozen=True):
    """The `width` numbers that `encoder` gives. Without one, they came from a file."""

    width: int
    kind: Kind | None
    encoder: Identity | None

    @classmethod
    def learn(cls, name: str, column: Embedded) -> Self:
        return cls(name, column.values.shape[1], column.of, column.encoder)

    @property
    def terms(self) -> list[str]:
        return [f"{self.column}[{i}]" for i in range(self.width)]

    def features(self, column: Column) -> list[Feature]:
        assert isinstance(column, Embedded)
        return [Feature(self.terms, column.values, is_whole=True)]


class NgramEncoder(ColumnEncoder, tag="ngrams", frozen=True):
    """TF-IDF: (1 + log count) times `rarity`, and then each row at length 1."""

    ngrams: list[str]
    rarity: list[float]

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

    def features(self, column: Column) -> list[Feature]:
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
        names = [f'{self.column} has "{each}"' for each in self.ngrams]
        return [Feature(names, X, is_whole=True)]
