"""A tall table's encoded rows: their sums, their sample, and sources for solvers."""

from functools import partial

import numpy as np

from snapline import progress
from snapline.data import MemorySource, Source
from snapline.data.part_source import PartSource
from snapline.tables.columns import Floats
from snapline.tables.examples import Census, Examples, merge_all_spellings
from snapline.tables.options import Options
from snapline.tables.reading import TableParts
from snapline.tables.tall.dealing import Dealer
from snapline.tables.tall.pieces import Coder, batches
from snapline.tables.tall.sampling import Batch, Drawn, sample_size
from snapline.tables.tall.squares import Squares
from snapline.tables.target import Target
from snapline.tables.terms.encoding import Encoding
from snapline.tables.terms.features import is_stored_sparse
from snapline.tables.training import HeldTraining, Training, check_magnitudes
from snapline.tables.validating.folds import Chosen
from snapline.tables.validating.penalties import ROWS_TO_SPARE

MOST_SQUARED_TERMS = 1_200  # each piece sends a square matrix of them for each fold
FEW_PASSES_UP_TO = 1_000  # coefficients; for more, the encoded rows are worth keeping
RARE_CLASSES_SHARE = 0.25  # the most that they add to the sample
FEW_EVENTS = 20  # a level that expects fewer rows of a class may well have none


class TallRows:
    """Makes the second pass over a tall table, and offers its rows to learn from.

    That pass measures the terms. For least squares it also sums the squares of each
    fold, and where a class is rare it draws more of its rows into `sample`. Rows that
    are equal in the columns `alike` share a fold.
    """

    def __init__(
        self,
        table: TableParts,
        census: Census,
        options: Options,
        target: Target,
        encoding: Encoding,
        alike: list[str],
        hold_out: bool,
    ) -> None:
        self.target, self.encoding, self.is_large = target, encoding, table.is_large
        sample, n_rows = census.sample, census.n_rows
        batch = Batch(sample.columns, sample.weights, np.asarray(sample.kept))
        width = _stored_width(encoding, batch, n_rows)
        # Powers, dates and classes can make a row much wider than its columns.
        affordable = sample_size((width + target.n_scores) // 2) / n_rows
        self.chance = self.share = min(census.chance, affordable)
        if self.chance < census.chance:
            batch = batch.take(np.flatnonzero(batch.is_drawn(self.chance)))
        dealer = Dealer.of(batch, options, alike)
        self.all_folds = dealer.deal(batch).all
        self.terms, centre, scale = _provisional_units(encoding, batch, target)
        self.size = len(self.terms) * target.n_scores
        self.coder = Coder(
            target,
            encoding,
            dealer,
            n_rows,
            centre,
            target_centre=float(target.encode(batch.columns[target.column]).mean()),
            last_merged=len(self.all_folds) - 3 if hold_out else 0,
        )
        mean = census.total_weight / n_rows
        unit = mean if census.has_fractional_weights else 1.0
        self.mean_weight = mean / unit
        self.batches = batches(table, options, unit, 8 * width)

        chances = _chances(census, target, self.chance)
        drawn = self._measure(scale, chances)
        if chances is not None:
            batch = self._favouring_rare_classes(drawn.joined(), chances)
        self.sample = Examples(batch.columns, batch.weights, batch.positions, [])
        self.is_even = batch.is_drawn(self.chance)
        self.folds = dealer.deal(batch)

    def _measure(self, scale: Floats, chances: Floats | None) -> Drawn:
        has_squares = not self.target.classes and self.size <= MOST_SQUARED_TERMS
        measure = partial(self.coder.measure, has_squares)
        with progress.Progress("Measuring the terms"):
            sums = self.batches.map(partial(measure, None, chances)).total()
        self.counts, self.totals, moments, grams, drawn = sums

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
        # An indicator's variance is about the share of the rows that it marks.
        marked = self.spreads[~np.isnan(scale)] ** 2 * self.coder.n_rows
        rarest = self.totals.sum(0).min() / self.totals.sum()
        self.has_rare_terms = bool(np.any(marked * rarest < FEW_EVENTS))

        def again(basis: Floats) -> Floats:
            with progress.Progress("Measuring nearly dependent terms"):
                return self.batches.map(partial(measure, basis, None)).total()[3]

        self.squares = Squares.of(grams, again) if has_squares else None
        return drawn

    def _favouring_rare_classes(self, batch: Batch, chances: Floats) -> Batch:
        """Weight such a sample back to the classes' true shares.

        Of two classes, the rarer holds nearly all the evidence, so its rows keep their
        weight, and a penalty means the same to the sample as to the table.
        """
        if self.target.is_binary:
            self.share = float(chances.max())
        y = self.target.encode(batch.columns[self.target.column])
        weights = batch.weights * self.share / chances[y]
        return Batch(merge_all_spellings(batch.columns)[0], weights, batch.positions)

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


class _TallTraining(Training):
    """All the rows of some folds. Their units are the whole table's."""

    def __init__(self, tall: TallRows, folds: Chosen | None) -> None:
        self.tall, self.folds = tall, folds
        self.target, self.terms = tall.target, tall.terms
        self.sets = np.unique(tall.coder.sets(folds or tall.all_folds)).tolist()
        self.n_rows = int(tall.counts[self.sets].sum())
        self.totals = tall.totals[self.sets].sum(0)
        self.mean_weight, self.target_spread = tall.mean_weight, tall.target_spread
        self.share_that_chose = 1.0 if tall.has_every_fold else tall.share
        self.first_copies = tall.first_copies
        self.may_well_separate = bool(tall.target.classes) and tall.has_rare_terms

    def source(self) -> Source:
        return self._source(None)

    def standardised(self) -> tuple[Source, Floats, Floats]:
        return self._source(self.tall.scale), self.tall.coder.centre, self.tall.scale

    def spreads(self) -> Floats:
        return self.tall.spreads

    def _source(self, scale: Floats | None) -> Source:
        tall, coder = self.tall, self.tall.coder
        if tall.squares is not None:
            X, y, weights = tall.squares.rows(self.sets)
            X = X + coder.centre if scale is None else X / scale
            y = y[:, None] + coder.target_centre
            return MemorySource(X, y, weights, self.terms)
        progress.report("preparing the rows")
        parts = tall.batches.map(partial(coder.rows, self.folds, scale, self.present))
        is_brief = tall.is_large and tall.size <= FEW_PASSES_UP_TO
        source = PartSource(parts if is_brief else parts.keep(), self.terms)
        if self.folds is None:
            low, high = (
                tall.ranges + coder.centre if scale is None else tall.ranges / scale
            )
            source.ranges = low, high
        return source


def _stored_width(encoding: Encoding, batch: Batch, n_rows: int) -> int:
    """Return about how many numbers an encoded row takes."""
    features = encoding.features(batch.take(np.arange(1)).columns)
    if is_stored_sparse(features, n_rows):
        return 3 * len(features)
    return 1 + sum(len(feature.terms) for feature in features)


def _provisional_units(
    encoding: Encoding, sample: Batch, target: Target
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


def _chances(census: Census, target: Target, least: float) -> Floats | None:
    """Return each class's chance of being drawn, if some need more than the others."""
    if not target.classes:
        return None
    rows = np.array(target.class_rows(census.columns[target.column]))
    wanted = RARE_CLASSES_SHARE * least * census.n_rows / len(rows)
    chances = np.clip(wanted / rows, least, 1)
    return chances if chances.max() > least else None
