"""Measure each epoch of a stepwise solver, and notice when it stalls or diverges."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from snapline import progress
from snapline.arrays import Array
from snapline.data import MemorySource, Rows, checks, storage
from snapline.errors import DivergenceError
from snapline.families import Family
from snapline.objective import Parameters
from snapline.objective.measure import NEAR
from snapline.penalties import Penalty
from snapline.solvers.solution import Convergence, Solution, Status

# (scores, y) -> a value for each example
Metric = Callable[[Array, Array], Array]

# Past this many numbers in all, the weights by epoch are left out.
MAX_RECORDED_WEIGHTS = 2**22
# A run has diverged if it ends this far above its first loss, or ever passes the next.
_WORSE, _HOPELESS = 100, 1e20
_NO_PENALTY = Penalty()


class Recorder:
    """The loss, metrics and weights after each epoch.

    "loss" is `scale` times the weighted mean of the loss, plus the penalty.
    """

    weighs_metrics = keeps_weights = True

    def __init__(
        self,
        train: MemorySource,
        validation: MemorySource | None,
        loss: Family,
        metrics: Mapping[str, Metric],
        scale: float = 1.0,
        penalty: Penalty = _NO_PENALTY,
    ) -> None:
        self.train, self.validation, self.loss = train, validation, loss
        self.metrics, self.scale, self.penalty = metrics, scale, penalty
        self.entries: list[dict[str, Any]] = []
        self.weights: list[Parameters] = []

    def record(
        self, parameters: Parameters, totals: Array | None = None, **extra: float
    ) -> dict[str, Any]:
        """Add an epoch. `totals`, from `add_up`, spare a pass over the training set."""
        entry = self.measure(self.train, parameters, totals) | extra
        entry["loss"] += self._cost(parameters.coef)
        if self.validation:
            measured = self.measure(self.validation, parameters)
            entry |= {f"val_{name}": value for name, value in measured.items()}
        self.entries.append(entry)
        recorded = len(self.entries) * parameters.coef.size
        if self.keeps_weights and recorded <= MAX_RECORDED_WEIGHTS:
            self.weights.append(parameters)
        else:
            self.weights.clear()
        return entry

    def report(self, epochs: int) -> None:
        done, last = len(self.entries), self.entries[-1]
        progress.report(
            f"epoch {done}/{epochs}, loss {last['loss']:.4g}", done / epochs
        )

    def measure(
        self, source: MemorySource, parameters: Parameters, totals: Array | None = None
    ) -> dict[str, Any]:
        if totals is None:
            totals = over_scores(source, parameters, self.add_up)
        loss, *others = (totals / source.total_weight).tolist()
        means = zip(self.metrics, others, strict=True)
        return {"loss": self.scale * loss, **dict(means)}

    def training_loss(self, parameters: Parameters) -> float:
        loss = self.measure(self.train, parameters)["loss"]
        return loss + self._cost(parameters.coef)

    def _cost(self, coef: Array) -> float:
        l2, l1 = self.penalty.l2, self.penalty.l1
        cost = l2 and l2 / 2 * np.square(coef).sum()  # BLAS would wake its threads
        return float(cost + (l1 and l1 * np.abs(coef).sum()))

    def add_up(self, scores: Array, rows: Rows) -> Array:
        """Return the weighted totals of the loss and of each metric."""
        parts = [self.loss.evaluate(scores, rows.y)[0]]
        parts += [metric(scores, rows.y) for metric in self.metrics.values()]
        if rows.weights is not None:
            weighed = len(parts) if self.weighs_metrics else 1
            parts[:weighed] = [part * rows.weights for part in parts[:weighed]]
        return np.array([np.add.reduce(part, None, float) for part in parts])

    def solution(self, parameters: Parameters, settled: bool) -> Solution:
        status = Status.CONVERGED if settled else Status.STALLED
        last = self.entries[-1]["loss"]
        return Solution(
            parameters, Convergence(status, len(self.entries), "loss", last)
        )

    def arrays(self) -> dict[str, Array]:
        arrays = {k: np.array([e[k] for e in self.entries]) for k in self.entries[0]}
        if self.weights:
            arrays["coef"] = np.array([each.coef for each in self.weights])
            arrays["intercept"] = np.array([each.intercept for each in self.weights])
        return arrays


class Plateau:
    """Remember the best epoch, and count the later ones that gained `tol` or less."""

    def __init__(self, patience: int | None, tol: float = 0.0, relative: bool = False):
        self.patience, self.tol, self.relative = patience, tol, relative
        self.lowest, self.stale = np.inf, 0
        self.best: Any = None

    def is_reached(self, error: float, parameters: Parameters) -> bool:
        needed = self.tol * (error if self.relative else 1)
        self.stale = 0 if self.lowest - error > needed else self.stale + 1
        if error < self.lowest:
            self.lowest, self.best = error, parameters
        return self.patience is not None and self.stale >= self.patience


class Watchdog:
    """Raise DivergenceError, with `remedy`, when a history's loss runs away."""

    def __init__(self, history: Recorder, start: Parameters, remedy: str) -> None:
        self.history, self.start, self.remedy = history, start, remedy
        self.usual: float | None = None

    def check_epoch(self, parameters: Parameters, must_fall: bool = False) -> None:
        """`must_fall` is for runs in which any rise goes on to grow without bound."""
        entries = self.history.entries
        loss, first = entries[-1]["loss"], entries[0]["loss"]
        coef, intercept = parameters
        total = np.add.reduce(coef, None) + np.add.reduce(intercept)
        if not math.isfinite(loss + total) or loss > _HOPELESS * first > 0:
            self._stop()
        if must_fall:
            before = entries[-2]["loss"] if len(entries) > 1 else self._usual_loss()
            if loss > before and loss - before > 1e-5 * self._usual_loss():
                self._stop()

    def check_end(self, loss: float) -> None:
        if (
            loss > _WORSE * self._blind_loss()
            and loss > _WORSE * self._usual_loss() > 0
        ):
            self._stop()

    def _blind_loss(self) -> float:
        """Return the loss of a model that is all zeros, which takes no look at X."""
        history, train = self.history, self.history.train

        def visit(rows: Rows) -> Array:
            return history.add_up(np.zeros((len(self.start.coef), len(rows.y))), rows)

        labels = MemorySource(train.y.reshape(train.n_rows, -1), train.y, train.weights)
        totals = labels.reduce(visit, storage.BLOCK_ENTRIES // len(self.start.coef) + 1)
        return history.measure(train, self.start, totals)["loss"]

    def _usual_loss(self) -> float:
        if self.usual is None:
            at_start = self.history.training_loss(self.start)
            self.usual = max(at_start, self._blind_loss())
        return self.usual

    def _stop(self) -> None:
        checks.require_finite(self.history.train.X, self.history.train.names)
        if not np.isfinite(usual := self._usual_loss()):
            raise FloatingPointError
        losses = [entry["loss"] for entry in self.history.entries]
        epoch = len(losses)
        while epoch > 1 and losses[epoch - 2] > _WORSE * usual:
            epoch -= 1
        before, after = [usual, *losses][epoch - 1 : epoch + 1]
        change = f"went from {before:.4g} to {after:.4g}"
        raise DivergenceError(
            f"Training diverged in epoch {epoch}: the loss "
            f"{change if np.isfinite(after) else 'overflowed'}. {self.remedy}"
        )


def over_scores(
    source: MemorySource, parameters: Parameters, visit: Callable[[Array, Rows], Any]
) -> Any:
    """Add up `visit(scores, rows)` over a source."""
    coef, intercept = parameters
    dtype: Any = np.float64
    if source.dtype == np.float32 and source.n_stored > storage.BLOCK_ENTRIES:
        # Where the scores are small beside the intercept, float32 loses their digits.
        spread = storage.times(coef, source.sample(16).X).std(1).mean()
        dtype = np.float32 if np.abs(intercept).max() <= NEAR * spread else dtype
    coef = coef.astype(dtype, "F" if source.is_sparse else "C", copy=False)

    def visit_block(rows: Rows) -> Any:
        scores = storage.times(coef, rows.X.astype(dtype, copy=False))
        return visit(scores + intercept[:, None], rows)

    per_row = source.n_stored // source.n_rows + 8 * len(coef)
    return source.reduce(
        visit_block, max(storage.BLOCK_ENTRIES, coef.size) // per_row + 1
    )


def accuracy(scores: Array, y: Array, cutoff: float = 0.0) -> Array:
    """`y` holds signs, or classes counted from 0, or a column for each class."""
    if len(scores) == 1:
        return (scores[0] >= cutoff) == (y.ravel() > 0)
    return scores.argmax(0) == (y if y.ndim == 1 else y.argmax(1))


def squared_error(scores: Array, y: Array) -> Array:
    return np.square(scores - y.T) / len(scores)
