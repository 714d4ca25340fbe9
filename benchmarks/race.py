"""Time snapline and its peers on one row, each in a forked process of its own (Linux).

A process apart keeps one library's threads and memory out of another's figures, and
lets a slow peer be stopped.
"""

import contextlib
import ctypes
import math
import multiprocessing
import re
import signal
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

TIGHTENINGS = 5  # a peer that stops short tries again with a tenth of its tolerance
SLOW_SECONDS = 4.0  # a peer's run this long is steady enough not to repeat
HOPELESS = 2  # nor is one that took so many times as long as the best peer's
REPEAT_SECONDS = 0.6
WARM_UP_ROWS = 1000
# Below this many seconds nobody waits, and the goal is only little overhead.
NOTICED, OVERHEAD, SLOWER = 0.05, 0.001, 3


def fitting(model, X, y):
    """The usual task: what is timed is one fit, and the fitted model is judged."""
    return partial(model.fit, X, y)


@dataclass(frozen=True)
class Row:
    """One race. `ours` and each of `peers` make a new model when called."""

    name: str
    goal: float  # the least ratio of the fastest right peer's time to ours
    data: Callable  # () -> (X, y)
    ours: Callable
    peers: Mapping[str, Callable]  # likely winners first, so that losers stop early
    objective: Callable  # (the task's result, X, y) -> a number; lower is better
    task: Callable = fitting  # (model, X, y) -> the call to time
    tolerance: float = 1e-4  # how far above the lowest objective is still right
    runs: int = 3  # the least number of runs, of which the best counts
    counts_every_peer: bool = False  # even one whose objective is too high


class SelfTimed(NamedTuple):
    """The answer of a task that timed itself, to leave out starting a program."""

    seconds: float
    answer: object


@dataclass(frozen=True)
class Result:
    """What a contender did. One that was stopped took more than `seconds`."""

    name: str
    seconds: float = math.inf
    objective: float = math.inf
    extra_bytes: int = 0
    allowed_bytes: float | None = None
    stopped: bool = False
    error: str = ""


@dataclass
class Race:
    """The results of a row, and what follows from them."""

    row: Row
    ours: Result
    peers: list[Result] = field(default_factory=list)

    @property
    def optimum(self) -> float:
        return min(result.objective for result in [self.ours, *self.peers])

    def gap(self, result: Result) -> float:
        return (result.objective - self.optimum) / (abs(self.optimum) or 1)

    def is_right(self, result: Result) -> bool:
        return self.gap(result) <= self.row.tolerance

    @property
    def rival(self) -> Result | None:
        """The fastest peer that was right, or that was stopped and so might be."""
        counted = filter(self.counts, self.peers)
        return min(counted, key=lambda peer: peer.seconds, default=None)

    def counts(self, peer: Result) -> bool:
        is_excused = self.row.counts_every_peer and not peer.error
        return peer.stopped or is_excused or self.is_right(peer)

    @property
    def goal(self) -> float:
        if not self.rival or (seconds := self.rival.seconds) >= NOTICED:
            return self.row.goal
        return round(seconds / max(seconds + OVERHEAD, SLOWER * seconds), 2)


def run(row: Row, limit: float, alone: bool = False, patient: bool = False) -> Race:
    """Race a row. Unless `patient`, stop each peer once it is well behind another."""
    X, y = row.data()
    race = Race(row, _in_child("snapline", partial(_time_ours, row, X, y)))
    for name, make in {} if alone else row.peers.items():
        patience = limit
        if race.rival and not patient:
            patience = min(limit, 2 * race.rival.seconds + 3)  # first runs are slow
        target = race.optimum + row.tolerance * abs(race.optimum)
        hopeless = HOPELESS * race.rival.seconds + 0.1 if race.rival else math.inf
        work = partial(_time_peer, row, X, y, make, target, patience, hopeless)
        race.peers.append(_in_child(name, work, patience))
    return race


def _in_child(name: str, work: Callable, patience: float = math.inf) -> Result:
    """Return the last Result that work(name) yields in a forked process."""

    def serve():
        warnings.simplefilter("ignore")
        try:
            for result in work(name):
                sender.send(result)
        except Exception as error:
            sender.send(Result(name, error=f"{type(error).__name__}: {error}"))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=serve)
    child.start()
    sender.close()
    result = Result(name)
    with contextlib.suppress(EOFError):
        while True:
            result = receiver.recv()
    child.join()
    if child.exitcode == -signal.SIGALRM:
        return replace(result, seconds=patience, stopped=True)
    return Result(name, error=f"exit {child.exitcode}") if child.exitcode else result


def _time_ours(row: Row, X, y, name: str) -> Iterator[Result]:
    row.task(row.ours(), X, y)()  # compiles; the cold start rows count that cost
    call = row.task(row.ours(), X, y)
    before = _reset_peak_memory()
    seconds, answer = _timed(call)
    extra = _memory("VmHWM") - before
    seconds = _best_time(lambda: row.task(row.ours(), X, y), seconds, row.runs)
    allowed = allowed_bytes(X, answer) if row.task is fitting else None
    yield Result(name, seconds, _judge(row, answer, X, y), extra, allowed)


def _time_peer(row, X, y, make, target, patience, hopeless, name) -> Iterator[Result]:
    def prepare(tightenings):
        return row.task(_tightened(make(), tightenings), X, y)

    signal.signal(signal.SIGALRM, signal.SIG_DFL)  # ends even compiled code
    _warm_up(row, make(), X, y)
    for tightenings in range(TIGHTENINGS + 1):
        call = prepare(tightenings)
        signal.setitimer(signal.ITIMER_REAL, patience)
        seconds, answer = _timed(call)
        signal.setitimer(signal.ITIMER_REAL, 0)
        label = f"{name}, tol / {10**tightenings}" if tightenings else name
        result = Result(label, seconds, _judge(row, answer, X, y))
        yield result
        if result.objective <= target or row.counts_every_peer:
            if seconds < hopeless:
                again = partial(prepare, tightenings)
                yield replace(result, seconds=_best_time(again, seconds, row.runs))
            return
        if not _tolerances(make()):
            return


def _warm_up(row: Row, model, X, y) -> None:
    """Let a peer load and compile, on a few rows, before its clock starts."""
    step = max(1, X.shape[0] // WARM_UP_ROWS)
    if getattr(model, "is_a_program", False):
        return
    if hasattr(model, "max_iter"):
        model.max_iter = 3
    with contextlib.suppress(ValueError):  # so few rows may not suit the model
        row.task(model, X[::step].copy(), y[::step].copy())()


def _tolerances(model) -> list[str]:
    return [name for name in ("tol", "gradient_tol") if getattr(model, name, None)]


def _tightened(model, times: int):
    for name in _tolerances(model):
        setattr(model, name, getattr(model, name) / 10**times)
    return model


def _judge(row: Row, answer, X, y) -> float:
    objective = float(row.objective(answer, X, y))
    time.sleep(0.1)  # BLAS threads spin for a while, which would slow the next run
    return math.inf if math.isnan(objective) else objective


def _timed(call: Callable) -> tuple[float, object]:
    start = time.perf_counter()
    answer = call()
    if isinstance(answer, SelfTimed):
        return answer
    return time.perf_counter() - start, answer


def _best_time(prepare: Callable, first: float, runs: int) -> float:
    """Return the best of at least so many runs, or of one that was slow."""
    times, start = [first], time.perf_counter()
    while first < SLOW_SECONDS and (
        len(times) < runs or time.perf_counter() - start < REPEAT_SECONDS
    ):
        times.append(_timed(prepare())[0])
    return min(times)


def _memory(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", status)[1])


def _reset_peak_memory() -> int:
    ctypes.CDLL(None).malloc_trim(0)  # or a fit could hide in memory freed earlier
    Path("/proc/self/clear_refs").write_text("5")
    return _memory("VmRSS")


def allowed_bytes(X, model) -> float:
    """Return 15% of the input + 16 bytes a row + 64 MB + the model's own matrices.

    Those are taken to be 20 vectors for each row of `coef_` and, for dense input, a
    square curvature matrix and its factor.
    """
    rows, columns = X.shape
    if sparse.issparse(X):
        size, side = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes, 0
    else:
        size, side = np.asarray(X).nbytes, min(rows, columns)
    scores = np.size(getattr(model, "coef_", ())) / columns
    return 0.15 * size + 16 * rows + 64e6 + 8 * scores * (20 * columns + 2 * side**2)
