"""How well parameters fit the data, and the curvature of the likelihood there."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from snapline.arrays import Array, Matrix
from snapline.data import Rows, storage
from snapline.families import CrossEntropy
from snapline.models.inference.columns import Geometry, inverse_root
from snapline.objective import Objective, Parameters, hessian
from snapline.objective.ancillary import expand_in_ancillary, on_host
from snapline.objective.curvature import jeffreys
from snapline.objective.objective import Point, scores_at
from snapline.solvers import solve
from snapline.solvers.conditioning.cholesky import Cholesky

# A Newton step this short, in squared standard errors, changes no conclusion.
_NEGLIGIBLE = 1e-6
_EPSILON = 2.2e-16


class LeastSquaresFit:
    """The likelihood of least squares, with a variance for each target.

    The targets are measured from `shift`, and `theta` with them, so that an offset
    cancels before it can cost digits. There are `count` observations, and figures are
    reported for weights that are scaled to add up to that.
    """

    n_effects: int | None = None  # as in `Sampling`

    def __init__(
        self, objective: Objective, parameters: Parameters, count: float
    ) -> None:
        self.objective, self.parameters, self.count = objective, parameters, count
        source, coordinates = objective.source, objective.coordinates
        self.is_centred = coordinates.has_intercept
        self.shift = np.zeros(objective.family.n_scores)
        if self.is_centred:
            self.shift = objective.start()[:, -1]
        coef, intercept = parameters
        self.theta = coordinates.from_user(Parameters(coef, intercept - self.shift))
        self._measure()
        self.is_exact = np.zeros(len(coef), bool)
        self.freedom, self.mean_weight = count, source.total_weight / count
        sizes = np.abs(coef) @ (np.abs(coordinates.centre) + coordinates.spread)
        # The sum of squares that rounding the parameters to float64 can account for.
        rounding = _EPSILON * (sizes + np.abs(intercept))
        self._rounding = source.total_weight * rounding**2

    def _measure(self) -> None:
        shift = self.shift  # a visitor may travel, so it must not hold the objective

        def visit(scores: Array, rows: Rows) -> tuple[Array, Array]:
            y, weights = (rows.y - shift).T, weights_of(rows)
            errors = scores - y
            sums = [part @ weights for part in (errors * errors, y * y, y)]
            return np.array(sums), errors * weights

        sums, self._gradient = self.objective.sweep(self.theta, visit)
        if not np.isfinite(sums).all():
            raise FloatingPointError
        self.squares, self._total, mean = sums
        if self.is_centred:
            total = self._total - mean**2 / self.objective.source.total_weight
            self._total = np.where(total > 1e-12 * self._total, total, 0)

    def settle(self, columns: Geometry) -> bool:
        """Return whether the parameters are the optimum, and if so prepare for tests.

        A rounded intercept can be far from the optimum beside small residuals, so
        one more step is taken in the working coordinates.
        """
        objective = self.objective
        whitened = self._gradient @ columns.basis
        step, decrement = whitened @ columns.basis.T, np.square(whitened).sum(1)
        allowed = _allowance(objective, columns) * self.squares + 100 * self._rounding
        for k in (decrement > allowed).nonzero()[0]:
            part = Parameters(*(values[k : k + 1] for values in self.parameters))
            if not _is_within_tolerance(objective, step[k : k + 1], part):
                return False
        self.theta = self.theta - step
        if (decrement > 1e-13 * self.squares).any():
            self._measure()
        self.is_exact = self.squares <= self._rounding
        self.freedom = self.count - columns.rank - (self.n_effects or 0)
        return True

    @property
    def deviation(self) -> Array:
        """The residual standard deviation of each target, at a weight of 1."""
        return np.sqrt(self.squares / self.freedom)

    @property
    def explained(self) -> Array:
        """The sum of squares that the columns account for."""
        return (self._total - self.squares).clip(0)

    def statistics(self, rank: int | None, is_weighted: bool) -> dict[str, Any]:
        """Return measures of fit; with the `rank` of an optimum, those that need it."""
        count, squares = self.count, self.squares / self.mean_weight
        unexplained = self.squares / np.where(self._total > 0, self._total, np.nan)
        found = {"r2": 1 - unexplained, "rmse": np.sqrt(squares / count)}
        if rank is None:
            return found
        spare = count - self.is_centred
        log_likelihood = -count / 2 * (np.log(2 * np.pi * squares / count) + 1)
        if is_weighted and self.objective.source.is_weighted:
            logs = self.objective.source.reduce(_log_weights, block_rows(1))
            log_likelihood += (logs - count * np.log(self.mean_weight)) / 2
        return found | {
            "adjusted_r2": 1 - unexplained * spare / self.freedom,
            "residual_sd": np.sqrt(squares / self.freedom),
            "residual_df": self.freedom,
            **_criteria(log_likelihood, rank, count),
        }


class LikelihoodFit:
    """The likelihood of any other family, whose Fisher information gives the errors.

    Once settled, `root @ root.T` is the covariance of the weights on the basis. The
    family's ancillary parameters have further rows, in `ancillary_root`.
    """

    freedom = np.inf
    n_effects: int | None = None  # as in `Sampling`
    class_shares: Array | None = None  # by weight. Knowing them spares a pass

    def __init__(
        self,
        objective: Objective,
        parameters: Parameters,
        count: float,
        firth: bool = False,
    ) -> None:
        self.objective, self.parameters, self.firth = objective, parameters, firth
        self.count, self.mean_weight = count, objective.source.total_weight / count
        self.theta = objective.coordinates.from_user(parameters)
        self._point: Point | None = None

    def settle(self, columns: Geometry) -> bool:
        """Return whether the parameters are the optimum, and prepare for tests."""
        objective, basis = self.objective, columns.basis
        if objective.family.has_dispersion:
            self.freedom = self.count - columns.rank - (self.n_effects or 0)
        is_plain = columns.is_well_conditioned and objective.family.is_canonical
        point = self._measured(with_hessian=is_plain)
        information, gradient = (
            self._information(columns, point.hessian),
            point.gradient,
        )
        size, others = len(information), np.empty(0)
        if objective.family.ancillary.size:
            others, mixed, own = self._in_ancillary()
            mixed = mixed @ basis
            information = np.block([[information, mixed.T], [mixed, own]])
        if (factor := Cholesky(information)).is_singular:
            return False
        self.root, self.ancillary_root = np.split(inverse_root(factor), [size])
        if self.firth:
            gradient = gradient + jeffreys(objective, self.theta, basis @ self.root)[0]
        step = factor.solve(np.append(gradient @ basis, others)[None])
        step = step[0, :size].reshape(len(gradient), -1)
        count = objective.source.total_weight
        # Under separation the decrement vanishes too, but the scores keep moving.
        is_still = np.vdot(step, step) <= 1e-4 * count / objective.source.n_rows
        decrement = np.vdot(step, gradient @ basis)
        if is_still and decrement <= _allowance(objective, columns) * count:
            return True
        return _is_within_tolerance(objective, step @ basis.T, self.parameters)

    def _measured(self, with_hessian: bool = False) -> Point:
        if self._point is None:
            measure = self.objective.expand if with_hessian else self.objective.evaluate
            self._point = measure(self.theta)
        if not np.isfinite(self._point.gradient).all():
            raise FloatingPointError
        return self._point

    def _information(self, columns: Geometry, plain: Array | None) -> Array:
        """Return the Hessian on the basis: from the `plain` one, or by a pass."""
        objective, basis, theta = self.objective, columns.basis, self.theta
        family = objective.family
        if plain is not None:
            n_scores, width = theta.shape
            blocks = plain.reshape(n_scores, width, n_scores, width).swapaxes(1, 2)
            return (basis.T @ blocks @ basis).swapaxes(1, 2).reshape(plain.shape)

        # Cross-tabs cost far less than turning each row, where they keep the digits.
        turns_rows = not (objective.has_cross_tabs and columns.is_well_conditioned)

        def visit(Z: Matrix, rows: Rows) -> Array:
            scores = scores_at(theta, Z, rows)
            slopes = family.evaluate(scores, rows.y)[1]
            own = family.information(scores, rows.y, slopes)
            A = Z @ basis if turns_rows else Z
            return hessian.of_curvature(A, own, family.coupling(slopes), rows.weights)

        size = block_rows(objective.size) if turns_rows else objective.block_rows(float)
        total = objective.reduce_matrix(visit, size)
        total = total if turns_rows else basis.T @ total @ basis
        return hessian.penalised(total, np.zeros(columns.rank), family.is_relative)

    def _in_ancillary(self) -> tuple[Array, ...]:
        """Return their gradient, and their Hessian with theta and with themselves."""
        family, theta = self.objective.family, self.theta

        def visit(Z: Matrix, rows: Rows) -> tuple[Array, ...]:
            scores, y, weights = on_host(scores_at(theta, Z, rows), rows)
            found = family.in_ancillary(scores, y, weights)
            mixed = np.asarray(storage.weighted_sums(found.mixed * weights, Z))
            return found.slopes @ weights, mixed, found.hessian

        size = self.objective.width + 4 * family.ancillary.size
        return self.objective.reduce_matrix(visit, block_rows(size))

    @cached_property
    def _sums(self) -> Array:
        """Pearson's chi-squared, the saturated log likelihood, and the sum of y."""
        family = self.objective.family

        def visit(scores: Array, rows: Rows) -> Array:
            scores, y = np.asarray(scores), np.asarray(rows.y)
            weights = np.asarray(weights_of(rows))
            best = family.saturated_log_likelihood(y)
            slopes = family.evaluate(scores, y)[1]
            pearson = slopes[0] ** 2 / (
                family.information(scores, y, slopes)[0] + 1e-300
            )
            known = np.nan if best is None else best @ weights
            return np.array([pearson @ weights, known, *family.response(y) @ weights])

        return self.objective.reduce_scores(self.theta, visit) / self.mean_weight

    @cached_property
    def is_exact(self) -> Array:
        """Whether a dispersion would measure only the rounding in the means."""
        if not (family := self.objective.family).has_dispersion:
            return np.zeros(1, bool)

        def visit(scores: Array, rows: Rows) -> Array:
            scores, _, weights = on_host(scores, rows)
            variance = family.variance(means := family.mean(scores))
            return means**2 / (1 if variance is None else variance) @ weights

        sizes = self.objective.reduce_scores(self.theta, visit) / self.mean_weight
        return self._sums[0] <= 1e-24 * sizes

    @property
    def deviation(self) -> Array:
        """The root of the dispersion, at a weight of 1."""
        is_free = self.objective.family.has_dispersion
        return np.sqrt(
            [self.mean_weight * (self._sums[0] / self.freedom if is_free else 1)]
        )

    def statistics(self, rank: int | None, is_weighted: bool) -> dict[str, Any]:
        """Return measures of fit; with the `rank` of an optimum, those that need it."""
        family = self.objective.family
        deviance = 2 * self._measured().value / self.mean_weight
        null = self._null_deviance()
        found = {"deviance": deviance, "null_deviance": null}
        is_glm = "d2" in family.metrics and not family.has_ancillary
        if is_glm:
            found["d2"] = 1 - deviance / (null or np.nan)
        if rank is None:
            return found
        best = 0.0 if isinstance(family, CrossEntropy) else self._sums[1]
        if is_glm:
            freedom = self.count - rank
            dispersion = self._sums[0] / freedom if freedom > 0 else np.nan
            found |= {"dispersion": dispersion, "residual_df": freedom}
        if family.has_dispersion:  # at Pearson's estimate, as in statsmodels
            dispersion = found.get("dispersion", np.nan)
            best += self.count * family.from_dispersion(dispersion)
            deviance /= dispersion
        if np.isnan(best):
            return found
        n_parameters = rank * (family.n_scores - family.is_relative)
        n_parameters += family.n_ancillary
        found |= _criteria(best - deviance / 2, n_parameters, self.count)
        if not family.has_dispersion:  # McFadden's, which for a density has units
            found["pseudo_r2"] = (null - deviance) / (null - 2 * best or np.nan)
        return found

    @cached_property
    def null(self) -> Objective:
        return self.objective.without_columns()

    def _null_deviance(self) -> float:
        """Return that of the intercept and the offset alone.

        They have ancillary parameters of their own, yet the same saturated model.
        """
        objective = self.objective
        is_constant = objective.ends_in_intercept and not objective.source.has_offset
        if is_constant and isinstance(objective.family, CrossEntropy):
            shares = self.class_shares
            if shares is None:
                means = self._sums[2:] / self.count
                shares = means if len(means) > 1 else np.append(1 - means, means)
            return 2 * self.count * special.entr(shares.clip(0)).sum()
        null = self.null
        if null.family.has_ancillary:
            found = solve(null)
            null = null.replace(family=found.family)
            value = expand_in_ancillary(null, null.start(found.parameters)).value
            rise = value - expand_in_ancillary(objective, self.theta).value
            return 2 * (self._measured().value + rise) / self.mean_weight
        theta = 0 * null.start()
        if null.ends_in_intercept and null.source.has_offset:
            theta = null.start(solve(null).parameters)
        elif null.ends_in_intercept:
            theta[:, -1] = null.family.link(self._sums[2:] / self.count).clip(-700, 700)
        return 2 * null.evaluate(theta).value / self.mean_weight


def _criteria(log_likelihood: Any, n_parameters: int, count: float) -> dict[str, Any]:
    return {
        "log_likelihood": log_likelihood,
        "aic": 2 * n_parameters - 2 * log_likelihood,
        "bic": np.log(count) * n_parameters - 2 * log_likelihood,
    }


def _log_weights(rows: Rows) -> float:
    """Sum the logarithm of each observation's weight."""
    frequency = 1.0 if rows.frequency is None else rows.frequency
    return float(np.sum(frequency * np.log(np.asarray(weights_of(rows)) / frequency)))


def weights_of(rows: Rows) -> Array:
    return np.ones(len(rows.y)) if rows.weights is None else rows.weights


def block_rows(row_entries: int) -> int:
    """Rows that fit the cache, yet are worth a product with a square matrix."""
    return max(storage.BLOCK_ENTRIES // (row_entries + 8), 256)


def _allowance(objective: Objective, columns: Geometry) -> float:
    """Return the Newton decrement that counts as zero, as a share of the loss."""
    rounding = np.fmax(columns.inflation, 0).sum() * _EPSILON**2  # NaN counts as 0
    return _NEGLIGIBLE / objective.source.n_rows + 10 * rounding


def _is_within_tolerance(
    objective: Objective, step: Array, parameters: Parameters
) -> bool:
    """Whether a step leaves the digits that a fit promises as they are."""
    change = objective.coordinates.to_user(step)
    digits = 1e-5 if objective.source.dtype == np.float32 else 1e-6
    return objective.coordinates.relative_size(change, parameters) <= digits
