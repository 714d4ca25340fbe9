"""Inputs, seeded or real. Each is a description that makes (X, y) when called."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from sklearn.datasets import load_digits

from snapline import datasets


@dataclass(frozen=True)
class Real:
    """A public data set, with its shape known before it is loaded."""

    rows: int
    columns: int
    classes: int
    load: Callable

    def __call__(self):
        return self.load()


fashion_mnist = Real(60_000, 784, 10, lambda: datasets.fashion_mnist()[0])
digits = Real(1797, 64, 10, lambda: load_digits(return_X_y=True))


def _targets(rng, X, classes, informative):
    """Draw y from a linear model with scores of sd 2: numbers, or else class labels."""
    coef = rng.standard_normal((X.shape[1], classes if classes > 2 else 1))
    coef[rng.permutation(len(coef))[informative or len(coef) :]] = 0
    scores = X @ coef.astype(X.dtype)
    scores = 2 * (scores - scores.mean(axis=0)) / scores.std(axis=0)
    if classes > 2:
        return (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    if classes == 2:
        return (scores[:, 0] + rng.logistic(size=len(scores)) > 0.5).astype(int)
    return (scores[:, 0] + rng.normal(3, 1, len(scores))).astype(X.dtype)


@dataclass(frozen=True)
class Dense:
    """Normal columns, with a numeric target unless `classes` is given."""

    rows: int
    columns: int
    classes: int = 0
    informative: int | None = None  # how many columns matter; by default all
    correlation: float = 0.0  # between neighbouring columns, fading with distance
    mixed_units: bool = False  # sd from 0.01 to 10,000, and means a few sd from zero
    dtype: type = np.float64
    layout: str = "C"  # "C", "F" or "pandas"

    def __call__(self):
        rng = np.random.default_rng(0)
        X = rng.standard_normal((self.rows, self.columns), self.dtype)
        if self.correlation:
            covariance = linalg.toeplitz(self.correlation ** np.arange(self.columns))
            X = X @ linalg.cholesky(covariance).astype(self.dtype)
        y = _targets(rng, X, self.classes, self.informative)
        if self.mixed_units:
            X += rng.uniform(0, 5, self.columns)
            X *= rng.permutation(np.logspace(-2, 4, self.columns))
        if self.layout == "pandas":
            import pandas as pd

            return pd.DataFrame(X).add_prefix("x"), pd.Series(y)
        return np.asarray(X, order=self.layout), y


@dataclass(frozen=True)
class Words:
    """CSR word counts, with word frequencies that follow Zipf's law."""

    rows: int
    columns: int
    classes: int = 0
    informative: int | None = None
    words_per_row: int = 40

    def __call__(self):
        rng = np.random.default_rng(0)
        total = self.rows * self.words_per_row
        words = ((self.columns + 1) ** rng.random(total)).astype(np.int32) - 1
        starts = np.arange(0, total + 1, self.words_per_row, dtype=np.int32)
        shape = (self.rows, self.columns)
        X = sparse.csr_matrix((np.ones(total), words, starts), shape)
        X.sum_duplicates()
        return X, _targets(rng, X, self.classes, self.informative)
