"""Test that a model does no better than its intercept and offset alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg, special

from snapline.arrays import Array
from snapline.models.inference.columns import Geometry
from snapline.models.inference.estimates import Estimates
from snapline.models.inference.likelihood import LeastSquaresFit, LikelihoodFit


def overall_tests(
    fit: LeastSquaresFit | LikelihoodFit,
    columns: Geometry,
    estimates: Sequence[Estimates],
    errors: str,
    statistics: dict[str, Any],
) -> dict[str, Any]:
    """Return the F test or, for a likelihood with classical errors, the ratio's.

    Robust errors distrust the likelihood, so their F is Wald's, and the likelihood
    ratio then has no p-value.
    """
    family, is_centred = fit.objective.family, columns.coordinates.has_intercept
    n_scores = len(estimates[0].theta) - family.is_relative
    count = (columns.rank - is_centred) * n_scores
    found: dict[str, Any] = {"observations": round(fit.count), "model_df": count}
    if not count:
        return found
    if isinstance(fit, LikelihoodFit) and not (fit.firth or family.has_dispersion):
        ratio = max(statistics["null_deviance"] - statistics["deviance"], 0.0)
        found["likelihood_ratio"] = ratio
        if errors == "classical":
            return found | {"likelihood_ratio_p_value": special.chdtrc(count, ratio)}
    if isinstance(fit, LeastSquaresFit) and errors == "classical":
        f = np.where(fit.is_exact, np.nan, fit.explained / count / fit.deviation**2)
        p_value = special.fdtrc(count, fit.freedom, f)
    else:
        f, p_value = np.transpose([_wald_f(each, columns) for each in estimates])
    return found | {"f_statistic": f, "f_p_value": p_value}


def _wald_f(estimates: Estimates, columns: Geometry) -> tuple[float, float]:
    """Test all the coefficients, in the combinations that the data determine."""
    (n_scores, width), determined = estimates.theta.shape, None
    has_error = estimates.has_error.any(0)
    if (columns.is_determined & ~has_error)[1:].any():
        return np.nan, np.nan
    if columns.redundant:
        spread = estimates.spread
        ties = columns.redundancies()[1:].T * spread
        ties /= np.abs(ties).max(1, keepdims=True)
        determined = linalg.null_space(ties).T * spread

    def tested(rows: Array) -> Array:
        slopes = rows.reshape(n_scores, width, -1)[:, 1:]
        slopes = slopes[1:] - slopes[0] if n_scores > 1 else slopes
        return np.vstack([*(slopes if determined is None else determined @ slopes)])

    found = estimates.wald(
        tested(estimates.theta)[:, 0], [*map(tested, estimates.roots)]
    )
    divisor = found["df"] if found["distribution"] == "chi2" else 1
    return found["statistic"] / divisor, found["p_value"]
