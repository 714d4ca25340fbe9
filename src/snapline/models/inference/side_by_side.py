"""Line up the terms of several models, for a table or a plot."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from snapline.models.inference.summary import Summary


class Series(NamedTuple):
    """The terms of one model, or of one of its classes or targets, by name."""

    label: str
    output: str
    terms: dict[str, dict[str, Any]]
    summary: Summary | None  # bare terms have none
    position: int  # among the summary's outputs


def series_of(models: Any, names: Sequence[str] | None = None) -> list[Series]:
    """Take models, summaries or lists like `terms`: one, a list, or a dict by name."""
    if hasattr(names, "summary") or isinstance(names, Summary):
        raise TypeError("Put the models in one list: [first, second].")
    if isinstance(models, Mapping):
        models, names = [*models.values()], names or [*models]
    elif not isinstance(models, list | tuple) or _are_terms(models):
        models = [models]
    if not models:
        raise ValueError("Give at least one model.")
    if names is None:
        names = [f"({k})" for k in range(1, len(models) + 1)]
    if isinstance(names, str) or len(names) != len(models):
        raise ValueError(
            f"names needs a list with one for each of {len(models)} models."
        )
    found = []
    for name, model in zip(names, models, strict=True):
        summary = None if _are_terms(model) else _summary(model)
        outputs: dict[str, dict[str, Any]] = {}
        for term in summary.terms if summary else model:
            own = outputs.setdefault(str(term.get("class", term.get("target", ""))), {})
            if own.setdefault(term["term"], term) is not term:
                raise ValueError(f"Several terms have the name `{term['term']}`.")
        found += [
            Series(str(name), output, terms, summary, position)
            for position, (output, terms) in enumerate((outputs or {"": {}}).items())
        ]
    return found


def _are_terms(value: Any) -> bool:
    return bool(isinstance(value, list) and value and isinstance(value[0], dict))


def _summary(model: Any) -> Summary:
    if isinstance(model, Summary):
        return model
    if hasattr(model, "terms") or hasattr(model, "get_params"):
        found = model.summary() if hasattr(model, "summary") else None
        if isinstance(found, Summary):
            return found
    raise TypeError(
        "Give models from snapline.fit, or what an estimator's summary(X, y) returns, "
        f"not {type(model).__name__}."
    )


def chosen_terms(series: Sequence[Series], wanted: Sequence[str] | None) -> list[str]:
    """List the `wanted` terms, or else all but the intercept, in the order they come.

    The name of a column that is not itself a term stands for all of its terms.
    """
    known = dict.fromkeys(name for each in series for name in each.terms)
    if wanted is None:
        return [name for name in known if name != "intercept"]
    groups: dict[str, list[str]] = {}
    for each in series:
        for column, own in each.summary.groups.items() if each.summary else ():
            groups.setdefault(column, []).extend(own)
    groups |= {name: [name] for name in known}
    chosen = []
    for name in [wanted] if isinstance(wanted, str) else wanted:
        if name not in groups:
            nearest = difflib.get_close_matches(str(name), groups, n=1)
            hint = f" Did you mean `{nearest[0]}`?" if nearest else ""
            raise ValueError(f"No model has a term `{name}`.{hint}")
        chosen += groups[name]
    return [*dict.fromkeys(chosen)]


def on_references(series: Sequence[Series], shown: Sequence[str]) -> Iterator[str]:
    """Warn where one row holds levels that are measured from different ones."""
    said: dict[str, None] = {}
    for name in shown:
        references = {
            each.label: each.summary.references[name]
            for each in series
            if each.summary and name in each.summary.references
        }
        if len({*references.values()}) > 1:
            listed = ", ".join(f"{level} in {k}" for k, level in references.items())
            said[f"The reference of {name.partition('=')[0]} differs: {listed}."] = None
    yield from said
