"""Cross-validate any loss: every fit starts from a close guess."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.objective import Objective, Parameters
from snapline.penalties import Penalty
from snapline.selection.paths import narrowed, strongest_first
from snapline.solvers import Solution, Status, solve
from snapline.solvers.solution import GAP

# Takes the positions of held-out rows and some models, and gives each model's error.
Judge = Callable[[Array, list[Parameters]], Array]

# Folds that hold no more entries than this, together, are prepared only once.
_KEPT_ENTRIES = 2**22


class Split(NamedTuple):
    """The positions of the rows to fit on, and of those to judge by."""

    train: Array
    test: Array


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
    """

    def __init__(
        self, objective: Objective, splits: list[Split], judge: Judge, gap: float = GAP
    ) -> None:
        self.objective, self.restore = narrowed(objective)
        self.splits, self.judge, self.gap = splits, judge, gap
        self.kept: dict[int, Objective] = {}
        # For each penalty so far, the solution for all rows and then for each fold.
        self.solved: dict[Penalty, list[Solution]] = {}

    def run(self, penalties: Sequence[Penalty]) -> list[Trial]:
        for penalty in strongest_first(penalties):
            if penalty not in self.solved:
                self.solved[penalty] = self._fit(penalty)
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

    def _fit(self, penalty: Penalty) -> list[Solution]:
        nearest = min(self.solved, key=lambda p: _distance(p, penalty), default=None)
        before = [] if nearest is None else [s.parameters for s in self.solved[nearest]]
        whole = self._solve(self.objective, penalty, before[0] if before else None)
        solutions = [whole]
        for fold in range(len(self.splits)):
            progress.report(f"penalty {len(self.solved) + 1}, fold {fold + 1}")
            start = before[fold + 1] if before else whole.parameters
            if before and penalty.is_smooth:
                # A fold's optimum moves much as that of all the rows has just done.
                move = map(np.subtract, whole.parameters, before[0])
                start = Parameters(*map(np.add, start, move))
            solutions.append(self._solve(self._training(fold), penalty, start))
        return solutions

    def _solve(
        self, objective: Objective, penalty: Penalty, start: Parameters | None
    ) -> Solution:
        objective = objective.replace(penalty=penalty)
        solution = solve(objective, start, self.gap)
        if solution.convergence.status is Status.SEPARATED:
            raise Separated(objective, solution)
        return solution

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


def _distance(one: Penalty, other: Penalty) -> float:
    """How unlike two penalties are, in factors of their strengths."""
    logs = np.log(np.array([[one.l1, one.l2], [other.l1, other.l2]]) + 1e-300)
    return np.abs(logs[0] - logs[1]).sum()
