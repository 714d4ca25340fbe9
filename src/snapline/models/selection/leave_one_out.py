"""Ridge regression's exact leave-one-out residuals, without refitting.

A row's residual, had it been left out, is its ordinary residual over one minus its
leverage. Where that difference would lose its digits, the row is really left out.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from snapline import progress
from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.models.selection.held_out import stack, unstack
from snapline.models.selection.inner_products import InnerProducts
from snapline.models.selection.paths import narrowed, solve_path
from snapline.models.selection.spectrum import WIDEST_BAND, Spectrum, bands
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.solvers import Convergence, Solution, Status

# The side of the largest square matrix that is factorised: about 1 GB.
MAX_SIDE = 12_000
# Below this eigenvalue, the fits need a pass to correct them.
_LEAST_EIGENVALUE = 1e-7
# One minus a leverage keeps seven digits above this, in well-conditioned coordinates.
_LEAST_SLACK = 1e-8
# Targets far from zero need more, up to this. At most about one row a column has less.
_AMPLE_SLACK = 1e-3
_FEW_REFITS = 10
# A relative error in the whole that leaves six digits in its small parts.
_ACCURATE = 1e-11


class LeftOut(NamedTuple):
    """One penalty's fit to all rows, and its weighted mean squared error by target.

    `residuals`, if asked for, has a row for each target.
    """

    parameters: Parameters
    errors: Array
    residuals: Array | None


class _Band(NamedTuple):
    """Results for some penalties. The `doubtful` rows count as zero residuals."""

    positions: Array
    models: list[Parameters] | None
    squares: Array
    residuals: Array | None
    doubtful: Array

    def fill(self, rows: Array, residuals: Array, weights: Array | None) -> None:
        """Take in doubtful rows' residuals, shaped (penalties, targets, rows)."""
        self.squares[...] += _sum_of_squares(residuals, weights)
        if self.residuals is not None:
            self.residuals[..., rows] = residuals


class LeaveOneOut:
    """Leave-one-out validation of a least-squares objective, for alphas above 0."""

    def __init__(self, objective: Objective, keep_residuals: bool = False) -> None:
        source = objective.source
        is_wide = source.n_rows <= objective.width and objective.penalty.factors is None
        if (source.n_rows if is_wide else source.n_columns) > MAX_SIDE:
            raise ValueError(
                f"Exact leave-one-out needs at most {MAX_SIDE:,} rows or at most "
                f"{MAX_SIDE:,} columns, but X has {source.n_rows:,} rows and "
                f"{source.n_columns:,} columns. Set cv=5 to validate on folds."
            )
        self.objective, self.keep_residuals = objective, keep_residuals
        self.products = InnerProducts(objective) if is_wide else None
        self.results: dict[float, LeftOut] = {}
        self.spectrum: Spectrum | None = None

    def run(self, alphas: Array) -> list[LeftOut]:
        """Return each alpha's result. Asking for many at once costs little more."""
        if missing := set(alphas.tolist()) - set(self.results):
            self._add(np.array(list(missing)))
        return [self.results[alpha] for alpha in alphas.tolist()]

    def solution(self, alphas: Array) -> Solution | None:
        """Return the fit to all rows, if the work so far gives it as well as a new one.

        There is one alpha, or one for each target.
        """
        alphas = np.broadcast_to(alphas, self.objective.family.n_scores)
        if not self.products:
            spectrum = self._spectrum_for(alphas) if np.ptp(alphas) == 0 else None
            return spectrum.solution(float(alphas[0])) if spectrum else None
        if (error := self.products.rounding_error(alphas.min())) > _ACCURATE:
            return None
        models = [self.results[alpha].parameters for alpha in alphas.tolist()]
        coef = np.array([model.coef[k] for k, model in enumerate(models)])
        intercept = np.array([model.intercept[k] for k, model in enumerate(models)])
        convergence = Convergence(Status.CONVERGED, 1, "rounding error", error)
        return Solution(Parameters(coef, intercept), convergence)

    @cached_property
    def _least_slack(self) -> float:
        """A residual is rounded at the size of y, and then divided by the slack."""
        y = self.objective.source.sample(100).y
        offset = np.fmax.reduce(np.abs(y[0]) / np.ptp(y, axis=0), initial=1)
        return min(_LEAST_SLACK * float(offset), _AMPLE_SLACK)

    def _spectrum_for(self, alphas: Array) -> Spectrum | None:
        """Return the last factorisation, if it serves these penalties too."""
        least = self.spectrum.objective.penalty.l2 if self.spectrum else np.inf
        serves = least <= alphas.min() and alphas.max() <= WIDEST_BAND * least
        return self.spectrum if serves else None

    def _add(self, alphas: Array) -> None:
        for band in self._wide(alphas) if self.products else self._tall(alphas):
            penalties = [Penalty(alpha) for alpha in alphas[band.positions].tolist()]
            if band.doubtful.size:
                self._refit_without(band, penalties)
            models = band.models or [
                solution.parameters
                for solution in solve_path(self.objective, penalties)
            ]
            errors = band.squares / self.objective.source.total_weight
            for k, penalty in enumerate(penalties):
                residuals = None if band.residuals is None else band.residuals[k]
                self.results[penalty.l2] = LeftOut(models[k], errors[k], residuals)

    def _tall(self, alphas: Array) -> Iterator[_Band]:
        for positions in bands(alphas):
            alpha = alphas[positions[0]]
            self.spectrum = spectrum = self._spectrum_for(
                alphas[positions]
            ) or Spectrum.of(self.objective, alpha)
            band = self._by_leverage(spectrum, alphas, positions)
            if (
                0 < band.doubtful.size <= _FEW_REFITS
                and spectrum.objective.basis is None
            ):
                least = self._least_slack
                band = _with_refined_leverages(band, spectrum, alphas[positions], least)
            if band.doubtful.size > 2 and spectrum.eigenvalue < 0.01:
                whitened = Spectrum.of(self.objective, alpha, np.inf)
                band = self._by_leverage(whitened, alphas, positions)
            yield band

    def _by_leverage(
        self, spectrum: Spectrum, alphas: Array, positions: Array
    ) -> _Band:
        objective, alphas = spectrum.objective, alphas[positions]
        flexibility, thetas = spectrum.flexibility(alphas), spectrum.optima(alphas)
        if spectrum.eigenvalue < _LEAST_EIGENVALUE:
            thetas -= spectrum.corrections(thetas, alphas)
        flat, shape = thetas.reshape(-1, objective.width), thetas.shape[:2]
        axes = np.ascontiguousarray(spectrum.axes)
        # Rounding in the Hessian reaches a row's leverage through the axes that the row
        # lies along, by their squared lengths. No row lies along an exact redundancy.
        lengths = spectrum.point.hessian.diagonal() @ axes**2
        gains = np.vstack([_LEAST_SLACK * lengths, flexibility])
        kept, least = None, self._least_slack
        if self.keep_residuals:
            kept = np.empty((*shape, objective.source.n_rows))

        def visit(Z: Matrix, rows: Rows) -> tuple[Array, list[Array]]:
            along = Z @ axes
            shares = gains @ np.square(along, out=along).T
            if rows.weights is not None:
                shares *= rows.weights
            slack = np.subtract(1, shares[1:], out=shares[1:])
            doubtful = np.flatnonzero(slack[0] < np.maximum(shares[0], least))
            slack[:, doubtful] = np.inf
            residuals = storage.times(flat, Z).reshape(*shape, -1)
            np.subtract(rows.y.T, residuals, out=residuals)
            residuals /= slack[:, None]
            if kept is not None:
                kept[..., rows.start : rows.start + len(rows.y)] = residuals
            return _sum_of_squares(residuals, rows.weights), [rows.start + doubtful]

        block_rows = storage.BLOCK_ENTRIES // (4 * objective.width + 2 * len(flat))
        squares, doubtful = objective.reduce_matrix(visit, max(block_rows, 256))
        models = unstack(objective.to_user(flat), len(alphas))
        if (
            spectrum.eigenvalue < _LEAST_EIGENVALUE
        ):  # without all the models, they are fitted anew
            fits = spectrum.confirmed(thetas, alphas)
            models = [fit.parameters for fit in fits if fit] if all(fits) else []
        return _Band(positions, models, squares, kept, np.concatenate(doubtful))

    def _wide(self, alphas: Array) -> Iterator[_Band]:
        assert self.products is not None
        for positions in bands(alphas):
            residuals, doubtful, models = self.products.leave_one_out(alphas[positions])
            squares = _sum_of_squares(residuals, self.products.weights)
            kept = residuals if self.keep_residuals else None
            yield _Band(positions, models, squares, kept, doubtful)

    def _refit_without(self, band: _Band, penalties: list[Penalty]) -> None:
        """Fill in the doubtful rows' residuals, by leaving each of them out."""
        objective = self.objective.under(penalties[0])
        if len(band.doubtful) > _FEW_REFITS:
            objective = narrowed(objective)[0]
        source = objective.source
        for done, row in enumerate(band.doubtful):
            progress.report(f"refitting without row {row}", done / len(band.doubtful))
            others = source.take(np.delete(np.arange(source.n_rows), row))
            path = solve_path(objective.replace(source=others).remeasured(), penalties)
            coef, intercept = stack([solution.parameters for solution in path])
            X, y, weights, *_ = source.take(np.array([row])).sample(1)
            predictions = storage.times(coef, X) + intercept[:, None]
            residuals = y.T - predictions.reshape(len(path), -1, 1)
            band.fill(np.array([row]), residuals, weights)


def _with_refined_leverages(
    band: _Band, spectrum: Spectrum, alphas: Array, least_slack: float
) -> _Band:
    """Settle the doubtful rows for which a step of refinement restores the digits."""
    objective = spectrum.objective
    X, y, weights, *_ = objective.source.take(band.doubtful).sample(len(band.doubtful))
    Z = storage.to_dense(objective.coordinates.standardise(X))
    rooted = Z if weights is None else Z * np.sqrt(weights)[:, None]
    # A leverage is the row times its `influence`, the Newton step that it alone causes.
    influence = spectrum.steps(rooted, alphas)
    step = spectrum.steps(rooted - spectrum.gradients(influence, alphas, False), alphas)
    slack = 1 - np.vecdot(influence + step, rooted)
    rounding = np.sqrt(influence**2 @ spectrum.point.hessian.diagonal())
    rounding += 100 * np.abs(np.vecdot(step, rooted)) / spectrum.eigenvalue
    is_settled = (slack > np.maximum(0.2 * _LEAST_SLACK * rounding, least_slack)).all(0)

    thetas = spectrum.optima(alphas)
    thetas -= spectrum.corrections(thetas, alphas)
    residuals = ((y.T - thetas @ Z.T) / slack[:, None])[..., is_settled]
    weights = None if weights is None else weights[is_settled]
    band.fill(band.doubtful[is_settled], residuals, weights)
    return band._replace(doubtful=band.doubtful[~is_settled])


def _sum_of_squares(residuals: Array, weights: Array | None) -> Array:
    return np.vecdot(residuals, residuals if weights is None else residuals * weights)
