"""A tall table's encoded rows: their sums, their sample, and sources for solvers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from snapline import progress
from snapline.data import MemorySource, Rows, Source, storage
from snapline.data.part_source import Contents, PartSource
from snapline.tables.columns import Floats, Ngrams, take_all
from snapline.tables.learning.examples import Examples
from snapline.tables.learning.statistics import ColumnStatistics
from snapline.tables.learning.training import (
    HeldTraining,
    Training,
    check_magnitudes,
    less_offset,
)
from snapline.tables.options import Options
from snapline.tables.reading import TableParts
from snapline.tables.spellings import merge_all
from snapline.tables.tall.assignment import FoldAssignment
from snapline.tables.tall.oversampling import Oversampling
from snapline.tables.tall.pieces import Coder, batches
from snapline.tables.tall.sampling import Drawn, Lottery, sample_size
from snapline.tables.tall.squares import LevelSquares, Squares
from snapline.tables.tall.texts import with_ngrams
from snapline.tables.terms.encoding import Encoding
from snapline.tables.terms.features import Feature, is_stored_sparse
from snapline.tables.terms.target import Target
from snapline.tables.validating.folds import Chosen
from snapline.tables.validating.penalties import ROWS_TO_SPARE

MOST_SQUARED_TERMS = 1_200  # each piece sends a square matrix of them for each fold
FEW_PASSES_UP_TO = 1_000  # coefficients; for more, the encoded rows are worth keeping
SPARE_ENTRIES = 2**20  # of encoded rows, from which a solver draws its own sample

Encode = Callable[[Examples], Rows]


class TallRows:
    """Makes the second pass over a tall table, and offers its rows to learn from.

    That pass measures the terms. For least squares it also sums the squares of each
    fold, and where a class or a term is rare it draws more of its rows into `sample`.
    Rows that are equal in the columns `alike` share a fold.
    """

    def __init__(
        self,
        table: TableParts,
        statistics: ColumnStatistics,
        options: Options,
        target: Target,
        encoding: Encoding,
        alike: list[str],
        hold_out: bool,
    ) -> None:
        self.target, self.is_large = target, table.is_large
        n_rows, unit = statistics.n_rows, statistics.weight_unit
        batch = replace(statistics.sample, weights=statistics.sample.weights / unit)
        lottery = Lottery(statistics.anchors)
        one_row = encoding.features(take_all(batch.columns, slice(1)))
        width = stored_width(one_row, batch, n_rows)
        affordable = affordable_rows(width, target) / n_rows
        self.chance = self.share = min(statistics.chance, affordable)
        batch = lottery.thinned(batch, self.chance)
        assignment = FoldAssignment.of(
            options, alike, statistics.case_sensitive
        ).fitted(batch)
        self.all_folds = assignment.deal(batch).all
        self.terms, centre, scale = _provisional_units(encoding, batch, target)
        self.size = len(self.terms) * target.n_scores
        absorbed, self.span = None, None
        if target.is_least_squares and self.size > MOST_SQUARED_TERMS:
            absorbed, self.span = _many_levels(one_row, len(encoding.products))
        y = target.encode(batch.columns[target.column])
        y = less_offset(y, target.offsets(batch.columns), target)[0]
        self.coder = Coder(
            target,
            encoding,
            assignment,
            n_rows,
            centre,
            target_centre=float(y.mean()),
            last_merged=len(self.all_folds) - 3 if hold_out else 0,
            texts=[k for k, each in batch.columns.items() if isinstance(each, Ngrams)],
            absorbed=absorbed,
        )
        self.mean_weight = statistics.total_weight / n_rows / unit
        self.batches = batches(table, options, unit, 8 * width)
        self.spare = Lottery().thinned(
            batch, max(SPARE_ENTRIES // width, 2048) / n_rows
        )

        oversampling = None
        if not target.is_least_squares:
            class_rows = target.class_rows(statistics.columns[target.column])
            features = self.coder.encode(batch, np.ones(len(centre)))[0]
            oversampling = Oversampling.of(features, class_rows, self.chance, lottery)
            del features
        drawn = self._measure(scale, oversampling)
        self.has_rare_terms = bool(oversampling and oversampling.boosts)
        if oversampling:
            batch = with_ngrams(drawn.joined(), self.coder.texts)
            columns = merge_all(batch.columns, statistics.case_sensitive)[0]
            batch = replace(batch, columns=columns)
            self.share = oversampling.share
        self.sample, self.is_even = batch, lottery.wins(batch, self.chance)
        self.folds = assignment.deal(batch)

    def _measure(self, scale: Floats, oversampling: Oversampling | None) -> Drawn:
        has_squares = self.target.is_least_squares and self.size <= MOST_SQUARED_TERMS
        measure = partial(self.coder.measure, has_squares or bool(self.span))
        progress.report("measuring the terms")
        sums = self.batches.map(partial(measure, None, oversampling)).total()
        self.shares, self.totals, moments, grams, by_level, drawn = sums

        centres = np.append(self.coder.centre, self.coder.target_centre)
        largest = np.abs(moments.ranges + centres).max(0)
        check_magnitudes(zip([*self.terms, self.target.column], largest, strict=True))
        self.ranges = moments.ranges[:, :-1]
        mean, square = moments.sums[:2] / self.coder.n_rows
        spreads = np.sqrt(np.maximum(square - mean**2, 0))
        self.spreads, self.target_spread = spreads[:-1], float(spreads[-1])
        self.scale = np.where(np.isnan(scale), self.spreads, scale)
        self.scale[self.scale == 0] = 1
        marks = np.vstack([moments.sums, centres])[:, :-1]
        _, firsts, kinds = np.unique(marks, True, True, axis=1)
        self.first_copies = firsts[kinds]

        def again(basis: Floats) -> Floats:
            progress.report("measuring nearly dependent terms")
            return self.batches.map(partial(measure, basis, None)).total()[3]

        self.squares: Squares | LevelSquares | None = None
        if has_squares:
            self.squares = Squares.of(grams, again)
        elif (
            self.span and (found := LevelSquares(grams, by_level, self.span)).has_digits
        ):
            self.squares = found
        return drawn

    @property
    def has_every_fold(self) -> bool:
        """Whether all the rows of any folds can be fitted without another pass."""
        return self.squares is not None

    @property
    def sample_is_thin(self) -> bool:
        """Whether a model of the sample would score visibly worse than one of all."""
        is_few = len(self.sample.weights) < ROWS_TO_SPARE * self.size
        return is_few and not self.has_every_fold

    def training(self, folds: Chosen | None) -> Training:
        """Return all the rows of these folds, or of the table."""
        return _TallTraining(self, folds)

    def observed(self, describe: Callable[[Examples], dict[str, Any]]) -> Source:
        """Return the rows, and not their sums, with the arrays from `describe`."""
        rows = _TallTraining(self, None)
        encode = partial(self.coder.rows, None, None, rows.present)
        return rows._streamed(None, partial(_described, encode, describe))


def _described(encode: Encode, describe: Any, batch: Examples) -> Rows:
    return encode(batch)._replace(**describe(batch))


class _TallTraining(Training):
    """All the rows of some folds. Their units are the whole table's."""

    def __init__(self, tall: TallRows, folds: Chosen | None) -> None:
        self.tall, self.folds = tall, folds
        self.target, self.terms = tall.target, tall.terms
        self.sets = np.unique(tall.coder.sets(folds or tall.all_folds)).tolist()
        self.n_rows = int(sum(each.rows[self.sets].sum() for each in tall.shares))
        self.totals = tall.totals[self.sets].sum(0)
        self.mean_weight, self.target_spread = tall.mean_weight, tall.target_spread
        self.share_that_chose = 1.0 if tall.has_every_fold else tall.share
        self.first_copies = tall.first_copies

    def source(self) -> Source:
        return self._source(None)

    def standardised(self) -> tuple[Source, Floats, Floats]:
        return self._source(self.tall.scale), self.tall.coder.centre, self.tall.scale

    def spreads(self) -> Floats:
        return self.tall.spreads

    def _source(self, scale: Floats | None) -> Source:
        tall, coder = self.tall, self.tall.coder
        if tall.squares is not None:
            shift = np.append(coder.centre * (scale is None), coder.target_centre)
            units = np.ones(len(shift)) if scale is None else np.append(scale, 1)
            return MemorySource.of(
                tall.squares.rows(self.sets, shift, units), self.terms
            )
        return self._streamed(
            scale, partial(coder.rows, self.folds, scale, self.present)
        )

    def _streamed(self, scale: Floats | None, encode: Encode) -> Source:
        tall, coder = self.tall, self.tall.coder
        progress.report("preparing the rows")
        parts = tall.batches.map(encode)
        is_brief = tall.is_large and tall.size <= FEW_PASSES_UP_TO and not coder.texts
        parts = parts if is_brief else parts.keep()
        source = PartSource(parts, self.terms, contents=self._contents(encode))
        if self.folds is None:
            low, high = (
                tall.ranges + coder.centre if scale is None else tall.ranges / scale
            )
            source.ranges = low, high
        return source

    def _contents(self, encode: Encode) -> list[Contents]:
        """Say what each piece holds of these rows, which saves a pass to count them."""
        tall, coder, spare = self.tall, self.tall.coder, self.tall.spare
        spare = spare.where(
            np.isin(coder.sets(coder.assignment.deal(spare).fold), self.sets)
        )
        rows = encode(spare)
        X, n_spare = rows.X, len(rows.y)
        stored = (
            X.size / n_spare if n_spare else X.shape[1]
        )  # in a row; about, if sparse
        lasts = np.maximum.accumulate([each.last_position for each in tall.shares])
        ends = np.searchsorted(spare.positions, lasts, "right").tolist()
        contents = []
        for shares, (start, stop) in zip(
            tall.shares, pairwise([0, *ends]), strict=True
        ):
            n_rows = int(shares.rows[self.sets].sum())
            contents.append(
                Contents(
                    n_rows=n_rows,
                    n_columns=X.shape[1],
                    n_stored=round(n_rows * stored),
                    total_weight=float(shares.weight[self.sets].sum()),
                    is_weighted=bool(shares.weighted[self.sets].any()),
                    has_offset=rows.offset is not None,
                    is_sparse=storage.is_sparse(X),
                    dtype=X.dtype,
                    length=n_rows,
                    spare=rows.pick(X[start:stop], slice(start, stop)),
                )
            )
        return contents


def affordable_rows(width: int, target: Target) -> int:
    """Powers, dates and classes can make a row much wider than its columns."""
    return sample_size((width + target.n_scores) // 2)


def stored_width(features: list[Feature], batch: Examples, n_rows: int) -> int:
    """Return about how many numbers an encoded row takes."""
    if is_stored_sparse(features, n_rows):
        texts = (each for each in batch.columns.values() if isinstance(each, Ngrams))
        ngrams = sum(each.values.nnz for each in texts) // len(batch.weights)
        return 3 * len(features) + 2 * ngrams
    return 1 + sum(len(feature.terms) for feature in features)


def _many_levels(
    features: list[Feature], n_products: int
) -> tuple[int | None, slice | None]:
    """Find a column's levels that leave few other terms: their feature and terms."""
    sizes = [len(feature.terms) for feature in features]
    position = int(np.argmax(sizes[: len(sizes) - n_products]))
    others = sum(sizes) - sizes[position] + 2
    if features[position].slots is None or others * sum(sizes) > MOST_SQUARED_TERMS**2:
        return None, None
    return position, slice(sum(sizes[:position]), sum(sizes[: position + 1]))


def _provisional_units(
    encoding: Encoding, sample: Examples, target: Target
) -> tuple[list[str], Floats, Floats]:
    """Return the terms, centres to measure from, and scales: NaN if a spread serves."""
    y = target.encode(sample.columns[target.column])
    rows = HeldTraining(encoding.features(sample.columns), y, sample.weights, target)
    rows.check()
    centres, scales = [], []
    for feature in rows.features:
        _, centre, scale = feature.standardised()
        centres.append(centre)
        scales.append(scale * np.nan if feature.is_single else scale)
    return rows.terms, np.hstack(centres), np.hstack(scales)
