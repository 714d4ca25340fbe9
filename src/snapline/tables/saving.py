"""A table model as a model file, and back. docs/model-file.md gives the format."""

import math
import os
from itertools import chain
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from snapline.models import document
from snapline.tables import migrations
from snapline.tables.columns import Column, Embedded, text_column
from snapline.tables.explaining.summary import FitRecord
from snapline.tables.model import TableModel
from snapline.tables.reading import Numbers
from snapline.tables.terms.contents import counted_ngrams
from snapline.tables.terms.encoders import (
    DateEncoder,
    LevelEncoder,
    NumberEncoder,
    RankEncoder,
    VectorEncoder,
)
from snapline.tables.terms.encoding import Encoder, Encoding
from snapline.tables.terms.target import Target
from snapline.tables.terms.vector_encoders import EmbeddingEncoder, NgramEncoder

_MOST_DAYS = 1.1e8  # from 1970, in datetime64[us]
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
    products: list[list[str]]
    terms: list[str]
    coef: list[list[float]] | document.Packed
    intercept: list[float]
    layout: _Layout
    summary: FitRecord


def save(model: TableModel, path: str | os.PathLike[str]) -> None:
    saved = _TableFile(
        target=model.target,
        weight=model.weight,
        frequency=model.frequency,
        threshold=model.threshold,
        columns=model.encoding.columns,
        products=model.encoding.products,
        terms=model.term_names,
        coef=[],  # written from the array, a row at a time
        intercept=model.intercept.tolist(),
        layout=_Layout(**model.layout),
        summary=model.summary,
    )
    content = msgspec.to_builtins(saved) | {"coef": model.coef}
    document.write(path, "table", content)


def restore(content: dict[str, Any]) -> TableModel:
    if content["version"] < 3:
        content = migrations.to_version_3(content)
    saved = msgspec.convert(content, _TableFile)
    model = TableModel(
        target=saved.target,
        weight=saved.weight,
        frequency=saved.frequency,
        layout=msgspec.structs.asdict(saved.layout),
        encoding=Encoding(saved.columns, saved.products),
        term_names=saved.terms,
        coef=document.as_array(saved.coef),
        intercept=np.array(saved.intercept),
        threshold=saved.threshold,
        summary=saved.summary,
    )
    _check_that_parts_agree(model)
    return model


def _check_that_parts_agree(model: TableModel) -> None:
    """A file that was edited must not predict with coefficients out of place."""
    target, terms = model.target, model.term_names
    if (target.task == "regression") != (not target.classes) or (
        len(set(target.names)) != len(target.classes) or len(target.classes) == 1
    ):
        raise ValueError("its classes do not suit its task")
    if target.is_count and target.classes:
        raise ValueError("its loss does not suit its task")
    spellings = model.layout["columns"]
    if (target.exposure is not None and not target.is_count) or any(
        target.n_scores > 1 or spellings[name]["kind"] != "number"
        for name in target.offset_columns
    ):
        raise ValueError("its exposure or offset does not suit it")
    if not model.encoding.columns or _terms(model) != terms:
        raise ValueError("its terms are not those that its columns make")
    rows = target.n_scores
    if model.coef.shape != (rows, len(terms)) or model.intercept.shape != (rows,):
        raise ValueError("its coefficients do not match its terms and classes")
    if target.is_binary != (model.threshold is not None):
        raise ValueError("it needs a threshold for two classes, and only then")
    _check_summary(model)


def _terms(model: TableModel) -> list[str] | None:
    """Name the terms that the columns make, unless they are far too many."""
    encoding, most = model.encoding, len(model.term_names)
    spellings = msgspec.convert(model.layout["columns"], dict[str, _Spelling])
    encoders = {encoder.column: encoder for encoder in encoding.columns}
    empty = {}
    for name, encoder in encoders.items():
        if name not in spellings or not _reads(encoder, spellings[name].kind):
            raise ValueError(f"its layout does not suit the column `{name}`")
        if not _fill_fits(encoder):
            raise ValueError(f"the fill or range of `{name}` is impossible")
        if not 0 <= getattr(encoder, "width", 0) <= most:
            return None
        most -= getattr(encoder, "width", 0)
        empty[name] = _no_rows(encoder)
    if len(encoders) < len(encoding.columns):
        return None
    for product in encoding.products:
        if not product or not all(_multiplies(encoders.get(name)) for name in product):
            raise ValueError(f"the product of {product} is impossible")
        factors = (encoders[name] for name in set(product))
        most -= math.prod(len(getattr(each, "terms", "1")) for each in factors)
        if most < 0:
            return None
    return [term for each in encoding.features(empty) for term in each.terms]


def _check_summary(model: TableModel) -> None:
    summary, shown = model.summary, model.effects
    rows, width = len(model.coef), len(shown.terms)
    figures = msgspec.structs.astuple(shown.uncertainty) if shown.uncertainty else ()
    if (
        len(summary.term_spreads) != len(model.term_names)
        or len(shown.spreads) != width
        or [*map(len, shown.estimates)] != [width + 1] * rows
        or shown.baseline not in (None, *range(rows * (rows > 1)))
        or len(summary.class_rows) != len(model.classes)
        or any(len(each) != rows * (width + 1) for each in figures)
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
    sizes = [penalty.strength, *chain(*penalty.tried), *(summary.costs or ())]
    counts = [summary.rows_read, summary.rows_used, shown.rows, *summary.class_rows]
    if not (
        all(0 <= size < _LARGEST for size in [*sizes, *counts])
        and (any(summary.class_rows) or not model.classes)
        and (np.abs(np.append(effects, model.intercept)) < _LARGEST_EFFECT).all()
    ):
        raise ValueError("its coefficients or summary hold an impossible figure")


def _reads(encoder: Encoder, kind: str) -> bool:
    if isinstance(encoder, NumberEncoder | DateEncoder | VectorEncoder):
        return kind == encoder.__struct_config__.tag
    return kind != "vectors" or isinstance(encoder, EmbeddingEncoder | NgramEncoder)


def _multiplies(encoder: Encoder | None) -> bool:
    return isinstance(encoder, NumberEncoder | DateEncoder | RankEncoder | LevelEncoder)


def _fill_fits(encoder: Encoder) -> bool:
    if isinstance(encoder, RankEncoder):
        return 0 <= encoder.fill < len(encoder.order)
    if isinstance(encoder, DateEncoder):
        return max(map(abs, (encoder.fill, encoder.low, encoder.high))) < _MOST_DAYS
    if isinstance(encoder, NumberEncoder):
        numbers = encoder.fill, encoder.low, encoder.high, encoder.origin
        return max(map(abs, numbers)) < _LARGEST
    if isinstance(encoder, NgramEncoder):
        return all(0 < rarity < 100 for rarity in encoder.rarity)  # a logarithm
    return not isinstance(encoder, LevelEncoder) or encoder.commonest in encoder.levels


def _no_rows(encoder: Encoder) -> Column:
    if isinstance(encoder, EmbeddingEncoder | VectorEncoder):
        return Embedded(np.empty((0, encoder.width)))
    if isinstance(encoder, NgramEncoder):
        return counted_ngrams(text_column([]))
    is_number = isinstance(encoder, NumberEncoder | DateEncoder)
    return Numbers(np.empty(0)) if is_number else text_column([])
