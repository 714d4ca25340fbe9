"""Cross-validate any loss: every fit starts from a close guess."""

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.selection.paths import narrowed, strongest_first
from snapline.solvers import Solution, Status, solve
from snapline.solvers.conditioning.cholesky import IllConditioned
from snapline.solvers.smooth.curvature import Curvature
from snapline.solvers.smooth.ladder import Ladder
from snapline.solvers.smooth.minimise import minimise_smooth
from snapline.solvers.solution import GAP

# Takes the positions of held-out rows and some models, and gives each model's error.
Judge = Callable[[Array, list[Parameters]], Array]

# Folds that hold no more entries than this, together, are prepared only once.
# Their Hessians, in float32, may take as much memory from one penalty to the next.
_KEPT_ENTRIES = 2**22
_FASTEST_PACE = 10
_ALL_ROWS = -1  # in place of a fold's number


class Split:
    """The positions of the rows to fit on, and of those to judge by.

    Where the first are just the rest of the rows, they are not stored.
    """

    def __init__(self, train: Array, test: Array, n_rows: int) -> None:
        self.test, self.n_rows = test, n_rows
        self.trains_on_the_rest = is_partition([train, test], n_rows)
        self._train = None if self.trains_on_the_rest else train

    @property
    def train(self) -> Array:
        if self._train is not None:
            return self._train
        is_left = np.ones(self.n_rows, bool)
        is_left[self.test] = False
        return np.flatnonzero(is_left)


def is_partition(parts: list[Array], n_rows: int) -> bool:
    """Whether the parts hold every row exactly once."""
    seen = np.zeros(n_rows, bool)
    for part in parts:
        seen[part] = True
    return sum(map(len, parts)) == n_rows and bool(seen.all())


class Trial(NamedTuple):
    """One penalty's fit to all rows, and each fold's held-out error and solution.

    `stalls` counts the fits that stopped short of their optimum.
    """

    parameters: Parameters
    errors: Array
    stalls: int
    solutions: Sequence[Solution] = ()


def least_error(trials: Sequence[Trial]) -> float:
    return min(trial.errors.mean() for trial in trials)


class Separated(Exception):
    """Carries an unpenalised objective that has no optimum, and its solution."""


class WarmFolds:
    """Fits all rows and then each fold, one penalty after another.

    The objective's own penalty says only whether those to come are all smooth.
    A fold's fit may stop at a gap that is `enough` to settle its held-out error.
    """

    def __init__(
        self,
        objective: Objective,
        splits: list[Split],
        judge: Judge,
        gap: float = GAP,
        enough: float | None = None,
    ) -> None:
        self.objective, self.restore = narrowed(objective)
        self.splits, self.judge, self.gap, self.enough = splits, judge, gap, enough
        self.lender: Curvature | None = None
        self.kept: dict[int, Objective] = {}
        # For each penalty so far, the solution for all rows and then for each fold.
        self.solved: dict[Penalty, list[Solution]] = {}

    def run(self, penalties: Sequence[Penalty]) -> list[Trial]:
        ladders = {_ALL_ROWS: Ladder(self.objective)}
        for penalty in strongest_first(penalties):
            if penalty not in self.solved:
                self.solved[penalty] = self._fit(penalty, ladders)
        whole, *folds = (
            self._restored(solutions)
            for solutions in zip(*map(self.solved.get, penalties), strict=True)
        )
        errors = [
            self.judge(split.test, [solution.parameters for solution in solutions])
            for split, solutions in zip(self.splits, folds, strict=True)
        ]
        return [
            Trial(fits[0].parameters, own, sum(not s.converged for s in fits), fits[1:])
            for own, *fits in zip(np.transpose(errors), whole, *folds, strict=True)
        ]

    def _fit(self, penalty: Penalty, ladders: dict[int, Ladder]) -> list[Solution]:
        nearest = sorted(self.solved, key=lambda p: _distance(p, penalty))[:2]
        past = [[s.parameters for s in self.solved[p]] for p in nearest]
        self.lender, shared = None, ladders[_ALL_ROWS]
        objective = self.objective.replace(penalty=penalty)
        whole = self._solve(objective, past[0][0] if past else None, shared, None)
        solutions, ladder = [whole], shared
        for fold in range(len(self.splits)):
            progress.report(f"penalty {len(self.solved) + 1}, fold {fold + 1}")
            own = [(models[0], models[fold + 1]) for models in past]
            is_guessed = penalty.is_smooth or not own
            start = _guess(whole.parameters, own) if is_guessed else own[0][1]
            # Under weak penalties, other rows change a Hessian more than a new C does.
            if own and self.objective.size**2 * len(self.splits) <= 2 * _KEPT_ENTRIES:
                ladder = ladders.setdefault(fold, copy.copy(shared))
            objective = self._training(fold).replace(penalty=penalty)
            solutions.append(self._solve(objective, start, ladder, self.enough))
        return solutions

    @np.errstate(all="ignore")
    def _solve(
        self,
        objective: Objective,
        start: Parameters | None,
        ladder: Ladder,
        enough: float | None,
    ) -> Solution:
        """Let the first fit for a penalty lend its Hessian to the others."""
        penalty, found = objective.penalty, None
        if start is not None and penalty.l2 and penalty.is_smooth:
            curvature = Curvature(objective, lender=self.lender)
            with suppress(IllConditioned):  # only `solve` changes the coordinates
                found = minimise_smooth(
                    objective, start, self.gap, curvature, ladder, enough
                )
                self.lender = self.lender or curvature
        found = found or solve(objective, start, self.gap)
        if found.convergence.status is Status.SEPARATED:
            raise Separated(objective, found)
        return Solution(found.parameters, found.convergence)

    def _training(self, fold: int) -> Objective:
        if fold in self.kept:
            return self.kept[fold]
        source = self.objective.source
        training = self.objective.replace(source=source.take(self.splits[fold].train))
        if source.n_stored * len(self.splits) <= _KEPT_ENTRIES:
            training.design  # noqa: B018  (prepared now, so that its copies share it)
            self.kept[fold] = training
        return training

    def _restored(self, solutions: Sequence[Solution]) -> list[Solution]:
        models = self.restore([solution.parameters for solution in solutions])
        return list(map(Solution, models, (s.convergence for s in solutions)))


def _guess(whole: Parameters, past: list[tuple[Parameters, Parameters]]) -> Parameters:
    """Guess a fold's optimum, from that of all rows and the nearest pairs of the two.

    How the fold differs from the whole changes at about the pace that the whole does.
    """
    if not past:
        return whole
    now = np.column_stack(whole)
    wholes, folds = (
        np.array(list(map(np.column_stack, p))) for p in zip(*past, strict=True)
    )
    differences = folds - wholes
    guess = now + differences[0]
    if len(past) > 1 and (earlier := np.linalg.norm(wholes[0] - wholes[1])):
        pace = min(np.linalg.norm(now - wholes[0]) / earlier, _FASTEST_PACE)
        guess += pace * (differences[0] - differences[1])
    return Parameters(guess[:, :-1], guess[:, -1])


def _distance(one: Penalty, other: Penalty) -> float:
    """How unlike two penalties are, in factors of their strengths."""
    logs = np.log(np.array([[one.l1, one.l2], [other.l1, other.l2]]) + 1e-300)
    return np.abs(logs[0] - logs[1]).sum()
