"""Find out whether stochastic descent has levelled out far above the optimum.

Steps crawl where columns nearly repeat each other, and the loss then looks settled.
"""

from snapline import losses
from snapline.data import MemorySource
from snapline.families import Binomial
from snapline.objective import Objective, Parameters
from snapline.solvers import solve
from snapline.solvers.stepwise.history import Recorder

# Up to this width, an exact fit takes no longer than the epochs did.
_MAX_COLUMNS = 1000
# An excess that matters, as shares of the least loss and of the loss at the start.
_OF_LEAST, _OF_FIRST = 0.1, 0.01


def far_lower_loss(
    history: Recorder, start: Parameters, has_intercept: bool
) -> float | None:
    """Return the least loss, if it is cheap to find and far below the last one."""
    train, loss = history.train, history.loss
    if train.n_columns > _MAX_COLUMNS or loss.n_scores > 1:
        return None
    if loss.formula is losses.logistic:
        train = MemorySource(train.X, train.y[:, 0].astype(float), train.weights)
        loss = Binomial()
    elif not loss.is_quadratic:
        return None
    penalty = history.penalty.times(train.total_weight)
    exact = solve(Objective(train, loss, penalty, has_intercept))
    if not exact.converged:
        return None
    least, first = map(history.training_loss, (exact.parameters, start))
    excess = history.entries[-1]["loss"] - least
    return least if excess > max(_OF_LEAST * least, _OF_FIRST * first) else None
