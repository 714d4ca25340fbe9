"""What every linear model shares: reading X, solving, and computing scores."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from snapline.arrays import Array, Matrix
from snapline.data import MemorySource, checks
from snapline.errors import RedundantColumnsWarning
from snapline.estimators import inputs, parameters
from snapline.losses import Loss
from snapline.objective import Objective, Parameters
from snapline.objective.prediction import map_scores
from snapline.penalties import Penalty
from snapline.progress import Progress
from snapline.solvers import Solution, Status, diagnosis, solve
from snapline.solvers.solution import GAP


class LinearModel(BaseEstimator):
    """A model whose scores are `X @ coef_.T + intercept_`.

    After an exact fit, `convergence_` holds the evidence that it reached the
    optimum, and `redundant_columns_` the groups of dependent columns that left an
    unpenalised optimum open.
    """

    coef_: Array
    intercept_: Any
    fit_intercept: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    @np.errstate(all="ignore")
    def _solve(
        self,
        X: Matrix,
        y: Array,
        weights: Array | None,
        names: Array | None,
        loss: Loss,
        penalty: Penalty,
        *,
        labels: Sequence[object] = (),
        start: Parameters | None = None,
        gap: float = GAP,
    ) -> Solution:
        """Return the optimum, or say why there is none."""
        fit_intercept = parameters.flag(self, "fit_intercept")
        source = MemorySource(X, y, weights, None if names is None else list(names))
        if source.n_rows < X.shape[0]:  # no pass will see the rows without weight
            checks.require_finite(X, source.names)
        try:
            with Progress(type(self).__name__):
                objective = Objective(source, loss, penalty, fit_intercept)
                solution = solve(objective, start, gap)
        except FloatingPointError:
            checks.require_finite(X, source.names)
            raise ValueError(
                "The data overflow float64. Divide the largest columns, targets or "
                "weights by a power of ten."
            ) from None
        report_trouble(objective, solution, labels)
        return solution._replace(redundant=()) if penalty.is_bounding else solution

    def _keep(self, solution: Solution, names: Array | None) -> None:
        """Record what a fit found. A fit that fails leaves the model as it was."""
        self.coef_, self.intercept_ = solution.parameters
        self.convergence_ = solution.convergence
        self.redundant_columns_ = [
            [f"x{j}" if names is None else names[j] for j in group]
            for group in solution.redundant
        ]
        self.n_features_in_ = self.coef_.shape[1]
        vars(self).pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = names

    def _map_scores(self, X: Any, convert: Callable[[Array], Array]) -> Array:
        """Return `convert(scores)` for X, where scores has one row per output."""
        if not hasattr(self, "coef_"):
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call 'fit' first."
            )
        X, names = inputs.as_matrix(X)
        coef = np.atleast_2d(self.coef_)
        inputs.require_same_columns(self, X, names)
        try:
            return map_scores(X, Parameters(coef, self.intercept_), convert)
        except FloatingPointError:
            checks.require_finite(X, getattr(self, "feature_names_in_", names))
            raise ValueError("The scores overflow: X or coef_ is too large.") from None


def report_trouble(
    objective: Objective, solution: Solution, labels: Sequence[object] = ()
) -> None:
    """Raise if the classes are separated; warn if the fit stalled or is not unique."""
    if solution.convergence.status is Status.SEPARATED:
        raise diagnosis.separation_error(objective, solution, labels)
    if not solution.converged:
        message = diagnosis.stall_message(objective, solution)
        warnings.warn(message, ConvergenceWarning, stacklevel=5)
    if solution.redundant and (
        note := diagnosis.redundancy_message(objective, solution)
    ):
        warnings.warn(note, RedundantColumnsWarning, stacklevel=5)
