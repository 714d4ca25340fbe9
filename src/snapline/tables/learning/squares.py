"""Stand in for any number of rows with a few that have the same sums of squares.

Least squares sees nothing else of its rows. So the usual solvers, paths and standard
errors run on the few, for any set of folds, and make no further pass over the table.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from snapline.data import Rows, storage
from snapline.tables.columns import Floats
from snapline.tables.learning.encoded import EncodedRows
from snapline.tables.learning.training import TrainingRows
from snapline.tables.terms.features import Feature, design_matrix, spans

MOST_TERMS = 1_200  # each piece sends a square matrix of them for each fold
# Below this eigenvalue, a Gram matrix of unit columns keeps too few digits.
_WELL_CONDITIONED = 1e-5
# Eigenvalues and lengths that are only rounding, as shares of the whole.
_NO_EIGENVALUE, _NO_LENGTH = 1e-13, 1e-10

Sums = tuple[Floats, Any]  # each fold's Gram matrix, and any sums by level


@dataclass(frozen=True)
class SquaresPlan:
    """How to sum the squares of [X, 1, y] - `centre`, or of that times a `basis`.

    Where one feature has too many levels for that, its `span` is left out, and the
    other columns are summed by level.
    """

    centre: Floats
    span: slice | None = None
    basis: Floats | None = None

    @classmethod
    def of(cls, sample: TrainingRows) -> "SquaresPlan | None":
        rows, width = sample.sample, len(sample.names)
        is_single = [
            each.is_single for each in rows.features for _ in range(each.width)
        ]
        means = sample.moments.mean[:-1] * is_single
        centre = np.append(means, [0, _less_offset(rows).mean()])
        if width <= MOST_TERMS:
            return cls(centre)
        sizes = [
            each.width if each.slots is not None and np.all(each.values == 1) else 0
            for each in rows.features
        ]
        if (width - max(sizes) + 2) * width > MOST_TERMS**2:
            return None
        return cls(centre, spans(rows.features)[np.argmax(sizes)])

    @np.errstate(over="ignore", invalid="ignore")
    def measure(self, rows: EncodedRows, fold: NDArray, n_folds: int) -> Sums:
        """Sum one piece, whose rows go fold by fold."""
        weights, levels, columns = rows.examples.weights, None, []
        features = [
            *rows.features,
            *map(Feature, [np.ones(len(fold)), _less_offset(rows)]),
        ]
        for span, each in zip(spans(features), features, strict=True):
            if span == self.span:
                levels = each
            else:
                shift = self.centre[span]
                columns.append(Feature(each.values - shift) if shift.any() else each)
        A = design_matrix(columns, rows.coder.n_rows)
        grams = _grams(A, weights, np.bincount(fold, None, n_folds), self.basis)
        if levels is None or levels.slots is None:
            return grams, 0
        cells = fold * (levels.width + 1) + levels.slots + 1, np.arange(len(fold))
        marks = sparse.csr_array(
            (weights, cells), (n_folds * (levels.width + 1), len(fold))
        )
        sums = storage.to_dense(marks @ (A.tocsr() if storage.is_sparse(A) else A))
        return grams, sums.reshape(n_folds, levels.width + 1, -1)

    def finish(
        self, sums: Sums, again: Callable[["SquaresPlan"], Sums]
    ) -> "Squares | LevelSquares | None":
        """Take the sums of all the pieces. `again` measures them by another plan."""
        if self.span is None:
            return Squares.of(
                sums[0], self.centre, lambda basis: again(replace(self, basis=basis))[0]
            )
        found = LevelSquares(*sums, np.delete(self.centre, self.span), self.span)
        return found if found.has_digits else None


def _less_offset(rows: EncodedRows) -> Floats:
    return rows.y if rows.offset is None else rows.y - rows.offset


def _grams(A: Any, weights: Floats, counts: Any, basis: Floats | None) -> Floats:
    """Return the Gram matrix of A, or of A @ basis, for each run of `counts` rows."""
    totals = np.zeros((len(counts), A.shape[1], A.shape[1]))
    is_weighted = np.any(weights != 1)
    is_dense = basis is not None or not storage.is_sparse(A)
    per_row = A.shape[1] if is_dense else A.nnz // max(A.shape[0], 1) + 1
    block_rows = max(storage.BLOCK_ENTRIES // per_row, 1024)
    for total, (first, last) in zip(
        totals, pairwise([0, *counts.cumsum()]), strict=True
    ):
        for start, stop in pairwise([*range(first, last, block_rows), last]):
            block = storage.slice_rows(A, start, stop)
            total += storage.gram(
                block if basis is None else block @ basis,
                weights[start:stop] if is_weighted else None,
            )
    return totals


@dataclass(frozen=True)
class Squares:
    """For each fold, the Gram matrix of [X, 1, y] @ inverse(`back`)."""

    grams: Floats
    back: Floats
    lengths: Floats  # of the columns of [X, 1, y], over all the rows
    centre: Floats

    @classmethod
    def of(
        cls, grams: Floats, centre: Floats, again: Callable[[Floats], Floats]
    ) -> "Squares":
        """Take Gram matrices of [X, 1, y], and measure `again` if they lack digits.

        As in Cholesky QR2, the first ones show how to stretch the directions that they
        all but hide, and which part of y the columns explain.
        """
        lengths = np.sqrt(grams.sum(0).diagonal())
        is_zero, norms = lengths == 0, np.where(lengths > 0, lengths, 1)
        scaled = grams / norms / norms[:, None]
        whole = scaled.sum(0)
        if np.linalg.eigvalsh(whole + np.diag(is_zero))[0] > _WELL_CONDITIONED:
            return cls(scaled, np.diag(norms), lengths, centre)
        values, vectors = np.linalg.eigh(whole[:-1, :-1])
        roots = np.sqrt(np.maximum(values, 1e-15 * values[-1]))
        is_sound = values > _NO_EIGENVALUE * values[-1]
        explained = is_sound * (whole[-1, :-1] @ vectors) / roots
        basis, back = np.eye(len(whole)), np.eye(len(whole))
        basis[:-1, :-1], back[:-1, :-1] = vectors / roots, (vectors * roots).T
        basis[:-1, -1], back[:-1, -1] = -basis[:-1, :-1] @ explained, explained
        return cls(again(basis / norms[:, None]), back * norms, lengths, centre)

    def rows(self, folds: list[int]) -> Rows:
        root = _root(self.grams[folds].sum(0)) @ self.back
        ones = root[:, -2]
        weight = float(ones @ ones)
        mean = ones @ root / weight
        centred = root - np.outer(ones, mean)
        # A level that these rows lack must be constant, not noise that could be fitted.
        centred[:, np.linalg.norm(centred, axis=0) <= _NO_LENGTH * self.lengths] = 0
        rows, weights = _pairs(mean, centred, weight)
        rows = np.delete(rows + self.centre, -2, axis=1)
        return Rows(rows[:, :-1], rows[:, -1:], weights)


@dataclass(frozen=True)
class LevelSquares:
    """The same, where one column has too many levels for a Gram matrix.

    Its terms, `span`, are left out of each fold's `grams` and `sums` by level. A row at
    each level's mean stands in for the level, and a few more for the scatter within.
    """

    grams: Floats
    sums: Floats
    centre: Floats
    span: slice

    @property
    def has_digits(self) -> bool:
        """Whether the levels leave enough of the other terms, and of y, to measure."""
        within = self._within([*range(len(self.grams))])[2]
        within += np.diag(self.grams.sum(0).diagonal() == 0)
        within[-2, -2] = 1
        return bool(np.linalg.eigvalsh(within)[0] > _WELL_CONDITIONED)

    def rows(self, folds: list[int]) -> Rows:
        levels, sums, within, norms = self._within(folds)
        weights = sums[:, -2]
        means, host = sums / weights[:, None], weights.argmax()
        pairs, shares = _pairs(means[host], _root(within) * norms, weights[host])
        rows = np.vstack([np.delete(means, host, axis=0), pairs])
        levels = np.append(np.delete(levels, host), [levels[host]] * len(pairs))
        rows = np.delete(rows + self.centre, -2, axis=1)
        marks = sparse.eye_array(self.sums.shape[1], format="csr")[levels, 1:]
        before, after = np.split(rows[:, :-1], [self.span.start], axis=1)
        X = sparse.hstack([before, marks, after], "csr")
        return Rows(X, rows[:, -1:], np.append(np.delete(weights, host), shares))

    def _within(self, folds: list[int]) -> tuple[Any, Floats, Floats, Floats]:
        """Return the levels present, their sums, the scatter within, and its units."""
        sums = self.sums[folds].sum(0)
        sums = sums[levels := np.flatnonzero(sums[:, -2])]
        within = self.grams[folds].sum(0) - sums.T / sums[:, -2] @ sums
        within[-2] = within[:, -2] = 0
        norms = np.sqrt(self.grams.sum(0).diagonal())
        norms = np.where(norms > 0, norms, 1)
        return levels, sums, within / norms / norms[:, None], norms


def _pairs(mean: Floats, root: Floats, weight: float) -> tuple[Floats, Floats]:
    """Return rows on either side of `mean` with this scatter, and their weights."""
    steps = root * np.sqrt(len(root) / weight)
    rows = np.vstack([mean + steps, mean - steps])
    return rows, np.full(len(rows), weight / len(rows))


def _root(gram: Floats) -> Floats:
    """Return R with R.T @ R = gram. Dependent columns stay so exactly, without y."""
    values, vectors = np.linalg.eigh(gram[:-1, :-1])
    kept = values > _NO_EIGENVALUE * max(values[-1], 1)
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    explained = gram[-1, :-1] @ vectors / roots
    root = np.zeros_like(gram)
    root[: len(roots)] = np.column_stack([(vectors * roots).T, explained])
    root[-1, -1] = np.sqrt(max(gram[-1, -1] - explained @ explained, 0))
    return root
