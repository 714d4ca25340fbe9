"""Learn the orthogonal polynomials of `poly`, which are R's, from rows in pieces."""

from functools import partial

import numpy as np

from snapline.data.parts import Parts
from snapline.tables.columns import Floats
from snapline.tables.formula.factors import Factor
from snapline.tables.rows.examples import Examples
from snapline.tables.terms.expressions import Expression
from snapline.tables.terms.tree import Orthogonal, recurrence

_NO_LENGTH = 1e-7  # as a share of the column's standard deviation


def polynomials(
    factor: Factor, pieces: Parts[Examples], frequency: str | None
) -> list[Orthogonal]:
    """Stieltjes's procedure: each pass gives the next step of the recurrence."""
    centres: list[float] = []
    norms: list[float] = []
    for degree in range(factor.degree + 1):
        visit = partial(_sums, factor.of, [*centres], [*norms], frequency)
        squares, moment, size = pieces.map(visit).total()
        norms.append(float(np.sqrt(squares)))
        floor = _NO_LENGTH * norms[1] if degree > 1 else 1e-12 * np.sqrt(size) * degree
        if not floor < norms[-1] < np.inf:
            raise ValueError(
                f"`{factor.label}` needs more than {factor.degree} distinct values, "
                "and there are too few. Lower the degree."
            )
        centres.append(float(moment / squares))
    return [
        Orthogonal(f"{factor.label}[{k}]", factor.of, centres[:k], norms[: k + 1])
        for k in range(1, factor.degree + 1)
    ]


def _sums(
    of: Expression,
    centres: list[float],
    norms: list[float],
    frequency: str | None,
    rows: Examples,
) -> Floats:
    x, counts = of.numbers(rows.columns), rows.frequencies(frequency)
    counts = np.ones(len(x)) if counts is None else counts
    squares = counts * recurrence(x, centres, norms) ** 2
    mean_square = counts @ (x / norms[0]) ** 2 if norms else 0
    return np.array([squares.sum(), squares @ x, mean_square])
