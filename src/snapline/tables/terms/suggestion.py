"""Say which loss to try, where a target plainly suits another than least squares."""

import numpy as np

from snapline.tables.columns import Column, as_numbers
from snapline.tables.terms.target import Target

_FEWEST_ROWS = 50
_SKEWED = 1.5  # an exponential distribution has 2, and a normal one 0
_MANY_ZEROS = 0.05


def suggested_loss(target: Target, column: Column) -> list[str]:
    if target.classes or target.log_shift is not None:
        return []
    y, name = as_numbers(column), f"`{target.column}`"
    if len(y) < _FEWEST_ROWS or y.min() < 0 or not y.std():
        return []
    skewness = np.mean(((y - y.mean()) / y.std()) ** 3)
    has_zeros = np.mean(y == 0) >= _MANY_ZEROS
    is_count = not (y % 1).any() and {0, 1, 2} <= {*y[y <= 2].tolist()}
    if is_count and (skewness > _SKEWED or (has_zeros and skewness > _SKEWED / 3)):
        loss = "negative-binomial" if y.var() > 2 * y.mean() else "poisson"
        return [f"{name} looks like counts. Try --loss {loss}."]
    if skewness > _SKEWED and has_zeros:
        return [f"{name} is skewed and often 0, as claims are. Try --loss tweedie."]
    if skewness > _SKEWED and y.min() > 0:
        return [f"{name} is positive and skewed, as costs are. Try --loss gamma."]
    return []
