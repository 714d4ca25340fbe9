"""For each model, a row that holds its objective and every peer solver that applies.

Peers keep their default tolerance, but no limit on iterations: the race tightens the
tolerance of one that stops short.
"""

import pkgutil
from functools import partial

import sklearn.linear_model  # noqa: F401  (loaded once here, not in every process)

from benchmarks import objectives
from benchmarks.data import Words
from benchmarks.race import Row

UNLIMITED = 100_000
SMALL_HESSIAN = 4000  # classes x columns; past this, solvers that form it cannot win


def lazy(module, name, **parameters):
    """Return a maker of estimators that imports their library only when called."""
    return lambda: pkgutil.resolve_name(f"{module}:{name}")(**parameters)


snapline = partial(lazy, "snapline")
scikit = partial(lazy, "sklearn.linear_model")
intelex = partial(lazy, "sklearnex.linear_model")
skglm = partial(lazy, "skglm")


def glum(name="GeneralizedLinearRegressor", **parameters):
    return lazy("glum", name, gradient_tol=1e-4, max_iter=UNLIMITED, **parameters)


def scikit_solvers(name, solvers, **parameters):
    parameters["max_iter"] = UNLIMITED
    return {
        f"scikit-learn {solver}": scikit(name, solver=solver, **parameters)
        for solver in solvers
    }


def _ridge_peers(data, alpha):
    if isinstance(data, Words):
        return scikit_solvers("Ridge", ["sparse_cg", "lsqr"], alpha=alpha)
    peers = scikit_solvers("Ridge", ["cholesky", "lsqr", "sparse_cg"], alpha=alpha)
    if data.rows < data.columns:  # the others form a matrix of columns by columns
        return peers
    return {
        "intelex": intelex("Ridge", alpha=alpha),
        **peers,
        "glum": glum(alpha=alpha / data.rows, l1_ratio=0),
    }


def least_squares(name, goal, data):
    peers = _ridge_peers(data, alpha=0.0) | {
        "intelex": intelex("LinearRegression"),
        "scikit-learn lstsq": scikit("LinearRegression"),
    }
    objective = partial(objectives.ridge, alpha=0.0)
    return Row(name, goal, data, snapline("LinearRegression"), peers, objective)


def ridge(name, goal, data, alpha=1.0):
    ours, peers = snapline("Ridge", alpha=alpha), _ridge_peers(data, alpha)
    return Row(name, goal, data, ours, peers, partial(objectives.ridge, alpha=alpha))


def lasso(name, goal, data, alpha):
    descent = partial(scikit, "Lasso", alpha=alpha, max_iter=UNLIMITED)
    peers = {"scikit-learn": descent(), "skglm": skglm("Lasso", alpha=alpha)}
    if data.rows > data.columns:
        peers = {"scikit-learn precompute": descent(precompute=True), **peers}
        peers["glum"] = glum(alpha=alpha, l1_ratio=1)
    ours = snapline("Lasso", alpha=alpha)
    return Row(name, goal, data, ours, peers, partial(objectives.lasso, alpha=alpha))


def logistic(name, goal, data, C=1.0, first=None):
    """Two classes or softmax, with an L2 penalty. `first` names the likely winner."""
    solvers = partial(scikit_solvers, "LogisticRegression", C=C)
    from_intel = partial(intelex, "LogisticRegression", C=C, max_iter=UNLIMITED)
    peers = solvers(["newton-cg", "lbfgs"])
    if not isinstance(data, Words):
        peers = {
            "intelex lbfgs": from_intel(),
            "intelex newton-cg": from_intel(solver="newton-cg"),
            **peers,
        }
    if data.classes * data.columns <= SMALL_HESSIAN:
        peers |= solvers(["newton-cholesky"])
        if data.classes == 2:
            peers["glum"] = glum(family="binomial", alpha=1 / (C * data.rows))
    elif data.classes == 2:
        dual = {"solver": "liblinear", "dual": True, "max_iter": UNLIMITED}
        peers["scikit-learn liblinear dual"] = scikit("LogisticRegression", C=C, **dual)
    if data.classes == 2:
        peers |= solvers(["liblinear"])
    if first:
        peers = {first: peers[first]} | peers
    ours = snapline("LogisticRegression", C=C)
    return Row(name, goal, data, ours, peers, partial(objectives.logistic, C=C))


def l1_logistic(name, goal, data, C):
    alpha, penalty = 1 / (C * data.rows), {"C": C, "l1_ratio": 1.0}
    solvers = partial(scikit_solvers, "LogisticRegression", **penalty)
    peers = {
        "skglm": skglm("SparseLogisticRegression", alpha=alpha),
        # LIBLINEAR penalises the intercept, unless its column is made large.
        **solvers(["liblinear"], intercept_scaling=100),
    }
    if not isinstance(data, Words):
        peers["glum"] = glum(family="binomial", alpha=alpha, l1_ratio=1)
    ours = snapline("LogisticRegression", **penalty)
    return Row(name, goal, data, ours, peers, partial(objectives.logistic, **penalty))
