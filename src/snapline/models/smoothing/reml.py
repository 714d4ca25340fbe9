"""Fit an additive model, and choose the strength of each penalty by REML.

Steps towards the optimum alternate with Schall's update of the strengths (Wood and
Fasiolo, 2017, "A generalized Fellner-Schall method for smoothing parameter
optimization"). The steps are Newton's, with each score's own Hessian. L-BFGS makes up
for what that leaves out: how classes and ancillary parameters move together.
"""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from snapline.arrays import Array
from snapline.data import Rows
from snapline.families import CrossEntropy, Family
from snapline.families.robust import Huber
from snapline.models.smoothing.likelihood import Expansion, Likelihood, Quadratic
from snapline.models.smoothing.pruning import idle_groups
from snapline.objective import Point
from snapline.solvers.line_search import backtrack
from snapline.solvers.newton.steps import Secants

_MOST_UPDATES, _MOST_STEPS = 30, 500
# In log likelihood: the gain from an update that is not worth making, and what a fit
# may lack of its optimum between updates, and at the end.
_SETTLED, _ROUGH, _EXACT = 0.05, 0.05, 1e-12
_OFF = 1e-2  # of the greatest strength: a group that an earlier fit shrank to nothing
_FIRST_STRENGTH = 10  # in rows
_RANGE = 1e-13, 1e6  # of a strength, as a multiple of what the rows say
_LEAST_FOR_CLASSES = 1e-3  # in rows, so that separated classes have an optimum
_LEAST_SCALE = 1e-3  # Huber's, in spreads of the target: at 0 the loss is not smooth
# With this many penalised degrees of freedom to a row, the dispersion that sets the
# strengths may fall no further. Zero counts would take both to nothing.
_CROWDED = 1 / 3
_STALE = 0.002  # a fall of the loss for each unit of curvature, which ages a Hessian


@dataclass(frozen=True)
class AdditiveFit:
    """`u` has a row for each score, and `roots` a root of its Hessian's inverse.

    The penalties are added to the summed loss, whose `dispersion` is estimated. The
    effective degrees of `freedom` are those of each u, over all the scores.
    """

    u: Array
    family: Family
    strengths: dict[Hashable, float]
    dispersion: float
    freedom: Array
    roots: list[Array]
    converged: bool
    idle: set[Hashable]  # the groups that are shrunk to nothing


class _Trial(NamedTuple):
    u: Array
    family: Family
    loss: Expansion


def fit_additive(
    likelihood: Likelihood,
    family: Family,
    start: Array,
    count: float,
    known: Mapping[Hashable, float] = {},
    is_exact: bool = True,
    optional: Collection[Hashable] = (),
) -> AdditiveFit:
    """Fit `count` observations, from `start` and any `known` strengths.

    The `optional` groups are shrunk to nothing unless they have clear evidence.
    """
    priors, now = likelihood.priors, _trial(likelihood, family, start)
    hessians, measured_at = likelihood.hessians(family, start), now.loss.value
    sizes = np.zeros(len(priors.names) + 1)
    np.maximum.at(sizes, priors.group, np.mean([h.diagonal() for h in hessians], 0))
    sizes = np.maximum(sizes[:-1], 1e-12 * now.loss.curvature)
    least, most = _RANGE[0] * sizes, _RANGE[1] * sizes
    if isinstance(family, CrossEntropy):
        least = _LEAST_FOR_CLASSES * sizes / count
    firsts = zip(priors.names, _FIRST_STRENGTH * sizes / count, strict=True)
    strengths = np.array([known.get(name, first) for name, first in firsts])
    on_trial = [g for g, name in enumerate(priors.names) if name in optional]
    least = np.maximum(least, most * (strengths >= _OFF * most))

    loss: Likelihood | Quadratic = likelihood
    least_noise = 1e-300
    for update in range(_MOST_UPDATES + 1):
        ridge = priors.spread(strengths)
        roots = [_inverse_root(hessian, ridge) for hessian in hessians]
        freedom = np.sum([1 - ridge * np.vecdot(root, root) for root in roots], 0)
        spent = 0 if isinstance(family, CrossEntropy) else freedom.sum()
        correction = count / max(count - spent, 1)
        is_crowded = min(spent, priors.totals(freedom).sum()) > _CROWDED * count
        if family.is_quadratic or not (update and is_crowded):
            least_noise = 1e-300
        else:
            least_noise = max(least_noise, _dispersion(correction, 1e-300, now))
        noise = partial(_dispersion, correction, least_noise)
        steps = 1 if family.n_scores == 1 and not family.has_ancillary else 8
        now = _descend(loss, now, ridge, roots, _ROUGH * noise(now), steps)[0]
        if family.is_quadratic and not update:
            loss = Quadratic(now.u, now.loss, hessians[0])
        if family.has_ancillary and not now.family.ancillary.size:
            now = _with_ancillary(likelihood, now, count)
        fall = abs(measured_at - now.loss.value) / now.loss.curvature
        is_stale = not family.is_quadratic and fall > _STALE * now.family.unit**2

        allowed = noise(now) * priors.totals(freedom).clip(1e-12)
        used = strengths * priors.totals((now.u**2).sum(0)) + 1e-12 * allowed
        better = (strengths * (allowed / used).clip(1e-3, 1e3)).clip(least, most)
        gains = (allowed - used) / noise(now) * np.log(better / strengths) / 2
        is_settled = not (is_stale or (gains > _SETTLED).any())
        if on_trial and (is_settled or update == _MOST_UPDATES // 2):
            members = [np.flatnonzero(priors.group == g) for g in on_trial]
            posterior, prior = np.array(roots), 1 / strengths[on_trial]
            u = now.u / noise(now) ** 0.5
            deviance = partial(_deviance, loss, now, ridge, noise(now))
            idle = idle_groups(u, posterior, members, prior, count, deviance)
            off = np.array(on_trial)[idle]
            least[off] = better[off] = most[off]
            is_settled, on_trial = is_settled and not idle, []
        if is_settled or update == _MOST_UPDATES:
            break
        strengths = better
        if is_stale:
            hessians = likelihood.hessians(now.family, now.u)
            measured_at = now.loss.value

    if loss is not likelihood:
        now = _trial(likelihood, family, now.u)
    goal = (_EXACT if is_exact else _ROUGH) * noise(now)
    now, converged = _descend(likelihood, now, ridge, roots, goal, _MOST_STEPS)
    dispersion = _dispersion(correction, 1e-300, now)
    found = dict(zip(priors.names, strengths.tolist(), strict=True))
    unused = {name for name, off in zip(found, least == most, strict=True) if off}
    return AdditiveFit(
        now.u, now.family, found, dispersion, freedom, roots, converged, unused
    )


def _trial(likelihood: Likelihood | Quadratic, family: Family, u: Array) -> _Trial:
    return _Trial(u, family, likelihood.expand(family, u))


def _dispersion(correction: float, least: float, trial: _Trial) -> float:
    return float(max(correction * trial.loss.variation / trial.loss.curvature, least))


def _deviance(
    likelihood: Likelihood | Quadratic,
    now: _Trial,
    ridge: Array,
    noise: float,
    u: Array,
) -> float:
    """Return twice the rise of the penalised loss, at a `u` in units of the noise."""
    u = u * noise**0.5
    rise = likelihood.expand(now.family, u).value - now.loss.value
    return float(2 * rise + np.sum(ridge * (u**2 - now.u**2))) / noise


def _inverse_root(hessian: Array, ridge: Array) -> Array:
    """Return R, where R @ R.T is the inverse of the penalised Hessian."""
    matrix = hessian.copy()
    np.fill_diagonal(matrix, hessian.diagonal() * (1 + 1e-12) + ridge + 1e-300)
    upper = linalg.cholesky(matrix.T, overwrite_a=True, check_finite=False)
    return linalg.lapack.dtrtri(upper, overwrite_c=True)[0]


def _with_ancillary(likelihood: Likelihood, now: _Trial, count: float) -> _Trial:
    """Move an ancillary parameter off its boundary, if the rows call for that."""

    def mean(of_rows: Callable[[Array, Array], Array]) -> Array:
        return likelihood.total(partial(_summed, of_rows), now.u) / count

    family = now.family.guessed(mean)
    return _trial(likelihood, family, now.u) if family.ancillary.size else now


def _summed(of_rows: Callable[..., Array], scores: Array, rows: Rows) -> Array:
    return of_rows(scores, rows.y) @ rows.weights


def _descend(
    likelihood: Likelihood | Quadratic,
    now: _Trial,
    ridge: Array,
    roots: list[Array],
    goal: float,
    most_steps: int,
) -> tuple[_Trial, bool]:
    """Step until the Newton decrement is within the goal, and say if it is."""
    shape, size, family = now.u.shape, now.u.size, now.family
    floor = -np.inf
    if isinstance(family, Huber):
        floor = np.log(max(_LEAST_SCALE * family.spread, 2 * family.least_scale))

    def as_point(trial: _Trial) -> Point:
        """The trial rides in the place of the Hessian."""
        u, loss, theta = trial.u, trial.loss, np.append(trial.u, trial.family.ancillary)
        is_free = (theta[size:] > floor) | (loss.in_ancillary < 0)
        gradient = np.append(loss.gradient + ridge * u, loss.in_ancillary * is_free)
        return Point(theta, loss.value + np.vdot(ridge * u, u) / 2, gradient, trial)

    def evaluate(theta: Array) -> Point:
        moved = family.at(theta[size:].clip(floor)) if family.ancillary.size else family
        if moved.ancillary.size < family.ancillary.size:  # past its boundary
            return Point(theta, np.inf, np.nan * theta)
        return as_point(_trial(likelihood, moved, theta[:size].reshape(shape)))

    def solve(gradient: Array) -> Array:
        own = zip(roots, gradient[:size].reshape(shape), strict=True)
        values, vectors = np.linalg.eigh(point.hessian.loss.ancillary_hessian)
        rest = vectors @ (gradient[size:] @ vectors / (np.abs(values) + 1e-300))
        return np.append([root @ (part @ root) for root, part in own], rest)

    point: Any = as_point(now)
    secants = Secants(30)
    for _ in range(most_steps):
        step = secants.correct(solve, point.gradient)
        if family.ancillary.size:
            step *= point.hessian.family.safe_share(-step[size:])
        decrement = float(step @ point.gradient)
        if decrement <= max(goal, 1e-20 * abs(point.value)):
            return point.hessian, True
        with np.errstate(all="ignore"):
            lower = backtrack(evaluate, point, step, decrement)
        if lower is None:
            break
        secants.learn(point, lower)
        point = lower
    return point.hessian, False
