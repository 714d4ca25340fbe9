"""Exact least squares and ridge on rows that arrive in chunks."""

from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from snapline.arrays import Array
from snapline.data import MemorySource, Source
from snapline.data.digest import Digest
from snapline.estimators.arguments import (
    categorical,
    examples,
    inputs,
    parameters,
    targets,
)
from snapline.estimators.base import report_trouble
from snapline.families import Gaussian
from snapline.models.fitting import Fit, naming_bad_cells
from snapline.objective import Objective, Parameters
from snapline.objective.objective import less_offset
from snapline.penalties import Penalty
from snapline.solvers import Solution, Status, solve
from snapline.solvers.conditioning.cholesky import Cholesky
from snapline.solvers.solution import CHUNK_ROUNDING, Convergence, join_targets

# The digest is a square matrix, of 200 MB at this width.
MAX_COLUMNS = 5000
# Above this eigenvalue of the scaled Gram matrix, rounding costs no sixth digit.
_WELL_CONDITIONED = 1e-5
_SIX_DIGITS = 1e-6


class CannotContinueError(ValueError, AttributeError):
    """This model has no `partial_fit`, as `hasattr` also shows."""


class _where_exact:
    """Withhold `partial_fit` wherever it could not give the optimum for all rows."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self.method = method

    def __get__(self, model: Any, owner: Any = None) -> Any:
        if model is None:
            return self.method
        if not isinstance(model.solver, str):
            raise CannotContinueError(
                "partial_fit is exact, so it needs solver='auto'."
            )
        if "coef_" in vars(model) and "_seen" not in vars(model):
            raise CannotContinueError(
                "partial_fit cannot add rows to a model that came from fit, a model "
                "file or from_parameters, since those keep nothing of the earlier "
                "rows. Give a new model every chunk with partial_fit, the first too. "
                "To go on in another program, pickle it."
            )
        return MethodType(self.method, model)


class IncrementalMixin:
    """Gives `partial_fit` to a regressor that has `_penalties`."""

    @_where_exact
    def partial_fit(
        self: Any,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Any:
        """Add rows, and take the optimum for all that `partial_fit` has been given.

        Memory does not grow with the rows. `fit` starts afresh, and cannot be
        continued. A chunk that is empty or refused leaves the model as it was. A
        warning names any columns that rounding may have left with under six digits.

        >>> from snapline import LinearRegression
        >>> model = LinearRegression()
        >>> for year, value in [(1985, 10), (1995, 40), (2005, 40)]:
        ...     model = model.partial_fit([[year]], [value])
        >>> model.coef_
        array([1.5])
        """
        if _is_empty(X, sample_weight):
            return self
        inputs.require_same_order(X, y=y, sample_weight=sample_weight)
        categorical.refuse(X, "partial_fit")
        seen: Digest | None = vars(self).get("_seen")
        matrix, names = inputs.as_matrix(X, name_by_position=seen is not None)
        if seen:
            inputs.require_same_columns(self, matrix, names)
            names = vars(self).get("feature_names_in_")
        source, like_y = examples.with_targets(matrix, names, y, sample_weight)
        count = targets.n_targets(like_y)
        if seen and count != (before := len(seen.origin) - source.n_columns):
            raise ValueError(f"y has {count} columns, but earlier it had {before}.")
        source = self._with_offset(source, offset, y, count * (not seen))
        source = source.map_rows(less_offset) if source.has_offset else source
        penalties = [self._with_factors(p, source) for p in self._penalties(count)]
        centred = parameters.flag(self, "fit_intercept")
        with naming_bad_cells(source):
            seen = seen + _digest(source) if seen else _digest(source)
            solution = _solve(seen, source, penalties, centred)
        self._keep_regression(solution, names, like_y, offset, self._flattens)
        self._seen, self._weight = seen, seen.weight
        return self


def _is_empty(X: Any, weights: Any) -> bool:
    if examples.is_in_parts(X):
        return False
    has_weight = weights is None or np.any(targets.at_hand(weights))
    return getattr(X, "shape", ())[:1] == (0,) or not has_weight


def _digest(source: Source) -> Digest:
    if source.n_columns > MAX_COLUMNS:
        raise ValueError(
            f"partial_fit takes up to {MAX_COLUMNS:,} columns, but X has "
            f"{source.n_columns:,}. Use fit, or SGDRegressor's partial_fit."
        )
    return Digest.of(source)


def _solve(
    seen: Digest, like: Source, penalties: list[Penalty], centred: bool
) -> Solution:
    """Solve for all targets with one penalty, or for each with its own."""
    if not np.isfinite(seen.R).all():
        raise FloatingPointError
    whole, solutions = seen.source(like.n_columns, centred), []
    for column, penalty in enumerate(penalties):
        y = whole.y if len(penalties) == 1 else whole.y[:, [column]]
        objective = _objective(whole.X, y, whole, like.names, penalty)
        solution = _with_rounding(objective, solve(objective), seen.rounding)
        solutions.append(solution)
        if seen.n_rows <= like.n_columns:  # too few rows so far is no news
            solution = solution._replace(redundant=())
        report_trouble(Fit(objective, solution))
    solution = join_targets(solutions)
    coef, (x, y) = solution.parameters.coef, np.split(seen.mean, [like.n_columns])
    return solution._replace(parameters=Parameters(coef, (y - coef @ x) * centred))


def _objective(
    X: Array, y: Array, like: Any, names: Any, penalty: Penalty
) -> Objective:
    rows = MemorySource(X, y, like.weights, names)
    rows.origin, rows.dtype = like.origin, like.dtype
    return Objective(rows, Gaussian(y.shape[1]), penalty, False)


def _with_rounding(objective: Objective, found: Solution, share: float) -> Solution:
    """Return the solution as stalled if the digest's rounding could have moved it.

    With the rows gone, the way to tell is to add as much noise again, and solve.
    """
    gram = objective.with_ridge(objective.gram())
    if not found.converged or Cholesky(gram).smallest_eigenvalue() > _WELL_CONDITIONED:
        return found
    rows: Any = objective.source
    rng, coef = np.random.default_rng(0), found.parameters.coef
    sizes = np.sqrt(np.mean(rows.X**2, 0))
    effects = np.abs(coef) * sizes
    # As in `fit`, a negligible effect is held to the error of a small one.
    effects += 1e-4 * effects.max(1, keepdims=True) + objective.coordinates.least_effect
    errors = np.zeros(rows.n_columns)
    for _ in range(2):  # one draw may happen to miss the weak direction
        X = rows.X + share * sizes * rng.normal(size=rows.X.shape)
        again = solve(_objective(X, rows.y, rows, None, objective.penalty))
        moved = np.abs(again.parameters.coef - coef) * sizes / effects
        errors = np.fmax(errors, moved.max(0))
    if errors.max() <= _SIX_DIGITS:
        return found
    steps = found.convergence.iterations
    return found._replace(
        convergence=Convergence(Status.STALLED, steps, CHUNK_ROUNDING, errors.max()),
        unsettled=tuple(np.flatnonzero(errors > _SIX_DIGITS).tolist()),
    )
