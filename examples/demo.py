"""Fit three real, unscaled data sets with snapline and scikit-learn, on defaults."""

import timeit
import warnings

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Column, Table
from scipy.special import logsumexp
from sklearn import datasets, linear_model
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split

import snapline as sl

PROBLEMS = {
    "Breast cancer": ("LogisticRegression", datasets.load_breast_cancer()),
    "Digits": ("LogisticRegression", datasets.load_digits()),
    "Diabetes": ("LinearRegression", datasets.load_diabetes(scaled=False)),
}
LIBRARIES = {"snapline": sl, "scikit-learn": linear_model}
NOTE = """\
Held out: accuracy or R2 on a quarter of the rows that the fit never saw.
Off optimum: how far the objective is above its minimum, which is found without
snapline, by Newton's method at a tolerance of 1e-12 or by an SVD."""


def objective(model, X, y):
    """Return what the model should minimise, from its coefficients alone."""
    scores = X @ model.coef_.T + model.intercept_
    if not is_classifier(model):
        return np.sum((scores - y) ** 2)
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(y)), scores])
    log_losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
    return log_losses.sum() + np.sum(model.coef_**2) / 2


def minimum(name, X, y):
    if name == "LinearRegression":
        return np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), y)[1][0]
    newton = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12)
    return objective(newton.fit(X, y), X, y)


def compare(name, X, y):
    """Yield each library's held-out score, time and distance from the optimum."""
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    best = minimum(name, X, y)
    for label, library in LIBRARIES.items():
        model = getattr(library, name)()
        with warnings.catch_warnings():
            if library is linear_model:  # the table shows how early it stopped
                warnings.simplefilter("ignore", ConvergenceWarning)
            times = timeit.repeat(lambda m=model: m.fit(X, y), number=1, repeat=5)
        gap = objective(model, X, y) / best - 1
        yield (
            label,
            f"{model.score(X_test, y_test):.3f}",
            f"{1000 * min(times):.1f} ms",
            "< 1e-12" if abs(gap) < 1e-12 else f"{100 * gap:.3g}%",
        )


def main():
    figures = ["Held out", "Fit time", "Off optimum"]
    columns = [Column(heading, justify="right") for heading in figures]
    table = Table("Data", "Library", *columns, box=box.SIMPLE_HEAD)
    for title, (name, bunch) in PROBLEMS.items():
        ours, theirs = compare(name, bunch.data, bunch.target)
        table.add_row(f"{title}, {' x '.join(map(str, bunch.data.shape))}", *ours)
        table.add_row(f"  {name}", *theirs, end_section=True)
    Console().print(table)
    print(NOTE)


if __name__ == "__main__":
    main()
