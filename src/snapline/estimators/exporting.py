"""An estimator as a program, for `snapline.export` to write."""

import math
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import is_classifier

from snapline.estimators.arguments.terms import Levels
from snapline.export import links
from snapline.export.program import (
    Input,
    Lookup,
    Named,
    Node,
    Program,
    apply,
    times,
    total,
)

# How a record or a database may spell what a dataframe holds as True and False.
_TRUTHS = {"True": ("true", "1"), "False": ("false", "0")}


def program(model: Any) -> Program:
    scores = _scores(model)
    if getattr(model, "is_multilabel_", False):
        signs = [apply("is_at_least", score, 0.0) for score in scores]
        return Program(
            _numbered("prediction", [Lookup(s, {0: 0, 1: 1}) for s in signs])
        )
    if is_classifier(model):
        return _classifier(model, scores)
    means = [links.mean(model._family(), score) for score in scores]
    return Program(_numbered("prediction", means))


def _classifier(model: Any, scores: list[Node]) -> Program:
    classes, chances = [*map(_plain, model.classes_.tolist())], []
    is_plain = all(type(each) in (bool, int, float, str) for each in classes)
    if not is_plain or model.classes_.dtype.kind in "mM":
        raise ValueError("An export has classes that are numbers, text or truths.")
    if hasattr(model, "predict_proba"):
        odds = scores
        if model._shares_sigmoids and len(scores) > 1:
            odds = [Named("log_odds", apply("log_sigmoid", score)) for score in scores]
        chances = links.probabilities(model._family(), odds)
    if len(classes) == 2:
        chosen = apply("is_at_least", scores[0], float(logit(model._threshold(2))))
    else:  # an ordinal model has one score
        chosen = apply("argmax", *(scores if len(scores) > 1 else chances))
    return links.classifier(classes, [*map(str, classes)], chosen, chances)


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def _scores(model: Any) -> list[Node]:
    coef, intercept = model._parameters()
    names = model._terms.columns if model._terms else model.term_names_
    levels = {e.position: e for e in model._terms.levels} if model._terms else {}
    inputs = [
        Input(str(name), "level", {"matching": "exact"})
        if j in levels
        else Input(str(name), "number", {"truths": True})  # it may have been boolean
        for j, name in enumerate(names)
    ]
    sums: list[list[Node]] = []
    for row, start in zip(coef, intercept + 0 * coef[:, 0], strict=True):
        weights = iter(row.tolist())
        parts = [
            _by_level(each, levels[j], weights)
            if j in levels
            else times(next(weights), each)
            for j, each in enumerate(inputs)
        ]
        sums.append([float(start), *parts])
    if hasattr(model, "has_offset_"):
        for name, parts in _numbered("offset", sums).items():
            if name in [*names]:
                raise ValueError(
                    f"An export reads the offset as `{name}`. Rename that column of X."
                )
            parts.append(Input(name, "number"))
    return [Named(name, total(own)) for name, own in _numbered("score", sums).items()]


def _by_level(source: Input, levels: Levels, weights: Any) -> Node:
    table = dict.fromkeys(levels.names, 0.0)
    table |= {name: next(weights) for name in levels.with_terms}
    for name in sorted(_TRUTHS.keys() & table.keys()):
        table = dict.fromkeys(_TRUTHS[name], table[name]) | table
    return Lookup(source, table, 0.0 if levels.coding == "penalised" else math.nan)


def _numbered(name: str, items: list[Any]) -> dict[str, Any]:
    if len(items) == 1:
        return {name: items[0]}
    return {f"{name}_{k}": each for k, each in enumerate(items)}
