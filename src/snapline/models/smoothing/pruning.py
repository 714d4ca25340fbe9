"""Find the groups of coefficients that a fit has no clear evidence for.

REML alone lets about a third of all idle groups fit some noise, which adds up.
"""

from collections.abc import Callable, Sequence

import numpy as np

from snapline.arrays import Array

_CLEAR = 2.0  # evidence, beyond an allowance for the number of groups
_FACTOR, _SLACK = 3, 20  # by which the deviance may exceed its quadratic forecast


def idle_groups(
    u: Array,
    roots: Array,
    members: Sequence[Array],
    variances: Array,
    count: float,
    deviance: Callable[[Array], float],
    checks_each: bool = False,
) -> list[int]:
    """Return which of the groups, each with its `members` of u, to do without.

    `roots` are of each score's posterior covariance, and `variances` are the groups'
    prior ones. Each is judged with those before it at zero, so that of two columns
    which say the same, one stays. The dispersion is from `count` rows, and grows by
    what the idle groups had fitted.

    Where classes are separated, the posterior is far from normal and hides evidence
    (the Hauck-Donner effect). So the true rise in `deviance` checks the result.
    """
    given = u, roots, members, variances, count, deviance
    u, roots, idle, squares = u.copy(), roots.copy(), [], count
    enough = _CLEAR + np.log(len(members)) / 2

    def judged(g: int) -> tuple[float, Array, Array]:
        """Return the log Bayes factor, which is Savage and Dickey's density ratio."""
        axes, lower = np.linalg.qr(roots[:, members[g]].mT)
        scores = np.linalg.solve(lower.mT, u[:, members[g], None])
        shrinkage = np.log(np.diagonal(lower, 0, 1, 2) ** 2 / variances[g]).sum()
        fit = count * np.log1p(np.sum(scores**2) / squares)
        return (fit + shrinkage) / 2, axes, scores

    def is_as_forecast(u: Array, squares: float) -> bool:
        return deviance(u) < _FACTOR * (squares - count) + _SLACK

    for g in sorted(range(len(members)), key=lambda g: judged(g)[0]):
        evidence, axes, scores = judged(g)
        if evidence >= enough:
            continue
        along, grown = roots @ axes, squares + np.sum(scores**2)
        without = u - (along @ scores)[..., 0]
        if not checks_each or is_as_forecast(without, grown):
            idle.append(g)
            u, squares = without, grown
            roots -= along @ axes.mT
    if checks_each or not idle or is_as_forecast(u, squares):
        return idle
    return idle_groups(*given, checks_each=True)
