"""Say which problems `plain_newton` suits, and hand them over as it needs them."""

from contextlib import nullcontext

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import MemorySource, Source
from snapline.data.threads import serial_blas
from snapline.losses import Loss, Squared
from snapline.objective import Parameters
from snapline.penalties import Penalty
from snapline.solvers.kinked.plain.block import MAX_COPY, Problem
from snapline.solvers.kinked.plain.newton import is_small, plain_newton
from snapline.solvers.kinked.polish import can_afford_every_digit
from snapline.solvers.kinked.targets import join_targets
from snapline.solvers.smooth.stopping import MANY_COEFFICIENTS
from snapline.solvers.solution import Solution

# Entries: few enough to convert, and to be multiplied by SciPy if they are sparse.
_FEW_ENTRIES = 2**20
# With more rows for each column, or least squares on so few columns, blocks on threads
# and a fit to a sample pay, unless the rows or the entries are few.
_VERY_TALL, _NARROW, _FEW_ROWS = 100, 300, 2**16
_SAMPLE_ROWS = 64


def solve_plainly(
    source: Source,
    loss: Loss,
    penalty: Penalty,
    has_intercept: bool,
    start: Parameters | None,
    gap: float,
) -> Solution | Parameters | None:
    """Return the optimum for a penalty with a kink, or else a start for `solve`."""
    if type(source) is not MemorySource or not _suits(source, loss, penalty):
        return start
    X, weights = source.X, source.weights
    if not (_is_ready(X) or source.is_sparse):
        X = np.array(source.sample(source.n_rows).X, float)
        source = MemorySource(X, source.y, weights)
    if start:
        coef = start.coef.clip(0) if penalty.positive else start.coef
        start = Parameters(coef, start.intercept * has_intercept)
    applies = source.n_columns > MANY_COEFFICIENTS and not loss.is_quadratic
    problem = Problem(source, loss, penalty, has_intercept)
    if loss.n_scores == 1:
        # The general method often finishes these, and BLAS's threads would spin on.
        is_large = X.dtype != float and source.n_stored > MAX_COPY
        with serial_blas if is_large and len(X) > X.shape[1] else nullcontext():
            return plain_newton(problem, start, gap * applies)
    solutions: list[Solution] = []
    # The general method shares one Gram matrix between targets, if that is large.
    for k in range(loss.n_scores if is_small(problem) else 0):
        alone = MemorySource(X, source.y[:, [k]], weights)
        target = problem._replace(source=alone, loss=Squared())
        if not isinstance(found := plain_newton(target, None, 0.0), Solution):
            break
        solutions.append(found)
    return join_targets(solutions) if len(solutions) == loss.n_scores else start


def _suits(source: MemorySource, loss: Loss, penalty: Penalty) -> bool:
    n_rows, n_columns = source.n_rows, source.n_columns
    may_fit_exactly = not penalty.is_bounding and n_columns > 2 * n_rows
    if loss.is_relative or may_fit_exactly or can_afford_every_digit(source, penalty):
        return False
    is_very_tall = n_rows > _VERY_TALL * n_columns
    if max(source.n_stored, 2 * n_rows) <= _FEW_ENTRIES:  # rows take memory too
        return n_rows <= _FEW_ROWS or not is_very_tall
    is_one_gram = loss.is_quadratic and n_columns <= _NARROW
    if is_very_tall or is_one_gram or not _is_ready(source.X):
        return False
    # Correlated columns need Gram matrices, which are better formed on threads.
    is_large = source.n_stored > 2 * _FEW_ENTRIES and n_rows > n_columns
    return not (is_large and _are_alike(source.X))


def _is_ready(X: Matrix) -> bool:
    """Whether BLAS can multiply by X as it lies."""
    return type(X) is np.ndarray and X.dtype in (float, np.float32) and X.flags.forc


def _are_alike(X: Array) -> bool:
    """Whether a column's squared correlations with the others add up to more than 1.

    That shows in the inner products between a few of the rows.
    """
    few = X[:: len(X) // _SAMPLE_ROWS].astype(float)
    few = np.nan_to_num((few - few.mean(0)) / few.std(0))
    with serial_blas:  # its threads would spin on through the general method's passes
        products = few @ few.T
    np.fill_diagonal(products, np.nan)
    return bool(np.nanvar(products) > 2 * X.shape[1])
