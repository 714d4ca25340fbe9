"""Reference answers from the mathematics, with none of snapline's code."""

import functools

import mpmath
import numpy as np
from scipy import linalg, sparse, special
from sklearn.exceptions import ConvergenceWarning

mp = mpmath.mp.clone()
mp.dps = 250
VANISHING = mp.mpf("1e-80")  # a ridge this small picks the shortest exact solution


def ridge(X, y, alpha=0.0, weights=None, fit_intercept=True):
    """Return coefficients and intercept from the normal equations, to many digits."""
    exact = np.frompyfunc(mp.mpf, 1, 1)
    w = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    X, y, w = (exact(np.asarray(values, float)[w > 0]) for values in (X, y, w))
    x_mean, y_mean = (w @ v / w.sum() * fit_intercept for v in (X, y[:, None]))
    X, y = X - x_mean, y - y_mean
    alpha = mp.mpf(alpha or VANISHING)
    if X.shape[1] <= len(X):
        coef = _solve(X.T * w @ X + np.eye(X.shape[1]) * alpha, X.T * w @ y)
    else:  # the same solution from the smaller system
        coef = X.T @ _solve(X @ X.T + np.diag(alpha / w), y)
    return coef.astype(float), float(y_mean[0] - x_mean @ coef)


def _solve(matrix, vector):
    return np.array(list(mp.lu_solve(mp.matrix(matrix.tolist()), vector.tolist())))


def optimum_near(model, X, y, l2, weights=None, l1=0.0):
    """Return the optimum, by exact Newton steps in long doubles from a model's answer.

    The steps end only where the optimality conditions hold, so the start cannot bias
    them. Under `l1` or `positive`, a coefficient leaves zero if its slope says so, and
    stops at zero on its way through.
    """
    X = np.asarray(X.toarray() if sparse.issparse(X) else X, np.longdouble)
    w = np.ones(len(X)) if weights is None else np.asarray(weights, float)
    coef = np.atleast_2d(model.coef_).astype(np.longdouble)
    k, has_intercept = len(coef), model.fit_intercept
    centre = w @ X / w.sum() * has_intercept
    scale = np.sqrt(w @ (X - centre) ** 2 / w.sum() + l2 / w.sum())
    scale[scale == 0] = 1
    Z = np.column_stack([(X - centre) / scale, np.full(len(X), has_intercept)])
    theta = np.column_stack([coef * scale, model.intercept_ + coef @ centre])
    is_softmax = k > 1 and hasattr(model, "classes_")
    penalty, threshold = np.append(l2 / scale**2, 0), np.append(l1 / scale, 0)
    # A softmax's classes add up to zero wherever no L1 penalty decides, so hold them.
    held = is_softmax & (threshold < 1e-12 * w.sum())
    theta -= theta.mean(0) * held
    positive = getattr(model, "positive", False)
    is_l1 = np.append(np.full(len(scale), bool(l1 or positive)), False) & ~held
    rounded = Z.astype(float)
    for _ in range(40):
        slopes, curvature = _derivatives(model, Z @ theta.T, y)
        hessian = np.block(
            [
                [rounded.T * (w * curvature(a, b)) @ rounded for b in range(k)]
                for a in range(k)
            ]
        )
        if getattr(model, "firth", False):
            leverage = (rounded @ np.linalg.pinv(hessian) * rounded).sum(1)
            p = special.expit((Z @ theta.T).astype(float))
            slopes += (leverage * curvature(0, 0))[:, None] * (p - 0.5)
        hessian += np.diag(np.tile(penalty, k).astype(float))
        gradient = (slopes.T * w) @ Z + penalty * theta
        size = -gradient if positive else abs(gradient)
        # A softmax's slopes add up to zero. So a lone zero's gradient follows from the
        # others' conditions, even where the penalty is fainter than their errors.
        known = abs((threshold * np.sign(theta) + penalty * theta).sum(0))
        size = np.where(is_softmax & ((theta == 0).sum(0) == 1), known, size)
        signs = np.sign(np.where(theta, theta, -gradient))
        free = (~is_l1 | (theta != 0) | (size > threshold * (1 + 1e-9))) & Z.any(0)
        flat, free = is_softmax & free.all(0), free.ravel()
        hessian += np.kron(np.ones((k, k)), np.diag(flat)) * w.sum() / k**2
        gradient, step = (
            (gradient + threshold * signs * is_l1).ravel(),
            np.zeros(theta.size),
        )
        step[free] = linalg.lstsq(
            hessian[free][:, free],
            gradient[free].astype(float),
            1e-14,
            lapack_driver="gelsy",
        )[0]
        theta -= (step := step.reshape(theta.shape))
        step -= 0.999 * step.mean(0) * flat  # a faint L1 penalty never settles a shift
        theta[is_l1 & (theta * signs < 0)] = 0
        if np.abs(step).max() <= 1e-10 * np.abs(theta).max() + 1e-16:
            coef = theta[:, :-1] / scale
            intercept = theta[:, -1] - coef @ centre
            intercept -= intercept.mean() * is_softmax
            return coef.astype(float), intercept.astype(float)
    raise AssertionError("the model is too far from the optimum for Newton's method")


def _derivatives(model, scores, y):
    if type(model).__name__ == "PoissonRegressor":
        means = np.exp(scores)
        return means - np.reshape(y, scores.shape), lambda a, b: means[:, 0].astype(
            float
        )
    if not hasattr(model, "classes_"):
        return scores - np.reshape(y, scores.shape), lambda a, b: float(a == b)
    k = scores.shape[1]
    padded = np.column_stack([0 * scores, scores]) if k == 1 else scores
    odds = np.exp(padded - padded.max(1, keepdims=True))
    p = (odds / odds.sum(1, keepdims=True))[:, -k:]
    rounded = p.astype(float)
    slopes = p - (np.asarray(y)[:, None] == model.classes_[-k:])
    return slopes, lambda a, b: rounded[:, a] * ((a == b) - rounded[:, b])


def cross_entropy_objective(model, X, y):
    """Return the summed cross-entropy plus the L2 penalty, for labels 0, 1, ..."""
    scores = X.astype(float) @ model.coef_.T + model.intercept_
    if scores.shape[1] == 1:
        scores = np.column_stack([0 * scores, scores])
    losses = special.logsumexp(scores, 1) - scores[np.arange(len(y)), y]
    return losses.sum() + (model.coef_**2).sum() / (2 * model.C)


def assert_digits(model, coef, intercept, X, rtol=1e-6):
    """Compare every parameter; those with a negligible effect on an absolute scale."""
    spread = np.asarray(X.toarray() if sparse.issparse(X) else X, float).std(0)
    spread[spread == 0] = 1
    floor = rtol * 1e-4 * np.abs(coef * spread).max()
    got = np.reshape(model.coef_, np.shape(coef))
    np.testing.assert_allclose(got * spread, coef * spread, rtol, floor)
    np.testing.assert_allclose(model.intercept_, intercept, rtol, floor)


def right_or_naming(*columns):
    """Let a test end at a warning that names one of these columns, or any."""

    def decorate(test):
        @functools.wraps(test)
        def run(*arguments, **named):
            try:
                test(*arguments, **named)
            except ConvergenceWarning as warning:
                assert any(f"`{name}" in str(warning) for name in columns or "x")

        return run

    return decorate
