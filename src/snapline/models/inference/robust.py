"""Standard errors of Huber and quantile regression, which have no likelihood.

The covariance is a sandwich: the slopes' variance between two inverse curvatures.
Classical errors take the residuals to be alike in all rows, so that both are means.

| Loss    | Classical                           | Robust and clustered                 |
|---------|-------------------------------------|--------------------------------------|
| Huber   | Huber (1981), with his correction   | Of the coefficients and scale jointly|
| Pinball | By the residuals' density at zero   | Powell (1991), by each row's kernel  |

The kernel is Gaussian, with Hall and Sheather's bandwidth.
"""

from typing import Any

import numpy as np
from scipy import linalg, special

from snapline.arrays import Array
from snapline.data import Rows
from snapline.errors import counted
from snapline.families import Huber, Quantile
from snapline.models.inference.columns import Geometry, inverse_root
from snapline.models.inference.likelihood import LikelihoodFit
from snapline.models.inference.sampling import CLUSTERED
from snapline.objective import Objective, Parameters
from snapline.objective.ancillary import on_host
from snapline.solvers import solve
from snapline.solvers.conditioning.cholesky import Cholesky

_MANY_TIES = 0.05  # of the rows
_FEW_BEYOND = 5  # rows past the quantile, for each coefficient


class RobustFit(LikelihoodFit):
    """The optimum of a `Location` family, for standard errors of one `kind`.

    Once settled, `obstacle` says why there are none, and `caution` why they are rough.
    """

    obstacle = caution = ""
    is_exact = np.zeros(1, bool)  # which is an obstacle

    def __init__(
        self, objective: Objective, parameters: Parameters, count: float, kind: str
    ) -> None:
        super().__init__(objective, parameters, count)
        self.kind, self.loss = kind, objective

    def settle(self, columns: Geometry) -> bool:
        """Return whether no fit has a lower loss, and if so prepare for tests."""
        best = solve(self.loss, self.parameters)
        loss = self.loss.replace(family=best.family or self.loss.family)
        self.objective = self.loss = loss
        found, least = (
            loss.evaluate(loss.start(each)).value / loss.total_weight
            for each in (self.parameters, best.parameters)
        )
        rounding = loss.coordinates.least_effect
        if found - least > (1e-6 / loss.n_rows + 1e-12) * least + rounding:
            return False

        self.freedom, family = self.count - columns.rank, loss.family
        residuals, weights = np.hstack(loss.reduce_scores(self.theta, _residuals))
        residuals[np.abs(residuals) <= 10 * rounding] = 0
        shares = weights / weights.sum()
        tied = float(shares @ (residuals == 0))
        if isinstance(family, Huber) and family.ancillary.size:
            slopes = (residuals / family.scale).clip(*family.slopes)
            inside = shares @ (np.abs(slopes) < family.epsilon)
            correction = 1 + columns.rank / self.count * (1 - inside) / inside
            variance = shares @ slopes**2 * correction**2 * self.count / self.freedom
            self._prepare(columns, variance, inside / family.scale)
            if self.kind == "classical":
                error = _scale_error(family, residuals, shares) / self.count**0.5
                both = linalg.block_diag(self.root, error / self.deviation)
                self.root, self.ancillary_root = np.split(both, [columns.rank])
        elif isinstance(family, Quantile) and (
            width := _bandwidth(residuals, shares, self.count, family.quantile)
        ):
            is_signed = self.kind == CLUSTERED
            kernel = _Kernel(family.quantile, width, 10 * rounding, is_signed)
            self.objective = loss.replace(family=kernel)
            self._prepare(columns, kernel.square, shares @ kernel.density(residuals))
            self.caution = _caution(family.quantile, tied, self.count, columns.rank)
        else:
            self.obstacle = (
                f"The fit passes exactly through {tied:.0%} of the rows, so the "
                "residuals have no scale to test by."
            )
        return True

    def _prepare(self, columns: Geometry, variance: float, curvature: float) -> None:
        """Find the roots, given the mean squared slope and the mean curvature."""
        self._dispersion, rank = variance / curvature, columns.rank
        self.root = np.eye(rank) / np.sqrt(curvature)
        self.ancillary_root = np.empty((0, rank))
        if self.kind == "classical":
            return
        information = self._information(columns, None)
        if self.objective.family.ancillary.size:
            _, mixed, own = self._in_ancillary()
            mixed = mixed @ columns.basis
            information = np.block([[information, mixed.T], [mixed, own]])
        root = inverse_root(Cholesky(information))
        self.root, self.ancillary_root = np.split(root, [rank])

    @property
    def deviation(self) -> Array:
        return np.sqrt([self.mean_weight * self._dispersion])

    def statistics(self, rank: int | None, is_weighted: bool) -> dict[str, Any]:
        """Return measures of fit. The pseudo R2 is Koenker and Machado's."""
        loss, found = self.loss, {}
        if isinstance(loss.family, Quantile):
            null = loss.without_columns()
            start = null.start(solve(null).parameters)
            value = loss.evaluate(self.theta).value
            found["pinball_loss"] = value / loss.total_weight
            found["pseudo_r2"] = 1 - value / (null.evaluate(start).value or np.nan)
        else:
            found["mae"] = loss.reduce_scores(self.theta, _sizes) / loss.total_weight
        return found if rank is None else found | {"residual_df": self.freedom}


class _Kernel(Quantile):
    """The pinball loss, with a kernel's density in place of its curvature."""

    def __init__(
        self, quantile: float, width: float, tied: float, is_signed: bool
    ) -> None:
        super().__init__(quantile)
        self.width, self.tied, self.is_signed = width, tied, is_signed
        self.square = quantile * (1 - quantile)  # the expected one of a slope

    def density(self, residuals: Array) -> Array:
        return _normal_density(residuals / self.width) / self.width

    def information(self, scores: Array, y: Array, slopes: Array) -> Array:
        return self.density(np.asarray(y - scores))

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        """A lone row's slope has a known variance, so only clusters need its sign."""
        errors = np.asarray(scores - y)
        slopes = ((errors > 0) - self.quantile) * (np.abs(errors) > self.tied)
        known = np.full(errors.shape, self.square**0.5)
        return errors * slopes, slopes if self.is_signed else known


def _scale_error(family: Huber, residuals: Array, shares: Array) -> float:
    """Return the error of the scale's log from one row, beside an unknown intercept."""
    scores = np.zeros((1, len(shares)))
    own, slopes = (
        family.in_ancillary(scores, residuals, shares),
        family.evaluate(scores, residuals)[1],
    )
    tilt = (
        own.mixed[0]
        @ shares
        / (family.information(scores, residuals, slopes)[0] @ shares)
    )
    influence = own.slopes[0] - tilt * slopes[0]
    curvature = own.hessian.item() - tilt * own.mixed[0] @ shares
    return float(np.sqrt(shares @ influence**2) / curvature)


def _bandwidth(residuals: Array, shares: Array, count: float, quantile: float) -> float:
    """Return Hall and Sheather's, in the residuals' units, as R's quantreg does."""
    z = special.ndtri(quantile)
    shape = 1.5 * _normal_density(z) ** 2 / (2 * z**2 + 1)
    half = (special.ndtri(0.975) ** 2 * shape / count) ** (1 / 3)
    while half >= min(quantile, 1 - quantile):
        half /= 2
    variance = shares @ (residuals - shares @ residuals) ** 2 * count / (count - 1)
    # The quartiles, as if each row came as often as its weight says.
    order, places = np.argsort(residuals), np.array([0.25, 0.75]) * (count - 1)
    ends = np.cumsum(shares[order] * count)[:-1]
    below, above = (
        residuals[order[ends.searchsorted(np.floor(places) + k)]] for k in (0.5, 1.5)
    )
    low, high = below + places % 1 * (above - below)
    spread = min(variance**0.5, (high - low) / 1.34)
    return spread * (special.ndtri(quantile + half) - special.ndtri(quantile - half))


def _caution(quantile: float, tied: float, count: float, rank: int) -> str:
    if tied - rank / count > _MANY_TIES:
        return (
            f"The fit passes exactly through {tied:.0%} of the rows. The errors assume "
            "a target without ties, so they are only rough."
        )
    if (beyond := count * min(quantile, 1 - quantile)) < _FEW_BEYOND * rank:
        return (
            f"Only about {counted(max(beyond, 1), 'row')} should lie beyond this "
            f"quantile, for {counted(rank, 'coefficient')}, so the errors are rough."
        )
    return ""


def _normal_density(z: Any) -> Any:
    return np.exp(-z * z / 2) / np.sqrt(2 * np.pi)


def _residuals(scores: Array, rows: Rows) -> list[Array]:
    scores, y, weights = on_host(scores, rows)
    return [np.array([y - scores[0], weights])]


def _sizes(scores: Array, rows: Rows) -> float:
    residuals, weights = _residuals(scores, rows)[0]
    return float(np.abs(residuals) @ weights)
