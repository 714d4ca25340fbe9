"""The demeaned columns: which of them are left, and least squares on those."""

import numpy as np
from scipy import linalg

from snapline.arrays import Array
from snapline.data import MemorySource, storage
from snapline.data.threads import sum_over_ranges
from snapline.families import Gaussian
from snapline.models.absorbing.demeaning import TOLERANCE, Demeaner
from snapline.models.fitting import fit
from snapline.objective import Objective
from snapline.penalties import Penalty
from snapline.solvers.conditioning.cholesky import Cholesky
from snapline.solvers.conditioning.whitening import gram_root

BLOCK_ROWS = 16_384
# A column is absorbed if no more than this share of its spread is left.
_NOTHING_LEFT = 1e-9
# Below this eigenvalue of their correlations, columns might be dependent but for the
# error of demeaning. They are then demeaned until that is far under _NOTHING_LEFT.
_CLEARLY_INDEPENDENT, _FINE = 1e-5, 1e-12


class Within:
    """Demeaned columns and a response, with the effects that were taken out of each.

    `columns` has a row for each, the response last, and is overwritten. `rounding` is
    the relative error of its entries. `kept` lists the columns that are in use.
    """

    def __init__(self, columns: Array, demeaner: Demeaner, rounding: float) -> None:
        self.columns, self.demeaner = columns, demeaner
        self.kept, self.rounding = np.arange(len(columns) - 1), rounding
        self.effects = np.zeros((len(columns), len(demeaner.totals)))
        self.absorbed: list[int] = []
        self.collinear: list[int] = []

    @property
    def X(self) -> Array:
        return self.columns[:-1].T

    def demean(self, tolerance: float = TOLERANCE, shrink: float = 0.0) -> None:
        self.effects += self.demeaner.demean(self.columns, tolerance, shrink)

    def drop_dependent(self) -> Array:
        """Drop each column that the effects, or those and earlier columns, make up.

        Return the Gram matrix of what is left.
        """
        whole = self.gram()
        gram, noise = whole[:-1, :-1], self._noise()
        noise = np.hypot(noise, _NOTHING_LEFT * np.sqrt(gram.diagonal()))
        is_left = gram.diagonal() > noise**2
        chosen = np.flatnonzero(is_left)
        self.absorbed = np.flatnonzero(~is_left).tolist()
        if not _are_independent(gram[np.ix_(chosen, chosen)], noise[chosen]):
            self.demean(_FINE)
            source = MemorySource(self.X, self.columns[-1:].T, self.demeaner.weights)
            objective = Objective(source.select(chosen), Gaussian(), Penalty(), False)
            root = gram_root(objective) / objective.coordinates.scaled(
                np.ones(len(chosen))
            )
            is_new = _in_order(root / noise[chosen])
            chosen, self.collinear = chosen[is_new], chosen[~is_new].tolist()
            whole = self.gram()
        rows = np.append(chosen, -1)
        if len(chosen) < len(self.kept):
            self.columns, self.effects = self.columns[rows], self.effects[rows]
        self.kept = chosen
        return whole[np.ix_(rows, rows)]

    def _noise(self) -> Array:
        """Return the norm that rounding and demeaning may leave in each column."""
        demeaner, noise = self.demeaner, np.zeros(len(self.kept))
        total = demeaner.totals[: demeaner.factors.n_groups].sum()
        for j, effects in enumerate(self.effects[:-1]):
            mean = effects @ demeaner.totals / total
            effects = effects.copy()
            effects[: demeaner.factors.n_groups] -= mean
            spread = np.sqrt(effects**2 @ demeaner.totals)
            size = np.hypot(spread, mean * np.sqrt(total))
            noise[j] = _NOTHING_LEFT * spread + self.rounding * size
        return noise

    def gram(self) -> Array:
        def visit(start: int, stop: int) -> Array:
            own = None if weights is None else weights[start:stop]
            return storage.gram(self.columns[:, start:stop].T, own)

        weights = self.demeaner.weights
        gram = sum_over_ranges(visit, self.columns.shape[1], BLOCK_ROWS)
        if not np.isfinite(gram).all():
            raise FloatingPointError
        return gram

    def coef(self, gram: Array) -> Array:
        """Regress the response on the columns, given their Gram matrix."""
        if not len(self.kept):
            return np.zeros(0)
        factor = Cholesky(gram[:-1, :-1].copy())
        if factor.smallest_eigenvalue() > _CLEARLY_INDEPENDENT:
            return factor.solve(gram[-1, :-1])
        source = MemorySource(self.X, self.columns[-1:].T, self.demeaner.weights)
        return fit(source, Gaussian(), fit_intercept=False).parameters.coef[0]


def _are_independent(gram: Array, noise: Array) -> bool:
    if len(gram) < 2:
        return True
    doubt = (noise**2 / gram.diagonal()).sum()
    return Cholesky(gram).smallest_eigenvalue() > max(_CLEARLY_INDEPENDENT, 100 * doubt)


def _in_order(root: Array) -> Array:
    """Flag each column that the flagged ones before it miss by more than their noise.

    The columns are in units of their noise.
    """
    is_new = np.zeros(root.shape[1], bool)
    axes, triangle = np.eye(len(root)), np.zeros((len(root), 0))
    for j, column in enumerate(root.T):
        rank, turned = triangle.shape[1], column @ axes
        shares = linalg.solve_triangular(triangle[:rank], turned[:rank])
        if turned[rank:] @ turned[rank:] > 1 + shares @ shares:
            axes, triangle = linalg.qr_insert(axes, triangle, column, rank, "col")
            is_new[j] = True
    return is_new
