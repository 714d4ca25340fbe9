"""Encode a tall table's pieces, and add up what they hold. This runs where they lie."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from snapline.data import Rows, budget, storage
from snapline.data.parts import Parts
from snapline.tables.columns import Floats, take_all
from snapline.tables.learning.examples import Examples
from snapline.tables.learning.training import as_rows, less_offset, target_totals
from snapline.tables.options import Options
from snapline.tables.reading import Table
from snapline.tables.tall.assignment import FoldAssignment
from snapline.tables.tall.oversampling import Oversampling
from snapline.tables.tall.sampling import lots
from snapline.tables.tall.scan import batch_of
from snapline.tables.tall.squares import grams_of, level_sums
from snapline.tables.tall.texts import with_ngrams
from snapline.tables.terms.encoding import Encoding
from snapline.tables.terms.features import Feature, design_matrix, rescaled
from snapline.tables.terms.target import Target
from snapline.tables.validating.folds import FOLDS, Chosen

_SMALLEST_CUT = 2**22  # bytes


def batches(
    table: Table, options: Options, unit: float, row_bytes: int
) -> Parts[Examples]:
    """Return the rows in use, with weights in this `unit`.

    Pieces are cut finer where encoding, at `row_bytes` a row, would swell them.
    """
    most = 2 * max(budget.piece_bytes(), _SMALLEST_CUT) // row_bytes + 1
    positions, starts, cuts = [], [], []
    for position, (start, stop) in enumerate(pairwise([*table.starts, table.n_rows])):
        count = -((start - stop) // most)
        positions += [position] * count
        starts += [start] * count
        cuts += [*pairwise((stop - start) * i // count for i in range(count + 1))]
    return table.parts.pick(positions).map(partial(_batch, options, unit), starts, cuts)


def _batch(
    options: Options, unit: float, piece: Table, start: int, cut: tuple[int, int]
) -> Examples:
    columns: Any = take_all({**piece.columns}, slice(*cut))
    piece = replace(piece, columns=columns, n_rows=cut[1] - cut[0])
    batch = batch_of(options, piece, start + cut[0])[0]
    return replace(batch, weights=batch.weights / unit)


@dataclass(frozen=True)
class Coder:
    """All that a piece needs to be told. Terms are measured from `centre`."""

    target: Target
    encoding: Encoding
    assignment: FoldAssignment
    n_rows: int
    centre: Floats
    target_centre: float
    # Folds up to this one are only ever used together, so they make one set of rows.
    last_merged: int
    texts: list[str]  # the columns whose n-grams are counted
    absorbed: int | None  # the feature whose levels are summed apart from the squares

    def sets(self, folds: Any) -> NDArray[np.int8]:
        return np.maximum(np.asarray(folds, np.int8) - self.last_merged, 0)

    def rows(
        self,
        folds: Chosen | None,
        scale: Floats | None,
        present: NDArray | None,
        batch: Examples,
    ) -> Rows:
        """Encode the rows of these folds, and standardise them if given a `scale`."""
        batch = with_ngrams(batch, self.texts)
        if folds is not None:
            batch = batch.where(np.isin(self.assignment.deal(batch).fold, folds))
        features, y, offset = self.encode(batch, scale)
        X = design_matrix(features, self.n_rows)
        return as_rows(X, y, batch.weights, self.target, present)._replace(
            offset=offset
        )

    @np.errstate(over="ignore", invalid="ignore")
    def measure(
        self,
        has_squares: bool,
        basis: Floats | None,
        oversampling: Oversampling | None,
        piece: Examples,
    ) -> tuple[Any, ...]:
        """Return what `TallRows` adds up, in this order.

        The piece's `Shares`, each set's totals, the `TermMoments`, each set's Gram matrix
        and sums by level, and the rows drawn with `oversampling`.
        """
        batch = with_ngrams(piece, self.texts)
        sets = self.sets(self.assignment.deal(batch).fold)
        shares = Shares.of(batch, sets, FOLDS - self.last_merged)
        counts = shares.rows
        if has_squares:
            order = np.argsort(sets, kind="stable")
            batch, sets = batch.take(order), sets[order]
        features, y, _ = self.encode(batch, np.ones(len(self.centre)))
        totals = [
            target_totals(y[sets == each], batch.weights[sets == each], self.target)
            for each in range(len(counts))
        ]
        ends = Feature([""], np.ones(len(y))), Feature([""], y - self.target_centre)
        A = design_matrix([*features, *ends], self.n_rows)
        moments, by_level = TermMoments.of(A, lots(batch)), np.zeros(0)
        if self.absorbed is not None:
            levels = features.pop(self.absorbed)
            assert levels.slots is not None
            A = design_matrix([*features, *ends], self.n_rows)
            shape = len(counts), len(levels.terms) + 1
            by_level = level_sums(A, batch.weights, (sets, levels.slots + 1), shape)
        return (
            [shares],
            np.array(totals),
            moments,
            grams_of(A, batch.weights, counts, basis) if has_squares else 0,
            by_level,
            oversampling.draw(piece, features, y) if oversampling else 0,
        )

    def encode(
        self, batch: Examples, scale: Floats | None
    ) -> tuple[list[Feature], NDArray, Floats | None]:
        features = self.encoding.features(batch.columns)
        if scale is not None:
            features = rescaled(features, self.centre, scale)
        y = self.target.encode(batch.columns[self.target.column])
        return features, *less_offset(
            y, self.target.offsets(batch.columns), self.target
        )


class Shares(NamedTuple):
    """Each set's rows in one piece, their weight, and how many do not weigh 1."""

    rows: NDArray[np.intp]
    weight: NDArray
    weighted: NDArray
    last_position: int

    @classmethod
    def of(cls, batch: Examples, sets: NDArray[np.int8], n_sets: int) -> "Shares":
        return cls(
            np.bincount(sets, None, n_sets),
            np.bincount(sets, batch.weights, n_sets),
            np.bincount(sets, batch.weights != 1, n_sets),
            int(batch.positions.max(initial=-1)),
        )


@dataclass(frozen=True)
class TermMoments:
    """Three sums of each term and then the target, and their lowest and highest.

    The sums are of values, of squares, and of values times their rows' lots. The last
    tells apart any terms that are not the same in every row.
    """

    sums: Floats
    ranges: Floats

    @classmethod
    def of(cls, A: Any, lots: Floats) -> "TermMoments":
        """Measure the columns of [X, 1, y]."""
        if not A.shape[0]:
            zeros = np.zeros((3, A.shape[1] - 1))
            return cls(zeros, zeros[:2] + np.array([[np.inf], [-np.inf]]))
        is_sparse = storage.is_sparse(A)
        A = A.tocsc() if is_sparse else A
        squares = (A * A).sum(axis=0) if is_sparse else np.einsum("ij,ij->j", A, A)
        ranges = [A.min(axis=0), A.max(axis=0)]
        ranges = [each.toarray() for each in ranges] if is_sparse else ranges
        # BLAS would round two equal columns differently.
        marks = lots @ A if is_sparse else np.einsum("ij,i->j", A, lots)
        sums = [A.sum(axis=0), squares, marks]
        return cls(np.delete(sums, -2, axis=1), np.delete(ranges, -2, axis=1))

    def __add__(self, other: "TermMoments") -> "TermMoments":
        both = np.vstack([self.ranges, other.ranges])
        ranges = np.array([both[::2].min(0), both[1::2].max(0)])
        return TermMoments(self.sums + other.sums, ranges)
