"""Fit least squares under many L1 penalties from sums over the rows, with no data."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from snapline.arrays import Array
from snapline.objective import Objective, Point
from snapline.penalties import Kink, Penalty
from snapline.solvers.kinked.active_set import Gram
from snapline.solvers.kinked.updating import follow

# A difference that is this share of its terms still has seven or eight digits.
LEAST_SHARE = 1e-8
# With no more columns in use than this, many penalties leave the signs as they were.
_FEW_IN_USE, _LOOK_AHEAD = 60, 12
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
    coefs = gram_path(gram, moments, penalties, start)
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
) -> Array:
    """Minimise coef @ gram @ coef / 2 - moments @ coef + each penalty.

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
        _face_by_face(gram, moments, table[done:], start, coefs[done:])
    return coefs


def _face_by_face(
    gram: Array, moments: Array, table: Array, coef: Array, coefs: Array
) -> None:
    """Fill in `coefs` in NumPy, which also copes with columns that repeat."""
    size, (l2s, l1s, positives) = len(moments), table.T
    model, free, l2, index = Gram(gram.copy()), np.zeros(size, bool), 0.0, 0
    while index < len(coefs):
        l1, positive = l1s[index], bool(positives[index])
        if l2s[index] != l2:
            model.add_ridge(np.full(size, l2s[index] - l2))
            l2 = l2s[index]
        kink = Kink(np.full(size, l1), free, positive)
        coef = coef.clip(0) if positive else coef
        effects = coef * model.norms
        noise = 1e-15 * (
            (effects @ effects) ** 0.5 * model.norms + np.abs(moments) + l1
        )
        coef = coef + model.minimise(kink, coef, model.times(coef) - moments, noise, 0)
        coefs[index] = coef
        index += 1
        if (
            np.count_nonzero(coef) > _FEW_IN_USE
            or model.has_repeats
            or model.weakest < 1e-6
        ):
            continue

        # Until a coefficient meets or leaves zero, the optimum stays on this face.
        while len(ahead := table[index : index + _LOOK_AHEAD]):
            line = _on_face(gram, moments, np.sign(coef), ahead)
            pulls = line[:, coef != 0] @ gram[coef != 0] - moments
            excess = kink.excess(pulls) + (l1 - ahead[:, 1:2])
            holds = np.where(coef, line * coef > 0, excess <= noise).all(1)
            count = int(np.append(holds & (ahead[:, 2] == positive), False).argmin())
            coefs[index : index + count] = line[:count]
            index += count
            if count < len(line):
                coef = np.where(line[count] * coef > 0, line[count], 0.0)
                break


def _on_face(gram: Array, moments: Array, signs: Array, table: Array) -> Array:
    """Return the optimum for each (l2, l1), if its coefficients have these signs."""
    face = signs.nonzero()[0]
    part, line = gram.take(face, 0).take(face, 1), np.zeros((len(table), len(signs)))
    pulls = moments[face] - table[:, 1:2] * signs[face]
    with suppress(np.linalg.LinAlgError):  # zeros confirm nothing
        if table[:, 0].any():
            parts = part + table[:, :1, None] * np.eye(len(face))
            line[:, face] = np.linalg.solve(parts, pulls[..., None])[..., 0]
        else:
            line[:, face] = np.linalg.solve(part, pulls.T).T
    return line
