"""A table model's effects as the `Summary` that estimators give."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations, product
from typing import Any

import numpy as np

from snapline.models.inference.estimates import require_level
from snapline.models.inference.summary import Summary
from snapline.models.inference.terms import FIGURES
from snapline.tables.columns import Floats
from snapline.tables.explaining import explanation
from snapline.tables.fitted import FittedTable, ancillary_of
from snapline.tables.flags import in_callers_words
from snapline.tables.inferring.intervals import IntervalPredictor, ends_of
from snapline.tables.inferring.marginal import marginal_effects
from snapline.tables.predicting import runs
from snapline.tables.reading import ReadOptions
from snapline.tables.terms import tree
from snapline.tables.terms.encoding import Encoding

_MOST_FACTORS = 4  # of an interaction that can be named in any order


def summarise(model: FittedTable, level: float) -> Summary:
    require_level(level)
    effects, target, tested = model.effects, model.target, model.tested
    estimates = np.array(effects.estimates)
    kept = [k for k in range(len(estimates)) if k != effects.baseline]
    names, shown = ["intercept", *effects.terms], model.positions
    is_free = target.family.is_relative and effects.baseline is None
    origin = in_callers_words(model.record.effects_origin)
    withheld = "" if effects.uncertainty else origin
    if explanation.is_shrunk(model) and withheld.endswith("no tests."):
        withheld += in_callers_words(" To test them, fit with --penalty none.")
    curves = {}
    if formula := model.formula:
        curves = {name: [*formula.computed[name].leaves()] for name in formula.smooths}
    curved = {column for columns in curves.values() for column in columns}
    groups = _groups(
        tested.encoding if tested else model.encoding, [names[j] for j in shown if j]
    )
    on_curves = [
        f"`{each['term']}` is a curve, with {each['effective_df']:.1f} effective "
        "degrees of freedom."
        for each in model.curves
        if curves
    ]
    return Summary(
        title=model.formula.text if model.formula else f"Model of `{target.column}`",
        objective=dict(explanation.facts(model))["Task"],
        convergence="",
        names=[names[j] for j in shown],
        figures={
            key: each[np.ix_(kept, shown)]
            for key, each in _figures(model, estimates, level).items()
        },
        outputs=[
            {"class": model.classes[k]} if len(estimates) > 1 else {} for k in kept
        ],
        ratio="" if is_free else target.family.ratio,
        data="" if withheld else origin,
        level=level,
        errors=effects.errors or "classical",
        withheld=withheld,
        statistics=model.statistics,
        notes=explanation.notes(model) + on_curves + [withheld] * bool(withheld),
        target=target.column,
        fixed_effects=[*map("^".join, model.formula.absorbed if model.formula else [])],
        curves=curves,
        groups={name: own for name, own in groups.items() if name not in curved},
        references=effects.references,
        ancillary=ancillary_of(model, level),
        _errors=effects.errors_in_words,
        _places=np.arange(estimates.size).reshape(estimates.shape)[np.ix_(kept, shown)],
        _estimates=[tested.estimates] if tested else [],
        _inputs=TableInputs(model),
    )


def _figures(model: FittedTable, estimates: Floats, level: float) -> dict[str, Floats]:
    known = model.effects.uncertainty
    figures = {"estimate": estimates} | {
        key: np.array(getattr(known, key), float).reshape(estimates.shape)
        if known
        else estimates * np.nan
        for key in FIGURES[1:]
    }
    if level == 0.95 or not known:
        return figures
    if model.tested is None:
        raise ValueError("This model's file holds only 95% intervals. Fit it again.")
    return model.tested.estimates.figures(estimates, figures["std_error"], level)


def _groups(encoding: Encoding, known: list[str]) -> dict[str, list[str]]:
    """Name the terms of each column, and of each factor and interaction as written."""
    encoders, is_known = encoding.encoders, {*known}.__contains__
    written: dict[str, list[str]] = {}
    columns: dict[str, list[str]] = {}
    for term in encoding.terms:
        names = [*filter(is_known, term.names(encoders))]
        for label in {*_labels(term)}:
            written.setdefault(label, []).extend(names)
        for column in {*term.leaves()}:
            columns.setdefault(column, []).extend(names)
    return {k: own for k, own in (written | columns).items() if own and own != [k]}


def _labels(term: tree.Term) -> Iterator[str]:
    if isinstance(term, tree.Product) and len(term.of) <= _MOST_FACTORS:
        for factors in permutations(term.of):
            yield from map(":".join, product(*map(_labels, factors)))
    elif isinstance(term, tree.Orthogonal):
        yield term.name.rpartition("[")[0]
    elif isinstance(term, tree.Computed):
        yield term.name
    elif isinstance(term, tree.Shift | tree.Not):
        yield from _labels(term.of)
    elif isinstance(term, tree.Value | tree.AllLevels):
        yield from (term.column, f"C({term.column})")


@dataclass(frozen=True)
class TableInputs:
    """The options are those of reading."""

    model: FittedTable

    def interval(
        self, summary: Summary, data: Any, level: float, mean: bool, **options: Any
    ) -> tuple[Floats, Floats]:
        remedy = "pass mean=True"
        predictor = IntervalPredictor.around(self.model, data, level, mean, remedy)
        ends = runs.answer(predictor, data, ReadOptions(**options), ends_of)
        return ends[:, 0], ends[:, 1]

    def marginal_effects(
        self, summary: Summary, data: Any, level: float, **options: Any
    ) -> list[dict[str, Any]]:
        return marginal_effects(self.model, data, level, ReadOptions(**options))
