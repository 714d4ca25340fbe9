"""The values of terms, and the design matrix and scores that they make together."""

from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import Floats

# A matrix with more than this many cells for each one in use is stored sparse,
# unless it is small.
SPARSE_ABOVE, SMALL_MATRIX = 3, 2**20


@dataclass(frozen=True, eq=False)
class Feature:
    """Some columns of the design matrix, in one of three forms.

    - One column: `values` is a vector.
    - A column for each of `n_slots` levels: row i holds values[i] in column slots[i],
      and zeros in the others. Where slots[i] is -1 it holds only zeros. A spline has
      several `layers` of these, which are stacked.
    - A matrix. If it `is_whole`, as an embedding is, its columns share one unit.
    """

    values: Any
    slots: NDArray[np.intp] | None = None
    n_slots: int = 0
    is_whole: bool = False

    @classmethod
    def of_levels(cls, slots: NDArray[np.intp], n_slots: int) -> "Feature":
        return cls(np.ones(len(slots)), slots, n_slots)

    @property
    def width(self) -> int:
        if self.slots is not None:
            return self.n_slots
        return 1 if self.values.ndim == 1 else self.values.shape[1]

    @property
    def is_single(self) -> bool:
        return self.slots is None and self.values.ndim == 1

    @property
    def is_dense_matrix(self) -> bool:
        is_matrix = self.slots is None and self.values.ndim == 2
        return is_matrix and isinstance(self.values, np.ndarray)

    @property
    def is_layered(self) -> bool:
        return self.slots is not None and self.slots.ndim == 2

    @property
    def n_rows(self) -> int:
        return self.values.shape[self.is_layered]

    @property
    def layers(self) -> "list[Feature]":
        """Features of the same columns, which add up to this one."""
        if not self.is_layered:
            return [self]
        assert self.slots is not None
        stacked = zip(self.values, self.slots, strict=True)
        return [Feature(values, slots, self.n_slots) for values, slots in stacked]

    def take(self, rows: NDArray[np.intp]) -> "Feature":
        """Return some rows of one column, or of levels."""
        slots = None if self.slots is None else self.slots[rows]
        return Feature(self.values[rows], slots, self.n_slots)

    def times(self, other: "Feature") -> "Feature":
        """Multiply each column by each of the other's, which vary fastest."""
        if self.is_layered or other.is_layered:
            parts = [a.times(b) for a in self.layers for b in other.layers]
            values, slots = zip(*((p.values, p.slots) for p in parts), strict=True)
            return Feature(np.array(values), np.array(slots), parts[0].n_slots)
        if self.values.ndim > 1 or other.values.ndim > 1:
            raise ValueError("a product cannot take vectors")
        if self.slots is None or other.slots is None:
            slots = other.slots if self.slots is None else self.slots
        else:
            slots = self.slots * other.width + other.slots
            slots[(self.slots < 0) | (other.slots < 0)] = -1
        return Feature(self.values * other.values, slots, self.width * other.width)


def spans(features: list[Feature]) -> list[slice]:
    """Return where each feature lies in the design matrix."""
    ends = [*accumulate(feature.width for feature in features)]
    return [*map(slice, [0, *ends], ends)]


def is_stored_sparse(features: list[Feature], n_rows: int) -> bool:
    width = sum(feature.width for feature in features)
    if not all(isinstance(feature.values, np.ndarray) for feature in features):
        return n_rows * width > SMALL_MATRIX / 4  # few rows are fitted in their span
    used = sum(each.width if each.is_dense_matrix else 1 for each in features)
    return width > SPARSE_ABOVE * used and n_rows * width > SMALL_MATRIX


def design_matrix(features: list[Feature], of_rows: int | None = None) -> Any:
    """Put the features side by side: in an array or, if mostly zeros, as level codes.

    Beside n-grams those become CSR. Pieces of one matrix, `of_rows` rows in all, are
    all stored alike.
    """
    features = [_as_matrix(each) if each.is_layered else each for each in features]
    n, places = features[0].n_rows, spans(features)
    if len(features) == 1 and features[0].is_dense_matrix:
        return features[0].values
    if is_stored_sparse(features, of_rows or n):
        return _sparse_matrix(features)
    X = np.zeros((places[-1].stop, n)).T
    for span, feature in zip(places, features, strict=True):
        values = feature.values
        if feature.slots is not None:
            rows = np.flatnonzero(feature.slots >= 0)
            X[rows, span.start + feature.slots[rows]] = values[rows]
        elif feature.is_single:
            X[:, span.start] = values
        else:
            X[:, span] = values if feature.is_dense_matrix else values.toarray()
    return X


def _as_matrix(feature: Feature) -> Feature:
    return Feature(sum(_level_codes([layer]).tocsr() for layer in feature.layers))


def _sparse_matrix(features: list[Feature]) -> Any:
    from scipy import sparse

    blocks = []
    for is_sparse, run in groupby(features, lambda each: sparse.issparse(each.values)):
        own = list(run)
        if is_sparse:
            blocks += [sparse.csr_array(each.values) for each in own]
        else:
            blocks.append(_level_codes(own))
    if len(blocks) == 1:
        return blocks[0]
    return sparse.hstack([block.tocsr() for block in blocks], format="csr")


def _level_codes(features: list[Feature]) -> Any:
    from snapline.data.level_codes import LevelCodes, recoded

    n, places = len(features[0].values), spans(features)
    dense = [each for each in features if each.slots is None]
    coded = [
        (f, at) for f, at in zip(features, places, strict=True) if f.slots is not None
    ]
    recodings: Any = [(f.slots, np.r_[at, -1]) for f, at in coded]
    values = [f.values for f, _ in coded]
    return LevelCodes(
        design_matrix(dense) if dense else np.empty((n, 0)),
        recoded(n, places[-1].stop, recodings),
        [at for _, at in coded],
        None if all((v == 1).all() for v in values) else np.column_stack(values),
    )


def linear_scores(features: list[Feature], coef: Floats, intercept: Floats) -> Floats:
    """Return X @ coef.T + intercept, without building X.

    It adds term by term, since BLAS would round a row differently beside other rows.
    """
    scores = np.tile(intercept, (features[0].n_rows, 1))
    for span, feature in zip(spans(features), features, strict=True):
        own = coef.T[span]
        if feature.slots is not None:
            or_zero = np.vstack([own, np.zeros(len(coef))])  # for slot -1
            for layer in feature.layers:
                scores += (
                    or_zero.take(np.asarray(layer.slots), 0) * layer.values[:, None]
                )
        elif feature.is_single:
            scores += feature.values[:, None] * own
        else:
            scores += feature.values @ own
    return scores
