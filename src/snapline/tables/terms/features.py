"""Encoded columns, and the design matrix and scores that they make together."""

from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline.tables.columns import Floats

# A matrix with more than this many cells for each one in use is stored sparse,
# unless it is small.
SPARSE_ABOVE, SMALL_MATRIX = 3, 2**20
# The length that embeddings and n-grams are scaled to. Their best penalty is then of
# much the same size as that of levels, so one penalty can serve both.
WHOLE_LENGTH = 5.0


@dataclass(frozen=True, eq=False)
class Feature:
    """The model's terms for one encoded column, in one of three forms.

    - One term: `values` is a vector.
    - A term for each level: row i holds values[i] in term slots[i], and zeros in the
      others. Where slots[i] is -1 it holds only zeros.
    - A term for each column of `values`, which is a matrix. If it `is_whole`, as an
      embedding is, its columns share one unit.
    """

    terms: list[str]
    values: Any
    slots: NDArray[np.intp] | None = None
    is_whole: bool = False

    @property
    def is_single(self) -> bool:
        return self.slots is None and self.values.ndim == 1

    @property
    def is_dense_matrix(self) -> bool:
        return isinstance(self.values, np.ndarray) and self.values.ndim == 2

    def times(self, other: "Feature") -> "Feature":
        """Multiply each term by each of the other's."""
        terms = [f"{one} * {two}" for one in self.terms for two in other.terms]
        if self.slots is None or other.slots is None:
            slots = other.slots if self.slots is None else self.slots
        else:
            slots = self.slots * len(other.terms) + other.slots
            slots[(self.slots < 0) | (other.slots < 0)] = -1
        return Feature(terms, self.values * other.values, slots)

    def spreads(self) -> Floats:
        """Return the standard deviation of each term."""
        values, n = self.values, self.values.shape[0]
        if self.is_single:
            return np.array([values.std()])
        if self.is_dense_matrix:
            return values.std(axis=0, dtype=float)
        if self.slots is None:
            mean, square = values.mean(axis=0), (values * values).mean(axis=0)
        else:
            mean, square = (
                np.bincount(self.slots + 1, power, len(self.terms) + 1)[1:] / n
                for power in (values, values * values)
            )
        return np.sqrt(np.maximum(square - mean**2, 0))

    def standardised(self) -> tuple["Feature", Floats, Floats]:
        """Return (feature - centre) / scale, with each term's centre and scale.

        Indicators keep their unit, so that the penalty shrinks a rare level the most,
        and sparse terms are not centred, so that they stay sparse.
        """
        values, zeros = self.values, np.zeros(len(self.terms))
        if self.is_single:
            low, high = values.min(), values.max()
            centre = low if low == high else values.mean()
            scale = 1.0 if low == high else values.std()
            scaled = Feature(self.terms, (values - centre) / scale)
            return scaled, zeros + centre, zeros + scale
        if self.is_whole:
            centres = zeros
            if self.is_dense_matrix:
                centres = values.mean(axis=0, dtype=float).astype(values.dtype)
                values = values - centres
            stored = values if self.is_dense_matrix else values.data
            length = float(np.linalg.norm(stored)) / values.shape[0] ** 0.5
            scale = length / WHOLE_LENGTH or 1.0
            if not self.is_dense_matrix and np.prod(values.shape) < SMALL_MATRIX / 4:
                values = values.toarray()  # few rows are fitted in their own span
            return Feature(self.terms, values / scale), zeros + centres, zeros + scale
        if self.slots is None:
            scales = abs(values).max(axis=0).toarray()
            scales[scales == 0] = 1
            return Feature(self.terms, (values * (1 / scales)).tocsr()), zeros, scales
        scale = np.sqrt(np.mean(values * values)) or 1.0
        return Feature(self.terms, values / scale, self.slots), zeros, zeros + scale


def indicator(term: str, rows: NDArray[np.bool_]) -> Feature:
    return Feature([term], np.ones(len(rows)), rows.astype(np.intp) - 1)


def _starts(features: list[Feature]) -> list[int]:
    return [0, *accumulate(len(feature.terms) for feature in features)]


def rescaled(features: list[Feature], centre: Floats, scale: Floats) -> list[Feature]:
    """Apply the centres and scales that `standardised` found for other rows."""
    changed = []
    for start, feature in zip(_starts(features), features, strict=False):
        values = feature.values
        if feature.is_single:
            values = values - centre[start]
        if feature.terms and scale[start] != 1:
            values = values / scale[start]
        changed.append(Feature(feature.terms, values, feature.slots))
    return changed


def is_stored_sparse(features: list[Feature], n_rows: int) -> bool:
    width = _starts(features)[-1]
    used = sum(len(each.terms) if each.is_dense_matrix else 1 for each in features)
    is_worth_it = width > SPARSE_ABOVE * used and n_rows * width > SMALL_MATRIX
    return is_worth_it or not all(isinstance(f.values, np.ndarray) for f in features)


def design_matrix(features: list[Feature], of_rows: int | None = None) -> Any:
    """Put the features side by side: in an array, or a CSR array if mostly zeros.

    Pieces of one matrix, `of_rows` rows in all, are all stored alike.
    """
    *starts, width = _starts(features)
    n = features[0].values.shape[0]
    if len(features) == 1 and features[0].is_dense_matrix:
        return features[0].values
    if is_stored_sparse(features, of_rows or n):
        return _sparse_matrix(features)
    X = np.zeros((width, n)).T
    for start, feature in zip(starts, features, strict=True):
        if feature.slots is None:
            X[:, start : start + len(feature.terms)] = feature.values.reshape(
                n, len(feature.terms)
            )
        else:
            rows = np.flatnonzero(feature.slots >= 0)
            X[rows, start + feature.slots[rows]] = feature.values[rows]
    return X


def _sparse_matrix(features: list[Feature]) -> Any:
    from scipy import sparse

    blocks = []
    for is_matrix, run in groupby(features, lambda feature: feature.values.ndim == 2):
        if is_matrix:
            blocks += [sparse.csr_array(feature.values) for feature in run]
            continue
        # Each row has one entry for each feature, until the zeros are taken out.
        *starts, width = _starts(plain := list(run))
        values = np.empty((len(plain[0].values), len(plain)))
        columns = np.empty(values.shape, np.int32)
        for i, (start, feature) in enumerate(zip(starts, plain, strict=True)):
            slots = 0 if feature.slots is None else feature.slots
            values[:, i], columns[:, i] = feature.values * (slots >= 0), start + slots
        ends = np.arange(
            len(values) + 1, dtype=sparse.get_index_dtype(maxval=values.size)
        ) * len(plain)
        parts = values.ravel(), columns.ravel(), ends
        blocks.append(sparse.csr_array(parts, shape=(len(values), width)))
        blocks[-1].eliminate_zeros()
    return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")


def linear_scores(
    features: list[Feature], coef: Floats, intercept: Floats, steady: bool = False
) -> Floats:
    """Return X @ coef.T + intercept, without building the levels' part of X.

    BLAS rounds a row differently beside other rows. `steady` adds term by term.
    """
    placed = list(zip(_starts(features), features, strict=False))
    scores = np.tile(intercept, (features[0].values.shape[0], 1))
    singles = {start: each.values for start, each in placed if each.is_single}
    if steady:
        for start, values in singles.items():
            scores += values[:, None] * coef[:, start]
    elif singles:
        scores += np.array(list(singles.values())).T @ coef.T[list(singles)]
    for start, feature in placed:
        own = coef.T[start : start + len(feature.terms)]
        if feature.slots is not None:
            or_zero = np.vstack([own, np.zeros(len(coef))])  # for slot -1
            scores += or_zero.take(feature.slots, axis=0) * feature.values[:, None]
        elif not feature.is_single:
            scores += feature.values @ own
    return scores
