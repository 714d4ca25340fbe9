"""Fit a family with fixed effects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from snapline.arrays import Array
from snapline.data import MemorySource, Rows, storage
from snapline.data.threads import serial_blas, sum_over_ranges
from snapline.families import Family, family_named
from snapline.models.absorbing import pruning
from snapline.models.absorbing.factors import Factors
from snapline.models.absorbing.irls import Optimum, irls
from snapline.models.fitting import naming_bad_cells


@dataclass(frozen=True, eq=False)
class AbsorbedFit:
    """A row's score is its offset + `intercept` + X @ `coef` + its levels' `effects`.

    Each factor's effects are listed by code, and average 0 over the rows in use. That
    of a level with no such row is NaN. So is the coefficient of a column that the
    effects make up: alone, if it is `absorbed`, or with earlier columns, if it is
    `collinear`. `fates` says what became of each row, in the terms of `pruning`.
    """

    family: Family
    coef: Array
    intercept: float
    effects: list[Array]
    absorbed: list[int]
    collinear: list[int]
    fates: Array
    # The rows in use, without their X, in the order of `factors`.
    rows: Rows
    factors: Factors
    optimum: Optimum

    @property
    def n_effects(self) -> int:
        """Count the effects beside the intercept as fixest does, as if connected."""
        return sum(size - 1 for size in self.factors.sizes)


def absorb(
    rows: Rows,
    codes: Sequence[Array],
    family: Family | str,
    names: Sequence[str] | None = None,
) -> AbsorbedFit:
    """Fit the rows with an effect for each level. `codes` count each factor's from 0.

    >>> X, y = np.array([[0.0], [1], [0], [2], [5]]), np.array([1.0, 3, 11, 15, 0])
    >>> found = absorb(Rows(X, y), [np.array([0, 0, 1, 1, 2])], "gaussian")
    >>> found.coef.round(9), found.intercept, found.effects
    (array([2.]), 6.0, [array([-5.,  5., nan])])
    """
    family = family_named(family) if isinstance(family, str) else family
    require_family(family)
    rows = rows._replace(y=rows.y.reshape(len(rows.y)))
    fates, scores = np.zeros(len(rows.y), np.int8), None
    if rows.weights is not None:
        fates[rows.weights == 0] = pruning.WEIGHTLESS
    rounding = 1.2e-7 if rows.X.dtype == np.float32 else 1e-14
    with serial_blas, naming_bad_cells(MemorySource(rows.X, rows.y, None, names)):
        while True:
            factors = pruning.prune(rows, codes, family, fates)
            used = rows.pick(None, factors.rows)
            start = None if scores is None else scores[factors.rows]
            columns = _columns(rows, factors)
            found = irls(columns, used, factors, family, rounding, start)
            if found.separated is None:
                break
            fates[np.arange(len(fates))[factors.rows][found.separated]] = (
                pruning.SEPARATED
            )
            scores = np.zeros(len(fates))
            scores[factors.rows] = found.scores
        coef = np.full(rows.X.shape[1], np.nan)
        coef[found.within.kept] = found.coef
        intercept, effects = _centred(found.effects, factors, used.weights)
    lost = found.within.absorbed, found.within.collinear
    return AbsorbedFit(
        family, coef, intercept, effects, *lost, fates, used, factors, found
    )


def require_family(family: Family) -> None:
    if not family.allows_fixed_effects or family.n_scores > 1:
        raise ValueError(
            "Fixed effects are for least squares and Poisson regression. In "
            f"{family.name} models, the noise in the effects of small levels biases "
            "the coefficients. If the levels are few and large, make them terms with "
            "C()."
        )


def _columns(rows: Rows, factors: Factors) -> Array:
    """Copy each column of the rows in use to a row, and leave one for the response."""
    X, n_rows = rows.X, int(factors.starts[-1])
    columns = np.empty((X.shape[1] + 1, n_rows))

    def fill(start: int, stop: int) -> int:
        if isinstance(factors.rows, slice):
            block = storage.slice_rows(X, start, stop)
        else:
            block = X[factors.rows[start:stop]]
        columns[:-1, start:stop] = storage.to_dense(block).T
        return 0

    sum_over_ranges(fill, n_rows, max(storage.BLOCK_ENTRIES // len(columns), 256))
    return columns


def _centred(
    effects: Array, factors: Factors, weights: Array | None
) -> tuple[float, list[Array]]:
    """Return the effects' mean, and each factor's less its own mean, by code."""
    totals, ends = factors.totals(weights), np.cumsum(factors.sizes)[:-1]
    intercept, found = 0.0, {}
    for k, counts, own, shares in zip(
        factors.order,
        factors.counts,
        np.split(effects, ends),
        np.split(totals, ends),
        strict=True,
    ):
        intercept += (mean := float(np.average(own, weights=shares)))
        found[k] = np.full(len(counts), np.nan)
        found[k][counts > 0] = own - mean
    return intercept, [found[k] for k in sorted(found)]
