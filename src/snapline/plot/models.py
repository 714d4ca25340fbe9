"""Read what a plot needs from a model, a pipeline or any object with `predict`."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from snapline.families import Family, Gaussian, Poisson
from snapline.plot.labels import as_labels
from snapline.plot.rows import Column, Features, PlottedRows, default_names


def final_step(model: Any) -> Any:
    """Return the last step of a pipeline, or the model itself."""
    return final_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def is_table_model(model: Any) -> bool:
    """Tell a model from `snapline.fit`, without importing what reads tables."""
    return hasattr(model, "needed_columns")


def plotted_rows(model: Any, X: Any, y: Any, max_rows: int | None) -> PlottedRows:
    """Sample the rows to draw a model with. A table model finds its y in X."""
    if not is_table_model(model):
        return PlottedRows(X, y, max_rows)
    from snapline.plot.tables import table_rows

    return table_rows(model, X, y, max_rows)


def require(model: Any, attribute: str, remedy: str) -> Any:
    """Return an attribute of the model's last step, or say how to get one."""
    last = final_step(model)
    value = getattr(last, attribute, None)
    if value is None:
        raise ValueError(f"This {type(last).__name__} has no {attribute}. {remedy}")
    return value


def threshold_of(model: Any) -> float:
    """Return the probability from which the positive class is predicted."""
    threshold, is_score = _threshold(model)
    return float(expit(threshold)) if is_score else threshold


def score_threshold_of(model: Any) -> float:
    """Return the decision function's value from which that class is predicted."""
    threshold, is_score = _threshold(model)
    return threshold if is_score else float(logit(threshold))


def _threshold(model: Any) -> tuple[float, bool]:
    """Return the second class's threshold, and whether it applies to a raw score."""
    last = final_step(model)
    if hasattr(last, "best_estimator_"):  # A search predicts with its winner.
        return _threshold(last.best_estimator_)
    threshold = getattr(last, "best_threshold_", getattr(last, "threshold", None))
    if not isinstance(threshold, int | float | np.number):
        return 0.5, False
    method = getattr(last, "response_method", None)
    is_score = method == "decision_function" or (
        method == "auto" and not has_probabilities(last)
    )
    positive = getattr(last, "pos_label", None)
    if positive is not None and positive == last.classes_[0]:
        threshold = -threshold if is_score else 1 - threshold
    return float(threshold), is_score


def predict_numbers(model: Any, X: Any) -> np.ndarray:
    """Predict one number a row."""
    predicted = np.ravel(model.predict(X))
    is_of_classes = is_table_model(model) and model.classes
    if is_of_classes or predicted.dtype.kind in "US" or isinstance(predicted[0], str):
        raise ValueError(
            f"{type(final_step(model)).__name__} predicts classes, not numbers. "
            "Draw it with sigmoid, decision_boundary or confusion."
        )
    return predicted


def predict_labels(model: Any, X: Any) -> np.ndarray:
    """Predict one label a row, even where `predict` gives probabilities (Keras)."""
    if not _is_network(model):
        return as_labels(model.predict(X))
    outputs = _network_outputs(model, X)
    if outputs.shape[1] > 1:
        return as_labels(outputs)
    return np.take(getattr(model, "classes_", [0, 1]), outputs[:, 0] >= 0.5)


def family_of(model: Any) -> Family:
    """Return a regression's family. Of other libraries', only Poisson's is known."""
    if is_table_model(model):
        return model.target.family_at(model.target.ancillary)
    if hasattr(last := final_step(model), "_family"):
        return last._family()
    return Poisson() if type(last).__name__ == "PoissonRegressor" else Gaussian()


def has_probabilities(model: Any) -> bool:
    """Tell whether `probabilities` can answer."""
    if _is_network(model):
        return _activation(model) != "linear"
    return hasattr(model, "predict_proba")


def probabilities(model: Any, X: Any) -> np.ndarray:
    """Return one column of probabilities for each class."""
    if not has_probabilities(model):
        raise ValueError(
            f"This plot needs probabilities, and {type(final_step(model)).__name__} "
            "has no predict_proba. Use a model that has, such as LogisticRegression."
        )
    if not _is_network(model):
        return np.asarray(model.predict_proba(X), float)
    chances = _network_outputs(model, X)
    return np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances


def weights_of(model: Any) -> np.ndarray:
    """Return the coefficients, one row for each score that the model computes."""
    if _is_network(model):
        return np.asarray(model.get_weights()[0]).T
    if is_table_model(model):
        return model.coef
    coef = require(model, "coef_", "This plot needs a fitted linear estimator.")
    return np.atleast_2d(coef.toarray() if sparse.issparse(coef) else coef)


def weight_names(model: Any, count: int, names: Sequence[str] | None) -> list[str]:
    """Name the columns that the coefficients multiply."""
    if names is None and is_table_model(model):
        names = model.term_names
    if names is None:
        last = final_step(model)
        is_coded = getattr(last, "levels_", None)
        names = getattr(last, "term_names_" if is_coded else "feature_names_in_", None)
    if names is None and len(getattr(model, "steps", ())) > 1:
        with suppress(AttributeError):  # A step need not name its output.
            names = model[:-1].get_feature_names_out()
    if names is None:
        return default_names(count)
    if len(names) != count:
        raise ValueError(f"names= has {len(names)} names for {count} coefficients.")
    return [str(name) for name in names]


def keep_inputs(model: Any, rows: PlottedRows) -> None:
    """Match the columns of `rows` to the names that the model was fitted on, if any."""
    inputs = [str(name) for name in getattr(model, "feature_names_in_", ())]
    if inputs and rows.is_frame:
        if absent := [name for name in inputs if name not in rows.names]:
            raise ValueError(f"The model needs columns that X lacks: {absent}.")
        rows.keep([rows.names.index(name) for name in inputs])
    elif len(inputs) == len(rows.names):
        rows.names = inputs


def labelled_rows(model: Any, X: Any, y: Any, max_rows: int | None) -> PlottedRows:
    """Sample the rows on which to compare the model's predictions with y."""
    rows = plotted_rows(model, X, y, max_rows)
    if rows.y is None:
        fault = "This plot compares predictions with y, which is None."
        if is_table_model(model):
            fault += f" Pass it, or a table that has `{model.target.column}`."
        raise ValueError(fault)
    keep_inputs(model, rows)
    return rows


def model_columns(
    model: Any, rows: PlottedRows, features: Features, counts: Sequence[int]
) -> list[Column]:
    """Narrow `rows` to the model's inputs, and return those that go on the axes."""
    if rows.is_frame and features is not None:
        features = [rows.names[index] for index in rows.find(features, counts)]
    if rows.inputs and (len(rows.inputs) in counts or len(rows.names) not in counts):
        wanted = [*rows.inputs, *np.ravel(np.array(features, object))]
        rows.keep([j for j, name in enumerate(rows.names) if name in wanted])
    keep_inputs(model, rows)
    width = getattr(model, "n_features_in_", len(rows.names))
    if width < len(rows.names) and width in counts:
        rows.keep(rows.find(features, [width]))
        features = None
    elif width != len(rows.names):
        raise ValueError(
            f"The model takes {width} columns, but X has {len(rows.names)}."
        )
    columns = [rows.column(index) for index in rows.find(features, counts)]
    for column in columns:
        if column.name in rows.categorical:
            raise ValueError(
                f"The model takes {column.name!r} as levels, which cannot go on an "
                "axis. Choose columns of numbers or dates with features=."
            )
    is_unnamed = not hasattr(model, "feature_names_in_")
    if rows.is_frame and hasattr(model, "n_features_in_") and is_unnamed:
        rows.X = rows.X.to_numpy()
    return columns


def history_of(source: Any) -> Mapping[str, Any]:
    """Return the training record of a model, or of what a Keras-style `fit` gave."""
    if isinstance(source, Mapping):
        return source
    if hasattr(source, "history"):
        return history_of(source.history)
    remedy = "Fit it with a stepwise solver, such as solver=GradientDescent()."
    if is_table_model(source):
        remedy = "It is fitted exactly, not in epochs. Draw it with forest or path."
    return require(source, "history_", remedy)


def recorded_epochs(model: Any) -> int:
    """Count the epochs whose weights the model kept."""
    record = history_of(model)
    if "coef" not in record and hasattr(model, "history"):
        raise ValueError(
            "A Sequential model keeps no weights by epoch. Fit an estimator that does, "
            "such as LogisticRegression(solver=Adam())."
        )
    if "coef" not in record:
        raise ValueError(
            "This history has no weights by epoch. An estimator keeps them in history_ "
            "unless there are millions in all: fit fewer epochs or columns."
        )
    return len(record["coef"])


def at_epoch(model: Any, epoch: int) -> Any:
    """Return a copy of the model with its weights after `epoch` epochs, counted from 1.

    >>> from snapline import GradientDescent, LogisticRegression
    >>> steps = GradientDescent(learning_rate=1, epochs=50)
    >>> model = LogisticRegression(solver=steps).fit([[-1], [1]], [0, 1])
    >>> at_epoch(model, 1).coef_
    array([[0.5]])
    """
    earlier = copy.copy(model)
    if hasattr(model, "steps"):
        name, last = model.steps[-1]
        earlier.steps = [*model.steps[:-1], (name, at_epoch(last, epoch))]
        return earlier
    record, total = history_of(model), recorded_epochs(model)
    if not 1 <= epoch <= total:
        raise ValueError(f"epoch must be from 1 to {total}, not {epoch}.")
    earlier.coef_ = np.array(record["coef"][epoch - 1])
    earlier.intercept_ = np.array(record["intercept"][epoch - 1])
    return earlier


def without_names(model: Any) -> Any:
    """Return a copy of the model that takes arrays without a warning."""
    bare = copy.copy(model)
    getattr(bare, "__dict__", {}).pop("feature_names_in_", None)
    return bare


def _is_network(model: Any) -> bool:
    return hasattr(model, "get_weights")


def _activation(network: Any) -> str | None:
    layers = getattr(network, "layers", [None])
    return getattr(layers[-1], "activation", None)


def _network_outputs(network: Any, X: Any) -> np.ndarray:
    """Return what `predict` gives, with tanh turned into its probability."""
    outputs = np.asarray(network.predict(X), float)
    return (1 + outputs) / 2 if _activation(network) == "tanh" else outputs
