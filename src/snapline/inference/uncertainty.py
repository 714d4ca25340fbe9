"""Standard errors, intervals and p-values for the optimum of an objective."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from snapline.arrays import Array
from snapline.inference import sandwich
from snapline.inference.columns import Columns
from snapline.inference.likelihood import Categorical, Counts, Curved, Gaussian
from snapline.losses import Poisson
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty

ROBUST = ("HC0", "HC3")
MAX_COEFFICIENTS = 5000
# Where no standard errors will follow, looking for redundancy must be quick.
_MAX_COLUMNS_TO_LOOK_AT = 1000

PENALISED = (
    "The penalty pulls the coefficients towards zero by an unknown amount, so the "
    "usual formulas do not hold. Fit without a penalty to test them."
)
CONSTRAINED = (
    "The coefficients are held at zero or above, so the usual formulas do not hold. "
    "Fit with positive=False to test them."
)
NOT_OPTIMAL = (
    "The coefficients are not the optimum for these rows. Pass the X, y and "
    "sample_weight that the model was fitted on."
)


class Inference(NamedTuple):
    """Figures with a row for each score and a column for each term, intercept first.

    A figure that does not exist is NaN. If none does, `withheld` says why.
    """

    estimate: Array
    std_error: Array
    p_value: Array
    low: Array
    high: Array
    withheld: str
    columns: Columns | None
    fit: Gaussian | Curved

    @property
    @np.errstate(all="ignore")
    def statistics(self) -> dict[str, Any]:
        """The measures of fit. Beyond least squares they take another pass."""
        rank = None if self.withheld or self.columns is None else self.columns.rank
        with self.fit.objective.threads():
            return self.fit.statistics(rank)


@np.errstate(all="ignore")
def infer(
    objective: Objective,
    parameters: Parameters,
    *,
    level: float = 0.95,
    errors: str = "classical",
    baseline: int | None = None,
    firth: bool = False,
    withheld: str = "",
) -> Inference:
    """Test each parameter against zero, after checking that they are the optimum.

    Least squares uses Student's t, and other losses the normal distribution. Softmax
    terms are measured from the class `baseline`, or else from the mean of the
    classes. `withheld` is the caller's own reason to give no standard errors. NaN or
    infinity in the data raises FloatingPointError.

    >>> from snapline.data import MemorySource
    >>> from snapline.losses import Squared
    >>> from snapline.solvers import solve
    >>> X, y = np.array([[-1.0], [-1], [1], [1]]), np.array([[0.0], [2], [4], [6]])
    >>> objective = Objective(MemorySource(X, y), Squared(), Penalty())
    >>> infer(objective, solve(objective).parameters).std_error.round(4)
    array([[0.7071, 0.7071]])
    """
    require_options(level, errors)
    robust = errors.upper() if errors.upper() in ROBUST else ""
    if firth and robust:
        raise ValueError(f"{robust} errors are not defined for a fit with firth=True.")
    if firth and objective.loss.is_relative:
        raise ValueError("firth=True needs two classes.")
    withheld = withheld or _obstacle(objective)
    if objective.penalty != Penalty():
        objective = objective.replace(penalty=Penalty())
    fit: Gaussian | Curved
    with objective.threads():
        if objective.loss.is_quadratic:
            fit = Gaussian(objective, parameters)
        elif isinstance(objective.loss, Poisson):
            fit = Counts(objective, parameters)
        else:
            fit = Categorical(objective, parameters, firth)
        columns = None
        if not withheld or objective.width <= _MAX_COLUMNS_TO_LOOK_AT:
            columns = Columns(objective)
            withheld = withheld or _settle(fit, columns)

    estimate = side_by_side(parameters, baseline)
    if withheld or columns is None:
        unknown = np.full_like(estimate, np.nan)
        figures = unknown, unknown, unknown, unknown
        return Inference(estimate, *figures, withheld, columns, fit)

    if isinstance(fit, Gaussian):
        std_error = _gaussian_errors(fit, columns, robust)
        p_value = 2 * special.stdtr(fit.freedom, -np.abs(estimate / std_error))
        p_value[fit.is_exact] = np.nan  # they would compare rounding with rounding
    else:
        if objective.loss.is_relative and baseline is None:
            estimate -= estimate.mean(0)
        std_error = _curved_errors(fit, columns, robust, baseline)
        p_value = 2 * special.ndtr(-np.abs(estimate / std_error))
    margin = quantile(level, fit.freedom) * std_error
    figures = std_error, p_value, estimate - margin, estimate + margin
    return Inference(estimate, *figures, "", columns, fit)


def side_by_side(parameters: Parameters, baseline: int | None = None) -> Array:
    """Return a row for each score, intercept first, less the row `baseline`."""
    rows = np.concatenate([parameters.intercept[:, None], parameters.coef], axis=1)
    return rows if baseline is None else rows - rows[baseline]


def require_options(level: float, errors: str = "classical") -> None:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(
            f"level must lie between 0 and 1, as 0.95 does. Got {level!r}."
        )
    if str(errors).upper() not in ("CLASSICAL", *ROBUST):
        raise ValueError(f"errors must be 'classical', 'HC0' or 'HC3'. Got {errors!r}.")


def quantile(level: float, freedom: float) -> float:
    """Return the half-width of an interval, in standard errors."""
    tail = (1 - level) / 2
    return -(
        special.ndtri(tail) if freedom == np.inf else special.stdtrit(freedom, tail)
    )


def _obstacle(objective: Objective) -> str:
    """Return what rules out standard errors before any pass over the data."""
    if objective.penalty.is_bounding:
        return PENALISED
    if objective.penalty.positive:
        return CONSTRAINED
    n_rows, n_columns = objective.source.n_rows, objective.source.n_columns
    if n_columns > max(n_rows, _MAX_COLUMNS_TO_LOOK_AT):
        return f"{n_rows:,} rows cannot determine {n_columns:,} coefficients."
    size = n_columns * (1 if objective.loss.is_quadratic else objective.loss.n_scores)
    if size > MAX_COEFFICIENTS:
        return (
            f"The model has {size:,} coefficients; the limit is {MAX_COEFFICIENTS:,}."
        )
    return ""


def _settle(fit: Gaussian | Curved, columns: Columns) -> str:
    """Return what rules out standard errors once the columns are known."""
    source = fit.objective.source
    if not columns.rank:
        return "Every column is zero."
    if isinstance(fit, Gaussian) and source.total_weight <= columns.rank * (1 + 1e-12):
        if source.total_weight == source.n_rows:
            return f"{source.n_rows:,} rows leave none to estimate the noise from."
        return (
            f"A weight counts rows, and these add up to {source.total_weight:.4g}, "
            "which leaves none to estimate the noise from. Scale them to add up to "
            "the number of observations."
        )
    return "" if fit.settle(columns) else NOT_OPTIMAL


def _gaussian_errors(fit: Gaussian, columns: Columns, robust: str) -> Array:
    lengths, terms = _normalised(columns.terms())
    if robust:
        variances = sandwich.of_gaussian(fit, columns.basis, terms, robust == "HC3")
        return lengths * np.sqrt(variances)
    return lengths * fit.deviation[:, None]


def _curved_errors(
    fit: Curved, columns: Columns, robust: str, baseline: int | None
) -> Array:
    n_scores = len(fit.theta)
    terms = columns.terms() @ fit.root.reshape(n_scores, columns.rank, -1)
    if n_scores > 1:
        terms = terms - (terms.mean(0) if baseline is None else terms[baseline])
    # The baseline's own terms are zero, and become NaN.
    lengths, terms = _normalised(terms.reshape(-1, len(fit.root)))
    if robust:
        variances = sandwich.of_curved(fit, columns.basis, terms, robust == "HC3")
        lengths *= np.sqrt(variances)
    return lengths.reshape(n_scores, -1)


def _normalised(terms: Array) -> tuple[Array, Array]:
    """Return the rows' lengths and directions, with no square that could overflow."""
    lengths = np.hypot.reduce(terms, axis=1, initial=0)
    lengths[lengths == 0] = np.nan
    return lengths, terms / lengths[:, None]
