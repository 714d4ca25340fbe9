"""The optimum of the squared hinge in 120 digits, proved by its KKT conditions."""

from bisect import bisect_left
from decimal import Decimal, localcontext

import numpy as np

exact = np.vectorize(lambda value: Decimal(float(value)), otypes=[object])


def optimum(X, signs, weights, l1, l2, start, offset=0.0):
    """Minimise weights @ max(0, 1 - signs * scores)**2 + l1 @ |x| + l2 @ x**2 / 2.

    The scores are X @ x + offset. `start` only saves steps.
    """
    with localcontext(prec=120):
        A, room = exact(X * signs[:, None]), 1 - exact(signs * offset)
        w, l1, l2, x = map(exact, (weights, l1, l2, start))
        scale = w @ abs(A) + Decimal("1e-30")

        def gradient(x):
            return l2 * x - 2 * (w * np.maximum(room - A @ x, 0)) @ A

        for _ in range(2000):
            g = gradient(x)
            sides = np.where(x != 0, np.sign(x), -np.sign(g))
            slopes = np.where((x != 0) | (abs(g) > l1), g + l1 * sides, 0)
            is_off, free = abs(slopes) > scale / 10**70, (x != 0) | (l1 == 0)
            if not is_off.any():
                return x.astype(float)
            if not is_off[free].any():
                free[np.argmax(abs(slopes) / scale)] = True
            inside = room - A @ x > 0
            B, step = A[inside][:, free], 0 * x
            ridge = np.diag((l2 + scale**2 / 10**60)[free])
            step[free] = _solve(2 * (B.T * w[inside]) @ B + ridge, -slopes[free])
            zeros = {
                -a / b: j
                for j, (a, b) in enumerate(zip(x, step, strict=True))
                if l1[j] and a * b < 0
            }
            last = min([Decimal(1), *zeros])
            knots = [a / b for a, b in zip(room - A @ x, A @ step, strict=True) if b]
            lengths = [Decimal(0), *sorted(t for t in knots if 0 < t < last), last]
            length = _root(gradient, x, step, l1 * sides, lengths)
            x = x + length * step
            if length in zeros:
                x[zeros[length]] = Decimal(0)
    raise AssertionError("the oracle did not converge")


def _root(gradient, x, step, of_l1, lengths):
    """Return where the slope along a step, which is linear between lengths, is zero."""

    def slope(length):
        return (gradient(x + length * step) + of_l1) @ step

    if (k := bisect_left(lengths, 0, key=slope)) == len(lengths):
        return lengths[-1]
    low, high = lengths[k - 1 : k + 1]
    return low + (high - low) * slope(low) / (slope(low) - slope(high))


def _solve(matrix, right):
    rows = np.column_stack([matrix, right])
    for k in range(len(rows)):
        pivot = rows[k] / rows[k, k]
        rows = rows - np.outer(rows[:, k], pivot)
        rows[k] = pivot
    return rows[:, -1]


def error(model, X, y, weights=None, offset=0.0):
    """Return a LinearSVC's largest error in a column's effect, beside the largest."""
    weights = np.ones(len(y)) if weights is None else weights
    factors = (
        np.ones(X.shape[1]) if model.penalty_factor is None else model.penalty_factor
    )
    penalty, ones = np.append(factors, 0) / model.C, np.ones(len(y))
    l1, l2 = (penalty * (model.penalty == kind) for kind in ("l1", "l2"))
    Z = np.column_stack([X, ones * model.fit_intercept])
    found = np.column_stack(
        [model.coef_, np.zeros(len(model.coef_)) + model.intercept_]
    )
    offsets = np.broadcast_to(np.transpose(offset), (len(found), len(y)))
    worst = 0.0
    for x, label, own in zip(
        found, model.classes_[-len(found) :], offsets, strict=True
    ):
        best = optimum(Z, np.where(y == label, 1.0, -1.0), weights, l1, l2, x, own)
        sizes = X.std(0) if model.fit_intercept else np.sqrt((X**2).mean(0))
        effects = np.abs(best[:-1]) * sizes
        moved = np.abs(x - best)[:-1] * sizes / (effects + 1e-3 * effects.max() + 1e-7)
        scores = Z @ best
        worst = max(
            worst,
            moved.max(),
            np.abs(Z @ x - scores).max() / max(np.abs(scores).max(), 1),
        )
    return worst
