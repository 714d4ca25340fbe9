"""What the perceptron and stochastic descent share: a pass, one row at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from snapline.arrays import Array
from snapline.compiled import SMALL_JOB, Kernel
from snapline.data import MemorySource, batches
from snapline.objective import Parameters
from snapline.objective.moments import Moments
from snapline.objective.rowwise import Decorrelator, Standardiser, may_repeat

# Mixing this many columns takes about as long as a step does.
_MAX_MIXED_COLUMNS = 100
# What NumPy takes for one row and score, in lines of plain Python.
_LINES_PER_STEP = 30


class Memory(NamedTuple):
    """All that a learner needs to carry on with more rows, in the user's units."""

    parameters: Parameters
    moments: Moments
    n_steps: int = 0
    # The sum of each change times the number of averaged steps that came before it.
    lag: Parameters | None = None
    total_weight: float = 0.0


class RowLearner(ABC):
    """Weights that change after each row, and their mean from step `average` on."""

    def __init__(
        self,
        memory: Memory,
        standardiser: Standardiser,
        average: int,
        epochs: int,
    ) -> None:
        self.source, self.standardiser = standardiser.source, standardiser
        self.first, self.n_steps = memory, memory.n_steps
        self.average, self.epochs = average, epochs
        self.weights = standardiser.from_user(memory.parameters)
        self.lag = np.zeros_like(self.weights if average else self.weights[:0])
        if average and memory.lag:
            self.lag = standardiser.from_user(memory.lag)
        self.block_rows = batches.block_rows(self.source, len(self.weights))

    @abstractmethod
    def step_through(self, block: Any, y: Array, shares: Array) -> None:
        """Take a step for each row of a block, scaled by its share."""

    def epoch(self, order: Array | None) -> None:
        for block, y, weights in self.standardiser.blocks(order, self.block_rows):
            self.step_through(block, y, np.ones(len(y)) if weights is None else weights)
            self.n_steps += len(y)

    def form_of(self, kernel: Kernel) -> Callable[..., Any]:
        """Return the way to run a kernel that suits the size of this job."""
        source, n_scores = self.source, len(self.weights)
        products = n_scores * (2 * source.n_stored + 10 * source.n_rows)
        # Nobody knows how long a run will be, so count on ten epochs.
        if products * min(self.epochs, 10) > SMALL_JOB:
            return kernel.compiled
        return partial(kernel.in_order, _LINES_PER_STEP * n_scores * source.n_rows)

    @property
    def state(self) -> tuple[Array, Array, float]:
        """The weights, their lag, and how many averaged steps precede the next one."""
        age = self.n_steps + 1.0 - self.average if self.average else -np.inf
        return self.weights, self.lag, age

    @property
    def parameters(self) -> Parameters:
        weights, count = self.weights, self.n_steps - self.average + 1
        if self.average and count > 0:
            weights = weights - self.lag / count
        return self.standardiser.to_user(weights)

    @property
    def memory(self) -> Memory:
        to_user = self.standardiser.to_user
        return self.first._replace(
            parameters=to_user(self.weights),
            n_steps=self.n_steps,
            lag=to_user(self.lag) if self.average else None,
        )


def standardiser_for(
    source: MemorySource,
    moments: Moments,
    has_intercept: bool,
    standardize: bool,
    ridge: float = 0.0,
    *,
    damp_rare: bool = False,
    decorrelate: bool = False,
) -> tuple[Standardiser, float]:
    """Return coordinates for the steps, and a row's mean squared length in them.

    `damp_rare` scales a column by the size of its unusual entries. By its spread alone,
    a word seen once would outweigh all the others in its row. `decorrelate` mixes
    columns that nearly repeat each other: ask `can_mix` first.
    """
    centre = moments.mean * (standardize and has_intercept)
    squares = moments.variance + (moments.mean - centre) ** 2
    factor = np.ones_like(centre)
    if standardize:
        sizes = squares
        if damp_rare:
            share = np.minimum((moments.n_unusual + 1) / moments.n_rows, 1)
            sizes = squares + moments.variance * (1 / share - 1)
        # A penalty adds to a column's curvature just as its spread does.
        factor = (np.where(sizes > 0, sizes, 1) + ridge) ** -0.5
        if decorrelate and may_repeat(source, centre, factor):
            mixed = Decorrelator(source, centre, factor, has_intercept, ridge=ridge)
            if mixed.is_needed:
                unpenalised = 1 - ridge * mixed.reach**2
                return mixed, max(float(unpenalised.sum()), 1.0) + has_intercept
    length = float(squares @ factor**2) + has_intercept
    return Standardiser(source, centre, factor, has_intercept), length or 1.0


def can_mix(source: MemorySource) -> bool:
    """Whether the columns are few and dense."""
    is_dense = 8 * source.n_stored >= source.n_rows * source.n_columns
    return is_dense and 1 < source.n_columns <= _MAX_MIXED_COLUMNS
