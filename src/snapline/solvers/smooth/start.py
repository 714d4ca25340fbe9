"""Find a start that saves passes, and tell one that would cost them."""

from snapline.arrays import Array
from snapline.data import Rows
from snapline.objective import Objective
from snapline.solvers.smooth.curvature import Curvature
from snapline.solvers.smooth.quasi_newton import quasi_newton

_ROWS_PER_PARAMETER = 200
# Entries in a sample of streamed rows: as a rule, and at most.
_STREAMED_SAMPLE, _LARGEST_SAMPLE = 2**20, 2**22


def sample_rows(objective: Objective) -> int:
    """Return how many rows the first, rough steps should use, or 0 for all."""
    source, fewest = objective.source, 20 * objective.size + 1000
    n_rows = min(_ROWS_PER_PARAMETER * objective.size + 2000, source.n_rows // 12)
    if source.is_streamed:  # a pass saved is worth a larger sample
        n_rows = max(_STREAMED_SAMPLE // objective.width, fewest)
        n_rows = min(n_rows, _LARGEST_SAMPLE // objective.width, source.n_rows // 2)
    return n_rows if n_rows >= fewest else 0


def fit_to_sample(objective: Objective, theta: Array) -> Array | None:
    """Do the first, rough steps on a small share of the rows, if they are many."""
    if not (n_rows := sample_rows(objective)):
        return None
    sample = objective.miniature(n_rows)
    solution = quasi_newton(sample, theta, 1e-3, 30, Curvature(sample, evenly=True))
    return None if is_wild(objective, solution.theta) else solution.theta


def is_wild(objective: Objective, theta: Array) -> bool:
    """Whether a steep loss is higher here than for a constant, or overflows.

    Newton's steps come down an exponential only one unit at a time.
    """
    if not (loss := objective.loss).is_steep:
        return False
    constant = objective.start()[:, -1:]

    def visit(scores: Array, rows: Rows) -> float:
        here, there = (rows.with_offset(each) for each in (scores, constant))
        rise = loss.evaluate(here, rows.y)[0] - loss.evaluate(there, rows.y)[0]
        return (rise if rows.weights is None else rise * rows.weights).sum()

    return not objective.reduce_scores(theta, visit, objective.rough_dtype) <= 0
