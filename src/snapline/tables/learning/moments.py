"""Each term's mean, spread and range, and the units in which a penalty sees it."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from snapline.data import Rows, storage
from snapline.data.level_codes import LevelCodes
from snapline.data.threads import map_columns
from snapline.objective import Parameters
from snapline.tables.columns import Floats
from snapline.tables.terms.features import Feature, spans

# The length that embeddings and n-grams are scaled to. Their best penalty is then of
# much the same size as that of levels, so one penalty can serve both.
WHOLE_LENGTH = 5.0


@dataclass(frozen=True)
class TermMoments:
    """Figures of each term that add up over pieces. `low` and `high` are bounds.

    A `checksum` weighs each row by its own lot, and so tells apart any terms that are
    not the same in every row.
    """

    n_rows: int
    mean: Floats
    variance: Floats
    low: Floats
    high: Floats
    checksum: Floats

    @classmethod
    def of(cls, features: list[Feature], lots: Floats) -> "TermMoments":
        places = spans(features)
        figures = np.zeros((5, places[-1].stop))
        filled = features if len(lots) else []
        found = map_columns(partial(_measured, lots=lots), filled, len(lots))
        for span, measured in zip(places, found, strict=False):
            for row, values in zip(figures, measured, strict=True):
                row[span] = values
        return cls(len(lots), *figures)

    def __add__(self, other: "TermMoments") -> "TermMoments":
        """The update of Chan, Golub and LeVeque, which keeps the variance's digits."""
        if not (self.n_rows and other.n_rows):
            return self if self.n_rows else other
        n_rows, step = self.n_rows + other.n_rows, other.mean - self.mean
        share = other.n_rows / n_rows
        with np.errstate(over="ignore", invalid="ignore"):
            variance = (1 - share) * (self.variance + share * step**2)
        return TermMoments(
            n_rows,
            self.mean + share * step,
            variance + share * other.variance,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.checksum + other.checksum,
        )

    def first_copies(self) -> NDArray[np.intp]:
        """Return, for each term, the first that equals it in every row."""
        marks = [self.mean, self.variance, self.checksum]
        _, firsts, kinds = np.unique(marks, True, True, axis=1)
        return firsts[kinds]


def _measured(feature: Feature, lots: Floats) -> tuple:
    """Return the fields of `TermMoments`. BLAS would round equal columns apart."""
    values, n = feature.values, len(lots)
    if feature.slots is not None:
        slots = feature.slots + 1
        mean, square, checksum = (
            np.bincount(slots, each, feature.width + 1)[1:] / n
            for each in (values, values * values, values * lots)
        )
        low, high = min(values.min(), 0), max(values.max(), 0)
        low, high = low * (square > 0), high * (square > 0)
    elif sparse.issparse(values):
        mean, square = values.sum(axis=0) / n, (values * values).sum(axis=0) / n
        low, high = values.min(axis=0).toarray(), values.max(axis=0).toarray()
        checksum = lots @ values
    else:  # measuring from one of the rows gives a constant its exact value
        steps = values - values[0]
        step = steps.sum(axis=0, dtype=float) / n
        variance = np.einsum("i...,i...", steps, steps, dtype=float) / n - step**2
        ends, checksum = (
            (values.min(0), values.max(0)),
            np.einsum("i...,i", steps, lots),
        )
        return values[0] + step, np.maximum(variance, 0), *ends, checksum
    return mean, np.maximum(square - mean**2, 0), low, high, checksum


class Units(NamedTuple):
    """A penalty acts on (X - centre) / scale."""

    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, features: list[Feature], moments: TermMoments) -> "Units":
        """Standardise numbers. `features` are of some of the rows.

        Indicators keep their unit, so that the penalty shrinks a rare level the most.
        A term that can be zero is not centred, so that sparse rows stay sparse.
        """
        low, high = moments.low[:-1], moments.high[:-1]
        scale = np.sqrt(moments.variance[:-1])
        centre = np.where((low > 0) | (high < 0), moments.mean[:-1], 0)
        for span, feature in zip(spans(features), features, strict=True):
            if feature.is_whole:
                scale[span] = np.linalg.norm(scale[span]) / WHOLE_LENGTH
                centre[span] = centre[span].astype(feature.values.dtype)
            elif feature.slots is not None:
                scale[span] = np.sqrt(np.mean(feature.values**2))
            elif not feature.is_single:
                scale[span] = np.maximum(high[span], -low[span])
        return cls(centre, np.where(scale > 0, scale, 1))

    def apply(self, rows: Rows) -> Rows:
        X, centre, factor = rows.X, self.centre, 1 / self.scale
        if type(X) is LevelCodes:
            X = X.standardised(centre, factor)
        elif storage.is_sparse(X):
            values = (X.data - centre.take(X.indices)) * factor.take(X.indices)
            X = sparse.csr_array((values, X.indices, X.indptr), X.shape)
        else:
            X = X - centre.astype(X.dtype)
            X *= factor.astype(X.dtype)
        return rows._replace(X=X)

    def to_table(self, parameters: Parameters) -> Parameters:
        coef = parameters.coef / self.scale
        return Parameters(coef, parameters.intercept - coef @ self.centre)

    def from_table(self, parameters: Parameters) -> Parameters:
        coef, intercept = parameters
        return Parameters(coef * self.scale, intercept + coef @ self.centre)
