"""Standard errors, intervals and p-values for the optimum of an objective."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from snapline.arrays import Array
from snapline.families import Location
from snapline.models.inference.columns import Geometry
from snapline.models.inference.estimates import (
    Estimates,
    at_zero,
    lengths,
    require_level,
    std_errors,
)
from snapline.models.inference.likelihood import LeastSquaresFit, LikelihoodFit
from snapline.models.inference.overall import overall_tests
from snapline.models.inference.robust import RobustFit
from snapline.models.inference.sampling import CLUSTERED, Sampling, describe
from snapline.models.inference.sandwich import HIDDEN, Sandwich
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty

MAX_COEFFICIENTS = 5000
# Where no standard errors will follow, looking for redundancy must be quick.
_MAX_COLUMNS_TO_LOOK_AT = 1000
_ROUNDING = 1e-6  # of a clustered error, as a share of the classical one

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

    A figure that does not exist is NaN. If none does, `withheld` says why. `estimates`
    has the covariance: one for each target of least squares, or else one in all.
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
    estimates: tuple[Estimates, ...] = ()

    @property
    def errors_in_words(self) -> str:
        return describe(self.errors, self.sampling.clusters, self.n_clusters)

    @cached_property
    @np.errstate(all="ignore")
    def statistics(self) -> dict[str, Any]:
        """The measures of fit. Beyond least squares they take another pass."""
        rank = None if self.withheld or self.columns is None else self.columns.rank
        with self.fit.objective.threads():
            found = self.fit.statistics(rank, self.sampling.is_weighted)
        if rank is not None and self.columns is not None:
            found |= overall_tests(
                self.fit, self.columns, self.estimates, self.errors, found
            )
        return {
            key: value.item() if getattr(value, "size", 0) == 1 else value
            for key, value in found.items()
        }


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
        elif isinstance(family, Location):
            fit = RobustFit(objective, parameters, sampling.count, kind)
        else:
            fit = LikelihoodFit(objective, parameters, sampling.count, firth)
        fit.n_effects, columns = sampling.n_effects, None
        if not withheld or objective.width <= _MAX_COLUMNS_TO_LOOK_AT:
            columns = Geometry(objective)
            withheld = withheld or _settle(fit, columns)
        if withheld or columns is None:
            unknown = np.full_like(estimate, np.nan)
            figures = unknown, unknown, unknown, unknown
            return Inference(estimate, *figures, withheld, columns, fit, kind, sampling)
        found = [*_estimates(fit, columns, kind, baseline, sampling.n_nested)]

    estimates, std_error, (n_clusters, *_) = zip(*found, strict=True)
    if n_clusters and min(n_clusters) < 2:
        name = sampling.clusters[n_clusters.index(1)]
        raise ValueError(
            f"Every row in use has the same `{name}`, and clustered errors need at "
            "least two clusters."
        )
    if family.is_relative and baseline is None:
        estimate -= estimate.mean(0)
    tests = [
        own.figures(values, errors, level).values()
        for own, values, errors in zip(
            estimates, estimate.reshape(len(found), -1), std_error, strict=True
        )
    ]
    table = np.stack([[*each] for each in tests], 1).reshape(-1, *estimate.shape)
    _, error, p_value, low, high = table
    figures = error, p_value, low, high
    return Inference(
        estimate,
        *figures,
        "",
        columns,
        fit,
        kind,
        sampling,
        n_clusters,
        estimates,
    )


def side_by_side(parameters: Parameters, baseline: int | None = None) -> Array:
    """Return a row for each score, intercept first, less the row `baseline`."""
    rows = np.concatenate([parameters.intercept[:, None], parameters.coef], axis=1)
    return rows if baseline is None else rows - rows[baseline]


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
    needs_freedom = fit.objective.family.has_dispersion or fit.n_effects is not None
    if needs_freedom and fit.count <= columns.rank + (fit.n_effects or 0):
        return f"{fit.count:,.0f} rows leave none to estimate the noise from."
    if not fit.settle(columns):
        return NOT_OPTIMAL
    return fit.obstacle if isinstance(fit, RobustFit) else ""


def _estimates(
    fit: LeastSquaresFit | LikelihoodFit,
    columns: Geometry,
    kind: str,
    baseline: int | None,
    n_nested: int,
) -> Iterator[tuple[Estimates, Array, tuple[int, ...]]]:
    """Yield each target's estimates, standard errors and numbers of clusters."""
    theta, terms = columns.as_terms(fit.theta), columns.terms()
    if isinstance(fit, LeastSquaresFit):
        theta[:, 0] += fit.shift
        thetas, is_exact = theta[:, None], fit.is_exact
    else:
        terms = terms @ fit.root.reshape(len(theta), columns.rank, -1)
        if len(theta) > 1:  # the baseline's own terms are zero, and have no errors
            theta, terms = (
                each - (each.mean(0) if baseline is None else each[baseline])
                for each in (theta, terms)
            )
        terms = terms.reshape(theta.size, -1)
        thetas, is_exact = theta[None], fit.is_exact
    extra = fit.ancillary_root if isinstance(fit, LikelihoodFit) else terms[:0]

    centre, spread = columns.coordinates.centre, columns.coordinates.spread
    n_scores, plain = thetas.shape[1], at_zero(terms, centre)
    sizes = lengths(plain)
    is_determined = np.tile(columns.is_determined, n_scores) & (sizes > 0)
    blind: Array = np.empty((len(terms), 0))
    if columns.redundant:
        blind = np.kron(np.eye(n_scores), columns.redundancies())
        blind = _of_unit_size(blind, spread) / columns.slack

    deviations, is_normal = fit.deviation, False
    if fit.n_effects is not None and not fit.objective.family.has_dispersion:
        # As in fixest, even classical errors allow for the parameters, and tests use z.
        spare = fit.count - fit.n_effects - columns.rank
        deviations, is_normal = deviations * np.sqrt((fit.count - 1) / spare), True

    for target, deviation in enumerate(deviations):
        n_clusters: tuple[int, ...] = ()
        roots, errors, has_error, own = [terms], sizes * deviation, is_determined, blind
        extras = [extra]
        if kind != "classical":
            sandwich = Sandwich(fit, columns, target)
            if kind == CLUSTERED:
                roots, n_clusters = sandwich.clustered(_ROUNDING * deviation, n_nested)
            else:
                root, hidden = sandwich.robust(kind)
                roots = [root]
                # A term that rests on a row with a hidden variance has no error.
                has_error = has_error & (
                    lengths(plain @ hidden.T) <= 10 * HIDDEN * sizes
                )
                own = np.hstack([blind, _of_unit_size(terms @ hidden.T, spread) * 1e6])
            extras = [extra @ root for root in roots]
            roots = [terms @ root for root in roots]
            errors = std_errors([at_zero(root, centre) for root in roots])
        if (
            n_clusters
        ):  # the influences on a cluster's own mean add up to zero within it
            has_error = has_error & (errors > _ROUNDING * deviation * sizes)
        is_alike = kind == "classical" and isinstance(fit, LeastSquaresFit)
        estimates = Estimates(
            theta=thetas[target],
            centre=centre,
            spread=spread,
            roots=(*roots,),
            scale=float(deviation) if kind == "classical" else 1.0,
            blind=own,
            has_error=has_error.reshape(n_scores, -1),
            freedom=min(n_clusters) - 1
            if n_clusters and not is_normal
            else fit.freedom,
            is_exact=bool(is_exact[target]),
            noise=float(deviation) if is_alike else None,
            ancillary=(*extras,) if len(extra) else (),
        )
        yield estimates, np.where(has_error, errors, np.nan), n_clusters


def _of_unit_size(directions: Array, spread: Array) -> Array:
    """Scale each column of changes in `theta` to a length of 1, in spreads."""
    units = np.resize(np.append(1, spread), len(directions))
    sizes = lengths(directions.T * units)
    return directions / np.where(sizes > 0, sizes, 1)
