"""A table model as a model file, and back. docs/model-file.md gives the format."""

import os
from dataclasses import replace
from itertools import chain
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np

from snapline.families import FAMILIES, Family, Ordinal
from snapline.models import document
from snapline.tables import migrations
from snapline.tables.columns import Column, Embedded, text_column
from snapline.tables.fitted import FittedTable
from snapline.tables.inputs.contents import counted_ngrams
from snapline.tables.options import named_losses
from snapline.tables.parts import parts_of
from snapline.tables.profile import NumberProfile, Profile
from snapline.tables.reading import Numbers
from snapline.tables.record import FitRecord
from snapline.tables.terms.encoders import DateEncoder, NumberEncoder
from snapline.tables.terms.encoding import Encoder, Encoding
from snapline.tables.terms.fixed_effects import FixedEffect
from snapline.tables.terms.formula import Formula
from snapline.tables.terms.target import Target
from snapline.tables.terms.tree import Term
from snapline.tables.terms.vector_encoders import (
    EmbeddingEncoder,
    NgramEncoder,
    VectorEncoder,
)
from snapline.tables.tested import StoredCovariance

Model = TypeVar("Model", bound=FittedTable)
# Far above what a table gives, and safe to draw or, for an effect, to square.
_LARGEST, _LARGEST_EFFECT = 1e250, 1e150


class _Spelling(msgspec.Struct):
    kind: Literal["number", "date", "text", "vectors"]
    unit: str = ""
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    not_missing: list[str] = []


class _Layout(msgspec.Struct):
    names: list[str]
    headerless: bool
    separator: str | None
    missing: list[str]
    columns: dict[str, dict[str, Any]]


class _TableFile(msgspec.Struct):
    target: Target
    weight: str | None
    frequency: str | None
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] | None
    columns: list[Encoder]
    terms: list[Term]
    term_names: list[str]
    coef: list[list[float]] | document.Packed
    intercept: list[float]
    layout: _Layout
    summary: FitRecord
    has_intercept: bool = True
    formula: Formula | None = None
    covariance: StoredCovariance | None = None
    fixed_effects: list[FixedEffect] = []
    profile: Profile | None = None


def save(model: FittedTable, path: str | os.PathLike[str]) -> None:
    saved = _TableFile(
        target=model.target,
        weight=model.weight,
        frequency=model.frequency,
        threshold=model.threshold,
        columns=model.encoding.columns,
        terms=model.encoding.terms,
        term_names=model.term_names,
        coef=[],  # written from the array, a row at a time
        intercept=model.intercept.tolist(),
        layout=_Layout(**model.layout),
        summary=model.record,
        has_intercept=model.encoding.has_intercept,
        formula=model.formula,
        fixed_effects=model.absorbed,
        profile=model.profile,
        covariance=StoredCovariance.of(model.tested, model.encoding)
        if model.tested
        else None,
    )
    content = msgspec.to_builtins(saved) | {"coef": model.coef}
    document.write(path, "table", content)


def restore(content: dict[str, Any], kind: type[Model]) -> Model:
    """A file that was edited must not predict with coefficients out of place."""
    if content["version"] < 3:
        content = migrations.to_version_3(content)
    try:
        saved = msgspec.convert(content, _TableFile)
        model = kind(
            target=saved.target,
            weight=saved.weight,
            frequency=saved.frequency,
            layout=msgspec.structs.asdict(saved.layout),
            encoding=Encoding(saved.columns, saved.terms, saved.has_intercept),
            term_names=saved.term_names,
            coef=document.as_array(saved.coef),
            intercept=np.array(saved.intercept),
            threshold=saved.threshold,
            record=saved.summary,
            formula=saved.formula,
            absorbed=saved.fixed_effects,
            profile=saved.profile,
        )
        spellings = msgspec.convert(saved.layout.columns, dict[str, _Spelling])
        kinds: dict[str, str] = {
            name: spelling.kind for name, spelling in spellings.items()
        }
        _check_target(model, kinds)
        _check_terms(model, kinds)
        _check_formula(model, kinds)
        _check_fixed_effects(model, kinds)
        _check_profile(model, kinds)
        if saved.covariance:
            model = _with_covariance(model, saved.covariance, kinds)
    except (RecursionError, OverflowError):
        raise ValueError("its terms are nested too deeply") from None
    _check_summary(model)
    return model


def _with_covariance(
    model: Model, stored: StoredCovariance, kinds: dict[str, str]
) -> Model:
    effects, n_scores = model.effects, model.target.n_scores
    tested = stored.restored(model.encoding, n_scores, len(effects.terms))
    if (
        not effects.uncertainty
        or stored.estimates.n_ancillary != len(effects.ancillary)
        or tested.encoding.encoders.keys() - model.needed_columns
    ):
        raise ValueError("its covariance does not suit its effects")
    coef = tested.estimates.theta[:, 1:]
    own = replace(model, encoding=tested.encoding, term_names=effects.terms, coef=coef)
    _check_terms(own, kinds)
    return replace(model, tested=tested)


def _check_target(model: FittedTable, kinds: dict[str, str]) -> None:
    target = model.target
    if (target.task == "regression") != (not target.classes) or (
        len(set(target.names)) != len(target.classes) or len(target.classes) == 1
    ):
        raise ValueError("its classes do not suit its task")
    kind, is_ordinal = FAMILIES.get(target.loss, Family), target.loss == Ordinal.name
    if target.options.keys() - kind.options or (
        target.loss != "auto"
        and (
            target.loss not in named_losses()
            or is_ordinal != (len(target.classes) > 2)
            or target.is_binary
        )
    ):
        raise ValueError("its loss is unknown, or does not suit its task")
    family = msgspec.structs.replace(target, ancillary=[]).family
    for values in target.ancillary, model.effects.ancillary:
        is_whole = len(values) == family.n_ancillary or not (values or is_ordinal)
        if not is_whole or (is_ordinal and (np.diff(values, prepend=0) <= 0).any()):
            raise ValueError("its thresholds or dispersion do not suit its loss")
    if (target.exposure is not None and not target.has_log_link) or any(
        target.n_scores > 1 or kinds.get(name) != "number"
        for name in target.offset_columns
    ):
        raise ValueError("its exposure or offset does not suit it")
    if target.is_binary != (model.threshold is not None):
        raise ValueError("it needs a threshold for two classes, and only then")


def _check_terms(model: FittedTable, kinds: dict[str, str]) -> None:
    """Evaluate the terms on no rows, which gives their widths at no cost."""
    encoding, names = model.encoding, model.term_names
    for encoder in encoding.columns:
        if not _reads(encoder, kinds.get(encoder.column)):
            raise ValueError(f"its layout does not suit the column `{encoder.column}`")
    empty = {encoder.column: _no_rows(encoder) for encoder in encoding.columns}
    if (
        not names
        or len(empty) < len(encoding.columns)
        or {name for term in encoding.terms for name in term.leaves()} != {*empty}
        or sum(feature.width for feature in encoding.features(empty)) != len(names)
        or encoding.names() != names
    ):
        raise ValueError("its terms are not those that its columns make")
    rows = model.target.n_scores
    if model.coef.shape != (rows, len(names)) or model.intercept.shape != (rows,):
        raise ValueError("its coefficients do not match its terms and classes")


def _check_formula(model: FittedTable, kinds: dict[str, str]) -> None:
    if model.target.log_shift is not None and not model.target.family.is_quadratic:
        raise ValueError("its logged target does not suit its task")
    if (formula := model.formula) is None:
        return
    for name, expression in (formula.derived | formula.computed).items():
        read = {kinds.get(column) for column in expression.leaves()}
        if not read or read - {"number", "date", "text"}:
            raise ValueError(f"its layout does not suit `{name}`")


def _check_fixed_effects(model: FittedTable, kinds: dict[str, str]) -> None:
    named = model.formula.absorbed if model.formula else []
    if (
        [each.columns for each in model.absorbed] != named
        or (named and model.classes)
        or not all(each.suits(kinds) for each in model.absorbed)
    ):
        raise ValueError("its fixed effects do not match its formula and layout")


def _check_profile(model: FittedTable, kinds: dict[str, str]) -> None:
    if (profile := model.profile) is None:
        return
    vectors = VectorEncoder | EmbeddingEncoder | NgramEncoder
    needed = {*model.needed_columns}
    needed -= {
        each.column for each in model.encoding.columns if isinstance(each, vectors)
    }
    numbers = {
        each.column for each in profile.columns if isinstance(each, NumberProfile)
    }
    if (
        not {each.column for each in profile.columns} <= needed
        or any(kinds[name] != "number" for name in numbers)
        or len(profile.predictions)
        != max(len(model.classes) - model.target.is_binary, 1)
        or [*map(len, profile.averages)] != [len(model.coef)] * len(parts_of(model))
    ):
        raise ValueError("its profile does not match its columns and classes")


def _check_summary(model: FittedTable) -> None:
    summary, shown = model.record, model.effects
    rows, width = len(model.coef), len(shown.terms)
    figures = msgspec.structs.astuple(shown.uncertainty) if shown.uncertainty else ()
    if (
        len(summary.term_spreads) != len(model.term_names)
        or len(shown.spreads) != width
        or not {*shown.omitted} <= {*range(width)}
        or [*map(len, shown.estimates)] != [width + 1] * rows
        or shown.baseline not in (None, *range(rows * (rows > 1)))
        or {len(summary.class_rows), len(summary.class_shares)} != {len(model.classes)}
        or any(len(each) != rows * (width + 1) for each in figures)
        or any(len(s.values) != rows for c in summary.curves for s in c.shapes)
        or (summary.costs is not None and len(summary.costs) != 2)
    ):
        raise ValueError("its summary does not match its terms and classes")
    if any(
        error is not None and None in ends
        for error, _, *ends in zip(*figures, strict=True)
    ):
        raise ValueError("a term has a standard error but no interval")
    with np.errstate(over="ignore"):
        effects = np.append(
            np.abs(model.coef).max(0, initial=0) * summary.term_spreads,
            np.abs(shown.estimates).max(0) * [1, *shown.spreads],
        )
    penalty = summary.penalty
    sizes = [penalty.alpha, *chain(*penalty.tried), *(summary.costs or ())]
    counts = [summary.rows_read, summary.rows_used, shown.rows, *summary.class_rows]
    if not (
        all(0 <= size < _LARGEST for size in [*sizes, *counts, *summary.class_shares])
        and (any(summary.class_rows) or not model.classes)
        and (np.abs(np.append(effects, model.intercept)) < _LARGEST_EFFECT).all()
    ):
        raise ValueError("its coefficients or summary hold an impossible figure")


def _reads(encoder: Encoder, kind: str | None) -> bool:
    if isinstance(encoder, NumberEncoder | DateEncoder | VectorEncoder):
        return kind == str(encoder.__struct_config__.tag).removeprefix("strict_")
    takes_vectors = isinstance(encoder, EmbeddingEncoder | NgramEncoder)
    return kind is not None and (kind != "vectors" or takes_vectors)


def _no_rows(encoder: Encoder) -> Column:
    if isinstance(encoder, EmbeddingEncoder):
        return Embedded(np.empty((0, encoder.width)))
    if isinstance(encoder, NgramEncoder | VectorEncoder):
        return counted_ngrams(text_column([]))
    is_number = isinstance(encoder, NumberEncoder | DateEncoder)
    return Numbers(np.empty(0)) if is_number else text_column([])
