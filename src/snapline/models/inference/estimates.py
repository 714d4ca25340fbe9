"""Estimates with their covariance: all that tests and intervals need of a fit.

The covariance is held as a root, and the intercept as the score at the columns' centre.
So a quadratic form keeps its digits where columns are far from zero or nearly
collinear, as a year and its square are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from snapline.arrays import Array

# A restriction that the others explain to within this share has no variance of its own.
_DEPENDENT = 1e-10
MOST_SAVED = 500  # coefficients, whose covariance takes 1.3 MB


@dataclass(frozen=True, eq=False)
class Estimates:
    """`theta` has a row for each score: the score at `centre`, then the coefficients.

    A gradient is a row of derivatives in the flattened `theta`, whose covariance is
    `scale**2 * root @ root.T`. Two ways of clustering have three `roots`: see
    `std_errors`. Tests use t or F on `freedom`, which may be infinite.
    """

    theta: Array
    centre: Array
    spread: Array  # of each column, which gives a gradient its size
    roots: tuple[Array, ...]
    scale: float
    # Directions in which the data say nothing of `theta`, or of its variance.
    blind: Array
    has_error: Array  # for each of `theta`, with the intercept in the first place
    freedom: float
    is_exact: bool = False  # the residuals are only rounding
    # The deviation of an observation of weight 1, where all share one.
    noise: float | None = None
    # Further rows of each of `roots`, for the family's ancillary parameters. A gradient
    # may go on into those.
    ancillary: tuple[Array, ...] = ()

    @np.errstate(all="ignore")
    def covariance(self) -> Array:
        """Return that of the intercepts and coefficients, or NaN where none exists."""
        parts = [self.scale * at_zero(root, self.centre) for root in self.roots]
        matrix, *others = (part @ part.T for part in parts)
        if others:
            matrix = matrix + others[0] - others[1]
            np.fill_diagonal(matrix, std_errors(parts) ** 2)
        unknown = ~self.has_error.ravel()
        matrix[unknown], matrix[:, unknown] = np.nan, np.nan
        return matrix

    def centred(self, gradients: Array) -> Array:
        """Convert derivatives in the intercepts and coefficients to gradients."""
        own, others = np.hsplit(gradients, [self.theta.size])
        shaped = own.reshape(len(own), *self.theta.shape)
        shaped = shaped - shaped[..., :1] * np.append(0, self.centre)
        return np.hstack([shaped.reshape(own.shape), others])

    def parts(self, gradients: Array) -> list[Array]:
        """Return the gradients times each of `roots`."""
        gradients, others = np.hsplit(gradients, [self.theta.size])
        is_used = gradients.any(0)
        used = slice(None) if is_used.all() else np.flatnonzero(is_used)
        if np.isnan(self.roots[0][used, :1]).any():
            raise ValueError(
                f"A model file holds the covariance of up to {MOST_SAVED} terms, and "
                "this one lacks that of its widest columns. Fit the model again."
            )
        parts = [gradients[:, used] @ root[used] for root in self.roots]
        if not others.size:
            return parts
        return [a + others @ b for a, b in zip(parts, self.ancillary, strict=True)]

    @np.errstate(all="ignore")
    def errors_of(self, gradients: Array) -> Array:
        """Return each gradient's standard error, by the delta method, or else NaN."""
        errors = self.scale * std_errors(self.parts(gradients))
        gradients = gradients[:, : self.theta.size]
        if not self.has_error.all():
            has_error = gradients[:, self.has_error.ravel()].any(1)
            errors[gradients.any(1) & ~has_error] = np.nan
        if self.blind.size:
            spread = np.tile(np.append(1, self.spread), len(self.theta))
            reach = lengths(gradients @ self.blind)
            errors[reach > lengths(gradients / spread)] = np.nan
        return errors

    def figures(self, values: Array, errors: Array, level: float) -> dict[str, Array]:
        """Test each value against zero, and give its interval."""
        from scipy import special

        with np.errstate(all="ignore"):
            p_value = 2 * special.stdtr(self.freedom, -np.abs(values / errors))
        margin = quantile(level, self.freedom) * errors
        return {
            "estimate": values,
            "std_error": errors,
            # An exact fit would compare rounding with rounding.
            "p_value": p_value * np.nan if self.is_exact else p_value,
            "low": values - margin,
            "high": values + margin,
        }

    def wald(self, gaps: Array, parts: Sequence[Array]) -> dict[str, Any]:
        """Test that `gaps` are zero, given their gradients times each of `roots`."""
        from scipy import special

        count = len(gaps)
        squares = np.nan if self.is_exact else _wald(gaps / self.scale, parts)
        if self.freedom == np.inf:
            statistic, p_value = squares, special.chdtrc(count, squares)
        else:
            statistic = squares / count
            p_value = special.fdtrc(count, self.freedom, statistic)
        return {
            "statistic": float(statistic),
            "df": count,
            "p_value": float(p_value),
            "distribution": "chi2" if self.freedom == np.inf else "F",
            "denominator_df": None if self.freedom == np.inf else round(self.freedom),
        }


def at_zero(rows: Array, centre: Array) -> Array:
    """Take rows for the flattened `theta` to rows for intercepts and coefficients."""
    shaped = rows.reshape(len(rows) // (1 + len(centre)), 1 + len(centre), -1).copy()
    shaped[:, 0] -= centre @ shaped[:, 1:]
    return shaped.reshape(rows.shape)


def triangle(root: Array) -> Array:
    """Return a square, lower triangular root of the same covariance."""
    lower = np.zeros((len(root), len(root)))
    lower[:, : min(root.shape)] = np.transpose(np.linalg.qr(root.T, "r"))
    return lower


def lengths(rows: Array) -> Array:
    """Return each row's length, even where its square would overflow or vanish."""
    found = np.sqrt(np.vecdot(rows, rows))
    if (is_extreme := (found < 1e-140) | (found > 1e140)).any():
        found[is_extreme] = np.hypot.reduce(rows[is_extreme], axis=1, initial=0)
    return found


def std_errors(parts: Sequence[Array]) -> Array:
    """Return the error of each row, given its product with each root.

    With two ways of clustering, their intersections are counted twice, and so are
    subtracted (Cameron, Gelbach and Miller, 2011). Where that leaves no variance, the
    more cautious of the two ways serves.
    """
    first, *others = map(lengths, parts)
    if not others:
        return first
    larger = np.maximum(first, others[0])
    a, b, both = (each / np.where(larger > 0, larger, 1) for each in (first, *others))
    share = a**2 + b**2 - both**2
    return larger * np.sqrt(np.where(share > 0, share, 1))


def require_level(level: float) -> None:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(
            f"level must lie between 0 and 1, as 0.95 does. Got {level!r}."
        )


def quantile(level: float, freedom: float) -> float:
    """Return the half-width of an interval, in standard errors."""
    from scipy import special

    tail = (1 - level) / 2
    return -(
        special.ndtri(tail) if freedom == np.inf else special.stdtrit(freedom, tail)
    )


@np.errstate(all="ignore")
def _wald(gaps: Array, parts: Sequence[Array]) -> float:
    """Return gaps' V^-1 gaps for the V of `std_errors`, or NaN if that is singular."""
    from scipy import linalg

    root = np.hstack(parts[:2])
    sizes = lengths(root)
    if not (sizes > 0).all():
        return np.nan
    lower = triangle(root / sizes[:, None])
    if np.abs(lower.diagonal()).min() < _DEPENDENT:
        return np.nan
    whitened = linalg.solve_triangular(lower, gaps / sizes, lower=True)
    if len(parts) > 1:
        both = linalg.solve_triangular(lower, parts[2] / sizes[:, None], lower=True)
        try:
            rest = np.linalg.cholesky(np.eye(len(gaps)) - both @ both.T)
        except np.linalg.LinAlgError:
            return np.minimum(_wald(gaps, parts[:1]), _wald(gaps, parts[1:2]))
        whitened = linalg.solve_triangular(rest, whitened, lower=True)
    return whitened @ whitened
