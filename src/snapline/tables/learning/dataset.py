"""All the rows in use, encoded, and those of them that validate."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from snapline import progress
from snapline.data import budget
from snapline.data.part_source import contents_of
from snapline.tables.columns import Ngrams
from snapline.tables.learning.encoded import Coder, EncodedRows
from snapline.tables.learning.oversampling import Oversampling
from snapline.tables.learning.squares import LevelSquares, Squares, SquaresPlan
from snapline.tables.learning.training import TrainingRows
from snapline.tables.rows.examples import Examples
from snapline.tables.rows.folds import Chosen, Folds, RowKey
from snapline.tables.rows.sampling import lots
from snapline.tables.rows.statistics import ColumnStatistics
from snapline.tables.spellings import merge_all
from snapline.tables.terms.features import Feature, is_stored_sparse
from snapline.tables.terms.plan import TermPlan

FEW_PASSES_UP_TO = 1_000  # coefficients; for more, the encoded rows are worth keeping
LEAST_SPARE = 2**22  # bytes of encoded rows, from which a solver draws its own sample

ONE_FOLD = Folds(RowKey(), 0, 1, False, np.zeros(1), np.zeros((2, 1), np.intp))


class Dataset:
    """`whole` is all the rows, and `sample` those that validate, each in a `fold`.

    A held table is its own sample. A tall one takes a second pass, which measures the
    terms. For least squares it also sums each fold's squares, and otherwise it draws
    more rows of any rare class. The sample is then weighted as if each row had
    had the chance `share`, and `is_even` marks the rows that had the same chance.
    """

    def __init__(
        self,
        stats: ColumnStatistics,
        plan: TermPlan,
        coder: Coder,
        folds: Folds = ONE_FOLD,
    ) -> None:
        self.stats, self.plan, self.coder, self.folds = stats, plan, coder, folds
        weights = stats.sample.weights / stats.weight_unit
        self.sample = replace(stats.sample, weights=weights)
        self.whole = TrainingRows.of(coder(self.sample))
        self.whole.check()
        self.share = stats.chance
        self._squares: Squares | LevelSquares | None = None
        if stats.table is not None:
            self._measure_pieces(stats.table.is_large)
        if folds is not ONE_FOLD:
            self.fold, self.batch = folds.assign(self.sample)
            self.is_even = lots(self.sample) < stats.chance

    @property
    def class_shares(self) -> list[float]:
        totals = self.whole.totals
        return (totals / totals.sum()).tolist() if self.coder.target.classes else []

    @property
    def validates_on_all(self) -> bool:
        """Whether all the rows of any folds can be fitted without another pass."""
        return not self.stats.is_tall or self._squares is not None

    def rows_of(self, folds: Chosen) -> Examples:
        return self.sample.where(np.isin(self.folds.all, folds)[self.fold])

    def training(self, folds: Chosen) -> TrainingRows:
        """Return the rows that validation fits for these folds."""
        return self.sampled(folds) if self._squares is None else self.in_full(folds)

    def sampled(self, folds: Chosen) -> TrainingRows:
        """Return the sample's rows in these folds.

        Each learns its own encoding, but a tall table has only one.
        """
        rows, coder = self.rows_of(folds), self.coder
        if not self.stats.is_tall:
            known = self.plan.settled(coder.encoding)
            coder = replace(coder, encoding=self.plan.learn(rows.columns, known))
        return TrainingRows.of(replace(coder, n_rows=len(rows.weights))(rows))

    def in_full(self, folds: Chosen) -> TrainingRows:
        """Return all of a tall table's rows in these folds, in the table's units."""
        keep = partial(_encode_folds, self.coder, self.folds, folds)
        return replace(
            self.whole,
            pieces=self._pieces.map(keep),
            sample=self.coder(self.rows_of(folds)),
            totals=self._totals[[*folds]].sum(0),
            stand_in=self._squares.rows([*folds]) if self._squares else None,
            contents=None,
        )

    def _measure_pieces(self, is_large: bool) -> None:
        stats, coder, even = self.stats, self.coder, self.whole
        width = stored_width(even.sample.features, self.sample, coder.n_rows)
        self._pieces = stats.pieces(row_bytes=8 * width)
        plan = SquaresPlan.of(even) if coder.target.family.is_quadratic else None
        oversampling = None
        if self.folds is not ONE_FOLD:
            oversampling = Oversampling.of(stats, coder.target)
        spare = max(budget.piece_bytes(), LEAST_SPARE) / coder.n_rows

        def measure(plan: SquaresPlan | None) -> tuple[Any, ...]:
            progress.report("measuring the terms")
            visit = partial(_measure, coder, self.folds, spare, oversampling, plan)
            return self._pieces.map(visit).total()

        moments, self._totals, sums, contents, drawn = measure(plan)
        has_text = any(isinstance(c, Ngrams) for c in self.sample.columns.values())
        size = len(even.names) * coder.target.n_scores
        self.whole = TrainingRows(
            self._pieces.map(coder),
            even.sample,
            moments,
            self._totals.sum(0),
            contents=contents,
            keeps=has_text or size > FEW_PASSES_UP_TO or not is_large,
        )
        self.whole.check()
        if plan:
            self._squares = plan.finish(sums, lambda other: measure(other)[2])
        if self._squares:
            stand_in = self._squares.rows([*self.folds.all])
            self.whole = replace(self.whole, stand_in=stand_in)
        if oversampling:
            rows = coder.counted(drawn.joined())
            columns = merge_all(rows.columns, stats.case_sensitive)[0]
            self.sample, self.share = replace(rows, columns=columns), oversampling.share


def stored_width(features: list[Feature], rows: Examples, n_rows: int) -> int:
    """Return about how many numbers an encoded row takes."""
    if is_stored_sparse(features, n_rows):
        texts = (each for each in rows.columns.values() if isinstance(each, Ngrams))
        ngrams = sum(each.values.nnz for each in texts) // len(rows.weights)
        return 3 * len(features) + 2 * ngrams
    return 1 + sum(feature.width for feature in features)


# What follows runs where the pieces are.


def _encode_folds(
    coder: Coder, folds: Folds, chosen: Chosen, piece: Examples
) -> EncodedRows:
    rows = coder.counted(piece)
    return coder(rows.where(np.isin(folds.assign(rows)[0], chosen)))


def _measure(
    coder: Coder,
    folds: Folds,
    spare: float,
    oversampling: Oversampling | None,
    squares: SquaresPlan | None,
    piece: Examples,
) -> tuple[Any, ...]:
    """Return the moments, totals, sums of squares, contents and rows drawn.

    `spare` is how many bytes to set aside for each row.
    """
    rows, n_folds = coder.counted(piece), len(folds.all)
    fold = folds.assign(rows)[0] if n_folds > 1 else np.zeros(len(rows.weights), int)
    if squares and n_folds > 1:
        order = np.argsort(fold.astype(np.int8), kind="stable")
        rows, fold = rows.take(order), fold[order]
    encoded = coder(rows)
    return (
        encoded.moments(),
        encoded.totals(fold, n_folds),
        squares.measure(encoded, fold, n_folds) if squares else (),
        [] if squares else [contents_of(int(spare * len(fold)), encoded.rows())],
        oversampling.draw(piece, encoded.y) if oversampling else 0,
    )
