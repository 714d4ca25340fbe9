"""Standard errors, intervals and p-values for the optimum of an objective."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from snapline.arrays import Array
from snapline.models.inference.columns import Geometry
from snapline.models.inference.likelihood import LeastSquaresFit, LikelihoodFit
from snapline.models.inference.sampling import CLUSTERED, Sampling, describe
from snapline.models.inference.sandwich import Sandwich
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty

MAX_COEFFICIENTS = 5000
# Where no standard errors will follow, looking for redundancy must be quick.
_MAX_COLUMNS_TO_LOOK_AT = 1000

PENALISED = (
    "The penalty shrinks the coefficients towards zero by an unknown amount, so the "
    "usual formulas do not hold. Fit without a penalty to test them."
)
CONSTRAINED = (
    "The coefficients are held at zero or above, so the usual formulas do not hold. "
    "Fit with positive=False to test them."
)
NOT_OPTIMAL = (
    "The coefficients are not the optimum for these rows. Pass the X, y and "
    "weights that the model was fitted on."
)
FIRTH = (
    "Firth's fit has only classical errors, which do not hold under sampling weights "
    "or clusters."
)


@dataclass(frozen=True)
class Inference:
    """Figures with a row for each score and a column for each term, intercept first.

    A figure that does not exist is NaN. If none does, `withheld` says why.
    """

    estimate: Array
    std_error: Array
    p_value: Array
    low: Array
    high: Array
    withheld: str
    columns: Geometry | None
    fit: LeastSquaresFit | LikelihoodFit
    errors: str  # their kind
    sampling: Sampling
    n_clusters: tuple[int, ...] = ()

    @property
    def errors_in_words(self) -> str:
        return describe(self.errors, self.sampling.clusters, self.n_clusters)

    @cached_property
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
    sampling: Sampling | None = None,
    *,
    level: float = 0.95,
    errors: str | None = None,
    baseline: int | None = None,
    firth: bool = False,
    withheld: str = "",
) -> Inference:
    """Test each parameter against zero, after checking that they are the optimum.

    A family with a dispersion uses Student's t, and others the normal distribution.
    Clustered errors use t on the clusters less one. Softmax terms are measured from
    the class `baseline`, or else from the mean of the classes. `withheld` is the
    caller's own reason to give no standard errors. NaN or infinity in the data raises
    FloatingPointError.

    >>> from snapline.data import MemorySource
    >>> from snapline.families import Gaussian
    >>> from snapline.solvers import solve
    >>> X, y = np.array([[-1.0], [-1], [1], [1]]), np.array([[0.0], [2], [4], [6]])
    >>> objective = Objective(MemorySource(X, y), Gaussian(), Penalty())
    >>> infer(objective, solve(objective).parameters).std_error.round(4)
    array([[0.7071, 0.7071]])
    """
    require_level(level)
    source, family = objective.source, objective.family
    sampling = sampling or Sampling(source.n_rows, source.is_weighted)
    kind = sampling.errors(errors, family)
    if firth and kind != "classical":
        if errors or sampling.clusters:
            raise ValueError(
                f"{kind} errors are not defined for a fit with firth=True. If the "
                "rows are independent and equally weighted, ask for classical ones."
            )
        withheld = withheld or FIRTH
    if firth and family.is_relative:
        raise ValueError("firth=True needs two classes.")
    withheld = withheld or _obstacle(objective)
    if objective.penalty != Penalty():
        objective = objective.replace(penalty=Penalty())
    fit: LeastSquaresFit | LikelihoodFit
    estimate = side_by_side(parameters, baseline)
    with objective.threads():
        if family.is_quadratic:
            fit = LeastSquaresFit(objective, parameters, sampling.count)
        else:
            fit = LikelihoodFit(objective, parameters, sampling.count, firth)
        columns = None
        if not withheld or objective.width <= _MAX_COLUMNS_TO_LOOK_AT:
            columns = Geometry(objective)
            withheld = withheld or _settle(fit, columns)
        if withheld or columns is None:
            unknown = np.full_like(estimate, np.nan)
            figures = unknown, unknown, unknown, unknown
            return Inference(estimate, *figures, withheld, columns, fit, kind, sampling)
        std_error, n_clusters = _standard_errors(fit, columns, kind, baseline)

    if n_clusters and min(n_clusters) < 2:
        name = sampling.clusters[n_clusters.index(1)]
        raise ValueError(
            f"Every row in use has the same `{name}`, and clustered errors need at "
            "least two clusters."
        )
    if family.is_relative and baseline is None:
        estimate -= estimate.mean(0)
    freedom = min(n_clusters) - 1 if n_clusters else fit.freedom
    p_value = 2 * special.stdtr(freedom, -np.abs(estimate / std_error))
    if isinstance(fit, LeastSquaresFit):
        p_value[fit.is_exact] = np.nan  # they would compare rounding with rounding
    margin = quantile(level, freedom) * std_error
    figures = std_error, p_value, estimate - margin, estimate + margin
    return Inference(estimate, *figures, "", columns, fit, kind, sampling, n_clusters)


def side_by_side(parameters: Parameters, baseline: int | None = None) -> Array:
    """Return a row for each score, intercept first, less the row `baseline`."""
    rows = np.concatenate([parameters.intercept[:, None], parameters.coef], axis=1)
    return rows if baseline is None else rows - rows[baseline]


def require_level(level: float) -> None:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(
            f"level must lie between 0 and 1, as 0.95 does. Got {level!r}."
        )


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
    size = n_columns * (
        1 if objective.family.is_quadratic else objective.family.n_scores
    )
    if size > MAX_COEFFICIENTS:
        return (
            f"The model has {size:,} coefficients; the limit is {MAX_COEFFICIENTS:,}."
        )
    return ""


def _settle(fit: LeastSquaresFit | LikelihoodFit, columns: Geometry) -> str:
    """Return what rules out standard errors once the columns are known."""
    if not columns.rank:
        return "Every column is zero."
    if fit.objective.family.has_dispersion and fit.count <= columns.rank:
        return f"{fit.count:,.0f} rows leave none to estimate the noise from."
    return "" if fit.settle(columns) else NOT_OPTIMAL


def _standard_errors(
    fit: LeastSquaresFit | LikelihoodFit,
    columns: Geometry,
    kind: str,
    baseline: int | None,
) -> tuple[Array, tuple[int, ...]]:
    """Return a row of errors for each score, and the numbers of clusters."""
    n_scores, terms = len(fit.theta), columns.terms()
    classical = fit.deviation
    if isinstance(fit, LikelihoodFit):
        terms = terms @ fit.root.reshape(n_scores, columns.rank, -1)
        if n_scores > 1:  # the baseline's own terms are zero, and become NaN
            terms = terms - (terms.mean(0) if baseline is None else terms[baseline])
    lengths, terms = _normalised(terms.reshape(-1, terms.shape[-1]))
    if kind == "classical":
        return np.outer(classical, lengths).reshape(n_scores, -1), ()

    found = []
    n_clusters: tuple[int, ...] = ()
    for target, deviation in enumerate(classical):
        sandwich = Sandwich(fit, columns, terms, target)
        if kind == CLUSTERED:
            variances, n_clusters = sandwich.clustered()
            # The influences on a cluster's own mean add up to zero within it.
            variances[variances < (1e-6 * deviation) ** 2] = np.nan
        else:
            variances = sandwich.robust(kind)
        found.append(lengths * np.sqrt(variances))
    return np.reshape(found, (n_scores, -1)), n_clusters


def _normalised(terms: Array) -> tuple[Array, Array]:
    """Return the rows' lengths and directions, with no square that could overflow."""
    lengths = np.hypot.reduce(terms, axis=1, initial=0)
    lengths[lengths == 0] = np.nan
    return lengths, terms / lengths[:, None]
