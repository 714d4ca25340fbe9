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
from snapline.tables.tall.sampling import Batch
from snapline.tables.tall.squares import Squares
from snapline.tables.target import Target
from snapline.tables.terms.encoding import Encoding
from snapline.tables.terms.features import Feature, is_stored_sparse
from snapline.tables.training import HeldTraining, Training, check_magnitudes
from snapline.tables.validating.folds import Chosen
from snapline.tables.validating.penalties import ROWS_TO_SPARE

MOST_SQUARED_TERMS = 1_000  # each piece sends a square matrix of them for each fold
FEW_PASSES_UP_TO = 300  # coefficients; for more, the encoded rows are worth keeping
RARE_CLASSES_SHARE = 0.25  # the most that they add to the sample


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
        sample = census.sample
        batch = Batch(sample.columns, sample.weights, np.asarray(sample.kept))
        y = target.encode(batch.columns[target.column])
        few = HeldTraining(encoding.features(batch.columns), y, batch.weights, target)
        few.check()
        self.terms, self.size = few.terms, len(few.terms) * target.n_scores
        dealer = Dealer.of(batch, options, alike)
        self.all_folds = dealer.deal(batch).all
        centre, scale = _provisional_units(few.features)
        self.coder = Coder(
            target,
            encoding,
            dealer,
            census.n_rows,
            centre,
            target_centre=float(y.mean()),
            last_merged=len(self.all_folds) - 3 if hold_out else 0,
        )
        mean = census.total_weight / census.n_rows
        unit = mean if census.has_fractional_weights else 1.0
        self.mean_weight = mean / unit
        is_sparse = is_stored_sparse(few.features, census.n_rows)
        row_bytes = 32 * len(few.features) if is_sparse else 8 * len(few.terms)
        self.batches = batches(table, options, unit, row_bytes)
        del few  # frees the sample's features before the pass

        self.sample, self.share = sample, census.chance
        chances = _chances(census, target)
        if drawn := self._measure(scale, chances):
            assert chances is not None
            batch = drawn
            self._favour_rare_classes(batch, chances)
        self.is_even = batch.is_drawn(census.chance)
        self.folds = dealer.deal(batch)

    def _measure(self, scale: Floats, chances: Floats | None) -> Batch | None:
        has_squares = not self.target.classes and self.size <= MOST_SQUARED_TERMS
        measure = partial(self.coder.measure, has_squares)
        with progress.Progress("Measuring the terms"):
            sums = self.batches.map(partial(measure, None, chances)).total()
        self.counts, self.totals, moments, grams, drawn = sums

        # No value is longer than its whole term, and the sample has shown the tiny.
        lengths = np.sqrt(np.nan_to_num(moments[1], nan=np.inf, posinf=np.inf))
        names = [*self.terms, self.target.column]
        check_magnitudes(zip(names, np.maximum(lengths, 1), strict=True))
        mean, square = moments / self.coder.n_rows
        spreads = np.sqrt(np.maximum(square - mean**2, 0))
        self.spreads, self.target_spread = spreads[:-1], float(spreads[-1])
        self.scale = np.where(np.isnan(scale), self.spreads, scale)
        self.scale[self.scale == 0] = 1

        def again(basis: Floats) -> Floats:
            with progress.Progress("Measuring nearly dependent terms"):
                return self.batches.map(partial(measure, basis, None)).total()[3]

        self.squares = Squares.of(grams, again) if has_squares else None
        return None if chances is None else drawn.joined()

    def _favour_rare_classes(self, batch: Batch, chances: Floats) -> None:
        """Take this for the sample, weighted back to the classes' true shares.

        Of two classes, the rarer holds nearly all the evidence, so its rows keep their
        weight, and a penalty means the same to the sample as to the table.
        """
        if self.target.is_binary:
            self.share = float(chances.max())
        y = self.target.encode(batch.columns[self.target.column])
        self.sample = Examples(
            merge_all_spellings(batch.columns)[0],
            batch.weights * self.share / chances[y],
            batch.positions,
            [],
        )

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
        return PartSource(parts if is_brief else parts.keep(), self.terms)


def _provisional_units(features: list[Feature]) -> tuple[Floats, Floats]:
    """Return centres to measure from, and scales: NaN where a spread will serve."""
    centres, scales = [], []
    for feature in features:
        _, centre, scale = feature.standardised()
        centres.append(centre)
        scales.append(scale * np.nan if feature.is_single else scale)
    return np.hstack(centres), np.hstack(scales)


def _chances(census: Census, target: Target) -> Floats | None:
    """Return each class's chance of being drawn, if some need more than the others."""
    if not target.classes:
        return None
    rows = np.array(target.class_rows(census.columns[target.column]))
    wanted = RARE_CLASSES_SHARE * census.chance * census.n_rows / len(rows)
    chances = np.clip(wanted / rows, census.chance, 1)
    return chances if chances.max() > census.chance else None
