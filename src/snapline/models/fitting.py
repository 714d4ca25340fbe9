"""Fit a family to rows under a penalty, and say what kept it from a single optimum."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import Source
from snapline.families import Family, family_named
from snapline.models import diagnosis
from snapline.models.prediction import map_scores
from snapline.models.scores import score
from snapline.objective import Objective, Parameters
from snapline.objective.sums import summed
from snapline.penalties import Penalty
from snapline.solvers import Solution, Status, solve
from snapline.solvers.newton.firth import firth as solve_firth
from snapline.solvers.solution import GAP, join_targets

if TYPE_CHECKING:
    from snapline.models.inference import Inference

OVERFLOW = (
    "The data overflow float64. Divide the largest columns, targets or weights by a "
    "power of ten."
)
_NO_PENALTY = Penalty()


@dataclass(frozen=True)
class Fit:
    """The optimum of an objective, which holds the rows."""

    objective: Objective
    solution: Solution
    is_firth: bool = False

    @property
    def parameters(self) -> Parameters:
        return self.solution.parameters

    @property
    def stall(self) -> str | None:
        """Why the fit fell short of the optimum, if it did."""
        found = self.solution
        return (
            None if found.converged else diagnosis.stall_message(self.objective, found)
        )

    @property
    def redundancy(self) -> str | None:
        """The columns that leave the optimum open, if any do."""
        return diagnosis.redundancy_message(self.objective, self.solution)

    def predict(self, X: Matrix, offset: Array | None = None) -> Array:
        """Return each row's mean, or a row of them if there are several scores."""
        family = self.objective.family
        means = map_scores(X, self.parameters, lambda s: family.mean(s).T, offset)
        return means[:, 0] if means.shape[1] == 1 else means

    def score(self, source: Source) -> dict[str, float]:
        """Return the family's metrics on some rows."""
        return score(source, self.objective.family, self.parameters)

    def infer(self, *sampling: Any, **options: Any) -> "Inference":
        """Return standard errors and tests. The arguments are `inference.infer`'s."""
        from snapline.models.inference import infer

        return infer(
            self.objective, self.parameters, *sampling, firth=self.is_firth, **options
        )


def fit(
    source: Source,
    family: Family | str,
    penalty: Penalty = _NO_PENALTY,
    *,
    fit_intercept: bool = True,
    start: Parameters | None = None,
    gap: float = GAP,
    firth: bool = False,
    labels: Sequence[object] = (),
) -> Fit:
    """Minimise the summed loss plus the penalty. `labels` name any classes.

    Raises SeparationError where there is no optimum.

    >>> from snapline.data import MemorySource
    >>> rows = MemorySource(np.array([[0.0], [0], [1], [1]]), np.array([1.0, 3, 5, 7]))
    >>> fit(rows, "poisson").predict(np.array([[2.0]])).round(6)
    array([18.])
    """
    family = family_named(family) if isinstance(family, str) else family
    with naming_bad_cells(source):
        objective = Objective(source, family, penalty, fit_intercept)
        found = solve_firth(objective) if firth else solve(objective, start, gap)
        return as_fit(objective, found, labels, firth)


def fit_each_target(objective: Objective, penalties: Sequence[Penalty]) -> Fit:
    """Fit least squares with a penalty for each target. They share one Gram matrix."""
    is_shared = objective.fits_in_a_matrix and objective.n_columns <= objective.n_rows
    is_shared &= penalties[0].is_smooth
    whole = summed(objective) if is_shared else objective
    solutions, order = [], []
    for penalty in dict.fromkeys(penalties):
        own = [k for k, each in enumerate(penalties) if each == penalty]
        solutions.append(solve(whole.for_targets(own).under(penalty)))
        order += own
    joined, back = join_targets(solutions), np.argsort(order)
    parameters = Parameters(*(part[back] for part in joined.parameters))
    return Fit(objective, joined._replace(parameters=parameters))


@np.errstate(all="ignore")
def as_fit(
    objective: Objective,
    solution: Solution,
    labels: Sequence[object] = (),
    is_firth: bool = False,
) -> Fit:
    if solution.family is not None:
        objective = objective.replace(family=solution.family)
    if solution.convergence.status is Status.SEPARATED:
        raise diagnosis.separation_error(objective, solution, labels)
    return Fit(objective, solution._replace(preconditioner=None), is_firth)


@contextmanager
def naming_bad_cells(source: Source) -> Iterator[None]:
    """Turn a sum that is not finite into an error that names the cell at fault."""
    try:
        with np.errstate(all="ignore"):
            yield
    except FloatingPointError:
        source.require_finite()
        raise ValueError(OVERFLOW) from None
