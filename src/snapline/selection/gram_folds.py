"""Cross-validate least squares from sums: the total, less the held-out share."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.data import MemorySource, Source
from snapline.data.threads import sum_over_ranges
from snapline.objective import Objective, Parameters, Point
from snapline.penalties import Penalty
from snapline.selection.folds import Judge, Split, Trial, is_partition
from snapline.selection.held_out import held_out_means, squared_errors, unstack
from snapline.selection.paths import narrowed, solve_path
from snapline.selection.spectrum import Spectrum, bands
from snapline.solvers.conditioning.cholesky import Cholesky, weakest_allowed
from snapline.solvers.kinked.paths.gram_path import (
    LEAST_SHARE,
    expect_fits,
    path_from_sums,
)
from snapline.solvers.kinked.paths.screening import screened_path, unpenalised_sums
from snapline.solvers.smooth.curvature import fits_in_a_matrix

_KEPT_ENTRIES, _SHARED_ENTRIES = 2**23, 2**20
# So few columns are worth a Gram matrix even where they outnumber the rows. A lasso
# factorises only the part that is in use.
_FEW_FOR_RIDGE, _FEW_FOR_LASSO = 200, 1000
_SCREENED_BESIDES, _WORTH_A_THREAD = 100, 60  # columns


class GramFolds:
    """Fits each fold's whole path from one Gram matrix, or else from its rows.

    The objective's own penalty says only whether those to come are all smooth. With
    `per_weight`, a penalty is multiplied by the total weight of the rows being fitted.
    Without a `judge`, an error is the mean squared error.
    """

    def __init__(
        self,
        objective: Objective,
        splits: list[Split],
        judge: Judge | None = None,
        per_weight: bool = False,
    ) -> None:
        self.source = objective.source
        objective, self.restore = narrowed(objective)
        self.objective = objective.replace(penalty=Penalty())
        self.splits, self.judge, self.per_weight = splits, judge, per_weight
        self.start = self.objective.start()
        self.total: Point | None = None
        self.stalled: list[int] = []
        self.held: list[Point] = []
        n_rows, width = objective.source.n_rows, objective.width
        few = _FEW_FOR_RIDGE if objective.penalty.is_smooth else _FEW_FOR_LASSO
        if not fits_in_a_matrix(objective) or width > max(n_rows, few) + 1:
            return
        if len(splits) * width**2 <= _KEPT_ENTRIES:
            self.held = [self._sums(split.test) for split in splits]
        if self.held and is_partition([split.test for split in splits], n_rows):
            self.total = reduce(_combined, self.held)
        else:
            self.total = self._sums(None)
        if not np.isfinite(self.total.hessian).all():
            raise FloatingPointError

    @property
    def squares(self) -> Array | None:
        """The diagonal of the objective's own Gram matrix, if that is at hand."""
        is_whole = self.objective.source is self.source
        return self.total.hessian.diagonal() if self.total and is_whole else None

    def run(self, penalties: Sequence[Penalty]) -> list[Trial]:
        self.stalled.clear()
        n_folds = len(self.splits)

        def fit(fold: int, _: int) -> list[Any]:
            if fold < n_folds:
                progress.report(f"fold {fold + 1}", fold / n_folds)
                return [self._errors(fold, penalties)]
            scaled = self._scaled(penalties, self.source)
            thetas = (
                self._from_sums(self.total, self.source, scaled) if self.total else None
            )
            return [self._models(thetas, self.source, scaled)]

        side = min(self.objective.width, self.source.n_rows + _SCREENED_BESIDES)
        count = (n_folds + 1) * len(penalties)
        if penalties[0].l1 and expect_fits(count, side) and self._can_share_threads():
            *errors, models = sum_over_ranges(fit, n_folds + 1, 1)
        else:
            *errors, models = (fit(fold, 0)[0] for fold in range(n_folds + 1))
        stalls = np.bincount(np.array(self.stalled, int), minlength=len(penalties))
        return list(map(Trial, models, np.transpose(errors), stalls.tolist()))

    def _can_share_threads(self) -> bool:
        """Whether the folds are worth a thread each, and take little memory."""
        source, width = self.source, self.objective.width
        is_small = source.n_stored <= _SHARED_ENTRIES or bool(self.held)
        is_local = type(source) is MemorySource and not self.judge
        return width > _WORTH_A_THREAD and is_local and is_small

    def _errors(self, fold: int, penalties: Sequence[Penalty]) -> Array:
        split = self.splits[fold]
        train, test = split.train, split.test
        training, held_out = self.source.take(train), self.source.take(test)
        penalties, thetas = self._scaled(penalties, training), None
        if self.total:
            held = self.held[fold] if self.held else self._sums(test)
            is_rest = split.trains_on_the_rest
            sums = _combined(self.total, held, -1) if is_rest else self._sums(train)
            thetas = self._from_sums(sums, training, penalties)
        if thetas is not None and not self.judge:
            losses, trusted = _losses(held, thetas)
            if trusted:
                return 2 * losses / held_out.total_weight / len(self.start)
        models = self._models(thetas, training, penalties)
        if self.judge:
            return self.judge(test, models)
        return held_out_means(held_out, squared_errors, models).mean(1)

    def _scaled(self, penalties: Sequence[Penalty], source: Source) -> list[Penalty]:
        weight = source.total_weight if self.per_weight else 1.0
        return [Penalty(p.l2 * weight, p.l1 * weight, p.positive) for p in penalties]

    def _models(
        self, thetas: Array | None, source: Source, penalties: Sequence[Penalty]
    ) -> list[Parameters]:
        """Return the fits in the user's units. Without `thetas`, fit to the rows."""
        objective = self.objective
        if thetas is not None:
            stacked = objective.to_user(thetas.reshape(-1, objective.width))
            return self.restore(unstack(stacked, len(penalties)))
        has_intercept = objective.coordinates.has_intercept
        fresh = Objective(source, objective.loss, Penalty(), has_intercept)
        is_wide = not self.total and len(self.start) == 1
        models = list(screened_path(fresh, penalties)) if is_wide else []
        for solution in solve_path(fresh, penalties[len(models) :]):
            self.stalled += [] if solution.converged else [len(models)]
            models.append(solution.parameters)
        return models

    def _sums(self, rows: Array | None) -> Point:
        objective = self.objective
        if rows is not None:
            objective = objective.replace(source=objective.source.take(rows))
        return unpenalised_sums(objective, self.start)

    def _from_sums(
        self, sums: Point, rows: Source, penalties: Sequence[Penalty]
    ) -> Array | None:
        """Return theta for each penalty, unless the sums have too few digits."""
        if not all(penalty.is_bounding for penalty in penalties):
            return None
        if all(penalty.is_smooth for penalty in penalties):
            return self._ridges(sums, penalties)
        assert self.total
        squares = self.total.hessian.diagonal()
        return path_from_sums(
            self.objective.replace(source=rows), sums, squares, penalties
        )

    def _ridges(self, sums: Point, penalties: Sequence[Penalty]) -> Array | None:
        assert self.total
        alphas = np.array([penalty.l2 for penalty in penalties])
        thetas = np.empty((len(alphas), *self.start.shape))
        for band in bands(alphas):
            objective = self.objective.replace(penalty=penalties[band[0]])
            hessian = objective.with_ridge(sums.hessian.copy())
            left = hessian.diagonal() / (
                self.total.hessian.diagonal() + objective.ridge
            )
            weakest = Cholesky(hessian).weakest() * left.min()
            if not weakest >= max(LEAST_SHARE, weakest_allowed(objective)):
                return None
            spectrum = Spectrum(objective, sums._replace(hessian=hessian), weakest)
            thetas[band] = spectrum.optima(alphas[band])
        return thetas


def _losses(sums: Point, thetas: Array) -> tuple[Array, bool]:
    """Return each theta's summed loss, and whether all have kept their digits."""
    moves = thetas - sums.theta
    bent = (moves.reshape(-1, len(sums.hessian)) @ sums.hessian).reshape(moves.shape)
    losses = sums.value + np.vecdot(moves, sums.gradient + bent / 2).sum(1)
    terms = np.square(np.abs(moves) @ np.sqrt(sums.hessian.diagonal())).sum(1)
    return losses, bool((losses > 100 * LEAST_SHARE * (sums.value + terms)).all())


def _combined(one: Point, other: Point, sign: int = 1) -> Point:
    """Add the sums over two sets of rows, or take one from the other."""
    return Point(
        one.theta,
        one.value + sign * other.value,
        one.gradient + sign * other.gradient,
        one.hessian + sign * other.hessian,
    )
