"""Fit least squares under many L1 penalties from sums over the rows, with no data."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.penalties import Penalty
from snapline.solvers.kinked.paths.updating import follow
from snapline.solvers.kinked.plain.pivoting import Pivoting

# A difference that is this share of its terms still has seven or eight digits.
LEAST_SHARE = 1e-8
# With no more columns in use than this, many penalties leave the signs as they were.
_FEW_IN_USE, _LOOK_AHEAD = 12, 16
_LINES_PER_COLUMN = 4  # the time of one fit in NumPy


def expect_fits(count: int, size: int) -> bool:
    """Announce fits on Gram matrices of this side. Say if they will run compiled."""
    return follow.pays(count * size * _LINES_PER_COLUMN)


def path_from_sums(
    objective: Objective,
    sums: Point,
    squares: Array,
    penalties: Sequence[Penalty],
    start: Array | None = None,
) -> Array | None:
    """Return theta for each penalty, unless the sums have too few digits.

    `sums` has no penalty, and no coefficients in its theta. `squares` is the diagonal
    of any larger Gram matrix that its own was subtracted from.
    """
    coordinates = objective.coordinates
    if coordinates.factor is not None and not np.isin(coordinates.factor, (0, 1)).all():
        return None
    count, gram, moments = coordinates.n_columns, sums.hessian, -sums.gradient[0]
    means, level, squares = np.zeros(count), 0.0, squares[:count]
    if coordinates.has_intercept:
        means, level = gram[-1, :-1] / gram[-1, -1], moments[-1] / gram[-1, -1]
        moments = moments[:-1] - means * moments[-1]
        centred = np.multiply.outer(means, -gram[-1, :-1])
        gram = np.add(centred, gram[:-1, :-1], out=centred)
    if (faint := gram.diagonal() < LEAST_SHARE * squares).any():
        # Such as a rare level that a fold lacks. It is harmless if it can never pull.
        largest = (np.abs(gram.diagonal()) + 1e-14 * squares)[faint].max()
        if not 2 * abs(sums.value) * largest < min(p.l1 for p in penalties) ** 2:
            return None
        gram = gram * ~faint * ~faint[:, None]
    rank = objective.source.n_rows - coordinates.has_intercept
    coefs = gram_path(gram, moments, penalties, start, rank)
    used = np.flatnonzero(coefs.any(0))
    part, gram = coefs[:, used], gram.take(used, 0).take(used, 1)
    terms = np.square(np.abs(part) @ np.sqrt(squares[used]))
    if (np.vecdot(part @ gram, part) < 100 * LEAST_SHARE * terms).any():
        return None
    # Among more columns than rows only the penalty decides, so it must clear rounding.
    noise = 1e-14 * np.sqrt(terms * squares.max())
    is_drowned = noise > [1e-6 * p.l1 or np.inf for p in penalties]
    if 2 * count >= objective.source.n_rows and is_drowned.any():
        return None
    return sums.theta + coordinates.padded(coefs, level - coefs @ means)[:, None]


@np.errstate(all="ignore")
def gram_path(
    gram: Array,
    moments: Array,
    penalties: Sequence[Penalty],
    start: Array | None = None,
    rank: int | None = None,
) -> Array:
    """Minimise coef @ gram @ coef / 2 - moments @ coef + each penalty.

    A bound on the matrix's `rank` only saves time.

    >>> gram_path(np.eye(2), np.array([3.0, -1.0]), [Penalty(l1=2), Penalty(l1=0.5)])
    array([[ 1. ,  0. ],
           [ 2.5, -0.5]])
    """
    size, done = len(moments), 0
    moments = moments * (gram.diagonal() > 0)
    coefs = np.zeros((len(penalties), size))
    start = np.zeros(size) if start is None else start
    table = np.array([value for penalty in penalties for value in penalty], float)
    table = table.reshape(-1, 3)
    if follow.pays(0) and (table[:, 2] == table[0, 2]).all():
        problem = np.ascontiguousarray(gram), moments, table, bool(table[0, 2])
        with suppress(np.linalg.LinAlgError):  # it needs independent columns in use
            done = follow.compiled(*problem, start, coefs)
    if done < len(coefs):
        start = coefs[done - 1] if done else start
        _face_by_face(gram, moments, table[done:], start, coefs[done:], rank or size)
    return coefs


def _face_by_face(
    gram: Array, moments: Array, table: Array, coef: Array, coefs: Array, rank: int
) -> None:
    """Fill in `coefs` in NumPy, which also copes with columns that repeat."""
    squares, hessian, size = gram.diagonal(), gram.copy(), len(moments)
    ridge, trend, latest = None, 0.0, table[0, 1]
    rows, index = table.tolist(), 0
    while index < len(rows):
        l2, l1, positive = rows[index]
        if l2 != ridge:
            hessian.flat[:: size + 1], ridge = squares + l2, l2
            norms = np.sqrt(hessian.diagonal())
            model = Pivoting(hessian, norms, rank + 3 * size * bool(l2))
        coef = coef.clip(0) if positive else coef
        # Between changes of sign, a lasso's path is a straight line.
        guess = coef + (l1 - latest) * trend
        guess *= guess * coef > 0
        pull, penalty = hessian.dot(guess) - moments, Penalty(l2, l1, bool(positive))
        found = model.minimise(pull, guess, penalty, joins_at_once=True)
        trend = (found - coef) / (l1 - latest or np.inf)
        is_steady = np.count_nonzero(found) == np.count_nonzero(coef) <= _FEW_IN_USE
        coefs[index], coef, latest, index = found, found, l1, index + 1
        while is_steady and len(ahead := table[index : index + _LOOK_AHEAD]):
            line = _on_face(gram, moments, np.sign(coef), ahead)
            coefs[index : index + len(line)] = line
            index, is_steady = index + len(line), len(line) == len(ahead)
            coef, latest = coefs[index - 1], rows[index - 1][1]


def _on_face(gram: Array, moments: Array, signs: Array, table: Array) -> Array:
    """Return the optima for the first penalties, while they have these signs."""
    face, (l2, l1, positive) = signs.nonzero()[0], table.T[..., None]
    rows, line = gram.take(face, 0), np.zeros((len(table), len(signs)))
    parts = rows.take(face, 1) + l2[..., None] * np.eye(len(face))
    with suppress(np.linalg.LinAlgError):  # zeros confirm nothing
        pulls = (moments - l1 * signs)[:, face, None]
        line[:, face] = np.linalg.solve(parts, pulls)[..., 0]
    pulls = moments - line[:, face] @ rows
    is_held = np.where(positive, pulls, np.abs(pulls)) <= l1
    holds = np.where(signs, (line * signs > 0) & (signs * positive >= 0), is_held)
    return line[: np.append(holds.all(1), False).argmin()]
