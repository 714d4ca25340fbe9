"""Iteratively reweighted least squares, with the effects taken out at each step."""

from typing import NamedTuple

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.data import Rows
from snapline.data.threads import sum_over_ranges
from snapline.families import Family, Separable
from snapline.models.absorbing.demeaning import Demeaner
from snapline.models.absorbing.factors import Factors
from snapline.models.absorbing.within import BLOCK_ROWS, Within

_MAX_STEPS, _MAX_HALVINGS = 200, 60
# Until the last steps, it is enough to cut the error of demeaning to this share.
_ROUGH = 1e-2
# The fit is done after a step that moves no score, and the typical one, by more.
_LARGEST, _TYPICAL = 1e-4, 1e-6
# Once the typical move is this small, a score that still moves much may be running off.
_SETTLING = 3e-3


class Optimum(NamedTuple):
    """Or, if it has the positions of `separated` rows, as far as the steps came."""

    within: Within
    coef: Array
    effects: Array
    scores: Array | None
    separated: Array | None = None


class _Quadratic(NamedTuple):
    """The loss at some scores, and the weights and response of its Newton step."""

    loss: float
    weights: Array
    response: Array


def irls(
    columns: Array,
    rows: Rows,
    factors: Factors,
    family: Family,
    rounding: float,
    start: Array | None = None,
) -> Optimum:
    """Fit `rows`, whose X is in `columns` above a spare row. `start` guesses scores."""
    offset = np.zeros(1) if rows.offset is None else rows.offset
    if family.is_quadratic:
        np.subtract(rows.y, offset, out=columns[-1])
        within = Within(columns, Demeaner(factors, rows.weights), rounding)
        within.demean()
        coef = within.coef(within.drop_dependent())
        return Optimum(within, coef, np.append(-coef, 1) @ within.effects, None)

    if start is None:
        start = family.link((rows.y + np.average(rows.y, weights=rows.weights)) / 2)
    # The first step goes from constant scores, which unlike `start` are a model's.
    constant = family.baseline(rows.y, rows.weights)[0] - offset.max()
    scores, model = np.full(len(start), constant) + offset, _expand(family, rows, start)
    model = _Quadratic(np.inf, model.weights, model.response + start - scores)
    columns[-1] = model.response
    within = Within(columns, Demeaner(factors, model.weights), rounding)
    within.demean()
    gram = within.drop_dependent()
    coef, effects = np.zeros(len(within.kept)), np.zeros(len(within.effects[0]))
    effects[: factors.n_groups], is_rough = constant, False

    for count in range(1, _MAX_STEPS):
        progress.report(f"fixed effects, Newton step {count}")
        change = within.coef(gram)
        step = factors.add_up(within.effects[-1]) + within.X @ change
        largest = max(step.max(), -step.min())
        typical = np.sqrt(model.weights @ step**2 / model.weights.sum())
        is_done = largest < _LARGEST and typical < _TYPICAL and not is_rough
        length, scores, model = _backtrack(family, rows, scores, step, model.loss)
        coef += length * change
        effects += length * (np.append(-change, 1) @ within.effects)
        if is_done:
            return Optimum(within, coef, effects, scores)
        if isinstance(family, Separable) and largest > 0.5 and typical < _SETTLING:
            separated = _separated(within, family, rows.y, step)
            if len(separated):
                return Optimum(within, coef, effects, scores, separated)
        # The columns stay demeaned from the last weights, which are near the new ones.
        within.demeaner.weigh(model.weights)
        within.columns[-1], within.effects[-1] = model.response, 0
        is_rough = largest**2 > _LARGEST or typical * _ROUGH > _TYPICAL
        within.demean(shrink=_ROUGH * is_rough)
        gram = within.gram()
    raise ValueError(
        f"The fit with fixed effects did not settle in {_MAX_STEPS} steps. A column "
        "may all but separate the rows, or have extreme values."
    )


def _expand(family: Family, rows: Rows, scores: Array) -> _Quadratic:
    weights, response = np.empty((2, len(scores)))

    def visit(start: int, stop: int) -> float:
        own = slice(start, stop)
        at, y = scores[None, own], rows.y[own]
        losses, slopes = family.evaluate(at, y)
        curvature = family.information(at, y, slopes)[0] + 1e-300
        np.divide(-slopes[0], curvature, out=response[own])
        given = 1.0 if rows.weights is None else rows.weights[own]
        np.multiply(given, curvature, out=weights[own])
        return float((given * losses).sum())

    return _Quadratic(
        sum_over_ranges(visit, len(scores), BLOCK_ROWS), weights, response
    )


def _backtrack(
    family: Family, rows: Rows, scores: Array, step: Array, loss: float
) -> tuple[float, Array, _Quadratic]:
    """Halve a step until it does not raise the loss. Return its length and its end."""
    for length in 0.5 ** np.arange(_MAX_HALVINGS):
        moved = scores + (step if length == 1 else length * step)
        model = _expand(family, rows, moved)
        rounding = 1e-12 * loss + 1e-20 * model.weights.sum()
        if np.isfinite(model.loss) and model.loss <= loss + rounding:
            return length, moved, model
    raise FloatingPointError


def _separated(within: Within, family: Separable, y: Array, step: Array) -> Array:
    """Return the rows that a step proves to be separated, if it proves any.

    Their scores keep running off while the others settle. What the step does to the
    others is regressed out of it. If no row's loss rises along the ray that is left,
    those that it moves can be fitted ever better, and no optimum includes them.
    This changes the response and the weights of `within`.
    """
    margins, nothing = family.margins(step[None], y), np.zeros(0, np.intp)
    is_suspect = margins.max(0) > -10 * margins.min() + 1e-9
    if not is_suspect.any():
        return nothing
    ridge = np.diag(1e-13 * within.gram().diagonal()[:-1])
    within.columns[-1] = step
    assert within.demeaner.weights is not None
    within.demeaner.weigh(np.where(is_suspect, 0, within.demeaner.weights))
    within.demean(shrink=1e-7)
    gram = within.gram()
    coef = np.linalg.solve(gram[:-1, :-1] + ridge, gram[-1, :-1])
    margins = family.margins((np.append(-coef, 1) @ within.columns)[None], y)
    if margins.max() < 0.1 or margins.min() < -1e-7 * margins.max():
        return nothing
    return np.flatnonzero(margins.max(0) > 1e-3 * margins.max())
