"""Follow a path of L1 penalties on a Gram matrix, in compiled code.

This is the active-set method of `active_set`, for paths on which few entries join or
leave at a time: each changes one row of a Cholesky factor, and the rest is kept.

The factor's first `count` rows belong to the entries `face[:count]`.
"""

import math

import numpy as np

from snapline.arrays import Array
from snapline.compiled import Kernel

# A column with less than this share of its squares to itself repeats the others.
_LEAST_SHARE = 1e-11
_ROUNDING = 1e-14
_MAX_ROUNDS, _LEAST_ROOM = 200, 8
_LARGE_FACE, _FAINT_CHANGE = 150, 2e-3


@Kernel
def follow(
    gram: Array,
    moments: Array,
    strengths: Array,
    positive: bool,
    start: Array,
    coefs: Array,
) -> int:
    """Put the optimum for each (l2, l1) in `coefs`. Return how many were confirmed."""
    size, count, x = len(start), 0, start.copy()
    face, signs, lower = np.empty(size, np.intp), np.zeros(size), np.empty((size, size))
    gradient, misses, norms = np.empty(size), np.empty(size), np.empty(size)
    for j in range(size):
        if x[j]:
            face[count], signs[j], count = j, math.copysign(1.0, x[j]), count + 1
    before = factored = 0.0  # the L2 strengths in the gradient and in the factor
    _set_gradient(gram, moments, before, x, gradient)
    for index in range(len(coefs)):
        l2, l1 = strengths[index, 0], strengths[index, 1]
        if index == 0 or l2 != before:
            for j in range(size):
                norms[j] = math.sqrt(gram[j, j] + l2)
                gradient[j] += (l2 - before) * x[j]
            if index == 0 or not _still_steers(lower, count, l2 - factored):
                _factorise(gram, l2, face, count, lower)
                factored = l2
            before = l2
        for rounds in range(_MAX_ROUNDS + 1):
            problem = moments, norms, l1, positive
            if not _set_misses(problem, x, gradient, misses):
                break
            if rounds == _MAX_ROUNDS:
                return index
            # The first round only settles those in use, so that fewer join in vain.
            for joined in range(max(_LEAST_ROOM, count // 4) if rounds else 0):
                j = _most_urgent(misses)
                if j < 0:
                    break
                face[count], misses[j] = j, 0.0
                is_new = _append(gram, factored, face, count, lower)
                if is_new or not joined:
                    signs[j], count = -math.copysign(1.0, gradient[j]), count + 1
                if not is_new:
                    break
            for at in range(count):
                misses[at] = gradient[face[at]] + l1 * signs[face[at]]
            count = _settle(face, count, lower, signs, misses, x)
            _set_gradient(gram, moments, l2, x, gradient)
        for j in range(size):
            coefs[index, j] = x[j]
    return len(coefs)


def _still_steers(lower: Array, count: int, change: float) -> bool:
    """Whether a few more rounds would cost less than a factor for the new diagonal."""
    least = np.inf
    for at in range(count):
        least = min(least, lower[at, at] * lower[at, at])
    return count > _LARGE_FACE and abs(change) < _FAINT_CHANGE * least


def _set_gradient(gram: Array, moments: Array, l2: float, x: Array, out: Array) -> None:
    for j in range(len(x)):
        out[j] = l2 * x[j] - moments[j]
    for i in range(len(x)):
        weight = x[i]
        if weight:
            for j in range(len(x)):
                out[j] += weight * gram[i, j]


def _set_misses(problem: tuple, x: Array, gradient: Array, misses: Array) -> bool:
    """Note how hard each zero is pulled away. Say if any entry is off its optimum."""
    moments, norms, l1, positive = problem
    squares, is_off = 0.0, False
    for j in range(len(x)):
        squares += (x[j] * norms[j]) * (x[j] * norms[j])
    length = math.sqrt(squares)
    for j in range(len(x)):
        noise, misses[j] = _ROUNDING * (length * norms[j] + abs(moments[j]) + l1), 0.0
        if x[j]:
            is_off |= not abs(gradient[j] + math.copysign(l1, x[j])) <= noise
        else:
            excess = (-gradient[j] if positive else abs(gradient[j])) - l1
            if excess > 10 * noise:
                misses[j], is_off = excess / norms[j], True
    return is_off


def _most_urgent(misses: Array) -> int:
    found, largest = -1, 0.0
    for j in range(len(misses)):
        if misses[j] > largest:
            found, largest = j, misses[j]
    return found


def _settle(
    face: Array, count: int, lower: Array, signs: Array, slopes: Array, x: Array
) -> int:
    """Move x to the face's optimum, dropping entries at zero. Return the new count."""
    direction = np.empty(count)
    while True:
        for at in range(count):
            direction[at] = -slopes[at]
        _forward(lower, count, direction)
        for at in range(count - 1, -1, -1):
            direction[at] = change = direction[at] / lower[at, at]
            for before in range(at):
                direction[before] -= change * lower[at, before]
        length, first = 1.0, -1
        for at in range(count):
            if signs[face[at]] * (x[face[at]] + length * direction[at]) < 0:
                length, first = max(-x[face[at]] / direction[at], 0.0), at
        for at in range(count):
            x[face[at]] += length * direction[at]
            slopes[at] *= 1 - length
        if first < 0:
            break
        x[face[first]], count = 0.0, count - 1
        for at in range(first, count):
            face[at], slopes[at] = face[at + 1], slopes[at + 1]
        _remove(lower, count, first)
    return count


def _factorise(gram: Array, l2: float, face: Array, count: int, lower: Array) -> None:
    part = np.empty((count, count))
    for at in range(count):
        for other in range(count):
            part[at, other] = gram[face[at], face[other]]
        part[at, at] += l2
    factor = np.linalg.cholesky(part)
    for at in range(count):
        for before in range(at + 1):
            lower[at, before] = factor[at, before]


def _forward(lower: Array, count: int, values: Array) -> None:
    for at in range(count):
        total = 0.0
        for before in range(at):
            total += lower[at, before] * values[before]
        values[at] = (values[at] - total) / lower[at, at]


def _append(gram: Array, l2: float, face: Array, count: int, lower: Array) -> bool:
    """Fill in row `count` of the factor, and say if its column is independent.

    If not, it gets a trace of curvature, so that the next step is long enough to bring
    one of the columns that it repeats to zero.
    """
    j, row = face[count], lower[count]
    for at in range(count):
        row[at] = gram[j, face[at]]
    _forward(lower, count, row)
    left = whole = gram[j, j] + l2
    for at in range(count):
        left -= row[at] * row[at]
    row[count] = math.sqrt(max(left, _LEAST_SHARE * whole))
    return left > _LEAST_SHARE * whole


def _remove(lower: Array, count: int, gone: int) -> None:
    """Close up over a row, and rotate the rows below it back into a triangle."""
    cosines, sines = np.empty(count), np.empty(count)
    for at in range(gone, count):
        for before in range(gone):
            lower[at, before] = lower[at + 1, before]
        carried = lower[at + 1, gone]
        for before in range(gone, at):
            value = lower[at + 1, before + 1]
            lower[at, before] = cosines[before] * carried + sines[before] * value
            carried = cosines[before] * value - sines[before] * carried
        last = lower[at + 1, at + 1]
        lower[at, at] = size = math.sqrt(carried * carried + last * last)
        cosines[at], sines[at] = carried / size, last / size
