"""Gamma and Tweedie regression, for costs, durations and pure premiums."""

import numpy as np
from numpy.typing import ArrayLike

from snapline.estimators.arguments import parameters
from snapline.estimators.generalised import GeneralisedLinear
from snapline.families import AdditiveTweedie, Family, Gamma, Tweedie


class GammaRegressor(GeneralisedLinear):
    """Minimise half the weighted mean Gamma deviance + alpha / 2 * sum(coef**2).

    It predicts `exp(X @ coef + intercept)`. `y` holds numbers above zero, whose spread
    grows in proportion to their mean. The arguments are `PoissonRegressor`'s.

    >>> model = GammaRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 5, 7])
    >>> np.exp(model.coef_).round(6)
    array([3.])
    """

    def _family(self) -> Family:
        return Gamma()


class TweedieRegressor(GeneralisedLinear):
    """Minimise half the weighted mean Tweedie deviance + alpha / 2 * sum(coef**2).

    The variance is in proportion to mean**power: 0 is least squares, 1 Poisson and 2
    Gamma. A power between 1 and 2 suits costs that are often zero. `link` is "log",
    "identity" or "auto", which is the log for a power above 0. The other arguments are
    `PoissonRegressor`'s.

    The objective is convex for powers from 1 to 2 with the log link, and for 0 and 1
    with the identity. Otherwise the optimum that a fit reaches may be a local one.

    >>> model = TweedieRegressor(power=1.5, alpha=0)
    >>> model.fit([[0], [0], [1], [1]], [0, 4, 0, 12]).predict([[0], [1]]).round(6)
    array([2., 6.])
    """

    def __init__(
        self,
        *,
        power: float = 0.0,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        link: str = "auto",
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        l1_ratio: float = 0.0,
        penalty_factor: ArrayLike | None = None,
    ) -> None:
        self.power = power
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.link = link
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor

    def _family(self) -> Family:
        power = parameters.number(self, "power", -np.inf)
        link = parameters.choice(self, "link", ("auto", "identity", "log"))
        if link == "log" or (link == "auto" and power > 0):
            return Tweedie(power)
        return AdditiveTweedie(power)
