"""The model of a Keras script."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from snapline.arrays import Array, Matrix
from snapline.data import MemorySource, checks, storage
from snapline.estimators.arguments import inputs
from snapline.estimators.stepwise import training
from snapline.estimators.stepwise.optimizers import (
    Adam,
    GradientDescent,
    Optimizer,
    RMSprop,
)
from snapline.layers.parts import ACTIVATIONS, Dense, Flatten, Input
from snapline.layers.tasks import Task
from snapline.models.prediction import map_scores
from snapline.objective import Parameters
from snapline.progress import Progress
from snapline.solvers.stepwise import gradient_steps, history

_OPTIMIZERS = {"adam": Adam, "sgd": GradientDescent, "rmsprop": RMSprop, "exact": None}
# An optimizer's arguments that `fit` or the layer decides here.
_NOT_THE_OPTIMIZERS = ("epochs", "batch_size", "shuffle", "start", "track_gap")
_NEXT_TO_NOTHING = 1e-300


@dataclass
class History:
    """What `fit` returns. `history` maps each name to its values by epoch."""

    history: dict[str, list[float]]
    epoch: list[int]


class Sequential:
    """An optional `Input` and `Flatten`, then one `Dense` layer.

    >>> model = Sequential([Input(shape=1), Dense(1)])
    >>> model.compile(optimizer="exact", loss="mse")
    >>> _ = model.fit([1, 2, 3], [3, 5, 7], verbose=0)
    >>> model.predict([10]).round(6)
    array([[21.]])
    """

    def __init__(self, layers: Iterable[Any] = (), name: str | None = None) -> None:
        self.name = name or "sequential"
        self.layers: list[Any] = []
        self._shape: tuple[int, ...] | None = None
        self._task: Task | None = None
        for layer in layers:
            self.add(layer)

    def add(self, layer: Input | Flatten | Dense) -> None:
        """Append a layer."""
        if not isinstance(layer, Input | Flatten | Dense):
            raise ValueError(f"A layer is an Input, Flatten or Dense, not {layer!r}.")
        if any(isinstance(each, Dense) for each in self.layers):
            raise ValueError(
                "snapline fits linear models, which end at their one Dense layer. For "
                "a second Dense layer, or any other after it, use Keras."
            )
        if isinstance(layer, Input) and (self.layers or self._shape):
            raise ValueError("Input must come first, and only once.")
        shape = self._shape or layer.shape
        if isinstance(layer, Dense) and shape:
            self._build(layer, shape)
        self._shape = shape
        if not isinstance(layer, Input):
            self.layers.append(layer)

    def compile(
        self,
        optimizer: str | Optimizer = "rmsprop",
        loss: str | None = None,
        metrics: Sequence[str] | None = None,
    ) -> None:
        """Choose the loss, the metrics, and "adam", "sgd", "rmsprop" or "exact"."""
        task = Task(
            self._dense, loss, [metrics] if isinstance(metrics, str) else metrics or []
        )
        self.optimizer = _as_optimizer(optimizer)
        if self.optimizer is None:
            task.require_convex()
        self._task = task
        self._descent: gradient_steps.Descent | None = None

    def fit(
        self,
        x: ArrayLike,
        y: ArrayLike,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        *,
        validation_split: float = 0.0,
        validation_data: Sequence[ArrayLike] | None = None,
        shuffle: bool = True,
        class_weight: dict[int, float] | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> History:
        """Train on from the present weights. `validation_split` takes the last rows."""
        inputs.require_same_order(x, y=y, sample_weight=sample_weight)
        task, X = self._compiled, self._read(x)
        labels = task.encode(y, X.shape[0])
        train = _examples(X, labels, task.weights(labels, class_weight, sample_weight))
        validation = None
        if validation_data is not None:
            if len(validation_data) != 2:
                raise ValueError("validation_data must be a pair, (x_val, y_val).")
            x_val, y_val = validation_data
            validation = training.validation_set(
                self._read(x_val), y_val, train, task.encode
            )
        elif validation_split:
            train, validation = _split(train, validation_split)
        record = history.Recorder(
            train, validation, task.loss, task.metrics, task.scale
        )
        record.weighs_metrics = record.keeps_weights = False
        if self.optimizer is None:
            self._solve(record, verbose)
        else:
            batch_size = 32 if batch_size is None else batch_size
            self._train(record, self.optimizer, epochs, batch_size, shuffle, verbose)
        values = {name: each.tolist() for name, each in record.arrays().items()}
        if labels.shape[1:] == (1,) and task.name == "binary_crossentropy":
            # For the plots, since `predict` gives no labels.
            self.classes_ = np.array([-1 if np.min(y) < 0 else 0, 1])
        self.history = History(values, list(range(len(record.entries))))
        return self.history

    def evaluate(
        self,
        x: ArrayLike,
        y: ArrayLike,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: ArrayLike | None = None,
        *,
        return_dict: bool = False,
    ) -> Any:
        """Return the loss or, if there are metrics, a list of the loss and those."""
        inputs.require_same_order(x, y=y, sample_weight=sample_weight)
        task, X = self._compiled, self._read(x)
        labels = task.encode(y, X.shape[0])
        rows = _examples(X, labels, task.weights(labels, None, sample_weight))
        record = history.Recorder(rows, None, task.loss, task.metrics, task.scale)
        record.weighs_metrics = False
        checks.require_finite(X)
        scores = record.measure(rows, self._parameters)
        if verbose:
            print(_line(scores))
        if return_dict:
            return scores
        return list(scores.values()) if task.metrics else scores["loss"]

    def predict(
        self, x: ArrayLike, batch_size: int | None = None, verbose: int | str = "auto"
    ) -> Array:
        """Return the layer's outputs, with a column for each unit."""
        X, activation = self._read(x), ACTIVATIONS[self._dense.activation]
        try:
            return map_scores(X, self._parameters, lambda scores: activation(scores).T)
        except FloatingPointError:
            checks.require_finite(X)
            raise ValueError("The scores overflow: x is too large.") from None

    def summary(self) -> None:
        """Print each layer's output shape and number of parameters."""
        units, n_inputs = self._parameters.coef.shape
        rows = [("Layer (type)", "Output Shape", "Param #")]
        for layer in self.layers:
            is_dense = isinstance(layer, Dense)
            width, count = (units, self.count_params()) if is_dense else (n_inputs, 0)
            title = f"{layer.name} ({type(layer).__name__})"
            rows.append((title, f"(None, {width})", f"{count:,}"))
        header, *body = (f"{a:<27} {b:<16} {c:>10}" for a, b, c in rows)
        rule, total = "-" * len(header), f"Total params: {self.count_params():,}"
        print(f'Model: "{self.name}"', header, rule, *body, rule, total, sep="\n")

    def count_params(self) -> int:
        """Return the number of weights, biases included."""
        coef, intercept = self._parameters
        return coef.size + intercept.size * self._dense.use_bias

    def get_weights(self) -> list[Array]:
        """Return the kernel, with a column for each unit, and the bias."""
        return self._dense.get_weights()

    def set_weights(self, weights: list[ArrayLike]) -> None:
        """Take weights in the shapes that `get_weights` gives."""
        self._dense.set_weights(weights)

    @property
    def _dense(self) -> Dense:
        if not (self.layers and isinstance(self.layers[-1], Dense)):
            raise ValueError("The model has no Dense layer yet. Add one first.")
        return self.layers[-1]

    @property
    def _parameters(self) -> Parameters:
        if self._dense.parameters is None:
            raise ValueError(
                "The model has no weights yet. Begin with Input(shape=...)."
            )
        return self._dense.parameters

    @property
    def _compiled(self) -> Task:
        if self._task is None:
            raise ValueError("The model has no loss yet. Call compile() first.")
        return self._task

    def _build(self, dense: Dense, shape: tuple[int, ...]) -> None:
        if len(shape) > 1 and not any(
            isinstance(each, Flatten) for each in self.layers
        ):
            raise ValueError(
                f"Examples of shape {shape} need a Flatten() before Dense."
            )
        dense.build(math.prod(shape))

    def _read(self, x: Any) -> Matrix:
        """Return x with a row for each example. Without an Input, x sets the shape."""
        inputs.require_unmasked(x, "x")
        if not (sparse.issparse(x) or hasattr(x, "columns")):
            x = np.atleast_1d(np.asarray(x))
        shape = tuple(x.shape[1:]) or (1,)
        if self._shape is None:
            self._build(self._dense, shape)
            self._shape = shape
        if shape not in (self._shape, (math.prod(self._shape),)):
            raise ValueError(
                f"The model expects examples of shape {self._shape}, in rows, but x "
                f"has shape {x.shape}."
            )
        if isinstance(x, np.ndarray):
            x = x.reshape(len(x), math.prod(shape))
        return inputs.as_matrix(x)[0]

    def _solve(self, record: history.Recorder, verbose: Any) -> None:
        task, train = self._compiled, record.train
        X: Any = train.X[:] if isinstance(train.X, storage.View) else train.X
        weights = None if train.weights is None else train.weights - _NEXT_TO_NOTHING
        with Progress(self.name) as bar:
            if not verbose:
                bar.due = math.inf
            self._dense.parameters = task.optimum(X, train.y, weights)
        scores = record.record(self._parameters)
        if task.name != "mse":
            print("Solved exactly, with the L2 penalty of LogisticRegression(C=1).")
        if verbose:
            print(_line(scores))

    def _train(
        self,
        record: history.Recorder,
        optimizer: Optimizer,
        epochs: int,
        batch_size: int,
        shuffle: bool,
        verbose: Any,
    ) -> None:
        # On a copy, so that a run that fails leaves the model as it was.
        descent = copy.deepcopy(self._descent) or gradient_steps.Descent(
            self._parameters, self._dense.use_bias, np.float32
        )
        descent.state[0] = np.append(*self._parameters)
        rng = training.generator(optimizer.random_state, descent.n_steps)
        schedule = gradient_steps.Epochs(
            _count(epochs, "epochs"),
            _count(batch_size, "batch_size"),
            rng if shuffle else None,
            training.count(optimizer, "patience", optional=True),
            on_the_way=True,
        )

        def show(scores: dict[str, float]) -> None:
            if verbose:
                print(
                    f"Epoch {len(record.entries)}/{schedule.epochs} - {_line(scores)}"
                )

        with training.running(self.name, False, record.train) as bar:
            bar.due = math.inf  # the lines take the place of the bar
            solution = gradient_steps.descend(
                descent, optimizer.method(), schedule, record, after_epoch=show
            )
        self._dense.parameters, self._descent = solution.parameters, descent


def _as_optimizer(optimizer: Any) -> Optimizer | None:
    if isinstance(optimizer, Optimizer):
        usual = type(optimizer)()
        for name in _NOT_THE_OPTIMIZERS:
            if getattr(optimizer, name) != getattr(usual, name):
                raise ValueError(
                    f"A Sequential model does not take {name} from its optimizer. "
                    "fit() takes epochs, batch_size and shuffle."
                )
        return optimizer
    if not (isinstance(optimizer, str) and optimizer.lower() in _OPTIMIZERS):
        raise ValueError(
            f"The optimizer must be one of {', '.join(map(repr, _OPTIMIZERS))}, or "
            f"snapline's Adam() or SGD(), not {optimizer!r}."
        )
    kind = _OPTIMIZERS[optimizer.lower()]
    return kind() if kind else None


def _count(value: Any, name: str) -> int:
    if not (isinstance(value, int | np.integer) and value > 0):
        raise ValueError(f"{name} must be a whole number of 1 or more, not {value!r}.")
    return int(value)


def _examples(X: Matrix, y: Array, weights: Array | None) -> MemorySource:
    """Keras divides a weighted loss by the number of rows, weightless ones included."""
    source = MemorySource(X, y, None if weights is None else weights + _NEXT_TO_NOTHING)
    source.total_weight = source.n_rows
    return source


def _split(rows: MemorySource, fraction: float) -> tuple[MemorySource, MemorySource]:
    cut = math.floor(rows.n_rows * (1 - fraction))
    if not 0 < cut < rows.n_rows:
        raise ValueError(
            f"validation_split={fraction} must be a fraction that leaves some of the "
            f"{rows.n_rows} rows on each side."
        )
    checks.require_finite(rows.X)
    train, held = rows.rows(0, cut), rows.rows(cut, rows.n_rows)
    return _examples(*train[:3]), MemorySource(held.X, held.y)


def _line(scores: dict[str, float]) -> str:
    return " - ".join(f"{name}: {value:.4f}" for name, value in scores.items())
