"""Say which loss to try, where a target plainly suits another than the default."""

import numpy as np

from snapline.models.scales import in_order
from snapline.tables.columns import Columns, Floats, as_numbers
from snapline.tables.options import Options
from snapline.tables.reading import Numbers
from snapline.tables.terms.roles import Categories
from snapline.tables.terms.target import CLASS_WORDS, MOST_CLASS_CODES, Target
from snapline.tables.words import folded

_FEWEST_ROWS = 30
# An exponential distribution has a skewness of 2, and a normal one 0.
_SKEWED, _SKEWED_WITH_ZEROS = 1.5, 0.5
_MANY_ZEROS = 0.05


def suggested_loss(
    target: Target,
    sample: Columns,
    options: Options,
    categories: dict[str, Categories],
) -> list[str]:
    if options.loss != "auto" or target.is_binary or target.log_shift is not None:
        return []
    name, declared = f"`{target.column}`", categories.get(target.column)
    column = sample[target.column]
    rating = [f"If {name} is a rating, try --loss ordinal."]
    if target.classes and declared and declared.is_ordered:
        return rating
    if folded(target.column) in CLASS_WORDS:
        return []
    if not isinstance(column, Numbers):
        return rating if target.classes and in_order(target.names, None) else []
    y = as_numbers(column)
    if len(y) < _FEWEST_ROWS or y.min() < 0 or not y.std():
        return []
    if _is_scale(np.unique(y)):
        return rating
    skewness = np.mean(((y - y.mean()) / y.std()) ** 3)
    if skewness < (_SKEWED_WITH_ZEROS if np.mean(y == 0) >= _MANY_ZEROS else _SKEWED):
        return []
    if not (y % 1).any() and {0, 1, 2} <= {*y[y <= 2].tolist()}:
        if target.classes and not _thins_out(y):
            return []
        loss = "negative-binomial" if y.var() > 2 * y.mean() else "poisson"
        return [f"{name} looks like counts. Try --loss {loss}."]
    if target.classes:
        return []
    if y.min() == 0:
        return [f"{name} is skewed and can be 0, as claims are. Try --loss tweedie."]
    return [f"{name} is positive and skewed, as costs are. Try --loss gamma."]


def _is_scale(values: Floats) -> bool:
    """Whether these are a few whole numbers in a row. Classes' codes start from 0."""
    is_short = len(values) > 2 and 1 <= values[0] < values[-1] <= MOST_CLASS_CODES
    return bool(is_short and (values == int(values[0]) + np.arange(len(values))).all())


def _thins_out(y: Floats) -> bool:
    """Whether the upper values are rare, as counts' are and classes' need not be."""
    return bool(y.max() > 3 and np.mean(y > y.max() / 2) < 0.2)
