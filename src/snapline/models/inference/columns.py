"""What the columns can tell apart, whatever the target."""

import numpy as np
from scipy.linalg import blas

from snapline.arrays import Array
from snapline.data import Rows, storage
from snapline.objective import Objective
from snapline.objective.compensated import (
    Compensated,
    cut_into_slices,
    power_above,
    sliced_product,
)
from snapline.objective.rounding import data_rounding
from snapline.solvers.conditioning.cholesky import Cholesky, least_sound_eigenvalue
from snapline.solvers.conditioning.whitening import whiten

# The inverse of a Gram matrix with no smaller eigenvalue has eleven digits.
_WELL_CONDITIONED = 1e-5
# Above this variance inflation, even a QR factorisation has fewer.
_NEEDS_COMPENSATION = 1e9
_TRACE = 1e-7  # a column with a smaller share in a dependency has none


class Geometry:
    """The geometry of an unpenalised objective's columns.

    `Z @ basis` is orthonormal under the weights. `redundant` lists the groups of
    dependent columns. `inflation` is each other column's variance inflation factor.
    """

    def __init__(self, objective: Objective) -> None:
        coordinates = self.coordinates = objective.coordinates
        gram = objective.gram()
        if not np.isfinite(gram).all():
            raise FloatingPointError
        factor = Cholesky(gram)
        least = max(_WELL_CONDITIONED, least_sound_eigenvalue(objective))
        self.is_well_conditioned = factor.smallest_eigenvalue() >= least
        self.redundant: tuple[tuple[int, ...], ...] = ()
        if self.is_well_conditioned:
            self.basis = inverse_root(factor)
        else:
            basis, self.redundant = whiten(objective)
            self.basis = basis / np.sqrt(objective.source.total_weight)
        self.rank = self.basis.shape[1]

        squares = gram.diagonal()
        if coordinates.has_intercept:
            squares = squares - gram[-1] ** 2 / gram[-1, -1]
        inflation = squares * np.vecdot(self.basis, self.basis)
        if inflation.max() > _NEEDS_COMPENSATION:
            self.basis = _straightened(objective, self.basis)
            inflation = squares * np.vecdot(self.basis, self.basis)
        self.inflation = inflation[: coordinates.n_columns]
        for group in self.redundant:
            self.inflation[list(group)] = np.nan

        self._constant = [group[0] for group in self.redundant if len(group) == 1]
        self._ties = _ties(gram, self.redundant, coordinates.has_intercept)
        self._norms = np.sqrt(gram.diagonal())
        self._rounding = data_rounding(objective)

    def terms(self) -> Array:
        """Return the score at the centre, then each coefficient, on the basis."""
        return self.as_terms(self.basis.T).T

    def as_terms(self, theta: Array) -> Array:
        """Turn rows of working weights to the score at the centre and coefficients."""
        coordinates = self.coordinates
        coef = coordinates.scaled(theta[:, : coordinates.n_columns])
        return np.concatenate([theta[:, -1:] * coordinates.has_intercept, coef], axis=1)

    @property
    def is_determined(self) -> Array:
        """Whether the data determine the intercept, and then each coefficient.

        A constant column is held at zero, and so leaves the intercept determined.
        """
        has_intercept = self.coordinates.has_intercept and not (
            self.redundant and self._breaks_ties(np.zeros((1, len(self.inflation))))[0]
        )
        return np.append(has_intercept, ~np.isnan(self.inflation))

    def redundancies(self) -> Array:
        """Return, as columns, the changes to `terms` that move no fitted score."""
        constants = np.zeros((1 + len(self.inflation), len(self._constant)))
        constants[1:][self._constant, range(len(self._constant))] = 1
        return np.hstack([self.as_terms(self._ties.T).T, constants])

    def aliased(self) -> list[int]:
        """List the columns that follow from the intercept and earlier ones, as in R."""
        ties = (self._ties * self._norms[:, None])[: len(self.inflation)]
        ties, found = np.linalg.qr(ties)[0], [*self._constant]
        for j in reversed(range(len(ties))):
            if (size := np.linalg.norm(ties[j])) > _TRACE:
                found.append(j)
                ties -= np.outer(ties @ ties[j], ties[j] / size**2)
        return sorted(found)

    @property
    def slack(self) -> float:
        """The share of a row's size by which rounding may break a redundancy."""
        return 1e-7 + 30 * self._rounding * (1 + self.coordinates.offset)

    def _breaks_ties(self, X: Array) -> Array:
        coordinates, sizes = self.coordinates, np.abs(self._ties)
        Z = coordinates.standardise(X)
        magnitudes = coordinates.padded(coordinates.scaled(np.abs(X)), 1)
        typical = np.abs(Z) + coordinates.units
        slack = 1e-8 * typical + 10 * self._rounding * (magnitudes + typical)
        return (np.abs(Z @ self._ties) > slack @ sizes).any(1)


def inverse_root(factor: Cholesky) -> Array:
    """Return F such that F @ F.T is the inverse of the factorised matrix."""
    return blas.dtrsm(1, factor.lower, np.eye(len(factor.lower)), lower=1, trans_a=1)


def _straightened(objective: Objective, basis: Array) -> Array:
    """Correct a basis with the Gram matrix of Z @ basis, formed without rounding."""
    coordinates = objective.coordinates
    centre = Compensated(coordinates.padded(-coordinates.centre, 0))
    factor = coordinates.padded(coordinates.scaled(np.ones(coordinates.n_columns)), 1)
    weights = basis.T * factor

    def visit(rows: Rows) -> Array:
        Z = Compensated(coordinates.padded(storage.to_dense(rows.X), 1)) + centre
        scale = power_above(Z.high, axis=0)
        U = sliced_product(weights * scale, cut_into_slices((Z.high / scale).T))
        return storage.gram((U.high + U.low).T + Z.low @ weights.T, rows.weights)

    block_rows = max(storage.BLOCK_ENTRIES // (8 * len(basis)), 256)
    return basis @ inverse_root(Cholesky(objective.source.reduce(visit, block_rows)))


def _ties(
    gram: Array, redundant: tuple[tuple[int, ...], ...], has_intercept: bool
) -> Array:
    """Return, as columns, the combinations of Z's varying columns that are zero."""
    groups = [group for group in redundant if len(group) > 1]
    ties = np.zeros((len(gram), len(groups)))
    if groups:
        tied = sorted({j for group in groups for j in group}) + [-1] * has_intercept
        norms = np.sqrt(gram.diagonal()[tied])[:, None]
        vectors = np.linalg.eigh(gram[np.ix_(tied, tied)] / norms / norms.T)[1]
        ties[tied] = vectors[:, : len(groups)] / norms
    return ties
