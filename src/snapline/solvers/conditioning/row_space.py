"""Turn a problem with more columns than rows into a square one.

With an L2 penalty or none, the shortest optimum is a combination of the rows. So the
rows are written in an orthonormal basis of their own span, and the fit runs there.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from snapline.arrays import Array
from snapline.objective import Objective, Parameters
from snapline.objective.columns import ColumnBlocks
from snapline.objective.rounding import data_rounding
from snapline.solvers.conditioning.dependencies import Dependencies, orthonormal

# Rows written from their inner products lose a factor of this ratio in accuracy.
_LEAST_PIVOT = 1e-6

Lift = Callable[[Array], Array]


def to_row_space(
    objective: Objective,
) -> tuple[Objective, Callable[[Parameters], Parameters]]:
    """Return the square problem, and the way from its parameters to the user's."""
    # The centre of wide data is a mean of rows, so centring stays within their span.
    centre = objective.coordinates.centre
    columns = ColumnBlocks(objective)
    found = _from_inner_products(objective, columns)
    rows, lift = found or _from_qr(objective, columns)

    def restore(parameters: Parameters) -> Parameters:
        coef = lift(parameters.coef)
        return Parameters(coef, parameters.intercept - coef @ centre)

    return columns.with_rows(rows), restore


def _from_inner_products(
    objective: Objective, columns: ColumnBlocks
) -> tuple[Array, Lift] | None:
    """The fast way, for rows that are each clearly independent or clearly repeated."""
    n_rows, products = columns.n_rows, columns.products()
    if not np.isfinite(products).all():
        raise FloatingPointError
    smallest = _LEAST_PIVOT * products.diagonal().max()
    factor, order, rank, _ = linalg.lapack.dpstrf(products, smallest, lower=1)
    lower, order = np.tril(factor[:, :rank]), order - 1

    def mixes(weights: Array) -> Array:
        mix = np.zeros((len(weights), n_rows))
        mix[:, order[:rank]] = linalg.solve_triangular(
            lower[:rank], weights.T, trans="T", lower=True, check_finite=False
        ).T
        return mix

    if not rank:
        return None
    if rank < n_rows - objective.coordinates.has_intercept:  # centring takes one away
        differences = mixes(lower[rank:])
        differences[np.arange(n_rows - rank), order[rank:]] = -1

        def visit(block: Array, at: slice) -> Array:
            noise = _noise(objective, block, columns.centre[at])
            return np.square(differences @ block.T / noise).sum(1)

        if not columns.reduce(visit).max() <= columns.n_columns:
            return None
    return lower[np.argsort(order)], lambda weights: columns.combine(mixes(weights))


def _from_qr(objective: Objective, columns: ColumnBlocks) -> tuple[Array, Lift]:
    """The careful way, for very mixed units. It holds one copy of X."""
    n_rows, n_columns = columns.n_rows, columns.n_columns
    buffer, centred = np.empty(n_rows * n_columns), objective.coordinates.has_intercept

    def filled(copy: Array, make: Callable[[Array, slice], Array]) -> Array:
        def visit(block: Array, at: slice) -> int:
            # What rounding left in the centres would pass for a trace.
            copy[at] = make(block - centred * block.mean(1, keepdims=True), at)
            return 0

        columns.reduce(visit)
        return copy

    def divided(scale: Array) -> Array:
        copy = buffer.reshape(n_columns, n_rows)
        return filled(copy, lambda block, at: block / scale[at, None]).T

    noise = columns.reduce(lambda X, at: [_noise(objective, X, columns.centre[at])])
    combinations = Dependencies(
        divided, np.concatenate(noise) * n_rows**0.5, n_rows - centred
    )
    # Numbers in float32 may be exact, and then leave no larger traces.
    combinations.traces *= min(1e-14 / data_rounding(objective), 1)
    if rank := len(combinations.chosen):
        copy = buffer[: rank * n_columns].reshape(rank, n_columns).T
        basis = orthonormal(filled(copy, combinations.of))
    else:  # every column is constant
        basis = np.eye(n_columns, 1)
    rows = columns.reduce(lambda block, at: block.T @ basis[at])
    return rows, lambda weights: weights @ basis.T


def _noise(objective: Objective, block: Array, centre: Array) -> Array:
    """Return what could be rounding error in an entry of each centred column."""
    sizes = np.maximum(block.max(1), -block.min(1))
    given = data_rounding(objective) * (sizes + np.abs(centre))
    return 1e-14 * sizes + given + (sizes == 0)
