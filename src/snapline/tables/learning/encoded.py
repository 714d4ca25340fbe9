"""One piece of a table, encoded. This runs wherever the piece lies."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snapline.data import Rows
from snapline.objective.objective import less_offset
from snapline.tables.columns import Floats
from snapline.tables.learning.moments import TermMoments
from snapline.tables.rows.examples import Examples
from snapline.tables.rows.sampling import lots
from snapline.tables.rows.texts import with_ngrams
from snapline.tables.terms.encoding import Encoding
from snapline.tables.terms.features import Feature, design_matrix
from snapline.tables.terms.target import Target
from snapline.tables.terms.vector_encoders import NgramEncoder


@dataclass(frozen=True)
class Coder:
    """All that a piece needs to be told. All the pieces together have `n_rows`."""

    encoding: Encoding
    target: Target
    n_rows: int

    def counted(self, examples: Examples) -> Examples:
        """Return the rows with n-grams in the place of free text."""
        columns = self.encoding.columns
        texts = [each.column for each in columns if isinstance(each, NgramEncoder)]
        return with_ngrams(texts, examples)

    def __call__(self, examples: Examples) -> "EncodedRows":
        examples, target = self.counted(examples), self.target
        return EncodedRows(
            self,
            examples,
            self.encoding.features(examples.columns),
            target.encode(examples.columns[target.column]),
            target.offsets(examples.columns),
        )


@dataclass(frozen=True)
class EncodedRows:
    """`y` holds the numbers to predict, or the position of each row's class."""

    coder: Coder
    examples: Examples
    features: list[Feature]
    y: NDArray
    offset: Floats | None

    def matrix(self) -> NDArray:
        return design_matrix(self.features, self.coder.n_rows)

    def rows(self, present: NDArray | None = None) -> Rows:
        """Return the rows as a family takes them, which has the `present` classes."""
        target, y, weights = self.coder.target, self.y, self.examples.weights
        rows = Rows(
            self.matrix(),
            as_response(target, y, present),
            None if np.all(weights == 1) else weights,
            self.offset,
        )
        is_subtracted = self.offset is not None and target.family.is_quadratic
        return less_offset(rows) if is_subtracted else rows

    @np.errstate(over="ignore", invalid="ignore")  # a check of the ranges says why
    def moments(self) -> TermMoments:
        """Measure each term, and last the target."""
        return TermMoments.of(
            [*self.features, Feature(1.0 * self.y)], lots(self.examples)
        )

    def totals(self, fold: NDArray | int = 0, n_folds: int = 1) -> Floats:
        """Add up each fold's weights, for each class or else for all rows."""
        shape = n_folds, len(self.coder.target.classes) or 1
        if shape == (1, 1):
            return self.examples.weights.sum().reshape(shape)
        classes = self.y if self.coder.target.classes else np.zeros(len(self.y), int)
        cells = fold * shape[1] + classes
        totals = np.bincount(cells, self.examples.weights, np.prod(shape))
        return totals.astype(float).reshape(shape)


def as_response(target: Target, y: NDArray, present: NDArray | None = None) -> NDArray:
    """Put the target in the form that its family takes."""
    if target.is_binary:
        return 2.0 * y - 1
    if present is not None:
        return np.searchsorted(present, y)
    return y[:, None] if target.family.is_quadratic else y
