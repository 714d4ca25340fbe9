"""Softmax at the scale of linear probes: many classes on float32 embeddings."""

from dataclasses import dataclass

import numpy as np

from benchmarks.data import Dense
from benchmarks.models import logistic


@dataclass(frozen=True)
class Embeddings:
    """Rows of length one around class centres, which come in families of ten.

    As in real embeddings, the variance falls off steeply and the mean is not zero.
    """

    rows: int
    columns: int
    classes: int

    def __call__(self):
        rng = np.random.default_rng(0)

        def normal(count):
            return rng.standard_normal((count, self.columns), np.float32)

        families = normal(self.classes // 10 + 1)[np.arange(self.classes) // 10]
        centres = 0.5 * normal(1) + 0.7 * families + 0.3 * normal(self.classes)
        y = rng.integers(self.classes, size=self.rows)
        spectrum = np.arange(5, self.columns + 5, dtype=np.float32) ** -0.5
        mixing = spectrum[:, None] * np.linalg.qr(normal(self.columns))[0]
        X = (centres[y] + normal(self.rows)) @ mixing
        return X / np.linalg.norm(X, axis=1, keepdims=True), y


ROWS = [
    logistic("Softmax, 30k x 512, 300 classes", 3, Embeddings(30_000, 512, 300), C=10),
    logistic(
        "Softmax, 30k x 512, 300 classes, unit columns",
        3,
        Dense(30_000, 512, 300, correlation=0.8, dtype=np.float32),
    ),
    logistic(
        "Softmax, 100k x 768, 1,000 classes", 3, Embeddings(100_000, 768, 1000), C=10
    ),
]
