"""Turn a problem with more columns than rows into a square one.

With an L2 penalty or none, the shortest optimum is a combination of the rows. So the
rows are written in an orthonormal basis of their own span, and the fit runs there.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from snapline.arrays import Array
from snapline.data import MemorySource, storage
from snapline.data.threads import sum_over_ranges
from snapline.objective import Objective, Parameters
from snapline.solvers.conditioning.whitening import rounding_of

# Rows written from their inner products lose a factor of this ratio in accuracy.
_WEAKEST_PIVOT = 1e-6

Lift = Callable[[Array], Array]


def to_row_space(
    objective: Objective,
) -> tuple[Objective, Callable[[Parameters], Parameters]]:
    """Return the square problem, and the way from its parameters to the user's."""
    # The centre of wide data is a mean of rows, so centring stays within their span.
    coordinates, centre = objective.coordinates, objective.coordinates.centre
    rows, lift = _from_inner_products(objective) or _from_qr(objective)
    _, y, weights, _ = objective.source.select(slice(1)).sample(len(rows))

    def restore(parameters: Parameters) -> Parameters:
        coef = lift(parameters.coef)
        return Parameters(coef, parameters.intercept - coef @ centre)

    source = MemorySource(rows, y, weights)
    has_intercept = coordinates.has_intercept
    return Objective(source, objective.loss, objective.penalty, has_intercept), restore


def _from_inner_products(objective: Objective) -> tuple[Array, Lift] | None:
    """The fast way, for rows that are clearly independent."""
    source, coordinates = objective.source, objective.coordinates
    n_rows, n_columns = source.n_rows, source.n_columns

    def centred(start: int, stop: int) -> Array:
        columns = slice(start, stop)
        return source.select(columns).sample(n_rows).X - coordinates.centre[columns]

    size = max(storage.BLOCK_ENTRIES // n_rows, min(n_rows, 2048))
    products = sum_over_ranges(
        lambda a, b: storage.gram(centred(a, b).T), n_columns, size
    )
    if not np.isfinite(products).all():
        raise FloatingPointError
    smallest = _WEAKEST_PIVOT * products.diagonal().max()
    factor, order, rank, _ = linalg.lapack.dpstrf(products, smallest, lower=1)
    if rank < max(n_rows - coordinates.has_intercept, 1):  # centring takes one away
        return None
    lower, order = np.tril(factor[:, :rank]), order - 1

    def lift(weights: Array) -> Array:
        mix = np.zeros((len(weights), n_rows))
        mix[:, order[:rank]] = linalg.solve_triangular(
            lower[:rank], weights.T, trans="T", lower=True
        ).T
        return np.hstack(
            sum_over_ranges(lambda a, b: [mix @ centred(a, b)], n_columns, size)
        )

    return lower[np.argsort(order)], lift


def _from_qr(objective: Objective) -> tuple[Array, Lift]:
    """The careful way, for repeated rows or very mixed units. It copies X."""
    X = objective.source.sample(objective.source.n_rows).X
    centred = X - objective.coordinates.centre
    sizes = np.abs(centred).max(0)
    noise = 1e-14 * sizes + rounding_of(objective) * np.abs(X).max(0) + (sizes == 0)
    triangle, order = linalg.qr((centred / noise).T, mode="r", pivoting=True)
    rank = max((np.abs(triangle.diagonal()) > np.sqrt(X.shape[1])).sum(), 1)
    # Householder QR keeps small units' digits if it meets the large ones first.
    by_size = np.argsort(-sizes)
    independent = centred[order[:rank]][:, by_size]
    basis = linalg.qr(independent.T, mode="economic", pivoting=True)[0]
    basis = basis[np.argsort(by_size)]
    return centred @ basis, lambda weights: weights @ basis.T
