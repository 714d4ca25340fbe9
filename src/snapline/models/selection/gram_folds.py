"""Cross-validate least squares from sums: the total, less the held-out share."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from snapline.arrays import Array
from snapline.models.selection.folds import (
    Judge,
    Split,
    Trial,
    for_each_fold,
    is_partition,
)
from snapline.models.selection.held_out import held_out_means, squared_errors, unstack
from snapline.models.selection.paths import narrowed, solve_path
from snapline.models.selection.spectrum import Spectrum, bands
from snapline.objective import Objective, Point
from snapline.objective.sums import sums_at
from snapline.penalties import Penalty
from snapline.solvers import Convergence, Solution, Status
from snapline.solvers.conditioning.cholesky import Cholesky, least_sound_eigenvalue

_KEPT_ENTRIES = 2**23
# So few columns are worth a Gram matrix even where they outnumber the rows.
_FEW_COLUMNS = 200
# What is left after a subtraction keeps its digits above this share of the whole.
_LEAST_SHARE = 1e-8
_EXACT = Convergence(Status.CONVERGED, 1, "rounding error bound", 0.0)


class GramFolds:
    """Fits each fold's whole path from one Gram matrix, or else from its rows.

    Without a `judge`, the error is the mean squared one. With `per_weight`, a penalty
    is beside the mean loss, and so is multiplied by each fold's total weight.
    """

    def __init__(
        self,
        objective: Objective,
        splits: list[Split],
        judge: Judge | None = None,
        per_weight: bool = False,
    ) -> None:
        objective, self.restore = narrowed(objective)
        self.objective = objective
        self.splits, self.judge, self.per_weight = splits, judge, per_weight
        self.start = objective.start()
        self.total: Point | None = None
        self.held: list[Point] = []
        n_rows, width = objective.n_rows, objective.width
        if not objective.fits_in_a_matrix or width > max(n_rows, _FEW_COLUMNS) + 1:
            return
        if len(splits) * width**2 <= _KEPT_ENTRIES:
            self.held = [sums_at(self._on(split.test), self.start) for split in splits]
        if self.held and is_partition([split.test for split in splits], n_rows):
            self.total = reduce(_combined, self.held)
        else:
            self.total = sums_at(objective, self.start)

    def run(self, penalties: Sequence[Penalty]) -> list[Trial]:
        def fit(fold: int) -> tuple[list[Solution], Array]:
            if fold == len(self.splits):
                path = self._path(self.objective, self.total, penalties)
                return self.restore(path), np.empty(0)
            return self._validate(fold, penalties)

        count = len(self.splits) + 1
        if penalties[0].l1 and not self.judge:
            found = for_each_fold(self.objective, fit, count)
        else:
            found = [*map(fit, range(count))]
        paths, errors = zip(*found, strict=True)
        return [
            Trial(fits[-1].parameters, own, sum(not each.converged for each in fits))
            for own, *fits in zip(np.transpose(errors[:-1]), *paths, strict=True)
        ]

    def _validate(
        self, fold: int, penalties: Sequence[Penalty]
    ) -> tuple[list[Solution], Array]:
        """Return how a fold's fits ended, without coefficients, and its errors."""
        split, held, sums = self.splits[fold], None, None
        training, held_out = self._on(split.train), self._on(split.test)
        if self.total:
            held = self.held[fold] if self.held else sums_at(held_out, self.start)
            sums = _combined(self.total, held, -1)
            squares = sums.hessian.diagonal().copy()
            if self.objective.ends_in_intercept:  # about the fold's own means
                squares[:-1] -= sums.hessian[-1, :-1] ** 2 / squares[-1]
            left = squares / (self.total.hessian.diagonal() + 1e-300)
            has_digits = (left[self.objective.units != 0] > 1e-3).all()
            if not (split.trains_on_the_rest and has_digits):
                training = training.remeasured()
                held, sums = None, sums_at(training, training.start())
        path = self._path(training, sums, penalties)
        models, errors = [each.parameters for each in path], None
        if self.judge:
            errors = self.judge(split.test, [s.parameters for s in self.restore(path)])
        elif held:
            errors = _errors(held, np.array([*map(self.objective.start, models)]))
            errors = None if errors is None else errors / held_out.total_weight
        if errors is None:
            errors = held_out_means(held_out.source, squared_errors, models).mean(1)
        return [Solution(models[0], each.convergence) for each in path], errors

    def _on(self, rows: Array) -> Objective:
        return self.objective.replace(source=self.objective.source.take(rows))

    def _path(
        self, objective: Objective, sums: Point | None, penalties: Sequence[Penalty]
    ) -> list[Solution]:
        if self.per_weight:
            penalties = [penalty.times(objective.total_weight) for penalty in penalties]
        if sums is None:
            is_wide = objective.n_columns > objective.n_rows  # whose centre is a mean
            return solve_path(
                objective.remeasured() if is_wide else objective, penalties
            )
        if all(penalty.l1 for penalty in penalties):
            return solve_path(objective.replace(sums=sums), penalties)
        are_ridges = all(penalty.is_smooth and penalty.l2 for penalty in penalties)
        if are_ridges and (found := _ridges(objective, sums, penalties)):
            return found
        return solve_path(objective.remeasured(), penalties)


def _ridges(
    objective: Objective, sums: Point, penalties: Sequence[Penalty]
) -> list[Solution] | None:
    """Return each penalty's optimum, unless the sums have too few digits."""
    alphas = np.array([penalty.l2 for penalty in penalties])
    thetas = np.empty((len(alphas), *sums.theta.shape))
    for band in bands(alphas):
        ridged = objective.under(penalties[band[0]])
        hessian = ridged.with_ridge(sums.hessian.copy())
        eigenvalue = Cholesky(hessian).smallest_eigenvalue()
        if not eigenvalue >= max(_LEAST_SHARE, least_sound_eigenvalue(ridged)):
            return None
        spectrum = Spectrum(ridged, sums._replace(hessian=hessian), eigenvalue)
        thetas[band] = spectrum.optima(alphas[band])
    models = unstack(
        objective.to_user(thetas.reshape(-1, objective.width)), len(alphas)
    )
    return [Solution(model, _EXACT) for model in models]


def _errors(sums: Point, thetas: Array) -> Array | None:
    """Return each theta's summed squared error, unless one has lost its digits."""
    moves = thetas - sums.theta
    bent = (moves.reshape(-1, len(sums.hessian)) @ sums.hessian).reshape(moves.shape)
    losses = sums.value + np.vecdot(moves, sums.gradient + bent / 2).sum(1)
    terms = np.square(np.abs(moves) @ np.sqrt(sums.hessian.diagonal())).sum(1)
    has_digits = (losses > 100 * _LEAST_SHARE * (sums.value + terms)).all()
    return 2 * losses / len(sums.theta) if has_digits else None


def _combined(one: Point, other: Point, sign: int = 1) -> Point:
    """Add the sums over two sets of rows, or take one from the other."""
    return Point(
        one.theta,
        one.value + sign * other.value,
        one.gradient + sign * other.gradient,
        one.hessian + sign * other.hessian,
    )
