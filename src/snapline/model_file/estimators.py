"""An estimator as a model file, and back. docs/model-file.md gives the format."""

import math
import os
from importlib import import_module
from typing import Any

import msgspec
import numpy as np
from sklearn.base import is_classifier

from snapline.model_file import document

# Loading builds nothing but these, whatever a file names.
ESTIMATORS = (
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV"),
    *("ElasticNet", "ElasticNetCV", "LogisticRegression", "LogisticRegressionCV"),
    *("Perceptron", "SGDRegressor", "SGDClassifier"),
)
SOLVERS = ("GradientDescent", "Adam")
CHOSEN = ("alpha", "C", "l1_ratio")


class _Saved(msgspec.Struct):
    estimator: str
    parameters: dict[str, Any]
    chosen: dict[str, Any]
    feature_names: list[str] | None
    classes: list[bool | int | float | str] | None
    coef: list[Any]
    intercept: float | list[float]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    name = type(model).__name__
    if name not in ESTIMATORS:
        raise TypeError(f"A model file holds snapline's own estimators, not {name}.")
    if not (np.isfinite(model.coef_).all() and np.isfinite(model.intercept_).all()):
        raise ValueError("The model's coefficients are not all finite.")
    names, classes = (
        getattr(model, each, None) for each in ("feature_names_in_", "classes_")
    )
    if classes is not None and (
        classes.dtype.kind in "mM"
        or not all(isinstance(_plain(c), int | float | str) for c in classes)
    ):
        raise ValueError("A model file holds classes that are numbers, text or truths.")
    saved = _Saved(
        estimator=name,
        parameters=_arguments(model),
        chosen={
            k: _to_json(getattr(model, f"{k}_"))
            for k in CHOSEN
            if hasattr(model, f"{k}_")
        },
        feature_names=None if names is None else [*map(str, names)],
        classes=None if classes is None else [*map(_plain, classes)],
        coef=model.coef_.tolist(),
        intercept=_plain(model.intercept_),
    )
    document.write(path, "estimator", msgspec.structs.asdict(saved))


def restore(content: dict[str, Any]) -> Any:
    saved = msgspec.convert(content, _Saved)
    kind = _public(saved.estimator, ESTIMATORS)
    arguments = {name: _from_json(value) for name, value in saved.parameters.items()}
    if is_classifier(kind()):
        arguments["classes"] = saved.classes or []
    model = kind.from_parameters(
        saved.coef, saved.intercept, feature_names=saved.feature_names, **arguments
    )
    for name in saved.chosen.keys() & CHOSEN:
        value = _from_json(saved.chosen[name])
        setattr(
            model, f"{name}_", np.array(value) if isinstance(value, list) else value
        )
    return model


def _public(name: str, allowed: tuple[str, ...]) -> Any:
    if name not in allowed:
        raise ValueError(f"it names `{name}`, which is not one of snapline's classes")
    return getattr(import_module("snapline"), name)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _arguments(owner: Any) -> dict[str, Any]:
    """Leave out splitters, random generators and the like: they only steer `fit`."""
    arguments = {}
    for name, value in owner.get_params(deep=False).items():
        try:
            if name != "cv" or isinstance(value, int):  # listed splits would be huge
                arguments[name] = _to_json(value)
        except TypeError:
            continue
    return arguments


def _to_json(value: Any) -> Any:
    match value := _plain(value):
        case float() if not math.isfinite(value):
            return {"number": str(value)}
        case None | int() | float() | str():
            return value
        case list() | tuple():
            return [_to_json(item) for item in value]
        case dict():
            return {"pairs": _to_json(list(value.items()))}
    if (name := type(value).__name__) in SOLVERS:
        return {"solver": name, "parameters": _arguments(value)}
    raise TypeError(name)


def _from_json(value: Any) -> Any:
    match value:
        case list():
            return [_from_json(item) for item in value]
        case {"number": number}:
            return float(number)
        case {"pairs": pairs}:
            return dict(_from_json(pairs))
        case {"solver": name, "parameters": given}:
            arguments = {key: _from_json(item) for key, item in given.items()}
            return _public(name, SOLVERS)(**arguments)
    return value
