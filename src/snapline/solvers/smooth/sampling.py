"""Draw the rows that carry most of the curvature, to build a Hessian from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snapline.arrays import Array
from snapline.data import Rows
from snapline.objective import Objective


class Draw(NamedTuple):
    """Some rows, the chance that each had of being drawn, and its curvature."""

    rows: Array
    chances: Array
    curvature: Array

    def gram(self, objective: Objective, dtype: type[np.floating]) -> Array:
        """Estimate Z.T @ diag(weights * curvature) @ Z over all rows."""
        if not self.rows.size:
            return np.zeros((objective.width,) * 2, dtype)
        source = objective.source.take(self.rows, self.curvature / self.chances)
        return objective.replace(source=source).gram(dtype)


def draw_rows(
    objective: Objective,
    theta: Array,
    n_rows: int,
    curvatures: Callable[[Array, Array], Array],
) -> list[Draw]:
    """For each row of `curvatures(scores, slopes)`, draw up to about `n_rows` examples.

    Chances follow the curvature. The draw is systematic, so it needs no seed.
    """
    share = n_rows / objective.source.n_rows

    def visit(scores: Array, rows: Rows) -> tuple[list[Draw], ...]:
        scores = rows.with_offset(scores)
        curvature = curvatures(scores, objective.loss.evaluate(scores, rows.y)[1])
        pull = curvature if rows.weights is None else curvature * rows.weights
        pull = pull / (pull.mean(1, keepdims=True, dtype=float) + 1e-300)
        chances = np.minimum(share * pull, 1)
        marks = (np.cumsum(chances, axis=1) + 0.5).astype(np.int32)
        drawn = map(np.flatnonzero, np.diff(marks, axis=1, prepend=0))
        return tuple(
            [Draw(rows.start + picks, chances[k, picks], curvature[k, picks])]
            for k, picks in enumerate(drawn)
        )

    return [
        Draw(*map(np.concatenate, zip(*parts, strict=True)))
        for parts in objective.reduce_scores(theta, visit, objective.rough_dtype)
    ]
