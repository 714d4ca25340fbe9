"""An estimator as a model file, and back. docs/model-file.md gives the format."""

import inspect
import math
import os
from functools import cache
from importlib import import_module
from typing import Annotated, Any

import msgspec
import numpy as np
from sklearn.base import ClassifierMixin

from snapline.estimators.arguments import by_hand
from snapline.estimators.arguments.terms import Levels, Terms
from snapline.models import document

# Loading builds nothing but these, whatever a file names.
ESTIMATORS = (
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV"),
    *("RidgeClassifier", "RidgeClassifierCV", "LinearSVC"),
    *("ElasticNet", "ElasticNetCV", "LogisticRegression", "LogisticRegressionCV"),
    *("Perceptron", "SGDRegressor", "SGDClassifier", "PoissonRegressor"),
    *("NegativeBinomialRegressor", "GammaRegressor", "TweedieRegressor"),
    *("OrdinalRegression", "HuberRegressor", "QuantileRegressor"),
)
SOLVERS = ("GradientDescent", "Adam")
CHOSEN = ("alpha", "C", "l1_ratio", "dispersion", "scale")
_DEEPEST = 8  # levels of nesting in an argument

_Size = Annotated[float, msgspec.Meta(ge=0)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Inverse = Annotated[float, msgspec.Meta(gt=0)]
_NotEmpty = msgspec.Meta(min_length=1)
_Pairs = list[tuple[bool | int | float | str | None, Any]]


class _Settings(msgspec.Struct):
    """What a fitted model reads of its arguments. `fit` checks the others."""

    alpha: _Size | Annotated[list[_Size], _NotEmpty] = 0.0
    C: _Inverse | Annotated[list[_Inverse], _NotEmpty] = 1.0
    l1_ratio: _Share | Annotated[list[_Share | None], _NotEmpty] | None = None
    penalty: str | None = None
    loss: str = ""
    dispersion: _Size | None = None
    scale: _Size = 0.0
    epsilon: _Size = 0.0
    quantile: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.5
    fit_intercept: bool = True
    positive: bool = False
    firth: bool = False
    class_weight: dict[Any, float] | str | None = None
    penalty_factor: list[_Size] | None = None


class _SavedEstimator(msgspec.Struct):
    estimator: str
    parameters: dict[str, Any]
    chosen: dict[str, Any]
    feature_names: list[str] | None
    classes: list[bool | int | float | str] | None
    coef: list[float | list[float]] | document.Packed
    intercept: float | list[float]
    has_offset: bool = False
    levels: list[Levels] = []
    is_multilabel: bool = False


def save(model: Any, path: str | os.PathLike[str]) -> None:
    name = type(model).__name__
    if name not in ESTIMATORS:
        raise TypeError(f"A model file holds snapline's own estimators, not {name}.")
    names = getattr(model, "feature_names_in_", None)
    saved = _SavedEstimator(
        estimator=name,
        parameters=_arguments(model),
        chosen={
            k: _to_json(getattr(model, f"{k}_"))
            for k in CHOSEN
            if hasattr(model, f"{k}_")
        },
        feature_names=None if names is None else [*map(str, names)],
        classes=_classes(model.classes_) if hasattr(model, "classes_") else None,
        coef=model.coef_,
        intercept=_plain(getattr(model, "thresholds_", model.intercept_)),
        has_offset=hasattr(model, "has_offset_"),
        levels=msgspec.to_builtins(model._terms.levels) if model._terms else [],
        is_multilabel=getattr(model, "is_multilabel_", False),
    )
    _settings(saved)  # a file that would not load is not written
    document.write(path, "estimator", msgspec.structs.asdict(saved))


def restore(content: dict[str, Any]) -> Any:
    saved = msgspec.convert(content, _SavedEstimator)
    kind = _public(saved.estimator, ESTIMATORS)
    arguments, chosen = _settings(saved)
    if issubclass(kind, ClassifierMixin):
        arguments["classes"] = saved.classes or []
    if saved.is_multilabel:
        arguments["multilabel"] = True
    model = kind.from_parameters(
        document.as_array(saved.coef),
        saved.intercept,
        feature_names=None if saved.levels else saved.feature_names,
        **arguments,
    )
    if saved.levels:
        model._keep_columns(_terms(saved, model.coef_.shape[-1]))
    for name, value in chosen.items():
        setattr(
            model, f"{name}_", np.array(value) if isinstance(value, list) else value
        )
    if saved.has_offset:
        model.has_offset_ = True
    return model


def _terms(saved: _SavedEstimator, n_terms: int) -> Terms:
    """Return the terms, if the levels and columns agree with so many coefficients."""
    levels, labels = saved.levels, saved.feature_names
    count = n_terms - sum(len(each.with_terms) - 1 for each in levels)
    if len({each.position for each in levels} & {*range(count)}) < len(levels):
        raise ValueError("its levels do not match its coefficients")
    if any(not 0 < len({*each.names}) == len(each.names) for each in levels):
        raise ValueError("a column's levels must differ, and number at least one")
    if labels is not None:
        by_hand.as_distinct(labels, count, "feature_names", "one for each input")
    return Terms(count, labels, levels)


def _classes(classes: np.ndarray) -> list[Any]:
    listed = classes.tolist()
    if classes.dtype == object:
        listed = [*map(_plain, listed)]
    kinds = set(map(type, listed))
    if classes.dtype.kind in "mM" or not all(
        issubclass(kind, int | float | str) for kind in kinds
    ):
        raise ValueError("A model file holds classes that are numbers, text or truths.")
    return listed


def _settings(saved: _SavedEstimator) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the constructor's arguments, and what the fit chose."""
    arguments = {name: _from_json(value) for name, value in saved.parameters.items()}
    chosen = {k: _from_json(saved.chosen[k]) for k in CHOSEN if k in saved.chosen}
    msgspec.convert(arguments, _Settings)
    msgspec.convert(chosen, _Settings)
    return arguments, chosen


def _public(name: str, allowed: tuple[str, ...]) -> Any:
    if name not in allowed:
        raise ValueError(f"it names `{name}`, which is not one of snapline's classes")
    return getattr(import_module("snapline"), name)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _arguments(owner: Any) -> dict[str, Any]:
    """Leave out splitters, random generators and the like: they only steer `fit`."""
    arguments = {}
    for name in _argument_names(owner.__class__):
        value = getattr(owner, name)
        try:
            if name != "cv" or isinstance(value, int):  # listed splits would be huge
                arguments[name] = _to_json(value)
        except TypeError:
            continue
    return arguments


@cache
def _argument_names(kind: Any) -> list[str]:
    return sorted(inspect.signature(kind).parameters)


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


def _from_json(value: Any, depth: int = 0) -> Any:
    if not isinstance(value, list | dict):
        return value
    match value:
        case _ if depth > _DEEPEST:
            raise ValueError("an argument is nested too deeply")
        case list():
            return [_from_json(item, depth + 1) for item in value]
        case {"number": "inf" | "-inf" | "nan" as number}:
            return float(number)
        case {"pairs": pairs}:
            return dict(msgspec.convert(_from_json(pairs, depth), _Pairs))
        case {"solver": name, "parameters": dict(given)}:
            arguments = {k: _from_json(item, depth + 1) for k, item in given.items()}
            return _public(name, SOLVERS)(**arguments)
    raise ValueError(f"an argument has the unknown keys {[*value]}")
