"""Standard errors and measures of fit beside fixed effects.

A fit to the demeaned columns has the same coefficients, residuals and sandwich as one
with a column for each level (Frisch, Waugh and Lovell). Only the counts differ.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from snapline.data import MemorySource
from snapline.data.threads import serial_blas
from snapline.models.absorbing.fitting import AbsorbedFit
from snapline.models.inference import Inference, Sampling, infer
from snapline.models.inference.likelihood import LeastSquaresFit
from snapline.models.inference.overall import overall_tests
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty


@dataclass(frozen=True, kw_only=True)
class _AbsorbedInference(Inference):
    absorbed: AbsorbedFit

    @cached_property
    def statistics(self) -> dict[str, Any]:
        return _statistics(self.absorbed, self)


def infer_absorbed(
    fit: AbsorbedFit,
    is_weighted: bool = False,
    clusters: tuple[str, ...] = (),
    errors: str | None = None,
) -> Inference:
    """Test the coefficients that exist. The arguments are those of `Sampling`.

    The intercept that leads the figures is that of the demeaned columns. If the effects
    leave no column, one of zeros stands in.
    """
    rows, (within, coef, _, scores, _) = fit.rows, fit.optimum
    X, coef = (
        (within.X, coef) if len(coef) else (np.zeros((len(rows.y), 1)), np.zeros(1))
    )
    count = len(rows.y) if rows.frequency is None else rows.frequency.sum()
    with serial_blas:
        nested = 0 if rows.clusters is None else fit.factors.n_nested(rows.clusters)
        sampling = Sampling(count, is_weighted, clusters, fit.n_effects, nested)
        if scores is None:
            rows = rows._replace(y=within.columns[-1:].T, offset=None)
        else:
            rows = rows._replace(offset=scores - X @ coef)
        source = MemorySource.of(rows._replace(X=X))
        objective = Objective(source, fit.family, Penalty())
        parameters = Parameters(coef[None], np.zeros(1))
        found = infer(objective, parameters, sampling, errors=errors)
    return _AbsorbedInference(**vars(found), absorbed=fit)


@np.errstate(all="ignore")
def _statistics(fit: AbsorbedFit, found: Inference) -> dict[str, Any]:
    """Return the whole model's measures of fit, and a test of all its coefficients."""
    rows, likelihood = fit.rows, found.fit
    n_parameters = len(fit.optimum.coef) + 1 + fit.n_effects
    rank, errors = None if found.withheld else n_parameters, found.errors
    with serial_blas:
        if isinstance(likelihood, LeastSquaresFit):
            measures = likelihood.statistics(rank, found.sampling.is_weighted)
            y = rows.y if rows.offset is None else rows.y - rows.offset
            y = y - np.average(y, weights=rows.weights)
            total = y @ (y if rows.weights is None else y * rows.weights)
            unexplained = likelihood.squares / (total or np.nan)
            measures |= {"within_r2": measures["r2"], "r2": 1 - unexplained}
            if rank:
                spare = (likelihood.count - 1) / likelihood.freedom
                measures["adjusted_r2"] = 1 - unexplained * spare
        else:
            plain = MemorySource.of(rows._replace(X=fit.optimum.within.columns[:1].T))
            likelihood.null = Objective(plain, fit.family, Penalty()).without_columns()
            measures = likelihood.statistics(rank, found.sampling.is_weighted)
            errors = "HC0"  # for Wald's test: the ratio would test the effects too
    if rank and found.columns:
        measures |= overall_tests(
            likelihood, found.columns, found.estimates, errors, measures
        )
        measures.pop("likelihood_ratio", None)
    if not len(fit.optimum.coef):
        measures.pop("within_r2", None)
    measures["parameters"] = n_parameters
    return {key: np.asarray(value).item() for key, value in measures.items()}
