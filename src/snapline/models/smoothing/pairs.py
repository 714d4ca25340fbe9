"""Choose interactions, by the evidence for each in the residuals of an additive fit.

Evidence is the log of the marginal likelihood, over that of no interaction. A coarse
table of the residuals screens every pair. The best get smooth surfaces, and are taken
greedily: each from what the earlier ones left.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from snapline.arrays import Array
from snapline.models.smoothing.entries import Entries
from snapline.models.smoothing.priors import Prior, Waves

KNOTS = (6, 12, 24)  # on each side of a surface, from coarse to fine
MOST_CELLS = 800
_SHORTLIST = 3  # for each pair that is wanted
_LENIENCE = 1.0  # in evidence, since the joint fit will judge each pair again
_WORTH_A_CELL = 0.03  # the evidence that a finer surface must add
_SPARSE = 1e-3  # of a knot's usual rows, which are too few to purify it by
_STRENGTHS = np.logspace(-7, 1, 33)[:, None]  # as shares of the greatest curvature


class Side(NamedTuple):
    """One column of a pair, as a spline or as levels."""

    entries: Entries
    waves: Waves


class Residuals(NamedTuple):
    """Each row's slopes and curvatures, over the dispersion: a row for each score."""

    slopes: Array
    curvature: Array


class Pair(NamedTuple):
    sides: tuple[int, int]
    knots: int
    prior: Prior
    strength: float  # for a dispersion of 1


class _Surface:
    def __init__(self, sides: Sequence[Side], key: tuple[int, ...], curvature: Array):
        a, b = sides
        self.key, self.X = key, a.entries.times(b.entries)
        grams = np.array([self.X.gram(each) for each in curvature])
        prior = a.waves.crossed(b.waves, key[:2])
        basis = _purified(prior.basis, grams.sum(0), a.entries.width, b.entries.width)
        self.prior = prior._replace(basis=basis)
        values, vectors = np.linalg.eigh(basis.T @ grams @ basis)
        self.values, self.modes = values.clip(0), basis @ vectors

    def judge(self, slopes: Array) -> float:
        self.gradient = (self.X.sums(slopes)[:, None] @ self.modes)[:, 0]
        self.evidence, self.strength = evidence(self.gradient, self.values)
        return self.evidence

    def fitted(self) -> Array:
        """Return the change in the scores that the last judgement calls for."""
        u = self.gradient / (self.values + self.strength)
        return -self.X.scores(np.vecdot(self.modes, u[:, None]))


def _purified(basis: Array, gram: Array, first: int, second: int) -> Array:
    """Take out what the two columns' own curves could fit, where the rows lie.

    Otherwise a pair of correlated columns would blur those curves.
    """
    rows, columns = np.divmod(np.arange(first * second), second)
    additive = np.hstack([np.eye(first)[rows], np.eye(second)[columns]])
    crossed = additive.T @ gram
    own = crossed @ additive
    own += _SPARSE * (own.diagonal().mean() + 1e-300) * np.eye(len(own))
    return basis - additive @ np.linalg.solve(own, crossed @ basis)


def evidence(gradient: Array, curvature: Array) -> tuple[float, float]:
    """Return the most that independent coefficients have, and at which strength."""
    gradient, curvature = gradient.ravel(), curvature.ravel()
    strengths = _STRENGTHS * (curvature.max() + 1e-300)
    gains = gradient**2 / (curvature + strengths) - np.log1p(curvature / strengths)
    best = (totals := gains.sum(1) / 2).argmax()
    return float(totals[best]), float(strengths[best, 0])


def table_evidence(cells: Array, residuals: Residuals) -> tuple[float, float]:
    sums = ([np.bincount(cells, row) for row in each] for each in residuals)
    return evidence(*map(np.array, sums))


def screened(
    codes: Sequence[Array], residuals: Residuals
) -> Iterator[tuple[float, int, int]]:
    """Yield the evidence for each pair of binned columns, and their positions."""
    sizes = [int(each.max()) + 1 for each in codes]
    for a, b in combinations(range(len(codes)), 2):
        if sizes[a] * sizes[b] <= MOST_CELLS:
            yield table_evidence(codes[a] * sizes[b] + codes[b], residuals)[0], a, b


def choose_pairs(
    side: Callable[[int, int], Side],
    n_sides: int,
    residuals: Residuals,
    most: int,
    cells: int,
    taken: Collection[tuple[int, int]] = (),
) -> list[Pair]:
    """Return up to `most` pairs, of so many `cells` in all.

    `side(position, knots)` gives a column at one of the resolutions in `KNOTS`.
    """
    slopes, curvature = residuals

    def size(a: int, b: int, knots: int) -> int:
        return side(a, knots).entries.width * side(b, knots).entries.width

    def surface(a: int, b: int, knots: int) -> _Surface:
        return _Surface([side(a, knots), side(b, knots)], (a, b, knots), curvature)

    coarse = [side(j, KNOTS[0]).entries for j in range(n_sides)]
    codes = [np.choose(X.values.argmax(0), X.columns).astype(np.intp) for X in coarse]
    ranked = sorted(screened(codes, residuals), reverse=True)
    enough = np.log(len(ranked) + 1) / 2 - _LENIENCE
    ranked = [each for each in ranked if each[1:] not in taken]
    left = [
        surface(a, b, KNOTS[0])
        for found, a, b in ranked[: _SHORTLIST * most]
        if found > 0 and size(a, b, KNOTS[0]) <= min(cells, MOST_CELLS)
    ]
    chosen: list[Pair] = []
    while len(chosen) < most and (left := [s for s in left if s.X.width <= cells]):
        left.remove(best := max(left, key=lambda each: each.judge(slopes)))
        if best.evidence < enough:
            break
        a, b, _ = best.key
        for knots in KNOTS[1:]:
            extra = size(a, b, knots) - best.X.width
            if not 0 < extra <= min(cells // 2, MOST_CELLS) - best.X.width:
                break
            if best.evidence < 3 * _WORTH_A_CELL * extra:  # so there is no need to try
                break
            finer = surface(a, b, knots)
            if finer.judge(slopes) < best.evidence + _WORTH_A_CELL * extra:
                break
            best = finer
        chosen.append(Pair((a, b), best.key[2], best.prior, best.strength))
        slopes, cells = slopes + curvature * best.fitted(), cells - best.X.width
    return chosen
