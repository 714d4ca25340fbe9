"""A table model as a model file, and back. docs/model-file.md gives the format."""

import os
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from snapline.model_file import document
from snapline.tables.columns import Column, Embedded, Vectors, text_column
from snapline.tables.explaining.summary import Summary
from snapline.tables.model import TableModel
from snapline.tables.reading import Dates, Numbers, Text
from snapline.tables.target import Target
from snapline.tables.terms.contents import counted_ngrams
from snapline.tables.terms.encoders import DateEncoder, LevelEncoder, RankEncoder
from snapline.tables.terms.encoding import Encoder, Encoding
from snapline.tables.terms.vector_encoders import EmbeddingEncoder, NgramEncoder

_MOST_DAYS = 1.1e8  # from 1970, in datetime64[us]


class _Spelling(msgspec.Struct):
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    not_missing: list[str] = []


class _Layout(msgspec.Struct):
    names: list[str]
    headerless: bool
    separator: str | None
    missing: list[str]
    columns: dict[str, dict[str, Any]]


class _Saved(msgspec.Struct):
    target: Target
    weight: str | None
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] | None
    columns: list[Encoder]
    products: list[list[str]]
    terms: list[str]
    coef: list[list[float]]
    intercept: list[float]
    layout: _Layout
    summary: Summary


def save(model: TableModel, path: str | os.PathLike[str]) -> None:
    saved = _Saved(
        target=model.target,
        weight=model.weight,
        threshold=model.threshold,
        columns=model.encoding.columns,
        products=model.encoding.products,
        terms=model.term_names,
        coef=model.coef.tolist(),
        intercept=model.intercept.tolist(),
        layout=_Layout(**model.layout),
        summary=model.summary,
    )
    document.write(path, "table", msgspec.to_builtins(saved))


def restore(content: dict[str, Any]) -> TableModel:
    saved = msgspec.convert(content, _Saved)
    model = TableModel(
        target=saved.target,
        weight=saved.weight,
        layout=msgspec.structs.asdict(saved.layout),
        encoding=Encoding(saved.columns, saved.products),
        term_names=saved.terms,
        coef=np.array(saved.coef),
        intercept=np.array(saved.intercept),
        threshold=saved.threshold,
        summary=saved.summary,
    )
    _check_that_parts_agree(model)
    return model


def _check_that_parts_agree(model: TableModel) -> None:
    """A file that was edited must not predict with coefficients out of place."""
    msgspec.convert(model.layout["columns"], dict[str, _Spelling])
    for encoder in model.encoding.columns:
        if not _fill_fits(encoder):
            raise ValueError(f"the fill or range of `{encoder.column}` is impossible")
    kinds = {name: each["kind"] for name, each in model.layout["columns"].items()}
    empty = {e.column: _no_rows(e, kinds[e.column]) for e in model.encoding.columns}
    terms = [term for each in model.encoding.features(empty) for term in each.terms]
    rows = model.target.n_scores
    if terms != model.term_names:
        raise ValueError("its terms are not those that its columns make")
    if model.coef.shape != (rows, len(terms)) or model.intercept.shape != (rows,):
        raise ValueError("its coefficients do not match its terms and classes")
    summary = model.summary
    figures = (
        msgspec.structs.astuple(summary.uncertainty) if summary.uncertainty else ()
    )
    if (
        len(summary.term_spreads) != len(terms)
        or len(summary.class_rows) != len(model.classes)
        or any(len(each) != rows * (len(terms) + 1) for each in figures)
    ):
        raise ValueError("its summary does not match its terms and classes")
    if any(
        error is not None and None in ends
        for error, _, *ends in zip(*figures, strict=True)
    ):
        raise ValueError("a term has a standard error but no interval")
    if model.target.is_binary != (model.threshold is not None):
        raise ValueError("it needs a threshold for two classes, and only then")


def _fill_fits(encoder: Encoder) -> bool:
    if isinstance(encoder, RankEncoder):
        return 0 <= encoder.fill < len(encoder.order)
    if isinstance(encoder, DateEncoder):
        return max(map(abs, (encoder.fill, encoder.low, encoder.high))) < _MOST_DAYS
    return not isinstance(encoder, LevelEncoder) or encoder.commonest in encoder.levels


def _no_rows(encoder: Encoder, kind: str) -> Column:
    if isinstance(encoder, EmbeddingEncoder):
        return Embedded(np.empty((0, encoder.width)))
    if isinstance(encoder, NgramEncoder):
        return counted_ngrams(text_column([]))
    empty: dict[str, Column] = {
        "number": Numbers(np.empty(0)),
        "date": Dates(np.empty(0, "M8[us]")),
        "text": Text(np.empty(0, np.int32), []),
        "vectors": Vectors(np.empty((0, 0))),
    }
    return empty[kind]
